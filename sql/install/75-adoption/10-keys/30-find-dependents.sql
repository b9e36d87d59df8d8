
-- Finding the views, sequences, publications and triggers that hang on the columns of 20-find-reach.sql.

CREATE FUNCTION snowflake_id_internal.describe(classid oid, objid oid, objsubid integer) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN replace(pg_describe_object(classid, objid, objsubid), 'rule _RETURN on ', '');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.describe IS
    'an object''s description, in which a view stands for the rule that defines it';

CREATE FUNCTION snowflake_id_internal.views_on(rel regclass, num smallint) RETURNS SETOF regclass
    STABLE ROWS 1 LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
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
COMMENT ON FUNCTION snowflake_id_internal.views_on IS
    'the views that read a column directly, or for NULL any part of the relation';

CREATE FUNCTION snowflake_id_internal.key_views(columns snowflake_id_internal.key_column[])
    RETURNS regclass[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    -- `depth` is the length of a chain of views from a narrow column. A view's longest chain gives its
    -- place in the order.
    WITH RECURSIVE reached(rel, num, depth) AS (
        SELECT rel, num, 0 FROM unnest(columns) WHERE narrow
        UNION
        SELECT v, NULL, depth + 1 FROM reached, views_on(rel, num) v
        -- CREATE OR REPLACE can make views depend on each other in a cycle.
        WHERE depth < (SELECT count(*) FROM pg_rewrite)
    )
    SELECT ARRAY(SELECT rel FROM reached WHERE depth > 0 GROUP BY rel ORDER BY max(depth), rel::text)
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_views IS
    'the views that widening has to re-create, each after those that it reads';

CREATE FUNCTION snowflake_id_internal.key_sequences(keys snowflake_id_internal.key[])
    RETURNS TABLE (key_table regclass, seq regclass, is_identity boolean, other_user text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    -- `members` is each key's column in its table and in every child, with the default to be replaced.
    -- The result has each sequence that such a column owns, and one object, if there is any, that will
    -- still use the sequence afterwards.
    WITH members AS MATERIALIZED (
        SELECT tbl, member, kind, attnum,
               (SELECT oid FROM pg_attrdef WHERE (adrelid, adnum) = (member::oid, attnum)) AS replaced
        FROM unnest(keys), family(tbl) member,
        LATERAL (SELECT attnum FROM pg_attribute WHERE attrelid = member AND attname = col OFFSET 0) a
        WHERE kind <> 'adopted'
    )
    SELECT min(tbl::oid)::regclass, owned.objid::regclass, owned.deptype = 'i',
           min(pg_describe_object(u.classid, u.objid, u.objsubid)) FILTER (
               WHERE owned.deptype = 'i' OR u.classid <> 'pg_attrdef'::regclass
                  OR u.objid NOT IN (SELECT replaced FROM members WHERE replaced IS NOT NULL))
    FROM members, users_of(member, attnum) owned
    LEFT JOIN users_of(owned.objid::regclass, 0::smallint) u ON u.deptype = 'n'
    WHERE owned.classid = 'pg_class'::regclass
      AND (SELECT true FROM pg_sequence WHERE seqrelid = owned.objid)
    GROUP BY owned.objid, owned.deptype
    -- A generator function may name the sequence in its body, which records no dependency, and may
    -- serve other tables too. Such a sequence is left alone.
    HAVING bool_or(kind = 'sequence' OR (u.classid, u.objid) = ('pg_attrdef'::regclass, replaced))
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_sequences IS
    'the sequences that some keys own and will no longer use, each with something else that uses it';

-- This reads every stored expression in the database, so it is slower than key_sequences.
CREATE FUNCTION snowflake_id_internal.sequence_users(keys snowflake_id_internal.key[], identities boolean)
    RETURNS TABLE (key_table regclass, seq regclass, other_user text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH sequences AS MATERIALIZED (
        SELECT * FROM key_sequences(keys) WHERE is_identity = identities
    ), replaced AS MATERIALIZED (
        SELECT 'pg_attrdef'::regclass::oid, (
            SELECT oid FROM pg_attribute JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
            WHERE attrelid = member AND attname = col)
        FROM unnest(keys), family(tbl) member WHERE kind <> 'adopted'
    ), in_strings AS MATERIALIZED (
        SELECT rel, min(describe(classid, objid, 0)) AS title
        FROM (SELECT array_agg(seq) FROM sequences HAVING count(*) > 0) s(rels), objects_naming_in_strings(rels)
        WHERE (classid, objid) IN (TABLE replaced) IS NOT TRUE GROUP BY rel
    )
    SELECT key_table, seq, coalesce(other_user, title) FROM sequences LEFT JOIN in_strings ON rel = seq
$$;
COMMENT ON FUNCTION snowflake_id_internal.sequence_users IS
    'key_sequences of one kind, in which an object that names a sequence in a string is its user too';

CREATE FUNCTION snowflake_id_internal.publications_of(rel regclass) RETURNS SETOF name
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    -- pg_publication_tables would open every published table.
    SELECT pubname FROM pg_publication p WHERE puballtables OR EXISTS (
        SELECT FROM pg_class c
        JOIN pg_depend member ON (member.refclassid, member.refobjid)
            IN (('pg_class'::regclass, c.oid), ('pg_namespace'::regclass, relnamespace))
        JOIN pg_depend owner USING (classid, objid)
        WHERE c.oid IN (rel, pg_partition_root(rel))
          AND (owner.refclassid, owner.refobjid) = ('pg_publication'::regclass, p.oid))
$$;
COMMENT ON FUNCTION snowflake_id_internal.publications_of IS 'the publications that a table is in';

CREATE FUNCTION snowflake_id_internal.key_triggers(columns snowflake_id_internal.key_column[])
    RETURNS TABLE (trig oid, rel regclass, label name, func regprocedure, cached boolean, own boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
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
    WHERE NOT tgisinternal AND tgparentid = 0 AND NOT starts_with(tgname, '~snowflake_')
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_triggers IS
    'the user-defined triggers on the tables that are widened';

CREATE FUNCTION snowflake_id_internal.key_policies(columns snowflake_id_internal.key_column[]) RETURNS oid[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH changed(rel, num) AS (
        SELECT rel, num FROM unnest(columns) WHERE narrow
        UNION ALL
        SELECT unnest(key_views(columns)), NULL
    )
    SELECT ARRAY(
        SELECT DISTINCT objid FROM changed, users_of(rel, num) WHERE classid = 'pg_policy'::regclass ORDER BY 1)
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_policies IS
    'the policies that widening has to re-create, because they read a narrow column or a view on one';

CREATE FUNCTION snowflake_id_internal.indexes_on(rel regclass, nums smallint[]) RETURNS SETOF regclass
    STABLE ROWS 2 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    -- The index of a constraint depends on the constraint, and not on its plain columns.
    RETURN QUERY
        SELECT indexrelid::regclass FROM pg_index
        WHERE indrelid = rel AND (indkey::int2[] && nums OR EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid) = ('pg_class'::regclass, indexrelid)
              AND (refclassid, refobjid) = ('pg_class'::regclass, indrelid) AND refobjsubid = ANY (nums) OFFSET 0))
        ORDER BY indisunique, indexrelid::regclass::text;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.indexes_on IS
    'the indexes that use any of some columns, the unique ones last';

CREATE FUNCTION snowflake_id_internal.statistics_on(rel regclass, nums smallint[]) RETURNS SETOF oid
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT DISTINCT objid FROM pg_depend
        WHERE (refclassid, refobjid) = ('pg_class'::regclass, rel::oid) AND refobjsubid = ANY (nums)
          AND classid = 'pg_statistic_ext'::regclass ORDER BY 1;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.statistics_on IS 'the statistics objects that use any of some columns';

CREATE FUNCTION snowflake_id_internal.checks_on(rel regclass, nums smallint[]) RETURNS SETOF oid
    STABLE ROWS 1 LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT oid FROM pg_constraint
        WHERE conrelid = rel AND contype = 'c' AND conkey && nums AND NOT starts_with(conname, 'zz_snowflake_');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.checks_on IS 'the user''s check constraints that use any of some columns';
