
-- The DDL that puts the twins in their originals' places. The entry point is swap_ddl, at the end.
--
-- Dropping a column also drops its indexes, checks and statistics objects, and all that is set on them. So whatever
-- must survive is set again here, by the function for its kind of object. adopt_ddl sees to views, policies, checks
-- and foreign keys. The application waits meanwhile, so no statement may read a table. The text must be the same
-- before and after the twins are added, since its fingerprint guards every step.

-- From PostgreSQL 18 on, NOT NULL is a constraint with a name.
CREATE FUNCTION snowflake_id_internal.not_null_constraint(rel regclass, num smallint) RETURNS pg_constraint
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT * FROM pg_constraint WHERE conrelid = rel AND contype = 'n' AND conkey = ARRAY[num]
$$;
COMMENT ON FUNCTION snowflake_id_internal.not_null_constraint IS
    'the NOT NULL constraint of a column, if the catalog has a row for it';

-- The user may have changed the column's grants and labels since the twin got them.
CREATE FUNCTION snowflake_id_internal.clear_twin(rel regclass, twin name) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    col pg_attribute := (SELECT a FROM pg_attribute a WHERE attrelid = rel AND attname = twin);
    statement text;
BEGIN
    FOR statement IN
        SELECT format('COMMENT ON COLUMN %s.%I IS NULL', rel, twin)
        UNION ALL
        SELECT format('REVOKE ALL (%I) ON %s FROM %s CASCADE', twin, rel, role_name(grantee))
        FROM aclexplode(col.attacl)
        UNION ALL
        SELECT format('SECURITY LABEL FOR %I ON COLUMN %s.%I IS NULL', provider, rel, twin)
        FROM pg_seclabel WHERE (objoid, classoid, objsubid) = (rel::oid, 'pg_class'::regclass, col.attnum)
        UNION ALL
        SELECT format('DROP SEQUENCE %s', objid::regclass)
        FROM pg_depend JOIN pg_class ON oid = objid
        WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, rel::oid, col.attnum)
          AND classid = 'pg_class'::regclass AND relkind = 'S' AND starts_with(relname, 'zz_snowflake_')
    LOOP
        EXECUTE statement;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.clear_twin IS
    'take from a twin its comment, grants, security labels and any placeholders';

CREATE FUNCTION snowflake_id_internal.before_drop_ddl(col pg_attribute, twin name) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    rel regclass := col.attrelid;
    not_null pg_constraint := not_null_constraint(rel, col.attnum);
BEGIN
    -- The twin's proof spares this its scan.
    IF not_null.oid IS NOT NULL THEN
        RETURN NEXT format('ALTER TABLE %s ADD CONSTRAINT %I NOT NULL %2$I%s',
                           rel, twin, CASE WHEN not_null.connoinherit THEN ' NO INHERIT' END);
    ELSIF col.attnotnull THEN
        RETURN NEXT format('ALTER TABLE %s ALTER COLUMN %I SET NOT NULL', rel, twin);
    END IF;
    RETURN QUERY
        SELECT format('ALTER SEQUENCE %s OWNED BY %s.%I', objid::regclass, rel, twin)
        FROM users_of(rel, col.attnum) JOIN pg_sequence ON seqrelid = objid
        WHERE classid = 'pg_class'::regclass AND deptype = 'a' ORDER BY 1;
    RETURN NEXT format('SELECT snowflake_id_internal.clear_twin(%L, %L)', rel, twin);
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
    RETURN QUERY SELECT security_labels_ddl(rel, col.attnum, col.attname);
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

CREATE FUNCTION snowflake_id_internal.swap_columns_ddl(t snowflake_id_internal.attempt_table) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    col pg_attribute;
    twin name;
BEGIN
    FOR col IN SELECT * FROM pg_attribute WHERE attrelid = t.rel AND attnum = ANY (t.nums) ORDER BY attnum LOOP
        twin := twin_name(t, col.attnum);
        RETURN NEXT drop_twin_trigger_ddl(t.rel, twin);
        RETURN QUERY SELECT before_drop_ddl(col, twin);
    END LOOP;
    FOR col IN SELECT * FROM pg_attribute WHERE attrelid = t.rel AND attnum = ANY (t.nums) ORDER BY attnum LOOP
        twin := twin_name(t, col.attnum);
        RETURN NEXT format('ALTER TABLE %s DROP COLUMN %I', t.rel, col.attname);
        RETURN NEXT format('ALTER TABLE %s RENAME %I TO %I', t.rel, twin, col.attname);
        RETURN QUERY SELECT column_properties_ddl(col, twin);
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.swap_columns_ddl IS
    'the statements that replace some columns of a table by their twins';

-- An index keeps the names that its columns had when it was built, and those are the twins'.
CREATE FUNCTION snowflake_id_internal.rename_index_columns(swapped regclass, labels name[]) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    col record;
BEGIN
    -- Backwards, since of two columns with one name the later gets the higher suffix, and so frees its name first.
    FOR col IN
        SELECT attname, labels[attnum] AS label FROM pg_attribute
        WHERE attrelid = swapped AND attname <> labels[attnum] ORDER BY attnum DESC
    LOOP
        BEGIN
            EXECUTE format('ALTER TABLE %s RENAME %I TO %I', swapped, col.attname, col.label);
        -- Nothing uses these names, so this is no reason to fail.
        EXCEPTION WHEN duplicate_column THEN
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.rename_index_columns IS 'give an index''s columns some names';

-- A plain column's name in an index may be from before a rename. A rewrite would bring it up to date.
CREATE FUNCTION snowflake_id_internal.index_column_names(index_oid regclass) RETURNS name[]
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN ARRAY(
        SELECT CASE WHEN indexed.attname ^@ col.attname OR col.attname IS NULL THEN indexed.attname ELSE col.attname END
        FROM pg_index JOIN pg_attribute indexed ON indexed.attrelid = indexrelid
        LEFT JOIN pg_attribute col ON (col.attrelid, col.attnum) = (indrelid, indkey[indexed.attnum - 1])
        WHERE indexrelid = index_oid ORDER BY indexed.attnum);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.index_column_names IS 'the names of an index''s columns';

CREATE FUNCTION snowflake_id_internal.swap_index_ddl(original regclass, twin name)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    i record;
BEGIN
    SELECT indrelid::regclass AS rel, indisclustered, indisreplident, relnamespace::regnamespace, relname,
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
    RETURN NEXT format('SELECT snowflake_id_internal.rename_index_columns(%L, %L)',
                       original, index_column_names(original));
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
    RETURN QUERY SELECT comment_ddl(title, obj_description(s.oid, 'pg_statistic_ext'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.statistics_ddl IS 'the statements that re-create a statistics object';

CREATE FUNCTION snowflake_id_internal.swap_ddl(adopted snowflake_id_internal.key) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    t attempt_table;
BEGIN
    FOREACH t IN ARRAY attempt_tables(adopted) LOOP
        RETURN QUERY SELECT swap_columns_ddl(t);
        RETURN QUERY SELECT swap_index_ddl(original, twin) FROM twin_indexes(t);
        RETURN QUERY SELECT statistics_ddl(s) FROM statistics_on(t.rel, t.nums) s;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.swap_ddl IS
    'the statements that put the twins in their columns'' places, with all that those had';
