
-- The steps of the script that come before the swap. Each function returns only those that remain.

CREATE FUNCTION snowflake_id_internal.quoted(code text) RETURNS text
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT CASE WHEN strpos(code, '$ddl') = 0 THEN '$ddl$' || code || '$ddl$' ELSE quote_nullable(code) END
$$;
COMMENT ON FUNCTION snowflake_id_internal.quoted IS 'a statement as a string constant that is easy to read';

CREATE FUNCTION snowflake_id_internal.locked_step(rels regclass[], precondition text, statements text[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format(E'CALL snowflake_id_internal.run_locked(%L, %L,\n    %s,\n    %s);',
                  rels, 'ACCESS EXCLUSIVE', quoted(precondition), string_agg(quoted(statement), E',\n    ' ORDER BY n))
    FROM unnest(statements) WITH ORDINALITY AS s(statement, n) HAVING count(*) > 0
$$;
COMMENT ON FUNCTION snowflake_id_internal.locked_step IS
    'a step that runs statements under locks, unless there are none';

CREATE FUNCTION snowflake_id_internal.add_twins_ddl(tbl regclass, nums smallint[]) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    t pg_class := (SELECT c FROM pg_class c WHERE oid = tbl);
    func text := format('%s.%I()', t.relnamespace::regnamespace, twin_name(t.relname));
    assignments text;
    additions text;
BEGIN
    SELECT string_agg(format('NEW.%I := NEW.%I; ', twin, attname), '' ORDER BY attnum),
           string_agg(format('ADD COLUMN %I bigint', twin), ', ' ORDER BY attnum)
               FILTER (WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = tbl AND attname = twin))
    INTO assignments, additions
    FROM pg_attribute, twin_name(attname) twin WHERE attrelid = tbl AND attnum = ANY (nums);
    IF additions IS NULL THEN
        RETURN;
    END IF;
    RETURN NEXT format('ALTER TABLE %s %s', tbl, additions);
    RETURN NEXT format('CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql AS %L',
                       func, 'BEGIN ' || assignments || 'RETURN NEW; END');
    RETURN NEXT format('ALTER FUNCTION %s OWNER TO %s', func, t.relowner::regrole);
    -- The trigger's name makes it fire after the user's.
    RETURN NEXT format('CREATE OR REPLACE TRIGGER "~snowflake_copy" BEFORE INSERT OR UPDATE ON %s '
                       'FOR EACH ROW EXECUTE FUNCTION %s', tbl, func);
    RETURN NEXT format('ALTER TABLE %s ENABLE ALWAYS TRIGGER "~snowflake_copy"', tbl);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.add_twins_ddl IS
    'the statements that add a table''s missing twin columns, and their trigger';

CREATE FUNCTION snowflake_id_internal.add_checks_ddl(tbl regclass, nums smallint[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT coalesce(create_ddl, format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, conname))
    FROM twin_checks(tbl, nums) wanted FULL JOIN (
        SELECT conname FROM pg_constraint
        WHERE conrelid = tbl AND contype = 'c' AND starts_with(conname, 'zz_snowflake_')
    ) present ON conname = twin
    WHERE conname IS NULL OR twin IS NULL ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.add_checks_ddl IS
    'the statements that add a table''s missing twin checks, and drop those that are no longer wanted';

CREATE FUNCTION snowflake_id_internal.fill_step(tbl regclass, nums smallint[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT 'DO ' || quoted(format(
               'BEGIN CALL snowflake_id_internal.fill_twins(%L); ALTER TABLE %1$s %s; ANALYZE %1$s; END',
               tbl, string_agg(format('VALIDATE CONSTRAINT %I', twin), ', ' ORDER BY twin))) || ';'
    FROM twin_checks(tbl, nums)
    WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid, conname) = (tbl::oid, twin) AND convalidated)
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION snowflake_id_internal.fill_step IS
    'the step that fills a table''s twin columns and validates their checks, unless those are valid';

CREATE FUNCTION snowflake_id_internal.index_steps(tbl regclass, nums smallint[]) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    i record;
BEGIN
    FOR i IN
        SELECT indexrelid, create_ddl FROM twin_indexes(tbl, nums) wanted FULL JOIN (
            SELECT indexrelid::regclass, relname, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE indrelid = tbl AND starts_with(relname, 'zz_snowflake_')
        ) present ON relname = twin
        WHERE (indisvalid AND twin IS NOT NULL) IS NOT TRUE ORDER BY original NULLS FIRST
    LOOP
        IF i.indexrelid IS NOT NULL THEN
            RETURN NEXT format('DROP INDEX CONCURRENTLY %s;', i.indexrelid);
        END IF;
        IF i.create_ddl IS NOT NULL THEN
            RETURN NEXT i.create_ddl || ';';
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.index_steps IS
    'the steps that drop a table''s twin indexes that failed or are no longer wanted, and build the missing ones';

CREATE FUNCTION snowflake_id_internal.preparing_steps(columns snowflake_id_internal.key_column[], precondition text)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    tbl regclass;
    nums smallint[];
BEGIN
    FOR tbl, nums IN SELECT * FROM narrow_columns_by_table(columns) LOOP
        RETURN QUERY SELECT locked_step(ARRAY[tbl], precondition,
            ARRAY(SELECT add_twins_ddl(tbl, nums)) || ARRAY(SELECT add_checks_ddl(tbl, nums)));
        RETURN QUERY SELECT fill_step(tbl, nums);
        RETURN QUERY SELECT index_steps(tbl, nums);
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.preparing_steps IS 'the steps that remain before the swap';
