//! Adopting all suitable tables of a schema together.

use cluster_tests::product::on_stand_in;

use super::{Database, NARROW, as_owner, restored, schema};

const SHOP: &str = "
    CREATE TABLE users (id serial PRIMARY KEY, boss int REFERENCES users, last_order int);
    CREATE TABLE goods (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
    CREATE TABLE orders (id serial PRIMARY KEY, buyer int REFERENCES users ON DELETE CASCADE);
    CREATE TABLE lines (ord int REFERENCES orders, good int REFERENCES goods, PRIMARY KEY (ord, good));
    CREATE TABLE logs (id bigserial PRIMARY KEY);
    ALTER TABLE users ADD CONSTRAINT circle FOREIGN KEY (last_order) REFERENCES orders
        DEFERRABLE INITIALLY DEFERRED NOT VALID;
    COMMENT ON CONSTRAINT circle ON users IS 'it''s a circle';
    CREATE SCHEMA other;
    CREATE TABLE other.notes (n serial PRIMARY KEY, author int REFERENCES users, ord int REFERENCES orders);
    CREATE VIEW sales AS SELECT users.id, orders.id AS ord, good FROM users, orders, lines;
    CREATE VIEW top AS SELECT sales.id, goods.id AS good FROM sales, goods;
    INSERT INTO users DEFAULT VALUES; INSERT INTO goods DEFAULT VALUES;
    INSERT INTO orders (buyer) VALUES (1); INSERT INTO lines VALUES (1, 1)";

const ADOPT_ALL: &str = "SELECT snowflake_adopt_tables(array_agg(tbl)) FROM snowflake_survey('public') WHERE col IS NOT NULL";

#[test]
fn a_risk_in_any_table_stops_it_and_the_hint_has_the_other_way() {
    let (cluster, mut db) = as_owner();
    db.run(SHOP);
    let before = schema(&cluster);
    for dry_run in [true, false] {
        let error = db.fails(
            &format!("SELECT snowflake_adopt_schema(' Public ', {dry_run})"),
            "55000",
            "have risks",
        );
        assert!(error.hint().unwrap().ends_with(ADOPT_ALL));
        assert!(db.notices().contains("WARNING: column public.users.id is narrower"));
    }
    assert_eq!(schema(&cluster), before);
}

const CONSTRAINTS: &str = "
    SELECT conname, pg_get_constraintdef(oid), obj_description(oid) FROM pg_constraint
    WHERE oid > 16384 AND contype IN ('p', 'f') ORDER BY 1";

#[test]
fn each_table_is_rewritten_once_and_each_view_recreated_once() {
    let (cluster, mut db) = as_owner();
    db.run(SHOP);
    cluster.session().run(
        "CREATE FUNCTION tell() RETURNS event_trigger LANGUAGE plpgsql AS
             $$BEGIN RAISE INFO '%', pg_event_trigger_table_rewrite_oid()::regclass; END$$;
         CREATE EVENT TRIGGER tell ON table_rewrite EXECUTE FUNCTION tell()",
    );
    let (before, constraints) = (schema(&cluster), db.run(CONSTRAINTS));
    let planned =
        db.run(&format!("BEGIN READ ONLY; {}; END", ADOPT_ALL.replace("(tbl)", "(tbl), true")));
    assert_eq!(schema(&cluster), before);

    db.expect(ADOPT_ALL, &planned);
    let notices = db.notices();
    let rewrites: Vec<_> = notices.lines().filter_map(|it| it.strip_prefix("INFO: ")).collect();
    assert_eq!(
        rewrites,
        ["other.notes", "public.goods", "public.lines", "public.orders", "public.users"]
    );
    assert_eq!(planned.matches("CREATE VIEW").count(), 2);
    db.expect(NARROW, "notes.n");
    db.expect(CONSTRAINTS, &constraints);
    db.expect("SELECT schemaname FROM pg_sequences WHERE sequenceowner = 'owner'", "other");

    db.expect("SELECT count(*) FROM snowflake_adopt_schema('public')", "0");
    assert!(db.notices().contains("skipping table public.users: it is already adopted"));
    restored(&cluster).session().expect(
        "INSERT INTO users DEFAULT VALUES; INSERT INTO orders (buyer) SELECT max(id) FROM users;
         SELECT count(*) FROM top WHERE snowflake_worker_id(id) = 1",
        "2",
    );
}

#[test]
fn the_planned_statements_do_the_same_by_hand() {
    let (cluster, mut db) = as_owner();
    db.run(SHOP);
    let copy = restored(&cluster);
    copy.session_with("user=owner").run(&db.run(ADOPT_ALL));
    assert_eq!(schema(&copy), schema(&cluster));
}

#[test]
fn each_table_that_is_left_is_named_with_the_reason() {
    let (cluster, mut db) = as_owner();
    db.run(
        "CREATE TABLE bare (id serial);
         CREATE TABLE pair (id serial, n int, PRIMARY KEY (id, n)) PARTITION BY LIST (n);
         CREATE TABLE pair_0 PARTITION OF pair DEFAULT;
         CREATE TABLE given (id int PRIMARY KEY DEFAULT 0);
         CREATE TABLE random (id uuid PRIMARY KEY DEFAULT gen_random_uuid());
         CREATE TABLE foreign_ids (id bigint PRIMARY KEY DEFAULT txid_current());
         CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (bare);
         CREATE TABLE member (id serial PRIMARY KEY)",
    );
    cluster.session().run("ALTER EXTENSION plpgsql ADD TABLE member");
    db.expect("SELECT count(*) FROM snowflake_adopt_schema('public')", "0");
    assert_eq!(
        db.notices().replace("NOTICE: skipping table public.", ""),
        "bare: it has no primary key\n\
         foreign_ids: its key is filled by txid_current(), which \
         snowflake_adopt('public.foreign_ids') would replace\n\
         given: its key, of type integer, is neither serial nor identity\n\
         heir: its key is inherited\n\
         member: it belongs to an extension\n\
         pair: its primary key has several columns\n\
         random: its key, of type uuid, is neither serial nor identity"
    );
    db.fails("SELECT snowflake_adopt_schema(NULL)", "22023", "NULL");
    db.fails("SELECT snowflake_adopt_schema('nope')", "3F000", "nope");
    db.fails("SELECT snowflake_adopt_schema(1)", "3F000", "does not exist");
}

#[test]
fn all_obstacles_come_together_and_nothing_changes() {
    let (cluster, mut db) = as_owner();
    db.run(&format!(
        "{SHOP}; CREATE MATERIALIZED VIEW frozen AS SELECT id FROM goods;
         ALTER TABLE orders ADD CONSTRAINT small CHECK (id < 1000); INSERT INTO logs VALUES (9e18)"
    ));
    cluster.session().run("CREATE TABLE theirs (id bigserial PRIMARY KEY)");
    let before = schema(&cluster);
    for dry_run in [true, false] {
        let call = format!("SELECT snowflake_adopt_schema('public', {dry_run})");
        let error = db.fails(&call, "55000", "cannot adopt schema public");
        for name in ["view public.frozen", "constraint small", "public.logs.id", "public.theirs"] {
            assert!(error.detail().unwrap().contains(name), "{error}");
        }
    }
    assert_eq!(schema(&cluster), before);
}

#[test]
fn a_sequence_that_only_adopted_keys_share_is_dropped() {
    let (_cluster, mut db) = as_owner();
    let wide = if on_stand_in() { "bigint" } else { "snowflake" };
    db.run(&format!(
        "CREATE TABLE a (id serial PRIMARY KEY);
         CREATE TABLE b (id int PRIMARY KEY DEFAULT nextval('a_id_seq'));
         CREATE TABLE c (id {wide} PRIMARY KEY DEFAULT nextval('a_id_seq'), a {wide} REFERENCES c);
         CREATE TABLE done (id bigint PRIMARY KEY DEFAULT snowflake_next());
         CREATE TABLE late (ref int REFERENCES done);
         SET quote_all_identifiers = on; SELECT snowflake_adopt_tables('{{a, b, c, done}}'); RESET ALL"
    ));
    db.expect("SELECT to_regclass('a_id_seq')", "");
    db.expect(NARROW, "");
    db.expect(
        "INSERT INTO c DEFAULT VALUES RETURNING pg_typeof(id), pg_typeof(a), snowflake_worker_id(id)",
        &format!("{wide}|{wide}|1"),
    );
    db.expect("SELECT count(*) FROM snowflake_adopt('c')", "0");
}

#[test]
fn the_extension_may_live_in_an_odd_schema_beside_overloads() {
    let cluster = Database::blank();
    let mut db = cluster.session();
    db.run(r#"CREATE SCHEMA "My %s.Ext""#);
    db.install_in(r#""My %s.Ext""#);
    db.run(
        r#"SET search_path = public, "My %s.Ext";
           CREATE FUNCTION "My %s.Ext".snowflake_time(int) RETURNS timestamptz RETURN to_timestamp(1 / $1);
           CREATE FUNCTION "My %s.Ext".snowflake_max(text) RETURNS bigint RETURN $1::bigint;
           CREATE TABLE t (id bigserial PRIMARY KEY) PARTITION BY RANGE (id);
           CREATE TABLE g (id bigint PRIMARY KEY DEFAULT txid_current()); INSERT INTO g DEFAULT VALUES;
           SELECT snowflake_maintain_partitions('t', 'day', keep => '1 day');
           SELECT snowflake_adopt_schema('public'), snowflake_adopt('g')"#,
    );
    db.expect("SELECT count(*) FROM snowflake_adopt_schema('public')", "0");
    db.expect("INSERT INTO t DEFAULT VALUES RETURNING snowflake_worker_id(id)", "1");
}

#[test]
fn grants_on_the_public_functions_are_enough() {
    let cluster = Database::blank();
    let mut admin = cluster.session();
    admin.run(
        "ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
         ALTER DEFAULT PRIVILEGES REVOKE USAGE ON TYPES FROM PUBLIC",
    );
    admin.install();
    admin.run(
        "GRANT CREATE ON SCHEMA public TO owner;
         GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO owner",
    );
    cluster.session_with("user=owner").expect(
        "CREATE TABLE t (id bigserial PRIMARY KEY, k int, CHECK (id > k)) PARTITION BY RANGE (id);
         SELECT count(*) FROM snowflake_maintain_partitions('t', 'day', keep => '1 day');
         SELECT count(*) FROM snowflake_adopt_schema('public')",
        "4\n2",
    );
}
