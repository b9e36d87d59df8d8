-- On both writers. Each needs PostgreSQL 16 or newer, wal_level = logical and a worker ID of its own.
\set ON_ERROR_STOP on

DO $$ BEGIN
    IF current_setting('server_version_num')::int < 160000 THEN
        RAISE 'two writers need PostgreSQL 16 or newer';
    END IF;
END $$;

-- This server's name, which stays the same when its worker ID changes.
SELECT gen_random_uuid() AS name \gset
CREATE FUNCTION this_server() RETURNS uuid IMMUTABLE RETURN :'name'::uuid;

CREATE TABLE orders (
    id bigint PRIMARY KEY DEFAULT snowflake_next(),
    home uuid NOT NULL DEFAULT this_server(),
    note text
);

-- If both servers changed one row, each would end up with the other's version. So only the server
-- that wrote a row may change it. Replication does not fire these triggers.
CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE 'only a row''s home server may write it' USING HINT = 'Connect to the other writer.';
END $$;
CREATE TRIGGER new_row_is_ours AFTER INSERT OR UPDATE ON orders
    FOR EACH ROW WHEN (NEW.home <> this_server()) EXECUTE FUNCTION refuse_change();
CREATE TRIGGER old_row_is_ours AFTER UPDATE OR DELETE ON orders
    FOR EACH ROW WHEN (OLD.home <> this_server()) EXECUTE FUNCTION refuse_change();
CREATE TRIGGER no_truncate BEFORE TRUNCATE ON orders EXECUTE FUNCTION refuse_change();

-- Each server publishes its own rows. That filter needs this replica identity, which also serves a feed.
CREATE UNIQUE INDEX orders_by_home ON orders (home, id);
ALTER TABLE orders REPLICA IDENTITY USING INDEX orders_by_home;
CREATE PUBLICATION orders FOR TABLE orders WHERE (home = :'name');
