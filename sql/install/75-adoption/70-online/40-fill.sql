
-- The copying, which fills the twins in the rows that were there before the trigger.

-- A procedure with a SET clause cannot commit, so this one sets its search_path in each transaction.
CREATE PROCEDURE snowflake_id_internal.fill_twins(tbl regclass) LANGUAGE plpgsql AS $$
DECLARE
    page bigint := 0; pages bigint; batch_rows bigint := 100; unfilled bigint; unfilled_before bigint;
    began_at pg_catalog.timestamptz; reported_at pg_catalog.timestamptz := '-infinity'; took double precision;
    assignments pg_catalog.text; rows_to_fill pg_catalog.text; disabling pg_catalog.text; enabling pg_catalog.text;
BEGIN
    LOOP
        SET LOCAL search_path = pg_catalog, pg_temp;
        SET LOCAL enable_seqscan = off;
        SET LOCAL jit = off;
        -- This blocks no writer, and keeps anyone from adding a trigger.
        EXECUTE format('LOCK TABLE ONLY %s IN ROW EXCLUSIVE MODE', tbl);
        pages := coalesce(pages, pg_relation_size(tbl) / current_setting('block_size')::int);
        SELECT string_agg(format('%I = %I', twin.attname, old.attname), ', '),
               format('FROM ONLY %s WHERE ctid >= %L AND ctid < %L AND (%s)', tbl, (page, 0), (page + 32, 0),
                      string_agg(format('%I IS DISTINCT FROM %I', twin.attname, old.attname), ' OR '))
        INTO assignments, rows_to_fill FROM pg_attribute old JOIN pg_attribute twin USING (attrelid)
        WHERE attrelid = tbl AND twin.attname = snowflake_id_internal.twin_name(old.attname);
        -- Rows that are written from now on are filled by the trigger.
        EXIT WHEN page >= pages OR assignments IS NULL;
        IF clock_timestamp() > reported_at + interval '15 s' THEN
            RAISE NOTICE 'copying %: % of % pages done', tbl, page, pages;
            reported_at := clock_timestamp();
        END IF;

        EXECUTE 'SELECT count(*) ' || rows_to_fill INTO unfilled;
        IF unfilled > 0 THEN
            -- The user's triggers are disabled only inside this transaction, under a lock that holds writers off.
            SELECT string_agg(format('ALTER TABLE %s DISABLE TRIGGER %I', tbl, tgname), '; '),
                   string_agg(format('ALTER TABLE %s ENABLE %s TRIGGER %I', tbl,
                       CASE tgenabled WHEN 'A' THEN 'ALWAYS' WHEN 'R' THEN 'REPLICA' END, tgname), '; ')
            INTO disabling, enabling FROM pg_trigger WHERE tgrelid = tbl AND NOT tgisinternal AND tgenabled <> 'D'
              AND tgtype & 16 <> 0 AND tgattr = '' AND tgname <> '~snowflake_copy';
            began_at := clock_timestamp();
            -- We never wait for a row while we hold others. A locked row is left for the next batch.
            CALL snowflake_id_internal.run_locked(
                CASE WHEN disabling IS NULL THEN '{}' ELSE ARRAY[tbl] END, 'SHARE ROW EXCLUSIVE', NULL,
                'SET CONSTRAINTS ALL IMMEDIATE', disabling,
                format('UPDATE ONLY %s SET %s WHERE ctid = ANY (ARRAY('
                       'SELECT ctid %s LIMIT %s FOR NO KEY UPDATE SKIP LOCKED))',
                       tbl, assignments, rows_to_fill, batch_rows), enabling);
            -- Aim for 50 ms a batch. Then pause if writers had to wait, or if the last batch got no row.
            took := extract(epoch FROM clock_timestamp() - began_at);
            batch_rows := greatest(100, least(2 * batch_rows, batch_rows * 0.05 / (took + 0.001), 10000));
            took := CASE WHEN unfilled = unfilled_before THEN 0.1 WHEN disabling IS NOT NULL THEN least(took, 0.1) END;
        ELSE
            page := page + 32;
            took := NULL;
        END IF;
        unfilled_before := unfilled;
        COMMIT;
        PERFORM pg_catalog.pg_sleep(took);
    END LOOP;
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.fill_twins(regclass) IS
    'copy a table''s columns into their twins, in short transactions';
