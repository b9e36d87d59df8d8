
-- Finding the columns, views, sequences and triggers that adopting some keys affects. A key *reaches*
-- a column if its values flow there through foreign keys or inheritance. A column is *narrow* if it
-- has fewer than 64 bits.
--
-- One call may cover thousands of new tables, of which the catalog's statistics know nothing. So each
-- query starts from the rows that it has and follows an index. OFFSET 0 keeps the planner from
-- choosing another join order.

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

CREATE FUNCTION snowflake_id_internal.reached_columns(keys snowflake_id_internal.key[])
    RETURNS snowflake_id_internal.reached_column[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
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
    SELECT ARRAY(SELECT reached::snowflake_id_internal.reached_column FROM reached)
$$;
COMMENT ON FUNCTION snowflake_id_internal.reached_columns(snowflake_id_internal.key[]) IS
    'some keys, and all columns that get their values through foreign keys or inheritance';

CREATE FUNCTION snowflake_id_internal.distinct_columns(reach snowflake_id_internal.reached_column[])
    RETURNS snowflake_id_internal.key_column[]
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ARRAY(SELECT (rel, num, label, narrow, inherited)::snowflake_id_internal.key_column
                 FROM unnest(reach) GROUP BY rel, num, label, narrow, inherited)
$$;
COMMENT ON FUNCTION snowflake_id_internal.distinct_columns(snowflake_id_internal.reached_column[]) IS
    'each column once, however many keys reach it';

CREATE FUNCTION snowflake_id_internal.views_on(rel regclass, num smallint) RETURNS SETOF regclass
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT ev_class::regclass
    FROM pg_depend, LATERAL (
        SELECT ev_class FROM pg_rewrite
        WHERE oid = objid AND rulename = '_RETURN'
          AND (SELECT relkind = 'v' FROM pg_class WHERE oid = ev_class) OFFSET 0
    ) view_rule
    WHERE refclassid = 'pg_class'::regclass AND refobjid = rel
      AND refobjsubid = coalesce(num, refobjsubid)
      AND classid = 'pg_rewrite'::regclass AND ev_class <> rel
$$;
COMMENT ON FUNCTION snowflake_id_internal.views_on(regclass, smallint) IS
    'the views that read a column directly, or for NULL any part of the relation';

CREATE FUNCTION snowflake_id_internal.key_views(columns snowflake_id_internal.key_column[])
    RETURNS regclass[] STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `depth` is the length of a chain of views from a narrow column. A view's longest chain gives its
    -- place in the order.
    WITH RECURSIVE reached(rel, num, depth) AS (
        SELECT rel, num, 0 FROM unnest(columns) WHERE narrow
        UNION
        SELECT v, NULL, depth + 1 FROM reached, snowflake_id_internal.views_on(rel, num) v
        -- CREATE OR REPLACE can make views depend on each other in a cycle.
        WHERE depth < (SELECT count(*) FROM pg_rewrite)
    )
    SELECT ARRAY(SELECT rel FROM reached WHERE depth > 0 GROUP BY rel ORDER BY max(depth), rel::text)
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_views(snowflake_id_internal.key_column[]) IS
    'the views that widening has to re-create, each after those that it reads';

CREATE FUNCTION snowflake_id_internal.key_sequences(keys snowflake_id_internal.key[])
    RETURNS TABLE (key_table regclass, seq regclass, is_identity boolean, other_user text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `members` is each key's column in its table and in every child, with the default to be replaced.
    -- The result has each sequence that such a column owns, and one object, if there is any, that will
    -- still use the sequence afterwards.
    WITH members AS MATERIALIZED (
        SELECT tbl, member, kind, attnum,
               (SELECT oid FROM pg_attrdef WHERE (adrelid, adnum) = (member::oid, attnum)) AS replaced
        FROM unnest(keys), snowflake_id_internal.family(tbl) member,
        LATERAL (SELECT attnum FROM pg_attribute WHERE attrelid = member AND attname = col OFFSET 0) a
        WHERE kind <> 'adopted'
    )
    SELECT min(tbl::oid)::regclass, owned.objid::regclass, owned.deptype = 'i',
           min(pg_describe_object(u.classid, u.objid, u.objsubid)) FILTER (
               WHERE owned.deptype = 'i' OR u.classid <> 'pg_attrdef'::regclass
                  OR u.objid NOT IN (SELECT replaced FROM members WHERE replaced IS NOT NULL))
    FROM members, snowflake_id_internal.users_of(member, attnum) owned
    LEFT JOIN snowflake_id_internal.users_of(owned.objid::regclass, 0::smallint) u ON u.deptype = 'n'
    WHERE owned.classid = 'pg_class'::regclass
      AND (SELECT true FROM pg_sequence WHERE seqrelid = owned.objid)
    GROUP BY owned.objid, owned.deptype
    -- A generator function may name the sequence in its body, which records no dependency, and may
    -- serve other tables too. Such a sequence is left alone.
    HAVING bool_or(kind = 'sequence' OR (u.classid, u.objid) = ('pg_attrdef'::regclass, replaced))
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_sequences(snowflake_id_internal.key[]) IS
    'the sequences that some keys own and will no longer use, each with something else that uses it';

CREATE FUNCTION snowflake_id_internal.publications_of(rel regclass) RETURNS SETOF name
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- pg_publication_tables would open every published table.
    SELECT pubname FROM pg_publication p WHERE puballtables OR EXISTS (
        SELECT FROM pg_class c
        JOIN pg_depend member ON (member.refclassid, member.refobjid)
            IN (('pg_class'::regclass, c.oid), ('pg_namespace'::regclass, relnamespace))
        JOIN pg_depend owner USING (classid, objid)
        WHERE c.oid IN (rel, pg_partition_root(rel))
          AND (owner.refclassid, owner.refobjid) = ('pg_publication'::regclass, p.oid))
$$;
COMMENT ON FUNCTION snowflake_id_internal.publications_of(regclass) IS 'the publications that a table is in';

CREATE FUNCTION snowflake_id_internal.key_triggers(columns snowflake_id_internal.key_column[])
    RETURNS TABLE (trig oid, rel regclass, label name, func regprocedure, cached boolean, own boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- `cached` says that the function is PL/pgSQL, whose plans each backend caches. `own` says that the
    -- caller has the rights of the function's owner.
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
    'the user-defined triggers on the tables that are widened';
