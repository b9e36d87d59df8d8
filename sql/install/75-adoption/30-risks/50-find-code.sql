
-- Finding the code that can compute with a key. A table is ready only if no code can compute with its key, so a risk
-- names such code for a person to read, and does not judge it.
--
-- Each function for a kind of code returns objects as pg_depend identifies them. computing_code, at the end, calls
-- them all.

-- `labels` is the columns of a table that hold the key. It is NULL for a view or a sequence.
CREATE TYPE snowflake_id_internal.key_relation AS (key_table regclass, rel regclass, labels name[]);
COMMENT ON TYPE snowflake_id_internal.key_relation IS
    'a table, view or sequence from which code can get a table''s key';
GRANT USAGE ON TYPE snowflake_id_internal.key_relation TO PUBLIC;

CREATE TYPE snowflake_id_internal.key_user AS (key_table regclass, classid oid, objid oid);
COMMENT ON TYPE snowflake_id_internal.key_user IS 'an object that can compute with a table''s key';
GRANT USAGE ON TYPE snowflake_id_internal.key_user TO PUBLIC;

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

CREATE FUNCTION snowflake_id_internal.computing_functions(relations snowflake_id_internal.key_relation[])
    RETURNS SETOF snowflake_id_internal.key_user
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

CREATE FUNCTION snowflake_id_internal.is_array_column(rel regclass, num smallint) RETURNS boolean
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT typcategory = 'A' FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attrelid = rel AND attnum = num
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_array_column IS
    'whether a column''s type is an array, or a domain over one';

CREATE FUNCTION snowflake_id_internal.is_judged_otherwise(classid oid, objid oid) RETURNS boolean
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    CASE classid::regclass
        WHEN 'pg_class'::regclass THEN
            -- The index of a partitioned table stands for those of its partitions.
            RETURN (SELECT relispartition AND relkind IN ('i', 'I') FROM pg_class WHERE oid = objid);
        WHEN 'pg_constraint'::regclass THEN
            -- The trials evaluate a check, unless it takes the whole row, which is column 0, or an array.
            RETURN NOT EXISTS (
                SELECT FROM pg_constraint c, unnest(conkey) num
                WHERE c.oid = objid AND (num = 0 OR is_array_column(conrelid, num)));
        ELSE
            RETURN false;
    END CASE;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_judged_otherwise IS
    'whether an object that computes with a key need not be named for it';

CREATE FUNCTION snowflake_id_internal.computing_trees(
    relations snowflake_id_internal.key_relation[], reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.key_user
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    WITH tables AS (
        SELECT DISTINCT rel AS tbl FROM unnest(relations)
    ), dependents AS MATERIALIZED (
        SELECT tbl, classid, objid FROM tables, users_of(tbl, NULL)
        UNION
        -- A partition key belongs to the table itself.
        SELECT tbl, 'pg_class'::regclass, tbl FROM tables
    ), trees AS MATERIALIZED (
        SELECT * FROM dependents JOIN stored_trees() USING (classid, objid)
    ), key_columns AS (
        SELECT key_table, array_agg(rel::oid) AS key_rels, array_agg(num) AS key_nums
        FROM unnest(reach) GROUP BY key_table
    ), computing AS MATERIALIZED (
        SELECT key_table, classid, objid
        FROM unnest(relations) r JOIN trees ON tbl = r.rel JOIN key_columns USING (key_table)
        WHERE computes_with(tree, trees.rel, key_rels, key_nums)
    )
    SELECT * FROM computing WHERE NOT is_judged_otherwise(classid, objid)
$$;
COMMENT ON FUNCTION snowflake_id_internal.computing_trees IS
    'the objects that depend on some relations, and whose stored query or expression computes with a key';

CREATE FUNCTION snowflake_id_internal.trigger_text(trig pg_trigger) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    body text := (SELECT lower(prosrc COLLATE "C") FROM pg_proc WHERE oid = trig.tgfoid);
BEGIN
    -- A comment is removed only if no quote comes before it on its line, and so it is surely one.
    body := regexp_replace(body, $re$^([^'"$-]*)--.*$re$, $re$\1$re$, 'gn');
    body := regexp_replace(body, $re$\mreturn\s+(new|old|coalesce\s*\(\s*(new|old)\s*,\s*(new|old)\s*\))\s*;$re$,
                           ';', 'g');
    RETURN body || ' ' || trigger_arguments(trig);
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
    RETURNS SETOF snowflake_id_internal.key_user
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, 'pg_trigger'::regclass::oid, (trig).oid
    FROM unnest(relations), LATERAL (
        SELECT t FROM pg_trigger t
        WHERE tgrelid = rel AND NOT tgisinternal AND tgparentid = 0 AND NOT is_attempts_name(tgname)
        OFFSET 0
    ) triggers(trig)
    WHERE trigger_sees_key(trig, labels)
$$;
COMMENT ON FUNCTION snowflake_id_internal.computing_triggers IS
    'the triggers on some relations that can compute with a key';

-- Whatever else depends on a table or on its rows is a risk, so that a kind of object that we did not think of does
-- not pass.
CREATE FUNCTION snowflake_id_internal.other_dependents(relations snowflake_id_internal.key_relation[])
    RETURNS SETOF snowflake_id_internal.key_user
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH tables AS (
        SELECT DISTINCT rel FROM unnest(relations)
    ), others AS MATERIALIZED (
        SELECT rel, classid, objid FROM tables, users_of(rel, NULL)
        WHERE NOT CASE classid::regclass
            -- The row type itself.
            WHEN 'pg_type'::regclass THEN deptype = 'i'
            WHEN 'pg_constraint'::regclass THEN
                (SELECT conrelid = rel OR contype = 'f' FROM pg_constraint WHERE oid = objid)
            -- The functions above read all the code that these can have.
            ELSE classid = ANY ('{pg_proc, pg_trigger, pg_rewrite, pg_policy, pg_attrdef, pg_class, pg_statistic_ext,
                                  pg_publication_rel}'::regclass[]::oid[]) END
        UNION
        SELECT rel, classid, objid FROM tables, row_type_users(rel) WHERE classid <> 'pg_proc'::regclass
    )
    SELECT key_table, classid, objid FROM unnest(relations) JOIN others USING (rel)
$$;
COMMENT ON FUNCTION snowflake_id_internal.other_dependents IS
    'the objects that depend on some relations, and whose code we cannot read';

CREATE FUNCTION snowflake_id_internal.computing_code(
    reach snowflake_id_internal.reached_column[], sequences snowflake_id_internal.key_relation[])
    RETURNS SETOF snowflake_id_internal.key_user
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    relations key_relation[] := relations_with_key(reach);
BEGIN
    RETURN QUERY SELECT * FROM computing_functions(relations || sequences);
    RETURN QUERY SELECT * FROM computing_trees(relations, reach);
    RETURN QUERY SELECT * FROM computing_triggers(relations);
    RETURN QUERY SELECT * FROM other_dependents(relations);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.computing_code IS
    'the code that can compute with some columns, or that names one of some sequences in a function''s text';
