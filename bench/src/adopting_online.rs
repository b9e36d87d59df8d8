//! Adopting a large table under four writers, with the script and with `snowflake_adopt`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;
use cluster_tests::sleep;

use crate::measure::{seconds, table};
use crate::{Bench, SETTINGS};

/// The trigger makes the copying take locks, which is its slower way.
const ORDERS: &str = "
    CREATE TABLE orders (id serial PRIMARY KEY, note text, updated_at timestamptz DEFAULT now());
    CREATE OR REPLACE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql
        AS 'BEGIN NEW.updated_at := now(); RETURN NEW; END';
    CREATE TRIGGER touch BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION touch()";

/// The rows of `orders`, and how many tables refer to it. Those have as many rows between them.
const SCHEMAS: [(u32, u32); 3] = [(1_000_000, 20), (1_000_000, 0), (10_000_000, 0)];

const SIZE: &str = "SELECT pg_database_size(current_database())";

type Way = fn(&mut Session);

fn with_script(db: &mut Session) {
    let script = "SELECT snowflake_adoption_script('orders', reorder_columns => true)";
    for step in db.client.query(script, &[]).unwrap() {
        db.run(step.get(0));
    }
}

fn with_rewrite(db: &mut Session) {
    db.run("SELECT snowflake_adopt('orders')");
}

fn create_tables(db: &mut Session, rows: u32, referencing: u32) {
    db.run(&format!(
        "{ORDERS}; INSERT INTO orders (note) SELECT 'a note' FROM generate_series(1, {rows})"
    ));
    for n in 0..referencing {
        db.run(&format!(
            "CREATE TABLE payments_{n} AS SELECT generate_series({n} + 1, {rows}, {referencing}) AS order_id, 1 AS amount;
             ALTER TABLE payments_{n} ADD FOREIGN KEY (order_id) REFERENCES orders;
             CREATE INDEX ON payments_{n} (order_id)"
        ));
    }
    db.run("VACUUM ANALYZE");
    db.run("CHECKPOINT");
}

/// Inserts and updates until `done`. Returns the seconds of the slowest statement.
fn write(mut db: Session, rows: u32, referencing: u32, done: &AtomicBool) -> f64 {
    let mut longest = 0.0_f64;
    while !done.load(Relaxed) {
        let id = fastrand::u32(1..=rows);
        let mut statements = vec![
            "INSERT INTO orders (note) VALUES ('a')".to_owned(),
            format!("UPDATE orders SET note = 'b' WHERE id = {id}"),
        ];
        if let Some(n) = id.checked_rem(referencing) {
            statements
                .push(format!("INSERT INTO payments_{n} (order_id, amount) VALUES ({id}, 2)"));
        }
        for sql in &statements {
            longest = longest.max(seconds(&mut db, sql));
            sleep(10);
        }
    }
    longest
}

pub fn beside_writers(_: &mut Bench) {
    let cluster = Cluster::ready(&format!("{SETTINGS}\nautovacuum = on"));
    let mut db = cluster.session();
    table(
        "Adopting a table under four writers, one round",
        "rows | referencing tables | way | longest stall, seconds | total, seconds | MB before | most extra MB, without WAL",
    );
    let ways: [(_, Way); 2] =
        [("snowflake_adoption_script", with_script), ("snowflake_adopt", with_rewrite)];
    for ((rows, referencing), (name, adopt)) in
        SCHEMAS.into_iter().flat_map(|schema| ways.map(|way| (schema, way)))
    {
        eprintln!("online: {name} on {rows} rows, with {referencing} referencing tables");
        create_tables(&mut db, rows, referencing);
        let (before, done) = (db.number(SIZE), AtomicBool::new(false));
        thread::scope(|scope| {
            let writers = [(); 4]
                .map(|()| scope.spawn(|| write(cluster.session(), rows, referencing, &done)));
            let largest = scope.spawn(|| {
                let (mut db, mut largest) = (cluster.session(), before);
                while !done.load(Relaxed) {
                    largest = largest.max(db.number(SIZE));
                    sleep(100);
                }
                largest
            });
            sleep(500);
            let start = Instant::now();
            adopt(&mut db);
            let total = start.elapsed().as_secs_f64();
            done.store(true, Relaxed);
            let stall = writers.map(|it| it.join().unwrap()).into_iter().fold(0.0, f64::max);
            let (before, extra) =
                (before / 1_000_000, (largest.join().unwrap() - before) / 1_000_000);
            println!(
                "| {rows} | {referencing} | `{name}` | {stall:.2} | {total:.1} | {before} | {extra} |"
            );
        });
        (0..referencing).for_each(|n| _ = db.run(&format!("DROP TABLE payments_{n}")));
        db.run("DROP TABLE orders");
    }
}
