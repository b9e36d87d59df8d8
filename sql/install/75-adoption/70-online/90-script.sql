
-- snowflake_adoption_script, which puts the steps of an online attempt together.

CREATE FUNCTION snowflake_id_internal.require_leave_to_reorder(
    tbl regclass, columns snowflake_id_internal.key_column[])
    RETURNS void STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    -- A column moves if one that is not widened comes after it.
    moved text := (
        SELECT string_agg(format('%s.%I', rel, label), ', ' ORDER BY rel::text, num) FROM unnest(columns)
        WHERE narrow AND EXISTS (
            SELECT FROM pg_attribute
            WHERE attrelid = rel AND attnum > num AND NOT attisdropped AND NOT starts_with(attname, 'zz_snowflake_')
              AND (rel, attnum) NOT IN (SELECT k.rel, k.num FROM unnest(columns) k WHERE k.narrow)));
BEGIN
    IF moved IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('adopting %s online would move these columns to the end of their tables: %s', tbl, moved),
            HINT = 'Check that the application has no INSERT or COPY without a list of columns, and reads no '
                   'SELECT * or RETURNING * by position. Then pass reorder_columns => true.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_leave_to_reorder IS
    'fail if the swap would change the order of a table''s columns';

CREATE FUNCTION snowflake_id_internal.check_for_script(adopted snowflake_id_internal.key) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    reach reached_column[] := reached_columns(ARRAY[adopted]);
    risks text[];
    obstacles text[];
BEGIN
    SELECT array_agg(message) FILTER (WHERE NOT is_obstacle), array_agg(message) FILTER (WHERE is_obstacle)
    INTO risks, obstacles FROM findings(ARRAY[adopted], 'script');
    obstacles := obstacles
        || ARRAY(SELECT online_obstacles(reach))
        || ARRAY(SELECT positional_code(widened_tables(distinct_columns(reach))))
        || ARRAY(SELECT problem || ', so first make snowflake_next() work'
                 FROM @extschema@.snowflake_status WHERE NOT healthy);
    PERFORM report(format('table %s online', adopted.tbl), risks, obstacles);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.check_for_script IS
    'warn of the risks of adopting a key online, and fail if there is an obstacle';

CREATE FUNCTION snowflake_id_internal.adopting_steps(keys snowflake_id_internal.key[]) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    columns key_column[] := distinct_columns(reached_columns(keys));
    ddl text[];
    last_check text;
BEGIN
    IF widened_tables(columns) = '{}' THEN
        ddl := ARRAY(SELECT adopt_ddl(keys, 'rewrite'));
        last_check := precondition(keys, 'adopt', ddl);
    ELSE
        ddl := ARRAY(SELECT adopt_ddl(keys, 'swap'));
        last_check := precondition(keys, 'swap', ddl);
        RETURN QUERY SELECT preparing_steps(columns, precondition(keys, 'prepare', ddl));
    END IF;
    RETURN QUERY SELECT locked_step(changed_relations(keys), last_check, ddl || ARRAY(SELECT recompile_ddl(columns)));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopting_steps IS 'the steps that remain up to and including the swap';

-- Dropping a twin column drops its checks and indexes too.
CREATE FUNCTION snowflake_id_internal.undo_steps(columns snowflake_id_internal.key_column[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT locked_step(ARRAY[rel], NULL,
               ARRAY(SELECT format('DROP FUNCTION %s CASCADE', tgfoid::regprocedure)
                     FROM pg_trigger WHERE tgrelid = rel AND tgname = '~snowflake_copy')
               || format('ALTER TABLE %s %s', rel, string_agg(format('DROP COLUMN %I', attname), ', ' ORDER BY attnum)))
    FROM unnest(columns) JOIN pg_attribute ON attrelid = rel AND attname = twin_name(label)
    GROUP BY rel ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.undo_steps IS 'the steps that remove the twins of some columns';

CREATE FUNCTION snowflake_id_internal.validating_steps(columns snowflake_id_internal.key_column[], will_swap boolean)
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT DISTINCT 'DO ' || quoted(format(
               'BEGIN ALTER TABLE %s VALIDATE CONSTRAINT %I; COMMENT ON CONSTRAINT %2$I ON %1$s IS %3$L; END',
               c.conrelid::regclass, c.conname, nullif(replace(comment, validation_mark(), ''), ''))) || ';'
    FROM unnest(columns), foreign_keys(rel, num) JOIN pg_constraint c USING (oid),
         obj_description(oid, 'pg_constraint') comment
    WHERE will_swap AND narrow AND convalidated OR starts_with(comment, validation_mark()) ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.validating_steps IS
    'the steps that validate the foreign keys that the swap will add, or has added';

CREATE FUNCTION snowflake_adoption_script(
    tbl regclass, reorder_columns boolean DEFAULT false, undo boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET jit = off AS $$
DECLARE
    chosen key;
    columns key_column[];
BEGIN
    IF num_nulls(tbl, reorder_columns, undo) > 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl, reorder_columns and undo cannot be NULL';
    END IF;
    chosen := chosen_key(tbl, NULL);
    columns := distinct_columns(reached_columns(ARRAY[chosen]));

    IF unfinished_keys(ARRAY[chosen]) = '{}' THEN
        IF undo THEN
            RAISE NOTICE 'table % is already adopted, so it is too late to undo that', tbl
                USING HINT = 'See "Going back to a sequence" in docs/migrating.md.';
        END IF;
    ELSIF undo THEN
        RETURN QUERY SELECT undo_steps(columns);
    ELSE
        PERFORM check_for_script(chosen);
        IF NOT reorder_columns THEN
            PERFORM require_leave_to_reorder(tbl, columns);
        END IF;
        RETURN QUERY SELECT adopting_steps(ARRAY[chosen]);
    END IF;
    -- After the swap, the validation is all that there is to undo too.
    RETURN QUERY SELECT validating_steps(columns, will_swap => NOT undo);
END
$$;
COMMENT ON FUNCTION snowflake_adoption_script(regclass, boolean, boolean) IS
    'the statements that remain to adopt a table while it is in use, or to undo an unfinished attempt';
