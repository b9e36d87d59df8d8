
-- The public functions that move keys to snowflake_next(), and the steps that they share. They differ
-- only in how they choose the keys. Their DDL runs as the caller.
--
-- JIT is off because compiling a catalog query takes longer than running it.

-- Every check of adoption and of the survey is made here. An obstacle makes adoption refuse, and a risk
-- is something that may break afterwards. `key_table` is NULL for a finding that concerns all the keys.
-- For `together`, see value_findings. The last two settings make constants read back exactly.
CREATE FUNCTION snowflake_id_internal.findings(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[],
    dry_run boolean, together boolean)
    RETURNS TABLE (key_table regclass, is_obstacle boolean, message text) LANGUAGE sql
    SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO' AS $$
    SELECT DISTINCT key_table, is_obstacle, problem || ', so ' || remedy FROM (
        SELECT true, * FROM snowflake_id_internal.key_obstacles(keys)
        UNION ALL SELECT true, * FROM snowflake_id_internal.column_obstacles(reach)
        UNION ALL SELECT true, * FROM snowflake_id_internal.view_obstacles(reach)
        UNION ALL SELECT false, * FROM snowflake_id_internal.column_risks(reach)
        UNION ALL SELECT false, * FROM snowflake_id_internal.code_risks(keys, reach)
        UNION ALL SELECT is_obstacle, key_table, problem, remedy
                  FROM snowflake_id_internal.value_findings(keys, reach, dry_run, together)
    ) found(is_obstacle, key_table, problem, remedy)
$$;
COMMENT ON FUNCTION snowflake_id_internal.findings(
    snowflake_id_internal.key[], snowflake_id_internal.reached_column[], boolean, boolean) IS
    'all obstacles and risks of adopting some keys, each as a sentence';

