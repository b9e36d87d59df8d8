-- A database in which TypeORM's dropSchema works. Run this file with psql.
-- dropSchema drops every view of the first schema in search_path, so the extension goes elsewhere.

CREATE DATABASE shop_test;
ALTER DATABASE shop_test SET search_path = public, extensions;
\connect shop_test
CREATE SCHEMA extensions;
GRANT USAGE ON SCHEMA extensions TO PUBLIC;
CREATE EXTENSION snowflake_id SCHEMA extensions;
