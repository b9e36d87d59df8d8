
-- Choosing the keys to adopt: the one that a user names, or the primary keys of some tables.

CREATE FUNCTION snowflake_id_internal.key_of(tbl regclass, col name) RETURNS snowflake_id_internal.key
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET quote_all_identifiers = off AS $$
DECLARE
    attribute record;
    kind key_kind;
BEGIN
    SELECT atttypid, attinhcount, attgenerated, attidentity, d.oid AS default_oid, pg_get_expr(adbin, adrelid) AS source
    INTO attribute
    FROM pg_attribute LEFT JOIN pg_attrdef d ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = tbl AND attname = col;

    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF attribute.attinhcount > 0 THEN
        kind := 'inherited';
    ELSIF attribute.attgenerated <> '' THEN
        kind := 'other';
    ELSIF attribute.atttypid NOT IN ('int2'::regtype, 'int4'::regtype) AND NOT is_bigint(attribute.atttypid) THEN
        kind := 'other';
    ELSIF attribute.attidentity <> '' OR attribute.source ~ '^nextval[(]+''([^'']|'''')*''(::text[)])?::regclass[)]$'
    THEN
        kind := 'sequence';
    ELSIF EXISTS (
        SELECT FROM pg_depend JOIN pg_proc ON pg_proc.oid = refobjid
        WHERE (classid, objid) = ('pg_attrdef'::regclass, attribute.default_oid)
          AND refclassid = 'pg_proc'::regclass
          AND proname IN ('snowflake_next', 'snowflake_next_in_shard')
          AND pronamespace = '@extschema@'::regnamespace OFFSET 0
    ) THEN
        kind := 'adopted';
    ELSIF attribute.source ~ '[[:alnum:]_"][(]' THEN  -- A name and a parenthesis: the default calls a function.
        kind := 'generator';
    ELSE
        kind := 'other';
    END IF;
    RETURN (tbl, col, kind, attribute.source)::key;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_of IS 'a column as a key, classified by its type and its default';

CREATE FUNCTION snowflake_id_internal.key_name(tbl regclass, col name) RETURNS name
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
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

    -- Ignore case, spaces and quotes around the name, unless that makes it ambiguous.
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
COMMENT ON FUNCTION snowflake_id_internal.key_name IS 'the column that a user means, by default the primary key';

CREATE FUNCTION snowflake_id_internal.chosen_key(tbl regclass, col name) RETURNS snowflake_id_internal.key
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    chosen key;
BEGIN
    PERFORM require_own_table(tbl);
    chosen := key_of(tbl, key_name(tbl, col));
    IF chosen.kind = 'inherited' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column %I of table %s is inherited', chosen.col, tbl),
            HINT = 'Adopt it in the topmost parent table.';
    ELSIF chosen.kind = 'other' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format(
                'column %I of table %s is neither serial nor identity, nor an integer that a function fills',
                chosen.col, tbl),
            HINT = format(
                'If your application fills it with Snowflake IDs, check that SELECT snowflake_time(max(%1$I)) '
                'FROM %2$s gives the time of the newest row, and if not, correct snowflake_id.layout. '
                'Then run ALTER TABLE %2$s ALTER %1$I SET DEFAULT snowflake_next().', chosen.col, tbl);
    END IF;
    RETURN chosen;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.chosen_key IS 'the key that a user names, or an error';

CREATE FUNCTION snowflake_id_internal.unfinished_keys(keys snowflake_id_internal.key[])
    RETURNS snowflake_id_internal.key[]
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    adopted key[] := ARRAY(SELECT k FROM unnest(keys) k WHERE kind = 'adopted');
BEGIN
    RETURN ARRAY(
        SELECT k FROM unnest(keys) k
        WHERE kind <> 'adopted' OR tbl IN (SELECT key_table FROM unnest(reached_columns(adopted)) WHERE narrow));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.unfinished_keys IS
    'those of some keys that are not adopted yet, or that a narrow column still refers to';

CREATE FUNCTION snowflake_id_internal.schema_tables(nsp regnamespace) RETURNS regclass[]
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF nsp IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'schema cannot be NULL';
    ELSIF NOT EXISTS (SELECT FROM pg_namespace WHERE oid = nsp) THEN
        RAISE invalid_schema_name USING MESSAGE = format('schema %s does not exist', nsp);
    END IF;
    RETURN ARRAY(
        SELECT t.oid::regclass FROM pg_class t
        WHERE relnamespace = nsp AND relkind IN ('r', 'p', 'f') AND NOT (relispartition AND
            (SELECT relnamespace = nsp FROM pg_class WHERE oid = pg_partition_root(t.oid))));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.schema_tables IS
    'the tables of a schema, except partitions whose root table is in the same schema';

-- `why_left` is NULL for a table that adoption would move. Otherwise `remedy` says what the user can do.
CREATE FUNCTION snowflake_id_internal.table_keys(tbls regclass[])
    RETURNS TABLE (rel regclass, key snowflake_id_internal.key, why_left text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    -- Each table once, with the first column of its primary key, if it has one.
    WITH tables AS MATERIALIZED (
        SELECT rel, k AS key, conkey, atttypid
        FROM (SELECT DISTINCT unnest(tbls)) named(rel)
        LEFT JOIN LATERAL (
            SELECT conkey, attname, atttypid
            FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
            WHERE conrelid = rel AND contype = 'p' LIMIT 1
        ) primary_key ON true,
        key_of(rel, attname) k
    )
    SELECT rel, key, why_left, remedy
    FROM tables LEFT JOIN LATERAL (
        -- The first reason that applies.
        SELECT why_left, remedy FROM (VALUES
            (1, EXISTS (SELECT FROM pg_depend
                        WHERE (classid, objid, deptype) = ('pg_class'::regclass, rel::oid, 'e') OFFSET 0),
                'it belongs to an extension', 'keep it as it is'),
            (2, conkey IS NULL,
                'it has no primary key', 'name a column in snowflake_adopt if one should move'),
            (3, cardinality(conkey) > 1,
                'its primary key has several columns', 'name a column in snowflake_adopt if one should move'),
            (4, (key).kind = 'inherited',
                'its key is inherited', 'adopt its topmost parent table'),
            (5, (key).kind = 'generator',
                format('its key is filled by %s, which snowflake_adopt(%L) would replace', (key).source, rel),
                'check the layout with a dry run of that call'),
            (6, (key).kind = 'other',
                format('its key, of type %s, is neither serial nor identity', atttypid::regtype), 'keep it as it is'),
            (7, rel NOT IN (SELECT tbl FROM unnest(unfinished_keys(ARRAY(SELECT key FROM tables)))),
                'it is already adopted', 'there is nothing to do')
        ) reasons(place, applies, why_left, remedy)
        WHERE applies ORDER BY place LIMIT 1
    ) reason ON true
    ORDER BY (SELECT relname FROM pg_class WHERE oid = rel), rel
$$;
COMMENT ON FUNCTION snowflake_id_internal.table_keys IS
    'some tables, each with its primary key, and any reason why adoption leaves it';
