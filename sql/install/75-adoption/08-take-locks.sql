
-- Running DDL beside an application, without stalling or aborting it. The entry point is run_locked.
--
-- While we wait for a lock, the application queues behind us, and it may hold the lock that we need
-- next. So all waits of an attempt together end well within deadlock_timeout, and we then release our
-- locks and try again. Each attempt learns from pg_locks, and comes closer to the application's order.

CREATE FUNCTION snowflake_id_internal.changed_relations(keys snowflake_id_internal.key[]) RETURNS regclass[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- The views to re-create, the keys' tables with their children, the tables to widen, both ends of
    -- their foreign keys, and the sequences. A query locks them in this order too.
    WITH job(columns) AS MATERIALIZED (
        SELECT snowflake_id_internal.distinct_columns(snowflake_id_internal.reached_columns(keys))
    ), changed(rel, place) AS (
        SELECT rel::oid, place FROM job, unnest(snowflake_id_internal.key_views(columns)) WITH ORDINALITY AS v(rel, place)
        UNION SELECT member::oid, 0 FROM unnest(keys), snowflake_id_internal.family(tbl) member
        UNION SELECT rel::oid, 0 FROM job, unnest(columns) WHERE narrow
        UNION SELECT unnest(ARRAY[conrelid, confrelid]), 0
              FROM job, unnest(columns), snowflake_id_internal.foreign_keys(rel, num) WHERE narrow
        UNION SELECT seq::oid, -1 FROM snowflake_id_internal.key_sequences(keys)
    )
    SELECT array_agg(rel::regclass ORDER BY place DESC, relispartition, rel) FROM changed JOIN pg_class ON oid = rel
    WHERE relkind <> 'f' AND pg_has_role(relowner, 'USAGE')
      AND has_schema_privilege(relnamespace, 'USAGE') AND NOT pg_is_other_temp_schema(relnamespace)
$$;
COMMENT ON FUNCTION snowflake_id_internal.changed_relations(snowflake_id_internal.key[]) IS 'the caller''s relations that an adoption changes';

CREATE FUNCTION snowflake_id_internal.next_lock_order(rels regclass[], stuck regclass) RETURNS regclass[]
    LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `awaited` is those of our relations that the holders of that lock are waiting for. They go
    -- last. If there are none, the relation whose lock timed out goes first.
    WITH locks AS MATERIALIZED (
        SELECT pid, relation::regclass, granted FROM pg_locks
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ), awaited AS (
        SELECT relation FROM locks
        WHERE NOT granted AND relation = ANY (rels) AND pid IN (SELECT pid FROM locks WHERE granted AND relation = stuck)
    )
    SELECT array_agg(rel ORDER BY CASE WHEN EXISTS (TABLE awaited) THEN rel IN (TABLE awaited) ELSE rel <> stuck END, place)
    FROM unnest(rels) WITH ORDINALITY AS t(rel, place)
$$;
COMMENT ON FUNCTION snowflake_id_internal.next_lock_order(regclass[], regclass) IS
    'the order in which to take the locks next, after the one on `stuck` timed out';

-- `precondition` is a statement that must succeed under the locks. It runs before them too, so that a step
-- that cannot work blocks nobody. The caller's lock_timeout limits all attempts together.
CREATE PROCEDURE snowflake_id_internal.run_locked(rels regclass[], mode text, precondition text, VARIADIC statements text[])
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    own_timeout text := current_setting('lock_timeout');
    give_up_at timestamptz := clock_timestamp() + nullif(own_timeout::interval, '0');
    deadlock_timeout interval := current_setting('deadlock_timeout');
    short_wait interval := least(deadlock_timeout / 5, '200 ms');
    deadline timestamptz;
    wanted text;
    rel regclass;
    statement text;
BEGIN
    PERFORM snowflake_id_internal.require_read_committed('change tables');
    BEGIN
        EXECUTE coalesce(precondition, '');
        RAISE SQLSTATE 'SF000';  -- This releases the locks that reading the catalog has taken.
    EXCEPTION WHEN SQLSTATE 'SF000' THEN
    END;
    LOOP
        BEGIN
            -- PostgreSQL cancels autovacuum only for a wait of deadlock_timeout. So that comes first, for a
            -- mode that blocks no reader or writer.
            FOREACH wanted IN ARRAY ARRAY['SHARE UPDATE EXCLUSIVE', mode] LOOP
                deadline := clock_timestamp() + short_wait;
                FOREACH rel IN ARRAY rels LOOP
                    -- LOCK takes no sequence, and on a view it would lock every table under it too.
                    SELECT CASE WHEN relkind IN ('r', 'p') THEN format('LOCK TABLE ONLY %s IN %s MODE', rel, wanted)
                                WHEN wanted = mode THEN format('ALTER TABLE %s OWNER TO %s', rel, relowner::regrole) END
                    INTO statement FROM pg_class WHERE oid = rel;
                    PERFORM set_config('lock_timeout', greatest(1, ceil(1000 * extract(epoch FROM least(give_up_at,
                        CASE wanted WHEN mode THEN deadline ELSE clock_timestamp() + 2 * deadlock_timeout END)
                        - clock_timestamp())))::text, true);
                    BEGIN
                        EXECUTE coalesce(statement, '');
                    -- Here the other locks are still held, and their queues can be seen.
                    EXCEPTION WHEN lock_not_available THEN
                        rels := snowflake_id_internal.next_lock_order(rels, rel);
                        RAISE;
                    END;
                END LOOP;
            END LOOP;
            PERFORM set_config('lock_timeout', ceil(250 * extract(epoch FROM short_wait))::text, true);
            FOREACH statement IN ARRAY array_remove(precondition || statements, NULL) LOOP
                EXECUTE statement;
            END LOOP;
            PERFORM set_config('lock_timeout', own_timeout, true);
            RETURN;
        EXCEPTION
            WHEN lock_not_available OR deadlock_detected THEN
                IF clock_timestamp() >= give_up_at THEN
                    RAISE;
                END IF;
                PERFORM pg_sleep_until(least(give_up_at, clock_timestamp() + short_wait * (1 + random())));
            -- The catalog does not show that a view or index calls a function that takes no bigint.
            WHEN syntax_error_or_access_rule_violation THEN
                RAISE USING ERRCODE = SQLSTATE, HINT = 'Nothing was changed.',
                    MESSAGE = format('%s failed: %s', split_part(statement, chr(10), 1), SQLERRM);
        END;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.run_locked(regclass[], text, text, text[]) IS
    'lock some relations in short waits, and run some statements';
