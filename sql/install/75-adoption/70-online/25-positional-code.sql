
-- A twin changes the number of columns at once, and their order at the swap. When in doubt, this says yes.
CREATE FUNCTION snowflake_id_internal.positional_code(rels regclass[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT DISTINCT format('%s may use the rows of %s by position, so make it name their columns',
                           func::regprocedure, rel)
    FROM (
        SELECT rel, func, lower(prosrc), false FROM functions_naming(rels) JOIN pg_proc ON oid = func
        UNION ALL
        SELECT tgrelid, tgfoid, trigger_text(t), true FROM pg_trigger t WHERE tgrelid = ANY (rels)
    ) named(rel, func, body, is_trigger) JOIN pg_class c ON c.oid = rel,
    -- Counting rows, comparing NEW with OLD and converting a row by its names are harmless.
    regexp_replace(body, $re$\(\s*\*\s*\)|exists\s*\(\s*select\s+\*|(to_jsonb?|hstore)\s*\(\s*(new|old)(\.\*)?\s*\)|$re$
        || $re$(new|old)(\.\*)?\)?\s*(is\s+(not\s+)?distinct\s+from|<>|!=|=)\s*$re$
        || $re$(row\s*)?\(?(new|old)(\.\*|\M(?!\.))$re$, ' ', 'g') code
    WHERE code || ';' ~ $re$\.\s*\*|\*\s*([,;)]|(from|into)\M)$re$
       OR is_trigger AND code ~ $re$\m(new|old)\M(?!\s*\.)$re$
       OR (SELECT prorettype = reltype FROM pg_proc WHERE oid = func)
       -- An INSERT or COPY without a list of columns, TABLE, or a value of the row type.
       OR code ~ replace($re$\m(into|copy)\s+NAME(\s+as\s+\w+)?[\s(]+$re$
              || $re$(values|select|table|with|overriding|from|to)\M|$re$
              || $re$(?<!(?:alter|lock|truncate)\s)\mtable\s+NAME\M|NAME\s*%rowtype|::\s*NAME\M$re$,
              'NAME', $re$(\S+\.)?"?$re$ || regexp_replace(lower(relname), $re$\W$re$, '.', 'g') || '"?')
$$;
COMMENT ON FUNCTION snowflake_id_internal.positional_code IS
    'the functions that may go by the position of some tables'' columns';
