
    -- The extension's functions. Each one whose body has LAYOUT is created in two forms: a STABLE form that uses
    -- the database's layout, and an IMMUTABLE form that takes a layout as its last argument. IS_NAMED says which.
    FOR api IN
        SELECT concat(target_schema, '.', name, '(', arguments, layout_argument) AS head, result,
               concat(attributes, ' ', volatility) AS attributes,
               replace(replace(body, 'LAYOUT', coalesce(layout, '')), 'IS_NAMED', coalesce(is_named, '')) AS body
        FROM (VALUES
            ('snowflake_next', '', ') RETURNS bigint', 'STRICT VOLATILE',
             'RETURN snowflake_id_internal.next_id()'),
            ('snowflake_batch', 'count bigint', ') RETURNS SETOF bigint', 'STRICT VOLATILE',
             $$BEGIN ATOMIC SELECT snowflake_id_internal.next_id() FROM (SELECT generate_series(
                   1, snowflake_id_internal.in_range('count', count, 9223372036854775807))) AS series; END$$),
            -- This is PARALLEL UNSAFE, since it changes a setting and starts subtransactions.
            ('snowflake_settled', '', ') RETURNS bigint', 'STRICT STABLE',
             'RETURN snowflake_id_internal.settled_id()'),
            ('snowflake_parse', 'id bigint',
             ', OUT generated_at timestamptz, OUT worker_id integer, OUT sequence integer)', 'STRICT',
             'RETURN snowflake_id_internal.fields_of(id, LAYOUT, IS_NAMED)'),
            ('snowflake_time', 'id bigint', ') RETURNS timestamptz', 'STRICT STABLE PARALLEL SAFE',
             'RETURN snowflake_id_internal.time_of(id)'),
            ('snowflake_time', 'id bigint, layout text', ') RETURNS timestamptz', 'STRICT IMMUTABLE PARALLEL SAFE',
             'RETURN snowflake_id_internal.time_in(id, snowflake_id_internal.named_layout(layout))'),
            ('snowflake_worker_id', 'id bigint', ') RETURNS integer', 'STRICT',
             'RETURN (snowflake_id_internal.fields_of(id, LAYOUT, IS_NAMED)).worker_id'),
            ('snowflake_sequence', 'id bigint', ') RETURNS integer', 'STRICT',
             'RETURN (snowflake_id_internal.fields_of(id, LAYOUT, IS_NAMED)).sequence'),
            ('snowflake_make', 'generated_at timestamptz, worker_id integer, sequence integer', ') RETURNS bigint',
             'STRICT',
             'RETURN snowflake_id_internal.id_with(generated_at, worker_id, sequence, LAYOUT)'),
            ('snowflake_min', 'at timestamptz', ') RETURNS bigint', 'STRICT',
             'RETURN (snowflake_id_internal.ids_at(at, LAYOUT)).first_id'),
            ('snowflake_max', 'at timestamptz', ') RETURNS bigint', 'STRICT',
             'RETURN (snowflake_id_internal.ids_at(at, LAYOUT)).last_id'),
            -- The planner inlines these into two conditions on `id`, which an index and partition pruning can use.
            -- It would not if they were declared STRICT; a NULL argument gives NULL all the same. The OR turns
            -- false into NULL for a key that has no time, and the planner leaves it out of a filter.
            ('snowflake_within', 'id bigint, during tstzrange', ') RETURNS boolean', 'STABLE PARALLEL SAFE',
             'RETURN id BETWEEN
                  (snowflake_id_internal.ids_during(during, snowflake_id_internal.database_layout(), false)).first_id
                  AND
                  (snowflake_id_internal.ids_during(during, snowflake_id_internal.database_layout(), false)).last_id
              OR snowflake_id_internal.has_no_time(id) AND NULL'),
            ('snowflake_within', 'id bigint, during tstzrange, layout text', ') RETURNS boolean',
             'IMMUTABLE PARALLEL SAFE',
             'RETURN id BETWEEN
                  (snowflake_id_internal.ids_during(during, snowflake_id_internal.named_layout(layout), true)).first_id
                  AND
                  (snowflake_id_internal.ids_during(during, snowflake_id_internal.named_layout(layout), true)).last_id')
        ) AS functions (name, arguments, result, attributes, body)
        LEFT JOIN (VALUES
            ('', 'STABLE PARALLEL SAFE', 'snowflake_id_internal.database_layout()', 'false'),
            (', layout text', 'IMMUTABLE PARALLEL SAFE', 'snowflake_id_internal.named_layout(layout)', 'true')
        ) AS forms (layout_argument, volatility, layout, is_named) ON strpos(body, 'LAYOUT') > 0
    LOOP
        EXECUTE concat(create_function, api.head, api.result, ' LANGUAGE sql ', api.attributes, ' ', api.body);
        EXECUTE concat('GRANT EXECUTE ON FUNCTION ', api.head, ') TO PUBLIC');
    END LOOP;
