
-- Converting IDs to short codes and back. The code is in src/api/text.rs.

CREATE FUNCTION snowflake_to_text(id bigint, format text DEFAULT 'base62') RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_to_text';
COMMENT ON FUNCTION snowflake_to_text(bigint, text) IS 'an ID as fixed-width base62 or base32';

CREATE FUNCTION snowflake_from_text(code text, format text DEFAULT 'base62') RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_from_text';
COMMENT ON FUNCTION snowflake_from_text(text, text) IS 'the inverse of snowflake_to_text';

CREATE FUNCTION snowflake_mask(n bigint, key bytea) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE COST 100 LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_mask';
COMMENT ON FUNCTION snowflake_mask(bigint, bytea) IS 'a short keyed code that hides time and order';

CREATE FUNCTION snowflake_unmask(code text, key bytea) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE COST 100 LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_unmask';
COMMENT ON FUNCTION snowflake_unmask(text, bytea) IS 'the inverse of snowflake_mask';
