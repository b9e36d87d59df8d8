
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
