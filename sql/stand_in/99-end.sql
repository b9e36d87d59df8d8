
    SELECT objid INTO replaced
    FROM pg_depend JOIN pg_proc callee ON callee.oid = refobjid
    WHERE classid = 'pg_proc'::regclass AND refclassid = 'pg_proc'::regclass AND objid = ANY (users_functions)
      AND callee.pronamespace = 'snowflake_id_internal'::regnamespace;
    IF FOUND THEN
        RAISE duplicate_function USING
            MESSAGE = concat('function ', replaced, ' already exists, and is not the stand-in''s'),
            HINT = 'Nothing was changed. Rename or drop that function, and run this file again.';
    END IF;

    PERFORM set_config('search_path', callers_path, true);
END
$stand_in$;
