-- On both writers, after writer_publish.sql on both and before the first insert:
--   psql -v peer='host=... dbname=...' -f writer_subscribe.sql

SELECT current_setting('server_version_num')::int >= 160000 AS has_origin \gset
\if :has_origin
CREATE SUBSCRIPTION peer CONNECTION :'peer' PUBLICATION orders WITH (copy_data = false, origin = none);
\else
-- Before PostgreSQL 16 the peer sends our own rows back. Their IDs tell them apart.
SELECT worker_id FROM snowflake_status \gset
CREATE FUNCTION skip_row() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE TRIGGER skip_echo BEFORE INSERT ON orders FOR EACH ROW
    WHEN (snowflake_worker_id(NEW.id) = :worker_id) EXECUTE FUNCTION skip_row();
ALTER TABLE orders ENABLE REPLICA TRIGGER skip_echo;
CREATE SUBSCRIPTION peer CONNECTION :'peer' PUBLICATION orders WITH (copy_data = false);
\endif
