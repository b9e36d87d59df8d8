
-- How much of its range a narrow column has used, which tells how long its table has left. A foreign key runs out
-- when the key that it refers to passes the end of its range, whatever values it holds itself.

CREATE FUNCTION snowflake_id_internal.sequence_state(
    key snowflake_id_internal.key, OUT latest bigint, OUT step bigint, OUT maximum bigint)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    seq regclass;
BEGIN
    IF key.kind <> 'sequence' THEN
        RETURN;
    END IF;
    SELECT it INTO seq FROM sequences_of(key.tbl, key.col) it ORDER BY it DESC LIMIT 1;
    IF FOUND THEN
        -- This also releases the lock on the sequence.
        latest := query_as_owner(key.tbl, format('SELECT last_value FROM %s', seq));
        SELECT seqincrement, seqmax INTO step, maximum FROM pg_sequence WHERE seqrelid = seq;
    END IF;
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS THEN
        -- The caller may not read it, or it is unlogged and this is a standby. The highest key has to do.
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.sequence_state IS
    'the last value, increment and maximum of a key''s sequence, or NULLs if it cannot be read';

-- `highest` is the highest existing key, and `type_maximum` the highest value of the column's type.
CREATE FUNCTION snowflake_id_internal.percent_used(
    highest bigint, latest bigint, step bigint, maximum bigint, type_maximum numeric) RETURNS integer
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    share numeric;
BEGIN
    IF highest IS NULL AND latest IS NULL THEN
        RETURN NULL;
    ELSIF step < 0 THEN
        share := -latest::numeric / type_maximum;
    ELSIF latest < 0 THEN
        -- The sequence was restarted at the lowest value, to gain time. That doubles the range.
        share := (greatest(highest, 0) + type_maximum + latest) / (2 * type_maximum);
    ELSE
        share := greatest(highest, latest) / greatest(least(maximum, type_maximum), 1);
    END IF;
    RETURN CASE WHEN share >= 1 THEN 100 ELSE greatest(0, least(99, round(100 * share))) END;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.percent_used IS
    'how much of a type''s range a key has used; 100 only if nothing is left';

CREATE FUNCTION snowflake_id_internal.narrow_column_risks(
    keys snowflake_id_internal.key[], highest_values bigint[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    WITH columns AS MATERIALIZED (
        SELECT key_table, rel, label, (
            SELECT CASE attlen WHEN 2 THEN 32767 ELSE 2147483647 END
            FROM pg_attribute WHERE attrelid = rel AND attnum = num) AS type_maximum
        FROM unnest(reach) WHERE narrow AND NOT inherited
    ), states AS MATERIALIZED (
        SELECT tbl AS key_table, kind, highest, state.*
        FROM unnest(keys, highest_values) AS k(tbl, col, kind, source, highest),
             sequence_state((tbl, col, kind, source)::key) state
        WHERE (tbl IN (SELECT key_table FROM columns)) IS TRUE
    ), shares AS (
        -- A key that is adopted already has left every narrow range behind.
        SELECT key_table, rel, label,
               CASE kind WHEN 'adopted' THEN 100 ELSE percent_used(highest, latest, step, maximum, type_maximum) END
                   AS percent
        FROM columns JOIN states USING (key_table)
    )
    SELECT key_table,
           format('column %s.%I is narrower than bigint%s', rel, label, ' and its range is ' || percent || '% used'),
           'make the application hold it in 64 bits before the column is widened'
    FROM shares
$$;
COMMENT ON FUNCTION snowflake_id_internal.narrow_column_risks IS
    'the columns that adoption widens here but not in the application, each with how much of its range is used';
