
-- Writing the DDL of an adoption. Nothing here runs it. The entry point is adopt_ddl, at the end,
-- and the columns and views come from 02-find-reach.sql.

CREATE FUNCTION snowflake_id_internal.grant_ddl(rel regclass, col name, acl aclitem[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('GRANT %s ON %s TO %s%s',
                  string_agg(concat(privilege_type, ' (' || quote_ident(col) || ')'), ', ' ORDER BY privilege_type),
                  rel, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                  CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
    FROM aclexplode(acl) WITH ORDINALITY GROUP BY grantee, is_grantable ORDER BY min(ordinality)
$$;
COMMENT ON FUNCTION snowflake_id_internal.grant_ddl(regclass, name, aclitem[]) IS
    'a GRANT for each grantee of a relation or, unless col is NULL, of its column';

CREATE FUNCTION snowflake_id_internal.view_ddl(rel regclass) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    v pg_class := (SELECT c FROM pg_class c WHERE oid = rel);
    -- Default privileges would give the new view grants that the old one may not have had.
    default_grantees oid[] := ARRAY(
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
          AND defaclnamespace IN (0, v.relnamespace));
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

    -- Step 3: revoke what the new view starts with, and grant what the old view had.
    IF v.relacl IS NOT NULL OR default_grantees <> '{}' THEN
        RETURN QUERY
            SELECT format('REVOKE ALL ON %s FROM %s', rel, string_agg(DISTINCT
                          CASE who WHEN 0 THEN 'PUBLIC' ELSE who::regrole::text END, ', '))
            FROM unnest(default_grantees || v.relowner) who;
        RETURN QUERY SELECT snowflake_id_internal.grant_ddl(rel, NULL, coalesce(v.relacl, acldefault('r', v.relowner)));
    END IF;
    RETURN QUERY SELECT snowflake_id_internal.grant_ddl(rel, attname, attacl) FROM pg_attribute WHERE attrelid = rel ORDER BY attnum;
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
CREATE FUNCTION snowflake_id_internal.recompile_ddl(columns snowflake_id_internal.key_column[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- For each of the caller's own PL/pgSQL functions that may hold a row of a changed table or view,
    -- an ALTER that sets an attribute to the value that it already has.
    WITH stale(func) AS (
        SELECT func::oid FROM snowflake_id_internal.key_triggers(columns)
        -- A trigger function may pass NEW to a function that takes any row.
        UNION SELECT oid FROM pg_proc WHERE proargtypes::oid[] && '{record,anyelement}'::regtype[]::oid[]
        UNION SELECT func FROM snowflake_id_internal.functions_naming(
            ARRAY(SELECT rel FROM unnest(columns) WHERE narrow) || snowflake_id_internal.key_views(columns))
    )
    SELECT CASE prokind
        WHEN 'p' THEN format('ALTER PROCEDURE %s SECURITY %s', func::regprocedure,
                             CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END)
        ELSE format('ALTER FUNCTION %s COST %s', func::regprocedure, procost) END
    FROM stale JOIN pg_proc ON oid = func
    WHERE EXISTS (SELECT FROM unnest(columns) WHERE narrow) AND NOT starts_with(proname, 'zz_snowflake_')
      AND prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql') AND pg_has_role(proowner, 'USAGE')
      AND has_schema_privilege(pronamespace, 'USAGE') AND NOT pg_is_other_temp_schema(pronamespace)
      AND (func IN (SELECT func FROM snowflake_id_internal.key_triggers(columns)) OR NOT EXISTS (
          SELECT FROM pg_depend WHERE (classid, objid, deptype) = ('pg_proc'::regclass, func, 'e')))
    ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.recompile_ddl(snowflake_id_internal.key_column[]) IS
    'statements that change nothing, but make open connections recompile functions';

-- With `online`, the columns are not rewritten, but swapped for the copies of 11-online-steps.sql. The
-- settings make the text the same in every session, and its constants read back exactly.
CREATE FUNCTION snowflake_id_internal.adopt_ddl(keys snowflake_id_internal.key[], online boolean) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO'
    SET IntervalStyle = 'postgres' SET TimeZone = 'UTC' SET quote_all_identifiers = off AS $$
DECLARE
    columns snowflake_id_internal.key_column[] := snowflake_id_internal.distinct_columns(snowflake_id_internal.reached_columns(keys));
    views regclass[] := snowflake_id_internal.key_views(columns);
    -- These foreign keys are dropped and added again. ALTER TABLE would do that itself, but would
    -- validate one with narrow columns in two tables twice.
    dropped_fkeys oid[] := ARRAY(
        SELECT oid FROM unnest(columns), snowflake_id_internal.foreign_keys(rel, num)
        WHERE narrow AND conparentid = 0 GROUP BY oid HAVING online OR min(rel::oid) <> max(rel::oid));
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
    RETURN QUERY SELECT snowflake_id_internal.swap_ddl(columns) WHERE online;
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', rel, string_agg(change, ', ' ORDER BY num)) FROM (
            SELECT rel, num, format('ALTER COLUMN %I TYPE bigint', label)
            FROM unnest(columns) WHERE narrow AND NOT inherited AND NOT online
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

    -- Step 5: restore the foreign keys with their comments, and then the views. Online, a later step
    -- validates a foreign key, and until then its comment says so.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', conrelid::regclass, string_agg(format('ADD CONSTRAINT %I %s%s', conname,
                   pg_get_constraintdef(con), CASE WHEN online AND convalidated THEN ' NOT VALID' END), ', ' ORDER BY con))
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con GROUP BY conrelid ORDER BY 1;
    RETURN QUERY
        SELECT format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, conrelid::regclass, comment)
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con, concat(CASE WHEN online AND convalidated
            THEN 'snowflake_id: to be validated. ' END, obj_description(con, 'pg_constraint')) comment
        WHERE comment <> '' ORDER BY 1;
    RETURN QUERY
        SELECT statement
        FROM unnest(views) WITH ORDINALITY AS v(rel, place), snowflake_id_internal.view_ddl(rel) WITH ORDINALITY AS ddl(statement, n)
        ORDER BY place, n;

    -- Step 6: recompile_ddl cannot alter another role's function, so re-create the triggers that call it.
    RETURN QUERY
        SELECT statement FROM snowflake_id_internal.key_triggers(columns), snowflake_id_internal.trigger_ddl(trig) WITH ORDINALITY AS ddl(statement, n)
        WHERE cached AND NOT own AND label <> '~snowflake_copy' ORDER BY rel::text, label, n;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_ddl(snowflake_id_internal.key[], boolean) IS
    'the statements that widen some keys and move them to snowflake_next()';
