-- +goose Up
CREATE TABLE orders (id bigint PRIMARY KEY DEFAULT snowflake_next(), note text);

-- +goose Down
DROP TABLE orders;
