-- A stand-in for the snowflake_id extension, in SQL and PL/pgSQL, for PostgreSQL 14 to 18.
-- docs/stand-in.md says how to use it, and how it differs from the extension.
--
-- Run this file as the database's owner. The functions go into the first schema of search_path.
-- Running the file again keeps the stand-in's state. Where the extension has been created, the file
-- does nothing. It is one statement, so that any migration tool can run it.

DO $stand_in$
DECLARE
    callers_path CONSTANT text := pg_catalog.current_setting('search_path');
    target_schema CONSTANT text := pg_catalog.quote_ident(pg_catalog.current_schema());
    create_function text := 'CREATE FUNCTION ';
    grantee text;
    api record;
BEGIN
    IF EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname OPERATOR(pg_catalog.=) 'snowflake_id') THEN
        RETURN;
    END IF;
    IF target_schema IS NULL THEN
        RAISE invalid_schema_name USING MESSAGE = 'no schema has been selected to create in',
            HINT = 'Set search_path to the schema that the functions should go into.';
    END IF;
    -- A function with a RETURN body resolves its names now. The others set their own search_path.
    SET LOCAL search_path = pg_catalog, pg_temp;

    -- Our functions run with their owner's rights, so they must not call code that another role controls.
    IF EXISTS (SELECT FROM pg_namespace WHERE nspname = 'snowflake_id_internal'
               AND pg_get_userbyid(nspowner) <> current_user AND NOT pg_has_role(nspowner, 'pg_database_owner', 'USAGE'))
    THEN
        RAISE insufficient_privilege USING MESSAGE = 'schema snowflake_id_internal belongs to another role',
            HINT = 'If that role installed the stand-in, run this file as it. Otherwise rename the schema.';
    END IF;
    -- Replace functions only in a schema where an earlier run put them. Elsewhere they would be the user's.
    IF EXISTS (SELECT FROM pg_depend WHERE objid = to_regprocedure(target_schema || '.snowflake_next()')
               AND refobjid = to_regproc('snowflake_id_internal.next_id'))
    THEN
        create_function := 'CREATE OR REPLACE FUNCTION ';
    END IF;

    IF to_regnamespace('snowflake_id_internal') IS NULL THEN
        CREATE SCHEMA snowflake_id_internal;
        -- The state is in sequences, because a rollback does not undo setval. The extension has `layout`
        -- and `horizon` too, so a dump carries them in both directions. `layout` is the packed layout, or
        -- 0 for none. `horizon` is a Unix time in milliseconds that all IDs so far are before.
        CREATE SEQUENCE snowflake_id_internal.layout MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.horizon MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.worker_id MINVALUE 0;
        -- The last ID, as its Unix time in milliseconds << 16 | its sequence field.
        CREATE SEQUENCE snowflake_id_internal.last_generated MINVALUE 0;
        CREATE TYPE snowflake_id_internal.unpacked_layout AS (
            packed bigint, epoch_ms bigint, tick_ms bigint,
            time_shift integer, worker_shift integer, sequence_shift integer,
            max_worker bigint, max_sequence bigint, max_id bigint);
    END IF;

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
                HINT = 'Set it again with snowflake_id_internal.configure().';
        END IF;
        RETURN (packed, packed >> 19, (10::float8 ^ ((packed >> 17) & 3))::bigint, worker_bits + sequence_bits,
                CASE WHEN sequence_first THEN 0 ELSE sequence_bits END,
                CASE WHEN sequence_first THEN worker_bits ELSE 0 END,
                ~(-1::bigint << worker_bits), ~(-1::bigint << sequence_bits), ~(-1::bigint << width));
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
    BEGIN
        RETURN coalesce(
            snowflake_id_internal.unpack(nullif(pg_sequence_last_value('snowflake_id_internal.layout'), 0)),
            snowflake_id_internal.preset('twitter'));
    END $$;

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
        RETURN CASE WHEN id NOT BETWEEN 0 AND (layout).max_id THEN false
                    ELSE (snowflake_id_internal.parse(id, layout)).generated_at <@ during END;

    -- Generating IDs.
    --
    -- Sessions take turns under a transaction-level advisory lock. To release it before the caller's
    -- transaction ends, the block that takes the lock raises an error and catches it. That rolls back
    -- the block's subtransaction, which releases the lock but does not undo setval. A cancel does the same.
    --
    -- setval writes its WAL before the caller can store the ID. So if crash recovery keeps a row, it also
    -- keeps the state that the row's ID left.

    CREATE OR REPLACE FUNCTION snowflake_id_internal.next_id() RETURNS bigint
        VOLATILE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        layout snowflake_id_internal.unpacked_layout;
        worker_id bigint; horizon_ms bigint; last_generated bigint;
        now_ms bigint; id_ms bigint; tick bigint; sequence bigint;
        ignored text;  -- An assignment costs much less than PERFORM.
    BEGIN
        BEGIN
            ignored := pg_advisory_xact_lock(21318, 21318);
            -- If no layout is recorded, record the default, so that a dump names it.
            layout := snowflake_id_internal.unpack(coalesce(
                nullif(pg_sequence_last_value('snowflake_id_internal.layout'), 0),
                setval('snowflake_id_internal.layout', (snowflake_id_internal.preset('twitter')).packed)));
            worker_id := coalesce(pg_sequence_last_value('snowflake_id_internal.worker_id'), 0);
            horizon_ms := coalesce(pg_sequence_last_value('snowflake_id_internal.horizon'), 0);
            last_generated := coalesce(pg_sequence_last_value('snowflake_id_internal.last_generated'), 0);
            now_ms := floor(extract(epoch FROM clock_timestamp()) * 1000);
            id_ms := last_generated >> 16;
            sequence := (last_generated & 65535) + 1;

            IF worker_id > layout.max_worker THEN
                RAISE object_not_in_prerequisite_state USING
                    MESSAGE = concat('worker ID ', worker_id, ' is out of range for the layout'),
                    HINT = 'Set another with snowflake_id_internal.configure().';
            END IF;
            -- A horizon that the extension wrote includes up to a second that it only reserved.
            IF greatest(id_ms, horizon_ms - 1000) - now_ms > 2000 THEN
                RAISE object_not_in_prerequisite_state USING
                    MESSAGE = concat('clock is ', greatest(id_ms, horizon_ms) - now_ms, ' ms behind the last ID'),
                    HINT = 'Correct the clock, or wait until it has caught up.';
            END IF;

            -- Stay in the last ID's tick, unless it is over or full, or a dump or configure moved the horizon.
            tick := (id_ms - layout.epoch_ms) / layout.tick_ms;
            IF now_ms >= horizon_ms OR sequence > least(layout.max_sequence, 65535)
                OR horizon_ms <> id_ms + layout.tick_ms
            THEN
                tick := (greatest(now_ms, horizon_ms + layout.tick_ms - 1, id_ms + layout.tick_ms)
                         - layout.epoch_ms) / layout.tick_ms;
                IF now_ms < layout.epoch_ms OR tick > layout.max_id >> layout.time_shift THEN
                    RAISE sequence_generator_limit_exceeded USING
                        MESSAGE = 'clock is before the epoch of the layout, or past the end';
                END IF;
                id_ms := layout.epoch_ms + tick * layout.tick_ms;
                sequence := 0;
                ignored := setval('snowflake_id_internal.horizon', id_ms + layout.tick_ms);
            END IF;
            ignored := setval('snowflake_id_internal.last_generated', (id_ms << 16) | sequence);
            RAISE SQLSTATE 'SF000';
        EXCEPTION WHEN SQLSTATE 'SF000' THEN
        END;

        -- No ID is from the future. The wait comes after the lock is released, so it delays nobody else.
        IF id_ms > now_ms THEN
            PERFORM pg_sleep((id_ms - now_ms) / 1000.0);
        END IF;
        RETURN (tick << layout.time_shift) | (worker_id << layout.worker_shift)
            | (sequence << layout.sequence_shift);
    END $$;

    -- This runs with its caller's rights, so only a role that may set the sequences can use it. It
    -- releases the lock as next_id does.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.configure(
        layout text, worker_id integer, reset boolean DEFAULT false) RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        wanted snowflake_id_internal.unpacked_layout;
        horizon_ms bigint;
    BEGIN
        PERFORM pg_advisory_xact_lock(21318, 21318);
        wanted := coalesce(snowflake_id_internal.preset(layout), snowflake_id_internal.current_layout());
        worker_id := coalesce(worker_id, pg_sequence_last_value('snowflake_id_internal.worker_id'), 0);
        PERFORM snowflake_id_internal.in_range('worker ID', worker_id, wanted.max_worker);
        horizon_ms := coalesce(pg_sequence_last_value('snowflake_id_internal.horizon'), 0);
        IF reset THEN
            PERFORM setval('snowflake_id_internal.horizon', 0);
            PERFORM setval('snowflake_id_internal.last_generated', 0);
        ELSIF horizon_ms > 0 AND pg_sequence_last_value('snowflake_id_internal.layout') NOT IN (0, wanted.packed) THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'this database has generated IDs under another layout',
                HINT = 'To change it anyway, add reset => true. New IDs may then repeat or sort below old ones.';
        ELSIF horizon_ms > 0 THEN
            -- End the current tick, in which a lower worker ID would give a lower ID.
            PERFORM setval('snowflake_id_internal.horizon', horizon_ms + 1);
        END IF;
        PERFORM setval('snowflake_id_internal.layout', wanted.packed);
        PERFORM setval('snowflake_id_internal.worker_id', worker_id);
        RAISE SQLSTATE 'SF000';
    EXCEPTION WHEN SQLSTATE 'SF000' THEN
    END $$;

    -- The extension's functions. Each one whose body has LAYOUT is created in two forms: a STABLE form
    -- that uses the database's layout, and an IMMUTABLE form that takes a layout as its last argument.
    FOR api IN
        SELECT concat(target_schema, '.', name, '(', arguments, layout_argument) AS head, result,
               coalesce(attributes, 'VOLATILE') AS attributes, replace(body, 'LAYOUT', coalesce(layout, '')) AS body
        FROM (VALUES
            ('snowflake_next', '', ') RETURNS bigint', 'RETURN snowflake_id_internal.next_id()'),
            ('snowflake_batch', 'count bigint', ') RETURNS SETOF bigint',
             $$BEGIN ATOMIC SELECT snowflake_id_internal.next_id() FROM (SELECT generate_series(
                   1, snowflake_id_internal.in_range('count', count, 9223372036854775807))) AS series; END$$),
            ('snowflake_parse', 'id bigint', ', OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)',
             'RETURN snowflake_id_internal.parse(id, LAYOUT)'),
            ('snowflake_time', 'id bigint', ') RETURNS timestamptz',
             'RETURN (snowflake_id_internal.parse(id, LAYOUT)).generated_at'),
            ('snowflake_worker_id', 'id bigint', ') RETURNS integer',
             'RETURN (snowflake_id_internal.parse(id, LAYOUT)).worker_id'),
            ('snowflake_sequence', 'id bigint', ') RETURNS integer',
             'RETURN (snowflake_id_internal.parse(id, LAYOUT)).sequence'),
            ('snowflake_make', 'generated_at timestamptz, worker_id integer, sequence integer', ') RETURNS bigint',
             'RETURN snowflake_id_internal.make(generated_at, worker_id, sequence, LAYOUT, false)'),
            ('snowflake_min', 'at timestamptz', ') RETURNS bigint',
             'RETURN snowflake_id_internal.make(at, 0, 0, LAYOUT, true)'),
            ('snowflake_max', 'at timestamptz', ') RETURNS bigint',
             'RETURN snowflake_id_internal.make(at, (LAYOUT).max_worker, (LAYOUT).max_sequence, LAYOUT, true)'),
            ('snowflake_within', 'id bigint, during tstzrange', ') RETURNS boolean',
             'RETURN snowflake_id_internal.id_within(id, during, LAYOUT)')
        ) AS functions (name, arguments, result, body)
        LEFT JOIN (VALUES
            ('', 'STABLE PARALLEL SAFE', 'snowflake_id_internal.current_layout()'),
            (', layout text', 'IMMUTABLE PARALLEL SAFE', 'snowflake_id_internal.preset(layout)')
        ) AS forms (layout_argument, attributes, layout) ON strpos(body, 'LAYOUT') > 0
    LOOP
        EXECUTE concat(create_function, api.head, api.result, ' LANGUAGE sql STRICT ', api.attributes, ' ', api.body);
        EXECUTE concat('GRANT EXECUTE ON FUNCTION ', api.head, ') TO PUBLIC');
    END LOOP;

    -- Whatever the default privileges say, everyone may call the functions, and only the owner may set
    -- the sequences.
    FOR grantee IN
        SELECT DISTINCT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
        FROM pg_class, aclexplode(relacl) AS acl
        WHERE relnamespace = 'snowflake_id_internal'::regnamespace AND acl.grantee <> relowner
    LOOP
        EXECUTE concat('REVOKE ALL ON ALL SEQUENCES IN SCHEMA snowflake_id_internal FROM ', grantee, ' CASCADE');
    END LOOP;
    GRANT USAGE ON SCHEMA snowflake_id_internal TO PUBLIC;
    GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_id_internal TO PUBLIC;
    GRANT SELECT ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO PUBLIC;
    GRANT UPDATE ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO pg_database_owner;

    PERFORM set_config('search_path', callers_path, true);
END
$stand_in$;
