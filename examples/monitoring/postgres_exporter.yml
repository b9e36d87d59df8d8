# For prometheus-postgres-exporter --extend.query-path. Any role that can connect may run the queries.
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
snowflake_id_feed:
  master: true
  query: |
    SELECT coalesce(date_part('epoch', now() - snowflake_time(min(classid::bigint << 32 | objid::bigint),
                                                              (SELECT layout FROM snowflake_status))), 0) AS held_seconds
    FROM pg_locks WHERE locktype = 'advisory' AND objsubid = 21318
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  metrics:
    - held_seconds: { usage: GAUGE, description: Age of the ID at which an open transaction holds feeds back }
snowflake_id_partitions:
  master: true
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
    ) AS "left" FROM tables t
  metrics:
    - table: { usage: LABEL, description: A table that is partitioned by ranges of its ID }
    - left: { usage: GAUGE, description: "Partitions for new IDs, from the current one to the first gap" }
