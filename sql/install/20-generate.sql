
-- Generating IDs; the code is in src/api/generate.rs. Like nextval, the functions that generate are
-- PARALLEL UNSAFE, because they may write the horizon sequence of 10-storage.sql.

-- COPY inserts rows one at a time if a default is volatile. So the support function below replaces
-- snowflake_next() in COPY's defaults with this STABLE form. No query can call it directly, because
-- no query can supply an `internal`. The high cost keeps the planner from duplicating the call when
-- it inlines an SQL function.
CREATE FUNCTION snowflake_id_internal.next_for_copy(internal) RETURNS bigint
    STABLE STRICT COST 100 LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_next';
COMMENT ON FUNCTION snowflake_id_internal.next_for_copy(internal) IS
    'snowflake_next() as COPY calls it, so that rows are batched';

CREATE FUNCTION snowflake_id_internal.next_support(internal) RETURNS internal
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_next_support';
COMMENT ON FUNCTION snowflake_id_internal.next_support(internal) IS
    'planner support for snowflake_next()';

CREATE FUNCTION snowflake_next() RETURNS bigint
    VOLATILE STRICT SUPPORT snowflake_id_internal.next_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_next';
COMMENT ON FUNCTION snowflake_next() IS 'a new ID';

CREATE FUNCTION snowflake_batch(count bigint) RETURNS SETOF bigint
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_batch';
COMMENT ON FUNCTION snowflake_batch(bigint) IS 'that many new IDs, in ascending order';

CREATE FUNCTION snowflake_last() RETURNS bigint
    VOLATILE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_last';
COMMENT ON FUNCTION snowflake_last() IS 'the latest ID that this session generated';
