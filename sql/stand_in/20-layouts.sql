
    -- Layouts. docs/internals/formats.md describes the packed form.
    --
    -- PostgreSQL inlines the small SQL functions, here and below, so that calling them costs nothing.
    --
    -- A dump made with --no-acl leaves other roles without the use of our schema and its sequences. A RETURN
    -- body needs neither, since it looks up no name. Each PL/pgSQL function that such a body calls does, and
    -- so is SECURITY DEFINER.

    CREATE OR REPLACE FUNCTION snowflake_id_internal.epoch_ms(packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql RETURN packed >> 19;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.tick_ms(packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql RETURN ('{1, 10, 100, 1000}'::bigint[])[((packed >> 17) & 3) + 1];

    CREATE OR REPLACE FUNCTION snowflake_id_internal.time_bits(packed bigint) RETURNS integer
        IMMUTABLE PARALLEL SAFE LANGUAGE sql RETURN (packed >> 10) & 63;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.worker_bits(packed bigint) RETURNS integer
        IMMUTABLE PARALLEL SAFE LANGUAGE sql RETURN (packed >> 5) & 31;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.sequence_bits(packed bigint) RETURNS integer
        IMMUTABLE PARALLEL SAFE LANGUAGE sql RETURN packed & 31;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.time_shift(packed bigint) RETURNS integer
        IMMUTABLE PARALLEL SAFE LANGUAGE sql
        RETURN snowflake_id_internal.worker_bits(packed) + snowflake_id_internal.sequence_bits(packed);

    -- Bit 16 says that the sequence is above the worker ID.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.worker_shift(packed bigint) RETURNS integer
        IMMUTABLE PARALLEL SAFE LANGUAGE sql
        RETURN CASE WHEN packed & 65536 = 0 THEN snowflake_id_internal.sequence_bits(packed) ELSE 0 END;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.sequence_shift(packed bigint) RETURNS integer
        IMMUTABLE PARALLEL SAFE LANGUAGE sql
        RETURN CASE WHEN packed & 65536 = 0 THEN 0 ELSE snowflake_id_internal.worker_bits(packed) END;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.max_tick(packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql RETURN ~(-1::bigint << snowflake_id_internal.time_bits(packed));

    CREATE OR REPLACE FUNCTION snowflake_id_internal.max_worker(packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql RETURN ~(-1::bigint << snowflake_id_internal.worker_bits(packed));

    CREATE OR REPLACE FUNCTION snowflake_id_internal.max_sequence(packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql RETURN ~(-1::bigint << snowflake_id_internal.sequence_bits(packed));

    CREATE OR REPLACE FUNCTION snowflake_id_internal.max_id(packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql
        RETURN ~(-1::bigint << (snowflake_id_internal.time_bits(packed) + snowflake_id_internal.time_shift(packed)));

    -- Lower keys are from before a migration: they are below 2^40, and within the layout's first hour.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.first_large_key(packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql
        RETURN least(2::float8 ^ 40, 3600000 / snowflake_id_internal.tick_ms(packed)
                                     * 2::float8 ^ snowflake_id_internal.time_shift(packed));

    CREATE OR REPLACE FUNCTION snowflake_id_internal.is_readable(packed bigint) RETURNS boolean
        IMMUTABLE PARALLEL SAFE LANGUAGE sql
        RETURN snowflake_id_internal.time_bits(packed) BETWEEN 1 AND 63 - snowflake_id_internal.time_shift(packed);

    CREATE OR REPLACE FUNCTION snowflake_id_internal.presets() RETURNS TABLE (name text, packed bigint)
        IMMUTABLE PARALLEL SAFE LANGUAGE sql
    BEGIN ATOMIC
        SELECT name, (epoch_ms << 19) + (tick_power << 17) + (sequence_first << 16)
                     + (time_bits << 10) + (worker_bits << 5) + sequence_bits
        FROM (VALUES ('twitter',   1288834974657, 0, 0, 41, 10, 12),
                     ('discord',   1420070400000, 0, 0, 41, 10, 12),
                     ('pgedge',    1672531200000, 0, 0, 41, 10, 12),
                     ('instagram', 1314220021721, 0, 0, 40, 13, 10),
                     ('sonyflake', 1409529600000, 1, 1, 39, 16, 8),
                     ('mastodon',  0,             0, 0, 47, 0,  16),
                     ('js53',      1288834974657, 0, 0, 41, 4,  8))
            presets (name, epoch_ms, tick_power, sequence_first, time_bits, worker_bits, sequence_bits);
    END;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.named_layout(layout text) RETURNS bigint
        IMMUTABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        named bigint;
    BEGIN
        SELECT packed INTO named FROM snowflake_id_internal.presets()
        WHERE octet_length(layout) <= 256 AND name = lower(btrim(layout, E' \t\r\n,') COLLATE "C");
        IF NOT FOUND THEN
            RAISE invalid_parameter_value USING
                MESSAGE = concat('invalid layout "', left(layout, 256), '": the stand-in reads only presets'),
                HINT = 'Use twitter, discord, pgedge, instagram, sonyflake, mastodon or js53.';
        END IF;
        RETURN named;
    END $$;
