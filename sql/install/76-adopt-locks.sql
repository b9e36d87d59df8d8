
-- Locking all that an adoption changes, while an application locks the same in its own order.

CREATE FUNCTION snowflake_id_internal.lock_statements(
    keys snowflake_id_internal.key[], columns snowflake_id_internal.key_column[])
    RETURNS text[] STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH changed(rel, place) AS (
        SELECT rel::oid, place
        FROM unnest(snowflake_id_internal.key_views(columns)) WITH ORDINALITY AS v(rel, place)
        UNION SELECT member::oid, 0 FROM unnest(keys), snowflake_id_internal.family(tbl) member
        UNION SELECT rel::oid, 0 FROM unnest(columns) WHERE narrow
        UNION SELECT unnest(ARRAY[conrelid, confrelid]), 0
              FROM unnest(columns), snowflake_id_internal.foreign_keys(rel, num) WHERE narrow
    )
    SELECT ARRAY(
        SELECT CASE relkind
            -- LOCK on a view would take every table under it too.
            WHEN 'v' THEN format('ALTER VIEW %s OWNER TO %s', rel::regclass, relowner::regrole)
            ELSE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', rel::regclass) END
        FROM changed JOIN pg_class ON oid = rel
        WHERE relkind IN ('r', 'p', 'v') AND pg_has_role(relowner, 'USAGE')
          AND has_schema_privilege(relnamespace, 'USAGE') AND NOT pg_is_other_temp_schema(relnamespace)
        ORDER BY place DESC, relispartition, rel)
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_statements(
    snowflake_id_internal.key[], snowflake_id_internal.key_column[]) IS
    'statements that lock those of the caller''s views and tables that an adoption changes';

-- Only the first lock, awaited with no other in hand, may take long. If the rest do not follow well
-- within deadlock_timeout, all are given back before PostgreSQL would abort someone, and the one that
-- held things up goes first next time. The last attempt waits as plain DDL does.
CREATE FUNCTION snowflake_id_internal.lock_all(statements text[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    attempts CONSTANT integer := 50;
    own_timeout text := current_setting('lock_timeout');
    statement text;
    deadline timestamptz;
BEGIN
    FOR attempt IN 1..attempts LOOP
        deadline := NULL;
        BEGIN
            FOREACH statement IN ARRAY statements LOOP
                IF deadline IS NOT NULL THEN
                    PERFORM set_config('lock_timeout', greatest(
                        1, ceil(extract(epoch FROM deadline - clock_timestamp()) * 1000))::text, true);
                END IF;
                EXECUTE statement;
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
            statements := statement || array_remove(statements, statement);
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.lock_all(text[]) IS
    'run statements that take locks, backing off rather than deadlocking';
