CREATE EXTENSION IF NOT EXISTS snowflake_id WITH SCHEMA public;
SELECT pg_catalog.setval('snowflake_id_internal.horizon', 1893456000000, true);
SELECT pg_catalog.setval('snowflake_id_internal.layout', 738999454925037064, true);
