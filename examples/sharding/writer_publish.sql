-- On both writers, each with wal_level = logical and a worker ID of its own.

CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), note text);
CREATE PUBLICATION orders FOR TABLE orders WITH (publish = 'insert');
