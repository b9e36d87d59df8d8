
-- Guessing from its name which table's key a column holds, where no foreign key says so.
--
-- A *stem* is a name in lower case without underscores. A column seems to hold a table's key if the two have a stem
-- in common: billing_customer_id and shop_customers both have the stem `customer`.

-- `is_shortened` says that the stem lacks a prefix of the table's name, such as Django's app name.
CREATE FUNCTION snowflake_id_internal.table_stems(rel_name name, key_name name)
    RETURNS TABLE (stem text, is_shortened boolean)
    IMMUTABLE ROWS 4 LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH tails AS (
        SELECT array_to_string(words[n:], '') AS tail, n > 1 AS is_shortened
        FROM string_to_array(snake_case(rel_name), '_') words, generate_subscripts(words, 1) n
    ), endings(plural, singular) AS (
        VALUES ('$', ''), ('s$', ''), ('es$', ''), ('ies$', 'y'), ('people$', 'person'), ('children$', 'child')
    )
    -- The table's name and its possible singulars.
    SELECT regexp_replace(tail, plural, singular), is_shortened FROM tails JOIN endings ON tail ~ plural
    UNION
    -- The key's own name, if it is as distinctive as cust_no.
    SELECT replace(snake_case(key_name), '_', ''), false
    WHERE lower(key_name) NOT IN ('id', 'pk', 'key', 'code', 'name', 'number', 'version')
$$;
COMMENT ON FUNCTION snowflake_id_internal.table_stems IS
    'the words after which a column that holds a table''s key may be named';

-- `whole` is the column's name in snake case.
CREATE FUNCTION snowflake_id_internal.column_stems(whole text, is_integer boolean)
    RETURNS TABLE (stem text, says_id boolean)
    IMMUTABLE ROWS 2 LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH name(without_id) AS (
        SELECT regexp_replace(whole, '^(id|fk)_|(_?ids?|_fk|_pk|_key|_ref)_?[0-9]*$', '', 'g')
    )
    -- billing_customer_id gives billingcustomer and customer.
    SELECT array_to_string(words[n:], ''), true
    FROM name, string_to_array(without_id, '_') words, generate_subscripts(words, 1) n
    WHERE without_id <> whole
    UNION
    -- The whole name counts too, unless it is a plural such as `orders`, which is more likely a count.
    SELECT replace(whole, '_', ''), false FROM name WHERE without_id <> whole OR is_integer AND whole !~ '[^su]s$'
    UNION
    -- created_by usually holds a user's key.
    SELECT 'user', true FROM name WHERE is_integer AND without_id ~ 'ed_by$'
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_stems IS
    'the words in a column''s name that may name a table, and whether the name says that it is an ID';

