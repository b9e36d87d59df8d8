-- One partition for each month, by ID. The primary key stays one column, since it is also the time.

CREATE TABLE events (id bigint PRIMARY KEY DEFAULT snowflake_next(), what text)
    PARTITION BY RANGE (id);

-- From January 2024 through three months from now. Months are in UTC, whatever the session's zone.
SELECT count(*) > 0 AS created
FROM snowflake_maintain_partitions('events', 'month', since => '2024-01-01 00:00+00');

INSERT INTO events VALUES
    (snowflake_max('2024-01-31 23:59:59.999+00'), 'last of January'),
    (snowflake_min('2024-02-01 00:00+00'), 'first of February'),
    (DEFAULT, 'today');

-- This reads one partition.
SELECT what FROM events WHERE snowflake_within(id, '[2024-02-01 00:00+00, 2024-03-01 00:00+00)');

-- Run this every day. It adds the coming months and drops those that ended over a year ago, with no
-- DELETE and nothing left to vacuum.
SELECT snowflake_maintain_partitions('events', 'month', keep => '1 year');

SELECT snowflake_time(id), what FROM events ORDER BY id;
