-- On the coordinator, after direct_shard.sql on each shard. It only reads, so it needs no worker ID.
--   psql -v host0=... -v port0=... (and 1) -v dbname=... -f direct_coordinator.sql

CREATE EXTENSION postgres_fdw;
CREATE SERVER shard0 FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host0', port :'port0', dbname :'dbname');
CREATE SERVER shard1 FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host1', port :'port1', dbname :'dbname');
CREATE USER MAPPING FOR CURRENT_USER SERVER shard0 OPTIONS (user :'USER');
CREATE USER MAPPING FOR CURRENT_USER SERVER shard1 OPTIONS (user :'USER');

CREATE TABLE customers (id bigint NOT NULL, name text) PARTITION BY HASH (id);
CREATE FOREIGN TABLE customers_0 PARTITION OF customers FOR VALUES WITH (MODULUS 2, REMAINDER 0)
    SERVER shard0 OPTIONS (table_name 'customers');
CREATE FOREIGN TABLE customers_1 PARTITION OF customers FOR VALUES WITH (MODULUS 2, REMAINDER 1)
    SERVER shard1 OPTIONS (table_name 'customers');

CREATE TABLE orders (id bigint NOT NULL, customer_id bigint, note text) PARTITION BY HASH (id);
CREATE FOREIGN TABLE orders_0 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 0)
    SERVER shard0 OPTIONS (table_name 'orders');
CREATE FOREIGN TABLE orders_1 PARTITION OF orders FOR VALUES WITH (MODULUS 2, REMAINDER 1)
    SERVER shard1 OPTIONS (table_name 'orders');
