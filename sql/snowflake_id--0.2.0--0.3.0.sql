\echo Use "ALTER EXTENSION snowflake_id UPDATE" to load this file. \quit

-- These internal functions are either created again below or no longer needed.
DROP FUNCTION
    snowflake_id_internal.view_ddl(regclass),
    snowflake_id_internal.trigger_ddl(oid),
    snowflake_id_internal.recompile_ddl(snowflake_id_internal.key_column[], regclass[]),
    snowflake_id_internal.adopt_ddl(snowflake_id_internal.key[], snowflake_id_internal.key_column[], regclass[]),
    snowflake_id_internal.lock_statements(snowflake_id_internal.key[]),
    snowflake_id_internal.next_lock_order(oid[], integer[], integer),
    snowflake_id_internal.lock_all(snowflake_id_internal.key[]),
    snowflake_id_internal.period_at(timestamptz, text),
    snowflake_id_internal.partitions(regclass),
    snowflake_id_internal.missing_partitions(regclass, text, integer, timestamptz, numeric),
    snowflake_id_internal.create_partitions_ddl(regclass, text, numrange[]),
    snowflake_id_internal.drop_partitions_ddl(regclass, numeric),
    snowflake_id_internal.require_clear_default(regclass, name, numrange[]);

-- From sql/install/15-type.sql.

COMMENT ON FUNCTION snowflake_id_internal.smaller(@extschema@.snowflake, @extschema@.snowflake) IS
    'the transition function of min';

COMMENT ON FUNCTION snowflake_id_internal.larger(@extschema@.snowflake, @extschema@.snowflake) IS
    'the transition function of max';

-- From sql/install/20-generate.sql.

COMMENT ON FUNCTION snowflake_batch(bigint) IS 'that many new IDs, in ascending order';

-- From sql/install/70-catalog.sql.

COMMENT ON FUNCTION snowflake_id_internal.require_read_committed(text) IS
    'fail unless later queries will see what other transactions commit while this one waits for a lock';

-- From sql/install/75-adopt-ddl.sql.

CREATE FUNCTION snowflake_id_internal.view_ddl(rel regclass) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    v pg_class := (SELECT c FROM pg_class c WHERE oid = rel);
    -- Default privileges would give the new view grants that the old one may not have had.
    default_grantees oid[] := ARRAY(
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
          AND defaclnamespace IN (0, v.relnamespace));
    regrant boolean := v.relacl IS NOT NULL OR default_grantees <> '{}';
