
    -- The database's own layout, and what a tool that changes every sequence does to it.

    -- A quick test that `packed`, as read from the sequence, can be used. If it fails, ask database_layout.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.is_intact(packed bigint) RETURNS boolean
        VOLATILE LANGUAGE sql
        RETURN snowflake_id_internal.is_readable(packed)
           AND snowflake_id_internal.value_of('snowflake_id_internal.moved_by') = 0;

    -- 'moved' if a tool has added one number to every sequence, which can be undone. 'overwritten' if the
    -- layout is lost, and so perhaps the worker ID. Otherwise NULL.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.damage() RETURNS text
        STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        -- Unlike pg_sequence_last_value, this also sees the number of ALTER SEQUENCE ... RESTART WITH.
        added bigint := (SELECT last_value FROM snowflake_id_internal.moved_by);
        packed bigint := pg_sequence_last_value('snowflake_id_internal.layout');
        presets bigint[] := ARRAY(SELECT preset.packed FROM snowflake_id_internal.presets() preset);
        -- The year 2001. No true horizon is earlier, and tools choose far lower numbers.
        lowest_horizon CONSTANT bigint := 1000000000000;
    BEGIN
        IF added = 0 THEN
            -- We write last_generated only after a layout. So if both are 0, a tool has set them.
            IF packed = 0 AND pg_sequence_last_value('snowflake_id_internal.last_generated') = 0
                OR packed <> 0 AND NOT snowflake_id_internal.is_readable(packed)
            THEN
                RETURN 'overwritten';
            END IF;
            RETURN NULL;
        END IF;
        IF packed - added = ANY (presets) THEN
            RETURN 'moved';
        END IF;
        -- Any other layout came with a dump from the extension, and so with a horizon.
        IF packed > added AND packed <> ALL (presets) AND snowflake_id_internal.is_readable(packed - added)
            AND pg_sequence_last_value('snowflake_id_internal.horizon') - added > lowest_horizon
        THEN
            RETURN 'moved';
        END IF;
        RETURN 'overwritten';
    END $$;

    CREATE OR REPLACE FUNCTION snowflake_id_internal.database_layout() RETURNS bigint
        STABLE STRICT PARALLEL SAFE SECURITY DEFINER LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        packed bigint := pg_sequence_last_value('snowflake_id_internal.layout');
    BEGIN
        IF snowflake_id_internal.is_intact(packed) THEN
            RETURN packed;
        END IF;
        CASE snowflake_id_internal.damage()
        WHEN 'moved' THEN
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'a tool has moved the sequences in schema snowflake_id_internal',
                HINT = 'Put them back as the database''s owner: SELECT snowflake_id_internal.configure()';
        WHEN 'overwritten' THEN
            -- The hint names no layout, since a wrong one would give IDs that look right.
            RAISE object_not_in_prerequisite_state USING
                MESSAGE = 'a tool has overwritten the sequences in schema snowflake_id_internal',
                DETAIL = 'The layout and the worker ID of this database are unreadable.',
                HINT = 'Give both as they were, as the database''s owner: '
                       'SELECT snowflake_id_internal.configure(layout => ''NAME'', worker_id => NUMBER)';
        ELSE
            -- Read it again, in case configure has just finished a repair.
            packed := snowflake_id_internal.value_of('snowflake_id_internal.layout');
            RETURN coalesce(nullif(packed, 0), snowflake_id_internal.named_layout('twitter'));
        END CASE;
    END $$;
