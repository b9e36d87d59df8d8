
-- The risks that the code in the database shows. A table is ready only if no code can compute with its
-- key, so this names such code for a person to read, and does not judge it. The entry point is
-- code_risks, at the end. Nothing here opens a table, so another session's DDL cannot get in its way.

CREATE FUNCTION snowflake_id_internal.words(code text) RETURNS TABLE (qualifier text, word text)
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT DISTINCT parts[n - 1], parts[n] FROM (
        SELECT DISTINCT string_to_table(regexp_replace(regexp_replace(lower(code COLLATE "C"), '"?[.]"?', '.', 'g'),
                                                       '[[:space:]!-,/:-@[-^`{-~-]+', ' ', 'g'), ' ')
    ) names(dotted), string_to_array(dotted, '.') parts, generate_subscripts(parts, 1) n
$$;
COMMENT ON FUNCTION snowflake_id_internal.words(text) IS
    'the words of a text in lower case, strings and comments included, each with any word before its dot';

CREATE FUNCTION snowflake_id_internal.functions_naming(rels regclass[]) RETURNS TABLE (rel regclass, func oid)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH names AS MATERIALIZED (
        SELECT c.oid::regclass AS rel, reltype, lower(nspname) AS schema_name, lower(relname) AS label,
               (SELECT word FROM snowflake_id_internal.words(relname) ORDER BY length(word) DESC LIMIT 1)
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid IN (SELECT unnest(rels)::oid)
    ), mentions AS MATERIALIZED (
        SELECT f.oid, w.*, qualifier IN (SELECT lower(nspname) FROM pg_namespace) AS has_schema
        FROM pg_proc f, snowflake_id_internal.words(prosrc) w
        -- Lower OIDs are PostgreSQL's own.
        WHERE f.oid >= 16384 AND probin IS NULL AND NOT pg_is_other_temp_schema(pronamespace)
          AND f.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND deptype = 'e')
          AND (word IN (SELECT word FROM names)) IS TRUE
    )
    SELECT rel, m.oid FROM mentions m JOIN names USING (word)
    WHERE (has_schema AND right(schema_name, length(qualifier)) <> qualifier) IS NOT TRUE AND (word = label
        OR (SELECT strpos(replace(lower(prosrc COLLATE "C"), '""', '"'), label) > 0 FROM pg_proc WHERE oid = m.oid))
    -- The catalog knows what an SQL-standard body reads, and whose rows a function takes or returns.
    UNION
    SELECT rel, objid FROM names, LATERAL (
        SELECT objid FROM pg_depend WHERE classid = 'pg_proc'::regclass AND (refclassid, refobjid) IN (
            ('pg_class'::regclass, rel::oid), ('pg_type'::regclass, reltype),
            ('pg_type'::regclass, (SELECT typarray FROM pg_type WHERE oid = reltype))) OFFSET 0) d
$$;
COMMENT ON FUNCTION snowflake_id_internal.functions_naming(regclass[]) IS 'the functions that name each of some relations';

