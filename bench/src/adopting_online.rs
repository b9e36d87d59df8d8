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

/// Inserts and updates until `done`. Returns the seconds of the slowest statement.
fn write(mut db: Session, rows: u32, done: &AtomicBool) -> f64 {
    let mut longest = 0.0_f64;
    while !done.load(Relaxed) {
        let update = format!("UPDATE orders SET note = 'b' WHERE id = {}", fastrand::u32(1..=rows));
        for sql in ["INSERT INTO orders (note) VALUES ('a')", &update] {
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
        "rows | way | longest stall, seconds | total, seconds | MB before | most extra MB, without WAL",
    );
    let ways: [(_, Way); 2] =
        [("snowflake_adoption_script", with_script), ("snowflake_adopt", with_rewrite)];
    for (rows, (name, adopt)) in
        [1_000_000, 10_000_000].into_iter().flat_map(|n| ways.map(|way| (n, way)))
    {
        eprintln!("online: {name} on {rows} rows");
        db.run(&format!(
            "{ORDERS}; INSERT INTO orders (note) SELECT 'a note' FROM generate_series(1, {rows})"
        ));
        db.run("VACUUM ANALYZE orders");
        db.run("CHECKPOINT");
        let (before, done) = (db.number(SIZE), AtomicBool::new(false));
        thread::scope(|scope| {
            let writers = [(); 4].map(|()| scope.spawn(|| write(cluster.session(), rows, &done)));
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
            println!("| {rows} | `{name}` | {stall:.2} | {total:.1} | {before} | {extra} |");
        });
        db.run("DROP TABLE orders");
    }
}
