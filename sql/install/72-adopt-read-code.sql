
-- Finding where the functions and views in the database use a key. 73-adopt-risks-code.sql decides
-- which of those uses are risks. 71-adopt-keys.sql explains the words key, reach, narrow and risk.
--
-- PostgreSQL records no dependencies for a function's body, so we read its text. We do not parse it. We
-- cut it into tokens, and judge each token by its neighbours. Where that leaves doubt we count a use,
-- since a table that is wrongly called ready is the worse mistake.
--
-- All code is read once, however many keys there are. The queries join large sets whose sizes the
-- planner cannot estimate, so nested loops are turned off to keep the time linear.

-- `code` is the OID of the function, rule or other object. `statement` and `clause` number the parts of
-- its text: a statement ends at a semicolon, and a clause at a word such as WHERE or AND. Code that may
-- run dynamic SQL can join strings from anywhere, so all of it counts as statement 0. In other functions,
-- statement 0 is the list of parameters. A view or policy is one statement.
CREATE TYPE snowflake_id_internal.code_token AS (
    code oid, statement integer, clause integer, in_declaration boolean, qualifier text, word text,
    before text, after text, after2 text, after3 text);
COMMENT ON TYPE snowflake_id_internal.code_token IS
    'a name or symbol in a function or view, with the one before it and the three after it';
GRANT USAGE ON TYPE snowflake_id_internal.code_token TO PUBLIC;

CREATE TYPE snowflake_id_internal.table_use AS
    (code oid, statement integer, rel regclass, alias text, kind text);
COMMENT ON TYPE snowflake_id_internal.table_use IS
    'a place where a function or view names a table, and a name that can qualify its columns';
GRANT USAGE ON TYPE snowflake_id_internal.table_use TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.user_code()
    RETURNS TABLE (code oid, catalog regclass, source text, is_sql boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- A pattern for stored expressions that call a sequence function, or cast a bigint to a narrow type.
    WITH calls(pattern) AS (
        SELECT format(':funcid (%s) ', string_agg(oid::text, '|')) FROM pg_proc
        WHERE pronamespace = 'pg_catalog'::regnamespace
          AND (proname IN ('nextval', 'currval', 'setval', 'lastval') OR prosrc IN ('int84', 'int82'))
    )
    -- Functions. The parameters and the result are put before the body, as if they were its variables.
    SELECT f.oid, f.tableoid::regclass,
           format('declare %s; result %s; begin %s', pg_get_function_identity_arguments(f.oid),
                  pg_get_function_result(f.oid), coalesce(pg_get_function_sqlbody(f.oid), prosrc)),
           lanname IN ('sql', 'plpgsql')
    FROM pg_proc f JOIN pg_language l ON l.oid = prolang
    WHERE lanname NOT IN ('c', 'internal') AND NOT pg_is_other_temp_schema(pronamespace)
      AND pronamespace NOT IN ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
      AND f.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e')

    -- Views and rules that match the pattern. Objects with lower OIDs are PostgreSQL's own.
    UNION ALL
    SELECT oid, tableoid::regclass, pg_get_ruledef(oid), true FROM pg_rewrite
    WHERE CASE WHEN oid >= 16384 THEN ev_action::text ~ (TABLE calls) END

    -- Policies, each written as a query on its table.
    UNION ALL
    SELECT oid, tableoid::regclass, format('select from %s where %s and %s', polrelid::regclass,
           pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)), true
    FROM pg_policy

    -- Defaults that call currval. A default that calls nextval is no risk: adoption keeps the sequence
    -- for it.
    UNION ALL
    SELECT oid, tableoid::regclass, pg_get_expr(adbin, adrelid), true FROM pg_attrdef
    WHERE strpos(adbin::text, format(':funcid %s ', 'currval(regclass)'::regprocedure::oid)) > 0
$$;
COMMENT ON FUNCTION snowflake_id_internal.user_code() IS
    'the text of the functions, views, rules, policies and defaults that may be a risk for some key';

