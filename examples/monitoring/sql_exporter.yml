# For prometheus-sql-exporter -config.file. It puts sql_ before each name.
jobs:
  - name: snowflake_id
    interval: 15s
    connections:
      - postgres://exporter@127.0.0.1:5432/postgres?sslmode=disable
    queries:
      - name: snowflake_id_healthy
        help: 1 if this server is a standby or has no problem
        values: [value]
        query: SELECT (healthy OR pg_is_in_recovery())::int AS value FROM snowflake_status
      - name: snowflake_id_promotable
        help: 0 if this standby could not generate once promoted
        values: [value]
        query: SELECT (problem_if_promoted IS NULL)::int AS value FROM snowflake_status
      - name: snowflake_id_issued_total
        help: IDs returned
        values: [value]
        query: SELECT ids_issued AS value FROM snowflake_status
      - name: snowflake_id_errors_total
        help: Calls refused
        values: [value]
        query: SELECT errors AS value FROM snowflake_status
      - name: snowflake_id_clock_waits_total
        help: Calls that waited for a clock that was behind
        values: [value]
        query: SELECT clock_waits AS value FROM snowflake_status
      - name: snowflake_id_sequence_waits_total
        help: Calls that waited for the next tick
        values: [value]
        query: SELECT sequence_waits AS value FROM snowflake_status
      - name: snowflake_id_clock_lead_seconds
        help: How far used time is ahead of the clock
        values: [value]
        query: SELECT date_part('epoch', clock_lead) AS value FROM snowflake_status
      - name: snowflake_id_layout_left_seconds
        help: Time until the layout ends
        values: [value]
        query: SELECT coalesce(date_part('epoch', layout_ends_at) - date_part('epoch', now()), 'infinity') AS value FROM snowflake_status
      - name: snowflake_id_lease_left_seconds
        help: Time until the lease ends
        values: [value]
        query: SELECT coalesce(date_part('epoch', lease_ends_at - now()), 'infinity') AS value FROM snowflake_status
