\echo Use "ALTER EXTENSION snowflake_id UPDATE" to load this file. \quit

-- These internal functions are either created again below or no longer needed.
DROP FUNCTION
    snowflake_id_internal.family(regclass),
    snowflake_id_internal.key_of(regclass, name),
    snowflake_id_internal.key_name(regclass, name),
    snowflake_id_internal.key_views(snowflake_id_internal.key_column[]),
    snowflake_id_internal.key_sequences(snowflake_id_internal.key[]),
    snowflake_id_internal.key_triggers(snowflake_id_internal.key_column[]),
    snowflake_id_internal.key_obstacles(snowflake_id_internal.key[]),
    snowflake_id_internal.row_rules(regclass),
    snowflake_id_internal.sampled_rows(regclass, name[], name[]),
    snowflake_id_internal.made_up_rows(regclass, name[], text),
    snowflake_id_internal.try_rule(regclass, text, text, name[], name[], text, bigint),
    snowflake_id_internal.is_retired(regclass, name),
    snowflake_id_internal.view_ddl(regclass),
    snowflake_id_internal.trigger_ddl(oid),
    snowflake_id_internal.recompile_ddl(snowflake_id_internal.key_column[], regclass[]),
    snowflake_id_internal.adopt_ddl(snowflake_id_internal.key[], snowflake_id_internal.key_column[], regclass[]),
    snowflake_id_internal.lock_statements(snowflake_id_internal.key[]),
    snowflake_id_internal.next_lock_order(oid[], integer[], integer),
    snowflake_id_internal.lock_all(snowflake_id_internal.key[]),
    snowflake_id_internal.adopt(snowflake_id_internal.key[], text, boolean),
    snowflake_id_internal.period_at(timestamptz, text),
    snowflake_id_internal.partitions(regclass),
    snowflake_id_internal.missing_partitions(regclass, text, integer, timestamptz, numeric),
    snowflake_id_internal.create_partitions_ddl(regclass, text, numrange[]),
    snowflake_id_internal.drop_partitions_ddl(regclass, numeric),
    snowflake_id_internal.require_clear_default(regclass, name, numrange[]),
    snowflake_id_internal.schema_keys(regnamespace),
    snowflake_id_internal.key_columns(snowflake_id_internal.key[]),
    snowflake_id_internal.column_obstacles(snowflake_id_internal.key_column[]),
    snowflake_id_internal.view_obstacles(regclass[]),
    snowflake_id_internal.row_obstacles(snowflake_id_internal.key_column[], bigint),
    snowflake_id_internal.is_done(snowflake_id_internal.key),
    snowflake_id_internal.value_obstacles(snowflake_id_internal.key[], snowflake_id_internal.key_column[], boolean);

-- From sql/install/15-type.sql.

COMMENT ON FUNCTION snowflake_id_internal.smaller(@extschema@.snowflake, @extschema@.snowflake) IS
    'the transition function of min';

COMMENT ON FUNCTION snowflake_id_internal.larger(@extschema@.snowflake, @extschema@.snowflake) IS
    'the transition function of max';

-- From sql/install/20-generate.sql.

COMMENT ON FUNCTION snowflake_batch(bigint) IS 'that many new IDs, in ascending order';

-- From sql/install/70-catalog.sql.

COMMENT ON FUNCTION snowflake_id_internal.require_read_committed(text) IS
    'fail unless later queries will see what other transactions commit while this one waits for a lock';

CREATE FUNCTION snowflake_id_internal.family(tbl regclass) RETURNS SETOF regclass
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY WITH RECURSIVE family(rel) AS (
        SELECT tbl::oid
        UNION
        SELECT inhrelid
        FROM family, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = rel OFFSET 0) child
    )
    SELECT rel::regclass FROM family;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.family(regclass) IS
    'a table with all its partitions and children';

CREATE FUNCTION snowflake_id_internal.query_as_owner(tbl regclass, query text) RETURNS text
    VOLATILE STRICT LANGUAGE c SET search_path = pg_catalog, pg_temp
    AS 'MODULE_PATHNAME', 'query_as_owner_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.query_as_owner(regclass, text) IS
    'the first value of a query that runs as a table''s owner, restricted, and is then rolled back';

CREATE FUNCTION snowflake_id_internal.can_read_as_owner(tbl regclass) RETURNS boolean
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_owner oid := (SELECT relowner FROM pg_class WHERE oid = tbl);
BEGIN
    RETURN pg_has_role(table_owner, 'USAGE') AND NOT EXISTS (
        SELECT FROM snowflake_id_internal.family(tbl) member
        WHERE NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = member), table_owner, 'USAGE'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.can_read_as_owner(regclass) IS
    'whether query_as_owner can safely read a table together with its partitions and children';

-- From sql/install/71-adopt-keys.sql.

