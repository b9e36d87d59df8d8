
    -- The state is in sequences, because a rollback does not undo setval.
    --
    -- This file can run while an earlier release's functions are generating IDs. So it takes no lock that
    -- they need, changes no stored form, and leaves their helpers in place for the calls that have begun.

    IF to_regnamespace('snowflake_id_internal') IS NULL THEN
        CREATE SCHEMA snowflake_id_internal;
        -- The extension has `layout` and `horizon` too, so a dump carries them in both directions. `layout`
        -- is the packed layout, or 0 for none. `horizon` is a Unix time in milliseconds that all IDs so far
        -- are before.
        CREATE SEQUENCE snowflake_id_internal.layout MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.horizon MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.worker_id MINVALUE 0;
        -- The last ID, as its Unix time in milliseconds << 16 | its sequence field.
        CREATE SEQUENCE snowflake_id_internal.last_generated MINVALUE 0;
    END IF;

    IF to_regclass('snowflake_id_internal.moved_by') IS NULL THEN
        -- This stays 0, unless a tool changes every sequence. If the tool added a number, this says what
        -- to take off again.
        CREATE SEQUENCE snowflake_id_internal.moved_by MINVALUE 0;
        PERFORM setval('snowflake_id_internal.moved_by', 0);
        -- A database that has generated IDs without choosing a worker ID has used 0.
        PERFORM setval('snowflake_id_internal.worker_id', 0)
        WHERE pg_sequence_last_value('snowflake_id_internal.worker_id') IS NULL
          AND pg_sequence_last_value('snowflake_id_internal.last_generated') IS NOT NULL;
    END IF;

    -- The part on feeds explains these.
    IF to_regclass('snowflake_id_internal.writers_xmax') IS NULL THEN
        CREATE SEQUENCE snowflake_id_internal.writers_xmax MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.configured_at MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.newer_sample MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.newer_sample_xid MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.older_sample MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.older_sample_xid MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.sampled_at MINVALUE 0;
        CREATE SEQUENCE snowflake_id_internal.sampled_xmin MINVALUE 0;
        -- An earlier release's functions do not raise writers_xmax, and run on until this has committed.
        PERFORM setval('snowflake_id_internal.writers_xmax', txid_current() + 1000000);
    END IF;

    -- A sequence's value, or 0 if it was never set.
    CREATE OR REPLACE FUNCTION snowflake_id_internal.value_of(seq regclass) RETURNS bigint
        VOLATILE LANGUAGE sql RETURN coalesce(pg_sequence_last_value(seq), 0);

    CREATE OR REPLACE FUNCTION snowflake_id_internal.clock_ms() RETURNS bigint
        VOLATILE LANGUAGE sql RETURN floor(date_part('epoch', clock_timestamp()) * 1000)::bigint;
