-- A stand-in for the snowflake_id extension, in SQL and PL/pgSQL, for PostgreSQL 14 to 18.
-- docs/stand-in.md says how to use it, and how it differs from the extension.
--
-- Run this file as the database's owner. The functions go into the first schema of search_path.
-- Running the file again keeps the stand-in's state. Where the extension has been created, the file
-- does nothing. It is one statement, so a migration tool must not split it at its semicolons.
--
-- `make stand-in` joins sql/stand_in.sql from the parts in sql/stand_in. Edit those.

DO $stand_in$
DECLARE
    callers_path CONSTANT text := pg_catalog.current_setting('search_path');
    target_schema CONSTANT text := pg_catalog.quote_ident(pg_catalog.current_schema());
    create_function text := 'CREATE FUNCTION ';
    users_functions oid[];
    other_owner text;
    replaced regprocedure;
    grantee text;
    api record;
BEGIN
    IF EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname OPERATOR(pg_catalog.=) 'snowflake_id') THEN
        RETURN;
    END IF;
    IF target_schema IS NULL THEN
        RAISE invalid_schema_name USING MESSAGE = 'no schema has been selected to create in',
            HINT = 'Set search_path to the schema that the functions should go into.';
    END IF;
    -- A function with a RETURN body resolves its names now. The others set their own search_path.
    SET LOCAL search_path = pg_catalog, pg_temp;
