
-- Deciding whether an attempt may begin or go on: at length when the script is written, and from the catalog before
-- each of its steps.

-- Such a timeout covers a whole CALL, whatever that commits, and cannot be changed from inside it.
CREATE FUNCTION snowflake_id_internal.require_no_timeout(tbl regclass) RETURNS void
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    timeout text;
BEGIN
    FOREACH timeout IN ARRAY ARRAY['statement_timeout', 'transaction_timeout'] LOOP
        IF current_setting(timeout, true) <> '0' THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('cannot adopt table %s online, because %s would cancel the long steps', tbl, timeout),
                HINT = format('Nothing was changed. Run SET %s = 0 in this session first.', timeout);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_no_timeout IS 'fail if this session limits the time of a statement';

CREATE FUNCTION snowflake_id_internal.require_leave_to_reorder(
    tbl regclass, tables snowflake_id_internal.attempt_table[])
    RETURNS void STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    -- A column moves if one that is not widened lies between it and its twin.
    moved text := (
        SELECT string_agg(format('%s.%I', rel, label), ', ' ORDER BY rel::text, num) FROM unnest(tables) t, twins(t)
        WHERE EXISTS (
            SELECT FROM pg_attribute
            WHERE attrelid = rel AND attnum > num AND (attnum < twin_num OR twin_num IS NULL)
              AND attnum <> ALL (nums) AND NOT attisdropped AND NOT starts_with(attname, 'zz_snowflake_')));
BEGIN
    IF moved IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('adopting %s online would move columns to the end of their tables', tbl),
            DETAIL = format('They are %s.', moved),
            HINT = 'Check that the application has no INSERT or COPY without a list of columns, and reads no '
                   'SELECT * or RETURNING * by position. Then pass reorder_columns => true.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_leave_to_reorder IS
    'fail if the swap would change the order of a table''s columns';

CREATE FUNCTION snowflake_id_internal.rehearsal_obstacles(adopted snowflake_id_internal.key, path text)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    t attempt_table;
BEGIN
    IF current_setting('transaction_read_only')::boolean THEN
        RAISE read_only_sql_transaction USING
            MESSAGE = 'cannot write the script in a read-only transaction',
            DETAIL = 'It tries its DDL on empty tables, and rolls that back.';
    END IF;
    FOREACH t IN ARRAY attempt_tables(adopted) LOOP
        RETURN QUERY SELECT table_rehearsal_obstacles(t);
        IF NOT is_filled(t) THEN
            RETURN QUERY SELECT old_row_obstacles(t.rel, path);
        END IF;
    END LOOP;
    RETURN QUERY SELECT view_rehearsal_obstacles(distinct_columns(reached_columns(ARRAY[adopted])));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.rehearsal_obstacles IS
    'the obstacles that show only when the copying and the swap are tried';

CREATE FUNCTION snowflake_id_internal.check_for_script(adopted snowflake_id_internal.key, path text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    columns key_column[] := distinct_columns(reached_columns(ARRAY[adopted]));
    tables attempt_table[] := attempt_tables(adopted);
    risks text[];
    obstacles text[];
BEGIN
    IF tables <> '{}' THEN
        PERFORM require_no_timeout(adopted.tbl);
    END IF;
    SELECT array_agg(message) FILTER (WHERE NOT is_obstacle), array_agg(message) FILTER (WHERE is_obstacle)
    INTO risks, obstacles FROM (
        SELECT is_obstacle, message FROM findings(ARRAY[adopted], 'script')
        UNION ALL SELECT true, online_obstacles(tables)
        UNION ALL SELECT is_obstacle, problem || ', so ' || remedy FROM position_findings(columns)
        UNION ALL SELECT true, problem || ', so first make snowflake_next() work'
                  FROM @extschema@.snowflake_status WHERE NOT healthy
    ) found;
    -- A rehearsal would only stumble over the other obstacles.
    IF obstacles IS NULL AND tables <> '{}' THEN
        obstacles := ARRAY(SELECT rehearsal_obstacles(adopted, path));
    END IF;
    PERFORM report(format('table %s online', adopted.tbl), risks, obstacles);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.check_for_script IS
    'warn of the risks of adopting a key online, and fail if there is an obstacle';

CREATE FUNCTION snowflake_id_internal.check_attempt(
    adopted snowflake_id_internal.key, stage snowflake_id_internal.stage)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    keys key[] := ARRAY[adopted];
    reach reached_column[] := reached_columns(keys);
    tables attempt_table[] := attempt_tables(adopted);
    obstacles text[] := ARRAY(SELECT online_obstacles(tables));
BEGIN
    PERFORM require_no_timeout(adopted.tbl);
    IF obstacles = '{}' AND (SELECT min(next_stage(t)) FROM unnest(tables) t) < stage THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt %s: an earlier step of the script has not finished', adopted.tbl),
            HINT = 'Nothing was changed. Call snowflake_adoption_script again for the steps that remain.';
    END IF;

    IF stage = 'swap' THEN
        obstacles := obstacles
            || ARRAY(SELECT message FROM findings(keys, 'recheck'))
            || ARRAY(SELECT problem || ', so ' || remedy FROM position_findings(distinct_columns(reach))
                     WHERE is_obstacle);
    ELSE
        obstacles := obstacles || ARRAY(SELECT problem || ', so ' || remedy FROM catalog_obstacles(keys, reach));
    END IF;
    PERFORM report(format('table %s online', adopted.tbl), NULL, obstacles);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.check_attempt IS
    'fail unless an attempt has finished the earlier stages, and has met no new obstacle';
