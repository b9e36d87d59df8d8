
-- snowflake_adoption_script, which writes the steps that remain of an online attempt.

CREATE FUNCTION snowflake_id_internal.quoted(code text) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF strpos(code || '$', '$ddl$') = 0 THEN
        RETURN '$ddl$' || code || '$ddl$';
    END IF;
    RETURN quote_nullable(code);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.quoted IS 'a statement as a string constant that is easy to read';

-- The statements are an array, because a call can have only 100 arguments.
CREATE FUNCTION snowflake_id_internal.quoted_array(statements text[]) RETURNS text
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format(E'ARRAY[\n    %s]', string_agg(quoted(statement), E',\n    ' ORDER BY place))
    FROM unnest(statements) WITH ORDINALITY AS s(statement, place)
$$;
COMMENT ON FUNCTION snowflake_id_internal.quoted_array IS 'some statements as an array constructor, each on a line';

CREATE FUNCTION snowflake_id_internal.locked_step(rels regclass[], precondition text, statements text[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format(E'CALL snowflake_id_internal.run_step(%L, %L,\n    %s, %s);',
                  rels, 'ACCESS EXCLUSIVE', quoted(precondition), quoted_array(statements))
    WHERE cardinality(statements) > 0
$$;
COMMENT ON FUNCTION snowflake_id_internal.locked_step IS
    'a step that runs statements under exclusive locks, unless there are none';

CREATE FUNCTION snowflake_id_internal.prepare_step(tables snowflake_id_internal.attempt_table[], precondition text)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    will_fill boolean := EXISTS (SELECT FROM unnest(tables) t WHERE NOT is_filled(t));
    t attempt_table;
    rels regclass[];
    statements text[];
    more text[];
BEGIN
    FOREACH t IN ARRAY tables LOOP
        more := ARRAY(SELECT prepare_ddl(t, will_fill));
        IF more <> '{}' THEN
            rels := rels || t.rel;
            -- If there is still work to do, it must not be done with the proofs of an earlier swap in place.
            statements := statements || ARRAY(SELECT drop_proofs_ddl(t)) || more;
        END IF;
    END LOOP;
    RETURN QUERY SELECT locked_step(rels, precondition, statements);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.prepare_step IS
    'the step that adds what is missing of the twins and their triggers, if anything is';

CREATE FUNCTION snowflake_id_internal.index_steps(t snowflake_id_internal.attempt_table, precondition text)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    missing record;
BEGIN
    FOR missing IN SELECT * FROM twin_index_definitions(t) LOOP
        RETURN NEXT format(E'CALL snowflake_id_internal.before_index(%L, %L,\n    %s);',
                           t.rel, missing.twin, quoted(precondition));
        RETURN NEXT missing.ddl || ';';
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.index_steps IS 'the steps that build a table''s missing twin indexes';

CREATE FUNCTION snowflake_id_internal.adopting_steps(chosen snowflake_id_internal.key) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    keys key[] := ARRAY[chosen];
    tables attempt_table[] := attempt_tables(chosen);
    t attempt_table;
    ddl text[];
BEGIN
    -- With nothing to widen, one short transaction does it all.
    IF tables = '{}' THEN
        ddl := ARRAY(SELECT adopt_ddl(keys, 'rewrite'));
        RETURN QUERY SELECT locked_step(changed_relations(keys), precondition(keys, 'adopt', ddl), ddl);
        RETURN;
    END IF;

    ddl := ARRAY(SELECT adopt_ddl(keys, 'swap'));
    RETURN QUERY SELECT prepare_step(tables, precondition(keys, 'prepare', ddl));
    IF EXISTS (SELECT FROM unnest(tables) it WHERE NOT is_filled(it)) THEN
        RETURN NEXT format(E'CALL snowflake_id_internal.fill_twins(%L,\n    %s);',
                           chosen.tbl, quoted(precondition(keys, 'fill', ddl)));
    END IF;
    FOREACH t IN ARRAY tables LOOP
        RETURN QUERY SELECT index_steps(t, precondition(keys, 'index', ddl));
    END LOOP;
    RETURN NEXT format(E'CALL snowflake_id_internal.swap_twins(%L, %L,\n    %s, %s);',
        chosen.tbl, changed_relations(keys), quoted(precondition(keys, 'swap', ddl)),
        quoted_array(ddl || ARRAY(SELECT recompile_ddl(distinct_columns(reached_columns(keys))))));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopting_steps IS 'the steps that remain up to and including the swap';

-- These are DO blocks so that the swap is the script's last CALL, which is how the manual tells users to find it.
CREATE FUNCTION snowflake_id_internal.validating_steps(columns snowflake_id_internal.key_column[], will_swap boolean)
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('DO %s;',
                  quoted(format('BEGIN CALL snowflake_id_internal.validate(%L, %L); END', conrelid::regclass, conname)))
    FROM pg_constraint
    WHERE oid IN (SELECT objid FROM unnest(columns), users_of(rel, num) WHERE classid = 'pg_constraint'::regclass)
      AND (starts_with(obj_description(oid, 'pg_constraint'), validation_mark())
           OR will_swap AND convalidated AND oid IN (SELECT unnest(constraints_to_recreate(columns, 'swap'))))
    ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.validating_steps IS
    'the steps that validate the constraints that the swap will add, or has added';

-- An undo must work whatever has become of the key.
CREATE FUNCTION snowflake_id_internal.undo_steps(tbl regclass) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    keys key[] := ARRAY(SELECT key FROM table_keys(ARRAY[tbl]) WHERE (key).kind = 'adopted');
BEGIN
    PERFORM require_own_table(tbl);
    RETURN QUERY SELECT removal_steps(tbl, kept => '{}', strays_too => true);
    IF keys <> '{}' AND unfinished_keys(keys) = '{}' THEN
        RAISE NOTICE 'table % is already adopted, so it is too late to undo that', tbl
            USING HINT = 'See "Going back to a sequence" in docs/migrating.md.';
    END IF;
    -- After the swap, only the validation is left.
    RETURN QUERY SELECT validating_steps(distinct_columns(reached_columns(keys)), will_swap => false);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.undo_steps IS 'the steps that remove an unfinished attempt';

-- `path` is the user's search_path. The settings make definitions print the same in every session, and read back
-- exactly.
CREATE FUNCTION snowflake_id_internal.adoption_script(tbl regclass, reorder_columns boolean, undo boolean, path text)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET jit = off
    SET extra_float_digits = 3 SET DateStyle = 'ISO' SET IntervalStyle = 'postgres'
    SET quote_all_identifiers = off AS $$
DECLARE
    chosen key;
    is_unfinished boolean;
BEGIN
    IF num_nulls(tbl, reorder_columns, undo) > 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl, reorder_columns and undo cannot be NULL';
    ELSIF undo THEN
        RETURN QUERY SELECT undo_steps(tbl);
        RETURN;
    END IF;

    chosen := chosen_key(tbl, NULL);
    is_unfinished := unfinished_keys(ARRAY[chosen]) <> '{}';
    IF is_unfinished THEN
        PERFORM check_for_script(chosen, path);
    END IF;
    IF NOT reorder_columns THEN
        PERFORM require_same_column_order(tbl, attempt_tables(chosen));
    END IF;

    RETURN QUERY SELECT removal_steps(tbl, kept => attempt_tables(chosen), strays_too => false);
    IF is_unfinished THEN
        RETURN QUERY SELECT adopting_steps(chosen);
    END IF;
    RETURN QUERY SELECT validating_steps(distinct_columns(reached_columns(ARRAY[chosen])), will_swap => true);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adoption_script IS 'the body of snowflake_adoption_script';

-- This has no SET clause, so that it can see the user's search_path.
CREATE FUNCTION snowflake_adoption_script(
    tbl regclass, reorder_columns boolean DEFAULT false, undo boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql AS $$
    SELECT snowflake_id_internal.adoption_script(tbl, reorder_columns, undo, pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION snowflake_adoption_script(regclass, boolean, boolean) IS
    'the statements that remain to adopt a table while it is in use, or to undo an unfinished attempt';
