
-- Functions that go by position. Their text is parsed anew in each session, so it meets the new order of columns.

CREATE FUNCTION snowflake_id_internal.plain_body(func oid, keep_strings boolean) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    -- In other languages, a statement may be in a string with double quotes.
    SELECT plain_code(CASE WHEN lanname IN ('sql', 'plpgsql') THEN prosrc ELSE replace(prosrc, '"', chr(39)) END,
                      keep_strings)
    FROM pg_proc f JOIN pg_language l ON l.oid = prolang WHERE f.oid = func
$$;
COMMENT ON FUNCTION snowflake_id_internal.plain_body IS 'the plain form of a function''s text';

CREATE FUNCTION snowflake_id_internal.row_types(rel regclass) RETURNS oid[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY[t.oid, typarray] FROM pg_class c JOIN pg_type t ON t.oid = reltype WHERE c.oid = rel
$$;
COMMENT ON FUNCTION snowflake_id_internal.row_types IS 'a table''s row type, and the array of it';

CREATE FUNCTION snowflake_id_internal.parameters_of_type(func oid, types oid[])
    RETURNS TABLE (tokens text[], is_output boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY[name_token(nullif(label, '')), '$' || n], coalesce(mode IN ('o', 'b', 't'), false)
    FROM pg_proc,
         unnest(coalesce(proallargtypes, proargtypes::oid[]), proargnames, proargmodes)
             WITH ORDINALITY AS parameter(typ, label, mode, n)
    WHERE oid = func AND typ = ANY (types)
$$;
COMMENT ON FUNCTION snowflake_id_internal.parameters_of_type IS
    'a function''s parameters of some types, each with the words for it in the body';

-- `code` is the function's plain body, with its strings.
CREATE FUNCTION snowflake_id_internal.function_position_use(func oid, code text, rel regclass) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    types oid[] := row_types(rel);
    row_names text[] := ARRAY(SELECT unnest(tokens) FROM parameters_of_type(func, types));
    what text;
BEGIN
    IF (SELECT prorettype = ANY (types) FROM pg_proc WHERE oid = func)
        OR EXISTS (SELECT FROM parameters_of_type(func, types) WHERE is_output)
    THEN
        RETURN 'returns the row type';
    END IF;
    -- A parameter means nothing inside a string.
    IF row_names <> '{}' THEN
        what := positional_use(mark_tokens(plain_body(func, keep_strings => false), row_names, '@row'));
        IF what IS NOT NULL THEN
            RETURN what;
        END IF;
    END IF;
    RETURN positional_use(mark_table(code, rel, '{}'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.function_position_use IS
    'one way in which a function that names a table goes by the position of its columns, or NULL';

CREATE FUNCTION snowflake_id_internal.trigger_position_use(trig pg_trigger) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    -- Returning the row that it got is harmless.
    own_row constant text := $re$null|@row|\( @row \)|coalesce \( @row , @row \)|case [^;]* then @row else @row end$re$;
    is_before_row boolean := trig.tgtype & 3 = 3;
    is_plpgsql boolean := (
        SELECT lanname = 'plpgsql' FROM pg_proc f JOIN pg_language l ON l.oid = prolang WHERE f.oid = trig.tgfoid);
    transition_tables text[] := ARRAY[name_token(trig.tgoldtable), name_token(trig.tgnewtable)];
    code text := mark_tokens(plain_body(trig.tgfoid, keep_strings => false), '{new, old}', '@row');
BEGIN
    code := regexp_replace(code, format(' return (%s) (?=;)', own_row), ' ', 'g');
    IF is_before_row AND is_plpgsql AND code ~ ' return ' THEN
        RETURN 'returns another row than NEW or OLD';
    END IF;
    RETURN coalesce(
        positional_use(code),
        positional_use(mark_table(plain_body(trig.tgfoid, keep_strings => true), trig.tgrelid, transition_tables)));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_position_use IS
    'one way in which a trigger goes by the position of its table''s columns, or NULL';

-- A list of patterns is never complete. So a function that names a table and matches none is still a risk.
CREATE FUNCTION snowflake_id_internal.function_position_findings(rels regclass[])
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH functions AS MATERIALIZED (
        SELECT func, plain_body(func, keep_strings => true) AS code, array_agg(rel) AS named
        FROM functions_naming(rels) GROUP BY func
    ), uses(rel, func, what, is_named) AS MATERIALIZED (
        SELECT rel, func, function_position_use(func, code, rel), true FROM functions, unnest(named) rel
        UNION ALL
        SELECT tgrelid, tgfoid, trigger_position_use(t), false FROM pg_trigger t
        WHERE tgrelid = ANY (rels) AND NOT tgisinternal AND NOT is_attempts_name(tgname)
    ), verdicts AS (
        SELECT rel, func::regprocedure, min(what) AS what, bool_or(is_named) AS is_named FROM uses GROUP BY rel, func
    )
    SELECT true, format('%s may use the rows of %s by position (it %s)', func, rel, what),
           'make it name their columns'
    FROM verdicts WHERE what IS NOT NULL
    UNION ALL
    SELECT false, format('%s names %s, whose columns will change in number and order', func, rel),
           'check that it does not go by their position'
    FROM verdicts WHERE what IS NULL AND is_named
$$;
COMMENT ON FUNCTION snowflake_id_internal.function_position_findings IS
    'an obstacle for each function that may go by the position of some tables'' columns, and a risk for each other';
