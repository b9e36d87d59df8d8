
-- The procedures that the script calls, in the order in which it calls them.
--
-- They commit between two tries, so that no snapshot or lock of theirs is held during a wait: the session that they
-- wait for may be waiting for just that. A procedure that commits cannot have a SET clause. So these run under the
-- user's search_path, qualify every name, use no operator, and leave all else to functions.

CREATE PROCEDURE snowflake_id_internal.run_step(
    rels regclass[], mode snowflake_id_internal.lock_mode, precondition text, statements text[])
    LANGUAGE plpgsql AS $$
DECLARE
    w snowflake_id_internal.wait := snowflake_id_internal.begin_wait(rels);
BEGIN
    LOOP
        w := snowflake_id_internal.try_locked(w, mode, precondition, statements);
        EXIT WHEN w.is_over;
        COMMIT;
        PERFORM pg_catalog.pg_sleep_for(w.pause);
    END LOOP;
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.run_step IS 'lock some relations in short waits, and run some statements';

-- The table goes by its OID, and `func` writes its DDL under the lock. So a rename while we wait does no harm.
CREATE PROCEDURE snowflake_id_internal.run_on_table(
    t snowflake_id_internal.attempt_table, mode snowflake_id_internal.lock_mode, func text)
    LANGUAGE plpgsql AS $$
BEGIN
    CALL snowflake_id_internal.run_step(ARRAY[t.rel], mode, NULL, ARRAY[pg_catalog.format(
        'SELECT %I(%L)', func, (t.key_table::pg_catalog.oid, t.rel::pg_catalog.oid, t.nums))]);
    COMMIT;
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.run_on_table IS 'lock a table, call one of our functions on it, and commit';

CREATE PROCEDURE snowflake_id_internal.check_step(precondition text) LANGUAGE plpgsql AS $$
BEGIN
    CALL snowflake_id_internal.run_step('{}', 'SHARE UPDATE EXCLUSIVE', precondition, '{}');
    COMMIT;
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.check_step IS 'fail unless a step''s precondition holds';

CREATE FUNCTION snowflake_id_internal.tables_of_attempt(tbl regclass) RETURNS snowflake_id_internal.attempt_table[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT attempt_tables(chosen_key(tbl, NULL))
$$;
COMMENT ON FUNCTION snowflake_id_internal.tables_of_attempt IS
    'the tables that adopting a table''s primary key online widens';

CREATE PROCEDURE snowflake_id_internal.fill_twins(tbl regclass, precondition text) LANGUAGE plpgsql AS $$
DECLARE
    t snowflake_id_internal.attempt_table;
BEGIN
    CALL snowflake_id_internal.check_step(precondition);
    FOREACH t IN ARRAY snowflake_id_internal.tables_of_attempt(tbl) LOOP
        IF NOT snowflake_id_internal.is_filled(t) THEN
            CALL snowflake_id_internal.fill_table(t);
        END IF;
    END LOOP;
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.fill_twins IS 'fill all twins of the attempt on a table''s key';

CREATE FUNCTION snowflake_id_internal.drop_placeholder(rel regclass, twin name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    PERFORM run_statements(ARRAY(
        SELECT format('DROP SEQUENCE %s', oid::regclass) FROM pg_class WHERE relname = twin AND relkind = 'S'));
    RAISE NOTICE 'building an index on %', rel USING
        HINT = 'If that has to wait, pg_stat_progress_create_index.current_locker_pid says for which process.';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_placeholder IS 'let a twin index be built';

-- CREATE INDEX CONCURRENTLY waits for older transactions in silence. So we wait for them first, with notices.
CREATE PROCEDURE snowflake_id_internal.before_index(rel regclass, twin name, precondition text) LANGUAGE plpgsql AS $$
BEGIN
    CALL snowflake_id_internal.run_step(ARRAY[rel], 'SHARE UPDATE EXCLUSIVE', precondition, '{}');
    CALL snowflake_id_internal.wait_for_snapshots(on_standbys_too => false);
    CALL snowflake_id_internal.wait_for_writers(rel);
    CALL snowflake_id_internal.run_step(ARRAY[rel], 'SHARE UPDATE EXCLUSIVE', NULL, ARRAY[
        pg_catalog.format('SELECT drop_placeholder(%L, %L)', rel::pg_catalog.oid, twin)]);
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.before_index IS
    'let the next step build a twin index, if the attempt can go on';

CREATE FUNCTION snowflake_id_internal.analyze_ddl(t snowflake_id_internal.attempt_table, path text) RETURNS text[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY[under_path(path, format('ANALYZE %s', t.rel))]
$$;
COMMENT ON FUNCTION snowflake_id_internal.analyze_ddl IS 'the statements that give a table''s twins their statistics';

CREATE PROCEDURE snowflake_id_internal.swap_twins(tbl regclass, rels regclass[], precondition text, statements text[])
    LANGUAGE plpgsql AS $$
DECLARE
    path pg_catalog.text := pg_catalog.current_setting('search_path');
    tables snowflake_id_internal.attempt_table[];
    t snowflake_id_internal.attempt_table;
BEGIN
    CALL snowflake_id_internal.check_step(precondition);
    tables := snowflake_id_internal.tables_of_attempt(tbl);
    FOREACH t IN ARRAY tables LOOP
        CALL snowflake_id_internal.run_step(
            ARRAY[t.rel], 'SHARE UPDATE EXCLUSIVE', NULL, snowflake_id_internal.analyze_ddl(t, path));
        COMMIT;
    END LOOP;
    CALL snowflake_id_internal.wait_for_snapshots(on_standbys_too => true);

    FOREACH t IN ARRAY tables LOOP
        CALL snowflake_id_internal.prove_twins(t);
        -- A row was written past our trigger. No other can be from now on, since the proof holds for new rows.
        IF NOT snowflake_id_internal.is_filled(t) THEN
            CALL snowflake_id_internal.fill_table(t);
            CALL snowflake_id_internal.wait_for_snapshots(on_standbys_too => true);
            CALL snowflake_id_internal.prove_twins(t);
        END IF;
    END LOOP;
    precondition := snowflake_id_internal.with_proofs(precondition, tables);
    CALL snowflake_id_internal.run_step(rels, 'ACCESS EXCLUSIVE', precondition, statements);
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.swap_twins IS 'prove that an attempt''s twins are right, and swap them';

CREATE FUNCTION snowflake_id_internal.validate_ddl(rel regclass, label name, path text) RETURNS text[]
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    comment text := (
        SELECT obj_description(oid, 'pg_constraint') FROM pg_constraint WHERE conrelid = rel AND conname = label);
BEGIN
    IF starts_with(comment, validation_mark()) IS NOT TRUE THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY[
        under_path(path, format('ALTER TABLE %s VALIDATE CONSTRAINT %I', rel, label)),
        format('COMMENT ON CONSTRAINT %I ON %s IS %L', label, rel, substr(comment, length(validation_mark()) + 1))];
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.validate_ddl IS
    'the statements that validate a constraint and restore its comment, if the swap has added it';

CREATE PROCEDURE snowflake_id_internal.validate(rel regclass, label name) LANGUAGE plpgsql AS $$
BEGIN
    CALL snowflake_id_internal.run_step(ARRAY[rel], 'SHARE UPDATE EXCLUSIVE', NULL,
        snowflake_id_internal.validate_ddl(rel, label, pg_catalog.current_setting('search_path')));
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.validate IS 'validate a constraint that the swap has added';
