
-- All the code that goes by position, or may. `columns` is those that will hold new IDs; the narrow ones will move.

CREATE FUNCTION snowflake_id_internal.position_findings(columns snowflake_id_internal.key_column[])
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET jit = off AS $$
DECLARE
    rels regclass[] := ARRAY(SELECT DISTINCT rel FROM unnest(columns) WHERE narrow);
BEGIN
    RETURN QUERY SELECT * FROM function_position_findings(rels);
    RETURN QUERY SELECT * FROM column_alias_findings(columns);
    RETURN QUERY SELECT * FROM whole_row_findings(rels);
    RETURN QUERY SELECT * FROM row_holder_findings(rels);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.position_findings IS
    'the obstacles and risks of moving some columns to the end of their tables';
