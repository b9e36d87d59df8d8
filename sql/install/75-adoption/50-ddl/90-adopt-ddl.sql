
-- All the DDL of an adoption, in order. The entry point is adopt_ddl, at the end.

CREATE FUNCTION snowflake_id_internal.drop_identities_ddl(keys snowflake_id_internal.key[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('ALTER TABLE %s ALTER COLUMN %I DROP IDENTITY', member, col)
    FROM unnest(keys), family(tbl) member
    WHERE (SELECT attidentity <> '' FROM pg_attribute WHERE attrelid = member AND attname = col)
      -- From PostgreSQL 17 on, partitions share their parent's identity and lose it with the parent.
      AND (SELECT NOT relispartition OR current_setting('server_version_num')::int < 170000
           FROM pg_class WHERE oid = member)
    ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_identities_ddl IS
    'the statements that make some identity keys ordinary columns';

-- There is one statement for each table, so that the table is rewritten once.
CREATE FUNCTION snowflake_id_internal.alter_columns_ddl(
    keys snowflake_id_internal.key[], rewritten snowflake_id_internal.key_column[])
    RETURNS SETOF text STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    WITH changes(rel, num, change) AS (
        SELECT rel, num, format('ALTER COLUMN %I TYPE bigint', label)
        FROM unnest(rewritten) WHERE narrow AND NOT inherited
        UNION ALL
        SELECT tbl, NULL, format('ALTER COLUMN %I SET DEFAULT %s', col, '@extschema@.snowflake_next()'::regprocedure)
        FROM unnest(keys) WHERE kind <> 'adopted'
    )
    SELECT format('ALTER TABLE %s %s', rel, string_agg(change, ', ' ORDER BY num))
    FROM changes GROUP BY rel ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.alter_columns_ddl IS
    'the statements that widen some columns by a rewrite, and give some keys the new default';

CREATE FUNCTION snowflake_id_internal.drop_sequences_ddl(keys snowflake_id_internal.key[]) RETURNS SETOF text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format(CASE WHEN other_user IS NULL THEN 'DROP SEQUENCE %s' ELSE 'ALTER SEQUENCE %s OWNED BY NONE' END, seq)
    FROM sequence_users(keys, identities => false) ORDER BY 1
$$;
COMMENT ON FUNCTION snowflake_id_internal.drop_sequences_ddl IS
    'the statements that drop some keys'' sequences, or disown those that something else still uses';

-- The settings make the text the same in every session, and its constants read back exactly.
CREATE FUNCTION snowflake_id_internal.adopt_ddl(keys snowflake_id_internal.key[], method snowflake_id_internal.widening)
    RETURNS SETOF text STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp
    SET extra_float_digits = 3 SET DateStyle = 'ISO' SET IntervalStyle = 'postgres' SET TimeZone = 'UTC'
    SET quote_all_identifiers = off AS $$
DECLARE
    columns key_column[] := distinct_columns(reached_columns(keys));
    views regclass[] := key_views(columns);
    policies oid[] := key_policies(columns);
    constraints oid[] := constraints_to_recreate(columns, method);
    object oid;
BEGIN
    -- Step 1: drop what is in the way.
    RETURN QUERY SELECT drop_policies_ddl(policies);
    IF views <> '{}' THEN
        RETURN NEXT 'DROP VIEW ' || array_to_string(views, ', ');
    END IF;
    RETURN QUERY SELECT drop_constraints_ddl(constraints);
    RETURN QUERY SELECT drop_identities_ddl(keys);

    -- Step 2: widen the columns, and move the keys from their sequences to the new default.
    IF method = 'swap' THEN
        RETURN QUERY SELECT swap_ddl(keys[1]);
        RETURN QUERY SELECT alter_columns_ddl(keys, rewritten => '{}');
    ELSE
        RETURN QUERY SELECT alter_columns_ddl(keys, rewritten => columns);
    END IF;
    RETURN QUERY SELECT drop_sequences_ddl(keys);

    -- Step 3: restore what was in the way.
    RETURN QUERY SELECT add_constraints_ddl(constraints, method);
    FOREACH object IN ARRAY views LOOP
        RETURN QUERY SELECT view_ddl(object);
    END LOOP;
    FOREACH object IN ARRAY policies LOOP
        RETURN QUERY SELECT policy_ddl(object);
    END LOOP;
    RETURN QUERY SELECT statistics_settings_ddl(columns);

    -- Step 4: see 20-cached-plans.sql.
    FOR object IN SELECT trig FROM triggers_to_recreate(columns) ORDER BY rel::text, label LOOP
        RETURN QUERY SELECT trigger_ddl(object);
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.adopt_ddl IS
    'the statements that widen some keys and move them to snowflake_next()';
