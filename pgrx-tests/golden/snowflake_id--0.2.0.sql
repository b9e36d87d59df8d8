\echo Use "CREATE EXTENSION snowflake_id" to load this file. \quit

-- The database's horizon. See "Stored formats" in docs/guarantees.md.

CREATE SCHEMA snowflake_id_internal;
COMMENT ON SCHEMA snowflake_id_internal IS 'storage and helpers of snowflake_id; not an interface';

CREATE SEQUENCE snowflake_id_internal.layout MINVALUE 0;
COMMENT ON SEQUENCE snowflake_id_internal.layout IS 'packed layout of this database''s IDs, or 0';

CREATE SEQUENCE snowflake_id_internal.horizon MINVALUE 0;
COMMENT ON SEQUENCE snowflake_id_internal.horizon IS
    'Unix milliseconds; the time of every ID that this database issued is earlier';

CREATE SEQUENCE snowflake_id_internal.seal MINVALUE -9223372036854775808 START 0;
COMMENT ON SEQUENCE snowflake_id_internal.seal IS
    'tells the running server whether it wrote the horizon itself';

-- pg_dump carries the values, whoever runs it. A restored seal would mean nothing.
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_internal.layout', '');
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_internal.horizon', '');
GRANT USAGE ON SCHEMA snowflake_id_internal TO PUBLIC;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO PUBLIC;

-- A database's owner can restore them. That cannot harm another database: a horizon counts only for
-- its own, and only until the clock allows passing it.
GRANT UPDATE ON SEQUENCE snowflake_id_internal.layout, snowflake_id_internal.horizon
    TO pg_database_owner;

-- No seal yet. Tools that count from the minimum would take 0 for half used.
SELECT pg_catalog.setval('snowflake_id_internal.seal', -4611686018427387904);

CREATE FUNCTION snowflake_id_internal.used_until() RETURNS bigint
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_used_until';
COMMENT ON FUNCTION snowflake_id_internal.used_until() IS
    'Unix milliseconds; the time of every ID that this server issued is earlier';

-- The tables may still hold IDs from before a DROP EXTENSION.
SELECT pg_catalog.setval('snowflake_id_internal.horizon', snowflake_id_internal.used_until());

-- The type snowflake: a bigint that JSON writes as a string.
--
-- It has no operators of its own. It borrows bigint's through a free cast, as varchar borrows text's,
-- and so a column keeps its indexes when it changes from one type to the other.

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

-- The numeric category lets it meet integers in COALESCE, CASE, IN and UNION.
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
-- pg_upgrade from before PostgreSQL 16 does not know to make those first.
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

-- bigint's min and max would return a bigint. These cannot have a SORTOP, and so use no index:
-- PostgreSQL wants an operator on the very type, in the index's operator class.
CREATE FUNCTION snowflake_id_internal.smaller(@extschema@.snowflake, @extschema@.snowflake)
    RETURNS @extschema@.snowflake IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'int8smaller';
COMMENT ON FUNCTION snowflake_id_internal.smaller(@extschema@.snowflake, @extschema@.snowflake) IS
    'a step of min';
CREATE AGGREGATE @extschema@.min(@extschema@.snowflake) (
    SFUNC = snowflake_id_internal.smaller, COMBINEFUNC = snowflake_id_internal.smaller,
    STYPE = @extschema@.snowflake, PARALLEL = SAFE);
COMMENT ON AGGREGATE @extschema@.min(@extschema@.snowflake) IS 'the lowest ID, as a snowflake';

CREATE FUNCTION snowflake_id_internal.larger(@extschema@.snowflake, @extschema@.snowflake)
    RETURNS @extschema@.snowflake IMMUTABLE STRICT PARALLEL SAFE LANGUAGE internal AS 'int8larger';
COMMENT ON FUNCTION snowflake_id_internal.larger(@extschema@.snowflake, @extschema@.snowflake) IS
    'a step of max';
CREATE AGGREGATE @extschema@.max(@extschema@.snowflake) (
    SFUNC = snowflake_id_internal.larger, COMBINEFUNC = snowflake_id_internal.larger,
    STYPE = @extschema@.snowflake, PARALLEL = SAFE);
COMMENT ON AGGREGATE @extschema@.max(@extschema@.snowflake) IS 'the highest ID, as a snowflake';

-- Like bigint, it needs no grant, whatever the default privileges are.
GRANT USAGE ON TYPE @extschema@.snowflake TO PUBLIC;
GRANT EXECUTE ON FUNCTION
    snowflake_id_internal.to_snowflake(smallint),
    snowflake_id_internal.to_snowflake(integer),
    snowflake_id_internal.to_snowflake(numeric),
    snowflake_id_internal.to_numeric(@extschema@.snowflake),
    @extschema@.min(@extschema@.snowflake),
    @extschema@.max(@extschema@.snowflake)
    TO PUBLIC;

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

-- Keys of sharded tables.

CREATE FUNCTION snowflake_shard(key bigint, shards integer, method text DEFAULT 'hash')
    RETURNS integer
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_shard_wrapper';
COMMENT ON FUNCTION snowflake_shard(bigint, integer, text) IS 'the shard that a key belongs to';

-- A twin, as next_for_copy(internal) is.
CREATE FUNCTION snowflake_id_internal.next_for_copy(integer, integer, text, internal) RETURNS bigint
    STABLE STRICT COST 100 LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_next_in_shard_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.next_for_copy(integer, integer, text, internal) IS
    'snowflake_next_in_shard() as COPY calls it, so that rows are batched';

CREATE FUNCTION snowflake_next_in_shard(shard integer, shards integer, method text DEFAULT 'hash')
    RETURNS bigint VOLATILE STRICT SUPPORT snowflake_id_internal.next_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_next_in_shard_wrapper';
COMMENT ON FUNCTION snowflake_next_in_shard(integer, integer, text) IS
    'a new ID that belongs to the given shard';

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

-- Restricted, so that the one value of a statement comes from the leader.
CREATE FUNCTION snowflake_settled() RETURNS bigint
    STABLE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_settled_wrapper';
COMMENT ON FUNCTION snowflake_settled() IS 'an ID up to which no further row can appear';

-- IDs as text.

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

-- Watching and repairing the generator.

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

-- What adopting keys and maintaining partitions both need to know.

CREATE FUNCTION snowflake_id_internal.is_bigint(typ regtype) RETURNS boolean
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN typ = 'int8'::regtype OR EXISTS (
        SELECT FROM pg_cast
        WHERE (castsource, casttarget, castmethod) = (typ::oid, 'int8'::regtype::oid, 'b'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_bigint(regtype) IS
    'whether a type is bigint, or is stored and cast as one';

CREATE FUNCTION snowflake_id_internal.require_own_table(tbl regclass) RETURNS void
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl AND relkind IN ('r', 'p')) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', tbl);
    ELSIF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = tbl), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', tbl);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_own_table(regclass) IS
    'fail unless a relation is a table and the caller has its owner''s rights';

CREATE FUNCTION snowflake_id_internal.require_read_committed(task text) RETURNS void
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot %s under a snapshot that may miss rows and objects', task),
            HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_read_committed(text) IS
    'fail unless queries see what was committed while a lock was awaited';

-- Which keys to adopt.

