//! The manual's statements that reserve worker IDs for an application's own generator.

use cluster_tests::process::{run, server_command};
use cluster_tests::{read, wait_for};

use super::{PASSWORD, Registry, first_id, on_both, wait_for_problem};

on_both!(no_server_keeps_or_gets_a_reserved_worker_id);

fn no_server_keeps_or_gets_a_reserved_worker_id(registry: Registry) {
    let server = registry.server("snowflake_id.worker_id = -1");
    let mut db = server.session();
    first_id(&mut db);
    db.expect("SELECT worker_id FROM snowflake_status", "0");

    let manual = read("docs/registry.md");
    let blocks = manual.split("```").filter(|block| block.contains("9223372036854775807"));
    let [sql, shell] = blocks.map(|it| it.split_once('\n').unwrap().1).collect::<Vec<_>>()[..]
    else {
        panic!("the manual has one statement for each kind of registry")
    };
    match &registry {
        Registry::Postgres(cluster) => cluster.psql(&["-d", "leases"], sql),
        Registry::Redis(redis) => {
            let client = format!("redis-cli -h 127.0.0.1 -p {}", redis.port);
            let mut sh = server_command("sh", server.home());
            run(sh
                .env("REDISCLI_AUTH", PASSWORD)
                .args(["-c", &shell.replace("redis-cli", &client)]))
        }
    };
    wait_for("another worker ID", || db.run("SELECT worker_id FROM snowflake_status") == "3");
    db.configure("worker_id", "1");
    wait_for_problem(&mut db, "worker ID 1 is held by \"reserved\"");
}
