\echo Use "ALTER EXTENSION snowflake_id UPDATE" to load this file. \quit
