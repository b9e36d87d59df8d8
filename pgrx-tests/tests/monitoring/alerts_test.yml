# For promtool test rules: each alert is quiet for nine minutes, and then fires.
rule_files: [../../../examples/monitoring/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: snowflake_id_healthy, values: 1x9 0x9 }
      - { series: snowflake_id_promotable, values: 1x9 0x9 }
      - { series: snowflake_id_errors_total, values: 3x9 4x9 }
      - { series: snowflake_id_lease_left_seconds, values: 40x9 20x9 }
      - { series: snowflake_id_clock_lead_seconds, values: 1x9 60x9 }
      - { series: snowflake_id_layout_left_seconds, values: 1000000000x9 10000000x9 }
      - { series: snowflake_id_partitions_left, values: 2x9 1x9 }
      - { series: snowflake_id_feed_held_seconds, values: 0 9000 0x7 61+60x9 }
    alert_rule_test:
      - { alertname: SnowflakeUnhealthy, eval_time: 9m }
      - alertname: SnowflakeUnhealthy
        eval_time: 12m
        exp_alerts: [exp_annotations: { summary: IDs have stopped or soon will. Read snowflake_status.problem. }]
      - { alertname: SnowflakeStandbyNotPromotable, eval_time: 9m }
      - alertname: SnowflakeStandbyNotPromotable
        eval_time: 12m
        exp_alerts: [exp_annotations: { summary: A failover would stop IDs. Read snowflake_status.problem_if_promoted. }]
      - { alertname: SnowflakeCallsRefused, eval_time: 9m }
      - alertname: SnowflakeCallsRefused
        eval_time: 12m
        exp_alerts: [exp_annotations: { summary: Inserts have failed. The server's log has the errors. }]
      - { alertname: SnowflakeLeaseEnding, eval_time: 9m }
      - alertname: SnowflakeLeaseEnding
        eval_time: 12m
        exp_alerts: [exp_annotations: { summary: A renewal was missed. Check the registry. }]
      - { alertname: SnowflakeClockBehind, eval_time: 9m }
      - alertname: SnowflakeClockBehind
        eval_time: 16m
        exp_alerts: [exp_annotations: { summary: IDs are running ahead of the clock. Check time synchronisation. }]
      - { alertname: SnowflakeLayoutEnding, eval_time: 9m }
      - alertname: SnowflakeLayoutEnding
        eval_time: 12m
        exp_alerts: [exp_annotations: { summary: The layout runs out of time within two years. }]
      - { alertname: SnowflakePartitionsRunningOut, eval_time: 9m }
      - alertname: SnowflakePartitionsRunningOut
        eval_time: 12m
        exp_alerts: [exp_annotations: { summary: "A table is in its last partition, or past it. Run snowflake_maintain_partitions." }]
      - { alertname: SnowflakeFeedHeldBack, eval_time: 2m }
      - { alertname: SnowflakeFeedHeldBack, eval_time: 9m }
      - alertname: SnowflakeFeedHeldBack
        eval_time: 16m
        exp_alerts: [exp_annotations: { summary: A long transaction keeps feeds from advancing. Find it in pg_locks. }]
