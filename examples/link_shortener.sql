-- Short links whose codes look random, start at 4 characters, and grow only when all 14,776,336 of
-- those are used. Masking is one-to-one, so two links never get the same code.

CREATE SEQUENCE link_counter MINVALUE 0;

CREATE TABLE links (code text COLLATE "C" PRIMARY KEY, url text NOT NULL);

-- The key lives in a table that only its owner can read. In a column default, everyone could.
-- It must never change: under another key, new codes would collide with old ones.
CREATE TABLE link_key (key bytea NOT NULL);
INSERT INTO link_key VALUES (sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

-- Random letters sometimes spell a word. Fill this table with those that no code may contain.
CREATE TABLE blocked_words (word text COLLATE "C" PRIMARY KEY CHECK (trim(word) ~ '^[A-Za-z0-9]{3,}$'));

CREATE FUNCTION is_blocked(code text) RETURNS boolean STABLE
RETURN EXISTS (SELECT FROM blocked_words WHERE strpos(lower(code COLLATE "C"), lower(trim(word))) > 0);

-- The planner expects much work from a recursive query, and with JIT would compile it at each call.
CREATE FUNCTION shorten(target text) RETURNS text SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off
BEGIN ATOMIC
    WITH RECURSIVE tried(code) AS (
        SELECT snowflake_mask(nextval('link_counter'), key) FROM link_key
        UNION ALL
        SELECT snowflake_mask(nextval('link_counter'), key) FROM link_key, tried WHERE is_blocked(code)
    )
    INSERT INTO links (code, url) SELECT code, target FROM tried WHERE NOT is_blocked(code)
    RETURNING code;
END;

-- A visitor can type anything. An unknown or malformed code gives no row.
CREATE FUNCTION expand(typed text) RETURNS SETOF text STABLE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
BEGIN ATOMIC
    SELECT url FROM links WHERE code = trim(typed);
END;

SELECT shorten('https://example.com/a'), shorten('https://example.com/b');
SELECT code, expand(code) FROM links ORDER BY url;
