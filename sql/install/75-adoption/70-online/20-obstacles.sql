
-- What the catalog shows that cannot be done online. The entry point is online_obstacles. Its obstacles are looked for
-- before the first change, and again before each step.

CREATE FUNCTION snowflake_id_internal.online_table_obstacles(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT format('table %s %s', t.rel, reason), advice
    FROM pg_class c, LATERAL (VALUES
        (relkind = 'p',
            'takes part in partitioning or inheritance', 'move its rows to an ordinary table'),
        (relkind <> 'p' AND EXISTS (SELECT FROM pg_inherits WHERE inhrelid = t.rel OR inhparent = t.rel),
            'takes part in partitioning or inheritance', 'detach it from its parents and children first'),
        (relpersistence = 't',
            'is temporary', 'move its rows to an ordinary table'),
        (NOT has_schema_privilege(relowner, relnamespace, 'CREATE'),
            'is in a schema where its owner cannot create an index', 'grant that'),
        (NOT (has_table_privilege(relowner, c.oid, 'SELECT') AND has_table_privilege(relowner, c.oid, 'UPDATE')
              AND has_table_privilege(relowner, c.oid, 'TRIGGER')),
            'cannot be copied with its owner''s privileges', 'grant the owner SELECT, UPDATE and TRIGGER on it'),
        -- Without a key, a subscriber matches rows on all its columns, and skips a change that matches none.
        (EXISTS (SELECT FROM pg_subscription_rel WHERE srrelid = t.rel) AND NOT EXISTS (
             SELECT FROM pg_index
             WHERE indrelid = t.rel AND indimmediate AND (indisprimary OR indisreplident)),
            'is in a subscription and has no key, and would miss changes', 'give it a primary key')
    ) checks(failed, reason, advice)
    WHERE c.oid = t.rel AND failed

    UNION ALL
    SELECT format('publication %I would send the twin columns of %s to its subscribers', pubname, t.rel),
           'replace it by one that leaves the table out'
    FROM publications_of(t.rel) pubname;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.online_table_obstacles IS 'what keeps a table from getting twins';

CREATE FUNCTION snowflake_id_internal.online_column_obstacles(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT format('table %s %s', t.rel, reason), advice
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid, LATERAL (VALUES
        -- The key's own identity is dropped, but another column of its table may have one too.
        (attgenerated <> '' OR attidentity <> '' AND NOT (t.rel = t.key_table AND EXISTS (
             SELECT FROM pg_constraint WHERE conrelid = t.rel AND contype = 'p' AND conkey = ARRAY[attnum])),
            format('generates its column %I', attname), 'make that an ordinary column'),
        (EXISTS (SELECT FROM aclexplode(attacl) WHERE grantor <> relowner),
            format('has a grant on column %I that its owner did not make', attname), 'revoke that')
    ) checks(failed, reason, advice)
    WHERE c.oid = t.rel AND attnum = ANY (t.nums) AND failed;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.online_column_obstacles IS
    'what keeps a table''s narrow columns from being swapped';

-- From PostgreSQL 18 on, a check can be NOT ENFORCED.
CREATE FUNCTION snowflake_id_internal.is_enforced(con pg_constraint) RETURNS boolean
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT (to_jsonb(con) ->> 'conenforced')::boolean IS NOT FALSE
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_enforced IS 'whether PostgreSQL evaluates a constraint';

CREATE FUNCTION snowflake_id_internal.copying_obstacles(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT format('rule %I on table %s would rewrite the copying', rulename, t.rel),
               'replace it by a trigger'
        FROM pg_rewrite WHERE ev_class = t.rel AND ev_type = '2';
    RETURN QUERY
        SELECT format('trigger %I on table %s would fire after the trigger that copies', tgname, t.rel),
               'give it a name that sorts before ~snowflake_'
        FROM pg_trigger
        WHERE tgrelid = t.rel AND tgtype & 3 = 3 AND tgtype & (4 | 16) <> 0  -- It fires before each insert or update.
          AND tgname > '~snowflake_' AND NOT starts_with(tgname, '~snowflake_');
    -- Once a table has a BEFORE UPDATE row trigger, as ours is, every update counts as changing all generated columns.
    -- A WHEN clause that looks at OLD, which is :varno 1, is taken to ask for a real change.
    RETURN QUERY
        SELECT format('trigger %I on table %s would fire for updates that leave its generated column %I alone',
                      tgname, t.rel, attname),
               'list the columns from which that is computed in its UPDATE OF instead'
        FROM pg_trigger JOIN pg_attribute ON attrelid = tgrelid AND attnum = ANY (tgattr)
        WHERE tgrelid = t.rel AND attgenerated <> '' AND tgenabled <> 'D' AND (tgqual::text ~ ':varno 1 ') IS NOT TRUE
          AND NOT EXISTS (
              SELECT FROM pg_trigger
              WHERE tgrelid = t.rel AND NOT starts_with(tgname, '~snowflake_')
                AND tgtype & 19 = 19);  -- It fires before the update of each row.
    RETURN QUERY
        SELECT format('constraint %I on table %s is not validated, and could reject the copying of an old row',
                      conname, t.rel),
               'validate it first'
        FROM pg_constraint c
        WHERE conrelid = t.rel AND contype IN ('c', 'n') AND NOT convalidated
          AND NOT starts_with(conname, 'zz_snowflake_') AND is_enforced(c);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.copying_obstacles IS
    'the rules, triggers and checks that would get in the way of the copying';

CREATE FUNCTION snowflake_id_internal.online_index_obstacles(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT format('index %s %s', original, reason), advice
    FROM indexes_on(t.rel, t.nums) original JOIN pg_index ON indexrelid = original JOIN pg_class c ON c.oid = original,
    LATERAL (VALUES
        -- A key WITHOUT OVERLAPS is an exclusion constraint too.
        (indisexclusion OR NOT indimmediate,
            'belongs to an exclusion or deferrable constraint, which cannot be built concurrently',
            'drop the constraint first, and create it again afterwards'),
        (NOT indisvalid,
            'is not valid', 'wait until it is built, or drop it'),
        (reltablespace <> 0 AND NOT has_tablespace_privilege(reltablespace, 'CREATE'),
            'is in a tablespace where the caller cannot create an index', 'grant that')
    ) checks(failed, reason, advice)
    WHERE failed AND NOT starts_with(relname, 'zz_snowflake_');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.online_index_obstacles IS 'the indexes that cannot get a twin';

CREATE FUNCTION snowflake_id_internal.online_foreign_key_obstacles(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
    SELECT format('foreign key %I on %s %s', conname, conrelid::regclass, reason), advice
    FROM unnest(t.nums) num, foreign_keys(t.rel, num) JOIN pg_class c ON c.oid IN (conrelid, confrelid), LATERAL (VALUES
        (relkind = 'p' OR conparentid <> 0,
            'has a partitioned table at one end', 'drop it first, and create it again afterwards'),
        (c.oid = conrelid AND NOT pg_has_role(relowner, 'USAGE'),
            'is on another role''s table', 'adopt as a role that has its rights'),
        (c.oid = confrelid AND EXISTS (
             SELECT FROM unnest(confkey) n WHERE NOT has_column_privilege(confrelid, n, 'REFERENCES')),
            'could not be created again', format('grant the caller REFERENCES on %s', confrelid::regclass))
    ) checks(failed, reason, advice)
    WHERE failed;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.online_foreign_key_obstacles IS
    'the foreign keys that the swap could not drop and add again';

-- snowflake_adopt is no way around these.
CREATE FUNCTION snowflake_id_internal.online_role_obstacles(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    -- The copying would miss rows, and so would the validation of a foreign key, at either end.
    RETURN QUERY
        SELECT format('table %s forces row-level security', rel),
               'adopt as a role that has BYPASSRLS and the owner''s rights'
        FROM (SELECT t.rel UNION SELECT unnest(ARRAY[conrelid, confrelid])
                                 FROM unnest(t.nums) num, foreign_keys(t.rel, num)) read(rel)
        WHERE row_security_active(rel::oid) AND (SELECT pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = rel);
    RETURN QUERY
        SELECT format('statistics object %s.%I could not be created again', stxnamespace::regnamespace, stxname),
               format('adopt with the rights of role %s, and grant that CREATE on the schema', stxowner::regrole)
        FROM statistics_on(t.rel, t.nums) s JOIN pg_statistic_ext ON oid = s
        WHERE NOT (pg_has_role(stxowner, 'USAGE') AND has_schema_privilege(stxowner, stxnamespace, 'CREATE'));
    IF owner_to_connect_as(t.rel) IS NOT NULL THEN
        RETURN QUERY SELECT format('the stand-in reads table %s only as its owner', t.rel),
                            format('connect as role %s', owner_to_connect_as(t.rel));
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.online_role_obstacles IS 'what an attempt needs other rights for';

CREATE FUNCTION snowflake_id_internal.twin_user_obstacles(tbl regclass, twin name)
    RETURNS TABLE (problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT format('%s uses the temporary column %s.%I', title, tbl, twin), 'create it again without that column'
        FROM pg_attribute, users_of(tbl, attnum), describe(classid, objid, 0) title
        WHERE attrelid = tbl AND attname = twin AND title !~ 'zz_snowflake_|~snowflake_';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.twin_user_obstacles IS
    'the user''s objects that depend on a twin, as a view of all columns does';

CREATE FUNCTION snowflake_id_internal.other_attempt_obstacles(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT format('column %s.%I belongs to the script for another key', t.rel, twin),
               format('finish or undo the adoption of %s first', key_table)
        FROM twins_in(t.rel) WHERE key_table <> t.key_table
        UNION ALL
        SELECT format('column %s.%I is left from an attempt that cannot be continued', t.rel, twin),
               format('first run the statements of snowflake_adoption_script(%L, undo => true)', t.key_table)
        FROM twins_in(t.rel) WHERE key_table IS NULL;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.other_attempt_obstacles IS
    'the twins in a table that are not this attempt''s';

CREATE FUNCTION snowflake_id_internal.online_obstacles(tables snowflake_id_internal.attempt_table[]) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    t attempt_table;
BEGIN
    FOREACH t IN ARRAY tables LOOP
        RETURN QUERY
            SELECT format('%s, so %s, or use snowflake_adopt, which locks the table', problem, remedy) FROM (
                SELECT * FROM online_table_obstacles(t)
                UNION ALL SELECT * FROM online_column_obstacles(t)
                UNION ALL SELECT * FROM copying_obstacles(t)
                UNION ALL SELECT * FROM online_index_obstacles(t)
            ) only_online;
        RETURN QUERY
            SELECT format('%s, so %s', problem, remedy) FROM (
                SELECT * FROM online_foreign_key_obstacles(t)
                UNION ALL SELECT * FROM online_role_obstacles(t)
                UNION ALL SELECT * FROM other_attempt_obstacles(t)
                UNION ALL SELECT o.* FROM twins(t), twin_user_obstacles(t.rel, twin) o
            ) others;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.online_obstacles IS
    'why some tables cannot be widened online, each as a sentence';

CREATE FUNCTION snowflake_id_internal.unfinished_attempt_obstacles(reach snowflake_id_internal.reached_column[])
    RETURNS SETOF snowflake_id_internal.obstacle
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT r.key_table, format('an online adoption of %s is unfinished', r.key_table),
           'finish it with snowflake_adoption_script, or remove it with undo => true'
    FROM unnest(reach) r, twins_in(rel) t
    WHERE narrow AND (t.key_table = r.key_table OR t.key_table IS NULL)
$$;
COMMENT ON FUNCTION snowflake_id_internal.unfinished_attempt_obstacles IS
    'the online attempts that keep some keys from being adopted in another way';
