
-- Just before the swap, each twin gets a check that it equals its column. Validating this *proof* shows that no row was
-- missed, whatever was done to the table meanwhile, and spares SET NOT NULL its scan.
--
-- It comes so late because it would make writes fail if the user disabled our trigger, or dropped NOT NULL.

CREATE FUNCTION snowflake_id_internal.proofs(t snowflake_id_internal.attempt_table)
    RETURNS TABLE (label name, test text, is_added boolean, is_valid boolean)
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH wanted(label, test) AS (
        SELECT (twin || CASE WHEN attnotnull THEN '_equal' ELSE '_same' END)::name,
               format(CASE WHEN attnotnull THEN '%1$I IS NOT NULL AND %1$I = %2$I'
                           ELSE '%1$I IS NOT DISTINCT FROM %2$I' END, twin, label)
        FROM twins(t) JOIN pg_attribute ON (attrelid, attnum) = (t.rel::oid, num)
    )
    SELECT label, test, oid IS NOT NULL, convalidated IS TRUE
    FROM wanted LEFT JOIN pg_constraint ON conrelid = t.rel AND conname = label
$$;
COMMENT ON FUNCTION snowflake_id_internal.proofs IS 'the checks that prove a table''s twins, each with its state';

CREATE FUNCTION snowflake_id_internal.drop_proofs_ddl(t snowflake_id_internal.attempt_table) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', t.rel, conname)
    FROM twins(t) JOIN pg_constraint ON conrelid = t.rel AND conname IN (twin || '_equal', twin || '_same')
    ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_proofs_ddl IS
    'the statements that drop the proofs which a swap that did not finish has left in a table';

CREATE FUNCTION snowflake_id_internal.add_proofs(t snowflake_id_internal.attempt_table) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM proofs(t) WHERE NOT is_added) THEN
        PERFORM run_statements(ARRAY(SELECT drop_proofs_ddl(t)) || ARRAY(
            SELECT format('ALTER TABLE %s ADD CONSTRAINT %I CHECK (%s) NO INHERIT NOT VALID', t.rel, label, test)
            FROM proofs(t)));
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.add_proofs IS 'add a table''s proofs, unless it has them';

-- If a row was missed after all, the twins are marked as not filled.
CREATE FUNCTION snowflake_id_internal.validate_proofs(t snowflake_id_internal.attempt_table) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    PERFORM run_statements(ARRAY(
        SELECT format('ALTER TABLE %s VALIDATE CONSTRAINT %I', t.rel, label) FROM proofs(t) WHERE NOT is_valid));
EXCEPTION WHEN check_violation THEN
    PERFORM run_statements(ARRAY(SELECT mark_twin_ddl(t.rel, twin, is_filled => false) FROM twins(t)));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.validate_proofs IS 'validate a table''s proofs';

CREATE FUNCTION snowflake_id_internal.require_proofs(tables snowflake_id_internal.attempt_table[]) RETURNS void
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
BEGIN
    IF EXISTS (SELECT FROM unnest(tables) t, proofs(t) WHERE NOT is_valid) THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = 'cannot swap: the twin columns are not proven equal to their originals',
            HINT = 'Call snowflake_adoption_script again for the steps that remain.';
    END IF;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.require_proofs IS 'fail unless all twins of some tables have a valid proof';

CREATE PROCEDURE snowflake_id_internal.prove_twins(t snowflake_id_internal.attempt_table) LANGUAGE plpgsql AS $$
BEGIN
    CALL snowflake_id_internal.run_on_table(t, 'ACCESS EXCLUSIVE', 'add_proofs');
    CALL snowflake_id_internal.run_on_table(t, 'SHARE UPDATE EXCLUSIVE', 'validate_proofs');
END
$$;
COMMENT ON PROCEDURE snowflake_id_internal.prove_twins IS 'add and validate a table''s proofs';

CREATE FUNCTION snowflake_id_internal.with_proofs(precondition text, tables snowflake_id_internal.attempt_table[])
    RETURNS text STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('%s; SELECT require_proofs(%L)', precondition, tables)
$$;
COMMENT ON FUNCTION snowflake_id_internal.with_proofs IS 'a precondition that also requires the proofs of some tables';
