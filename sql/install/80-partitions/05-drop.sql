
-- Drops the partitions that have expired.

CREATE FUNCTION snowflake_id_internal.kept_since(keep interval) RETURNS timestamptz
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    -- No layout starts this long ago, and a timestamp cannot go back much further.
    forever CONSTANT interval := '5000 years';
BEGIN
    IF keep IS NULL OR keep >= forever THEN
        RETURN '-infinity';
    -- The sign of an interval such as '1 month -30 days' depends on the date that it is applied to.
    ELSIF keep <= -forever OR now() - keep > now() THEN
        RAISE invalid_parameter_value USING MESSAGE = 'keep cannot be negative';
    ELSIF keep < interval '1 day' AND mod(extract(epoch FROM keep), 3600) <> 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('keep is %s, which is under a day and not a whole number of hours', keep),
            HINT = 'A number without a unit counts seconds. Write the unit, as in ''90 days''.';
    END IF;
    RETURN now() - keep;
-- A short interval can consist of huge parts with opposite signs.
EXCEPTION WHEN datetime_field_overflow THEN
    RAISE invalid_parameter_value USING MESSAGE = format('keep is out of range: %s', keep),
        HINT = 'Write it in one unit, such as days.';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.kept_since(interval) IS
    'now() - keep, or -infinity to keep everything; an error if keep seems mistyped';

-- If a foreign key references the table, a partition must be detached before it can be dropped. DETACH
-- checks that no row refers to the partition, but with an ordinary query of the caller. A policy would
-- hide rows from that query. With row_security off, it fails instead.
CREATE FUNCTION snowflake_id_internal.execute_unfiltered(statement text) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET row_security = off AS $$
BEGIN
    EXECUTE statement;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.execute_unfiltered(text) IS
    'run a statement as the caller, and fail if row-level security would hide a row from it';

CREATE FUNCTION snowflake_id_internal.detach_partition_ddl(tbl regclass, part regclass) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    referencing oid[] := ARRAY(SELECT conrelid FROM pg_constraint WHERE confrelid = tbl);
    detach text := format('ALTER TABLE %s DETACH PARTITION %s', tbl, part);
BEGIN
    IF referencing = '{}' THEN
        RETURN NULL;
    END IF;
    -- The result of a dry run must be safe to run by hand, without execute_unfiltered.
    IF EXISTS (SELECT FROM pg_class WHERE oid = ANY (referencing || part::oid) AND relrowsecurity) THEN
        RETURN 'DO ' || quote_literal(format('BEGIN SET LOCAL row_security = off; %s; END', detach));
    END IF;
    RETURN detach;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.detach_partition_ddl(regclass, regclass) IS
    'the statement that detaches a partition unless a row refers to it, or NULL if no foreign key needs that';

CREATE FUNCTION snowflake_id_internal.expired_partitions(tbl regclass, expired_below numeric)
    RETURNS TABLE (part text, detach_ddl text, drop_ddl text)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT rel::text,
           detach_partition_ddl(tbl, rel),
           format('DROP %sTABLE %s', CASE WHEN is_foreign THEN 'FOREIGN ' END, rel)
    FROM partitions(tbl)
    WHERE upper(ids) <= expired_below AND NOT detaching
      -- Keys from before a migration lie in the layout's first day, whatever their age. So a partition
      -- that reaches into that day, or starts at MINVALUE, is never dropped.
      AND lower(ids) >= (SELECT id_from(@extschema@.snowflake_time(0::bigint) + interval '24 hours'))
    ORDER BY ids
$$;
COMMENT ON FUNCTION snowflake_id_internal.expired_partitions(regclass, numeric) IS
    'the partitions whose IDs lie below a number, oldest first, each with the statements that drop it';

CREATE FUNCTION snowflake_id_internal.warn_of_kept_partition(
    tbl regclass, part text, error_code text, error_message text, error_detail text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    warning text := format('could not drop the expired partition %s: %s', part, error_message);
    filtered_tables text := (
        SELECT string_agg(DISTINCT conrelid::regclass::text, ', ')
        FROM pg_constraint WHERE confrelid = tbl AND row_security_active(conrelid));
BEGIN
    IF error_code = '42501' AND filtered_tables IS NOT NULL THEN
        RAISE WARNING USING ERRCODE = error_code, MESSAGE = warning,
            DETAIL = format('Row-level security may hide rows of %s that refer to it.', filtered_tables),
            HINT = 'Call this as a role with BYPASSRLS. Or have the rights of that table''s owner, and in one '
                   'transaction give it NO FORCE ROW LEVEL SECURITY, call this, and force it again.';
    ELSE
        RAISE WARNING USING ERRCODE = error_code, MESSAGE = warning,
            DETAIL = coalesce(nullif(error_detail, ''), 'The next call tries again.');
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.warn_of_kept_partition(regclass, text, text, text, text) IS
    'turn the error that kept an expired partition from being dropped into a warning';

-- A failure here must not undo the creation of new partitions, or inserts would soon stop.
CREATE FUNCTION snowflake_id_internal.drop_expired_partitions(tbl regclass, expired_below numeric, dry_run boolean)
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    expired record;
    error_detail text;
BEGIN
    FOR expired IN SELECT * FROM expired_partitions(tbl, expired_below) LOOP
        BEGIN
            IF NOT dry_run THEN
                IF expired.detach_ddl IS NOT NULL THEN
                    PERFORM execute_unfiltered(expired.detach_ddl);
                END IF;
                EXECUTE expired.drop_ddl;
            END IF;
            RETURN QUERY SELECT unnest(array_remove(ARRAY[expired.detach_ddl, expired.drop_ddl], NULL)) || ';';
        EXCEPTION WHEN OTHERS THEN
            GET STACKED DIAGNOSTICS error_detail = PG_EXCEPTION_DETAIL;
            PERFORM warn_of_kept_partition(tbl, expired.part, SQLSTATE, SQLERRM, error_detail);
            EXIT WHEN is_lock_failure(SQLSTATE);
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_expired_partitions(regclass, numeric, boolean) IS
    'drop the partitions whose IDs lie below a number, warn of each that has to stay, and return the DDL';
