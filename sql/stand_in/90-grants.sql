
    -- Whatever the default privileges say, everyone may call the functions, and only the owner may set
    -- the sequences or create anything beside them.
    FOR grantee IN
        SELECT DISTINCT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
        FROM pg_namespace n JOIN pg_class ON relnamespace = n.oid, aclexplode(relacl || nspacl) AS acl
        WHERE nspname = 'snowflake_id_internal' AND acl.grantee <> relowner
    LOOP
        EXECUTE concat('REVOKE CREATE ON SCHEMA snowflake_id_internal FROM ', grantee, ' CASCADE');
        EXECUTE concat('REVOKE ALL ON ALL SEQUENCES IN SCHEMA snowflake_id_internal FROM ', grantee, ' CASCADE');
    END LOOP;
    GRANT USAGE ON SCHEMA snowflake_id_internal TO PUBLIC;
    GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_id_internal TO PUBLIC;
    GRANT SELECT ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO PUBLIC;
    GRANT UPDATE ON ALL SEQUENCES IN SCHEMA snowflake_id_internal TO pg_database_owner;
