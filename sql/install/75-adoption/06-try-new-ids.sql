
-- Trying whether tables would accept new IDs. The entry point is value_findings, at the end.
--
-- A *rule* here has nothing to do with CREATE RULE. It is anything that an insert evaluates: a check
-- constraint, the partition bounds, an index expression, a generated column or a domain.
--
-- Each rule is evaluated over some rows twice. The *trial* has new IDs put in, and the *control* has the
-- values that the old generator would give next. A rule that passes only the control is against new IDs.
-- That is an obstacle, or only a risk if some rows still pass; 01-choose-keys.sql explains both words. A
-- rule that fails both times, such as `slug = 'p' || id`, ties another column to the key and has nothing
-- against new IDs.
--
-- Rules call functions that the table's owner wrote. So whatever reads a table or evaluates a rule
-- goes through query_as_owner, which also rolls it back. We write nothing ourselves, so trials work in
-- a read-only transaction.

CREATE FUNCTION snowflake_id_internal.tokens(code text) RETURNS text[]
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT token[1] FROM regexp_matches(
        code, '"(?:[^"]|"")*"|''(?:[^'']|'''')*''|[[:alnum:]_.]+|.', 'g') token);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.tokens(text) IS
    'an expression as PostgreSQL prints it, cut into names, constants and single characters';

CREATE FUNCTION snowflake_id_internal.replace_columns(code text, labels name[], replacements text[]) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT string_agg(coalesce(replacement, token), '' ORDER BY n)
    FROM snowflake_id_internal.tokens(code) words CROSS JOIN unnest(words) WITH ORDINALITY AS t(token, n)
    LEFT JOIN unnest(labels, replacements) AS r(label, replacement) ON quote_ident(label) = token
        -- A function, a type or a field of EXTRACT can have the same name as a column.
        AND (words[n + 1] = '(' OR words[n - 1] = ':' OR words[n - 2] = 'EXTRACT') IS NOT TRUE
$$;
COMMENT ON FUNCTION snowflake_id_internal.replace_columns(text, name[], text[]) IS
    'an expression as PostgreSQL prints it, with something else in place of some columns';

-- This reads only the catalog, so it is safe on any role's table.
CREATE FUNCTION snowflake_id_internal.may_have_rules(rel regclass, num smallint) RETURNS boolean
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_constraint
        WHERE conrelid = rel AND contype = 'c'
          AND (num = ANY (conkey) OR pg_partition_root(rel) IS NOT NULL)
        UNION ALL
        SELECT FROM pg_partitioned_table WHERE partrelid = rel AND partstrat <> 'h'
        UNION ALL
        SELECT FROM pg_index WHERE indrelid = rel AND num_nonnulls(indexprs, indpred) > 0
        UNION ALL
        SELECT FROM pg_attribute
        WHERE attrelid = rel AND (attgenerated <> ''
            OR attnum = num AND (SELECT typtype = 'd' FROM pg_type WHERE oid = atttypid)));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.may_have_rules(regclass, smallint) IS
    'false if an insert into a table surely evaluates nothing that depends on a column';

-- Call this through query_as_owner: printing a partition's bound evaluates parts of the partition key.
-- `title` starts a sentence that ends in "the new ID". `is_condition` is true for check constraints and
-- partition bounds, which refuse a row by being false. The other rules refuse it by raising an error.
CREATE FUNCTION snowflake_id_internal.row_rules(rel regclass)
    RETURNS TABLE (title text, test text, is_condition boolean)
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
BEGIN
    -- `rules` has the check constraints, the partitions' bounds, the indexes, and the generated and
    -- domain columns. The result rewrites each test so that it needs only ordinary columns.
    RETURN QUERY
    WITH rules(title, test, is_condition) AS MATERIALIZED (
        SELECT format('constraint %I on %s rejects', conname, rel), pg_get_expr(conbin, rel), true
        FROM pg_constraint
        -- A child of plain inheritance may be meant to hold only old IDs.
        WHERE conrelid = rel AND contype = 'c' AND coninhcount = 0 AND NOT EXISTS (
            SELECT FROM pg_attribute
            WHERE attrelid = rel AND attnum = ANY (conkey) AND attinhcount > 0
              AND pg_partition_root(rel) IS NULL)
        UNION ALL
        -- Ranges of the key are meant to take new IDs too, so there the default partition does not count.
        SELECT format('no partition of %s%s accepts', rel, CASE WHEN unwanted > 0 THEN ' but the default one' END), (
                   SELECT string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR ')
                   FROM pg_inherits WHERE inhparent = rel AND inhrelid <> unwanted), true
        FROM pg_partitioned_table, LATERAL (SELECT CASE partstrat WHEN 'r' THEN partdefid ELSE 0 END) d(unwanted)
        WHERE partrelid = rel AND partstrat <> 'h'
        UNION ALL
        SELECT format('index %s on %s fails on', indexrelid::regclass, rel),
               format('CASE WHEN %s THEN num_nulls(%s) >= 0 END',
                      coalesce(pg_get_expr(indpred, rel), 'true'),
                      coalesce(pg_get_expr(indexprs, rel), '0')), false
        FROM pg_index
        WHERE indrelid = rel AND num_nonnulls(indexprs, indpred) > 0
          AND (SELECT NOT relispartition FROM pg_class WHERE oid = indexrelid)
        UNION ALL
        SELECT format('%scolumn %I of %s fails on',
                      CASE WHEN attgenerated <> '' THEN 'generated ' END, attname, rel),
               -- A cast would silently truncate a string that an insert would refuse.
               CASE WHEN typcategory = 'S' AND attgenerated <> '' THEN format(
                   'rtrim(%I::text) = rtrim((%s)::text)', attname,
                   (SELECT pg_get_expr(adbin, rel) FROM pg_attrdef
                    WHERE (adrelid, adnum) = (attrelid, attnum)))
               ELSE format('num_nulls(%I) >= 0', attname) END, false
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = rel AND attinhcount = 0 AND (attgenerated <> '' OR typtype = 'd')
    )
    -- A partition's rules matter only for the rows that are sent to it.
    SELECT title, snowflake_id_internal.replace_columns(format('CASE WHEN %s THEN %s END',
               coalesce(pg_get_partition_constraintdef(rel), 'true'), test), labels, expressions), is_condition
    FROM rules, (
        SELECT array_agg(attname),
               array_agg(format('CAST(%s AS %s)', pg_get_expr(adbin, rel), format_type(atttypid, atttypmod)))
        FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = rel AND attgenerated <> ''
    ) generated(labels, expressions) WHERE test IS NOT NULL;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.row_rules(regclass) IS
    'what an insert into a table evaluates, as expressions that are false or fail for a bad row';

-- Here and below, `names` is the columns that a rule uses, and `ids` is those that will hold new IDs.
CREATE FUNCTION snowflake_id_internal.sampled_rows(rel regclass, names name[], ids name[])
    RETURNS text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format('SELECT %s FROM %s WHERE %s %s LIMIT 100',
        (SELECT string_agg(quote_ident(it), ', ') FROM unnest(names) it), rel,
        (SELECT string_agg(format('%I IS NOT NULL', it), ' OR ') FROM unnest(ids) it),
        (SELECT format('ORDER BY %I DESC', attname)
         FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
         WHERE indrelid = rel AND attname = ANY (ids) ORDER BY indisprimary DESC, attnum LIMIT 1));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.sampled_rows(regclass, name[], name[]) IS
    'a query for some rows of a table, the newest if an index finds them';

-- Call this through query_as_owner: a cast to a domain evaluates the domain's constraints.
CREATE FUNCTION snowflake_id_internal.made_up_rows(rel regclass, names name[], test text)
    RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    col record;
    choice text;
    choices text;
    lists text[];
BEGIN
    FOR col IN
        SELECT attname, attlen, attnotnull, format_type(atttypid, atttypmod) AS typ,
               pg_get_expr(adbin, adrelid) AS source
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = rel AND attname = ANY (names)
    LOOP
        -- Collect values for this column: some common ones, and the constants in its default and in the
        -- rule. 30000 is a high value that fits even a smallint. The rows are the first 10,000
        -- combinations of all columns' values.
        choices := NULL;
        FOREACH choice IN ARRAY ARRAY['1', '''today''']
            || CASE WHEN col.attlen IN (2, 4) THEN ARRAY['30000'] END
            || ARRAY(SELECT token
                     FROM unnest(snowflake_id_internal.tokens(concat(col.source, ' ', test)))
                          WITH ORDINALITY AS t(token, n)
                     WHERE token ~ '^([0-9.]*[0-9]|''.*''|true|false)$'
                     GROUP BY token ORDER BY min(n) LIMIT 12)
            || CASE WHEN NOT col.attnotnull THEN ARRAY['NULL'] END
        LOOP
            choice := format('(CAST(%s::text AS %s))', choice, col.typ);
            BEGIN
                EXECUTE 'SELECT ' || choice;
                choices := concat_ws(', ', choices, choice);
            EXCEPTION WHEN OTHERS THEN
                -- The constant is not of this column's type.
            END;
        END LOOP;
        lists := lists || format('(VALUES %s) AS %2$I(%2$I)',
                                 coalesce(choices, format('(NULL::%s)', col.typ)), col.attname);
    END LOOP;
    RETURN format('SELECT * FROM %s LIMIT 10000', array_to_string(lists, ', '));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.made_up_rows(regclass, name[], text) IS
    'a query for rows that a table might get, combined from its defaults and a rule''s constants';

-- `source` is a query for rows. The ID columns of each row get `base` and values above it, `gap` apart.
-- They keep their order, their ties and their NULLs, so that a rule such as `parent_id < id` still
-- holds. In `base`, %s stands for their old values.
CREATE FUNCTION snowflake_id_internal.try_rule(
    rel regclass, test text, source text, names name[], ids name[], base text, gap bigint,
    OUT passed bigint, OUT failed bigint, OUT error text, OUT error_code text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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

    counts := snowflake_id_internal.query_as_owner(rel, format(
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
COMMENT ON FUNCTION snowflake_id_internal.try_rule(regclass, text, text, name[], name[], text, bigint)
    IS 'how many rows of a query pass and fail a rule once their IDs are replaced, or the error';

CREATE FUNCTION snowflake_id_internal.is_retired(rel regclass, col name) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    root regclass := pg_partition_root(rel);
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_partition_ancestors(rel) JOIN pg_partitioned_table ON partrelid = relid
        WHERE relid <> rel AND partstrat = 'r'
    ) OR NOT snowflake_id_internal.can_read_as_owner(root) THEN
        RETURN false;
    END IF;
    RETURN snowflake_id_internal.query_as_owner(root, format(
        'SELECT (SELECT max(%1$I)::bigint FROM %2$s) < max(%1$I)::bigint FROM %3$s',
        col, rel, root))::boolean IS TRUE;
EXCEPTION WHEN insufficient_privilege THEN
    RETURN false;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_retired(regclass, name) IS
    'whether a table is a range partition, such as last year''s, that no longer gets the newest IDs';

-- Returns no row if the rule has nothing against new IDs, and otherwise one obstacle or one risk.
CREATE FUNCTION snowflake_id_internal.judge_rule(
    rel regclass, title text, test text, is_condition boolean, names name[], ids name[], new_id bigint)
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- A condition on nothing but the ID needs neither real rows nor a control.
    only_id boolean := is_condition AND cardinality(names) = 1;
    row_kind text;
    source text;
    trial record;
    control record;
    untried_because text;
BEGIN
    -- Use the table's own rows if they give an answer, and otherwise made-up rows.
    FOREACH row_kind IN ARRAY CASE
        WHEN only_id THEN ARRAY['single']
        WHEN snowflake_id_internal.can_read_as_owner(rel) THEN ARRAY['sampled', 'made up']
        ELSE ARRAY['made up'] END
    LOOP
        source := CASE row_kind
            WHEN 'single' THEN format('SELECT 1 AS %I', names[1])
            WHEN 'sampled' THEN snowflake_id_internal.sampled_rows(rel, names, ids)
            ELSE snowflake_id_internal.query_as_owner(rel, format(
                'SELECT snowflake_id_internal.made_up_rows(%L, %L, %L)', rel::oid, names, test)) END;

        -- Step 1: the trial. If it raises an error, `passed` and `failed` are NULL.
        trial := snowflake_id_internal.try_rule(
            rel, test, source, names, ids, new_id::text, 1::bigint << 32);
        CONTINUE WHEN trial.passed + trial.failed = 0;
        IF trial.failed = 0 THEN
            RETURN;
        ELSIF trial.error_code = '25006' THEN
            -- The rule writes, and the caller's transaction is read-only.
            untried_because := trial.error;
            EXIT;
        END IF;

        -- Step 2: the control.
        IF NOT only_id THEN
            control := snowflake_id_internal.try_rule(
                rel, test, source, names, ids, CASE row_kind
                    WHEN 'sampled' THEN 'max(greatest(%s)) OVER () + 1' ELSE 'greatest(%s) + 1' END,
                1::bigint);
            untried_because := control.error;
            CONTINUE WHEN control.error IS NOT NULL;
            IF trial.failed <= control.failed THEN
                RETURN;
            END IF;
        END IF;

        -- Step 3: the rule is against new IDs. That is only a risk if some inserts would still work.
        IF trial.passed > 0 OR (CASE WHEN row_kind = 'sampled' THEN
            snowflake_id_internal.is_retired(rel, ids[1]) END)
        THEN
            RETURN QUERY SELECT false, format('%s a new ID in some rows', title),
                'check that the application inserts no such row';
        ELSE
            RETURN QUERY SELECT true,
                format('%s the new ID %s%s', title, new_id, ' (' || trial.error || ')'),
                CASE WHEN starts_with(title, 'no partition') THEN 'first create a partition for new IDs'
                     ELSE 'change it first' END;
        END IF;
        RETURN;
    END LOOP;

    IF untried_because IS NOT NULL THEN
        RETURN QUERY SELECT false,
            format('it is not known whether %s a new ID (%s)', title, untried_because),
            'check that yourself';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.judge_rule(
    regclass, text, text, boolean, name[], name[], bigint) IS
    'the obstacle or risk that one rule of a table is for new IDs, if any';

CREATE FUNCTION snowflake_id_internal.judge_table(rel regclass, labels name[], new_id bigint)
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_owner regrole := (SELECT relowner FROM pg_class WHERE oid = rel);
    rules json;
BEGIN
    IF NOT pg_has_role(table_owner::oid, 'USAGE') THEN
        RETURN QUERY SELECT false,
            format('the checks of table %s were not tried because it belongs to role %s',
                   rel, table_owner),
            'run the survey as a role that has its rights';
        RETURN;
    END IF;
    rules := snowflake_id_internal.query_as_owner(rel, format(
        'SELECT json_agg(r) FROM snowflake_id_internal.row_rules(%L) r', rel::oid));

    -- Judge each rule that uses one of the columns in `labels`.
    RETURN QUERY
        SELECT verdict.*
        FROM json_to_recordset(rules) AS rule(title text, test text, is_condition boolean),
        snowflake_id_internal.tokens(test) words, LATERAL (
            SELECT array_agg(attname), array_agg(attname) FILTER (WHERE attname = ANY (labels))
            FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND quote_ident(attname) = ANY (words)
            HAVING bool_or(attname = ANY (labels))
        ) used(names, ids),
        snowflake_id_internal.judge_rule(rel, title, test, is_condition, names, ids, new_id) verdict;
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS OR assert_failure THEN
        RETURN QUERY SELECT false,
            format('the checks of table %s could not be tried (%s)', rel, SQLERRM),
            'check yourself that they accept new IDs';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.judge_table(regclass, name[], bigint) IS
    'the obstacles and risks that a table''s rules are for new IDs in some of its columns';

-- Each partition or child is read by itself, as its own owner. One that the caller has no rights to is
-- skipped, since key_obstacles reports it.
CREATE FUNCTION snowflake_id_internal.highest_value(
    tbl regclass, col name, OUT highest bigint, OUT error text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT max(snowflake_id_internal.query_as_owner(
               member, format('SELECT max(%I)::bigint FROM ONLY %s', col, member))::bigint)
    INTO highest FROM snowflake_id_internal.family(tbl) member
    WHERE (SELECT relkind <> 'p' AND pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = member);
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS OR assert_failure THEN
        error := SQLERRM;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.highest_value(regclass, name) IS
    'the highest value of a column, or the error that reading it raised';

-- Under another layout than the old generator's, deleting by time would drop current rows.
CREATE FUNCTION snowflake_id_internal.generator_findings(key snowflake_id_internal.key)
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    recently tstzrange := tstzrange(now() - interval '10 min', clock_timestamp() + interval '10 min');
    title text := format('the default %s of %s.%I', key.source, key.tbl, key.col);
    value bigint;
BEGIN
    -- A generator's body often leaves out the schema of its sequence, so it gets a path like an insert's.
    value := snowflake_id_internal.query_as_owner(key.tbl, format('SELECT set_config(%L, %L, true); SELECT (%s)::bigint', 'search_path',
        concat_ws(', ', 'pg_catalog', (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = key.tbl),
                  (SELECT nullif(reset_val, '') FROM pg_settings WHERE name = 'search_path'), 'pg_temp'), key.source));
    RETURN QUERY
        SELECT true, format('%s gives %s, which is no ID of this moment in layout "%s"', title, value, layout),
               coalesce((SELECT format('set snowflake_id.layout to %L, which fits', preset)
                         FROM unnest('{twitter,discord,pgedge,instagram,sonyflake,mastodon,js53}'::text[]) preset
                         WHERE @extschema@.snowflake_within(value, recently, preset) LIMIT 1),
                        'set snowflake_id.layout to match that generator')
        FROM @extschema@.snowflake_status
        WHERE NOT @extschema@.snowflake_within(value, recently, layout) AND NOT (value < 1::bigint << 40 AND
            @extschema@.snowflake_within(value, tstzrange(NULL, @extschema@.snowflake_time(0::bigint) + '1 hour'), layout));
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS OR assert_failure THEN
        RETURN QUERY SELECT SQLSTATE <> '25006', format('%s could not be tried (%s)', title, SQLERRM),
            'make it work here, since its layout must be checked';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.generator_findings(snowflake_id_internal.key) IS
    'an obstacle if another generator''s next value is neither a small key nor an ID of about now';

-- With `together`, a rule is tried with new IDs from all the keys at once, and its finding names no
-- key's table. Otherwise it is tried for each key by itself.
--
-- Generic plans spare the functions above from planning their queries again for each table.
CREATE FUNCTION snowflake_id_internal.value_findings(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[],
    dry_run boolean, together boolean)
    RETURNS TABLE (key_table regclass, is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    key snowflake_id_internal.key;
    reading record;
    highest_values bigint[];
    new_id bigint;
BEGIN
    -- Step 1: read the highest existing value of each key.
    FOREACH key IN ARRAY keys LOOP
        reading := snowflake_id_internal.highest_value(key.tbl, key.col);
        highest_values := highest_values || reading.highest;
        IF reading.error IS NOT NULL THEN
            RETURN QUERY SELECT key.tbl, true,
                format('the owner of table %s could not read it (%s)', key.tbl, reading.error),
                'fix that first';
        END IF;
    END LOOP;

    -- Step 2: get the next ID. Generating one proves that the server can generate, and that all later
    -- IDs are above it. In a dry run, other sessions may still be inserting keys that rise with the clock.
    -- If we got the ID before step 1, such a key could lie above it and look like an obstacle.
    IF dry_run THEN
        SELECT @extschema@.snowflake_max(clock_timestamp() + clock_lead) INTO new_id
        FROM @extschema@.snowflake_status;
    ELSE
        new_id := @extschema@.snowflake_next();
    END IF;
    RETURN QUERY
        SELECT tbl, true, format('new IDs start at %s and could run into the existing value %s of %s.%I',
                                 new_id, old, tbl, col),
               'renumber that row, or call snowflake_advance if it is an ID just ahead of the clock'
        FROM unnest(keys, highest_values) AS k(tbl, col, kind, source, old) WHERE old >= new_id;

    -- Step 3: try the rules of each table that will hold new IDs. Skip a bigint key that already has one
    -- of our defaults. It keeps that default, which may give only the IDs of one shard.
    RETURN QUERY
        SELECT tables.key_table, verdict.* FROM (
            SELECT CASE WHEN NOT together THEN key_table END, rel, array_agg(label) FROM unnest(reach)
            WHERE narrow OR (rel::oid, label) NOT IN (
                SELECT tbl::oid, col FROM unnest(keys) WHERE kind = 'adopted')
            GROUP BY 1, 2 HAVING bool_or(snowflake_id_internal.may_have_rules(rel, num))
        ) tables(key_table, rel, labels),
        snowflake_id_internal.judge_table(rel, labels, new_id) verdict;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.value_findings(
    snowflake_id_internal.key[], snowflake_id_internal.reached_column[], boolean, boolean) IS
    'the obstacles and risks that show when the next ID is tried against existing values and rules';
