
    -- Feeds, steps 3 and 4: which bound suits the statement that asks. These functions are STABLE, so that they
    -- run under that statement's snapshot.

    -- Whether a writer has committed that is among `running`, or is `first_unseen` or later.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.has_writer_committed(running bigint[], first_unseen bigint)
        RETURNS boolean STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        writers_xmax bigint := snowflake_id_internal.value_of('snowflake_id_internal.writers_xmax');
        candidate bigint := first_unseen;
    BEGIN
        IF EXISTS (SELECT FROM unnest(running) xid WHERE xid < writers_xmax AND txid_status(xid) = 'committed') THEN
            RETURN true;
        END IF;
        WHILE candidate < writers_xmax LOOP
            IF txid_status(candidate) = 'committed' THEN
                RETURN true;
            END IF;
            candidate := candidate + 1;
        END LOOP;
        RETURN false;
    -- We have reached the transaction IDs that nobody has yet.
    EXCEPTION WHEN invalid_parameter_value THEN
        RETURN false;
    END $$;

    -- The xmin of the oldest snapshot that this session still uses.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.session_xmin() RETURNS bigint
        STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        own_xmin xid8 := pg_snapshot_xmin(pg_current_snapshot());
        oldest_xmin xid := (SELECT backend_xmin FROM pg_stat_get_activity(pg_backend_pid()));
    BEGIN
        -- oldest_xmin has only 32 bits, so go back from one that has 64.
        RETURN own_xmin::text::bigint - (age(oldest_xmin)::bigint - age(own_xmin::xid));
    END $$;

    -- A plan reads the partitions that existed when it was made, and the snapshot can be newer than that. This
    -- says whether a table that we have locked has a partition or child that may be missing from the plan.
    -- Those that were attached below `old_xid` were there before this transaction began. If `by_locks`, one
    -- that we have locked counts as part of the plan.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.may_lack_a_partition(
        locked oid[], old_xid bigint, by_locks boolean) RETURNS boolean
        STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        snapshot_xmax xid8 := pg_snapshot_xmax(pg_current_snapshot());
        recent_xids bigint := snapshot_xmax::text::bigint - old_xid;
    BEGIN
        RETURN EXISTS (
            SELECT FROM pg_inherits
            WHERE inhparent IN (SELECT oid FROM pg_class WHERE oid = ANY (locked) AND relkind IN ('r', 'p'))
              AND NOT (by_locks AND inhrelid IN (SELECT unnest(locked)))
              -- A value that is out of range came with a dump from another server.
              AND (recent_xids < 0 OR age(xmin)::bigint - age(snapshot_xmax::xid) BETWEEN 0 AND recent_xids));
    END $$;

    -- `is_nested` says that another function is calling. If that one is VOLATILE, it has a snapshot of its own,
    -- and may hand the bound to a statement with an older one. So the bound must suit all of the session's.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.choose_bound(is_nested boolean) RETURNS bigint
        STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        snapshot txid_snapshot := txid_current_snapshot();
        locked oid[];
        bound bigint;
        newer bigint;
        older bigint;
        sampled_xmin bigint;
        samples_precede_us boolean;
        has_doubtful_plan boolean;
        has_missed_commit boolean;
    BEGIN
        IF pg_is_in_recovery() THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'cannot call snowflake_settled() on a standby',
                DETAIL = 'A standby does not know which transactions have generated IDs.',
                HINT = 'Poll the primary.';
        END IF;
        locked := ARRAY(
            SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND locktype = 'relation');
        IF EXISTS (SELECT FROM pg_foreign_table WHERE ftrelid = ANY (locked)) AND EXISTS (
            SELECT FROM pg_locks JOIN pg_foreign_table ON ftrelid = relation
            WHERE pid = pg_backend_pid() AND mode IN ('AccessShareLock', 'RowShareLock'))
        THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'cannot call snowflake_settled() in a transaction that reads a foreign table',
                DETAIL = 'The other server''s snapshot may lack rows up to the settled ID.',
                HINT = 'Use two steps: get the bound in a transaction of its own, and then read the page in another.';
        END IF;

        bound := coalesce(snowflake_id_internal.current_bound(), 0);

        -- Read the samples before their dates, and keep those from before the snapshot.
        newer := snowflake_id_internal.value_of('snowflake_id_internal.newer_sample');
        older := snowflake_id_internal.value_of('snowflake_id_internal.older_sample');
        sampled_xmin := snowflake_id_internal.value_of('snowflake_id_internal.sampled_xmin');
        IF snowflake_id_internal.value_of('snowflake_id_internal.newer_sample_xid') >= txid_snapshot_xmax(snapshot) THEN
            newer := 0;
        END IF;
        IF snowflake_id_internal.value_of('snowflake_id_internal.older_sample_xid') >= txid_snapshot_xmax(snapshot) THEN
            older := 0;
        END IF;
        -- Only the clock can tell what came before a plan, or before another function's caller.
        samples_precede_us := snowflake_id_internal.value_of('snowflake_id_internal.sampled_at') + 1
            <= extract(epoch FROM transaction_timestamp()) * 1000;

        -- With a cursor or an outer statement, a lock may belong to another plan than the one that asks.
        has_doubtful_plan := snowflake_id_internal.may_lack_a_partition(
            locked,
            old_xid => CASE WHEN samples_precede_us THEN sampled_xmin ELSE 0 END,
            by_locks => NOT is_nested AND NOT EXISTS (SELECT FROM pg_cursors WHERE statement ~* 'DECLARE'));
        IF is_nested THEN
            has_missed_commit := snowflake_id_internal.has_writer_committed(
                '{}', snowflake_id_internal.session_xmin());
        ELSE
            has_missed_commit := snowflake_id_internal.has_writer_committed(
                ARRAY(SELECT txid_snapshot_xip(snapshot)), txid_snapshot_xmax(snapshot));
        END IF;
        IF NOT has_doubtful_plan AND NOT has_missed_commit THEN
            RETURN bound;
        END IF;

        -- No sample has the last writer's own rows. If no further writer comes, this lets the next poll see them.
        IF NOT current_setting('transaction_read_only')::boolean AND bound > greatest(newer, older) THEN
            PERFORM snowflake_id_internal.save_sample();
        END IF;
        IF (is_nested OR has_doubtful_plan) AND NOT samples_precede_us THEN
            RETURN 0;
        END IF;
        RETURN least(bound, greatest(newer, older));
    END $$;

    -- A filter whose bound rose from row to row would skip rows. So a setting that is local to the transaction
    -- remembers the latest bounds, each after a name for its statement, and each statement gets one value.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.settled_id() RETURNS bigint
        STABLE STRICT SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        remembered text := coalesce(current_setting('snowflake_stand_in.bounds', true), '');
        call_stack text;
        is_nested boolean;
        label text;
        bound bigint;
    BEGIN
        -- At the stricter isolation levels, all functions share the transaction's snapshot.
        GET DIAGNOSTICS call_stack = PG_CONTEXT;
        is_nested := strpos(call_stack, E'\n') > 0
            AND current_setting('transaction_isolation') NOT IN ('repeatable read', 'serializable');

        label := md5(CASE WHEN is_nested THEN extract(epoch FROM statement_timestamp())::text
                          ELSE txid_current_snapshot()::text END) || '=';
        bound := nullif(split_part(split_part(remembered, label, 2), ' ', 1), '');
        IF bound IS NULL THEN
            bound := snowflake_id_internal.choose_bound(is_nested);
            PERFORM set_config('snowflake_stand_in.bounds', array_to_string(
                (label || bound::text) || (string_to_array(remembered, ' '))[:99], ' '), true);
        END IF;
        RETURN bound;
    END $$;
