
-- The stage 'fill': the copying, which fills the twins in the rows that were there before the trigger. It goes through
-- a table by ranges of pages, in short transactions. The entry point is fill_table, at the end.

CREATE TYPE snowflake_id_internal.fill_progress AS (
    file oid,               -- The table's file. A rewrite, as by CLUSTER, moves the rows to another.
    pages bigint,           -- The file's size when we began. The trigger has filled any row on a later page.
    page bigint,            -- The start of the first range that may have an unfilled row.
    batch_rows bigint,      -- How many rows the next batch locks.
    report_at timestamptz,  -- When the next notice is due.
    is_done boolean,
    wait snowflake_id_internal.wait
);
COMMENT ON TYPE snowflake_id_internal.fill_progress IS 'what one batch of the copying hands to the next';
GRANT USAGE ON TYPE snowflake_id_internal.fill_progress TO PUBLIC;

-- The user's DDL may have come between two batches.
CREATE FUNCTION snowflake_id_internal.require_fillable(t snowflake_id_internal.attempt_table) RETURNS void
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF (SELECT bool_and(is_tracking) FROM twins(t)) IS NOT TRUE
        OR row_security_active(t.rel::oid)
        OR EXISTS (SELECT FROM pg_rewrite WHERE ev_class = t.rel AND ev_type = '2')
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot go on copying %s: something has changed since the copying began', t.rel),
            HINT = 'Call snowflake_adoption_script again for the steps that remain.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_fillable IS 'fail unless the copying of a table can go on';

CREATE FUNCTION snowflake_id_internal.unfilled_rows(
    t snowflake_id_internal.attempt_table, first_page bigint, end_page bigint)
    RETURNS text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN format('FROM ONLY %s WHERE ctid >= %L AND ctid < %L AND (%s)', t.rel, (first_page, 0), (end_page, 0),
                  (SELECT string_agg(format('%I IS DISTINCT FROM %I', twin, label), ' OR ') FROM twins(t)));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.unfilled_rows IS
    'the FROM and WHERE clauses that find the unfilled rows in a range of pages';

