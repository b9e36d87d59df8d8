
-- Re-creating a view as it was. PostgreSQL cannot change the type of a column that a view reads.
--
-- The functions in this folder write DDL, and run none. The entry point is adopt_ddl, in 90-adopt-ddl.sql.

CREATE FUNCTION snowflake_id_internal.role_name(role_oid oid) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT CASE role_oid WHEN 0 THEN 'PUBLIC' ELSE role_oid::regrole::text END
$$;
COMMENT ON FUNCTION snowflake_id_internal.role_name IS 'a grantee as DDL names it';

CREATE FUNCTION snowflake_id_internal.grant_ddl(rel regclass, col name, acl aclitem[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('GRANT %s ON %s TO %s%s',
                  string_agg(concat(privilege_type, ' (' || quote_ident(col) || ')'), ', ' ORDER BY privilege_type),
                  rel, role_name(grantee), CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
    FROM aclexplode(acl) WITH ORDINALITY GROUP BY grantee, is_grantable ORDER BY min(ordinality)
$$;
COMMENT ON FUNCTION snowflake_id_internal.grant_ddl IS
    'a GRANT for each grantee of a relation or, unless col is NULL, of its column';

-- `object` is what follows COMMENT ON, such as "INDEX public.recent".
CREATE FUNCTION snowflake_id_internal.comment_ddl(object text, comment text) RETURNS SETOF text
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF comment <> '' THEN
        RETURN NEXT format('COMMENT ON %s IS %L', object, comment);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.comment_ddl IS 'the statement that sets a comment, if there is one';

CREATE FUNCTION snowflake_id_internal.view_ddl(rel regclass) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    v pg_class := (SELECT c FROM pg_class c WHERE oid = rel);
    options text := (
        SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
        FROM pg_options_to_table(v.reloptions));
    -- Default privileges would give the new view grants that the old one may not have had.
    default_grantees oid[] := ARRAY(
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
          AND defaclnamespace IN (0, v.relnamespace));
BEGIN
    -- Step 1: the view, with its options and its owner.
    RETURN NEXT format('CREATE VIEW %s%s AS%s', rel, options, rtrim(pg_get_viewdef(rel), ';'));
    RETURN NEXT format('ALTER VIEW %s OWNER TO %s', rel, v.relowner::regrole);

    -- Step 2: the defaults of its columns, and the comments on the view and its columns.
    RETURN QUERY
        SELECT format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s', rel, attname, pg_get_expr(adbin, adrelid))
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
            SELECT format('REVOKE ALL ON %s FROM %s', rel, string_agg(DISTINCT role_name(grantee), ', '))
            FROM unnest(default_grantees || v.relowner) grantee;
        RETURN QUERY SELECT grant_ddl(rel, NULL, coalesce(v.relacl, acldefault('r', v.relowner)));
    END IF;
    RETURN QUERY
        SELECT grant_ddl(rel, attname, attacl) FROM pg_attribute
        WHERE attrelid = rel AND attacl IS NOT NULL ORDER BY attnum;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_ddl IS
    'the statements that re-create a view, with its owner, options, comments and grants';
