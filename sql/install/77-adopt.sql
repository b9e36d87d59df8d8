
-- Moving keys to snowflake_next(), with the caller's own rights. One table is a job of one key.
--
-- JIT is off because compiling a catalog query takes longer than running it.

CREATE FUNCTION snowflake_id_internal.is_done(key snowflake_id_internal.key) RETURNS boolean
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT CASE WHEN key.kind = 'adopted' THEN NOT EXISTS (
        SELECT FROM unnest(snowflake_id_internal.key_columns(ARRAY[key])) WHERE narrow
    ) ELSE false END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_done(snowflake_id_internal.key) IS
    'whether a key is adopted, and all that refers to it is wide';

CREATE FUNCTION snowflake_id_internal.value_obstacles(
    keys snowflake_id_internal.key[], columns snowflake_id_internal.key_column[], dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    key snowflake_id_internal.key;
    highest bigint;
    highests bigint[];
    new_id bigint;
BEGIN
    FOREACH key IN ARRAY keys LOOP
        highest := NULL;
        IF pg_has_role((SELECT relowner FROM pg_class WHERE oid = key.tbl), 'USAGE') THEN
            EXECUTE format('SELECT max(%I)::bigint FROM %s', key.col, key.tbl) INTO highest;
        END IF;
        highests := highests || highest;
        CONTINUE WHEN key.kind <> 'generator';
        RAISE NOTICE USING MESSAGE = format('replacing the default %s of %s.%I; %s',
            key.source, key.tbl, key.col, CASE
                WHEN highest IS NULL THEN 'there are no old keys'
                WHEN highest NOT BETWEEN 0 AND @extschema@.snowflake_max('infinity'::timestamptz)
                    THEN format('its highest key, %s, is no ID of this layout', highest)
                ELSE format('its highest key, %s, decodes to %s in layout "%s"',
                            highest, @extschema@.snowflake_time(highest),
                            (SELECT layout FROM @extschema@.snowflake_status)) END),
            HINT = 'Queries and retention by time are right for old keys only if the layout matches '
                   'their generator.';
    END LOOP;

    -- Drawing an ID proves that the server can generate, and that all later IDs are above it. It comes
    -- after the reading, since in a dry run the old generator is still at work.
    IF dry_run THEN
        SELECT @extschema@.snowflake_max(clock_timestamp() + clock_lead) INTO new_id
        FROM @extschema@.snowflake_status;
    ELSE
        new_id := @extschema@.snowflake_next();
    END IF;
    RETURN QUERY
        SELECT format('new IDs start at %s and could run into the existing value %s of %s.%I',
                      new_id, old, tbl, col)
        FROM unnest(keys, highests) AS k(tbl, col, kind, source, old) WHERE old >= new_id;
    -- A key that is adopted and wide keeps its default, which may give only the IDs of one shard.
    RETURN QUERY SELECT snowflake_id_internal.row_obstacles(ARRAY(
        SELECT c FROM unnest(columns) c
        WHERE narrow OR (rel::oid, label) NOT IN (
            SELECT tbl::oid, col FROM unnest(keys) WHERE kind = 'adopted')), new_id);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.value_obstacles(
    snowflake_id_internal.key[], snowflake_id_internal.key_column[], boolean) IS
    'why some keys cannot take the IDs that come next; also reports on another generator''s keys';

-- The last two settings make the constants in a view's text read back exactly.
CREATE FUNCTION snowflake_id_internal.adopt(
    keys snowflake_id_internal.key[], subject text, dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql
    SET search_path = pg_catalog, pg_temp SET extra_float_digits = 3 SET DateStyle = 'ISO' AS $$
DECLARE
    columns snowflake_id_internal.key_column[];
    views regclass[];
    listed text;
    statements text[];
    statement text;
BEGIN
    IF NOT dry_run THEN
        PERFORM snowflake_id_internal.require_read_committed('adopt ' || subject);
        PERFORM snowflake_id_internal.lock_all(keys);

        -- Another adoption may have come first.
        SELECT string_agg(format('%s.%I', was.tbl, was.col), ', ')
                   FILTER (WHERE (now.kind IN (was.kind, 'adopted')) IS NOT TRUE),
               array_agg(now) FILTER (WHERE NOT snowflake_id_internal.is_done(now))
        INTO listed, keys FROM unnest(keys) was, snowflake_id_internal.key_of(was.tbl, was.col) now;
        IF listed IS NOT NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = format('could not adopt %s: %s changed meanwhile', subject, listed),
                HINT = 'Nothing was changed. Try again.';
        ELSIF keys IS NULL THEN
            RETURN;
        END IF;
    END IF;
    columns := snowflake_id_internal.key_columns(keys);
    views := snowflake_id_internal.key_views(columns);

    SELECT string_agg(obstacle, '; ' ORDER BY obstacle) INTO listed FROM (
        SELECT snowflake_id_internal.key_obstacles(keys)
        UNION SELECT snowflake_id_internal.column_obstacles(columns)
        UNION SELECT snowflake_id_internal.view_obstacles(views)
        UNION SELECT snowflake_id_internal.value_obstacles(keys, columns, dry_run)
    ) found(obstacle);
    IF listed IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt %s: %s', subject, listed),
            HINT = 'Nothing was changed. Remove what is named, adopt, and put back what suits new IDs.';
    END IF;

    SELECT string_agg(format('%I on %s', label, rel), ', ' ORDER BY rel::text, label) INTO listed
    FROM snowflake_id_internal.key_triggers(columns);
    IF listed IS NOT NULL THEN
        RAISE NOTICE 'these triggers are on widened tables: %', listed
            USING HINT = 'Check that their functions put no key into an integer variable or column.';
    END IF;
    SELECT string_agg(DISTINCT rel::text, ', ') INTO listed
    FROM unnest(columns) JOIN pg_class ON oid = rel WHERE narrow AND relkind = 'r';
    IF listed IS NOT NULL THEN
        RAISE NOTICE 'these tables will be rewritten under an exclusive lock: %', listed;
    END IF;

    statements := ARRAY(SELECT snowflake_id_internal.adopt_ddl(keys, columns, views));
    IF NOT dry_run THEN
        BEGIN
            FOREACH statement IN ARRAY statements LOOP
                EXECUTE statement;
            END LOOP;
        -- The catalog does not show that a view or index calls a function that takes no bigint.
        EXCEPTION WHEN syntax_error_or_access_rule_violation THEN
            RAISE USING ERRCODE = SQLSTATE,
                MESSAGE = format('cannot adopt %s: %s failed: %s',
                                 subject, split_part(statement, chr(10), 1), SQLERRM),
                HINT = 'Nothing was changed. Make it work with a bigint, and try again.';
        END;
    END IF;
    RETURN QUERY SELECT unnest(statements) || ';';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt(snowflake_id_internal.key[], text, boolean) IS
    'lock, check and move some keys, and return the DDL';

CREATE FUNCTION snowflake_adopt(tbl regclass, col name DEFAULT NULL, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    key snowflake_id_internal.key;
    subject text;
BEGIN
    IF tbl IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'tbl and dry_run cannot be NULL';
    END IF;
    PERFORM snowflake_id_internal.require_own_table(tbl);
    key := snowflake_id_internal.key_of(tbl, snowflake_id_internal.key_name(tbl, col));
    subject := format('column %I of table %s', key.col, tbl);

    IF snowflake_id_internal.is_done(key) THEN
        RETURN;
    ELSIF key.kind = 'inherited' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = subject || ' is inherited', HINT = 'Adopt it in the topmost parent table.';
    ELSIF key.kind = 'other' THEN
        RAISE invalid_parameter_value USING
            MESSAGE = subject || ' is neither serial nor identity, nor an integer that a function fills';
    END IF;
    RETURN QUERY SELECT snowflake_id_internal.adopt(ARRAY[key], subject, dry_run);
END
$$;
COMMENT ON FUNCTION snowflake_adopt(regclass, name, boolean) IS
    'move a column from a sequence or another generator to snowflake_next(), and return the DDL';

CREATE FUNCTION snowflake_adopt_schema(schema regnamespace, dry_run boolean DEFAULT false)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET jit = off AS $$
DECLARE
    candidate record;
    keys snowflake_id_internal.key[];
BEGIN
    IF schema IS NULL OR dry_run IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'schema and dry_run cannot be NULL';
    ELSIF NOT EXISTS (SELECT FROM pg_namespace WHERE oid = schema) THEN
        RAISE invalid_schema_name USING MESSAGE = format('schema %s does not exist', schema);
    END IF;

    FOR candidate IN
        SELECT rel, key, coalesce(why_left,
            CASE WHEN snowflake_id_internal.is_done(key) THEN 'it is already adopted' END) AS why_left
        FROM snowflake_id_internal.schema_keys(schema)
    LOOP
        IF candidate.why_left IS NULL THEN
            keys := keys || candidate.key;
        ELSE
            RAISE NOTICE 'leaving table %: %', candidate.rel, candidate.why_left;
        END IF;
    END LOOP;
    IF keys IS NOT NULL THEN
        RETURN QUERY SELECT snowflake_id_internal.adopt(keys, format('schema %s', schema), dry_run);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_adopt_schema(regnamespace, boolean) IS
    'move every serial or identity primary key of a schema to snowflake_next(), and return the DDL';