-- We never wait for a row while we hold others, so a locked row is left for a later batch. However costly the rows are
-- to update, the statement stops at the first one after 50 ms.
CREATE FUNCTION snowflake_id_internal.copy_rows(
    t snowflake_id_internal.attempt_table, unfilled text, batch_rows bigint, path text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    locked tid[];
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT ctid %s LIMIT %s FOR NO KEY UPDATE SKIP LOCKED)', unfilled, batch_rows)
    INTO locked;
    PERFORM run_under_path(path, format(
        'UPDATE ONLY %s SET %s WHERE ctid OPERATOR(pg_catalog.=) ANY (%L::pg_catalog.tid[])
             AND pg_catalog.clock_timestamp() OPERATOR(pg_catalog.<)
                 (SELECT pg_catalog.clock_timestamp() OPERATOR(pg_catalog.+) %L::pg_catalog.interval)',
        t.rel, (SELECT string_agg(format('%I = %I', twin, label), ', ') FROM twins(t)), locked, '50 ms'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.copy_rows IS 'fill the twins in some rows';

-- Because our trigger could change any column, PostgreSQL counts every generated column as updated.
CREATE FUNCTION snowflake_id_internal.triggers_on_copying(rel regclass) RETURNS TABLE (label name, state "char")
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT tgname, tgenabled FROM pg_trigger
        WHERE tgrelid = rel AND tgtype & 16 <> 0  -- It fires on UPDATE.
          AND NOT tgisinternal AND tgenabled <> 'D' AND NOT starts_with(tgname, '~snowflake_')
          AND (tgattr = '' OR EXISTS (
              SELECT FROM pg_attribute
              WHERE attrelid = rel AND attnum = ANY (tgattr) AND (attgenerated <> '' OR attname ^@ 'zz_snowflake_')));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.triggers_on_copying IS 'the user''s triggers that the copying would fire';

-- The user's triggers are disabled only inside this transaction, under a lock that holds writers off.
CREATE FUNCTION snowflake_id_internal.copy_rows_quietly(
    t snowflake_id_internal.attempt_table, unfilled text, batch_rows bigint, path text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    enabling text[] := ARRAY(SELECT trigger_state_ddl(t.rel, label, state) FROM triggers_on_copying(t.rel));
BEGIN
    IF enabling <> '{}' THEN
        SET CONSTRAINTS ALL IMMEDIATE;  -- ALTER TABLE refuses while a deferred check is pending.
        PERFORM run_statements(ARRAY(SELECT trigger_state_ddl(t.rel, label, 'D') FROM triggers_on_copying(t.rel)));
    END IF;
    PERFORM copy_rows(t, unfilled, batch_rows, path);
    PERFORM run_statements(enabling);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.copy_rows_quietly IS
    'fill the twins in some rows without firing the user''s triggers';

-- PostgreSQL does not list row locks, so this names the writers of the table whose transactions last.
CREATE FUNCTION snowflake_id_internal.wait_for_rows(w snowflake_id_internal.wait, rel regclass)
    RETURNS snowflake_id_internal.wait
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    w := with_blockers(w, ARRAY(
        SELECT DISTINCT virtualtransaction FROM others_locks(ARRAY[rel])
        WHERE mode IN ('RowShareLock', 'RowExclusiveLock')));
    RETURN keep_waiting(w, format('a lock on a row of %s', rel), blocking_pids(w));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.wait_for_rows IS
    'after a batch that found all its rows locked: plan the next try';

CREATE FUNCTION snowflake_id_internal.locate(
    t snowflake_id_internal.attempt_table, p snowflake_id_internal.fill_progress)
    RETURNS snowflake_id_internal.fill_progress
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF p.file IS DISTINCT FROM pg_relation_filenode(t.rel) THEN
        p.file := pg_relation_filenode(t.rel);
        p.pages := pg_relation_size(t.rel) / current_setting('block_size')::int;
        p.page := 0;
        p.batch_rows := 1000;
        p.report_at := '-infinity';
    END IF;
    p.is_done := p.page >= p.pages;
    IF NOT p.is_done AND clock_timestamp() >= p.report_at THEN
        RAISE NOTICE 'copying %: % of % pages done', t.rel, p.page, p.pages;
        p.report_at := clock_timestamp() + interval '15 s';
    END IF;
    RETURN p;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.locate IS 'see how far the copying of a table is, and say so now and then';

CREATE FUNCTION snowflake_id_internal.fill_batch(
    t snowflake_id_internal.attempt_table, p snowflake_id_internal.fill_progress, path text)
    RETURNS snowflake_id_internal.fill_progress
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET enable_seqscan = off SET jit = off AS $$
DECLARE
    pages_in_range CONSTANT integer := 32;
    own_timeout text := current_setting('lock_timeout');
    has_triggers boolean := EXISTS (SELECT FROM triggers_on_copying(t.rel));
    mode lock_mode := CASE WHEN has_triggers THEN 'SHARE ROW EXCLUSIVE' ELSE 'ROW EXCLUSIVE' END;
    locked_at timestamptz;
    unfilled text;
    rows_before bigint;
    rows_after bigint := 0;
BEGIN
    -- Step 1: lock the table. Either mode keeps anyone from changing it or its triggers.
    p.wait := try_locked(coalesce(p.wait, begin_wait(ARRAY[t.rel])), mode, NULL, '{}');
    IF NOT (p.wait).is_over THEN
        RETURN p;
    END IF;
    locked_at := clock_timestamp();
    PERFORM require_fillable(t);
    p := locate(t, p);
    IF p.is_done OR NOT has_triggers AND EXISTS (SELECT FROM triggers_on_copying(t.rel)) THEN
        RETURN p;
    END IF;

    -- Step 2: fill what we can of the range.
    unfilled := unfilled_rows(t, p.page, p.page + pages_in_range);
    EXECUTE 'SELECT count(*) ' || unfilled INTO rows_before;
    IF rows_before > 0 THEN
        BEGIN
            PERFORM set_lock_timeout(clock_timestamp() + short_wait() / 4);
            PERFORM copy_rows_quietly(t, unfilled, p.batch_rows, path);
            PERFORM set_config('lock_timeout', own_timeout, true);
        -- A check's function may read a table that is locked.
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
        END;
        EXECUTE 'SELECT count(*) ' || unfilled INTO rows_after;
    END IF;

    -- Step 3: plan the next batch. It locks about twice the rows that this one had the time for.
    IF rows_after = 0 THEN
        p.page := p.page + pages_in_range;
    ELSIF rows_after < rows_before THEN
        p.batch_rows := 2 * (rows_before - rows_after);
    ELSE
        p.wait := wait_for_rows(p.wait, t.rel);
        RETURN p;
    END IF;
    p.wait := begin_wait(ARRAY[t.rel]);
    IF has_triggers THEN
        -- The writers get as much time as we took from them.
        p.wait.pause := least(clock_timestamp() - locked_at, '100 ms');
    END IF;
    RETURN p;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.fill_batch IS 'do one transaction''s work of the copying';

CREATE FUNCTION snowflake_id_internal.mark_filled(t snowflake_id_internal.attempt_table) RETURNS void
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT require_fillable(t);
    SELECT run_statements(ARRAY(SELECT mark_twin_ddl(t.rel, twin, is_filled => true) FROM twins(t)));
$$;
COMMENT ON FUNCTION snowflake_id_internal.mark_filled IS 'record that a table''s twins are filled';

-- Like every procedure that commits, this runs under the user's search_path. See 80-procedures.sql.
CREATE PROCEDURE snowflake_id_internal.fill_table(t snowflake_id_internal.attempt_table) LANGUAGE plpgsql AS $$
DECLARE
    path pg_catalog.text := pg_catalog.current_setting('search_path');
    progress snowflake_id_internal.fill_progress;
BEGIN
    LOOP
        progress := snowflake_id_internal.fill_batch(t, progress, path);
        COMMIT;
        EXIT WHEN progress.is_done;
        PERFORM pg_catalog.pg_sleep_for((progress.wait).pause);
    END LOOP;
    CALL snowflake_id_internal.run_on_table(t, 'SHARE UPDATE EXCLUSIVE', 'mark_filled');
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.fill_table IS
    'copy a table''s narrow columns into their twins, in short transactions';
