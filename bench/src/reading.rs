//! Decoding IDs.

use crate::Bench;
use crate::measure::{interleave, seconds, table};

pub fn decode(Bench { db, .. }: &mut Bench) {
    db.run("CREATE UNLOGGED TABLE ids AS SELECT snowflake_batch(10000000) AS id");
    db.run("VACUUM FREEZE ids");
    let ways = [
        "snowflake_time(id, 'twitter')",
        "snowflake_time(id)",
        "timestamptz '2010-11-04 01:42:54.657+00' + (id >> 22) * interval '1 ms'",
    ];
    let results =
        interleave("decode", 7, &ways, |way| [seconds(db, &format!("SELECT max({way}) FROM ids"))]);
    db.run("DROP TABLE ids");

    table("Decoding 10 million rows", "expression | seconds | relative to SQL");
    for (way, [time]) in ways.iter().zip(&results) {
        println!("| `{way}` | {} | {} |", time.show(2), time.over(&results[2][0]));
    }
}
