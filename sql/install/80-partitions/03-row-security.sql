
-- Makes a partition show the same rows as its table.
--
-- The problem: a role that names a partition in a query meets none of the table's policies. And
-- PostgreSQL and its tools do read partitions directly: to check a foreign key, to dump, and to copy
-- the rows for a new subscription. So a partition must neither leak rows nor hide them.
--
-- The rule: a partition has row-level security, with one policy for SELECT that looks each row up
-- through the table. That follows every later change to the table's policies, and lets nobody write.
-- It is never forced, because PostgreSQL's own checks are ordinary queries of the owner.

CREATE FUNCTION snowflake_id_internal.partition_policy_name() RETURNS name
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'snowflake_id_same_rows_as_table'::name
$$;
COMMENT ON FUNCTION snowflake_id_internal.partition_policy_name() IS
    'the name by which our policy on a partition is told from the user''s own';

CREATE FUNCTION snowflake_id_internal.partition_policy_ddl(tbl regclass, part text, takes_null_keys boolean)
    RETURNS text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    col name := partition_key(tbl);
    -- tableoid and ctid identify the row. The key only spares the look-up all other partitions.
    same_key text := format('parent.%1$I = %2$s.%1$I', col, part);
BEGIN
    IF takes_null_keys THEN
        same_key := format('(%s OR parent.%I IS NULL)', same_key, col);
    END IF;
    -- Without the OFFSET, the planner may read the whole table into a hash table, once for each partition.
    RETURN format(
        'CREATE POLICY %1$I ON %2$s FOR SELECT USING (EXISTS (SELECT FROM %3$s parent '
        'WHERE %4$s AND parent.tableoid = %2$s.tableoid AND parent.ctid = %2$s.ctid OFFSET 0))',
        partition_policy_name(), part, tbl, same_key);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.partition_policy_ddl(regclass, text, boolean) IS
    'the statement that lets a partition show the rows that its table shows';

CREATE FUNCTION snowflake_id_internal.partitions_to_secure(tbl regclass)
    RETURNS TABLE (part regclass, statements text[])
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    table_is_secured boolean := (SELECT relrowsecurity FROM pg_class WHERE oid = tbl);
    default_partition regclass := (SELECT partdefid FROM pg_partitioned_table WHERE partrelid = tbl);
    candidate record;
    policy_asks_table boolean;
BEGIN
    -- A foreign table cannot have row-level security, and a policy of the user's own opts out.
    FOR candidate IN
        SELECT rel.oid::regclass AS part, rel.relrowsecurity, rel.relforcerowsecurity, ours.oid AS policy
        FROM family(tbl) member
        JOIN pg_class rel ON rel.oid = member
        LEFT JOIN pg_policy ours ON ours.polrelid = rel.oid AND ours.polname = partition_policy_name()
        WHERE rel.oid <> tbl
          AND rel.relkind <> 'f'
          AND (table_is_secured OR rel.relrowsecurity)
          AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = rel.oid AND polname <> partition_policy_name())
        ORDER BY rel.relname, rel.oid
    LOOP
        part := candidate.part;
        statements := '{}';
        IF NOT candidate.relrowsecurity THEN
            statements := statements || format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', part);
        END IF;
        IF candidate.relforcerowsecurity THEN
            statements := statements || format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', part);
        END IF;

        -- A partition that was moved here from another table has a policy that still asks that one.
        policy_asks_table := EXISTS (
            SELECT FROM pg_depend
            WHERE classid = 'pg_policy'::regclass AND objid = candidate.policy
              AND refclassid = 'pg_class'::regclass AND refobjid <> part
              AND refobjid IN (SELECT relid FROM pg_partition_ancestors(part)));
        IF NOT policy_asks_table THEN
            IF candidate.policy IS NOT NULL THEN
                statements := statements || format('DROP POLICY %I ON %s', partition_policy_name(), part);
            END IF;
            statements := statements || partition_policy_ddl(
                tbl, part::text, takes_null_keys => default_partition IN (SELECT pg_partition_ancestors(part)));
        END IF;

        IF statements <> '{}' THEN
            RETURN NEXT;
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.partitions_to_secure(regclass) IS
    'the partitions that do not show the same rows as their table, each with the statements that mend that';

-- After a lock timeout, a deadlock or a full lock table, the other partitions would fare no better.
CREATE FUNCTION snowflake_id_internal.is_lock_failure(code text) RETURNS boolean
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT code IN ('55P03', '40P01', '53200')
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_lock_failure(text) IS
    'whether an SQLSTATE says that a lock could not be taken';

-- A failure here must not undo the creation of new partitions, or inserts would soon stop.
CREATE FUNCTION snowflake_id_internal.secure_partitions(tbl regclass, dry_run boolean) RETURNS SETOF text
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    unsecured record;
    statement text;
BEGIN
    FOR unsecured IN SELECT * FROM partitions_to_secure(tbl) LOOP
        BEGIN
            IF NOT dry_run THEN
                -- A partition that we may not change is no reason to block the table.
                PERFORM require_own_table(unsecured.part);
                -- Queries lock the table before its partitions. The other order could deadlock with them.
                EXECUTE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', tbl);
                FOREACH statement IN ARRAY unsecured.statements LOOP
                    EXECUTE statement;
                END LOOP;
                RAISE NOTICE USING
                    MESSAGE = format('partition %s now shows the same rows as table %s', unsecured.part, tbl),
                    DETAIL = 'Its owner can read and write all of it. Other roles can write only through the table.';
            END IF;
            RETURN QUERY SELECT unnest(unsecured.statements) || ';';
        EXCEPTION WHEN OTHERS THEN
            RAISE WARNING USING ERRCODE = SQLSTATE,
                MESSAGE = format('could not set the row-level security of partition %s: %s', unsecured.part, SQLERRM),
                DETAIL = 'The next call tries again.';
            EXIT WHEN is_lock_failure(SQLSTATE);
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.secure_partitions(regclass, boolean) IS
    'make the existing partitions show the same rows as their table, and return the DDL';
