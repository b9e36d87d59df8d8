
    -- Taking IDs apart and putting them together.

    CREATE OR REPLACE FUNCTION snowflake_id_internal.in_range(what text, value bigint, highest bigint)
        RETURNS bigint
        IMMUTABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        IF value NOT BETWEEN 0 AND highest THEN
            RAISE invalid_parameter_value USING MESSAGE = concat(what, ' ', value, ' is out of range'),
                DETAIL = concat('It must be between 0 and ', highest, '.');
        END IF;
        RETURN value;
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.parse(
        id bigint, layout snowflake_id_internal.unpacked_layout,
        OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)
        IMMUTABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        tick bigint := snowflake_id_internal.in_range('ID', id, layout.max_id) >> layout.time_shift;
        unix_ms bigint := layout.epoch_ms + tick * layout.tick_ms;
    BEGIN
        -- check_function_bodies is off in every restore, which must load the rows that it has.
        IF id BETWEEN 1 AND layout.first_large_key - 1 AND current_setting('check_function_bodies')::boolean THEN
            RAISE invalid_parameter_value USING
                MESSAGE = concat('cannot give a time for ', id, ', which is too small to be a Snowflake ID'),
                HINT = 'It is probably a key from before a migration. Use the column that stores the row''s time.';
        END IF;
        -- to_timestamp takes a float, which is exact only for whole seconds.
        generated_at := to_timestamp(unix_ms / 1000) + mod(unix_ms, 1000) * interval '1 ms';
        worker_id := (id >> layout.worker_shift) & layout.max_worker;
        sequence := (id >> layout.sequence_shift) & layout.max_sequence;
    END $$;

    -- The ID with these fields. For a time outside the layout, "clamp" asks for the layout's lowest or
    -- highest ID instead of an error.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.make(at timestamptz, worker_id bigint, sequence bigint,
        layout snowflake_id_internal.unpacked_layout, clamp boolean) RETURNS bigint
        IMMUTABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        tick numeric := floor((extract(epoch FROM at) * 1000 - layout.epoch_ms) / layout.tick_ms);
    BEGIN
        IF tick BETWEEN 0 AND layout.max_id >> layout.time_shift THEN
            worker_id := snowflake_id_internal.in_range('worker ID', worker_id, layout.max_worker);
            sequence := snowflake_id_internal.in_range('sequence', sequence, layout.max_sequence);
            RETURN (tick::bigint << layout.time_shift) | (worker_id << layout.worker_shift)
                | (sequence << layout.sequence_shift);
        ELSIF NOT clamp THEN
            RAISE invalid_parameter_value USING MESSAGE = concat('time ', at, ' is outside the layout');
        END IF;
        RETURN CASE WHEN tick < 0 THEN 0 ELSE layout.max_id END;
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.id_within(
        id bigint, during tstzrange, layout snowflake_id_internal.unpacked_layout) RETURNS boolean
        IMMUTABLE STRICT PARALLEL SAFE LANGUAGE sql
        RETURN CASE WHEN id NOT BETWEEN 0 AND (layout).max_id
                        THEN CASE WHEN (layout).first_large_key IS NULL THEN false END
                    WHEN id < (layout).first_large_key AND current_setting('check_function_bodies')::boolean THEN NULL
                    ELSE (snowflake_id_internal.parse(id, layout)).generated_at <@ during END;
