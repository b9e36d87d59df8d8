
-- The stand-in's replacements for the extension's two C functions.

-- A query on a table can call functions that the table's owner wrote. SQL cannot run it as another role in a
-- way that those functions could not undo. So the caller must be the owner, and then has no rights to lend.
CREATE OR REPLACE FUNCTION snowflake_id_internal.query_as_owner(tbl regclass, query text) RETURNS text
    VOLATILE STRICT LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_owner oid := (SELECT relowner FROM pg_class WHERE oid = tbl);
    first_value text;
    has_run boolean := false;
BEGIN
    IF table_owner IS NULL THEN
        RAISE undefined_table USING MESSAGE = format('relation with OID %s does not exist', tbl::oid);
    ELSIF pg_get_userbyid(table_owner) <> current_user THEN
        -- Callers pass on only the message, so that names the role too.
        RAISE insufficient_privilege USING
            MESSAGE = format('must connect as role %s, the owner of table %s', table_owner::regrole, tbl),
            DETAIL = 'On the stand-in, reading a table would lend your rights to its owner''s functions.';
    END IF;
    -- The error rolls back whatever the query wrote or set.
    BEGIN
        EXECUTE query INTO first_value;
        has_run := true;
        RAISE SQLSTATE 'SF001';
    EXCEPTION WHEN SQLSTATE 'SF001' THEN
        IF NOT has_run THEN
            RAISE;
        END IF;
    END;
    RETURN first_value;
END
$$;

-- SQL cannot follow a key through a stored tree. So this says yes wherever the tree can reach a key at all.
CREATE OR REPLACE FUNCTION snowflake_id_internal.computes_with(
    tree pg_node_tree, rel oid, key_rels oid[], key_nums smallint[])
    RETURNS boolean STABLE STRICT LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- The columns that the tree reads. The number 0 stands for the whole row.
    nums_read smallint[] := ARRAY(
        SELECT hit[1]::smallint FROM regexp_matches(tree::text, ' :varattno (-?[0-9]+) ', 'g') hit);
BEGIN
    -- A view, a rule or a subquery can get a key from any of its tables.
    IF strpos(tree::text, '{QUERY ') > 0 THEN
        RETURN true;
    END IF;
    -- Any column of a view can be a key.
    IF (SELECT relkind = 'v' FROM pg_class WHERE oid = rel) THEN
        RETURN nums_read <> '{}';
    END IF;
    RETURN EXISTS (
        SELECT FROM unnest(key_rels, key_nums) keys (key_rel, key_num)
        WHERE key_rel = rel AND nums_read && ARRAY[key_num, 0::smallint]);
END
$$;