CREATE FUNCTION snowflake_id_internal.triggers_and_rules()
    RETURNS TABLE (code oid, rel regclass, title text, transition_tables name[])
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `title` goes into the words "when ... fires". That message begins with the name of the function or
    -- rule, so a rule's title is just "it".
    SELECT tgfoid, tgrelid::regclass, format('trigger %I', tgname), ARRAY[tgoldtable, tgnewtable]
    FROM pg_trigger WHERE NOT tgisinternal AND tgparentid = 0
    UNION ALL
    SELECT oid, ev_class::regclass, 'it', NULL FROM pg_rewrite WHERE rulename <> '_RETURN'
$$;
COMMENT ON FUNCTION snowflake_id_internal.triggers_and_rules() IS
    'the code that sees the rows of a table as NEW and OLD';

-- A nested comma or a second row makes the two lists differ in length. Such an INSERT stays as it is.
CREATE FUNCTION snowflake_id_internal.pair_inserted_values(body text) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parts text[];
    names text[];
    items text[];
BEGIN
    FOR parts IN
        SELECT regexp_matches(body, '(?<=into)(\s+[^\s(]+)\s*([(]([^()]*)[)]\s*values\s*[(]([^;]*))', 'g')
    LOOP
        names := string_to_array(parts[3], ',');
        items := string_to_array(parts[4], ',');
        CONTINUE WHEN cardinality(names) <> cardinality(items);
        body := replace(body, parts[2] || ';', (
            SELECT format(' set %s;', string_agg(name || ' = ' || item, ', '))
            FROM unnest(names, items) AS pair(name, item)));
    END LOOP;
    RETURN body;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.pair_inserted_values(text) IS
    'some code, in which `into t (a, b) values (x, y)` has become `into t set a = x, b = y`';

CREATE FUNCTION snowflake_id_internal.code_tokens(
    code_oid oid, source text, is_sql boolean, keep_strings boolean)
    RETURNS SETOF snowflake_id_internal.code_token
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    identifier CONSTANT text := '(?:"[^"]+"|(?:[[:alnum:]_$]|[^[:ascii:]])+)';
    comment CONSTANT text := '--[^\n]*|/[*](?:[^*]|[*]+[^*/])*[*]+/';
    body text := lower(source COLLATE "C");
    -- Whether strings may hold SQL, which can be put together from several statements.
    is_dynamic boolean := true;
BEGIN
    -- Step 1: remove comments and strings. With dollar quotes or escaped quotes we cannot tell where
    -- they end, so they stay.
    IF NOT is_sql THEN
        body := replace(body, '"', ' ');
    ELSIF body !~ '[$][[:alnum:]_]*[$]|\me''(?:[^''\\]|\\[^''])*\\''' THEN
        body := regexp_replace(body, '("[^"]*"|''[^'']*'')|' || comment, '\1', 'g');
        is_dynamic := body ~ '\mexecute\M';
        IF NOT is_dynamic AND NOT keep_strings THEN
            body := regexp_replace(body, '("[^"]*")|''[^'']*''', '\1 ', 'g');
        END IF;
    END IF;

    -- Step 2: simplify the text, so that a token can be judged by its neighbours.
    -- Remove `count(id)` and `RETURN coalesce(NEW, OLD)`, which copy no key.
    body := regexp_replace(body, '\mcount\s*[(][^()]*[)]', '0', 'g');
    body := regexp_replace(body, '\mreturn\s+coalesce\s*[(](?:new|old|[\s,])*[)]', '0', 'g');
    -- Remove CONSTANT, so that a variable's name comes just before its type.
    body := regexp_replace(body, '\mconstant\M', '', 'g');
    -- Write `numeric(10, 0)` as `numeric(10)`, and `(row).id` as `row.id`.
    body := regexp_replace(body, '\m((?:numeric|decimal)\s*[(]\s*[0-9]+)\s*,\s*0\s*[)]', '\1)', 'g');
    body := regexp_replace(body, '[(]([[:alnum:]_$]+)[)][.]', ' \1.', 'g');
    IF body ~ '\m(new|old)[.]' THEN
        body := snowflake_id_internal.pair_inserted_values(body);
    END IF;

    -- Step 3: cut the text into qualified names and the symbols that matter to us. A closing parenthesis
    -- is not one of them, so that in `max(id)::int` the cast follows the column.
    RETURN QUERY
        SELECT code_oid,
               CASE WHEN is_dynamic THEN 0 ELSE count(*) FILTER (WHERE word = ';') OVER so_far END::integer,
               count(*) FILTER (WHERE word IN (';', 'select', 'from', 'set', 'where', 'and', 'or', 'then',
                                               'order', 'limit', 'returning')) OVER so_far::integer,
               max(n) FILTER (WHERE word = 'declare') OVER so_far
                   > coalesce(max(n) FILTER (WHERE word = 'begin') OVER so_far, 0),
               parts[cardinality(parts) - 1], word,
               lag(word, 1, ';') OVER so_far, lead(word, 1, ';') OVER so_far,
               lead(word, 2, ';') OVER so_far, lead(word, 3, ';') OVER so_far
        FROM (
            SELECT n, string_to_array(replace(token[1], '"', ''), '.'),
                   split_part(replace(token[1], '"', ''), '.', -1)
            FROM regexp_matches(body, format('%1$s(?:[.](?:%1$s|[*]))*|::|:=|[;,(*%%=]', identifier), 'g')
                 WITH ORDINALITY AS t(token, n)
        ) tokens(n, parts, word)
        WINDOW so_far AS (ORDER BY n ROWS UNBOUNDED PRECEDING);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.code_tokens(oid, text, boolean, boolean) IS
    'the tokens of a function or view, in lower case and without quotes';

