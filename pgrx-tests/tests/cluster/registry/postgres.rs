//! A PostgreSQL registry: its URL means what it does in psql, and its sessions are left clean.

use std::fs;
use std::net::TcpListener;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Daemon, Signal, server_command, write_for_server};
use cluster_tests::session::Session;
use cluster_tests::{eventually, read, wait_for};

use super::{
    ENCODED_PASSWORD, LEASE_WORKER, Registry, first_id, leasing, switch_to, wait_for_lease,
    wait_for_problem, wait_for_renewal,
};

#[test]
fn urls_that_psql_takes_work() {
    let registry = Registry::postgres();
    let (url, port) = (registry.url(), registry.cluster().port);
    let mut server = Cluster::blank();
    let services = server.home().join("services");
    write_for_server(&services, format!("[pool]\nhost=127.0.0.1\nport={port}\ndbname=leases\n"));
    server.environment.push(("PGSERVICEFILE", services));
    let mut server = server.set_up(&leasing(&url));
    for (password, url) in [
        ("a?b#c", url.replace(ENCODED_PASSWORD, "a?b#c")),
        ("a@b", format!("postgres:///leases?host=127.0.0.1&port={port}&user=leases&password=a@b")),
        ("a", "postgresql://leases:a@/?service=pool".into()),
    ] {
        registry.cluster().session().run(&format!("ALTER ROLE leases PASSWORD '{password}'"));
        switch_to(&mut server, &url);
        wait_for_lease(&mut server.session());
    }
}

#[test]
fn libpqs_complaints_do_not_quote_the_password() {
    let registry = Registry::postgres();
    let (url, port) = (registry.url(), registry.cluster().port);
    let mut server = Cluster::ready(&leasing(&url));
    for (url, cause) in [
        (url.replace(ENCODED_PASSWORD, "s3cret%00"), "forbidden value"),
        (url.replace(ENCODED_PASSWORD, "s3cret%zz"), "invalid percent-encoded token"),
        (format!("{url}?password=a&s3cret=b"), "invalid URI query parameter"),
        (format!("postgresql://127.0.0.1:{port}/s3cret@127.0.0.1?user=postgres"), "%40 %2F"),
    ] {
        switch_to(&mut server, &url);
        wait_for_problem(&mut server.session(), cause);
        let status = server.session().run("TABLE snowflake_status");
        assert!(!(status + &server.log()).contains("s3cret"), "{url}");
    }
}

#[test]
fn a_silent_first_host_is_passed_over() {
    let registry = Registry::postgres();
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = registry.url().replace('@', &format!("@{},", silent.local_addr().unwrap()));
    let server = Cluster::ready(&leasing(&url));
    first_id(&mut server.session());
    assert!(!server.log().contains("could not lease"));
}

#[test]
fn the_urls_connect_timeout_counts() {
    let registry = Registry::postgres();
    registry.delay_logins(3);
    let mut server = Cluster::ready(&leasing(&registry.url()));
    wait_for_problem(&mut server.session(), "timeout expired");
    switch_to(&mut server, &format!("{}?connect_timeout=30", registry.url()));
    first_id(&mut server.session());
}

#[test]
fn only_the_lease_worker_loads_libpq_and_it_ignores_the_servers_environment() {
    let registry = Registry::postgres();
    let mut server = Cluster::blank();
    server.environment.extend([
        ("PGSSLMODE", "require".into()),
        ("PGOPTIONS", "-c default_transaction_read_only=on".into()),
    ]);
    let server = server.set_up(&leasing(&registry.url()));
    let mut db = server.session();
    first_id(&mut db);
    let mut has_libpq = |pid: &str| {
        let maps = format!("SELECT pg_read_file('/proc/' || ({pid}) || '/maps')");
        db.run(&maps).contains("/libpq.so")
    };
    assert!(has_libpq(LEASE_WORKER) && !has_libpq("pg_backend_pid()"));
}

#[test]
fn writes_are_durable_and_leave_nothing_behind_in_pgbouncer() {
    let registry = Registry::postgres();
    let cluster = registry.cluster();
    let mut owner = cluster.session_with("dbname=leases");
    owner.run(&read("pgrx-tests/golden/registry-1.sql"));
    owner.run(
        "ALTER DATABASE leases SET synchronous_commit = off;
         ALTER DATABASE leases SET default_transaction_isolation = serializable;
         CREATE TABLE seen AS SELECT '' AS commit, '' AS isolation LIMIT 0;
         CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             INSERT INTO public.seen
             SELECT current_setting('synchronous_commit'), current_setting('transaction_isolation');
             RETURN NULL;
         END $$;
         CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT OR UPDATE ON snowflake_id_leases
             INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION note()",
    );
    let port = process::free_port();
    let settings = format!(
        "[pgbouncer]\npool_mode = transaction\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
         unix_socket_dir =\nauth_type = any\n\
         [databases]\nleases = host=127.0.0.1 port={} user=postgres pool_size=1\n",
        cluster.port
    );
    fs::write(cluster.home().join("pgbouncer.ini"), settings).unwrap();
    let mut pgbouncer = server_command("pgbouncer", cluster.home());
    let _pgbouncer = Daemon::start(pgbouncer.arg("pgbouncer.ini"), &cluster.home().join("log"));
    let mut other = eventually("PgBouncer", || Session::open(port, "dbname=leases").ok());
    const SESSION: &str = "SELECT pg_backend_pid(), count(*) FROM pg_prepared_statements;
        SHOW search_path; SHOW synchronous_commit; SHOW transaction_isolation; SHOW statement_timeout";
    let before = other.run(SESSION);

    let url = format!("postgresql://leases@127.0.0.1:{port}/leases");
    let server = Cluster::ready(&format!("{}\nsnowflake_id.worker_id = -1", leasing(&url)));
    wait_for_renewal(&mut server.session());
    owner.expect("SELECT DISTINCT * FROM seen", "on|read committed");
    other.expect(SESSION, &before);
}

#[test]
fn a_server_that_is_paused_in_a_write_holds_no_lock() {
    let registry = Registry::postgres();
    let server = registry.server("snowflake_id.lease_ttl = 60s");
    let mut db = server.session();
    first_id(&mut db);
    let mut owner = registry.cluster().session_with("dbname=leases");
    owner.run("BEGIN; SELECT FROM snowflake_id_leases FOR UPDATE");
    db.reload();
    wait_for("a renewal", || owner.number("SELECT count(*) FROM pg_locks WHERE NOT granted") > 0);
    server.signal_all(Signal::SIGSTOP);
    owner.run("COMMIT");
    owner.run("BEGIN; SET LOCAL lock_timeout = '30s'; LOCK snowflake_id_leases; COMMIT");
}
