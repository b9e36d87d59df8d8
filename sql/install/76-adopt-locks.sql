
-- Locking everything that an adoption changes, without a deadlock. The entry point is lock_all.
--
-- A running application locks the same tables in an order that we do not know. So only the first
-- lock, which we wait for while holding no other, may take long. If the rest do not follow well
-- within deadlock_timeout, we release them all before PostgreSQL would abort a transaction, and try
-- again. Each attempt learns from pg_locks, and comes closer to the application's own order. The last
-- attempt waits as plain DDL does.

CREATE FUNCTION snowflake_id_internal.lock_statements(keys snowflake_id_internal.key[],
    OUT rels oid[], OUT statements text[])
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `changed` is the views to re-create, the keys' tables with their children, the tables to widen,
    -- and both ends of their foreign keys. The result has them in the order in which a query locks
    -- them: outer views first, then tables, then partitions.
    WITH job(columns) AS MATERIALIZED (
        SELECT snowflake_id_internal.distinct_columns(snowflake_id_internal.reached_columns(keys))
    ), changed(rel, place) AS (
        SELECT rel::oid, place
        FROM job, unnest(snowflake_id_internal.key_views(columns)) WITH ORDINALITY AS v(rel, place)
        UNION SELECT member::oid, 0 FROM unnest(keys), snowflake_id_internal.family(tbl) member
        UNION SELECT rel::oid, 0 FROM job, unnest(columns) WHERE narrow
        UNION SELECT unnest(ARRAY[conrelid, confrelid]), 0
              FROM job, unnest(columns), snowflake_id_internal.foreign_keys(rel, num) WHERE narrow
    )
    SELECT array_agg(rel), array_agg(statement) FROM (
        SELECT rel, CASE relkind
            -- LOCK on a view would lock every table under it too.
            WHEN 'v' THEN format('ALTER VIEW %s OWNER TO %s', rel::regclass, relowner::regrole)
            ELSE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', rel::regclass) END
        FROM changed JOIN pg_class ON oid = rel
        WHERE relkind IN ('r', 'p', 'v') AND pg_has_role(relowner, 'USAGE')
          AND has_schema_privilege(relnamespace, 'USAGE') AND NOT pg_is_other_temp_schema(relnamespace)
        ORDER BY place DESC, relispartition, rel
    ) locks(rel, statement)
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_statements(snowflake_id_internal.key[]) IS
    'the caller''s views and tables that an adoption changes, and a statement that locks each';

-- `turns` is the order of the last attempt, as subscripts of `rels`, and `stuck` is the subscript whose
-- lock timed out.
CREATE FUNCTION snowflake_id_internal.next_lock_order(rels oid[], turns integer[], stuck integer)
    RETURNS integer[] LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `awaited` is those of our relations that the holders of that lock are waiting for. They go
    -- last. If there are none, the relation whose lock timed out goes first.
    WITH locks AS MATERIALIZED (
        SELECT pid, relation, granted FROM pg_locks
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ), awaited AS (
        SELECT relation FROM locks
        WHERE NOT granted AND relation = ANY (rels)
          AND pid IN (SELECT pid FROM locks WHERE granted AND relation = rels[stuck])
    )
    SELECT array_agg(turn ORDER BY CASE WHEN EXISTS (TABLE awaited)
        THEN rels[turn] IN (TABLE awaited) ELSE turn <> stuck END, place)
    FROM unnest(turns) WITH ORDINALITY AS t(turn, place)
$$;
COMMENT ON FUNCTION snowflake_id_internal.next_lock_order(oid[], integer[], integer) IS
    'the order in which to take the locks next, after one of them timed out';

CREATE FUNCTION snowflake_id_internal.lock_all(keys snowflake_id_internal.key[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attempts CONSTANT integer := 50;
    own_timeout text := current_setting('lock_timeout');
    locks record := snowflake_id_internal.lock_statements(keys);
    turns integer[] := ARRAY(SELECT generate_subscripts(locks.rels, 1));
    turn integer;
    deadline timestamptz;
BEGIN
    FOR attempt IN 1..attempts LOOP
        deadline := NULL;
        -- An error in this block releases the locks that the attempt has taken.
        BEGIN
            FOREACH turn IN ARRAY turns LOOP
                IF deadline IS NOT NULL THEN
                    PERFORM set_config('lock_timeout', greatest(
                        1, ceil(extract(epoch FROM deadline - clock_timestamp()) * 1000))::text, true);
                END IF;
                BEGIN
                    EXECUTE locks.statements[turn];
                -- Here the other locks are still held, and their queues can be seen.
                EXCEPTION WHEN lock_not_available THEN
                    turns := snowflake_id_internal.next_lock_order(locks.rels, turns, turn);
                    RAISE;
                END;
                IF deadline IS NULL AND attempt < attempts THEN
                    deadline := clock_timestamp() + least(
                        attempt * interval '10 ms', current_setting('deadlock_timeout')::interval / 2);
                END IF;
            END LOOP;
            PERFORM set_config('lock_timeout', own_timeout, true);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            -- Without a deadline of ours, it was the caller's own lock_timeout that expired.
            IF deadline IS NULL THEN
                RAISE;
            END IF;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_all(snowflake_id_internal.key[]) IS
    'lock all that adopting some keys changes, backing off rather than deadlocking';
