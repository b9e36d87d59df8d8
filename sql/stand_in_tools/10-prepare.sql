
    -- Find the stand-in's public functions, through one that a release without tools does not have.
    SELECT pronamespace::regnamespace::text INTO target_schema
    FROM pg_proc
    JOIN pg_namespace ON pg_namespace.oid = pronamespace
    JOIN pg_depend ON classid = 'pg_proc'::regclass AND objid = pg_proc.oid
    WHERE proname = 'snowflake_settled' AND pg_get_userbyid(proowner) = current_user
      AND refobjid = to_regproc('snowflake_id_internal.settled_id')
    ORDER BY array_position(callers_schemas, nspname), pg_proc.oid
    LIMIT 1;
    IF NOT FOUND THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'the stand-in is missing from this database, or is older than its tools',
            HINT = 'Run stand_in.sql of this release first.';
    END IF;
    -- The schema's name also goes into strings. CREATE EXTENSION has the same limit.
    IF target_schema ~ E'[$''\\\\]|""' THEN
        RAISE invalid_name USING
            MESSAGE = concat('cannot put the tools into schema ', target_schema),
            DETAIL = 'Its name has a quote, a dollar sign or a backslash.';
    END IF;

    source := $source$
