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
      - name: snowflake_id_feed_held_seconds
        help: Age of the ID at which an open transaction holds feeds back
        values: [value]
        query: |
          SELECT coalesce(date_part('epoch', now() - snowflake_time(min(classid::bigint << 32 | objid::bigint),
                                                                    (SELECT layout FROM snowflake_status))), 0) AS value
          FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 21318
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      - name: snowflake_id_partitions_left
        help: Partitions for new IDs, from the current one to the first gap
        labels: [table]
        values: [value]
        allow_zero_rows: true
        query: |
          WITH tables AS (
              SELECT partrelid FROM pg_partitioned_table JOIN pg_class c ON c.oid = partrelid
              JOIN pg_attrdef d ON (adrelid, adnum) = (partrelid, partattrs[0])
              JOIN pg_depend ON (classid, objid, refclassid) = (d.tableoid, d.oid, 'pg_proc'::regclass)
              WHERE partstrat = 'r' AND partnatts = 1 AND NOT relispartition AND refobjid::regproc::text ~ 'snowflake_next'
          ), partitions AS (
              SELECT partrelid, numrange(nullif(bound[1], 'MINVALUE')::numeric, nullif(bound[2], 'MAXVALUE')::numeric) AS ids
              FROM tables JOIN pg_inherits ON inhparent = partrelid JOIN pg_class c ON c.oid = inhrelid,
              regexp_matches(replace(pg_get_expr(relpartbound, 0), $$'$$, ''), 'FROM [(](.*)[)] TO [(](.*)[)]') bound
          )
          SELECT partrelid::regclass::text AS "table", (
              SELECT CASE WHEN bool_or(upper_inf(ids)) THEN 'infinity'::float8 ELSE count(*) END
              FROM unnest((SELECT range_agg(ids) FROM partitions WHERE partrelid = t.partrelid)) unbroken,
                   partitions, CAST(snowflake_min(now()) AS numeric) present
              WHERE partrelid = t.partrelid AND unbroken @> present AND unbroken @> ids AND NOT ids << numrange(present, NULL)
          ) AS value FROM tables t
