-- On the coordinator, after fdw_shard.sql on each shard:
--   psql -v host0=... -v port0=... (and 1, 2) -v dbname=... -f fdw_coordinator.sql

CREATE EXTENSION postgres_fdw;
CREATE SERVER shard0 FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host0', port :'port0', dbname :'dbname');
CREATE SERVER shard1 FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host1', port :'port1', dbname :'dbname');
CREATE SERVER shard2 FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host2', port :'port2', dbname :'dbname');
CREATE USER MAPPING FOR CURRENT_USER SERVER shard0 OPTIONS (user :'USER');
CREATE USER MAPPING FOR CURRENT_USER SERVER shard1 OPTIONS (user :'USER');
CREATE USER MAPPING FOR CURRENT_USER SERVER shard2 OPTIONS (user :'USER');

CREATE TABLE orders (id bigint NOT NULL DEFAULT snowflake_next(), note text) PARTITION BY HASH (id);

CREATE FOREIGN TABLE orders_0 PARTITION OF orders FOR VALUES WITH (MODULUS 3, REMAINDER 0)
    SERVER shard0 OPTIONS (table_name 'orders');
CREATE FOREIGN TABLE orders_1 PARTITION OF orders FOR VALUES WITH (MODULUS 3, REMAINDER 1)
    SERVER shard1 OPTIONS (table_name 'orders');
CREATE FOREIGN TABLE orders_2 PARTITION OF orders FOR VALUES WITH (MODULUS 3, REMAINDER 2)
    SERVER shard2 OPTIONS (table_name 'orders');

INSERT INTO orders (note) SELECT 'order ' || n FROM generate_series(1, 3000) n;
SELECT tableoid::regclass AS shard, count(*) FROM orders GROUP BY 1 ORDER BY 1;
