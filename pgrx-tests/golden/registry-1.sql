CREATE TABLE public.snowflake_id_leases (
    worker_id integer PRIMARY KEY,
    holder text NOT NULL,
    from_ms bigint NOT NULL,
    until_ms bigint NOT NULL,
    expires_ms bigint NOT NULL,
    version bigint NOT NULL
);
INSERT INTO public.snowflake_id_leases VALUES
    (7, '', 0, 1893456000000, 0, 12),
    (8, 'an application', 0, 1893456000000, 4102444800000, 3);
