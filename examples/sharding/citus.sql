-- On the coordinator of a Citus cluster whose nodes have the extension's files and a worker ID each.

CREATE EXTENSION snowflake_id;
CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), note text);
SELECT create_distributed_table('orders', 'id');