CREATE TYPE snowflake_id_internal.key AS (tbl regclass, col name, kind text, source text);
COMMENT ON TYPE snowflake_id_internal.key IS 'a column to adopt, what fills it, and its default';
GRANT USAGE ON TYPE snowflake_id_internal.key TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.key_of(tbl regclass, col name)
    RETURNS snowflake_id_internal.key
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET quote_all_identifiers = off AS $$
BEGIN
    RETURN (
        SELECT (tbl, col, CASE
            WHEN attinhcount > 0 THEN 'inherited'
            WHEN attgenerated <> '' OR NOT (atttypid IN ('int2'::regtype, 'int4'::regtype)
                OR snowflake_id_internal.is_bigint(atttypid::regtype)) THEN 'other'
            WHEN attidentity <> ''
                OR source ~ '^nextval[(]+''([^'']|'''')*''(::text[)])?::regclass[)]$' THEN 'sequence'
            WHEN EXISTS (
                SELECT FROM pg_depend JOIN pg_proc ON pg_proc.oid = refobjid
                WHERE (classid, objid) = ('pg_attrdef'::regclass, pg_attrdef.oid)
                  AND refclassid = 'pg_proc'::regclass
                  AND proname IN ('snowflake_next', 'snowflake_next_in_shard')
                  AND pronamespace = '@extschema@'::regnamespace OFFSET 0) THEN 'adopted'
            -- The default calls a function.
            WHEN source ~ '[[:alnum:]_"][(]' THEN 'generator'
            ELSE 'other' END, source)::snowflake_id_internal.key
        FROM pg_attribute
        LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum),
        pg_get_expr(adbin, adrelid) source
        WHERE attrelid = tbl AND attname = col);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_of(regclass, name) IS
    'a column as a key, of the kind sequence, generator, adopted, inherited or other';

CREATE FUNCTION snowflake_id_internal.key_name(tbl regclass, col name) RETURNS name
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names name[];
BEGIN
    IF col IS NULL THEN
        SELECT array_agg(attname) INTO names
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE conrelid = tbl AND contype = 'p';
        IF cardinality(names) IS DISTINCT FROM 1 THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('table %s has no single-column primary key', tbl),
                HINT = 'Name the column in the second argument.';
        END IF;
        RETURN names[1];
    END IF;

    SELECT array_agg(attname) INTO names FROM pg_attribute
    WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped
      AND lower(btrim(attname, ' "')) = lower(btrim(col, ' "'));
    IF col = ANY (names) THEN
        RETURN col;
    ELSIF names IS NULL THEN
        RAISE undefined_column USING MESSAGE = format('table %s has no column %I', tbl, col);
    ELSIF cardinality(names) > 1 THEN
        RAISE ambiguous_column USING
            MESSAGE = format('column %I of table %s could be any of %s', col, tbl, names);
    END IF;
    RETURN names[1];
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_name(regclass, name) IS
    'the column that a user means, by default the primary key';

CREATE FUNCTION snowflake_id_internal.schema_keys(nsp regnamespace)
    RETURNS TABLE (rel regclass, key snowflake_id_internal.key, why_left text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT t.oid::regclass, k, CASE
        WHEN EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid, deptype) = ('pg_class'::regclass, t.oid, 'e') OFFSET 0
        ) THEN 'it belongs to an extension'
        WHEN conkey IS NULL THEN 'it has no primary key'
        WHEN cardinality(conkey) > 1 THEN 'its primary key has several columns'
        WHEN k.kind = 'inherited' THEN 'its key is inherited'
        WHEN k.kind = 'generator' THEN format(
            'its key is filled by %s, which snowflake_adopt(%L) would replace', k.source, k.tbl)
        WHEN k.kind = 'other' THEN format(
            'its key, of type %s, is neither serial nor identity', atttypid::regtype)
        END
    FROM pg_class t
    LEFT JOIN LATERAL (
        SELECT conkey, attname, atttypid
        FROM pg_constraint JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1])
        WHERE conrelid = t.oid AND contype = 'p' LIMIT 1
    ) primary_key ON true,
    snowflake_id_internal.key_of(t.oid::regclass, attname) k
    WHERE relnamespace = nsp AND relkind IN ('r', 'p', 'f')
      -- A partition shares the fate of its root.
      AND NOT (relispartition AND
          (SELECT relnamespace = nsp FROM pg_class WHERE oid = pg_partition_root(t.oid)))
    ORDER BY relname
$$;
COMMENT ON FUNCTION snowflake_id_internal.schema_keys(regnamespace) IS
    'the tables of a schema, each with its primary key or the reason to leave it';

-- What adopting some keys has to touch, read from the catalog.
--
-- A job may have thousands of tables, and the catalog's statistics may know none of them. So each
-- step starts from what it has and follows an index; OFFSET 0 holds the planner to that.

CREATE TYPE snowflake_id_internal.key_column AS
    (rel regclass, num smallint, label name, narrow boolean, inherited boolean);
COMMENT ON TYPE snowflake_id_internal.key_column IS 'a column that will hold new IDs';
GRANT USAGE ON TYPE snowflake_id_internal.key_column TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.family(tbl regclass) RETURNS SETOF regclass
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE family(rel) AS (
        SELECT tbl::oid
        UNION
        SELECT inhrelid
        FROM family, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = rel OFFSET 0) child
    )
    SELECT rel::regclass FROM family
$$;
COMMENT ON FUNCTION snowflake_id_internal.family(regclass) IS
    'a table with all its partitions and children';

CREATE FUNCTION snowflake_id_internal.users_of(rel regclass, num smallint)
    RETURNS TABLE (classid oid, objid oid, objsubid integer, deptype "char")
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT classid, objid, objsubid, deptype FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = rel
      AND refobjsubid = coalesce(num, refobjsubid)
$$;
COMMENT ON FUNCTION snowflake_id_internal.users_of(regclass, smallint) IS
    'the objects that depend on a column, or for NULL on any part of the relation';

CREATE FUNCTION snowflake_id_internal.foreign_keys(rel regclass, num smallint)
    RETURNS TABLE (oid oid, conname name, conparentid oid, conindid oid,
                   conrelid oid, conkey smallint[], confrelid oid, confkey smallint[])
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT c.oid, conname, conparentid, conindid, conrelid, conkey, confrelid, confkey
    FROM pg_depend, LATERAL (SELECT * FROM pg_constraint WHERE oid = objid OFFSET 0) c
    WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel::oid, num)
      AND classid = 'pg_constraint'::regclass AND contype = 'f'
$$;
COMMENT ON FUNCTION snowflake_id_internal.foreign_keys(regclass, smallint) IS
    'the foreign keys that have a column at either end';

CREATE FUNCTION snowflake_id_internal.key_columns(keys snowflake_id_internal.key[])
    RETURNS snowflake_id_internal.key_column[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE reached(rel, num, label, narrow, inherited) AS (
        SELECT a.* FROM unnest(keys), LATERAL (
            SELECT attrelid::regclass, attnum, attname, attlen IN (2, 4), attinhcount > 0
            FROM pg_attribute WHERE attrelid = tbl AND attname = col OFFSET 0
        ) a
        UNION
        SELECT a.* FROM reached, LATERAL (
            SELECT conrelid, (SELECT attname FROM pg_attribute
                              WHERE (attrelid, attnum) = (conrelid, pair.referencing))
            FROM snowflake_id_internal.foreign_keys(rel, num),
                 unnest(confkey, conkey) AS pair(referenced, referencing)
            WHERE confrelid = rel AND pair.referenced = num
            UNION ALL
            SELECT inhrelid, label FROM pg_inherits WHERE inhparent = rel
            UNION ALL
            -- An inherited column can be widened only through its parent.
            SELECT inhparent, label FROM pg_inherits WHERE inhrelid = rel AND narrow
            OFFSET 0
        ) next(tbl, col), LATERAL (
            SELECT attrelid::regclass, attnum, attname, attlen IN (2, 4), attinhcount > 0
            FROM pg_attribute WHERE attrelid = tbl AND attname = col OFFSET 0
        ) a
    )
    SELECT ARRAY(SELECT reached::snowflake_id_internal.key_column FROM reached)
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_columns(snowflake_id_internal.key[]) IS
    'some keys, and all columns that get their values through foreign keys or inheritance';

CREATE FUNCTION snowflake_id_internal.key_views(columns snowflake_id_internal.key_column[])
    RETURNS regclass[] STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE reached(rel, num, depth) AS (
        SELECT rel, num, 0 FROM unnest(columns) WHERE narrow
        UNION
        SELECT ev_class::regclass, NULL, depth + 1
        FROM reached, snowflake_id_internal.users_of(rel, num), LATERAL (
            SELECT ev_class FROM pg_rewrite
            WHERE oid = objid AND rulename = '_RETURN'
              AND (SELECT relkind = 'v' FROM pg_class WHERE oid = ev_class) OFFSET 0
        ) viewer
        WHERE classid = 'pg_rewrite'::regclass AND ev_class <> rel
          -- CREATE OR REPLACE can tie views into a circle.
          AND depth < (SELECT count(*) FROM pg_rewrite)
    )
    SELECT ARRAY(SELECT rel FROM reached WHERE depth > 0 GROUP BY rel ORDER BY max(depth), rel::text)
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_views(snowflake_id_internal.key_column[]) IS
    'the views that widening has to make again, each after those that it reads';

CREATE FUNCTION snowflake_id_internal.key_sequences(keys snowflake_id_internal.key[])
    RETURNS TABLE (seq regclass, is_identity boolean, other_user text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH members AS MATERIALIZED (
        SELECT member, kind, attnum,
               (SELECT oid FROM pg_attrdef WHERE (adrelid, adnum) = (member::oid, attnum)) AS replaced
        FROM unnest(keys), snowflake_id_internal.family(tbl) member,
        LATERAL (SELECT attnum FROM pg_attribute WHERE attrelid = member AND attname = col OFFSET 0) a
        WHERE kind <> 'adopted'
    )
    SELECT owned.objid::regclass, owned.deptype = 'i',
           min(pg_describe_object(u.classid, u.objid, u.objsubid)) FILTER (
               WHERE owned.deptype = 'i' OR u.classid <> 'pg_attrdef'::regclass
                  OR u.objid NOT IN (SELECT replaced FROM members WHERE replaced IS NOT NULL))
    FROM members, snowflake_id_internal.users_of(member, attnum) owned
    LEFT JOIN snowflake_id_internal.users_of(owned.objid::regclass, 0::smallint) u ON u.deptype = 'n'
    WHERE owned.classid = 'pg_class'::regclass
      AND (SELECT true FROM pg_sequence WHERE seqrelid = owned.objid)
    GROUP BY owned.objid, owned.deptype
    -- A generator may name the sequence in its body, where no dependency shows, and serve others too.
    HAVING bool_or(kind = 'sequence' OR (u.classid, u.objid) = ('pg_attrdef'::regclass, replaced))
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_sequences(snowflake_id_internal.key[]) IS
    'the sequences that some keys own and give up, each with something else that uses it';

CREATE FUNCTION snowflake_id_internal.key_triggers(columns snowflake_id_internal.key_column[])
    RETURNS TABLE (trig oid, rel regclass, label name, func regprocedure, cached boolean, own boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT t.oid, rel, tgname, tgfoid::regprocedure, cached, own
    FROM (SELECT DISTINCT rel FROM unnest(columns) WHERE narrow) widened,
    LATERAL (SELECT * FROM pg_trigger WHERE tgrelid = rel OFFSET 0) t,
    LATERAL (
        SELECT prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql'),
               pg_has_role(proowner, 'USAGE')
        FROM pg_proc WHERE oid = tgfoid OFFSET 0
    ) f(cached, own)
    WHERE NOT tgisinternal AND tgparentid = 0
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_triggers(snowflake_id_internal.key_column[]) IS
    'the triggers on widened tables; whether connections cache each function, and the caller owns it';

-- What the catalog shows that an adoption cannot carry over.

CREATE FUNCTION snowflake_id_internal.key_obstacles(keys snowflake_id_internal.key[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('table %s belongs to role %s', tbl, relowner::regrole)
    FROM unnest(keys) JOIN pg_class ON oid = tbl WHERE NOT pg_has_role(relowner, 'USAGE')

    UNION
    SELECT format('row-level security may hide existing values of %s', tbl)
    FROM unnest(keys) WHERE row_security_active(tbl::oid)

    UNION
    SELECT format('%s uses identity sequence %s', other_user, seq)
    FROM snowflake_id_internal.key_sequences(keys) WHERE is_identity AND other_user IS NOT NULL

    UNION
    SELECT format('foreign key %I on %s takes the values of column %I from %s',
                  conname, conrelid::regclass, col, confrelid::regclass)
    FROM unnest(keys), snowflake_id_internal.family(tbl) member,
    LATERAL (SELECT attnum FROM pg_attribute WHERE attrelid = member AND attname = col OFFSET 0) a,
    snowflake_id_internal.foreign_keys(member, attnum)
    -- A key such as (tenant, id) may be checked against itself.
    WHERE conrelid = member AND attnum = ANY (conkey) AND conparentid = 0 AND confrelid <> conrelid
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_obstacles(snowflake_id_internal.key[]) IS
    'why some keys cannot get a new default';

CREATE FUNCTION snowflake_id_internal.column_obstacles(columns snowflake_id_internal.key_column[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH narrow AS MATERIALIZED (
        SELECT rel, num, inherited, format('%s.%I', rel, label) AS title
        FROM unnest(columns) WHERE narrow
    )
    SELECT format('column %s %s', title, reason)
    FROM narrow
    JOIN pg_class ON pg_class.oid = rel
    JOIN pg_attribute ON (attrelid, attnum) = (rel::oid, num),
    LATERAL (VALUES
        (NOT pg_has_role(relowner, 'USAGE'), format('belongs to role %s', relowner::regrole)),
        (atttypid NOT IN ('int2'::regtype, 'int4'::regtype),
            format('has type %s', atttypid::regtype)),
        (relkind = 'f', 'is in a foreign table'),
        (reloftype <> 0, 'is in a typed table'),
        (attinhcount > 1, 'is inherited from several tables'),
        (EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid, objsubid) = ('pg_class'::regclass, rel::oid, num)
              AND (refclassid, refobjid, deptype) = (classid, objid, 'i') OFFSET 0
         ), 'is in a partition key, which cannot change its type')
    ) checks(failed, reason)
    WHERE failed

    UNION
    SELECT format('%s uses column %s', pg_describe_object(classid, objid, objsubid), title)
    FROM narrow, snowflake_id_internal.users_of(rel, num)
    -- ALTER TABLE rebuilds all these itself, but for the views.
    WHERE NOT CASE classid::regclass
        WHEN 'pg_constraint'::regclass THEN true
        WHEN 'pg_statistic_ext'::regclass THEN true
        WHEN 'pg_class'::regclass THEN
            (SELECT relkind IN ('i', 'I', 'S') FROM pg_class WHERE oid = objid)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adnum = num FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN (
            SELECT rulename = '_RETURN' AND relkind = 'v'
            FROM pg_rewrite JOIN pg_class ON pg_class.oid = ev_class WHERE pg_rewrite.oid = objid)
        ELSE false END

    UNION
    SELECT format('column %s.%I stores rows of %s', attrelid::regclass, attname, rel)
    FROM narrow, LATERAL (
        SELECT attrelid, attname
        FROM pg_class source
        JOIN pg_type ON pg_type.oid = source.reltype
        JOIN pg_depend ON refclassid = 'pg_type'::regclass AND refobjid IN (pg_type.oid, typarray)
        JOIN pg_attribute ON (classid, objid, objsubid) = ('pg_class'::regclass, attrelid, attnum)
        JOIN pg_class store ON store.oid = attrelid AND store.relkind IN ('r', 'p', 'm')
        WHERE source.oid = rel OFFSET 0
    ) stored

    UNION
    SELECT format('foreign key %I on %s leads straight to partition %s',
                  conname, conrelid::regclass, rel)
    FROM narrow, snowflake_id_internal.foreign_keys(rel, num)
    -- ALTER TABLE cannot rebuild the partition's share of an index under such a key.
    WHERE inherited AND confrelid = rel AND num = ANY (confkey) AND conparentid = 0
      AND (SELECT relispartition FROM pg_class WHERE oid = conindid)

    UNION
    SELECT format('trigger %I on %s would fail in open connections, and renewing it takes EXECUTE on %s',
                  label, rel, func)
    FROM snowflake_id_internal.key_triggers(columns)
    WHERE cached AND NOT own AND NOT has_function_privilege(func::oid, 'EXECUTE')
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_obstacles(snowflake_id_internal.key_column[]) IS
    'why some columns cannot be widened';

CREATE FUNCTION snowflake_id_internal.view_obstacles(rels regclass[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH views AS MATERIALIZED (
        SELECT rel, relowner, relnamespace, relpersistence, relacl, reltype, typarray
        FROM unnest(rels) rel
        JOIN pg_class ON pg_class.oid = rel
        JOIN pg_type ON pg_type.oid = reltype
    )
    SELECT format('view %s %s', rel, reason)
    FROM views,
    LATERAL (VALUES
        (NOT pg_has_role(relowner, 'USAGE'), format('belongs to role %s', relowner::regrole)),
        (NOT has_schema_privilege(relowner, relnamespace, 'CREATE')
            AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user),
            format('is in schema %s, where its owner cannot create it', relnamespace::regnamespace)),
        (relpersistence = 't', 'is temporary'),
        (EXISTS (SELECT FROM pg_seclabel WHERE (classoid, objoid) = ('pg_class'::regclass, rel::oid)),
            'has a security label'),
        (EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid) = ('pg_class'::regclass, rel::oid) AND deptype IN ('e', 'x')
         ), 'belongs to an extension'),
        (EXISTS (
            SELECT FROM aclexplode(relacl) WHERE grantor <> relowner
            UNION ALL
            SELECT FROM pg_attribute, aclexplode(attacl) WHERE attrelid = rel AND grantor <> relowner
         ), 'has a grant that its owner did not make')
    ) checks(failed, reason)
    WHERE failed

    UNION
    SELECT format('%s uses view %s', pg_describe_object(classid, objid, objsubid), rel)
    FROM views, LATERAL (
        SELECT * FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = rel
        UNION ALL
        SELECT * FROM pg_depend
        WHERE refclassid = 'pg_type'::regclass AND refobjid IN (reltype, typarray) OFFSET 0
    ) d
    WHERE deptype <> 'i' AND NOT CASE classid::regclass
        WHEN 'pg_class'::regclass THEN objid IN (SELECT rel::oid FROM views)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid = rel FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN
            (SELECT ev_class FROM pg_rewrite WHERE oid = objid AND rulename = '_RETURN')
            IN (SELECT rel::oid FROM views) IS TRUE
        ELSE false END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_obstacles(regclass[]) IS
    'why some views cannot be made again as they are';

-- Whether a table would take a row with a new ID.
--
-- Each of its rules is evaluated over some rows twice: with new IDs put in, and with the values that
-- the old generator would give next. A rule that passes only the latter is an obstacle. One that fails
-- both, such as `slug = 'p' || id`, ties another column to the key and has nothing against new IDs.
-- Nothing is written, so this works in a read-only transaction.

CREATE FUNCTION snowflake_id_internal.tokens(code text) RETURNS text[]
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN ARRAY(SELECT token[1] FROM regexp_matches(
        code, '"(?:[^"]|"")*"|''(?:[^'']|'''')*''|[[:alnum:]_.]+|.', 'g') token);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.tokens(text) IS
    'an expression as PostgreSQL prints it, cut into names, constants and single characters';

