\echo Use "CREATE EXTENSION snowflake_id" to load this file. \quit

-- The database's horizon. See "Stored formats" in docs/guarantees.md.

CREATE SCHEMA snowflake_id_internal;
COMMENT ON SCHEMA snowflake_id_internal IS 'storage and helpers of snowflake_id; not an interface';

CREATE SEQUENCE snowflake_id_internal.layout MINVALUE 0;
COMMENT ON SEQUENCE snowflake_id_internal.layout IS 'packed layout of this database''s IDs, or 0';

CREATE SEQUENCE snowflake_id_internal.horizon MINVALUE 0;
COMMENT ON SEQUENCE snowflake_id_internal.horizon IS
    'Unix milliseconds; the time of every ID that this database issued is earlier';

CREATE SEQUENCE snowflake_id_internal.seal MINVALUE -9223372036854775808 START 0;
COMMENT ON SEQUENCE snowflake_id_internal.seal IS
    'tells the running server whether it wrote the horizon itself';

-- pg_dump carries the values, whoever runs it. A restored seal would mean nothing.
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_internal.layout', '');
SELECT pg_catalog.pg_extension_config_dump('snowflake_id_internal.horizon', '');
GRANT USAGE ON SCHEMA snowflake_id_internal TO PUBLIC;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.used_until() RETURNS bigint
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_used_until';
COMMENT ON FUNCTION snowflake_id_internal.used_until() IS
    'Unix milliseconds; the time of every ID that this server issued is earlier';

-- The tables may still hold IDs from before a DROP EXTENSION.
SELECT pg_catalog.setval('snowflake_id_internal.horizon', snowflake_id_internal.used_until());

-- Making IDs. These are PARALLEL UNSAFE, like nextval, because they may write the horizon.

-- No query can supply an `internal`, so only the planner can call this. The cost keeps an inlined
-- SQL function from evaluating it twice.
CREATE FUNCTION snowflake_id_internal.next_for_copy(internal) RETURNS bigint
    STABLE STRICT COST 100 LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_next';
COMMENT ON FUNCTION snowflake_id_internal.next_for_copy(internal) IS
    'snowflake_next() as COPY calls it, so that rows are batched';

CREATE FUNCTION snowflake_id_internal.next_support(internal) RETURNS internal
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_next_support';
COMMENT ON FUNCTION snowflake_id_internal.next_support(internal) IS
    'planner support for snowflake_next()';

CREATE FUNCTION snowflake_next() RETURNS bigint
    VOLATILE STRICT SUPPORT snowflake_id_internal.next_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_next';
COMMENT ON FUNCTION snowflake_next() IS 'a new ID';

CREATE FUNCTION snowflake_batch(count bigint) RETURNS SETOF bigint
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_batch';
COMMENT ON FUNCTION snowflake_batch(bigint) IS 'that many new IDs, rising';

CREATE FUNCTION snowflake_last() RETURNS bigint
    VOLATILE STRICT PARALLEL RESTRICTED LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_last';
COMMENT ON FUNCTION snowflake_last() IS 'the latest ID that this session generated';

-- Taking IDs apart and putting them together.