CREATE FUNCTION snowflake_id_internal.trigger_text(trig pg_trigger) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- A comment is removed only if no quote comes before it on its line, and so it is surely one.
    SELECT regexp_replace(regexp_replace(lower(prosrc COLLATE "C"), $re$^([^'"$-]*)--.*$re$, $re$\1$re$, 'gn'),
               $re$\mreturn\s+(new|old|coalesce\s*\(\s*(new|old)\s*,\s*(new|old)\s*\))\s*;$re$, ';', 'g')
           || ' ' || replace(encode(trig.tgargs, 'escape'), $re$\000$re$, ' ')
    FROM pg_proc WHERE oid = trig.tgfoid
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_text(pg_trigger) IS
    'the body and arguments of a trigger, without comments and the statements that return its row';

-- See src/adoption/key_flow.rs. `rel` is the table of an expression that is not a query.
CREATE FUNCTION snowflake_id_internal.computes_with(tree pg_node_tree, rel oid, key_rels oid[], key_nums smallint[])
    RETURNS boolean STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'computes_with_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.computes_with(pg_node_tree, oid, oid[], smallint[]) IS
    'whether a stored tree does more with some columns than pass them on, count them or compare them';

CREATE FUNCTION snowflake_id_internal.code_risks(keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- The tables that hold a key, and the views over them. `labels` is the key's columns in a table.
    WITH RECURSIVE rels(key_table, rel, labels) AS (
        SELECT key_table, rel, array_agg(label) FROM unnest(reach) GROUP BY key_table, rel
        UNION
        SELECT key_table, (SELECT ev_class::regclass FROM pg_rewrite WHERE oid = objid AND rulename = '_RETURN'), NULL
        FROM rels, snowflake_id_internal.users_of(rel, NULL) WHERE classid = 'pg_rewrite'::regclass
    ),
    -- The sequences that a key owns, or that its default names.
    sequences AS MATERIALIZED (
        SELECT DISTINCT tbl AS key_table, seq::regclass AS rel
        FROM unnest(keys) JOIN pg_attribute ON (attrelid, attname) = (tbl::oid, col), LATERAL (
            SELECT objid FROM snowflake_id_internal.users_of(tbl, attnum) WHERE classid = 'pg_class'::regclass
            UNION SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON (classid, objid) = (d.tableoid, d.oid)
                  WHERE (adrelid, adnum) = (attrelid, attnum) AND refclassid = 'pg_class'::regclass OFFSET 0) s(seq)
        WHERE kind <> 'adopted' AND (SELECT true FROM pg_sequence WHERE seqrelid = seq)
    ), named AS MATERIALIZED (
        SELECT key_table, rel FROM rels UNION TABLE sequences
    ), trees(key_table, classid, objid, rel, tree, other_tree) AS (
        SELECT DISTINCT ON (1, 2, 3) key_table, t.* FROM rels, LATERAL (
            SELECT classid, objid, ev_class, ev_action, ev_qual
            FROM snowflake_id_internal.users_of(rel, NULL) JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
            UNION ALL SELECT classid, objid, polrelid, polqual, polwithcheck
            FROM snowflake_id_internal.users_of(rel, NULL) JOIN pg_policy p ON (p.tableoid, p.oid) = (classid, objid)
            UNION ALL SELECT 'pg_class'::regclass, indexrelid, indrelid, indexprs, indpred
            FROM pg_index WHERE indrelid = rel AND NOT (SELECT relispartition FROM pg_class WHERE oid = indexrelid)
            UNION ALL SELECT tableoid, oid, adrelid, adbin, NULL FROM pg_attrdef WHERE adrelid = rel
            UNION ALL SELECT tableoid, oid, tgrelid, tgqual, NULL FROM pg_trigger WHERE tgrelid = rel OFFSET 0) t
    ), found(key_table, classid, objid) AS (
        SELECT key_table, 'pg_proc'::regclass::oid, func
        FROM named JOIN snowflake_id_internal.functions_naming(ARRAY(SELECT rel FROM named)) USING (rel)
        UNION
        SELECT key_table, classid, objid FROM trees JOIN (
            SELECT key_table, array_agg(rel::oid), array_agg(num) FROM unnest(reach) GROUP BY key_table
        ) columns(key_table, key_rels, key_nums) USING (key_table)
        WHERE snowflake_id_internal.computes_with(tree, rel, key_rels, key_nums)
           OR snowflake_id_internal.computes_with(other_tree, rel, key_rels, key_nums)
        -- A trigger on a view, or one that names the key's column or uses the row as a whole.
        UNION
        SELECT key_table, t.tableoid, t.oid FROM rels, LATERAL (
            SELECT tableoid, *, snowflake_id_internal.trigger_text(pg_trigger) AS code FROM pg_trigger
            WHERE tgrelid = rel AND NOT tgisinternal AND tgparentid = 0 AND tgname <> '~snowflake_copy' OFFSET 0) t
        WHERE labels IS NULL OR num_nonnulls(tgoldtable, tgnewtable) > 0
           OR code ~ $re$\m(new|old)\M(?!\s*\.\s*[\w"])|\m(currval|lastval)\M$re$ OR EXISTS (
               SELECT FROM unnest(labels) label
               WHERE NOT EXISTS (SELECT word FROM snowflake_id_internal.words(label) EXCEPT SELECT word FROM snowflake_id_internal.words(code)))
        -- Any default of a foreign key, and whatever reads the sequence other than a default's nextval.
        UNION
        SELECT key_table, d.tableoid, d.oid FROM unnest(reach) JOIN pg_attrdef d ON (adrelid, adnum) = (rel::oid, num)
        WHERE NOT inherited AND (rel, label) NOT IN (SELECT tbl, col FROM unnest(keys))
        UNION
        SELECT key_table, classid, objid FROM sequences, snowflake_id_internal.users_of(rel, NULL)
        WHERE deptype = 'n' AND NOT EXISTS (
            SELECT FROM pg_attrdef d WHERE (d.tableoid, d.oid) = (classid, objid)
              AND adbin::text !~ format(':funcid %s ', 'currval(regclass)'::regprocedure::oid))
    ), described AS (
        SELECT key_table, classid, objid, kind, row_number() OVER (PARTITION BY key_table, kind ORDER BY objid) AS n
        FROM found, LATERAL (SELECT CASE classid::regclass
            WHEN 'pg_proc'::regclass THEN 'functions' WHEN 'pg_trigger'::regclass THEN 'triggers'
            WHEN 'pg_rewrite'::regclass THEN 'views or rules' WHEN 'pg_policy'::regclass THEN 'policies'
            WHEN 'pg_attrdef'::regclass THEN 'defaults or generated columns' WHEN 'pg_class'::regclass THEN 'indexes'
            ELSE 'objects' END) k(kind)
    )
    SELECT key_table, format('these %s may compute with the key of %s: %s%s', kind, key_table,
               string_agg(snowflake_id_internal.describe(classid, objid, 0), ', ' ORDER BY n) FILTER (WHERE n <= 20),
               CASE WHEN count(*) > 20 THEN format(' and %s more', count(*) - 20) END),
           'check that each works with a number of 19 digits'
    FROM described GROUP BY key_table, kind
$$;
COMMENT ON FUNCTION snowflake_id_internal.code_risks(snowflake_id_internal.key[], snowflake_id_internal.reached_column[]) IS
    'the code that can compute with some keys, as one risk for each table and kind of object';
