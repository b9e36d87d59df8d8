-- A first look: `make demo` runs this.
\set ON_ERROR_STOP on

CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), note text);

INSERT INTO orders (note) VALUES ('first'), ('second'), ('third') RETURNING id, note;

SELECT id, (snowflake_parse(id)).*, snowflake_to_text(id) AS code FROM orders ORDER BY id;

SELECT count(*) AS in_the_last_minute FROM orders
WHERE snowflake_time(id) >= now() - interval '1 minute';

SELECT healthy, worker_id, layout, ids_issued, layout_ends_at FROM snowflake_status;
