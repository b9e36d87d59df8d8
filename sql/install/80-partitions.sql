
-- snowflake_maintain_partitions, at the end of this file, and its helpers. It creates and drops the
-- partitions of a table that is partitioned by range on an ID, and its DDL runs as the caller.
--
-- A range of IDs is a numrange here, because its exclusive upper bound can exceed the highest bigint.

-- date_trunc alone is wrong around a change of daylight saving. A period starts when the session's wall
-- clock first shows the period's first moment, or jumps over that moment. For example, if the clock goes
-- back from 01:00 to 00:00, the day starts at the first of the two midnights, and lasts 25 hours. Hourly
-- periods are the exception: an hour that the clock repeats is two periods.
CREATE FUNCTION snowflake_id_internal.period_at(at timestamptz, period text) RETURNS tstzrange
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- List the starts of the nearby periods, and return the range between the two that enclose `at`.
    -- Three periods each way leave room for those that a change of the clock skips or repeats.
    RETURN (
        SELECT tstzrange(max(start) FILTER (WHERE start <= at), min(start) FILTER (WHERE start > at))
        FROM generate_series(-3, 3) n,
        LATERAL (SELECT date_trunc(period, at::timestamp) + n * ('1 ' || period)::interval) w(wall),
        -- A wall-clock time that occurs twice has two timestamps, and a cast gives the second. `early` is
        -- the first: it uses the UTC offset that applied a day before. Otherwise the two are equal.
        LATERAL (SELECT (wall - interval '1 day')::timestamptz + interval '24 hours') e(early),
        LATERAL (VALUES
            (early, early::timestamp = wall),
            (wall::timestamptz, early::timestamp <> wall OR period = 'hour')
        ) s(start, starts_period)
        WHERE starts_period);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.period_at(timestamptz, text) IS
    'the hour, day, week, month or year around a time, in the session''s time zone';

-- snowflake_min rounds a time down to its tick. A time in the middle of a tick is rounded up here, since
-- all IDs of that tick decode to an earlier time.
CREATE FUNCTION snowflake_id_internal.id_from(at timestamptz) RETURNS numeric
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN (@extschema@.snowflake_parse(@extschema@.snowflake_min(at))).generated_at < at
        THEN @extschema@.snowflake_max(at)::numeric + 1 ELSE @extschema@.snowflake_min(at) END
$$;
COMMENT ON FUNCTION snowflake_id_internal.id_from(timestamptz) IS
    'the lowest ID that decodes to a time or later; past the layout''s end, the highest ID plus one';

CREATE FUNCTION snowflake_id_internal.partition_key(tbl regclass) RETURNS name
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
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
    IF snowflake_id_internal.is_bigint(typ) IS NOT TRUE THEN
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
    RETURNS numrange[] STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- This many new partitions, each with a primary key, fit into a lock table of the default size.
    max_partitions CONSTANT integer := 1200;
    ending timestamptz := now();
    gap numrange;
    gap_starts_at timestamptz;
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
        ending := upper(snowflake_id_internal.period_at(ending, period));
    END LOOP;
    IF since >= ending THEN
        RETURN parts;
    END IF;

    -- Step 2: subtract the existing partitions from the IDs of the wanted periods, which leaves gaps.
    FOR gap IN
        SELECT unnest(nummultirange(numrange(
                   snowflake_id_internal.id_from(lower(snowflake_id_internal.period_at(since, period))),
                   snowflake_id_internal.id_from(ending))) - coalesce(range_agg(ids), '{}'))
        FROM snowflake_id_internal.partitions(tbl)
    LOOP
        -- Step 3: cut each gap where a period ends.
        WHILE NOT isempty(gap) LOOP
            gap_starts_at := (@extschema@.snowflake_parse(lower(gap)::bigint)).generated_at;
            period_ends_at := upper(snowflake_id_internal.period_at(gap_starts_at, period));
            part := gap * numrange(NULL, snowflake_id_internal.id_from(period_ends_at));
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

