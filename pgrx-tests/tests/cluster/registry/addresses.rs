//! The registry's URL: mistakes and secrets.

use cluster_tests::cluster::Cluster;
use cluster_tests::redis::Redis;

use super::{ENCODED_PASSWORD, Registry, first_id, leasing, on_both, switch_to, wait_for_problem};

on_both!(a_bad_url_or_password_names_its_cause_and_not_the_password);

fn a_bad_url_or_password_names_its_cause_and_not_the_password(registry: Registry) {
    let url = registry.url();
    let mut server = registry.server("");
    server.session().run("CREATE ROLE watcher LOGIN IN ROLE pg_monitor; CREATE ROLE app LOGIN");
    for (url, cause) in [
        (url.replace(ENCODED_PASSWORD, "s3cret-wrong"), "password"),
        (url.replace(ENCODED_PASSWORD, "s3cret/p@ss"), "%40 %2F"),
        (url.replace(ENCODED_PASSWORD, "p@s3cret"), "%40 %2F"),
        (url.replace("127.0.0.1:", "[127.0.0.1:"), "not a valid URL"),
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

#[test]
fn a_redis_that_allows_no_info_in_a_script_is_told_so() {
    let redis = Redis::new(&["--rename-command", "INFO", ""]);
    let server = Cluster::ready(&leasing(&format!("redis://127.0.0.1:{}", redis.port)));
    wait_for_problem(&mut server.session(), "must allow INFO in a script, which Redis Cloud");
}