CREATE FUNCTION snowflake_parse(id bigint,
    OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_parse';
COMMENT ON FUNCTION snowflake_parse(bigint) IS 'the fields of an ID';

CREATE FUNCTION snowflake_parse(id bigint, layout text,
    OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_parse';
COMMENT ON FUNCTION snowflake_parse(bigint, text) IS 'the fields of an ID, in the given layout';

CREATE FUNCTION snowflake_time(id bigint) RETURNS timestamptz
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_time';
COMMENT ON FUNCTION snowflake_time(bigint) IS 'when an ID was generated';

CREATE FUNCTION snowflake_time(id bigint, layout text) RETURNS timestamptz
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_time';
COMMENT ON FUNCTION snowflake_time(bigint, text) IS 'when an ID was generated, in the given layout';

CREATE FUNCTION snowflake_worker_id(id bigint) RETURNS integer
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_worker_id';
COMMENT ON FUNCTION snowflake_worker_id(bigint) IS 'the worker that generated an ID';

CREATE FUNCTION snowflake_worker_id(id bigint, layout text) RETURNS integer
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_worker_id';
COMMENT ON FUNCTION snowflake_worker_id(bigint, text) IS
    'the worker that generated an ID, in the given layout';

CREATE FUNCTION snowflake_sequence(id bigint) RETURNS integer
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_sequence';
COMMENT ON FUNCTION snowflake_sequence(bigint) IS 'the place of an ID in its tick';

CREATE FUNCTION snowflake_sequence(id bigint, layout text) RETURNS integer
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_sequence';
COMMENT ON FUNCTION snowflake_sequence(bigint, text) IS
    'the place of an ID in its tick, in the given layout';

CREATE FUNCTION snowflake_make(generated_at timestamptz, worker_id integer, sequence integer)
    RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_make';
COMMENT ON FUNCTION snowflake_make(timestamptz, integer, integer) IS 'the ID with these fields';

CREATE FUNCTION snowflake_make(generated_at timestamptz, worker_id integer, sequence integer, layout text)
    RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_make';
COMMENT ON FUNCTION snowflake_make(timestamptz, integer, integer, text) IS
    'the ID with these fields, in the given layout';

-- Finding IDs by time.

CREATE FUNCTION snowflake_min(at timestamptz) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_min';
COMMENT ON FUNCTION snowflake_min(timestamptz) IS 'the lowest ID of the tick at a time';

CREATE FUNCTION snowflake_min(at timestamptz, layout text) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_min';
COMMENT ON FUNCTION snowflake_min(timestamptz, text) IS
    'the lowest ID of the tick at a time, in the given layout';

CREATE FUNCTION snowflake_max(at timestamptz) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_max';
COMMENT ON FUNCTION snowflake_max(timestamptz) IS 'the highest ID of the tick at a time';

CREATE FUNCTION snowflake_max(at timestamptz, layout text) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_max';
COMMENT ON FUNCTION snowflake_max(timestamptz, text) IS
    'the highest ID of the tick at a time, in the given layout';

-- The planner turns snowflake_within into `id >= first_id(...) AND id <= last_id(...)`.
CREATE FUNCTION snowflake_id_internal.first_id(during tstzrange) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_first_id';
COMMENT ON FUNCTION snowflake_id_internal.first_id(tstzrange) IS
    'the lowest ID in a time range, or 1 if it has none';

CREATE FUNCTION snowflake_id_internal.first_id(during tstzrange, layout text) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_first_id';
COMMENT ON FUNCTION snowflake_id_internal.first_id(tstzrange, text) IS
    'the lowest ID in a time range, or 1 if it has none, in the given layout';

CREATE FUNCTION snowflake_id_internal.last_id(during tstzrange) RETURNS bigint
    STABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_last_id';
COMMENT ON FUNCTION snowflake_id_internal.last_id(tstzrange) IS
    'the highest ID in a time range, or 0 if it has none';

CREATE FUNCTION snowflake_id_internal.last_id(during tstzrange, layout text) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_last_id';
COMMENT ON FUNCTION snowflake_id_internal.last_id(tstzrange, text) IS
    'the highest ID in a time range, or 0 if it has none, in the given layout';

CREATE FUNCTION snowflake_id_internal.within_support(internal) RETURNS internal
    IMMUTABLE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_within_support';
COMMENT ON FUNCTION snowflake_id_internal.within_support(internal) IS
    'planner support for snowflake_within()';

CREATE FUNCTION snowflake_within(id bigint, during tstzrange) RETURNS boolean
    STABLE STRICT PARALLEL SAFE SUPPORT snowflake_id_internal.within_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_within';
COMMENT ON FUNCTION snowflake_within(bigint, tstzrange) IS
    'whether an ID was generated in a time range';

CREATE FUNCTION snowflake_within(id bigint, during tstzrange, layout text) RETURNS boolean
    IMMUTABLE STRICT PARALLEL SAFE SUPPORT snowflake_id_internal.within_support
    LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_within';
COMMENT ON FUNCTION snowflake_within(bigint, tstzrange, text) IS
    'whether an ID was generated in a time range, in the given layout';

-- IDs as text.

CREATE FUNCTION snowflake_to_text(id bigint, format text DEFAULT 'base62') RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_to_text';
COMMENT ON FUNCTION snowflake_to_text(bigint, text) IS 'an ID as fixed-width base62 or base32';

CREATE FUNCTION snowflake_from_text(code text, format text DEFAULT 'base62') RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_from_text';
COMMENT ON FUNCTION snowflake_from_text(text, text) IS 'the inverse of snowflake_to_text';

CREATE FUNCTION snowflake_mask(n bigint, key bytea) RETURNS text
    IMMUTABLE STRICT PARALLEL SAFE COST 100 LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_mask';
COMMENT ON FUNCTION snowflake_mask(bigint, bytea) IS 'a short keyed code that hides time and order';

CREATE FUNCTION snowflake_unmask(code text, key bytea) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE COST 100 LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_unmask';
COMMENT ON FUNCTION snowflake_unmask(text, bytea) IS 'the inverse of snowflake_mask';

-- Watching and repairing the generator.

CREATE FUNCTION snowflake_id_internal.status(
    OUT healthy boolean, OUT problem text, OUT worker_id integer, OUT layout text,
    OUT ids_issued bigint, OUT errors bigint, OUT clock_waits bigint, OUT sequence_waits bigint,
    OUT clock_lead interval, OUT layout_ends_at timestamptz, OUT lease_ends_at timestamptz)
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_status';
COMMENT ON FUNCTION snowflake_id_internal.status() IS 'the row of snowflake_status';

CREATE VIEW snowflake_status AS SELECT * FROM snowflake_id_internal.status();
COMMENT ON VIEW snowflake_status IS 'whether this server can generate IDs, and its counters';
GRANT SELECT ON snowflake_status TO PUBLIC;

CREATE FUNCTION snowflake_advance(id bigint) RETURNS void
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_advance';
COMMENT ON FUNCTION snowflake_advance(bigint) IS 'make all later IDs higher than this one';
REVOKE ALL ON FUNCTION snowflake_advance(bigint) FROM PUBLIC;

CREATE FUNCTION snowflake_reset() RETURNS void
    VOLATILE STRICT LANGUAGE c AS 'MODULE_PATHNAME', 'snowflake_id_reset';
COMMENT ON FUNCTION snowflake_reset() IS 'forget reserved time and layout; IDs may then repeat';
REVOKE ALL ON FUNCTION snowflake_reset() FROM PUBLIC;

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

-- What snowflake_adopt cannot carry over.

CREATE FUNCTION snowflake_id_internal.column_obstacles(tbl regclass, col name) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH narrow AS MATERIALIZED (
        SELECT rel, num, format('%s.%I', rel, label) AS title
        FROM snowflake_id_internal.key_columns(tbl, col) WHERE narrow
    )
    SELECT format('column %s %s', title, reason)
    FROM narrow
    JOIN pg_class ON pg_class.oid = rel
    JOIN pg_attribute ON (attrelid, attnum) = (rel::oid, num),
    LATERAL (VALUES
        (NOT pg_has_role(relowner, 'USAGE'), format('belongs to role %s', relowner::regrole)),
        (atttypid NOT IN ('int2'::regtype, 'int4'::regtype),
            format('has type %s', atttypid::regtype)),
        (relkind = 'f', 'is in a foreign table'),
        (reloftype <> 0, 'is in a typed table'),
        (attinhcount > 1, 'is inherited from several tables'),
        (EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid, objsubid) = ('pg_class'::regclass, rel::oid, num)
              AND (refclassid, refobjid, deptype) = (classid, objid, 'i')
         ), 'is in a partition key, which cannot change its type')
    ) checks(failed, reason)
    WHERE failed

    UNION
    SELECT format('%s uses column %s', pg_describe_object(classid, objid, objsubid), title)
    FROM narrow
    JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel::oid, num)
    -- ALTER TABLE rebuilds all these itself, but for the views.
    WHERE NOT CASE classid::regclass
        WHEN 'pg_constraint'::regclass THEN true
        WHEN 'pg_statistic_ext'::regclass THEN true
        WHEN 'pg_class'::regclass THEN
            (SELECT relkind IN ('i', 'I', 'S') FROM pg_class WHERE oid = objid)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adnum = num FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN (
            SELECT rulename = '_RETURN' AND relkind = 'v'
            FROM pg_rewrite JOIN pg_class ON pg_class.oid = ev_class WHERE pg_rewrite.oid = objid)
        ELSE false END

    UNION
    SELECT format('column %s.%I stores rows of %s', attrelid::regclass, attname, rel)
    FROM narrow
    JOIN pg_type ON typrelid = rel
    JOIN pg_depend ON refclassid = 'pg_type'::regclass AND refobjid IN (pg_type.oid, typarray)
    JOIN pg_attribute ON (classid, objid, objsubid) = ('pg_class'::regclass, attrelid, attnum)
    JOIN pg_class ON pg_class.oid = attrelid AND relkind IN ('r', 'p', 'm')

    UNION
    SELECT format('foreign key %I on %s leads straight to partition %s',
                  conname, conrelid::regclass, rel)
    FROM narrow
    JOIN pg_constraint ON confrelid = rel AND num = ANY (confkey) AND conparentid = 0
    -- ALTER TABLE cannot rebuild the partition's share of an index under such a key.
    JOIN pg_class ON pg_class.oid = conindid AND relispartition

    UNION
    SELECT format('%s uses identity sequence %s', other_user, seq)
    FROM snowflake_id_internal.key_sequences(tbl, col) WHERE is_identity AND other_user IS NOT NULL

    UNION
    SELECT format('foreign key %I on %s takes the column''s values from %s',
                  conname, conrelid::regclass, confrelid::regclass)
    FROM snowflake_id_internal.family(tbl) member
    JOIN pg_attribute ON attrelid = member AND attname = col
    JOIN pg_constraint ON conrelid = member AND contype = 'f' AND conparentid = 0
    -- A key such as (tenant, id) may be checked against itself.
    WHERE attnum = ANY (conkey) AND confrelid <> conrelid
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_obstacles(regclass, name) IS
    'why the columns of a key cannot be changed';

