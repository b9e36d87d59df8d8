
-- Waiting for old snapshots. A snapshot from before the copying sees the old versions of the rows, whose twins are
-- NULL. After the swap, those would be its keys. CREATE INDEX CONCURRENTLY waits for snapshots too, and
-- for writers. The entry points are wait_for_snapshots and wait_for_writers.

-- Any role can see these columns of another's process. Like CREATE INDEX CONCURRENTLY, this ignores VACUUM. A standby's
-- snapshots show only with hot_standby_feedback, in its WAL sender or its slot.
CREATE FUNCTION snowflake_id_internal.snapshots(OUT pid integer, OUT oldest_xid xid, OUT is_standby boolean)
    RETURNS SETOF record LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT pg_stat_clear_snapshot();
    SELECT pid, backend_xmin, datid IS NULL FROM pg_stat_activity
    WHERE backend_xmin IS NOT NULL AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
      AND (datname = current_database() OR pid IN (SELECT pid FROM pg_stat_replication))
      AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
    UNION ALL
    SELECT active_pid, s.xmin, true FROM pg_replication_slots s
    WHERE slot_type = 'physical' AND active AND s.xmin IS NOT NULL
$$;
COMMENT ON FUNCTION snowflake_id_internal.snapshots IS
    'the other processes that hold a snapshot which can see this database';

CREATE FUNCTION snowflake_id_internal.transactions_with_snapshots() RETURNS text[]
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY(
        SELECT virtualxid FROM pg_locks
        WHERE locktype = 'virtualxid' AND mode = 'ExclusiveLock'
          AND pid IN (SELECT pid FROM snapshots() WHERE NOT is_standby))
$$;
COMMENT ON FUNCTION snowflake_id_internal.transactions_with_snapshots IS
    'the virtual IDs of this server''s other transactions that hold a snapshot';

-- A transaction that has dropped its snapshot, as one under READ COMMITTED does, can only take a newer one. A standby
-- has no old snapshot once all of its snapshots see every transaction before `next_xid`.
CREATE FUNCTION snowflake_id_internal.try_snapshots(w snowflake_id_internal.wait, next_xid xid)
    RETURNS snowflake_id_internal.wait
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    pids integer[];
BEGIN
    w.blockers := ARRAY(SELECT unnest(w.blockers) INTERSECT SELECT unnest(transactions_with_snapshots()));
    pids := blocking_pids(w) || ARRAY(
        SELECT DISTINCT pid FROM snapshots() WHERE is_standby AND age(oldest_xid) > age(next_xid));
    IF pids <> '{}' THEN
        RETURN keep_waiting(w, 'the end of an old snapshot', pids);
    END IF;
    w.is_over := true;
    RETURN w;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.try_snapshots IS
    'look once whether the snapshots that a wait is for have ended';

-- This holds no lock, and so holds up nobody. It runs under the user's search_path.
CREATE PROCEDURE snowflake_id_internal.wait_for_snapshots(on_standbys_too boolean) LANGUAGE plpgsql AS $$
DECLARE
    w snowflake_id_internal.wait := snowflake_id_internal.begin_wait('{}');
    next_xid pg_catalog.xid;
BEGIN
    IF on_standbys_too THEN
        next_xid := pg_catalog.xid(pg_catalog.pg_snapshot_xmax(pg_catalog.pg_current_snapshot()));
    END IF;
    w.blockers := snowflake_id_internal.transactions_with_snapshots();
    LOOP
        COMMIT;
        w := snowflake_id_internal.try_snapshots(w, next_xid);
        EXIT WHEN w.is_over;
        PERFORM pg_catalog.pg_sleep_for(w.pause);
    END LOOP;
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.wait_for_snapshots IS 'wait until every snapshot that exists now has ended';

CREATE FUNCTION snowflake_id_internal.try_writers(w snowflake_id_internal.wait, rel regclass)
    RETURNS snowflake_id_internal.wait
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    w.blockers := ARRAY(
        SELECT unnest(w.blockers) INTERSECT SELECT virtualtransaction FROM others_locks(ARRAY[rel])
        WHERE mode = 'RowExclusiveLock');
    IF w.blockers <> '{}' THEN
        RETURN keep_waiting(w, format('a lock on %s', rel), blocking_pids(w));
    END IF;
    w.is_over := true;
    RETURN w;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.try_writers IS 'look once whether the writers that a wait is for have ended';

CREATE PROCEDURE snowflake_id_internal.wait_for_writers(rel regclass) LANGUAGE plpgsql AS $$
DECLARE
    w snowflake_id_internal.wait := snowflake_id_internal.begin_wait('{}');
BEGIN
    w.blockers := snowflake_id_internal.conflicting_transactions(rel, 'SHARE ROW EXCLUSIVE');
    LOOP
        COMMIT;
        w := snowflake_id_internal.try_writers(w, rel);
        EXIT WHEN w.is_over;
        PERFORM pg_catalog.pg_sleep_for(w.pause);
    END LOOP;
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.wait_for_writers IS
    'wait until every transaction that has written to a table so far has ended';
