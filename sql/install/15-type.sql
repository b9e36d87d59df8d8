
-- The type snowflake: a bigint that JSON writes as a string.
--
-- The type has no operators of its own. It uses bigint's through a binary-coercible cast, as varchar
-- uses text's, and so a column keeps its indexes when it changes from one type to the other.

-- Say what to rename if a table, view or type already has the name.
DO $$
DECLARE
    clash pg_catalog.oid := pg_catalog.to_regtype('@extschema@.snowflake');
    kind pg_catalog.text;
BEGIN
    SELECT CASE
        WHEN t.typtype = 'd' THEN 'domain'
        WHEN c.relkind = 'v' THEN 'view'
        WHEN c.relkind = 'm' THEN 'materialized view'
        WHEN c.relkind <> 'c' THEN 'table'
        ELSE 'type' END
    INTO kind
    FROM pg_catalog.pg_type t LEFT JOIN pg_catalog.pg_class c ON c.oid = t.typrelid
    WHERE t.oid = clash;
    IF FOUND THEN
        RAISE duplicate_object USING
            MESSAGE = pg_catalog.format('cannot create type snowflake: %s %s has that name',
                                        kind, '@extschema@.snowflake'),
            HINT = pg_catalog.format('Rename it first: ALTER %s %s RENAME TO old_snowflake.',
                                     pg_catalog.upper(kind), '@extschema@.snowflake');
    END IF;
END
$$;

CREATE TYPE @extschema@.snowflake;

CREATE FUNCTION snowflake_id_internal.type_in(pg_catalog.cstring) RETURNS @extschema@.snowflake
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'int8in';
COMMENT ON FUNCTION snowflake_id_internal.type_in(pg_catalog.cstring) IS 'a snowflake from text';

CREATE FUNCTION snowflake_id_internal.type_out(@extschema@.snowflake) RETURNS pg_catalog.cstring
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'int8out';
COMMENT ON FUNCTION snowflake_id_internal.type_out(@extschema@.snowflake) IS 'a snowflake as text';

CREATE FUNCTION snowflake_id_internal.type_receive(pg_catalog.internal) RETURNS @extschema@.snowflake
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'int8recv';
COMMENT ON FUNCTION snowflake_id_internal.type_receive(pg_catalog.internal) IS
    'a snowflake from its binary form';

CREATE FUNCTION snowflake_id_internal.type_send(@extschema@.snowflake) RETURNS pg_catalog.bytea
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'int8send';
COMMENT ON FUNCTION snowflake_id_internal.type_send(@extschema@.snowflake) IS
    'a snowflake in its binary form';

-- The numeric category lets the type be mixed with integers in COALESCE, CASE, IN and UNION.
CREATE TYPE @extschema@.snowflake (
    INPUT = snowflake_id_internal.type_in, OUTPUT = snowflake_id_internal.type_out,
    RECEIVE = snowflake_id_internal.type_receive, SEND = snowflake_id_internal.type_send,
    LIKE = pg_catalog.int8, CATEGORY = 'N');
COMMENT ON TYPE @extschema@.snowflake IS 'a bigint that JSON writes as a string';

-- A second implicit cast away from the type would make every comparison ambiguous.
CREATE CAST (@extschema@.snowflake AS bigint) WITHOUT FUNCTION AS IMPLICIT;
COMMENT ON CAST (@extschema@.snowflake AS bigint) IS 'the same bits';

CREATE CAST (bigint AS @extschema@.snowflake) WITHOUT FUNCTION AS IMPLICIT;
COMMENT ON CAST (bigint AS @extschema@.snowflake) IS 'the same bits';

-- The other casts could use bigint's own functions, but only while the two above exist, and
-- pg_upgrade from before PostgreSQL 16 does not know to create those two first.
CREATE FUNCTION snowflake_id_internal.to_snowflake(smallint) RETURNS @extschema@.snowflake
    IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE LANGUAGE internal AS 'int28';
COMMENT ON FUNCTION snowflake_id_internal.to_snowflake(smallint) IS 'the cast from smallint';
CREATE CAST (smallint AS @extschema@.snowflake)
    WITH FUNCTION snowflake_id_internal.to_snowflake(smallint) AS IMPLICIT;
