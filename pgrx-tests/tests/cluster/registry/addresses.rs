//! The registry's URL: mistakes, secrets and TLS.

use std::path::PathBuf;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Signal, run, server_command};
use cluster_tests::redis::Redis;
use tempfile::TempDir;

use super::{ENCODED_PASSWORD, Registry, first_id, leasing, on_both, wait_for_problem};

on_both!(a_bad_url_or_password_names_its_cause_and_not_the_password);

fn switch_to(server: &mut Cluster, url: &str) {
    server.configure(&leasing(url));
    server.restart(Signal::SIGINT);
}

fn a_bad_url_or_password_names_its_cause_and_not_the_password(registry: Registry) {
    let url = registry.url();
    let mut server = registry.server("");
    server.session().run("CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE app LOGIN");
    for (url, cause) in [
        (url.replace(ENCODED_PASSWORD, "s3cret-wrong"), "password"),
        (url.replace(ENCODED_PASSWORD, "s3cret/p@ss"), "%40 %2F"),
        (url.replace("127.0.0.1:", "127.0.0.1:x"), "not a valid URL"),
        (url.replace("://", "x://"), "must start with"),
        ("host=127.0.0.1 password=s3cret".into(), "must start with"),
    ] {
        switch_to(&mut server, &url);
        let mut db = server.session();
        wait_for_problem(&mut db, cause);
        db.reload();
        let visible = [
            db.refuses("55000", cause).to_string(),
            db.run(
                "TABLE snowflake_status; TABLE pg_settings; SHOW ALL; SHOW snowflake_id.registry",
            ),
            server.log(),
        ];
        assert!(!visible.concat().contains("s3cret"), "{url}");
    }
    server.session_with("user=watcher").expect("SHOW snowflake_id.registry", "***");
    server.session_with("user=app").fails(
        "SHOW snowflake_id.registry",
        "42501",
        "snowflake_id.registry",
    );

    switch_to(
        &mut server,
        &format!(" {} ", url.replacen("red", "RED", 1).replacen("post", "Post", 1)),
    );
    first_id(&mut server.session());
}

#[test]
fn a_registry_without_preloading_is_refused() {
    let mut registry = Registry::redis();
    registry.stop();
    let server = Cluster::ready(&format!("snowflake_id.registry = '{}'", registry.url()));
    server.session().refuses("55000", "shared_preload_libraries");
}

/// A self-signed certificate for 127.0.0.1, and its key.
fn certificate(folder: &TempDir, name: &str) -> [String; 2] {
    let files = ["crt", "key"].map(|it| format!("{}/{name}.{it}", folder.path().display()));
    let options =
        "req -x509 -nodes -newkey rsa:2048 -days 2 -addext subjectAltName=IP:127.0.0.1 -subj";
    let mut openssl = server_command("openssl", folder.path());
    run(openssl
        .args(options.split(' '))
        .arg(format!("/CN={name}"))
        .args(["-out", &files[0], "-keyout", &files[1]]));
    files
}

#[test]
fn tls_to_postgres() {
    let folder = process::scratch();
    let ([crt, key], [other, _]) =
        (certificate(&folder, "registry"), certificate(&folder, "other"));
    let mut registry = Registry::postgres();
    let url = registry.url();
    let mut server = Cluster::ready(&leasing(&format!("{url}?sslmode=require")));
    wait_for_problem(&mut server.session(), "does not support TLS");

    let Registry::Postgres(cluster) = &mut registry else { unreachable!() };
    cluster.configure(&format!("ssl = on\nssl_cert_file = '{crt}'\nssl_key_file = '{key}'"));
    cluster.restart(Signal::SIGINT);
    first_id(&mut server.session());

    switch_to(&mut server, &format!("{url}?sslmode=verify-full&sslrootcert={other}"));
    wait_for_problem(&mut server.session(), "certificate verify failed");
    switch_to(&mut server, &format!("{url}?sslmode=verify-full&sslrootcert={crt}"));
    first_id(&mut server.session());
}

#[test]
fn tls_to_redis() {
    let folder = process::scratch();
    let ([crt, key], port) = (certificate(&folder, "registry"), process::free_port().to_string());
    let _redis = Redis::new(&[
        "--tls-port",
        &port,
        "--tls-cert-file",
        &crt,
        "--tls-key-file",
        &key,
        "--tls-auth-clients",
        "no",
    ]);
    let mut server = Cluster::ready(&leasing(&format!("rediss://127.0.0.1:{port}")));
    wait_for_problem(&mut server.session(), "certificate verify failed");

    server.environment.push(("SSL_CERT_FILE", PathBuf::from(crt)));
    server.restart(Signal::SIGINT);
    first_id(&mut server.session());
}
