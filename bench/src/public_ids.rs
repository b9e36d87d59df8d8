//! Public IDs beside what they replace: a second, indexed `uuid` column.

use cluster_tests::cluster::Cluster;
use cluster_tests::session::Session;

use crate::Bench;
use crate::measure::{interleave, seconds, table};
use crate::pgbench::rate_and_p99;

const ROWS: u32 = 1_000_000;

/// The name and the columns of each table.
const TABLES: [(&str, &str); 2] = [
    ("key_alone", "id bigint PRIMARY KEY DEFAULT snowflake_next(), total int"),
    (
        "with_uuid",
        "id bigint PRIMARY KEY DEFAULT snowflake_next(), total int,
         uuid uuid NOT NULL UNIQUE DEFAULT gen_random_uuid()",
    ),
];

pub fn compare(Bench { cluster, db, .. }: &mut Bench) {
    db.run("SELECT snowflake_create_public_id_key()");
    insert(db);
    db.run("VACUUM FREEZE ANALYZE key_alone, with_uuid");
    encode(db);
    look_up(cluster, db);
    db.run("DROP TABLE key_alone, with_uuid CASCADE");
}

/// Leaves both tables filled.
fn insert(db: &mut Session) {
    let results = interleave("inserts", 5, &TABLES, |(name, columns)| {
        db.run(&format!("DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({columns})"));
        db.run("CHECKPOINT");
        let time =
            seconds(db, &format!("INSERT INTO {name} (total) SELECT generate_series(1, {ROWS})"));
        let bytes = db.number(&format!("SELECT pg_total_relation_size('{name}')"));
        [f64::from(ROWS) / time / 1000.0, bytes as f64 / 1e6]
    });
    table(
        "Public IDs: inserting 1 million rows",
        "table | thousand rows a second | relative to `with_uuid` | MB | relative to `with_uuid`",
    );
    let [uuid_rate, uuid_size] = &results[1];
    for ((name, _), [rate, size]) in TABLES.iter().zip(&results) {
        let figures = [rate.show(0), rate.over(uuid_rate), size.show(0), size.over(uuid_size)];
        println!("| `{name}` | {} |", figures.join(" | "));
    }
}

fn encode(db: &mut Session) {
    // The last one only reads the rows, and is taken off the others.
    let ways = ["snowflake_public_id(id, 'inv')", "uuid::text", "uuid_out(uuid)", "uuid"];
    let results = interleave("encode", 21, &ways, |way| {
        [seconds(db, &format!("SELECT count({way}) FROM with_uuid")) * 1e9 / f64::from(ROWS)]
    });
    let net = |n: usize| results[n][0].with(&results[3][0], |with, without| with - without);
    table(
        "Public IDs: making the text",
        "expression | ns a row | relative to `uuid::text` | ns without the scan | relative to `uuid::text`",
    );
    for (n, way) in ways[..3].iter().enumerate() {
        let [whole] = &results[n];
        let figures =
            [whole.show(0), whole.over(&results[1][0]), net(n).show(0), net(n).over(&net(1))];
        println!("| `{way}` | {} |", figures.join(" | "));
    }
}

/// The client asks for one row again and again, so that only the look-up's own work is measured.
fn look_up(cluster: &Cluster, db: &mut Session) {
    db.run("CREATE VIEW plain AS TABLE key_alone");
    db.run(
        "CREATE VIEW shown AS SELECT snowflake_public_id(id, 'inv') AS id, total FROM key_alone",
    );
    let row =
        db.run("SELECT id, snowflake_public_id(id, 'inv') FROM key_alone OFFSET 500000 LIMIT 1");
    let (id, text) = row.split_once('|').unwrap();
    let ways = [
        ("by the key", format!("SELECT * FROM key_alone WHERE id = {id}")),
        (
            "with `snowflake_from_public_id`",
            format!("SELECT * FROM key_alone WHERE id = snowflake_from_public_id('{text}', 'inv')"),
        ),
        ("by the key, through a view", format!("SELECT * FROM plain WHERE id = {id}")),
        ("through a view of public IDs", format!("SELECT * FROM shown WHERE id = '{text}'")),
    ];
    let results = interleave("look-up", 31, &ways, |(_, query)| {
        let prepared = 1e6 / rate_and_p99(cluster, 1, 5000, query)[0];
        let planned = (0..1000).map(|_| seconds(db, query)).sum::<f64>() * 1000.0;
        [prepared, planned]
    });
    table(
        "Public IDs: looking up one row",
        "way | prepared, µs | relative to the key | planned each time, µs | relative to the key",
    );
    let [key_prepared, key_planned] = &results[0];
    for ((name, _), [prepared, planned]) in ways.iter().zip(&results) {
        let figures = [
            prepared.show(0),
            prepared.over(key_prepared),
            planned.show(0),
            planned.over(key_planned),
        ];
        println!("| {name} | {} |", figures.join(" | "));
    }
}
