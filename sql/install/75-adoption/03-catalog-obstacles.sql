
-- The obstacles that the catalog shows. An obstacle makes adoption refuse; those that depend on the
-- tables' rows are in 06-try-new-ids.sql.
--
-- Each function returns a row for each obstacle: the table whose key it stops, a problem that names the
-- object, and a remedy. The user reads them as one sentence, "problem, so remedy".

CREATE FUNCTION snowflake_id_internal.describe(classid oid, objid oid, objsubid integer) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN replace(pg_describe_object(classid, objid, objsubid), 'rule _RETURN on ', '');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.describe(oid, oid, integer) IS
    'an object''s description, in which a view stands for the rule that defines it';

CREATE FUNCTION snowflake_id_internal.key_obstacles(keys snowflake_id_internal.key[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Each key's table, and each of its partitions and children.
    WITH members AS MATERIALIZED (
        SELECT tbl, col, member, member = tbl OR kind <> 'adopted' AS is_needed,
               (SELECT relowner FROM pg_class WHERE oid = member)
        FROM unnest(keys), snowflake_id_internal.family(tbl) member
    )
    SELECT tbl, format('table %s belongs to role %s', member, relowner::regrole),
           'adopt as a role that has its rights'
    FROM members WHERE is_needed AND NOT pg_has_role(relowner, 'USAGE')

    UNION
    SELECT tbl, format('row-level security may hide existing values of %s', member),
           'adopt as a role that bypasses it'
    FROM members WHERE is_needed AND row_security_active(member::oid)

    UNION
    SELECT key_table, format('%s uses identity sequence %s', other_user, seq), 'remove that use first'
    FROM snowflake_id_internal.key_sequences(keys) WHERE is_identity AND other_user IS NOT NULL

    UNION
    SELECT tbl, format('foreign key %I on %s takes the values of column %I from %s',
                       conname, conrelid::regclass, col, confrelid::regclass),
           'drop the column''s default, and adopt the referenced table instead'
    FROM members,
    LATERAL (SELECT attnum FROM pg_attribute WHERE attrelid = member AND attname = col OFFSET 0) a,
    snowflake_id_internal.foreign_keys(member, attnum)
    -- A key such as (tenant, id) may be checked against itself.
    WHERE conrelid = member AND attnum = ANY (conkey) AND conparentid = 0 AND confrelid <> conrelid
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_obstacles(snowflake_id_internal.key[]) IS
    'why some keys cannot get a new default';

-- TimescaleDB makes a chunk for each interval of the key, and 2^22 IDs are one millisecond. Its view is
-- read only if a superuser owns it, as one owns the extension's objects.
CREATE FUNCTION snowflake_id_internal.hypertable_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    hour_of_ids bigint := @extschema@.snowflake_min(now()) - @extschema@.snowflake_min(now() - interval '1 hour');
BEGIN
    IF EXISTS (SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_roles r ON r.oid = relowner
               WHERE (nspname, relname) = ('timescaledb_information', 'dimensions') AND rolsuper) THEN
        RETURN QUERY
            SELECT r.key_table, format('hypertable %s would get a chunk for each %s IDs', rel, integer_interval),
                   format('first %srun SELECT set_chunk_time_interval(%L, %s::bigint), which is a day',
                          CASE WHEN narrow THEN format('change column %I to bigint and ', label) END, rel, 24 * hour_of_ids)
            FROM unnest(reach) r JOIN timescaledb_information.dimensions
                ON (format('%I.%I', hypertable_schema, hypertable_name), column_name) = (rel::text, label)
            WHERE integer_interval < hour_of_ids;
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.hypertable_obstacles(snowflake_id_internal.reached_column[]) IS
    'the hypertables whose chunks are too small for new IDs';

CREATE FUNCTION snowflake_id_internal.column_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH narrow AS MATERIALIZED (
        SELECT key_table, rel, num, inherited, format('%s.%I', rel, label) AS title
        FROM unnest(reach) WHERE narrow
    )
    -- Columns whose type the caller cannot change with ALTER TABLE.
    SELECT key_table, format('column %s %s', title, reason),
           coalesce(remedy, 'move the data to a table in which it is a bigint')
    FROM narrow
    JOIN pg_class ON pg_class.oid = rel
    JOIN pg_attribute ON (attrelid, attnum) = (rel::oid, num),
    LATERAL (VALUES
        (NOT pg_has_role(relowner, 'USAGE'), format('belongs to role %s', relowner::regrole),
            'adopt as a role that has its rights'),
        (atttypid NOT IN ('int2'::regtype, 'int4'::regtype), format('has type %s', atttypid::regtype),
            'change it to bigint, or to a domain over bigint'),
        (relkind = 'f', 'is in a foreign table', 'widen it yourself, on both servers'),
        (reloftype <> 0, 'is in a typed table', NULL),
        (attinhcount > 1, 'is inherited from several tables', NULL),
        (EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid, objsubid) = ('pg_class'::regclass, rel::oid, num)
              AND (refclassid, refobjid, deptype) = (classid, objid, 'i') OFFSET 0
         ), 'is in a partition key, which cannot change its type', NULL)
    ) checks(failed, reason, remedy)
    WHERE failed

    -- Objects that depend on a column. ALTER TABLE rebuilds the kinds below, except for views, which we
    -- re-create.
    UNION
    SELECT key_table, format('%s uses column %s',
                             snowflake_id_internal.describe(classid, objid, objsubid), title),
           'drop it before adopting, and create it again afterwards'
    FROM narrow, snowflake_id_internal.users_of(rel, num)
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

    -- Stored columns whose type is the table's row type, or an array of it.
    UNION
    SELECT key_table, format('column %s.%I stores rows of %s', attrelid::regclass, attname, rel),
           'change that column to another type first'
    FROM narrow, LATERAL (
        SELECT attrelid, attname
        FROM pg_class source
        JOIN pg_type ON pg_type.oid = source.reltype
        JOIN pg_depend ON refclassid = 'pg_type'::regclass AND refobjid IN (pg_type.oid, typarray)
        JOIN pg_attribute ON (classid, objid, objsubid) = ('pg_class'::regclass, attrelid, attnum)
        JOIN pg_class store ON store.oid = attrelid AND store.relkind IN ('r', 'p', 'm')
        WHERE source.oid = rel OFFSET 0
    ) stored

    -- ALTER TABLE cannot rebuild a partition of an index while a foreign key depends on it directly.
    UNION
    SELECT key_table, format('foreign key %I on %s leads straight to partition %s',
                             conname, conrelid::regclass, rel),
           'drop it before adopting, and create it again afterwards'
    FROM narrow, snowflake_id_internal.foreign_keys(rel, num)
    WHERE inherited AND confrelid = rel AND num = ANY (confkey) AND conparentid = 0
      AND (SELECT relispartition FROM pg_class WHERE oid = conindid)

    -- Triggers that recompile_ddl has to re-create, and cannot.
    UNION
    SELECT key_table,
           format('trigger %I on %s would fail in open connections unless it is re-created', label, rel),
           format('grant the caller EXECUTE on %s', func)
    FROM snowflake_id_internal.key_triggers(snowflake_id_internal.distinct_columns(reach))
    JOIN narrow USING (rel)
    WHERE cached AND NOT own AND NOT has_function_privilege(func::oid, 'EXECUTE')
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_obstacles(snowflake_id_internal.reached_column[]) IS
    'why some columns cannot be widened';

CREATE FUNCTION snowflake_id_internal.view_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE widened(key_table, rel) AS (
        SELECT key_table, v FROM unnest(reach), snowflake_id_internal.views_on(rel, num) v WHERE narrow
        UNION
        SELECT key_table, v FROM widened, snowflake_id_internal.views_on(rel, NULL) v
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

    -- Objects that depend on a view or on its row type, other than the views that we re-create too.
    UNION
    SELECT key_table, format('%s uses view %s',
                             snowflake_id_internal.describe(classid, objid, objsubid), rel),
           'drop it before adopting, and create it again afterwards'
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
COMMENT ON FUNCTION snowflake_id_internal.view_obstacles(snowflake_id_internal.reached_column[]) IS
    'why the views on some narrow columns cannot be re-created as they are';
