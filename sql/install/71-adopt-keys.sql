
-- Which keys to adopt.

CREATE TYPE snowflake_id_internal.key AS (tbl regclass, col name, kind text, source text);
COMMENT ON TYPE snowflake_id_internal.key IS 'a column to adopt, what fills it, and its default';
GRANT USAGE ON TYPE snowflake_id_internal.key TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.key_of(tbl regclass, col name)
    RETURNS snowflake_id_internal.key
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
BEGIN
    RETURN (
        SELECT (tbl, col, CASE
            WHEN attinhcount > 0 THEN 'inherited'
            WHEN attgenerated <> '' OR NOT (atttypid IN ('int2'::regtype, 'int4'::regtype)
                OR snowflake_id_internal.is_bigint(atttypid::regtype)) THEN 'other'
            WHEN attidentity <> ''
                OR source ~ '^nextval[(]+''([^'']|'''')*''(::text[)])?::regclass[)]$' THEN 'sequence'
            WHEN EXISTS (
                SELECT FROM pg_depend JOIN pg_proc ON pg_proc.oid = refobjid
                WHERE (classid, objid) = ('pg_attrdef'::regclass, pg_attrdef.oid)
                  AND refclassid = 'pg_proc'::regclass
                  AND proname IN ('snowflake_next', 'snowflake_next_in_shard')
                  AND pronamespace = '@extschema@'::regnamespace OFFSET 0) THEN 'adopted'
            -- The default calls a function.
            WHEN source ~ '[[:alnum:]_"][(]' THEN 'generator'
            ELSE 'other' END, source)::snowflake_id_internal.key
        FROM pg_attribute
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
        pg_get_expr(adbin, adrelid) source
        WHERE attrelid = tbl AND attname = col);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_of(regclass, name) IS
    'a column as a key, of the kind sequence, generator, adopted, inherited or other';

CREATE FUNCTION snowflake_id_internal.key_name(tbl regclass, col name) RETURNS name
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names name[];
BEGIN
    IF col IS NULL THEN
        SELECT array_agg(attname) INTO names
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE conrelid = tbl AND contype = 'p';
        IF cardinality(names) IS DISTINCT FROM 1 THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('table %s has no single-column primary key', tbl),
                HINT = 'Name the column in the second argument.';
        END IF;
        RETURN names[1];
    END IF;

    SELECT array_agg(attname) INTO names FROM pg_attribute
    WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped
      AND lower(btrim(attname, ' "')) = lower(btrim(col, ' "'));
    IF col = ANY (names) THEN
        RETURN col;
    ELSIF names IS NULL THEN
        RAISE undefined_column USING MESSAGE = format('table %s has no column %I', tbl, col);
    ELSIF cardinality(names) > 1 THEN
        RAISE ambiguous_column USING
            MESSAGE = format('column %I of table %s could be any of %s', col, tbl, names);
    END IF;
    RETURN names[1];
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_name(regclass, name) IS
    'the column that a user means, by default the primary key';

CREATE FUNCTION snowflake_id_internal.schema_keys(nsp regnamespace)
    RETURNS TABLE (rel regclass, key snowflake_id_internal.key, why_left text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT t.oid::regclass, k, CASE
        WHEN EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid, deptype) = ('pg_class'::regclass, t.oid, 'e') OFFSET 0
        ) THEN 'it belongs to an extension'
        WHEN conkey IS NULL THEN 'it has no primary key'
        WHEN cardinality(conkey) > 1 THEN 'its primary key has several columns'
        WHEN k.kind = 'inherited' THEN 'its key is inherited'
        WHEN k.kind = 'generator' THEN format(
            'its key is filled by %s, which snowflake_adopt(%L) would replace', k.source, k.tbl)
        WHEN k.kind = 'other' THEN format(
            'its key, of type %s, is neither serial nor identity', atttypid::regtype)
        END
    FROM pg_class t
    LEFT JOIN LATERAL (
        SELECT conkey, attname, atttypid
        FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
        WHERE conrelid = t.oid AND contype = 'p' LIMIT 1
    ) primary_key ON true,
    snowflake_id_internal.key_of(t.oid::regclass, attname) k
    WHERE relnamespace = nsp AND relkind IN ('r', 'p', 'f')
      -- A partition shares the fate of its root.
      AND NOT (relispartition AND
          (SELECT relnamespace = nsp FROM pg_class WHERE oid = pg_partition_root(t.oid)))
    ORDER BY relname
$$;
COMMENT ON FUNCTION snowflake_id_internal.schema_keys(regnamespace) IS
    'the tables of a schema, each with its primary key or the reason to leave it';
