# Prometheus alerts over either exporter's names. The lease threshold suits the default lease_ttl of 60 s.
groups:
  - name: snowflake_id
    rules:
      - alert: SnowflakeUnhealthy
        expr: '{__name__=~"(sql_)?snowflake_id_healthy"} == 0'
        for: 15s
        annotations: { summary: IDs have stopped or soon will. Read snowflake_status.problem. }
      - alert: SnowflakeStandbyNotPromotable
        expr: '{__name__=~"(sql_)?snowflake_id_promotable"} == 0'
        for: 15s
        annotations: { summary: A failover would stop IDs. Read snowflake_status.problem_if_promoted. }
      - alert: SnowflakeCallsRefused
        expr: 'increase({__name__=~"(sql_)?snowflake_id_errors_total"}[5m]) > 0'
        annotations: { summary: Inserts have failed. The server's log has the errors. }
      - alert: SnowflakeLeaseEnding
        expr: '{__name__=~"(sql_)?snowflake_id_lease_left_seconds"} < 30'
        annotations: { summary: A renewal was missed. Check the registry. }
      - alert: SnowflakeClockBehind
        expr: '{__name__=~"(sql_)?snowflake_id_clock_lead_seconds"} > 5'
        for: 5m
        annotations: { summary: IDs are running ahead of the clock. Check time synchronisation. }
      - alert: SnowflakeLayoutEnding
        expr: '{__name__=~"(sql_)?snowflake_id_layout_left_seconds"} < 2 * 365 * 86400'
        annotations: { summary: The layout runs out of time within two years. }
      - alert: SnowflakePartitionsRunningOut
        expr: '{__name__=~"(sql_)?snowflake_id_partitions_left"} < 2'
        for: 15s
        annotations: { summary: "A table is in its last partition, or past it. Run snowflake_maintain_partitions." }
      - alert: SnowflakeFeedHeldBack
        expr: '{__name__=~"(sql_)?snowflake_id_feed_held_seconds"} > 60'
        for: 5m
        annotations: { summary: A long transaction keeps feeds from advancing. Find it in pg_locks. }
