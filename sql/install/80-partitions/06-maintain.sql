
-- The public function, which runs the steps of the other files in order.

-- The SET TimeZone clause makes PostgreSQL undo the function's set_config when the function returns.
CREATE FUNCTION snowflake_maintain_partitions(
    tbl regclass, period text, ahead integer DEFAULT 3, keep interval DEFAULT NULL,
    since timestamptz DEFAULT NULL, time_zone text DEFAULT 'UTC', dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET TimeZone = 'UTC' SET jit = off AS $$
DECLARE
    blank CONSTANT text := ' ' || chr(9) || chr(10) || chr(13);
    col name;
    oldest_kept timestamptz;
    expired_below numeric;
    parts numrange[];
    statement text;
BEGIN
    -- Step 1: check the arguments.
    IF num_nulls(tbl, period, ahead, time_zone, dry_run) > 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'tbl, period, ahead, time_zone and dry_run cannot be NULL';
    END IF;
    BEGIN
        PERFORM set_config('TimeZone', btrim(time_zone, blank), true);
    EXCEPTION WHEN data_exception THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('unknown time_zone "%s"', left(time_zone, 40)),
            HINT = 'Use a value that the setting TimeZone accepts, such as Europe/Berlin.';
    END;
    period := regexp_replace(
        replace(lower(btrim(period, blank) COLLATE "C"), 'daily', 'day'),
        '^(?:1[[:space:]]*)?(hour|day|week|month|year)(?:s|ly)?$', E'\\1');
    IF period NOT IN ('hour', 'day', 'week', 'month', 'year') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown period "%s"', left(period, 40)),
            HINT = 'Use hour, day, week, month or year.';
    ELSIF ahead < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ahead cannot be negative';
    END IF;
    oldest_kept := kept_since(keep);
    PERFORM require_own_table(tbl);
    col := partition_key(tbl);

    -- Step 2: block a second call and other changes to the partitions. This lock blocks no reader or
    -- writer. The DDL of steps 4 to 6 does, but only if there is a partition to create, change or drop.
    IF NOT dry_run THEN
        PERFORM require_read_committed('maintain partitions');
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', tbl);
    END IF;

    -- Step 3: work out which partitions are missing.
    expired_below := @extschema@.snowflake_min(oldest_kept);
    since := greatest(coalesce(since, now()), oldest_kept, @extschema@.snowflake_time(0::bigint));
    parts := missing_partitions(tbl, period, ahead, since, expired_below);
    PERFORM require_clear_default(tbl, col, parts);

    -- Step 4: create those.
    FOREACH statement IN ARRAY ARRAY(SELECT create_partitions_ddl(tbl, period, parts)) LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT statement || ';';
    END LOOP;

    -- Step 5: see to the row-level security of the older ones.
    RETURN QUERY SELECT secure_partitions(tbl, dry_run);

    -- Step 6: drop the expired ones.
    RETURN QUERY SELECT drop_expired_partitions(tbl, expired_below, dry_run);
END
$$;
COMMENT ON FUNCTION snowflake_maintain_partitions(
    regclass, text, integer, interval, timestamptz, text, boolean) IS
    'create the coming partitions of a table partitioned by ID, drop expired ones, and return the DDL';
