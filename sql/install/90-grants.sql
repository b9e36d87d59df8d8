
-- The internal functions run with their caller's rights, and give nothing that the public ones do
-- not. Default privileges must not take them away, since the public functions lead to them.
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA snowflake_id_internal TO PUBLIC;
