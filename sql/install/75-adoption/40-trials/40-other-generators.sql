
-- Trying the generator that a key has now, if it is not a sequence. Its IDs must have our layout: under another,
-- deleting by time would drop current rows.

CREATE FUNCTION snowflake_id_internal.next_default(key snowflake_id_internal.key) RETURNS bigint
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    its_schema regnamespace := (SELECT relnamespace FROM pg_class WHERE oid = key.tbl);
    usual_path text := (SELECT nullif(reset_val, '') FROM pg_settings WHERE name = 'search_path');
    -- A generator's body often leaves out the schema of its sequence, so it gets a path like an insert's.
    its_path text := concat_ws(', ', 'pg_catalog', its_schema, usual_path, 'pg_temp');
BEGIN
    RETURN query_as_owner(key.tbl, format(
        'SELECT set_config(%L, %L, true); SELECT (%s)::bigint', 'search_path', its_path, key.source));
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.next_default IS 'the value that a key''s default gives to the table''s owner';

CREATE FUNCTION snowflake_id_internal.layout_remedy(value bigint, recently tstzrange) RETURNS text
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    presets constant text[] := '{twitter, discord, pgedge, instagram, sonyflake, mastodon, js53}';
    fitting text;
BEGIN
    SELECT preset INTO fitting FROM unnest(presets) preset
    WHERE @extschema@.snowflake_within(value, recently, preset) LIMIT 1;
    IF is_stand_in() THEN
        RETURN CASE WHEN fitting IS NULL THEN 'give the database the layout of that generator'
            ELSE format('run SELECT snowflake_id_internal.configure(layout => %L), which fits', fitting) END;
    END IF;
    RETURN CASE WHEN fitting IS NULL THEN 'set snowflake_id.layout to match that generator'
        ELSE format('set snowflake_id.layout to %L, which fits', fitting) END;
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.layout_remedy IS
    'how to choose the layout under which a value is an ID from some span of time';

CREATE FUNCTION snowflake_id_internal.suits_layout(value bigint, recently tstzrange, layout text) RETURNS boolean
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    -- A small key, as from a counter, has no time that could be misread.
    is_small boolean := value < 1::bigint << 40;
    first_hour tstzrange;
BEGIN
    -- The stand-in has no name for a layout that is no preset.
    IF layout IS NULL THEN
        RETURN is_small OR @extschema@.snowflake_within(value, recently) IS TRUE;
    END IF;
    first_hour := tstzrange(NULL, @extschema@.snowflake_time(0::bigint) + interval '1 hour');
    RETURN @extschema@.snowflake_within(value, recently, layout)
        OR is_small AND @extschema@.snowflake_within(value, first_hour, layout);
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.suits_layout IS
    'whether a value is a small key, or an ID from some span of time in the database''s layout';

CREATE FUNCTION snowflake_id_internal.generator_findings(key snowflake_id_internal.key)
    RETURNS TABLE (is_obstacle boolean, problem text, remedy text)
    LANGUAGE plpgsql SET search_path = pg_catalog, snowflake_id_internal, pg_temp AS $$
DECLARE
    recently tstzrange := tstzrange(now() - interval '10 min', clock_timestamp() + interval '10 min');
    title text := format('the default %s of %s.%I', key.source, key.tbl, key.col);
    value bigint;
    our_layout text;
BEGIN
    IF owner_to_connect_as(key.tbl) IS NOT NULL THEN
        -- value_findings reports that.
        RETURN;
    END IF;
    value := next_default(key);
    SELECT layout INTO our_layout FROM @extschema@.snowflake_status;
    IF NOT suits_layout(value, recently, our_layout) AND value IS NOT NULL THEN
        RETURN QUERY SELECT true,
            format('%s gives %s, which is no ID of this moment in layout "%s"', title, value, our_layout),
            layout_remedy(value, recently);
    END IF;
EXCEPTION
    WHEN lock_not_available THEN
        RAISE;
    WHEN OTHERS OR assert_failure THEN
        -- In a read-only transaction, a generator that writes is only a risk.
        RETURN QUERY SELECT SQLSTATE <> '25006', format('%s could not be tried (%s)', title, SQLERRM),
            'make it work here, since its layout must be checked';
END
$$;
COMMENT ON FUNCTION snowflake_id_internal.generator_findings IS
    'an obstacle if another generator''s next value is neither a small key nor an ID of about now';
