
-- The public functions call the internal ones with their caller's rights. So every role must be able
-- to execute the internal functions, whatever the default privileges are. That is safe, because none
-- of them lets a role do anything that it could not do otherwise. Only query_as_owner changes the
-- role, and it checks the caller's rights itself.
GRANT EXECUTE ON ALL ROUTINES IN SCHEMA snowflake_id_internal TO PUBLIC;
