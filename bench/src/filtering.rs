//! Filters by time on the key beside an indexed `created_at` column, and what our planner hooks cost
//! a query that does not use the extension.

use crate::Bench;
use crate::measure::{interleave, seconds, table};

/// Queries on the view or table `T`, each with how often it runs in a round.
const QUERIES: [(&str, u32); 4] = [
    ("SELECT * FROM T WHERE created_at >= now() - interval '1 hour'", 50),
    ("SELECT count(*) FROM T WHERE created_at >= now() - interval '1 day'", 10),
    (
        "SELECT * FROM T WHERE created_at BETWEEN now() - interval '25 hours' AND now() - interval '24 hours 59 min'",
        300,
    ),
    ("SELECT * FROM T ORDER BY created_at DESC LIMIT 10", 300),
];

pub fn filter(Bench { cluster, db, .. }: &mut Bench) {
    db.run(
        "CREATE TABLE stored (id bigint PRIMARY KEY, note text, created_at timestamptz);
         INSERT INTO stored SELECT snowflake_min(at), 'a note', at
         FROM generate_series(now() - interval '1000000 s', now(), '1 s') at;
         CREATE INDEX ON stored (created_at);
         CREATE TABLE keyed (id bigint PRIMARY KEY, note text); INSERT INTO keyed SELECT id, note FROM stored;
         CREATE VIEW derived AS SELECT *, snowflake_time(id) AS created_at FROM keyed",
    );
    db.run("VACUUM ANALYZE stored, keyed");

    table(
        "Queries by time, 1 million rows a second apart",
        "query | on the key, ms | relative to a column",
    );
    for (query, times) in QUERIES {
        let results = interleave("filter", 15, &["derived", "stored"], |name| {
            let sql = query.replace(" T ", &format!(" {name} "));
            [(0..times).map(|_| seconds(db, &sql)).sum::<f64>() * 1000.0 / f64::from(times)]
        });
        println!(
            "| `{query}` | {} | {} |",
            results[0][0].show(2),
            results[0][0].over(&results[1][0])
        );
    }

    // One session has our hooks at work, and the other has never loaded the library.
    let mut sessions = [cluster.session(), cluster.session()];
    sessions[0].run("SELECT * FROM derived WHERE created_at > now()");
    let plan = "DO $$ BEGIN FOR n IN 1..300 LOOP EXECUTE 'EXPLAIN SELECT * FROM stored a JOIN keyed b USING (id)
        WHERE a.created_at > now() AND b.note = ''x'' ORDER BY a.created_at LIMIT 5'; END LOOP; END $$";
    let results =
        interleave("planning", 61, &[0, 1], |&n: &usize| [seconds(&mut sessions[n], plan)]);
    table(
        "Planning a join that does not use the extension",
        "relative to a session without the library",
    );
    println!("| {} |", results[0][0].over(&results[1][0]));
    db.run("DROP TABLE stored, keyed CASCADE");
}
