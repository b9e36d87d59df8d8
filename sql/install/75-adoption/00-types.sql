
-- Adopting a key means making snowflake_next() its default, and widening to bigint every column that will hold the
-- new IDs. Read docs/internals/adoption.md first: it has the terms, and says what each folder here does.
--
-- This file has the types that the steps pass to each other. In them and elsewhere, `label` is the name of a column
-- or other object, since `name` is a type.

CREATE TYPE snowflake_id_internal.key_kind AS ENUM (
    'sequence',   -- It is serial or an identity column.
    'generator',  -- Its default calls some other function.
    'adopted',    -- Its default is already one of ours.
    'inherited',  -- It comes from a parent table, and moves only with that.
    'other'       -- It is no integer, or nothing fills it.
);
COMMENT ON TYPE snowflake_id_internal.key_kind IS 'what fills a key';
GRANT USAGE ON TYPE snowflake_id_internal.key_kind TO PUBLIC;

-- `source` is the text of the column's default.
CREATE TYPE snowflake_id_internal.key AS (tbl regclass, col name, kind snowflake_id_internal.key_kind, source text);
COMMENT ON TYPE snowflake_id_internal.key IS 'a column to adopt, what fills it, and its default';
GRANT USAGE ON TYPE snowflake_id_internal.key TO PUBLIC;

CREATE TYPE snowflake_id_internal.key_column AS
    (rel regclass, num smallint, label name, narrow boolean, inherited boolean);
COMMENT ON TYPE snowflake_id_internal.key_column IS 'a column that will hold new IDs';
GRANT USAGE ON TYPE snowflake_id_internal.key_column TO PUBLIC;

CREATE TYPE snowflake_id_internal.reached_column AS
    (key_table regclass, rel regclass, num smallint, label name, narrow boolean, inherited boolean);
COMMENT ON TYPE snowflake_id_internal.reached_column IS
    'a column that will hold new IDs, with the table whose key they come from';
GRANT USAGE ON TYPE snowflake_id_internal.reached_column TO PUBLIC;

CREATE TYPE snowflake_id_internal.check_purpose AS ENUM (
    'survey',    -- snowflake_survey. Each key is judged by itself, and no ID is generated.
    'dry run',   -- The keys are judged together, and no ID is generated.
    'script',    -- snowflake_adoption_script. It is like a dry run, but may continue an online attempt.
    'adoption',  -- The keys are judged together, with a real ID, before any lock is taken.
    'recheck'    -- The same just before the DDL runs, but only for obstacles, and only in the tables that change.
);
COMMENT ON TYPE snowflake_id_internal.check_purpose IS 'why obstacles and risks are looked for';
GRANT USAGE ON TYPE snowflake_id_internal.check_purpose TO PUBLIC;

-- The user reads an obstacle as one sentence, "problem, so remedy". `key_table` is the table whose key it stops.
CREATE TYPE snowflake_id_internal.obstacle AS (key_table regclass, problem text, remedy text);
COMMENT ON TYPE snowflake_id_internal.obstacle IS 'a finding that makes adoption refuse';
GRANT USAGE ON TYPE snowflake_id_internal.obstacle TO PUBLIC;

CREATE TYPE snowflake_id_internal.widening AS ENUM (
    'rewrite',  -- ALTER COLUMN ... TYPE, under an exclusive lock.
    'swap'      -- Online: a twin takes the column's place.
);
COMMENT ON TYPE snowflake_id_internal.widening IS 'how narrow columns become bigint';
GRANT USAGE ON TYPE snowflake_id_internal.widening TO PUBLIC;

-- The stages of an online attempt are in their order, and are compared.
CREATE TYPE snowflake_id_internal.stage AS ENUM (
    'prepare',  -- Adding the twins.
    'fill',     -- Copying the old rows.
    'index',    -- Building the twins' indexes.
    'swap',     -- Putting the twins in their columns' places.
    'adopt'     -- Not online: a whole adoption in one transaction.
);
COMMENT ON TYPE snowflake_id_internal.stage IS 'which work a precondition guards';
GRANT USAGE ON TYPE snowflake_id_internal.stage TO PUBLIC;
