    -- Public IDs. docs/internals/formats.md describes them.

    -- pgcrypto's function of this name. Only a superuser can create a function in C, so no other role
    -- can pass off one of its own, and be handed the key.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.pgcrypto_function(wanted name) RETURNS regproc
        STABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        found_function oid;
    BEGIN
        SELECT p.oid INTO found_function FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE proname = wanted AND lanname = 'c' AND prosrc = concat('pg_', wanted);
        IF NOT FOUND THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'the stand-in needs the extension pgcrypto for public IDs',
                HINT = 'Run as the database''s owner: CREATE EXTENSION pgcrypto';
        END IF;
        RETURN found_function;
    END $$;

    -- Encrypts or decrypts one block with the database's key. The key goes from its table straight into
    -- pgcrypto. If it were a variable or a parameter, a plan or the log could show it.
    --
    -- Any query on the table can run code that its owner wrote, if only the expression of an index. So
    -- this reads the table only as a role whose rights the owners of the table and of its schema have too.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.apply_public_id_key(operation name, block bytea) RETURNS bytea
        STABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        cipher CONSTANT regproc := snowflake_id_internal.pgcrypto_function(operation);
        key_table record;
        result bytea;
        row_count bigint := 0;
    BEGIN
        SELECT relowner::regrole AS owner,
               pg_has_role(relowner, current_user, 'USAGE') AND pg_has_role(nspowner, current_user, 'USAGE')
                   AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT') AS may_read,
               relkind = 'r' AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'key'
                                                                    AND atttypid = 'bytea'::regtype) AS has_key_column
        INTO key_table
        FROM pg_namespace n JOIN pg_class c ON relnamespace = n.oid
        WHERE nspname = 'snowflake_id_keys' AND relname = 'public_id';

        IF NOT key_table.may_read THEN
            RAISE insufficient_privilege USING
                MESSAGE = concat('cannot read the key for public IDs as role ', current_user),
                DETAIL = concat('Table snowflake_id_keys.public_id belongs to role ', key_table.owner, '.'),
                HINT = 'Give the table, its schema, and the functions snowflake_public_id and '
                       'snowflake_from_public_id to one role, as REASSIGN OWNED does.';
        ELSIF key_table.has_key_column THEN
            EXECUTE concat('SELECT CASE WHEN octet_length(key) IN (16, 32) THEN ',
                           cipher, '($1, key, ''aes-ecb/pad:none''::text) END FROM ONLY snowflake_id_keys.public_id')
            INTO result USING block;
            GET DIAGNOSTICS row_count = ROW_COUNT;
        END IF;

        IF row_count = 0 AND key_table.has_key_column IS NOT FALSE THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'this database has no key for public IDs',
                HINT = 'If it had one, restore the table snowflake_id_keys.public_id. '
                       'Otherwise run as the database''s owner: SELECT snowflake_create_public_id_key()';
        ELSIF row_count > 1 OR result IS NULL THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'cannot read the key for public IDs from snowflake_id_keys.public_id',
                DETAIL = 'It must be an ordinary table, with one row, and 16 or 32 bytes in the bytea column "key".',
                HINT = 'Undo the change to the table, or restore it from a backup.';
        END IF;
        RETURN result;
    END $$;

    -- Checks a prefix, and returns the second half of its blocks.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.prefix_tag(prefix text) RETURNS bytea
        IMMUTABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    BEGIN
        IF octet_length(prefix) > 63 OR prefix COLLATE "C" !~ '^[a-z]([a-z_]*[a-z])*$' THEN
            RAISE invalid_parameter_value USING
                MESSAGE = CASE WHEN octet_length(prefix) > 63
                               THEN concat('prefix of ', octet_length(prefix), ' bytes is too long')
                               ELSE concat('invalid prefix "', prefix, '"') END,
                HINT = 'A prefix has 1 to 63 lower-case ASCII letters and underscores, with a letter at each end.';
        END IF;
        RETURN substr(sha256(convert_to(prefix, 'UTF8')), 1, 8);
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.to_public_id(bigint, text) RETURNS text
        STABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        id ALIAS FOR $1;
        prefix ALIAS FOR $2;
        block CONSTANT bytea := int8send(id) || snowflake_id_internal.prefix_tag(prefix);
        encrypted CONSTANT bytea := snowflake_id_internal.apply_public_id_key('encrypt', block);
        bits CONSTANT bit(130) := B'00' || concat('x', encode(encrypted, 'hex'))::bit(128);
        result text := concat(prefix, '_');
    BEGIN
        FOR place IN 1..130 BY 5 LOOP
            result := result || substr('0123456789abcdefghjkmnpqrstvwxyz', substring(bits, place, 5)::integer + 1, 1);
        END LOOP;
        RETURN result;
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.from_public_id(text, text) RETURNS bigint
        STABLE STRICT PARALLEL SAFE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        typed ALIAS FOR $1;
        prefix ALIAS FOR $2;
        tag CONSTANT bytea := snowflake_id_internal.prefix_tag(prefix);
        space CONSTANT text := CASE getdatabaseencoding()
            WHEN 'UTF8' THEN E'[\\t-\\r \\u0085\\u00a0\\u1680\\u2000-\\u200a\\u2028\\u2029\\u202f\\u205f\\u3000]*'
            ELSE E'[\\t-\\r ]*' END;
        digits text;
        bits varbit := B'';
        block bytea;
    BEGIN
        IF octet_length(typed) <= 1024 THEN
            digits := substring(lower(typed COLLATE "C"),
                                concat('^', space, prefix, '_([0-7][0-9a-hjkmnp-tv-z]{25})', space, '$'));
        END IF;
        -- Any other text is read as zeros, so that it too raises the error for a missing key.
        FOR place IN 1..26 LOOP
            bits := bits || coalesce(
                strpos('0123456789abcdefghjkmnpqrstvwxyz', substr(digits COLLATE "C", place, 1)) - 1, 0)::bit(5);
        END LOOP;
        -- The binary form of a bit string starts with four bytes for its length.
        block := snowflake_id_internal.apply_public_id_key('decrypt', substr(varbit_send(substring(bits, 3)), 5));
        IF digits IS NULL OR substr(block, 9) <> tag THEN
            RETURN NULL;
        END IF;
        RETURN concat('x', encode(substr(block, 1, 8), 'hex'))::bit(64)::bigint;
    END $$;

    -- The two functions that convert run with their owner's rights, and the key belongs to the database's
    -- owner. So if a more powerful role has installed them, such as a superuser, this hands them over.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.hand_over_public_ids() RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        database_owner CONSTANT regrole := (SELECT datdba FROM pg_database WHERE datname = current_database());
        converter regprocedure;
    BEGIN
        FOR converter IN
            SELECT p.oid FROM pg_proc p JOIN pg_namespace ON nspowner = proowner AND nspname = 'snowflake_id_internal'
            WHERE proname IN ('snowflake_public_id', 'snowflake_from_public_id') AND prosecdef
              AND proowner <> database_owner AND pg_has_role(proowner, database_owner, 'USAGE')
              -- An earlier owner of the database may still have the key.
              AND NOT EXISTS (SELECT FROM pg_namespace
                              WHERE nspname = 'snowflake_id_keys' AND nspowner <> database_owner)
        LOOP
            EXECUTE concat('ALTER FUNCTION ', converter, ' OWNER TO ', database_owner);
        END LOOP;
    EXCEPTION WHEN insufficient_privilege THEN
        -- Only public IDs depend on this, and apply_public_id_key says what is missing.
    END $$;

    -- Their parameters have no names, because PostgREST would otherwise offer them as endpoints.
    FOR api IN
        SELECT concat(target_schema, '.', name, arguments) AS head, result, body
        FROM (VALUES ('snowflake_public_id', '(bigint, text)', 'text', 'to_public_id'),
                     ('snowflake_from_public_id', '(text, text)', 'bigint', 'from_public_id'))
            AS functions (name, arguments, result, body)
    LOOP
        EXECUTE concat(create_function, api.head, ' RETURNS ', api.result,
                       ' STABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE sql',
                       ' SET search_path = pg_catalog, pg_temp RETURN snowflake_id_internal.', api.body, '($1, $2)');
        EXECUTE concat('GRANT EXECUTE ON FUNCTION ', api.head, ' TO PUBLIC');
    END LOOP;
    PERFORM snowflake_id_internal.hand_over_public_ids();

    -- These steps are not in a SQL function, whose parameters auto_explain would log.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.set_up_public_ids(given_key bytea) RETURNS void
        VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
    BEGIN
        PERFORM snowflake_id_internal.pgcrypto_function('encrypt');
        PERFORM snowflake_id_internal.create_public_id_key(given_key);
        -- A dump that was restored without its owners needs this again.
        PERFORM snowflake_id_internal.hand_over_public_ids();
    END $$;

    EXECUTE concat(create_function, target_schema, '.snowflake_create_public_id_key(key bytea DEFAULT NULL)',
                   ' RETURNS void VOLATILE LANGUAGE sql RETURN snowflake_id_internal.set_up_public_ids(key)');
    EXECUTE concat('GRANT EXECUTE ON FUNCTION ', target_schema, '.snowflake_create_public_id_key(bytea) TO PUBLIC');

