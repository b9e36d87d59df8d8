-- The table and the schema that docs/public-ids.md uses.

CREATE TABLE invoices (id bigint PRIMARY KEY DEFAULT snowflake_next(), total numeric);
INSERT INTO invoices (total) VALUES (120), (80);
CREATE SCHEMA api;
