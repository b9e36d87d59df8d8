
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
