
-- Re-creating a policy as it was. PostgreSQL cannot change the type of a column that a policy reads. The policy is
-- dropped and created in one transaction, under its table's lock, so nobody sees the table without it.

CREATE FUNCTION snowflake_id_internal.drop_policies_ddl(policies oid[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('DROP POLICY %I ON %s', polname, polrelid::regclass)
    FROM unnest(policies) policy JOIN pg_policy ON oid = policy ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_policies_ddl IS 'the statements that drop some policies';

CREATE FUNCTION snowflake_id_internal.policy_ddl(policy oid) RETURNS SETOF text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    p pg_policy := (SELECT it FROM pg_policy it WHERE oid = policy);
    title text := format('POLICY %I ON %s', p.polname, p.polrelid::regclass);
    command text := CASE p.polcmd
        WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE' WHEN 'd' THEN 'DELETE' ELSE 'ALL' END;
BEGIN
    RETURN NEXT concat_ws(' ', 'CREATE', title,
        CASE WHEN NOT p.polpermissive THEN 'AS RESTRICTIVE' END,
        'FOR', command,
        'TO', array_to_string(ARRAY(SELECT role_name(unnest(p.polroles))), ', '),
        'USING (' || pg_get_expr(p.polqual, p.polrelid) || ')',
        'WITH CHECK (' || pg_get_expr(p.polwithcheck, p.polrelid) || ')');
    RETURN QUERY SELECT comment_ddl(title, obj_description(policy, 'pg_policy'));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.policy_ddl IS 'the statements that re-create a policy, with its comment';
