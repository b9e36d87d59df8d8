
-- What snowflake_adopt has to touch, read from the catalog.

CREATE FUNCTION snowflake_id_internal.family(tbl regclass) RETURNS SETOF regclass
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE family(rel) AS (
        SELECT tbl::oid UNION SELECT inhrelid FROM family JOIN pg_inherits ON inhparent = rel
    )
    SELECT rel::regclass FROM family
$$;
COMMENT ON FUNCTION snowflake_id_internal.family(regclass) IS
    'a table with all its partitions and children';

CREATE FUNCTION snowflake_id_internal.key_columns(tbl regclass, col name)
    RETURNS TABLE (rel regclass, num smallint, label name, narrow boolean, inherited boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE flow(from_rel, from_num, to_rel, to_num) AS MATERIALIZED (
        SELECT confrelid, pair.referenced, conrelid, pair.referencing
        FROM pg_constraint, unnest(confkey, conkey) AS pair(referenced, referencing)
        WHERE contype = 'f'
    ), reached(rel, num) AS (
        SELECT attrelid, attnum FROM pg_attribute WHERE attrelid = tbl AND attname = col
        UNION
        SELECT next.*
        FROM reached
        JOIN pg_attribute here ON (here.attrelid, here.attnum) = (reached.rel, reached.num),
        LATERAL (
            SELECT to_rel, to_num FROM flow WHERE (from_rel, from_num) = (reached.rel, reached.num)
            UNION ALL
            SELECT attrelid, attnum FROM pg_inherits JOIN pg_attribute ON attrelid = inhrelid
            WHERE inhparent = reached.rel AND attname = here.attname
            UNION ALL
            -- An inherited column can be widened only through its parent.
            SELECT attrelid, attnum FROM pg_inherits JOIN pg_attribute ON attrelid = inhparent
            WHERE inhrelid = reached.rel AND attname = here.attname AND here.attlen IN (2, 4)
        ) next
    )
    SELECT attrelid::regclass, attnum, attname, attlen IN (2, 4), attinhcount > 0
    FROM reached JOIN pg_attribute ON (attrelid, attnum) = (reached.rel, reached.num)
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_columns(regclass, name) IS
    'a column and all that get its values through foreign keys or inheritance';

CREATE FUNCTION snowflake_id_internal.key_views(tbl regclass, col name)
    RETURNS TABLE (rel regclass, depth integer)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE uses(viewer, used_rel, used_num) AS MATERIALIZED (
        SELECT ev_class, refobjid, refobjsubid
        FROM pg_depend
        JOIN pg_rewrite ON pg_rewrite.oid = objid AND rulename = '_RETURN'
        JOIN pg_class ON pg_class.oid = ev_class AND relkind = 'v'
        WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass
          AND refobjid <> ev_class
    ), reached(viewer, level) AS (
        SELECT viewer, 1
        FROM snowflake_id_internal.key_columns(tbl, col) k
        JOIN uses ON (used_rel, used_num) = (k.rel::oid, k.num)
        WHERE k.narrow
        UNION
        SELECT uses.viewer, level + 1 FROM reached JOIN uses ON used_rel = reached.viewer
        -- CREATE OR REPLACE can tie views into a circle.
        WHERE level < (SELECT count(DISTINCT viewer) FROM uses)
    )
    SELECT viewer::regclass, max(level) FROM reached GROUP BY viewer
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_views(regclass, name) IS
    'the views that widening a key has to make again; each is deeper than those that it reads';

CREATE FUNCTION snowflake_id_internal.key_sequences(tbl regclass, col name)
    RETURNS TABLE (seq regclass, is_identity boolean, other_user text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH keys AS (
        SELECT attrelid, attnum FROM snowflake_id_internal.family(tbl) member
        JOIN pg_attribute ON attrelid = member AND attname = col
    )
    SELECT owned.objid::regclass, owned.deptype = 'i', (
        SELECT min(pg_describe_object(d.classid, d.objid, d.objsubid))
        FROM pg_depend d
        WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = owned.objid AND d.deptype = 'n'
          AND (d.classid, d.objid) NOT IN (
              SELECT 'pg_attrdef'::regclass, oid
              FROM pg_attrdef JOIN keys ON (adrelid, adnum) = (attrelid, attnum))
    )
    FROM keys
    JOIN pg_depend owned ON (owned.refobjid, owned.refobjsubid) = (attrelid, attnum)
    JOIN pg_sequence ON seqrelid = owned.objid
    WHERE owned.classid = 'pg_class'::regclass AND owned.refclassid = 'pg_class'::regclass
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_sequences(regclass, name) IS
    'the sequences that a key owns, each with something else that uses it';

CREATE FUNCTION snowflake_id_internal.key_name(tbl regclass, col name) RETURNS name
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    names name[];
BEGIN
    IF col IS NULL THEN
        SELECT array_agg(attname) INTO names
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE conrelid = tbl AND contype = 'p';
        IF cardinality(names) IS DISTINCT FROM 1 THEN
            RAISE invalid_parameter_value USING
                MESSAGE = format('table %s has no single-column primary key', tbl),
                HINT = 'Name the column in the second argument.';
        END IF;
        RETURN names[1];
    END IF;

    SELECT array_agg(attname) INTO names FROM pg_attribute
    WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped
      AND lower(btrim(attname, ' "')) = lower(btrim(col, ' "'));
    IF col = ANY (names) THEN
        RETURN col;
    ELSIF names IS NULL THEN
        RAISE undefined_column USING MESSAGE = format('table %s has no column %I', tbl, col);
    ELSIF cardinality(names) > 1 THEN
        RAISE ambiguous_column USING
            MESSAGE = format('column %I of table %s could be any of %s', col, tbl, names);
    END IF;
    RETURN names[1];
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.key_name(regclass, name) IS
    'the column that a user means, by default the primary key';
