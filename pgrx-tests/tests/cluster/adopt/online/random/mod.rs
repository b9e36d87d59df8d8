//! The script on schemas that are put together at random: it ends as `snowflake_adopt` would, or it is refused
//! before any change. The application writes after each step, and on some schemas another migration runs meanwhile.
//!
//! Each schema is built twice. The first is adopted online, and all that the application does to it is recorded. The
//! second gets the same statements, with `snowflake_adopt` in place of the swap. Each statement must have the same
//! outcome both times, and the two must end with the same catalog and rows.
//!
//! `SCHEMAS=n` sets how many schemas are tried, and `SEED=n` the seed of the first.

mod parts;
mod schema;

use std::collections::{BTreeMap, BTreeSet};

use cluster_tests::session::Session;
use fastrand::Rng;

use self::schema::Schema;
use super::as_owner;

const STATE: &str = include_str!("state.sql");

/// How a schema's attempt ended, if it kept the rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Ending {
    Adopted,
    Refused,
    AdoptedAfterChange,
    UndoneAfterChange,
}

/// How the rule was broken.
type Fault = String;

fn describe(error: &postgres::Error) -> String {
    let error = error.as_db_error().expect("the server is up");
    format!("{} {error}", error.code().code())
}

/// Runs SQL, and gives the SQLSTATE if that fails.
fn outcome(db: &mut Session, sql: &str) -> Result<(), String> {
    db.try_run(sql).map(drop).map_err(|error| describe(&error)[..5].into())
}

fn start_afresh(db: &mut Session) {
    db.run(r#"DROP SCHEMA IF EXISTS app, "Other Schema" CASCADE"#);
    db.run(parts::COMMON);
    db.notices();
}

fn compare(actual: &str, expected: &str) -> Result<(), Fault> {
    let [actual, expected] = [actual, expected].map(|it| BTreeSet::from_iter(it.lines()));
    let extra = Vec::from_iter(actual.difference(&expected).take(5));
    let missing = Vec::from_iter(expected.difference(&actual).take(5));
    if actual == expected {
        Ok(())
    } else {
        Err(format!("extra: {extra:#?}\nmissing: {missing:#?}"))
    }
}

struct Attempt<'a> {
    db: &'a mut Session,
    rng: Rng,
    schema: Schema,
    /// What the application has done, with each outcome. `snowflake_adopt` stands for the swap.
    history: Vec<(String, Result<(), String>)>,
    is_swapped: bool,
}

