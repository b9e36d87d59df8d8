
-- Each database records which server last generated IDs in it. A copy of a standby may have no state
-- file, and this is how it learns that its worker ID belongs to another server. No dump has these
-- values, and only the library writes them; docs/internals/formats.md describes them.

CREATE SEQUENCE snowflake_id_internal.owner_cluster MINVALUE 0;
COMMENT ON SEQUENCE snowflake_id_internal.owner_cluster IS
    'system identifier of the server that last generated IDs here, divided by 4';

CREATE SEQUENCE snowflake_id_internal.owner_worker MINVALUE 0;
COMMENT ON SEQUENCE snowflake_id_internal.owner_worker IS
    'timeline and worker ID of the server that last generated IDs here';

CREATE SEQUENCE snowflake_id_internal.owner_directory MINVALUE 0;
COMMENT ON SEQUENCE snowflake_id_internal.owner_directory IS
    'Unix nanoseconds; when the data directory of the server that last generated IDs here was created';

-- Monitoring tools read every sequence.
GRANT SELECT ON SEQUENCE
    snowflake_id_internal.owner_cluster, snowflake_id_internal.owner_worker, snowflake_id_internal.owner_directory
    TO PUBLIC;
