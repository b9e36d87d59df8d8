
-- The public functions that move keys to snowflake_next(), and the steps that they share. They differ
-- only in how they choose the keys. Their DDL runs as the caller.
--
-- JIT is off because compiling a catalog query takes longer than running it.

-- Every check of adoption and of the survey is made here. `key_table` is NULL for a finding that concerns
-- all the keys. For `together`, see value_findings. With `again`, only the keys' and the narrow columns'
-- own tables are read, and only for obstacles. The last two settings make constants read back exactly.
CREATE FUNCTION snowflake_id_internal.findings(keys snowflake_id_internal.key[], dry_run boolean, together boolean, again boolean, online boolean)
    RETURNS TABLE (key_table regclass, is_obstacle boolean, message text) LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO' AS $$
#variable_conflict use_column
DECLARE
    reach snowflake_id_internal.reached_column[] := snowflake_id_internal.reached_columns(keys);
BEGIN
    RETURN QUERY SELECT DISTINCT key_table, is_obstacle, problem || ', so ' || remedy FROM (
        SELECT true, * FROM snowflake_id_internal.key_obstacles(keys)
        UNION ALL SELECT true, * FROM snowflake_id_internal.column_obstacles(reach)
        UNION ALL SELECT true, * FROM snowflake_id_internal.view_obstacles(reach)
        UNION ALL SELECT true, key_table, format('an online adoption of %s is unfinished', key_table),
                         'finish it with snowflake_adoption_script, or remove it with undo => true'
                  FROM unnest(reach) WHERE NOT online AND EXISTS (
                      SELECT FROM pg_attribute WHERE attrelid = rel AND attname = snowflake_id_internal.twin_name(label))
        UNION ALL SELECT true, * FROM snowflake_id_internal.hypertable_obstacles(reach) WHERE NOT again
        UNION ALL SELECT false, * FROM snowflake_id_internal.column_risks(reach) WHERE NOT again
        UNION ALL SELECT false, * FROM snowflake_id_internal.code_risks(keys, reach) WHERE NOT again
        UNION ALL SELECT is_obstacle, tbl, problem, remedy
                  FROM (SELECT k, tbl FROM unnest(keys) k WHERE kind = 'generator' AND NOT again OFFSET 0) generators,
                  snowflake_id_internal.generator_findings(k)
        UNION ALL SELECT is_obstacle, key_table, problem, remedy FROM snowflake_id_internal.value_findings(keys,
                      ARRAY(SELECT r FROM unnest(reach) r WHERE NOT again OR narrow OR rel = r.key_table), dry_run, together)
    ) found(is_obstacle, key_table, problem, remedy) WHERE is_obstacle OR NOT again;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.findings(snowflake_id_internal.key[], boolean, boolean, boolean, boolean) IS
    'all obstacles and risks of adopting some keys, each as a sentence';

CREATE FUNCTION snowflake_id_internal.findings(
    keys snowflake_id_internal.key[], purpose snowflake_id_internal.check_purpose)
    RETURNS TABLE (key_table regclass, is_obstacle boolean, message text)
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT * FROM findings(keys, dry_run => purpose IN ('survey', 'dry run', 'script'), together => purpose <> 'survey',
                           again => purpose = 'recheck', online => purpose = 'script')
$$;
COMMENT ON FUNCTION snowflake_id_internal.findings(snowflake_id_internal.key[], snowflake_id_internal.check_purpose) IS
    'all obstacles and risks of adopting some keys, each as a sentence';

