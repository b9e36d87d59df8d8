
-- Reading the code that the catalog stores in parsed form, as a pg_node_tree. Printing it as SQL would open its tables.

-- `rel` is the relation that the object belongs to, or 0.
CREATE FUNCTION snowflake_id_internal.stored_trees() RETURNS TABLE (classid oid, objid oid, rel oid, tree pg_node_tree)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
#variable_conflict use_column
BEGIN
    RETURN QUERY
        SELECT classid, objid, rel, tree FROM (
            SELECT tableoid, oid, rulename, ev_class, ev_action FROM pg_rewrite
            UNION ALL SELECT tableoid, oid, rulename, ev_class, ev_qual FROM pg_rewrite
            UNION ALL SELECT tableoid, oid, polname, polrelid, polqual FROM pg_policy
            UNION ALL SELECT tableoid, oid, polname, polrelid, polwithcheck FROM pg_policy
            UNION ALL SELECT tableoid, oid, tgname, tgrelid, tgqual FROM pg_trigger
            UNION ALL SELECT tableoid, oid, conname, conrelid, conbin FROM pg_constraint
            UNION ALL SELECT tableoid, oid, stxname, stxrelid, stxexprs FROM pg_statistic_ext
            UNION ALL SELECT tableoid, oid, proname, 0::oid, prosqlbody FROM pg_proc
            UNION ALL SELECT tableoid, oid, proname, 0::oid, proargdefaults FROM pg_proc
            UNION ALL SELECT tableoid, oid, typname, 0::oid, typdefaultbin FROM pg_type
            UNION ALL SELECT tableoid, oid, '', adrelid, adbin FROM pg_attrdef
            UNION ALL SELECT c.tableoid, oid, relname, indrelid, indexprs
                      FROM pg_index JOIN pg_class c ON oid = indexrelid
            UNION ALL SELECT c.tableoid, oid, relname, indrelid, indpred
                      FROM pg_index JOIN pg_class c ON oid = indexrelid
            UNION ALL SELECT 'pg_class'::regclass, partrelid, '', partrelid, partexprs FROM pg_partitioned_table
        ) trees(classid, objid, label, rel, tree)
        -- Lower OIDs are PostgreSQL's own.
        WHERE objid >= 16384 AND tree IS NOT NULL AND NOT is_attempts_name(label);

    IF current_setting('server_version_num')::integer >= 150000 THEN
        RETURN QUERY SELECT tableoid, oid, prrelid, prqual FROM pg_publication_rel WHERE prqual IS NOT NULL;
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.stored_trees IS
    'the queries and expressions that the catalog stores in parsed form';

CREATE FUNCTION snowflake_id_internal.tree_calls(tree pg_node_tree, func regprocedure) RETURNS boolean
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN strpos(tree::text, format(':funcid %s ', func::oid)) > 0;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.tree_calls IS 'whether a stored tree calls a function';

-- A tree shows a constant as its bytes, which may be signed: 'ab' is `:constvalue 6 [ 24 0 0 0 97 98 ]`.
CREATE FUNCTION snowflake_id_internal.strings_in(tree pg_node_tree) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH constants AS (
        -- The types are text, varchar and name. The first two begin with four bytes of length.
        SELECT DISTINCT string_to_array(parts[2], ' ')::integer[] AS bytes,
               CASE parts[1] WHEN '19' THEN 1 ELSE 5 END AS first
        FROM regexp_matches(tree::text, ':consttype (25|1043|19) [^{}]*:constvalue [0-9]+ [[] ([-0-9 ]+) ]', 'g') parts
    )
    SELECT convert_from((
               SELECT string_agg(set_byte('0', 0, byte), '' ORDER BY n)
               FROM unnest(bytes[first:]) WITH ORDINALITY AS b(byte, n) WHERE byte <> 0
           ), getdatabaseencoding())
    FROM constants
$$;
COMMENT ON FUNCTION snowflake_id_internal.strings_in IS 'the string constants of a stored tree';

-- PostgreSQL records no dependency for nextval('orders_id_seq'::text), or for pg_get_serial_sequence('orders', 'id').
CREATE FUNCTION snowflake_id_internal.objects_naming_in_strings(sequences regclass[])
    RETURNS TABLE (rel regclass, classid oid, objid oid)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET enable_nestloop = off SET jit = off AS $$
    WITH strings AS MATERIALIZED (
        SELECT row_number() OVER () AS place, classid, objid, string, asks_for_sequence
        FROM (SELECT *, tree_calls(tree, 'pg_get_serial_sequence(text, text)') AS asks_for_sequence
              FROM stored_trees() WHERE tree::text ~ ':consttype (25|1043|19) ' OFFSET 0) with_strings,
             strings_in(tree) string
    ), owners(seq, tbl) AS MATERIALIZED (
        SELECT objid::regclass, refobjid::regclass FROM pg_depend
        WHERE classid = 'pg_class'::regclass AND refclassid = 'pg_class'::regclass
          AND objid IN (SELECT unnest(sequences)::oid)
    )
    SELECT rel, classid, objid
    FROM texts_naming(sequences, ARRAY(SELECT string FROM strings ORDER BY place)) JOIN strings USING (place)
    UNION
    SELECT seq, classid, objid
    FROM texts_naming(ARRAY(SELECT tbl FROM owners),
                      ARRAY(SELECT CASE WHEN asks_for_sequence THEN string END FROM strings ORDER BY place))
    JOIN strings USING (place) JOIN owners ON tbl = rel
$$;
COMMENT ON FUNCTION snowflake_id_internal.objects_naming_in_strings IS
    'the defaults, views and other stored code that find each of some sequences by a name in a string';
