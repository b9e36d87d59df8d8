
-- Keys of sharded tables: finding a key's shard, and generating an ID that belongs to a given shard.
-- The code is in src/api/shard.rs.

CREATE FUNCTION snowflake_shard(key bigint, shards integer, method text DEFAULT 'hash')
    RETURNS integer
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_shard_wrapper';
COMMENT ON FUNCTION snowflake_shard(bigint, integer, text) IS 'the shard that a key belongs to';

-- The STABLE form for COPY. See next_for_copy(internal) in 20-generate.sql.
CREATE FUNCTION snowflake_id_internal.next_for_copy(integer, integer, text, internal) RETURNS bigint
    STABLE STRICT COST 100 LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_next_in_shard_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.next_for_copy(integer, integer, text, internal) IS
    'snowflake_next_in_shard() as COPY calls it, so that rows are batched';

CREATE FUNCTION snowflake_next_in_shard(shard integer, shards integer, method text DEFAULT 'hash')
    RETURNS bigint VOLATILE STRICT SUPPORT snowflake_id_internal.next_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_next_in_shard_wrapper';
COMMENT ON FUNCTION snowflake_next_in_shard(integer, integer, text) IS
    'a new ID that belongs to the given shard';
