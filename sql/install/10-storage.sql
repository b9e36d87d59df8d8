\echo Use "CREATE EXTENSION snowflake_id" to load this file. \quit

-- The internal schema, and the three sequences in which each database stores its horizon: a time
-- that is later than the time of every ID that the database has generated. Sequences are used
-- because they reach standbys and dumps, and a rollback does not undo them. The library reads and
-- writes them; docs/internals/formats.md describes their values.
--
-- The build joins the files in and below this folder in the order of their paths.

CREATE SCHEMA snowflake_id_internal;
COMMENT ON SCHEMA snowflake_id_internal IS 'storage and helpers of snowflake_id; not an interface';

CREATE SEQUENCE snowflake_id_internal.layout MINVALUE 0;
COMMENT ON SEQUENCE snowflake_id_internal.layout IS 'packed layout of this database''s IDs, or 0';

CREATE SEQUENCE snowflake_id_internal.horizon MINVALUE 0;
COMMENT ON SEQUENCE snowflake_id_internal.horizon IS
    'Unix milliseconds; the time of every ID that this database issued is earlier';

CREATE SEQUENCE snowflake_id_internal.seal MINVALUE -9223372036854775808 START 0;
COMMENT ON SEQUENCE snowflake_id_internal.seal IS
    'tells the running server whether it wrote the horizon itself';

-- pg_dump includes the layout and the horizon, whichever role runs it. The seal is left out, because
-- it has a meaning only for the server that wrote it.
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_internal.layout', '');
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_internal.horizon', '');
GRANT USAGE ON SCHEMA snowflake_id_internal TO PUBLIC;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO PUBLIC;

-- The database's owner needs this to restore a dump. A wrong value cannot harm another database: a
-- horizon applies only to its own database, and only until the clock has passed it.
GRANT UPDATE ON SEQUENCE snowflake_id_internal.layout, snowflake_id_internal.horizon
    TO pg_database_owner;

-- This value means that there is no seal yet. With 0, monitoring tools that count from MINVALUE
-- would report the sequence as half used.
SELECT pg_catalog.setval('snowflake_id_internal.seal', -4611686018427387904);

CREATE FUNCTION snowflake_id_internal.used_until() RETURNS bigint
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_used_until';
COMMENT ON FUNCTION snowflake_id_internal.used_until() IS
    'Unix milliseconds; the time of every ID that this server issued is earlier';

-- The tables may still hold IDs from before a DROP EXTENSION.
SELECT pg_catalog.setval('snowflake_id_internal.horizon', snowflake_id_internal.used_until());