CREATE FUNCTION snowflake_id_internal.row_rules(rel regclass)
    RETURNS TABLE (title text, test text, is_condition boolean)
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH rules(title, test, is_condition) AS MATERIALIZED (
        SELECT format('constraint %I on %s rejects', conname, rel), pg_get_expr(conbin, rel), true
        FROM pg_constraint
        -- A child of plain inheritance may be there for the old IDs alone.
        WHERE conrelid = rel AND contype = 'c' AND coninhcount = 0 AND NOT EXISTS (
            SELECT FROM pg_attribute
            WHERE attrelid = rel AND attnum = ANY (conkey) AND attinhcount > 0
              AND pg_partition_root(rel) IS NULL)
        UNION ALL
        SELECT format('no partition of %s accepts', rel), (
                   SELECT string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR ')
                   FROM pg_inherits WHERE inhparent = rel), true
        FROM pg_partitioned_table WHERE partrelid = rel AND partstrat <> 'h'
        UNION ALL
        SELECT format('index %s on %s fails on', indexrelid::regclass, rel),
               format('CASE WHEN %s THEN num_nulls(%s) >= 0 END',
                      coalesce(pg_get_expr(indpred, rel), 'true'),
                      coalesce(pg_get_expr(indexprs, rel), '0')), false
        FROM pg_index
        WHERE indrelid = rel AND num_nonnulls(indexprs, indpred) > 0
          AND (SELECT NOT relispartition FROM pg_class WHERE oid = indexrelid)
        UNION ALL
        SELECT format('%scolumn %I of %s fails on',
                      CASE WHEN attgenerated <> '' THEN 'generated ' END, attname, rel),
               -- A cast cuts short a string that an insert would refuse.
               CASE WHEN typcategory = 'S' AND attgenerated <> '' THEN format(
                   'rtrim(%I::text) = rtrim((%s)::text)', attname,
                   (SELECT pg_get_expr(adbin, rel) FROM pg_attrdef
                    WHERE (adrelid, adnum) = (attrelid, attnum)))
               ELSE format('num_nulls(%I) >= 0', attname) END, false
        FROM pg_attribute JOIN pg_type ON pg_type.oid = atttypid
        WHERE attrelid = rel AND attinhcount = 0 AND (attgenerated <> '' OR typtype = 'd')
    )
    SELECT title, (
        -- A generated column stands for its expression.
        SELECT string_agg(CASE WHEN adbin IS NULL THEN token ELSE format('CAST(%s AS %s)',
                   pg_get_expr(adbin, rel), format_type(atttypid, atttypmod)) END, '' ORDER BY n)
        -- A partition's rules matter only for the rows that are sent to it.
        FROM unnest(snowflake_id_internal.tokens(format('CASE WHEN %s THEN %s END',
                 coalesce(pg_get_partition_constraintdef(rel), 'true'), test)
             )) WITH ORDINALITY AS t(token, n)
        LEFT JOIN (pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum))
            ON attrelid = rel AND attgenerated <> '' AND quote_ident(attname) = token
    ), is_condition
    FROM rules WHERE test IS NOT NULL
