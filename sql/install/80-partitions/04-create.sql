
-- Writes the statements that create a partition, and give it what PARTITION OF does not pass down.

CREATE FUNCTION snowflake_id_internal.free_partition_name(tbl regclass, period text, ids numrange, taken name[])
    RETURNS name STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    parent pg_class := (SELECT c FROM pg_class c WHERE oid = tbl);
    period_suffix text := to_char(lower(period_of_id(lower(ids), period)), CASE period
        WHEN 'hour' THEN '_YYYY_MM_DD_HH24'
        WHEN 'day' THEN '_YYYY_MM_DD'
        WHEN 'week' THEN '_IYYY_"w"IW'
        WHEN 'month' THEN '_YYYY_MM'
        WHEN 'year' THEN '_YYYY'
    END);
    suffix text := period_suffix;
    attempt integer := 1;
    stem text;
    label name;
BEGIN
    LOOP
        -- Shorten the table's name to fit, leaving one byte for the name of the row's array type.
        stem := parent.relname;
        WHILE octet_length(stem || suffix) > 62 LOOP
            stem := left(stem, -1);
        END LOOP;
        label := stem || suffix;
        IF label <> ALL (taken)
            AND NOT EXISTS (SELECT FROM pg_class WHERE relname = label AND relnamespace = parent.relnamespace)
            AND NOT EXISTS (SELECT FROM pg_type WHERE typname = label AND typnamespace = parent.relnamespace)
        THEN
            RETURN label;
        END IF;
        attempt := attempt + 1;
        suffix := format('%s_%s', period_suffix, attempt);
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.free_partition_name(regclass, text, numrange, name[]) IS
    'the table''s name with that of the period, and with _2, _3 and so on until it is free';

-- Logical replication goes by the partition's own replica identity.
CREATE FUNCTION snowflake_id_internal.partition_replica_identity_ddl(tbl regclass, part text)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    kind "char" := (SELECT relreplident FROM pg_class WHERE oid = tbl);
    table_index regclass := (SELECT indexrelid FROM pg_index WHERE indrelid = tbl AND indisreplident);
BEGIN
    IF kind = 'f' THEN
        RETURN NEXT format('ALTER TABLE %s REPLICA IDENTITY FULL', part);
    ELSIF kind = 'n' THEN
        RETURN NEXT format('ALTER TABLE %s REPLICA IDENTITY NOTHING', part);
    ELSIF table_index IS NOT NULL THEN
        -- The name of the partition's index is known only once the partition exists.
        RETURN NEXT 'DO ' || quote_literal(format(
            $do$BEGIN EXECUTE (
                SELECT pg_catalog.format('ALTER TABLE %%s REPLICA IDENTITY USING INDEX %%I', %1$L, relname)
                FROM pg_catalog.pg_partition_tree(%2$L) JOIN pg_catalog.pg_index ON indexrelid = relid
                JOIN pg_catalog.pg_class ON oid = relid WHERE indrelid = %1$L::pg_catalog.regclass); END$do$,
            part, table_index));
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.partition_replica_identity_ddl(regclass, text) IS
    'the statement that gives a new partition its table''s replica identity, unless that is the default';

CREATE FUNCTION snowflake_id_internal.partition_settings_ddl(tbl regclass, part text)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    parent pg_class := (SELECT c FROM pg_class c WHERE oid = tbl);
BEGIN
    IF parent.relrowsecurity THEN
        RETURN NEXT format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', part);
        RETURN NEXT partition_policy_ddl(tbl, part, takes_null_keys => false);
    END IF;

    RETURN QUERY SELECT partition_replica_identity_ddl(tbl, part);

    -- A column without a statistics target has -1, or from PostgreSQL 17 on NULL.
    RETURN QUERY
        SELECT format('ALTER TABLE %s ALTER COLUMN %I SET STATISTICS %s', part, attname, attstattarget)
        FROM pg_attribute
        WHERE attrelid = parent.oid AND attnum > 0 AND NOT attisdropped AND attstattarget >= 0
        ORDER BY attnum;

    -- Take back what default privileges grant, unless the role has it on the table too.
    RETURN QUERY
        SELECT format('REVOKE %s ON %s FROM %s', string_agg(DISTINCT privilege_type, ', '), part,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
        FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
          AND defaclnamespace IN (0, parent.relnamespace) AND grantee <> defaclrole
          AND NOT has_table_privilege(CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END,
                                      parent.oid, privilege_type)
        GROUP BY grantee ORDER BY 1;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.partition_settings_ddl(regclass, text) IS
    'the statements that give a new partition what PARTITION OF does not pass down';

CREATE FUNCTION snowflake_id_internal.create_partitions_ddl(tbl regclass, period text, parts numrange[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    highest_bigint CONSTANT bigint := 9223372036854775807;
    parent pg_class := (SELECT c FROM pg_class c WHERE oid = tbl);
    -- A partition goes to the table's owner, who could not drop it otherwise. PostgreSQL allows that
    -- only if the owner may create tables in the schema, or the caller is a superuser.
    changes_owner boolean := pg_get_userbyid(parent.relowner) <> current_user AND (
        has_schema_privilege(parent.relowner, parent.relnamespace, 'CREATE')
        OR (SELECT rolsuper FROM pg_roles WHERE rolname = current_user));
    ids numrange;
    label name;
    taken name[] := '{}';
    part text;
BEGIN
    FOREACH ids IN ARRAY parts LOOP
        label := free_partition_name(tbl, period, ids, taken);
        taken := taken || label;
        part := format('%s.%I', parent.relnamespace::regnamespace, label);

        RETURN NEXT format('CREATE TABLE %s PARTITION OF %s FOR VALUES FROM (%L) TO (%s)', part, tbl, lower(ids),
                           CASE WHEN upper(ids) > highest_bigint THEN 'MAXVALUE' ELSE format('%L', upper(ids)) END);
        RETURN QUERY SELECT partition_settings_ddl(tbl, part);
        IF changes_owner THEN
            RETURN NEXT format('ALTER TABLE %s OWNER TO %s', part, parent.relowner::regrole);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.create_partitions_ddl(regclass, text, numrange[]) IS
    'the statements that create partitions for ranges of IDs, under names that are free';
