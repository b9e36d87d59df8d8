
-- The risks that columns show: places that may be too narrow for a 64-bit ID. A risk does not stop
-- adoption. The entry point is column_risks, at the end, whose rows are like those of
-- 03-catalog-obstacles.sql.
--
-- Without a foreign key, only its name suggests what a column holds. These guesses cover the whole
-- database. They join large sets whose sizes the planner cannot estimate, so nested loops are turned
-- off to keep the time linear.

CREATE FUNCTION snowflake_id_internal.user_relations()
    RETURNS TABLE (rel regclass, schema_name name, rel_name name, relkind "char")
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT c.oid::regclass, nspname, relname, relkind
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'f', 'v') AND relpersistence <> 't'
      AND nspname NOT IN ('pg_catalog', 'information_schema')
      AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
$$;
COMMENT ON FUNCTION snowflake_id_internal.user_relations() IS
    'the tables and views that are not temporary, and belong neither to PostgreSQL nor to an extension';

CREATE FUNCTION snowflake_id_internal.narrow_integer_types() RETURNS SETOF oid
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH RECURSIVE narrow(typ) AS (
        VALUES ('int2'::regtype::oid), ('int4'::regtype::oid)
        UNION
        SELECT oid FROM narrow
        JOIN pg_type ON typ = CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END
    )
    TABLE narrow
$$;
COMMENT ON FUNCTION snowflake_id_internal.narrow_integer_types() IS
    'smallint and integer, and the domains and arrays over them';

