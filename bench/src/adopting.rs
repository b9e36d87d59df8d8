//! Adopting a schema, beside the best DDL by hand, and surveying a schema.

use cluster_tests::session::Session;

use crate::Bench;
use crate::measure::{interleave, peak_memory, seconds, table};

const ADOPT: &str = "SELECT snowflake_adopt_tables(array_agg(oid::regclass)) FROM pg_class
    WHERE relnamespace = 'app'::regnamespace AND relkind = 'r'";

/// Statements as one block. With many locks held, that is quicker than sending them one by one.
fn block(sql: &str) -> String {
    format!(
        "DO $$DECLARE it text; BEGIN
             FOREACH it IN ARRAY string_to_array($sql${sql}$sql$, ';') LOOP EXECUTE it; END LOOP;
         END$$"
    )
}

/// A schema in which each table refers to two earlier ones, and every fifth has a view.
struct Shape {
    tables: usize,
    rows: usize,
}

impl Shape {
    fn each(&self, step: usize, sql: impl Fn(usize) -> String) -> String {
        (0..self.tables).step_by(step).map(sql).collect()
    }

    fn foreign_keys(&self) -> String {
        self.each(1, |n| {
            format!(
                "ALTER TABLE app.t{n} ADD CONSTRAINT a FOREIGN KEY (a) REFERENCES app.t{},
                                      ADD CONSTRAINT b FOREIGN KEY (b) REFERENCES app.t{};",
                n / 2,
                n / 3
            )
        })
    }

    fn views(&self) -> String {
        self.each(5, |n| format!("CREATE VIEW app.v{n} AS SELECT id, a, note FROM app.t{n};"))
    }

    /// For each table a function that the survey has to read, and for every tenth a check to try.
    fn code(&self) -> String {
        let functions = self.each(1, |n| {
            format!(
                "CREATE FUNCTION app.f{n}(wanted int) RETURNS text LANGUAGE plpgsql AS $$
                 DECLARE parent record;
                 BEGIN
                     SELECT p.* INTO parent FROM app.t{n} t JOIN app.t{0} p ON p.id = t.a
                     WHERE t.id = wanted;
                     IF NOT FOUND THEN RAISE 'there is no row %', wanted; END IF;
                     UPDATE app.t{n} SET note = lower(parent.note) WHERE id = wanted;
                     RETURN app.f{0}(parent.id);
                 END$$;",
                n / 2
            )
        });
        functions + &self.each(10, |n| format!("ALTER TABLE app.t{n} ADD CHECK (a <= id);"))
    }

    fn create(&self, db: &mut Session) {
        let tables = self.each(1, |n| {
            format!(
                "CREATE TABLE app.t{n} (id serial PRIMARY KEY, a int, b int, note text);
                 INSERT INTO app.t{n} (a, b, note) SELECT n, n, n FROM generate_series(1, {}) n;
                 CREATE INDEX ON app.t{n} (a);",
                self.rows
            )
        });
        let (keys, views) = (self.foreign_keys(), self.views());
        db.run(&block(&format!("CREATE SCHEMA app; {tables} {keys} {views}")));
    }

    /// Rewrites each table once, checks each foreign key once, and looks for no obstacle.
    fn by_hand(&self) -> String {
        [
            self.each(5, |n| format!("DROP VIEW app.v{n};")),
            self.each(1, |n| format!("ALTER TABLE app.t{n} DROP CONSTRAINT a, DROP CONSTRAINT b;")),
            self.each(1, |n| {
                format!(
                    "ALTER TABLE app.t{n} ALTER id TYPE bigint, ALTER a TYPE bigint, ALTER b TYPE bigint,
                         ALTER id SET DEFAULT snowflake_next();
                     DROP SEQUENCE app.t{n}_id_seq;"
                )
            }),
            self.foreign_keys(),
            self.views(),
        ]
        .concat()
    }
}

pub fn adopt(Bench { cluster, db, .. }: &mut Bench) {
    let shapes = [(10, 50_000), (100, 10), (1000, 10)];
    let results = shapes.map(|(tables, rows)| {
        let shape = Shape { tables, rows };
        shape.create(db);
        db.run("ANALYZE");
        let ways = [ADOPT.into(), block(&shape.by_hand())];
        let times = interleave(&format!("adopt {tables}"), 3, &ways, |way| {
            // A new connection, as for a real migration.
            let mut db = cluster.session();
            db.run("BEGIN");
            let time = seconds(&mut db, way);
            db.run("ROLLBACK");
            [time]
        });
        db.run("DROP SCHEMA app CASCADE");
        times
    });

    table(
        "Adopting a schema",
        "tables | rows in each | `snowflake_adopt_tables`, seconds | by hand, seconds | relative to by hand",
    );
    for ((tables, rows), times) in shapes.iter().zip(&results) {
        let ([ours], [by_hand]) = (&times[0], &times[1]);
        println!(
            "| {tables} | {rows} | {} | {} | {} |",
            ours.show(2),
            by_hand.show(2),
            ours.over(by_hand)
        );
    }
    println!(
        "\nTen times the tables take {} times as long.",
        results[2][0][0].over(&results[1][0][0])
    );
}

/// Schemas with one table and ten short functions each. The first is called `app`.
fn tenants(count: usize) -> String {
    let tenant = |n| {
        let schema = if n == 0 { "app".into() } else { format!("tenant{n}") };
        let function = |f| {
            format!(
                "CREATE FUNCTION {schema}.f{f}(wanted int) RETURNS text LANGUAGE plpgsql
                 AS 'BEGIN RETURN (SELECT note FROM orders WHERE id = wanted); END';"
            )
        };
        format!(
            "CREATE SCHEMA {schema}; CREATE TABLE {schema}.orders (id serial PRIMARY KEY, note text);"
        ) + &String::from_iter((0..10).map(function))
    };
    (0..count).map(tenant).collect()
}

pub fn survey(Bench { cluster, .. }: &mut Bench) {
    // The survey reads all the code in a database, so each case has a database of its own.
    let database = |n: usize| cluster.create_database(&format!("survey_{n}"));
    for (n, tables) in [100, 1000].into_iter().enumerate() {
        let (mut db, shape) = (database(n), Shape { tables, rows: 10 });
        shape.create(&mut db);
        db.run(&shape.code());
    }
    database(2).run(&tenants(20));
    database(3).run(&tenants(200));
    let body = String::from_iter(
        (0..66_000).map(|n| format!("UPDATE orders SET note = 'a' WHERE id = {n};")),
    );
    database(4).run(&format!(
        "{} CREATE FUNCTION app.long() RETURNS void LANGUAGE plpgsql AS $$BEGIN {body} END$$",
        tenants(1)
    ));
    let titles = [
        "100 tables and functions",
        "1,000 tables and functions",
        "one of 20 schemas, with a table and ten functions each",
        "one of 200 such schemas",
        "one table, and a function of 3 MB",
    ];
    let results = interleave("survey", 3, &[0, 1, 2, 3, 4], |n| {
        let mut db = cluster.session_with(&format!("dbname=survey_{n}"));
        [seconds(&mut db, "SELECT count(*) FROM snowflake_survey('app')"), peak_memory(&mut db)]
    });

    table("Surveying a schema", "schema | seconds | backend's peak memory, MB");
    for (title, [time, memory]) in titles.iter().zip(&results) {
        println!("| {title} | {} | {} |", time.show(2), memory.show(0));
    }
}
