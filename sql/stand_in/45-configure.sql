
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
