-- A stand-in for the snowflake_id extension, in SQL and PL/pgSQL, for PostgreSQL 14 to 18.
-- docs/stand-in.md says how to use it, and how it differs from the extension.
--
-- Run this file as the database's owner. The functions go into the first schema of search_path.
-- Running the file again keeps the stand-in's state. Where the extension has been created, the file
-- does nothing. It is one statement, so a migration tool must not split it at its semicolons.
--
-- `make stand-in` joins sql/stand_in.sql from the parts in sql/stand_in. Edit those.

DO $stand_in$
DECLARE
    callers_path CONSTANT text := pg_catalog.current_setting('search_path');
    target_schema CONSTANT text := pg_catalog.quote_ident(pg_catalog.current_schema());
    create_function text := 'CREATE FUNCTION ';
    users_functions oid[];
    other_owner text;
    replaced regprocedure;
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

    -- Some of our functions run with their owner's rights, so one role must own all that they call.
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
            MESSAGE = 'schema snowflake_id_internal, or an object in it, belongs to another role: ' || other_owner,
            HINT = 'Run this file as the role that installed the stand-in, which must own all of it. '
                   'If no role did, rename the schema.';
    END IF;

    -- Replace functions only in a schema where an earlier run put them. Elsewhere they would be the user's.
    IF EXISTS (SELECT FROM pg_depend WHERE objid = to_regprocedure(target_schema || '.snowflake_next()')
               AND refobjid = to_regproc('snowflake_id_internal.next_id'))
    THEN
        create_function := 'CREATE OR REPLACE FUNCTION ';
    END IF;
    -- Each of our public functions depends on an internal one. The end of this file checks that a
    -- function which is new in this release has not replaced one of the user's.
    users_functions := ARRAY(
        SELECT oid FROM pg_proc
        WHERE pronamespace = target_schema::regnamespace AND starts_with(proname, 'snowflake_')
        EXCEPT
        SELECT objid FROM pg_depend JOIN pg_proc callee ON callee.oid = refobjid
        WHERE classid = 'pg_proc'::regclass AND refclassid = 'pg_proc'::regclass
          AND callee.pronamespace = to_regnamespace('snowflake_id_internal'));

    -- The state is in sequences, because a rollback does not undo setval.
    --
    -- This file can run while an earlier release's functions are generating IDs. So it takes no lock that
    -- they need, changes no stored form, and leaves their helpers in place for the calls that have begun.

    IF to_regnamespace('snowflake_id_internal') IS NULL THEN
        CREATE SCHEMA snowflake_id_internal;
        -- The extension has `layout` and `horizon` too, so a dump carries them in both directions. `layout`
        -- is the packed layout, or 0 for none. `horizon` is a Unix time in milliseconds that all IDs so far
        -- are before.
        CREATE SEQUENCE snowflake_id_internal.layout MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.horizon MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.worker_id MINVALUE 0;
        -- The last ID, as its Unix time in milliseconds << 16 | its sequence field.
        CREATE SEQUENCE snowflake_id_internal.last_generated MINVALUE 0;
    END IF;

    IF to_regclass('snowflake_id_internal.moved_by') IS NULL THEN
        -- This stays 0, unless a tool changes every sequence. If the tool added a number, this says what
        -- to take off again.
        CREATE SEQUENCE snowflake_id_internal.moved_by MINVALUE 0;
        PERFORM setval('snowflake_id_internal.moved_by', 0);
        -- A database that has generated IDs without choosing a worker ID has used 0.
        PERFORM setval('snowflake_id_internal.worker_id', 0)
        WHERE pg_sequence_last_value('snowflake_id_internal.worker_id') IS NULL
          AND pg_sequence_last_value('snowflake_id_internal.last_generated') IS NOT NULL;
    END IF;

    -- The part on feeds explains these.
    IF to_regclass('snowflake_id_internal.writers_xmax') IS NULL THEN
        CREATE SEQUENCE snowflake_id_internal.writers_xmax MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.configured_at MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.newer_sample MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.newer_sample_xid MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.older_sample MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.older_sample_xid MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.sampled_at MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.sampled_xmin MINVALUE 0;
        -- An earlier release's functions do not raise writers_xmax, and run on until this has committed.
        PERFORM setval('snowflake_id_internal.writers_xmax', txid_current() + 1000000);
    END IF;

    -- A sequence's value, or 0 if it was never set.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.value_of(seq regclass) RETURNS bigint
        VOLATILE LANGUAGE sql RETURN coalesce(pg_sequence_last_value(seq), 0);

    CREATE OR REPLACE FUNCTION snowflake_id_internal.clock_ms() RETURNS bigint
        VOLATILE LANGUAGE sql RETURN floor(date_part('epoch', clock_timestamp()) * 1000)::bigint;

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

    -- The database's own layout, and what a tool that changes every sequence does to it.

    -- A quick test that `packed`, as read from the sequence, can be used. If it fails, ask database_layout.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.is_intact(packed bigint) RETURNS boolean
        VOLATILE LANGUAGE sql
        RETURN snowflake_id_internal.is_readable(packed)
           AND snowflake_id_internal.value_of('snowflake_id_internal.moved_by') = 0;

    -- 'moved' if a tool has added one number to every sequence, which can be undone. 'overwritten' if the
    -- layout is lost, and so perhaps the worker ID. Otherwise NULL.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.damage() RETURNS text
        STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        -- Unlike pg_sequence_last_value, this also sees the number of ALTER SEQUENCE ... RESTART WITH.
        added bigint := (SELECT last_value FROM snowflake_id_internal.moved_by);
        packed bigint := pg_sequence_last_value('snowflake_id_internal.layout');
        presets bigint[] := ARRAY(SELECT preset.packed FROM snowflake_id_internal.presets() preset);
        -- The year 2001. No true horizon is earlier, and tools choose far lower numbers.
        lowest_horizon CONSTANT bigint := 1000000000000;
    BEGIN
        IF added = 0 THEN
            -- We write last_generated only after a layout. So if both are 0, a tool has set them.
            IF packed = 0 AND pg_sequence_last_value('snowflake_id_internal.last_generated') = 0
                OR packed <> 0 AND NOT snowflake_id_internal.is_readable(packed)
            THEN
                RETURN 'overwritten';
            END IF;
            RETURN NULL;
        END IF;
        IF packed - added = ANY (presets) THEN
            RETURN 'moved';
        END IF;
        -- Any other layout came with a dump from the extension, and so with a horizon.
        IF packed > added AND packed <> ALL (presets) AND snowflake_id_internal.is_readable(packed - added)
            AND pg_sequence_last_value('snowflake_id_internal.horizon') - added > lowest_horizon
        THEN
            RETURN 'moved';
        END IF;
        RETURN 'overwritten';
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.database_layout() RETURNS bigint
        STABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        packed bigint := pg_sequence_last_value('snowflake_id_internal.layout');
    BEGIN
        IF snowflake_id_internal.is_intact(packed) THEN
            RETURN packed;
        END IF;
        CASE snowflake_id_internal.damage()
        WHEN 'moved' THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'a tool has moved the sequences in schema snowflake_id_internal',
                HINT = 'Put them back as the database''s owner: SELECT snowflake_id_internal.configure()';
        WHEN 'overwritten' THEN
            -- The hint names no layout, since a wrong one would give IDs that look right.
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'a tool has overwritten the sequences in schema snowflake_id_internal',
                DETAIL = 'The layout and the worker ID of this database are unreadable.',
                HINT = 'Give both as they were, as the database''s owner: '
                       'SELECT snowflake_id_internal.configure(layout => ''NAME'', worker_id => NUMBER)';
        ELSE
            -- Read it again, in case configure has just finished a repair.
            packed := snowflake_id_internal.value_of('snowflake_id_internal.layout');
            RETURN coalesce(nullif(packed, 0), snowflake_id_internal.named_layout('twitter'));
        END CASE;
    END $$;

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

    -- Generating IDs.
    --
    -- Sessions take turns under a transaction-level advisory lock. To release it before the caller's
    -- transaction ends, the block that takes the lock raises an error and catches it. That rolls back
    -- the block's subtransaction, which releases the lock but does not undo setval. A cancel does the same.
    --
    -- setval writes its WAL before the caller can store the ID. So if crash recovery keeps a row, it also
    -- keeps the state that the row's ID left. nextval would be faster, but changes the caller's lastval().

    CREATE OR REPLACE FUNCTION snowflake_id_internal.try_turn() RETURNS boolean
        VOLATILE LANGUAGE sql RETURN pg_try_advisory_xact_lock(21318, 21318);

    -- PostgreSQL hands a lock to the first session in its queue, which is asleep. With a long queue, every ID
    -- would therefore wait for a process to wake. So sessions queue for a second lock instead, and only the
    -- first of them waits for the real one. Meanwhile, a session that is running can take its turn at once.
    -- Sleeping between tries is as fast, but pg_sleep hangs if the clock is set back.
    --
    -- These waits are for a few statements of ours, and not what an application's lock_timeout is meant for.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.wait_for_turn() RETURNS boolean
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 AS $$
    DECLARE
        ignored text;  -- An assignment costs much less than PERFORM.
    BEGIN
        FOR attempt IN 1..60 LOOP
            IF snowflake_id_internal.try_turn() THEN
                RETURN true;
            ELSIF attempt = 30 THEN
                ignored := pg_advisory_xact_lock(21318, 21319);
            END IF;
        END LOOP;
        ignored := pg_advisory_xact_lock(21318, 21318);
        RETURN true;
    END $$;

    -- last_generated has 16 bits for the sequence field.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.last_in_tick(packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql RETURN snowflake_id_internal.max_sequence(packed) & 65535;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.tick_at(unix_ms bigint, packed bigint) RETURNS bigint
        IMMUTABLE PARALLEL SAFE LANGUAGE sql
        RETURN (unix_ms - snowflake_id_internal.epoch_ms(packed)) / snowflake_id_internal.tick_ms(packed);

    -- Returns the next value of last_generated, or raises the error that stops the generator. Unless this is a
    -- dry run, the caller has the lock, and the value is stored.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.advance(dry_run boolean) RETURNS bigint
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        packed bigint := pg_sequence_last_value('snowflake_id_internal.layout');
        worker bigint := pg_sequence_last_value('snowflake_id_internal.worker_id');
        horizon_ms bigint := snowflake_id_internal.value_of('snowflake_id_internal.horizon');
        previous bigint := snowflake_id_internal.value_of('snowflake_id_internal.last_generated');
        now_ms bigint := snowflake_id_internal.clock_ms();
        id_ms bigint := previous >> 16;
        sequence bigint := (previous & 65535) + 1;
        tick_ms bigint;
        last_in_tick bigint;
        tick bigint;
        ignored bigint;
    BEGIN
        IF snowflake_id_internal.is_intact(packed) IS NOT TRUE THEN
            packed := snowflake_id_internal.database_layout();
            -- A dump of an unused database has no layout. Record the default, so that the next dump names it.
            IF worker IS NOT NULL AND NOT dry_run THEN
                ignored := setval('snowflake_id_internal.layout', packed);
            END IF;
        END IF;
        tick_ms := snowflake_id_internal.tick_ms(packed);
        last_in_tick := snowflake_id_internal.last_in_tick(packed);

        IF worker IS NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'the worker ID of this database is not set',
                DETAIL = 'If this database''s IDs are not in the default layout, give the argument layout too.',
                HINT = 'Pick a number that no other database or server uses, and run as the database''s owner: '
                       'SELECT snowflake_id_internal.configure(worker_id => 1)';
        ELSIF worker > snowflake_id_internal.max_worker(packed) THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = concat('worker ID ', worker, ' is out of range for the layout'),
                HINT = 'Set another: SELECT snowflake_id_internal.configure(worker_id => 0)';
        END IF;
        -- A horizon that the extension wrote includes up to a second that it only reserved.
        IF greatest(id_ms, horizon_ms - 1000) - now_ms > 2000 THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = concat('clock is ', greatest(id_ms, horizon_ms) - now_ms, ' ms behind the last ID'),
                HINT = 'Correct the clock, or wait until it has caught up.';
        END IF;

        -- Stay in the last ID's tick, unless it is over or full, or a dump or configure moved the horizon.
        IF now_ms >= horizon_ms OR horizon_ms <> id_ms + tick_ms OR sequence > last_in_tick THEN
            tick := (greatest(now_ms, horizon_ms + tick_ms - 1, id_ms + tick_ms)
                     - snowflake_id_internal.epoch_ms(packed)) / tick_ms;
            IF now_ms < snowflake_id_internal.epoch_ms(packed) OR tick > snowflake_id_internal.max_tick(packed) THEN
                RAISE sequence_generator_limit_exceeded USING
                    MESSAGE = 'clock is before the epoch of the layout, or past the end';
            END IF;
            -- Only the first hour has small keys.
            IF tick < 3600000 THEN
                IF tick << snowflake_id_internal.time_shift(packed) < snowflake_id_internal.first_large_key(packed) THEN
                    RAISE sequence_generator_limit_exceeded USING MESSAGE = 'the epoch of the layout is too recent',
                        HINT = 'Wait up to an hour, or choose an earlier epoch.';
                END IF;
            END IF;
            id_ms := snowflake_id_internal.epoch_ms(packed) + tick * tick_ms;
            -- Count on within the lowest quarter, so that a quiet database's IDs differ in their low bits.
            sequence := sequence & (last_in_tick >> 2);
        END IF;

        IF dry_run THEN
            RETURN (id_ms << 16) | sequence;
        END IF;
        ignored := setval('snowflake_id_internal.horizon', id_ms + tick_ms);
        RETURN setval('snowflake_id_internal.last_generated', (id_ms << 16) | sequence);
    END $$;

    -- The ID that a value of last_generated stands for.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.id_of(generated bigint, worker bigint, packed bigint)
        RETURNS bigint IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        RETURN snowflake_id_internal.compose(
            snowflake_id_internal.tick_at(generated >> 16, packed), worker, generated & 65535, packed);
    END $$;

    -- PL/pgSQL prepares each expression anew in each transaction, so a single-row insert pays for every
    -- operator here that is in an executed statement. Whatever is rare is therefore in another function.
    --
    -- This is STRICT only so that snowflake_next() is inlined.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.next_id() RETURNS bigint
        VOLATILE STRICT SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        packed bigint := pg_sequence_last_value('snowflake_id_internal.layout');
        worker bigint := pg_sequence_last_value('snowflake_id_internal.worker_id');
        now_ms bigint := snowflake_id_internal.clock_ms();
        generated bigint;
        lock_key bigint;
        has_advanced boolean;
        ignored text;
    BEGIN
        -- This is step 1 of the rule for feeds, in the next part.
        IF snowflake_id_internal.lacks_id_lock() THEN
            IF txid_current_if_assigned() IS NOT NULL THEN
                generated := snowflake_id_internal.before_transaction();
            END IF;
            -- Reading writers_xmax also does the work of mark_as_current_release.
            IF txid_current() >= snowflake_id_internal.value_of('snowflake_id_internal.writers_xmax') THEN
                ignored := snowflake_id_internal.raise_writers_xmax();
            END IF;
            lock_key := snowflake_id_internal.id_lock_key(
                coalesce(generated, snowflake_id_internal.value_of('snowflake_id_internal.last_generated')));
            ignored := pg_advisory_xact_lock_shared(lock_key);
            ignored := pg_advisory_xact_lock_shared((lock_key >> 32)::integer, lock_key::bit(32)::integer);
            ignored := set_config('snowflake_stand_in.has_id_lock', 'on', true);
        END IF;

        BEGIN
            -- Under load, most IDs only count on in the last ID's tick, which takes one expression. The
            -- settings were checked when the tick began, and configure and a dump end it by moving the horizon.
            generated := CASE
                WHEN (snowflake_id_internal.try_turn() OR snowflake_id_internal.wait_for_turn())
                    AND pg_sequence_last_value('snowflake_id_internal.layout') = packed
                    AND pg_sequence_last_value('snowflake_id_internal.worker_id') = worker
                    -- The horizon is 1 to 1024 ms ahead: the tick is not over, nor is the clock far behind.
                    AND (pg_sequence_last_value('snowflake_id_internal.horizon') - now_ms - 1) >> 10 = 0
                    -- The horizon is the end of the last ID's tick, and that has room.
                    AND pg_sequence_last_value('snowflake_id_internal.horizon') - snowflake_id_internal.tick_ms(packed)
                        = pg_sequence_last_value('snowflake_id_internal.last_generated') >> 16
                    AND pg_sequence_last_value('snowflake_id_internal.last_generated') & 65535
                        < snowflake_id_internal.last_in_tick(packed)
                THEN setval('snowflake_id_internal.last_generated',
                            pg_sequence_last_value('snowflake_id_internal.last_generated') + 1)
                END;
            IF generated IS NULL THEN
                generated := snowflake_id_internal.advance(dry_run => false);
                packed := pg_sequence_last_value('snowflake_id_internal.layout');
                worker := pg_sequence_last_value('snowflake_id_internal.worker_id');
                has_advanced := true;
            END IF;
            RAISE SQLSTATE 'SF000';
        EXCEPTION WHEN SQLSTATE 'SF000' THEN
        END;

        -- What takes time comes after the lock is released, so that it delays nobody else.
        IF has_advanced THEN
            IF snowflake_id_internal.is_sample_due(now_ms) THEN
                ignored := snowflake_id_internal.save_sample();
            END IF;
        END IF;
        -- No ID is from the future. Only a clock that was set back just now can reach the limit.
        IF generated >> 16 > now_ms THEN
            ignored := pg_sleep(least((generated >> 16) - snowflake_id_internal.clock_ms(), 4000) / 1000::float8);
        END IF;

        -- Bits 16 to 18 are 0 in the usual layouts, with ticks of a millisecond and the sequence last.
        RETURN CASE WHEN packed & (7 << 16) = 0
            THEN (((((generated >> 16) - snowflake_id_internal.epoch_ms(packed))
                    << snowflake_id_internal.worker_bits(packed)) | worker)
                  << snowflake_id_internal.sequence_bits(packed)) | (generated & 65535)
            ELSE snowflake_id_internal.id_of(generated, worker, packed) END;
    END $$;

    -- Setting the layout and the worker ID. These functions run with their caller's rights, so only a role
    -- that may set the sequences can use them.

    -- Takes off what a tool has added to every sequence. The caller has the generator's lock.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.move_back() RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        added bigint := (SELECT last_value FROM snowflake_id_internal.moved_by);
        horizon_ms bigint := snowflake_id_internal.value_of('snowflake_id_internal.horizon');
        seq regclass;
    BEGIN
        -- The layout comes first. If this is cancelled halfway, the state then counts as overwritten, and
        -- nothing is taken off twice.
        FOREACH seq IN ARRAY ARRAY['snowflake_id_internal.layout', 'snowflake_id_internal.worker_id',
                                   'snowflake_id_internal.last_generated']::regclass[]
        LOOP
            -- A sequence that is back at 0 counts as never set.
            PERFORM setval(seq, old - added, old > added) FROM pg_sequence_last_value(seq) old WHERE old >= added;
        END LOOP;
        -- A database that has generated IDs had a worker ID, so there it was 0.
        PERFORM setval('snowflake_id_internal.worker_id', 0)
        WHERE pg_sequence_last_value('snowflake_id_internal.worker_id') IS NULL
          AND pg_sequence_last_value('snowflake_id_internal.last_generated') IS NOT NULL;

        IF horizon_ms = added THEN
            PERFORM setval('snowflake_id_internal.horizon', 0);
        ELSIF horizon_ms > added THEN
            -- In case the horizon was not moved, it goes back no further than the clock.
            PERFORM setval('snowflake_id_internal.horizon',
                           greatest(horizon_ms - added, least(horizon_ms, snowflake_id_internal.clock_ms())));
        END IF;
        PERFORM snowflake_id_internal.forget_samples();
        PERFORM setval('snowflake_id_internal.moved_by', 0);
    END $$;

    -- Replaces a state that a tool has overwritten. The caller has the generator's lock.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.start_again(packed bigint, worker bigint) RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        tools_number bigint := (SELECT last_value FROM snowflake_id_internal.moved_by);
        horizon_ms bigint := nullif(snowflake_id_internal.value_of('snowflake_id_internal.horizon'), tools_number);
    BEGIN
        PERFORM snowflake_id_internal.in_range('worker ID', worker, snowflake_id_internal.max_worker(packed));
        -- The last ID may be lost, but no ID is from the future. A call may be waiting for the next tick.
        PERFORM setval('snowflake_id_internal.horizon', greatest(
            horizon_ms, snowflake_id_internal.clock_ms() + snowflake_id_internal.tick_ms(packed) + 1));
        PERFORM snowflake_id_internal.forget_samples();
        PERFORM setval('snowflake_id_internal.last_generated', 0);
        PERFORM setval('snowflake_id_internal.worker_id', worker);
        PERFORM setval('snowflake_id_internal.layout', packed);
        PERFORM setval('snowflake_id_internal.moved_by', 0);
    END $$;

    -- This releases the lock as next_id does.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.configure(
        layout text DEFAULT NULL, worker_id integer DEFAULT NULL, reset boolean DEFAULT false) RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        wanted bigint;
        stored bigint;
        horizon_ms bigint;
    BEGIN
        -- A layout that is no preset can be given as the number that a dump has for it.
        IF layout ~ '^[0-9]{1,18}$' THEN
            wanted := CASE WHEN snowflake_id_internal.is_readable(layout::bigint) THEN layout::bigint END;
        END IF;
        wanted := coalesce(wanted, snowflake_id_internal.named_layout(layout));

        PERFORM snowflake_id_internal.mark_as_current_release();
        PERFORM snowflake_id_internal.wait_for_turn();
        IF snowflake_id_internal.damage() = 'moved' THEN
            PERFORM snowflake_id_internal.move_back();
        ELSIF snowflake_id_internal.damage() = 'overwritten' AND wanted IS NOT NULL AND worker_id IS NOT NULL THEN
            PERFORM snowflake_id_internal.start_again(wanted, worker_id);
        END IF;

        -- This raises the error if the state is still overwritten.
        stored := snowflake_id_internal.database_layout();
        wanted := coalesce(wanted, stored);
        worker_id := coalesce(worker_id, pg_sequence_last_value('snowflake_id_internal.worker_id'));
        PERFORM snowflake_id_internal.in_range('worker ID', worker_id, snowflake_id_internal.max_worker(wanted));

        horizon_ms := snowflake_id_internal.value_of('snowflake_id_internal.horizon');
        IF reset THEN
            -- damage() relies on there being a layout before last_generated is set.
            PERFORM setval('snowflake_id_internal.layout', stored);
            PERFORM setval('snowflake_id_internal.horizon', 0);
            PERFORM setval('snowflake_id_internal.last_generated', 0);
            PERFORM snowflake_id_internal.forget_samples();
        ELSIF horizon_ms > 0 AND snowflake_id_internal.value_of('snowflake_id_internal.layout') NOT IN (0, wanted) THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'this database has generated IDs under another layout',
                HINT = 'To change it anyway, add reset => true. New IDs may then repeat or sort below old ones.';
        ELSIF horizon_ms > 0 THEN
            -- End the current tick, in which a lower worker ID would give a lower ID.
            PERFORM setval('snowflake_id_internal.horizon', horizon_ms + 1);
        END IF;
        -- A feed must know which ticks may have had another worker ID.
        PERFORM setval('snowflake_id_internal.configured_at',
                       (snowflake_id_internal.value_of('snowflake_id_internal.last_generated') >> 16) + 1);
        PERFORM setval('snowflake_id_internal.layout', wanted);
        PERFORM setval('snowflake_id_internal.worker_id', worker_id);
        -- A dump of the schema leaves this unset, and some tools skip such a sequence.
        PERFORM setval('snowflake_id_internal.moved_by', 0);
        RAISE SQLSTATE 'SF000';
    EXCEPTION WHEN SQLSTATE 'SF000' THEN
    END $$;

    -- Feeds: snowflake_settled() is an ID up to which the calling statement sees every row that will ever exist.
    --
    -- The rule is the extension's, and src/server/settled/mod.rs says why it is enough.
    --
    -- 1. Before its first ID, a transaction takes an *ID lock*: a shared advisory lock whose key has the value of
    --    last_generated, and so is below all of its own IDs. PostgreSQL releases the lock only once the commit is
    --    visible, and keeps it through PREPARE TRANSACTION and a restart. ROLLBACK TO SAVEPOINT releases it,
    --    together with the rows.
    -- 2. A reader first reads the last ID, and then lists the ID locks. The lowest of these is the current bound.
    -- 3. The reader returns the current bound, unless a transaction that may have generated an ID has committed
    --    since the statement's snapshot was taken. All such transactions are below `writers_xmax`.
    -- 4. Otherwise it returns a *sample*: a bound that was computed before the snapshot. Writers save one twice
    --    a second, and we keep the last two.
    --
    -- next_id takes the lock. This part has its helpers and step 2, and saves the samples. The next has the rest.

    -- The releases before feeds take no ID lock, and one of their transactions may still be open. It shows in
    -- pg_locks by its lock on last_generated, which lasts until it ends. So whatever reads that sequence today
    -- calls this first, to lock a sequence that those releases do not know.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.mark_as_current_release() RETURNS bigint
        VOLATILE LANGUAGE sql RETURN pg_sequence_last_value('snowflake_id_internal.writers_xmax');

    -- An ID lock's key has 5 fixed bits above a value of last_generated. That makes it negative, so it is no ID
    -- that an application may lock. To tell it from an application's hash, the lock is taken in both forms that
    -- an advisory lock has: as one bigint, and as its two halves.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.id_lock_key(generated bigint) RETURNS bigint
        IMMUTABLE LANGUAGE sql RETURN (26::bigint << 59) | generated;

    -- An ID below all that were generated after last_generated had a value. Read `worker` before `configured_at`.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.bound_at(generated bigint, worker bigint, packed bigint)
        RETURNS bigint VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        IF generated >> 16 < snowflake_id_internal.epoch_ms(packed) THEN
            RETURN 0;
        END IF;
        -- An earlier tick may have had a lower worker ID.
        IF generated >> 16 < snowflake_id_internal.value_of('snowflake_id_internal.configured_at') THEN
            worker := 0;
        END IF;
        RETURN greatest(snowflake_id_internal.id_of(generated, worker, packed), 0);
    END $$;

    -- Step 2. The result is NULL if a transaction of an earlier release may have generated an ID.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.current_bound() RETURNS bigint
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        ignored text := snowflake_id_internal.mark_as_current_release();
        horizon_ms bigint := snowflake_id_internal.value_of('snowflake_id_internal.horizon');
        generated bigint := snowflake_id_internal.value_of('snowflake_id_internal.last_generated');
        packed bigint := snowflake_id_internal.database_layout();
        worker bigint := snowflake_id_internal.value_of('snowflake_id_internal.worker_id');
        tick_ms bigint := snowflake_id_internal.tick_ms(packed);
        highest bigint := snowflake_id_internal.bound_at(generated, worker, packed);
        next_tick bigint;
        lowest_held_at bigint;
        has_old_writer boolean;
    BEGIN
        -- A transaction that is just ending can look like an old writer, so look twice.
        FOR attempt IN 1..2 LOOP
            WITH locks AS MATERIALIZED (
                SELECT * FROM pg_locks
                WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
            ), id_locks AS (
                SELECT ((classid::bigint << 32) | objid::bigint) - snowflake_id_internal.id_lock_key(0) AS held_at
                FROM locks
                WHERE locktype = 'advisory' AND mode = 'ShareLock' AND classid::bigint >> 27 = 26
                GROUP BY classid, objid HAVING min(objsubid) = 1 AND max(objsubid) = 2
            ), old_writers AS (
                SELECT virtualtransaction FROM locks
                WHERE relation = 'snowflake_id_internal.last_generated'::regclass AND mode = 'RowExclusiveLock'
                EXCEPT
                SELECT virtualtransaction FROM locks WHERE relation = 'snowflake_id_internal.writers_xmax'::regclass
            )
            SELECT (SELECT min(held_at) FROM id_locks), EXISTS (SELECT FROM old_writers)
            INTO lowest_held_at, has_old_writer;
            EXIT WHEN NOT has_old_writer;
        END LOOP;
        IF has_old_writer THEN
            RETURN NULL;
        END IF;

        -- After a dump from the extension, or configure, the next ID starts a tick at the horizon or later. The
        -- state looks the same while a writer is starting a tick. But then we either saw that writer's lock, or
        -- it has finished and changed last_generated.
        IF horizon_ms > (generated >> 16) + tick_ms AND horizon_ms > snowflake_id_internal.epoch_ms(packed)
            AND generated = snowflake_id_internal.value_of('snowflake_id_internal.last_generated')
        THEN
            next_tick := snowflake_id_internal.tick_at(horizon_ms + tick_ms - 1, packed);
            highest := snowflake_id_internal.end_of_tick(
                least(next_tick - 1, snowflake_id_internal.max_tick(packed)), packed);
        END IF;
        IF lowest_held_at IS NULL THEN
            RETURN highest;
        END IF;
        RETURN least(highest, snowflake_id_internal.bound_at(lowest_held_at, worker, packed));
    END $$;

    -- A transaction ID that nobody has been given yet. No function says that under every isolation level, but
    -- txid_status refuses such an ID.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.unassigned_xid() RETURNS bigint
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        candidate bigint := txid_snapshot_xmax(txid_current_snapshot());
        step bigint := 1;
    BEGIN
        LOOP
            PERFORM txid_status(candidate);
            candidate := candidate + step;
            step := step * 2;
        END LOOP;
    EXCEPTION WHEN invalid_parameter_value THEN
        RETURN candidate;
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.is_sample_due(now_ms bigint) RETURNS boolean
        VOLATILE LANGUAGE sql
        RETURN abs(now_ms - snowflake_id_internal.value_of('snowflake_id_internal.sampled_at')) >= 500;

    -- A sample is dated by a transaction ID that was unassigned after the bound was computed. A snapshot whose
    -- xmax is above that was taken later, whatever the clock does. Each date is written before its bound and
    -- read after it, so a reader never pairs a bound with an earlier date.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.save_sample() RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        oldest_xid bigint := txid_snapshot_xmin(txid_current_snapshot());
        bound bigint;
        dating_xid bigint;
    BEGIN
        -- One session saves the sample, and the others go on. The lock is released as in next_id.
        IF pg_try_advisory_xact_lock(21318, 21320)
            AND snowflake_id_internal.is_sample_due(snowflake_id_internal.clock_ms())
        THEN
            bound := coalesce(snowflake_id_internal.current_bound(), 0);
            dating_xid := snowflake_id_internal.unassigned_xid();
            PERFORM setval('snowflake_id_internal.sampled_at', snowflake_id_internal.clock_ms());
            PERFORM setval('snowflake_id_internal.sampled_xmin', oldest_xid);
            PERFORM setval('snowflake_id_internal.older_sample_xid',
                           snowflake_id_internal.value_of('snowflake_id_internal.newer_sample_xid'));
            PERFORM setval('snowflake_id_internal.older_sample',
                           snowflake_id_internal.value_of('snowflake_id_internal.newer_sample'));
            PERFORM setval('snowflake_id_internal.newer_sample_xid', dating_xid);
            PERFORM setval('snowflake_id_internal.newer_sample', bound);

            -- A dump can bring a far higher value from another server. That is safe, but makes step 3 fail.
            IF snowflake_id_internal.value_of('snowflake_id_internal.writers_xmax') > dating_xid + 2000000 THEN
                PERFORM snowflake_id_internal.wait_for_turn();
                PERFORM setval('snowflake_id_internal.writers_xmax', snowflake_id_internal.unassigned_xid() + 1000);
            END IF;
        END IF;
        RAISE SQLSTATE 'SF000';
    EXCEPTION WHEN SQLSTATE 'SF000' THEN
    END $$;

    -- For configure, which has the generator's lock.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.forget_samples() RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        PERFORM setval('snowflake_id_internal.older_sample', 0);
        PERFORM setval('snowflake_id_internal.newer_sample', 0);
        PERFORM setval('snowflake_id_internal.sampled_at', 0);
        PERFORM setval('snowflake_id_internal.sampled_xmin', 0);
        PERFORM setval('snowflake_id_internal.writers_xmax', snowflake_id_internal.unassigned_xid() + 1000);
    END $$;

    -- Puts writers_xmax above this transaction, with room for the next thousand.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.raise_writers_xmax() RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        PERFORM snowflake_id_internal.wait_for_turn();
        PERFORM setval('snowflake_id_internal.writers_xmax', greatest(
            snowflake_id_internal.value_of('snowflake_id_internal.writers_xmax'), txid_current() + 1000));
        RAISE SQLSTATE 'SF000';
    EXCEPTION WHEN SQLSTATE 'SF000' THEN
    END $$;

    -- The setting is local to the transaction, so it ends with the lock, also in a ROLLBACK TO SAVEPOINT.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.lacks_id_lock() RETURNS boolean
        STABLE LANGUAGE sql RETURN current_setting('snowflake_stand_in.has_id_lock', true) IS DISTINCT FROM 'on';

    -- A value of last_generated that is below every ID of this transaction, if that has already written. It may
    -- have got IDs from an earlier release, which took no lock, but none is from a tick before it began.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.before_transaction() RETURNS bigint
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        ignored bigint := snowflake_id_internal.mark_as_current_release();
        began_ms bigint := floor(date_part('epoch', transaction_timestamp()) * 1000);
        tick_ms bigint := snowflake_id_internal.tick_ms(snowflake_id_internal.value_of('snowflake_id_internal.layout'));
    BEGIN
        RETURN least(snowflake_id_internal.value_of('snowflake_id_internal.last_generated'),
                     (began_ms - tick_ms) << 16);
    END $$;

    -- Feeds, steps 3 and 4: which bound suits the statement that asks. These functions are STABLE, so that they
    -- run under that statement's snapshot.

    -- Whether a writer has committed that is among `running`, or is `first_unseen` or later.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.has_writer_committed(running bigint[], first_unseen bigint)
        RETURNS boolean STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        writers_xmax bigint := snowflake_id_internal.value_of('snowflake_id_internal.writers_xmax');
        candidate bigint := first_unseen;
    BEGIN
        IF EXISTS (SELECT FROM unnest(running) xid WHERE xid < writers_xmax AND txid_status(xid) = 'committed') THEN
            RETURN true;
        END IF;
        WHILE candidate < writers_xmax LOOP
            IF txid_status(candidate) = 'committed' THEN
                RETURN true;
            END IF;
            candidate := candidate + 1;
        END LOOP;
        RETURN false;
    -- We have reached the transaction IDs that nobody has yet.
    EXCEPTION WHEN invalid_parameter_value THEN
        RETURN false;
    END $$;

    -- The xmin of the oldest snapshot that this session still uses.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.session_xmin() RETURNS bigint
        STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        own_xmin xid8 := pg_snapshot_xmin(pg_current_snapshot());
        oldest_xmin xid := (SELECT backend_xmin FROM pg_stat_get_activity(pg_backend_pid()));
    BEGIN
        -- oldest_xmin has only 32 bits, so go back from one that has 64.
        RETURN own_xmin::text::bigint - (age(oldest_xmin)::bigint - age(own_xmin::xid));
    END $$;

    -- A plan reads the partitions that existed when it was made, and the snapshot can be newer than that. This
    -- says whether a table that we have locked has a partition or child that may be missing from the plan.
    -- Those that were attached below `old_xid` were there before this transaction began. If `by_locks`, one
    -- that we have locked counts as part of the plan.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.may_lack_a_partition(
        locked oid[], old_xid bigint, by_locks boolean) RETURNS boolean
        STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        snapshot_xmax xid8 := pg_snapshot_xmax(pg_current_snapshot());
        recent_xids bigint := snapshot_xmax::text::bigint - old_xid;
    BEGIN
        RETURN EXISTS (
            SELECT FROM pg_inherits
            WHERE inhparent IN (SELECT oid FROM pg_class WHERE oid = ANY (locked) AND relkind IN ('r', 'p'))
              AND NOT (by_locks AND inhrelid IN (SELECT unnest(locked)))
              -- A value that is out of range came with a dump from another server.
              AND (recent_xids < 0 OR age(xmin)::bigint - age(snapshot_xmax::xid) BETWEEN 0 AND recent_xids));
    END $$;

    -- `is_nested` says that another function is calling. If that one is VOLATILE, it has a snapshot of its own,
    -- and may hand the bound to a statement with an older one. So the bound must suit all of the session's.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.choose_bound(is_nested boolean) RETURNS bigint
        STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        snapshot txid_snapshot := txid_current_snapshot();
        locked oid[];
        bound bigint;
        newer bigint;
        older bigint;
        sampled_xmin bigint;
        samples_precede_us boolean;
        has_doubtful_plan boolean;
        has_missed_commit boolean;
    BEGIN
        IF pg_is_in_recovery() THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'cannot call snowflake_settled() on a standby',
                DETAIL = 'A standby does not know which transactions have generated IDs.',
                HINT = 'Poll the primary.';
        END IF;
        locked := ARRAY(
            SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation');
        IF EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid = ANY (locked)) AND EXISTS (
            SELECT FROM pg_locks JOIN pg_foreign_table ON ftrelid = relation
            WHERE pid = pg_backend_pid() AND mode IN ('AccessShareLock', 'RowShareLock'))
        THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'cannot call snowflake_settled() in a transaction that reads a foreign table',
                DETAIL = 'The other server''s snapshot may lack rows up to the settled ID.',
                HINT = 'Use two steps: get the bound in a transaction of its own, and then read the page in another.';
        END IF;

        bound := coalesce(snowflake_id_internal.current_bound(), 0);

        -- Read the samples before their dates, and keep those from before the snapshot.
        newer := snowflake_id_internal.value_of('snowflake_id_internal.newer_sample');
        older := snowflake_id_internal.value_of('snowflake_id_internal.older_sample');
        sampled_xmin := snowflake_id_internal.value_of('snowflake_id_internal.sampled_xmin');
        IF snowflake_id_internal.value_of('snowflake_id_internal.newer_sample_xid') >= txid_snapshot_xmax(snapshot) THEN
            newer := 0;
        END IF;
        IF snowflake_id_internal.value_of('snowflake_id_internal.older_sample_xid') >= txid_snapshot_xmax(snapshot) THEN
            older := 0;
        END IF;
        -- Only the clock can tell what came before a plan, or before another function's caller.
        samples_precede_us := snowflake_id_internal.value_of('snowflake_id_internal.sampled_at') + 1
            <= extract(epoch FROM transaction_timestamp()) * 1000;

        -- With a cursor or an outer statement, a lock may belong to another plan than the one that asks.
        has_doubtful_plan := snowflake_id_internal.may_lack_a_partition(
            locked,
            old_xid => CASE WHEN samples_precede_us THEN sampled_xmin ELSE 0 END,
            by_locks => NOT is_nested AND NOT EXISTS (SELECT FROM pg_cursors WHERE statement ~* 'DECLARE'));
        IF is_nested THEN
            has_missed_commit := snowflake_id_internal.has_writer_committed(
                '{}', snowflake_id_internal.session_xmin());
        ELSE
            has_missed_commit := snowflake_id_internal.has_writer_committed(
                ARRAY(SELECT txid_snapshot_xip(snapshot)), txid_snapshot_xmax(snapshot));
        END IF;
        IF NOT has_doubtful_plan AND NOT has_missed_commit THEN
            RETURN bound;
        END IF;

        -- No sample has the last writer's own rows. If no further writer comes, this lets the next poll see them.
        IF NOT current_setting('transaction_read_only')::boolean AND bound > greatest(newer, older) THEN
            PERFORM snowflake_id_internal.save_sample();
        END IF;
        IF (is_nested OR has_doubtful_plan) AND NOT samples_precede_us THEN
            RETURN 0;
        END IF;
        RETURN least(bound, greatest(newer, older));
    END $$;

    -- A filter whose bound rose from row to row would skip rows. So a setting that is local to the transaction
    -- remembers the latest bounds, each after a name for its statement, and each statement gets one value.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.settled_id() RETURNS bigint
        STABLE STRICT SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        remembered text := coalesce(current_setting('snowflake_stand_in.bounds', true), '');
        call_stack text;
        is_nested boolean;
        label text;
        bound bigint;
    BEGIN
        -- At the stricter isolation levels, all functions share the transaction's snapshot.
        GET DIAGNOSTICS call_stack = PG_CONTEXT;
        is_nested := strpos(call_stack, E'\n') > 0
            AND current_setting('transaction_isolation') NOT IN ('repeatable read', 'serializable');

        label := md5(CASE WHEN is_nested THEN extract(epoch FROM statement_timestamp())::text
                          ELSE txid_current_snapshot()::text END) || '=';
        bound := nullif(split_part(split_part(remembered, label, 2), ' ', 1), '');
        IF bound IS NULL THEN
            bound := snowflake_id_internal.choose_bound(is_nested);
            PERFORM set_config('snowflake_stand_in.bounds', array_to_string(
                (label || bound::text) || (string_to_array(remembered, ' '))[:99], ' '), true);
        END IF;
        RETURN bound;
    END $$;

    -- The extension's functions. Each one whose body has LAYOUT is created in two forms: a STABLE form that uses
    -- the database's layout, and an IMMUTABLE form that takes a layout as its last argument. IS_NAMED says which.
    FOR api IN
        SELECT concat(target_schema, '.', name, '(', arguments, layout_argument) AS head, result,
               concat(attributes, ' ', volatility) AS attributes,
               replace(replace(body, 'LAYOUT', coalesce(layout, '')), 'IS_NAMED', coalesce(is_named, '')) AS body
        FROM (VALUES
            ('snowflake_next', '', ') RETURNS bigint', 'STRICT VOLATILE',
             'RETURN snowflake_id_internal.next_id()'),
            ('snowflake_batch', 'count bigint', ') RETURNS SETOF bigint', 'STRICT VOLATILE',
             $$BEGIN ATOMIC SELECT snowflake_id_internal.next_id() FROM (SELECT generate_series(
                   1, snowflake_id_internal.in_range('count', count, 9223372036854775807))) AS series; END$$),
            -- This is PARALLEL UNSAFE, since it changes a setting and starts subtransactions.
            ('snowflake_settled', '', ') RETURNS bigint', 'STRICT STABLE',
             'RETURN snowflake_id_internal.settled_id()'),
            ('snowflake_parse', 'id bigint',
             ', OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)', 'STRICT',
             'RETURN snowflake_id_internal.fields_of(id, LAYOUT, IS_NAMED)'),
            ('snowflake_time', 'id bigint', ') RETURNS timestamptz', 'STRICT STABLE PARALLEL SAFE',
             'RETURN snowflake_id_internal.time_of(id)'),
            ('snowflake_time', 'id bigint, layout text', ') RETURNS timestamptz', 'STRICT IMMUTABLE PARALLEL SAFE',
             'RETURN snowflake_id_internal.time_in(id, snowflake_id_internal.named_layout(layout))'),
            ('snowflake_worker_id', 'id bigint', ') RETURNS integer', 'STRICT',
             'RETURN (snowflake_id_internal.fields_of(id, LAYOUT, IS_NAMED)).worker_id'),
            ('snowflake_sequence', 'id bigint', ') RETURNS integer', 'STRICT',
             'RETURN (snowflake_id_internal.fields_of(id, LAYOUT, IS_NAMED)).sequence'),
            ('snowflake_make', 'generated_at timestamptz, worker_id integer, sequence integer', ') RETURNS bigint',
             'STRICT',
             'RETURN snowflake_id_internal.id_with(generated_at, worker_id, sequence, LAYOUT)'),
            ('snowflake_min', 'at timestamptz', ') RETURNS bigint', 'STRICT',
             'RETURN (snowflake_id_internal.ids_at(at, LAYOUT)).first_id'),
            ('snowflake_max', 'at timestamptz', ') RETURNS bigint', 'STRICT',
             'RETURN (snowflake_id_internal.ids_at(at, LAYOUT)).last_id'),
            -- The planner inlines these into two conditions on `id`, which an index and partition pruning can use.
            -- It would not if they were declared STRICT; a NULL argument gives NULL all the same. The OR turns
            -- false into NULL for a key that has no time, and the planner leaves it out of a filter.
            ('snowflake_within', 'id bigint, during tstzrange', ') RETURNS boolean', 'STABLE PARALLEL SAFE',
             'RETURN id BETWEEN
                  (snowflake_id_internal.ids_during(during, snowflake_id_internal.database_layout(), false)).first_id
                  AND
                  (snowflake_id_internal.ids_during(during, snowflake_id_internal.database_layout(), false)).last_id
              OR snowflake_id_internal.has_no_time(id) AND NULL'),
            ('snowflake_within', 'id bigint, during tstzrange, layout text', ') RETURNS boolean',
             'IMMUTABLE PARALLEL SAFE',
             'RETURN id BETWEEN
                  (snowflake_id_internal.ids_during(during, snowflake_id_internal.named_layout(layout), true)).first_id
                  AND
                  (snowflake_id_internal.ids_during(during, snowflake_id_internal.named_layout(layout), true)).last_id')
        ) AS functions (name, arguments, result, attributes, body)
        LEFT JOIN (VALUES
            ('', 'STABLE PARALLEL SAFE', 'snowflake_id_internal.database_layout()', 'false'),
            (', layout text', 'IMMUTABLE PARALLEL SAFE', 'snowflake_id_internal.named_layout(layout)', 'true')
        ) AS forms (layout_argument, volatility, layout, is_named) ON strpos(body, 'LAYOUT') > 0
    LOOP
        EXECUTE concat(create_function, api.head, api.result, ' LANGUAGE sql ', api.attributes, ' ', api.body);
        EXECUTE concat('GRANT EXECUTE ON FUNCTION ', api.head, ') TO PUBLIC');
    END LOOP;
-- Stores the key of public IDs. The extension and the stand-in both have this very text.
--
-- The key's schema belongs to neither of them, so that it is dumped, and outlives both. The function
-- runs with its caller's rights. It gets only generic plans, because others would have the key in them.

CREATE OR REPLACE FUNCTION snowflake_id_internal.create_public_id_key(given_key bytea) RETURNS void
    VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET plan_cache_mode = force_generic_plan SET row_security = off SET quote_all_identifiers = off AS $$
DECLARE
    database_owner CONSTANT regrole := (SELECT datdba FROM pg_database WHERE datname = current_database());
    other_owner regrole;
    key_table pg_class;
    would_lend_rights boolean;
    is_same_key boolean;
    grantee text;
BEGIN
    IF NOT pg_has_role(database_owner, 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'only the database''s owner or a superuser can create the key for public IDs',
            HINT = concat('Run it as role ', database_owner, '.');
    END IF;
    IF octet_length(given_key) NOT IN (16, 32) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = concat('key has ', octet_length(given_key), ' bytes, and must have 16 or 32'),
            HINT = E'A key written in hexadecimal needs a leading \\x, or decode(key, ''hex'').';
    END IF;

    IF to_regnamespace('snowflake_id_keys') IS NULL THEN
        BEGIN
            EXECUTE concat('CREATE SCHEMA snowflake_id_keys AUTHORIZATION ', database_owner);
        EXCEPTION WHEN unique_violation OR duplicate_schema THEN
            -- Another session was creating it at the same time, and has now committed.
        END;
    END IF;

    -- Whoever owns the schema can choose the key. A role that may call this function can do so anyway.
    SELECT role INTO other_owner
    FROM pg_namespace n, LATERAL (
        SELECT nspowner
        UNION ALL SELECT relowner FROM pg_class WHERE relnamespace = n.oid AND relname = 'public_id'
    ) owners (role)
    WHERE nspname = 'snowflake_id_keys'
      AND NOT (pg_has_role(role, database_owner, 'USAGE') AND pg_has_role(role, 'USAGE'));
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = concat('schema snowflake_id_keys, or its table, belongs to another role: ', other_owner),
            HINT = concat('If it holds this database''s key, give the schema and the table to role ', database_owner,
                          ', as REASSIGN OWNED does. Otherwise rename the schema.');
    END IF;

    IF to_regclass('snowflake_id_keys.public_id') IS NULL THEN
        BEGIN
            -- The primary key is not the key, which the error for a second row would then show.
            CREATE TABLE snowflake_id_keys.public_id (
                key bytea NOT NULL CHECK (octet_length(key) IN (16, 32)),
                only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row));
            COMMENT ON TABLE snowflake_id_keys.public_id IS
                'the secret key of snowflake_public_id(); without it, no public ID can be read';
        EXCEPTION WHEN unique_violation OR duplicate_table THEN
            -- As above.
        END;
    END IF;
    -- The lock keeps out a second caller, and any change to the table's definition. Readers go on.
    SELECT * INTO key_table FROM pg_class WHERE oid = to_regclass('snowflake_id_keys.public_id');
    IF key_table.relkind = 'r' THEN
        LOCK TABLE ONLY snowflake_id_keys.public_id IN SHARE ROW EXCLUSIVE MODE;
        SELECT * INTO key_table FROM pg_class WHERE oid = to_regclass('snowflake_id_keys.public_id');
    END IF;
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = 'another transaction has just created the key for public IDs';
    ELSIF key_table.relkind <> 'r' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'snowflake_id_keys.public_id is not an ordinary table',
            HINT = 'Put the key''s table back, or restore it from a backup.';
    END IF;

    -- The statements below would run whatever code the owner has added to the table. That must not
    -- happen with the rights of a more powerful caller. An old snapshot would not show all such code.
    would_lend_rights := NOT pg_has_role(key_table.relowner, current_user, 'USAGE');
    IF would_lend_rights AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'cannot check table snowflake_id_keys.public_id of another role at this isolation level',
            HINT = concat('Call the function under READ COMMITTED, or as role ', key_table.relowner::regrole, '.');
    ELSIF would_lend_rights AND EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = key_table.oid AND NOT tgisinternal
        UNION ALL SELECT FROM pg_rewrite WHERE ev_class = key_table.oid
        UNION ALL SELECT FROM pg_statistic_ext WHERE stxrelid = key_table.oid
        UNION ALL SELECT FROM pg_inherits WHERE inhrelid = key_table.oid
        UNION ALL SELECT FROM pg_index WHERE indrelid = key_table.oid AND num_nonnulls(indexprs, indpred) > 0
        UNION ALL SELECT FROM pg_constraint WHERE conrelid = key_table.oid
            AND pg_get_expr(conbin, conrelid) NOT IN ('(octet_length(key) = ANY (ARRAY[16, 32]))', 'only_row')
        UNION ALL SELECT FROM pg_attribute WHERE attrelid = key_table.oid AND attnum > 0 AND NOT attisdropped
            AND concat(attname, ' ', atttypid::regtype, attgenerated) NOT IN ('key bytea', 'only_row boolean'))
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'table snowflake_id_keys.public_id has been changed, and may run its owner''s code',
            HINT = concat('Call the function as role ', key_table.relowner::regrole, ', in its own connection.');
    END IF;

    SELECT key = given_key INTO is_same_key FROM ONLY snowflake_id_keys.public_id;
    IF NOT is_same_key THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database already has another key for public IDs',
            DETAIL = 'Replacing it would break every public ID that has been given out.',
            HINT = 'If none has been, first run: DELETE FROM snowflake_id_keys.public_id';
    ELSIF FOUND THEN
        RETURN;
    END IF;

    EXECUTE concat('ALTER SCHEMA snowflake_id_keys OWNER TO ', database_owner);
    IF key_table.relowner <> database_owner THEN
        EXECUTE concat('ALTER TABLE snowflake_id_keys.public_id OWNER TO ', database_owner);
    END IF;
    -- Default privileges have applied to the new table, or to the one that a dump has left empty.
    EXECUTE concat('GRANT ALL ON snowflake_id_keys.public_id TO ', database_owner);
    FOR grantee IN
        SELECT DISTINCT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
        FROM (SELECT nspacl FROM pg_namespace WHERE oid = key_table.relnamespace
              UNION ALL SELECT relacl FROM pg_class WHERE oid = key_table.oid
              UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = key_table.oid) lists (privileges),
             aclexplode(privileges) AS acl
        WHERE acl.grantee <> database_owner
    LOOP
        EXECUTE concat('REVOKE ALL ON SCHEMA snowflake_id_keys FROM ', grantee, ' CASCADE');
        EXECUTE concat('REVOKE ALL ON snowflake_id_keys.public_id FROM ', grantee, ' CASCADE');
    END LOOP;

    -- The first four bytes of a random UUID come unchanged from PostgreSQL's strong source. Under
    -- REPEATABLE READ, ON CONFLICT turns a key that we cannot see into a serialization failure.
    INSERT INTO snowflake_id_keys.public_id (key, only_row)
    SELECT coalesce(given_key, string_agg(substr(uuid_send(gen_random_uuid()), 1, 4), '')), true
    FROM generate_series(1, 8)
    ON CONFLICT DO NOTHING;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.create_public_id_key(bytea) IS 'the work of snowflake_create_public_id_key()';

    -- Public IDs. docs/internals/formats.md describes them.

    -- pgcrypto's function of this name. Only a superuser can create a function in C, so no other role
    -- can pass off one of its own, and be handed the key.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.pgcrypto_function(wanted name) RETURNS regproc
        STABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        found_function oid;
    BEGIN
        SELECT p.oid INTO found_function FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE proname = wanted AND lanname = 'c' AND prosrc = concat('pg_', wanted);
        IF NOT FOUND THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'the stand-in needs the extension pgcrypto for public IDs',
                HINT = 'Run as the database''s owner: CREATE EXTENSION pgcrypto';
        END IF;
        RETURN found_function;
    END $$;

    -- Encrypts or decrypts one block with the database's key. The key goes from its table straight into
    -- pgcrypto. If it were a variable or a parameter, a plan or the log could show it.
    --
    -- Any query on the table can run code that its owner wrote, if only the expression of an index. So
    -- this reads the table only as a role whose rights the owners of the table and of its schema have too.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.apply_public_id_key(operation name, block bytea) RETURNS bytea
        STABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        cipher CONSTANT regproc := snowflake_id_internal.pgcrypto_function(operation);
        key_table record;
        result bytea;
        row_count bigint := 0;
    BEGIN
        SELECT relowner::regrole AS owner,
               pg_has_role(relowner, current_user, 'USAGE') AND pg_has_role(nspowner, current_user, 'USAGE')
                   AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS may_read,
               relkind = 'r' AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'key'
                                                                    AND atttypid = 'bytea'::regtype) AS has_key_column
        INTO key_table
        FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid
        WHERE nspname = 'snowflake_id_keys' AND relname = 'public_id';

        IF NOT key_table.may_read THEN
            RAISE insufficient_privilege USING
                MESSAGE = concat('cannot read the key for public IDs as role ', current_user),
                DETAIL = concat('Table snowflake_id_keys.public_id belongs to role ', key_table.owner, '.'),
                HINT = 'Give the table, its schema, and the functions snowflake_public_id and '
                       'snowflake_from_public_id to one role, as REASSIGN OWNED does.';
        ELSIF key_table.has_key_column THEN
            EXECUTE concat('SELECT CASE WHEN octet_length(key) IN (16, 32) THEN ',
                           cipher, '($1, key, ''aes-ecb/pad:none''::text) END FROM ONLY snowflake_id_keys.public_id')
            INTO result USING block;
            GET DIAGNOSTICS row_count = ROW_COUNT;
        END IF;

        IF row_count = 0 AND key_table.has_key_column IS NOT FALSE THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'this database has no key for public IDs',
                HINT = 'If it had one, restore the table snowflake_id_keys.public_id. '
                       'Otherwise run as the database''s owner: SELECT snowflake_create_public_id_key()';
        ELSIF row_count > 1 OR result IS NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'cannot read the key for public IDs from snowflake_id_keys.public_id',
                DETAIL = 'It must be an ordinary table, with one row, and 16 or 32 bytes in the bytea column "key".',
                HINT = 'Undo the change to the table, or restore it from a backup.';
        END IF;
        RETURN result;
    END $$;

    -- Checks a prefix, and returns the second half of its blocks.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.prefix_tag(prefix text) RETURNS bytea
        IMMUTABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        IF octet_length(prefix) > 63 OR prefix COLLATE "C" !~ '^[a-z]([a-z_]*[a-z])*$' THEN
            RAISE invalid_parameter_value USING
                MESSAGE = CASE WHEN octet_length(prefix) > 63
                               THEN concat('prefix of ', octet_length(prefix), ' bytes is too long')
                               ELSE concat('invalid prefix "', prefix, '"') END,
                HINT = 'A prefix has 1 to 63 lower-case ASCII letters and underscores, with a letter at each end.';
        END IF;
        RETURN substr(sha256(convert_to(prefix, 'UTF8')), 1, 8);
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.to_public_id(bigint, text) RETURNS text
        STABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        id ALIAS FOR $1;
        prefix ALIAS FOR $2;
        block CONSTANT bytea := int8send(id) || snowflake_id_internal.prefix_tag(prefix);
        encrypted CONSTANT bytea := snowflake_id_internal.apply_public_id_key('encrypt', block);
        bits CONSTANT bit(130) := B'00' || concat('x', encode(encrypted, 'hex'))::bit(128);
        result text := concat(prefix, '_');
    BEGIN
        FOR place IN 1..130 BY 5 LOOP
            result := result || substr('0123456789abcdefghjkmnpqrstvwxyz', substring(bits, place, 5)::integer + 1, 1);
        END LOOP;
        RETURN result;
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.from_public_id(text, text) RETURNS bigint
        STABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        typed ALIAS FOR $1;
        prefix ALIAS FOR $2;
        tag CONSTANT bytea := snowflake_id_internal.prefix_tag(prefix);
        space CONSTANT text := CASE getdatabaseencoding()
            WHEN 'UTF8' THEN E'[\\t-\\r \\u0085\\u00a0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000]*'
            ELSE E'[\\t-\\r ]*' END;
        digits text;
        bits varbit := B'';
        block bytea;
    BEGIN
        IF octet_length(typed) <= 1024 THEN
            digits := substring(lower(typed COLLATE "C"),
                                concat('^', space, prefix, '_([0-7][0-9a-hjkmnp-tv-z]{25})', space, '$'));
        END IF;
        -- Any other text is read as zeros, so that it too raises the error for a missing key.
        FOR place IN 1..26 LOOP
            bits := bits || coalesce(
                strpos('0123456789abcdefghjkmnpqrstvwxyz', substr(digits COLLATE "C", place, 1)) - 1, 0)::bit(5);
        END LOOP;
        -- The binary form of a bit string starts with four bytes for its length.
        block := snowflake_id_internal.apply_public_id_key('decrypt', substr(varbit_send(substring(bits, 3)), 5));
        IF digits IS NULL OR substr(block, 9) <> tag THEN
            RETURN NULL;
        END IF;
        RETURN concat('x', encode(substr(block, 1, 8), 'hex'))::bit(64)::bigint;
    END $$;

    -- The two functions that convert run with their owner's rights, and the key belongs to the database's
    -- owner. So if a more powerful role has installed them, such as a superuser, this hands them over.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.hand_over_public_ids() RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        database_owner CONSTANT regrole := (SELECT datdba FROM pg_database WHERE datname = current_database());
        converter regprocedure;
    BEGIN
        FOR converter IN
            SELECT p.oid FROM pg_proc p JOIN pg_namespace ON nspowner = proowner AND nspname = 'snowflake_id_internal'
            WHERE proname IN ('snowflake_public_id', 'snowflake_from_public_id') AND prosecdef
              AND proowner <> database_owner AND pg_has_role(proowner, database_owner, 'USAGE')
              -- An earlier owner of the database may still have the key.
              AND NOT EXISTS (SELECT FROM pg_namespace
                              WHERE nspname = 'snowflake_id_keys' AND nspowner <> database_owner)
        LOOP
            EXECUTE concat('ALTER FUNCTION ', converter, ' OWNER TO ', database_owner);
        END LOOP;
    EXCEPTION WHEN insufficient_privilege THEN
        -- Only public IDs depend on this, and apply_public_id_key says what is missing.
    END $$;

    -- Their parameters have no names, because PostgREST would otherwise offer them as endpoints.
    FOR api IN
        SELECT concat(target_schema, '.', name, arguments) AS head, result, body
        FROM (VALUES ('snowflake_public_id', '(bigint, text)', 'text', 'to_public_id'),
                     ('snowflake_from_public_id', '(text, text)', 'bigint', 'from_public_id'))
            AS functions (name, arguments, result, body)
    LOOP
        EXECUTE concat(create_function, api.head, ' RETURNS ', api.result,
                       ' STABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE sql',
                       ' SET search_path = pg_catalog, pg_temp RETURN snowflake_id_internal.', api.body, '($1, $2)');
        EXECUTE concat('GRANT EXECUTE ON FUNCTION ', api.head, ' TO PUBLIC');
    END LOOP;
    PERFORM snowflake_id_internal.hand_over_public_ids();

    -- These steps are not in a SQL function, whose parameters auto_explain would log.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.set_up_public_ids(given_key bytea) RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
    BEGIN
        PERFORM snowflake_id_internal.pgcrypto_function('encrypt');
        PERFORM snowflake_id_internal.create_public_id_key(given_key);
        -- A dump that was restored without its owners needs this again.
        PERFORM snowflake_id_internal.hand_over_public_ids();
    END $$;

    EXECUTE concat(create_function, target_schema, '.snowflake_create_public_id_key(key bytea DEFAULT NULL)',
                   ' RETURNS void VOLATILE LANGUAGE sql RETURN snowflake_id_internal.set_up_public_ids(key)');
    EXECUTE concat('GRANT EXECUTE ON FUNCTION ', target_schema, '.snowflake_create_public_id_key(bytea) TO PUBLIC');


    -- The extension's view, with NULL where the stand-in has no value. It reports an error and never raises one.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.status_row(
        OUT healthy boolean, OUT problem text, OUT worker_id integer, OUT layout text,
        OUT ids_issued bigint, OUT errors bigint, OUT clock_waits bigint, OUT sequence_waits bigint,
        OUT clock_lead interval, OUT layout_ends_at timestamptz, OUT lease_ends_at timestamptz,
        OUT problem_if_promoted text)
        VOLATILE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        layout_number bigint;
        worker bigint := pg_sequence_last_value('snowflake_id_internal.worker_id');
        last_tick_ms bigint;
        end_ms numeric;
    BEGIN
        PERFORM snowflake_id_internal.mark_as_current_release();
        clock_lead := '0';
        BEGIN
            layout_number := snowflake_id_internal.database_layout();
            PERFORM snowflake_id_internal.advance(dry_run => true);
        EXCEPTION WHEN object_not_in_prerequisite_state OR sequence_generator_limit_exceeded THEN
            problem := SQLERRM;
        END;
        IF pg_is_in_recovery() THEN
            problem_if_promoted := problem;
            problem := 'cannot generate an ID on a standby';
        END IF;
        healthy := problem IS NULL;
        IF layout_number IS NULL THEN
            RETURN;
        END IF;

        worker_id := CASE WHEN worker <= snowflake_id_internal.max_worker(layout_number) THEN worker END;
        layout := (SELECT name FROM snowflake_id_internal.presets() WHERE packed = layout_number);
        last_tick_ms := snowflake_id_internal.value_of('snowflake_id_internal.horizon')
            - snowflake_id_internal.tick_ms(layout_number);
        clock_lead := least(greatest(last_tick_ms - snowflake_id_internal.clock_ms(), 0), 9e15) * interval '1 ms';
        end_ms := snowflake_id_internal.epoch_ms(layout_number)
            + (snowflake_id_internal.max_tick(layout_number) + 1.0) * snowflake_id_internal.tick_ms(layout_number);
        layout_ends_at := CASE WHEN end_ms < 9e15 THEN snowflake_id_internal.from_unix_ms(end_ms::bigint)
                               ELSE 'infinity' END;
    END $$;

    -- Only a view that an earlier run made is replaced. In 0.4.0 it read moved_by itself.
    EXECUTE concat('CREATE ', (
        SELECT 'OR REPLACE ' FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid
        WHERE ev_class = to_regclass(target_schema || '.snowflake_status')
          AND refobjid IN ('snowflake_id_internal.status_row'::regproc::oid,
                           'snowflake_id_internal.moved_by'::regclass::oid)
        LIMIT 1
    ), 'VIEW ', target_schema, '.snowflake_status AS SELECT * FROM snowflake_id_internal.status_row()');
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

    SELECT objid INTO replaced
    FROM pg_depend JOIN pg_proc callee ON callee.oid = refobjid
    WHERE classid = 'pg_proc'::regclass AND refclassid = 'pg_proc'::regclass AND objid = ANY (users_functions)
      AND callee.pronamespace = 'snowflake_id_internal'::regnamespace;
    IF FOUND THEN
        RAISE duplicate_function USING
            MESSAGE = concat('function ', replaced, ' already exists, and is not the stand-in''s'),
            HINT = 'Nothing was changed. Rename or drop that function, and run this file again.';
    END IF;

    PERFORM set_config('search_path', callers_path, true);
END
$stand_in$;
