
-- Why a key cannot get a new default.
--
-- This folder has the obstacles that the catalog shows, for every way of adopting. Those that depend on the tables'
-- rows are in 40-trials, and those that only stop an online attempt are in 70-online. To add one, add a row to a list
-- of checks, or write a function and call it from catalog_obstacles in 60-adopt/10-findings.sql.

CREATE FUNCTION snowflake_id_internal.key_obstacles(keys snowflake_id_internal.key[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    -- Each key's table, and each of its partitions and children.
    WITH members AS MATERIALIZED (
        SELECT tbl, col, member, member = tbl OR kind <> 'adopted' AS is_needed,
               (SELECT relowner FROM pg_class WHERE oid = member)
        FROM unnest(keys), family(tbl) member
    )
    SELECT tbl, format('table %s belongs to role %s', member, relowner::regrole),
           'adopt as a role that has its rights'
    FROM members WHERE is_needed AND NOT pg_has_role(relowner, 'USAGE')

    UNION
    SELECT tbl, format('row-level security may hide existing values of %s', member),
           'adopt as a role that has BYPASSRLS and the owner''s rights'
    FROM members WHERE is_needed AND row_security_active(member::oid)

    UNION
    SELECT key_table, format('%s uses identity sequence %s', other_user, seq), 'remove that use first'
    FROM sequence_users(keys, identities => true) WHERE other_user IS NOT NULL

    UNION
    SELECT tbl, format('foreign key %I on %s takes the values of column %I from %s',
                       conname, conrelid::regclass, col, confrelid::regclass),
           'drop the column''s default, and adopt the referenced table instead'
    FROM members,
    LATERAL (SELECT attnum FROM pg_attribute WHERE attrelid = member AND attname = col OFFSET 0) a,
    foreign_keys(member, attnum)
    -- A key such as (tenant, id) may be checked against itself.
    WHERE conrelid = member AND attnum = ANY (conkey) AND conparentid = 0 AND confrelid <> conrelid
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_obstacles IS 'why some keys cannot get a new default';

-- TimescaleDB makes a chunk for each interval of the key, and 2^22 IDs are one millisecond. Its view is
-- read only if a superuser owns it, as one owns the extension's objects.
CREATE FUNCTION snowflake_id_internal.hypertable_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    hour_of_ids bigint := @extschema@.snowflake_min(now()) - @extschema@.snowflake_min(now() - interval '1 hour');
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_roles r ON r.oid = relowner
        WHERE (nspname, relname) = ('timescaledb_information', 'dimensions') AND rolsuper
    ) THEN
        RETURN;
    END IF;
    RETURN QUERY
        SELECT key_table, format('hypertable %s would get a chunk for each %s IDs', rel, integer_interval),
               format('first %srun SELECT set_chunk_time_interval(%L, %s::bigint), which is a day',
                      CASE WHEN narrow THEN format('change column %I to bigint and ', label) END, rel, 24 * hour_of_ids)
        FROM unnest(reach) JOIN timescaledb_information.dimensions
            ON (format('%I.%I', hypertable_schema, hypertable_name), column_name) = (rel::text, label)
        WHERE integer_interval < hour_of_ids;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.hypertable_obstacles IS
    'the hypertables whose chunks are too small for new IDs';
