
-- Adoption and partition maintenance also run on the stand-in: scripts/stand-in makes
-- stand_in_tools.sql from the parts whose numbers begin with 7 or 8. These functions tell that code what
-- is different there.

CREATE FUNCTION snowflake_id_internal.is_stand_in() RETURNS boolean
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT NOT EXISTS (SELECT FROM pg_extension WHERE extname = 'snowflake_id')
$$;
COMMENT ON FUNCTION snowflake_id_internal.is_stand_in() IS
    'whether this database has the stand-in instead of the extension';

-- The stand-in's functions belong to no extension. Each public one names the internal schema, in its body
-- or its search_path, which tells it from a user's function with a similar name.
CREATE FUNCTION snowflake_id_internal.stand_in_functions() RETURNS SETOF oid
    STABLE ROWS 200 LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT oid FROM pg_proc
    WHERE snowflake_id_internal.is_stand_in()
      AND (pronamespace = 'snowflake_id_internal'::regnamespace
           OR pronamespace = '@extschema@'::regnamespace
              AND starts_with(proname, 'snowflake_')
              AND strpos(concat(prosrc, proconfig), 'snowflake_id_internal') > 0)
$$;
COMMENT ON FUNCTION snowflake_id_internal.stand_in_functions() IS
    'on the stand-in, our own functions whose bodies are stored as text';

-- On the stand-in, query_as_owner cannot change the role. So it is not enough to have the owner's rights
-- there: the caller must be the owner. A caller who lacks even those rights is refused as on the extension.
CREATE FUNCTION snowflake_id_internal.owner_to_connect_as(tbl regclass) RETURNS regrole
    STABLE LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
    SELECT relowner::regrole
    FROM snowflake_id_internal.family(tbl) member
    JOIN pg_class ON pg_class.oid = member
    WHERE snowflake_id_internal.is_stand_in()
      AND relkind <> 'p'
      AND pg_get_userbyid(relowner) <> current_user
      AND pg_has_role(relowner, 'USAGE')
    ORDER BY member <> tbl, member
    LIMIT 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.owner_to_connect_as(regclass) IS
    'on the stand-in, the owner of a table or of one of its partitions or children, if that is not the caller';
