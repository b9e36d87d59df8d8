//! The objects that a random schema can have.
//!
//! In each, `{t}` is a table, `{c}` a column of it that holds the key, and `{n}` a number for unique names.
//! `{root}` and `{key}` are the table that is adopted and its key. Every table has `n`, `amount` and `note`.

/// What every schema has.
pub const COMMON: &str = r#"
    CREATE SCHEMA app; CREATE SCHEMA "Other Schema"; SET search_path = app, public;
    GRANT ALL ON SCHEMA app, "Other Schema" TO "View Owner";
    CREATE TABLE fired (trigger_name name, operation text);
    CREATE FUNCTION log_firing() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO app.fired VALUES (TG_NAME, TG_OP); RETURN NULL; END';
    CREATE FUNCTION count_change() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN NEW.amount := OLD.amount + 1; RETURN NEW; END';
    CREATE FUNCTION lowest() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT 0';
    CREATE FUNCTION above_lowest(bigint) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN $1 > lowest(); END';
    CREATE FUNCTION only_int(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1'"#;

/// Objects that must not make the script refuse.
pub const HARMLESS: &[&str] = &[
    // Constraints.
    "ALTER TABLE {t} ADD CHECK ({c} > 0)",
    "ALTER TABLE {t} ADD CONSTRAINT c{n} CHECK ({c} > 0 OR amount > 0) NO INHERIT;
     COMMENT ON CONSTRAINT c{n} ON {t} IS 'it''s $ddl$ 100%'",
    "ALTER TABLE {t} ADD CHECK ({c} IS NOT NULL OR note::timestamp without time zone > '2020-01-01' OR true)",
    "ALTER TABLE {t} ADD CHECK (above_lowest(n))",
    "ALTER TABLE {t} ADD CHECK ({c} NOT IN (-1, -2) AND {c} BETWEEN -5 AND 9223372036854775807)",
    "ALTER TABLE {t} ADD CHECK (coalesce({c}, 1::smallint) <> 0 AND note <> '{key} zone')",
    "ALTER TABLE {t} ADD UNIQUE ({c}, n)",
    "ALTER TABLE {t} ADD CONSTRAINT \"U {n}\" UNIQUE (n) INCLUDE ({c}) WITH (fillfactor = 80);
     COMMENT ON CONSTRAINT \"U {n}\" ON {t} IS 'constraint'; COMMENT ON INDEX {schema}.\"U {n}\" IS 'index'",
    "ALTER TABLE {t} ADD UNIQUE (n) DEFERRABLE",
    "ALTER TABLE {t} ADD FOREIGN KEY ({c}) REFERENCES {root} ON UPDATE CASCADE ON DELETE CASCADE NOT VALID",
    "ALTER TABLE {t} ADD CONSTRAINT f{n} FOREIGN KEY ({c}) REFERENCES {root} MATCH FULL INITIALLY DEFERRED;
     COMMENT ON CONSTRAINT f{n} ON {t} IS 'foreign key'",
    // Indexes and statistics.
    "CREATE INDEX ON {t} ({c})",
    "CREATE INDEX ON {t} ({c} DESC NULLS LAST, note COLLATE \"POSIX\" text_pattern_ops) WITH (fillfactor = 70)",
    "CREATE INDEX ON {t} (amount) WHERE {c} > 5 AND note <> 'id'",
    "CREATE INDEX ON {t} (({c} / 10), ({c}::text))",
    "CREATE INDEX i{n} ON {t} (({c} + amount)); ALTER INDEX {schema}.i{n} ALTER 1 SET STATISTICS 20",
    "CREATE UNIQUE INDEX ON {t} (n) INCLUDE ({c}) WHERE n > 0",
    "CREATE INDEX ON {t} USING hash ({c})",
    "CREATE INDEX ON {t} USING brin ({c}) WITH (pages_per_range = 4)",
    "CREATE INDEX ON {t} USING gin ((ARRAY[{c}]))",
    "CREATE INDEX i{n} ON {t} ({c}, amount); ALTER TABLE {t} CLUSTER ON i{n}",
    "ALTER TABLE {t} ALTER {c} SET NOT NULL; CREATE UNIQUE INDEX i{n} ON {t} ({c}, n);
     ALTER TABLE {t} REPLICA IDENTITY USING INDEX i{n}",
    "CREATE STATISTICS s{n} (ndistinct) ON {c}, amount FROM {t}; COMMENT ON STATISTICS s{n} IS 'statistics'",
    "CREATE STATISTICS \"Other Schema\".s{n} ON ({c} / 2), n FROM {t};
     ALTER STATISTICS \"Other Schema\".s{n} SET STATISTICS 50",
    // Properties of columns and tables.
    "COMMENT ON COLUMN {t}.{c} IS 'a \\ b '' c'",
    "GRANT SELECT ({c}, note), UPDATE ({c}) ON {t} TO reader",
    "GRANT INSERT ({c}) ON {t} TO reader WITH GRANT OPTION; GRANT REFERENCES ({c}) ON {t} TO PUBLIC",
    "ALTER TABLE {t} ALTER {c} SET STATISTICS 7, ALTER {c} SET (n_distinct = -0.5)",
    "ALTER TABLE {t} ALTER {c} SET NOT NULL",
    "ALTER TABLE {t} REPLICA IDENTITY FULL, SET (fillfactor = 50)",
    "ALTER TABLE {t} ADD g{n} int GENERATED ALWAYS AS (amount * 2) STORED",
    "ALTER TABLE {t} ADD late{n} int DEFAULT 5; CREATE SEQUENCE {schema}.q{n} OWNED BY {t}.late{n}",
    // Views.
    "CREATE VIEW v{n} AS SELECT {c}, note FROM {t}; CREATE VIEW \"Other Schema\".v{n} AS TABLE v{n}",
    "CREATE VIEW v{n} (a, b) WITH (security_barrier) AS SELECT {c}, amount FROM {t} WHERE {c} > 0 WITH CHECK OPTION;
     GRANT SELECT (a), UPDATE ON v{n} TO reader; COMMENT ON COLUMN v{n}.a IS 'column'; ALTER VIEW v{n} ALTER b SET DEFAULT 3",
    "CREATE VIEW v{n} AS SELECT r.{key} AS k, r.note, count(*) FROM {root} r JOIN {t} t ON t.{c} = r.{key} GROUP BY r.{key}",
    "CREATE VIEW v{n} AS SELECT a.{c} FROM {t} a JOIN {t} b USING ({c}) UNION SELECT amount FROM {root}",
    "CREATE VIEW v{n} AS SELECT count(*) FROM {t} a NATURAL JOIN {root} b",
    "CREATE VIEW v{n} AS WITH RECURSIVE r(k) AS (SELECT {c} FROM {t} UNION SELECT k FROM r) SELECT max(k) FROM r",
    "CREATE VIEW v{n} AS SELECT amount FROM {t}",
    "CREATE MATERIALIZED VIEW m{n} AS SELECT note FROM {t}",
    // Policies.
    "ALTER TABLE {t} ENABLE ROW LEVEL SECURITY; CREATE POLICY p{n} ON {t} TO reader USING ({c} > 0) WITH CHECK ({c} <> 5);
     COMMENT ON POLICY p{n} ON {t} IS 'policy'",
    "CREATE POLICY \"P {n}\" ON fired AS RESTRICTIVE FOR SELECT USING (EXISTS (SELECT FROM {t} t WHERE t.{c} = 1))",
    "CREATE POLICY p{n} ON {t} FOR INSERT WITH CHECK ({c} IN (SELECT r.{key} FROM {root} r))",
    // Triggers and functions.
    "CREATE TRIGGER t{n} AFTER INSERT OR UPDATE OR DELETE ON {t} FOR EACH ROW EXECUTE FUNCTION log_firing()",
    "CREATE TRIGGER t{n} AFTER UPDATE ON {t} EXECUTE FUNCTION log_firing(); ALTER TABLE {t} ENABLE ALWAYS TRIGGER t{n}",
    "CREATE TRIGGER t{n} AFTER UPDATE OF amount ON {t} FOR EACH ROW EXECUTE FUNCTION log_firing()",
    "CREATE CONSTRAINT TRIGGER t{n} AFTER UPDATE ON {t} INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION log_firing()",
    "CREATE TRIGGER t{n} AFTER UPDATE ON {t} FOR EACH ROW EXECUTE FUNCTION log_firing(); ALTER TABLE {t} DISABLE TRIGGER t{n}",
    "CREATE TRIGGER zzz{n} BEFORE UPDATE ON {t} FOR EACH ROW EXECUTE FUNCTION count_change()",
    "CREATE TRIGGER z{n} BEFORE UPDATE ON {t} FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    "CREATE FUNCTION f{n}() RETURNS bigint LANGUAGE plpgsql AS $$BEGIN RETURN (SELECT max(t.{c}) FROM {t} t); END$$",
];

/// More of those, each with the first version of PostgreSQL that has it.
pub const HARMLESS_FROM: &[(i64, &str)] = &[
    (15, "CREATE UNIQUE INDEX ON {t} ({c}, n) NULLS NOT DISTINCT"),
    (15, "CREATE VIEW v{n} WITH (security_invoker) AS SELECT {c} FROM {t}"),
    (15, "ALTER TABLE {t} ADD FOREIGN KEY ({c}) REFERENCES {root} ON DELETE SET NULL ({c})"),
    (18, "ALTER TABLE {t} ADD CHECK ({c} <> 1001) NOT ENFORCED"),
    (18, "ALTER TABLE {t} ADD FOREIGN KEY ({c}) REFERENCES {root} NOT ENFORCED"),
    (18, "ALTER TABLE {t} ADD CONSTRAINT nn{n} NOT NULL {c}"),
    (18, "ALTER TABLE {t} ADD g{n} int GENERATED ALWAYS AS (amount + 1) VIRTUAL"),
];

/// This is harmless on the extension. The stand-in refuses a table that the caller does not own.
pub const OTHER_OWNER: &str = r#"ALTER TABLE {t} OWNER TO "View Owner""#;

/// Objects for which the script may refuse.
pub const AWKWARD: &[&str] = &[
    "ALTER TABLE {t} ADD CHECK (amount > 0) NOT VALID",
    "ALTER TABLE {t} ADD CHECK ({c} < 100000)",
    "ALTER TABLE {t} ADD CHECK (only_int({c}::int) > 0 OR true)",
    "ALTER TABLE {t} ADD CHECK (above_lowest({c}))",
    "ALTER TABLE {t} ADD UNIQUE ({c}, n) DEFERRABLE",
    "ALTER TABLE {t} ADD EXCLUDE (n WITH =, {c} WITH =)",
    "ALTER TABLE {t} ADD g{n} bigint GENERATED ALWAYS AS ({c}) STORED",
    "ALTER TABLE {t} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY p{n} ON {t} USING (true)",
    "CREATE INDEX ON {t} (({c} % 10))",
    "CREATE INDEX ON {t} (only_int({c}))",
    "CREATE INDEX ON {t} USING brin ({c} int4_minmax_multi_ops)",
    "CREATE INDEX ON {t} (above_lowest(n))",
    "CREATE STATISTICS s{n} ON (only_int({c})) FROM {t}",
    "CREATE VIEW v{n} AS SELECT only_int({c}) FROM {t} WHERE false",
    "CREATE VIEW v{n} AS SELECT a, b, c FROM {t} t(a, b, c)",
    "CREATE VIEW v{n} AS SELECT {c} FROM {t}; CREATE POLICY p{n} ON fired USING (EXISTS (TABLE v{n}))",
    "CREATE VIEW v{n} AS SELECT {c} FROM {t}; CREATE RULE r AS ON DELETE TO v{n} DO INSTEAD NOTHING",
    "CREATE VIEW v{n} AS SELECT {c} FROM {t} a FULL JOIN {t} b USING ({c}), (SELECT 1 AS {c}) s(x) LIMIT 0",
    "CREATE MATERIALIZED VIEW m{n} AS SELECT {c} FROM {t}",
    "CREATE POLICY p{n} ON {t} USING (only_int({c}) > 0)",
    "CREATE TRIGGER t{n} AFTER UPDATE OF {c} ON {t} FOR EACH ROW EXECUTE FUNCTION log_firing()",
    "CREATE TRIGGER \"é{n}\" BEFORE UPDATE ON {t} FOR EACH ROW EXECUTE FUNCTION count_change()",
    "ALTER TABLE {t} ADD g{n} int GENERATED ALWAYS AS (n + 1) STORED;
     CREATE TRIGGER t{n} AFTER UPDATE OF g{n} ON {t} FOR EACH ROW EXECUTE FUNCTION log_firing()",
    "CREATE RULE r{n} AS ON UPDATE TO {t} DO INSERT INTO fired VALUES ('rule')",
    "CREATE FUNCTION f{n}() RETURNS bigint RETURN (SELECT max(t.{c}) FROM {t} t)",
    "CREATE TABLE child{n} () INHERITS ({t})",
];
