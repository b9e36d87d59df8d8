
-- The rows over which a rule is tried. Each function writes a query for them. Here and in the next file, `names` is
-- the columns that a rule uses, and `ids` is those of them that will hold new IDs.

CREATE FUNCTION snowflake_id_internal.sampled_rows(rel regclass, names name[], ids name[]) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    select_list text := (SELECT string_agg(quote_ident(it), ', ') FROM unnest(names) it);
    has_id text := (SELECT string_agg(format('%I IS NOT NULL', it), ' OR ') FROM unnest(ids) it);
    newest_first text;
BEGIN
    SELECT format('ORDER BY %I DESC', attname) INTO newest_first
    FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
    WHERE indrelid = rel AND attname = ANY (ids)
    ORDER BY indisprimary DESC, attnum LIMIT 1;
    RETURN format('SELECT %s FROM %s WHERE %s %s LIMIT 100', select_list, rel, has_id, newest_first);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.sampled_rows IS
    'a query for some rows of a table, the newest if an index finds them';

CREATE FUNCTION snowflake_id_internal.constants_in(code text) RETURNS text[]
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY(
        SELECT token FROM unnest(tokens(code)) WITH ORDINALITY AS t(token, n)
        WHERE token ~ '^([0-9.]*[0-9]|''.*''|true|false)$'
        GROUP BY token ORDER BY min(n) LIMIT 12)
$$;
COMMENT ON FUNCTION snowflake_id_internal.constants_in IS
    'the first dozen constants of an expression as PostgreSQL prints it';

CREATE FUNCTION snowflake_id_internal.values_of_type(constants text[], typ text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    literal text;
    value text;
    accepted text[];
BEGIN
    FOREACH literal IN ARRAY constants LOOP
        value := format('(CAST(%s::text AS %s))', literal, typ);
        BEGIN
            EXECUTE 'SELECT ' || value;
            accepted := accepted || value;
        EXCEPTION WHEN OTHERS THEN
            -- The constant is not of this type.
        END;
    END LOOP;
    RETURN 'VALUES ' || coalesce(array_to_string(accepted, ', '), format('(NULL::%s)', typ));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.values_of_type IS 'a VALUES list of those constants that a type accepts';

-- Call this through query_as_owner: a cast to a domain evaluates the domain's constraints.
CREATE FUNCTION snowflake_id_internal.made_up_rows(rel regclass, names name[], test text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    col record;
    constants text[];
    lists text[];
BEGIN
    FOR col IN
        SELECT attname, attlen, attnotnull, format_type(atttypid, atttypmod) AS typ,
               pg_get_expr(adbin, adrelid) AS source
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = rel AND attname = ANY (names)
    LOOP
        -- Offer the column some common values, and the constants in its default and in the rule. 30000 is a high
        -- value that fits even a smallint.
        constants := ARRAY['1', quote_literal('today')]
            || CASE WHEN col.attlen IN (2, 4) THEN ARRAY['30000'] END
            || constants_in(concat(col.source, ' ', test))
            || CASE WHEN NOT col.attnotnull THEN ARRAY['NULL'] END;
        lists := lists || format('(%s) AS %2$I(%2$I)', values_of_type(constants, col.typ), col.attname);
    END LOOP;
    -- The rows are the first combinations of all columns' values.
    RETURN format('SELECT * FROM %s LIMIT 10000', array_to_string(lists, ', '));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.made_up_rows IS
    'a query for rows that a table might get, combined from its defaults and a rule''s constants';
