
-- What both a rewrite and the swap lose when they rebuild an index or a statistics object.

CREATE FUNCTION snowflake_id_internal.statistics_settings_ddl(columns snowflake_id_internal.key_column[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH users AS MATERIALIZED (
        SELECT DISTINCT classid, objid FROM unnest(columns), users_of(rel, num)
        WHERE narrow AND classid IN ('pg_statistic_ext'::regclass, 'pg_class'::regclass)
    ), statistics AS (
        SELECT format('ALTER STATISTICS %s.%I', stxnamespace::regnamespace, stxname) AS command, stxowner, stxstattarget
        FROM users JOIN pg_statistic_ext s ON (s.tableoid, s.oid) = (classid, objid)
    )
    SELECT format('%s OWNER TO %s', command, stxowner::regrole)
    FROM statistics WHERE pg_has_role(stxowner, 'USAGE')
    UNION ALL
    SELECT format('%s SET STATISTICS %s', command, stxstattarget)
    FROM statistics WHERE stxstattarget >= 0
    UNION ALL
    SELECT format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s', objid::regclass, attnum, attstattarget)
    FROM users, LATERAL (SELECT * FROM pg_attribute WHERE attrelid = objid AND attstattarget > 0 OFFSET 0) a
    WHERE classid = 'pg_class'::regclass
      AND (SELECT relkind IN ('i', 'I') AND NOT relispartition FROM pg_class WHERE oid = objid)
    ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.statistics_settings_ddl IS
    'the statements that restore the owners and statistics targets of objects on some narrow columns';
