-- Short links whose codes look random, start at 4 characters, and grow only when all 14,776,336 of
-- those are used. Masking is one-to-one, so there is no collision and nothing to check or retry.

CREATE SEQUENCE link_counter MINVALUE 0;

CREATE TABLE links (code text COLLATE "C" PRIMARY KEY, url text NOT NULL);

-- The key lives in a table that only its owner can read. In a column default, everyone could.
-- It must never change: under another key, new codes would collide with old ones.
CREATE TABLE link_key (key bytea NOT NULL);
INSERT INTO link_key VALUES (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

CREATE FUNCTION shorten(target text) RETURNS text SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    INSERT INTO links (code, url)
    SELECT snowflake_mask(nextval('link_counter'), key), target FROM link_key
    RETURNING code;
END;

SELECT shorten('https://example.com/a'), shorten('https://example.com/b');
SELECT code, url FROM links ORDER BY url;
