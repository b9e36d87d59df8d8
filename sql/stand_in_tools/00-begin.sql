-- Partition maintenance, the survey and adoption for the stand-in of the snowflake_id extension.
-- docs/stand-in.md says how to use them, and how they differ from the extension's.
--
-- Run this file after stand_in.sql, as the same role. The functions go into the stand-in's schema. The
-- file can be run again. Where the extension has been created, it does nothing. It is one statement, so a
-- migration tool must not split it at its semicolons.
--
-- To remove what it made: SELECT snowflake_id_internal.remove_tools();
--
-- `make stand-in` makes this file from the extension's own SQL in sql/install, and from sql/stand_in_tools.

DO $stand_in_tools$
DECLARE
    callers_path CONSTANT text := pg_catalog.current_setting('search_path');
    callers_schemas CONSTANT name[] := pg_catalog.current_schemas(false);
    checked_bodies CONSTANT text := pg_catalog.current_setting('check_function_bodies');
    target_schema text;
    other_owner text;
    source text;
    public_names text[];
    earlier_routines oid[];
    earlier_types oid[];
    routine regprocedure;
BEGIN
    IF EXISTS (SELECT FROM pg_catalog.pg_extension WHERE extname OPERATOR(pg_catalog.=) 'snowflake_id') THEN
        RETURN;
    END IF;
    SET LOCAL search_path = pg_catalog, pg_temp;