impl Attempt<'_> {
    fn record(&mut self, sql: String) {
        let outcome = outcome(self.db, &sql);
        self.history.push((sql, outcome));
    }

    /// Runs DDL that PostgreSQL may refuse, and returns whether it has worked.
    fn try_ddl(&mut self, write: fn(&mut Schema) -> String) -> bool {
        let mut changed = self.schema.fork();
        let sql = write(&mut changed);
        let has_worked = self.db.try_run(&sql).is_ok();
        if has_worked {
            self.schema = changed;
            self.history.push((sql, Ok(())));
        }
        has_worked
    }

    fn write(&mut self) {
        let writes =
            [self.schema.inserts(self.is_swapped), self.schema.other_write(self.is_swapped)];
        writes.into_iter().for_each(|sql| self.record(sql));
    }

    /// The table's name as a string constant.
    fn root(&self) -> String {
        format!("'{}'", self.schema.root().replace('\'', "''"))
    }

    fn script(&mut self, option: &str) -> Result<Vec<String>, String> {
        let call = format!("SELECT snowflake_adoption_script({}, {option} => true)", self.root());
        let rows = self.db.client.query(&call, &[]).map_err(|error| describe(&error))?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    /// Runs one step of a script, and then lets the application write.
    fn step(&mut self, step: &str) -> Result<(), Fault> {
        let result = self.db.try_run(step);
        let has_new_default = self.db.run(
            "SELECT true FROM pg_attrdef WHERE pg_get_expr(adbin, adrelid) = 'snowflake_next()'",
        );
        if !self.is_swapped && !has_new_default.is_empty() {
            self.is_swapped = true;
            self.history.push((format!("SELECT snowflake_adopt({})", self.root()), Ok(())));
        }
        self.write();
        result.map(drop).map_err(|error| format!("a step failed with {}\n{step}", describe(&error)))
    }

    fn steps(&mut self, steps: &[String]) -> Result<(), Fault> {
        steps.iter().try_for_each(|step| self.step(step))
    }

    fn run(&mut self) -> Result<Ending, Fault> {
        let tables = self.schema.create_tables();
        self.db.run(&tables);
        self.history.push((tables, Ok(())));
        for _ in 0..self.rng.u8(2..=12) {
            self.try_ddl(Schema::harmless_object);
        }
        let may_refuse = self.rng.u8(..4) == 0 && self.try_ddl(Schema::awkward_object);

        let steps = match self.script("reorder_columns") {
            Ok(steps) => steps,
            Err(error) if may_refuse && error.starts_with("55000") => return Ok(Ending::Refused),
            Err(error) => return Err(format!("the call failed with {error}")),
        };
        if self.rng.bool() {
            return self.run_with_change(&steps);
        }
        self.steps(&steps)?;
        self.require_finished()?;
        // An insert that fails both times would go unnoticed.
        let inserts = self.schema.inserts(true);
        self.record(inserts);
        match self.history.last() {
            Some((sql, Err(state))) if !may_refuse => Err(format!("{state}: {sql}")),
            _ => Ok(Ending::Adopted),
        }
    }

    fn run_with_change(&mut self, steps: &[String]) -> Result<Ending, Fault> {
        let (earlier, later) = steps.split_at(self.rng.usize(..steps.len()));
        self.steps(earlier)?;
        if !self.try_ddl(Schema::change) {
            self.steps(later)?;
            self.require_finished()?;
            return Ok(Ending::Adopted);
        }
        self.write();
        // Now a step may fail. Without ON_ERROR_STOP, psql goes on.
        later.iter().for_each(|step| _ = self.step(step));

        if let Ok(remaining) = self.script("reorder_columns") {
            self.steps(&remaining)?;
            self.require_finished()?;
            // A change after the swap may have added a narrow foreign key, which these steps have widened.
            self.history.push((format!("SELECT snowflake_adopt({})", self.root()), Ok(())));
            return Ok(Ending::AdoptedAfterChange);
        }
        self.drop_view_of_twins();
        let undoing = self.script("undo").map_err(|error| format!("undo failed with {error}"))?;
        self.steps(&undoing)?;
        Ok(Ending::UndoneAfterChange)
    }

    /// A view that was created meanwhile can have taken in a twin. The undo refuses until it is gone.
    fn drop_view_of_twins(&mut self) {
        let refusal = self.script("undo").err().unwrap_or_default();
        let detail = refusal.split_once("DETAIL: view ").map_or("", |(_, rest)| rest);
        if let Some((view, _)) = detail.split_once(" uses the temporary column") {
            self.record(format!("DROP VIEW {view}"));
        }
    }

    fn require_finished(&mut self) -> Result<(), Fault> {
        match self.script("reorder_columns") {
            Ok(steps) if steps.is_empty() && self.is_swapped => Ok(()),
            other => Err(format!("it has not finished: {other:?}")),
        }
    }

    fn state(&mut self) -> Result<String, Fault> {
        self.db.try_run(STATE).map_err(|error| format!("reading failed with {}", describe(&error)))
    }

    fn compare_with_replay(&mut self) -> Result<(), Fault> {
        let online = self.state()?;
        start_afresh(self.db);
        for (sql, online) in &self.history {
            let offline = outcome(self.db, sql);
            if offline != *online {
                return Err(format!("{online:?} online, but otherwise {offline:?}: {sql}"));
            }
        }
        compare(&online, &self.state()?)
    }
}

/// Tries one schema. A fault comes with the DDL that leads to it.
fn try_schema(db: &mut Session, seed: u64) -> Result<Ending, Fault> {
    start_afresh(db);
    let mut rng = Rng::with_seed(seed);
    let schema = Schema::new(rng.fork(), db.number("SHOW server_version_num") / 10_000);
    let mut attempt = Attempt { db, rng, schema, history: Vec::new(), is_swapped: false };
    let result = attempt.run().and_then(|ending| attempt.compare_with_replay().map(|()| ending));
    result.map_err(|fault| {
        let is_write =
            |sql: &&str| ["INSERT", "UPDATE", "DELETE"].iter().any(|it| sql.starts_with(it));
        let history = attempt.history.iter().map(|(sql, _)| sql.as_str());
        let ddl = Vec::from_iter(history.filter(|sql| !is_write(sql))).join(";\n");
        format!("SEED={seed} SCHEMAS=1: {fault}\n{ddl};\n")
    })
}

#[test]
fn it_ends_as_snowflake_adopt_would_or_is_refused_before_any_change() {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (first, count): (u64, u64) = (setting("SEED", 0), setting("SCHEMAS", 36));
    let (_database, mut db) = as_owner();
    let mut endings = BTreeMap::new();
    let mut faults = 0;
    for seed in first..first + count {
        match try_schema(&mut db, seed) {
            Ok(ending) => *endings.entry(ending).or_insert(0) += 1,
            Err(fault) => {
                println!("{fault}");
                faults += 1;
            }
        }
    }
    println!("{endings:?}");
    assert_eq!(faults, 0);
    // The test would prove little if most schemas were refused.
    assert!(count < 20 || endings[&Ending::Adopted] > count / 4);
}
