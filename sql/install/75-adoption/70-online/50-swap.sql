
-- The DDL that puts the twins in their originals' places. The entry point is swap_ddl, at the end.
--
-- Dropping a column also drops its indexes, checks and statistics objects, and all that is set on them. So whatever
-- must survive is set again here, by the function for its kind of object.

-- From PostgreSQL 18 on, NOT NULL is a constraint with a name.
CREATE FUNCTION snowflake_id_internal.not_null_constraint(rel regclass, num smallint) RETURNS pg_constraint
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT * FROM pg_constraint WHERE conrelid = rel AND contype = 'n' AND conkey = ARRAY[num]
$$;
COMMENT ON FUNCTION snowflake_id_internal.not_null_constraint IS
    'the NOT NULL constraint of a column, if the catalog has a row for it';

CREATE FUNCTION snowflake_id_internal.before_drop_ddl(col pg_attribute, twin name) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    rel regclass := col.attrelid;
    not_null pg_constraint := not_null_constraint(rel, col.attnum);
BEGIN
    -- A valid check proves this, so it reads no row.
    IF not_null.oid IS NOT NULL THEN
        RETURN NEXT format('ALTER TABLE %s ADD CONSTRAINT %I NOT NULL %2$I', rel, twin);
    ELSIF col.attnotnull THEN
        RETURN NEXT format('ALTER TABLE %s ALTER COLUMN %I SET NOT NULL', rel, twin);
    END IF;
    RETURN QUERY
        SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', objid::regclass, rel, twin)
        FROM users_of(rel, col.attnum) JOIN pg_sequence ON seqrelid = objid
        WHERE classid = 'pg_class'::regclass AND deptype = 'a' ORDER BY 1;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.before_drop_ddl IS
    'what a twin must take over while its column and the checks on that still exist';

-- To carry another property of a column through the swap, add its statement here.
CREATE FUNCTION snowflake_id_internal.column_properties_ddl(col pg_attribute, twin name) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    rel regclass := col.attrelid;
    alter_column text := format('ALTER TABLE %s ALTER COLUMN %I', rel, col.attname);
    not_null pg_constraint := not_null_constraint(rel, col.attnum);
BEGIN
    IF not_null.oid IS NOT NULL THEN
        RETURN NEXT format('ALTER TABLE %s RENAME CONSTRAINT %I TO %I', rel, twin, not_null.conname);
        RETURN QUERY SELECT constraint_comment_ddl(not_null.oid);
    END IF;
    RETURN QUERY
        SELECT format('%s SET DEFAULT %s', alter_column, pg_get_expr(adbin, rel))
        FROM pg_attrdef WHERE (adrelid, adnum) = (col.attrelid, col.attnum);
    IF col.attstattarget >= 0 THEN
        RETURN NEXT format('%s SET STATISTICS %s', alter_column, col.attstattarget);
    END IF;
    IF col.attoptions IS NOT NULL THEN
        RETURN NEXT format('%s SET (%s)', alter_column, array_to_string(col.attoptions, ', '));
    END IF;
    RETURN QUERY SELECT comment_ddl(format('COLUMN %s.%I', rel, col.attname), col_description(rel, col.attnum));
    RETURN QUERY SELECT grant_ddl(rel, col.attname, col.attacl);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_properties_ddl IS
    'the statements that give a twin, which now has its column''s name, all that the column had';

CREATE FUNCTION snowflake_id_internal.constraint_comment_ddl(con oid) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT comment_ddl(format('CONSTRAINT %I ON %s', conname, conrelid::regclass),
                       obj_description(oid, 'pg_constraint'))
    FROM pg_constraint WHERE oid = con
$$;
COMMENT ON FUNCTION snowflake_id_internal.constraint_comment_ddl IS
    'the statement that sets a constraint''s comment again, if it has one';

CREATE FUNCTION snowflake_id_internal.swap_columns_ddl(tbl regclass, nums smallint[]) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    col pg_attribute;
    twin name;
BEGIN
    FOR col IN SELECT * FROM pg_attribute WHERE attrelid = tbl AND attnum = ANY (nums) ORDER BY attnum LOOP
        RETURN QUERY SELECT before_drop_ddl(col, twin_name(col.attname));
    END LOOP;
    FOR col IN SELECT * FROM pg_attribute WHERE attrelid = tbl AND attnum = ANY (nums) ORDER BY attnum LOOP
        twin := twin_name(col.attname);
        RETURN NEXT format('ALTER TABLE %s DROP COLUMN %I', tbl, col.attname);
        RETURN NEXT format('ALTER TABLE %s RENAME %I TO %I', tbl, twin, col.attname);
        RETURN QUERY SELECT column_properties_ddl(col, twin);
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.swap_columns_ddl IS
    'the statements that replace some columns of a table by their twins';

