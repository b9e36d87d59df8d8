\echo Use "CREATE EXTENSION snowflake_id" to load this file. \quit

-- The database's horizon. See "Stored formats" in docs/guarantees.md.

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

-- pg_dump carries the values, whoever runs it. A restored seal would mean nothing.
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_internal.layout', '');
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_internal.horizon', '');
GRANT USAGE ON SCHEMA snowflake_id_internal TO PUBLIC;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO PUBLIC;

-- A database's owner can restore them. That cannot harm another database: a horizon counts only for
-- its own, and only until the clock allows passing it.
GRANT UPDATE ON SEQUENCE snowflake_id_internal.layout, snowflake_id_internal.horizon
    TO pg_database_owner;

-- No seal yet. Tools that count from the minimum would take 0 for half used.
SELECT pg_catalog.setval('snowflake_id_internal.seal', -4611686018427387904);

CREATE FUNCTION snowflake_id_internal.used_until() RETURNS bigint
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_used_until';
COMMENT ON FUNCTION snowflake_id_internal.used_until() IS
    'Unix milliseconds; the time of every ID that this server issued is earlier';

-- The tables may still hold IDs from before a DROP EXTENSION.
SELECT pg_catalog.setval('snowflake_id_internal.horizon', snowflake_id_internal.used_until());
