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
    other_owner text;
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

    -- Two of our functions run with their owner's rights, so one role must own all that they call.
    SELECT role::regrole::text INTO other_owner
    FROM pg_namespace n, LATERAL (
        SELECT nspowner
        UNION ALL SELECT proowner FROM pg_proc WHERE pronamespace = n.oid
        UNION ALL SELECT relowner FROM pg_class WHERE relnamespace = n.oid
        UNION ALL SELECT typowner FROM pg_type WHERE typnamespace = n.oid
    ) owners (role)
    WHERE nspname = 'snowflake_id_internal' AND pg_get_userbyid(role) <> current_user;
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = concat('schema snowflake_id_internal, or an object in it, belongs to another role: ', other_owner),
            HINT = 'Run this file as the role that installed the stand-in, which must own all of it. '
                   'If no role did, rename the schema.';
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
    IF to_regclass('snowflake_id_internal.moved_by') IS NULL THEN
        -- This stays 0, unless a tool adds a number to every sequence. It then says what to take off again.
        CREATE SEQUENCE snowflake_id_internal.moved_by MINVALUE 0;
        PERFORM setval('snowflake_id_internal.moved_by', 0);
        -- Lower keys have no time. This is NULL in a layout that an argument names.
        ALTER TYPE snowflake_id_internal.unpacked_layout ADD ATTRIBUTE first_large_key bigint;
        -- A database that has generated IDs without choosing a worker ID has used 0.
        PERFORM setval('snowflake_id_internal.worker_id', 0)
        WHERE pg_sequence_last_value('snowflake_id_internal.worker_id') IS NULL
          AND pg_sequence_last_value('snowflake_id_internal.last_generated') IS NOT NULL;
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
            layout := snowflake_id_internal.current_layout();
            worker_id := pg_sequence_last_value('snowflake_id_internal.worker_id');
            horizon_ms := coalesce(pg_sequence_last_value('snowflake_id_internal.horizon'), 0);
            last_generated := coalesce(pg_sequence_last_value('snowflake_id_internal.last_generated'), 0);
            now_ms := floor(extract(epoch FROM clock_timestamp()) * 1000);
            id_ms := last_generated >> 16;
            sequence := (last_generated & 65535) + 1;

            IF worker_id IS NULL THEN
                RAISE object_not_in_prerequisite_state USING
                    MESSAGE = 'the worker ID of this database is not set',
                    HINT = 'Pick a number that no other database or server uses, and run as the database''s owner: '
                           'SELECT snowflake_id_internal.configure(worker_id => 1)';
            ELSIF worker_id > layout.max_worker THEN
                RAISE object_not_in_prerequisite_state USING
                    MESSAGE = concat('worker ID ', worker_id, ' is out of range for the layout'),
                    HINT = 'Set another: SELECT snowflake_id_internal.configure(worker_id => 0)';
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
                ELSIF tick << layout.time_shift < layout.first_large_key THEN
                    RAISE sequence_generator_limit_exceeded USING MESSAGE = 'the epoch of the layout is too recent',
                        HINT = 'Wait up to an hour, or choose an earlier epoch.';
                END IF;
                id_ms := layout.epoch_ms + tick * layout.tick_ms;
                -- Count on within the lowest quarter, so that a quiet database's IDs differ in their low bits.
                sequence := sequence & (least(layout.max_sequence, 65535) >> 2);
                -- A dump of an unused database has no layout. Record the default, so that the next dump names it.
                IF coalesce(pg_sequence_last_value('snowflake_id_internal.layout'), 0) = 0 THEN
                    ignored := setval('snowflake_id_internal.layout', layout.packed);
                END IF;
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
        layout text DEFAULT NULL, worker_id integer DEFAULT NULL, reset boolean DEFAULT false) RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        wanted snowflake_id_internal.unpacked_layout;
        moved_by bigint;
        stored bigint;
        horizon_ms bigint;
    BEGIN
        PERFORM pg_advisory_xact_lock(21318, 21318);
        moved_by := pg_sequence_last_value('snowflake_id_internal.moved_by');
        IF moved_by <> 0 THEN
            -- A sequence that is back at 0 counts as never set. In case the horizon was not moved, it goes
            -- back no further than the clock.
            PERFORM setval(seq, value, value > 0)
            FROM unnest('{layout, worker_id, last_generated, horizon, moved_by}'::text[]) name,
            LATERAL (SELECT concat('snowflake_id_internal.', name)::regclass) s (seq),
            LATERAL (SELECT pg_sequence_last_value(seq)) o (old),
            LATERAL (SELECT greatest(old - moved_by, CASE WHEN name = 'horizon' AND old > moved_by
                         THEN least(old, extract(epoch FROM clock_timestamp()) * 1000)::bigint END)) n (value)
            WHERE old >= moved_by;
            PERFORM setval('snowflake_id_internal.worker_id', 0)
            WHERE pg_sequence_last_value('snowflake_id_internal.worker_id') IS NULL
              AND pg_sequence_last_value('snowflake_id_internal.last_generated') IS NOT NULL;
        END IF;
        PERFORM setval('snowflake_id_internal.moved_by', 0);

        wanted := coalesce(snowflake_id_internal.preset(layout), snowflake_id_internal.current_layout());
        worker_id := coalesce(worker_id, pg_sequence_last_value('snowflake_id_internal.worker_id'));
        PERFORM snowflake_id_internal.in_range('worker ID', worker_id, wanted.max_worker);
        horizon_ms := coalesce(pg_sequence_last_value('snowflake_id_internal.horizon'), 0);
        BEGIN
            stored := (snowflake_id_internal.unpack(pg_sequence_last_value('snowflake_id_internal.layout'))).packed;
        EXCEPTION WHEN object_not_in_prerequisite_state THEN
            -- No layout, or an unreadable one, may be replaced.
        END;
        IF reset THEN
            PERFORM setval('snowflake_id_internal.horizon', 0);
            PERFORM setval('snowflake_id_internal.last_generated', 0);
        ELSIF horizon_ms > 0 AND stored <> wanted.packed THEN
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
    -- Unpacking a layout again forgets its first_large_key, so that a small key decodes.
    FOR api IN
        SELECT concat(target_schema, '.', name, '(', arguments, layout_argument) AS head, result,
               coalesce(attributes, 'VOLATILE') AS attributes, replace(body, 'LAYOUT', coalesce(layout, '')) AS body
        FROM (VALUES
            ('snowflake_next', '', ') RETURNS bigint', 'RETURN snowflake_id_internal.next_id()'),
            ('snowflake_batch', 'count bigint', ') RETURNS SETOF bigint',
             $$BEGIN ATOMIC SELECT snowflake_id_internal.next_id() FROM (SELECT generate_series(
                   1, snowflake_id_internal.in_range('count', count, 9223372036854775807))) AS series; END$$),
            ('snowflake_parse', 'id bigint', ', OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)',
             'RETURN snowflake_id_internal.parse(id, snowflake_id_internal.unpack((LAYOUT).packed))'),
            ('snowflake_time', 'id bigint', ') RETURNS timestamptz',
             'RETURN (snowflake_id_internal.parse(id, LAYOUT)).generated_at'),
            ('snowflake_worker_id', 'id bigint', ') RETURNS integer',
             'RETURN (snowflake_id_internal.parse(id, snowflake_id_internal.unpack((LAYOUT).packed))).worker_id'),
            ('snowflake_sequence', 'id bigint', ') RETURNS integer',
             'RETURN (snowflake_id_internal.parse(id, snowflake_id_internal.unpack((LAYOUT).packed))).sequence'),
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

    -- The extension's view, with NULL where the stand-in has no value. It must not raise an error, so it
    -- repeats the checks of next_id. Only a view that an earlier run made is replaced.
    EXECUTE concat('CREATE ', (
        SELECT 'OR REPLACE ' FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid
        WHERE ev_class = to_regclass(target_schema || '.snowflake_status')
          AND refobjid = 'snowflake_id_internal.moved_by'::regclass LIMIT 1
    ), 'VIEW ', target_schema, $$.snowflake_status AS
        SELECT coalesce(problem, CASE WHEN pg_is_in_recovery() THEN '' END) IS NULL AS healthy,
               CASE WHEN pg_is_in_recovery() THEN 'cannot generate an ID on a standby' ELSE problem END AS problem,
               CASE WHEN worker <= (l).max_worker THEN worker::integer END AS worker_id,
               (SELECT name FROM unnest('{twitter, discord, pgedge, instagram, sonyflake, mastodon, js53}'::text[]) name
                WHERE (snowflake_id_internal.preset(name)).packed = (l).packed) AS layout,
               NULL::bigint AS ids_issued, NULL::bigint AS errors,
               NULL::bigint AS clock_waits, NULL::bigint AS sequence_waits,
               greatest(horizon_ms - (l).tick_ms - now_ms, 0) * interval '1 ms' AS clock_lead,
               CASE WHEN end_ms < 9e15 THEN to_timestamp(div(end_ms, 1000)) + mod(end_ms, 1000) * interval '1 ms'
                    WHEN end_ms IS NOT NULL THEN 'infinity' END AS layout_ends_at,
               NULL::timestamptz AS lease_ends_at,
               CASE WHEN pg_is_in_recovery() THEN problem END AS problem_if_promoted
        FROM (SELECT pg_sequence_last_value('snowflake_id_internal.moved_by'),
                     pg_sequence_last_value('snowflake_id_internal.layout'),
                     pg_sequence_last_value('snowflake_id_internal.worker_id'),
                     pg_sequence_last_value('snowflake_id_internal.horizon'),
                     floor(extract(epoch FROM clock_timestamp()) * 1000)) s (moved_by, packed, worker, horizon_ms, now_ms),
        LATERAL (SELECT CASE WHEN moved_by <> 0 THEN NULL
            WHEN coalesce(packed, 0) = 0 OR ((packed >> 10) & 63) BETWEEN 1 AND 63 - ((packed >> 5) & 31) - (packed & 31)
            THEN snowflake_id_internal.current_layout() END OFFSET 0) u (l),
        LATERAL (SELECT (l).epoch_ms + (((l).max_id >> (l).time_shift) + 1.0) * (l).tick_ms) e (end_ms),
        LATERAL (SELECT CASE
            WHEN moved_by <> 0 THEN 'a tool has moved the sequences in schema snowflake_id_internal'
            WHEN end_ms IS NULL THEN 'the layout of this database is unreadable'
            WHEN worker IS NULL THEN 'the worker ID of this database is not set'
            WHEN worker > (l).max_worker THEN 'the worker ID is out of range for the layout'
            WHEN horizon_ms - (l).tick_ms - now_ms > 2000 + CASE WHEN horizon_ms - (l).tick_ms
                = pg_sequence_last_value('snowflake_id_internal.last_generated') >> 16 THEN 0 ELSE 1000 END
                THEN 'the clock is behind the last ID'
            WHEN now_ms >= end_ms OR now_ms < (l).epoch_ms + ((l).first_large_key >> (l).time_shift) * (l).tick_ms
                THEN 'the clock is outside the layout' END) p (problem)$$);
    EXECUTE concat('GRANT SELECT ON ', target_schema, '.snowflake_status TO PUBLIC');

    -- Whatever the default privileges say, everyone may call the functions, and only the owner may set
    -- the sequences or create anything beside them.
    FOR grantee IN
        SELECT DISTINCT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
        FROM pg_namespace n JOIN pg_class ON relnamespace = n.oid, aclexplode(relacl || nspacl) AS acl
        WHERE nspname = 'snowflake_id_internal' AND acl.grantee <> relowner
    LOOP
        EXECUTE concat('REVOKE CREATE ON SCHEMA snowflake_id_internal FROM ', grantee, ' CASCADE');
        EXECUTE concat('REVOKE ALL ON ALL SEQUENCES IN SCHEMA snowflake_id_internal FROM ', grantee, ' CASCADE');
    END LOOP;
    GRANT USAGE ON SCHEMA snowflake_id_internal TO PUBLIC;
    GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_id_internal TO PUBLIC;
    GRANT SELECT ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO PUBLIC;
    GRANT UPDATE ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO pg_database_owner;

    PERFORM set_config('search_path', callers_path, true);
END
$stand_in$;
