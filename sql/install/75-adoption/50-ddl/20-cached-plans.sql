
-- Making open connections forget the old types.
--
-- Each backend caches the plans of a PL/pgSQL function, and those plans expect the old type in a field such as NEW.id.
-- The backend recompiles the function when its pg_proc row changes, or when a new trigger fires it. So we alter the
-- caller's own functions, and re-create the triggers that call another role's.

CREATE FUNCTION snowflake_id_internal.triggers_to_recreate(columns snowflake_id_internal.key_column[])
    RETURNS TABLE (trig oid, rel regclass, label name, func regprocedure)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT trig, rel, label, func FROM key_triggers(columns) WHERE cached AND NOT own
$$;
COMMENT ON FUNCTION snowflake_id_internal.triggers_to_recreate IS
    'the triggers on the tables to widen that call another role''s PL/pgSQL function';

CREATE FUNCTION snowflake_id_internal.trigger_ddl(trig oid) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    top pg_trigger := (SELECT t FROM pg_trigger t WHERE oid = trig);
    member record;
    title text;
BEGIN
    RETURN NEXT format('DROP TRIGGER %I ON %s', top.tgname, top.tgrelid::regclass);
    RETURN NEXT pg_get_triggerdef(trig);

    -- That also creates its clones on partitions. But each may be enabled differently, and have its own comment.
    FOR member IN
        WITH RECURSIVE members AS (
            SELECT *, 0 AS depth FROM pg_trigger WHERE oid = trig
            UNION ALL
            SELECT t.*, depth + 1
            FROM members JOIN pg_inherits ON inhparent = members.tgrelid
            JOIN pg_trigger t ON t.tgrelid = inhrelid AND t.tgparentid = members.oid
        )
        SELECT * FROM members ORDER BY depth, tgrelid::regclass::text
    LOOP
        IF member.tgenabled <> 'O' THEN
            RETURN NEXT trigger_state_ddl(member.tgrelid, top.tgname, member.tgenabled);
        END IF;
        title := format('%I ON %s', top.tgname, member.tgrelid::regclass);
        RETURN QUERY SELECT comment_ddl('TRIGGER ' || title, obj_description(member.oid, 'pg_trigger'));
        RETURN QUERY SELECT comment_ddl('CONSTRAINT ' || title, obj_description(member.tgconstraint, 'pg_constraint'));
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_ddl IS
    'the statements that re-create a trigger, with its state and comments on every partition';

CREATE FUNCTION snowflake_id_internal.trigger_state_ddl(rel regclass, label name, tgenabled "char") RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('ALTER TABLE ONLY %s %s TRIGGER %I', rel, CASE tgenabled
        WHEN 'D' THEN 'DISABLE'
        WHEN 'O' THEN 'ENABLE'
        WHEN 'A' THEN 'ENABLE ALWAYS'
        WHEN 'R' THEN 'ENABLE REPLICA' END, label)
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_state_ddl IS 'the statement that enables or disables a trigger';

CREATE FUNCTION snowflake_id_internal.recompile_ddl(columns snowflake_id_internal.key_column[]) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    widened regclass[] := widened_tables(columns);
BEGIN
    IF widened = '{}' THEN
        RETURN;
    END IF;
    RETURN QUERY
        -- The functions that may hold a row of a changed table or view.
        WITH triggered AS MATERIALIZED (
            SELECT func::oid FROM key_triggers(columns)
        ), stale AS (
            TABLE triggered
            -- A trigger function may pass NEW to a function that takes any row.
            UNION SELECT oid FROM pg_proc WHERE proargtypes::oid[] && '{record,anyelement}'::regtype[]::oid[]
            UNION SELECT func FROM functions_naming(widened || key_views(columns))
        )
        -- Each gets an ALTER that sets an attribute to the value that it already has.
        SELECT CASE prokind
            WHEN 'p' THEN format('ALTER PROCEDURE %s SECURITY %s', func::regprocedure,
                                 CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END)
            ELSE format('ALTER FUNCTION %s COST %s', func::regprocedure, procost) END
        FROM stale JOIN pg_proc ON oid = func
        WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql')
          AND pg_has_role(proowner, 'USAGE')
          AND has_schema_privilege(pronamespace, 'USAGE') AND NOT pg_is_other_temp_schema(pronamespace)
          AND NOT starts_with(proname, 'zz_snowflake_')
          -- An extension's function is left alone, unless a trigger calls it.
          AND (func IN (TABLE triggered)
               OR NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_proc'::regclass, func, 'e'))
                  AND func NOT IN (SELECT stand_in_functions()))
        ORDER BY 1;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.recompile_ddl IS
    'statements that change nothing, but make open connections recompile functions';
