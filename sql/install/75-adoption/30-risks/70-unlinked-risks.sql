
-- The risks of the columns that seem to hold a key, but have no foreign key. A narrow one is a risk by itself, since
-- adoption does not widen it. A wide one is examined as a foreign key would be. But it is only a guess that it holds
-- the key, so nothing that is found here is an obstacle.

CREATE FUNCTION snowflake_id_internal.widening_remedy(rel regclass, num smallint) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT CASE
        WHEN EXISTS (SELECT FROM family(rel) member JOIN pg_partitioned_table ON partrelid = member
                     JOIN pg_attribute same ON (same.attrelid, same.attname) = (partrelid, a.attname)
                     WHERE same.attnum = ANY (partattrs))
            THEN 'first move the data to a table in which it is a bigint, as a partition key cannot change its type'
        WHEN typcategory = 'A' THEN 'widen it to bigint[] first'
        WHEN typcategory = 'S' THEN 'widen it to varchar(19) first'
        ELSE 'widen it to bigint first' END
    FROM pg_attribute a JOIN pg_type t ON t.oid = atttypid WHERE attrelid = rel AND attnum = num
$$;
COMMENT ON FUNCTION snowflake_id_internal.widening_remedy IS 'how to make a column hold an ID';

CREATE FUNCTION snowflake_id_internal.reach_of_column(key_table regclass, rel regclass, label name)
    RETURNS SETOF snowflake_id_internal.reached_column
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT reach_of_column.key_table, r.rel, r.num, r.label, r.narrow, r.inherited
    FROM unnest(reached_columns(ARRAY[(rel, label, 'other', NULL)::key])) r
$$;
COMMENT ON FUNCTION snowflake_id_internal.reach_of_column IS
    'a column and all that get their values from it, as if a table''s key reached them';

-- In `subject`, %s stands for the key's table.
CREATE FUNCTION snowflake_id_internal.wide_column_risks(reach snowflake_id_internal.reached_column[], subject text)
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    single_values reached_column[] := ARRAY(SELECT r FROM unnest(reach) r WHERE NOT is_array_column(rel, num));
BEGIN
    IF reach = '{}' THEN
        RETURN;
    END IF;
    RETURN QUERY
        SELECT key_table,
               format('column %s.%I refers to %s, and is too narrow', rel, label, format(subject, key_table)),
               widening_remedy(rel, num)
        FROM unnest(reach) WHERE narrow AND NOT inherited;
    RETURN QUERY SELECT * FROM risks_of_code(ARRAY(SELECT computing_code(reach, '{}')), subject);
    RETURN QUERY
        SELECT key_table, format('in %s, %s', format(subject, key_table), problem), remedy
        FROM rule_findings(single_values, id_to_try('survey'), 'survey');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.wide_column_risks IS
    'the code, rules and narrow foreign keys that would meet new IDs in some columns';

CREATE FUNCTION snowflake_id_internal.implied_reference_risks(
    unlinked snowflake_id_internal.unlinked_column[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    WITH guesses AS MATERIALIZED (
        SELECT * FROM implied_references(unlinked, reach) JOIN unnest(unlinked) USING (rel, num)
    )
    SELECT referenced,
           format('column %s.%I has no foreign key, but seems to hold the key of %s and is too narrow',
                  rel, label, referenced),
           widening_remedy(rel, num)
    FROM guesses WHERE narrow
    UNION ALL
    SELECT * FROM wide_column_risks(
        ARRAY(SELECT reach_of_column(referenced, rel, label) FROM guesses WHERE NOT narrow EXCEPT SELECT unnest(reach)),
        'a column that seems to hold the key of %s')
$$;
COMMENT ON FUNCTION snowflake_id_internal.implied_reference_risks IS
    'the risks of the columns whose names suggest some keys';

-- These risks concern every key, and so name none.
CREATE FUNCTION snowflake_id_internal.polymorphic_reference_risks(unlinked snowflake_id_internal.unlinked_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    WITH guesses AS MATERIALIZED (
        SELECT * FROM polymorphic_references(unlinked) JOIN unnest(unlinked) USING (rel, num)
    )
    SELECT NULL::regclass,
           format('column %s.%I, beside %I, can hold the key of any table and is too narrow', rel, label, type_label),
           widening_remedy(rel, num)
    FROM guesses WHERE narrow
    UNION ALL
    SELECT NULL, problem, remedy FROM wide_column_risks(
        ARRAY(SELECT reach_of_column(rel, rel, label) FROM guesses WHERE NOT narrow),
        'a column of %s that can hold the key of any table')
$$;
COMMENT ON FUNCTION snowflake_id_internal.polymorphic_reference_risks IS
    'the risks of the columns that can hold the key of any table';

CREATE FUNCTION snowflake_id_internal.unlinked_column_risks(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    unlinked unlinked_column[] := ARRAY(SELECT unlinked_columns());
BEGIN
    RETURN QUERY SELECT * FROM implied_reference_risks(unlinked, reach);
    RETURN QUERY SELECT * FROM polymorphic_reference_risks(unlinked);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.unlinked_column_risks IS
    'the risks of the columns that seem to hold some keys, and have no foreign key';
