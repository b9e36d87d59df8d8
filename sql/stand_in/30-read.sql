
    -- Taking IDs apart.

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

    CREATE OR REPLACE FUNCTION snowflake_id_internal.unix_ms_of(id bigint, packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql
        RETURN snowflake_id_internal.epoch_ms(packed)
            + (id >> snowflake_id_internal.time_shift(packed)) * snowflake_id_internal.tick_ms(packed);

    -- to_timestamp takes a float, which is exact only for whole seconds.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.from_unix_ms(unix_ms bigint) RETURNS timestamptz
        STABLE PARALLEL SAFE LANGUAGE sql
        RETURN to_timestamp(unix_ms / 1000) + mod(unix_ms, 1000) * interval '1 ms';

    CREATE OR REPLACE FUNCTION snowflake_id_internal.time_in(id bigint, packed bigint) RETURNS timestamptz
        IMMUTABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        unix_ms bigint;
    BEGIN
        IF id NOT BETWEEN 0 AND snowflake_id_internal.max_id(packed) THEN
            PERFORM snowflake_id_internal.in_range('ID', id, snowflake_id_internal.max_id(packed));
        END IF;
        unix_ms := snowflake_id_internal.unix_ms_of(id, packed);
        RETURN snowflake_id_internal.from_unix_ms(unix_ms);
    END $$;

    -- The time in the database's layout. Like any PL/pgSQL function, this has a cost of 100. So PostgreSQL
    -- calls it after a sort and its LIMIT, and only for the rows that it returns.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.time_of(id bigint) RETURNS timestamptz
        STABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        packed bigint := pg_sequence_last_value('snowflake_id_internal.layout');
        unix_ms bigint;
    BEGIN
        -- The usual case calls no other PL/pgSQL function.
        IF snowflake_id_internal.is_intact(packed)
            AND id BETWEEN 1::bigint << 40 AND snowflake_id_internal.max_id(packed)
        THEN
            unix_ms := snowflake_id_internal.unix_ms_of(id, packed);
            RETURN snowflake_id_internal.from_unix_ms(unix_ms);
        END IF;

        packed := snowflake_id_internal.database_layout();
        IF id NOT BETWEEN 1 AND least(snowflake_id_internal.first_large_key(packed) - 1,
                                      snowflake_id_internal.max_id(packed))
        THEN
            RETURN snowflake_id_internal.time_in(id, packed);
        END IF;
        -- check_function_bodies is off in every restore, which must load the rows that it has.
        IF NOT current_setting('check_function_bodies')::boolean THEN
            RETURN NULL;
        END IF;
        RAISE invalid_parameter_value USING
            MESSAGE = concat('cannot give a time for ', id, ', which is too small to be a Snowflake ID'),
            HINT = 'It is probably a key from before a migration. Use the column that stores the row''s time.';
    END $$;

    -- A small key has a time only if `is_named`, which says that the caller named the layout.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.fields_of(id bigint, packed bigint, is_named boolean,
        OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)
        IMMUTABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        generated_at := snowflake_id_internal.time_in(id, packed);
        IF NOT is_named AND id BETWEEN 1 AND snowflake_id_internal.first_large_key(packed) - 1 THEN
            generated_at := NULL;
        END IF;
        worker_id := (id >> snowflake_id_internal.worker_shift(packed)) & snowflake_id_internal.max_worker(packed);
        sequence := (id >> snowflake_id_internal.sequence_shift(packed)) & snowflake_id_internal.max_sequence(packed);
    END $$;
