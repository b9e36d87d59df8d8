
-- A rewrite and the copying make PostgreSQL evaluate a table's checks and index expressions. Their functions may rely
-- on the user's search_path, as they can in the application. So a few statements run under that path, through these
-- functions. Such a statement must qualify every function, operator and type of its own. The SET clause restores our
-- path afterwards.

CREATE FUNCTION snowflake_id_internal.run_under_path(path text, statement text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_catalog.set_config('search_path', path, true);
    EXECUTE statement;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.run_under_path IS 'run a statement under another search_path';

CREATE FUNCTION snowflake_id_internal.value_under_path(path text, query text, OUT value text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pg_catalog.set_config('search_path', path, true);
    EXECUTE query INTO value;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.value_under_path IS
    'the first value of a query that runs under another search_path';

CREATE FUNCTION snowflake_id_internal.under_path(path text, statement text) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('SELECT snowflake_id_internal.run_under_path(%L, %L)', path, statement)
$$;
COMMENT ON FUNCTION snowflake_id_internal.under_path IS 'a statement that runs another under a given search_path';
