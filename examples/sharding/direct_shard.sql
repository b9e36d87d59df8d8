-- On each of two servers, which have the extension and a worker ID each:
--   psql -v shard=0 -f direct_shard.sql      (and shard=1 on the other)

CREATE TABLE customers (
    id bigint PRIMARY KEY DEFAULT snowflake_next_in_shard(:shard, 2) CHECK (snowflake_shard(id, 2) = :shard),
    name text
);

CREATE TABLE orders (id bigint PRIMARY KEY, customer_id bigint NOT NULL REFERENCES customers, note text);

-- A default cannot read another column, so a trigger gives an order its key.
CREATE FUNCTION beside_customer() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.id := coalesce(NEW.id, snowflake_next_in_shard(snowflake_shard(NEW.customer_id, 64), 64));
    RETURN NEW;
END
$$;
CREATE TRIGGER key BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION beside_customer();
