
    -- Some of our functions run with their owner's rights, so one role must own all that they call.
    SELECT role::regrole::text INTO other_owner
    FROM pg_namespace n, LATERAL (
        SELECT nspowner
        UNION ALL SELECT proowner FROM pg_proc WHERE pronamespace = n.oid
        UNION ALL SELECT relowner FROM pg_class WHERE relnamespace = n.oid
        UNION ALL SELECT typowner FROM pg_type WHERE typnamespace = n.oid
    ) owners (role)
    WHERE nspname = 'snowflake_id_internal' AND pg_get_userbyid(role) <> current_user;
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'schema snowflake_id_internal, or an object in it, belongs to another role: ' || other_owner,
            HINT = 'Run this file as the role that installed the stand-in, which must own all of it. '
                   'If no role did, rename the schema.';
    END IF;