CREATE FUNCTION snowflake_id_internal.stems_of_all_tables()
    RETURNS TABLE (rel regclass, schema_name name, stem text, is_shortened boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    WITH tables AS MATERIALIZED (
        SELECT rel, schema_name, rel_name, attname AS key_name
        FROM user_tables()
        LEFT JOIN pg_constraint ON conrelid = rel::oid AND contype = 'p' AND cardinality(conkey) = 1
        -- A key that nothing fills is more likely another table's, as user_id is in profiles.
        LEFT JOIN pg_attribute ON (attrelid, attnum) = (conrelid, conkey[1]) AND (atthasdef OR attidentity <> '')
        WHERE relkind <> 'f' AND NOT is_partition
    )
    SELECT rel, schema_name, stem, is_shortened FROM tables, table_stems(rel_name, key_name)
$$;
COMMENT ON FUNCTION snowflake_id_internal.stems_of_all_tables IS 'each table of the database with each of its stems';

CREATE FUNCTION snowflake_id_internal.named_after_table(
    candidates snowflake_id_internal.unlinked_column[], key_tables regclass[])
    RETURNS TABLE (referenced regclass, rel regclass, num smallint)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    WITH by_column AS MATERIALIZED (
        SELECT rel, schema_name, num, stem, says_id FROM unnest(candidates), column_stems(words, is_integer)
    ), by_table AS MATERIALIZED (
        SELECT * FROM stems_of_all_tables()
    ), matches AS (
        SELECT *,
               (schema_name, stem, is_shortened) IN (SELECT schema_name, stem, is_shortened FROM by_table) AS is_local
        FROM by_column JOIN (SELECT DISTINCT stem, is_shortened FROM by_table) stems USING (stem)
        -- A name that does not say ID must be a table's whole name.
        WHERE says_id OR NOT is_shortened
    ), best AS (
        -- The longest stem is best, so that order_item_id means order_items rather than items.
        SELECT DISTINCT ON (rel, num) * FROM matches
        ORDER BY rel, num, length(stem) DESC, is_shortened, is_local DESC
    )
    SELECT t.rel, c.rel, num FROM best c JOIN by_table t USING (stem, is_shortened)
    WHERE t.rel IN (SELECT unnest(key_tables))
      -- A table in the column's own schema hides those in others.
      AND (t.schema_name = c.schema_name OR NOT is_local)
      AND (says_id OR t.rel <> c.rel)
    UNION
    -- parent_id refers to its own table.
    SELECT rel, rel, num FROM by_column WHERE stem = 'parent' AND rel IN (SELECT unnest(key_tables))
$$;
COMMENT ON FUNCTION snowflake_id_internal.named_after_table IS
    'those of some columns that are named after one of some tables, each with that table';

CREATE FUNCTION snowflake_id_internal.named_like_foreign_key(
    candidates snowflake_id_internal.unlinked_column[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (referenced regclass, rel regclass, num smallint)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    WITH foreign_key_names AS MATERIALIZED (
        SELECT DISTINCT key_table, snake_case(label) AS words FROM unnest(reach)
        WHERE NOT inherited
          AND (rel::oid, num) IN (SELECT conrelid, unnest(conkey) FROM pg_constraint WHERE contype = 'f')
    )
    SELECT key_table, rel, num FROM unnest(candidates) JOIN foreign_key_names USING (words)
    WHERE words NOT IN ('id', 'parent_id', 'parent')
$$;
COMMENT ON FUNCTION snowflake_id_internal.named_like_foreign_key IS
    'those of some columns that have the name of a foreign key, such as creator_id, each with that key''s table';

CREATE FUNCTION snowflake_id_internal.implied_references(
    unlinked snowflake_id_internal.unlinked_column[], reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (referenced regclass, rel regclass, num smallint)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
#variable_conflict use_column
DECLARE
    key_tables regclass[] := ARRAY(SELECT DISTINCT key_table FROM unnest(reach));
    -- A serial primary key makes its own values.
    candidates unlinked_column[] := ARRAY(SELECT c FROM unnest(unlinked) c WHERE NOT (is_serial AND is_primary_key));
BEGIN
    RETURN QUERY
        SELECT * FROM named_after_table(candidates, key_tables)
        UNION
        SELECT * FROM named_like_foreign_key(candidates, reach)
        EXCEPT
        SELECT key_table, rel, num FROM unnest(reach);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.implied_references IS
    'the columns that some keys do not reach, but whose names suggest a key''s table, each with that table';

-- Rails calls the column beside item_id item_type. Django has content_type_id beside object_id, and audit tables
-- often have table_name beside row_id. `subject` is the name without its `_id`. Both names are in snake case.
CREATE FUNCTION snowflake_id_internal.names_table_of(subject text, other text) RETURNS boolean
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    other_subject text := regexp_replace(other, '_?(content_type|type|table|class|model|kind)(_id|_name)?$', '');
BEGIN
    IF other_subject <> other AND subject IN (other_subject, other_subject || '_object') THEN
        RETURN true;
    END IF;
    RETURN subject ~ '(^|_)(object|obj|row|record|entity|foreign)$'
       AND other ~ '(^|_)(content_?type|table|model)(_?id|_?name)?$';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.names_table_of IS
    'whether one column, by its name, says which table the ID in another column belongs to';

CREATE FUNCTION snowflake_id_internal.polymorphic_references(unlinked snowflake_id_internal.unlinked_column[])
    RETURNS TABLE (rel regclass, num smallint, type_label name)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH ids AS MATERIALIZED (
        SELECT rel, num, substring(words FROM '^(.+?)_?(?:id|pk|key)$') AS subject FROM unnest(unlinked)
        -- A table's own primary key, such as item_id in items, refers to no other table.
        WHERE NOT is_primary_key AND NOT is_serial
    )
    SELECT rel, num, attname FROM ids, LATERAL (
        SELECT attname FROM pg_attribute
        WHERE attrelid = rel AND attnum > 0 AND attnum <> num AND names_table_of(subject, snake_case(attname))
        ORDER BY attnum LIMIT 1
    ) beside
    WHERE subject IS NOT NULL
$$;
COMMENT ON FUNCTION snowflake_id_internal.polymorphic_references IS
    'those of some columns that can hold the key of any table, each with the column that says which';