BEGIN
    -- Step 1: the view, with its options and its owner.
    RETURN NEXT format('CREATE VIEW %s%s AS%s', rel,
        (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
         FROM pg_options_to_table(v.reloptions)),
        rtrim(pg_get_viewdef(rel), ';'));
    RETURN NEXT format('ALTER VIEW %s OWNER TO %s', rel, v.relowner::regrole);

    -- Step 2: the defaults of its columns, and the comments on the view and its columns.
    RETURN QUERY
        SELECT format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s',
                      rel, attname, pg_get_expr(adbin, adrelid))
        FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        WHERE adrelid = rel ORDER BY adnum;
    RETURN QUERY
        SELECT CASE objsubid
            WHEN 0 THEN format('COMMENT ON VIEW %s IS %L', rel, description)
            ELSE format('COMMENT ON COLUMN %s.%I IS %L', rel, attname, description) END
        FROM pg_description LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
        WHERE classoid = 'pg_class'::regclass AND objoid = rel ORDER BY objsubid;

    -- Step 3: revoke what the new view starts with, and grant what the old view had. There is one
    -- GRANT for each grantee of the view or of a column, in the original order.
    IF regrant THEN
        RETURN QUERY
            SELECT format('REVOKE ALL ON %s FROM %s', rel, string_agg(DISTINCT
                          CASE who WHEN 0 THEN 'PUBLIC' ELSE who::regrole::text END, ', '))
            FROM unnest(default_grantees || v.relowner) who;
    END IF;
    RETURN QUERY
        SELECT format('GRANT %s ON %s TO %s%s',
                      string_agg(privilege_type || on_column, ', ' ORDER BY privilege_type), rel,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                      CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
        FROM (
            SELECT '', coalesce(v.relacl, acldefault('r', v.relowner)) WHERE regrant
            UNION ALL
            SELECT format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = rel
        ) acls(on_column, acl), aclexplode(acl) WITH ORDINALITY
        GROUP BY on_column, grantee, is_grantable ORDER BY on_column, min(ordinality);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_ddl(regclass) IS
    'the statements that re-create a view, with its owner, options, comments and grants';

CREATE FUNCTION snowflake_id_internal.trigger_ddl(trig oid) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `copies` is the trigger and its clones on partitions. Only the topmost is dropped and created,
    -- but each may be enabled differently and have its own comment.
    WITH RECURSIVE copies AS (
        SELECT *, tgname AS label, 0 AS depth FROM pg_trigger WHERE oid = trig
        UNION ALL
        SELECT t.*, label, depth + 1
        FROM copies JOIN pg_inherits ON inhparent = copies.tgrelid
        JOIN pg_trigger t ON t.tgrelid = inhrelid AND t.tgparentid = copies.oid
    )
    SELECT statement
    FROM copies, format('%I ON %s', label, tgrelid::regclass) title, LATERAL (VALUES
        (1, CASE WHEN depth = 0 THEN 'DROP TRIGGER ' || title END),
        (2, CASE WHEN depth = 0 THEN pg_get_triggerdef(oid) END),
        (3, CASE WHEN tgenabled <> 'O' THEN format(
            'ALTER TABLE ONLY %s %s TRIGGER %I', tgrelid::regclass,
            CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE REPLICA' END,
            label) END),
        (4, format('COMMENT ON TRIGGER %s IS ', title)
            || quote_literal(obj_description(oid, 'pg_trigger'))),
        (5, format('COMMENT ON CONSTRAINT %s IS ', title)
            || quote_literal(obj_description(tgconstraint, 'pg_constraint')))
    ) steps(n, statement)
    WHERE statement IS NOT NULL ORDER BY depth, title, n
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_ddl(oid) IS
    'the statements that re-create a trigger, with its state and comments on every partition';

CREATE FUNCTION snowflake_id_internal.recompile_ddl(
    columns snowflake_id_internal.key_column[], views regclass[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Step 1: for each of the caller's own PL/pgSQL functions that may hold a row of a changed table
    -- or view, an ALTER that sets an attribute to the value that it already has.
    RETURN QUERY
        WITH changed(rel) AS (
            SELECT rel FROM unnest(columns) WHERE narrow
            UNION SELECT unnest(views)
        ), own AS MATERIALIZED (
            SELECT oid, prosrc, proargtypes FROM pg_proc f
            WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql')
              AND pg_has_role(proowner, 'USAGE') AND has_schema_privilege(pronamespace, 'USAGE')
              AND NOT pg_is_other_temp_schema(pronamespace) AND EXISTS (TABLE changed)
              AND NOT EXISTS (SELECT FROM pg_depend
                              WHERE (classid, objid, deptype) = ('pg_proc'::regclass, f.oid, 'e'))
        ), stale(func) AS (
            SELECT func::oid FROM snowflake_id_internal.key_triggers(columns) t WHERE cached AND t.own
            UNION
            -- A trigger function may pass NEW to a function that takes any row.
            SELECT oid FROM own WHERE proargtypes::oid[] && '{record,anyelement}'::regtype[]::oid[]
            UNION
            -- Any function that names a table may keep one of its rows in a record.
            SELECT oid FROM own, regexp_matches(lower(concat(pg_get_function_arguments(oid), ' ', prosrc)),
                                                '"[^"]+"|[[:alnum:]_]+', 'g') word
            WHERE (btrim(word[1], '"') IN (
                SELECT lower(relname::text) FROM changed JOIN pg_class c ON c.oid = rel)) IS TRUE
        )
        SELECT CASE prokind
            WHEN 'p' THEN format('ALTER PROCEDURE %s SECURITY %s', func::regprocedure,
                                 CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END)
            ELSE format('ALTER FUNCTION %s COST %s', func::regprocedure, procost) END
        FROM stale JOIN pg_proc ON oid = func ORDER BY 1;
    -- Step 2: the caller cannot alter another role's function, so re-create the triggers that call it.
    RETURN QUERY
        SELECT statement
        FROM snowflake_id_internal.key_triggers(columns),
             snowflake_id_internal.trigger_ddl(trig) WITH ORDINALITY AS ddl(statement, n)
        WHERE cached AND NOT own ORDER BY rel::text, label, n;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.recompile_ddl(snowflake_id_internal.key_column[], regclass[]) IS
    'statements that change nothing, but make open connections recompile functions';

CREATE FUNCTION snowflake_id_internal.adopt_ddl(
    keys snowflake_id_internal.key[], columns snowflake_id_internal.key_column[], views regclass[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The foreign keys that have narrow columns in two tables. They are dropped and added again,
    -- because ALTER TABLE would otherwise validate each of them twice.
    dropped_fkeys oid[] := ARRAY(
        SELECT oid FROM unnest(columns), snowflake_id_internal.foreign_keys(rel, num)
        WHERE narrow AND conparentid = 0 GROUP BY oid HAVING min(rel::oid) <> max(rel::oid));
BEGIN
    -- Step 1: drop the views and foreign keys that are in the way.
    RETURN QUERY SELECT 'DROP VIEW ' || array_to_string(views, ', ') WHERE cardinality(views) > 0;
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', conrelid::regclass,
                      string_agg(format('DROP CONSTRAINT %I', conname), ', ' ORDER BY conname))
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con GROUP BY conrelid ORDER BY 1;

    -- Step 2: drop the identities. From PostgreSQL 17 on, partitions share their parent's identity
    -- and lose it with the parent.
    RETURN QUERY
        SELECT format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', member, col)
        FROM unnest(keys), snowflake_id_internal.family(tbl) member
        WHERE (SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = member AND attname = col)
          AND (SELECT NOT relispartition OR current_setting('server_version_num')::int < 170000
               FROM pg_class WHERE oid = member)
        ORDER BY 1;

    -- Step 3: widen the columns and set the defaults. There is one statement for each table, so that
    -- the table is rewritten once.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', rel, string_agg(change, ', ' ORDER BY num)) FROM (
            SELECT rel, num, format('ALTER COLUMN %I TYPE bigint', label)
            FROM unnest(columns) WHERE narrow AND NOT inherited
            UNION ALL
            SELECT tbl, NULL, format('ALTER COLUMN %I SET DEFAULT %s',
                                     col, '@extschema@.snowflake_next()'::regprocedure)
            FROM unnest(keys) WHERE kind <> 'adopted'
        ) changes(rel, num, change) GROUP BY rel ORDER BY 1;

    -- Step 4: drop the old sequences, or disown those that something else still uses.
    RETURN QUERY
        SELECT format(CASE WHEN other_user IS NULL THEN 'DROP SEQUENCE %s'
                           ELSE 'ALTER SEQUENCE %s OWNED BY NONE' END, seq)
        FROM snowflake_id_internal.key_sequences(keys) WHERE NOT is_identity ORDER BY 1;

    -- Step 5: restore the foreign keys with their comments, and then the views.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', conrelid::regclass, string_agg(
                   format('ADD CONSTRAINT %I %s', conname, pg_get_constraintdef(con)), ', ' ORDER BY con))
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con GROUP BY conrelid ORDER BY 1;
    RETURN QUERY
        SELECT format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, conrelid::regclass, description)
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con
        JOIN pg_description ON (objoid, classoid) = (con, 'pg_constraint'::regclass) ORDER BY 1;
    RETURN QUERY
        SELECT statement
        FROM unnest(views) WITH ORDINALITY AS v(rel, place),
             snowflake_id_internal.view_ddl(rel) WITH ORDINALITY AS ddl(statement, n)
        ORDER BY place, n;

    -- Step 6: make open connections forget the old types.
    RETURN QUERY SELECT snowflake_id_internal.recompile_ddl(columns, views);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_ddl(
    snowflake_id_internal.key[], snowflake_id_internal.key_column[], regclass[]) IS
    'the statements that widen some keys and move them to snowflake_next()';

