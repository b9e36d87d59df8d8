
-- This folder tries whether tables would accept new IDs. The entry points are value_findings and
-- generator_findings. This file lists a table's rules.
--
-- A *rule* here has nothing to do with CREATE RULE. It is anything that an insert evaluates: a check
-- constraint, the partition bounds, an index expression, a generated column or a domain.
--
-- Each rule is evaluated over some rows twice. The *trial* has new IDs put in, and the *control* has the
-- values that the old generator would give next. A rule that passes only the control is against new IDs.
-- That is an obstacle, or only a risk if some rows still pass. A rule that fails both times, such as
-- `slug = 'p' || id`, ties another column to the key and has nothing against new IDs.
--
-- Rules call functions that the table's owner wrote. So whatever reads a table or evaluates a rule
-- goes through query_as_owner, which also rolls it back. We write nothing ourselves, so trials work in
-- a read-only transaction.
--
-- Such a query runs under the search_path of query_as_owner, so it names our functions with their schema.

CREATE FUNCTION snowflake_id_internal.tokens(code text) RETURNS text[]
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT token[1] FROM regexp_matches(
        code, '"(?:[^"]|"")*"|''(?:[^'']|'''')*''|[[:alnum:]_.]+|.', 'g') token);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.tokens IS
    'an expression as PostgreSQL prints it, cut into names, constants and single characters';

CREATE FUNCTION snowflake_id_internal.replace_columns(code text, labels name[], replacements text[]) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH parts AS (
        -- A function, a type or a field of EXTRACT can have the same name as a column.
        SELECT n, token, (words[n + 1] = '(' OR words[n - 1] = ':' OR words[n - 2] = 'EXTRACT') IS TRUE AS is_other
        FROM tokens(code) words, unnest(words) WITH ORDINALITY AS t(token, n)
    )
    SELECT string_agg(coalesce(replacement, token), '' ORDER BY n)
    FROM parts LEFT JOIN unnest(labels, replacements) AS r(label, replacement)
        ON quote_ident(label) = token AND NOT is_other
$$;
COMMENT ON FUNCTION snowflake_id_internal.replace_columns IS
    'an expression as PostgreSQL prints it, with something else in place of some columns';

-- This reads only the catalog, so it is safe on any role's table.
CREATE FUNCTION snowflake_id_internal.may_have_rules(rel regclass, nums smallint[]) RETURNS boolean
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_constraint
        WHERE conrelid = rel AND contype = 'c'
          AND (nums && conkey OR pg_partition_root(rel) IS NOT NULL)
        UNION ALL
        SELECT FROM pg_partitioned_table WHERE partrelid = rel AND partstrat <> 'h'
        UNION ALL
        SELECT FROM pg_index WHERE indrelid = rel AND num_nonnulls(indexprs, indpred) > 0
        UNION ALL
        SELECT FROM pg_attribute
        WHERE attrelid = rel AND (attgenerated <> ''
            OR attnum = ANY (nums) AND (SELECT typtype = 'd' FROM pg_type WHERE oid = atttypid)));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.may_have_rules IS
    'false if an insert into a table surely evaluates nothing that depends on some columns';

-- `title` starts a sentence that ends in "the new ID". `test` is an expression over the table's columns.
-- `is_condition` is true for check constraints and partition bounds, which refuse a row by being false. The other
-- rules refuse it by raising an error.
CREATE TYPE snowflake_id_internal.row_rule AS (title text, test text, is_condition boolean, remedy text);
COMMENT ON TYPE snowflake_id_internal.row_rule IS 'something that an insert evaluates, and that may refuse a row';
GRANT USAGE ON TYPE snowflake_id_internal.row_rule TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.check_rules(rel regclass) RETURNS SETOF snowflake_id_internal.row_rule
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT format('constraint %I on %s rejects', conname, rel), pg_get_expr(conbin, rel), true, 'change it first'
        FROM pg_constraint
        WHERE conrelid = rel AND contype = 'c' AND coninhcount = 0 AND NOT EXISTS (
            -- A child of plain inheritance may be meant to hold only old IDs.
            SELECT FROM pg_attribute
            WHERE attrelid = rel AND attnum = ANY (conkey) AND attinhcount > 0 AND pg_partition_root(rel) IS NULL);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.check_rules IS 'a table''s own check constraints, as rules';

CREATE FUNCTION snowflake_id_internal.partition_rules(rel regclass) RETURNS SETOF snowflake_id_internal.row_rule
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    unwanted oid;
    bounds text;
BEGIN
    -- Ranges of the key are meant to take new IDs too, so there the default partition does not count.
    SELECT CASE partstrat WHEN 'r' THEN partdefid ELSE 0 END INTO unwanted
    FROM pg_partitioned_table WHERE partrelid = rel AND partstrat <> 'h';
    IF NOT FOUND THEN
        RETURN;
    END IF;
    SELECT string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR ') INTO bounds
    FROM pg_inherits WHERE inhparent = rel AND inhrelid <> unwanted;
    RETURN QUERY
        SELECT format('no partition of %s%s accepts', rel, CASE WHEN unwanted > 0 THEN ' but the default one' END),
               bounds, true, 'first create a partition for new IDs'
        WHERE bounds IS NOT NULL;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.partition_rules IS
    'the bounds of a table''s range or list partitions, as one rule';

CREATE FUNCTION snowflake_id_internal.index_rules(rel regclass) RETURNS SETOF snowflake_id_internal.row_rule
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT format('index %s on %s fails on', indexrelid::regclass, rel),
               format('CASE WHEN %s THEN num_nulls(%s) >= 0 END',
                      coalesce(pg_get_expr(indpred, rel), 'true'), coalesce(pg_get_expr(indexprs, rel), '0')),
               false, 'change it first'
        FROM pg_index
        WHERE indrelid = rel AND num_nonnulls(indexprs, indpred) > 0
          AND (SELECT NOT relispartition FROM pg_class WHERE oid = indexrelid);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.index_rules IS
    'the expressions and predicate of each of a table''s own indexes, as rules';

CREATE FUNCTION snowflake_id_internal.column_rules(rel regclass) RETURNS SETOF snowflake_id_internal.row_rule
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT format('%scolumn %I of %s fails on', CASE WHEN attgenerated <> '' THEN 'generated ' END, attname, rel),
               CASE WHEN typcategory = 'S' AND attgenerated <> ''
                    -- A cast would silently truncate a string that an insert would refuse.
                    THEN format('rtrim(%I::text) = rtrim((%s)::text)', attname, (
                        SELECT pg_get_expr(adbin, rel) FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, attnum)))
                    ELSE format('num_nulls(%I) >= 0', attname) END,
               false, 'change it first'
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = rel AND attinhcount = 0 AND (attgenerated <> '' OR typtype = 'd');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_rules IS
    'a table''s generated columns and the columns whose type is a domain, as rules';

-- Call this through query_as_owner: printing a partition's bound evaluates parts of the partition key.
CREATE FUNCTION snowflake_id_internal.row_rules(rel regclass) RETURNS SETOF snowflake_id_internal.row_rule
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    rule row_rule;
    generated_columns name[];
    expressions text[];
BEGIN
    SELECT array_agg(attname),
           array_agg(format('CAST(%s AS %s)', pg_get_expr(adbin, rel), format_type(atttypid, atttypmod)))
    INTO generated_columns, expressions
    FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = rel AND attgenerated <> '';

    FOR rule IN
        SELECT * FROM check_rules(rel)
        UNION ALL SELECT * FROM partition_rules(rel)
        UNION ALL SELECT * FROM index_rules(rel)
        UNION ALL SELECT * FROM column_rules(rel)
    LOOP
        -- A partition's rules matter only for the rows that are sent to it.
        rule.test := format('CASE WHEN %s THEN %s END',
                            coalesce(pg_get_partition_constraintdef(rel), 'true'), rule.test);
        IF generated_columns IS NOT NULL THEN
            rule.test := replace_columns(rule.test, generated_columns, expressions);
        END IF;
        RETURN NEXT rule;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.row_rules IS
    'what an insert into a table evaluates, as expressions over its ordinary columns';