$$;
COMMENT ON FUNCTION snowflake_id_internal.row_rules(regclass) IS
    'what an insert into a table evaluates, as expressions that are false or fail for a bad row';

CREATE FUNCTION snowflake_id_internal.sampled_rows(rel regclass, names name[], ids name[])
    RETURNS text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT format('SELECT %s FROM %s WHERE %s %s LIMIT 100',
        (SELECT string_agg(quote_ident(it), ', ') FROM unnest(names) it), rel,
        (SELECT string_agg(format('%I IS NOT NULL', it), ' OR ') FROM unnest(ids) it),
        (SELECT format('ORDER BY %I DESC', attname)
         FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
         WHERE indrelid = rel AND attname = ANY (ids) ORDER BY indisprimary DESC, attnum LIMIT 1))
$$;
COMMENT ON FUNCTION snowflake_id_internal.sampled_rows(regclass, name[], name[]) IS
    'a query for some rows of a table, the newest if an index finds them';

CREATE FUNCTION snowflake_id_internal.made_up_rows(rel regclass, names name[], test text)
    RETURNS text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    col record;
    choice text;
    choices text;
    lists text[];
BEGIN
    FOR col IN
        SELECT attname, attlen, attnotnull, format_type(atttypid, atttypmod) AS typ,
               pg_get_expr(adbin, adrelid) AS source
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = rel AND attname = ANY (names)
    LOOP
        choices := NULL;
        FOREACH choice IN ARRAY ARRAY['1', '''today''']
            || CASE WHEN col.attlen IN (2, 4) THEN ARRAY['30000'] END
            || ARRAY(SELECT token
                     FROM unnest(snowflake_id_internal.tokens(concat(col.source, ' ', test)))
                          WITH ORDINALITY AS t(token, n)
                     WHERE token ~ '^([0-9.]*[0-9]|''.*''|true|false)$'
                     GROUP BY token ORDER BY min(n) LIMIT 12)
            || CASE WHEN NOT col.attnotnull THEN ARRAY['NULL'] END
        LOOP
            choice := format('(CAST(%s::text AS %s))', choice, col.typ);
            BEGIN
                EXECUTE 'SELECT ' || choice;
                choices := concat_ws(', ', choices, choice);
            EXCEPTION WHEN OTHERS THEN
                -- The constant is not of this column's type.
            END;
        END LOOP;
        lists := lists || format('(VALUES %s) AS %2$I(%2$I)',
                                 coalesce(choices, format('(NULL::%s)', col.typ)), col.attname);
    END LOOP;
    RETURN format('SELECT * FROM %s LIMIT 10000', array_to_string(lists, ', '));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.made_up_rows(regclass, name[], text) IS
    'a query for rows that a table might get, combined from its defaults and a rule''s constants';

-- The ID columns of a row get `base` and values above it, `gap` apart. They keep their order, their
-- ties and their NULLs, so that a rule such as `parent_id < id` still holds. In `base`, %s stands for
-- their old values.
CREATE FUNCTION snowflake_id_internal.try_rule(
    rel regclass, test text, source text, names name[], ids name[], base text, gap bigint,
    OUT passed bigint, OUT failed bigint, OUT error text)
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    old text := (SELECT string_agg(format('s.%I::bigint', it), ', ') FROM unnest(ids) it);
    changed text;
BEGIN
    SELECT string_agg(CASE WHEN attname <> ALL (ids) THEN quote_ident(attname) ELSE format(
        'CAST(CASE WHEN %1$I IS NOT NULL THEN %2$s + %3$s *
             (SELECT count(*) FROM unnest(ARRAY[%4$s]) v WHERE v < s.%1$I::bigint) END AS %5$s) AS %1$I',
        attname, format(base, old), gap, old,
        CASE WHEN attlen IN (2, 4) THEN 'bigint' ELSE format_type(atttypid, atttypmod) END) END, ', ')
    INTO changed FROM pg_attribute WHERE attrelid = rel AND attname = ANY (names);

    EXECUTE format(
        'SELECT count(*) FILTER (WHERE fits), count(*) FILTER (WHERE NOT fits)
         FROM (SELECT %s FROM (SELECT %s FROM (%s) s WHERE num_nonnulls(%s) > 0 OFFSET 0) t) r(fits)',
        test, changed, source, old) INTO passed, failed;
EXCEPTION WHEN OTHERS THEN
    error := SQLERRM;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.try_rule(regclass, text, text, name[], name[], text, bigint)
    IS 'how many rows of a query pass and fail a rule once their IDs are replaced, or the error';

CREATE FUNCTION snowflake_id_internal.is_retired(rel regclass, col name) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    retired boolean;
BEGIN
    IF EXISTS (
        SELECT FROM pg_partition_ancestors(rel) JOIN pg_partitioned_table ON partrelid = relid
        WHERE relid <> rel AND partstrat = 'r'
    ) THEN
        EXECUTE format('SELECT (SELECT max(%1$I)::bigint FROM %2$s) < max(%1$I)::bigint FROM %3$s',
                       col, rel, pg_partition_root(rel)) INTO retired;
    END IF;
    RETURN retired IS TRUE;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_retired(regclass, name) IS
    'whether a table is a range partition, such as last year''s, that newer rows have passed by';

CREATE FUNCTION snowflake_id_internal.row_obstacles(
    columns snowflake_id_internal.key_column[], new_id bigint)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule record;
    alone boolean;
    sampled boolean;
    source text;
    trial record;
    control record;
BEGIN
    FOR rule IN
        SELECT rel, title, test, is_condition, names, ids
        FROM (SELECT rel, array_agg(label) AS labels FROM unnest(columns) GROUP BY rel) tables,
        snowflake_id_internal.row_rules(rel), snowflake_id_internal.tokens(test) words, LATERAL (
            SELECT array_agg(attname), array_agg(attname) FILTER (WHERE attname = ANY (labels))
            FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND quote_ident(attname) = ANY (words)
        ) used(names, ids)
        WHERE ids IS NOT NULL ORDER BY title
    LOOP
        -- A condition on nothing but the ID needs neither real rows nor a comparison.
        alone := rule.is_condition AND cardinality(rule.names) = 1;
        FOREACH sampled IN ARRAY ARRAY[NOT alone, false] LOOP
            source := CASE
                WHEN alone THEN format('SELECT 1 AS %I', rule.names[1])
                WHEN sampled THEN snowflake_id_internal.sampled_rows(rule.rel, rule.names, rule.ids)
                ELSE snowflake_id_internal.made_up_rows(rule.rel, rule.names, rule.test) END;
            trial := snowflake_id_internal.try_rule(
                rule.rel, rule.test, source, rule.names, rule.ids, new_id::text, 1::bigint << 32);
            CONTINUE WHEN trial.passed + trial.failed = 0;
            EXIT WHEN trial.failed = 0;

            IF NOT alone THEN
                control := snowflake_id_internal.try_rule(
                    rule.rel, rule.test, source, rule.names, rule.ids,
                    CASE WHEN sampled THEN 'max(greatest(%s)) OVER () + 1' ELSE 'greatest(%s) + 1' END,
                    1::bigint);
                CONTINUE WHEN control.error IS NOT NULL;
                EXIT WHEN trial.failed <= control.failed;
            END IF;

            IF trial.passed > 0 OR (CASE WHEN sampled THEN
                snowflake_id_internal.is_retired(rule.rel, rule.ids[1]) END)
            THEN
                RAISE WARNING '% a new ID in some rows', rule.title;
            ELSE
                RETURN NEXT format('%s the new ID %s%s', rule.title, new_id, ' (' || trial.error || ')');
            END IF;
            EXIT;
        END LOOP;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.row_obstacles(snowflake_id_internal.key_column[], bigint) IS
    'the checks, partition bounds, indexes and generated columns that would refuse new IDs';

