
-- Running the trial and the control for each rule of a table, and saying what their results mean.

-- `source` is a query for rows. The ID columns of each row get `base` and values above it, `gap` apart.
-- They keep their order, their ties and their NULLs, so that a rule such as `parent_id < id` still
-- holds. In `base`, %s stands for their old values.
CREATE FUNCTION snowflake_id_internal.try_rule(
    rel regclass, test text, source text, names name[], ids name[], base text, gap bigint,
    OUT passed bigint, OUT failed bigint, OUT error text, OUT error_code text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    old text := (SELECT string_agg(format('s.%I::bigint', it), ', ') FROM unnest(ids) it);
    changed text;
    counts bigint[];
BEGIN
    -- Build a select list that replaces the ID columns, as bigint, and passes the others through.
    SELECT string_agg(CASE WHEN attname <> ALL (ids) THEN quote_ident(attname) ELSE format(
        'CAST(CASE WHEN %1$I IS NOT NULL THEN %2$s + %3$s *
             (SELECT count(*) FROM unnest(ARRAY[%4$s]) v WHERE v < s.%1$I::bigint) END AS %5$s) AS %1$I',
        attname, format(base, old), gap, old,
        CASE WHEN attlen IN (2, 4) THEN 'bigint' ELSE format_type(atttypid, atttypmod) END) END, ', ')
    INTO changed FROM pg_attribute WHERE attrelid = rel AND attname = ANY (names);

    counts := query_as_owner(rel, format(
        'SELECT ARRAY[count(*) FILTER (WHERE fits), count(*) FILTER (WHERE NOT fits)]
         FROM (SELECT %s FROM (SELECT %s FROM (%s) s WHERE num_nonnulls(%s) > 0 OFFSET 0) t) r(fits)',
        test, changed, source, old));
    passed := counts[1];
    failed := counts[2];
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    -- This does not catch a cancel.
    WHEN OTHERS OR assert_failure THEN
        error := SQLERRM;
        error_code := SQLSTATE;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.try_rule IS
    'how many rows of a query pass and fail a rule once their IDs are replaced, or the error';

CREATE FUNCTION snowflake_id_internal.is_retired(rel regclass, col name) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    root regclass := pg_partition_root(rel);
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_partition_ancestors(rel) JOIN pg_partitioned_table ON partrelid = relid
        WHERE relid <> rel AND partstrat = 'r'
    ) OR NOT can_read_as_owner(root) THEN
        RETURN false;
    END IF;
    RETURN query_as_owner(root, format(
        'SELECT (SELECT max(%1$I)::bigint FROM %2$s) < max(%1$I)::bigint FROM %3$s',
        col, rel, root))::boolean IS TRUE;
EXCEPTION WHEN insufficient_privilege THEN
    RETURN false;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_retired IS
    'whether a table is a range partition, such as last year''s, that no longer gets the newest IDs';

CREATE TYPE snowflake_id_internal.trial_rows AS ENUM (
    'single',   -- One row that has nothing but the ID.
    'sampled',  -- Some of the table's own rows.
    'made up'   -- Combinations of likely values.
);
COMMENT ON TYPE snowflake_id_internal.trial_rows IS 'over which rows a rule is tried';
GRANT USAGE ON TYPE snowflake_id_internal.trial_rows TO PUBLIC;

-- Returns no row if the rule has nothing against new IDs, and otherwise one obstacle or one risk.
CREATE FUNCTION snowflake_id_internal.judge_rule(
    rel regclass, rule snowflake_id_internal.row_rule, names name[], ids name[], new_id bigint)
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    kinds trial_rows[];
    kind trial_rows;
    source text;
    old_generator text;
    trial record;
    control record;
    some_inserts_work boolean;
    untried_because text;
