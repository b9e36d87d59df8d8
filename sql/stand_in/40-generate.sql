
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
