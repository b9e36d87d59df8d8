# For prometheus-postgres-exporter --extend.query-path. Any role that can connect may run the query.
snowflake_id:
  master: true
  query: |
    SELECT (healthy OR pg_is_in_recovery())::int AS healthy,
           (problem_if_promoted IS NULL)::int AS promotable,
           ids_issued AS issued_total,
           errors AS errors_total,
           clock_waits AS clock_waits_total,
           sequence_waits AS sequence_waits_total,
           date_part('epoch', clock_lead) AS clock_lead_seconds,
           coalesce(date_part('epoch', layout_ends_at) - date_part('epoch', now()), 'infinity') AS layout_left_seconds,
           coalesce(date_part('epoch', lease_ends_at - now()), 'infinity') AS lease_left_seconds
    FROM snowflake_status
  metrics:
    - healthy: { usage: GAUGE, description: 1 if this server is a standby or has no problem }
    - promotable: { usage: GAUGE, description: 0 if this standby could not generate once promoted }
    - issued_total: { usage: COUNTER, description: IDs returned }
    - errors_total: { usage: COUNTER, description: Calls refused }
    - clock_waits_total: { usage: COUNTER, description: Calls that waited for a clock that was behind }
    - sequence_waits_total: { usage: COUNTER, description: Calls that waited for the next tick }
    - clock_lead_seconds: { usage: GAUGE, description: How far used time is ahead of the clock }
    - layout_left_seconds: { usage: GAUGE, description: Time until the layout ends }
    - lease_left_seconds: { usage: GAUGE, description: Time until the lease ends }
