
-- What snowflake_adopt cannot carry over.

CREATE FUNCTION snowflake_id_internal.column_obstacles(tbl regclass, col name) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH narrow AS MATERIALIZED (
        SELECT rel, num, format('%s.%I', rel, label) AS title
        FROM snowflake_id_internal.key_columns(tbl, col) WHERE narrow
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
              AND (refclassid, refobjid, deptype) = (classid, objid, 'i')
         ), 'is in a partition key, which cannot change its type')
    ) checks(failed, reason)
    WHERE failed

    UNION
    SELECT format('%s uses column %s', pg_describe_object(classid, objid, objsubid), title)
    FROM narrow
    JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel::oid, num)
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
    FROM narrow
    JOIN pg_type ON typrelid = rel
    JOIN pg_depend ON refclassid = 'pg_type'::regclass AND refobjid IN (pg_type.oid, typarray)
    JOIN pg_attribute ON (classid, objid, objsubid) = ('pg_class'::regclass, attrelid, attnum)
    JOIN pg_class ON pg_class.oid = attrelid AND relkind IN ('r', 'p', 'm')

    UNION
    SELECT format('foreign key %I on %s leads straight to partition %s',
                  conname, conrelid::regclass, rel)
    FROM narrow
    JOIN pg_constraint ON confrelid = rel AND num = ANY (confkey) AND conparentid = 0
    -- ALTER TABLE cannot rebuild the partition's share of an index under such a key.
    JOIN pg_class ON pg_class.oid = conindid AND relispartition

    UNION
    SELECT format('%s uses identity sequence %s', other_user, seq)
    FROM snowflake_id_internal.key_sequences(tbl, col) WHERE is_identity AND other_user IS NOT NULL

    UNION
    SELECT format('foreign key %I on %s takes the column''s values from %s',
                  conname, conrelid::regclass, confrelid::regclass)
    FROM snowflake_id_internal.family(tbl) member
    JOIN pg_attribute ON attrelid = member AND attname = col
    JOIN pg_constraint ON conrelid = member AND contype = 'f' AND conparentid = 0
    -- A key such as (tenant, id) may be checked against itself.
    WHERE attnum = ANY (conkey) AND confrelid <> conrelid
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_obstacles(regclass, name) IS
    'why the columns of a key cannot be changed';

CREATE FUNCTION snowflake_id_internal.view_obstacles(tbl regclass, col name) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH views AS MATERIALIZED (
        SELECT rel, relowner, relnamespace, relpersistence, relacl, reltype, typarray
        FROM snowflake_id_internal.key_views(tbl, col)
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
    FROM views
    JOIN pg_depend ON (refclassid, refobjid) IN (
        ('pg_class'::regclass, rel::oid), ('pg_type'::regclass, reltype), ('pg_type'::regclass, typarray))
    WHERE deptype <> 'i' AND NOT CASE classid::regclass
        WHEN 'pg_class'::regclass THEN objid IN (SELECT rel::oid FROM views)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid = rel FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN (
            SELECT rulename = '_RETURN' AND ev_class IN (SELECT rel::oid FROM views)
            FROM pg_rewrite WHERE oid = objid)
        ELSE false END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_obstacles(regclass, name) IS
    'why the views on a key cannot be made again as they are';

CREATE FUNCTION snowflake_id_internal.value_obstacles(tbl regclass, col name, new_id bigint)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule record;
    highest bigint;
    fits boolean;
BEGIN
    IF row_security_active(tbl) THEN
        RETURN NEXT format('row-level security may hide existing values of %s', tbl);
    ELSE
        EXECUTE format('SELECT max(%I) FROM %s', col, tbl) INTO highest;
        IF highest >= new_id THEN
            RETURN NEXT format('new IDs start at %s and could run into the existing value %s',
                               new_id, highest);
        END IF;
    END IF;

    FOR rule IN
        WITH keys AS MATERIALIZED (SELECT * FROM snowflake_id_internal.key_columns(tbl, col))
        SELECT label, pg_get_expr(conbin, conrelid) AS test,
               format('constraint %I on %s rejects', conname, rel) AS title
        FROM keys JOIN pg_constraint ON conrelid = rel AND contype = 'c' AND conkey = ARRAY[num]
        -- A partition's own limits matter only for the IDs that are sent to it.
        WHERE NOT inherited
        UNION ALL
        SELECT label, coalesce((
                   SELECT string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR ')
                   FROM pg_inherits WHERE inhparent = rel), 'true'),
               format('no partition of %s accepts', rel)
        FROM keys JOIN pg_partitioned_table ON partrelid = rel
        WHERE NOT inherited AND partstrat <> 'h' AND partnatts = 1 AND partattrs[0] = num
    LOOP
        BEGIN
            EXECUTE format('SELECT %s FROM (SELECT $1) AS t(%I)', rule.test, rule.label)
                INTO fits USING new_id;
        EXCEPTION WHEN data_exception OR undefined_function THEN
            fits := false;
        END;
        IF NOT fits THEN
            RETURN NEXT format('%s the new ID %s', rule.title, new_id);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.value_obstacles(regclass, name, bigint) IS
    'why a key cannot take IDs from the given one on';