COMMENT ON CAST (smallint AS @extschema@.snowflake) IS 'as to bigint';

CREATE FUNCTION snowflake_id_internal.to_snowflake(integer) RETURNS @extschema@.snowflake
    IMMUTABLE STRICT LEAKPROOF PARALLEL SAFE LANGUAGE internal AS 'int48';
COMMENT ON FUNCTION snowflake_id_internal.to_snowflake(integer) IS 'the cast from integer';
CREATE CAST (integer AS @extschema@.snowflake)
    WITH FUNCTION snowflake_id_internal.to_snowflake(integer) AS IMPLICIT;
COMMENT ON CAST (integer AS @extschema@.snowflake) IS 'as to bigint';

CREATE FUNCTION snowflake_id_internal.to_snowflake(numeric) RETURNS @extschema@.snowflake
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'numeric_int8';
COMMENT ON FUNCTION snowflake_id_internal.to_snowflake(numeric) IS 'the cast from numeric';
CREATE CAST (numeric AS @extschema@.snowflake)
    WITH FUNCTION snowflake_id_internal.to_snowflake(numeric) AS ASSIGNMENT;
COMMENT ON CAST (numeric AS @extschema@.snowflake) IS 'as to bigint';

CREATE FUNCTION snowflake_id_internal.to_numeric(@extschema@.snowflake) RETURNS numeric
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'int8_numeric';
COMMENT ON FUNCTION snowflake_id_internal.to_numeric(@extschema@.snowflake) IS 'the cast to numeric';
CREATE CAST (@extschema@.snowflake AS numeric)
    WITH FUNCTION snowflake_id_internal.to_numeric(@extschema@.snowflake) AS ASSIGNMENT;
COMMENT ON CAST (@extschema@.snowflake AS numeric) IS 'as from bigint';

-- bigint's min and max would return a bigint, so the type has its own. They cannot use an index,
-- because a SORTOP must be an operator on this exact type that is in the index's operator class.
CREATE FUNCTION snowflake_id_internal.smaller(@extschema@.snowflake, @extschema@.snowflake)
    RETURNS @extschema@.snowflake IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'int8smaller';
COMMENT ON FUNCTION snowflake_id_internal.smaller(@extschema@.snowflake, @extschema@.snowflake) IS
    'the transition function of min';
CREATE AGGREGATE @extschema@.min(@extschema@.snowflake) (
    SFUNC = snowflake_id_internal.smaller, COMBINEFUNC = snowflake_id_internal.smaller,
    STYPE = @extschema@.snowflake, PARALLEL = SAFE);
COMMENT ON AGGREGATE @extschema@.min(@extschema@.snowflake) IS 'the lowest ID, as a snowflake';

CREATE FUNCTION snowflake_id_internal.larger(@extschema@.snowflake, @extschema@.snowflake)
    RETURNS @extschema@.snowflake IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'int8larger';
COMMENT ON FUNCTION snowflake_id_internal.larger(@extschema@.snowflake, @extschema@.snowflake) IS
    'the transition function of max';
CREATE AGGREGATE @extschema@.max(@extschema@.snowflake) (
    SFUNC = snowflake_id_internal.larger, COMBINEFUNC = snowflake_id_internal.larger,
    STYPE = @extschema@.snowflake, PARALLEL = SAFE);
COMMENT ON AGGREGATE @extschema@.max(@extschema@.snowflake) IS 'the highest ID, as a snowflake';

-- Like bigint, the type needs no grant, whatever the default privileges are.
GRANT USAGE ON TYPE @extschema@.snowflake TO PUBLIC;
GRANT EXECUTE ON FUNCTION
    snowflake_id_internal.to_snowflake(smallint),
    snowflake_id_internal.to_snowflake(integer),
    snowflake_id_internal.to_snowflake(numeric),
    snowflake_id_internal.to_numeric(@extschema@.snowflake),
    @extschema@.min(@extschema@.snowflake),
    @extschema@.max(@extschema@.snowflake)
    TO PUBLIC;
