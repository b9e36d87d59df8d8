
-- Trying the next ID against the keys' existing values, and against the rules of every table that will hold it.

-- Each partition or child is read by itself, as its own owner. One that the caller has no rights to is
-- skipped, since key_obstacles reports it.
CREATE FUNCTION snowflake_id_internal.highest_value(
    tbl regclass, col name, OUT highest bigint, OUT error text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    SELECT max(query_as_owner(
               member, format('SELECT max(%I)::bigint FROM ONLY %s', col, member))::bigint)
    INTO highest FROM family(tbl) member
    WHERE (SELECT relkind <> 'p' AND pg_has_role(relowner, 'USAGE') FROM pg_class WHERE oid = member);
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS OR assert_failure THEN
        error := SQLERRM;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.highest_value IS
    'the highest value of a column, or the error that reading it raised';

CREATE FUNCTION snowflake_id_internal.id_to_try(purpose snowflake_id_internal.check_purpose) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF purpose IN ('survey', 'dry run', 'script') THEN
        RETURN (SELECT @extschema@.snowflake_max(clock_timestamp() + clock_lead) FROM @extschema@.snowflake_status);
    END IF;
    -- Generating an ID proves that the server can generate, and that all later IDs are above it.
    RETURN @extschema@.snowflake_next();
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.id_to_try IS 'the next ID, or where nothing may change, an ID like it';

-- The survey tries a rule for each key by itself. Otherwise a rule is tried with new IDs from all the keys at once,
-- and its finding names no key's table.
CREATE FUNCTION snowflake_id_internal.rule_findings(
    reach snowflake_id_internal.reached_column[], new_id bigint, purpose snowflake_id_internal.check_purpose)
    RETURNS TABLE (key_table regclass, is_obstacle boolean, problem text, remedy text)
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    -- Most tables have no rules, and one look at each settles that for all keys.
    WITH with_rules AS MATERIALIZED (
        SELECT rel FROM unnest(reach) GROUP BY rel HAVING may_have_rules(rel, array_agg(num))
    ), tables(key_table, rel, labels) AS (
        SELECT CASE WHEN purpose = 'survey' THEN key_table END, rel, array_agg(label)
        FROM unnest(reach) WHERE (rel IN (TABLE with_rules)) IS TRUE
        GROUP BY 1, 2 HAVING may_have_rules(rel, array_agg(num))
    )
    SELECT key_table, is_obstacle, problem, remedy FROM tables, judge_table(rel, labels, new_id)
$$;
COMMENT ON FUNCTION snowflake_id_internal.rule_findings IS
    'the obstacles and risks that the rules on some columns are for a new ID';

-- Generic plans spare the functions that this calls from planning their queries again for each table.
CREATE FUNCTION snowflake_id_internal.value_findings(
    keys snowflake_id_internal.key[], reach snowflake_id_internal.reached_column[],
    purpose snowflake_id_internal.check_purpose)
    RETURNS TABLE (key_table regclass, is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    key key;
    on_stand_in boolean := is_stand_in();
    other_owner regrole;
    reading record;
    highest_values bigint[];
    new_id bigint;
    changing reached_column[];
BEGIN
    -- Step 1: read the highest existing value of each key.
    FOREACH key IN ARRAY keys LOOP
        -- The stand-in reads a table only as its owner. That stops an adoption, and is a risk in the survey.
        other_owner := CASE WHEN on_stand_in THEN owner_to_connect_as(key.tbl) END;
        IF other_owner IS NOT NULL THEN
            RETURN QUERY SELECT key.tbl, purpose <> 'survey',
                format('table %s was not read, because the stand-in reads a table only as its owner', key.tbl),
                format('connect as role %s', other_owner);
            highest_values := highest_values || NULL::bigint;
            CONTINUE;
        END IF;

        reading := highest_value(key.tbl, key.col);
        highest_values := highest_values || reading.highest;
        IF reading.error IS NOT NULL THEN
            RETURN QUERY SELECT key.tbl, true,
                format('the owner of table %s could not read it (%s)', key.tbl, reading.error), 'fix that first';
        END IF;
    END LOOP;

    -- Step 2: get the next ID. Other sessions may still be inserting keys that rise with the clock. If we got the ID
    -- before step 1, such a key could lie above it and look like an obstacle.
    new_id := id_to_try(purpose);
    RETURN QUERY
        SELECT tbl, true,
               format('new IDs start at %s and could run into the existing value %s of %s.%I', new_id, old, tbl, col),
               format('renumber that row, or %s if it is an ID just ahead of the clock',
                      CASE WHEN on_stand_in THEN 'wait' ELSE 'call snowflake_advance' END)
        FROM unnest(keys, highest_values) AS k(tbl, col, kind, source, old) WHERE old >= new_id;

    -- Step 3: try the rules of each table that will hold new IDs. Skip a bigint key that already has one of our
    -- defaults. It keeps that default, which may give only the IDs of one shard.
    changing := ARRAY(
        SELECT r FROM unnest(reach) r
        WHERE narrow OR (rel::oid, label) NOT IN (SELECT tbl::oid, col FROM unnest(keys) WHERE kind = 'adopted'));
    RETURN QUERY SELECT * FROM rule_findings(changing, new_id, purpose);

    -- Step 4: say how close each narrow column is to the end of its range.
    IF purpose <> 'recheck' THEN
        RETURN QUERY SELECT key_table, false, problem, remedy FROM narrow_column_risks(keys, highest_values, reach);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.value_findings IS
    'the obstacles and risks that show when the next ID is tried against existing values and rules';
