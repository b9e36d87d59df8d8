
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