CREATE FUNCTION snowflake_id_internal.key_of(tbl regclass, col name)
    RETURNS snowflake_id_internal.key
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
BEGIN
    -- Classify the column by its type and by `source`, the text of its default.
    RETURN (
        SELECT (tbl, col, CASE
            WHEN attinhcount > 0 THEN 'inherited'
            WHEN attgenerated <> '' OR NOT (atttypid IN ('int2'::regtype, 'int4'::regtype)
                OR snowflake_id_internal.is_bigint(atttypid::regtype)) THEN 'other'
            WHEN attidentity <> ''
                OR source ~ '^nextval[(]+''([^'']|'''')*''(::text[)])?::regclass[)]$' THEN 'sequence'
            WHEN EXISTS (
                SELECT FROM pg_depend JOIN pg_proc ON pg_proc.oid = refobjid
                WHERE (classid, objid) = ('pg_attrdef'::regclass, pg_attrdef.oid)
                  AND refclassid = 'pg_proc'::regclass
                  AND proname IN ('snowflake_next', 'snowflake_next_in_shard')
                  AND pronamespace = '@extschema@'::regnamespace OFFSET 0) THEN 'adopted'
            -- The default calls a function.
            WHEN source ~ '[[:alnum:]_"][(]' THEN 'generator'
            ELSE 'other' END, source)::snowflake_id_internal.key
        FROM pg_attribute
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
        pg_get_expr(adbin, adrelid) source
        WHERE attrelid = tbl AND attname = col);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_of(regclass, name) IS
    'a column as a key, of the kind sequence, generator, adopted, inherited or other';

CREATE FUNCTION snowflake_id_internal.key_name(tbl regclass, col name) RETURNS name
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names name[];
BEGIN
    IF col IS NULL THEN
        SELECT array_agg(attname) INTO names
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE conrelid = tbl AND contype = 'p';
        IF cardinality(names) IS DISTINCT FROM 1 THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('table %s has no single-column primary key', tbl),
                HINT = 'Name the column in the second argument.';
        END IF;
        RETURN names[1];
    END IF;

    -- Ignore case, spaces and quotes around the name, unless that makes it ambiguous.
    SELECT array_agg(attname) INTO names FROM pg_attribute
    WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped
      AND lower(btrim(attname, ' "')) = lower(btrim(col, ' "'));
    IF col = ANY (names) THEN
        RETURN col;
    ELSIF names IS NULL THEN
        RAISE undefined_column USING MESSAGE = format('table %s has no column %I', tbl, col);
    ELSIF cardinality(names) > 1 THEN
        RAISE ambiguous_column USING
            MESSAGE = format('column %I of table %s could be any of %s', col, tbl, names);
    END IF;
    RETURN names[1];
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_name(regclass, name) IS
    'the column that a user means, by default the primary key';

CREATE FUNCTION snowflake_id_internal.unfinished_keys(keys snowflake_id_internal.key[])
    RETURNS snowflake_id_internal.key[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(
        SELECT k FROM unnest(keys) k
        WHERE kind <> 'adopted' OR tbl IN (
            SELECT key_table
            FROM unnest(snowflake_id_internal.reached_columns(
                     ARRAY(SELECT adopted FROM unnest(keys) adopted WHERE kind = 'adopted')))
            WHERE narrow))
$$;
COMMENT ON FUNCTION snowflake_id_internal.unfinished_keys(snowflake_id_internal.key[]) IS
    'those of some keys that are not adopted yet, or that a narrow column still refers to';

CREATE FUNCTION snowflake_id_internal.schema_tables(nsp regnamespace) RETURNS regclass[]
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF nsp IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'schema cannot be NULL';
    ELSIF NOT EXISTS (SELECT FROM pg_namespace WHERE oid = nsp) THEN
        RAISE invalid_schema_name USING MESSAGE = format('schema %s does not exist', nsp);
    END IF;
    RETURN ARRAY(
        SELECT t.oid::regclass FROM pg_class t
        WHERE relnamespace = nsp AND relkind IN ('r', 'p', 'f') AND NOT (relispartition AND
            (SELECT relnamespace = nsp FROM pg_class WHERE oid = pg_partition_root(t.oid))));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.schema_tables(regnamespace) IS
    'the tables of a schema, except partitions whose root table is in the same schema';

CREATE FUNCTION snowflake_id_internal.table_keys(tbls regclass[])
    RETURNS TABLE (rel regclass, key snowflake_id_internal.key, why_left text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Each table once, with the first column of its primary key, if it has one.
    WITH tables AS MATERIALIZED (
        SELECT rel, k AS key, conkey, atttypid
        FROM (SELECT DISTINCT unnest(tbls)) named(rel)
        LEFT JOIN LATERAL (
            SELECT conkey, attname, atttypid
            FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
            WHERE conrelid = rel AND contype = 'p' LIMIT 1
        ) primary_key ON true,
        snowflake_id_internal.key_of(rel, attname) k
    )
    SELECT rel, key, why_left, remedy
    FROM tables LEFT JOIN LATERAL (
        -- The first reason that applies.
        SELECT why_left, remedy FROM (VALUES
            (1, EXISTS (SELECT FROM pg_depend
                        WHERE (classid, objid, deptype) = ('pg_class'::regclass, rel::oid, 'e') OFFSET 0),
                'it belongs to an extension', 'keep it as it is'),
            (2, conkey IS NULL,
                'it has no primary key', 'name a column in snowflake_adopt if one should move'),
            (3, cardinality(conkey) > 1,
                'its primary key has several columns',
                'name a column in snowflake_adopt if one should move'),
            (4, (key).kind = 'inherited', 'its key is inherited', 'adopt its topmost parent table'),
            (5, (key).kind = 'generator',
                format('its key is filled by %s, which snowflake_adopt(%L) would replace',
                       (key).source, rel),
                'check the layout with a dry run of that call'),
            (6, (key).kind = 'other',
                format('its key, of type %s, is neither serial nor identity', atttypid::regtype),
                'keep it as it is'),
            (7, rel NOT IN (SELECT tbl FROM unnest(
                    snowflake_id_internal.unfinished_keys(ARRAY(SELECT key FROM tables)))),
                'it is already adopted', 'there is nothing to do')
        ) reasons(place, applies, why_left, remedy)
        WHERE applies ORDER BY place LIMIT 1
    ) reason ON true
    ORDER BY (SELECT relname FROM pg_class WHERE oid = rel), rel
$$;
COMMENT ON FUNCTION snowflake_id_internal.table_keys(regclass[]) IS
    'some tables, each with its primary key, and any reason why adoption leaves it';

-- From sql/install/72-adopt-reach.sql.

CREATE TYPE snowflake_id_internal.reached_column AS
    (key_table regclass, rel regclass, num smallint, label name, narrow boolean, inherited boolean);

COMMENT ON TYPE snowflake_id_internal.reached_column IS
    'a column that will hold new IDs, with the table whose key they come from';

GRANT USAGE ON TYPE snowflake_id_internal.reached_column TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.reached_columns(keys snowflake_id_internal.key[])
    RETURNS snowflake_id_internal.reached_column[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Start with the keys. From each column found, go on to the columns that reference it, and to the
    -- same column in the table's children.
    WITH RECURSIVE reached(key_table, rel, num, label, narrow, inherited) AS (
        SELECT tbl, a.* FROM unnest(keys), LATERAL (
            SELECT attrelid::regclass, attnum, attname, attlen IN (2, 4), attinhcount > 0
            FROM pg_attribute WHERE attrelid = tbl AND attname = col OFFSET 0
        ) a
        UNION
        SELECT key_table, a.* FROM reached, LATERAL (
            SELECT conrelid, (SELECT attname FROM pg_attribute
                              WHERE (attrelid, attnum) = (conrelid, pair.referencing))
            FROM snowflake_id_internal.foreign_keys(rel, num),
                 unnest(confkey, conkey) AS pair(referenced, referencing)
            WHERE confrelid = rel AND pair.referenced = num
            UNION ALL
            SELECT inhrelid, label FROM pg_inherits WHERE inhparent = rel
            UNION ALL
            -- An inherited column can be widened only through its parent.
            SELECT inhparent, label FROM pg_inherits WHERE inhrelid = rel AND narrow
            OFFSET 0
        ) next(tbl, col), LATERAL (
            SELECT attrelid::regclass, attnum, attname, attlen IN (2, 4), attinhcount > 0
            FROM pg_attribute WHERE attrelid = tbl AND attname = col OFFSET 0
        ) a
    )
    SELECT ARRAY(SELECT reached::snowflake_id_internal.reached_column FROM reached)
$$;
COMMENT ON FUNCTION snowflake_id_internal.reached_columns(snowflake_id_internal.key[]) IS
    'some keys, and all columns that get their values through foreign keys or inheritance';

CREATE FUNCTION snowflake_id_internal.distinct_columns(reach snowflake_id_internal.reached_column[])
    RETURNS snowflake_id_internal.key_column[]
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT (rel, num, label, narrow, inherited)::snowflake_id_internal.key_column
                 FROM unnest(reach) GROUP BY rel, num, label, narrow, inherited)
$$;
COMMENT ON FUNCTION snowflake_id_internal.distinct_columns(snowflake_id_internal.reached_column[]) IS
    'each column once, however many keys reach it';

CREATE FUNCTION snowflake_id_internal.views_on(rel regclass, num smallint) RETURNS SETOF regclass
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ev_class::regclass
    FROM pg_depend, LATERAL (
        SELECT ev_class FROM pg_rewrite
        WHERE oid = objid AND rulename = '_RETURN'
          AND (SELECT relkind = 'v' FROM pg_class WHERE oid = ev_class) OFFSET 0
    ) view_rule
    WHERE refclassid = 'pg_class'::regclass AND refobjid = rel
      AND refobjsubid = coalesce(num, refobjsubid)
      AND classid = 'pg_rewrite'::regclass AND ev_class <> rel
$$;
COMMENT ON FUNCTION snowflake_id_internal.views_on(regclass, smallint) IS
    'the views that read a column directly, or for NULL any part of the relation';

CREATE FUNCTION snowflake_id_internal.reached_views(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, rel regclass, label name, narrow boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE views(key_table, rel, label, narrow) AS (
        SELECT key_table, v, label, narrow FROM unnest(reach), snowflake_id_internal.views_on(rel, num) v
        UNION
        SELECT key_table, v, label, narrow FROM views, snowflake_id_internal.views_on(rel, NULL) v
    )
    TABLE views
$$;
COMMENT ON FUNCTION snowflake_id_internal.reached_views(snowflake_id_internal.reached_column[]) IS
    'the views that read some columns, directly or not, each with that column''s key, name and width';

CREATE FUNCTION snowflake_id_internal.key_views(columns snowflake_id_internal.key_column[])
    RETURNS regclass[] STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `depth` is the length of a chain of views from a narrow column. A view's longest chain gives its
    -- place in the order.
    WITH RECURSIVE reached(rel, num, depth) AS (
        SELECT rel, num, 0 FROM unnest(columns) WHERE narrow
        UNION
        SELECT v, NULL, depth + 1 FROM reached, snowflake_id_internal.views_on(rel, num) v
        -- CREATE OR REPLACE can make views depend on each other in a cycle.
        WHERE depth < (SELECT count(*) FROM pg_rewrite)
    )
    SELECT ARRAY(SELECT rel FROM reached WHERE depth > 0 GROUP BY rel ORDER BY max(depth), rel::text)
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_views(snowflake_id_internal.key_column[]) IS
    'the views that widening has to re-create, each after those that it reads';

CREATE FUNCTION snowflake_id_internal.key_sequences(keys snowflake_id_internal.key[])
    RETURNS TABLE (key_table regclass, seq regclass, is_identity boolean, other_user text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `members` is each key's column in its table and in every child, with the default to be replaced.
    -- The result has each sequence that such a column owns, and one object, if there is any, that will
    -- still use the sequence afterwards.
    WITH members AS MATERIALIZED (
        SELECT tbl, member, kind, attnum,
               (SELECT oid FROM pg_attrdef WHERE (adrelid, adnum) = (member::oid, attnum)) AS replaced
        FROM unnest(keys), snowflake_id_internal.family(tbl) member,
        LATERAL (SELECT attnum FROM pg_attribute WHERE attrelid = member AND attname = col OFFSET 0) a
        WHERE kind <> 'adopted'
    )
    SELECT min(tbl::oid)::regclass, owned.objid::regclass, owned.deptype = 'i',
           min(pg_describe_object(u.classid, u.objid, u.objsubid)) FILTER (
               WHERE owned.deptype = 'i' OR u.classid <> 'pg_attrdef'::regclass
                  OR u.objid NOT IN (SELECT replaced FROM members WHERE replaced IS NOT NULL))
    FROM members, snowflake_id_internal.users_of(member, attnum) owned
    LEFT JOIN snowflake_id_internal.users_of(owned.objid::regclass, 0::smallint) u ON u.deptype = 'n'
    WHERE owned.classid = 'pg_class'::regclass
      AND (SELECT true FROM pg_sequence WHERE seqrelid = owned.objid)
    GROUP BY owned.objid, owned.deptype
    -- A generator function may name the sequence in its body, which records no dependency, and may
    -- serve other tables too. Such a sequence is left alone.
    HAVING bool_or(kind = 'sequence' OR (u.classid, u.objid) = ('pg_attrdef'::regclass, replaced))
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_sequences(snowflake_id_internal.key[]) IS
    'the sequences that some keys own and will no longer use, each with something else that uses it';

CREATE FUNCTION snowflake_id_internal.key_triggers(columns snowflake_id_internal.key_column[])
    RETURNS TABLE (trig oid, rel regclass, label name, func regprocedure, cached boolean, own boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `cached` says that the function is PL/pgSQL, whose plans each backend caches. `own` says that the
    -- caller has the rights of the function's owner.
    SELECT t.oid, rel, tgname, tgfoid::regprocedure, cached, own
    FROM (SELECT DISTINCT rel FROM unnest(columns) WHERE narrow) widened,
    LATERAL (SELECT * FROM pg_trigger WHERE tgrelid = rel OFFSET 0) t,
    LATERAL (
        SELECT prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql'),
               pg_has_role(proowner, 'USAGE')
        FROM pg_proc WHERE oid = tgfoid OFFSET 0
    ) f(cached, own)
    WHERE NOT tgisinternal AND tgparentid = 0
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_triggers(snowflake_id_internal.key_column[]) IS
    'the user-defined triggers on the tables that are widened';

-- From sql/install/72-adopt-read-code.sql.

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

CREATE FUNCTION snowflake_id_internal.is_narrow_word(word text) RETURNS boolean
    IMMUTABLE LANGUAGE sql
    RETURN word OPERATOR(pg_catalog.=) ANY ('{int,integer,int4,smallint,int2}'::pg_catalog.text[]);
COMMENT ON FUNCTION snowflake_id_internal.is_narrow_word(text) IS
    'whether a token is a name of the type integer or smallint';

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

-- From sql/install/73-adopt-obstacles.sql.

CREATE FUNCTION snowflake_id_internal.describe(classid oid, objid oid, objsubid integer) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN replace(pg_describe_object(classid, objid, objsubid), 'rule _RETURN on ', '');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.describe(oid, oid, integer) IS
    'an object''s description, in which a view stands for the rule that defines it';

CREATE FUNCTION snowflake_id_internal.key_obstacles(keys snowflake_id_internal.key[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Each key's table, and each of its partitions and children.
    WITH members AS MATERIALIZED (
        SELECT tbl, col, member, member = tbl OR kind <> 'adopted' AS is_needed,
               (SELECT relowner FROM pg_class WHERE oid = member)
        FROM unnest(keys), snowflake_id_internal.family(tbl) member
    )
    SELECT tbl, format('table %s belongs to role %s', member, relowner::regrole),
           'adopt as a role that has its rights'
    FROM members WHERE is_needed AND NOT pg_has_role(relowner, 'USAGE')

    UNION
    SELECT tbl, format('row-level security may hide existing values of %s', member),
           'adopt as a role that bypasses it'
    FROM members WHERE is_needed AND row_security_active(member::oid)

    UNION
    SELECT key_table, format('%s uses identity sequence %s', other_user, seq), 'remove that use first'
    FROM snowflake_id_internal.key_sequences(keys) WHERE is_identity AND other_user IS NOT NULL

    UNION
    SELECT tbl, format('foreign key %I on %s takes the values of column %I from %s',
                       conname, conrelid::regclass, col, confrelid::regclass),
           'drop the column''s default, and adopt the referenced table instead'
    FROM members,
    LATERAL (SELECT attnum FROM pg_attribute WHERE attrelid = member AND attname = col OFFSET 0) a,
    snowflake_id_internal.foreign_keys(member, attnum)
    -- A key such as (tenant, id) may be checked against itself.
    WHERE conrelid = member AND attnum = ANY (conkey) AND conparentid = 0 AND confrelid <> conrelid
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_obstacles(snowflake_id_internal.key[]) IS
    'why some keys cannot get a new default';

CREATE FUNCTION snowflake_id_internal.column_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH narrow AS MATERIALIZED (
        SELECT key_table, rel, num, inherited, format('%s.%I', rel, label) AS title
        FROM unnest(reach) WHERE narrow
    )
    -- Columns whose type the caller cannot change with ALTER TABLE.
    SELECT key_table, format('column %s %s', title, reason),
           coalesce(remedy, 'move the data to a table in which it is a bigint')
    FROM narrow
    JOIN pg_class ON pg_class.oid = rel
    JOIN pg_attribute ON (attrelid, attnum) = (rel::oid, num),
    LATERAL (VALUES
        (NOT pg_has_role(relowner, 'USAGE'), format('belongs to role %s', relowner::regrole),
            'adopt as a role that has its rights'),
        (atttypid NOT IN ('int2'::regtype, 'int4'::regtype), format('has type %s', atttypid::regtype),
            'change it to bigint, or to a domain over bigint'),
        (relkind = 'f', 'is in a foreign table', 'widen it yourself, on both servers'),
        (reloftype <> 0, 'is in a typed table', NULL),
        (attinhcount > 1, 'is inherited from several tables', NULL),
        (EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid, objsubid) = ('pg_class'::regclass, rel::oid, num)
              AND (refclassid, refobjid, deptype) = (classid, objid, 'i') OFFSET 0
         ), 'is in a partition key, which cannot change its type', NULL)
    ) checks(failed, reason, remedy)
    WHERE failed

    -- Objects that depend on a column. ALTER TABLE rebuilds the kinds below, except for views, which we
    -- re-create.
    UNION
    SELECT key_table, format('%s uses column %s',
                             snowflake_id_internal.describe(classid, objid, objsubid), title),
           'drop it before adopting, and create it again afterwards'
    FROM narrow, snowflake_id_internal.users_of(rel, num)
    WHERE NOT CASE classid::regclass
        WHEN 'pg_constraint'::regclass THEN true
        WHEN 'pg_statistic_ext'::regclass THEN true
        WHEN 'pg_class'::regclass THEN
            (SELECT relkind IN ('i', 'I', 'S') FROM pg_class WHERE oid = objid)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adnum = num FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN (
            SELECT rulename = '_RETURN' AND relkind = 'v'
            FROM pg_rewrite JOIN pg_class ON pg_class.oid = ev_class WHERE pg_rewrite.oid = objid)
        ELSE false END

    -- Stored columns whose type is the table's row type, or an array of it.
    UNION
    SELECT key_table, format('column %s.%I stores rows of %s', attrelid::regclass, attname, rel),
           'change that column to another type first'
    FROM narrow, LATERAL (
        SELECT attrelid, attname
        FROM pg_class source
        JOIN pg_type ON pg_type.oid = source.reltype
        JOIN pg_depend ON refclassid = 'pg_type'::regclass AND refobjid IN (pg_type.oid, typarray)
        JOIN pg_attribute ON (classid, objid, objsubid) = ('pg_class'::regclass, attrelid, attnum)
        JOIN pg_class store ON store.oid = attrelid AND store.relkind IN ('r', 'p', 'm')
        WHERE source.oid = rel OFFSET 0
    ) stored

    -- ALTER TABLE cannot rebuild a partition of an index while a foreign key depends on it directly.
    UNION
    SELECT key_table, format('foreign key %I on %s leads straight to partition %s',
                             conname, conrelid::regclass, rel),
           'drop it before adopting, and create it again afterwards'
    FROM narrow, snowflake_id_internal.foreign_keys(rel, num)
    WHERE inherited AND confrelid = rel AND num = ANY (confkey) AND conparentid = 0
      AND (SELECT relispartition FROM pg_class WHERE oid = conindid)

    -- Triggers that recompile_ddl has to re-create, and cannot.
    UNION
    SELECT key_table,
           format('trigger %I on %s would fail in open connections unless it is re-created', label, rel),
           format('grant the caller EXECUTE on %s', func)
    FROM snowflake_id_internal.key_triggers(snowflake_id_internal.distinct_columns(reach))
    JOIN narrow USING (rel)
    WHERE cached AND NOT own AND NOT has_function_privilege(func::oid, 'EXECUTE')
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_obstacles(snowflake_id_internal.reached_column[]) IS
    'why some columns cannot be widened';

CREATE FUNCTION snowflake_id_internal.view_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH views AS MATERIALIZED (
        SELECT key_table, rel, relowner, relnamespace, relpersistence, relacl, reltype, typarray
        FROM (SELECT DISTINCT key_table, rel
              FROM snowflake_id_internal.reached_views(reach) WHERE narrow) widened
        JOIN pg_class ON pg_class.oid = rel
        JOIN pg_type ON pg_type.oid = reltype
    )
    -- Views that view_ddl cannot reproduce, or that the caller may not replace.
    SELECT key_table, format('view %s %s', rel, reason),
           'drop it before adopting, and create it again afterwards'
    FROM views,
    LATERAL (VALUES
        (NOT pg_has_role(relowner, 'USAGE'), format('belongs to role %s', relowner::regrole)),
        (NOT has_schema_privilege(relowner, relnamespace, 'CREATE')
            AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user),
            format('is in schema %s, where its owner cannot create it', relnamespace::regnamespace)),
        (relpersistence = 't', 'is temporary'),
        (EXISTS (SELECT FROM pg_seclabel WHERE (classoid, objoid) = ('pg_class'::regclass, rel::oid)),
            'has a security label'),
        (EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid) = ('pg_class'::regclass, rel::oid) AND deptype IN ('e', 'x')
         ), 'belongs to an extension'),
        (EXISTS (
            SELECT FROM aclexplode(relacl) WHERE grantor <> relowner
            UNION ALL
            SELECT FROM pg_attribute, aclexplode(attacl) WHERE attrelid = rel AND grantor <> relowner
         ), 'has a grant that its owner did not make')
    ) checks(failed, reason)
    WHERE failed

    -- Objects that depend on a view or on its row type, other than the views that we re-create too.
    UNION
    SELECT key_table, format('%s uses view %s',
                             snowflake_id_internal.describe(classid, objid, objsubid), rel),
           'drop it before adopting, and create it again afterwards'
    FROM views, LATERAL (
        SELECT * FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = rel
        UNION ALL
        SELECT * FROM pg_depend
        WHERE refclassid = 'pg_type'::regclass AND refobjid IN (reltype, typarray) OFFSET 0
    ) d
    WHERE deptype <> 'i' AND NOT CASE classid::regclass
        WHEN 'pg_class'::regclass THEN objid IN (SELECT rel::oid FROM views)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid = rel FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN
            (SELECT ev_class FROM pg_rewrite WHERE oid = objid AND rulename = '_RETURN')
            IN (SELECT rel::oid FROM views) IS TRUE
        ELSE false END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_obstacles(snowflake_id_internal.reached_column[]) IS
    'why the views on some narrow columns cannot be re-created as they are';

-- From sql/install/73-adopt-risks-code.sql.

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

-- From sql/install/73-adopt-risks-columns.sql.

CREATE FUNCTION snowflake_id_internal.user_relations()
    RETURNS TABLE (rel regclass, schema_name name, rel_name name, relkind "char")
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT c.oid::regclass, nspname, relname, relkind
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'f', 'v') AND relpersistence <> 't'
      AND nspname NOT IN ('pg_catalog', 'information_schema')
      AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
$$;
COMMENT ON FUNCTION snowflake_id_internal.user_relations() IS
    'the tables and views that are not temporary, and belong neither to PostgreSQL nor to an extension';

CREATE FUNCTION snowflake_id_internal.narrow_integer_types() RETURNS SETOF oid
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE narrow(typ) AS (
        VALUES ('int2'::regtype::oid), ('int4'::regtype::oid)
        UNION
        SELECT oid FROM narrow
        JOIN pg_type ON typ = CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END
    )
    TABLE narrow
$$;
COMMENT ON FUNCTION snowflake_id_internal.narrow_integer_types() IS
    'smallint and integer, and the domains and arrays over them';

CREATE FUNCTION snowflake_id_internal.unlinked_columns()
    RETURNS TABLE (rel regclass, schema_name name, num smallint, label name, is_integer boolean,
                   is_serial boolean, is_primary_key boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    -- `explained` is the columns whose values come from a foreign key, or from the list in a constraint
    -- such as CHECK (vote IN (-1, 0, 1)).
    WITH explained(rel, num) AS (
        SELECT conrelid, unnest(conkey) FROM pg_constraint
        WHERE contype = 'f' OR cardinality(conkey) = 1 AND starts_with(conbin::text, '{SCALARARRAYOPEXPR')
                               AND strpos(conbin::text, ':useOr true') > 0
    ), serials AS (
        SELECT adrelid, adnum FROM pg_attrdef
        WHERE strpos(adbin::text, format(':funcid %s ', 'nextval(regclass)'::regprocedure::oid)) > 0
    ), columns AS (
        SELECT *, atttypid IN (SELECT snowflake_id_internal.narrow_integer_types()) AS is_integer
        FROM snowflake_id_internal.user_relations() JOIN pg_attribute ON attrelid = rel::oid
        WHERE relkind <> 'v' AND attnum > 0 AND NOT attisdropped AND attinhcount = 0
          AND NOT EXISTS (SELECT FROM explained e WHERE (e.rel, e.num) = (attrelid, attnum))
    )
    SELECT rel, schema_name, attnum, attname, is_integer,
           attidentity <> '' OR (attrelid, attnum) IN (TABLE serials),
           (attrelid, attnum) IN (SELECT conrelid, conkey[1] FROM pg_constraint
                                  WHERE contype = 'p' AND cardinality(conkey) = 1)
    FROM columns
    -- An ID has up to 19 digits. A type modifier is the declared length or precision plus 4.
    WHERE is_integer OR CASE
        WHEN atttypid = 'numeric'::regtype THEN atttypmod > 0 AND (atttypmod - 4) >> 16 < 19
        WHEN atttypid IN ('varchar'::regtype, 'bpchar'::regtype) THEN atttypmod - 4 BETWEEN 1 AND 18
        ELSE atttypid IN ('float4'::regtype, 'float8'::regtype) END
$$;
COMMENT ON FUNCTION snowflake_id_internal.unlinked_columns() IS
    'the columns that are too narrow for an ID, and have no foreign key';

CREATE FUNCTION snowflake_id_internal.snake_case(label name) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN lower(translate(regexp_replace(label, '(?<=[a-z0-9])(?=[A-Z])', '_', 'g'), ' -', '__'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.snake_case(name) IS
    'a name such as CustomerId or "Customer ID" as customer_id';

CREATE FUNCTION snowflake_id_internal.table_stems(rel_name name, key_name name)
    RETURNS TABLE (stem text, is_shortened boolean)
    IMMUTABLE ROWS 4 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- The table's name and its possible singulars, also without a prefix such as Django's app name.
    SELECT replace(regexp_replace(words, plural, singular), '_', ''), is_shortened
    FROM snowflake_id_internal.snake_case(rel_name) whole,
    LATERAL (VALUES (whole, false), (substring(whole FROM '_(.+)'), true)) names(words, is_shortened),
    (VALUES ('$', ''), ('s$', ''), ('es$', ''), ('ies$', 'y'), ('people$', 'person'),
            ('children$', 'child')) endings(plural, singular)
    WHERE words ~ plural
    -- The key's own name, if it is as distinctive as cust_no.
    UNION
    SELECT replace(snowflake_id_internal.snake_case(key_name), '_', ''), false
    WHERE lower(key_name) NOT IN ('id', 'pk', 'key', 'code', 'name', 'number', 'version')
$$;
COMMENT ON FUNCTION snowflake_id_internal.table_stems(name, name) IS
    'the words after which a column that holds a table''s key may be named';

CREATE FUNCTION snowflake_id_internal.column_stems(label name, is_integer boolean)
    RETURNS TABLE (stem text, says_id boolean)
    IMMUTABLE ROWS 2 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH name AS (
        SELECT whole, rest
        FROM snowflake_id_internal.snake_case(label) whole,
             regexp_replace(whole, '^(id|fk)_|(_?ids?|_fk|_pk|_key|_ref)_?[0-9]*$', '', 'g') rest
    )
    -- billing_customer_id gives billingcustomer and customer.
    SELECT array_to_string(words[n:], ''), true
    FROM name, string_to_array(rest, '_') words, generate_subscripts(words, 1) n WHERE rest <> whole
    -- The whole name counts too, unless it is a plural such as `orders`, which is more likely a count.
    UNION
    SELECT replace(whole, '_', ''), false FROM name WHERE rest <> whole OR is_integer AND whole !~ '[^su]s$'
    -- created_by usually holds a user's key.
    UNION
    SELECT 'user', true FROM name WHERE is_integer AND rest ~ 'ed_by$'
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_stems(name, boolean) IS
    'the words in a column''s name that may name a table, and whether the name says that it is an ID';

CREATE FUNCTION snowflake_id_internal.implied_references()
    RETURNS TABLE (referenced regclass, rel regclass, num smallint, label name)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    WITH columns AS MATERIALIZED (
        SELECT * FROM snowflake_id_internal.unlinked_columns() WHERE NOT (is_serial AND is_primary_key)
    ), by_column AS MATERIALIZED (
        SELECT * FROM columns, snowflake_id_internal.column_stems(label, is_integer)
    ), by_table AS MATERIALIZED (
        SELECT rel, schema_name, stem, is_shortened
        FROM snowflake_id_internal.user_relations(), snowflake_id_internal.table_stems(rel_name, (
            SELECT (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (conrelid, conkey[1]))
            FROM pg_constraint WHERE conrelid = rel AND contype = 'p' AND cardinality(conkey) = 1))
        WHERE relkind IN ('r', 'p') AND (SELECT NOT relispartition FROM pg_class WHERE oid = rel)
    ),
    -- Each column's matches, ranked. The longest stem is best, so that order_item_id means order_items
    -- rather than items. Then come a table's whole name, and a table in the column's own schema.
    matches AS (
        SELECT t.rel AS referenced, c.rel, num, label, rank() OVER (
            PARTITION BY c.rel, num
            ORDER BY length(stem) DESC, is_shortened, t.schema_name <> c.schema_name) AS place
        FROM by_column c JOIN by_table t USING (stem)
        -- A name that does not say ID must be the whole name of another table.
        WHERE says_id OR NOT is_shortened AND t.rel <> c.rel
    )
    SELECT referenced, rel, num, label FROM matches WHERE place = 1
    UNION
    SELECT rel, rel, num, label FROM by_column WHERE stem = 'parent'
$$;
COMMENT ON FUNCTION snowflake_id_internal.implied_references() IS
    'the narrow columns without a foreign key whose names suggest a table, each with that table';

CREATE FUNCTION snowflake_id_internal.polymorphic_references()
    RETURNS TABLE (rel regclass, label name, type_label name)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Each narrow column X_id, with a column beside it that says which table X is in. Rails calls that
    -- X_type, Django content_type_id, and audit tables often table_name.
    SELECT rel, label, type_label
    FROM snowflake_id_internal.unlinked_columns(),
    substring(snowflake_id_internal.snake_case(label) FROM '^(.+?)_?(?:id|pk|key)$') subject,
    LATERAL (
        SELECT attname FROM pg_attribute, snowflake_id_internal.snake_case(attname) other
        WHERE subject IS NOT NULL AND attrelid = rel AND attnum > 0 AND attnum <> num AND (
            regexp_replace(other, '_?(content_type|type|table|class|model|kind)(_id|_name)?$', '')
                IN (subject, substring(subject FROM '^(.+)_object$')) AND other <> subject
                AND other ~ '(type|table|class|model|kind)(_id|_name)?$'
            OR subject ~ '(^|_)(object|obj|row|record|entity|foreign)$'
                AND other ~ '(^|_)(content_?type|table|model)(_?id|_?name)?$')
        ORDER BY attnum LIMIT 1
    ) beside(type_label)
    -- A table's own primary key, such as item_id in items, refers to no other table.
    WHERE NOT is_primary_key AND NOT is_serial
$$;
COMMENT ON FUNCTION snowflake_id_internal.polymorphic_references() IS
    'the narrow columns that can hold the key of any table';

CREATE FUNCTION snowflake_id_internal.column_risks(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Columns that adoption widens, while the application's own type stays as it is.
    SELECT key_table, format('column %s.%I is narrower than bigint', rel, label),
           'make the application hold it in 64 bits before the column is widened'
    FROM unnest(reach) WHERE narrow AND NOT inherited

    -- The same columns on a subscriber. From PostgreSQL 15 on, `attnames` lists the published columns.
    UNION ALL
    SELECT key_table, format('column %s.%I is in publication %I', rel, label, pubname),
           'widen the subscriber''s column to bigint first'
    FROM unnest(reach) JOIN (
        SELECT format('%I.%I', schemaname, tablename), pubname, to_jsonb(p) -> 'attnames'
        FROM pg_publication_tables p
    ) published(title, pubname, labels) ON title = rel::text
    WHERE narrow AND (labels ? label) IS NOT FALSE

    -- Columns that adoption does not widen, because no foreign key leads from them to the key.
    UNION ALL
    SELECT referenced,
           format('column %s.%I has no foreign key, but seems to hold the key of %s and is too narrow',
                  rel, label, referenced),
           'widen it to bigint first'
    FROM snowflake_id_internal.implied_references()
    WHERE (referenced IN (SELECT key_table FROM unnest(reach))) IS TRUE
      AND (referenced, rel, num) NOT IN (SELECT key_table, rel, num FROM unnest(reach))

    UNION ALL
    SELECT NULL, format('column %s.%I, beside %I, can hold the key of any table and is too narrow',
                        rel, label, type_label),
           'widen it to bigint first'
    FROM snowflake_id_internal.polymorphic_references()
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_risks(snowflake_id_internal.reached_column[]) IS
    'the columns, here or elsewhere, that may be too narrow for the new IDs of some keys';

-- From sql/install/74-adopt-trials.sql.

CREATE FUNCTION snowflake_id_internal.may_have_rules(rel regclass, num smallint) RETURNS boolean
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN EXISTS (
        SELECT FROM pg_constraint
        WHERE conrelid = rel AND contype = 'c'
          AND (num = ANY (conkey) OR pg_partition_root(rel) IS NOT NULL)
        UNION ALL
        SELECT FROM pg_partitioned_table WHERE partrelid = rel AND partstrat <> 'h'
        UNION ALL
        SELECT FROM pg_index WHERE indrelid = rel AND num_nonnulls(indexprs, indpred) > 0
        UNION ALL
        SELECT FROM pg_attribute
        WHERE attrelid = rel AND (attgenerated <> ''
            OR attnum = num AND (SELECT typtype = 'd' FROM pg_type WHERE oid = atttypid)));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.may_have_rules(regclass, smallint) IS
    'false if an insert into a table surely evaluates nothing that depends on a column';

CREATE FUNCTION snowflake_id_internal.row_rules(rel regclass)
    RETURNS TABLE (title text, test text, is_condition boolean)
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_column
BEGIN
    -- `rules` has the check constraints, the partitions' bounds, the indexes, and the generated and
    -- domain columns. The result rewrites each test so that it needs only ordinary columns.
    RETURN QUERY
    WITH rules(title, test, is_condition) AS MATERIALIZED (
        SELECT format('constraint %I on %s rejects', conname, rel), pg_get_expr(conbin, rel), true
        FROM pg_constraint
        -- A child of plain inheritance may be meant to hold only old IDs.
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
               -- A cast would silently truncate a string that an insert would refuse.
               CASE WHEN typcategory = 'S' AND attgenerated <> '' THEN format(
                   'rtrim(%I::text) = rtrim((%s)::text)', attname,
                   (SELECT pg_get_expr(adbin, rel) FROM pg_attrdef
                    WHERE (adrelid, adnum) = (attrelid, attnum)))
               ELSE format('num_nulls(%I) >= 0', attname) END, false
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = rel AND attinhcount = 0 AND (attgenerated <> '' OR typtype = 'd')
    )
    SELECT title, (
        -- Replace the name of a generated column with its expression.
        SELECT string_agg(CASE WHEN adbin IS NULL THEN token ELSE format('CAST(%s AS %s)',
                   pg_get_expr(adbin, rel), format_type(atttypid, atttypmod)) END, '' ORDER BY n)
        -- A partition's rules matter only for the rows that are sent to it.
        FROM snowflake_id_internal.tokens(format('CASE WHEN %s THEN %s END',
                 coalesce(pg_get_partition_constraintdef(rel), 'true'), test)) words
        CROSS JOIN unnest(words) WITH ORDINALITY AS t(token, n)
        LEFT JOIN (pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum))
            ON attrelid = rel AND attgenerated <> '' AND quote_ident(attname) = token
            -- A function, a type or a field of EXTRACT can have the same name as the column.
            AND (words[n + 1] = '(' OR words[n - 1] = ':' OR words[n - 2] = 'EXTRACT') IS NOT TRUE
    ), is_condition
    FROM rules WHERE test IS NOT NULL;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.row_rules(regclass) IS
    'what an insert into a table evaluates, as expressions that are false or fail for a bad row';

CREATE FUNCTION snowflake_id_internal.sampled_rows(rel regclass, names name[], ids name[])
    RETURNS text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN format('SELECT %s FROM %s WHERE %s %s LIMIT 100',
        (SELECT string_agg(quote_ident(it), ', ') FROM unnest(names) it), rel,
        (SELECT string_agg(format('%I IS NOT NULL', it), ' OR ') FROM unnest(ids) it),
        (SELECT format('ORDER BY %I DESC', attname)
         FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
         WHERE indrelid = rel AND attname = ANY (ids) ORDER BY indisprimary DESC, attnum LIMIT 1));
END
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
        -- Collect values for this column: some common ones, and the constants in its default and in the
        -- rule. 30000 is a high value that fits even a smallint. The rows are the first 10,000
        -- combinations of all columns' values.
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

CREATE FUNCTION snowflake_id_internal.try_rule(
    rel regclass, test text, source text, names name[], ids name[], base text, gap bigint,
    OUT passed bigint, OUT failed bigint, OUT error text, OUT error_code text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old text := (SELECT string_agg(format('s.%I::bigint', it), ', ') FROM unnest(ids) it);
    changed text;
    counts bigint[];
BEGIN
    -- Build a select list that replaces the ID columns, as bigint, and passes the others through.
    SELECT string_agg(CASE WHEN attname <> ALL (ids) THEN quote_ident(attname) ELSE format(
        'CAST(CASE WHEN %1$I IS NOT NULL THEN %2$s + %3$s *
             (SELECT count(*) FROM unnest(ARRAY[%4$s]) v WHERE v < s.%1$I::bigint) END AS %5$s) AS %1$I',
        attname, format(base, old), gap, old,
        CASE WHEN attlen IN (2, 4) THEN 'bigint' ELSE format_type(atttypid, atttypmod) END) END, ', ')
    INTO changed FROM pg_attribute WHERE attrelid = rel AND attname = ANY (names);

    counts := snowflake_id_internal.query_as_owner(rel, format(
        'SELECT ARRAY[count(*) FILTER (WHERE fits), count(*) FILTER (WHERE NOT fits)]
         FROM (SELECT %s FROM (SELECT %s FROM (%s) s WHERE num_nonnulls(%s) > 0 OFFSET 0) t) r(fits)',
        test, changed, source, old));
    passed := counts[1];
    failed := counts[2];
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    -- This does not catch a cancel.
    WHEN OTHERS OR assert_failure THEN
        error := SQLERRM;
        error_code := SQLSTATE;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.try_rule(regclass, text, text, name[], name[], text, bigint)
    IS 'how many rows of a query pass and fail a rule once their IDs are replaced, or the error';

CREATE FUNCTION snowflake_id_internal.is_retired(rel regclass, col name) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    root regclass := pg_partition_root(rel);
BEGIN
    IF NOT EXISTS (
        SELECT FROM pg_partition_ancestors(rel) JOIN pg_partitioned_table ON partrelid = relid
        WHERE relid <> rel AND partstrat = 'r'
    ) OR NOT snowflake_id_internal.can_read_as_owner(root) THEN
        RETURN false;
    END IF;
    RETURN snowflake_id_internal.query_as_owner(root, format(
        'SELECT (SELECT max(%1$I)::bigint FROM %2$s) < max(%1$I)::bigint FROM %3$s',
        col, rel, root))::boolean IS TRUE;
EXCEPTION WHEN insufficient_privilege THEN
    RETURN false;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_retired(regclass, name) IS
    'whether a table is a range partition, such as last year''s, that no longer gets the newest IDs';

CREATE FUNCTION snowflake_id_internal.judge_rule(
    rel regclass, title text, test text, is_condition boolean, names name[], ids name[], new_id bigint)
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- A condition on nothing but the ID needs neither real rows nor a control.
    only_id boolean := is_condition AND cardinality(names) = 1;
    row_kind text;
    source text;
    trial record;
    control record;
    untried_because text;
BEGIN
    -- Use the table's own rows if they give an answer, and otherwise made-up rows.
    FOREACH row_kind IN ARRAY CASE
        WHEN only_id THEN ARRAY['single']
        WHEN snowflake_id_internal.can_read_as_owner(rel) THEN ARRAY['sampled', 'made up']
        ELSE ARRAY['made up'] END
    LOOP
        source := CASE row_kind
            WHEN 'single' THEN format('SELECT 1 AS %I', names[1])
            WHEN 'sampled' THEN snowflake_id_internal.sampled_rows(rel, names, ids)
            ELSE snowflake_id_internal.query_as_owner(rel, format(
                'SELECT snowflake_id_internal.made_up_rows(%L, %L, %L)', rel::oid, names, test)) END;

        -- Step 1: the trial. If it raises an error, `passed` and `failed` are NULL.
        trial := snowflake_id_internal.try_rule(
            rel, test, source, names, ids, new_id::text, 1::bigint << 32);
        CONTINUE WHEN trial.passed + trial.failed = 0;
        IF trial.failed = 0 THEN
            RETURN;
        ELSIF trial.error_code = '25006' THEN
            -- The rule writes, and the caller's transaction is read-only.
            untried_because := trial.error;
            EXIT;
        END IF;

        -- Step 2: the control.
        IF NOT only_id THEN
            control := snowflake_id_internal.try_rule(
                rel, test, source, names, ids, CASE row_kind
                    WHEN 'sampled' THEN 'max(greatest(%s)) OVER () + 1' ELSE 'greatest(%s) + 1' END,
                1::bigint);
            untried_because := control.error;
            CONTINUE WHEN control.error IS NOT NULL;
            IF trial.failed <= control.failed THEN
                RETURN;
            END IF;
        END IF;

        -- Step 3: the rule is against new IDs. That is only a risk if some inserts would still work.
        IF trial.passed > 0 OR (CASE WHEN row_kind = 'sampled' THEN
            snowflake_id_internal.is_retired(rel, ids[1]) END)
        THEN
            RETURN QUERY SELECT false, format('%s a new ID in some rows', title),
                'check that the application inserts no such row';
        ELSE
            RETURN QUERY SELECT true,
                format('%s the new ID %s%s', title, new_id, ' (' || trial.error || ')'),
                'change it first';
        END IF;
        RETURN;
    END LOOP;

    IF untried_because IS NOT NULL THEN
        RETURN QUERY SELECT false,
            format('it is not known whether %s a new ID (%s)', title, untried_because),
            'check that yourself';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.judge_rule(
    regclass, text, text, boolean, name[], name[], bigint) IS
    'the obstacle or risk that one rule of a table is for new IDs, if any';

CREATE FUNCTION snowflake_id_internal.judge_table(rel regclass, labels name[], new_id bigint)
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_owner regrole := (SELECT relowner FROM pg_class WHERE oid = rel);
    rules json;
BEGIN
    IF NOT pg_has_role(table_owner::oid, 'USAGE') THEN
        RETURN QUERY SELECT false,
            format('the checks of table %s were not tried because it belongs to role %s',
                   rel, table_owner),
            'run the survey as a role that has its rights';
        RETURN;
    END IF;
    rules := snowflake_id_internal.query_as_owner(rel, format(
        'SELECT json_agg(r) FROM snowflake_id_internal.row_rules(%L) r', rel::oid));

    -- Judge each rule that uses one of the columns in `labels`.
    RETURN QUERY
        SELECT verdict.*
        FROM json_to_recordset(rules) AS rule(title text, test text, is_condition boolean),
        snowflake_id_internal.tokens(test) words, LATERAL (
            SELECT array_agg(attname), array_agg(attname) FILTER (WHERE attname = ANY (labels))
            FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND quote_ident(attname) = ANY (words)
            HAVING bool_or(attname = ANY (labels))
        ) used(names, ids),
        snowflake_id_internal.judge_rule(rel, title, test, is_condition, names, ids, new_id) verdict;
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS OR assert_failure THEN
        RETURN QUERY SELECT false,
            format('the checks of table %s could not be tried (%s)', rel, SQLERRM),
            'check yourself that they accept new IDs';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.judge_table(regclass, name[], bigint) IS
    'the obstacles and risks that a table''s rules are for new IDs in some of its columns';

CREATE FUNCTION snowflake_id_internal.highest_value(
    tbl regclass, col name, OUT highest bigint, OUT error text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    SELECT max(snowflake_id_internal.query_as_owner(
               member, format('SELECT max(%I)::bigint FROM ONLY %s', col, member))::bigint)
    INTO highest FROM snowflake_id_internal.family(tbl) member
    WHERE (SELECT relkind <> 'p' AND pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = member);
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS OR assert_failure THEN
        error := SQLERRM;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.highest_value(regclass, name) IS
    'the highest value of a column, or the error that reading it raised';

CREATE FUNCTION snowflake_id_internal.report_generator(key snowflake_id_internal.key, highest bigint)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE NOTICE USING MESSAGE = format('replacing the default %s of %s.%I; %s',
        key.source, key.tbl, key.col, CASE
            WHEN highest IS NULL THEN 'there are no old keys'
            WHEN highest NOT BETWEEN 0 AND @extschema@.snowflake_max('infinity'::timestamptz)
                THEN format('its highest key, %s, is no ID of this layout', highest)
            ELSE format('its highest key, %s, decodes to %s in layout "%s"',
                        highest, @extschema@.snowflake_time(highest),
                        (SELECT layout FROM @extschema@.snowflake_status)) END),
        HINT = 'Queries and retention by time are right for old keys only if the layout matches '
               'their generator.';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.report_generator(snowflake_id_internal.key, bigint) IS
    'send a notice that says what time the highest key of another generator decodes to';

CREATE FUNCTION snowflake_id_internal.value_findings(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[],
    dry_run boolean, together boolean)
    RETURNS TABLE (key_table regclass, is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    key snowflake_id_internal.key;
    reading record;
    highest_values bigint[];
    new_id bigint;
BEGIN
    -- Step 1: read the highest existing value of each key.
    FOREACH key IN ARRAY keys LOOP
        reading := snowflake_id_internal.highest_value(key.tbl, key.col);
        highest_values := highest_values || reading.highest;
        IF reading.error IS NOT NULL THEN
            RETURN QUERY SELECT key.tbl, true,
                format('the owner of table %s could not read it (%s)', key.tbl, reading.error),
                'fix that first';
        ELSIF key.kind = 'generator' THEN
            PERFORM snowflake_id_internal.report_generator(key, reading.highest);
        END IF;
    END LOOP;

    -- Step 2: get the next ID. Generating one proves that the server can generate, and that all later
    -- IDs are above it. In a dry run, other sessions may still be inserting keys that rise with the clock.
    -- If we got the ID before step 1, such a key could lie above it and look like an obstacle.
    IF dry_run THEN
        SELECT @extschema@.snowflake_max(clock_timestamp() + clock_lead) INTO new_id
        FROM @extschema@.snowflake_status;
    ELSE
        new_id := @extschema@.snowflake_next();
    END IF;
    RETURN QUERY
        SELECT tbl, true, format('new IDs start at %s and could run into the existing value %s of %s.%I',
                                 new_id, old, tbl, col),
               'renumber that row, or call snowflake_advance if it is an ID just ahead of the clock'
        FROM unnest(keys, highest_values) AS k(tbl, col, kind, source, old) WHERE old >= new_id;

    -- Step 3: try the rules of each table that will hold new IDs. Skip a bigint key that already has one
    -- of our defaults. It keeps that default, which may give only the IDs of one shard.
    RETURN QUERY
        SELECT tables.key_table, verdict.* FROM (
            SELECT CASE WHEN NOT together THEN key_table END, rel, array_agg(label) FROM unnest(reach)
            WHERE narrow OR (rel::oid, label) NOT IN (
                SELECT tbl::oid, col FROM unnest(keys) WHERE kind = 'adopted')
            GROUP BY 1, 2 HAVING bool_or(snowflake_id_internal.may_have_rules(rel, num))
        ) tables(key_table, rel, labels),
        snowflake_id_internal.judge_table(rel, labels, new_id) verdict;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.value_findings(
    snowflake_id_internal.key[], snowflake_id_internal.reached_column[], boolean, boolean) IS
    'the obstacles and risks that show when the next ID is tried against existing values and rules';

-- From sql/install/75-adopt-ddl.sql.

CREATE FUNCTION snowflake_id_internal.view_ddl(rel regclass) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    v pg_class := (SELECT c FROM pg_class c WHERE oid = rel);
    -- Default privileges would give the new view grants that the old one may not have had.
    default_grantees oid[] := ARRAY(
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
          AND defaclnamespace IN (0, v.relnamespace));
    regrant boolean := v.relacl IS NOT NULL OR default_grantees <> '{}';
BEGIN
    -- Step 1: the view, with its options and its owner.
    RETURN NEXT format('CREATE VIEW %s%s AS%s', rel,
        (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
         FROM pg_options_to_table(v.reloptions)),
        rtrim(pg_get_viewdef(rel), ';'));
    RETURN NEXT format('ALTER VIEW %s OWNER TO %s', rel, v.relowner::regrole);

    -- Step 2: the defaults of its columns, and the comments on the view and its columns.
    RETURN QUERY
        SELECT format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s',
                      rel, attname, pg_get_expr(adbin, adrelid))
        FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        WHERE adrelid = rel ORDER BY adnum;
    RETURN QUERY
        SELECT CASE objsubid
            WHEN 0 THEN format('COMMENT ON VIEW %s IS %L', rel, description)
            ELSE format('COMMENT ON COLUMN %s.%I IS %L', rel, attname, description) END
        FROM pg_description LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
        WHERE classoid = 'pg_class'::regclass AND objoid = rel ORDER BY objsubid;

    -- Step 3: revoke what the new view starts with, and grant what the old view had. There is one
    -- GRANT for each grantee of the view or of a column, in the original order.
    IF regrant THEN
        RETURN QUERY
            SELECT format('REVOKE ALL ON %s FROM %s', rel, string_agg(DISTINCT
                          CASE who WHEN 0 THEN 'PUBLIC' ELSE who::regrole::text END, ', '))
            FROM unnest(default_grantees || v.relowner) who;
    END IF;
    RETURN QUERY
        SELECT format('GRANT %s ON %s TO %s%s',
                      string_agg(privilege_type || on_column, ', ' ORDER BY privilege_type), rel,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                      CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
        FROM (
            SELECT '', coalesce(v.relacl, acldefault('r', v.relowner)) WHERE regrant
            UNION ALL
            SELECT format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = rel
        ) acls(on_column, acl), aclexplode(acl) WITH ORDINALITY
        GROUP BY on_column, grantee, is_grantable ORDER BY on_column, min(ordinality);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_ddl(regclass) IS
    'the statements that re-create a view, with its owner, options, comments and grants';

CREATE FUNCTION snowflake_id_internal.trigger_ddl(trig oid) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `copies` is the trigger and its clones on partitions. Only the topmost is dropped and created,
    -- but each may be enabled differently and have its own comment.
    WITH RECURSIVE copies AS (
        SELECT *, tgname AS label, 0 AS depth FROM pg_trigger WHERE oid = trig
        UNION ALL
        SELECT t.*, label, depth + 1
        FROM copies JOIN pg_inherits ON inhparent = copies.tgrelid
        JOIN pg_trigger t ON t.tgrelid = inhrelid AND t.tgparentid = copies.oid
    )
    SELECT statement
    FROM copies, format('%I ON %s', label, tgrelid::regclass) title, LATERAL (VALUES
        (1, CASE WHEN depth = 0 THEN 'DROP TRIGGER ' || title END),
        (2, CASE WHEN depth = 0 THEN pg_get_triggerdef(oid) END),
        (3, CASE WHEN tgenabled <> 'O' THEN format(
            'ALTER TABLE ONLY %s %s TRIGGER %I', tgrelid::regclass,
            CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE REPLICA' END,
            label) END),
        (4, format('COMMENT ON TRIGGER %s IS ', title)
            || quote_literal(obj_description(oid, 'pg_trigger'))),
        (5, format('COMMENT ON CONSTRAINT %s IS ', title)
            || quote_literal(obj_description(tgconstraint, 'pg_constraint')))
    ) steps(n, statement)
    WHERE statement IS NOT NULL ORDER BY depth, title, n
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_ddl(oid) IS
    'the statements that re-create a trigger, with its state and comments on every partition';

CREATE FUNCTION snowflake_id_internal.recompile_ddl(
    columns snowflake_id_internal.key_column[], views regclass[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- Step 1: for each of the caller's own PL/pgSQL functions that may hold a row of a changed table
    -- or view, an ALTER that sets an attribute to the value that it already has.
    RETURN QUERY
        WITH changed(rel) AS (
            SELECT rel FROM unnest(columns) WHERE narrow
            UNION SELECT unnest(views)
        ), own AS MATERIALIZED (
            SELECT oid, prosrc, proargtypes FROM pg_proc f
            WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql')
              AND pg_has_role(proowner, 'USAGE') AND has_schema_privilege(pronamespace, 'USAGE')
              AND NOT pg_is_other_temp_schema(pronamespace) AND EXISTS (TABLE changed)
              AND NOT EXISTS (SELECT FROM pg_depend
                              WHERE (classid, objid, deptype) = ('pg_proc'::regclass, f.oid, 'e'))
        ), stale(func) AS (
            SELECT func::oid FROM snowflake_id_internal.key_triggers(columns) t WHERE cached AND t.own
            UNION
            -- A trigger function may pass NEW to a function that takes any row.
            SELECT oid FROM own WHERE proargtypes::oid[] && '{record,anyelement}'::regtype[]::oid[]
            UNION
            -- Any function that names a table may keep one of its rows in a record.
            SELECT oid FROM own, regexp_matches(lower(concat(pg_get_function_arguments(oid), ' ', prosrc)),
                                                '"[^"]+"|[[:alnum:]_]+', 'g') word
            WHERE (btrim(word[1], '"') IN (
                SELECT lower(relname::text) FROM changed JOIN pg_class c ON c.oid = rel)) IS TRUE
        )
        SELECT CASE prokind
            WHEN 'p' THEN format('ALTER PROCEDURE %s SECURITY %s', func::regprocedure,
                                 CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END)
            ELSE format('ALTER FUNCTION %s COST %s', func::regprocedure, procost) END
        FROM stale JOIN pg_proc ON oid = func ORDER BY 1;
    -- Step 2: the caller cannot alter another role's function, so re-create the triggers that call it.
    RETURN QUERY
        SELECT statement
        FROM snowflake_id_internal.key_triggers(columns),
             snowflake_id_internal.trigger_ddl(trig) WITH ORDINALITY AS ddl(statement, n)
        WHERE cached AND NOT own ORDER BY rel::text, label, n;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.recompile_ddl(snowflake_id_internal.key_column[], regclass[]) IS
    'statements that change nothing, but make open connections recompile functions';

CREATE FUNCTION snowflake_id_internal.adopt_ddl(
    keys snowflake_id_internal.key[], columns snowflake_id_internal.key_column[], views regclass[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The foreign keys that have narrow columns in two tables. They are dropped and added again,
    -- because ALTER TABLE would otherwise validate each of them twice.
    dropped_fkeys oid[] := ARRAY(
        SELECT oid FROM unnest(columns), snowflake_id_internal.foreign_keys(rel, num)
        WHERE narrow AND conparentid = 0 GROUP BY oid HAVING min(rel::oid) <> max(rel::oid));
BEGIN
    -- Step 1: drop the views and foreign keys that are in the way.
    RETURN QUERY SELECT 'DROP VIEW ' || array_to_string(views, ', ') WHERE cardinality(views) > 0;
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', conrelid::regclass,
                      string_agg(format('DROP CONSTRAINT %I', conname), ', ' ORDER BY conname))
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con GROUP BY conrelid ORDER BY 1;

    -- Step 2: drop the identities. From PostgreSQL 17 on, partitions share their parent's identity
    -- and lose it with the parent.
    RETURN QUERY
        SELECT format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', member, col)
        FROM unnest(keys), snowflake_id_internal.family(tbl) member
        WHERE (SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = member AND attname = col)
          AND (SELECT NOT relispartition OR current_setting('server_version_num')::int < 170000
               FROM pg_class WHERE oid = member)
        ORDER BY 1;

    -- Step 3: widen the columns and set the defaults. There is one statement for each table, so that
    -- the table is rewritten once.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', rel, string_agg(change, ', ' ORDER BY num)) FROM (
            SELECT rel, num, format('ALTER COLUMN %I TYPE bigint', label)
            FROM unnest(columns) WHERE narrow AND NOT inherited
            UNION ALL
            SELECT tbl, NULL, format('ALTER COLUMN %I SET DEFAULT %s',
                                     col, '@extschema@.snowflake_next()'::regprocedure)
            FROM unnest(keys) WHERE kind <> 'adopted'
        ) changes(rel, num, change) GROUP BY rel ORDER BY 1;

    -- Step 4: drop the old sequences, or disown those that something else still uses.
    RETURN QUERY
        SELECT format(CASE WHEN other_user IS NULL THEN 'DROP SEQUENCE %s'
                           ELSE 'ALTER SEQUENCE %s OWNED BY NONE' END, seq)
        FROM snowflake_id_internal.key_sequences(keys) WHERE NOT is_identity ORDER BY 1;

    -- Step 5: restore the foreign keys with their comments, and then the views.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', conrelid::regclass, string_agg(
                   format('ADD CONSTRAINT %I %s', conname, pg_get_constraintdef(con)), ', ' ORDER BY con))
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con GROUP BY conrelid ORDER BY 1;
    RETURN QUERY
        SELECT format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, conrelid::regclass, description)
        FROM unnest(dropped_fkeys) con JOIN pg_constraint ON oid = con
        JOIN pg_description ON (objoid, classoid) = (con, 'pg_constraint'::regclass) ORDER BY 1;
    RETURN QUERY
        SELECT statement
        FROM unnest(views) WITH ORDINALITY AS v(rel, place),
             snowflake_id_internal.view_ddl(rel) WITH ORDINALITY AS ddl(statement, n)
        ORDER BY place, n;

    -- Step 6: make open connections forget the old types.
    RETURN QUERY SELECT snowflake_id_internal.recompile_ddl(columns, views);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_ddl(
    snowflake_id_internal.key[], snowflake_id_internal.key_column[], regclass[]) IS
    'the statements that widen some keys and move them to snowflake_next()';

-- From sql/install/76-adopt-locks.sql.

CREATE FUNCTION snowflake_id_internal.lock_statements(keys snowflake_id_internal.key[],
    OUT rels oid[], OUT statements text[])
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `changed` is the views to re-create, the keys' tables with their children, the tables to widen,
    -- and both ends of their foreign keys. The result has them in the order in which a query locks
    -- them: outer views first, then tables, then partitions.
    WITH job(columns) AS MATERIALIZED (
        SELECT snowflake_id_internal.distinct_columns(snowflake_id_internal.reached_columns(keys))
    ), changed(rel, place) AS (
        SELECT rel::oid, place
        FROM job, unnest(snowflake_id_internal.key_views(columns)) WITH ORDINALITY AS v(rel, place)
        UNION SELECT member::oid, 0 FROM unnest(keys), snowflake_id_internal.family(tbl) member
        UNION SELECT rel::oid, 0 FROM job, unnest(columns) WHERE narrow
        UNION SELECT unnest(ARRAY[conrelid, confrelid]), 0
              FROM job, unnest(columns), snowflake_id_internal.foreign_keys(rel, num) WHERE narrow
    )
    SELECT array_agg(rel), array_agg(statement) FROM (
        SELECT rel, CASE relkind
            -- LOCK on a view would lock every table under it too.
            WHEN 'v' THEN format('ALTER VIEW %s OWNER TO %s', rel::regclass, relowner::regrole)
            ELSE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', rel::regclass) END
        FROM changed JOIN pg_class ON oid = rel
        WHERE relkind IN ('r', 'p', 'v') AND pg_has_role(relowner, 'USAGE')
          AND has_schema_privilege(relnamespace, 'USAGE') AND NOT pg_is_other_temp_schema(relnamespace)
        ORDER BY place DESC, relispartition, rel
    ) locks(rel, statement)
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_statements(snowflake_id_internal.key[]) IS
    'the caller''s views and tables that an adoption changes, and a statement that locks each';

CREATE FUNCTION snowflake_id_internal.next_lock_order(rels oid[], turns integer[], stuck integer)
    RETURNS integer[] LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `awaited` is those of our relations that the holders of that lock are waiting for. They go
    -- last. If there are none, the relation whose lock timed out goes first.
    WITH locks AS MATERIALIZED (
        SELECT pid, relation, granted FROM pg_locks
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ), awaited AS (
        SELECT relation FROM locks
        WHERE NOT granted AND relation = ANY (rels)
          AND pid IN (SELECT pid FROM locks WHERE granted AND relation = rels[stuck])
    )
    SELECT array_agg(turn ORDER BY CASE WHEN EXISTS (TABLE awaited)
        THEN rels[turn] IN (TABLE awaited) ELSE turn <> stuck END, place)
    FROM unnest(turns) WITH ORDINALITY AS t(turn, place)
$$;
COMMENT ON FUNCTION snowflake_id_internal.next_lock_order(oid[], integer[], integer) IS
    'the order in which to take the locks next, after one of them timed out';

CREATE FUNCTION snowflake_id_internal.lock_all(keys snowflake_id_internal.key[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attempts CONSTANT integer := 50;
    own_timeout text := current_setting('lock_timeout');
    locks record := snowflake_id_internal.lock_statements(keys);
    turns integer[] := ARRAY(SELECT generate_subscripts(locks.rels, 1));
    turn integer;
    deadline timestamptz;
BEGIN
    FOR attempt IN 1..attempts LOOP
        deadline := NULL;
        -- An error in this block releases the locks that the attempt has taken.
        BEGIN
            FOREACH turn IN ARRAY turns LOOP
                IF deadline IS NOT NULL THEN
                    PERFORM set_config('lock_timeout', greatest(
                        1, ceil(extract(epoch FROM deadline - clock_timestamp()) * 1000))::text, true);
                END IF;
                BEGIN
                    EXECUTE locks.statements[turn];
                -- Here the other locks are still held, and their queues can be seen.
                EXCEPTION WHEN lock_not_available THEN
                    turns := snowflake_id_internal.next_lock_order(locks.rels, turns, turn);
                    RAISE;
                END;
                IF deadline IS NULL AND attempt < attempts THEN
                    deadline := clock_timestamp() + least(
                        attempt * interval '10 ms', current_setting('deadlock_timeout')::interval / 2);
                END IF;
            END LOOP;
            PERFORM set_config('lock_timeout', own_timeout, true);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            -- Without a deadline of ours, it was the caller's own lock_timeout that expired.
            IF deadline IS NULL THEN
                RAISE;
            END IF;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_all(snowflake_id_internal.key[]) IS
    'lock all that adopting some keys changes, backing off rather than deadlocking';

-- From sql/install/77-adopt.sql.

CREATE FUNCTION snowflake_id_internal.findings(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[],
    dry_run boolean, together boolean)
    RETURNS TABLE (key_table regclass, is_obstacle boolean, message text) LANGUAGE sql
    SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO' AS $$
    SELECT DISTINCT key_table, is_obstacle, problem || ', so ' || remedy FROM (
        SELECT true, * FROM snowflake_id_internal.key_obstacles(keys)
        UNION ALL SELECT true, * FROM snowflake_id_internal.column_obstacles(reach)
        UNION ALL SELECT true, * FROM snowflake_id_internal.view_obstacles(reach)
        UNION ALL SELECT false, * FROM snowflake_id_internal.column_risks(reach)
        UNION ALL SELECT false, * FROM snowflake_id_internal.code_risks(keys, reach)
        UNION ALL SELECT is_obstacle, key_table, problem, remedy
                  FROM snowflake_id_internal.value_findings(keys, reach, dry_run, together)
    ) found(is_obstacle, key_table, problem, remedy)
$$;
COMMENT ON FUNCTION snowflake_id_internal.findings(
    snowflake_id_internal.key[], snowflake_id_internal.reached_column[], boolean, boolean) IS
    'all obstacles and risks of adopting some keys, each as a sentence';

CREATE FUNCTION snowflake_id_internal.adopt(
    keys snowflake_id_internal.key[], subject text, dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO' AS $$
DECLARE
    reach snowflake_id_internal.reached_column[];
    columns snowflake_id_internal.key_column[];
    risks text[];
    risk text;
    listed text;
    statements text[];
    statement text;
BEGIN
    -- Step 1: take the locks. Then read the keys again, since another adoption may have come first.
    IF NOT dry_run THEN
        PERFORM snowflake_id_internal.require_read_committed('adopt ' || subject);
        PERFORM snowflake_id_internal.lock_all(keys);

        SELECT string_agg(format('%s.%I', was.tbl, was.col), ', ')
                   FILTER (WHERE (now.kind IN (was.kind, 'adopted')) IS NOT TRUE),
               snowflake_id_internal.unfinished_keys(array_agg(now))
        INTO listed, keys FROM unnest(keys) was, snowflake_id_internal.key_of(was.tbl, was.col) now;
        IF listed IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('could not adopt %s: %s changed meanwhile', subject, listed),
                HINT = 'Nothing was changed. Try again.';
        ELSIF cardinality(keys) = 0 THEN
            RETURN;
        END IF;
    END IF;
    reach := snowflake_id_internal.reached_columns(keys);
    columns := snowflake_id_internal.distinct_columns(reach);

    -- Step 2: warn of each risk, and refuse if there is any obstacle.
    SELECT array_agg(DISTINCT message ORDER BY message) FILTER (WHERE NOT is_obstacle),
           string_agg(DISTINCT message, '; ' ORDER BY message) FILTER (WHERE is_obstacle)
    INTO risks, listed FROM snowflake_id_internal.findings(keys, reach, dry_run, together => true);
    FOREACH risk IN ARRAY coalesce(risks, '{}') LOOP
        RAISE WARNING '%', risk;
    END LOOP;
    IF listed IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt %s: %s', subject, listed),
            HINT = 'Nothing was changed. snowflake_survey lists the obstacles table by table.';
    END IF;

    -- Step 3: say what widening will affect.
    SELECT string_agg(format('%I on %s', label, rel), ', ' ORDER BY rel::text, label) INTO listed
    FROM snowflake_id_internal.key_triggers(columns);
    IF listed IS NOT NULL THEN
        RAISE NOTICE 'these triggers are on widened tables: %', listed
            USING HINT = 'Check that their functions put no key into an integer variable or column.';
    END IF;
    SELECT string_agg(DISTINCT rel::text, ', ') INTO listed
    FROM unnest(columns) JOIN pg_class ON oid = rel WHERE narrow AND relkind = 'r';
    IF listed IS NOT NULL THEN
        RAISE NOTICE 'these tables will be rewritten under an exclusive lock: %', listed;
    END IF;

    -- Step 4: write the DDL, and run it.
    statements := ARRAY(
        SELECT snowflake_id_internal.adopt_ddl(keys, columns, snowflake_id_internal.key_views(columns)));
    IF NOT dry_run THEN
        BEGIN
            FOREACH statement IN ARRAY statements LOOP
                EXECUTE statement;
            END LOOP;
        -- The catalog does not show that a view or index calls a function that takes no bigint.
        EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
            RAISE USING ERRCODE = SQLSTATE,
                MESSAGE = format('cannot adopt %s: %s failed: %s',
                                 subject, split_part(statement, chr(10), 1), SQLERRM),
                HINT = 'Nothing was changed. Make it work with a bigint, and try again.';
        END;
    END IF;
    RETURN QUERY SELECT unnest(statements) || ';';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt(snowflake_id_internal.key[], text, boolean) IS
    'lock, check and move some keys, and return the DDL';

CREATE FUNCTION snowflake_id_internal.adopt_primary_keys(tbls regclass[], subject text, dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    candidate record;
    keys snowflake_id_internal.key[];
BEGIN
    FOR candidate IN SELECT * FROM snowflake_id_internal.table_keys(tbls) LOOP
        IF candidate.why_left IS NULL THEN
            keys := keys || candidate.key;
        ELSE
            RAISE NOTICE 'leaving table %: %', candidate.rel, candidate.why_left;
        END IF;
    END LOOP;
    IF keys IS NOT NULL THEN
        RETURN QUERY SELECT snowflake_id_internal.adopt(keys, subject, dry_run);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_primary_keys(regclass[], text, boolean) IS
    'adopt the serial and identity primary keys of some tables, and name each table that is left';

CREATE OR REPLACE FUNCTION snowflake_adopt(tbl regclass, col name DEFAULT NULL, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    key snowflake_id_internal.key;
    subject text;
BEGIN
    IF tbl IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl and dry_run cannot be NULL';
    END IF;
    PERFORM snowflake_id_internal.require_own_table(tbl);
    key := snowflake_id_internal.key_of(tbl, snowflake_id_internal.key_name(tbl, col));
    subject := format('column %I of table %s', key.col, tbl);

    IF cardinality(snowflake_id_internal.unfinished_keys(ARRAY[key])) = 0 THEN
        RETURN;
    ELSIF key.kind = 'inherited' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = subject || ' is inherited', HINT = 'Adopt it in the topmost parent table.';
    ELSIF key.kind = 'other' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = subject || ' is neither serial nor identity, nor an integer that a function fills';
    END IF;
    RETURN QUERY SELECT snowflake_id_internal.adopt(ARRAY[key], subject, dry_run);
END
$$;
COMMENT ON FUNCTION snowflake_adopt(regclass, name, boolean) IS
    'move a column from a sequence or another generator to snowflake_next(), and return the DDL';

CREATE FUNCTION snowflake_adopt_tables(tbls regclass[], dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    not_a_table regclass;
BEGIN
    IF dry_run IS NULL OR EXISTS (SELECT FROM unnest(tbls) rel WHERE rel IS NULL) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'dry_run and the elements of tbls cannot be NULL';
    END IF;
    SELECT rel INTO not_a_table FROM unnest(tbls) rel
    WHERE (SELECT relkind IN ('r', 'p', 'f') FROM pg_class WHERE oid = rel) IS NOT TRUE LIMIT 1;
    IF FOUND THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', not_a_table);
    END IF;
    RETURN QUERY SELECT snowflake_id_internal.adopt_primary_keys(tbls, 'these tables', dry_run);
END
$$;
COMMENT ON FUNCTION snowflake_adopt_tables(regclass[], boolean) IS
    'move the serial or identity primary keys of some tables to snowflake_next(), and return the DDL';

CREATE OR REPLACE FUNCTION snowflake_adopt_schema(schema regnamespace, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
BEGIN
    IF schema IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'schema and dry_run cannot be NULL';
    END IF;
    RETURN QUERY SELECT snowflake_id_internal.adopt_primary_keys(
        snowflake_id_internal.schema_tables(schema), format('schema %s', schema), dry_run);
END
$$;
COMMENT ON FUNCTION snowflake_adopt_schema(regnamespace, boolean) IS
    'move every serial or identity primary key of a schema to snowflake_next(), and return the DDL';

-- From sql/install/78-survey.sql.

CREATE FUNCTION snowflake_survey(schema regnamespace)
    RETURNS TABLE (tbl regclass, col name, ready boolean, obstacles text[], risks text[])
    LANGUAGE sql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
    -- The schema's tables without partitions, each with its key or the reason to leave it.
    WITH tables AS MATERIALIZED (
        SELECT * FROM snowflake_id_internal.table_keys(ARRAY(
            SELECT rel FROM unnest(snowflake_id_internal.schema_tables(schema)) rel
            WHERE (SELECT NOT relispartition FROM pg_class WHERE oid = rel))) WITH ORDINALITY
    ),
    -- The findings for each key that would move. The row without a table has those for all keys.
    by_table AS MATERIALIZED (
        SELECT key_table,
               array_agg(message ORDER BY message) FILTER (WHERE is_obstacle) AS obstacles,
               array_agg(message ORDER BY message) FILTER (WHERE NOT is_obstacle) AS risks
        FROM (SELECT array_agg(key) FROM tables WHERE why_left IS NULL HAVING count(*) > 0) moving(keys),
        snowflake_id_internal.findings(keys, snowflake_id_internal.reached_columns(keys),
                                       dry_run => true, together => false)
        GROUP BY key_table
    )
    SELECT tbl, col, obstacles = '{}' AND risks = '{}', obstacles, risks FROM (
        SELECT ordinality, rel, (key).col, coalesce(obstacles, '{}'),
               coalesce(risks || (SELECT risks FROM by_table WHERE key_table IS NULL), '{}')
        FROM tables LEFT JOIN by_table ON key_table = rel WHERE why_left IS NULL
        UNION ALL
        SELECT ordinality, rel, NULL,
               ARRAY[format('adoption leaves table %s because %s, so %s', rel, why_left, remedy)], '{}'
        FROM tables WHERE why_left IS NOT NULL
    ) survey(place, tbl, col, obstacles, risks)
    ORDER BY place
$$;
COMMENT ON FUNCTION snowflake_survey(regnamespace) IS
    'each table of a schema, with what stops its key from moving and what may break afterwards';

-- From sql/install/80-partitions.sql.

CREATE FUNCTION snowflake_id_internal.period_at(at timestamptz, period text) RETURNS tstzrange
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- List the starts of the nearby periods, and return the range between the two that enclose `at`.
    -- Three periods each way leave room for those that a change of the clock skips or repeats.
    RETURN (
        SELECT tstzrange(max(start) FILTER (WHERE start <= at), min(start) FILTER (WHERE start > at))
        FROM generate_series(-3, 3) n,
        LATERAL (SELECT date_trunc(period, at::timestamp) + n * ('1 ' || period)::interval) w(wall),
        -- A wall-clock time that occurs twice has two timestamps, and a cast gives the second. `early` is
        -- the first: it uses the UTC offset that applied a day before. Otherwise the two are equal.
        LATERAL (SELECT (wall - interval '1 day')::timestamptz + interval '24 hours') e(early),
        LATERAL (VALUES
            (early, early::timestamp = wall),
            (wall::timestamptz, early::timestamp <> wall OR period = 'hour')
        ) s(start, starts_period)
        WHERE starts_period);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.period_at(timestamptz, text) IS
    'the hour, day, week, month or year around a time, in the session''s time zone';

COMMENT ON FUNCTION snowflake_id_internal.id_from(timestamptz) IS
    'the lowest ID that decodes to a time or later; past the layout''s end, the highest ID plus one';

COMMENT ON FUNCTION snowflake_id_internal.partition_key(regclass) IS
    'the ID column by which a table is range-partitioned, or an error';

CREATE FUNCTION snowflake_id_internal.partitions(tbl regclass)
    RETURNS TABLE (rel regclass, ids numrange, is_foreign boolean, detaching boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Read each partition's range from the text of its bound. MINVALUE and MAXVALUE become NULL.
    SELECT oid::regclass, numrange(bound[1]::numeric, bound[2]::numeric), relkind = 'f',
           inhdetachpending
    FROM pg_inherits JOIN pg_class ON oid = inhrelid,
    -- Passing no relation to pg_get_expr avoids a lock on each partition.
    regexp_match(pg_get_expr(relpartbound, 0::oid),
        'FROM [(](?:MINVALUE|''?(-?[0-9]+)''?)[)] TO [(](?:MAXVALUE|''?(-?[0-9]+)''?)[)]$') bound
    WHERE inhparent = tbl AND bound IS NOT NULL
$$;
COMMENT ON FUNCTION snowflake_id_internal.partitions(regclass) IS
    'the partitions of a table except the default one, each with its range of IDs';

CREATE FUNCTION snowflake_id_internal.missing_partitions(
    tbl regclass, period text, ahead integer, since timestamptz, expired_below numeric)
    RETURNS numrange[] STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- This many new partitions, each with a primary key, fit into a lock table of the default size.
    max_partitions CONSTANT integer := 1200;
    ending timestamptz := now();
    gap numrange;
    gap_starts_at timestamptz;
    period_ends_at timestamptz;
    part numrange;
    parts numrange[] := '{}';
BEGIN
    IF ahead > max_partitions THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('ahead is %s, but one call creates at most %s partitions',
                             ahead, max_partitions);
    END IF;

    -- Step 1: find the end of the last period that is wanted.
    FOR n IN 0..ahead LOOP
        ending := upper(snowflake_id_internal.period_at(ending, period));
    END LOOP;
    IF since >= ending THEN
        RETURN parts;
    END IF;

    -- Step 2: subtract the existing partitions from the IDs of the wanted periods, which leaves gaps.
    FOR gap IN
        SELECT unnest(nummultirange(numrange(
                   snowflake_id_internal.id_from(lower(snowflake_id_internal.period_at(since, period))),
                   snowflake_id_internal.id_from(ending))) - coalesce(range_agg(ids), '{}'))
        FROM snowflake_id_internal.partitions(tbl)
    LOOP
        -- Step 3: cut each gap where a period ends.
        WHILE NOT isempty(gap) LOOP
            gap_starts_at := @extschema@.snowflake_time(lower(gap)::bigint);
            period_ends_at := upper(snowflake_id_internal.period_at(gap_starts_at, period));
            part := gap * numrange(NULL, snowflake_id_internal.id_from(period_ends_at));
            gap := gap - part;
            CONTINUE WHEN upper(part) <= expired_below;
            parts := parts || part;
            IF cardinality(parts) > max_partitions THEN
                RAISE program_limit_exceeded USING
                    MESSAGE = format('table %s lacks more than the %s partitions that one call creates',
                                     tbl, max_partitions),
                    HINT = 'Nothing was changed. Use a longer period or a lower ahead, or move since '
                           'back in steps.';
            END IF;
        END LOOP;
    END LOOP;
    RETURN parts;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.missing_partitions(
    regclass, text, integer, timestamptz, numeric) IS
    'the ranges of IDs that have no partition and have not expired, none longer than one period';

CREATE FUNCTION snowflake_id_internal.create_partitions_ddl(tbl regclass, period text, parts numrange[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parent pg_class := (SELECT c FROM pg_class c WHERE oid = tbl);
    schema_oid oid := parent.relnamespace;
    part numrange;
    stem text;
    suffix text;
    label name;
    taken name[] := '{}';
BEGIN
    FOREACH part IN ARRAY parts LOOP
        -- Name the partition after its period, and add _2, _3 and so on until the name is free.
        FOR n IN 1..2147483647 LOOP
            suffix := to_char(@extschema@.snowflake_time(lower(part)::bigint), CASE period
                WHEN 'hour' THEN '_YYYY_MM_DD_HH24' WHEN 'day' THEN '_YYYY_MM_DD'
                WHEN 'week' THEN '_IYYY_"w"IW' WHEN 'month' THEN '_YYYY_MM' ELSE '_YYYY' END)
                || CASE n WHEN 1 THEN '' ELSE '_' || n::text END;
            -- Shorten the table's name to fit, leaving one byte for the name of the row's array type.
            stem := parent.relname;
            WHILE octet_length(stem || suffix) > 62 LOOP
                stem := left(stem, -1);
            END LOOP;
            label := stem || suffix;
            EXIT WHEN label <> ALL (taken)
                AND NOT EXISTS (SELECT FROM pg_class WHERE (relname, relnamespace) = (label, schema_oid))
                AND NOT EXISTS (SELECT FROM pg_type WHERE (typname, typnamespace) = (label, schema_oid));
        END LOOP;
        taken := taken || label;

        RETURN NEXT format('CREATE TABLE %s.%I PARTITION OF %s FOR VALUES FROM (%L) TO (%s)',
            schema_oid::regnamespace, label, tbl, lower(part),
            CASE WHEN upper(part) > 9223372036854775807 THEN 'MAXVALUE' ELSE format('%L', upper(part)) END);
        -- Give the partition to the table's owner, who could not drop it otherwise. PostgreSQL allows that
        -- only if the owner may create tables in the schema, or the caller is a superuser.
        IF pg_get_userbyid(parent.relowner) <> current_user AND (
            has_schema_privilege(parent.relowner, schema_oid, 'CREATE')
            OR (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
        ) THEN
            RETURN NEXT format('ALTER TABLE %s.%I OWNER TO %s',
                               schema_oid::regnamespace, label, parent.relowner::regrole);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.create_partitions_ddl(regclass, text, numrange[]) IS
    'the statements that create partitions for ranges of IDs, under names that are free';

CREATE FUNCTION snowflake_id_internal.drop_partitions_ddl(tbl regclass, expired_below numeric)
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- One or two statements for each expired partition, oldest first.
    SELECT statement
    FROM snowflake_id_internal.partitions(tbl), LATERAL (VALUES
        -- If a foreign key references the table, a partition must be detached before it can be
        -- dropped. DETACH checks that no row refers to the partition.
        (1, CASE WHEN EXISTS (SELECT FROM pg_constraint WHERE confrelid = tbl)
            THEN format('ALTER TABLE %s DETACH PARTITION %s', tbl, rel) END),
        (2, format('DROP %sTABLE %s', CASE WHEN is_foreign THEN 'FOREIGN ' END, rel))
    ) steps(n, statement)
    WHERE upper(ids) <= expired_below AND NOT detaching AND statement IS NOT NULL
      -- Small keys, such as a serial column gave before adoption, decode to the layout's first day,
      -- whatever their age. So a partition that reaches into that day, or starts at MINVALUE, is never
      -- dropped.
      AND lower(ids) >= (SELECT snowflake_id_internal.id_from(
          @extschema@.snowflake_time(0::bigint) + interval '24 hours'))
    ORDER BY ids, n
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_partitions_ddl(regclass, numeric) IS
    'the statements that drop the partitions whose IDs lie below a number and after the layout''s first day';

CREATE FUNCTION snowflake_id_internal.require_clear_default(tbl regclass, col name, parts numrange[])
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    default_partition regclass := (
        SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = tbl);
    wanted nummultirange := (SELECT range_agg(part) FROM unnest(parts) part);
    misplaced_id bigint;
BEGIN
    -- If we cannot read the rows as their owner, they are left to PostgreSQL's own check.
    IF wanted IS NULL OR snowflake_id_internal.can_read_as_owner(default_partition) IS NOT TRUE THEN
        RETURN;
    END IF;
    -- The first condition adds nothing to the second, but can use an index.
    BEGIN
        misplaced_id := snowflake_id_internal.query_as_owner(default_partition, format(
            'SELECT %1$I::bigint FROM %2$s
             WHERE %1$I::bigint >= %3$L AND %1$I::bigint::numeric <@ %4$L::nummultirange LIMIT 1',
            col, default_partition, lower(wanted), wanted));
    EXCEPTION WHEN insufficient_privilege THEN
        RETURN;
    END;
    IF misplaced_id IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('default partition %s has rows that belong in a new partition of %s',
                             default_partition, tbl),
            DETAIL = format('One has ID %s, from %s.',
                            misplaced_id, @extschema@.snowflake_time(misplaced_id)),
            HINT = 'Nothing was changed. In one transaction, take those rows out, call this again, '
                   'and insert them.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_clear_default(regclass, name, numrange[]) IS
    'fail if the default partition has a row in any of the given ranges of IDs';

CREATE FUNCTION snowflake_id_internal.kept_since(keep interval) RETURNS timestamptz
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- No layout starts this long ago, and a timestamp cannot go back much further.
    forever CONSTANT interval := '5000 years';
BEGIN
    IF keep IS NULL OR keep >= forever THEN
        RETURN '-infinity';
    -- The sign of an interval such as '1 month -30 days' depends on the date that it is applied to.
    ELSIF keep <= -forever OR now() - keep > now() THEN
        RAISE invalid_parameter_value USING MESSAGE = 'keep cannot be negative';
    END IF;
    RETURN now() - keep;
-- A short interval can consist of huge parts with opposite signs.
EXCEPTION WHEN datetime_field_overflow THEN
    RAISE invalid_parameter_value USING MESSAGE = format('keep is out of range: %s', keep),
        HINT = 'Write it in one unit, such as days.';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.kept_since(interval) IS
    'now() - keep, or -infinity to keep everything; an error if keep is negative';

CREATE OR REPLACE FUNCTION snowflake_maintain_partitions(
    tbl regclass, period text, ahead integer DEFAULT 3, keep interval DEFAULT NULL,
    since timestamptz DEFAULT NULL, time_zone text DEFAULT 'UTC', dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET jit = off AS $$
DECLARE
    blank CONSTANT text := ' ' || chr(9) || chr(10) || chr(13);
    col name;
    oldest_kept timestamptz;
    expired_below numeric;
    parts numrange[];
    statement text;
BEGIN
    -- Step 1: check the arguments.
    IF num_nulls(tbl, period, ahead, time_zone, dry_run) > 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'tbl, period, ahead, time_zone and dry_run cannot be NULL';
    END IF;
    BEGIN
        PERFORM set_config('TimeZone', btrim(time_zone, blank), true);
    EXCEPTION WHEN data_exception THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('unknown time_zone "%s"', left(time_zone, 40)),
            HINT = 'Use a value that the setting TimeZone accepts, such as Europe/Berlin.';
    END;
    period := lower(btrim(period, blank) COLLATE "C");
    IF period NOT IN ('hour', 'day', 'week', 'month', 'year') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown period "%s"', left(period, 40)),
            HINT = 'Use hour, day, week, month or year.';
    ELSIF ahead < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ahead cannot be negative';
    END IF;
    oldest_kept := snowflake_id_internal.kept_since(keep);
    PERFORM snowflake_id_internal.require_own_table(tbl);
    col := snowflake_id_internal.partition_key(tbl);

    -- Step 2: block a second call and other changes to the partitions. This lock blocks no reader or
    -- writer. The DDL of step 4 does, but only if there is a partition to create or drop.
    IF NOT dry_run THEN
        PERFORM snowflake_id_internal.require_read_committed('maintain partitions');
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', tbl);
    END IF;

    -- Step 3: work out which partitions are missing.
    expired_below := @extschema@.snowflake_min(oldest_kept);
    since := greatest(coalesce(since, now()), oldest_kept, @extschema@.snowflake_time(0::bigint));
    parts := snowflake_id_internal.missing_partitions(tbl, period, ahead, since, expired_below);
    PERFORM snowflake_id_internal.require_clear_default(tbl, col, parts);

    -- Step 4: create those, and drop the expired ones.
    FOREACH statement IN ARRAY ARRAY(SELECT snowflake_id_internal.create_partitions_ddl(tbl, period, parts))
                            || ARRAY(SELECT snowflake_id_internal.drop_partitions_ddl(tbl, expired_below))
    LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT statement || ';';
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_maintain_partitions(
    regclass, text, integer, interval, timestamptz, text, boolean) IS
    'create the coming partitions of a table partitioned by ID, drop expired ones, and return the DDL';

-- From sql/install/90-grants.sql.

GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_id_internal TO PUBLIC;
