
-- What cannot be done online, although snowflake_adopt can do it. The entry point is online_obstacles.

CREATE FUNCTION snowflake_id_internal.online_table_obstacles(col snowflake_id_internal.reached_column)
    RETURNS TABLE (problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('table %s %s', col.rel, reason), remedy
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid, LATERAL (VALUES
        (relkind = 'p' OR EXISTS (SELECT FROM pg_inherits WHERE c.oid IN (inhrelid, inhparent)),
            'takes part in partitioning or inheritance', 'detach it first'),
        (relpersistence = 't',
            'is temporary', 'make it permanent'),
        (row_security_active(c.oid),
            'forces row-level security', 'adopt as a role that bypasses it'),
        (NOT has_schema_privilege(relowner, relnamespace, 'CREATE'),
            'is in a schema where its owner cannot create an index', 'grant that'),
        (attgenerated <> '' OR attidentity <> '' AND col.rel <> col.key_table,
            format('generates its column %I', attname), 'make that an ordinary column'),
        (EXISTS (SELECT FROM aclexplode(attacl) WHERE grantor <> relowner),
            format('has a grant on column %I that its owner did not make', attname), 'revoke that')
    ) checks(failed, reason, remedy)
    WHERE c.oid = col.rel AND attnum = col.num AND failed

    UNION ALL
    SELECT format('publication %I would send the twin of %s.%I to its subscribers', pubname, col.rel, col.label),
           'leave the table out of it'
    FROM publications_of(col.rel) pubname
$$;
COMMENT ON FUNCTION snowflake_id_internal.online_table_obstacles IS 'what keeps a column''s table from getting a twin';

CREATE FUNCTION snowflake_id_internal.online_object_obstacles(col snowflake_id_internal.reached_column)
    RETURNS TABLE (problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH objects(catalog, object, reason) AS (
        SELECT tableoid, oid, 'would rewrite the copying'
        FROM pg_rewrite WHERE ev_class = col.rel AND ev_type = '2'
        UNION ALL
        SELECT tableoid, oid, 'would fire after the trigger that copies'
        FROM pg_trigger WHERE tgrelid = col.rel AND tgtype & 3 = 3 AND tgname > '~snowflake_copy'
        UNION ALL
        SELECT tableoid, oid, 'is not validated, and could reject the copying of an old row' FROM pg_constraint
        WHERE conrelid = col.rel AND contype IN ('c', 'n') AND NOT convalidated
          AND NOT starts_with(conname, 'zz_snowflake_')
        UNION ALL
        SELECT tableoid, oid, 'cannot be built concurrently' FROM pg_constraint
        WHERE conrelid = col.rel AND (contype = 'x' OR contype IN ('p', 'u') AND condeferrable)
          AND (col.num = ANY (conkey) OR conindid IN (SELECT objid FROM users_of(col.rel, col.num)))
        UNION ALL
        SELECT 'pg_constraint'::regclass, f.oid, 'has a partitioned table or another role''s at one end'
        FROM foreign_keys(col.rel, col.num) f JOIN pg_class other ON other.oid IN (conrelid, confrelid)
        WHERE other.relkind = 'p' OR conparentid <> 0
           OR other.oid = conrelid AND NOT pg_has_role(other.relowner, 'USAGE')
        UNION ALL
        SELECT classid, objid, format('uses the temporary column %I', attname)
        FROM pg_attribute, users_of(col.rel, attnum)
        WHERE attrelid = col.rel AND attname = twin_name(col.label)
          AND strpos(describe(classid, objid, 0), 'zz_snowflake_') = 0
    )
    SELECT format('%s %s', describe(catalog, object, 0), reason), 'drop it first, and create it again afterwards'
    FROM objects
$$;
COMMENT ON FUNCTION snowflake_id_internal.online_object_obstacles IS
    'the rules, triggers, constraints and other objects that keep a column from being swapped';

CREATE FUNCTION snowflake_id_internal.online_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH found(problem, remedy) AS (
        SELECT o.* FROM unnest(reach) col, online_table_obstacles(col) o WHERE narrow
        UNION
        SELECT o.* FROM unnest(reach) col, online_object_obstacles(col) o WHERE narrow
        UNION
        SELECT format('column %s.%I belongs to the script for another key', rel, attname), 'finish or undo that first'
        FROM unnest(reach) JOIN pg_attribute ON attrelid = rel
        WHERE narrow AND starts_with(attname, 'zz_snowflake_')
          AND (rel, attname) NOT IN (SELECT r.rel, twin_name(r.label) FROM unnest(reach) r WHERE r.narrow)
    )
    SELECT format('%s, so %s, or use snowflake_adopt, which locks the table', problem, remedy) FROM found
$$;
COMMENT ON FUNCTION snowflake_id_internal.online_obstacles IS 'why some columns cannot be widened online';

CREATE FUNCTION snowflake_id_internal.unfinished_attempt_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, format('an online adoption of %s is unfinished', key_table),
           'finish it with snowflake_adoption_script, or remove it with undo => true'
    FROM unnest(reach) WHERE EXISTS (SELECT FROM pg_attribute WHERE attrelid = rel AND attname = twin_name(label))
$$;
COMMENT ON FUNCTION snowflake_id_internal.unfinished_attempt_obstacles IS
    'the online attempts that keep some keys from being adopted in another way';
