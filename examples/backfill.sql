-- Gives existing rows IDs that match their created_at.
--
-- Worker ID 1023 is set aside for this: no server may use it, and no other backfill whose IDs must
-- differ from these. So the IDs cannot collide with generated ones.

CREATE TABLE posts (old_id serial PRIMARY KEY, created_at timestamptz NOT NULL);
-- An import has stamped 10,000 rows with the same time.
INSERT INTO posts (created_at) SELECT '2021-03-04 05:06:07.008+00' FROM generate_series(1, 10000);
INSERT INTO posts (created_at) VALUES ('2021-03-04 05:06:07.009+00'), ('2019-01-01 00:00+00');

BEGIN;
ALTER TABLE posts ADD COLUMN id bigint;

-- A millisecond has 4,096 slots. Each row takes the first slot of its own millisecond, or else the
-- slot after the previous row's, so a crowded millisecond spills into the next ones, in order.
WITH numbered AS (
    SELECT old_id, floor(extract(epoch FROM created_at) * 1000)::bigint * 4096 AS wanted,
           row_number() OVER (ORDER BY created_at, old_id) AS n
    FROM posts
), placed AS (
    SELECT old_id, n + max(wanted - n) OVER (ORDER BY n) AS slot FROM numbered
)
UPDATE posts
SET id = snowflake_make('epoch'::timestamptz + slot / 4096 * interval '1 ms', 1023, (slot % 4096)::int)
FROM placed WHERE placed.old_id = posts.old_id;

ALTER TABLE posts ALTER id SET DEFAULT snowflake_next(), ALTER id SET NOT NULL, ADD UNIQUE (id);
SELECT snowflake_advance(max(id)) FROM posts;
COMMIT;

SELECT snowflake_time(id), count(*) FROM posts GROUP BY 1 ORDER BY 1;
