
-- Why a view on a narrow column cannot be dropped and created again.

CREATE FUNCTION snowflake_id_internal.view_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH RECURSIVE widened(key_table, rel) AS (
        SELECT key_table, v FROM unnest(reach), views_on(rel, num) v WHERE narrow
        UNION
        SELECT key_table, v FROM widened, views_on(rel, NULL) v
    ), views AS MATERIALIZED (
        SELECT key_table, rel, relowner, relnamespace, relpersistence, relacl, reltype, typarray
        FROM widened
        JOIN pg_class ON pg_class.oid = rel
        JOIN pg_type ON pg_type.oid = reltype
    )
    -- Views that view_ddl cannot reproduce, or that the caller may not replace.
    SELECT key_table, format('view %s %s', rel, reason),
           'drop it before adopting, and create it again afterwards'
    FROM views,
    LATERAL (VALUES
        (NOT pg_has_role(relowner, 'USAGE'), format('belongs to role %s', relowner::regrole)),
        (NOT has_schema_privilege(relowner, relnamespace, 'CREATE')
            AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user),
            format('is in schema %s, where its owner cannot create it', relnamespace::regnamespace)),
        (relpersistence = 't', 'is temporary'),
        (EXISTS (SELECT FROM pg_seclabel WHERE (classoid, objoid) = ('pg_class'::regclass, rel::oid)),
            'has a security label'),
        (EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid) = ('pg_class'::regclass, rel::oid) AND deptype IN ('e', 'x')
         ), 'belongs to an extension'),
        (EXISTS (
            SELECT FROM aclexplode(relacl) WHERE grantor <> relowner
            UNION ALL
            SELECT FROM pg_attribute, aclexplode(attacl) WHERE attrelid = rel AND grantor <> relowner
         ), 'has a grant that its owner did not make')
    ) checks(failed, reason)
    WHERE failed

    -- Objects that depend on a view or on its row type, other than the views and policies that we re-create too.
    UNION
    SELECT key_table, format('%s uses view %s', describe(classid, objid, objsubid), rel), dependent_remedy(classid)
    FROM views, LATERAL (
        SELECT * FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = rel
        UNION ALL
        SELECT * FROM pg_depend
        WHERE refclassid = 'pg_type'::regclass AND refobjid IN (reltype, typarray) OFFSET 0
    ) d
    WHERE deptype <> 'i' AND NOT CASE classid::regclass
        WHEN 'pg_class'::regclass THEN objid IN (SELECT rel::oid FROM views)
        WHEN 'pg_policy'::regclass THEN refclassid = 'pg_class'::regclass AND is_own_policy(objid)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid = rel FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN
            (SELECT ev_class FROM pg_rewrite WHERE oid = objid AND rulename = '_RETURN')
            IN (SELECT rel::oid FROM views) IS TRUE
        ELSE false END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_obstacles IS
    'why the views on some narrow columns cannot be re-created as they are';
