-- Stores the key of public IDs. The extension and the stand-in both have this very text.
--
-- The key's schema belongs to neither of them, so that it is dumped, and outlives both. The function
-- runs with its caller's rights. It gets only generic plans, because others would have the key in them.

CREATE OR REPLACE FUNCTION snowflake_id_internal.create_public_id_key(given_key bytea) RETURNS void
    VOLATILE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
    SET plan_cache_mode = force_generic_plan SET row_security = off SET quote_all_identifiers = off AS $$
DECLARE
    database_owner CONSTANT regrole := (SELECT datdba FROM pg_database WHERE datname = current_database());
    other_owner regrole;
    key_table pg_class;
    would_lend_rights boolean;
    is_same_key boolean;
    grantee text;
BEGIN
    IF NOT pg_has_role(database_owner, 'USAGE') THEN
        RAISE insufficient_privilege USING
            MESSAGE = 'only the database''s owner or a superuser can create the key for public IDs',
            HINT = concat('Run it as role ', database_owner, '.');
    END IF;
    IF octet_length(given_key) NOT IN (16, 32) THEN
        RAISE invalid_parameter_value USING
            MESSAGE = concat('key has ', octet_length(given_key), ' bytes, and must have 16 or 32'),
            HINT = E'A key written in hexadecimal needs a leading \\x, or decode(key, ''hex'').';
    END IF;

    IF to_regnamespace('snowflake_id_keys') IS NULL THEN
        BEGIN
            EXECUTE concat('CREATE SCHEMA snowflake_id_keys AUTHORIZATION ', database_owner);
        EXCEPTION WHEN unique_violation OR duplicate_schema THEN
            -- Another session was creating it at the same time, and has now committed.
        END;
    END IF;

    -- Whoever owns the schema can choose the key. A role that may call this function can do so anyway.
    SELECT role INTO other_owner
    FROM pg_namespace n, LATERAL (
        SELECT nspowner
        UNION ALL SELECT relowner FROM pg_class WHERE relnamespace = n.oid AND relname = 'public_id'
    ) owners (role)
    WHERE nspname = 'snowflake_id_keys'
      AND NOT (pg_has_role(role, database_owner, 'USAGE') AND pg_has_role(role, 'USAGE'));
    IF FOUND THEN
        RAISE insufficient_privilege USING
            MESSAGE = concat('schema snowflake_id_keys, or its table, belongs to another role: ', other_owner),
            HINT = concat('If it holds this database''s key, give the schema and the table to role ', database_owner,
                          ', as REASSIGN OWNED does. Otherwise rename the schema.');
    END IF;

    IF to_regclass('snowflake_id_keys.public_id') IS NULL THEN
        BEGIN
            -- The primary key is not the key, which the error for a second row would then show.
            CREATE TABLE snowflake_id_keys.public_id (
                key bytea NOT NULL CHECK (octet_length(key) IN (16, 32)),
                only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row));
            COMMENT ON TABLE snowflake_id_keys.public_id IS
                'the secret key of snowflake_public_id(); without it, no public ID can be read';
        EXCEPTION WHEN unique_violation OR duplicate_table THEN
            -- As above.
        END;
    END IF;
    -- The lock keeps out a second caller, and any change to the table's definition. Readers go on.
    SELECT * INTO key_table FROM pg_class WHERE oid = to_regclass('snowflake_id_keys.public_id');
    IF key_table.relkind = 'r' THEN
        LOCK TABLE ONLY snowflake_id_keys.public_id IN SHARE ROW EXCLUSIVE MODE;
        SELECT * INTO key_table FROM pg_class WHERE oid = to_regclass('snowflake_id_keys.public_id');
    END IF;
    IF NOT FOUND THEN
        RAISE serialization_failure USING MESSAGE = 'another transaction has just created the key for public IDs';
    ELSIF key_table.relkind <> 'r' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'snowflake_id_keys.public_id is not an ordinary table',
            HINT = 'Put the key''s table back, or restore it from a backup.';
    END IF;

    -- The statements below would run whatever code the owner has added to the table. That must not
    -- happen with the rights of a more powerful caller. An old snapshot would not show all such code.
    would_lend_rights := NOT pg_has_role(key_table.relowner, current_user, 'USAGE');
    IF would_lend_rights AND current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'cannot check table snowflake_id_keys.public_id of another role at this isolation level',
            HINT = concat('Call the function under READ COMMITTED, or as role ', key_table.relowner::regrole, '.');
    ELSIF would_lend_rights AND EXISTS (
        SELECT FROM pg_trigger WHERE tgrelid = key_table.oid AND NOT tgisinternal
        UNION ALL SELECT FROM pg_rewrite WHERE ev_class = key_table.oid
        UNION ALL SELECT FROM pg_statistic_ext WHERE stxrelid = key_table.oid
        UNION ALL SELECT FROM pg_inherits WHERE inhrelid = key_table.oid
        UNION ALL SELECT FROM pg_index WHERE indrelid = key_table.oid AND num_nonnulls(indexprs, indpred) > 0
        UNION ALL SELECT FROM pg_constraint WHERE conrelid = key_table.oid
            AND pg_get_expr(conbin, conrelid) NOT IN ('(octet_length(key) = ANY (ARRAY[16, 32]))', 'only_row')
        UNION ALL SELECT FROM pg_attribute WHERE attrelid = key_table.oid AND attnum > 0 AND NOT attisdropped
            AND concat(attname, ' ', atttypid::regtype, attgenerated) NOT IN ('key bytea', 'only_row boolean'))
    THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'table snowflake_id_keys.public_id has been changed, and may run its owner''s code',
            HINT = concat('Call the function as role ', key_table.relowner::regrole, ', in its own connection.');
    END IF;

    SELECT key = given_key INTO is_same_key FROM ONLY snowflake_id_keys.public_id;
    IF NOT is_same_key THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'this database already has another key for public IDs',
            DETAIL = 'Replacing it would break every public ID that has been given out.',
            HINT = 'If none has been, first run: DELETE FROM snowflake_id_keys.public_id';
    ELSIF FOUND THEN
        RETURN;
    END IF;

    EXECUTE concat('ALTER SCHEMA snowflake_id_keys OWNER TO ', database_owner);
    IF key_table.relowner <> database_owner THEN
        EXECUTE concat('ALTER TABLE snowflake_id_keys.public_id OWNER TO ', database_owner);
    END IF;
    -- Default privileges have applied to the new table, or to the one that a dump has left empty.
    EXECUTE concat('GRANT ALL ON snowflake_id_keys.public_id TO ', database_owner);
    FOR grantee IN
        SELECT DISTINCT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
        FROM (SELECT nspacl FROM pg_namespace WHERE oid = key_table.relnamespace
              UNION ALL SELECT relacl FROM pg_class WHERE oid = key_table.oid
              UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = key_table.oid) lists (privileges),
             aclexplode(privileges) AS acl
        WHERE acl.grantee <> database_owner
    LOOP
        EXECUTE concat('REVOKE ALL ON SCHEMA snowflake_id_keys FROM ', grantee, ' CASCADE');
        EXECUTE concat('REVOKE ALL ON snowflake_id_keys.public_id FROM ', grantee, ' CASCADE');
    END LOOP;

    -- The first four bytes of a random UUID come unchanged from PostgreSQL's strong source. Under
    -- REPEATABLE READ, ON CONFLICT turns a key that we cannot see into a serialization failure.
    INSERT INTO snowflake_id_keys.public_id (key, only_row)
    SELECT coalesce(given_key, string_agg(substr(uuid_send(gen_random_uuid()), 1, 4), '')), true
    FROM generate_series(1, 8)
    ON CONFLICT DO NOTHING;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.create_public_id_key(bytea) IS 'the work of snowflake_create_public_id_key()';

