
-- The risks that the code in the database shows. A table is ready only if no code can compute with its key, so this
-- names such code for a person to read, and does not judge it.
--
-- Each function for a kind of code returns objects as pg_depend identifies them. The entry point is code_risks, at
-- the end, which calls them all and writes the sentences.

-- `labels` is the columns of a table that hold the key. It is NULL for a view or a sequence.
CREATE TYPE snowflake_id_internal.key_relation AS (key_table regclass, rel regclass, labels name[]);
COMMENT ON TYPE snowflake_id_internal.key_relation IS
    'a table, view or sequence from which code can get a table''s key';
GRANT USAGE ON TYPE snowflake_id_internal.key_relation TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.relations_with_key(reach snowflake_id_internal.reached_column[])
    RETURNS snowflake_id_internal.key_relation[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH RECURSIVE relations(key_table, rel, labels) AS (
        SELECT key_table, rel, array_agg(label) FROM unnest(reach) GROUP BY key_table, rel
        UNION
        SELECT key_table, view_rule.rel, NULL
        FROM relations, users_of(relations.rel, NULL), LATERAL (
            SELECT ev_class::regclass FROM pg_rewrite WHERE oid = objid AND rulename = '_RETURN' OFFSET 0
        ) view_rule(rel)
        WHERE classid = 'pg_rewrite'::regclass
    )
    SELECT ARRAY(SELECT relations::key_relation FROM relations)
$$;
COMMENT ON FUNCTION snowflake_id_internal.relations_with_key IS
    'the tables that hold some keys, and the views and materialized views over them';

CREATE FUNCTION snowflake_id_internal.sequences_of(tbl regclass, col name) RETURNS SETOF regclass
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    num smallint := (SELECT attnum FROM pg_attribute WHERE attrelid = tbl AND attname = col);
    its_default oid := (SELECT oid FROM pg_attrdef WHERE adrelid = tbl AND adnum = num);
BEGIN
    RETURN QUERY
        WITH related(rel) AS (
            SELECT objid FROM pg_depend
            WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, tbl::oid, num)
              AND classid = 'pg_class'::regclass
            UNION
            SELECT refobjid FROM pg_depend
            WHERE (classid, objid) = ('pg_attrdef'::regclass, its_default) AND refclassid = 'pg_class'::regclass
        )
        SELECT rel::regclass FROM related WHERE (SELECT true FROM pg_sequence WHERE seqrelid = rel);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.sequences_of IS 'the sequences that a column owns, or that its default names';

CREATE FUNCTION snowflake_id_internal.computing_functions(relations snowflake_id_internal.key_relation[])
    RETURNS TABLE (key_table regclass, classid oid, objid oid)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    SELECT key_table, 'pg_proc'::regclass::oid, func
    FROM unnest(relations) JOIN functions_naming(ARRAY(SELECT rel FROM unnest(relations))) USING (rel)
$$;
COMMENT ON FUNCTION snowflake_id_internal.computing_functions IS
    'the functions that name one of some relations, and so can compute with a key';

-- See src/adoption/key_flow.rs. `rel` is the table of an expression that is not a query.
CREATE FUNCTION snowflake_id_internal.computes_with(tree pg_node_tree, rel oid, key_rels oid[], key_nums smallint[])
    RETURNS boolean STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'computes_with_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.computes_with IS
    'whether a stored tree does more with some columns than pass them on, count them or compare them';

-- `rel` is the relation that the object belongs to. Lower OIDs than 16384 are PostgreSQL's own.
CREATE FUNCTION snowflake_id_internal.stored_trees() RETURNS TABLE (classid oid, objid oid, rel oid, tree pg_node_tree)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT * FROM (
        SELECT tableoid, oid, ev_class, ev_action FROM pg_rewrite
        UNION ALL SELECT tableoid, oid, ev_class, ev_qual FROM pg_rewrite
        UNION ALL SELECT tableoid, oid, polrelid, polqual FROM pg_policy
        UNION ALL SELECT tableoid, oid, polrelid, polwithcheck FROM pg_policy
        UNION ALL SELECT 'pg_class'::regclass, indexrelid, indrelid, indexprs FROM pg_index
        UNION ALL SELECT 'pg_class'::regclass, indexrelid, indrelid, indpred FROM pg_index
        UNION ALL SELECT tableoid, oid, adrelid, adbin FROM pg_attrdef
        UNION ALL SELECT tableoid, oid, tgrelid, tgqual FROM pg_trigger
    ) trees(classid, objid, rel, tree)
    WHERE objid >= 16384 AND tree IS NOT NULL