CREATE FUNCTION snowflake_id_internal.view_obstacles(tbl regclass, col name) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH views AS MATERIALIZED (
        SELECT rel, relowner, relnamespace, relpersistence, relacl, reltype, typarray
        FROM snowflake_id_internal.key_views(tbl, col)
        JOIN pg_class ON pg_class.oid = rel
        JOIN pg_type ON pg_type.oid = reltype
    )
    SELECT format('view %s %s', rel, reason)
    FROM views,
    LATERAL (VALUES
        (NOT pg_has_role(relowner, 'USAGE'), format('belongs to role %s', relowner::regrole)),
        (NOT has_schema_privilege(relowner, relnamespace, 'CREATE')
            AND NOT (SELECT rolsuper FROM pg_roles WHERE rolname = current_user),
            format('is in schema %s, where its owner cannot create it', relnamespace::regnamespace)),
        (relpersistence = 't', 'is temporary'),
        (EXISTS (SELECT FROM pg_seclabel WHERE (classoid, objoid) = ('pg_class'::regclass, rel::oid)),
            'has a security label'),
        (EXISTS (
            SELECT FROM pg_depend
            WHERE (classid, objid) = ('pg_class'::regclass, rel::oid) AND deptype IN ('e', 'x')
         ), 'belongs to an extension'),
        (EXISTS (
            SELECT FROM aclexplode(relacl) WHERE grantor <> relowner
            UNION ALL
            SELECT FROM pg_attribute, aclexplode(attacl) WHERE attrelid = rel AND grantor <> relowner
         ), 'has a grant that its owner did not make')
    ) checks(failed, reason)
    WHERE failed

    UNION
    SELECT format('%s uses view %s', pg_describe_object(classid, objid, objsubid), rel)
    FROM views
    JOIN pg_depend ON (refclassid, refobjid) IN (
        ('pg_class'::regclass, rel::oid), ('pg_type'::regclass, reltype), ('pg_type'::regclass, typarray))
    WHERE deptype <> 'i' AND NOT CASE classid::regclass
        WHEN 'pg_class'::regclass THEN objid IN (SELECT rel::oid FROM views)
        WHEN 'pg_attrdef'::regclass THEN (SELECT adrelid = rel FROM pg_attrdef WHERE oid = objid)
        WHEN 'pg_rewrite'::regclass THEN (
            SELECT rulename = '_RETURN' AND ev_class IN (SELECT rel::oid FROM views)
            FROM pg_rewrite WHERE oid = objid)
        ELSE false END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_obstacles(regclass, name) IS
    'why the views on a key cannot be made again as they are';

