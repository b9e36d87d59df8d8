
-- Views and other stored code that go by position. PostgreSQL stores them in parsed form, in which * is expanded and
-- each column is known by its number. So only two things can go wrong: a row as a whole follows the new order, and so
-- does a list of aliases if the swap creates the object again from its text.

CREATE FUNCTION snowflake_id_internal.column_alias_findings(columns snowflake_id_internal.key_column[])
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    views regclass[] := key_views(columns);
BEGIN
    RETURN QUERY
        WITH replaced(rel, num) AS (
            SELECT rel, num FROM unnest(columns) WHERE narrow
            UNION ALL
            SELECT unnest(views), NULL
        ), users AS (
            SELECT DISTINCT classid, objid FROM replaced, users_of(rel, num)
        ), printed(classid, objid, code) AS MATERIALIZED (
            SELECT classid, objid, pg_get_viewdef(ev_class)
            FROM users JOIN pg_rewrite r ON (r.tableoid, r.oid) = (classid, objid)
            WHERE ev_class = ANY (views) AND rulename = '_RETURN'
            UNION ALL
            SELECT classid, objid, concat_ws(' ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid))
            FROM users JOIN pg_policy p ON (p.tableoid, p.oid) = (classid, objid)
        ), readers AS MATERIALIZED (
            SELECT DISTINCT rel, classid, objid, code
            FROM unnest(columns), users_of(rel, NULL) JOIN printed USING (classid, objid) WHERE narrow
        )
        SELECT true,
               format('%s uses the rows of %s by position (it has a list of column aliases)',
                      describe(classid, objid, 0), rel),
               'write it without that list, or drop it first and create it again afterwards'
        FROM readers WHERE has_column_aliases(mark_table(plain_code(code, keep_strings => false), rel, '{}'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_alias_findings IS
    'the views and policies that the swap would create again with aliases on the wrong columns';

-- This reads the text form of a tree, in which a node is {KIND :field value …}.
CREATE FUNCTION snowflake_id_internal.whole_row_use(
    tree pg_node_tree, types oid[], OUT is_positional boolean, OUT what text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    row_type text := format('(%s) ', array_to_string(types, '|'));
    whole_row text := '[{](VAR|PARAM) [^{}]*:(vartype|paramtype) ' || row_type;
    printers text := (
        SELECT string_agg(oid::text, '|') FROM pg_proc
        WHERE pronamespace = 'pg_catalog'::regnamespace AND proname IN (
            'concat', 'concat_ws', 'format', 'quote_literal', 'quote_nullable', 'anytextcat', 'textanycat'));
    cast_of text := '[{]COERCEVIAIO :arg ';
    call_with text := format(':(op)?funcid (%s) [^{}]*:args [(]([{][^{}]*[}] )*', printers);
BEGIN
    is_positional := true;
    IF tree::text ~ (':(row_typeid|consttype|resulttype|funcresulttype) ' || row_type) THEN
        what := 'makes a value of the row type';
    ELSIF tree::text ~ format('(%s|%s)%s', cast_of, call_with, whole_row) THEN
        what := 'turns a whole row into text';
    ELSIF tree::text ~ whole_row THEN
        is_positional := false;
        what := 'uses a row as a whole';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.whole_row_use IS
    'what a stored tree does with whole rows of some types, if anything, and whether that surely goes by position';

CREATE FUNCTION snowflake_id_internal.whole_row_findings(rels regclass[])
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH dependents AS MATERIALIZED (
        SELECT rel AS tbl, classid, objid FROM unnest(rels) rel, users_of(rel, NULL)
        UNION
        SELECT rel, classid, objid FROM unnest(rels) rel, row_type_users(rel)
    ), uses AS MATERIALIZED (
        SELECT tbl, classid, describe(classid, objid, 0) AS object, (whole_row_use(tree, row_types(tbl))).*
        FROM dependents JOIN stored_trees() USING (classid, objid)
        -- A trigger's condition can only tell whether the row has changed.
        WHERE classid <> 'pg_trigger'::regclass
    )
    SELECT true, format('%s uses the rows of %s by position (it %s)', object, tbl, what), 'make it name their columns'
    FROM uses WHERE what IS NOT NULL AND is_positional
    UNION
    SELECT false, format('%s uses whole rows of %s, whose columns will change in number and order', object, tbl),
           'check that it does not go by their position'
    FROM uses WHERE NOT is_positional AND classid <> 'pg_proc'::regclass
$$;
COMMENT ON FUNCTION snowflake_id_internal.whole_row_findings IS
    'the obstacles and risks of the stored code that uses whole rows of some tables';

-- Code can use such a type, and never name the table.
CREATE FUNCTION snowflake_id_internal.row_holder_findings(rels regclass[])
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT false,
           format('%s holds rows of %s, whose columns will change in number and order',
                  describe(classid, objid, objsubid), rel),
           'check that nothing that uses it goes by their position'
    FROM unnest(rels) rel, row_type_users(rel) WHERE classid IN ('pg_type'::regclass, 'pg_class'::regclass)
$$;
COMMENT ON FUNCTION snowflake_id_internal.row_holder_findings IS
    'a risk for each domain, range or column whose type is made from the row type of some tables';
