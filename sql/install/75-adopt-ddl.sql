
-- Writing the DDL of an adoption. Nothing here runs it. The entry point is adopt_ddl, at the end,
-- which is given the columns and views that the functions of 72-adopt-reach.sql found.

CREATE FUNCTION snowflake_id_internal.view_ddl(rel regclass) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    v pg_class := (SELECT c FROM pg_class c WHERE oid = rel);
    -- Default privileges would give the new view grants that the old one may not have had.
    default_grantees oid[] := ARRAY(
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
          AND defaclnamespace IN (0, v.relnamespace));
    regrant boolean := v.relacl IS NOT NULL OR default_grantees <> '{}';
BEGIN
    -- Step 1: the view, with its options and its owner.
    RETURN NEXT format('CREATE VIEW %s%s AS%s', rel,
        (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
         FROM pg_options_to_table(v.reloptions)),
        rtrim(pg_get_viewdef(rel), ';'));
    RETURN NEXT format('ALTER VIEW %s OWNER TO %s', rel, v.relowner::regrole);

    -- Step 2: the defaults of its columns, and the comments on the view and its columns.
    RETURN QUERY
        SELECT format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s',
                      rel, attname, pg_get_expr(adbin, adrelid))
        FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        WHERE adrelid = rel ORDER BY adnum;
    RETURN QUERY
        SELECT CASE objsubid
            WHEN 0 THEN format('COMMENT ON VIEW %s IS %L', rel, description)
            ELSE format('COMMENT ON COLUMN %s.%I IS %L', rel, attname, description) END
        FROM pg_description LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
        WHERE classoid = 'pg_class'::regclass AND objoid = rel ORDER BY objsubid;

    -- Step 3: revoke what the new view starts with, and grant what the old view had. There is one
    -- GRANT for each grantee of the view or of a column, in the original order.
    IF regrant THEN
        RETURN QUERY
            SELECT format('REVOKE ALL ON %s FROM %s', rel, string_agg(DISTINCT
                          CASE who WHEN 0 THEN 'PUBLIC' ELSE who::regrole::text END, ', '))
            FROM unnest(default_grantees || v.relowner) who;
    END IF;
    RETURN QUERY
        SELECT format('GRANT %s ON %s TO %s%s',
                      string_agg(privilege_type || on_column, ', ' ORDER BY privilege_type), rel,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                      CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
        FROM (
            SELECT '', coalesce(v.relacl, acldefault('r', v.relowner)) WHERE regrant
            UNION ALL
            SELECT format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = rel
        ) acls(on_column, acl), aclexplode(acl) WITH ORDINALITY
        GROUP BY on_column, grantee, is_grantable ORDER BY on_column, min(ordinality);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_ddl(regclass) IS
    'the statements that re-create a view, with its owner, options, comments and grants';

CREATE FUNCTION snowflake_id_internal.trigger_ddl(trig oid) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `copies` is the trigger and its clones on partitions. Only the topmost is dropped and created,
    -- but each may be enabled differently and have its own comment.
    WITH RECURSIVE copies AS (
        SELECT *, tgname AS label, 0 AS depth FROM pg_trigger WHERE oid = trig
        UNION ALL
        SELECT t.*, label, depth + 1
        FROM copies JOIN pg_inherits ON inhparent = copies.tgrelid
        JOIN pg_trigger t ON t.tgrelid = inhrelid AND t.tgparentid = copies.oid
    )
    SELECT statement
    FROM copies, format('%I ON %s', label, tgrelid::regclass) title, LATERAL (VALUES
        (1, CASE WHEN depth = 0 THEN 'DROP TRIGGER ' || title END),
        (2, CASE WHEN depth = 0 THEN pg_get_triggerdef(oid) END),
        (3, CASE WHEN tgenabled <> 'O' THEN format(
            'ALTER TABLE ONLY %s %s TRIGGER %I', tgrelid::regclass,
            CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE REPLICA' END,
            label) END),
        (4, format('COMMENT ON TRIGGER %s IS ', title)
            || quote_literal(obj_description(oid, 'pg_trigger'))),
        (5, format('COMMENT ON CONSTRAINT %s IS ', title)
            || quote_literal(obj_description(tgconstraint, 'pg_constraint')))
    ) steps(n, statement)
    WHERE statement IS NOT NULL ORDER BY depth, title, n
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_ddl(oid) IS
    'the statements that re-create a trigger, with its state and comments on every partition';

-- Each backend caches the plans of a PL/pgSQL function, and those plans expect the old type in a field
-- such as NEW.id. The backend recompiles the function when its pg_proc row changes, or when a new
-- trigger fires it.
CREATE FUNCTION snowflake_id_internal.recompile_ddl(
    columns snowflake_id_internal.key_column[], views regclass[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Step 1: for each of the caller's own PL/pgSQL functions that may hold a row of a changed table
    -- or view, an ALTER that sets an attribute to the value that it already has.
    RETURN QUERY
        WITH changed(rel) AS (
            SELECT rel FROM unnest(columns) WHERE narrow
            UNION SELECT unnest(views)
        ), own AS MATERIALIZED (
            SELECT oid, prosrc, proargtypes FROM pg_proc f
            WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql')
              AND pg_has_role(proowner, 'USAGE') AND has_schema_privilege(pronamespace, 'USAGE')
              AND NOT pg_is_other_temp_schema(pronamespace) AND EXISTS (TABLE changed)
              AND NOT EXISTS (SELECT FROM pg_depend
                              WHERE (classid, objid, deptype) = ('pg_proc'::regclass, f.oid, 'e'))
        ), stale(func) AS (
            SELECT func::oid FROM snowflake_id_internal.key_triggers(columns) t WHERE cached AND t.own
            UNION
            -- A trigger function may pass NEW to a function that takes any row.
            SELECT oid FROM own WHERE proargtypes::oid[] && '{record,anyelement}'::regtype[]::oid[]
            UNION
            -- Any function that names a table may keep one of its rows in a record.
            SELECT oid FROM own, regexp_matches(lower(concat(pg_get_function_arguments(oid), ' ', prosrc)),
                                                '"[^"]+"|[[:alnum:]_]+', 'g') word
            WHERE (btrim(word[1], '"') IN (
                SELECT lower(relname::text) FROM changed JOIN pg_class c ON c.oid = rel)) IS TRUE
        )
        SELECT CASE prokind
            WHEN 'p' THEN format('ALTER PROCEDURE %s SECURITY %s', func::regprocedure,
                                 CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END)
            ELSE format('ALTER FUNCTION %s COST %s', func::regprocedure, procost) END
        FROM stale JOIN pg_proc ON oid = func ORDER BY 1;
    -- Step 2: the caller cannot alter another role's function, so re-create the triggers that call it.
    RETURN QUERY
        SELECT statement
        FROM snowflake_id_internal.key_triggers(columns),
             snowflake_id_internal.trigger_ddl(trig) WITH ORDINALITY AS ddl(statement, n)
        WHERE cached AND NOT own ORDER BY rel::text, label, n;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.recompile_ddl(snowflake_id_internal.key_column[], regclass[]) IS
    'statements that change nothing, but make open connections recompile functions';

CREATE FUNCTION snowflake_id_internal.adopt_ddl(
    keys snowflake_id_internal.key[], columns snowflake_id_internal.key_column[], views regclass[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The foreign keys that have narrow columns in two tables. They are dropped and added again,
    -- because ALTER TABLE would otherwise validate each of them twice.
    dropped_fkeys oid[] := ARRAY(
        SELECT oid FROM unnest(columns), snowflake_id_internal.foreign_keys(rel, num)
        WHERE narrow AND conparentid = 0 GROUP BY oid HAVING min(rel::oid) <> max(rel::oid));
BEGIN
    -- Step 1: drop the views and foreign keys that are in the way.
    RETURN QUERY SELECT 'DROP VIEW ' || array_to_string(views, ', ') WHERE cardinality(views) > 0;
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', conrelid::regclass,
                      string_agg(format('DROP CONSTRAINT %I', conname), ', ' ORDER BY conname))
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con GROUP BY conrelid ORDER BY 1;

    -- Step 2: drop the identities. From PostgreSQL 17 on, partitions share their parent's identity
    -- and lose it with the parent.
    RETURN QUERY
        SELECT format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', member, col)
        FROM unnest(keys), snowflake_id_internal.family(tbl) member
        WHERE (SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = member AND attname = col)
          AND (SELECT NOT relispartition OR current_setting('server_version_num')::int < 170000
               FROM pg_class WHERE oid = member)
        ORDER BY 1;

    -- Step 3: widen the columns and set the defaults. There is one statement for each table, so that
    -- the table is rewritten once.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', rel, string_agg(change, ', ' ORDER BY num)) FROM (
            SELECT rel, num, format('ALTER COLUMN %I TYPE bigint', label)
            FROM unnest(columns) WHERE narrow AND NOT inherited
            UNION ALL
            SELECT tbl, NULL, format('ALTER COLUMN %I SET DEFAULT %s',
                                     col, '@extschema@.snowflake_next()'::regprocedure)
            FROM unnest(keys) WHERE kind <> 'adopted'
        ) changes(rel, num, change) GROUP BY rel ORDER BY 1;

    -- Step 4: drop the old sequences, or disown those that something else still uses.
    RETURN QUERY
        SELECT format(CASE WHEN other_user IS NULL THEN 'DROP SEQUENCE %s'
                           ELSE 'ALTER SEQUENCE %s OWNED BY NONE' END, seq)
        FROM snowflake_id_internal.key_sequences(keys) WHERE NOT is_identity ORDER BY 1;

    -- Step 5: restore the foreign keys with their comments, and then the views.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', conrelid::regclass, string_agg(
                   format('ADD CONSTRAINT %I %s', conname, pg_get_constraintdef(con)), ', ' ORDER BY con))
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con GROUP BY conrelid ORDER BY 1;
    RETURN QUERY
        SELECT format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, conrelid::regclass, description)
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con
        JOIN pg_description ON (objoid, classoid) = (con, 'pg_constraint'::regclass) ORDER BY 1;
    RETURN QUERY
        SELECT statement
        FROM unnest(views) WITH ORDINALITY AS v(rel, place),
             snowflake_id_internal.view_ddl(rel) WITH ORDINALITY AS ddl(statement, n)
        ORDER BY place, n;

    -- Step 6: make open connections forget the old types.
    RETURN QUERY SELECT snowflake_id_internal.recompile_ddl(columns, views);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_ddl(
    snowflake_id_internal.key[], snowflake_id_internal.key_column[], regclass[]) IS
    'the statements that widen some keys and move them to snowflake_next()';
