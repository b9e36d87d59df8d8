
-- The risks that the code in the database shows: functions, triggers and views that may put a key into
-- something narrow, or that use the key's sequence. The entry point is code_risks, at the end, whose
-- rows are like those of 73-adopt-obstacles.sql.
--
-- The tokens come from 72-adopt-read-code.sql, which also says why nested loops are turned off.
-- 71-adopt-keys.sql explains the words key, reach, narrow and risk.

CREATE FUNCTION snowflake_id_internal.narrow_variables(tokens snowflake_id_internal.code_token[])
    RETURNS TABLE (code oid, declaration text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    -- The names of narrow domains, and of composite types with a narrow field.
    WITH types(word) AS MATERIALIZED (
        SELECT lower(typname) FROM pg_type
        WHERE typtype = 'd' AND oid IN (SELECT snowflake_id_internal.narrow_integer_types())
           OR typrelid IN (
               SELECT attrelid FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
               WHERE relkind = 'c' AND atttypid IN (SELECT snowflake_id_internal.narrow_integer_types()))
    )
    -- Each narrow type that is not part of a cast, with the name that it is declared for.
    SELECT code, CASE WHEN before IN ('declare', ',', '(', 'in', 'out') THEN word
                      WHEN before IN ('result', 'setof') THEN 'a result of type ' || word
                      ELSE before || ' ' || word END
    FROM unnest(tokens)
    WHERE before NOT IN ('::', 'as') AND (
        snowflake_id_internal.is_narrow_word(word)
        OR in_declaration AND word IN (TABLE types)
        -- A whole number of fewer than 19 digits.
        OR word IN ('numeric', 'decimal') AND after = '(' AND after2 ~ '^([0-9]|1[0-8])$' AND after3 <> ',')
    -- A variable that is declared with the %TYPE of a narrow column, which adoption will not widen.
    UNION
    SELECT code, format('%s %s.%s%%TYPE', before, qualifier, word)
    FROM unnest(tokens) JOIN (
        SELECT lower(rel_name), lower(label)
        FROM snowflake_id_internal.unlinked_columns()
        JOIN snowflake_id_internal.user_relations() USING (rel) WHERE is_integer
    ) columns(qualifier, word) USING (qualifier, word)
    WHERE (after, after2) = ('%', 'type')
$$;
COMMENT ON FUNCTION snowflake_id_internal.narrow_variables(snowflake_id_internal.code_token[]) IS
    'the parameters, results and variables of some functions that have a narrow integer type';

-- `source` is the name from which the column gets its value, if that is as simple as `NEW.age` or `n + 1`.
-- `in_new` says that the column is written as a field of NEW.
CREATE FUNCTION snowflake_id_internal.narrow_writes(
    tokens snowflake_id_internal.code_token[], uses snowflake_id_internal.table_use[])
    RETURNS TABLE (code oid, statement integer, rel regclass, label name, source text, in_new boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    WITH columns AS MATERIALIZED (
        SELECT rel, label, is_serial, snowflake_id_internal.as_word(label) AS word
        FROM snowflake_id_internal.unlinked_columns() WHERE is_integer OR label ~* '(id|key|pk|ref)$'
    ),
    -- The tokens that may name such a column, unless they are set to a constant. A string constant has
    -- left no token.
    targets AS MATERIALIZED (
        SELECT * FROM unnest(tokens), LATERAL (
            SELECT CASE WHEN after NOT IN ('=', ':=') THEN NULL
                        WHEN after2 IN (',', ';', 'where') THEN 'null'
                        WHEN after3 ~ '^([0-9]+|[,;]|where)$' AND after2 <> '(' THEN after2 END
        ) assigned(source)
        WHERE word IN (SELECT word FROM columns) AND (source ~ '^([0-9]+|null|default)$') IS NOT TRUE
    ),
    -- Those in the column list of an INSERT or the SET of an UPDATE, and the fields of NEW that are
    -- assigned to, each with its table.
    written AS MATERIALIZED (
        SELECT code, statement, rel, word, source, false AS in_new
        FROM targets JOIN unnest(uses) USING (code, statement)
        WHERE kind = 'write' AND qualifier IS NULL AND before IN ('(', ',', 'set')
        UNION
        SELECT code, targets.statement, rel, word, source, true
        FROM targets JOIN unnest(uses) USING (code)
        WHERE qualifier = 'new' AND alias = 'new' AND (before = 'into' OR after = ':='
            OR after = '=' AND before IN (';', 'begin', 'then', 'else', 'loop'))
    )
    SELECT code, statement, rel, label, source, in_new FROM written JOIN columns USING (rel, word)
    -- An INSERT without a list of columns writes to them all. If it has the word DEFAULT, we assume that
    -- this fills the serial column.
    UNION
    SELECT code, statement, rel, label, NULL, false FROM unnest(uses) JOIN columns USING (rel)
    WHERE kind = 'write all' AND NOT (is_serial AND (code, statement) IN (
        SELECT code, statement FROM unnest(tokens) WHERE word = 'default'))
$$;
COMMENT ON FUNCTION snowflake_id_internal.narrow_writes(
    snowflake_id_internal.code_token[], snowflake_id_internal.table_use[]) IS
    'the narrow columns without a foreign key that some functions write to';

CREATE FUNCTION snowflake_id_internal.narrowing_risks(
    reach snowflake_id_internal.reached_column[], tokens snowflake_id_internal.code_token[],
    uses snowflake_id_internal.table_use[])
    RETURNS TABLE (key_table regclass, code oid, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    WITH key_uses AS MATERIALIZED (
        SELECT *, format('%s.%I', rel, label) AS title
        FROM snowflake_id_internal.key_uses(reach, tokens, uses)
    ), variables AS MATERIALIZED (
        SELECT code, string_agg(declaration, ', ' ORDER BY declaration) AS declarations
        FROM snowflake_id_internal.narrow_variables(tokens) GROUP BY code
    ),
    -- The functions that may spread the columns of `SELECT *` over several results or variables.
    unpacking(code) AS MATERIALIZED (
        SELECT oid FROM pg_proc
        WHERE oid IN (SELECT code FROM key_uses WHERE how = 'star') AND (
            proargmodes && '{o,b,t}' OR prosrc ~* '\m(into|for)\s+(strict\s+)?\w+\s*,'
            OR prorettype IN (SELECT reltype FROM pg_class WHERE relkind = 'c'))
    ),
    -- The statements that call another function, by its name alone.
    calls AS MATERIALIZED (
        SELECT DISTINCT t.code, statement, oid AS callee, pronargs, after2 AS first_argument,
               proargtypes::oid[] && ARRAY(SELECT snowflake_id_internal.narrow_integer_types())
                   AS takes_narrow
        FROM unnest(tokens) t JOIN pg_proc ON lower(proname) = word
        WHERE after = '(' AND oid IN (SELECT code FROM unnest(tokens))
    ),
    triggers AS MATERIALIZED (
        SELECT code, rel AS trigger_table, title AS trigger_title
        FROM snowflake_id_internal.triggers_and_rules()
    ), own_writes AS MATERIALIZED (
        SELECT * FROM snowflake_id_internal.narrow_writes(tokens, uses)
    ),
    -- The narrow columns that each statement of a trigger writes to. Of those that a called function
    -- writes to, only the ones named like an ID count.
    trigger_writes AS MATERIALIZED (
        SELECT t.*, statement, rel, label, source FROM triggers t JOIN own_writes USING (code)
        WHERE NOT in_new
        UNION
        SELECT t.*, statement, rel, label, source
        FROM triggers t JOIN own_writes w ON (w.code, rel) = (t.code, trigger_table) WHERE in_new
        UNION
        SELECT t.*, calls.statement, rel, label, source
        FROM triggers t JOIN calls USING (code) JOIN own_writes w ON w.code = callee
        WHERE label ~* '(id|key|pk|ref)$'
    ),
    -- The narrow columns of tables with triggers. A trigger that copies such a column, as in
    -- `SET small = NEW.age`, is not copying the key.
    trigger_columns AS MATERIALIZED (
        SELECT attrelid, lower(attname) FROM pg_attribute
        WHERE attrelid IN (SELECT trigger_table::oid FROM triggers)
          AND atttypid IN (SELECT snowflake_id_internal.narrow_integer_types())
    ),
    -- The statements that leave nothing in a variable. A key that they use reaches no other statement.
    -- The head of a loop counts as part of the loop's first statement, and sets the loop's variable.
    self_contained(code, statement) AS MATERIALIZED (
        SELECT code, statement FROM unnest(tokens) GROUP BY code, statement
        HAVING bool_or(word IN ('insert', 'update', 'delete', 'perform') AND before NOT IN ('for', 'key'))
           AND NOT bool_or(word IN ('returning', ':=', 'loop') OR word = 'into' AND before <> 'insert')
    )

    -- Code that touches the key, and has a narrow parameter, variable or result.
    SELECT key_table, code, format('uses column %s and declares %s', min(title), declarations),
           'change to bigint whatever can hold the key'
    FROM key_uses JOIN variables USING (code) WHERE how <> 'star' OR code IN (TABLE unpacking)
    GROUP BY key_table, code, declarations

    UNION
    SELECT key_table, code, format('casts column %s, or a value for it, to a narrow type', title),
           'cast to bigint instead'
    FROM key_uses WHERE how = 'cast'

    -- Code that gives the key to a function with a narrow parameter.
    UNION
    SELECT key_table, code, format('may pass column %s to %s', min(title), callee::regprocedure),
           'change that function''s parameter to bigint'
    FROM key_uses JOIN calls USING (code, statement)
    WHERE takes_narrow AND (first_argument = lower(label) OR pronargs > 1 AND how = 'listed')
    GROUP BY key_table, code, callee

    -- Triggers and rules that touch the key, and write to a narrow column what may be the key.
    UNION
    SELECT key_table, k.code,
           format('may copy column %s into the narrow column %s.%I when %s fires',
                  min(title), w.rel, w.label, min(trigger_title)),
           'widen that column to bigint first'
    FROM key_uses k JOIN trigger_writes w ON (w.code, trigger_table) = (k.code, k.rel)
    WHERE (w.statement = k.statement OR (k.code, k.statement) NOT IN (TABLE self_contained))
      AND CASE
          WHEN source = lower(k.label) THEN true
          WHEN source IS NOT NULL THEN
              source <> lower(w.label) AND (k.rel::oid, source) NOT IN (TABLE trigger_columns)
          WHEN w.label = k.label OR w.rel = k.rel THEN true
          -- The source is unknown. If the trigger's table has a narrow column of the same name, assume
          -- that this column is the source, and not the key.
          ELSE (k.rel::oid, lower(w.label)) NOT IN (TABLE trigger_columns) END
    GROUP BY key_table, k.code, w.rel, w.label
$$;
COMMENT ON FUNCTION snowflake_id_internal.narrowing_risks(
    snowflake_id_internal.reached_column[], snowflake_id_internal.code_token[],
    snowflake_id_internal.table_use[]) IS
    'the code that may put a key into a narrow parameter, variable, cast or column';

-- `tokens` are those of the code that calls a sequence function, and include the words in its strings.
CREATE FUNCTION snowflake_id_internal.sequence_risks(
    keys snowflake_id_internal.key[], tokens snowflake_id_internal.code_token[])
    RETURNS TABLE (key_table regclass, code oid, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    WITH tables AS MATERIALIZED (
        SELECT tbl, col, source, snowflake_id_internal.as_word(relname) AS word
        FROM unnest(keys) JOIN pg_class ON oid = tbl WHERE kind <> 'adopted' AND cardinality(tokens) > 0
    ),
    -- The schema and name of each key's sequence: the one that its default names, or that it owns.
    sequences(tbl, schema_word, word) AS MATERIALIZED (
        SELECT tbl, qualifier, t.word FROM tables, snowflake_id_internal.code_tokens(0, concat(
            source, ' (' || (SELECT pg_describe_object(classid, objid, 0)
                             FROM pg_attribute, snowflake_id_internal.users_of(tbl, attnum)
                             WHERE (attrelid, attname) = (tbl::oid, col) AND deptype = 'i'
                               AND classid = 'pg_class'::regclass LIMIT 1)), true, true) t
        WHERE before = 'sequence' OR before = '(' AND after = '::'
    ), found(tbl, code) AS (
        -- The code names the sequence.
        SELECT tbl, code FROM unnest(tokens) JOIN sequences USING (word)
        WHERE (qualifier <> schema_word) IS NOT TRUE
        -- It looks the sequence up by the table's name.
        UNION
        SELECT tbl, code FROM unnest(tokens) t JOIN tables ON tables.word = after2
        WHERE t.word = 'pg_get_serial_sequence'
        -- It calls lastval after an insert into the table.
        UNION
        SELECT tbl, code FROM unnest(tokens) JOIN tables USING (word)
        WHERE before = 'into' AND code IN (SELECT code FROM unnest(tokens) WHERE word = 'lastval')
        -- It is a trigger on the table, and calls lastval or works the sequence's name out.
        UNION
        SELECT tbl, code FROM unnest(tokens) t JOIN pg_trigger ON tgfoid = code JOIN tables ON tbl = tgrelid
        WHERE t.word IN ('lastval', 'tg_table_name', 'tg_relname', 'tg_relid', 'tg_argv')
    )
    SELECT tbl, code, format('uses the sequence of column %s.%I', tbl, col),
           'change it to use RETURNING or snowflake_next()'
    FROM found JOIN tables USING (tbl)
$$;
COMMENT ON FUNCTION snowflake_id_internal.sequence_risks(
    snowflake_id_internal.key[], snowflake_id_internal.code_token[]) IS
    'the code that calls currval, nextval, setval or lastval for the sequence of a key';

CREATE FUNCTION snowflake_id_internal.code_risks(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    WITH code AS MATERIALIZED (
        SELECT * FROM snowflake_id_internal.user_code()
    ), all_code(tokens) AS MATERIALIZED (
        SELECT array_agg(t)
        FROM code, snowflake_id_internal.code_tokens(code, source, is_sql, keep_strings => false) t
    ), sequence_code(tokens) AS MATERIALIZED (
        SELECT array_agg(t)
        FROM code, snowflake_id_internal.code_tokens(code, source, is_sql, keep_strings => true) t
        WHERE source ~* '\m(nextval|currval|setval|lastval|last_value)\M'
    )
    -- Start each problem with the name of the function, view or other object.
    SELECT key_table, format('%s %s', snowflake_id_internal.describe(catalog, code, 0), problem), remedy
    FROM code JOIN (
        SELECT risk.* FROM all_code, snowflake_id_internal.narrowing_risks(
            reach, tokens, snowflake_id_internal.table_uses(tokens)) risk
        UNION ALL
        SELECT risk.* FROM sequence_code, snowflake_id_internal.sequence_risks(keys, tokens) risk
    ) risks USING (code)
$$;
COMMENT ON FUNCTION snowflake_id_internal.code_risks(
    snowflake_id_internal.key[], snowflake_id_internal.reached_column[]) IS
    'the functions, triggers and views that may break when some keys get new IDs';
