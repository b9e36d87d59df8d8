
-- DDL is written before its locks are taken, so the tables may have changed by the time that it runs. It therefore
-- comes with a *precondition*: a call of check_again, which writes the DDL again and compares fingerprints.

CREATE FUNCTION snowflake_id_internal.fingerprint(code text) RETURNS text
    IMMUTABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    RETURN to_hex(hashtextextended(code COLLATE "C", 0));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.fingerprint IS 'a short hash of a text';

CREATE FUNCTION snowflake_id_internal.check_again(
    tbls regclass[], cols name[], stage snowflake_id_internal.stage, ddl_fingerprint text)
    RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    keys key[] := ARRAY(SELECT key_of(tbl, col) FROM unnest(tbls, cols) AS k(tbl, col));
    method widening := CASE stage WHEN 'adopt' THEN 'rewrite' ELSE 'swap' END;
BEGIN
    IF ddl_fingerprint <> fingerprint(ARRAY(SELECT adopt_ddl(keys, method))::text) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot adopt %s: something has changed since this DDL was written', tbls),
            HINT = 'Nothing was changed. Call the function again.';
    END IF;
    IF stage = 'adopt' THEN
        PERFORM report(tbls::text, NULL,
            ARRAY(SELECT problem || ', so ' || remedy FROM unfinished_attempt_obstacles(reached_columns(keys)))
            || ARRAY(SELECT message FROM findings(keys, 'recheck')));
    ELSE
        PERFORM check_attempt(keys[1], stage);
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.check_again IS
    'fail unless an adoption''s DDL would still be the same, and its tables still have no obstacle';

CREATE FUNCTION snowflake_id_internal.precondition(
    keys snowflake_id_internal.key[], stage snowflake_id_internal.stage, ddl text[])
    RETURNS text STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('SELECT snowflake_id_internal.check_again(%L, %L, %L, %L)',
                  array_agg(tbl), array_agg(col), stage, fingerprint(ddl::text))
    FROM unnest(keys)
$$;
COMMENT ON FUNCTION snowflake_id_internal.precondition IS 'the call of check_again for some DDL';
