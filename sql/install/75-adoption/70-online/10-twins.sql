
-- Widening columns while their tables are in use. Each narrow column gets a *twin* of type bigint, which a trigger and
-- the copying keep equal to it. Its indexes get twins too, and one short transaction then swaps them all.
--
-- This file names an attempt's objects, and reads its progress from the catalog. The user may rename anything
-- meanwhile, so our names are made of OIDs and column numbers. They start with zz_snowflake_, which sorts last, so
-- that an error names the user's own constraint.

-- `key_table` tells one attempt from another, and `nums` is the table's narrow columns.
CREATE TYPE snowflake_id_internal.attempt_table AS
    (key_table regclass, rel regclass, nums smallint[]);
COMMENT ON TYPE snowflake_id_internal.attempt_table IS 'a table that an online attempt widens';
GRANT USAGE ON TYPE snowflake_id_internal.attempt_table TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.attempt_tables(adopted snowflake_id_internal.key)
    RETURNS snowflake_id_internal.attempt_table[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY(
        SELECT (adopted.tbl, rel, array_agg(num ORDER BY num))::attempt_table
        FROM unnest(reached_columns(ARRAY[adopted])) WHERE narrow GROUP BY rel ORDER BY rel::text)
$$;
COMMENT ON FUNCTION snowflake_id_internal.attempt_tables IS 'the tables that adopting a key online widens';

-- No two tables have a twin of the same name, which a NATURAL JOIN would compare.
CREATE FUNCTION snowflake_id_internal.twin_name(t snowflake_id_internal.attempt_table, num smallint) RETURNS name
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN format('zz_snowflake_%s_%s_%s', t.key_table::oid, t.rel::oid, num);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_name IS
    'the name of a column''s twin, and of the function of its trigger';

CREATE FUNCTION snowflake_id_internal.parse_twin_name(twin name, OUT key_table oid, OUT rel oid)
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT parts[1]::oid, parts[2]::oid FROM regexp_match(twin, '^zz_snowflake_([0-9]+)_([0-9]+)_[0-9]+$') parts
$$;
COMMENT ON FUNCTION snowflake_id_internal.parse_twin_name IS
    'the tables that twin_name put into a name, or NULLs for any other name';

-- Triggers fire in the order of their names, and ours must see what the user's have done to the row.
CREATE FUNCTION snowflake_id_internal.twin_trigger_name(num smallint) RETURNS name
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN '~snowflake_' || num;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_trigger_name IS
    'the name of the trigger that keeps a column''s twin equal to it';

CREATE FUNCTION snowflake_id_internal.twin_comment(is_filled boolean) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN 'snowflake_id: a temporary twin, ' || CASE WHEN is_filled THEN 'filled' ELSE 'not yet filled' END;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_comment IS
    'the comment of a twin, which records whether the copying has finished';

-- `twin_num` is NULL while the twin is missing. `is_tracking` says that its trigger is there, and was never disabled:
-- ENABLE TRIGGER ALL and its like do not restore ALWAYS.
CREATE FUNCTION snowflake_id_internal.twins(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (num smallint, label name, twin name, twin_num smallint, is_tracking boolean, is_filled boolean)
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    FOR num, label IN
        SELECT attnum, attname FROM pg_attribute WHERE attrelid = t.rel AND attnum = ANY (t.nums) ORDER BY attnum
    LOOP
        twin := twin_name(t, num);
        twin_num := (SELECT attnum FROM pg_attribute WHERE attrelid = t.rel AND attname = twin);
        is_tracking := twin_num IS NOT NULL AND EXISTS (
            SELECT FROM pg_trigger WHERE tgrelid = t.rel AND tgname = twin_trigger_name(num) AND tgenabled = 'A');
        is_filled := is_tracking AND EXISTS (
            SELECT FROM pg_description
            WHERE (objoid, classoid, objsubid) = (t.rel::oid, 'pg_class'::regclass, twin_num)
              AND description = twin_comment(is_filled => true));
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twins IS
    'a table''s narrow columns, each with the name and the state of its twin';

CREATE FUNCTION snowflake_id_internal.is_filled(t snowflake_id_internal.attempt_table) RETURNS boolean
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT bool_and(twin.is_filled) IS TRUE FROM twins(t) twin
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_filled IS 'whether the copying of a table has finished';

-- A twin index is named after its original's definition, so the twin of an index that has changed since is not taken
-- for it. `is_built` is false both for a missing twin and for one whose build failed.
CREATE FUNCTION snowflake_id_internal.twin_indexes(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (original regclass, twin name, is_built boolean)
    STABLE ROWS 2 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET extra_float_digits = 3 SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET TimeZone = 'UTC'
    SET quote_all_identifiers = off AS $$
BEGIN
    FOR original IN SELECT indexes_on(t.rel, t.nums) LOOP
        twin := (
            SELECT 'zz_snowflake_' || fingerprint(concat_ws(' ', t, oid, reltablespace, pg_get_indexdef(oid)))
            FROM pg_class WHERE oid = original AND NOT starts_with(relname, 'zz_snowflake_'));
        CONTINUE WHEN twin IS NULL;
        is_built := EXISTS (
            SELECT FROM pg_index
            WHERE indrelid = t.rel AND indisvalid AND (SELECT relname = twin FROM pg_class WHERE oid = indexrelid));
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_indexes IS
    'the indexes on a table''s narrow columns, each with the name and the state of its twin';

CREATE FUNCTION snowflake_id_internal.unwanted_indexes(t snowflake_id_internal.attempt_table) RETURNS SETOF regclass
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT i FROM indexes_on(t.rel, ARRAY(SELECT twin_num FROM twins(t))) i JOIN pg_class ON oid = i
        WHERE starts_with(relname, 'zz_snowflake_')
          AND relname NOT IN (SELECT twin FROM twin_indexes(t) WHERE is_built);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.unwanted_indexes IS
    'a table''s twin indexes whose build failed, or whose originals have changed or gone';

CREATE FUNCTION snowflake_id_internal.next_stage(t snowflake_id_internal.attempt_table)
    RETURNS snowflake_id_internal.stage
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM twins(t) WHERE NOT is_tracking) OR EXISTS (SELECT FROM unwanted_indexes(t)) THEN
        RETURN 'prepare';
    ELSIF EXISTS (SELECT FROM twins(t) WHERE NOT is_filled) THEN
        RETURN 'fill';
    ELSIF EXISTS (SELECT FROM twin_indexes(t) WHERE NOT is_built) THEN
        RETURN 'index';
    END IF;
    RETURN 'swap';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.next_stage IS 'the first stage that a table has not finished';

-- `key_table` is NULL for a *stray* twin, which no attempt can use: its key's table is gone, it or its table's OID has
-- changed through a rename or a dump, or release 0.4.0 made it. That release named a twin after its column.
CREATE FUNCTION snowflake_id_internal.twins_in(tbl regclass)
    RETURNS TABLE (twin name, twin_num smallint, key_table regclass)
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        WITH candidates AS MATERIALIZED (
            SELECT attname, attnum FROM pg_attribute
            WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped AND attinhcount = 0
              AND (starts_with(attname, 'zz_snowflake_') OR attnum IN (SELECT commented_twins(tbl)))
        )
        SELECT attname, attnum, (SELECT oid::regclass FROM pg_class WHERE oid = named.key_table AND named.rel = tbl)
        FROM candidates, parse_twin_name(attname) named
        WHERE named.rel IS NOT NULL OR attnum IN (SELECT commented_twins(tbl))
           OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = tbl AND tgname = '~snowflake_copy')
        ORDER BY attnum;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twins_in IS 'the twins that a table has, from any attempt';

CREATE FUNCTION snowflake_id_internal.commented_twins(tbl regclass) RETURNS SETOF integer
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT objsubid FROM pg_description
        WHERE (objoid, classoid) = (tbl::oid, 'pg_class'::regclass)
          AND description IN (twin_comment(true), twin_comment(false));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.commented_twins IS
    'the numbers of a table''s columns whose comment says that they are twins';
