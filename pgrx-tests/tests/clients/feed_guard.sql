-- Refuses a row that a feed could skip, in every table of orders that a recipe creates from now on.
--
-- snowflake_settled() stays below the IDs of an open transaction, including the caller's own. So a new
-- row's key is already settled only if an earlier transaction generated it.

CREATE SCHEMA feed_guard;
CREATE SEQUENCE feed_guard.rows_checked;

CREATE FUNCTION feed_guard.check_row() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    -- Read through JSON, because checks change the column's type and NEW.id would keep a stale plan.
    new_key bigint := to_jsonb(NEW) ->> 'id';
BEGIN
    IF new_key <= snowflake_settled() THEN
        RAISE 'a feed could skip the row with key %', new_key;
    END IF;
    PERFORM nextval('feed_guard.rows_checked');
    RETURN NULL;
END $$;

CREATE FUNCTION feed_guard.add_trigger() RETURNS event_trigger LANGUAGE plpgsql AS $$
DECLARE
    new_table text;
BEGIN
    FOR new_table IN
        SELECT DISTINCT object_identity FROM pg_event_trigger_ddl_commands()
        WHERE object_type = 'table' AND object_identity ~ 'orders?$'
    LOOP
        EXECUTE format('CREATE TRIGGER feed_guard AFTER INSERT ON %s
                        FOR EACH ROW EXECUTE FUNCTION feed_guard.check_row()', new_table);
    END LOOP;
END $$;

CREATE EVENT TRIGGER feed_guard ON ddl_command_end WHEN TAG IN ('CREATE TABLE')
    EXECUTE FUNCTION feed_guard.add_trigger();
