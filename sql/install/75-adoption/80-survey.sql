
-- snowflake_survey, which says for each table of a schema what adopting it would run into. It makes the same checks
-- as a dry run, and returns the findings instead of raising them.

CREATE FUNCTION snowflake_id_internal.findings_by_table(keys snowflake_id_internal.key[])
    RETURNS TABLE (key_table regclass, obstacles text[], risks text[])
    STRICT LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table,
           array_agg(message ORDER BY message) FILTER (WHERE is_obstacle),
           array_agg(message ORDER BY message) FILTER (WHERE NOT is_obstacle)
    FROM findings(keys, 'survey') GROUP BY key_table
$$;
COMMENT ON FUNCTION snowflake_id_internal.findings_by_table IS
    'the obstacles and risks of each of some keys, and in a row without a table those that concern all';

CREATE FUNCTION snowflake_survey(schema regnamespace)
    RETURNS TABLE (tbl regclass, col name, ready boolean, obstacles text[], risks text[])
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET jit = off AS $$
    -- The schema's tables without partitions, each with its key or the reason to leave it.
    WITH tables AS MATERIALIZED (
        SELECT * FROM table_keys(ARRAY(
            SELECT rel FROM unnest(schema_tables(schema)) rel
            WHERE (SELECT NOT relispartition FROM pg_class WHERE oid = rel))) WITH ORDINALITY
    ), by_table AS MATERIALIZED (
        SELECT * FROM findings_by_table((SELECT array_agg(key) FROM tables WHERE why_left IS NULL))
    ), survey(place, tbl, col, obstacles, risks) AS (
        SELECT ordinality, rel, (key).col, coalesce(obstacles, '{}'),
               coalesce(risks || (SELECT risks FROM by_table WHERE key_table IS NULL), '{}')
        FROM tables LEFT JOIN by_table ON key_table = rel WHERE why_left IS NULL
        UNION ALL
        SELECT ordinality, rel, NULL,
               ARRAY[format('adoption skips table %s because %s, so %s', rel, why_left, remedy)], '{}'
        FROM tables WHERE why_left IS NOT NULL
    )
    SELECT tbl, col, obstacles = '{}' AND risks = '{}', obstacles, risks FROM survey ORDER BY place
$$;
COMMENT ON FUNCTION snowflake_survey(regnamespace) IS
    'each table of a schema, with what stops its key from moving and what may break afterwards';
