
-- Removing twins: all of an attempt's for an undo, or only those that it no longer needs, because the user has dropped
-- a column or a foreign key. The entry point is removal_steps.

-- The trigger is found by what it depends on, since the user may have renamed it or moved its table to another schema.
-- Release 0.4.0 had one trigger for all of a table's twins.
CREATE FUNCTION snowflake_id_internal.drop_twin_trigger(rel regclass, twin name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    trig record;
BEGIN
    FOR trig IN
        SELECT tgname, tgfoid::regprocedure, pg_has_role(proowner, 'USAGE') AS is_own
        FROM pg_trigger t JOIN pg_proc f ON f.oid = tgfoid
        WHERE tgrelid = rel AND starts_with(proname, 'zz_snowflake_') AND (tgname = '~snowflake_copy' OR EXISTS (
            SELECT FROM pg_depend JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
            WHERE (classid, objid) = (t.tableoid, t.oid) AND attrelid = rel AND attname = twin))
    LOOP
        EXECUTE format('DROP TRIGGER %I ON %s', trig.tgname, rel);
        IF trig.is_own THEN
            EXECUTE format('DROP FUNCTION %s', trig.tgfoid);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_twin_trigger IS
    'drop the trigger that keeps a twin equal to its column, and its function';

CREATE FUNCTION snowflake_id_internal.drop_twin_trigger_ddl(rel regclass, twin name) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN format('SELECT snowflake_id_internal.drop_twin_trigger(%L, %L)', rel, twin);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_twin_trigger_ddl IS 'the statement that drops a twin''s trigger';

CREATE FUNCTION snowflake_id_internal.attempt_twins(tbl regclass) RETURNS TABLE (rel regclass, twin name)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT attrelid::regclass, attname FROM pg_attribute
    WHERE starts_with(attname, format('zz_snowflake_%s_', tbl::oid)) AND (parse_twin_name(attname)).rel = attrelid
$$;
COMMENT ON FUNCTION snowflake_id_internal.attempt_twins IS
    'the twins of the attempt on a table''s key, in whatever table they are';

CREATE FUNCTION snowflake_id_internal.stray_twins(tbl regclass) RETURNS TABLE (rel regclass, twin name)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH RECURSIVE referencing(rel) AS (
        SELECT tbl::oid
        UNION
        SELECT conrelid FROM referencing JOIN pg_constraint ON confrelid = rel
    )
    SELECT rel::regclass, twin FROM referencing, twins_in(rel::regclass)
    WHERE key_table IS NULL AND (SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = rel)
$$;
COMMENT ON FUNCTION snowflake_id_internal.stray_twins IS
    'the twins that no attempt can use, in a table and in those whose foreign keys lead to it';

-- Dropping a column or a table with CASCADE drops our trigger, and leaves its function.
CREATE FUNCTION snowflake_id_internal.unused_functions_steps(tbl regclass) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('DROP FUNCTION IF EXISTS %s;', f.oid::regprocedure)
    FROM pg_proc f, parse_twin_name(proname) named
    WHERE proname >= 'zz_snowflake_' AND named.key_table IS NOT NULL AND pg_has_role(proowner, 'USAGE')
      AND (named.key_table = tbl OR NOT EXISTS (SELECT FROM pg_class WHERE oid = named.key_table))
      AND NOT EXISTS (SELECT FROM pg_trigger WHERE tgfoid = f.oid)
    ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.unused_functions_steps IS
    'the steps that drop the trigger functions which an attempt has left behind';

-- `kept` is the tables whose twins are still needed. Dropping a twin drops its indexes, proofs and placeholders too.
CREATE FUNCTION snowflake_id_internal.removal_steps(
    tbl regclass, kept snowflake_id_internal.attempt_table[], strays_too boolean)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    removal record;
BEGIN
    RETURN QUERY SELECT unused_functions_steps(tbl);
    FOR removal IN
        SELECT rel, array_agg(twin ORDER BY twin) AS twins FROM (
            SELECT * FROM attempt_twins(tbl)
            UNION SELECT * FROM stray_twins(tbl) WHERE strays_too
            EXCEPT SELECT t.rel, twin FROM unnest(kept) t, twins(t)
        ) removed GROUP BY rel ORDER BY rel::text
    LOOP
        PERFORM report(format('table %s online, or undo that', tbl), NULL, ARRAY(
            SELECT problem || ', so ' || remedy
            FROM unnest(removal.twins) twin, twin_user_obstacles(removal.rel, twin)));
        RETURN QUERY SELECT locked_step(ARRAY[removal.rel], NULL,
            ARRAY(SELECT drop_twin_trigger_ddl(removal.rel, twin) FROM unnest(removal.twins) twin)
            || ARRAY(SELECT format('ALTER TABLE %s DROP COLUMN %I', removal.rel, twin)
                     FROM unnest(removal.twins) twin));
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.removal_steps IS 'the steps that remove an attempt''s twins';
