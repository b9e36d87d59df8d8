//! The recipes whose libraries are a large download. Run with `make test-more-clients`.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{run, sandbox, try_run};
use cluster_tests::{ORDERS, repository};

use crate::{CHECKED, CHECKS, client};

#[test]
fn rails() {
    let cluster = Cluster::blank().started("");
    let mut ruby = client(&cluster, sandbox("SANDBOX_WORK").join("rails/ruby"));
    ruby.arg("-I").arg(repository("examples/clients"));
    assert!(run(ruby.arg(repository(CHECKS).join("check_rails.rb"))).ends_with(CHECKED));
}

#[test]
fn jdbc() {
    let driver = sandbox("SANDBOX_WORK").join("jdbc/usr/share/java/postgresql.jar");
    for kind in ["bigint", "snowflake"] {
        let cluster = Cluster::ready("");
        cluster.session().run(&ORDERS.replace("bigint", kind));
        let sources = [
            repository("examples/clients/WithJdbc.java"),
            repository(CHECKS).join("CheckJdbc.java"),
        ];
        run(client(&cluster, "javac").args(["-d", "."]).args(sources));
        let mut java = client(&cluster, "java");
        java.env("CLASSPATH", format!(".:{}", driver.display()));
        assert_eq!(run(java.args(["-enableassertions", "CheckJdbc", kind])), CHECKED);
    }
}

#[test]
fn drizzle() {
    let cluster = Cluster::ready("");
    let (home, modules) = (cluster.home(), sandbox("SANDBOX_WORK").join("drizzle/node_modules"));
    std::os::unix::fs::symlink(&modules, home.join("node_modules")).unwrap();
    fs::copy(repository("examples/clients/drizzle/schema.ts"), home.join("schema.ts")).unwrap();
    fs::copy(repository(CHECKS).join("check_drizzle.ts"), home.join("check.ts")).unwrap();
    let url = format!("postgresql://postgres@127.0.0.1:{}/postgres", cluster.port);
    // drizzle-kit's exit status does not tell whether it failed.
    let shell = |script: &str| {
        let mut shell = client(&cluster, "sh");
        shell.env("DATABASE_URL", &url).args(["-c", &format!("node_modules/.bin/{script} 2>&1")]);
        try_run(&mut shell, "").unwrap_or_else(|printed| printed)
    };
    let push = |config: &str, expected: &str| {
        fs::write(home.join("drizzle.config.ts"), config).unwrap();
        let printed = shell("drizzle-kit push --verbose");
        assert!(printed.contains(expected), "{printed}");
    };

    let config = cluster_tests::read("examples/clients/drizzle/drizzle.config.ts");
    push(&config, "Changes applied");
    push(&config, "No changes detected");
    push(&config.replace("tablesFilter", "// tablesFilter"), "2BP01");
    assert_eq!(shell("tsx check.ts"), CHECKED);

    let mut db = cluster.session();
    db.run("ALTER TABLE orders ALTER id TYPE snowflake");
    assert_eq!(shell("tsx check.ts"), CHECKED);
    // What the manual warns of.
    push(&config, "SET DATA TYPE bigint");
}
