
-- Finding the columns that adopting some keys affects. A key *reaches* a column if its values flow there through
-- foreign keys or inheritance. A column is *narrow* if it has fewer than 64 bits.
--
-- One call may cover thousands of new tables, of which the catalog's statistics know nothing. So each
-- query starts from the rows that it has and follows an index. OFFSET 0 keeps the planner from
-- choosing another join order.

CREATE FUNCTION snowflake_id_internal.users_of(rel regclass, num smallint)
    RETURNS TABLE (classid oid, objid oid, objsubid integer, deptype "char")
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT classid, objid, objsubid, deptype FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = rel
      AND refobjsubid = coalesce(num, refobjsubid)
$$;
COMMENT ON FUNCTION snowflake_id_internal.users_of IS
    'the objects that depend on a column, or for NULL on any part of the relation';

CREATE FUNCTION snowflake_id_internal.foreign_keys(rel regclass, num smallint)
    RETURNS TABLE (oid oid, conname name, conparentid oid, conindid oid,
                   conrelid oid, conkey smallint[], confrelid oid, confkey smallint[])
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT c.oid, conname, conparentid, conindid, conrelid, conkey, confrelid, confkey
    FROM pg_depend, LATERAL (SELECT * FROM pg_constraint WHERE oid = objid OFFSET 0) c
    WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel::oid, num)
      AND classid = 'pg_constraint'::regclass AND contype = 'f'
$$;
COMMENT ON FUNCTION snowflake_id_internal.foreign_keys IS
    'the foreign keys that have a column at either end';

CREATE FUNCTION snowflake_id_internal.reached_columns(keys snowflake_id_internal.key[])
    RETURNS snowflake_id_internal.reached_column[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    -- Start with the keys. From each column found, go on to the columns that reference it, and to the
    -- same column in the table's children.
    WITH RECURSIVE reached(key_table, rel, num, label, narrow, inherited) AS (
        SELECT tbl, a.* FROM unnest(keys), LATERAL (
            SELECT attrelid::regclass, attnum, attname, attlen IN (2, 4), attinhcount > 0
            FROM pg_attribute WHERE attrelid = tbl AND attname = col OFFSET 0
        ) a
        UNION
        SELECT key_table, a.* FROM reached, LATERAL (
            SELECT conrelid, (SELECT attname FROM pg_attribute
                              WHERE (attrelid, attnum) = (conrelid, pair.referencing))
            FROM foreign_keys(rel, num),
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
    SELECT ARRAY(SELECT reached::reached_column FROM reached)
$$;
COMMENT ON FUNCTION snowflake_id_internal.reached_columns IS
    'some keys, and all columns that get their values through foreign keys or inheritance';

CREATE FUNCTION snowflake_id_internal.distinct_columns(reach snowflake_id_internal.reached_column[])
    RETURNS snowflake_id_internal.key_column[]
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY(SELECT (rel, num, label, narrow, inherited)::key_column
                 FROM unnest(reach) GROUP BY rel, num, label, narrow, inherited)
$$;
COMMENT ON FUNCTION snowflake_id_internal.distinct_columns IS
    'each column once, however many keys reach it';

CREATE FUNCTION snowflake_id_internal.widened_tables(columns snowflake_id_internal.key_column[]) RETURNS regclass[]
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY(SELECT DISTINCT rel FROM unnest(columns) WHERE narrow ORDER BY 1)
$$;
COMMENT ON FUNCTION snowflake_id_internal.widened_tables IS 'the tables that have a narrow column';
