
-- Rehearsing the views and policies that the swap will create again. The catalog does not show that one of them calls
-- a function that takes no bigint. The entry point is view_rehearsal_obstacles.
--
-- PostgreSQL prints the definition without schemas, and then reads it while a temporary *shadow* hides each relation
-- that will change. A shadow has that relation's name, and the column types that it will have. Nothing is evaluated,
-- and everything is rolled back.

CREATE FUNCTION snowflake_id_internal.shadow_table_ddl(rel regclass, widened smallint[]) RETURNS text
    STABLE LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    columns text := (
        SELECT string_agg(format('%I %s', attname,
                   CASE WHEN attnum = ANY (widened) THEN 'bigint' ELSE format_type(atttypid, atttypmod) END),
                   ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND NOT attisdropped);
    -- A view may group by the primary key, and select other columns.
    primary_key text := (
        SELECT ', PRIMARY KEY (' || string_agg(quote_ident(attname), ', ') || ')'
        FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
        WHERE conrelid = rel AND contype = 'p');
BEGIN
    RETURN format('CREATE TEMP TABLE %I (%s%s)', (SELECT relname FROM pg_class WHERE oid = rel), columns, primary_key);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.shadow_table_ddl IS 'the statement that creates a table''s shadow';

-- `rehearsed` is the view as it came out on the shadows. A column that holds a shadow's rows keeps its old type.
CREATE FUNCTION snowflake_id_internal.shadow_view_ddl(rel regclass, rehearsed regclass) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT format('CREATE TEMP VIEW %I AS SELECT %s', (SELECT relname FROM pg_class WHERE oid = rel), string_agg(
               format('NULL::%s AS %I', format_type(
                   CASE WHEN typnamespace = pg_my_temp_schema() THEN was.atttypid ELSE will_be.atttypid END, -1),
                   was.attname),
               ', ' ORDER BY was.attnum))
    FROM pg_attribute was
    JOIN pg_attribute will_be ON will_be.attrelid = rehearsed AND will_be.attnum = was.attnum
    JOIN pg_type ON pg_type.oid = will_be.atttypid
    WHERE was.attrelid = rel AND was.attnum > 0
$$;
COMMENT ON FUNCTION snowflake_id_internal.shadow_view_ddl IS 'the statement that creates a view''s shadow';

-- Here and below, `shadows` maps the OID of each relation that will change to the statement that creates its shadow.
CREATE FUNCTION snowflake_id_internal.shadowed_relations(catalog regclass, object oid, shadows jsonb) RETURNS regclass[]
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT ARRAY(
        SELECT refobjid::regclass FROM pg_depend
        WHERE (classid, objid, refclassid) = (catalog, object, 'pg_class'::regclass) AND shadows ? refobjid::text
        -- A policy's own table comes first, so that no other table of that name hides it.
        GROUP BY refobjid ORDER BY min(deptype::text), refobjid)
$$;
COMMENT ON FUNCTION snowflake_id_internal.shadowed_relations IS
    'the changing relations that a view''s rule or a policy reads';

CREATE FUNCTION snowflake_id_internal.schemas_of(rels regclass[]) RETURNS text
    STABLE LANGUAGE sql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
    SELECT string_agg(relnamespace::regnamespace::text, ', ' ORDER BY place)
    FROM unnest(rels) WITH ORDINALITY AS r(rel, place) JOIN pg_class ON oid = rel
$$;
COMMENT ON FUNCTION snowflake_id_internal.schemas_of IS 'the schemas of some relations, as part of a search_path';

CREATE FUNCTION snowflake_id_internal.create_shadows(rels regclass[], shadows jsonb) RETURNS void
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp SET temp_tablespaces = '' AS $$
DECLARE
    shadowed record;
BEGIN
    -- Of two relations with one name, the second is printed with its schema, and so is read as it is today.
    FOR shadowed IN
        SELECT DISTINCT ON (relname) rel, relname, reltype::regtype
        FROM unnest(rels) WITH ORDINALITY AS r(rel, place) JOIN pg_class ON oid = rel ORDER BY relname, place
    LOOP
        EXECUTE shadows ->> shadowed.rel::oid::text;
        -- A function that takes the real table's rows must take the shadow's too.
        EXECUTE format('CREATE CAST (pg_temp.%I AS %s) WITH INOUT AS IMPLICIT', shadowed.relname, shadowed.reltype);
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.create_shadows IS 'hide some relations behind their shadows';

CREATE FUNCTION snowflake_id_internal.rehearse_view(rel regclass, shadows jsonb, OUT error text, OUT shadow_ddl text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    rule oid := (SELECT oid FROM pg_rewrite WHERE ev_class = rel AND rulename = '_RETURN');
    inputs regclass[] := shadowed_relations('pg_rewrite', rule, shadows);
    query text := value_under_path(concat_ws(', ', 'pg_catalog', schemas_of(inputs), 'pg_temp'),
                                   format('SELECT pg_catalog.pg_get_viewdef(%s::pg_catalog.oid)', rel::oid));
    path text := concat_ws(', ', 'pg_catalog', 'pg_temp', schemas_of(inputs));
BEGIN
    PERFORM create_shadows(inputs, shadows);
    error := error_of(path, 'CREATE TEMP VIEW zz_snowflake_rehearsal AS ' || query);
    shadow_ddl := shadow_view_ddl(rel, coalesce(to_regclass('pg_temp.zz_snowflake_rehearsal'), rel));
    RAISE SQLSTATE 'SF000';  -- This rolls back. Variables keep their values.
EXCEPTION WHEN SQLSTATE 'SF000' THEN
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.rehearse_view IS
    'the error of creating a view on widened columns, if any, and the statement that creates its own shadow';

CREATE FUNCTION snowflake_id_internal.rehearse_policy(policy oid, shadows jsonb, OUT error text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    tbl regclass := (SELECT polrelid FROM pg_policy WHERE oid = policy);
    inputs regclass[];
    conditions text;
    path text;
BEGIN
    shadows := jsonb_build_object(tbl::oid, shadow_table_ddl(tbl, '{}')) || shadows;
    inputs := shadowed_relations('pg_policy', policy, shadows);
    path := concat_ws(', ', 'pg_catalog', 'pg_temp', schemas_of(inputs));
    conditions := value_under_path(concat_ws(', ', 'pg_catalog', schemas_of(inputs), 'pg_temp'), format(
        'SELECT pg_catalog.concat_ws(%L, pg_catalog.pg_get_expr(polqual, polrelid),
                                         pg_catalog.pg_get_expr(polwithcheck, polrelid))
         FROM pg_catalog.pg_policy WHERE oid OPERATOR(pg_catalog.=) %s::pg_catalog.oid', ') AND (', policy));
    PERFORM create_shadows(inputs, shadows);
    error := error_of(path, format('CREATE POLICY rehearsal ON pg_temp.%I USING ((%s))',
                                   (SELECT relname FROM pg_class WHERE oid = tbl), conditions));
    RAISE SQLSTATE 'SF000';
EXCEPTION WHEN SQLSTATE 'SF000' THEN
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.rehearse_policy IS
    'the error of creating a policy on widened columns, if any';

CREATE FUNCTION snowflake_id_internal.view_rehearsal_obstacles(columns snowflake_id_internal.key_column[])
    RETURNS SETOF text LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    views regclass[] := key_views(columns);
    policies oid[] := key_policies(columns);
    shadows jsonb;
    object oid;
    rehearsal record;
    error text;
BEGIN
    IF views = '{}' AND policies = '{}' THEN
        RETURN;
    ELSIF NOT has_database_privilege(current_database(), 'TEMP') THEN
        RETURN NEXT 'views and policies are first tried on temporary tables, so grant the caller TEMP on the database';
        RETURN;
    END IF;

    SELECT jsonb_object_agg(rel::oid, shadow_table_ddl(rel, nums)) INTO shadows
    FROM (SELECT rel, array_agg(num) FROM unnest(columns) WHERE narrow GROUP BY rel) widened(rel, nums);
    FOREACH object IN ARRAY views LOOP
        rehearsal := rehearse_view(object, shadows);
        shadows := shadows || jsonb_build_object(object, rehearsal.shadow_ddl);
        IF rehearsal.error IS NOT NULL THEN
            RETURN NEXT format('view %s does not work with bigint (%s), so change it first',
                               object::regclass, rehearsal.error);
        END IF;
    END LOOP;
    FOREACH object IN ARRAY policies LOOP
        error := rehearse_policy(object, shadows);
        IF error IS NOT NULL THEN
            RETURN NEXT format('%s does not work with bigint (%s), so change it first',
                               describe('pg_policy'::regclass, object, 0), error);
        END IF;
    END LOOP;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.view_rehearsal_obstacles IS
    'the views and policies that could not be created again on some widened columns';
