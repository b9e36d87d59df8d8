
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
