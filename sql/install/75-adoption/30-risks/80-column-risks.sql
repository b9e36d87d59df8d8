
-- The risks that columns show: places that may be too narrow for a 64-bit ID. Each function returns a row for each
-- risk, as those in 20-obstacles do for an obstacle. The entry point is column_risks, at the end.
--
-- That a key or a foreign key is narrow is reported from 40-trials, which reads how much of its range is used.

CREATE FUNCTION snowflake_id_internal.subscriber_risks(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT key_table, format('column %s.%I is in publication %I', rel, label, pubname),
           'widen the subscriber''s column to bigint first'
    FROM unnest(reach), publications_of(rel) pubname WHERE narrow AND NOT inherited
$$;
COMMENT ON FUNCTION snowflake_id_internal.subscriber_risks IS
    'the columns that adoption widens here, but not on a subscriber';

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

CREATE FUNCTION snowflake_id_internal.column_risks(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT * FROM subscriber_risks(reach)
    UNION ALL
    SELECT * FROM identity_risks(reach)
    UNION ALL
    SELECT * FROM unlinked_column_risks(reach)
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_risks IS
    'the columns, here or elsewhere, that may be too narrow for the new IDs of some keys';
