-- On both writers, after writer_publish.sql on both:
--   psql -v peer='host=... dbname=...' -f writer_subscribe.sql
\set ON_ERROR_STOP on

\set peer_worker_id `psql -XAt -c 'SELECT worker_id FROM snowflake_status' -d :'peer'`
SELECT coalesce(worker_id <> nullif(:'peer_worker_id', '')::int, false) AS differ FROM snowflake_status \gset
\if :differ
\else
DO $$ BEGIN RAISE 'the peer must be reachable, and each writer needs a worker ID of its own'; END $$;
\endif

-- PostgreSQL would warn that the first copy may include our own rows. The publication leaves them out.
SET client_min_messages = error;
CREATE SUBSCRIPTION peer CONNECTION :'peer' PUBLICATION orders WITH (origin = none);
