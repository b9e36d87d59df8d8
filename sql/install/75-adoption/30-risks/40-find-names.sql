
-- Finding the code that names a relation. PostgreSQL records no dependency for a name in a function's text, so we
-- look for the word. One in a string or a comment counts too.

CREATE FUNCTION snowflake_id_internal.words(code text) RETURNS TABLE (qualifier text, word text)
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH unquoted(code) AS (
        SELECT replace(replace(lower(code COLLATE "C"), '".', '.'), '."', '.')
    ), names(dotted) AS (
        -- Split at white space, and at all ASCII punctuation but the dot and the underscore.
        SELECT DISTINCT string_to_table(regexp_replace(code, '[[:space:]!-,/:-@[-^`{-~-]+', ' ', 'g'), ' ')
        FROM unquoted
    )
    SELECT NULL, dotted FROM names WHERE dotted <> '' AND strpos(dotted, '.') = 0
    UNION
    SELECT parts[n - 1], parts[n]
    FROM names, string_to_array(dotted, '.') parts, generate_subscripts(parts, 1) n WHERE strpos(dotted, '.') > 0
$$;
COMMENT ON FUNCTION snowflake_id_internal.words IS
    'the words of a text in lower case, strings and comments included, each with any word before its dot';

-- `place` is the text's subscript in `texts`.
CREATE FUNCTION snowflake_id_internal.texts_naming(rels regclass[], texts text[])
    RETURNS TABLE (rel regclass, place bigint)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET enable_nestloop = off SET jit = off AS $$
    -- A quoted name can have several words. Look for the longest, and then for the whole name.
    WITH names AS MATERIALIZED (
        SELECT c.oid::regclass AS rel, lower(nspname) AS schema_name, lower(relname) AS label,
               (SELECT word FROM words(relname) ORDER BY length(word) DESC LIMIT 1)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE c.oid IN (SELECT unnest(rels)::oid)
    ), mentions AS MATERIALIZED (
        SELECT place, word, CASE WHEN qualifier IN (SELECT lower(nspname) FROM pg_namespace) THEN qualifier END
                   AS named_schema
        FROM unnest(texts) WITH ORDINALITY AS t(code, place), words(code)
        -- IS TRUE makes this a lookup in a hash table, and not a join.
        WHERE (word IN (SELECT word FROM names)) IS TRUE
    )
    SELECT DISTINCT rel, place FROM mentions JOIN names USING (word)
    WHERE (named_schema IS NULL OR right(schema_name, length(named_schema)) = named_schema)
      AND (word = label OR strpos(replace(lower(texts[place] COLLATE "C"), '""', '"'), label) > 0)
$$;
COMMENT ON FUNCTION snowflake_id_internal.texts_naming IS 'the texts that name each of some relations';

CREATE FUNCTION snowflake_id_internal.user_functions() RETURNS TABLE (func oid, body text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT oid, prosrc FROM pg_proc
    -- Lower OIDs are PostgreSQL's own.
    WHERE oid >= 16384 AND probin IS NULL AND NOT pg_is_other_temp_schema(pronamespace)
      AND oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e')
      AND oid NOT IN (SELECT stand_in_functions()) AND NOT is_attempts_name(proname)
$$;
COMMENT ON FUNCTION snowflake_id_internal.user_functions IS
    'the functions whose text the database has, and that are neither PostgreSQL''s, an extension''s nor ours';

CREATE FUNCTION snowflake_id_internal.row_type_users(rel regclass)
    RETURNS TABLE (classid oid, objid oid, objsubid integer)
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT classid, objid, objsubid FROM pg_depend
    WHERE refclassid = 'pg_type'::regclass AND deptype <> 'i' AND refobjid = ANY ((
        SELECT ARRAY[oid, typarray] FROM pg_type WHERE oid = (SELECT reltype FROM pg_class WHERE oid = rel))::oid[])
$$;
COMMENT ON FUNCTION snowflake_id_internal.row_type_users IS
    'the objects that depend on a relation''s row type, or on the array of it';

CREATE FUNCTION snowflake_id_internal.trigger_arguments(trig pg_trigger) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    -- A zero byte ends each argument.
    escaped text := replace(encode(trig.tgargs, 'escape'), $re$\000$re$, ' ');
BEGIN
    RETURN convert_from(decode(escaped, 'escape'), getdatabaseencoding());
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_arguments IS 'the arguments of a trigger, with spaces between them';

CREATE FUNCTION snowflake_id_internal.functions_naming(rels regclass[]) RETURNS TABLE (rel regclass, func oid)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
#variable_conflict use_column
DECLARE
    funcs oid[];
    bodies text[];
BEGIN
    rels := ARRAY(SELECT DISTINCT unnest(rels));
    WITH functions AS (
        SELECT * FROM user_functions()
    ), texts AS (
        SELECT func, body FROM functions
        UNION ALL
        -- A trigger can tell its function which table to work on.
        SELECT tgfoid, trigger_arguments(t) FROM pg_trigger t
        WHERE tgnargs > 0 AND (tgfoid IN (SELECT func FROM functions)) IS TRUE
    )
    SELECT array_agg(func), array_agg(body) INTO funcs, bodies FROM texts;

    RETURN QUERY
        -- The catalog knows what an SQL-standard body reads, and whose rows a function takes or returns.
        WITH dependents AS (
            SELECT rel, classid, objid FROM unnest(rels) rel, users_of(rel, NULL)
            UNION ALL
            SELECT rel, classid, objid FROM unnest(rels) rel, row_type_users(rel)
        )
        SELECT rel, objid FROM dependents
        WHERE classid = 'pg_proc'::regclass AND (SELECT NOT is_attempts_name(proname) FROM pg_proc WHERE oid = objid)
        UNION
        SELECT rel, funcs[place] FROM texts_naming(rels, bodies);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.functions_naming IS 'the functions that name each of some relations';