-- `subject` names what is adopted, for messages. The last two settings make the constants in a view's
-- text read back exactly.
CREATE FUNCTION snowflake_id_internal.adopt(
    keys snowflake_id_internal.key[], subject text, dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO' AS $$
DECLARE
    reach snowflake_id_internal.reached_column[];
    columns snowflake_id_internal.key_column[];
    risks text[];
    risk text;
    listed text;
    statements text[];
    statement text;
BEGIN
    -- Step 1: take the locks. Then read the keys again, since another adoption may have come first.
    IF NOT dry_run THEN
        PERFORM snowflake_id_internal.require_read_committed('adopt ' || subject);
        PERFORM snowflake_id_internal.lock_all(keys);

        SELECT string_agg(format('%s.%I', was.tbl, was.col), ', ')
                   FILTER (WHERE (now.kind IN (was.kind, 'adopted')) IS NOT TRUE),
               snowflake_id_internal.unfinished_keys(array_agg(now))
        INTO listed, keys FROM unnest(keys) was, snowflake_id_internal.key_of(was.tbl, was.col) now;
        IF listed IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('could not adopt %s: %s changed meanwhile', subject, listed),
                HINT = 'Nothing was changed. Try again.';
        ELSIF cardinality(keys) = 0 THEN
            RETURN;
        END IF;
    END IF;
    reach := snowflake_id_internal.reached_columns(keys);
    columns := snowflake_id_internal.distinct_columns(reach);

    -- Step 2: warn of each risk, and refuse if there is any obstacle.
    SELECT array_agg(DISTINCT message ORDER BY message) FILTER (WHERE NOT is_obstacle),
           string_agg(DISTINCT message, '; ' ORDER BY message) FILTER (WHERE is_obstacle)
    INTO risks, listed FROM snowflake_id_internal.findings(keys, reach, dry_run, together => true);
    FOREACH risk IN ARRAY coalesce(risks, '{}') LOOP
        RAISE WARNING '%', risk;
    END LOOP;
    IF listed IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt %s: %s', subject, listed),
            HINT = 'Nothing was changed. snowflake_survey lists the obstacles table by table.';
    END IF;

    -- Step 3: say what widening will affect.
    SELECT string_agg(format('%I on %s', label, rel), ', ' ORDER BY rel::text, label) INTO listed
    FROM snowflake_id_internal.key_triggers(columns);
    IF listed IS NOT NULL THEN
        RAISE NOTICE 'these triggers are on widened tables: %', listed
            USING HINT = 'Check that their functions put no key into an integer variable or column.';
    END IF;
    SELECT string_agg(DISTINCT rel::text, ', ') INTO listed
    FROM unnest(columns) JOIN pg_class ON oid = rel WHERE narrow AND relkind = 'r';
    IF listed IS NOT NULL THEN
        RAISE NOTICE 'these tables will be rewritten under an exclusive lock: %', listed;
    END IF;

    -- Step 4: write the DDL, and run it.
    statements := ARRAY(
        SELECT snowflake_id_internal.adopt_ddl(keys, columns, snowflake_id_internal.key_views(columns)));
    IF NOT dry_run THEN
        BEGIN
            FOREACH statement IN ARRAY statements LOOP
                EXECUTE statement;
            END LOOP;
        -- The catalog does not show that a view or index calls a function that takes no bigint.
        EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
            RAISE USING ERRCODE = SQLSTATE,
                MESSAGE = format('cannot adopt %s: %s failed: %s',
                                 subject, split_part(statement, chr(10), 1), SQLERRM),
                HINT = 'Nothing was changed. Make it work with a bigint, and try again.';
        END;
    END IF;
    RETURN QUERY SELECT unnest(statements) || ';';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt(snowflake_id_internal.key[], text, boolean) IS
    'lock, check and move some keys, and return the DDL';

CREATE FUNCTION snowflake_id_internal.adopt_primary_keys(tbls regclass[], subject text, dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    candidate record;
    keys snowflake_id_internal.key[];
BEGIN
    FOR candidate IN SELECT * FROM snowflake_id_internal.table_keys(tbls) LOOP
        IF candidate.why_left IS NULL THEN
            keys := keys || candidate.key;
        ELSE
            RAISE NOTICE 'leaving table %: %', candidate.rel, candidate.why_left;
        END IF;
    END LOOP;
    IF keys IS NOT NULL THEN
        RETURN QUERY SELECT snowflake_id_internal.adopt(keys, subject, dry_run);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_primary_keys(regclass[], text, boolean) IS
    'adopt the serial and identity primary keys of some tables, and name each table that is left';

CREATE FUNCTION snowflake_adopt(tbl regclass, col name DEFAULT NULL, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    key snowflake_id_internal.key;
    subject text;
BEGIN
    IF tbl IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl and dry_run cannot be NULL';
    END IF;
    PERFORM snowflake_id_internal.require_own_table(tbl);
    key := snowflake_id_internal.key_of(tbl, snowflake_id_internal.key_name(tbl, col));
    subject := format('column %I of table %s', key.col, tbl);

    IF cardinality(snowflake_id_internal.unfinished_keys(ARRAY[key])) = 0 THEN
        RETURN;
    ELSIF key.kind = 'inherited' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = subject || ' is inherited', HINT = 'Adopt it in the topmost parent table.';
    ELSIF key.kind = 'other' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = subject || ' is neither serial nor identity, nor an integer that a function fills';
    END IF;
    RETURN QUERY SELECT snowflake_id_internal.adopt(ARRAY[key], subject, dry_run);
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
    RETURN QUERY SELECT snowflake_id_internal.adopt_primary_keys(tbls, 'these tables', dry_run);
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
        snowflake_id_internal.schema_tables(schema), format('schema %s', schema), dry_run);
END
$$;
COMMENT ON FUNCTION snowflake_adopt_schema(regnamespace, boolean) IS
    'move every serial or identity primary key of a schema to snowflake_next(), and return the DDL';