CREATE FUNCTION snowflake_id_internal.value_obstacles(tbl regclass, col name, new_id bigint)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    rule record;
    highest bigint;
    fits boolean;
BEGIN
    IF row_security_active(tbl) THEN
        RETURN NEXT format('row-level security may hide existing values of %s', tbl);
    ELSE
        EXECUTE format('SELECT max(%I) FROM %s', col, tbl) INTO highest;
        IF highest >= new_id THEN
            RETURN NEXT format('new IDs start at %s and could run into the existing value %s',
                               new_id, highest);
        END IF;
    END IF;

    FOR rule IN
        WITH keys AS MATERIALIZED (SELECT * FROM snowflake_id_internal.key_columns(tbl, col))
        SELECT label, pg_get_expr(conbin, conrelid) AS test,
               format('constraint %I on %s rejects', conname, rel) AS title
        FROM keys JOIN pg_constraint ON conrelid = rel AND contype = 'c' AND conkey = ARRAY[num]
        -- A partition's own limits matter only for the IDs that are sent to it.
        WHERE NOT inherited
        UNION ALL
        SELECT label, coalesce((
                   SELECT string_agg(coalesce(pg_get_partition_constraintdef(inhrelid), 'true'), ' OR ')
                   FROM pg_inherits WHERE inhparent = rel), 'true'),
               format('no partition of %s accepts', rel)
        FROM keys JOIN pg_partitioned_table ON partrelid = rel
        WHERE NOT inherited AND partstrat <> 'h' AND partnatts = 1 AND partattrs[0] = num
    LOOP
        BEGIN
            EXECUTE format('SELECT %s FROM (SELECT $1) AS t(%I)', rule.test, rule.label)
                INTO fits USING new_id;
        EXCEPTION WHEN data_exception OR undefined_function THEN
            fits := false;
        END;
        IF NOT fits THEN
            RETURN NEXT format('%s the new ID %s', rule.title, new_id);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.value_obstacles(regclass, name, bigint) IS
    'why a key cannot take IDs from the given one on';

