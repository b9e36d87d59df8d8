
-- Finding IDs by time.

CREATE FUNCTION snowflake_min(at timestamptz) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_min';
COMMENT ON FUNCTION snowflake_min(timestamptz) IS 'the lowest ID of the tick at a time';

CREATE FUNCTION snowflake_min(at timestamptz, layout text) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_min';
COMMENT ON FUNCTION snowflake_min(timestamptz, text) IS
    'the lowest ID of the tick at a time, in the given layout';

CREATE FUNCTION snowflake_max(at timestamptz) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_max';
COMMENT ON FUNCTION snowflake_max(timestamptz) IS 'the highest ID of the tick at a time';

CREATE FUNCTION snowflake_max(at timestamptz, layout text) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_max';
COMMENT ON FUNCTION snowflake_max(timestamptz, text) IS
    'the highest ID of the tick at a time, in the given layout';

-- The planner turns snowflake_within into `id >= first_id(...) AND id <= last_id(...)`.
CREATE FUNCTION snowflake_id_internal.first_id(during tstzrange) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_first_id';
COMMENT ON FUNCTION snowflake_id_internal.first_id(tstzrange) IS
    'the lowest ID in a time range, or 1 if it has none';

CREATE FUNCTION snowflake_id_internal.first_id(during tstzrange, layout text) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_first_id';
COMMENT ON FUNCTION snowflake_id_internal.first_id(tstzrange, text) IS
    'the lowest ID in a time range, or 1 if it has none, in the given layout';

CREATE FUNCTION snowflake_id_internal.last_id(during tstzrange) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_last_id';
COMMENT ON FUNCTION snowflake_id_internal.last_id(tstzrange) IS
    'the highest ID in a time range, or 0 if it has none';

CREATE FUNCTION snowflake_id_internal.last_id(during tstzrange, layout text) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_last_id';
COMMENT ON FUNCTION snowflake_id_internal.last_id(tstzrange, text) IS
    'the highest ID in a time range, or 0 if it has none, in the given layout';

CREATE FUNCTION snowflake_id_internal.within_support(internal) RETURNS internal
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_within_support';
COMMENT ON FUNCTION snowflake_id_internal.within_support(internal) IS
    'planner support for snowflake_within()';

CREATE FUNCTION snowflake_within(id bigint, during tstzrange) RETURNS boolean
    STABLE STRICT PARALLEL SAFE SUPPORT snowflake_id_internal.within_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_within';
COMMENT ON FUNCTION snowflake_within(bigint, tstzrange) IS
    'whether an ID was generated in a time range';

CREATE FUNCTION snowflake_within(id bigint, during tstzrange, layout text) RETURNS boolean
    IMMUTABLE STRICT PARALLEL SAFE SUPPORT snowflake_id_internal.within_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_within';
COMMENT ON FUNCTION snowflake_within(bigint, tstzrange, text) IS
    'whether an ID was generated in a time range, in the given layout';

-- The planner turns `snowflake_time(id) >= at` into `id > id_before(at, false)`, and so on.
CREATE FUNCTION snowflake_id_internal.id_before(at timestamptz, or_at boolean) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'id_before_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.id_before(timestamptz, boolean) IS
    'the highest ID before a time, or at it, or -1';

CREATE FUNCTION snowflake_id_internal.id_before(at timestamptz, or_at boolean, layout text)
    RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'id_before_in_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.id_before(timestamptz, boolean, text) IS
    'the highest ID before a time, or at it, or -1, in the given layout';

-- A cast would fail on a value that is out of range, where a comparison does not.
CREATE FUNCTION snowflake_id_internal.moment(date) RETURNS timestamptz
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'moment_of_date_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.moment(date) IS 'the time that a date is compared as';

CREATE FUNCTION snowflake_id_internal.moment(timestamp) RETURNS timestamptz
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'moment_of_timestamp_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.moment(timestamp) IS
    'the time that a timestamp without time zone is compared as';

CREATE FUNCTION snowflake_id_internal.settled_support(internal) RETURNS internal
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'settled_support_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.settled_support(internal) IS
    'planner support for snowflake_settled()';

-- Restricted, so that the one value of a statement comes from the leader.
CREATE FUNCTION snowflake_settled() RETURNS bigint
    STABLE STRICT PARALLEL RESTRICTED SUPPORT snowflake_id_internal.settled_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_settled_wrapper';
COMMENT ON FUNCTION snowflake_settled() IS 'an ID up to which no further row can appear';
