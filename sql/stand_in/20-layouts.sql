
    -- Layouts. docs/internals/formats.md describes the packed form.

    CREATE OR REPLACE FUNCTION snowflake_id_internal.unpack(packed bigint)
        RETURNS snowflake_id_internal.unpacked_layout
        IMMUTABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        sequence_first boolean := (packed >> 16) & 1 = 1;
        time_bits integer := (packed >> 10) & 63;
        worker_bits integer := (packed >> 5) & 31;
        sequence_bits integer := packed & 31;
        width integer := time_bits + worker_bits + sequence_bits;
    BEGIN
        IF time_bits = 0 OR width > 63 THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = concat('the layout of this database is unreadable (', packed, ')'),
                HINT = 'Set it again, as in: SELECT snowflake_id_internal.configure(layout => ''twitter'')';
        END IF;
        RETURN (packed, packed >> 19, (10::float8 ^ ((packed >> 17) & 3))::bigint, worker_bits + sequence_bits,
                CASE WHEN sequence_first THEN 0 ELSE sequence_bits END,
                CASE WHEN sequence_first THEN worker_bits ELSE 0 END,
                ~(-1::bigint << worker_bits), ~(-1::bigint << sequence_bits), ~(-1::bigint << width),
                NULL::bigint);
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.preset(layout text)
        RETURNS snowflake_id_internal.unpacked_layout
        IMMUTABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        packed bigint;
    BEGIN
        SELECT (epoch_ms << 19) + (tick_power << 17) + (sequence_first << 16)
               + (time_bits << 10) + (worker_bits << 5) + sequence_bits
        INTO packed
        FROM (VALUES ('twitter',   1288834974657, 0, 0, 41, 10, 12),
                     ('discord',   1420070400000, 0, 0, 41, 10, 12),
                     ('pgedge',    1672531200000, 0, 0, 41, 10, 12),
                     ('instagram', 1314220021721, 0, 0, 40, 13, 10),
                     ('sonyflake', 1409529600000, 1, 1, 39, 16, 8),
                     ('mastodon',  0,             0, 0, 47, 0,  16),
                     ('js53',      1288834974657, 0, 0, 41, 4,  8))
            presets (name, epoch_ms, tick_power, sequence_first, time_bits, worker_bits, sequence_bits)
        WHERE octet_length(layout) <= 256 AND name = lower(btrim(layout, E' \t\r\n,') COLLATE "C");
        IF NOT FOUND THEN
            RAISE invalid_parameter_value USING
                MESSAGE = concat('invalid layout "', left(layout, 256), '": the stand-in reads only presets'),
                HINT = 'Use twitter, discord, pgedge, instagram, sonyflake, mastodon or js53.';
        END IF;
        RETURN snowflake_id_internal.unpack(packed);
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.current_layout()
        RETURNS snowflake_id_internal.unpacked_layout
        STABLE PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        layout snowflake_id_internal.unpacked_layout;
    BEGIN
        IF pg_sequence_last_value('snowflake_id_internal.moved_by') <> 0 THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'a tool has moved the sequences in schema snowflake_id_internal',
                HINT = 'Put them back as the database''s owner: SELECT snowflake_id_internal.configure()';
        END IF;
        layout := coalesce(
            snowflake_id_internal.unpack(nullif(pg_sequence_last_value('snowflake_id_internal.layout'), 0)),
            snowflake_id_internal.preset('twitter'));
        layout.first_large_key := least(2::float8 ^ 40, 3600000 / layout.tick_ms * 2::float8 ^ layout.time_shift);
        RETURN layout;
    END $$;