-- From sql/install/76-adopt-locks.sql.

CREATE FUNCTION snowflake_id_internal.lock_statements(keys snowflake_id_internal.key[],
    OUT rels oid[], OUT statements text[])
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `changed` is the views to re-create, the keys' tables with their children, the tables to widen,
    -- and both ends of their foreign keys. The result has them in the order in which a query locks
    -- them: outer views first, then tables, then partitions.
    WITH job(columns) AS MATERIALIZED (
        SELECT snowflake_id_internal.key_columns(keys)
    ), changed(rel, place) AS (
        SELECT rel::oid, place
        FROM job, unnest(snowflake_id_internal.key_views(columns)) WITH ORDINALITY AS v(rel, place)
        UNION SELECT member::oid, 0 FROM unnest(keys), snowflake_id_internal.family(tbl) member
        UNION SELECT rel::oid, 0 FROM job, unnest(columns) WHERE narrow
        UNION SELECT unnest(ARRAY[conrelid, confrelid]), 0
              FROM job, unnest(columns), snowflake_id_internal.foreign_keys(rel, num) WHERE narrow
    )
    SELECT array_agg(rel), array_agg(statement) FROM (
        SELECT rel, CASE relkind
            -- LOCK on a view would lock every table under it too.
            WHEN 'v' THEN format('ALTER VIEW %s OWNER TO %s', rel::regclass, relowner::regrole)
            ELSE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', rel::regclass) END
        FROM changed JOIN pg_class ON oid = rel
        WHERE relkind IN ('r', 'p', 'v') AND pg_has_role(relowner, 'USAGE')
          AND has_schema_privilege(relnamespace, 'USAGE') AND NOT pg_is_other_temp_schema(relnamespace)
        ORDER BY place DESC, relispartition, rel
    ) locks(rel, statement)
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_statements(snowflake_id_internal.key[]) IS
    'the caller''s views and tables that an adoption changes, and a statement that locks each';