-- A role that reads a partition directly meets none of the table's policies or privileges, and logical
-- replication goes by the partition's own replica identity.
CREATE FUNCTION snowflake_id_internal.partition_settings_ddl(tbl regclass, part text)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parent pg_class := (SELECT c FROM pg_class c WHERE oid = tbl);
BEGIN
    -- With no policy of its own, the partition shows no row to a role that policies apply to.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', part, string_agg(change, ', '))
        FROM (VALUES (parent.relrowsecurity, 'ENABLE ROW LEVEL SECURITY'),
                     (parent.relforcerowsecurity, 'FORCE ROW LEVEL SECURITY'),
                     (parent.relreplident = 'f', 'REPLICA IDENTITY FULL'),
                     (parent.relreplident = 'n', 'REPLICA IDENTITY NOTHING')) changes(applies, change)
        WHERE applies HAVING count(*) > 0;
    -- The name of the partition's index is known only once the partition exists.
    RETURN QUERY
        SELECT 'DO ' || quote_literal(format(
            $do$BEGIN EXECUTE (SELECT pg_catalog.format('ALTER TABLE %%s REPLICA IDENTITY USING INDEX %%I', %1$L, relname)
                FROM pg_catalog.pg_partition_tree(%2$L) JOIN pg_catalog.pg_index ON indexrelid = relid
                JOIN pg_catalog.pg_class ON oid = relid WHERE indrelid = %1$L::pg_catalog.regclass); END$do$,
            part, indexrelid::regclass))
        FROM pg_index WHERE indrelid = parent.oid AND indisreplident;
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
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parent pg_class := (SELECT c FROM pg_class c WHERE oid = tbl);
    schema_oid oid := parent.relnamespace;
    part numrange;
    stem text;
    suffix text;
    label name;
    taken name[] := '{}';
