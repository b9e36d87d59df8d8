
-- Running DDL beside an application, without stalling or aborting it. The entry point is run_locked.
--
-- While we wait for a lock, the application queues behind us, and it may hold the lock that we need
-- next. So all waits of one try together end well within deadlock_timeout, and we then release our
-- locks and try again. Each try learns from pg_locks, and comes closer to the application's order.

CREATE FUNCTION snowflake_id_internal.changed_relations(keys snowflake_id_internal.key[]) RETURNS regclass[]
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    columns key_column[] := distinct_columns(reached_columns(keys));
    tables regclass[] := ARRAY(
        SELECT rel FROM (
            SELECT member FROM unnest(keys), family(tbl) member
            UNION SELECT unnest(widened_tables(columns))
            UNION SELECT unnest(ARRAY[conrelid, confrelid]) FROM unnest(columns), foreign_keys(rel, num) WHERE narrow
        ) changed(rel) JOIN pg_class ON oid = rel
        ORDER BY relispartition, rel);
    views regclass[] := ARRAY(
        SELECT rel FROM unnest(key_views(columns)) WITH ORDINALITY AS v(rel, place) ORDER BY place DESC);
    sequences regclass[] := ARRAY(SELECT seq FROM key_sequences(keys) ORDER BY 1);
BEGIN
    -- A query locks them in this order too: the outermost view first, and a parent before its partitions.
    RETURN ARRAY(
        SELECT rel FROM unnest(views || tables || sequences) WITH ORDINALITY AS r(rel, place) JOIN pg_class ON oid = rel
        WHERE relkind <> 'f' AND pg_has_role(relowner, 'USAGE')
          AND has_schema_privilege(relnamespace, 'USAGE') AND NOT pg_is_other_temp_schema(relnamespace)
        ORDER BY place);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.changed_relations IS 'the caller''s relations that an adoption changes';

CREATE FUNCTION snowflake_id_internal.next_lock_order(rels regclass[], stuck regclass) RETURNS regclass[]
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    -- `awaited` is those of our relations that the holders of that lock are waiting for. They go
    -- last. If there are none, the relation whose lock timed out goes first.
    WITH locks AS MATERIALIZED (
        SELECT pid, relation::regclass, granted FROM pg_locks
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ), awaited AS (
        SELECT relation FROM locks
        WHERE NOT granted AND relation = ANY (rels)
          AND pid IN (SELECT pid FROM locks WHERE granted AND relation = stuck)
    )
    SELECT ARRAY(
        SELECT rel FROM unnest(rels) WITH ORDINALITY AS t(rel, place)
        ORDER BY CASE WHEN EXISTS (TABLE awaited) THEN rel IN (TABLE awaited) ELSE rel <> stuck END, place)
$$;
COMMENT ON FUNCTION snowflake_id_internal.next_lock_order IS
    'the order in which to take the locks next, after the one on `stuck` timed out';

-- `precondition` is a statement that must succeed under the locks. It runs before them too, so that a step
-- that cannot work blocks nobody. The caller's lock_timeout limits all tries together.
CREATE PROCEDURE snowflake_id_internal.run_locked(
    rels regclass[], mode text, precondition text, VARIADIC statements text[])
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET jit = off AS $$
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
    PERFORM require_read_committed('change tables');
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
                        rels := next_lock_order(rels, rel);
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
COMMENT ON PROCEDURE snowflake_id_internal.run_locked IS 'lock some relations in short waits, and run some statements';
