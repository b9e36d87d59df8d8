-- A line for everything in the schemas of a random test, rows included, that does not depend on the order of columns.
CREATE OR REPLACE FUNCTION pg_temp.rows_of(rel regclass) RETURNS SETOF text LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format(
        'SELECT concat(count(*), '' times '', to_jsonb(whole.*)) FROM %s whole GROUP BY to_jsonb(whole.*)', rel);
END
$$;
WITH schemas AS (
    SELECT oid FROM pg_namespace WHERE nspname IN ('app', 'Other Schema')
), rels AS (
    SELECT *, oid::regclass AS rel FROM pg_class WHERE relnamespace IN (TABLE schemas)
)
SELECT (rel, relkind, relowner::regrole, relreplident, relrowsecurity, relforcerowsecurity, reloptions,
        ARRAY(SELECT unnest(relacl)::text ORDER BY 1), obj_description(oid, 'pg_class'),
        -- A table's list of aliases is printed with all its columns, in their order. The view's rows show a mix-up.
        regexp_replace(pg_get_viewdef(oid), '( [abt])\([^)]*\)', '\1', 'g'))::text
FROM rels
UNION ALL
SELECT (rel, attname, format_type(atttypid, atttypmod), attnotnull, attidentity, attoptions, attstattarget,
        ARRAY(SELECT unnest(attacl)::text ORDER BY 1), col_description(attrelid, attnum),
        pg_get_expr(adbin, adrelid))::text
FROM rels JOIN pg_attribute ON attrelid = rels.oid LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
WHERE attnum > 0 AND NOT attisdropped AND relkind <> 'i'
UNION ALL
SELECT (pg_get_indexdef(oid), indisvalid, indisclustered, indisreplident,
        ARRAY(SELECT attname ^@ 'zz_snowflake_' FROM pg_attribute WHERE attrelid = oid ORDER BY attnum),
        ARRAY(SELECT attstattarget FROM pg_attribute WHERE attrelid = oid ORDER BY attnum))::text
FROM rels JOIN pg_index ON indexrelid = oid
UNION ALL
SELECT (conrelid::regclass, conname, pg_get_constraintdef(oid), obj_description(oid, 'pg_constraint'))::text
FROM pg_constraint WHERE connamespace IN (TABLE schemas)
UNION ALL
SELECT (pg_get_triggerdef(oid), tgenabled)::text FROM pg_trigger WHERE NOT tgisinternal
UNION ALL
SELECT (p, (SELECT obj_description(oid, 'pg_policy') FROM pg_policy WHERE polname = policyname))::text
FROM pg_policies p
UNION ALL
SELECT (stxnamespace::regnamespace, stxname, stxowner::regrole, stxkind, stxstattarget,
        ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = stxrelid AND attnum = ANY (stxkeys) ORDER BY 1),
        pg_get_statisticsobjdef_expressions(oid), obj_description(oid, 'pg_statistic_ext'))::text
FROM pg_statistic_ext
UNION ALL
SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace IN (TABLE schemas) OR proname ^@ 'zz_snowflake_'
UNION ALL
SELECT format('row of %s: %s', rel, pg_temp.rows_of(rel)) FROM rels WHERE relkind IN ('r', 'v', 'm')
ORDER BY 1
