
-- Waiting for other sessions. We never wait long in one piece: we try, let go of everything, pause and try again.
-- A `wait` is what one try hands to the next.

CREATE TYPE snowflake_id_internal.wait AS (
    is_over boolean,         -- The last try succeeded.
    pause interval,          -- How long to sleep before the next try.
    give_up_at timestamptz,  -- When the caller's lock_timeout ends the wait, if it is set.
    report_at timestamptz,   -- When the next notice is due.
    rels regclass[],         -- The relations to lock, in the order for the next try.
    blockers text[]          -- The virtual IDs of the transactions that have been in the way of every recent try.
);
COMMENT ON TYPE snowflake_id_internal.wait IS 'the state of a wait for locks, rows or snapshots';
GRANT USAGE ON TYPE snowflake_id_internal.wait TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.begin_wait(rels regclass[]) RETURNS snowflake_id_internal.wait
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN (false, interval '0', clock_timestamp() + nullif(current_setting('lock_timeout')::interval, '0'),
            clock_timestamp() + interval '3 s', rels, '{}'::text[])::wait;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.begin_wait IS 'a new wait';

-- While we wait for a lock, the application queues behind us, and it may hold the lock that we need next. So all waits
-- of one try together end well before PostgreSQL would look for a deadlock, and abort one of us.
CREATE FUNCTION snowflake_id_internal.short_wait() RETURNS interval
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN least(current_setting('deadlock_timeout')::interval / 5, '200 ms');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.short_wait IS 'for how long one try may keep the application waiting';

CREATE FUNCTION snowflake_id_internal.blocking_pids(w snowflake_id_internal.wait) RETURNS integer[]
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY(
        SELECT DISTINCT pid FROM pg_locks WHERE virtualtransaction = ANY (w.blockers) AND pid IS NOT NULL ORDER BY 1)
$$;
COMMENT ON FUNCTION snowflake_id_internal.blocking_pids IS 'the processes that a wait is for';

-- Short transactions are in the way of one try, and gone by the next. Those that stay are the ones to name.
CREATE FUNCTION snowflake_id_internal.with_blockers(w snowflake_id_internal.wait, blockers text[])
    RETURNS snowflake_id_internal.wait
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    lasting text[] := ARRAY(SELECT unnest(blockers) INTERSECT SELECT unnest(w.blockers));
BEGIN
    w.blockers := CASE WHEN lasting = '{}' THEN blockers ELSE lasting END;
    RETURN w;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.with_blockers IS
    'a wait, updated with the transactions that were in the way of its last try';

-- `subject` completes "waiting for".
CREATE FUNCTION snowflake_id_internal.keep_waiting(w snowflake_id_internal.wait, subject text, pids integer[])
    RETURNS snowflake_id_internal.wait
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    waiting text := 'waiting for ' || subject || CASE
        WHEN cardinality(pids) = 1 THEN ', held by process ' || pids[1]
        WHEN cardinality(pids) > 1 THEN ', held by processes ' || array_to_string(pids[:10], ', ')
        ELSE '' END;
BEGIN
    IF clock_timestamp() >= w.give_up_at THEN
        RAISE lock_not_available USING
            MESSAGE = 'canceling statement due to lock timeout', DETAIL = format('It was %s.', waiting);
    END IF;
    IF clock_timestamp() >= w.report_at THEN
        RAISE NOTICE '%', waiting;
        w.report_at := clock_timestamp() + interval '15 s';
    END IF;
    w.is_over := false;
    w.pause := least(short_wait() * (1 + random()), w.give_up_at - clock_timestamp());
    RETURN w;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.keep_waiting IS
    'after a try has failed: give up, or give a notice if one is due, and plan the next try';
