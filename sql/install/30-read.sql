
-- Taking IDs apart and putting them together.

CREATE FUNCTION snowflake_parse(id bigint,
    OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_parse';
COMMENT ON FUNCTION snowflake_parse(bigint) IS 'the fields of an ID';

CREATE FUNCTION snowflake_parse(id bigint, layout text,
    OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_parse';
COMMENT ON FUNCTION snowflake_parse(bigint, text) IS 'the fields of an ID, in the given layout';

CREATE FUNCTION snowflake_id_internal.time_support(internal) RETURNS internal
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'time_support_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.time_support(internal) IS
    'planner support for snowflake_time()';

CREATE FUNCTION snowflake_time(id bigint) RETURNS timestamptz
    STABLE STRICT PARALLEL SAFE SUPPORT snowflake_id_internal.time_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_time';
COMMENT ON FUNCTION snowflake_time(bigint) IS 'when an ID was generated';

CREATE FUNCTION snowflake_time(id bigint, layout text) RETURNS timestamptz
    IMMUTABLE STRICT PARALLEL SAFE SUPPORT snowflake_id_internal.time_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_time';
COMMENT ON FUNCTION snowflake_time(bigint, text) IS 'when an ID was generated, in the given layout';

CREATE FUNCTION snowflake_worker_id(id bigint) RETURNS integer
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_worker_id';
COMMENT ON FUNCTION snowflake_worker_id(bigint) IS 'the worker that generated an ID';

CREATE FUNCTION snowflake_worker_id(id bigint, layout text) RETURNS integer
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_worker_id';
COMMENT ON FUNCTION snowflake_worker_id(bigint, text) IS
    'the worker that generated an ID, in the given layout';

CREATE FUNCTION snowflake_sequence(id bigint) RETURNS integer
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_sequence';
COMMENT ON FUNCTION snowflake_sequence(bigint) IS 'the place of an ID in its tick';

CREATE FUNCTION snowflake_sequence(id bigint, layout text) RETURNS integer
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_sequence';
COMMENT ON FUNCTION snowflake_sequence(bigint, text) IS
    'the place of an ID in its tick, in the given layout';

CREATE FUNCTION snowflake_make(generated_at timestamptz, worker_id integer, sequence integer)
    RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_make';
COMMENT ON FUNCTION snowflake_make(timestamptz, integer, integer) IS 'the ID with these fields';

CREATE FUNCTION snowflake_make(generated_at timestamptz, worker_id integer, sequence integer, layout text)
    RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_make';
COMMENT ON FUNCTION snowflake_make(timestamptz, integer, integer, text) IS
    'the ID with these fields, in the given layout';
