CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), note text NOT NULL);
