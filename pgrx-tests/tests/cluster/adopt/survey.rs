//! `snowflake_survey` and `snowflake_adopt_tables`. The kinds of risk are in `risks`.

use cluster_tests::product::on_stand_in;

use super::{NARROW, as_owner, as_owner_alone, schema};

const SHOP: &str = "
    CREATE TABLE safe (id bigserial PRIMARY KEY);
    CREATE TABLE narrow (id serial PRIMARY KEY, safe_id bigint REFERENCES safe);
    CREATE TABLE checked (id bigserial PRIMARY KEY CONSTRAINT small CHECK (id < 1000));
    CREATE TABLE bare (note text);
    CREATE TABLE done (id bigint PRIMARY KEY DEFAULT snowflake_next());
    CREATE TABLE parted (id bigserial PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE VIEW v AS TABLE bare";

#[test]
fn each_table_gets_a_row_and_the_ready_ones_can_be_adopted() {
    let (cluster, mut db) = as_owner();
    db.run(SHOP);
    cluster.session().run(
        "CREATE TABLE theirs (id bigserial PRIMARY KEY);
         CREATE SCHEMA hidden; CREATE TABLE hidden.t (id bigserial PRIMARY KEY CHECK (id > 0));
         CREATE TABLE stray (id bigserial PRIMARY KEY);
         CREATE TABLE hidden.root (id bigint NOT NULL) PARTITION BY LIST (id);
         ALTER TABLE hidden.root ATTACH PARTITION stray DEFAULT",
    );
    let survey = |schema| {
        format!(
            "SELECT tbl, col, ready, cardinality(obstacles), cardinality(risks)
             FROM snowflake_survey('{schema}')"
        )
    };
    db.expect(
        &survey("public"),
        "bare||f|1|0\nchecked|id|f|1|0\ndone||f|1|0\nnarrow|id|f|0|1\n\
         parted|id|t|0|0\nsafe|id|t|0|0\ntheirs|id|f|1|0",
    );
    db.expect(&survey("hidden"), "hidden.root||f|1|0\nhidden.t|id|f|1|1");
    assert_eq!(db.notices(), "");

    let adopt =
        "SELECT snowflake_adopt_tables(array_agg(tbl)) FROM snowflake_survey('public') WHERE ready";
    db.run(adopt);
    assert_eq!(db.notices(), "");
    db.expect(
        "SELECT string_agg(adrelid::regclass::text, ' ' ORDER BY adrelid::regclass::text)
         FROM pg_attrdef WHERE pg_get_expr(adbin, adrelid) = 'snowflake_next()'",
        "done parted parted_0 safe",
    );
    db.expect(adopt, "");

    db.expect(&format!("CREATE SCHEMA empty; {}", survey("empty")), "");
    db.fails("SELECT snowflake_survey(NULL)", "22023", "NULL");
    db.fails("SELECT snowflake_survey(1)", "3F000", "does not exist");
}

#[test]
fn the_survey_finds_what_adoption_finds() {
    let (_cluster, mut db) = as_owner();
    db.run(&format!(
        "{SHOP}; CREATE MATERIALIZED VIEW m AS SELECT id FROM narrow;
         CREATE VIEW w AS TABLE narrow; CREATE RULE r AS ON DELETE TO w DO INSTEAD NOTHING;
         CREATE TABLE ledger (narrow_id int)"
    ));
    let of_narrow = |column| {
        format!(
            "SELECT unnest({column}) FROM snowflake_survey('public') WHERE tbl::text = 'narrow'"
        )
    };
    let (obstacles, risks) = (db.run(&of_narrow("obstacles")), db.run(&of_narrow("risks")));
    // The stand-in also reports the views.
    assert_eq!(
        (obstacles.lines().count(), risks.lines().count()),
        (2, 2 + usize::from(on_stand_in()))
    );
    for call in ["adopt('narrow', NULL,", "adopt_tables('{narrow}',", "adopt_schema('public',"] {
        for dry_run in [true, false] {
            let sql = format!("SELECT snowflake_{call} {dry_run})");
            let error = db.fails(&sql, "55000", "cannot adopt");
            assert!(obstacles.lines().all(|it| error.to_string().contains(it)), "{error}");
            let notices = db.notices();
            let warnings = notices.lines().filter_map(|it| it.strip_prefix("WARNING: "));
            // The stand-in also reports the views for the key of `safe`.
            let warnings =
                warnings.filter(|it| !on_stand_in() || !it.contains("key of public.safe"));
            assert!(warnings.eq(risks.lines()), "{notices}");
        }
    }
    db.expect(
        "SELECT obstacles[1] FROM snowflake_survey('public') WHERE tbl::text = 'bare'",
        "adoption skips table public.bare because it has no primary key, \
         so name a column in snowflake_adopt if one should move",
    );
}

#[test]
fn the_survey_changes_nothing_and_blocks_no_reader_or_writer() {
    let (cluster, mut db) = as_owner_alone();
    db.run(SHOP);
    let before = schema(&cluster);
    let mut app = cluster.session();
    app.run("BEGIN; INSERT INTO safe DEFAULT VALUES; INSERT INTO checked DEFAULT VALUES");
    db.expect(
        "BEGIN ISOLATION LEVEL SERIALIZABLE READ ONLY; SET LOCAL lock_timeout = '10s';
         SELECT count(*) FILTER (WHERE ready) FROM snowflake_survey('public')",
        "2",
    );
    db.expect(
        "SELECT count(*) FROM pg_locks JOIN pg_class ON oid = relation
         WHERE pid = pg_backend_pid() AND relkind IN ('r', 'p') AND mode <> 'AccessShareLock'",
        "0",
    );
    db.expect(
        "SELECT pg_current_xact_id_if_assigned(), coalesce(ids_issued, 0) FROM snowflake_status",
        "|0",
    );
    assert_eq!(schema(&cluster), before);
}

#[test]
fn named_tables_are_adopted_together_and_no_others() {
    let (_cluster, mut db) = as_owner();
    db.run(
        "CREATE TABLE a (id serial PRIMARY KEY); CREATE SCHEMA other;
         CREATE TABLE other.b (id serial PRIMARY KEY, a int REFERENCES a);
         CREATE TABLE c (id serial PRIMARY KEY, a int REFERENCES a, b int REFERENCES other.b);
         CREATE TABLE done (id bigint PRIMARY KEY DEFAULT snowflake_next());
         CREATE TABLE bare (); CREATE VIEW v AS TABLE bare",
    );
    let call = |dry_run| {
        format!("SELECT snowflake_adopt_tables('{{a, other.b, A, done, bare}}', {dry_run})")
    };
    let planned = db.run(&call(true));
    assert!(db.notices().contains("skipping table public.bare: it has no primary key"));
    assert_eq!(planned.lines().filter(|it| it.contains("TYPE bigint")).count(), 3);
    db.expect(&call(false), &planned);
    db.expect(NARROW, "c.id");
    db.expect("INSERT INTO c DEFAULT VALUES RETURNING id", "1");
    db.expect("INSERT INTO other.b DEFAULT VALUES RETURNING snowflake_worker_id(id)", "1");
    db.expect(&call(false), "");

    db.expect("SELECT snowflake_adopt_tables(NULL); SELECT snowflake_adopt_tables('{}')", "");
    db.fails("SELECT snowflake_adopt_tables('{c, NULL}')", "22023", "NULL");
    db.fails("SELECT snowflake_adopt_tables('{c}', NULL)", "22023", "NULL");
    db.fails("SELECT snowflake_adopt_tables('{c, v}')", "42809", "public.v is not a table");
    db.fails("SELECT snowflake_adopt_tables('{c, 1}')", "42809", "1 is not a table");
}
