
-- The public functions that move keys to snowflake_next() in one transaction, and the steps that they share. They
-- differ only in how they choose the keys. Their DDL runs as the caller. `path` is the caller's search_path: see
-- 35-search-path.sql. The public functions have no SET clause, so that they can see it.
--
-- JIT is off because compiling a catalog query takes longer than running it.

CREATE FUNCTION snowflake_id_internal.announce_rewrites(columns snowflake_id_internal.key_column[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    rewritten text := (
        SELECT string_agg(rel::text, ', ' ORDER BY rel::text)
        FROM unnest(widened_tables(columns)) rel JOIN pg_class ON oid = rel WHERE relkind = 'r');
BEGIN
    IF rewritten IS NOT NULL THEN
        RAISE NOTICE 'these tables will be rewritten under an exclusive lock: %', rewritten;
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.announce_rewrites IS 'give a notice of the tables that widening rewrites';

-- With pg_catalog in front, nothing on the user's path takes the place of one of PostgreSQL's own functions.
CREATE FUNCTION snowflake_id_internal.with_rewrites_under_path(ddl text[], keys snowflake_id_internal.key[], path text)
    RETURNS text[] STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET quote_all_identifiers = off AS $$
    SELECT ARRAY(
        SELECT CASE WHEN statement IN (SELECT alter_columns_ddl(keys, distinct_columns(reached_columns(keys))))
                    THEN under_path(concat_ws(', ', 'pg_catalog', nullif(path, '')), statement) ELSE statement END
        FROM unnest(ddl) WITH ORDINALITY AS s(statement, place) ORDER BY place)
$$;
COMMENT ON FUNCTION snowflake_id_internal.with_rewrites_under_path IS
    'an adoption''s DDL, in which the statements that rewrite tables run under the user''s search_path';

CREATE FUNCTION snowflake_id_internal.write_and_run_ddl(keys snowflake_id_internal.key[], dry_run boolean, path text)
    RETURNS text[] LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    columns key_column[] := distinct_columns(reached_columns(keys));
    ddl text[];
    recompiling text[];
BEGIN
    PERFORM announce_rewrites(columns);
    BEGIN
        ddl := ARRAY(SELECT adopt_ddl(keys, 'rewrite'));
        recompiling := ARRAY(SELECT recompile_ddl(columns));
        RAISE SQLSTATE 'SF000';  -- This releases the locks that printing a view has taken. Variables keep their values.
    EXCEPTION WHEN SQLSTATE 'SF000' THEN
    END;

    -- The precondition is the first statement under the exclusive locks, so that it sees every row.
    IF NOT dry_run THEN
        PERFORM run_locked(changed_relations(keys),
            precondition(keys, 'adopt', ddl) || with_rewrites_under_path(ddl, keys, path) || recompiling);
    END IF;
    RETURN ddl || recompiling;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.write_and_run_ddl IS
    'move some keys that have no obstacle, and return the DDL';

-- `subject` names what is adopted, for messages. If `whole_schema` is given, a risk is a reason to refuse too.
CREATE FUNCTION snowflake_id_internal.adopt(
    keys snowflake_id_internal.key[], subject text, dry_run boolean, whole_schema regnamespace, path text)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    purpose check_purpose := CASE WHEN dry_run THEN 'dry run' ELSE 'adoption' END;
    risks text[];
    obstacles text[];
BEGIN
    IF NOT dry_run THEN
        PERFORM require_read_committed('adopt ' || subject);
    END IF;
    -- Another session may change the tables, or adopt them, before we have our locks.
    FOR try IN 1..3 LOOP
        BEGIN
            keys := unfinished_keys(ARRAY(SELECT key_of(tbl, col) FROM unnest(keys)));
            IF keys = '{}' THEN
                RETURN;
            END IF;

            SELECT array_agg(message) FILTER (WHERE NOT is_obstacle), array_agg(message) FILTER (WHERE is_obstacle)
            INTO risks, obstacles FROM findings(keys, purpose);
            -- A refusal is raised after the loop, since it is final.
            EXIT WHEN obstacles IS NOT NULL OR whole_schema IS NOT NULL AND risks IS NOT NULL;
            PERFORM report(subject, risks, NULL);

            RETURN QUERY SELECT unnest(write_and_run_ddl(keys, dry_run, path)) || ';';
            RETURN;
        EXCEPTION
            -- The next condition is a whole class, which includes this one.
            WHEN lock_not_available THEN
                RAISE;
            -- The precondition failed, or a view or sequence was dropped while we were reading it.
            WHEN object_not_in_prerequisite_state OR internal_error OR undefined_table THEN
                IF try = 3 THEN
                    RAISE;
                END IF;
        END;
    END LOOP;

    PERFORM report(subject, risks, obstacles);
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('cannot adopt %s, because some of its tables have risks', subject),
        DETAIL = format('One is that %s.', risks[1]),
        HINT = format('Nothing was changed. To adopt them all in spite of that, run: SELECT snowflake_adopt_tables('
                      'array_agg(tbl)) FROM snowflake_survey(%L) WHERE col IS NOT NULL', whole_schema);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt IS 'check, lock and move some keys, and return the DDL';

CREATE FUNCTION snowflake_id_internal.adopt_primary_keys(
    tbls regclass[], subject text, dry_run boolean, whole_schema regnamespace, path text)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    candidate record;
    keys key[];
BEGIN
    FOR candidate IN SELECT * FROM table_keys(tbls) LOOP
        IF candidate.why_left IS NULL THEN
            keys := keys || candidate.key;
        ELSE
            RAISE NOTICE 'skipping table %: %', candidate.rel, candidate.why_left;
        END IF;
    END LOOP;
    RETURN QUERY SELECT adopt(keys, subject, dry_run, whole_schema, path);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_primary_keys IS
    'adopt the serial and identity primary keys of some tables, and name each table that is skipped';

CREATE FUNCTION snowflake_id_internal.adopt_column(tbl regclass, col name, dry_run boolean, path text)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET jit = off AS $$
DECLARE
    chosen key;
BEGIN
    IF tbl IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl and dry_run cannot be NULL';
    END IF;
    chosen := chosen_key(tbl, col);
    RETURN QUERY SELECT adopt(ARRAY[chosen], format('column %I of table %s', chosen.col, tbl), dry_run, NULL, path);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_column IS 'the body of snowflake_adopt';

CREATE FUNCTION snowflake_id_internal.adopt_tables(tbls regclass[], dry_run boolean, path text)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET jit = off AS $$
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
    RETURN QUERY SELECT adopt_primary_keys(tbls, 'these tables', dry_run, NULL, path);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_tables IS 'the body of snowflake_adopt_tables';

CREATE FUNCTION snowflake_id_internal.adopt_schema(schema regnamespace, dry_run boolean, path text)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET jit = off AS $$
BEGIN
    IF schema IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'schema and dry_run cannot be NULL';
    END IF;
    RETURN QUERY SELECT adopt_primary_keys(schema_tables(schema), format('schema %s', schema), dry_run, schema, path);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_schema IS 'the body of snowflake_adopt_schema';

CREATE FUNCTION snowflake_adopt(tbl regclass, col name DEFAULT NULL, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql AS $$
    SELECT snowflake_id_internal.adopt_column(tbl, col, dry_run, pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION snowflake_adopt(regclass, name, boolean) IS
    'move a column from a sequence or another generator to snowflake_next(), and return the DDL';

CREATE FUNCTION snowflake_adopt_tables(tbls regclass[], dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql AS $$
    SELECT snowflake_id_internal.adopt_tables(tbls, dry_run, pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION snowflake_adopt_tables(regclass[], boolean) IS
    'move the serial or identity primary keys of some tables to snowflake_next(), and return the DDL';

CREATE FUNCTION snowflake_adopt_schema(schema regnamespace, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE sql AS $$
    SELECT snowflake_id_internal.adopt_schema(schema, dry_run, pg_catalog.current_setting('search_path'))
$$;
COMMENT ON FUNCTION snowflake_adopt_schema(regnamespace, boolean) IS
    'move every serial or identity primary key of a schema to snowflake_next(), unless one has a risk';
