
-- What the catalog shows that an adoption cannot carry over.

CREATE FUNCTION snowflake_id_internal.key_obstacles(keys snowflake_id_internal.key[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('table %s belongs to role %s', tbl, relowner::regrole)
    FROM unnest(keys) JOIN pg_class ON oid = tbl WHERE NOT pg_has_role(relowner, 'USAGE')

    UNION
    SELECT format('row-level security may hide existing values of %s', tbl)
    FROM unnest(keys) WHERE row_security_active(tbl::oid)

    UNION
    SELECT format('%s uses identity sequence %s', other_user, seq)
    FROM snowflake_id_internal.key_sequences(keys) WHERE is_identity AND other_user IS NOT NULL

    UNION
    SELECT format('foreign key %I on %s takes the values of column %I from %s',
                  conname, conrelid::regclass, col, confrelid::regclass)
    FROM unnest(keys), snowflake_id_internal.family(tbl) member,
    LATERAL (SELECT attnum FROM pg_attribute WHERE attrelid = member AND attname = col OFFSET 0) a,
    snowflake_id_internal.foreign_keys(member, attnum)
    -- A key such as (tenant, id) may be checked against itself.
    WHERE conrelid = member AND attnum = ANY (conkey) AND conparentid = 0 AND confrelid <> conrelid
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_obstacles(snowflake_id_internal.key[]) IS
    'why some keys cannot get a new default';

CREATE FUNCTION snowflake_id_internal.column_obstacles(columns snowflake_id_internal.key_column[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH narrow AS MATERIALIZED (
        SELECT rel, num, inherited, format('%s.%I', rel, label) AS title
        FROM unnest(columns) WHERE narrow
    )
    SELECT format('column %s %s', title, reason)
    FROM narrow
    JOIN pg_class ON pg_class.oid = rel
    JOIN pg_attribute ON (attrelid, attnum) = (rel::oid, num),
    LATERAL (VALUES
        (NOT pg_has_role(relowner, 'USAGE'), format('belongs to role %s', relowner::regrole)),
        (atttypid NOT IN ('int2'::regtype, 'int4'::regtype),
            format('has type %s', atttypid::regtype)),
        (relkind = 'f', 'is in a foreign table'),
        (reloftype <> 0, 'is in a typed table'),
        (attinhcount > 1, 'is inherited from several tables'),
        (EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid, objsubid) = ('pg_class'::regclass, rel::oid, num)
              AND (refclassid, refobjid, deptype) = (classid, objid, 'i') OFFSET 0
         ), 'is in a partition key, which cannot change its type')
    ) checks(failed, reason)
    WHERE failed

    UNION
    SELECT format('%s uses column %s', pg_describe_object(classid, objid, objsubid), title)
    FROM narrow, snowflake_id_internal.users_of(rel, num)
    -- ALTER TABLE rebuilds all these itself, but for the views.
    WHERE NOT CASE classid::regclass
        WHEN 'pg_constraint'::regclass THEN true
        WHEN 'pg_statistic_ext'::regclass THEN true
        WHEN 'pg_class'::regclass THEN
            (SELECT relkind IN ('i', 'I', 'S') FROM pg_class WHERE oid = objid)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adnum = num FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN (
            SELECT rulename = '_RETURN' AND relkind = 'v'
            FROM pg_rewrite JOIN pg_class ON pg_class.oid = ev_class WHERE pg_rewrite.oid = objid)
        ELSE false END

    UNION
    SELECT format('column %s.%I stores rows of %s', attrelid::regclass, attname, rel)
    FROM narrow, LATERAL (
        SELECT attrelid, attname
        FROM pg_class source
        JOIN pg_type ON pg_type.oid = source.reltype
        JOIN pg_depend ON refclassid = 'pg_type'::regclass AND refobjid IN (pg_type.oid, typarray)
        JOIN pg_attribute ON (classid, objid, objsubid) = ('pg_class'::regclass, attrelid, attnum)
        JOIN pg_class store ON store.oid = attrelid AND store.relkind IN ('r', 'p', 'm')
        WHERE source.oid = rel OFFSET 0
    ) stored

    UNION
    SELECT format('foreign key %I on %s leads straight to partition %s',
                  conname, conrelid::regclass, rel)
    FROM narrow, snowflake_id_internal.foreign_keys(rel, num)
    -- ALTER TABLE cannot rebuild the partition's share of an index under such a key.
    WHERE inherited AND confrelid = rel AND num = ANY (confkey) AND conparentid = 0
      AND (SELECT relispartition FROM pg_class WHERE oid = conindid)

    UNION
    SELECT format('trigger %I on %s would fail in open connections, and renewing it takes EXECUTE on %s',
                  label, rel, func)
    FROM snowflake_id_internal.key_triggers(columns)
    WHERE cached AND NOT own AND NOT has_function_privilege(func::oid, 'EXECUTE')
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_obstacles(snowflake_id_internal.key_column[]) IS
    'why some columns cannot be widened';

CREATE FUNCTION snowflake_id_internal.view_obstacles(rels regclass[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH views AS MATERIALIZED (
        SELECT rel, relowner, relnamespace, relpersistence, relacl, reltype, typarray
        FROM unnest(rels) rel
        JOIN pg_class ON pg_class.oid = rel
        JOIN pg_type ON pg_type.oid = reltype
    )
    SELECT format('view %s %s', rel, reason)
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

    UNION
    SELECT format('%s uses view %s', pg_describe_object(classid, objid, objsubid), rel)
    FROM views, LATERAL (
        SELECT * FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = rel
        UNION ALL
        SELECT * FROM pg_depend
        WHERE refclassid = 'pg_type'::regclass AND refobjid IN (reltype, typarray) OFFSET 0
    ) d
    WHERE deptype <> 'i' AND NOT CASE classid::regclass
        WHEN 'pg_class'::regclass THEN objid IN (SELECT rel::oid FROM views)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid = rel FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN
            (SELECT ev_class FROM pg_rewrite WHERE oid = objid AND rulename = '_RETURN')
            IN (SELECT rel::oid FROM views) IS TRUE
        ELSE false END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_obstacles(regclass[]) IS
    'why some views cannot be made again as they are';
