-- One partition for each month, by ID. The primary key stays one column, since it is also the time.

CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_next(), what text)
    PARTITION BY RANGE (id);

-- Months are in UTC, whatever the session's time zone.
CREATE PROCEDURE add_month(day timestamp) LANGUAGE plpgsql AS $$
DECLARE
    month timestamp := date_trunc('month', day);
BEGIN
    EXECUTE format('CREATE TABLE %I PARTITION OF events FOR VALUES FROM (%s) TO (%s)',
                   to_char(month, '"events_"YYYY_MM'),
                   snowflake_min(month AT TIME ZONE 'UTC'),
                   snowflake_min((month + interval '1 month') AT TIME ZONE 'UTC'));
END
$$;

CALL add_month('2024-01-01');
CALL add_month('2024-02-01');
CALL add_month(now() AT TIME ZONE 'UTC');
CALL add_month(now() AT TIME ZONE 'UTC' + interval '1 month');

INSERT INTO events VALUES
    (snowflake_max('2024-01-31 23:59:59.999+00'), 'last of January'),
    (snowflake_min('2024-02-01 00:00+00'), 'first of February'),
    (DEFAULT, 'today');

-- This reads one partition.
SELECT what FROM events WHERE snowflake_within(id, '[2024-02-01 00:00+00, 2024-03-01 00:00+00)');

-- Retention: no DELETE, and nothing left to vacuum.
DROP TABLE events_2024_01;

SELECT snowflake_time(id), what FROM events ORDER BY id;
