
-- Dropping the constraints that are in the way of widening, and adding them again.

-- A rewrite would rebuild a foreign key by itself, but would validate one with narrow columns in two tables twice.
-- The swap drops the narrow columns, and so all their foreign keys and checks.
CREATE FUNCTION snowflake_id_internal.constraints_to_recreate(
    columns snowflake_id_internal.key_column[], method snowflake_id_internal.widening)
    RETURNS oid[] STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY(
        SELECT oid FROM unnest(columns), foreign_keys(rel, num)
        WHERE narrow AND conparentid = 0
        GROUP BY oid HAVING method = 'swap' OR min(rel::oid) <> max(rel::oid)
        UNION
        SELECT checks_on(rel, ARRAY[num]) FROM unnest(columns) WHERE narrow AND method = 'swap')
$$;
COMMENT ON FUNCTION snowflake_id_internal.constraints_to_recreate IS
    'the constraints that adopt_ddl drops and adds again';

CREATE FUNCTION snowflake_id_internal.drop_constraints_ddl(constraints oid[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('ALTER TABLE %s %s', conrelid::regclass,
                  string_agg(format('DROP CONSTRAINT %I', conname), ', ' ORDER BY conname))
    FROM unnest(constraints) con JOIN pg_constraint ON oid = con
    GROUP BY conrelid ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_constraints_ddl IS
    'a statement for each table that drops some constraints';

-- The swap must not read a table, so it adds a constraint as NOT VALID. This start of its comment tells it from one
-- that the user never validated. It is stored in databases, so it must never change.
CREATE FUNCTION snowflake_id_internal.validation_mark() RETURNS text
    IMMUTABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT 'snowflake_id: to be validated. '
$$;
COMMENT ON FUNCTION snowflake_id_internal.validation_mark IS
    'how the comment of a constraint starts while the script has yet to validate it';

CREATE FUNCTION snowflake_id_internal.add_constraints_ddl(constraints oid[], method snowflake_id_internal.widening)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN QUERY
        SELECT format('ALTER TABLE %s %s', conrelid::regclass, string_agg(
                   format('ADD CONSTRAINT %I %s%s', conname, pg_get_constraintdef(con),
                          CASE WHEN method = 'swap' AND convalidated THEN ' NOT VALID' END),
                   ', ' ORDER BY con))
        FROM unnest(constraints) con JOIN pg_constraint ON oid = con
        GROUP BY conrelid ORDER BY 1;
    RETURN QUERY
        SELECT comment_ddl(format('CONSTRAINT %I ON %s', conname, conrelid::regclass),
                           concat(CASE WHEN method = 'swap' AND convalidated THEN validation_mark() END,
                                  obj_description(con, 'pg_constraint')))
        FROM unnest(constraints) con JOIN pg_constraint ON oid = con
        ORDER BY 1;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.add_constraints_ddl IS
    'the statements that add some constraints again, with their comments';