CREATE FUNCTION snowflake_id_internal.unlinked_columns()
    RETURNS TABLE (rel regclass, schema_name name, num smallint, label name, is_integer boolean,
                   is_serial boolean, is_primary_key boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    -- `explained` is the columns whose values come from a foreign key, or from the list in a constraint
    -- such as CHECK (vote IN (-1, 0, 1)).
    WITH explained(rel, num) AS (
        SELECT conrelid, unnest(conkey) FROM pg_constraint
        WHERE contype = 'f' OR cardinality(conkey) = 1 AND starts_with(conbin::text, '{SCALARARRAYOPEXPR')
                               AND strpos(conbin::text, ':useOr true') > 0
    ), serials AS (
        SELECT adrelid, adnum FROM pg_attrdef
        WHERE strpos(adbin::text, format(':funcid %s ', 'nextval(regclass)'::regprocedure::oid)) > 0
    ), columns AS (
        SELECT *, atttypid IN (SELECT snowflake_id_internal.narrow_integer_types()) AS is_integer
        FROM snowflake_id_internal.user_relations() JOIN pg_attribute ON attrelid = rel::oid
        WHERE relkind <> 'v' AND attnum > 0 AND NOT attisdropped AND attinhcount = 0
          AND NOT EXISTS (SELECT FROM explained e WHERE (e.rel, e.num) = (attrelid, attnum))
    )
    SELECT rel, schema_name, attnum, attname, is_integer,
           attidentity <> '' OR (attrelid, attnum) IN (TABLE serials),
           (attrelid, attnum) IN (SELECT conrelid, conkey[1] FROM pg_constraint
                                  WHERE contype = 'p' AND cardinality(conkey) = 1)
    FROM columns
    -- An ID has up to 19 digits. A type modifier is the declared length or precision plus 4.
    WHERE is_integer OR CASE
        WHEN atttypid = 'numeric'::regtype THEN atttypmod > 0 AND (atttypmod - 4) >> 16 < 19
        WHEN atttypid IN ('varchar'::regtype, 'bpchar'::regtype) THEN atttypmod - 4 BETWEEN 1 AND 18
        ELSE atttypid IN ('float4'::regtype, 'float8'::regtype) END
$$;
COMMENT ON FUNCTION snowflake_id_internal.unlinked_columns() IS
    'the columns that are too narrow for an ID, and have no foreign key';

CREATE FUNCTION snowflake_id_internal.snake_case(label name) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RETURN lower(translate(regexp_replace(label, '(?<=[a-z0-9])(?=[A-Z])', '_', 'g'), ' -', '__'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.snake_case(name) IS
    'a name such as CustomerId or "Customer ID" as customer_id';

-- A *stem* is a name in lower case without underscores. A column seems to hold a table's key if the two
-- have a stem in common.
CREATE FUNCTION snowflake_id_internal.table_stems(rel_name name, key_name name)
    RETURNS TABLE (stem text, is_shortened boolean)
    IMMUTABLE ROWS 4 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- The table's name and its possible singulars, also without prefixes such as Django's app name.
    SELECT regexp_replace(words, plural, singular), n > 1
    FROM string_to_array(snowflake_id_internal.snake_case(rel_name), '_') parts, generate_subscripts(parts, 1) n,
    array_to_string(parts[n:], '') words,
    (VALUES ('$', ''), ('s$', ''), ('es$', ''), ('ies$', 'y'), ('people$', 'person'),
            ('children$', 'child')) endings(plural, singular)
    WHERE words ~ plural
    -- The key's own name, if it is as distinctive as cust_no.
    UNION
    SELECT replace(snowflake_id_internal.snake_case(key_name), '_', ''), false
    WHERE lower(key_name) NOT IN ('id', 'pk', 'key', 'code', 'name', 'number', 'version')
$$;
COMMENT ON FUNCTION snowflake_id_internal.table_stems(name, name) IS
    'the words after which a column that holds a table''s key may be named';

CREATE FUNCTION snowflake_id_internal.column_stems(label name, is_integer boolean)
    RETURNS TABLE (stem text, says_id boolean)
    IMMUTABLE ROWS 2 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    WITH name AS (
        SELECT whole, rest
        FROM snowflake_id_internal.snake_case(label) whole,
             regexp_replace(whole, '^(id|fk)_|(_?ids?|_fk|_pk|_key|_ref)_?[0-9]*$', '', 'g') rest
    )
    -- billing_customer_id gives billingcustomer and customer.
    SELECT array_to_string(words[n:], ''), true
    FROM name, string_to_array(rest, '_') words, generate_subscripts(words, 1) n WHERE rest <> whole
    -- The whole name counts too, unless it is a plural such as `orders`, which is more likely a count.
    UNION
    SELECT replace(whole, '_', ''), false FROM name WHERE rest <> whole OR is_integer AND whole !~ '[^su]s$'
    -- created_by usually holds a user's key.
    UNION
    SELECT 'user', true FROM name WHERE is_integer AND rest ~ 'ed_by$'
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_stems(name, boolean) IS
    'the words in a column''s name that may name a table, and whether the name says that it is an ID';

CREATE FUNCTION snowflake_id_internal.implied_references(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (referenced regclass, rel regclass, num smallint, label name)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp SET enable_nestloop = off AS $$
    WITH columns AS MATERIALIZED (
        SELECT * FROM snowflake_id_internal.unlinked_columns() WHERE NOT (is_serial AND is_primary_key)
    ), by_column AS MATERIALIZED (
        SELECT * FROM columns, snowflake_id_internal.column_stems(label, is_integer)
    ), by_table AS MATERIALIZED (
        SELECT rel, schema_name, stem, is_shortened
        FROM snowflake_id_internal.user_relations(), snowflake_id_internal.table_stems(rel_name, (
            SELECT (SELECT attname FROM pg_attribute WHERE (attrelid, attnum) = (conrelid, conkey[1]))
            FROM pg_constraint WHERE conrelid = rel AND contype = 'p' AND cardinality(conkey) = 1))
        WHERE relkind IN ('r', 'p') AND (SELECT NOT relispartition FROM pg_class WHERE oid = rel)
    ),
    -- Each column's best stem. The longest is best, so that order_item_id means order_items rather than
    -- items, and then a table's whole name. A name that does not say ID must be such a whole name.
    best AS (
        SELECT DISTINCT ON (rel, num) *,
               (schema_name, stem, is_shortened) IN (SELECT schema_name, stem, is_shortened FROM by_table) AS is_local
        FROM by_column JOIN (SELECT DISTINCT stem, is_shortened FROM by_table) stems USING (stem)
        WHERE says_id OR NOT is_shortened ORDER BY rel, num, length(stem) DESC, is_shortened, is_local DESC
    )
    -- A table in the column's own schema hides those in others.
    SELECT t.rel, c.rel, num, label FROM best c JOIN by_table t USING (stem, is_shortened)
    WHERE t.rel IN (SELECT key_table FROM unnest(reach))
      AND (t.schema_name = c.schema_name OR NOT is_local) AND (says_id OR t.rel <> c.rel)
    UNION
    SELECT rel, rel, num, label FROM by_column WHERE stem = 'parent'
    -- Another column of that name has a foreign key to the table, as creator_id may have to users.
    UNION
    SELECT key_table, c.rel, c.num, c.label
    FROM columns c JOIN unnest(reach) r ON snowflake_id_internal.snake_case(r.label) = snowflake_id_internal.snake_case(c.label)
    WHERE snowflake_id_internal.snake_case(c.label) NOT IN ('id', 'parent_id', 'parent') AND NOT inherited
      AND EXISTS (SELECT FROM pg_constraint WHERE conrelid = r.rel AND contype = 'f' AND r.num = ANY (conkey))
$$;
COMMENT ON FUNCTION snowflake_id_internal.implied_references(snowflake_id_internal.reached_column[]) IS
    'the narrow columns without a foreign key whose names suggest a key''s table, each with that table';

CREATE FUNCTION snowflake_id_internal.polymorphic_references()
    RETURNS TABLE (rel regclass, label name, type_label name)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Each narrow column X_id, with a column beside it that says which table X is in. Rails calls that
    -- X_type, Django content_type_id, and audit tables often table_name.
    SELECT rel, label, type_label
    FROM snowflake_id_internal.unlinked_columns(),
    substring(snowflake_id_internal.snake_case(label) FROM '^(.+?)_?(?:id|pk|key)$') subject,
    LATERAL (
        SELECT attname FROM pg_attribute, snowflake_id_internal.snake_case(attname) other
        WHERE subject IS NOT NULL AND attrelid = rel AND attnum > 0 AND attnum <> num AND (
            regexp_replace(other, '_?(content_type|type|table|class|model|kind)(_id|_name)?$', '')
                IN (subject, substring(subject FROM '^(.+)_object$')) AND other <> subject
                AND other ~ '(type|table|class|model|kind)(_id|_name)?$'
            OR subject ~ '(^|_)(object|obj|row|record|entity|foreign)$'
                AND other ~ '(^|_)(content_?type|table|model)(_?id|_?name)?$')
        ORDER BY attnum LIMIT 1
    ) beside(type_label)
    -- A table's own primary key, such as item_id in items, refers to no other table.
    WHERE NOT is_primary_key AND NOT is_serial
$$;
COMMENT ON FUNCTION snowflake_id_internal.polymorphic_references() IS
    'the narrow columns that can hold the key of any table';

CREATE FUNCTION snowflake_id_internal.column_risks(reach snowflake_id_internal.reached_column[])
    RETURNS TABLE (key_table regclass, problem text, remedy text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    -- Columns that adoption widens, while the application's own type stays as it is.
    SELECT key_table, format('column %s.%I is narrower than bigint', rel, label),
           'make the application hold it in 64 bits before the column is widened'
    FROM unnest(reach) WHERE narrow AND NOT inherited

    -- The same columns on a subscriber.
    UNION ALL
    SELECT key_table, format('column %s.%I is in publication %I', rel, label, pubname),
           'widen the subscriber''s column to bigint first'
    FROM unnest(reach), snowflake_id_internal.publications_of(rel) pubname WHERE narrow AND NOT inherited

    UNION ALL
    SELECT key_table, format('column %s.%I is GENERATED ALWAYS, and will accept any key afterwards', rel, label),
           'check that no insert or update relies on that refusal'
    FROM unnest(reach) WHERE rel = key_table
      AND (SELECT attidentity = 'a' FROM pg_attribute WHERE (attrelid, attnum) = (rel::oid, num))

    -- Columns that adoption does not widen, because no foreign key leads from them to the key.
    UNION ALL
    SELECT referenced,
           format('column %s.%I has no foreign key, but seems to hold the key of %s and is too narrow',
                  rel, label, referenced),
           'widen it to bigint first'
    FROM snowflake_id_internal.implied_references(reach)
    WHERE (referenced IN (SELECT key_table FROM unnest(reach))) IS TRUE
      AND (referenced, rel, num) NOT IN (SELECT key_table, rel, num FROM unnest(reach))

    UNION ALL
    SELECT NULL, format('column %s.%I, beside %I, can hold the key of any table and is too narrow',
                        rel, label, type_label),
           'widen it to bigint first'
    FROM snowflake_id_internal.polymorphic_references()
$$;
COMMENT ON FUNCTION snowflake_id_internal.column_risks(snowflake_id_internal.reached_column[]) IS
    'the columns, here or elsewhere, that may be too narrow for the new IDs of some keys';
