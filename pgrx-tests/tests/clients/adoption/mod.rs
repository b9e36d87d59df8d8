//! Adoption under a real Django project, following docs/migrating.md.
//!
//! The project is started with Django's own tools. The files beside this one are its app's models, the
//! migrations that the manual shows, and a script that uses the site.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, run, try_run};
use cluster_tests::read;

use crate::client;

const FILES: &str = "pgrx-tests/tests/clients/adoption";

const SETTINGS: &str = r#"
import os
INSTALLED_APPS += ["shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
"#;

const ADMIN: &str = "
from django.contrib import admin
from . import models
admin.site.register([models.Product, models.Order])
";

/// The tables whose keys could move, and are not ready.
const AT_RISK: &str = "
    SELECT string_agg(tbl::text, ' ') FROM snowflake_survey('public') WHERE col IS NOT NULL AND NOT ready";

/// A migrated project with the admin and the app `shop`, in the folder of its cluster.
struct Project(Cluster);

impl Project {
    fn start() -> Self {
        let project = Self(Cluster::ready(""));
        run(project.python().args(["-m", "django", "startproject", "mysite", "."]));
        run(&mut project.manage("startapp shop"));
        let settings = project.path("mysite/settings.py");
        fs::write(&settings, fs::read_to_string(&settings).unwrap() + SETTINGS).unwrap();
        project.write("shop/admin.py", ADMIN);
        project.write("shop/models.py", &read(&format!("{FILES}/models.py")));
        project.write("use_site.py", &read(&format!("{FILES}/use_site.py")));
        project.migrate();
        project
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.home().join(file)
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.path(file), text).unwrap();
    }

    fn python(&self) -> Command {
        let mut python =
            client(&self.0, process::sandbox("SANDBOX_WORK").join("python/bin/python"));
        python.env("PYTHONDONTWRITEBYTECODE", "1");
        python
    }

    fn manage(&self, arguments: &str) -> Command {
        let mut python = self.python();
        python.arg("manage.py").args(arguments.split(' '));
        python
    }

    fn migrate(&self) {
        run(&mut self.manage("makemigrations"));
        run(&mut self.manage("migrate"));
    }

    /// The command that runs `use_site.py`.
    fn use_site(&self) -> Command {
        let mut shell = self.manage("shell --no-imports --command");
        shell.arg("import use_site");
        shell
    }
}

/// The SQL of "Write one migration for every server", and of "Test databases".
fn set_up_sql() -> String {
    let page = read("docs/stand-in.md");
    let block = |text| {
        page.split("```sql")
            .skip(1)
            .map(|it| it.split("```").next().unwrap())
            .find(|it| it.contains(text))
            .unwrap()
    };
    [block("pg_available_extensions"), &read("sql/stand_in.sql"), block("current_database()")]
        .concat()
}

#[test]
fn the_site_works_after_the_manuals_steps_on_the_extension_and_on_the_stand_in() {
    let project = Project::start();
    let mut db = project.0.session();
    assert_eq!(run(&mut project.use_site()), "False False\n");
    let djangos_own = "auth_group auth_permission auth_user django_admin_log django_content_type";
    db.expect(AT_RISK, &format!("{djangos_own} shop_order"));

    let models = read(&format!("{FILES}/models.py"));
    project.write("shop/models.py", &models.replace("AutoField", "BigAutoField"));
    project.migrate();
    db.expect(AT_RISK, djangos_own);
    let migration = read(&format!("{FILES}/0004_adopt.py"));
    let ddl =
        db.run("SELECT snowflake_adopt_tables('{shop_order, shop_product}', dry_run => true)");
    assert!(
        ddl.lines().eq(migration.lines().map(str::trim).filter(|it| it.starts_with("ALTER"))),
        "{ddl}"
    );
    project.write("shop/migrations/snowflake_id.sql", &set_up_sql());
    let set_up = read(&format!("{FILES}/0003_snowflake_id.py"));
    project.write("shop/migrations/0003_snowflake_id.py", &set_up);
    project.write("shop/migrations/0004_adopt.py", &migration);
    run(&mut project.manage("migrate"));
    assert_eq!(run(&mut project.use_site()), "True True\n");
    assert_eq!(run(&mut project.manage("makemigrations --check")), "No changes detected\n");

    db.run(
        "SELECT snowflake_adopt_tables(array_agg(tbl)) FROM snowflake_survey('public') WHERE ready",
    );
    assert_eq!(db.notices(), "");
    assert_eq!(run(&mut project.use_site()), "True True\n");

    // A new database gets the same from the migrations. In the second, a view hides the extension's files.
    for (database, has_extension) in [("test_new", "t"), ("test_stand_in", "f")] {
        db.run(&format!("CREATE DATABASE {database}"));
        let mut new = project.0.session_with(&format!("dbname={database}"));
        if has_extension == "f" {
            new.run(&format!(
                "CREATE VIEW pg_available_extensions AS SELECT 'none' AS name;
                 ALTER DATABASE {database} SET search_path = public, pg_catalog"
            ));
        }
        run(project.manage("migrate").env("PGDATABASE", database));
        assert_eq!(run(project.use_site().env("PGDATABASE", database)), "True True\n");
        new.expect(
            "SELECT count(*) = 1 FROM pg_extension WHERE extname = 'snowflake_id'",
            has_extension,
        );
    }
}

#[test]
fn adopting_the_whole_schema_is_refused_and_the_risk_is_real() {
    let project = Project::start();
    let mut db = project.0.session();
    let error = db.fails("SELECT snowflake_adopt_schema('public')", "55000", "have risks");
    assert!(db.notices().contains("WARNING: column public.auth_user.id is narrower than bigint"));
    assert_eq!(run(&mut project.use_site()), "False False\n");

    db.run(error.hint().unwrap().rsplit_once(": ").unwrap().1);
    let error = try_run(&mut project.use_site(), "").unwrap_err();
    assert!(error.contains("did not affect any rows"), "{error}");
}
