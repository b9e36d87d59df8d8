//! The recipes whose libraries are a large download, and every recipe on the stand-in.
//! Run with `make test-more-clients`. Each test's name starts with its stack, for `ONLY=`.

mod goose;
mod gorm;
mod pglite;
mod sqlc;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{run, sandbox, try_run};
use cluster_tests::product::stand_in_tools;
use cluster_tests::{ORDERS, read, repository};

use crate::pgbouncer::PgBouncer;
use crate::servers::{stand_in_migration, with_feed_guard, with_stand_in, without_extension};
use crate::{CHECKED, CHECKS, check_node_postgres, check_python, client};

/// A path in the folder that `scripts/need-clients` fills.
fn installed(path: &str) -> PathBuf {
    sandbox("SANDBOX_WORK").join(path)
}

/// Copies a stack's example into the cluster's folder, and its check to the path `check_as` there.
fn copy_example(cluster: &Cluster, stack: &str, check: &str, check_as: &str) {
    run(client(cluster, "cp")
        .arg("-R")
        .arg(repository(&format!("examples/clients/{stack}/.")))
        .arg("."));
    let copy = cluster.home().join(check_as);
    fs::create_dir_all(copy.parent().unwrap()).unwrap();
    fs::copy(repository(CHECKS).join(check), copy).unwrap();
}

/// Copies a TypeScript example into the cluster's folder, with its packages, and its check as `check.ts`.
fn copy_node_example(cluster: &Cluster, stack: &str) {
    copy_example(cluster, stack, &format!("check_{stack}.ts"), "check.ts");
    let modules = installed(stack).join("node_modules");
    std::os::unix::fs::symlink(modules, cluster.home().join("node_modules")).unwrap();
}

/// A command line that starts with a program from the example's packages.
fn node_tool(cluster: &Cluster, command_line: &str) -> Command {
    let mut shell = client(cluster, "sh");
    shell.env("DATABASE_URL", format!("postgresql://postgres@127.0.0.1:{}/postgres", cluster.port));
    shell.args(["-c", &format!("node_modules/.bin/{command_line}")]);
    shell
}

/// The `go` command, with the modules that `scripts/need-clients` has put into a folder.
fn go(cluster: &Cluster, folder: &str) -> Command {
    let mut go = client(cluster, "go");
    go.env("GOMODCACHE", installed(folder).join("modules")).env("GOCACHE", installed("pgx/cache"));
    go.envs([("GOPROXY", "off"), ("GOTOOLCHAIN", "local"), ("CGO_ENABLED", "0")]);
    go
}

/// Puts the stand-in's two files into a folder, under the names that they have in a release.
fn write_stand_in_files(folder: &Path) {
    fs::write(folder.join("stand_in.sql"), read("sql/stand_in.sql")).unwrap();
    fs::write(folder.join("stand_in_tools.sql"), stand_in_tools()).unwrap();
}

#[test]
fn sqlalchemy_on_the_stand_in() {
    with_stand_in(|cluster| check_python(cluster, "check_sqlalchemy.py", "basic"));
}

#[test]
fn django_on_the_stand_in() {
    with_stand_in(|cluster| check_python(cluster, "check_django.py", "basic"));
}

#[test]
fn node_postgres_on_the_stand_in() {
    with_stand_in(|cluster| check_node_postgres(cluster, "basic"));
}

#[test]
fn pgbouncer_on_the_stand_in() {
    with_stand_in(|cluster| PgBouncer::start(cluster).check_concurrent_inserts());
}

#[test]
fn asyncpg() {
    let check = |cluster: &Cluster, case: &str| {
        copy_example(cluster, "asyncpg", "check_asyncpg.py", "check.py");
        let mut python = client(cluster, installed("asyncpg/bin/python"));
        assert_eq!(run(python.args(["check.py", case])), CHECKED);
    };
    with_feed_guard(Cluster::ready(""), |cluster| check(cluster, "all"));
    with_stand_in(|cluster| check(cluster, "basic"));
}

#[test]
fn pgx() {
    let check = |cluster: &Cluster, case: &str| {
        copy_example(cluster, "pgx", "check_pgx.go", "check/main.go");
        assert_eq!(run(go(cluster, "pgx").args(["run", "./check", case])), CHECKED);
    };
    with_feed_guard(Cluster::ready(""), |cluster| check(cluster, "all"));
    with_stand_in(|cluster| check(cluster, "basic"));
}

#[test]
fn rails() {
    let check = |cluster: &Cluster, case: &str| {
        let mut ruby = client(cluster, installed("rails/ruby"));
        ruby.arg("-I").arg(repository("examples/clients"));
        ruby.arg(repository(CHECKS).join("check_rails.rb")).arg(case);
        assert!(run(&mut ruby).ends_with(CHECKED));
    };
    with_feed_guard(Cluster::blank().started(""), |cluster| check(cluster, "all"));
    with_stand_in(|cluster| check(cluster, "basic"));
}

#[test]
fn jdbc() {
    let check = |cluster: &Cluster, key_type: &str| {
        cluster.session().run(&ORDERS.replace("bigint", key_type));
        let sources = [
            repository("examples/clients/WithJdbc.java"),
            repository(CHECKS).join("CheckJdbc.java"),
        ];
        run(client(cluster, "javac").args(["-d", "."]).args(sources));
        let mut java = client(cluster, "java");
        let driver = installed("jdbc/usr/share/java/postgresql.jar");
        java.env("CLASSPATH", format!(".:{}", driver.display()));
        assert_eq!(run(java.args(["-enableassertions", "CheckJdbc", key_type])), CHECKED);
    };
    with_feed_guard(Cluster::ready(""), |cluster| check(cluster, "bigint"));
    with_feed_guard(Cluster::ready(""), |cluster| check(cluster, "snowflake"));
    with_stand_in(|cluster| check(cluster, "bigint"));
}

