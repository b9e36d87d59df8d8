
-- Running DDL beside an application, without stalling or aborting it. The entry points are try_locked, which makes
-- one try, and run_locked, which repeats that inside the caller's transaction.
--
-- A try that does not get all its locks in a short time releases them. It learns from pg_locks, so that the next one
-- comes closer to the order in which the application takes them.

CREATE TYPE snowflake_id_internal.lock_mode AS ENUM (
    'ROW EXCLUSIVE',           -- An ordinary writer's lock.
    'SHARE UPDATE EXCLUSIVE',  -- This keeps out other DDL and VACUUM, but no reader or writer.
    'SHARE ROW EXCLUSIVE',     -- This keeps out writers too.
    'ACCESS EXCLUSIVE'         -- This keeps out everyone.
);
COMMENT ON TYPE snowflake_id_internal.lock_mode IS 'the table locks that adoption takes, from the weakest';
GRANT USAGE ON TYPE snowflake_id_internal.lock_mode TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.changed_relations(keys snowflake_id_internal.key[]) RETURNS regclass[]
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    columns key_column[] := distinct_columns(reached_columns(keys));
    tables regclass[] := ARRAY(
        SELECT rel FROM (
            SELECT member FROM unnest(keys), family(tbl) member
            UNION SELECT unnest(widened_tables(columns))
            UNION SELECT unnest(ARRAY[conrelid, confrelid]) FROM unnest(columns), foreign_keys(rel, num) WHERE narrow
            UNION SELECT polrelid FROM unnest(key_policies(columns)) policy JOIN pg_policy ON oid = policy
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

-- LOCK takes no sequence, and on a view it would lock every table under it too. So those get DDL that changes nothing.
CREATE FUNCTION snowflake_id_internal.lock_ddl(rel regclass, mode snowflake_id_internal.lock_mode) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN (
        SELECT CASE
            WHEN relkind IN ('r', 'p') THEN format('LOCK TABLE ONLY %s IN %s MODE', rel, mode)
            WHEN mode = 'ACCESS EXCLUSIVE' THEN format('ALTER TABLE %s OWNER TO %s', rel, relowner::regrole)
            WHEN relkind = 'v' THEN format('COMMENT ON VIEW %s IS %L', rel, obj_description(rel, 'pg_class'))
        END FROM pg_class WHERE oid = rel);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_ddl IS
    'the statement that locks a relation, or NULL if it needs no lock';

CREATE FUNCTION snowflake_id_internal.set_lock_timeout(deadline timestamptz) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    PERFORM set_config(
        'lock_timeout', greatest(1, ceil(1000 * extract(epoch FROM deadline - clock_timestamp())))::text, true);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.set_lock_timeout IS
    'make a wait for a lock end at a given time, for the rest of the transaction';

CREATE FUNCTION snowflake_id_internal.others_locks(rels regclass[]) RETURNS SETOF pg_locks
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT * FROM pg_locks
    WHERE relation IN (SELECT unnest(rels)::oid)
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND granted AND pid IS DISTINCT FROM pg_backend_pid() AND mode <> 'SIReadLock'
$$;
COMMENT ON FUNCTION snowflake_id_internal.others_locks IS 'the locks that other sessions hold on some relations';

-- An ordinary role cannot see another process's type, but it can see that autovacuum has no user.
CREATE FUNCTION snowflake_id_internal.maintenance(rels regclass[]) RETURNS TABLE (rel regclass, is_autovacuum boolean)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    PERFORM pg_stat_clear_snapshot();
    RETURN QUERY
        SELECT relation::regclass, EXISTS (SELECT FROM pg_stat_activity a WHERE a.pid = l.pid AND usesysid IS NULL)
        FROM others_locks(rels) l WHERE mode = 'ShareUpdateExclusiveLock';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.maintenance IS
    'those of some relations on which another session runs VACUUM, an index build or the like';

-- The locks that it did get are still held when it returns.
CREATE FUNCTION snowflake_id_internal.take_locks(w snowflake_id_internal.wait, mode snowflake_id_internal.lock_mode)
    RETURNS regclass LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    deadline timestamptz := clock_timestamp() + short_wait();
    autovacuumed regclass[];
    rel regclass;
    title text;
BEGIN
    IF mode = 'SHARE UPDATE EXCLUSIVE' THEN
        autovacuumed := ARRAY(SELECT m.rel FROM maintenance(w.rels) m WHERE is_autovacuum);
    END IF;
    FOREACH rel IN ARRAY w.rels LOOP
        -- PostgreSQL cancels autovacuum only for a wait of deadlock_timeout. No reader or writer queues behind this.
        IF rel = ANY (autovacuumed) THEN
            deadline := clock_timestamp() + 2 * current_setting('deadlock_timeout')::interval;
        END IF;
        PERFORM set_lock_timeout(least(deadline, w.give_up_at));
        title := rel::text;
        BEGIN
            EXECUTE coalesce(lock_ddl(rel, mode), '');
        EXCEPTION WHEN lock_not_available OR undefined_table OR invalid_schema_name THEN
            RETURN rel;
        END;
        -- It was renamed or dropped while we waited, so we have locked another relation of its name.
        IF title <> rel::text THEN
            RETURN rel;
        END IF;
    END LOOP;
    RETURN NULL;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.take_locks IS
    'lock some relations in order, and return the first whose lock did not come in time, or NULL';

CREATE FUNCTION snowflake_id_internal.conflicting_transactions(rel regclass, wanted snowflake_id_internal.lock_mode)
    RETURNS text[] LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY(
        SELECT DISTINCT virtualtransaction FROM others_locks(ARRAY[rel])
        WHERE CASE mode
            WHEN 'AccessShareLock' THEN wanted >= 'ACCESS EXCLUSIVE'
            WHEN 'RowShareLock' THEN wanted >= 'ACCESS EXCLUSIVE'
            WHEN 'RowExclusiveLock' THEN wanted >= 'SHARE ROW EXCLUSIVE'
            WHEN 'ShareUpdateExclusiveLock' THEN wanted >= 'SHARE UPDATE EXCLUSIVE'
            ELSE true END)
$$;
COMMENT ON FUNCTION snowflake_id_internal.conflicting_transactions IS
    'the virtual IDs of the transactions that keep us from locking a relation';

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

CREATE FUNCTION snowflake_id_internal.run_statements(statements text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    statement text;
BEGIN
    -- A statement may need a lock that we could not take for it, such as one on another role's table.
    PERFORM set_lock_timeout(clock_timestamp() + short_wait() / 4);
    FOREACH statement IN ARRAY statements LOOP
        EXECUTE statement;
    END LOOP;
-- The catalog does not show that a view or index calls a function that takes no bigint.
EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
    RAISE USING ERRCODE = SQLSTATE, HINT = 'Nothing was changed.',
        MESSAGE = format('%s failed: %s', split_part(statement, chr(10), 1), SQLERRM);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.run_statements IS 'run some statements, with a short lock_timeout';

CREATE FUNCTION snowflake_id_internal.probe_locks(
    w snowflake_id_internal.wait, mode snowflake_id_internal.lock_mode, OUT stuck regclass, OUT next_order regclass[])
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    stuck := take_locks(w, mode);
    next_order := CASE WHEN stuck IS NULL THEN w.rels ELSE next_lock_order(w.rels, stuck) END;
    RAISE SQLSTATE 'SF000';  -- This releases the locks. Variables keep their values.
EXCEPTION WHEN SQLSTATE 'SF000' THEN
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.probe_locks IS 'like take_locks, but release the locks at once';

-- `precondition`, unless it is NULL, is a statement that must succeed first. It runs under SHARE UPDATE EXCLUSIVE,
-- which locks other DDL out and the application not, so it may take its time. That weaker lock also comes first while
-- a table is being vacuumed, so that the application does not queue behind our wait for that.
--
-- While we hold the weaker lock and wait for a transaction, PostgreSQL would abort that transaction's next DDL on the
-- table as a deadlock. So we first probe whether any transaction would keep us waiting.
CREATE FUNCTION snowflake_id_internal.try_locked(
    w snowflake_id_internal.wait, mode snowflake_id_internal.lock_mode, precondition text, statements text[])
    RETURNS snowflake_id_internal.wait
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET jit = off AS $$
DECLARE
    own_timeout text := current_setting('lock_timeout');
    is_maintained boolean := mode > 'SHARE UPDATE EXCLUSIVE' AND EXISTS (SELECT FROM maintenance(w.rels));
    wanted lock_mode := mode;
    stuck regclass;
BEGIN
    PERFORM require_read_committed('change tables');
    BEGIN
        IF mode > 'SHARE UPDATE EXCLUSIVE' AND precondition IS NOT NULL AND NOT is_maintained THEN
            SELECT * INTO stuck, w.rels FROM probe_locks(w, mode);
            IF stuck IS NOT NULL THEN
                RAISE lock_not_available;
            END IF;
        END IF;
        IF precondition IS NOT NULL OR is_maintained THEN
            wanted := 'SHARE UPDATE EXCLUSIVE';
            stuck := take_locks(w, wanted);
        END IF;
        IF stuck IS NULL THEN
            PERFORM run_statements(array_remove(ARRAY[precondition], NULL));
            wanted := mode;
            stuck := take_locks(w, wanted);
        END IF;
        IF stuck IS NOT NULL THEN
            -- Our other locks are still held here, so their queues can be seen.
            w.rels := next_lock_order(w.rels, stuck);
            RAISE lock_not_available;
        END IF;

        PERFORM run_statements(statements);
        PERFORM set_config('lock_timeout', own_timeout, true);
        w.is_over := true;
        w.pause := '0';
        RETURN w;
    -- The error has released the locks, and restored lock_timeout.
    EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
    END;

    IF stuck IS NULL THEN
        w := with_blockers(w, transactions_on_neighbours(w.rels));
        RETURN keep_waiting(w, 'a lock on a related table or object', blocking_pids(w));
    END IF;
    w := with_blockers(w, conflicting_transactions(stuck, wanted));
    RETURN keep_waiting(w, format('a lock on %s', stuck), blocking_pids(w));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.try_locked IS
    'try once to lock a wait''s relations and to run some statements';

CREATE FUNCTION snowflake_id_internal.transactions_on_neighbours(rels regclass[]) RETURNS text[]
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY(SELECT DISTINCT virtualtransaction FROM others_locks(ARRAY(
        SELECT confrelid::regclass FROM pg_constraint WHERE conrelid = ANY (rels) AND confrelid <> ALL (rels))))
$$;
COMMENT ON FUNCTION snowflake_id_internal.transactions_on_neighbours IS
    'the transactions that use a table to which some relations'' foreign keys lead';

CREATE FUNCTION snowflake_id_internal.run_locked(rels regclass[], statements text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    w wait := begin_wait(rels);
    blocker integer;
BEGIN
    LOOP
        w := try_locked(w, 'ACCESS EXCLUSIVE', NULL, statements);
        EXIT WHEN w.is_over;
        -- PostgreSQL cannot see this deadlock, since we keep leaving the queue. CREATE INDEX CONCURRENTLY is one such
        -- blocker: it holds its lock until our transaction has ended.
        FOREACH blocker IN ARRAY blocking_pids(w) LOOP
            IF pg_backend_pid() = ANY (pg_blocking_pids(blocker)) THEN
                RAISE deadlock_detected USING
                    MESSAGE = format('could not get a lock from process %s, which waits for this transaction', blocker),
                    HINT = 'Nothing was changed. Try again when that process has finished.';
            END IF;
        END LOOP;
        PERFORM pg_sleep_for(w.pause);
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.run_locked IS
    'lock some relations exclusively, in short waits, and run some statements';