CREATE FUNCTION snowflake_id_internal.swap_check_ddl(original oid, twin name) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT format('ALTER TABLE %s RENAME CONSTRAINT %I TO %I', conrelid::regclass, twin, conname)
        FROM pg_constraint WHERE oid = original;
    RETURN QUERY SELECT constraint_comment_ddl(original);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.swap_check_ddl IS
    'the statements that give a twin check its original''s name and comment';

CREATE FUNCTION snowflake_id_internal.swap_index_ddl(original regclass, twin name, nums smallint[])
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    i record;
BEGIN
    SELECT indrelid::regclass AS rel, indkey, indisclustered, indisreplident, relnamespace::regnamespace, relname,
           con.oid AS con, conname, contype
    INTO i FROM pg_index JOIN pg_class c ON c.oid = indexrelid
    LEFT JOIN pg_constraint con ON (conrelid, conindid) = (indrelid, indexrelid) AND contype IN ('p', 'u')
    WHERE indexrelid = original;

    RETURN NEXT format('ALTER INDEX %s.%I RENAME TO %I', i.relnamespace, twin, i.relname);
    IF i.con IS NOT NULL THEN
        RETURN NEXT format('ALTER TABLE %s ADD CONSTRAINT %I %s USING INDEX %I', i.rel, i.conname,
                           CASE i.contype WHEN 'p' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END, i.relname);
        RETURN QUERY SELECT constraint_comment_ddl(i.con);
    END IF;
    RETURN QUERY SELECT comment_ddl(format('INDEX %s', original), obj_description(original, 'pg_class'));
    IF i.indisclustered THEN
        RETURN NEXT format('ALTER TABLE %s CLUSTER ON %I', i.rel, i.relname);
    END IF;
    IF i.indisreplident THEN
        RETURN NEXT format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', i.rel, i.relname);
    END IF;
    -- An index keeps the names that its columns had when it was built.
    RETURN QUERY
        SELECT DISTINCT format('ALTER TABLE %s RENAME %I TO %I', original, twin_name(col.attname), col.attname)
        FROM pg_attribute col JOIN pg_attribute indexed ON indexed.attrelid = original
        WHERE col.attrelid = i.rel AND col.attnum = ANY (nums)
          AND (i.indkey[indexed.attnum - 1] = col.attnum OR indexed.attname = col.attname)
        ORDER BY 1;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.swap_index_ddl IS
    'the statements that give a twin index its original''s name, constraint, comments and roles';

CREATE FUNCTION snowflake_id_internal.statistics_ddl(statistics_oid oid) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    s pg_statistic_ext := (SELECT e FROM pg_statistic_ext e WHERE oid = statistics_oid);
    title text := format('STATISTICS %s.%I', s.stxnamespace::regnamespace, s.stxname);
BEGIN
    RETURN NEXT pg_get_statisticsobjdef(s.oid);
    RETURN NEXT format('ALTER %s OWNER TO %s', title, s.stxowner::regrole);
    RETURN QUERY SELECT comment_ddl(title, obj_description(s.oid, 'pg_statistic_ext'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.statistics_ddl IS 'the statements that re-create a statistics object';

CREATE FUNCTION snowflake_id_internal.statistics_on(rel regclass, nums smallint[]) RETURNS SETOF oid
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT DISTINCT objid FROM unnest(nums) num, users_of(rel, num)
    WHERE classid = 'pg_statistic_ext'::regclass ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.statistics_on IS 'the statistics objects that use some columns';

CREATE FUNCTION snowflake_id_internal.swap_ddl(columns snowflake_id_internal.key_column[]) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    tbl regclass;
    nums smallint[];
BEGIN
    FOR tbl, nums IN SELECT * FROM narrow_columns_by_table(columns) LOOP
        RETURN NEXT format('DROP TRIGGER "~snowflake_copy" ON %s', tbl);
        RETURN QUERY
            SELECT format('DROP FUNCTION %s.%I()', relnamespace::regnamespace, twin_name(relname))
            FROM pg_class WHERE oid = tbl;
        RETURN QUERY SELECT swap_columns_ddl(tbl, nums);
        RETURN QUERY SELECT swap_check_ddl(original, twin) FROM twin_checks(tbl, nums) ORDER BY twin;
        RETURN QUERY SELECT swap_index_ddl(original, twin, nums) FROM twin_indexes(tbl, nums) ORDER BY twin;
        RETURN QUERY SELECT statistics_ddl(s) FROM statistics_on(tbl, nums) s;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.swap_ddl IS
    'the statements that put the twins in their columns'' places, with all that those had';
