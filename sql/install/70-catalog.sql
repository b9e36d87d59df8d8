
-- What both adoption and partition maintenance use: catalog lookups, argument checks, and a safe way
-- to read a user's table.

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
            HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED, or set default_transaction_isolation.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_read_committed(text) IS
    'fail unless later queries will see what other transactions commit while this one waits for a lock';

CREATE FUNCTION snowflake_id_internal.family(tbl regclass) RETURNS SETOF regclass
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY WITH RECURSIVE family(rel) AS (
        SELECT tbl::oid
        UNION
        SELECT inhrelid
        FROM family, LATERAL (SELECT inhrelid FROM pg_inherits WHERE inhparent = rel OFFSET 0) child
    )
    SELECT rel::regclass FROM family;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.family(regclass) IS
    'a table with all its partitions and children';

-- Reading a table can call functions that its owner wrote: policies, and also the expressions of its
-- indexes, constraints and partition key, whose constant parts the planner evaluates. So every query
-- with which we examine a user's table goes through this function. What changes a table runs as the caller:
-- the DDL, and the copying of an online adoption.
--
-- Any role can call it, and it refuses a caller who lacks the owner's rights. See src/pg/role.rs.
CREATE FUNCTION snowflake_id_internal.query_as_owner(tbl regclass, query text) RETURNS text
    VOLATILE STRICT LANGUAGE c SET search_path = pg_catalog, pg_temp
    AS 'MODULE_PATHNAME', 'query_as_owner_wrapper';
COMMENT ON FUNCTION snowflake_id_internal.query_as_owner(regclass, text) IS
    'the first value of a query that runs as a table''s owner, restricted, and is then rolled back';

-- A query on a parent also calls the functions of its children. If a child belongs to a less powerful
-- role, that role's functions must not run as the parent's owner.
CREATE FUNCTION snowflake_id_internal.can_read_as_owner(tbl regclass) RETURNS boolean
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    table_owner oid := (SELECT relowner FROM pg_class WHERE oid = tbl);
BEGIN
    RETURN pg_has_role(table_owner, 'USAGE') AND NOT EXISTS (
        SELECT FROM snowflake_id_internal.family(tbl) member
        WHERE NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = member), table_owner, 'USAGE'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.can_read_as_owner(regclass) IS
    'whether query_as_owner can safely read a table together with its partitions and children';