BEGIN
    -- A condition on nothing but the ID needs no real rows. For any other rule, use the table's own rows if they give
    -- an answer.
    IF rule.is_condition AND cardinality(names) = 1 THEN
        kinds := '{single}';
    ELSIF can_read_as_owner(rel) THEN
        kinds := '{sampled, made up}';
    ELSE
        kinds := '{made up}';
    END IF;

    FOREACH kind IN ARRAY kinds LOOP
        CASE kind
            WHEN 'single' THEN
                source := format('SELECT 1 AS %I', names[1]);
                old_generator := '%s';
            WHEN 'sampled' THEN
                source := sampled_rows(rel, names, ids);
                old_generator := 'max(greatest(%s)) OVER () + 1';
            WHEN 'made up' THEN
                source := query_as_owner(rel, format(
                    'SELECT snowflake_id_internal.made_up_rows(%L, %L, %L)', rel::oid, names, rule.test));
                old_generator := 'greatest(%s) + 1';
        END CASE;

        -- Step 1: the trial. If it raises an error, `passed` and `failed` are NULL.
        trial := try_rule(rel, rule.test, source, names, ids, base => new_id::text, gap => 1::bigint << 32);
        CONTINUE WHEN trial.passed + trial.failed = 0;
        IF trial.failed = 0 THEN
            RETURN;
        ELSIF trial.error_code = '25006' THEN
            -- The rule writes, and the caller's transaction is read-only.
            untried_because := trial.error;
            EXIT;
        END IF;

        -- Step 2: the control.
        control := try_rule(rel, rule.test, source, names, ids, base => old_generator, gap => 1::bigint);
        untried_because := control.error;
        IF kind = 'single' THEN
            -- The value 1 need not pass. But if both runs miss the same object or privilege, as a function does that
            -- relies on the user's search_path, the ID is not the cause.
            CONTINUE WHEN control.error = trial.error AND starts_with(trial.error_code, '42');
        ELSIF control.error IS NOT NULL THEN
            CONTINUE;
        ELSIF trial.failed <= control.failed THEN
            RETURN;
        END IF;

        -- Step 3: the rule is against new IDs. That is only a risk if some inserts would still work.
        some_inserts_work := (trial.passed > 0) IS TRUE;
        IF NOT some_inserts_work AND kind = 'sampled' THEN
            some_inserts_work := is_retired(rel, ids[1]);
        END IF;
        IF some_inserts_work THEN
            RETURN QUERY SELECT false, format('%s a new ID in some rows', rule.title),
                'check that the application inserts no such row';
        ELSE
            RETURN QUERY SELECT true, format('%s the new ID %s%s', rule.title, new_id, ' (' || trial.error || ')'),
                rule.remedy;
        END IF;
        RETURN;
    END LOOP;

    IF untried_because IS NOT NULL THEN
        RETURN QUERY SELECT false, format('it is not known whether %s a new ID (%s)', rule.title, untried_because),
            'check that yourself';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.judge_rule IS
    'the obstacle or risk that one rule of a table is for new IDs, if any';

-- `labels` is the table's columns that will hold new IDs.
CREATE FUNCTION snowflake_id_internal.judge_table(rel regclass, labels name[], new_id bigint)
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    table_owner regrole := (SELECT relowner FROM pg_class WHERE oid = rel);
    rules row_rule[];
    rule row_rule;
    its_tokens text[];
    names name[];
    ids name[];
BEGIN
    IF NOT pg_has_role(table_owner::oid, 'USAGE') THEN
        RETURN QUERY SELECT false,
            format('the checks of table %s were not tried because it belongs to role %s', rel, table_owner),
            'run the survey as a role that has its rights';
        RETURN;
    END IF;

    rules := query_as_owner(rel, format('SELECT ARRAY(SELECT snowflake_id_internal.row_rules(%L))', rel::oid));
    FOREACH rule IN ARRAY rules LOOP
        its_tokens := tokens(rule.test);
        SELECT array_agg(attname), array_agg(attname) FILTER (WHERE attname = ANY (labels)) INTO names, ids
        FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND quote_ident(attname) = ANY (its_tokens);
        IF ids IS NOT NULL THEN
            RETURN QUERY SELECT * FROM judge_rule(rel, rule, names, ids, new_id);
        END IF;
    END LOOP;
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS OR assert_failure THEN
        RETURN QUERY SELECT false, format('the checks of table %s could not be tried (%s)', rel, SQLERRM),
            'check yourself that they accept new IDs';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.judge_table IS
    'the obstacles and risks that a table''s rules are for new IDs in some of its columns';
