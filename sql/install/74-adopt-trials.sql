
-- Whether a table would take a row with a new ID.
--
-- Each of its rules is evaluated over some rows twice: with new IDs put in, and with the values that
-- the old generator would give next. A rule that passes only the latter is an obstacle. One that fails
-- both, such as `slug = 'p' || id`, ties another column to the key and has nothing against new IDs.
-- Nothing is written, so this works in a read-only transaction.

CREATE FUNCTION snowflake_id_internal.tokens(code text) RETURNS text[]
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT token[1] FROM regexp_matches(
        code, '"(?:[^"]|"")*"|''(?:[^'']|'''')*''|[[:alnum:]_.]+|.', 'g') token);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.tokens(text) IS
    'an expression as PostgreSQL prints it, cut into names, constants and single characters';

CREATE FUNCTION snowflake_id_internal.row_rules(rel regclass)
    RETURNS TABLE (title text, test text, is_condition boolean)
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH rules(title, test, is_condition) AS MATERIALIZED (
        SELECT format('constraint %I on %s rejects', conname, rel), pg_get_expr(conbin, rel), true
        FROM pg_constraint
        -- A child of plain inheritance may be there for the old IDs alone.
        WHERE conrelid = rel AND contype = 'c' AND coninhcount = 0 AND NOT EXISTS (
            SELECT FROM pg_attribute
            WHERE attrelid = rel AND attnum = ANY (conkey) AND attinhcount > 0
              AND pg_partition_root(rel) IS NULL)
        UNION ALL
        SELECT format('no partition of %s accepts', rel), (
                   SELECT string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR ')
                   FROM pg_inherits WHERE inhparent = rel), true
        FROM pg_partitioned_table WHERE partrelid = rel AND partstrat <> 'h'
        UNION ALL
        SELECT format('index %s on %s fails on', indexrelid::regclass, rel),
               format('CASE WHEN %s THEN num_nulls(%s) >= 0 END',
                      coalesce(pg_get_expr(indpred, rel), 'true'),
                      coalesce(pg_get_expr(indexprs, rel), '0')), false
        FROM pg_index
        WHERE indrelid = rel AND num_nonnulls(indexprs, indpred) > 0
          AND (SELECT NOT relispartition FROM pg_class WHERE oid = indexrelid)
        UNION ALL
        SELECT format('%scolumn %I of %s fails on',
                      CASE WHEN attgenerated <> '' THEN 'generated ' END, attname, rel),
               -- A cast cuts short a string that an insert would refuse.
               CASE WHEN typcategory = 'S' AND attgenerated <> '' THEN format(
                   'rtrim(%I::text) = rtrim((%s)::text)', attname,
                   (SELECT pg_get_expr(adbin, rel) FROM pg_attrdef
                    WHERE (adrelid, adnum) = (attrelid, attnum)))
               ELSE format('num_nulls(%I) >= 0', attname) END, false
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = rel AND attinhcount = 0 AND (attgenerated <> '' OR typtype = 'd')
    )
    SELECT title, (
        -- A generated column stands for its expression.
        SELECT string_agg(CASE WHEN adbin IS NULL THEN token ELSE format('CAST(%s AS %s)',
                   pg_get_expr(adbin, rel), format_type(atttypid, atttypmod)) END, '' ORDER BY n)
        -- A partition's rules matter only for the rows that are sent to it.
        FROM unnest(snowflake_id_internal.tokens(format('CASE WHEN %s THEN %s END',
                 coalesce(pg_get_partition_constraintdef(rel), 'true'), test)
             )) WITH ORDINALITY AS t(token, n)
        LEFT JOIN (pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum))
            ON attrelid = rel AND attgenerated <> '' AND quote_ident(attname) = token
    ), is_condition
    FROM rules WHERE test IS NOT NULL
$$;
COMMENT ON FUNCTION snowflake_id_internal.row_rules(regclass) IS
    'what an insert into a table evaluates, as expressions that are false or fail for a bad row';

CREATE FUNCTION snowflake_id_internal.sampled_rows(rel regclass, names name[], ids name[])
    RETURNS text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT %s FROM %s WHERE %s %s LIMIT 100',
        (SELECT string_agg(quote_ident(it), ', ') FROM unnest(names) it), rel,
        (SELECT string_agg(format('%I IS NOT NULL', it), ' OR ') FROM unnest(ids) it),
        (SELECT format('ORDER BY %I DESC', attname)
         FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
         WHERE indrelid = rel AND attname = ANY (ids) ORDER BY indisprimary DESC, attnum LIMIT 1))
$$;
COMMENT ON FUNCTION snowflake_id_internal.sampled_rows(regclass, name[], name[]) IS
    'a query for some rows of a table, the newest if an index finds them';

CREATE FUNCTION snowflake_id_internal.made_up_rows(rel regclass, names name[], test text)
    RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    col record;
    choice text;
    choices text;
    lists text[];
BEGIN
    FOR col IN
        SELECT attname, attlen, attnotnull, format_type(atttypid, atttypmod) AS typ,
               pg_get_expr(adbin, adrelid) AS source
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = rel AND attname = ANY (names)
    LOOP
        choices := NULL;
        FOREACH choice IN ARRAY ARRAY['1', '''today''']
            || CASE WHEN col.attlen IN (2, 4) THEN ARRAY['30000'] END
            || ARRAY(SELECT token
                     FROM unnest(snowflake_id_internal.tokens(concat(col.source, ' ', test)))
                          WITH ORDINALITY AS t(token, n)
                     WHERE token ~ '^([0-9.]*[0-9]|''.*''|true|false)$'
                     GROUP BY token ORDER BY min(n) LIMIT 12)
            || CASE WHEN NOT col.attnotnull THEN ARRAY['NULL'] END
        LOOP
            choice := format('(CAST(%s::text AS %s))', choice, col.typ);
            BEGIN
                EXECUTE 'SELECT ' || choice;
                choices := concat_ws(', ', choices, choice);
            EXCEPTION WHEN OTHERS THEN
                -- The constant is not of this column's type.
            END;
        END LOOP;
        lists := lists || format('(VALUES %s) AS %2$I(%2$I)',
                                 coalesce(choices, format('(NULL::%s)', col.typ)), col.attname);
    END LOOP;
    RETURN format('SELECT * FROM %s LIMIT 10000', array_to_string(lists, ', '));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.made_up_rows(regclass, name[], text) IS
    'a query for rows that a table might get, combined from its defaults and a rule''s constants';

-- The ID columns of a row get `base` and values above it, `gap` apart. They keep their order, their
-- ties and their NULLs, so that a rule such as `parent_id < id` still holds. In `base`, %s stands for
-- their old values.
CREATE FUNCTION snowflake_id_internal.try_rule(
    rel regclass, test text, source text, names name[], ids name[], base text, gap bigint,
    OUT passed bigint, OUT failed bigint, OUT error text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old text := (SELECT string_agg(format('s.%I::bigint', it), ', ') FROM unnest(ids) it);
    changed text;
BEGIN
    SELECT string_agg(CASE WHEN attname <> ALL (ids) THEN quote_ident(attname) ELSE format(
        'CAST(CASE WHEN %1$I IS NOT NULL THEN %2$s + %3$s *
             (SELECT count(*) FROM unnest(ARRAY[%4$s]) v WHERE v < s.%1$I::bigint) END AS %5$s) AS %1$I',
        attname, format(base, old), gap, old,
        CASE WHEN attlen IN (2, 4) THEN 'bigint' ELSE format_type(atttypid, atttypmod) END) END, ', ')
    INTO changed FROM pg_attribute WHERE attrelid = rel AND attname = ANY (names);

    EXECUTE format(
        'SELECT count(*) FILTER (WHERE fits), count(*) FILTER (WHERE NOT fits)
         FROM (SELECT %s FROM (SELECT %s FROM (%s) s WHERE num_nonnulls(%s) > 0 OFFSET 0) t) r(fits)',
        test, changed, source, old) INTO passed, failed;
EXCEPTION WHEN OTHERS THEN
    error := SQLERRM;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.try_rule(regclass, text, text, name[], name[], text, bigint)
    IS 'how many rows of a query pass and fail a rule once their IDs are replaced, or the error';

CREATE FUNCTION snowflake_id_internal.is_retired(rel regclass, col name) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    retired boolean;
BEGIN
    IF EXISTS (
        SELECT FROM pg_partition_ancestors(rel) JOIN pg_partitioned_table ON partrelid = relid
        WHERE relid <> rel AND partstrat = 'r'
    ) THEN
        EXECUTE format('SELECT (SELECT max(%1$I)::bigint FROM %2$s) < max(%1$I)::bigint FROM %3$s',
                       col, rel, pg_partition_root(rel)) INTO retired;
    END IF;
    RETURN retired IS TRUE;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_retired(regclass, name) IS
    'whether a table is a range partition, such as last year''s, that newer rows have passed by';

CREATE FUNCTION snowflake_id_internal.row_obstacles(
    columns snowflake_id_internal.key_column[], new_id bigint)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule record;
    alone boolean;
    sampled boolean;
    source text;
    trial record;
    control record;
BEGIN
    FOR rule IN
        SELECT rel, title, test, is_condition, names, ids
        FROM (SELECT rel, array_agg(label) AS labels FROM unnest(columns) GROUP BY rel) tables,
        snowflake_id_internal.row_rules(rel), snowflake_id_internal.tokens(test) words, LATERAL (
            SELECT array_agg(attname), array_agg(attname) FILTER (WHERE attname = ANY (labels))
            FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND quote_ident(attname) = ANY (words)
        ) used(names, ids)
        WHERE ids IS NOT NULL ORDER BY title
    LOOP
        -- A condition on nothing but the ID needs neither real rows nor a comparison.
        alone := rule.is_condition AND cardinality(rule.names) = 1;
        FOREACH sampled IN ARRAY ARRAY[NOT alone, false] LOOP
            source := CASE
                WHEN alone THEN format('SELECT 1 AS %I', rule.names[1])
                WHEN sampled THEN snowflake_id_internal.sampled_rows(rule.rel, rule.names, rule.ids)
                ELSE snowflake_id_internal.made_up_rows(rule.rel, rule.names, rule.test) END;
            trial := snowflake_id_internal.try_rule(
                rule.rel, rule.test, source, rule.names, rule.ids, new_id::text, 1::bigint << 32);
            CONTINUE WHEN trial.passed + trial.failed = 0;
            EXIT WHEN trial.failed = 0;

            IF NOT alone THEN
                control := snowflake_id_internal.try_rule(
                    rule.rel, rule.test, source, rule.names, rule.ids,
                    CASE WHEN sampled THEN 'max(greatest(%s)) OVER () + 1' ELSE 'greatest(%s) + 1' END,
                    1::bigint);
                CONTINUE WHEN control.error IS NOT NULL;
                EXIT WHEN trial.failed <= control.failed;
            END IF;

            IF trial.passed > 0 OR (CASE WHEN sampled THEN
                snowflake_id_internal.is_retired(rule.rel, rule.ids[1]) END)
            THEN
                RAISE WARNING '% a new ID in some rows', rule.title;
            ELSE
                RETURN NEXT format('%s the new ID %s%s', rule.title, new_id, ' (' || trial.error || ')');
            END IF;
            EXIT;
        END LOOP;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.row_obstacles(snowflake_id_internal.key_column[], bigint) IS
    'the checks, partition bounds, indexes and generated columns that would refuse new IDs';
