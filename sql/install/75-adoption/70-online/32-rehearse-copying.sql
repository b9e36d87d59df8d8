
-- Finding out whether the copying would fail. It updates every row, so PostgreSQL evaluates all checks, index
-- expressions and generated columns again. An old row can fail one that reads the clock, a setting or another table.
-- The entry point is old_row_obstacles.

-- Lower OIDs are PostgreSQL's own.
CREATE FUNCTION snowflake_id_internal.may_change_its_result(expression pg_node_tree) RETURNS boolean
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT expression::text ~ '[{](SQLVALUEFUNCTION|COERCEVIAIO|COERCETODOMAIN) ' OR EXISTS (
        SELECT FROM regexp_matches(expression::text, ':(?:op)?funcid ([0-9]+)', 'g') called
        JOIN pg_proc ON oid = called[1]::oid
        WHERE provolatile <> 'i' OR oid >= 16384)
$$;
COMMENT ON FUNCTION snowflake_id_internal.may_change_its_result IS
    'false if a stored expression uses only PostgreSQL''s own immutable functions';

-- The copying may take days, and a row that passes a check on the time today may fail it by then.
CREATE FUNCTION snowflake_id_internal.a_week_later(expression text) RETURNS text
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT regexp_replace(
        regexp_replace(expression, $re$(?<![\w."'])CURRENT_DATE\M$re$, '(CURRENT_DATE + 7)', 'g'),
        $re$(?<![\w."'])((now|(clock|statement|transaction)_timestamp)\(\)|$re$
            || $re$(CURRENT_TIMESTAMP|LOCALTIMESTAMP)(\(\d\))?)$re$,
        $re$(\1 + '7 days'::interval)$re$, 'g')
$$;
COMMENT ON FUNCTION snowflake_id_internal.a_week_later IS
    'an expression as PostgreSQL prints it, with a later time in place of the present';

-- Call this through query_as_owner. Each query returns a row if the table has a problem.
CREATE FUNCTION snowflake_id_internal.old_row_queries(tbl regclass, path text)
    RETURNS TABLE (title text, query text, query_path text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    sample text := format('(SELECT * FROM ONLY %s LIMIT 100) %I', tbl, (SELECT relname FROM pg_class WHERE oid = tbl));
BEGIN
    RETURN QUERY
        SELECT format('constraint %I on %s', conname, tbl),
               format('SELECT true FROM ONLY %s WHERE NOT (%s) OR NOT (%s) LIMIT 1', tbl, test, a_week_later(test)),
               path
        FROM pg_constraint c, pg_get_expr(conbin, conrelid) test
        WHERE conrelid = tbl AND contype = 'c' AND convalidated AND may_change_its_result(conbin);

    -- These must be immutable, so they fail on every row or on none. From PostgreSQL 17 on, CREATE INDEX and ANALYZE
    -- evaluate an index's expressions without the user's path.
    RETURN QUERY
        SELECT format('index %s', indexrelid::regclass),
               format('SELECT true FROM %s WHERE CASE WHEN %s THEN pg_catalog.num_nulls(%s) IS NULL END', sample,
                      coalesce(pg_get_expr(indpred, indrelid), 'true'), coalesce(pg_get_expr(indexprs, indrelid), '0')),
               CASE WHEN current_setting('server_version_num')::int >= 170000 THEN 'pg_catalog, pg_temp' ELSE path END
        FROM pg_index
        WHERE indrelid = tbl AND indisready AND (may_change_its_result(indexprs) OR may_change_its_result(indpred));
    RETURN QUERY
        SELECT format('generated column %s.%I', tbl, attname),
               format('SELECT true FROM %s WHERE pg_catalog.num_nulls(%s) IS NULL', sample,
                      pg_get_expr(adbin, adrelid)),
               path
        FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = tbl AND attgenerated = 's' AND may_change_its_result(adbin);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.old_row_queries IS
    'the queries that try what an update of a table''s old rows would evaluate';

-- Call this through query_as_owner.
CREATE FUNCTION snowflake_id_internal.try_old_rows(tbl regclass, path text) RETURNS text[]
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    trial record;
    obstacles text[] := '{}';
BEGIN
    FOR trial IN SELECT * FROM old_row_queries(tbl, path) LOOP
        BEGIN
            IF value_under_path(trial.query_path, trial.query) IS NOT NULL THEN
                obstacles := obstacles || format(
                    '%s rejects an old row now or within a week, and would stop the copying, '
                    'so replace it by a trigger, or mend those rows', trial.title);
            END IF;
        EXCEPTION
            WHEN lock_not_available THEN
                RAISE;
            WHEN OTHERS OR assert_failure THEN
                obstacles := obstacles || format(
                    '%s fails on an old row (%s), and would stop the copying, so make it work in this session, '
                    'as by giving its function a SET search_path', trial.title, SQLERRM);
        END;
    END LOOP;
    RETURN obstacles;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.try_old_rows IS 'the obstacles that a table''s old rows are to the copying';

CREATE FUNCTION snowflake_id_internal.old_row_obstacles(tbl regclass, path text) RETURNS SETOF text
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT unnest(
        query_as_owner(tbl, format('SELECT snowflake_id_internal.try_old_rows(%L, %L)', tbl::oid, path))::text[])
$$;
COMMENT ON FUNCTION snowflake_id_internal.old_row_obstacles IS
    'why the copying would fail on a table, under the user''s search_path';
