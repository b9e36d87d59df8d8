
-- Rehearsing an attempt on an empty *scratch table*, which is like the real one with its narrow columns widened.
-- That shows what would fail at the swap, and lets PostgreSQL print the twin indexes.
--
-- Creating an index calls functions that the table's owner wrote. So all this runs through query_as_owner, which also
-- rolls it back. The entry points are table_rehearsal_obstacles and twin_index_definitions.

CREATE FUNCTION snowflake_id_internal.create_scratch_table(t snowflake_id_internal.attempt_table) RETURNS regclass
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET default_tablespace = '' AS $$
DECLARE
    scratch text := format('%s.zz_snowflake_scratch_%s',
                           (SELECT relnamespace::regnamespace FROM pg_class WHERE oid = t.rel), pg_backend_pid());
    col record;
BEGIN
    EXECUTE format('CREATE TABLE %s (LIKE %s)', scratch, t.rel);
    FOR col IN SELECT * FROM twins(t) LOOP
        EXECUTE format('ALTER TABLE %s ALTER COLUMN %I TYPE bigint', scratch, col.label);
        IF col.twin_num IS NOT NULL THEN
            EXECUTE format('ALTER TABLE %s DROP COLUMN %I', scratch, col.twin);
        END IF;
    END LOOP;
    RETURN scratch;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.create_scratch_table IS
    'create an empty table with a table''s columns, in which the narrow ones are bigint';

-- The start of pg_get_indexdef's text is known exactly, so nothing has to be parsed.
CREATE FUNCTION snowflake_id_internal.index_definition(
    index_oid regclass, OUT create_index text, OUT columns text, OUT predicate text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    start text;
BEGIN
    SELECT CASE WHEN indisunique THEN 'CREATE UNIQUE INDEX' ELSE 'CREATE INDEX' END,
           format(' %I ON %s ', relname, indrelid::regclass),
           coalesce(' WHERE ' || pg_get_expr(indpred, indrelid), '')
    INTO create_index, start, predicate
    FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indexrelid = index_oid;
    columns := substr(pg_get_indexdef(index_oid), length(create_index || start) + 1);
    columns := left(columns, length(columns) - length(predicate));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.index_definition IS
    'an index''s definition in three parts, without its name and its table';

CREATE FUNCTION snowflake_id_internal.scratch_index_ddl(original regclass, scratch regclass, label name) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('%s %I ON %s %s%s', create_index, label, scratch, columns, predicate) FROM index_definition(original)
$$;
COMMENT ON FUNCTION snowflake_id_internal.scratch_index_ddl IS
    'the statement that creates an index''s like on a scratch table';

CREATE FUNCTION snowflake_id_internal.error_of(path text, statement text) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    PERFORM run_under_path(path, statement);
    RETURN NULL;
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS OR assert_failure THEN
        RETURN SQLERRM;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.error_of IS
    'run a statement under a search_path, and return its error message, or NULL';

-- Call this through query_as_owner.
CREATE FUNCTION snowflake_id_internal.rehearse_table(t snowflake_id_internal.attempt_table) RETURNS text[]
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET default_tablespace = '' AS $$
DECLARE
    scratch regclass := create_scratch_table(t);
    object record;
    problems text[] := '{}';
BEGIN
    FOR object IN
        SELECT format('index %s', original) AS title,
               scratch_index_ddl(original, scratch, (twin || '_' || pg_backend_pid())::name) AS ddl
        FROM twin_indexes(t)
        UNION ALL
        SELECT format('constraint %I on %s', conname, t.rel),
               format('ALTER TABLE %s ADD CHECK (%s) NOT VALID', scratch, pg_get_expr(conbin, conrelid))
        FROM pg_constraint WHERE oid IN (SELECT checks_on(t.rel, t.nums))
        UNION ALL
        SELECT describe('pg_statistic_ext'::regclass, s, 0),
               format('CREATE STATISTICS %s_%s ON %s FROM %1$s', scratch, s, pg_get_statisticsobjdef_columns(s))
        FROM statistics_on(t.rel, t.nums) s
    LOOP
        problems := problems || (
            object.title || ' does not work with bigint (' || error_of('pg_catalog, pg_temp', object.ddl) || ')');
    END LOOP;
    RETURN array_remove(problems, NULL);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.rehearse_table IS
    'the problems of creating a table''s indexes, checks and statistics objects on widened columns';

CREATE FUNCTION snowflake_id_internal.table_rehearsal_obstacles(t snowflake_id_internal.attempt_table)
    RETURNS SETOF text LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT problem || ', so change it first'
    FROM unnest(query_as_owner(t.rel, format('SELECT snowflake_id_internal.rehearse_table(%L)', t))::text[]) problem
$$;
COMMENT ON FUNCTION snowflake_id_internal.table_rehearsal_obstacles IS
    'the indexes, checks and statistics objects that could not be created on a table''s twins';

-- Call this through query_as_owner.
CREATE FUNCTION snowflake_id_internal.print_twin_indexes(t snowflake_id_internal.attempt_table) RETURNS json
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET default_tablespace = '' AS $$
DECLARE
    scratch regclass := create_scratch_table(t);
    suffix text := '_' || pg_backend_pid();
    statement text;
BEGIN
    FOR statement IN
        SELECT scratch_index_ddl(original, scratch, (twin || suffix)::name) FROM twin_indexes(t) WHERE NOT is_built
        UNION ALL
        SELECT format('ALTER TABLE %s RENAME %I TO %I', scratch, label, twin) FROM twins(t)
    LOOP
        EXECUTE statement;
    END LOOP;
    RETURN (
        SELECT json_agg(printed) FROM (
            SELECT original::oid, twin, d.*
            FROM twin_indexes(t) JOIN pg_class ON relname = (twin || suffix)::name
            JOIN pg_index ON indexrelid = oid AND indrelid = scratch, index_definition(indexrelid) d
            ORDER BY indisunique, original::text
        ) printed);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.print_twin_indexes IS
    'the definitions of a table''s missing twin indexes, as PostgreSQL prints them';

-- The tablespace is always named, since default_tablespace may be another. For IF NOT EXISTS, see placeholders_ddl.
CREATE FUNCTION snowflake_id_internal.twin_index_definitions(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (twin name, ddl text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM twin_indexes(t) WHERE NOT is_built) THEN
        RETURN;
    END IF;
    RETURN QUERY
        SELECT i.twin, format('%s CONCURRENTLY IF NOT EXISTS %I ON %s %s TABLESPACE %I%s',
                              create_index, i.twin, t.rel, columns, tablespace_of(original), predicate)
        FROM query_as_owner(t.rel, format('SELECT snowflake_id_internal.print_twin_indexes(%L)', t)) printed,
        json_to_recordset(printed::json)
            AS i(original oid, twin name, create_index text, columns text, predicate text);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_index_definitions IS
    'the statements that build a table''s missing twin indexes';

CREATE FUNCTION snowflake_id_internal.tablespace_of(rel oid) RETURNS name
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT spcname FROM pg_class c, pg_database, pg_tablespace s
    WHERE c.oid = rel AND datname = current_database() AND s.oid = coalesce(nullif(reltablespace, 0), dattablespace)
$$;
COMMENT ON FUNCTION snowflake_id_internal.tablespace_of IS 'the tablespace that a relation is in';