-- The statements of an adoption.

CREATE FUNCTION snowflake_id_internal.view_ddl(rel regclass) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    v pg_class := (SELECT c FROM pg_class c WHERE oid = rel);
    -- Default privileges would give the new view grants that the old one may not have had.
    by_default oid[] := ARRAY(
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
          AND defaclnamespace IN (0, v.relnamespace));
    regrant boolean := v.relacl IS NOT NULL OR by_default <> '{}';
BEGIN
    RETURN NEXT format('CREATE VIEW %s%s AS%s', rel,
        (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
         FROM pg_options_to_table(v.reloptions)),
        rtrim(pg_get_viewdef(rel), ';'));
    RETURN NEXT format('ALTER VIEW %s OWNER TO %s', rel, v.relowner::regrole);

    RETURN QUERY
        SELECT format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s',
                      rel, attname, pg_get_expr(adbin, adrelid))
        FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        WHERE adrelid = rel ORDER BY adnum;
    RETURN QUERY
        SELECT CASE objsubid
            WHEN 0 THEN format('COMMENT ON VIEW %s IS %L', rel, description)
            ELSE format('COMMENT ON COLUMN %s.%I IS %L', rel, attname, description) END
        FROM pg_description LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
        WHERE classoid = 'pg_class'::regclass AND objoid = rel ORDER BY objsubid;

    IF regrant THEN
        RETURN QUERY
            SELECT format('REVOKE ALL ON %s FROM %s', rel, string_agg(DISTINCT
                          CASE who WHEN 0 THEN 'PUBLIC' ELSE who::regrole::text END, ', '))
            FROM unnest(by_default || v.relowner) who;
    END IF;
    RETURN QUERY
        SELECT format('GRANT %s ON %s TO %s%s',
                      string_agg(privilege_type || on_column, ', ' ORDER BY privilege_type), rel,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                      CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
        FROM (
            SELECT '', coalesce(v.relacl, acldefault('r', v.relowner)) WHERE regrant
            UNION ALL
            SELECT format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = rel
        ) acls(on_column, acl), aclexplode(acl) WITH ORDINALITY
        GROUP BY on_column, grantee, is_grantable ORDER BY on_column, min(ordinality);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_ddl(regclass) IS
    'the statements that make a view again, with its owner, options, comments and grants';

CREATE FUNCTION snowflake_id_internal.trigger_ddl(trig oid) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE copies AS (
        SELECT *, tgname AS label, 0 AS depth FROM pg_trigger WHERE oid = trig
        UNION ALL
        SELECT t.*, label, depth + 1
        FROM copies JOIN pg_inherits ON inhparent = copies.tgrelid
        JOIN pg_trigger t ON t.tgrelid = inhrelid AND t.tgparentid = copies.oid
    )
    SELECT statement
    FROM copies, format('%I ON %s', label, tgrelid::regclass) title, LATERAL (VALUES
        (1, CASE WHEN depth = 0 THEN 'DROP TRIGGER ' || title END),
        (2, CASE WHEN depth = 0 THEN pg_get_triggerdef(oid) END),
        (3, CASE WHEN tgenabled <> 'O' THEN format(
            'ALTER TABLE ONLY %s %s TRIGGER %I', tgrelid::regclass,
            CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS' ELSE 'ENABLE REPLICA' END,
            label) END),
        (4, format('COMMENT ON TRIGGER %s IS ', title)
            || quote_literal(obj_description(oid, 'pg_trigger'))),
        (5, format('COMMENT ON CONSTRAINT %s IS ', title)
            || quote_literal(obj_description(tgconstraint, 'pg_constraint')))
    ) steps(n, statement)
    WHERE statement IS NOT NULL ORDER BY depth, title, n
$$;
COMMENT ON FUNCTION snowflake_id_internal.trigger_ddl(oid) IS
    'the statements that make a trigger again, with its state and comments on every partition';

-- Each connection keeps a PL/pgSQL function's plans, which expect the old type in a field such as
-- NEW.id. It compiles anew when the function's catalog row changes, or a new trigger fires it.
CREATE FUNCTION snowflake_id_internal.recompile_ddl(
    columns snowflake_id_internal.key_column[], views regclass[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
        WITH changed(rel) AS (
            SELECT rel FROM unnest(columns) WHERE narrow
            UNION SELECT unnest(views)
        ), own AS MATERIALIZED (
            SELECT oid, prosrc, proargtypes FROM pg_proc f
            WHERE prolang = (SELECT oid FROM pg_language WHERE lanname = 'plpgsql')
              AND pg_has_role(proowner, 'USAGE') AND has_schema_privilege(pronamespace, 'USAGE')
              AND NOT pg_is_other_temp_schema(pronamespace) AND EXISTS (TABLE changed)
              AND NOT EXISTS (SELECT FROM pg_depend
                              WHERE (classid, objid, deptype) = ('pg_proc'::regclass, f.oid, 'e'))
        ), stale(func) AS (
            SELECT func::oid FROM snowflake_id_internal.key_triggers(columns) t WHERE cached AND t.own
            UNION
            -- A trigger function may hand NEW on.
            SELECT oid FROM own WHERE proargtypes::oid[] && '{record,anyelement}'::regtype[]::oid[]
            UNION
            -- Any function that names a table may keep one of its rows in a record.
            SELECT oid FROM own, regexp_matches(lower(concat(pg_get_function_arguments(oid), ' ', prosrc)),
                                                '"[^"]+"|[[:alnum:]_]+', 'g') word
            WHERE (btrim(word[1], '"') IN (
                SELECT lower(relname::text) FROM changed JOIN pg_class c ON c.oid = rel)) IS TRUE
        )
        SELECT CASE prokind
            WHEN 'p' THEN format('ALTER PROCEDURE %s SECURITY %s', func::regprocedure,
                                 CASE WHEN prosecdef THEN 'DEFINER' ELSE 'INVOKER' END)
            ELSE format('ALTER FUNCTION %s COST %s', func::regprocedure, procost) END
        FROM stale JOIN pg_proc ON oid = func ORDER BY 1;
    RETURN QUERY
        SELECT statement
        FROM snowflake_id_internal.key_triggers(columns),
             snowflake_id_internal.trigger_ddl(trig) WITH ORDINALITY AS ddl(statement, n)
        WHERE cached AND NOT own ORDER BY rel::text, label, n;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.recompile_ddl(snowflake_id_internal.key_column[], regclass[]) IS
    'statements that change nothing, but make open connections compile functions anew';

CREATE FUNCTION snowflake_id_internal.adopt_ddl(
    keys snowflake_id_internal.key[], columns snowflake_id_internal.key_column[], views regclass[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- ALTER TABLE would check a foreign key once for each end that widens.
    lifted oid[] := ARRAY(
        SELECT oid FROM unnest(columns), snowflake_id_internal.foreign_keys(rel, num)
        WHERE narrow AND conparentid = 0 GROUP BY oid HAVING min(rel::oid) <> max(rel::oid));
BEGIN
    RETURN QUERY SELECT 'DROP VIEW ' || array_to_string(views, ', ') WHERE cardinality(views) > 0;
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', conrelid::regclass,
                      string_agg(format('DROP CONSTRAINT %I', conname), ', ' ORDER BY conname))
        FROM unnest(lifted) con JOIN pg_constraint ON oid = con GROUP BY conrelid ORDER BY 1;
    -- From PostgreSQL 17 on, partitions share their parent's identity and lose it with the parent.
    RETURN QUERY
        SELECT format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', member, col)
        FROM unnest(keys), snowflake_id_internal.family(tbl) member
        WHERE (SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = member AND attname = col)
          AND (SELECT NOT relispartition OR current_setting('server_version_num')::int < 170000
               FROM pg_class WHERE oid = member)
        ORDER BY 1;
    -- One statement for each table, so that it is rewritten once.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', rel, string_agg(change, ', ' ORDER BY num)) FROM (
            SELECT rel, num, format('ALTER COLUMN %I TYPE bigint', label)
            FROM unnest(columns) WHERE narrow AND NOT inherited
            UNION ALL
            SELECT tbl, NULL, format('ALTER COLUMN %I SET DEFAULT %s',
                                     col, '@extschema@.snowflake_next()'::regprocedure)
            FROM unnest(keys) WHERE kind <> 'adopted'
        ) changes(rel, num, change) GROUP BY rel ORDER BY 1;
    RETURN QUERY
        SELECT format(CASE WHEN other_user IS NULL THEN 'DROP SEQUENCE %s'
                           ELSE 'ALTER SEQUENCE %s OWNED BY NONE' END, seq)
        FROM snowflake_id_internal.key_sequences(keys) WHERE NOT is_identity ORDER BY 1;
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', conrelid::regclass, string_agg(
                   format('ADD CONSTRAINT %I %s', conname, pg_get_constraintdef(con)), ', ' ORDER BY con))
        FROM unnest(lifted) con JOIN pg_constraint ON oid = con GROUP BY conrelid ORDER BY 1;
    RETURN QUERY
        SELECT format('COMMENT ON CONSTRAINT %I ON %s IS %L', conname, conrelid::regclass, description)
        FROM unnest(lifted) con JOIN pg_constraint ON oid = con
        JOIN pg_description ON (objoid, classoid) = (con, 'pg_constraint'::regclass) ORDER BY 1;
    RETURN QUERY
        SELECT statement
        FROM unnest(views) WITH ORDINALITY AS v(rel, place),
             snowflake_id_internal.view_ddl(rel) WITH ORDINALITY AS ddl(statement, n)
        ORDER BY place, n;
    RETURN QUERY SELECT snowflake_id_internal.recompile_ddl(columns, views);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_ddl(
    snowflake_id_internal.key[], snowflake_id_internal.key_column[], regclass[]) IS
    'the statements that widen some keys and move them to snowflake_next()';

-- Locking all that an adoption changes, while an application locks the same in its own order.

CREATE FUNCTION snowflake_id_internal.lock_statements(keys snowflake_id_internal.key[],
    OUT rels oid[], OUT statements text[])
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH job(columns) AS MATERIALIZED (
        SELECT snowflake_id_internal.key_columns(keys)
    ), changed(rel, place) AS (
        SELECT rel::oid, place
        FROM job, unnest(snowflake_id_internal.key_views(columns)) WITH ORDINALITY AS v(rel, place)
        UNION SELECT member::oid, 0 FROM unnest(keys), snowflake_id_internal.family(tbl) member
        UNION SELECT rel::oid, 0 FROM job, unnest(columns) WHERE narrow
        UNION SELECT unnest(ARRAY[conrelid, confrelid]), 0
              FROM job, unnest(columns), snowflake_id_internal.foreign_keys(rel, num) WHERE narrow
    )
    SELECT array_agg(rel), array_agg(statement) FROM (
        SELECT rel, CASE relkind
            -- LOCK on a view would take every table under it too.
            WHEN 'v' THEN format('ALTER VIEW %s OWNER TO %s', rel::regclass, relowner::regrole)
            ELSE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', rel::regclass) END
        FROM changed JOIN pg_class ON oid = rel
        WHERE relkind IN ('r', 'p', 'v') AND pg_has_role(relowner, 'USAGE')
          AND has_schema_privilege(relnamespace, 'USAGE') AND NOT pg_is_other_temp_schema(relnamespace)
        ORDER BY place DESC, relispartition, rel
    ) locks(rel, statement)
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_statements(snowflake_id_internal.key[]) IS
    'the caller''s views and tables that an adoption changes, and a statement that locks each';

CREATE FUNCTION snowflake_id_internal.next_lock_order(rels oid[], turns integer[], stuck integer)
    RETURNS integer[] LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH locks AS MATERIALIZED (
        SELECT pid, relation, granted FROM pg_locks
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
    ), awaited AS (
        SELECT relation FROM locks
        WHERE NOT granted AND relation = ANY (rels)
          AND pid IN (SELECT pid FROM locks WHERE granted AND relation = rels[stuck])
    )
    SELECT array_agg(turn ORDER BY CASE WHEN EXISTS (TABLE awaited)
        THEN rels[turn] IN (TABLE awaited) ELSE turn <> stuck END, place)
    FROM unnest(turns) WITH ORDINALITY AS t(turn, place)
$$;
COMMENT ON FUNCTION snowflake_id_internal.next_lock_order(oid[], integer[], integer) IS
    'what the holders of a lock are waiting for goes last; if they wait for nothing, that lock goes first';

-- Only the first lock, awaited with no other in hand, may take long. If the rest do not follow well
-- within deadlock_timeout, all are given back before PostgreSQL would abort someone. Each attempt comes
-- closer to the application's own order. The last one waits as plain DDL does.
CREATE FUNCTION snowflake_id_internal.lock_all(keys snowflake_id_internal.key[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attempts CONSTANT integer := 50;
    own_timeout text := current_setting('lock_timeout');
    locks record := snowflake_id_internal.lock_statements(keys);
    turns integer[] := ARRAY(SELECT generate_subscripts(locks.rels, 1));
    turn integer;
    deadline timestamptz;
BEGIN
    FOR attempt IN 1..attempts LOOP
        deadline := NULL;
        BEGIN
            FOREACH turn IN ARRAY turns LOOP
                IF deadline IS NOT NULL THEN
                    PERFORM set_config('lock_timeout', greatest(
                        1, ceil(extract(epoch FROM deadline - clock_timestamp()) * 1000))::text, true);
                END IF;
                BEGIN
                    EXECUTE locks.statements[turn];
                -- Here the other locks are still held, and their queues can be seen.
                EXCEPTION WHEN lock_not_available THEN
                    turns := snowflake_id_internal.next_lock_order(locks.rels, turns, turn);
                    RAISE;
                END;
                IF deadline IS NULL AND attempt < attempts THEN
                    deadline := clock_timestamp() + least(
                        attempt * interval '10 ms', current_setting('deadlock_timeout')::interval / 2);
                END IF;
            END LOOP;
            PERFORM set_config('lock_timeout', own_timeout, true);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            IF deadline IS NULL THEN
                RAISE;
            END IF;
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_all(snowflake_id_internal.key[]) IS
    'lock all that adopting some keys changes, backing off rather than deadlocking';

-- Moving keys to snowflake_next(), with the caller's own rights. One table is a job of one key.
--
-- JIT is off because compiling a catalog query takes longer than running it.

CREATE FUNCTION snowflake_id_internal.is_done(key snowflake_id_internal.key) RETURNS boolean
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN key.kind = 'adopted' THEN NOT EXISTS (
        SELECT FROM unnest(snowflake_id_internal.key_columns(ARRAY[key])) WHERE narrow
    ) ELSE false END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_done(snowflake_id_internal.key) IS
    'whether a key is adopted, and all that refers to it is wide';

CREATE FUNCTION snowflake_id_internal.value_obstacles(
    keys snowflake_id_internal.key[], columns snowflake_id_internal.key_column[], dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key snowflake_id_internal.key;
    highest bigint;
    highests bigint[];
    new_id bigint;
BEGIN
    FOREACH key IN ARRAY keys LOOP
        highest := NULL;
        IF pg_has_role((SELECT relowner FROM pg_class WHERE oid = key.tbl), 'USAGE') THEN
            EXECUTE format('SELECT max(%I)::bigint FROM %s', key.col, key.tbl) INTO highest;
        END IF;
        highests := highests || highest;
        CONTINUE WHEN key.kind <> 'generator';
        RAISE NOTICE USING MESSAGE = format('replacing the default %s of %s.%I; %s',
            key.source, key.tbl, key.col, CASE
                WHEN highest IS NULL THEN 'there are no old keys'
                WHEN highest NOT BETWEEN 0 AND @extschema@.snowflake_max('infinity'::timestamptz)
                    THEN format('its highest key, %s, is no ID of this layout', highest)
                ELSE format('its highest key, %s, decodes to %s in layout "%s"',
                            highest, @extschema@.snowflake_time(highest),
                            (SELECT layout FROM @extschema@.snowflake_status)) END),
            HINT = 'Queries and retention by time are right for old keys only if the layout matches '
                   'their generator.';
    END LOOP;

    -- Drawing an ID proves that the server can generate, and that all later IDs are above it. It comes
    -- after the reading, since in a dry run the old generator is still at work.
    IF dry_run THEN
        SELECT @extschema@.snowflake_max(clock_timestamp() + clock_lead) INTO new_id
        FROM @extschema@.snowflake_status;
    ELSE
        new_id := @extschema@.snowflake_next();
    END IF;
    RETURN QUERY
        SELECT format('new IDs start at %s and could run into the existing value %s of %s.%I',
                      new_id, old, tbl, col)
        FROM unnest(keys, highests) AS k(tbl, col, kind, source, old) WHERE old >= new_id;
    -- A key that is adopted and wide keeps its default, which may give only the IDs of one shard.
    RETURN QUERY SELECT snowflake_id_internal.row_obstacles(ARRAY(
        SELECT c FROM unnest(columns) c
        WHERE narrow OR (rel::oid, label) NOT IN (
            SELECT tbl::oid, col FROM unnest(keys) WHERE kind = 'adopted')), new_id);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.value_obstacles(
    snowflake_id_internal.key[], snowflake_id_internal.key_column[], boolean) IS
    'why some keys cannot take the IDs that come next; also reports on another generator''s keys';

-- The last two settings make the constants in a view's text read back exactly.
CREATE FUNCTION snowflake_id_internal.adopt(
    keys snowflake_id_internal.key[], subject text, dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO' AS $$
DECLARE
    columns snowflake_id_internal.key_column[];
    views regclass[];
    listed text;
    statements text[];
    statement text;
BEGIN
    IF NOT dry_run THEN
        PERFORM snowflake_id_internal.require_read_committed('adopt ' || subject);
        PERFORM snowflake_id_internal.lock_all(keys);

        -- Another adoption may have come first.
        SELECT string_agg(format('%s.%I', was.tbl, was.col), ', ')
                   FILTER (WHERE (now.kind IN (was.kind, 'adopted')) IS NOT TRUE),
               array_agg(now) FILTER (WHERE NOT snowflake_id_internal.is_done(now))
        INTO listed, keys FROM unnest(keys) was, snowflake_id_internal.key_of(was.tbl, was.col) now;
        IF listed IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('could not adopt %s: %s changed meanwhile', subject, listed),
                HINT = 'Nothing was changed. Try again.';
        ELSIF keys IS NULL THEN
            RETURN;
        END IF;
    END IF;
    columns := snowflake_id_internal.key_columns(keys);
    views := snowflake_id_internal.key_views(columns);

    SELECT string_agg(obstacle, '; ' ORDER BY obstacle) INTO listed FROM (
        SELECT snowflake_id_internal.key_obstacles(keys)
        UNION SELECT snowflake_id_internal.column_obstacles(columns)
        UNION SELECT snowflake_id_internal.view_obstacles(views)
        UNION SELECT snowflake_id_internal.value_obstacles(keys, columns, dry_run)
    ) found(obstacle);
    IF listed IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt %s: %s', subject, listed),
            HINT = 'Nothing was changed. Remove what is named, adopt, and put back what suits new IDs.';
    END IF;

    SELECT string_agg(format('%I on %s', label, rel), ', ' ORDER BY rel::text, label) INTO listed
    FROM snowflake_id_internal.key_triggers(columns);
    IF listed IS NOT NULL THEN
        RAISE NOTICE 'these triggers are on widened tables: %', listed
            USING HINT = 'Check that their functions put no key into an integer variable or column.';
    END IF;
    SELECT string_agg(DISTINCT rel::text, ', ') INTO listed
    FROM unnest(columns) JOIN pg_class ON oid = rel WHERE narrow AND relkind = 'r';
    IF listed IS NOT NULL THEN
        RAISE NOTICE 'these tables will be rewritten under an exclusive lock: %', listed;
    END IF;

    statements := ARRAY(SELECT snowflake_id_internal.adopt_ddl(keys, columns, views));
    IF NOT dry_run THEN
        BEGIN
            FOREACH statement IN ARRAY statements LOOP
                EXECUTE statement;
            END LOOP;
        -- The catalog does not show that a view or index calls a function that takes no bigint.
        EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
            RAISE USING ERRCODE = SQLSTATE,
                MESSAGE = format('cannot adopt %s: %s failed: %s',
                                 subject, split_part(statement, chr(10), 1), SQLERRM),
                HINT = 'Nothing was changed. Make it work with a bigint, and try again.';
        END;
    END IF;
    RETURN QUERY SELECT unnest(statements) || ';';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt(snowflake_id_internal.key[], text, boolean) IS
    'lock, check and move some keys, and return the DDL';

CREATE FUNCTION snowflake_adopt(tbl regclass, col name DEFAULT NULL, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    key snowflake_id_internal.key;
    subject text;
BEGIN
    IF tbl IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl and dry_run cannot be NULL';
    END IF;
    PERFORM snowflake_id_internal.require_own_table(tbl);
    key := snowflake_id_internal.key_of(tbl, snowflake_id_internal.key_name(tbl, col));
    subject := format('column %I of table %s', key.col, tbl);

    IF snowflake_id_internal.is_done(key) THEN
        RETURN;
    ELSIF key.kind = 'inherited' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = subject || ' is inherited', HINT = 'Adopt it in the topmost parent table.';
    ELSIF key.kind = 'other' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = subject || ' is neither serial nor identity, nor an integer that a function fills';
    END IF;
    RETURN QUERY SELECT snowflake_id_internal.adopt(ARRAY[key], subject, dry_run);
END
$$;
COMMENT ON FUNCTION snowflake_adopt(regclass, name, boolean) IS
    'move a column from a sequence or another generator to snowflake_next(), and return the DDL';

CREATE FUNCTION snowflake_adopt_schema(schema regnamespace, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    candidate record;
    keys snowflake_id_internal.key[];
BEGIN
    IF schema IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'schema and dry_run cannot be NULL';
    ELSIF NOT EXISTS (SELECT FROM pg_namespace WHERE oid = schema) THEN
        RAISE invalid_schema_name USING MESSAGE = format('schema %s does not exist', schema);
    END IF;

    FOR candidate IN
        SELECT rel, key, coalesce(why_left,
            CASE WHEN snowflake_id_internal.is_done(key) THEN 'it is already adopted' END) AS why_left
        FROM snowflake_id_internal.schema_keys(schema)
    LOOP
        IF candidate.why_left IS NULL THEN
            keys := keys || candidate.key;
        ELSE
            RAISE NOTICE 'leaving table %: %', candidate.rel, candidate.why_left;
        END IF;
    END LOOP;
    IF keys IS NOT NULL THEN
        RETURN QUERY SELECT snowflake_id_internal.adopt(keys, format('schema %s', schema), dry_run);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_adopt_schema(regnamespace, boolean) IS
    'move every serial or identity primary key of a schema to snowflake_next(), and return the DDL';

-- Keeping up the partitions of a table that is ranged on an ID, with the caller's own rights.
--
-- Sets of IDs are numeric ranges, whose upper bound can lie past the highest bigint.

-- A period starts when the session's wall clock first shows its first moment, or jumps over it. An
-- hour that the clock repeats is two periods.
CREATE FUNCTION snowflake_id_internal.period_at(at timestamptz, period text) RETURNS tstzrange
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN (
        SELECT tstzrange(max(start) FILTER (WHERE start <= at), min(start) FILTER (WHERE start > at))
        FROM generate_series(-3, 3) n,
        LATERAL (SELECT date_trunc(period, at::timestamp) + n * ('1 ' || period)::interval) w(wall),
        -- PostgreSQL reads a repeated time as the later one. The day before has the earlier offset.
        LATERAL (SELECT (wall - interval '1 day')::timestamptz + interval '24 hours') e(early),
        LATERAL (VALUES
            (early, early::timestamp = wall),
            (wall::timestamptz, early::timestamp <> wall OR period = 'hour')
        ) s(start, counts)
        WHERE counts);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.period_at(timestamptz, text) IS
    'the hour, day, week, month or year around a time, in the session''s time zone';

CREATE FUNCTION snowflake_id_internal.id_from(at timestamptz) RETURNS numeric
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN @extschema@.snowflake_time(@extschema@.snowflake_min(at)) < at
        THEN @extschema@.snowflake_max(at)::numeric + 1 ELSE @extschema@.snowflake_min(at) END
$$;
COMMENT ON FUNCTION snowflake_id_internal.id_from(timestamptz) IS
    'the number below which lie just the IDs that decode to an earlier time';

CREATE FUNCTION snowflake_id_internal.partition_key(tbl regclass) RETURNS name
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    col name;
    typ regtype;
BEGIN
    IF NOT EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = tbl) THEN
        RAISE wrong_object_type USING MESSAGE = format('table %s is not partitioned', tbl),
            HINT = 'Create it with PARTITION BY RANGE (id).';
    END IF;
    SELECT attname, atttypid INTO col, typ
    FROM pg_partitioned_table JOIN pg_attribute ON (attrelid, attnum) = (partrelid, partattrs[0])
    WHERE partrelid = tbl AND partstrat = 'r' AND partnatts = 1;
    WHILE (SELECT typtype = 'd' FROM pg_type WHERE oid = typ) LOOP
        typ := (SELECT typbasetype FROM pg_type WHERE oid = typ);
    END LOOP;
    IF snowflake_id_internal.is_bigint(typ) IS NOT TRUE THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('table %s is partitioned by %s, not by range on one bigint column',
                             tbl, pg_get_partkeydef(tbl));
    END IF;
    RETURN col;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.partition_key(regclass) IS
    'the ID column on which a table is ranged, or an error';

CREATE FUNCTION snowflake_id_internal.partitions(tbl regclass)
    RETURNS TABLE (rel regclass, ids numrange, is_foreign boolean, detaching boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT oid::regclass, numrange(bound[1]::numeric, bound[2]::numeric), relkind = 'f',
           inhdetachpending
    FROM pg_inherits JOIN pg_class ON oid = inhrelid,
    -- Naming no relation spares a lock on each partition.
    regexp_match(pg_get_expr(relpartbound, 0::oid),
        'FROM [(](?:MINVALUE|''?(-?[0-9]+)''?)[)] TO [(](?:MAXVALUE|''?(-?[0-9]+)''?)[)]$') bound
    WHERE inhparent = tbl AND bound IS NOT NULL
$$;
COMMENT ON FUNCTION snowflake_id_internal.partitions(regclass) IS
    'the partitions of a table but for the default one, each with its IDs';

CREATE FUNCTION snowflake_id_internal.missing_partitions(
    tbl regclass, period text, ahead integer, since timestamptz, expired_below numeric)
    RETURNS numrange[] STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- So many fit into a lock table of the default size.
    most CONSTANT integer := 1200;
    ending timestamptz := now();
    gap numrange;
    part numrange;
    parts numrange[] := '{}';
BEGIN
    IF ahead > most THEN
        RAISE program_limit_exceeded USING
            MESSAGE = format('ahead is %s, but one call creates at most %s partitions', ahead, most);
    END IF;
    FOR n IN 0..ahead LOOP
        ending := upper(snowflake_id_internal.period_at(ending, period));
    END LOOP;
    IF since >= ending THEN
        RETURN parts;
    END IF;

    FOR gap IN
        SELECT unnest(nummultirange(numrange(
                   snowflake_id_internal.id_from(lower(snowflake_id_internal.period_at(since, period))),
                   snowflake_id_internal.id_from(ending))) - coalesce(range_agg(ids), '{}'))
        FROM snowflake_id_internal.partitions(tbl)
    LOOP
        WHILE NOT isempty(gap) LOOP
            part := gap * numrange(NULL, snowflake_id_internal.id_from(upper(
                snowflake_id_internal.period_at(@extschema@.snowflake_time(lower(gap)::bigint), period))));
            gap := gap - part;
            CONTINUE WHEN upper(part) <= expired_below;
            parts := parts || part;
            IF cardinality(parts) > most THEN
                RAISE program_limit_exceeded USING
                    MESSAGE = format('table %s lacks more than the %s partitions that one call creates',
                                     tbl, most),
                    HINT = 'Nothing was changed. Use a longer period, or move since back in steps.';
            END IF;
        END LOOP;
    END LOOP;
    RETURN parts;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.missing_partitions(
    regclass, text, integer, timestamptz, numeric) IS
    'the IDs that no partition takes and that have not expired, cut at the start of each period';

CREATE FUNCTION snowflake_id_internal.create_partitions_ddl(tbl regclass, period text, parts numrange[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    parent pg_class := (SELECT c FROM pg_class c WHERE oid = tbl);
    home oid := parent.relnamespace;
    part numrange;
    stem text;
    suffix text;
    label name;
    taken name[] := '{}';
BEGIN
    FOREACH part IN ARRAY parts LOOP
        FOR n IN 1..2147483647 LOOP
            suffix := to_char(@extschema@.snowflake_time(lower(part)::bigint), CASE period
                WHEN 'hour' THEN '_YYYY_MM_DD_HH24' WHEN 'day' THEN '_YYYY_MM_DD'
                WHEN 'week' THEN '_IYYY_"w"IW' WHEN 'month' THEN '_YYYY_MM' ELSE '_YYYY' END)
                || CASE n WHEN 1 THEN '' ELSE '_' || n::text END;
            -- The table's name gives way, and leaves room for that of the row's array type.
            stem := parent.relname;
            WHILE octet_length(stem || suffix) > 62 LOOP
                stem := left(stem, -1);
            END LOOP;
            label := stem || suffix;
            EXIT WHEN label <> ALL (taken)
                AND NOT EXISTS (SELECT FROM pg_class WHERE (relname, relnamespace) = (label, home))
                AND NOT EXISTS (SELECT FROM pg_type WHERE (typname, typnamespace) = (label, home));
        END LOOP;
        taken := taken || label;

        RETURN NEXT format('CREATE TABLE %s.%I PARTITION OF %s FOR VALUES FROM (%L) TO (%s)',
            home::regnamespace, label, tbl, lower(part),
            CASE WHEN upper(part) > 9223372036854775807 THEN 'MAXVALUE' ELSE format('%L', upper(part)) END);
        -- Otherwise the table's owner could not drop what a superuser's job created.
        IF pg_get_userbyid(parent.relowner) <> current_user AND (
            has_schema_privilege(parent.relowner, home, 'CREATE')
            OR (SELECT rolsuper FROM pg_roles WHERE rolname = current_user)
        ) THEN
            RETURN NEXT format('ALTER TABLE %s.%I OWNER TO %s',
                               home::regnamespace, label, parent.relowner::regrole);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.create_partitions_ddl(regclass, text, numrange[]) IS
    'the statements that create partitions for ranges of IDs, under names that are free';

CREATE FUNCTION snowflake_id_internal.drop_partitions_ddl(tbl regclass, expired_below numeric)
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT statement
    FROM snowflake_id_internal.partitions(tbl), LATERAL (VALUES
        -- Under a foreign key only DETACH lets a partition go, once no row refers to it.
        (1, CASE WHEN EXISTS (SELECT FROM pg_constraint WHERE confrelid = tbl)
            THEN format('ALTER TABLE %s DETACH PARTITION %s', tbl, rel) END),
        (2, format('DROP %sTABLE %s', CASE WHEN is_foreign THEN 'FOREIGN ' END, rel))
    ) steps(n, statement)
    WHERE upper(ids) <= expired_below AND NOT detaching AND statement IS NOT NULL
      -- Keys from before a migration decode to the layout's first day, whatever their age.
      AND lower(ids) >= (SELECT snowflake_id_internal.id_from(
          @extschema@.snowflake_time(0::bigint) + interval '24 hours'))
    ORDER BY ids, n
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_partitions_ddl(regclass, numeric) IS
    'the statements that drop the partitions whose IDs all lie below a number';

CREATE FUNCTION snowflake_id_internal.require_clear_default(tbl regclass, col name, parts numrange[])
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    fallback regclass := (SELECT nullif(partdefid, 0) FROM pg_partitioned_table WHERE partrelid = tbl);
    wanted nummultirange := (SELECT range_agg(part) FROM unnest(parts) part);
    stray bigint;
BEGIN
    -- Rows that the caller cannot read are left to PostgreSQL's own check.
    IF wanted IS NOT NULL AND has_table_privilege(fallback::oid, 'SELECT') THEN
        EXECUTE format('SELECT %1$I::bigint FROM %2$s
                        WHERE %1$I::bigint >= $1 AND %1$I::bigint::numeric <@ $2 LIMIT 1', col, fallback)
            INTO stray USING lower(wanted)::bigint, wanted;
    END IF;
    IF stray IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('default partition %s has rows that belong in a new partition of %s',
                             fallback, tbl),
            DETAIL = format('One has ID %s, from %s.', stray, @extschema@.snowflake_time(stray)),
            HINT = 'Nothing was changed. In one transaction, take those rows out, call this again, '
                   'and insert them.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_clear_default(regclass, name, numrange[]) IS
    'fail if the default partition has a row in one of some ranges of IDs';

-- Naming TimeZone here confines the change below to this call.
CREATE FUNCTION snowflake_maintain_partitions(
    tbl regclass, period text, ahead integer DEFAULT 3, keep interval DEFAULT NULL,
    since timestamptz DEFAULT NULL, time_zone text DEFAULT 'UTC', dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET TimeZone = 'UTC' SET jit = off AS $$
DECLARE
    blank CONSTANT text := ' ' || chr(9) || chr(10) || chr(13);
    col name;
    expired_below numeric;
    parts numrange[];
    statement text;
BEGIN
    IF num_nulls(tbl, period, ahead, time_zone, dry_run) > 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = 'tbl, period, ahead, time_zone and dry_run cannot be NULL';
    END IF;
    PERFORM set_config('TimeZone', btrim(time_zone, blank), true);
    period := lower(btrim(period, blank) COLLATE "C");
    IF period NOT IN ('hour', 'day', 'week', 'month', 'year') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('unknown period "%s"', left(period, 40)),
            HINT = 'Use hour, day, week, month or year.';
    ELSIF ahead < 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'ahead cannot be negative';
    ELSIF now() - keep > now() THEN
        RAISE invalid_parameter_value USING MESSAGE = 'keep cannot be negative';
    END IF;
    PERFORM snowflake_id_internal.require_own_table(tbl);
    col := snowflake_id_internal.partition_key(tbl);

    -- This keeps out a second call and other changes to the partitions, but no reader or writer.
    IF NOT dry_run THEN
        PERFORM snowflake_id_internal.require_read_committed('maintain partitions');
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', tbl);
    END IF;

    expired_below := @extschema@.snowflake_min(now() - keep);
    since := greatest(coalesce(since, now()), now() - keep, @extschema@.snowflake_time(0::bigint));
    parts := snowflake_id_internal.missing_partitions(tbl, period, ahead, since, expired_below);
    PERFORM snowflake_id_internal.require_clear_default(tbl, col, parts);

    FOREACH statement IN ARRAY ARRAY(SELECT snowflake_id_internal.create_partitions_ddl(tbl, period, parts))
                            || ARRAY(SELECT snowflake_id_internal.drop_partitions_ddl(tbl, expired_below))
    LOOP
        IF NOT dry_run THEN
            EXECUTE statement;
        END IF;
        RETURN NEXT statement || ';';
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_maintain_partitions(
    regclass, text, integer, interval, timestamptz, text, boolean) IS
    'create the coming partitions of a table ranged on an ID, drop expired ones, and return the DDL';

-- The internal functions run with their caller's rights, and give nothing that the public ones do
-- not. Default privileges must not take them away, since the public functions lead to them.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_id_internal TO PUBLIC;
