
-- An online adoption changes the number of a table's columns at once, and their order at the swap. This folder finds
-- the code that would then mix up values. The entry point is position_findings.
--
-- This file brings code into one plain form, so that a pattern need not allow for case, quotes, comments or layout:
--
--     INSERT/* all */INTO "payments" VALUES(1,'x')    becomes    insert into payments values ( 1 , ' x ' )
--
-- A string may be run as a statement, so its text is brought into the same form, with its own comments removed.

CREATE FUNCTION snowflake_id_internal.is_reserved_word(token text) RETURNS boolean
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    -- The first test is much quicker, and settles nearly every name.
    IF quote_ident(token) = token THEN
        RETURN false;
    END IF;
    RETURN EXISTS (SELECT FROM pg_get_keywords() WHERE word = token AND catcode IN ('R', 'T'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_reserved_word IS
    'whether a word needs quotes to be a table''s name or alias';

-- "Order Lines" becomes order_lines. "order" becomes order_, which tells it from the key word.
CREATE FUNCTION snowflake_id_internal.name_token(label text) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    token text := regexp_replace(lower(label COLLATE "C"), '[[:space:]!-#%-/:-@[-^`{-~]', '_', 'g');
BEGIN
    RETURN CASE WHEN is_reserved_word(token) THEN token || '_' ELSE token END;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.name_token IS 'a name as one word in lower case, without quotes';

-- `opener` is how the string began: with a quote, with E and a quote, or with a tag in dollar signs.
CREATE FUNCTION snowflake_id_internal.string_value(opener text, written text) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF opener = $q$e'$q$ THEN
        written := regexp_replace(written, $re$\\[nr]$re$, chr(10), 'g');
        written := regexp_replace(written, $re$\\[tf]$re$, ' ', 'g');
        written := regexp_replace(written, $re$\\(.)$re$, $re$\1$re$, 'g');
    END IF;
    RETURN CASE WHEN starts_with(opener, '$') THEN written ELSE replace(written, $q$''$q$, $q$'$q$) END;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.string_value IS 'the text of a string constant, with its escapes resolved';

-- The next two functions get code as an array of pieces, and the subscript of the first piece inside a comment or a
-- quote. They return the subscript of the piece that ends it, or one past the array if nothing does.
CREATE FUNCTION snowflake_id_internal.end_of_block_comment(pieces text[], place integer) RETURNS integer
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    depth integer := 1;
BEGIN
    WHILE place <= cardinality(pieces) LOOP
        IF pieces[place] || pieces[place + 1] IN ('/*', '*/') THEN
            depth := depth + CASE pieces[place] WHEN '/' THEN 1 ELSE -1 END;
            place := place + 1;
            EXIT WHEN depth = 0;
        END IF;
        place := place + 1;
    END LOOP;
    RETURN place;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.end_of_block_comment IS
    'where a comment ends, which may have others inside it';

CREATE FUNCTION snowflake_id_internal.end_of_quote(pieces text[], place integer, opener text) RETURNS integer
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    has_escapes boolean := opener = $q$e'$q$;
    closer text := CASE WHEN has_escapes THEN $q$'$q$ ELSE opener END;
BEGIN
    WHILE place <= cardinality(pieces) LOOP
        IF pieces[place] = closer THEN
            -- A doubled quote stands for itself.
            EXIT WHEN starts_with(closer, '$') OR pieces[place + 1] IS DISTINCT FROM closer;
            place := place + 1;
        ELSIF has_escapes AND pieces[place] = chr(92) THEN
            place := place + 1;
        END IF;
        place := place + 1;
    END LOOP;
    RETURN place;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.end_of_quote IS 'where a string or a quoted name ends';

-- Without `keep_strings`, each string is left empty.
CREATE FUNCTION snowflake_id_internal.without_comments(code text, keep_strings boolean) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    -- A piece is a tag in dollar signs, a run of characters that begin and end nothing, or one other character.
    pieces text[] := ARRAY(
        SELECT piece[1]
        FROM regexp_matches(code, $re$\$(?:[[:alpha:]_]\w*)?\$|[^-/*'"$\\\n]+|.$re$, 'g') piece);
    place integer := 1;
    last integer;
    opener text;
    inside text[];
    result text[] := '{}';
BEGIN
    WHILE place <= cardinality(pieces) LOOP
        opener := pieces[place];
        last := place;
        IF opener = '-' AND pieces[place + 1] = '-' THEN
            WHILE pieces[last] <> chr(10) LOOP
                last := last + 1;
            END LOOP;
            result := array_append(result, ' ');
        ELSIF opener = '/' AND pieces[place + 1] = '*' THEN
            last := end_of_block_comment(pieces, place + 2);
            result := array_append(result, ' ');
        ELSIF opener IN ('"', $q$'$q$) OR opener LIKE '$%$' THEN
            IF opener = $q$'$q$ AND right(' ' || pieces[place - 1], 2) ~* $re$\We$re$ THEN
                opener := $q$e'$q$;
                result[cardinality(result)] := left(result[cardinality(result)], -1);
            END IF;
            last := end_of_quote(pieces, place + 1, opener);
            -- A slice would take time that grows with the whole array.
            inside := '{}';
            FOR n IN place + 1 .. last - 1 LOOP
                inside := array_append(inside, pieces[n]);
            END LOOP;
            result := array_append(result, unquoted(opener, array_to_string(inside, ''), keep_strings));
        ELSE
            result := array_append(result, opener);
        END IF;
        place := last + 1;
    END LOOP;
    RETURN array_to_string(result, '');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.without_comments IS 'code without comments, and with one way to quote';

CREATE FUNCTION snowflake_id_internal.unquoted(opener text, written text, keep_strings boolean) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF opener = '"' THEN
        RETURN format(' %s ', name_token(replace(written, '""', '"')));
    ELSIF keep_strings THEN
        RETURN format($q$ ' %s ' $q$, without_comments(string_value(opener, written), keep_strings));
    END IF;
    RETURN $q$ ' ' $q$;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.unquoted IS
    'what without_comments puts in place of a string or a quoted name';

CREATE FUNCTION snowflake_id_internal.plain_code(code text, keep_strings boolean) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    code := lower(without_comments(code, keep_strings) COLLATE "C");
    -- Set off all ASCII punctuation, except the dollar sign and the underscore, which can be part of a name.
    code := regexp_replace(code, $re$::|:=|\|\||[!-#%-/:-@[-^`{-~]$re$, $re$ \& $re$, 'g');
    code := regexp_replace(format('; %s ; ', code), $re$\s\s+|[\t-\r]$re$, ' ', 'g');
    -- Join the strings that are written in parts.
    code := replace(code, $q$ ' || ' $q$, ' ');
    -- A message is not run.
    RETURN regexp_replace(code, '(;| begin| then| else| loop) raise [^;]*', $re$\1 $re$, 'g');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.plain_code IS
    'code in lower case, between semicolons, without comments, and with one space after each token';
