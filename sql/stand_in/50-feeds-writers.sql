
    -- Feeds: snowflake_settled() is an ID up to which the calling statement sees every row that will ever exist.
    --
    -- The rule is the extension's, and src/server/settled/mod.rs says why it is enough.
    --
    -- 1. Before its first ID, a transaction takes an *ID lock*: a shared advisory lock whose key has the value of
    --    last_generated, and so is below all of its own IDs. PostgreSQL releases the lock only once the commit is
    --    visible, and keeps it through PREPARE TRANSACTION and a restart. ROLLBACK TO SAVEPOINT releases it,
    --    together with the rows.
    -- 2. A reader first reads the last ID, and then lists the ID locks. The lowest of these is the current bound.
    -- 3. The reader returns the current bound, unless a transaction that may have generated an ID has committed
    --    since the statement's snapshot was taken. All such transactions are below `writers_xmax`.
    -- 4. Otherwise it returns a *sample*: a bound that was computed before the snapshot. Writers save one twice
    --    a second, and we keep the last two.
    --
    -- next_id takes the lock. This part has its helpers and step 2, and saves the samples. The next has the rest.

    -- The releases before feeds take no ID lock, and one of their transactions may still be open. It shows in
    -- pg_locks by its lock on last_generated, which lasts until it ends. So whatever reads that sequence today
    -- calls this first, to lock a sequence that those releases do not know.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.mark_as_current_release() RETURNS bigint
        VOLATILE LANGUAGE sql RETURN pg_sequence_last_value('snowflake_id_internal.writers_xmax');

    -- An ID lock's key has 5 fixed bits above a value of last_generated. That makes it negative, so it is no ID
    -- that an application may lock. To tell it from an application's hash, the lock is taken in both forms that
    -- an advisory lock has: as one bigint, and as its two halves.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.id_lock_key(generated bigint) RETURNS bigint
        IMMUTABLE LANGUAGE sql RETURN (26::bigint << 59) | generated;

    -- An ID below all that were generated after last_generated had a value. Read `worker` before `configured_at`.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.bound_at(generated bigint, worker bigint, packed bigint)
        RETURNS bigint VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        IF generated >> 16 < snowflake_id_internal.epoch_ms(packed) THEN
            RETURN 0;
        END IF;
        -- An earlier tick may have had a lower worker ID.
        IF generated >> 16 < snowflake_id_internal.value_of('snowflake_id_internal.configured_at') THEN
            worker := 0;
        END IF;
        RETURN greatest(snowflake_id_internal.id_of(generated, worker, packed), 0);
    END $$;

    -- Step 2. The result is NULL if a transaction of an earlier release may have generated an ID.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.current_bound() RETURNS bigint
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        ignored text := snowflake_id_internal.mark_as_current_release();
        horizon_ms bigint := snowflake_id_internal.value_of('snowflake_id_internal.horizon');
        generated bigint := snowflake_id_internal.value_of('snowflake_id_internal.last_generated');
        packed bigint := snowflake_id_internal.database_layout();
        worker bigint := snowflake_id_internal.value_of('snowflake_id_internal.worker_id');
        tick_ms bigint := snowflake_id_internal.tick_ms(packed);
        highest bigint := snowflake_id_internal.bound_at(generated, worker, packed);
        next_tick bigint;
        lowest_held_at bigint;
        has_old_writer boolean;
    BEGIN
        -- A transaction that is just ending can look like an old writer, so look twice.
        FOR attempt IN 1..2 LOOP
            WITH locks AS MATERIALIZED (
                SELECT * FROM pg_locks
                WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
            ), id_locks AS (
                SELECT ((classid::bigint << 32) | objid::bigint) - snowflake_id_internal.id_lock_key(0) AS held_at
                FROM locks
                WHERE locktype = 'advisory' AND mode = 'ShareLock' AND classid::bigint >> 27 = 26
                GROUP BY classid, objid HAVING min(objsubid) = 1 AND max(objsubid) = 2
            ), old_writers AS (
                SELECT virtualtransaction FROM locks
                WHERE relation = 'snowflake_id_internal.last_generated'::regclass AND mode = 'RowExclusiveLock'
                EXCEPT
                SELECT virtualtransaction FROM locks WHERE relation = 'snowflake_id_internal.writers_xmax'::regclass
            )
            SELECT (SELECT min(held_at) FROM id_locks), EXISTS (SELECT FROM old_writers)
            INTO lowest_held_at, has_old_writer;
            EXIT WHEN NOT has_old_writer;
        END LOOP;
        IF has_old_writer THEN
            RETURN NULL;
        END IF;

        -- After a dump from the extension, or configure, the next ID starts a tick at the horizon or later. The
        -- state looks the same while a writer is starting a tick. But then we either saw that writer's lock, or
        -- it has finished and changed last_generated.
        IF horizon_ms > (generated >> 16) + tick_ms AND horizon_ms > snowflake_id_internal.epoch_ms(packed)
            AND generated = snowflake_id_internal.value_of('snowflake_id_internal.last_generated')
        THEN
            next_tick := snowflake_id_internal.tick_at(horizon_ms + tick_ms - 1, packed);
            highest := snowflake_id_internal.end_of_tick(
                least(next_tick - 1, snowflake_id_internal.max_tick(packed)), packed);
        END IF;
        IF lowest_held_at IS NULL THEN
            RETURN highest;
        END IF;
        RETURN least(highest, snowflake_id_internal.bound_at(lowest_held_at, worker, packed));
    END $$;

    -- A transaction ID that nobody has been given yet. No function says that under every isolation level, but
    -- txid_status refuses such an ID.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.unassigned_xid() RETURNS bigint
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        candidate bigint := txid_snapshot_xmax(txid_current_snapshot());
        step bigint := 1;
    BEGIN
        LOOP
            PERFORM txid_status(candidate);
            candidate := candidate + step;
            step := step * 2;
        END LOOP;
    EXCEPTION WHEN invalid_parameter_value THEN
        RETURN candidate;
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.is_sample_due(now_ms bigint) RETURNS boolean
        VOLATILE LANGUAGE sql
        RETURN abs(now_ms - snowflake_id_internal.value_of('snowflake_id_internal.sampled_at')) >= 500;

    -- A sample is dated by a transaction ID that was unassigned after the bound was computed. A snapshot whose
    -- xmax is above that was taken later, whatever the clock does. Each date is written before its bound and
    -- read after it, so a reader never pairs a bound with an earlier date.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.save_sample() RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        oldest_xid bigint := txid_snapshot_xmin(txid_current_snapshot());
        bound bigint;
        dating_xid bigint;
    BEGIN
        -- One session saves the sample, and the others go on. The lock is released as in next_id.
        IF pg_try_advisory_xact_lock(21318, 21320)
            AND snowflake_id_internal.is_sample_due(snowflake_id_internal.clock_ms())
        THEN
            bound := coalesce(snowflake_id_internal.current_bound(), 0);
            dating_xid := snowflake_id_internal.unassigned_xid();
            PERFORM setval('snowflake_id_internal.sampled_at', snowflake_id_internal.clock_ms());
            PERFORM setval('snowflake_id_internal.sampled_xmin', oldest_xid);
            PERFORM setval('snowflake_id_internal.older_sample_xid',
                           snowflake_id_internal.value_of('snowflake_id_internal.newer_sample_xid'));
            PERFORM setval('snowflake_id_internal.older_sample',
                           snowflake_id_internal.value_of('snowflake_id_internal.newer_sample'));
            PERFORM setval('snowflake_id_internal.newer_sample_xid', dating_xid);
            PERFORM setval('snowflake_id_internal.newer_sample', bound);

            -- A dump can bring a far higher value from another server. That is safe, but makes step 3 fail.
            IF snowflake_id_internal.value_of('snowflake_id_internal.writers_xmax') > dating_xid + 2000000 THEN
                PERFORM snowflake_id_internal.wait_for_turn();
                PERFORM setval('snowflake_id_internal.writers_xmax', snowflake_id_internal.unassigned_xid() + 1000);
            END IF;
        END IF;
        RAISE SQLSTATE 'SF000';
    EXCEPTION WHEN SQLSTATE 'SF000' THEN
    END $$;

    -- For configure, which has the generator's lock.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.forget_samples() RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        PERFORM setval('snowflake_id_internal.older_sample', 0);
        PERFORM setval('snowflake_id_internal.newer_sample', 0);
        PERFORM setval('snowflake_id_internal.sampled_at', 0);
        PERFORM setval('snowflake_id_internal.sampled_xmin', 0);
        PERFORM setval('snowflake_id_internal.writers_xmax', snowflake_id_internal.unassigned_xid() + 1000);
    END $$;

    -- Puts writers_xmax above this transaction, with room for the next thousand.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.raise_writers_xmax() RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        PERFORM snowflake_id_internal.wait_for_turn();
        PERFORM setval('snowflake_id_internal.writers_xmax', greatest(
            snowflake_id_internal.value_of('snowflake_id_internal.writers_xmax'), txid_current() + 1000));
        RAISE SQLSTATE 'SF000';
    EXCEPTION WHEN SQLSTATE 'SF000' THEN
    END $$;

    -- The setting is local to the transaction, so it ends with the lock, also in a ROLLBACK TO SAVEPOINT.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.lacks_id_lock() RETURNS boolean
        STABLE LANGUAGE sql RETURN current_setting('snowflake_stand_in.has_id_lock', true) IS DISTINCT FROM 'on';

    -- A value of last_generated that is below every ID of this transaction, if that has already written. It may
    -- have got IDs from an earlier release, which took no lock, but none is from a tick before it began.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.before_transaction() RETURNS bigint
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        ignored bigint := snowflake_id_internal.mark_as_current_release();
        began_ms bigint := floor(date_part('epoch', transaction_timestamp()) * 1000);
        tick_ms bigint := snowflake_id_internal.tick_ms(snowflake_id_internal.value_of('snowflake_id_internal.layout'));
    BEGIN
        RETURN least(snowflake_id_internal.value_of('snowflake_id_internal.last_generated'),
                     (began_ms - tick_ms) << 16);
    END $$;
