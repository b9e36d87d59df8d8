
-- The risks that columns show: places that may be too narrow for a 64-bit ID. Each function returns a row for each
-- risk, as those in 20-obstacles do for an obstacle. The entry point is column_risks, at the end.

CREATE FUNCTION snowflake_id_internal.widened_column_risks(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH widened AS (
        SELECT * FROM unnest(reach) WHERE narrow AND NOT inherited
    )
    SELECT key_table, format('column %s.%I is narrower than bigint', rel, label),
           'make the application hold it in 64 bits before the column is widened'
    FROM widened
    UNION ALL
    SELECT key_table, format('column %s.%I is in publication %I', rel, label, pubname),
           'widen the subscriber''s column to bigint first'
    FROM widened, publications_of(rel) pubname
$$;
COMMENT ON FUNCTION snowflake_id_internal.widened_column_risks IS
    'the columns that adoption widens here, but not in the application or on a subscriber';

CREATE FUNCTION snowflake_id_internal.identity_risks(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, format('column %s.%I is GENERATED ALWAYS, and will accept any key afterwards', rel, label),
           'check that no insert or update relies on that refusal'
    FROM unnest(reach)
    WHERE rel = key_table AND (SELECT attidentity = 'a' FROM pg_attribute WHERE (attrelid, attnum) = (rel::oid, num))
$$;
COMMENT ON FUNCTION snowflake_id_internal.identity_risks IS
    'the keys that refuse a value from the application now, and will not afterwards';

CREATE FUNCTION snowflake_id_internal.unlinked_column_risks(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
DECLARE
    unlinked unlinked_column[] := ARRAY(SELECT c FROM unlinked_columns() c);
BEGIN
    RETURN QUERY
        SELECT referenced,
               format('column %s.%I has no foreign key, but seems to hold the key of %s and is too narrow',
                      rel, label, referenced),
               'widen it to bigint first'
        FROM implied_references(unlinked, reach) JOIN unnest(unlinked) USING (rel, num);
    RETURN QUERY
        SELECT NULL::regclass,
               format('column %s.%I, beside %I, can hold the key of any table and is too narrow',
                      rel, label, type_label),
               'widen it to bigint first'
        FROM polymorphic_references(unlinked) JOIN unnest(unlinked) USING (rel, num);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.unlinked_column_risks IS
    'the narrow columns that seem to hold some keys, and that adoption leaves because they have no foreign key';

CREATE FUNCTION snowflake_id_internal.column_risks(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT * FROM widened_column_risks(reach)
    UNION ALL
    SELECT * FROM identity_risks(reach)
    UNION ALL
    SELECT * FROM unlinked_column_risks(reach)
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_risks IS
    'the columns, here or elsewhere, that may be too narrow for the new IDs of some keys';
