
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
