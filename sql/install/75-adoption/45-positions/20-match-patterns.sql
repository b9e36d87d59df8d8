
-- The ways in which the grammars of SQL and PL/pgSQL go by the position of a table's columns. When in doubt, these
-- functions say that code does. They work on the form that plain_code gives, with markers in place of some names:
--   @table   the table, or a trigger's transition table
--   @alias   an alias of the table
--   @row     NEW, OLD, or a parameter of the table's row type
-- No marker can be in the code already, since a space follows each @ there.

CREATE FUNCTION snowflake_id_internal.mark_tokens(code text, tokens text[], marker text) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    token text;
BEGIN
    FOREACH token IN ARRAY array_remove(tokens, NULL) LOOP
        -- After a dot, the word is a column, or a table in another schema.
        code := replace(code, format(' . %s ', token), format(' . %s_ ', token));
        code := replace(code, format(' %s ', token), format(' %s ', marker));
    END LOOP;
    RETURN code;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.mark_tokens IS 'plain code with a marker in place of some names';

CREATE FUNCTION snowflake_id_internal.mark_table(code text, rel regclass, other_names text[]) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    -- What format() or || puts into a string may be any name.
    computed constant text := $re$(% (\d+\$)?[is]|' \|\| [^|;]* \|\| ')$re$;
    schema_token text;
    table_token text;
    aliases text[];
