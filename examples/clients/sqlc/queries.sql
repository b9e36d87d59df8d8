-- name: AddOrder :one
INSERT INTO orders (note) VALUES ($1) RETURNING id, snowflake_time(id)::timestamptz AS created_at;

-- name: OrdersSince :many
SELECT * FROM orders WHERE snowflake_time(id) >= $1::timestamptz ORDER BY id;

-- name: OrdersBetween :many
SELECT * FROM orders WHERE snowflake_within(id, tstzrange(@since::timestamptz, @until::timestamptz)) ORDER BY id;
