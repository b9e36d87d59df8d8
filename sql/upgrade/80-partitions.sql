DROP FUNCTION snowflake_id_internal.drop_partitions_ddl(regclass, numeric);