-- Moving a serial or identity column to snowflake_next(), with the caller's own rights.

CREATE FUNCTION snowflake_id_internal.view_ddl(rel regclass) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    v pg_class := (SELECT c FROM pg_class c WHERE oid = rel);
    -- Default privileges would give the new view grants that the old one may not have had.
    by_default oid[] := ARRAY(
        SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)
        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'
          AND defaclnamespace IN (0, v.relnamespace));
    regrant boolean := v.relacl IS NOT NULL OR by_default <> '{}';
BEGIN
    RETURN NEXT format('CREATE VIEW %s%s AS%s', rel,
        (SELECT ' WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'
         FROM pg_options_to_table(v.reloptions)),
        rtrim(pg_get_viewdef(rel), ';'));
    RETURN NEXT format('ALTER VIEW %s OWNER TO %s', rel, v.relowner::regrole);

    RETURN QUERY
        SELECT format('ALTER VIEW %s ALTER COLUMN %I SET DEFAULT %s',
                      rel, attname, pg_get_expr(adbin, adrelid))
        FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
        WHERE adrelid = rel ORDER BY adnum;
    RETURN QUERY
        SELECT CASE objsubid
            WHEN 0 THEN format('COMMENT ON VIEW %s IS %L', rel, description)
            ELSE format('COMMENT ON COLUMN %s.%I IS %L', rel, attname, description) END
        FROM pg_description LEFT JOIN pg_attribute ON (attrelid, attnum) = (objoid, objsubid)
        WHERE classoid = 'pg_class'::regclass AND objoid = rel ORDER BY objsubid;

    IF regrant THEN
        RETURN QUERY
            SELECT format('REVOKE ALL ON %s FROM %s', rel, string_agg(DISTINCT
                          CASE who WHEN 0 THEN 'PUBLIC' ELSE who::regrole::text END, ', '))
            FROM unnest(by_default || v.relowner) who;
    END IF;
    RETURN QUERY
        SELECT format('GRANT %s ON %s TO %s%s',
                      string_agg(privilege_type || on_column, ', ' ORDER BY privilege_type), rel,
                      CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
                      CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
        FROM (
            SELECT '', coalesce(v.relacl, acldefault('r', v.relowner)) WHERE regrant
            UNION ALL
            SELECT format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = rel
        ) acls(on_column, acl), aclexplode(acl) WITH ORDINALITY
        GROUP BY on_column, grantee, is_grantable ORDER BY on_column, min(ordinality);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_ddl(regclass) IS
    'the statements that make a view again, with its owner, options, comments and grants';

CREATE FUNCTION snowflake_id_internal.adopt_ddl(tbl regclass, col name, set_default boolean)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT 'DROP VIEW ' || string_agg(rel::text, ', ' ORDER BY depth DESC, rel::text)
        FROM snowflake_id_internal.key_views(tbl, col) HAVING count(*) > 0;
    -- From PostgreSQL 17 on, partitions share their parent's identity and lose it with the parent.
    RETURN QUERY
        SELECT format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', member, col)
        FROM snowflake_id_internal.family(tbl) member
        JOIN pg_attribute ON attrelid = member AND attname = col AND attidentity <> ''
        JOIN pg_class ON pg_class.oid = member
        WHERE NOT relispartition OR current_setting('server_version_num')::int < 170000;
    -- One statement for each table, so that it is rewritten once.
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', rel,
                      string_agg(format('ALTER COLUMN %I TYPE bigint', label), ', ' ORDER BY num))
        FROM snowflake_id_internal.key_columns(tbl, col) WHERE narrow AND NOT inherited
        GROUP BY rel ORDER BY rel <> tbl, rel::text;
    IF set_default THEN
        RETURN NEXT format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s',
                           tbl, col, '@extschema@.snowflake_next()'::regprocedure);
        RETURN QUERY
            SELECT format(CASE WHEN other_user IS NULL THEN 'DROP SEQUENCE %s'
                               ELSE 'ALTER SEQUENCE %s OWNED BY NONE' END, seq)
            FROM snowflake_id_internal.key_sequences(tbl, col) WHERE NOT is_identity;
    END IF;
    RETURN QUERY
        SELECT statement
        FROM snowflake_id_internal.key_views(tbl, col),
             snowflake_id_internal.view_ddl(rel) WITH ORDINALITY AS ddl(statement, n)
        ORDER BY depth, rel::text, n;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_ddl(regclass, name, boolean) IS
    'the statements that widen a key and move it to snowflake_next()';

