
-- Moving a serial or identity column to snowflake_next(), with the caller's own rights.

CREATE FUNCTION snowflake_id_internal.view_ddl(rel regclass) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    v pg_class := (SELECT c FROM pg_class c WHERE oid = rel);
    -- Default privileges would give the new view grants that the old one may not have had.
    by_default oid[] := ARRAY(
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
          AND defaclnamespace IN (0, v.relnamespace));
    regrant boolean := v.relacl IS NOT NULL OR by_default <> '{}';
BEGIN
    RETURN NEXT format('CREATE VIEW %s%s AS%s', rel,
        (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
         FROM pg_options_to_table(v.reloptions)),
        rtrim(pg_get_viewdef(rel), ';'));
    RETURN NEXT format('ALTER VIEW %s OWNER TO %s', rel, v.relowner::regrole);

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

    IF regrant THEN
        RETURN QUERY
            SELECT format('REVOKE ALL ON %s FROM %s', rel, string_agg(DISTINCT
                          CASE who WHEN 0 THEN 'PUBLIC' ELSE who::regrole::text END, ', '))
            FROM unnest(by_default || v.relowner) who;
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
    'the statements that make a view again, with its owner, options, comments and grants';

CREATE FUNCTION snowflake_id_internal.adopt_ddl(tbl regclass, col name, set_default boolean)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT 'DROP VIEW ' || string_agg(rel::text, ', ' ORDER BY depth DESC, rel::text)
        FROM snowflake_id_internal.key_views(tbl, col) HAVING count(*) > 0;
    -- From PostgreSQL 17 on, partitions share their parent's identity and lose it with the parent.
    RETURN QUERY
        SELECT format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', member, col)
        FROM snowflake_id_internal.family(tbl) member
        JOIN pg_attribute ON attrelid = member AND attname = col AND attidentity <> ''
        JOIN pg_class ON pg_class.oid = member
        WHERE NOT relispartition OR current_setting('server_version_num')::int < 170000;
    -- One statement for each table, so that it is rewritten once.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', rel,
                      string_agg(format('ALTER COLUMN %I TYPE bigint', label), ', ' ORDER BY num))
        FROM snowflake_id_internal.key_columns(tbl, col) WHERE narrow AND NOT inherited
        GROUP BY rel ORDER BY rel <> tbl, rel::text;
    IF set_default THEN
        RETURN NEXT format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s',
                           tbl, col, '@extschema@.snowflake_next()'::regprocedure);
        RETURN QUERY
            SELECT format(CASE WHEN other_user IS NULL THEN 'DROP SEQUENCE %s'
                               ELSE 'ALTER SEQUENCE %s OWNED BY NONE' END, seq)
            FROM snowflake_id_internal.key_sequences(tbl, col) WHERE NOT is_identity;
    END IF;
    RETURN QUERY
        SELECT statement
        FROM snowflake_id_internal.key_views(tbl, col),
             snowflake_id_internal.view_ddl(rel) WITH ORDINALITY AS ddl(statement, n)
        ORDER BY depth, rel::text, n;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_ddl(regclass, name, boolean) IS
    'the statements that widen a key and move it to snowflake_next()';

-- The last two settings make the constants in a view's text read back exactly.
CREATE FUNCTION snowflake_adopt(tbl regclass, col name DEFAULT NULL, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO' AS $$
DECLARE
    key record;
    adopted boolean;
    new_id bigint;
    obstacles text;
    rewritten text;
    statement text;
BEGIN
    IF tbl IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl and dry_run cannot be NULL';
    ELSIF NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl AND relkind IN ('r', 'p')) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', tbl);
    ELSIF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = tbl), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', tbl);
    END IF;
    col := snowflake_id_internal.key_name(tbl, col);

    -- Look once without the lock, so that a run with nothing to do blocks nobody.
    FOR pass IN 1..2 LOOP
        SELECT attinhcount, attidentity, atttypid, pg_get_expr(adbin, adrelid) AS source INTO key
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = tbl AND attname = col;
        adopted := key.source IS NOT DISTINCT FROM '@extschema@.snowflake_next()'::regprocedure::text;
        IF adopted AND NOT EXISTS (
            SELECT FROM snowflake_id_internal.key_columns(tbl, col) WHERE narrow
        ) THEN
            RETURN;
        END IF;
        EXIT WHEN dry_run OR pass = 2;
        IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'cannot adopt a column under a snapshot that may miss rows and views',
                HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED.';
        END IF;
        EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', tbl);
    END LOOP;

    IF key.attinhcount > 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column %I of table %s is inherited', col, tbl),
            HINT = 'Adopt it in the topmost parent table.';
    ELSIF key.atttypid NOT IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) OR NOT (
        adopted OR key.attidentity <> ''
        OR coalesce(key.source, '') ~ '^nextval[(]''([^'']|'''')*''::regclass[)]$'
    ) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column %I of table %s is neither serial nor identity', col, tbl);
    END IF;

    -- Drawing an ID proves that the server can generate, and that all later IDs are above it.
    IF dry_run THEN
        SELECT @extschema@.snowflake_max(clock_timestamp() + clock_lead) INTO new_id
        FROM @extschema@.snowflake_status;
    ELSE
        new_id := @extschema@.snowflake_next();
    END IF;
    SELECT string_agg(obstacle, '; ' ORDER BY obstacle) INTO obstacles FROM (
        SELECT snowflake_id_internal.column_obstacles(tbl, col)
        UNION SELECT snowflake_id_internal.view_obstacles(tbl, col)
        UNION SELECT snowflake_id_internal.value_obstacles(tbl, col, new_id)
    ) found(obstacle);
    IF obstacles IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt column %I of table %s: %s', col, tbl, obstacles),
            HINT = 'Nothing was changed. Remove what is named, adopt the column, and put it back.';
    END IF;

    SELECT string_agg(DISTINCT rel::text, ', ') INTO rewritten
    FROM snowflake_id_internal.key_columns(tbl, col) JOIN pg_class ON oid = rel
    WHERE narrow AND relkind = 'r';
    IF rewritten IS NOT NULL THEN
        RAISE NOTICE 'these tables will be rewritten under an exclusive lock: %', rewritten;
    END IF;

    FOREACH statement IN ARRAY ARRAY(SELECT snowflake_id_internal.adopt_ddl(tbl, col, NOT adopted))
    LOOP
        IF NOT dry_run THEN
            BEGIN
                EXECUTE statement;
            -- The catalog does not show that a view or index calls a function that takes no bigint.
            EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
                RAISE USING ERRCODE = SQLSTATE,
                    MESSAGE = format('cannot adopt column %I of table %s: %s failed: %s',
                                     col, tbl, split_part(statement, E'\n', 1), SQLERRM),
                    HINT = 'Nothing was changed. Make it work with a bigint, and try again.';
            END;
        END IF;
        RETURN NEXT statement || ';';
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_adopt(regclass, name, boolean) IS
    'move a serial or identity column to snowflake_next(), and return the DDL';
