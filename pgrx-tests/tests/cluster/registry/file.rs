//! `snowflake_id.registry_file`.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::write_for_server;
use cluster_tests::wait_for;

use super::{
    ENCODED_PASSWORD, LEASE_WORKER, PASSWORD, Registry, first_id, leasing, on_both,
    restart_lease_worker, wait_for_problem, wait_for_renewal,
};

on_both!(a_reload_changes_the_login_but_not_the_registry);

const FILE: &str = "snowflake_id.registry_file = '../url'";

fn give(server: &Cluster, contents: &str) {
    write_for_server(&server.home().join("url"), contents);
}

fn start(server: Cluster) -> Cluster {
    server.set_up(&format!("{}\n{FILE}", leasing("")))
}

fn a_reload_changes_the_login_but_not_the_registry(registry: Registry) {
    let server = Cluster::blank();
    give(&server, &format!("\n  {}\r\n", registry.url()));
    let server = start(server);
    let mut db = server.session();
    first_id(&mut db);

    match &registry {
        Registry::Postgres(it) => it.session().run("ALTER ROLE leases PASSWORD 's3cret-new'"),
        Registry::Redis(it) => {
            it.command(PASSWORD, &["CONFIG", "SET", "requirepass", "s3cret-new"])
        }
    };
    wait_for_problem(&mut db, "password");
    let url = registry.url().replace(ENCODED_PASSWORD, "s3cret-new");
    give(&server, &url);
    db.reload();
    wait_for_renewal(&mut db);

    let elsewhere = match registry {
        Registry::Postgres(_) => format!("{url}?dbname=postgres"),
        Registry::Redis(_) => format!("{url}/1"),
    };
    for (contents, complaint) in [("", "it is empty"), (&elsewhere, "names another registry")] {
        give(&server, contents);
        db.reload();
        wait_for(complaint, || server.log().contains(complaint));
    }
    wait_for_renewal(&mut db);

    // A new worker has only the URL from the server's start, whose password is out of date.
    restart_lease_worker(&mut db);
    wait_for_problem(&mut db, "names another registry");
    server.crash_process(db.number(LEASE_WORKER));
    let mut db = server.session();
    wait_for_problem(&mut db, "names another registry");
    give(&server, &url);
    db.reload();
    first_id(&mut db);
    assert!(!(db.run("TABLE pg_settings; SHOW ALL") + &server.log()).contains("s3cret"));
}

#[test]
fn a_file_that_cannot_be_used_says_why_until_it_is_fixed() {
    let registry = Registry::postgres();
    let server = start(Cluster::blank());
    let mut db = server.session();
    wait_for_problem(&mut db, "could not read snowflake_id.registry_file \"../url\"");
    fs::create_dir(server.home().join("url")).unwrap();
    wait_for_problem(&mut db, "not a regular file");
    fs::remove_dir(server.home().join("url")).unwrap();
    for (contents, cause) in [
        ("s3cret".into(), "must start with"),
        ("s3cret".repeat(3000), "more than 16384 bytes"),
        (format!("{0}\n{0}", registry.url()), "not one line"),
    ] {
        give(&server, &contents);
        db.reload();
        wait_for_problem(&mut db, cause);
        db.refuses("55000", cause);
    }
    give(&server, &registry.url());
    first_id(&mut db);

    // That first good URL decides, though the server started without it.
    give(&server, &format!("{}?dbname=postgres", registry.url()));
    restart_lease_worker(&mut db);
    wait_for_problem(&mut db, "names another registry");
    assert!(!server.log().contains("s3cret"));
}

#[test]
fn mistakes_in_the_setting_are_refused() {
    let url = "redis://:s3cret@127.0.0.1:1";
    for (settings, cause) in [
        (FILE.into(), "snowflake_id.registry_file is set, but the library is not preloaded"),
        (
            format!("{}\n{FILE}", leasing(url)),
            "snowflake_id.registry and snowflake_id.registry_file are both set",
        ),
        (format!("{}\nsnowflake_id.registry_file = '{url}'", leasing("")), "not a URL"),
    ] {
        let server = Cluster::ready(&settings);
        wait_for_problem(&mut server.session(), cause);
        server.session().refuses("55000", cause);
        assert!(!server.log().contains("s3cret"));
    }

    let server = Cluster::ready(FILE);
    let mut hiding = server.session_with("options=-csnowflake_id.registry_file=");
    hiding.fails("SELECT snowflake_next()", "55000", "registry_file cannot be set for a role");
}
