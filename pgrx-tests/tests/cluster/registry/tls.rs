//! Encrypted connections to a registry.

use std::path::PathBuf;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Signal, run, server_command, write_for_server};
use cluster_tests::redis::Redis;
use tempfile::TempDir;

use super::{Registry, first_id, leasing, switch_to, wait_for_lease, wait_for_problem};

/// A self-signed certificate for 127.0.0.1, and its key.
fn certificate(folder: &TempDir, name: &str) -> [String; 2] {
    let files = ["crt", "key"].map(|it| format!("{}/{name}.{it}", folder.path().display()));
    // libpq 14 looks only at DNS names.
    let options = "req -x509 -nodes -newkey rsa:2048 -days 2 \
        -addext subjectAltName=IP:127.0.0.1,DNS:127.0.0.1 -subj";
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
    wait_for_problem(&mut server.session(), "does not support SSL");

    let Registry::Postgres(cluster) = &mut registry else { unreachable!() };
    cluster.configure(&format!("ssl = on\nssl_cert_file = '{crt}'\nssl_key_file = '{key}'"));
    cluster.restart(Signal::SIGINT);
    first_id(&mut server.session());

    switch_to(&mut server, &format!("{url}?sslmode=verify-full&sslrootcert={other}"));
    wait_for_problem(&mut server.session(), "certificate verify failed");
    switch_to(&mut server, &format!("{url}?sslmode=verify-full&sslrootcert={crt}"));
    first_id(&mut server.session());
}

/// A registry that takes only TLS, with further settings and a method of login.
fn tls_registry([crt, key]: &[String; 2], settings: &str, method: &str) -> Registry {
    let mut registry = Registry::postgres();
    let Registry::Postgres(cluster) = &mut registry else { unreachable!() };
    let rules = format!("hostssl all leases 127.0.0.1/32 {method}\nhost all postgres all trust\n");
    write_for_server(&cluster.data().join("pg_hba.conf"), rules);
    cluster.configure(&format!("ssl = on\nssl_cert_file = '{crt}'\nssl_key_file = '{key}'"));
    cluster.configure(settings);
    cluster.restart(Signal::SIGINT);
    registry
}

#[test]
fn the_systems_roots_serve_verify_full_but_not_verify_ca() {
    let folder = process::scratch();
    let files = certificate(&folder, "registry");
    let registry = tls_registry(&files, "", "scram-sha-256");
    let url = registry.url();
    let mut server = Cluster::blank();
    server.environment.push(("HOME", folder.path().into()));
    let mut server = server.set_up(&leasing(&format!("{url}?sslmode=verify-full")));
    wait_for_problem(&mut server.session(), "certificate verify failed");

    server.environment.push(("SSL_CERT_FILE", PathBuf::from(&files[0])));
    for options in
        ["sslmode=verify-full", "sslrootcert=system", "sslrootcert=system&sslmode=require"]
    {
        switch_to(&mut server, &format!("{url}?{options}"));
        wait_for_lease(&mut server.session());
    }
    let by_name = url.replace("127.0.0.1", "localhost");
    for (url, cause) in [
        (format!("{by_name}?hostaddr=127.0.0.1&sslrootcert=system"), "does not match host name"),
        (format!("{url}?sslmode=verify-ca"), "root.crt\" does not exist"),
        (format!("{url}?sslmode=verify-ca&sslrootcert=system"), "needs sslmode=verify-full"),
    ] {
        switch_to(&mut server, &url);
        wait_for_problem(&mut server.session(), cause);
    }
}

#[test]
fn a_client_certificate_logs_in() {
    let folder = process::scratch();
    let [crt, key] = certificate(&folder, "leases");
    let settings = format!("ssl_ca_file = '{crt}'");
    let registry = tls_registry(&certificate(&folder, "registry"), &settings, "cert");
    let url = format!("{}?sslmode=require", registry.url());
    let mut server = Cluster::ready(&leasing(&url));
    wait_for_problem(&mut server.session(), "requires a valid client certificate");
    switch_to(&mut server, &format!("{url}&sslcert={crt}&sslkey={key}"));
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
