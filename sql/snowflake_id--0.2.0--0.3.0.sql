\echo Use "ALTER EXTENSION snowflake_id UPDATE" to load this file. \quit

-- From sql/install/80-partitions.sql.

CREATE FUNCTION snowflake_id_internal.kept_since(keep interval) RETURNS timestamptz
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- No layout starts this long ago, and a timestamp cannot go back much further.
    forever CONSTANT interval := '5000 years';
BEGIN
    IF keep >= forever THEN
        RETURN '-infinity';
    ELSIF keep <= -forever OR now() - keep > now() THEN
        RAISE invalid_parameter_value USING MESSAGE = 'keep cannot be negative';
    END IF;
    RETURN now() - keep;
-- A short interval can consist of huge parts with opposite signs.
EXCEPTION WHEN datetime_field_overflow THEN
    RAISE invalid_parameter_value USING MESSAGE = format('keep is out of range: %s', keep),
        HINT = 'Write it in one unit, such as days.';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.kept_since(interval) IS
    'now() - keep without overflow, or an error if keep is negative';

CREATE OR REPLACE FUNCTION snowflake_maintain_partitions(
    tbl regclass, period text, ahead integer DEFAULT 3, keep interval DEFAULT NULL,
    since timestamptz DEFAULT NULL, time_zone text DEFAULT 'UTC', dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET jit = off AS $$
DECLARE
    blank CONSTANT text := ' ' || chr(9) || chr(10) || chr(13);
    col name;
    kept_since timestamptz;
    expired_below numeric;
    parts numrange[];
    statement text;
BEGIN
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
    period := lower(btrim(period, blank) COLLATE "C");
    IF period NOT IN ('hour', 'day', 'week', 'month', 'year') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown period "%s"', left(period, 40)),
            HINT = 'Use hour, day, week, month or year.';
    ELSIF ahead < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ahead cannot be negative';
    END IF;
    kept_since := snowflake_id_internal.kept_since(keep);
    PERFORM snowflake_id_internal.require_own_table(tbl);
    col := snowflake_id_internal.partition_key(tbl);

    -- This keeps out a second call and other changes to the partitions, but no reader or writer.
    IF NOT dry_run THEN
        PERFORM snowflake_id_internal.require_read_committed('maintain partitions');
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', tbl);
    END IF;

    expired_below := @extschema@.snowflake_min(kept_since);
    since := greatest(coalesce(since, now()), kept_since, @extschema@.snowflake_time(0::bigint));
    parts := snowflake_id_internal.missing_partitions(tbl, period, ahead, since, expired_below);
    PERFORM snowflake_id_internal.require_clear_default(tbl, col, parts);

    FOREACH statement IN ARRAY ARRAY(SELECT snowflake_id_internal.create_partitions_ddl(tbl, period, parts))
                            || ARRAY(SELECT snowflake_id_internal.drop_partitions_ddl(tbl, expired_below))
    LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT statement || ';';
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_maintain_partitions(
    regclass, text, integer, interval, timestamptz, text, boolean) IS
    'create the coming partitions of a table ranged on an ID, drop expired ones, and return the DDL';

-- From sql/install/90-grants.sql.

GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_id_internal TO PUBLIC;
