
-- This folder finds the risks that the catalog shows. A risk does not stop adoption, but may break the application
-- afterwards. The entry points are column_risks and code_risks. Nothing that they call opens a table, so another
-- session's DDL cannot get in their way.
--
-- This file lists the columns whose values no foreign key explains, in the whole database. Such queries join large
-- sets whose sizes the planner cannot estimate, so they turn nested loops off to keep the time linear.

CREATE FUNCTION snowflake_id_internal.user_tables()
    RETURNS TABLE (rel regclass, schema_name name, rel_name name, relkind "char", is_partition boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT c.oid::regclass, nspname, relname, relkind, relispartition
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'f') AND relpersistence <> 't'
      AND nspname NOT IN ('pg_catalog', 'information_schema', 'snowflake_id_internal')
      AND c.oid NOT IN (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')
$$;
COMMENT ON FUNCTION snowflake_id_internal.user_tables IS
    'the tables that are not temporary, and belong neither to PostgreSQL nor to an extension';

CREATE FUNCTION snowflake_id_internal.types_over(base_types regtype[]) RETURNS SETOF oid
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH RECURSIVE types(typ) AS (
        SELECT unnest(base_types)::oid
        UNION
        SELECT oid FROM types JOIN pg_type ON typ = CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END
    )
    TABLE types
$$;
COMMENT ON FUNCTION snowflake_id_internal.types_over IS 'some types, and the domains and arrays over them';

CREATE FUNCTION snowflake_id_internal.explained_columns() RETURNS TABLE (rel oid, num smallint)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT conrelid, unnest(conkey) FROM pg_constraint WHERE contype = 'f'
    UNION ALL
    -- This is how CHECK (vote IN (-1, 0, 1)) is stored.
    SELECT conrelid, conkey[1] FROM pg_constraint
    WHERE cardinality(conkey) = 1
      AND starts_with(conbin::text, '{SCALARARRAYOPEXPR') AND strpos(conbin::text, ':useOr true') > 0
$$;
COMMENT ON FUNCTION snowflake_id_internal.explained_columns IS
    'the columns whose values come from a foreign key, or from a list in a check constraint';

CREATE TYPE snowflake_id_internal.unlinked_column AS (
    rel regclass, schema_name name, num smallint, label name,
    words text,  -- The column's name in snake case.
    is_integer boolean, is_serial boolean, is_primary_key boolean);
COMMENT ON TYPE snowflake_id_internal.unlinked_column IS 'a column that has no foreign key';
GRANT USAGE ON TYPE snowflake_id_internal.unlinked_column TO PUBLIC;

CREATE FUNCTION snowflake_id_internal.snake_case(label name) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN lower(translate(regexp_replace(label, '(?<=[a-z0-9])(?=[A-Z])', '_', 'g'), ' -', '__'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.snake_case IS 'a name such as CustomerId or "Customer ID" as customer_id';

CREATE FUNCTION snowflake_id_internal.unlinked_columns() RETURNS SETOF snowflake_id_internal.unlinked_column
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET enable_nestloop = off AS $$
    WITH serials AS (
        SELECT adrelid, adnum FROM pg_attrdef
        WHERE strpos(adbin::text, format(':funcid %s ', 'nextval(regclass)'::regprocedure::oid)) > 0
    ), primary_keys AS (
        SELECT conrelid, conkey[1] FROM pg_constraint WHERE contype = 'p' AND cardinality(conkey) = 1
    ), columns AS (
        SELECT *, atttypid IN (SELECT types_over('{int2, int4}')) AS is_integer
        FROM user_tables() JOIN pg_attribute ON attrelid = rel::oid
        WHERE attnum > 0 AND NOT attisdropped AND attinhcount = 0
          AND NOT EXISTS (SELECT FROM explained_columns() e WHERE (e.rel, e.num) = (attrelid, attnum))
    )
    SELECT rel, schema_name, attnum, attname, snake_case(attname), is_integer,
           attidentity <> '' OR (attrelid, attnum) IN (TABLE serials),
           (attrelid, attnum) IN (TABLE primary_keys)
    FROM columns
    -- An ID has up to 19 digits. A type modifier is the declared length or precision plus 4.
    WHERE is_integer
       OR atttypid = 'numeric'::regtype AND atttypmod > 0 AND (atttypmod - 4) >> 16 < 19
       OR atttypid IN ('varchar'::regtype, 'bpchar'::regtype) AND atttypmod - 4 BETWEEN 1 AND 18
       OR atttypid IN ('float4'::regtype, 'float8'::regtype)
$$;
COMMENT ON FUNCTION snowflake_id_internal.unlinked_columns IS
    'the columns that are too narrow for an ID, and have no foreign key';
