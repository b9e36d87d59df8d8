//! The ways of making a key that are compared.

use cluster_tests::cluster::Cluster;
use cluster_tests::process::Signal;
use cluster_tests::session::Session;

/// One way of making a key.
#[derive(Clone)]
pub struct Contender {
    pub name: &'static str,
    /// The expression that makes one value.
    pub call: &'static str,
    /// The column's type and default.
    pub column: String,
}

/// Other Snowflake extensions: name, set-up, and call. Each joins if it is installed and works.
const OTHERS: [(&str, &str, &str); 2] = [
    (
        "pgEdge snowflake",
        "CREATE EXTENSION snowflake; SET snowflake.node = 1; CREATE SEQUENCE pgedge_sequence;
         ALTER DATABASE postgres SET snowflake.node = 1",
        "snowflake.nextval('pgedge_sequence')",
    ),
    ("pg_snowid", "CREATE EXTENSION pg_snowid", "snowid_generate(1)"),
];

/// Restarts with `pg_snowid` preloaded, as it must be, if it is installed.
pub fn preload(cluster: &mut Cluster) {
    if cluster
        .session()
        .number("SELECT count(*) FROM pg_available_extensions WHERE name = 'pg_snowid'")
        > 0
    {
        cluster.configure("shared_preload_libraries = 'pg_snowid'");
        cluster.restart(Signal::SIGINT);
    }
}

/// Creates what the contenders need, and lists those that this server has.
pub fn install(db: &mut Session) -> Vec<Contender> {
    db.run(include_str!("../plpgsql.sql"));
    db.run("CREATE SEQUENCE plain_sequence");
    let mut calls = vec![
        ("snowflake_next()", "snowflake_next()"),
        ("bigserial", "nextval('plain_sequence')"),
        ("PL/pgSQL Snowflake", "plpgsql_snowflake()"),
        ("gen_random_uuid()", "gen_random_uuid()"),
    ];
    if db.number("SHOW server_version_num") >= 180_000 {
        calls.push(("uuidv7()", "uuidv7()"));
    }
    for (name, set_up, call) in OTHERS {
        match db.try_run(&format!("{set_up}; SELECT {call}")) {
            Ok(_) => calls.push((name, call)),
            Err(error) => eprintln!("without {name}: {}", error.as_db_error().unwrap().message()),
        }
    }
    let contender = |(name, call)| {
        let column = match name {
            "bigserial" => name.into(),
            _ => format!("{} DEFAULT {call}", db.run(&format!("SELECT pg_typeof({call})"))),
        };
        Contender { name, call, column }
    };
    calls.into_iter().map(contender).collect()
}
