DROP FUNCTION snowflake_id_internal.expired_partitions(regclass, numeric);