#[test]
fn hibernate_with_flyway() {
    const FIRST_MIGRATION: &str = "src/main/resources/db/migration/V1__snowflake_id.sql";
    let check = |cluster: &Cluster, case: &str| {
        copy_example(cluster, "hibernate", "CheckHibernate.java", "CheckHibernate.java");
        if case == "basic" {
            fs::write(cluster.home().join(FIRST_MIGRATION), stand_in_migration()).unwrap();
        }
        // The check counts statements in the server's log.
        cluster.session().run("ALTER DATABASE postgres SET log_statement = 'all'");
        let classpath =
            format!("classes:src/main/resources:{}/*", installed("hibernate/jars").display());
        let mut javac = client(cluster, "sh");
        javac.args(["-c", "javac -d classes src/main/java/shop/*.java CheckHibernate.java"]);
        run(javac.env("CLASSPATH", &classpath));
        let mut java = client(cluster, "java");
        java.env("CLASSPATH", &classpath).env("REDGATE_DISABLE_TELEMETRY", "true");
        assert_eq!(
            run(java.args(["-enableassertions:shop...", "shop.CheckHibernate", case])),
            CHECKED
        );
    };
    with_feed_guard(Cluster::blank().started(""), |cluster| check(cluster, "all"));
    without_extension(|cluster| check(cluster, "basic"));
}

#[test]
fn drizzle() {
    let config = read("examples/clients/drizzle/drizzle.config.ts");
    let push = |cluster: &Cluster, config: &str, expected: &str| {
        fs::write(cluster.home().join("drizzle.config.ts"), config).unwrap();
        // drizzle-kit's exit status does not tell whether it failed.
        let printed = try_run(&mut node_tool(cluster, "drizzle-kit push --verbose 2>&1"), "");
        let printed = printed.unwrap_or_else(|printed| printed);
        assert!(printed.contains(expected), "{printed}");
    };
    let check =
        |cluster: &Cluster| assert_eq!(run(&mut node_tool(cluster, "tsx check.ts")), CHECKED);
    let basic_case = |cluster: &Cluster| {
        copy_node_example(cluster, "drizzle");
        push(cluster, &config, "Changes applied");
        push(cluster, &config, "No changes detected");
        check(cluster);
    };

    with_stand_in(basic_case);
    with_feed_guard(Cluster::ready(""), |cluster| {
        basic_case(cluster);
        push(cluster, &config.replace("tablesFilter", "// tablesFilter"), "2BP01");

        cluster.session().run("ALTER TABLE orders ALTER id TYPE snowflake");
        check(cluster);
        // The manual warns that a push changes the column's type back.
        push(cluster, &config, "SET DATA TYPE bigint");
    });
}

#[test]
fn prisma() {
    const FIRST_MIGRATION: &str = "migrations/1_snowflake_id/migration.sql";
    let check = |cluster: &Cluster, case: &str| {
        copy_node_example(cluster, "prisma");
        if case == "basic" {
            fs::write(cluster.home().join(FIRST_MIGRATION), stand_in_migration()).unwrap();
        }
        // `generate` does not use the schema engine, but downloads it unless a path is given.
        let mut generate = node_tool(cluster, "prisma generate");
        generate.env("PRISMA_SCHEMA_ENGINE_BINARY", "/bin/false").env("HOME", cluster.home());
        run(generate.env("CHECKPOINT_DISABLE", "1"));
        assert_eq!(run(&mut node_tool(cluster, &format!("tsx check.ts {case}"))), CHECKED);
    };
    with_feed_guard(Cluster::blank().started(""), |cluster| check(cluster, "all"));
    without_extension(|cluster| check(cluster, "basic"));
}

#[test]
fn typeorm() {
    let check = |cluster: &Cluster, case: &str| {
        copy_node_example(cluster, "typeorm");
        assert_eq!(run(&mut node_tool(cluster, &format!("tsx check.ts {case}"))), CHECKED);
    };
    with_feed_guard(Cluster::ready(""), |cluster| {
        cluster.example("clients/typeorm/test_database.sql", &[]);
        check(cluster, "all");
    });
    with_stand_in(|cluster| check(cluster, "basic"));
}

#[test]
fn libraries_read_our_ids_and_generate_ids_that_we_read() {
    let cluster = Cluster::ready("snowflake_id.worker_id = 613");
    run(client(&cluster, "cp").arg("-R").arg(repository("examples/clients/libraries/.")).arg("."));
    let modules = installed("libraries/node_modules");
    std::os::unix::fs::symlink(&modules, cluster.home().join("node_modules")).unwrap();

    let mut python = client(&cluster, installed("libraries-python/bin/python"));
    let mut node = client(&cluster, modules.join(".bin/tsx"));
    let mut java = client(&cluster, "java");
    java.env("CLASSPATH", installed("libraries-java/jars/*"));
    let mut go = go(&cluster, "libraries-go");

    let mut db = cluster.session();
    for program in
        [python.arg("ids.py"), node.arg("ids.ts"), java.arg("Ids.java"), go.args(["run", "."])]
    {
        let ours = db.number("SELECT max(id) FROM snowflake_batch(10) id");
        let printed = run(program.arg(ours.to_string()));
        let (fields, theirs) = printed.split_once('\n').unwrap();
        let parse = "SELECT (extract(epoch FROM generated_at) * 1000)::bigint, worker_id, sequence FROM snowflake_parse";
        db.expect(&format!("{parse}({ours})"), &fields.replace(' ', "|"));
        db.expect(
            &format!("SELECT worker_id, generated_at BETWEEN snowflake_time({ours}) AND now() FROM snowflake_parse({theirs})"),
            "1000|t",
        );
    }
}
