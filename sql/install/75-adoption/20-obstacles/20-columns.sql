
-- Why a narrow column cannot be widened.

CREATE FUNCTION snowflake_id_internal.column_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, format('column %s.%I %s', rel, label, reason), remedy
    FROM unnest(reach)
    JOIN pg_class ON pg_class.oid = rel
    JOIN pg_attribute ON (attrelid, attnum) = (rel::oid, num),
    LATERAL (VALUES
        (NOT pg_has_role(relowner, 'USAGE'),
            format('belongs to role %s', relowner::regrole), 'adopt as a role that has its rights'),
        (atttypid NOT IN ('int2'::regtype, 'int4'::regtype),
            format('has type %s', atttypid::regtype), 'change it to bigint, or to a domain over bigint'),
        (relkind = 'f',
            'is in a foreign table', 'widen it yourself, on the other server and then here, in its topmost table'),
        (reloftype <> 0,
            'is in a typed table', 'move the data to a table in which it is a bigint'),
        (attinhcount > 1,
            'is inherited from several tables', 'move the data to a table in which it is a bigint'),
        (EXISTS (SELECT FROM pg_depend
                 WHERE (classid, objid, objsubid) = ('pg_class'::regclass, rel::oid, num)
                   AND (refclassid, refobjid, deptype) = (classid, objid, 'i') OFFSET 0),
            'is in a partition key, which cannot change its type', 'move the data to a table in which it is a bigint')
    ) checks(failed, reason, remedy)
    WHERE narrow AND failed
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_obstacles IS
    'the narrow columns whose type the caller cannot change with ALTER TABLE';

CREATE FUNCTION snowflake_id_internal.is_own_policy(policy oid) RETURNS boolean
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT pg_has_role(relowner, 'USAGE') FROM pg_policy p JOIN pg_class c ON c.oid = polrelid WHERE p.oid = policy
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_own_policy IS 'whether the caller may drop and create a policy';

-- Without its policy, a table would show too much, or refuse the application's statements.
CREATE FUNCTION snowflake_id_internal.dependent_remedy(catalog oid) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT CASE catalog WHEN 'pg_policy'::regclass THEN 'adopt as a role that has the rights of that table''s owner'
                        ELSE 'drop it before adopting, and create it again afterwards' END
$$;
COMMENT ON FUNCTION snowflake_id_internal.dependent_remedy IS
    'what to do about an object that adoption cannot re-create';

CREATE FUNCTION snowflake_id_internal.column_user_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, format('%s uses column %s.%I', describe(classid, objid, objsubid), rel, label),
           dependent_remedy(classid)
    FROM unnest(reach), users_of(rel, num)
    -- These are the kinds of object that ALTER TABLE rebuilds, or that adopt_ddl re-creates.
    WHERE narrow AND NOT CASE classid::regclass
        WHEN 'pg_constraint'::regclass THEN true
        WHEN 'pg_statistic_ext'::regclass THEN true
        WHEN 'pg_policy'::regclass THEN is_own_policy(objid)
        WHEN 'pg_trigger'::regclass THEN (SELECT starts_with(tgname, '~snowflake_') FROM pg_trigger WHERE oid = objid)
        WHEN 'pg_class'::regclass THEN (SELECT relkind IN ('i', 'I', 'S') FROM pg_class WHERE oid = objid)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adnum = num FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN (
            SELECT rulename = '_RETURN' AND relkind = 'v'
            FROM pg_rewrite JOIN pg_class ON pg_class.oid = ev_class WHERE pg_rewrite.oid = objid)
        ELSE false END
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_user_obstacles IS
    'the objects that depend on a narrow column, and would not survive its widening';

CREATE FUNCTION snowflake_id_internal.stored_row_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, format('column %s.%I stores rows of %s', attrelid::regclass, attname, rel),
           'change that column to another type first'
    FROM unnest(reach), LATERAL (
        SELECT attrelid, attname
        FROM pg_class source
        JOIN pg_type ON pg_type.oid = source.reltype
        JOIN pg_depend ON refclassid = 'pg_type'::regclass AND refobjid IN (pg_type.oid, typarray)
        JOIN pg_attribute ON (classid, objid, objsubid) = ('pg_class'::regclass, attrelid, attnum)
        JOIN pg_class store ON store.oid = attrelid AND store.relkind IN ('r', 'p', 'm')
        WHERE source.oid = rel OFFSET 0
    ) stored
    WHERE narrow
$$;
COMMENT ON FUNCTION snowflake_id_internal.stored_row_obstacles IS
    'the stored columns whose type is the row type of a table to widen, or an array of it';

-- ALTER TABLE cannot rebuild a partition of an index while a foreign key depends on it directly.
CREATE FUNCTION snowflake_id_internal.partition_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, format('foreign key %I on %s leads straight to partition %s', conname, conrelid::regclass, rel),
           'drop it before adopting, and create it again afterwards'
    FROM unnest(reach), foreign_keys(rel, num)
    WHERE narrow AND inherited AND confrelid = rel AND num = ANY (confkey) AND conparentid = 0
      AND (SELECT relispartition FROM pg_class WHERE oid = conindid)
$$;
COMMENT ON FUNCTION snowflake_id_internal.partition_obstacles IS
    'the foreign keys that lead to a narrow column of a partition';

-- Something that does not read a narrow column can still need an index that has it, as with INCLUDE: a foreign key
-- needs a unique index, and a view that groups by a primary key needs that constraint.
CREATE FUNCTION snowflake_id_internal.index_user_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH users AS MATERIALIZED (
        SELECT key_table, rel, label, indexrelid, classid, objid FROM unnest(reach), LATERAL (
            SELECT indexrelid, d.classid, d.objid FROM pg_index, LATERAL (
                SELECT * FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = indexrelid
                UNION ALL
                SELECT u.* FROM pg_constraint c JOIN pg_depend u ON (refclassid, refobjid) = (c.tableoid, c.oid)
                WHERE conrelid = rel AND conindid = indexrelid AND contype = 'p' OFFSET 0
            ) d
            WHERE indrelid = rel AND indisunique AND num = ANY ((indkey::int2[])[indnkeyatts:]) AND deptype = 'n'
            OFFSET 0
        ) included
        WHERE narrow
    )
    SELECT key_table, format('%s needs index %s, which includes column %I',
                             describe(classid, objid, 0), indexrelid::regclass, label),
           'drop it before adopting, and create it again afterwards'
    FROM users u
    -- Whatever reads a narrow column itself is created again anyway.
    WHERE NOT EXISTS (
        SELECT FROM unnest(reach) r, users_of(r.rel, r.num) reader
        WHERE r.narrow AND r.rel = u.rel AND (reader.classid, reader.objid) = (u.classid, u.objid))
$$;
COMMENT ON FUNCTION snowflake_id_internal.index_user_obstacles IS
    'the objects that keep an index on a narrow column from being rebuilt';

CREATE FUNCTION snowflake_id_internal.trigger_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table,
           format('trigger %I on %s would fail in open connections unless it is re-created', t.label, rel),
           format('grant the caller EXECUTE on %s', func)
    FROM triggers_to_recreate(distinct_columns(reach)) t JOIN unnest(reach) USING (rel)
    WHERE narrow AND NOT has_function_privilege(func::oid, 'EXECUTE')
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_obstacles IS
    'the triggers that adopt_ddl has to re-create, and cannot';
