
-- Catalog lookups and argument checks that both adoption and partition maintenance use.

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
    'fail unless later queries will see what other transactions commit while this one waits for a lock';
