-- A timeline that is ordered and paged by ID alone. There is no created_at column.
--
-- A tweet is copied to its readers' inboxes when it is written. Accounts with 1,000 followers or
-- more skip that, and are merged in when a timeline is read.

CREATE TABLE users (
    id bigint PRIMARY KEY DEFAULT snowflake_next(),
    handle text NOT NULL UNIQUE,
    followers integer NOT NULL DEFAULT 0,
    popular boolean GENERATED ALWAYS AS (followers >= 1000) STORED
);

CREATE TABLE follows (
    author bigint REFERENCES users,
    reader bigint REFERENCES users,
    PRIMARY KEY (author, reader)
) PARTITION BY HASH (author);
CREATE INDEX ON follows (reader);

CREATE TABLE tweets (
    author bigint REFERENCES users,
    id bigint DEFAULT snowflake_next(),
    body text NOT NULL,
    PRIMARY KEY (author, id)
) PARTITION BY HASH (author);

CREATE TABLE inbox (
    reader bigint,
    id bigint,
    author bigint NOT NULL,
    PRIMARY KEY (reader, id)
) PARTITION BY HASH (reader);

DO $$
DECLARE
    parent text;
BEGIN
    FOREACH parent IN ARRAY ARRAY['follows', 'tweets', 'inbox'] LOOP
        FOR shard IN 0..3 LOOP
            EXECUTE format('CREATE TABLE %I PARTITION OF %I FOR VALUES WITH (MODULUS 4, REMAINDER %s)',
                           parent || '_' || shard, parent, shard);
        END LOOP;
    END LOOP;
END
$$;

CREATE FUNCTION user_id(name text) RETURNS bigint STABLE
    RETURN (SELECT id FROM users WHERE handle = name);

CREATE FUNCTION follow(who bigint, whom bigint) RETURNS void BEGIN ATOMIC
    INSERT INTO follows (author, reader) VALUES (whom, who);
    UPDATE users SET followers = followers + 1 WHERE id = whom;
END;

CREATE FUNCTION post(who bigint, words text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    tweet bigint;
BEGIN
    INSERT INTO tweets (author, body) VALUES (who, words) RETURNING id INTO tweet;
    IF NOT (SELECT popular FROM users WHERE id = who) THEN
        INSERT INTO inbox (reader, id, author) SELECT reader, tweet, who FROM follows WHERE author = who;
    END IF;
    RETURN tweet;
END
$$;

-- A page is the newest tweets with since_id < id <= max_id. For the next page, pass the lowest ID
-- less one as max_id.
CREATE FUNCTION user_timeline(
    who bigint, since_id bigint = 0, max_id bigint = 9223372036854775807, page integer = 20
) RETURNS SETOF tweets STABLE BEGIN ATOMIC
    SELECT * FROM tweets WHERE author = who AND id > since_id AND id <= max_id
    ORDER BY id DESC LIMIT page;
END;

CREATE FUNCTION home_timeline(
    who bigint, since_id bigint = 0, max_id bigint = 9223372036854775807, page integer = 20
) RETURNS SETOF tweets STABLE BEGIN ATOMIC
    (SELECT tweets.* FROM inbox JOIN tweets USING (author, id)
     WHERE reader = who AND id > since_id AND id <= max_id
     ORDER BY id DESC LIMIT page)
    -- Not UNION ALL: tweets from before an account became popular are in both.
    UNION
    SELECT merged.*
    FROM follows JOIN users ON users.id = follows.author AND popular,
         user_timeline(follows.author, since_id, max_id, page) merged
    WHERE reader = who
    ORDER BY id DESC LIMIT page;
END;

-- Polling: all that is new since the highest ID of the last call, oldest first. A lower ID can commit
-- after a higher one, so this stops at the settled ID, below which no tweet can still appear.
CREATE FUNCTION new_tweets(who bigint, since_id bigint) RETURNS SETOF tweets STABLE BEGIN ATOMIC
    SELECT * FROM home_timeline(who, since_id, snowflake_settled(), NULL) ORDER BY id;
END;

INSERT INTO users (handle) VALUES ('reader'), ('friend'), ('news'), ('stranger');
INSERT INTO users (handle) SELECT 'fan' || n FROM generate_series(1, 999) n;
SELECT count(follow(id, user_id('news'))) FROM users WHERE handle LIKE 'fan%' OR handle = 'reader';
SELECT follow(user_id('reader'), user_id('friend'));

SELECT post(user_id('friend'), 'good morning');
SELECT post(user_id('news'), 'rain at noon');
SELECT post(user_id('stranger'), 'anyone there?');
SELECT post(user_id('friend'), 'bring an umbrella');

SELECT snowflake_time(id) AS posted_at, body FROM home_timeline(user_id('reader'));
