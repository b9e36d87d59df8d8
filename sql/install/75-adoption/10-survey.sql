
-- snowflake_survey, which says for each table of a schema what adopting it would run into. It makes the
-- same checks as a dry run of 09-adopt.sql, and returns the findings instead of raising them.

CREATE FUNCTION snowflake_survey(schema regnamespace)
    RETURNS TABLE (tbl regclass, col name, ready boolean, obstacles text[], risks text[])
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    -- The schema's tables without partitions, each with its key or the reason to leave it.
    WITH tables AS MATERIALIZED (
        SELECT * FROM snowflake_id_internal.table_keys(ARRAY(
            SELECT rel FROM unnest(snowflake_id_internal.schema_tables(schema)) rel
            WHERE (SELECT NOT relispartition FROM pg_class WHERE oid = rel))) WITH ORDINALITY
    ),
    -- The findings for each key that would move. The row without a table has those for all keys.
    by_table AS MATERIALIZED (
        SELECT key_table,
               array_agg(message ORDER BY message) FILTER (WHERE is_obstacle) AS obstacles,
               array_agg(message ORDER BY message) FILTER (WHERE NOT is_obstacle) AS risks
        FROM (SELECT array_agg(key) FROM tables WHERE why_left IS NULL HAVING count(*) > 0) moving(keys),
        snowflake_id_internal.findings(keys, dry_run => true, together => false, again => false, online => false)
        GROUP BY key_table
    )
    SELECT tbl, col, obstacles = '{}' AND risks = '{}', obstacles, risks FROM (
        SELECT ordinality, rel, (key).col, coalesce(obstacles, '{}'),
               coalesce(risks || (SELECT risks FROM by_table WHERE key_table IS NULL), '{}')
        FROM tables LEFT JOIN by_table ON key_table = rel WHERE why_left IS NULL
        UNION ALL
        SELECT ordinality, rel, NULL,
               ARRAY[format('adoption skips table %s because %s, so %s', rel, why_left, remedy)], '{}'
        FROM tables WHERE why_left IS NOT NULL
    ) survey(place, tbl, col, obstacles, risks)
    ORDER BY place
$$;
COMMENT ON FUNCTION snowflake_survey(regnamespace) IS
    'each table of a schema, with what stops its key from moving and what may break afterwards';
