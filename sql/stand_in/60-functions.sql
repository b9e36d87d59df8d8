
    -- The extension's functions. Each one whose body has LAYOUT is created in two forms: a STABLE form
    -- that uses the database's layout, and an IMMUTABLE form that takes a layout as its last argument.
    -- Unpacking a layout again forgets its first_large_key, so that a small key decodes.
    FOR api IN
        SELECT concat(target_schema, '.', name, '(', arguments, layout_argument) AS head, result,
               coalesce(attributes, 'VOLATILE') AS attributes, replace(body, 'LAYOUT', coalesce(layout, '')) AS body
        FROM (VALUES
            ('snowflake_next', '', ') RETURNS bigint', 'RETURN snowflake_id_internal.next_id()'),
            ('snowflake_batch', 'count bigint', ') RETURNS SETOF bigint',
             $$BEGIN ATOMIC SELECT snowflake_id_internal.next_id() FROM (SELECT generate_series(
                   1, snowflake_id_internal.in_range('count', count, 9223372036854775807))) AS series; END$$),
            ('snowflake_parse', 'id bigint', ', OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)',
             'RETURN snowflake_id_internal.parse(id, snowflake_id_internal.unpack((LAYOUT).packed))'),
            ('snowflake_time', 'id bigint', ') RETURNS timestamptz',
             'RETURN (snowflake_id_internal.parse(id, LAYOUT)).generated_at'),
            ('snowflake_worker_id', 'id bigint', ') RETURNS integer',
             'RETURN (snowflake_id_internal.parse(id, snowflake_id_internal.unpack((LAYOUT).packed))).worker_id'),
            ('snowflake_sequence', 'id bigint', ') RETURNS integer',
             'RETURN (snowflake_id_internal.parse(id, snowflake_id_internal.unpack((LAYOUT).packed))).sequence'),
            ('snowflake_make', 'generated_at timestamptz, worker_id integer, sequence integer', ') RETURNS bigint',
             'RETURN snowflake_id_internal.make(generated_at, worker_id, sequence, LAYOUT, false)'),
            ('snowflake_min', 'at timestamptz', ') RETURNS bigint',
             'RETURN snowflake_id_internal.make(at, 0, 0, LAYOUT, true)'),
            ('snowflake_max', 'at timestamptz', ') RETURNS bigint',
             'RETURN snowflake_id_internal.make(at, (LAYOUT).max_worker, (LAYOUT).max_sequence, LAYOUT, true)'),
            ('snowflake_within', 'id bigint, during tstzrange', ') RETURNS boolean',
             'RETURN snowflake_id_internal.id_within(id, during, LAYOUT)')
        ) AS functions (name, arguments, result, body)
        LEFT JOIN (VALUES
            ('', 'STABLE PARALLEL SAFE', 'snowflake_id_internal.current_layout()'),
            (', layout text', 'IMMUTABLE PARALLEL SAFE', 'snowflake_id_internal.preset(layout)')
        ) AS forms (layout_argument, attributes, layout) ON strpos(body, 'LAYOUT') > 0
    LOOP
        EXECUTE concat(create_function, api.head, api.result, ' LANGUAGE sql STRICT ', api.attributes, ' ', api.body);
        EXECUTE concat('GRANT EXECUTE ON FUNCTION ', api.head, ') TO PUBLIC');
    END LOOP;