-- The last two settings make the constants in a view's text read back exactly.
CREATE FUNCTION snowflake_adopt(tbl regclass, col name DEFAULT NULL, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO' AS $$
DECLARE
    key record;
    adopted boolean;
    new_id bigint;
    obstacles text;
    rewritten text;
    statement text;
BEGIN
    IF tbl IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl and dry_run cannot be NULL';
    ELSIF NOT EXISTS (SELECT FROM pg_class WHERE oid = tbl AND relkind IN ('r', 'p')) THEN
        RAISE wrong_object_type USING MESSAGE = format('%s is not a table', tbl);
    ELSIF NOT pg_has_role((SELECT relowner FROM pg_class WHERE oid = tbl), 'USAGE') THEN
        RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', tbl);
    END IF;
    col := snowflake_id_internal.key_name(tbl, col);

    -- Look once without the lock, so that a run with nothing to do blocks nobody.
    FOR pass IN 1..2 LOOP
        SELECT attinhcount, attidentity, atttypid, pg_get_expr(adbin, adrelid) AS source INTO key
        FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
        WHERE attrelid = tbl AND attname = col;
        adopted := key.source IS NOT DISTINCT FROM '@extschema@.snowflake_next()'::regprocedure::text;
        IF adopted AND NOT EXISTS (
            SELECT FROM snowflake_id_internal.key_columns(tbl, col) WHERE narrow
        ) THEN
            RETURN;
        END IF;
        EXIT WHEN dry_run OR pass = 2;
        IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'cannot adopt a column under a snapshot that may miss rows and views',
                HINT = 'Use BEGIN ISOLATION LEVEL READ COMMITTED.';
        END IF;
        EXECUTE format('LOCK TABLE %s IN ACCESS EXCLUSIVE MODE', tbl);
    END LOOP;

    IF key.attinhcount > 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column %I of table %s is inherited', col, tbl),
            HINT = 'Adopt it in the topmost parent table.';
    ELSIF key.atttypid NOT IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype) OR NOT (
        adopted OR key.attidentity <> ''
        OR coalesce(key.source, '') ~ '^nextval[(]''([^'']|'''')*''::regclass[)]$'
    ) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('column %I of table %s is neither serial nor identity', col, tbl);
    END IF;

    -- Drawing an ID proves that the server can generate, and that all later IDs are above it.
    IF dry_run THEN
        SELECT @extschema@.snowflake_max(clock_timestamp() + clock_lead) INTO new_id
        FROM @extschema@.snowflake_status;
    ELSE
        new_id := @extschema@.snowflake_next();
    END IF;
    SELECT string_agg(obstacle, '; ' ORDER BY obstacle) INTO obstacles FROM (
        SELECT snowflake_id_internal.column_obstacles(tbl, col)
        UNION SELECT snowflake_id_internal.view_obstacles(tbl, col)
        UNION SELECT snowflake_id_internal.value_obstacles(tbl, col, new_id)
    ) found(obstacle);
    IF obstacles IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt column %I of table %s: %s', col, tbl, obstacles),
            HINT = 'Nothing was changed. Remove what is named, adopt the column, and put it back.';
    END IF;

    SELECT string_agg(DISTINCT rel::text, ', ') INTO rewritten
    FROM snowflake_id_internal.key_columns(tbl, col) JOIN pg_class ON oid = rel
    WHERE narrow AND relkind = 'r';
    IF rewritten IS NOT NULL THEN
        RAISE NOTICE 'these tables will be rewritten under an exclusive lock: %', rewritten;
    END IF;

    FOREACH statement IN ARRAY ARRAY(SELECT snowflake_id_internal.adopt_ddl(tbl, col, NOT adopted))
    LOOP
        IF NOT dry_run THEN
            BEGIN
                EXECUTE statement;
            -- The catalog does not show that a view or index calls a function that takes no bigint.
            EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
                RAISE USING ERRCODE = SQLSTATE,
                    MESSAGE = format('cannot adopt column %I of table %s: %s failed: %s',
                                     col, tbl, split_part(statement, E'\n', 1), SQLERRM),
                    HINT = 'Nothing was changed. Make it work with a bigint, and try again.';
            END;
        END IF;
        RETURN NEXT statement || ';';
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_adopt(regclass, name, boolean) IS
    'move a serial or identity column to snowflake_next(), and return the DDL';
