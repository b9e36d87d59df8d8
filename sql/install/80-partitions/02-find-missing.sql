
-- Finds the partitions that a table has, and the ranges of IDs for which it lacks one.

CREATE FUNCTION snowflake_id_internal.partition_key(tbl regclass) RETURNS name
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    col name;
    typ regtype;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = tbl) THEN
        RAISE wrong_object_type USING MESSAGE = format('table %s is not partitioned', tbl),
            HINT = 'Create it with PARTITION BY RANGE (id).';
    END IF;
    SELECT attname, atttypid INTO col, typ
    FROM pg_partitioned_table JOIN pg_attribute ON (attrelid, attnum) = (partrelid, partattrs[0])
    WHERE partrelid = tbl AND partstrat = 'r' AND partnatts = 1;
    WHILE (SELECT typtype = 'd' FROM pg_type WHERE oid = typ) LOOP
        typ := (SELECT typbasetype FROM pg_type WHERE oid = typ);
    END LOOP;
    IF is_bigint(typ) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('table %s is partitioned by %s, not by range on one bigint column',
                             tbl, pg_get_partkeydef(tbl));
    END IF;
    RETURN col;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.partition_key(regclass) IS
    'the ID column by which a table is range-partitioned, or an error';

CREATE FUNCTION snowflake_id_internal.partitions(tbl regclass)
    RETURNS TABLE (rel regclass, ids numrange, is_foreign boolean, detaching boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Read each partition's range from the text of its bound. MINVALUE and MAXVALUE become NULL.
    SELECT oid::regclass, numrange(bound[1]::numeric, bound[2]::numeric), relkind = 'f',
           inhdetachpending
    FROM pg_inherits JOIN pg_class ON oid = inhrelid,
    -- Passing no relation to pg_get_expr avoids a lock on each partition.
    regexp_match(pg_get_expr(relpartbound, 0::oid),
        'FROM [(](?:MINVALUE|''?(-?[0-9]+)''?)[)] TO [(](?:MAXVALUE|''?(-?[0-9]+)''?)[)]$') bound
    WHERE inhparent = tbl AND bound IS NOT NULL
$$;
COMMENT ON FUNCTION snowflake_id_internal.partitions(regclass) IS
    'the partitions of a table except the default one, each with its range of IDs';

CREATE FUNCTION snowflake_id_internal.missing_partitions(
    tbl regclass, period text, ahead integer, since timestamptz, expired_below numeric)
    RETURNS numrange[] STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    -- This many new partitions, each with a primary key, fit into a lock table of the default size.
    max_partitions CONSTANT integer := 1200;
    ending timestamptz := now();
    wanted numrange;
    gap numrange;
    period_ends_at timestamptz;
    part numrange;
    parts numrange[] := '{}';
BEGIN
    IF ahead > max_partitions THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('ahead is %s, but one call creates at most %s partitions',
                             ahead, max_partitions);
    END IF;

    -- Step 1: find the end of the last period that is wanted.
    FOR n IN 0..ahead LOOP
        ending := upper(period_at(ending, period));
    END LOOP;
    IF since >= ending THEN
        RETURN parts;
    END IF;

    -- Step 2: subtract the existing partitions from the IDs of the wanted periods, which leaves gaps.
    wanted := numrange(id_from(lower(period_at(since, period))), id_from(ending));
    FOR gap IN
        SELECT unnest(nummultirange(wanted) - coalesce(range_agg(ids), '{}')) FROM partitions(tbl)
    LOOP
        -- Step 3: cut each gap where a period ends.
        WHILE NOT isempty(gap) LOOP
            period_ends_at := upper(period_of_id(lower(gap), period));
            part := gap * numrange(NULL, id_from(period_ends_at));
            gap := gap - part;
            CONTINUE WHEN upper(part) <= expired_below;
            parts := parts || part;
            IF cardinality(parts) > max_partitions THEN
                RAISE program_limit_exceeded USING
                    MESSAGE = format('table %s lacks more than the %s partitions that one call creates',
                                     tbl, max_partitions),
                    HINT = 'Nothing was changed. Use a longer period or a lower ahead, or move since '
                           'back in steps.';
            END IF;
        END LOOP;
    END LOOP;
    RETURN parts;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.missing_partitions(
    regclass, text, integer, timestamptz, numeric) IS
    'the ranges of IDs that have no partition and have not expired, none longer than one period';

CREATE FUNCTION snowflake_id_internal.require_clear_default(tbl regclass, col name, parts numrange[])
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    default_partition regclass := (
        SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = tbl);
    wanted nummultirange := (SELECT range_agg(part) FROM unnest(parts) part);
    misplaced_id bigint;
BEGIN
    -- If we cannot read the rows as their owner, they are left to PostgreSQL's own check.
    IF wanted IS NULL OR can_read_as_owner(default_partition) IS NOT TRUE THEN
        RETURN;
    END IF;
    -- The first condition adds nothing to the second, but can use an index.
    BEGIN
        misplaced_id := query_as_owner(default_partition, format(
            'SELECT %1$I::bigint FROM %2$s
             WHERE %1$I::bigint >= %3$L AND %1$I::bigint::numeric <@ %4$L::nummultirange LIMIT 1',
            col, default_partition, lower(wanted), wanted));
    EXCEPTION WHEN insufficient_privilege THEN
        RETURN;
    END;
    IF misplaced_id IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('default partition %s has rows that belong in a new partition of %s',
                             default_partition, tbl),
            DETAIL = format('One has ID %s%s.', misplaced_id,
                            ', from ' || (@extschema@.snowflake_parse(misplaced_id)).generated_at::text),
            HINT = 'Nothing was changed. In one transaction, take those rows out, call this again, '
                   'and insert them.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_clear_default(regclass, name, numrange[]) IS
    'fail if the default partition has a row in any of the given ranges of IDs';
