-- Gives rows that have no ID one that matches their created_at. It is safe to run again, after
-- another import: rows keep the IDs that they have, and new rows get free ones.
--
-- Worker ID 1023 is set aside for this: no server may use it, and no backfill of another table whose
-- IDs must differ from these. So the IDs cannot collide with generated ones.

CREATE TABLE IF NOT EXISTS posts (old_id serial PRIMARY KEY, created_at timestamptz NOT NULL);

BEGIN;
-- This also locks the table, so that two runs take turns.
ALTER TABLE posts ADD COLUMN IF NOT EXISTS id bigint UNIQUE;
ALTER TABLE posts ALTER id DROP DEFAULT, ALTER id DROP NOT NULL;

-- Your import goes here. This one has stamped 10,000 rows with the same time.
INSERT INTO posts (created_at) SELECT '2021-03-04 05:06:07.008+00' FROM generate_series(1, 10000);
INSERT INTO posts (created_at) VALUES ('2021-03-04 05:06:07.009+00'), ('2019-01-01 00:00+00');

-- A millisecond has 4,096 slots. Each row takes the first free slot from its own millisecond on, so a
-- crowded millisecond spills into the next ones, in order. A place is a slot's number when only free
-- slots are counted; width_bucket counts the taken slots that lie before one.
WITH taken AS (
    SELECT (extract(epoch FROM snowflake_time(id)) * 1000)::bigint * 4096 + snowflake_sequence(id) AS slot,
           row_number() OVER (ORDER BY id) - 1 AS earlier
    FROM posts WHERE snowflake_worker_id(id) = 1023
), numbered AS (
    SELECT old_id, slot - width_bucket(slot - 1, ARRAY(SELECT slot FROM taken ORDER BY 1)) AS wanted,
           row_number() OVER (ORDER BY created_at, old_id) AS n
    FROM posts, LATERAL (SELECT floor(extract(epoch FROM created_at) * 1000)::bigint * 4096) first(slot)
    WHERE id IS NULL
), placed AS (
    SELECT old_id, n + max(wanted - n) OVER (ORDER BY n) AS place FROM numbered
), slotted AS (
    SELECT old_id, place + width_bucket(place, ARRAY(SELECT slot - earlier FROM taken ORDER BY 1)) AS slot
    FROM placed
)
UPDATE posts
SET id = snowflake_make('epoch'::timestamptz + slot / 4096 * interval '1 ms', 1023, (slot % 4096)::int)
FROM slotted WHERE slotted.old_id = posts.old_id;

ALTER TABLE posts ALTER id SET DEFAULT snowflake_next(), ALTER id SET NOT NULL;
SELECT snowflake_advance(max(id)) FROM posts;
COMMIT;

SELECT snowflake_time(id), count(*) FROM posts GROUP BY 1 ORDER BY 1;
