$source$;
    public_names := ARRAY(
        SELECT hit[1] FROM regexp_matches(source, '^CREATE OR REPLACE [A-Z]+ @extschema@[.]([a-z_]+)', 'gn') hit);

    -- Each of our public functions names the internal schema. Any other function of such a name is the user's.
    SELECT oid INTO routine FROM pg_proc
    WHERE pronamespace = target_schema::regnamespace AND proname = ANY (public_names)
      AND (strpos(concat(prosrc, proconfig), 'snowflake_id_internal') = 0 OR pg_get_userbyid(proowner) <> current_user);
    IF FOUND THEN
        RAISE duplicate_function USING
            MESSAGE = concat('function ', routine, ' already exists, and is not the stand-in''s'),
            HINT = 'Nothing was changed. Rename or drop that function, and run this file again.';
    END IF;

    -- An earlier run's helpers may have other names and types, so they are dropped. Its public functions are
    -- replaced in place, since the user's views may depend on them.
    IF to_regproc('snowflake_id_internal.remove_tools') IS NOT NULL THEN
        PERFORM snowflake_id_internal.remove_tools(only_helpers => true);
    END IF;
    earlier_routines := ARRAY(SELECT oid FROM pg_proc WHERE pronamespace = 'snowflake_id_internal'::regnamespace);
    earlier_types := ARRAY(SELECT oid FROM pg_type WHERE typnamespace = 'snowflake_id_internal'::regnamespace);

    -- As under CREATE EXTENSION, a function may name one that comes after it.
    SET LOCAL check_function_bodies = off;
    EXECUTE replace(source, '@extschema@', target_schema);
    SELECT oid INTO routine FROM pg_proc
    WHERE pronamespace = 'snowflake_id_internal'::regnamespace AND prosrc = '' AND prosqlbody IS NULL;
    IF FOUND THEN
        RAISE internal_error USING MESSAGE = concat('the C function ', routine, ' has no replacement');
    END IF;

    -- This lists what was made by name, so that it also works after a dump and restore. It has no CASCADE, and
    -- so drops nothing of the user's.
    EXECUTE format('
        CREATE FUNCTION snowflake_id_internal.remove_tools(only_helpers boolean DEFAULT false) RETURNS void
            LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS %L', format($body$
        DECLARE
            routine regprocedure;
        BEGIN
            FOR routine IN
                SELECT oid FROM pg_proc
                WHERE NOT only_helpers AND proname = ANY (%L)
                  AND strpos(concat(prosrc, proconfig), 'snowflake_id_internal') > 0
                  AND proowner = (SELECT nspowner FROM pg_namespace WHERE nspname = 'snowflake_id_internal')
            LOOP
                EXECUTE concat('DROP ROUTINE ', routine);
            END LOOP;
            DROP ROUTINE snowflake_id_internal.remove_tools(boolean), %s;
            DROP TYPE %s;
        END $body$,
        public_names,
        (SELECT string_agg(oid::regprocedure::text, ', ' ORDER BY oid) FROM pg_proc
         WHERE pronamespace = 'snowflake_id_internal'::regnamespace AND oid <> ALL (earlier_routines)),
        (SELECT string_agg(oid::regtype::text, ', ' ORDER BY oid) FROM pg_type
         WHERE typnamespace = 'snowflake_id_internal'::regnamespace AND oid <> ALL (earlier_types) AND typelem = 0)));

    -- Whatever the default privileges say, everyone may call the functions. They run with their caller's rights.
    GRANT USAGE ON SCHEMA snowflake_id_internal TO PUBLIC;
    FOR routine IN
        SELECT oid FROM pg_proc
        WHERE pronamespace = 'snowflake_id_internal'::regnamespace AND oid <> ALL (earlier_routines)
           OR pronamespace = target_schema::regnamespace AND proname = ANY (public_names)
    LOOP
        EXECUTE concat('GRANT EXECUTE ON ROUTINE ', routine, ' TO PUBLIC');
    END LOOP;

    PERFORM set_config('check_function_bodies', checked_bodies, true);
    PERFORM set_config('search_path', callers_path, true);
END
$stand_in_tools$;
