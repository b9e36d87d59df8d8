-- On each of the three shards. They only store IDs, so they need no extension.

CREATE TABLE orders (id bigint PRIMARY KEY, note text);