BEGIN
    FOREACH part IN ARRAY parts LOOP
        -- Name the partition after its period, and add _2, _3 and so on until the name is free.
        FOR n IN 1..2147483647 LOOP
            suffix := to_char((@extschema@.snowflake_parse(lower(part)::bigint)).generated_at, CASE period
                WHEN 'hour' THEN '_YYYY_MM_DD_HH24' WHEN 'day' THEN '_YYYY_MM_DD'
                WHEN 'week' THEN '_IYYY_"w"IW' WHEN 'month' THEN '_YYYY_MM' ELSE '_YYYY' END)
                || CASE n WHEN 1 THEN '' ELSE '_' || n::text END;
            -- Shorten the table's name to fit, leaving one byte for the name of the row's array type.
            stem := parent.relname;
            WHILE octet_length(stem || suffix) > 62 LOOP
                stem := left(stem, -1);
            END LOOP;
            label := stem || suffix;
            EXIT WHEN label <> ALL (taken)
                AND NOT EXISTS (SELECT FROM pg_class WHERE (relname, relnamespace) = (label, schema_oid))
                AND NOT EXISTS (SELECT FROM pg_type WHERE (typname, typnamespace) = (label, schema_oid));
        END LOOP;
        taken := taken || label;

        RETURN NEXT format('CREATE TABLE %s.%I PARTITION OF %s FOR VALUES FROM (%L) TO (%s)',
            schema_oid::regnamespace, label, tbl, lower(part),
            CASE WHEN upper(part) > 9223372036854775807 THEN 'MAXVALUE' ELSE format('%L', upper(part)) END);
        RETURN QUERY SELECT snowflake_id_internal.partition_settings_ddl(
            tbl, format('%s.%I', schema_oid::regnamespace, label));
        -- Give the partition to the table's owner, who could not drop it otherwise. PostgreSQL allows that
        -- only if the owner may create tables in the schema, or the caller is a superuser.
        IF pg_get_userbyid(parent.relowner) <> current_user AND (
            has_schema_privilege(parent.relowner, schema_oid, 'CREATE')
            OR (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
        ) THEN
            RETURN NEXT format('ALTER TABLE %s.%I OWNER TO %s',
                               schema_oid::regnamespace, label, parent.relowner::regrole);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.create_partitions_ddl(regclass, text, numrange[]) IS
    'the statements that create partitions for ranges of IDs, under names that are free';

CREATE FUNCTION snowflake_id_internal.expired_partitions(tbl regclass, expired_below numeric)
    RETURNS TABLE (part text, statements text[])
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT rel::text, array_remove(ARRAY[
        -- If a foreign key references the table, a partition must be detached before it can be
        -- dropped. DETACH checks that no row refers to the partition.
        CASE WHEN EXISTS (SELECT FROM pg_constraint WHERE confrelid = tbl)
            THEN format('ALTER TABLE %s DETACH PARTITION %s', tbl, rel) END,
        format('DROP %sTABLE %s', CASE WHEN is_foreign THEN 'FOREIGN ' END, rel)], NULL)
    FROM snowflake_id_internal.partitions(tbl)
    WHERE upper(ids) <= expired_below AND NOT detaching
      -- Keys from before a migration lie in the layout's first day, whatever their age. So a partition
      -- that reaches into that day, or starts at MINVALUE, is never dropped.
      AND lower(ids) >= (SELECT snowflake_id_internal.id_from(
          @extschema@.snowflake_time(0::bigint) + interval '24 hours'))
    ORDER BY ids
$$;
COMMENT ON FUNCTION snowflake_id_internal.expired_partitions(regclass, numeric) IS
    'the partitions whose IDs lie below a number, oldest first, each with the statements that drop it';

CREATE FUNCTION snowflake_id_internal.require_clear_default(tbl regclass, col name, parts numrange[])
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    default_partition regclass := (
        SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = tbl);
    wanted nummultirange := (SELECT range_agg(part) FROM unnest(parts) part);
    misplaced_id bigint;
BEGIN
    -- If we cannot read the rows as their owner, they are left to PostgreSQL's own check.
    IF wanted IS NULL OR snowflake_id_internal.can_read_as_owner(default_partition) IS NOT TRUE THEN
        RETURN;
    END IF;
    -- The first condition adds nothing to the second, but can use an index.
    BEGIN
        misplaced_id := snowflake_id_internal.query_as_owner(default_partition, format(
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
            DETAIL = format('One has ID %s, from %s.',
                            misplaced_id, (@extschema@.snowflake_parse(misplaced_id)).generated_at),
            HINT = 'Nothing was changed. In one transaction, take those rows out, call this again, '
                   'and insert them.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_clear_default(regclass, name, numrange[]) IS
    'fail if the default partition has a row in any of the given ranges of IDs';

CREATE FUNCTION snowflake_id_internal.kept_since(keep interval) RETURNS timestamptz
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- No layout starts this long ago, and a timestamp cannot go back much further.
    forever CONSTANT interval := '5000 years';
BEGIN
    IF keep IS NULL OR keep >= forever THEN
        RETURN '-infinity';
    -- The sign of an interval such as '1 month -30 days' depends on the date that it is applied to.
    ELSIF keep <= -forever OR now() - keep > now() THEN
        RAISE invalid_parameter_value USING MESSAGE = 'keep cannot be negative';
    ELSIF keep < interval '1 day' AND mod(extract(epoch FROM keep), 3600) <> 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('keep is %s, which is under a day and not a whole number of hours', keep),
            HINT = 'A number without a unit counts seconds. Write the unit, as in ''90 days''.';
    END IF;
    RETURN now() - keep;
-- A short interval can consist of huge parts with opposite signs.
EXCEPTION WHEN datetime_field_overflow THEN
    RAISE invalid_parameter_value USING MESSAGE = format('keep is out of range: %s', keep),
        HINT = 'Write it in one unit, such as days.';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.kept_since(interval) IS
    'now() - keep, or -infinity to keep everything; an error if keep seems mistyped';

-- The SET TimeZone clause makes PostgreSQL undo the function's set_config when the function returns.
CREATE FUNCTION snowflake_maintain_partitions(
    tbl regclass, period text, ahead integer DEFAULT 3, keep interval DEFAULT NULL,
    since timestamptz DEFAULT NULL, time_zone text DEFAULT 'UTC', dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET jit = off AS $$
DECLARE
    blank CONSTANT text := ' ' || chr(9) || chr(10) || chr(13);
    col name;
    oldest_kept timestamptz;
    expired_below numeric;
    parts numrange[];
    statement text;
    expired record;
    cause text;
BEGIN
    -- Step 1: check the arguments.
    IF num_nulls(tbl, period, ahead, time_zone, dry_run) > 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'tbl, period, ahead, time_zone and dry_run cannot be NULL';
    END IF;
    BEGIN
        PERFORM set_config('TimeZone', btrim(time_zone, blank), true);
    EXCEPTION WHEN data_exception THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('unknown time_zone "%s"', left(time_zone, 40)),
            HINT = 'Use a value that the setting TimeZone accepts, such as Europe/Berlin.';
    END;
    period := regexp_replace(
        replace(lower(btrim(period, blank) COLLATE "C"), 'daily', 'day'),
        '^(?:1[[:space:]]*)?(hour|day|week|month|year)(?:s|ly)?$', E'\\1');
    IF period NOT IN ('hour', 'day', 'week', 'month', 'year') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown period "%s"', left(period, 40)),
            HINT = 'Use hour, day, week, month or year.';
    ELSIF ahead < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ahead cannot be negative';
    END IF;
    oldest_kept := snowflake_id_internal.kept_since(keep);
    PERFORM snowflake_id_internal.require_own_table(tbl);
    col := snowflake_id_internal.partition_key(tbl);

    -- Step 2: block a second call and other changes to the partitions. This lock blocks no reader or
    -- writer. The DDL of steps 4 and 5 does, but only if there is a partition to create or drop.
    IF NOT dry_run THEN
        PERFORM snowflake_id_internal.require_read_committed('maintain partitions');
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', tbl);
    END IF;

    -- Step 3: work out which partitions are missing.
    expired_below := @extschema@.snowflake_min(oldest_kept);
    since := greatest(coalesce(since, now()), oldest_kept, @extschema@.snowflake_time(0::bigint));
    parts := snowflake_id_internal.missing_partitions(tbl, period, ahead, since, expired_below);
    PERFORM snowflake_id_internal.require_clear_default(tbl, col, parts);

    -- Step 4: create those.
    FOREACH statement IN ARRAY ARRAY(SELECT snowflake_id_internal.create_partitions_ddl(tbl, period, parts)) LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT statement || ';';
    END LOOP;

    -- Step 5: drop the expired ones. A failure here must not undo step 4, or inserts would soon stop.
    FOR expired IN SELECT * FROM snowflake_id_internal.expired_partitions(tbl, expired_below) LOOP
        BEGIN
            FOREACH statement IN ARRAY CASE WHEN dry_run THEN '{}' ELSE expired.statements END LOOP
                EXECUTE statement;
            END LOOP;
            RETURN QUERY SELECT unnest(expired.statements) || ';';
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS cause = PG_EXCEPTION_DETAIL;
            RAISE WARNING USING ERRCODE = SQLSTATE,
                MESSAGE = format('could not drop the expired partition %s: %s', expired.part, SQLERRM),
                DETAIL = coalesce(nullif(cause, ''), 'The next call tries again.');
            -- The other partitions would wait as long, or find the lock table as full.
            EXIT WHEN SQLSTATE IN ('55P03', '40P01', '53200');
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_maintain_partitions(
    regclass, text, integer, interval, timestamptz, text, boolean) IS
    'create the coming partitions of a table partitioned by ID, drop expired ones, and return the DDL';