CREATE FUNCTION snowflake_id_internal.next_lock_order(rels oid[], turns integer[], stuck integer)
    RETURNS integer[] LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `awaited` is those of our relations that the holders of that lock are waiting for. They go
    -- last. If there are none, the relation whose lock timed out goes first.
    WITH locks AS MATERIALIZED (
        SELECT pid, relation, granted FROM pg_locks
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ), awaited AS (
        SELECT relation FROM locks
        WHERE NOT granted AND relation = ANY (rels)
          AND pid IN (SELECT pid FROM locks WHERE granted AND relation = rels[stuck])
    )
    SELECT array_agg(turn ORDER BY CASE WHEN EXISTS (TABLE awaited)
        THEN rels[turn] IN (TABLE awaited) ELSE turn <> stuck END, place)
    FROM unnest(turns) WITH ORDINALITY AS t(turn, place)
$$;
COMMENT ON FUNCTION snowflake_id_internal.next_lock_order(oid[], integer[], integer) IS
    'the order in which to take the locks next, after one of them timed out';

CREATE FUNCTION snowflake_id_internal.lock_all(keys snowflake_id_internal.key[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attempts CONSTANT integer := 50;
    own_timeout text := current_setting('lock_timeout');
    locks record := snowflake_id_internal.lock_statements(keys);
    turns integer[] := ARRAY(SELECT generate_subscripts(locks.rels, 1));
    turn integer;
    deadline timestamptz;
BEGIN
    FOR attempt IN 1..attempts LOOP
        deadline := NULL;
        -- An error in this block releases the locks that the attempt has taken.
        BEGIN
            FOREACH turn IN ARRAY turns LOOP
                IF deadline IS NOT NULL THEN
                    PERFORM set_config('lock_timeout', greatest(
                        1, ceil(extract(epoch FROM deadline - clock_timestamp()) * 1000))::text, true);
                END IF;
                BEGIN
                    EXECUTE locks.statements[turn];
                -- Here the other locks are still held, and their queues can be seen.
                EXCEPTION WHEN lock_not_available THEN
                    turns := snowflake_id_internal.next_lock_order(locks.rels, turns, turn);
                    RAISE;
                END;
                IF deadline IS NULL AND attempt < attempts THEN
                    deadline := clock_timestamp() + least(
                        attempt * interval '10 ms', current_setting('deadlock_timeout')::interval / 2);
                END IF;
            END LOOP;
            PERFORM set_config('lock_timeout', own_timeout, true);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            -- Without a deadline of ours, it was the caller's own lock_timeout that expired.
            IF deadline IS NULL THEN
                RAISE;
            END IF;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_all(snowflake_id_internal.key[]) IS
    'lock all that adopting some keys changes, backing off rather than deadlocking';

-- From sql/install/80-partitions.sql.

CREATE FUNCTION snowflake_id_internal.period_at(at timestamptz, period text) RETURNS tstzrange
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- List the starts of the nearby periods, and return the range between the two that enclose `at`.
    -- Each wall-clock start has an earlier and a later reading, which differ when the clock changes.
    RETURN (
        SELECT tstzrange(max(start) FILTER (WHERE start <= at), min(start) FILTER (WHERE start > at))
        FROM generate_series(-3, 3) n,
        LATERAL (SELECT date_trunc(period, at::timestamp) + n * ('1 ' || period)::interval) w(wall),
        -- PostgreSQL reads a repeated time as the later one. The day before has the earlier offset.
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

COMMENT ON FUNCTION snowflake_id_internal.id_from(timestamptz) IS
    'the lowest ID that decodes to a time or later; past the layout''s end, the highest ID plus one';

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
    -- This many new partitions fit into a lock table of the default size.
    max_partitions CONSTANT integer := 1200;
    ending timestamptz := now();
    gap numrange;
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
            part := gap * numrange(NULL, snowflake_id_internal.id_from(upper(
                snowflake_id_internal.period_at(@extschema@.snowflake_time(lower(gap)::bigint), period))));
            gap := gap - part;
            CONTINUE WHEN upper(part) <= expired_below;
            parts := parts || part;
            IF cardinality(parts) > max_partitions THEN
                RAISE program_limit_exceeded USING
                    MESSAGE = format('table %s lacks more than the %s partitions that one call creates',
                                     tbl, max_partitions),
                    HINT = 'Nothing was changed. Use a longer period, or move since back in steps.';
            END IF;
        END LOOP;
    END LOOP;
    RETURN parts;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.missing_partitions(
    regclass, text, integer, timestamptz, numeric) IS
    'the ranges of IDs that have no partition and have not expired, none longer than one period';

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
            suffix := to_char(@extschema@.snowflake_time(lower(part)::bigint), CASE period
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
        -- Otherwise the table's owner could not drop what a superuser's job created.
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

CREATE FUNCTION snowflake_id_internal.drop_partitions_ddl(tbl regclass, expired_below numeric)
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- One or two statements for each expired partition, oldest first.
    SELECT statement
    FROM snowflake_id_internal.partitions(tbl), LATERAL (VALUES
        -- If a foreign key references the table, a partition must be detached before it can be
        -- dropped. DETACH checks that no row refers to the partition.
        (1, CASE WHEN EXISTS (SELECT FROM pg_constraint WHERE confrelid = tbl)
            THEN format('ALTER TABLE %s DETACH PARTITION %s', tbl, rel) END),
        (2, format('DROP %sTABLE %s', CASE WHEN is_foreign THEN 'FOREIGN ' END, rel))
    ) steps(n, statement)
    WHERE upper(ids) <= expired_below AND NOT detaching AND statement IS NOT NULL
      -- Keys from before a migration decode to the layout's first day, whatever their age.
      AND lower(ids) >= (SELECT snowflake_id_internal.id_from(
          @extschema@.snowflake_time(0::bigint) + interval '24 hours'))
    ORDER BY ids, n
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_partitions_ddl(regclass, numeric) IS
    'the statements that drop the partitions whose IDs all lie below a number';

CREATE FUNCTION snowflake_id_internal.require_clear_default(tbl regclass, col name, parts numrange[])
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    default_partition regclass := (
        SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = tbl);
    wanted nummultirange := (SELECT range_agg(part) FROM unnest(parts) part);
    misplaced_id bigint;
BEGIN
    -- Rows that the caller cannot read are left to PostgreSQL's own check.
    IF wanted IS NOT NULL AND has_table_privilege(default_partition::oid, 'SELECT') THEN
        EXECUTE format('SELECT %1$I::bigint FROM %2$s
                        WHERE %1$I::bigint >= $1 AND %1$I::bigint::numeric <@ $2 LIMIT 1',
                       col, default_partition)
            INTO misplaced_id USING lower(wanted)::bigint, wanted;
    END IF;
    IF misplaced_id IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('default partition %s has rows that belong in a new partition of %s',
                             default_partition, tbl),
            DETAIL = format('One has ID %s, from %s.',
                            misplaced_id, @extschema@.snowflake_time(misplaced_id)),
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
    IF keep >= forever THEN
        RETURN '-infinity';
    ELSIF keep <= -forever OR now() - keep > now() THEN
        RAISE invalid_parameter_value USING MESSAGE = 'keep cannot be negative';
    END IF;
    RETURN now() - keep;
-- A short interval can consist of huge parts with opposite signs.
EXCEPTION WHEN datetime_field_overflow THEN
    RAISE invalid_parameter_value USING MESSAGE = format('keep is out of range: %s', keep),
        HINT = 'Write it in one unit, such as days.';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.kept_since(interval) IS
    'now() - keep without overflow, or an error if keep is negative';

CREATE OR REPLACE FUNCTION snowflake_maintain_partitions(
    tbl regclass, period text, ahead integer DEFAULT 3, keep interval DEFAULT NULL,
    since timestamptz DEFAULT NULL, time_zone text DEFAULT 'UTC', dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET jit = off AS $$
DECLARE
    blank CONSTANT text := ' ' || chr(9) || chr(10) || chr(13);
    col name;
    kept_since timestamptz;
    expired_below numeric;
    parts numrange[];
    statement text;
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
    period := lower(btrim(period, blank) COLLATE "C");
    IF period NOT IN ('hour', 'day', 'week', 'month', 'year') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown period "%s"', left(period, 40)),
            HINT = 'Use hour, day, week, month or year.';
    ELSIF ahead < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ahead cannot be negative';
    END IF;
    kept_since := snowflake_id_internal.kept_since(keep);
    PERFORM snowflake_id_internal.require_own_table(tbl);
    col := snowflake_id_internal.partition_key(tbl);

    -- Step 2: block a second call and other changes to the partitions, but no reader or writer.
    IF NOT dry_run THEN
        PERFORM snowflake_id_internal.require_read_committed('maintain partitions');
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', tbl);
    END IF;

    -- Step 3: work out which partitions are missing.
    expired_below := @extschema@.snowflake_min(kept_since);
    since := greatest(coalesce(since, now()), kept_since, @extschema@.snowflake_time(0::bigint));
    parts := snowflake_id_internal.missing_partitions(tbl, period, ahead, since, expired_below);
    PERFORM snowflake_id_internal.require_clear_default(tbl, col, parts);

    -- Step 4: create those, and drop the expired ones.
    FOREACH statement IN ARRAY ARRAY(SELECT snowflake_id_internal.create_partitions_ddl(tbl, period, parts))
                            || ARRAY(SELECT snowflake_id_internal.drop_partitions_ddl(tbl, expired_below))
    LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT statement || ';';
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_maintain_partitions(
    regclass, text, integer, interval, timestamptz, text, boolean) IS
    'create the coming partitions of a table partitioned by ID, drop expired ones, and return the DDL';

-- From sql/install/90-grants.sql.

GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_id_internal TO PUBLIC;
