
    -- Putting IDs together, and finding those of a time.

    CREATE OR REPLACE FUNCTION snowflake_id_internal.compose(tick bigint, worker bigint, sequence bigint, packed bigint)
        RETURNS bigint IMMUTABLE PARALLEL SAFE LANGUAGE sql
        RETURN (tick << snowflake_id_internal.time_shift(packed))
             | (worker << snowflake_id_internal.worker_shift(packed))
             | (sequence << snowflake_id_internal.sequence_shift(packed));

    CREATE OR REPLACE FUNCTION snowflake_id_internal.end_of_tick(tick bigint, packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql
        RETURN ~(~tick << snowflake_id_internal.time_shift(packed));

    -- The ticks from the epoch to a time, with their fraction. The result can be negative or infinite.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.ticks_until(at timestamptz, packed bigint) RETURNS numeric
        STABLE PARALLEL SAFE LANGUAGE sql
        RETURN (extract(epoch FROM at) * 1000 - snowflake_id_internal.epoch_ms(packed))
            / snowflake_id_internal.tick_ms(packed);

    CREATE OR REPLACE FUNCTION snowflake_id_internal.id_with(
        at timestamptz, worker bigint, sequence bigint, packed bigint) RETURNS bigint
        IMMUTABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        tick numeric := floor(snowflake_id_internal.ticks_until(at, packed));
    BEGIN
        IF tick NOT BETWEEN 0 AND snowflake_id_internal.max_tick(packed) THEN
            RAISE invalid_parameter_value USING MESSAGE = concat('time ', at, ' is outside the layout');
        END IF;
        worker := snowflake_id_internal.in_range('worker ID', worker, snowflake_id_internal.max_worker(packed));
        sequence := snowflake_id_internal.in_range('sequence', sequence, snowflake_id_internal.max_sequence(packed));
        RETURN snowflake_id_internal.compose(tick::bigint, worker, sequence, packed);
    END $$;

    -- The first and the last ID of a time's tick. For a time outside the layout, both are its nearest ID.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.ids_at(at timestamptz, packed bigint,
        OUT first_id bigint, OUT last_id bigint)
        IMMUTABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        tick numeric := floor(snowflake_id_internal.ticks_until(at, packed));
    BEGIN
        IF tick BETWEEN 0 AND snowflake_id_internal.max_tick(packed) THEN
            first_id := tick::bigint << snowflake_id_internal.time_shift(packed);
            last_id := snowflake_id_internal.end_of_tick(tick::bigint, packed);
        ELSE
            first_id := CASE WHEN tick < 0 THEN 0 ELSE snowflake_id_internal.max_id(packed) END;
            last_id := first_id;
        END IF;
    END $$;

    -- The first and the last ID whose time is in a range. If there is none, the first is above the last.
    -- `is_named` is as in fields_of.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.ids_during(during tstzrange, packed bigint, is_named boolean,
        OUT first_id bigint, OUT last_id bigint)
        IMMUTABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        from_ticks numeric := snowflake_id_internal.ticks_until(lower(during), packed);
        until_ticks numeric := snowflake_id_internal.ticks_until(upper(during), packed);
        -- A missing bound is NULL, which greatest and least ignore.
        first_tick numeric := greatest(
            CASE WHEN lower_inc(during) THEN ceil(from_ticks) ELSE floor(from_ticks) + 1 END,
            0);
        last_tick numeric := least(
            CASE WHEN upper_inc(during) THEN floor(until_ticks) ELSE ceil(until_ticks) - 1 END,
            snowflake_id_internal.max_tick(packed));
    BEGIN
        IF isempty(during) OR first_tick > last_tick THEN
            first_id := 1;
            last_id := 0;
            RETURN;
        END IF;
        first_id := first_tick::bigint << snowflake_id_internal.time_shift(packed);
        last_id := snowflake_id_internal.end_of_tick(last_tick::bigint, packed);
        IF NOT is_named THEN
            first_id := greatest(first_id, snowflake_id_internal.first_large_key(packed));
        END IF;
    END $$;

    -- Whether a key is small, negative or too wide in the database's layout.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.has_no_time(id bigint) RETURNS boolean
        STABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        packed bigint := snowflake_id_internal.database_layout();
    BEGIN
        RETURN id NOT BETWEEN snowflake_id_internal.first_large_key(packed) AND snowflake_id_internal.max_id(packed);
    END $$;
