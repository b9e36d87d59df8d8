
-- Widening columns while their tables are in use. Each narrow column gets a *twin* of type bigint, which
-- a trigger and a backfill keep equal to it. Its indexes and checks are copied onto the twin, and one
-- short transaction then swaps the two. All progress is read from the catalog, where the names of our
-- objects start with zz_snowflake_. That sorts last, so an error names the user's own constraint.

CREATE FUNCTION snowflake_id_internal.twin_name(label text) RETURNS name IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT 'zz_snowflake_' || CASE WHEN octet_length(label) <= 50 THEN label ELSE snowflake_id_internal.fingerprint(label) END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_name(text) IS 'the name of a column''s twin, or of a table''s trigger function';

-- A copy is named after its definition, so a copy of something that has changed since is not taken for it.
-- A check with no `original` proves that a twin is filled, and spares SET NOT NULL its scan.
CREATE FUNCTION snowflake_id_internal.copies(columns snowflake_id_internal.key_column[])
    RETURNS TABLE (rel regclass, original oid, is_index boolean, label name, create_ddl text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO'
    SET IntervalStyle = 'postgres' SET TimeZone = 'UTC' SET quote_all_identifiers = off AS $$
    SELECT rel, original, is_index, copy, CASE
        WHEN is_index THEN format('CREATE %sINDEX CONCURRENTLY %I ON %s %s', uniqueness, copy, rel, definition)
        ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s NOT VALID', rel, copy, definition) END
    FROM (SELECT rel, array_agg(num), array_agg(label), array_agg(quote_ident(snowflake_id_internal.twin_name(label)))
          FROM unnest(columns) WHERE narrow GROUP BY rel) t(rel, nums, labels, twins),
    LATERAL (
        SELECT NULL::oid, attname, false, NULL, format(CASE WHEN attnotnull THEN 'CHECK (%1$I IS NOT NULL AND %1$I = %2$I)'
                   ELSE 'CHECK (%1$I IS NOT DISTINCT FROM %2$I)' END, snowflake_id_internal.twin_name(attname), attname)
        FROM pg_attribute WHERE attrelid = rel AND attnum = ANY (nums)
        UNION ALL
        SELECT oid, conname, false, NULL, snowflake_id_internal.replace_columns(pg_get_constraintdef(oid), labels, twins)
        FROM pg_constraint WHERE conrelid = rel AND contype = 'c' AND conkey && nums
        UNION ALL
        SELECT indexrelid, relname, true, CASE WHEN indisunique THEN 'UNIQUE ' END, concat(
                   'USING ', quote_ident(amname), snowflake_id_internal.replace_columns(left(tail, length(tail) - length(predicate)), labels, twins),
                   (SELECT ' TABLESPACE ' || quote_ident(spcname) FROM pg_tablespace WHERE oid = reltablespace),
                   snowflake_id_internal.replace_columns(predicate, labels, twins))
        FROM pg_index JOIN pg_class c ON c.oid = indexrelid JOIN pg_am am ON am.oid = relam,
        coalesce(' WHERE ' || pg_get_expr(indpred, rel), '') predicate,
        substr(pg_get_indexdef(indexrelid), length(format('CREATE %sINDEX %I ON %s USING %I',
               CASE WHEN indisunique THEN 'UNIQUE ' END, relname, rel, amname)) + 1) tail
        WHERE indrelid = rel AND (indkey::int2[] && nums
            OR indexrelid IN (SELECT objid FROM unnest(nums) num, snowflake_id_internal.users_of(rel, num)))
    ) o(original, label, is_index, uniqueness, definition),
    snowflake_id_internal.twin_name(snowflake_id_internal.fingerprint(concat(rel, label, uniqueness, definition))) copy
    WHERE NOT starts_with(label, 'zz_snowflake_')
$$;
COMMENT ON FUNCTION snowflake_id_internal.copies(snowflake_id_internal.key_column[]) IS 'the checks and indexes that the twins of some columns need';

-- A procedure with a SET clause cannot commit, so this one sets its search_path in each transaction.
CREATE PROCEDURE snowflake_id_internal.fill_twins(tbl regclass) LANGUAGE plpgsql AS $$
DECLARE
    page bigint := 0; pages bigint; batch_rows bigint := 100; unfilled bigint; unfilled_before bigint;
    began_at pg_catalog.timestamptz; reported_at pg_catalog.timestamptz := '-infinity'; took double precision;
    assignments pg_catalog.text; rows_to_fill pg_catalog.text; disabling pg_catalog.text; enabling pg_catalog.text;
BEGIN
    LOOP
        SET LOCAL search_path = pg_catalog, pg_temp;
        SET LOCAL enable_seqscan = off;
        SET LOCAL jit = off;
        -- This blocks no writer, and keeps anyone from adding a trigger.
        EXECUTE format('LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE', tbl);
        pages := coalesce(pages, pg_relation_size(tbl) / current_setting('block_size')::int);
        SELECT string_agg(format('%I = %I', twin.attname, old.attname), ', '),
               format('FROM ONLY %s WHERE ctid >= %L AND ctid < %L AND (%s)', tbl, (page, 0), (page + 32, 0),
                      string_agg(format('%I IS DISTINCT FROM %I', twin.attname, old.attname), ' OR '))
        INTO assignments, rows_to_fill FROM pg_attribute old JOIN pg_attribute twin USING (attrelid)
        WHERE attrelid = tbl AND twin.attname = snowflake_id_internal.twin_name(old.attname);
        -- Rows that are written from now on are filled by the trigger.
        EXIT WHEN page >= pages OR assignments IS NULL;
        IF clock_timestamp() > reported_at + interval '15 s' THEN
            RAISE NOTICE 'copying %: % of % pages done', tbl, page, pages;
            reported_at := clock_timestamp();
        END IF;

        EXECUTE 'SELECT count(*) ' || rows_to_fill INTO unfilled;
        IF unfilled > 0 THEN
            -- The user's triggers are disabled only inside this transaction, under a lock that holds writers off.
            SELECT string_agg(format('ALTER TABLE %s DISABLE TRIGGER %I', tbl, tgname), '; '),
                   string_agg(format('ALTER TABLE %s ENABLE %s TRIGGER %I', tbl,
                       CASE tgenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, tgname), '; ')
            INTO disabling, enabling FROM pg_trigger WHERE tgrelid = tbl AND NOT tgisinternal AND tgenabled <> 'D'
              AND tgtype & 16 <> 0 AND tgattr = '' AND tgname <> '~snowflake_copy';
            began_at := clock_timestamp();
            -- We never wait for a row while we hold others. A locked row is left for the next batch.
            CALL snowflake_id_internal.run_locked(CASE WHEN disabling IS NULL THEN '{}' ELSE ARRAY[tbl] END, 'SHARE ROW EXCLUSIVE', NULL,
                'SET CONSTRAINTS ALL IMMEDIATE', disabling,
                format('UPDATE ONLY %s SET %s WHERE ctid = ANY (ARRAY(SELECT ctid %s LIMIT %s FOR NO KEY UPDATE SKIP LOCKED))',
                       tbl, assignments, rows_to_fill, batch_rows), enabling);
            -- Aim for 50 ms a batch. Then pause if writers had to wait, or if the last batch got no row.
            took := extract(epoch FROM clock_timestamp() - began_at);
            batch_rows := greatest(100, least(2 * batch_rows, batch_rows * 0.05 / (took + 0.001), 10000));
            took := CASE WHEN unfilled = unfilled_before THEN 0.1 WHEN disabling IS NOT NULL THEN least(took, 0.1) END;
        ELSE
            page := page + 32;
            took := NULL;
        END IF;
        unfilled_before := unfilled;
        COMMIT;
        PERFORM pg_catalog.pg_sleep(took);
    END LOOP;
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.fill_twins(regclass) IS 'copy a table''s columns into their twins, in short transactions';

CREATE FUNCTION snowflake_id_internal.quoted(code text) RETURNS text IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN strpos(code, '$ddl') = 0 THEN '$ddl$' || code || '$ddl$' ELSE quote_nullable(code) END
$$;
COMMENT ON FUNCTION snowflake_id_internal.quoted(text) IS 'a statement as a string constant that is easy to read';

CREATE FUNCTION snowflake_id_internal.locked_step(rels regclass[], precondition text, statements text[]) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format(E'CALL snowflake_id_internal.run_locked(%L, %L,\n    %s,\n    %s);', rels, 'ACCESS EXCLUSIVE', snowflake_id_internal.quoted(precondition),
                  string_agg(snowflake_id_internal.quoted(statement), E',\n    ' ORDER BY n))
    FROM unnest(statements) WITH ORDINALITY AS s(statement, n) HAVING count(*) > 0
$$;
COMMENT ON FUNCTION snowflake_id_internal.locked_step(regclass[], text, text[]) IS 'a step that runs statements under locks, or NULL';

CREATE FUNCTION snowflake_id_internal.preparing_steps(columns snowflake_id_internal.key_column[], precondition text) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH copies AS MATERIALIZED (
        SELECT * FROM snowflake_id_internal.copies(columns)
    ), tables AS (
        SELECT rel, relowner::regrole, format('%s.%I()', relnamespace::regnamespace, snowflake_id_internal.twin_name(relname)) AS func,
               string_agg(format('NEW.%I := NEW.%I; ', twin, label), '' ORDER BY num) AS assignments,
               string_agg(format('ADD COLUMN %I bigint', twin), ', ' ORDER BY num) FILTER (WHERE NOT EXISTS (
                   SELECT FROM pg_attribute WHERE attrelid = rel AND attname = twin)) AS additions
        FROM unnest(columns) JOIN pg_class ON oid = rel, snowflake_id_internal.twin_name(label) twin WHERE narrow GROUP BY 1, 2, 3
    )
    SELECT step FROM tables t, unnest(
        -- Step 1: add the twins and their checks. The trigger's name makes it fire after the user's.
        snowflake_id_internal.locked_step(ARRAY[rel], precondition, CASE WHEN additions IS NOT NULL THEN ARRAY[
                format('ALTER TABLE %s %s', rel, additions),
                format('CREATE OR REPLACE FUNCTION %s RETURNS trigger LANGUAGE plpgsql AS %L',
                       func, 'BEGIN ' || assignments || 'RETURN NEW; END'),
                format('ALTER FUNCTION %s OWNER TO %s', func, relowner),
                format('CREATE OR REPLACE TRIGGER "~snowflake_copy" BEFORE INSERT OR UPDATE ON %s '
                       'FOR EACH ROW EXECUTE FUNCTION %s', rel, func),
                format('ALTER TABLE %s ENABLE ALWAYS TRIGGER "~snowflake_copy"', rel)] END
            || ARRAY(SELECT coalesce(create_ddl, format('ALTER TABLE %s DROP CONSTRAINT %I', t.rel, conname))
                     FROM (SELECT * FROM copies c WHERE c.rel = t.rel AND NOT is_index) wanted FULL JOIN (
                         SELECT conname FROM pg_constraint
                         WHERE conrelid = t.rel AND contype = 'c' AND starts_with(conname, 'zz_snowflake_')
                     ) present ON conname = label WHERE conname IS NULL OR label IS NULL ORDER BY 1))
        -- Step 2: fill the twins, and prove it.
        || ARRAY(SELECT 'DO ' || snowflake_id_internal.quoted(format('BEGIN CALL snowflake_id_internal.fill_twins(%L); ALTER TABLE %1$s %s; ANALYZE %1$s; END',
                     t.rel, string_agg(format('VALIDATE CONSTRAINT %I', label), ', ' ORDER BY label))) || ';'
                 FROM copies c WHERE c.rel = t.rel AND NOT is_index AND NOT EXISTS (
                     SELECT FROM pg_constraint WHERE (conrelid, conname) = (t.rel::oid, label) AND convalidated)
                 HAVING count(*) > 0)
        -- Step 3: drop the indexes whose build failed or that are no longer wanted, and build the missing ones.
        || ARRAY(SELECT statement || ';'
                 FROM (SELECT * FROM copies c WHERE c.rel = t.rel AND is_index) wanted FULL JOIN (
                     SELECT indexrelid::regclass, relname, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
                     WHERE indrelid = t.rel AND starts_with(relname, 'zz_snowflake_')
                 ) present ON relname = label,
                 unnest(ARRAY['DROP INDEX CONCURRENTLY ' || indexrelid::text, create_ddl]) WITH ORDINALITY AS s(statement, n)
                 WHERE (indisvalid AND label IS NOT NULL) IS NOT TRUE ORDER BY original NULLS FIRST, n)
    ) WITH ORDINALITY AS s(step, n)
    WHERE step IS NOT NULL ORDER BY rel::text, n
$$;
COMMENT ON FUNCTION snowflake_id_internal.preparing_steps(snowflake_id_internal.key_column[], text) IS 'the steps that remain before the swap';

CREATE FUNCTION snowflake_id_internal.swap_ddl(columns snowflake_id_internal.key_column[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `n` orders the statements. Those in 2 need the old column or its checks, which 3 drops.
    SELECT statement FROM (
        SELECT DISTINCT 1, rel::text, ARRAY[format('DROP TRIGGER "~snowflake_copy" ON %s', rel),
                   format('DROP FUNCTION %s.%I()', relnamespace::regnamespace, snowflake_id_internal.twin_name(relname))]
        FROM unnest(columns) JOIN pg_class ON oid = rel WHERE narrow
        UNION ALL
        SELECT n, title, statements
        FROM unnest(columns) JOIN pg_attribute ON (attrelid, attnum) = (rel::oid, num)
        -- From PostgreSQL 18 on, NOT NULL is a constraint with a name.
        LEFT JOIN pg_constraint c ON (conrelid, contype, conkey) = (attrelid, 'n', ARRAY[num]),
        snowflake_id_internal.twin_name(label) twin, format('%s.%I', rel, label) title, format('ALTER TABLE %s ', rel) alter_table,
        format('ALTER TABLE %s ALTER COLUMN %I SET ', rel, label) alter_column, LATERAL (VALUES
            (2, CASE WHEN conname IS NOT NULL THEN alter_table || format('ADD CONSTRAINT %1$I NOT NULL %1$I', twin)
                     WHEN attnotnull THEN alter_table || format('ALTER COLUMN %I SET NOT NULL', twin) END
                || ARRAY(SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', objid::regclass, rel, twin)
                         FROM snowflake_id_internal.users_of(rel, num) JOIN pg_sequence ON seqrelid = objid WHERE deptype = 'a' ORDER BY 1)),
            (3, ARRAY[alter_table || format('DROP COLUMN %I', label), alter_table || format('RENAME %I TO %I', twin, label),
                alter_table || format('RENAME CONSTRAINT %I TO ', twin) || quote_ident(conname),
                'COMMENT ON CONSTRAINT ' || quote_ident(conname) || format(' ON %s IS ', rel)
                    || quote_literal(obj_description(c.oid, 'pg_constraint')),
                alter_column || (SELECT 'DEFAULT ' || pg_get_expr(adbin, rel) FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, num)),
                alter_column || 'STATISTICS ' || nullif(attstattarget, -1),
                alter_column || '(' || array_to_string(attoptions, ', ') || ')',
                format('COMMENT ON COLUMN %s IS ', title) || quote_literal(col_description(rel, num))]
                || ARRAY(SELECT snowflake_id_internal.grant_ddl(rel, label, attacl)))
        ) s(n, statements) WHERE narrow
        UNION ALL
        SELECT 4, label, ARRAY[format('ALTER TABLE %s RENAME CONSTRAINT %I TO %I', rel, label, conname),
                   format('COMMENT ON CONSTRAINT %I ON %s IS ', conname, rel) || quote_literal(obj_description(oid, 'pg_constraint'))]
        FROM snowflake_id_internal.copies(columns) JOIN pg_constraint ON oid = original WHERE NOT is_index
        UNION ALL
        SELECT 4, label, ARRAY[format('ALTER INDEX %s.%I RENAME TO %I', relnamespace::regnamespace, label, relname),
                   'ALTER TABLE ' || rel || ' ADD CONSTRAINT ' || quote_ident(conname) || CASE contype
                       WHEN 'p' THEN ' PRIMARY KEY' ELSE ' UNIQUE' END || ' USING INDEX ' || quote_ident(relname),
                   'COMMENT ON CONSTRAINT ' || quote_ident(conname) || format(' ON %s IS ', rel)
                       || quote_literal(obj_description(c.oid, 'pg_constraint')),
                   format('COMMENT ON INDEX %s IS ', original::regclass) || quote_literal(obj_description(original, 'pg_class')),
                   CASE WHEN indisclustered THEN format('ALTER TABLE %s CLUSTER ON %I', rel, relname) END,
                   CASE WHEN indisreplident THEN format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', rel, relname) END]
               -- An index keeps the names that its columns had when it was built.
               || ARRAY(SELECT DISTINCT format('ALTER TABLE %s RENAME %I TO %I', original::regclass, snowflake_id_internal.twin_name(k.label), k.label)
                        FROM unnest(columns) k JOIN pg_attribute ON attrelid = original
                        WHERE k.rel = indrelid AND narrow AND (indkey[attnum - 1] = num OR attname = k.label) ORDER BY 1)
        FROM snowflake_id_internal.copies(columns) JOIN pg_index ON indexrelid = original JOIN pg_class i ON i.oid = original
        LEFT JOIN pg_constraint c ON (conrelid, conindid) = (indrelid, original) AND contype IN ('p', 'u') WHERE is_index
        UNION ALL
        SELECT DISTINCT 5, title, ARRAY[pg_get_statisticsobjdef(oid), format('ALTER STATISTICS %s OWNER TO %s', title, stxowner::regrole),
                   format('COMMENT ON STATISTICS %s IS ', title) || quote_literal(obj_description(oid, 'pg_statistic_ext'))]
        FROM unnest(columns), snowflake_id_internal.users_of(rel, num) JOIN pg_statistic_ext s ON (s.tableoid, oid) = (classid, objid),
        format('%s.%I', stxnamespace::regnamespace, stxname) title WHERE narrow
    ) parts(n, title, statements), unnest(statements) WITH ORDINALITY AS s(statement, place)
    WHERE statement IS NOT NULL ORDER BY n, title, place
$$;
COMMENT ON FUNCTION snowflake_id_internal.swap_ddl(snowflake_id_internal.key_column[]) IS
    'the statements that put the twins in their columns'' places, with all that those had';
