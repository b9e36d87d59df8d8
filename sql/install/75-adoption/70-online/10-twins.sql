
-- Widening columns while their tables are in use. Each narrow column gets a *twin* of type bigint, which a trigger and
-- the copying keep equal to it. Its indexes and checks get twins too, and one short transaction then swaps them all.
--
-- This file names the twins. All progress is read from the catalog, where the names of our objects start with
-- zz_snowflake_. That sorts last, so an error names the user's own constraint.

CREATE FUNCTION snowflake_id_internal.twin_name(label text) RETURNS name
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT 'zz_snowflake_' || CASE WHEN octet_length(label) <= 50 THEN label ELSE fingerprint(label) END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_name IS
    'the name of a column''s twin, or of a table''s trigger function';

CREATE FUNCTION snowflake_id_internal.on_twins(definition text, rel regclass, nums smallint[]) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT replace_columns(definition, array_agg(attname), array_agg(quote_ident(twin_name(attname))))
    FROM pg_attribute WHERE attrelid = rel AND attnum = ANY (nums)
$$;
COMMENT ON FUNCTION snowflake_id_internal.on_twins IS 'a definition with the twins in place of some columns';

-- A twin check or index is named after its definition, so the twin of something that has changed since is not taken
-- for it. A check with no `original` proves that a twin column is filled, and spares SET NOT NULL its scan.
CREATE FUNCTION snowflake_id_internal.twin_checks(tbl regclass, nums smallint[])
    RETURNS TABLE (original oid, twin name, create_ddl text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET extra_float_digits = 3 SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET TimeZone = 'UTC'
    SET quote_all_identifiers = off AS $$
    WITH checks(original, label, definition) AS (
        SELECT NULL::oid, attname, format(
                   CASE WHEN attnotnull THEN 'CHECK (%1$I IS NOT NULL AND %1$I = %2$I)'
                   ELSE 'CHECK (%1$I IS NOT DISTINCT FROM %2$I)' END, twin_name(attname), attname)
        FROM pg_attribute WHERE attrelid = tbl AND attnum = ANY (nums)
        UNION ALL
        SELECT oid, conname, on_twins(pg_get_constraintdef(oid), tbl, nums)
        FROM pg_constraint WHERE conrelid = tbl AND contype = 'c' AND conkey && nums
    )
    SELECT original, twin, format('ALTER TABLE %s ADD CONSTRAINT %I %s NOT VALID', tbl, twin, definition)
    FROM checks, twin_name(fingerprint(concat(tbl, label, definition))) twin
    WHERE NOT starts_with(label, 'zz_snowflake_')
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_checks IS 'the checks that the twins of some columns need';

CREATE FUNCTION snowflake_id_internal.twin_indexes(tbl regclass, nums smallint[])
    RETURNS TABLE (original regclass, twin name, create_ddl text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET extra_float_digits = 3 SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET TimeZone = 'UTC'
    SET quote_all_identifiers = off AS $$
DECLARE
    i record;
    definition text;
BEGIN
    FOR i IN
        SELECT indexrelid, relname, amname, spcname, CASE WHEN indisunique THEN 'UNIQUE ' END AS uniqueness,
               coalesce(' WHERE ' || pg_get_expr(indpred, tbl), '') AS predicate
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam
        LEFT JOIN pg_tablespace t ON t.oid = reltablespace
        WHERE indrelid = tbl AND NOT starts_with(relname, 'zz_snowflake_')
          AND (indkey::int2[] && nums OR indexrelid IN (SELECT objid FROM unnest(nums) num, users_of(tbl, num)))
    LOOP
        definition := substr(pg_get_indexdef(i.indexrelid), 1 + length(
            format('CREATE %sINDEX %I ON %s USING %I', i.uniqueness, i.relname, tbl, i.amname)));
        definition := concat('USING ', quote_ident(i.amname),
                             on_twins(left(definition, length(definition) - length(i.predicate)), tbl, nums),
                             ' TABLESPACE ' || quote_ident(i.spcname), on_twins(i.predicate, tbl, nums));
        original := i.indexrelid;
        twin := twin_name(fingerprint(concat(tbl, i.relname, i.uniqueness, definition)));
        create_ddl := format('CREATE %sINDEX CONCURRENTLY %I ON %s %s', i.uniqueness, twin, tbl, definition);
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_indexes IS 'the indexes that the twins of some columns need';
