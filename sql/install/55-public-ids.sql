-- Public IDs. The code is in src/api/public_ids.rs.
--
-- The functions that convert have no names for their parameters, because PostgREST would otherwise
-- offer them as endpoints.

CREATE FUNCTION snowflake_id_internal.public_id_support(internal) RETURNS internal
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'public_id_support_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.public_id_support(internal) IS 'planner support for snowflake_public_id()';

CREATE FUNCTION snowflake_public_id(bigint, text) RETURNS text
    STABLE STRICT PARALLEL SAFE SUPPORT snowflake_id_internal.public_id_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_public_id_wrapper';
COMMENT ON FUNCTION snowflake_public_id(bigint, text) IS 'an ID as a text with this prefix that cannot be guessed';

CREATE FUNCTION snowflake_from_public_id(text, text) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_from_public_id_wrapper';
COMMENT ON FUNCTION snowflake_from_public_id(text, text) IS 'the inverse of snowflake_public_id, or NULL';

CREATE FUNCTION snowflake_create_public_id_key(key bytea DEFAULT NULL) RETURNS void
    VOLATILE LANGUAGE sql RETURN snowflake_id_internal.create_public_id_key(key);
COMMENT ON FUNCTION snowflake_create_public_id_key(bytea) IS 'store the key of public IDs, unless there is one';

-- They need no grant, whatever the default privileges are. The last one checks its caller itself.
GRANT EXECUTE ON FUNCTION
    snowflake_public_id(bigint, text),
    snowflake_from_public_id(text, text),
    snowflake_create_public_id_key(bytea)
    TO PUBLIC;

-- The planner puts the rest into plans. See src/planner/public_id_filter.rs and public_id_union.rs.

CREATE FUNCTION snowflake_id_internal.decode_exact(text, text) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'decode_exact_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.decode_exact(text, text) IS
    'the ID whose public ID is exactly this text, or NULL';

CREATE FUNCTION snowflake_id_internal.decode_each(text[], text) RETURNS bigint[]
    STABLE STRICT PARALLEL SAFE COST 100 LANGUAGE c AS 'MODULE_PATHNAME', 'decode_each_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.decode_each(text[], text) IS 'the IDs whose public IDs are in the array';

CREATE FUNCTION snowflake_id_internal.decode_extreme(text[], text, boolean) RETURNS bigint
    STABLE STRICT PARALLEL SAFE COST 100 LANGUAGE c AS 'MODULE_PATHNAME', 'decode_extreme_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.decode_extreme(text[], text, boolean) IS
    'the highest ID whose public ID is in the array, or with false the lowest';

CREATE FUNCTION snowflake_id_internal.member_qual_support(internal) RETURNS internal
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'member_qual_support_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.member_qual_support(internal) IS 'planner support for member_qual()';

CREATE FUNCTION snowflake_id_internal.member_qual(boolean) RETURNS boolean
    IMMUTABLE STRICT PARALLEL SAFE SUPPORT snowflake_id_internal.member_qual_support LANGUAGE sql RETURN $1;
COMMENT ON FUNCTION snowflake_id_internal.member_qual(boolean) IS
    'its argument, which is a qual that a UNION ALL hands down to its members';

