
-- The risks that the code in the database shows for the keys themselves and their sequences. The entry point is
-- code_risks, at the end.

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

CREATE FUNCTION snowflake_id_internal.sequences_of_keys(keys snowflake_id_internal.key[])
    RETURNS snowflake_id_internal.key_relation[]
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    -- An old default may name its sequence in a string, and not own it.
    by_string key[] := ARRAY(SELECT k FROM unnest(keys) k WHERE kind = 'sequence' AND source LIKE '%::text)%');
    sequences key_relation[] := ARRAY(
        SELECT (tbl, seq, NULL)::key_relation FROM unnest(keys), sequences_of(tbl, col) seq WHERE kind <> 'adopted');
BEGIN
    IF by_string = '{}' THEN
        RETURN sequences;
    END IF;
    RETURN sequences || ARRAY(
        SELECT (by_string[place].tbl, rel, NULL)::key_relation
        FROM texts_naming(ARRAY(SELECT seqrelid::regclass FROM pg_sequence),
                          ARRAY(SELECT source FROM unnest(by_string))));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.sequences_of_keys IS
    'the sequences that some keys own, or take their values from';

CREATE FUNCTION snowflake_id_internal.sequence_readers(sequences snowflake_id_internal.key_relation[])
    RETURNS SETOF snowflake_id_internal.key_user
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, classid, objid FROM unnest(sequences), users_of(rel, NULL)
    WHERE deptype = 'n' AND NOT EXISTS (
        -- A default that only takes numbers from the sequence goes on working.
        SELECT FROM pg_attrdef d
        WHERE (d.tableoid, d.oid) = (classid, objid) AND NOT tree_calls(adbin, 'currval(regclass)')
        OFFSET 0)
$$;
COMMENT ON FUNCTION snowflake_id_internal.sequence_readers IS 'the objects that may read a key from its sequence';

CREATE FUNCTION snowflake_id_internal.foreign_key_defaults(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.key_user
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, d.tableoid, d.oid
    FROM unnest(reach) JOIN pg_attrdef d ON (adrelid, adnum) = (rel::oid, num)
    WHERE NOT inherited AND (rel, label) NOT IN (SELECT tbl, col FROM unnest(keys))
$$;
COMMENT ON FUNCTION snowflake_id_internal.foreign_key_defaults IS
    'the defaults of the columns that refer to some keys, which have to compute a key';

CREATE FUNCTION snowflake_id_internal.string_name_risks(
    sequences snowflake_id_internal.key_relation[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    -- The key's own default is replaced, and that of a foreign key is a risk in any case.
    WITH own_defaults AS (
        SELECT key_table, d.tableoid, d.oid FROM unnest(reach) JOIN pg_attrdef d ON (adrelid, adnum) = (rel::oid, num)
    )
    SELECT key_table, format('%s names sequence %s in a string', describe(classid, objid, 0), rel),
           format('write %L::regclass there, which keeps adoption from dropping it', rel)
    FROM unnest(sequences) JOIN objects_naming_in_strings(ARRAY(SELECT rel FROM unnest(sequences))) USING (rel)
    WHERE (key_table, classid, objid) NOT IN (TABLE own_defaults)
$$;
COMMENT ON FUNCTION snowflake_id_internal.string_name_risks IS
    'the stored code that looks up a key''s sequence by name each time it runs';

CREATE FUNCTION snowflake_id_internal.kind_of_code(classid oid, objid oid) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT CASE
        WHEN classid = 'pg_proc'::regclass THEN 'functions'
        WHEN classid = 'pg_trigger'::regclass THEN 'triggers'
        WHEN classid = 'pg_rewrite'::regclass THEN 'views or rules'
        WHEN classid = 'pg_policy'::regclass THEN 'policies'
        WHEN classid = 'pg_attrdef'::regclass THEN 'defaults or generated columns'
        WHEN classid = 'pg_class'::regclass AND EXISTS (SELECT FROM pg_index WHERE indexrelid = objid) THEN 'indexes'
        ELSE 'objects' END
$$;
COMMENT ON FUNCTION snowflake_id_internal.kind_of_code IS 'what a risk calls the objects of some kind';

-- In `subject`, %s stands for the key's table.
CREATE FUNCTION snowflake_id_internal.risks_of_code(users snowflake_id_internal.key_user[], subject text)
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH objects AS (
        SELECT *, kind_of_code(classid, objid) AS kind FROM (SELECT DISTINCT * FROM unnest(users)) each_once
    ), numbered AS (
        SELECT *, row_number() OVER (PARTITION BY key_table, kind ORDER BY objid) <= 20 AS is_listed FROM objects
    ), lists AS (
        SELECT key_table, kind, count(*) FILTER (WHERE NOT is_listed) AS unlisted,
               string_agg(describe(classid, objid, 0), ', ' ORDER BY objid) FILTER (WHERE is_listed) AS listed
        FROM numbered GROUP BY key_table, kind
    )
    SELECT key_table,
           format('these %s may compute with %s: %s%s', kind, format(subject, key_table), listed,
                  CASE WHEN unlisted > 0 THEN format(' and %s more', unlisted) END),
           'check that each works with a number of 19 digits'
    FROM lists
$$;
COMMENT ON FUNCTION snowflake_id_internal.risks_of_code IS
    'some objects as one risk for each key and kind, which lists twenty of them';

CREATE FUNCTION snowflake_id_internal.code_risks(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    sequences key_relation[] := sequences_of_keys(keys);
    users key_user[] := ARRAY(SELECT computing_code(reach, sequences))
        || ARRAY(SELECT sequence_readers(sequences))
        || ARRAY(SELECT foreign_key_defaults(keys, reach));
BEGIN
    RETURN QUERY SELECT * FROM risks_of_code(users, 'the key of %s');
    RETURN QUERY SELECT * FROM string_name_risks(sequences, reach);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.code_risks IS
    'the code that can compute with some keys, or that relies on their sequences';