CREATE FUNCTION snowflake_id_internal.report(subject text, risks text[], obstacles text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    risk text;
BEGIN
    FOR risk IN SELECT DISTINCT unnest(risks) ORDER BY 1 LOOP
        RAISE WARNING '%', risk;
    END LOOP;
    IF cardinality(obstacles) > 0 THEN
        RAISE object_not_in_prerequisite_state USING MESSAGE = format('cannot adopt %s: %s', subject,
                (SELECT string_agg(DISTINCT it, '; ' ORDER BY it) FROM unnest(obstacles) it)),
            HINT = 'Nothing was changed.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.report(text, text[], text[]) IS 'warn of each risk, and fail if there is an obstacle';

CREATE FUNCTION snowflake_id_internal.fingerprint(code text) RETURNS text IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT to_hex(hashtextextended(code COLLATE "C", 0))
$$;
COMMENT ON FUNCTION snowflake_id_internal.fingerprint(text) IS 'a short hash of a text';

-- The precondition of DDL that was written before its locks were taken. `stage` is 'adopt', or for an
-- online adoption 'prepare' or 'swap'.
CREATE FUNCTION snowflake_id_internal.check_again(tbls regclass[], cols name[], stage text, ddl_fingerprint text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    keys snowflake_id_internal.key[] := ARRAY(SELECT snowflake_id_internal.key_of(tbl, col) FROM unnest(tbls, cols) AS k(tbl, col));
    reach snowflake_id_internal.reached_column[] := snowflake_id_internal.reached_columns(keys);
BEGIN
    IF ddl_fingerprint <> snowflake_id_internal.fingerprint(ARRAY(SELECT snowflake_id_internal.adopt_ddl(keys, stage <> 'adopt'))::text) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt %s: something has changed since this DDL was written', tbls),
            HINT = 'Nothing was changed. Call the function again.';
    ELSIF stage = 'swap' AND EXISTS (SELECT FROM snowflake_id_internal.preparing_steps(snowflake_id_internal.distinct_columns(reach), NULL)) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt %s: an earlier step of the script has not finished', tbls),
            HINT = 'Nothing was changed. Call snowflake_adoption_script again for the steps that remain.';
    ELSIF stage <> 'prepare' THEN
        PERFORM snowflake_id_internal.report(tbls::text, NULL,
            ARRAY(SELECT message FROM snowflake_id_internal.findings(keys, dry_run => false, together => true, again => true, online => stage = 'swap'))
            || ARRAY(SELECT snowflake_id_internal.online_obstacles(reach) WHERE stage = 'swap'));
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.check_again(regclass[], name[], text, text) IS
    'fail unless an adoption''s DDL would still be the same, and its tables still have no obstacle';

CREATE FUNCTION snowflake_id_internal.precondition(keys snowflake_id_internal.key[], stage text, ddl text[]) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT snowflake_id_internal.check_again(%L, %L, %L, %L)',
                  array_agg(tbl), array_agg(col), stage, snowflake_id_internal.fingerprint(ddl::text)) FROM unnest(keys)
$$;
COMMENT ON FUNCTION snowflake_id_internal.precondition(snowflake_id_internal.key[], text, text[]) IS 'the call of check_again for some DDL';

-- `subject` names what is adopted, for messages. If `nsp` is given, a risk is a reason to refuse too.
CREATE FUNCTION snowflake_id_internal.adopt(keys snowflake_id_internal.key[], subject text, dry_run boolean, nsp regnamespace)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    columns snowflake_id_internal.key_column[];
    risks text[];
    obstacles text[];
    rewritten text;
    ddl text[];
    recompiling text[];
BEGIN
    IF NOT dry_run THEN
        PERFORM snowflake_id_internal.require_read_committed('adopt ' || subject);
    END IF;
    -- Another session may change the tables, or adopt them, before we have our locks.
    FOR attempt IN 1..3 LOOP
        BEGIN
            keys := snowflake_id_internal.unfinished_keys(ARRAY(SELECT snowflake_id_internal.key_of(tbl, col) FROM unnest(keys)));
            IF cardinality(keys) = 0 THEN
                RETURN;
            END IF;
            columns := snowflake_id_internal.distinct_columns(snowflake_id_internal.reached_columns(keys));

            -- Step 1: look for obstacles and risks. A refusal is raised after the loop, since it is final.
            SELECT array_agg(message) FILTER (WHERE NOT is_obstacle), array_agg(message) FILTER (WHERE is_obstacle)
            INTO risks, obstacles FROM snowflake_id_internal.findings(keys, dry_run, together => true, again => false, online => false);
            EXIT WHEN obstacles IS NOT NULL OR nsp IS NOT NULL AND risks IS NOT NULL;
            PERFORM snowflake_id_internal.report(subject, risks, NULL);
            SELECT string_agg(DISTINCT rel::text, ', ') INTO rewritten
            FROM unnest(columns) JOIN pg_class ON oid = rel WHERE narrow AND relkind = 'r';
            IF rewritten IS NOT NULL THEN
                RAISE NOTICE 'these tables will be rewritten under an exclusive lock: %', rewritten;
            END IF;

            -- Step 2: write the DDL. The error releases the locks that printing a view has taken.
            BEGIN
                ddl := ARRAY(SELECT snowflake_id_internal.adopt_ddl(keys, online => false));
                recompiling := ARRAY(SELECT snowflake_id_internal.recompile_ddl(columns));
                RAISE SQLSTATE 'SF000';
            EXCEPTION WHEN SQLSTATE 'SF000' THEN
            END;

            -- Step 3: take the locks, and run it. The check is an ordinary statement here, because step 1
            -- has just made it without the locks.
            IF NOT dry_run THEN
                CALL snowflake_id_internal.run_locked(snowflake_id_internal.changed_relations(keys), 'ACCESS EXCLUSIVE', NULL,
                                  VARIADIC snowflake_id_internal.precondition(keys, 'adopt', ddl) || ddl || recompiling);
            END IF;
            RETURN QUERY SELECT unnest(ddl || recompiling) || ';';
            RETURN;
        -- The check under the locks failed, or a view or sequence was dropped while we were reading it.
        EXCEPTION WHEN object_not_in_prerequisite_state OR internal_error OR undefined_table THEN
            IF attempt = 3 THEN
                RAISE;
            END IF;
        END;
    END LOOP;

    PERFORM snowflake_id_internal.report(subject, risks, obstacles);
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('cannot adopt %s, because some of its tables have risks', subject),
        DETAIL = format('One is that %s.', risks[1]),
        HINT = format('Nothing was changed. To adopt them all in spite of that, run: SELECT snowflake_adopt_tables('
                      'array_agg(tbl)) FROM snowflake_survey(%L) WHERE col IS NOT NULL', nsp);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt(snowflake_id_internal.key[], text, boolean, regnamespace) IS
    'check, lock and move some keys, and return the DDL';

CREATE FUNCTION snowflake_id_internal.adopt_primary_keys(
    tbls regclass[], subject text, dry_run boolean, nsp regnamespace)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    candidate record;
    keys snowflake_id_internal.key[];
BEGIN
    FOR candidate IN SELECT * FROM snowflake_id_internal.table_keys(tbls) LOOP
        IF candidate.why_left IS NULL THEN
            keys := keys || candidate.key;
        ELSE
            RAISE NOTICE 'skipping table %: %', candidate.rel, candidate.why_left;
        END IF;
    END LOOP;
    RETURN QUERY SELECT snowflake_id_internal.adopt(keys, subject, dry_run, nsp);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_primary_keys(regclass[], text, boolean, regnamespace) IS
    'adopt the serial and identity primary keys of some tables, and name each table that is skipped';

CREATE FUNCTION snowflake_adopt(tbl regclass, col name DEFAULT NULL, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    key snowflake_id_internal.key;
BEGIN
    IF tbl IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl and dry_run cannot be NULL';
    END IF;
    key := snowflake_id_internal.chosen_key(tbl, col);
    RETURN QUERY SELECT snowflake_id_internal.adopt(ARRAY[key], format('column %I of table %s', key.col, tbl), dry_run, NULL);
END
$$;
COMMENT ON FUNCTION snowflake_adopt(regclass, name, boolean) IS
    'move a column from a sequence or another generator to snowflake_next(), and return the DDL';

CREATE FUNCTION snowflake_adopt_tables(tbls regclass[], dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    not_a_table regclass;
BEGIN
    IF dry_run IS NULL OR EXISTS (SELECT FROM unnest(tbls) rel WHERE rel IS NULL) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'dry_run and the elements of tbls cannot be NULL';
    END IF;
    SELECT rel INTO not_a_table FROM unnest(tbls) rel
    WHERE (SELECT relkind IN ('r', 'p', 'f') FROM pg_class WHERE oid = rel) IS NOT TRUE LIMIT 1;
    IF FOUND THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', not_a_table);
    END IF;
    RETURN QUERY SELECT snowflake_id_internal.adopt_primary_keys(tbls, 'these tables', dry_run, NULL);
END
$$;
COMMENT ON FUNCTION snowflake_adopt_tables(regclass[], boolean) IS
    'move the serial or identity primary keys of some tables to snowflake_next(), and return the DDL';

CREATE FUNCTION snowflake_adopt_schema(schema regnamespace, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF schema IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'schema and dry_run cannot be NULL';
    END IF;
    RETURN QUERY SELECT snowflake_id_internal.adopt_primary_keys(
        snowflake_id_internal.schema_tables(schema), format('schema %s', schema), dry_run, schema);
END
$$;
COMMENT ON FUNCTION snowflake_adopt_schema(regnamespace, boolean) IS
    'move every serial or identity primary key of a schema to snowflake_next(), unless one has a risk';
