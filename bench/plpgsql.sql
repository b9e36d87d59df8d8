-- The kind of generator that people write by hand, for comparison. It repeats IDs if the clock
-- steps back or more than 4,096 are generated in a millisecond.

CREATE SEQUENCE plpgsql_sequence;

CREATE FUNCTION plpgsql_snowflake() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    RETURN ((date_part('epoch', clock_timestamp()) * 1000)::bigint - 1288834974657) << 22
        | (1 << 12) | (nextval('plpgsql_sequence') & 4095);
END
$$;
