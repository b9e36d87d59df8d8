
-- snowflake_adoption_script, and what it cannot do online. 11-online-steps.sql writes its steps.

CREATE FUNCTION snowflake_id_internal.online_obstacles(reach snowflake_id_internal.reached_column[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT DISTINCT format('%s, so %s, or use snowflake_adopt, which locks the table', problem, remedy)
    FROM unnest(reach) JOIN pg_class c ON c.oid = rel JOIN pg_attribute ON (attrelid, attnum) = (rel::oid, num), LATERAL (
        SELECT format('table %s %s', rel, reason), remedy FROM (VALUES
            (relkind = 'p' OR inherited OR EXISTS (SELECT FROM pg_inherits WHERE rel IN (inhrelid, inhparent)),
                'takes part in partitioning or inheritance', 'detach it first'),
            (relpersistence = 't', 'is temporary', 'make it permanent'),
            (row_security_active(c.oid), 'forces row-level security', 'adopt as a role that bypasses it'),
            (NOT has_schema_privilege(relowner, relnamespace, 'CREATE'),
                'is in a schema where its owner cannot create an index', 'grant that'),
            (attgenerated <> '' OR attidentity <> '' AND rel <> key_table,
                format('generates its column %I', label), 'make that an ordinary column'),
            (EXISTS (SELECT FROM aclexplode(attacl) WHERE grantor <> relowner),
                format('has a grant on column %I that its owner did not make', label), 'revoke that')
        ) checks(failed, reason, remedy) WHERE failed
        UNION ALL
        SELECT format('publication %I would send the copy of %s.%I to its subscribers', pubname, rel, label), 'leave the table out of it'
        FROM snowflake_id_internal.publications_of(rel) pubname
        UNION ALL
        SELECT format('%s %s', snowflake_id_internal.describe(catalog, object, 0), reason), 'drop it first, and create it again afterwards' FROM (
            SELECT tableoid, oid, 'would rewrite the copying' FROM pg_rewrite WHERE ev_class = rel AND ev_type = '2'
            UNION ALL SELECT tableoid, oid, 'would fire after the trigger that copies'
            FROM pg_trigger WHERE tgrelid = rel AND tgtype & 3 = 3 AND tgname > '~snowflake_copy'
            UNION ALL SELECT tableoid, oid, 'is not validated, and could reject the copying of an old row' FROM pg_constraint
            WHERE conrelid = rel AND contype IN ('c', 'n') AND NOT convalidated AND NOT starts_with(conname, 'zz_snowflake_')
            UNION ALL SELECT tableoid, oid, 'cannot be built concurrently' FROM pg_constraint
            WHERE conrelid = rel AND (contype = 'x' OR contype IN ('p', 'u') AND condeferrable)
              AND (num = ANY (conkey) OR conindid IN (SELECT objid FROM snowflake_id_internal.users_of(rel, num)))
            UNION ALL SELECT 'pg_constraint'::regclass, f.oid, 'has a partitioned table or another role''s at one end'
            FROM snowflake_id_internal.foreign_keys(rel, num) f JOIN pg_class other ON other.oid IN (conrelid, confrelid)
            WHERE other.relkind = 'p' OR conparentid <> 0 OR other.oid = conrelid AND NOT pg_has_role(other.relowner, 'USAGE')
            UNION ALL SELECT classid, objid, format('uses the temporary column %I', twin.attname)
            FROM pg_attribute twin, snowflake_id_internal.users_of(rel, twin.attnum)
            WHERE twin.attrelid = rel AND twin.attname = snowflake_id_internal.twin_name(label) AND strpos(snowflake_id_internal.describe(classid, objid, 0), 'zz_snowflake_') = 0
        ) objects(catalog, object, reason)
        UNION ALL
        SELECT format('column %s.%I belongs to the script for another key', rel, twin.attname), 'finish or undo that first'
        FROM pg_attribute twin WHERE twin.attrelid = rel AND starts_with(twin.attname, 'zz_snowflake_')
          AND (rel, twin.attname) NOT IN (SELECT r.rel, snowflake_id_internal.twin_name(r.label) FROM unnest(reach) r WHERE r.narrow)
    ) found(problem, remedy) WHERE narrow
$$;
COMMENT ON FUNCTION snowflake_id_internal.online_obstacles(snowflake_id_internal.reached_column[]) IS 'why some columns cannot be widened online';

-- A twin changes the number of columns at once, and their order at the swap. When in doubt, this says yes.
CREATE FUNCTION snowflake_id_internal.positional_code(rels regclass[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT DISTINCT format('%s may use the rows of %s by position, so make it name their columns', func::regprocedure, rel)
    FROM (
        SELECT rel, func, lower(prosrc), false FROM snowflake_id_internal.functions_naming(rels) JOIN pg_proc ON oid = func
        UNION ALL
        SELECT tgrelid, tgfoid, snowflake_id_internal.trigger_text(t), true FROM pg_trigger t WHERE tgrelid = ANY (rels)
    ) named(rel, func, body, is_trigger) JOIN pg_class c ON c.oid = rel,
    -- Counting rows, comparing NEW with OLD and converting a row by its names are harmless.
    regexp_replace(body, $re$\(\s*\*\s*\)|exists\s*\(\s*select\s+\*|(to_jsonb?|hstore)\s*\(\s*(new|old)(\.\*)?\s*\)|$re$
        || $re$(new|old)(\.\*)?\)?\s*(is\s+(not\s+)?distinct\s+from|<>|!=|=)\s*(row\s*)?\(?(new|old)(\.\*|\M(?!\.))$re$, ' ', 'g') code
    WHERE code || ';' ~ $re$\.\s*\*|\*\s*([,;)]|(from|into)\M)$re$
       OR is_trigger AND code ~ $re$\m(new|old)\M(?!\s*\.)$re$
       OR (SELECT prorettype = reltype FROM pg_proc WHERE oid = func)
       -- An INSERT or COPY without a list of columns, TABLE, or a value of the row type.
       OR code ~ replace($re$\m(into|copy)\s+NAME(\s+as\s+\w+)?[\s(]+(values|select|table|with|overriding|from|to)\M|$re$
              || $re$(?<!(?:alter|lock|truncate)\s)\mtable\s+NAME\M|NAME\s*%rowtype|::\s*NAME\M$re$,
              'NAME', $re$(\S+\.)?"?$re$ || regexp_replace(lower(relname), $re$\W$re$, '.', 'g') || '"?')
$$;
COMMENT ON FUNCTION snowflake_id_internal.positional_code(regclass[]) IS 'the functions that may go by the position of some tables'' columns';

CREATE FUNCTION snowflake_adoption_script(tbl regclass, reorder_columns boolean DEFAULT false, undo boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    keys snowflake_id_internal.key[];
    reach snowflake_id_internal.reached_column[];
    columns snowflake_id_internal.key_column[];
    widened regclass[];
    moved text;
    ddl text[];
BEGIN
    IF num_nulls(tbl, reorder_columns, undo) > 0 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl, reorder_columns and undo cannot be NULL';
    END IF;
    keys := ARRAY[snowflake_id_internal.chosen_key(tbl, NULL)];
    reach := snowflake_id_internal.reached_columns(keys);
    columns := snowflake_id_internal.distinct_columns(reach);
    widened := ARRAY(SELECT DISTINCT rel FROM unnest(columns) WHERE narrow);

    IF undo THEN
        IF (keys[1]).kind = 'adopted' AND widened = '{}' THEN
            RAISE NOTICE 'table % is already adopted, so it is too late to undo that', tbl
                USING HINT = 'See "Going back to a sequence" in docs/migrating.md.';
        END IF;
        -- Dropping a twin drops its checks and indexes too.
        RETURN QUERY
            SELECT snowflake_id_internal.locked_step(ARRAY[rel], NULL, ARRAY(
                       SELECT format('DROP FUNCTION %s CASCADE', tgfoid::regprocedure)
                       FROM pg_trigger WHERE tgrelid = rel AND tgname = '~snowflake_copy')
                   || format('ALTER TABLE %s %s', rel, string_agg(format('DROP COLUMN %I', attname), ', ' ORDER BY attnum)))
            FROM unnest(columns) JOIN pg_attribute ON attrelid = rel AND attname = snowflake_id_internal.twin_name(label) GROUP BY rel ORDER BY 1;
    ELSIF cardinality(snowflake_id_internal.unfinished_keys(keys)) > 0 THEN
        PERFORM snowflake_id_internal.report(format('table %s online', tbl), array_agg(message) FILTER (WHERE NOT is_obstacle),
                    array_agg(message) FILTER (WHERE is_obstacle) || ARRAY(SELECT snowflake_id_internal.online_obstacles(reach))
                    || ARRAY(SELECT snowflake_id_internal.positional_code(widened)) || ARRAY(SELECT problem || ', so first make snowflake_next() work' FROM @extschema@.snowflake_status WHERE NOT healthy))
        FROM snowflake_id_internal.findings(keys, dry_run => true, together => true, again => false, online => widened <> '{}');
        SELECT string_agg(format('%s.%I', rel, label), ', ' ORDER BY rel::text, num) INTO moved FROM unnest(columns)
        WHERE narrow AND EXISTS (
            SELECT FROM pg_attribute WHERE attrelid = rel AND attnum > num AND NOT attisdropped
              AND NOT starts_with(attname, 'zz_snowflake_')
              AND (rel, attnum) NOT IN (SELECT k.rel, k.num FROM unnest(columns) k WHERE k.narrow));
        IF moved IS NOT NULL AND NOT reorder_columns THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('adopting %s online would move these columns to the end of their tables: %s', tbl, moved),
                HINT = 'Check that the application has no INSERT or COPY without a list of columns, and reads no '
                       'SELECT * or RETURNING * by position. Then pass reorder_columns => true.';
        END IF;

        ddl := ARRAY(SELECT snowflake_id_internal.adopt_ddl(keys, online => widened <> '{}'));
        RETURN QUERY SELECT snowflake_id_internal.preparing_steps(columns, snowflake_id_internal.precondition(keys, 'prepare', ddl));
        RETURN NEXT snowflake_id_internal.locked_step(snowflake_id_internal.changed_relations(keys),
            snowflake_id_internal.precondition(keys, CASE widened WHEN '{}' THEN 'adopt' ELSE 'swap' END, ddl), ddl || ARRAY(SELECT snowflake_id_internal.recompile_ddl(columns)));
    END IF;

    -- Validate the foreign keys that the swap will add, or has added. After the swap, that is all to undo too.
    RETURN QUERY
        SELECT DISTINCT 'DO ' || snowflake_id_internal.quoted(format('BEGIN ALTER TABLE %s VALIDATE CONSTRAINT %I; COMMENT ON CONSTRAINT %2$I ON %1$s IS %3$L; END',
                   c.conrelid::regclass, c.conname, nullif(regexp_replace(comment, '^snowflake_id: to be validated. ', ''), ''))) || ';'
        FROM unnest(columns), snowflake_id_internal.foreign_keys(rel, num) JOIN pg_constraint c USING (oid), obj_description(oid, 'pg_constraint') comment
        WHERE narrow AND convalidated AND NOT undo OR starts_with(comment, 'snowflake_id: to be validated. ') ORDER BY 1;
END
$$;
COMMENT ON FUNCTION snowflake_adoption_script(regclass, boolean, boolean) IS
    'the statements that remain to adopt a table while it is in use, or to undo an unfinished attempt';
