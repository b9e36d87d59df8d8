
-- The status view for monitoring, and the functions with which an administrator repairs the
-- generator. The code is in src/api/operate.rs.

CREATE FUNCTION snowflake_id_internal.status(
    OUT healthy boolean, OUT problem text, OUT worker_id integer, OUT layout text,
    OUT ids_issued bigint, OUT errors bigint, OUT clock_waits bigint, OUT sequence_waits bigint,
    OUT clock_lead interval, OUT layout_ends_at timestamptz, OUT lease_ends_at timestamptz)
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_status';
COMMENT ON FUNCTION snowflake_id_internal.status() IS 'the row of snowflake_status';

CREATE FUNCTION snowflake_id_internal.problem_if_promoted() RETURNS text
    STABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'problem_if_promoted_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.problem_if_promoted() IS
    'what would stop this standby from generating IDs';

CREATE VIEW snowflake_status AS
    SELECT *, snowflake_id_internal.problem_if_promoted() FROM snowflake_id_internal.status();
COMMENT ON VIEW snowflake_status IS 'whether this server can generate IDs, and its counters';
GRANT SELECT ON snowflake_status TO PUBLIC;

CREATE FUNCTION snowflake_advance(id bigint) RETURNS void
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_advance';
COMMENT ON FUNCTION snowflake_advance(bigint) IS 'make all later IDs higher than this one';
REVOKE ALL ON FUNCTION snowflake_advance(bigint) FROM PUBLIC;

CREATE FUNCTION snowflake_reset() RETURNS void
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_reset';
COMMENT ON FUNCTION snowflake_reset() IS 'forget reserved time and layout; IDs may then repeat';
REVOKE ALL ON FUNCTION snowflake_reset() FROM PUBLIC;

CREATE FUNCTION snowflake_keep_worker_id() RETURNS void
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_keep_worker_id_wrapper';
COMMENT ON FUNCTION snowflake_keep_worker_id() IS 'let a copied or restored server use its source''s worker ID';
REVOKE ALL ON FUNCTION snowflake_keep_worker_id() FROM PUBLIC;
