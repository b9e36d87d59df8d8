
-- This folder is snowflake_maintain_partitions, which creates and drops the partitions of a table that
-- is partitioned by range on an ID. Its DDL runs as the caller. Start with 06-maintain.sql.
--
-- This file translates between periods of the calendar and IDs. A range of IDs is a numrange in all of
-- these files, because its exclusive upper bound can exceed the highest bigint.

-- date_trunc alone is wrong around a change of daylight saving. A period starts when the session's wall
-- clock first shows the period's first moment, or jumps over that moment. For example, if the clock goes
-- back from 01:00 to 00:00, the day starts at the first of the two midnights, and lasts 25 hours. Hourly
-- periods are the exception: an hour that the clock repeats is two periods.
CREATE FUNCTION snowflake_id_internal.period_at(at timestamptz, period text) RETURNS tstzrange
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- List the starts of the nearby periods, and return the range between the two that enclose `at`.
    -- Three periods each way leave room for those that a change of the clock skips or repeats.
    RETURN (
        SELECT tstzrange(max(start) FILTER (WHERE start <= at), min(start) FILTER (WHERE start > at))
        FROM generate_series(-3, 3) n,
        LATERAL (SELECT date_trunc(period, at::timestamp) + n * ('1 ' || period)::interval) w(wall),
        -- A wall-clock time that occurs twice has two timestamps, and a cast gives the second. `early` is
        -- the first: it uses the UTC offset that applied a day before. Otherwise the two are equal.
        LATERAL (SELECT (wall - interval '1 day')::timestamptz + interval '24 hours') e(early),
        LATERAL (VALUES
            (early, early::timestamp = wall),
            (wall::timestamptz, early::timestamp <> wall OR period = 'hour')
        ) s(start, starts_period)
        WHERE starts_period);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.period_at(timestamptz, text) IS
    'the hour, day, week, month or year around a time, in the session''s time zone';

-- snowflake_min rounds a time down to its tick. A time in the middle of a tick is rounded up here, since
-- all IDs of that tick decode to an earlier time.
CREATE FUNCTION snowflake_id_internal.id_from(at timestamptz) RETURNS numeric
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    first_of_tick bigint := @extschema@.snowflake_min(at);
    tick_starts_earlier boolean := (@extschema@.snowflake_parse(first_of_tick)).generated_at < at;
BEGIN
    -- The layout's first ticks hold small keys, which have no time.
    IF tick_starts_earlier IS NULL THEN
        tick_starts_earlier := @extschema@.snowflake_min(at - interval '1 microsecond') = first_of_tick
            AND at > @extschema@.snowflake_time(0::bigint);
    END IF;
    IF tick_starts_earlier THEN
        RETURN @extschema@.snowflake_max(at)::numeric + 1;
    END IF;
    RETURN first_of_tick;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.id_from(timestamptz) IS
    'the lowest ID that decodes to a time or later; past the layout''s end, the highest ID plus one';

CREATE FUNCTION snowflake_id_internal.period_of_id(id numeric, period text) RETURNS tstzrange
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    generated_at timestamptz := (@extschema@.snowflake_parse(id::bigint)).generated_at;
    candidate tstzrange;
BEGIN
    IF generated_at IS NOT NULL THEN
        RETURN period_at(generated_at, period);
    END IF;
    -- A small key has no time, but it lies in the layout's first hour. So walk there from the epoch.
    candidate := period_at(@extschema@.snowflake_time(0::bigint), period);
    WHILE id_from(upper(candidate)) <= id LOOP
        candidate := period_at(upper(candidate), period);
    END LOOP;
    RETURN candidate;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.period_of_id(numeric, text) IS
    'the hour, day, week, month or year whose range of IDs has an ID in it';
