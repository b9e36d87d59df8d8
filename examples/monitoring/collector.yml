# A collector for Prometheus's sql_exporter. Any role that can connect may run the query.
collector_name: snowflake_id
queries:
  - query_name: status
    query: |
      SELECT (healthy OR pg_is_in_recovery())::int AS healthy,
             ids_issued, errors, clock_waits, sequence_waits,
             extract(epoch FROM clock_lead) AS clock_lead,
             coalesce(date_part('epoch', layout_ends_at) - date_part('epoch', now()), 'infinity') AS layout_left,
             coalesce(date_part('epoch', lease_ends_at - now()), 'infinity') AS lease_left
      FROM snowflake_status
metrics:
  - { metric_name: snowflake_id_healthy, type: gauge, values: [healthy], query_ref: status,
      help: 1 if this server is a standby or has no problem }
  - { metric_name: snowflake_id_issued_total, type: counter, values: [ids_issued], query_ref: status,
      help: IDs returned }
  - { metric_name: snowflake_id_errors_total, type: counter, values: [errors], query_ref: status,
      help: Calls refused }
  - { metric_name: snowflake_id_clock_waits_total, type: counter, values: [clock_waits], query_ref: status,
      help: Calls that waited for a clock that was behind }
  - { metric_name: snowflake_id_sequence_waits_total, type: counter, values: [sequence_waits], query_ref: status,
      help: Calls that waited for the next tick }
  - { metric_name: snowflake_id_clock_lead_seconds, type: gauge, values: [clock_lead], query_ref: status,
      help: How far used time is ahead of the clock }
  - { metric_name: snowflake_id_layout_left_seconds, type: gauge, values: [layout_left], query_ref: status,
      help: Time until the layout ends }
  - { metric_name: snowflake_id_lease_left_seconds, type: gauge, values: [lease_left], query_ref: status,
      help: Time until the lease ends }
