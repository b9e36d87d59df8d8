
-- The stage 'prepare': adding the twins and their triggers, to all tables in one transaction. The entry point is
-- prepare_ddl.
--
-- The application's writes must survive any DDL of the user's. So a twin has no constraint until the swap begins, and
-- nothing here refers to the user's column or table by name once it is created.

-- PL/pgSQL would look the column up by its name. A WHEN clause follows a rename, so that hands the value to the
-- function, in a setting. It also makes PostgreSQL refuse a change of the column's type, and drop the trigger if the
-- column is dropped with CASCADE. An array's text needs no operator to tell NULL from a number.
CREATE FUNCTION snowflake_id_internal.twin_trigger_ddl(t snowflake_id_internal.attempt_table, num smallint, label name)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    c pg_class := (SELECT it FROM pg_class it WHERE oid = t.rel);
    twin name := twin_name(t, num);
    func text := format('%s.%I()', c.relnamespace::regnamespace, twin);
    setting text := quote_literal('snowflake_twin.value');
BEGIN
    -- The function clears the setting, since a writer may have no right to read the column. It lets the write go on
    -- if even the twin was renamed.
    RETURN NEXT format('CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql AS $body$'
        'DECLARE value pg_catalog.int8[] := pg_catalog.current_setting(%s); '
        'cleared pg_catalog.text := pg_catalog.set_config(%2$s, '''', true); '
        'BEGIN NEW.%I := value[1]; RETURN NEW; EXCEPTION WHEN undefined_column THEN RETURN NEW; END$body$',
        func, setting, twin);
    RETURN NEXT format('ALTER FUNCTION %s OWNER TO %s', func, c.relowner::regrole);
    RETURN NEXT format('CREATE OR REPLACE TRIGGER %I BEFORE INSERT OR UPDATE ON %s FOR EACH ROW '
        'WHEN (CASE WHEN NEW.%I IS DISTINCT FROM NEW.%I THEN set_config(%s, ARRAY[NEW.%4$I]::text, true) <> '''' END) '
        'EXECUTE FUNCTION %6$s', twin_trigger_name(num), t.rel, twin, label, setting, func);
    RETURN NEXT trigger_state_ddl(t.rel, twin_trigger_name(num), 'A');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_trigger_ddl IS
    'the statements that create the trigger which keeps a twin equal to its column';

CREATE FUNCTION snowflake_id_internal.security_labels_ddl(rel regclass, num smallint, col name) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT format('SECURITY LABEL FOR %I ON COLUMN %s.%I IS %L', provider, rel, col, label) FROM pg_seclabel
        WHERE (objoid, classoid, objsubid) = (rel::oid, 'pg_class'::regclass, num) ORDER BY provider;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.security_labels_ddl IS
    'the statements that give the column `col` the security labels of column number `num`';

CREATE FUNCTION snowflake_id_internal.add_twin_ddl(t snowflake_id_internal.attempt_table, num smallint, label name)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    twin name := twin_name(t, num);
BEGIN
    RETURN NEXT format('ALTER TABLE %s ADD COLUMN %I bigint', t.rel, twin);
    -- Whoever may read the column must still be able to use SELECT * and RETURNING *, and a mask must cover both.
    RETURN QUERY
        SELECT format('GRANT SELECT (%I) ON %s TO %s', twin, t.rel, role_name(grantee))
        FROM pg_attribute, aclexplode(attacl)
        WHERE (attrelid, attnum) = (t.rel::oid, num) AND privilege_type = 'SELECT';
    RETURN QUERY SELECT security_labels_ddl(t.rel, num, twin);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.add_twin_ddl IS 'the statements that add a twin column';

-- psql goes on after an error, and CREATE INDEX CONCURRENTLY cannot be put behind a condition. So a sequence holds each
-- twin index's name, and makes its CREATE INDEX … IF NOT EXISTS do nothing. before_index drops that *placeholder* if
-- the attempt can go on. It is owned by a twin, and so goes with that.
CREATE FUNCTION snowflake_id_internal.placeholders_ddl(t snowflake_id_internal.attempt_table) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    c pg_class := (SELECT it FROM pg_class it WHERE oid = t.rel);
    placeholder text;
BEGIN
    FOR placeholder IN
        SELECT format('%s.%I', c.relnamespace::regnamespace, twin) FROM twin_indexes(t)
        WHERE NOT is_built AND NOT EXISTS (
            SELECT FROM pg_class WHERE (relname, relnamespace) = (twin, c.relnamespace) AND relkind = 'S')
    LOOP
        RETURN NEXT format('CREATE SEQUENCE %s', placeholder);
        RETURN NEXT format('ALTER SEQUENCE %s OWNER TO %s', placeholder, c.relowner::regrole);
        RETURN NEXT format('ALTER SEQUENCE %s OWNED BY %s.%I', placeholder, t.rel, twin_name(t, t.nums[1]));
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.placeholders_ddl IS
    'the statements that hold back the building of a table''s missing twin indexes';

CREATE FUNCTION snowflake_id_internal.mark_twin_ddl(rel regclass, twin name, is_filled boolean) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('COMMENT ON COLUMN %s.%I IS %L', rel, twin, twin_comment(is_filled))
$$;
COMMENT ON FUNCTION snowflake_id_internal.mark_twin_ddl IS 'the statement that records whether a twin is filled';

CREATE FUNCTION snowflake_id_internal.prepare_ddl(t snowflake_id_internal.attempt_table, will_copy boolean)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    col record;
BEGIN
    FOR col IN SELECT * FROM twins(t) WHERE NOT is_tracking LOOP
        IF col.twin_num IS NULL THEN
            RETURN QUERY SELECT add_twin_ddl(t, col.num, col.label);
        END IF;
        RETURN QUERY SELECT twin_trigger_ddl(t, col.num, col.label);
        RETURN NEXT mark_twin_ddl(t.rel, col.twin, is_filled => false);
    END LOOP;
    RETURN QUERY SELECT format('DROP INDEX %s', unwanted_indexes(t));
    IF will_copy THEN
        RETURN QUERY SELECT placeholders_ddl(t);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.prepare_ddl IS
    'the statements that a table still needs before its twins can be filled and indexed';