$$;
COMMENT ON FUNCTION snowflake_id_internal.stored_trees IS
    'the queries and expressions that the catalog stores in parsed form';

CREATE FUNCTION snowflake_id_internal.computing_trees(
    relations snowflake_id_internal.key_relation[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, classid oid, objid oid)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    WITH dependents AS MATERIALIZED (
        SELECT DISTINCT key_table, classid, objid FROM unnest(relations), users_of(rel, NULL)
    ), key_columns AS (
        SELECT key_table, array_agg(rel::oid) AS key_rels, array_agg(num) AS key_nums
        FROM unnest(reach) GROUP BY key_table
    )
    SELECT key_table, classid, objid
    FROM dependents JOIN stored_trees() USING (classid, objid) JOIN key_columns USING (key_table)
    WHERE computes_with(tree, rel, key_rels, key_nums)
      -- The index of a partitioned table stands for those of its partitions.
      AND NOT (classid = 'pg_class'::regclass AND (SELECT relispartition FROM pg_class WHERE oid = objid))
$$;
COMMENT ON FUNCTION snowflake_id_internal.computing_trees IS
    'the views, rules, policies, indexes, defaults and conditions of triggers that compute with some keys';

CREATE FUNCTION snowflake_id_internal.trigger_text(trig pg_trigger) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    body text := (SELECT lower(prosrc COLLATE "C") FROM pg_proc WHERE oid = trig.tgfoid);
    arguments text := replace(encode(trig.tgargs, 'escape'), $re$\000$re$, ' ');
BEGIN
    -- A comment is removed only if no quote comes before it on its line, and so it is surely one.
    body := regexp_replace(body, $re$^([^'"$-]*)--.*$re$, $re$\1$re$, 'gn');
    body := regexp_replace(body, $re$\mreturn\s+(new|old|coalesce\s*\(\s*(new|old)\s*,\s*(new|old)\s*\))\s*;$re$,
                           ';', 'g');
    RETURN body || ' ' || arguments;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_text IS
    'the body and arguments of a trigger, without comments and the statements that return its row';

-- `labels` is the columns that hold the key, or NULL if the trigger is on a view.
CREATE FUNCTION snowflake_id_internal.trigger_sees_key(trig pg_trigger, labels name[]) RETURNS boolean
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    code text := trigger_text(trig);
    has_transition_table boolean := num_nonnulls(trig.tgoldtable, trig.tgnewtable) > 0;
    uses_whole_row boolean := code ~ $re$\m(new|old)\M(?!\s*\.\s*[\w"])$re$;
    reads_sequence boolean := code ~ $re$\m(currval|lastval)\M$re$;
BEGIN
    IF labels IS NULL OR has_transition_table OR uses_whole_row OR reads_sequence THEN
        RETURN true;
    END IF;
    -- The code has every word of a column's name.
    RETURN EXISTS (
        SELECT FROM unnest(labels) label
        WHERE ARRAY(SELECT word FROM words(label)) <@ ARRAY(SELECT word FROM words(code)));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_sees_key IS
    'whether a trigger''s function can get at the key of the row that fires it';

CREATE FUNCTION snowflake_id_internal.computing_triggers(relations snowflake_id_internal.key_relation[])
    RETURNS TABLE (key_table regclass, classid oid, objid oid)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, 'pg_trigger'::regclass::oid, (trig).oid
    FROM unnest(relations), LATERAL (
        SELECT t FROM pg_trigger t
        WHERE tgrelid = rel AND NOT tgisinternal AND tgparentid = 0 AND NOT starts_with(tgname, '~snowflake_')
        OFFSET 0
    ) triggers(trig)
    WHERE trigger_sees_key(trig, labels)
$$;
COMMENT ON FUNCTION snowflake_id_internal.computing_triggers IS
    'the triggers on some relations that can compute with a key';

CREATE FUNCTION snowflake_id_internal.foreign_key_defaults(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, classid oid, objid oid)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, d.tableoid, d.oid
    FROM unnest(reach) JOIN pg_attrdef d ON (adrelid, adnum) = (rel::oid, num)
    WHERE NOT inherited AND (rel, label) NOT IN (SELECT tbl, col FROM unnest(keys))
$$;
COMMENT ON FUNCTION snowflake_id_internal.foreign_key_defaults IS
    'the defaults of the columns that refer to some keys, which have to compute a key';

CREATE FUNCTION snowflake_id_internal.sequence_readers(sequences snowflake_id_internal.key_relation[])
    RETURNS TABLE (key_table regclass, classid oid, objid oid)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, classid, objid FROM unnest(sequences), users_of(rel, NULL)
    WHERE deptype = 'n' AND NOT EXISTS (
        -- A default that only takes numbers from the sequence goes on working.
        SELECT FROM pg_attrdef d
        WHERE (d.tableoid, d.oid) = (classid, objid)
          AND strpos(adbin::text, format(':funcid %s ', 'currval(regclass)'::regprocedure::oid)) = 0
        OFFSET 0)
$$;
COMMENT ON FUNCTION snowflake_id_internal.sequence_readers IS 'the objects that may read a key from its sequence';

CREATE FUNCTION snowflake_id_internal.kind_of_code(classid oid) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT CASE classid::regclass
        WHEN 'pg_proc'::regclass THEN 'functions'
        WHEN 'pg_trigger'::regclass THEN 'triggers'
        WHEN 'pg_rewrite'::regclass THEN 'views or rules'
        WHEN 'pg_policy'::regclass THEN 'policies'
        WHEN 'pg_attrdef'::regclass THEN 'defaults or generated columns'
        WHEN 'pg_class'::regclass THEN 'indexes'
        ELSE 'objects' END
$$;
COMMENT ON FUNCTION snowflake_id_internal.kind_of_code IS 'what a risk calls the objects of a catalog';

CREATE FUNCTION snowflake_id_internal.code_risks(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
#variable_conflict use_column
DECLARE
    most_listed constant integer := 20;
    relations key_relation[] := relations_with_key(reach);
    sequences key_relation[] := ARRAY(
        SELECT (tbl, seq, NULL)::key_relation FROM unnest(keys), sequences_of(tbl, col) seq WHERE kind <> 'adopted');
BEGIN
    RETURN QUERY
        WITH objects(key_table, classid, objid) AS (
            SELECT * FROM computing_functions(relations || sequences)
            UNION SELECT * FROM computing_trees(relations, reach)
            UNION SELECT * FROM computing_triggers(relations)
            UNION SELECT * FROM foreign_key_defaults(keys, reach)
            UNION SELECT * FROM sequence_readers(sequences)
        ), numbered AS (
            SELECT *, row_number() OVER (PARTITION BY key_table, kind ORDER BY objid) AS n
            FROM (SELECT *, kind_of_code(classid) AS kind FROM objects) with_kind
        ), lists AS (
            SELECT key_table, kind, count(*) - most_listed AS unlisted,
                   string_agg(describe(classid, objid, 0), ', ' ORDER BY n) FILTER (WHERE n <= most_listed) AS listed
            FROM numbered GROUP BY key_table, kind
        )
        SELECT key_table,
               format('these %s may compute with the key of %s: %s%s', kind, key_table, listed,
                      CASE WHEN unlisted > 0 THEN format(' and %s more', unlisted) END),
               'check that each works with a number of 19 digits'
        FROM lists;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.code_risks IS
    'the code that can compute with some keys, as one risk for each table and kind of object';