CREATE FUNCTION snowflake_id_internal.as_word(label name) RETURNS text
    IMMUTABLE STRICT LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN split_part(split_part(lower(label), '.', -1), '"', -1);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.as_word(name) IS 'a name as code_tokens would return it';

-- The body is parsed when the function is created, so it needs no search_path and can be inlined.
CREATE FUNCTION snowflake_id_internal.is_narrow_word(word text) RETURNS boolean
    IMMUTABLE LANGUAGE sql
    RETURN word OPERATOR(pg_catalog.=) ANY ('{int,integer,int4,smallint,int2}'::pg_catalog.text[]);
COMMENT ON FUNCTION snowflake_id_internal.is_narrow_word(text) IS
    'whether a token is a name of the type integer or smallint';

-- The kinds of use are:
--   read, write      a statement names the table
--   write all        the same, in an INSERT without a list of columns
--   row              a variable, or NEW or OLD, holds a row of the table
CREATE FUNCTION snowflake_id_internal.table_uses(tokens snowflake_id_internal.code_token[])
    RETURNS snowflake_id_internal.table_use[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    WITH relations AS MATERIALIZED (
        SELECT rel, lower(schema_name) AS schema_word, snowflake_id_internal.as_word(rel_name) AS word
        FROM snowflake_id_internal.user_relations()
    ), triggers AS MATERIALIZED (
        SELECT * FROM snowflake_id_internal.triggers_and_rules()
    ),
    -- The tokens that are the name of a table or of a trigger's transition table. We cannot know the
    -- search_path, so an unqualified name stands for the tables of that name in every schema.
    named AS MATERIALIZED (
        SELECT t.*, rel FROM unnest(tokens) t JOIN relations USING (word)
        WHERE qualifier IS NULL OR qualifier = schema_word
           OR qualifier NOT IN (SELECT lower(nspname) FROM pg_namespace)
        UNION ALL
        SELECT t.*, rel FROM unnest(tokens) t JOIN (
            SELECT code, rel, lower(unnest(transition_tables)) AS word FROM triggers
        ) transition USING (code, word)
    ), uses AS (
        SELECT code, statement, rel, unnest(ARRAY[word, CASE after WHEN 'as' THEN after2 ELSE after END]),
               CASE WHEN before = 'into'
                         AND CASE after WHEN 'as' THEN after3 WHEN '(' THEN after2 ELSE after END
                             IN ('values', 'select', 'with', 'overriding') THEN 'write all'
                    WHEN before IN ('into', 'update') OR after = 'set' THEN 'write'
                    ELSE 'read' END
        FROM named
        WHERE before IN ('from', 'join', 'into', 'update', 'only', 'using', 'table', ',', '(')
           -- In dynamic SQL, a table's name may stand in a string of its own.
           OR statement = 0 AND NOT in_declaration
        UNION
        SELECT code, NULL, rel, before, 'row' FROM named WHERE in_declaration
        UNION
        SELECT code, NULL, rel, unnest(ARRAY['new', 'old']), 'row' FROM triggers
    )
    SELECT ARRAY(SELECT uses::snowflake_id_internal.table_use FROM uses)
$$;
COMMENT ON FUNCTION snowflake_id_internal.table_uses(snowflake_id_internal.code_token[]) IS
    'the tables and views that some code uses, and the names that it gives them';

-- `how` says how the column is used:
--   cast             it is cast to a narrow type, or the other side of its `=` has such a cast
--   star             it is only read as part of `*`
--   listed           it follows a comma, and so may be a later argument of a function
--   value            any other use
CREATE FUNCTION snowflake_id_internal.key_uses(
    reach snowflake_id_internal.reached_column[], tokens snowflake_id_internal.code_token[],
    uses snowflake_id_internal.table_use[])
    RETURNS TABLE (key_table regclass, rel regclass, label name, code oid, statement integer, how text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    -- The columns that hold a key. In a view that reads a key, we count every column that is a bigint or
    -- has the key's name.
    WITH holders AS MATERIALIZED (
        SELECT key_table, rel, label, snowflake_id_internal.as_word(label) AS word FROM (
            SELECT key_table, rel, label FROM unnest(reach)
            UNION
            SELECT key_table, rel, attname
            FROM snowflake_id_internal.reached_views(reach) JOIN pg_attribute ON attrelid = rel::oid
            WHERE attname = label OR atttypid = 'int8'::regtype
        ) columns
    ),
    narrow_casts AS MATERIALIZED (
        SELECT code, clause FROM unnest(tokens)
        WHERE before IN ('::', 'as') AND snowflake_id_internal.is_narrow_word(word)
    ),
    -- The tokens that may be such a column.
    candidates AS MATERIALIZED (
        SELECT code, statement, qualifier, word, CASE
            WHEN word = '*' THEN 'star'
            WHEN after IN ('::', 'as') AND snowflake_id_internal.is_narrow_word(after2) THEN 'cast'
            WHEN after = '=' AND (code, clause) IN (TABLE narrow_casts) THEN 'cast'
            WHEN before = ',' THEN 'listed'
            ELSE 'value' END AS how
        FROM unnest(tokens)
        WHERE word IN (SELECT word FROM holders)
           OR word = '*' AND (qualifier IS NOT NULL OR before IN ('select', 'returning', 'distinct', ','))
    ),
    -- Each candidate with the tables that it may belong to. The word * stands for all columns.
    resolved AS MATERIALIZED (
        -- An unqualified column may belong to any table of its statement.
        SELECT code, statement, rel, word, how FROM candidates JOIN unnest(uses) USING (code, statement)
        WHERE qualifier IS NULL
        -- A qualifier may be a table's name or alias, or a row variable.
        UNION
        SELECT c.code, c.statement, rel, word, how
        FROM candidates c JOIN unnest(uses) u ON (u.code, alias) = (c.code, qualifier)
        -- Any other qualifier, such as a record, may hold a row of any table that the code uses.
        UNION
        SELECT code, c.statement, rel, word, how
        FROM candidates c JOIN (SELECT DISTINCT code, rel FROM unnest(uses)) u USING (code)
        WHERE qualifier IS NOT NULL AND NOT EXISTS (
            SELECT FROM unnest(uses) known WHERE (known.code, alias) = (c.code, qualifier))
        -- An INSERT without a list of columns sets them all.
        UNION
        SELECT code, statement, rel, '*', 'value' FROM unnest(uses) WHERE kind = 'write all'
        -- A trigger may pass on its whole row, as in to_jsonb(NEW).
        UNION
        SELECT t.code, t.statement, rel, '*', 'value'
        FROM unnest(tokens) t JOIN unnest(uses) u ON (u.code, alias) = (t.code, word)
        WHERE word IN ('new', 'old') AND before NOT IN ('return', 'from') AND after <> 'is'
    )
    SELECT key_table, rel, label, code, statement, how FROM resolved JOIN holders USING (rel, word)
    UNION
    SELECT key_table, rel, label, code, statement, how FROM resolved JOIN holders USING (rel)
    WHERE resolved.word = '*'
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_uses(
    snowflake_id_internal.reached_column[], snowflake_id_internal.code_token[],
    snowflake_id_internal.table_use[]) IS
    'the statements that touch a key, or a column that refers to it';
