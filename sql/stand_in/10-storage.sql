
    IF to_regnamespace('snowflake_id_internal') IS NULL THEN
        CREATE SCHEMA snowflake_id_internal;
        -- The state is in sequences, because a rollback does not undo setval. The extension has `layout`
        -- and `horizon` too, so a dump carries them in both directions. `layout` is the packed layout, or
        -- 0 for none. `horizon` is a Unix time in milliseconds that all IDs so far are before.
        CREATE SEQUENCE snowflake_id_internal.layout MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.horizon MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.worker_id MINVALUE 0;
        -- The last ID, as its Unix time in milliseconds << 16 | its sequence field.
        CREATE SEQUENCE snowflake_id_internal.last_generated MINVALUE 0;
        CREATE TYPE snowflake_id_internal.unpacked_layout AS (
            packed bigint, epoch_ms bigint, tick_ms bigint,
            time_shift integer, worker_shift integer, sequence_shift integer,
            max_worker bigint, max_sequence bigint, max_id bigint);
    END IF;
    IF to_regclass('snowflake_id_internal.moved_by') IS NULL THEN
        -- This stays 0, unless a tool adds a number to every sequence. It then says what to take off again.
        CREATE SEQUENCE snowflake_id_internal.moved_by MINVALUE 0;
        PERFORM setval('snowflake_id_internal.moved_by', 0);
        -- Lower keys have no time. This is NULL in a layout that an argument names.
        ALTER TYPE snowflake_id_internal.unpacked_layout ADD ATTRIBUTE first_large_key bigint;
        -- A database that has generated IDs without choosing a worker ID has used 0.
        PERFORM setval('snowflake_id_internal.worker_id', 0)
        WHERE pg_sequence_last_value('snowflake_id_internal.worker_id') IS NULL
          AND pg_sequence_last_value('snowflake_id_internal.last_generated') IS NOT NULL;
    END IF;