BEGIN
    SELECT name_token(nspname), name_token(relname) INTO schema_token, table_token
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = rel;

    code := regexp_replace(code, computed || $re$ \. $re$, '', 'g');
    code := regexp_replace(code, ' (into|from|join|copy) ' || computed || ' ', $re$ \1 @table $re$, 'g');
    -- After a dot, even a reserved word needs no quotes.
    code := replace(code, format(' %s . %s ', schema_token, table_token), ' @table ');
    code := replace(code, format(' %s . %s ', schema_token, rtrim(table_token, '_')), ' @table ');
    code := mark_tokens(code, table_token || other_names, '@table');
    code := regexp_replace(code, $re$\S+ \. @table|only \( @table \)|only @table|@table \*$re$, '@table', 'g');
    code := replace(code, '@table . ', '@alias . ');

    aliases := ARRAY(
        SELECT DISTINCT parts[1]
        FROM regexp_matches(code, $re$ (?:from|join|using|update|into|,|\() @table (?:as )?([^ !-@[-^`{-~]\S*)$re$,
                            'g') parts);
    aliases := ARRAY(
        SELECT it FROM unnest(aliases) it
        WHERE NOT is_reserved_word(it) AND it NOT IN ('set', 'values', 'overriding', 'loop'));
    RETURN mark_tokens(code, aliases, '@alias');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.mark_table IS 'plain code with markers in place of a table and its aliases';

-- Finds `payments p(a, b)`, and `(payments JOIN orders ON …) j(a, b)`.
CREATE FUNCTION snowflake_id_internal.has_column_aliases(code text) RETURNS boolean
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    list_of_names constant text := $re$\( [^ ()]+ (, [^ ()]+ )*\)$re$;
    token text;
    -- For each parenthesis that is open, whether the table is in it, and whether it is a subquery, whose select list
    -- sets the order of its columns.
    has_table boolean[];
    is_subquery boolean[];
    depth integer := 0;
    closed_a_join boolean;
BEGIN
    IF code ~ ($re$ (from|join|using|,|\() @table (as )?(@alias|@table|\S+_) $re$ || list_of_names) THEN
        RETURN true;
    END IF;

    code := regexp_replace(
        code, $re$\) (as )?(?!(where|on|using|having|limit|offset|returning|and|or|in) )[^ !-?]\S* $re$
              || list_of_names, ') @list', 'g');
    IF strpos(code, '@list') = 0 THEN
        RETURN false;
    END IF;
    FOREACH token IN ARRAY string_to_array(code, ' ') LOOP
        IF token = '(' THEN
            depth := depth + 1;
            has_table[depth] := false;
            is_subquery[depth] := false;
        ELSIF token = '@table' THEN
            has_table[depth] := true;
        ELSIF token = 'select' THEN
            is_subquery[depth] := true;
        ELSIF token = ')' THEN
            closed_a_join := has_table[depth] AND NOT is_subquery[depth];
            depth := depth - 1;
            has_table[depth] := has_table[depth] OR closed_a_join;
        ELSIF token = '@list' AND closed_a_join THEN
            RETURN true;
        END IF;
    END LOOP;
    RETURN false;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.has_column_aliases IS
    'whether marked code gives a list of aliases to the columns of the table, or of a join that has it';

CREATE FUNCTION snowflake_id_internal.without_harmless_uses(code text) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    whole_row constant text := $re$(@row|@alias|@table|new|old)( \. \*)?$re$;
    row_value constant text := format($re$(%1$s|(row )?\( %1$s \))$re$, whole_row);
    pattern text;
BEGIN
    FOREACH pattern IN ARRAY ARRAY[
        -- Counting rows.
        $re$\( \* \)|exists \( select \*$re$,
        -- Converting a row by the names of its columns.
        format($re$(to_jsonb?|row_to_json|jsonb?_agg|hstore|count) \( (%s|\S+ \. \*) (?!\.|::)$re$, whole_row),
        -- Reading one column.
        format($re$\( %s \) \. (?!\*)$re$, whole_row),
        -- Testing whether two rows are the same, or one is NULL.
        format('%1$s (is (not )?distinct from|< >|! =|=) %1$s (?![.])|%1$s is (not )?null', row_value),
        -- Commands on the table as a whole.
        '(alter|lock|truncate|drop|create|temp|temporary|unlogged|on|add|set) table @table'
    ] LOOP
        code := regexp_replace(code, pattern, '@harmless ', 'g');
    END LOOP;
    RETURN replace(code, '  ', ' ');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.without_harmless_uses IS
    'marked code without the uses of whole rows for which the order of columns does not matter';

-- `what` ends a sentence that begins with "it".
CREATE FUNCTION snowflake_id_internal.positional_patterns() RETURNS TABLE (what text, pattern text)
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    VALUES
    ('has * for all columns',
        $re$ (\.|select|returning) \* | \* ([,;)]|from|into|loop) $re$),
    ('has an INSERT without a list of columns',
        $re$ insert into @table (as \S+ )?(\( )*(values|select|table|with|overriding) $re$),
    ('has a MERGE that inserts without a list of columns',
        $re$ merge into @table [^;]* then insert (values|overriding) $re$),
    ('has a COPY without a list of columns',
        $re$ copy (binary )?@table (from|to) $re$),
    ('reads all columns with TABLE',
        $re$ table @table $re$),
    ('fills a table that is made LIKE this one',
        $re$ (like|inherits \() @table .* (insert into|copy) \S+ (\. \S+ )?(values|select|from) $re$),
    ('has a variable of the row type',
        -- A declaration is a name and a type. These words begin a statement that looks like one.
        $re$ @table % (row)?type | (declare|;) $re$
        || '(?!(analy[sz]e|begin|close|cluster|continue|else|end|exit|lock|loop|open|perform|return|truncate) )'
        || $re$\S+ (constant )?@table (\[ (\d+ )?\] |array )*(;|:=|=|default|not) $re$),
    ('has a column or a cursor''s parameter of the row type',
        $re$ [(,] (?!(select|from|distinct|like|table) )[^ !-@]\S* @table (\[ \] )*[,)] $re$),
    ('makes a value of the row type',
        $re$ :: @table | as @table (\[ \] )*\) | @table ' \( [^']*\) ' $re$),
    ('uses a row as a whole',
        $re$ @row (?!\.)| @table :: | (select|returning) @table (from @table|into|;) | returning (old|new) (?!\.)|$re$
        || $re$ (select|distinct|returning|by|perform|return|where|and|or|when|then|else|\|\||[(,=<>[]) $re$
        || $re$@alias (?![.(])$re$)
$$;
COMMENT ON FUNCTION snowflake_id_internal.positional_patterns IS
    'regular expressions for marked code that goes by position, each with what it finds';

CREATE FUNCTION snowflake_id_internal.positional_use(code text) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF has_column_aliases(code) THEN
        RETURN 'has a list of column aliases';
    END IF;
    code := without_harmless_uses(code);
    RETURN (SELECT what FROM positional_patterns() WHERE code ~ pattern LIMIT 1);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.positional_use IS 'one way in which marked code goes by position, or NULL';
