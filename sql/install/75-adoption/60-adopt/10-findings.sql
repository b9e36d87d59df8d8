
-- Gathering the obstacles and risks, and telling the user. The entry points are findings and report.

CREATE FUNCTION snowflake_id_internal.catalog_obstacles(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY SELECT * FROM key_obstacles(keys);
    IF EXISTS (SELECT FROM unnest(reach) WHERE narrow) THEN
        RETURN QUERY SELECT * FROM column_obstacles(reach);
        RETURN QUERY SELECT * FROM column_user_obstacles(reach);
        RETURN QUERY SELECT * FROM stored_row_obstacles(reach);
        RETURN QUERY SELECT * FROM partition_obstacles(reach);
        RETURN QUERY SELECT * FROM index_user_obstacles(reach);
        RETURN QUERY SELECT * FROM trigger_obstacles(reach);
        RETURN QUERY SELECT * FROM view_obstacles(reach);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.catalog_obstacles IS
    'the obstacles that the catalog shows, and that stop every way of adopting';

CREATE FUNCTION snowflake_id_internal.finding_parts(
    keys snowflake_id_internal.key[], purpose snowflake_id_internal.check_purpose)
    RETURNS TABLE (key_table regclass, is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
#variable_conflict use_column
DECLARE
    reach reached_column[] := reached_columns(keys);
    generator key;
BEGIN
    RETURN QUERY SELECT key_table, true, problem, remedy FROM catalog_obstacles(keys, reach);
    IF purpose = 'recheck' THEN
        -- Only the tables that are locked are read again.
        reach := ARRAY(SELECT r FROM unnest(reach) r WHERE narrow OR rel = key_table);
        RETURN QUERY SELECT * FROM value_findings(keys, reach, purpose) WHERE is_obstacle;
        RETURN;
    END IF;

    IF purpose <> 'script' THEN
        RETURN QUERY SELECT key_table, true, problem, remedy FROM unfinished_attempt_obstacles(reach);
    END IF;
    RETURN QUERY SELECT key_table, true, problem, remedy FROM hypertable_obstacles(reach);
    RETURN QUERY SELECT key_table, false, problem, remedy FROM column_risks(reach);
    RETURN QUERY SELECT key_table, false, problem, remedy FROM code_risks(keys, reach);
    FOR generator IN SELECT * FROM unnest(keys) WHERE kind = 'generator' LOOP
        RETURN QUERY SELECT generator.tbl, is_obstacle, problem, remedy FROM generator_findings(generator);
    END LOOP;
    RETURN QUERY SELECT * FROM value_findings(keys, reach, purpose);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.finding_parts IS
    'all obstacles and risks of adopting some keys, each as a problem and a remedy';

-- `key_table` is NULL for a finding that concerns all the keys. The last two settings make constants read back exactly.
CREATE FUNCTION snowflake_id_internal.findings(
    keys snowflake_id_internal.key[], purpose snowflake_id_internal.check_purpose)
    RETURNS TABLE (key_table regclass, is_obstacle boolean, message text)
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET extra_float_digits = 3 SET DateStyle = 'ISO' AS $$
    SELECT DISTINCT key_table, is_obstacle, problem || ', so ' || remedy FROM finding_parts(keys, purpose)
$$;
COMMENT ON FUNCTION snowflake_id_internal.findings IS
    'all obstacles and risks of adopting some keys, each as a sentence';

CREATE FUNCTION snowflake_id_internal.report(subject text, risks text[], obstacles text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    risk text;
BEGIN
    FOR risk IN SELECT DISTINCT unnest(risks) ORDER BY 1 LOOP
        RAISE WARNING '%', risk;
    END LOOP;
    obstacles := ARRAY(SELECT DISTINCT unnest(obstacles) ORDER BY 1);
    IF obstacles <> '{}' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt %s, because of %s', subject, CASE cardinality(obstacles)
                WHEN 1 THEN 'an obstacle' ELSE cardinality(obstacles) || ' obstacles' END),
            DETAIL = array_to_string(obstacles, chr(10)),
            HINT = 'Nothing was changed.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.report IS 'warn of each risk, and fail if there is an obstacle';
