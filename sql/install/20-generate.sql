
-- Making IDs. These are PARALLEL UNSAFE, like nextval, because they may write the horizon.

-- No query can supply an `internal`, so only the planner can call this. The cost keeps an inlined
-- SQL function from evaluating it twice.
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
COMMENT ON FUNCTION snowflake_batch(bigint) IS 'that many new IDs, rising';

CREATE FUNCTION snowflake_last() RETURNS bigint
    VOLATILE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_last';
COMMENT ON FUNCTION snowflake_last() IS 'the latest ID that this session generated';
