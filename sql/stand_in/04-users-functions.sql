
    -- Replace functions only in a schema where an earlier run put them. Elsewhere they would be the user's.
    IF EXISTS (SELECT FROM pg_depend WHERE objid = to_regprocedure(target_schema || '.snowflake_next()')
               AND refobjid = to_regproc('snowflake_id_internal.next_id'))
    THEN
        create_function := 'CREATE OR REPLACE FUNCTION ';
    END IF;
    -- Each of our public functions depends on an internal one. The end of this file checks that a
    -- function which is new in this release has not replaced one of the user's.
    users_functions := ARRAY(
        SELECT oid FROM pg_proc
        WHERE pronamespace = target_schema::regnamespace AND starts_with(proname, 'snowflake_')
        EXCEPT
        SELECT objid FROM pg_depend JOIN pg_proc callee ON callee.oid = refobjid
        WHERE classid = 'pg_proc'::regclass AND refclassid = 'pg_proc'::regclass
          AND callee.pronamespace = to_regnamespace('snowflake_id_internal'));
