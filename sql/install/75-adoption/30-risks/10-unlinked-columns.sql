
-- This folder finds the risks that the catalog shows. A risk does not stop adoption, but may break the application
-- afterwards. The entry points are column_risks and code_risks. Only the trials that they borrow from
-- 40-trials open a table, so another session's DDL cannot get in the way of the rest.
--
-- This file lists the columns whose values no foreign key explains, in the whole database. Such queries join large
-- sets whose sizes the planner cannot estimate, so they turn nested loops off to keep the time linear.

CREATE FUNCTION snowflake_id_internal.is_attempts_name(label name) RETURNS boolean
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN starts_with(label, 'zz_snowflake_') OR starts_with(label, '~snowflake_');
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_attempts_name IS
    'whether an object belongs to an unfinished online adoption, and so is no risk';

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
    narrow boolean, is_integer boolean, is_serial boolean, is_primary_key boolean);
COMMENT ON TYPE snowflake_id_internal.unlinked_column IS 'a column that can hold a number, and has no foreign key';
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
    ), bigints(typ) AS (
        SELECT 'int8'::regtype
        UNION ALL
        SELECT castsource FROM pg_cast WHERE casttarget = 'int8'::regtype AND castmethod = 'b'
    ), columns AS MATERIALIZED (
        SELECT rel, schema_name, attnum, attname, atttypid, attidentity,
               atttypid IN (SELECT types_over('{int2, int4}')) AS is_narrow_integer,
               atttypid IN (SELECT types_over(ARRAY(TABLE bigints))) AS is_wide_integer,
               -- An ID has up to 19 digits. A type modifier is 4 more than the declared length, or than the precision
               -- in the upper 16 bits and the scale in the lower.
               CASE WHEN atttypid = 'numeric'::regtype
                        THEN atttypmod > 0 AND ((atttypmod - 4) >> 16) - ((atttypmod - 4) & 65535) < 19
                    WHEN atttypid IN ('varchar'::regtype, 'bpchar'::regtype) THEN atttypmod - 4 BETWEEN 1 AND 18
                    ELSE atttypid IN ('float4'::regtype, 'float8'::regtype) END AS is_otherwise_narrow
        FROM user_tables() JOIN pg_attribute ON attrelid = rel::oid
        WHERE attnum > 0 AND NOT attisdropped AND attinhcount = 0
          AND NOT EXISTS (SELECT FROM explained_columns() e WHERE (e.rel, e.num) = (attrelid, attnum))
    )
    SELECT rel, schema_name, attnum, attname, snake_case(attname),
           is_narrow_integer OR is_otherwise_narrow,
           is_narrow_integer OR is_wide_integer,
           attidentity <> '' OR (rel::oid, attnum) IN (TABLE serials),
           (rel::oid, attnum) IN (TABLE primary_keys)
    FROM columns
    WHERE (is_narrow_integer OR is_otherwise_narrow OR is_wide_integer OR atttypid = 'numeric'::regtype)
      AND NOT is_attempts_name(attname)
$$;
COMMENT ON FUNCTION snowflake_id_internal.unlinked_columns IS
    'the columns without a foreign key that hold numbers, or strings that are too short for an ID';
