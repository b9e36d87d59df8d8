//! What the survey reports as a risk, and what it must not report.

use cluster_tests::cluster::Cluster;

/// Tables whose keys have no risk, and a table that each case may write to.
const TABLES: &str = "
    CREATE TABLE customers (id bigserial PRIMARY KEY, name text, age int);
    CREATE TABLE orders (id bigserial PRIMARY KEY, buyer bigint REFERENCES customers, qty int);
    CREATE TABLE audit (n serial, small int, big bigint, age int)";

/// Runs each case by itself. The risks of `customers` must contain the text, or for "" there are none.
fn assert_risks(cases: &[(impl AsRef<str>, &str)]) {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run(TABLES);
    let mut wrong = Vec::new();
    for (sql, expected) in cases {
        let sql = sql.as_ref();
        let found = db.run(&format!(
            "BEGIN; {sql};
             SELECT ready, array_to_string(risks, '; ') FROM snowflake_survey('public')
             WHERE tbl::text = 'customers'; ROLLBACK"
        ));
        let is_right = match *expected {
            "" => found == "t|",
            text => found.starts_with("f|") && found.contains(text),
        };
        if !is_right {
            wrong.push(format!("{sql}\n  should give \"{expected}\", not {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn function(signature: &str, body: &str) -> String {
    format!("CREATE FUNCTION {signature} LANGUAGE plpgsql AS $body${body}$body$")
}

fn trigger(table: &str, body: &str) -> String {
    format!(
        "{}; CREATE TRIGGER g BEFORE INSERT ON {table} FOR EACH ROW EXECUTE FUNCTION g()",
        function("g() RETURNS trigger", body)
    )
}

#[test]
fn a_narrow_key_or_foreign_key() {
    assert_risks(&[
        ("ALTER TABLE customers ALTER id TYPE int", "column public.customers.id is narrower"),
        ("CREATE TABLE t (c smallint REFERENCES customers)", "column public.t.c is narrower"),
        (
            "CREATE TABLE t (c bigint PRIMARY KEY REFERENCES customers);
             CREATE TABLE u (t int REFERENCES t)",
            "column public.u.t is narrower",
        ),
        ("CREATE TABLE t (c bigint REFERENCES customers, o int REFERENCES orders)", ""),
    ]);
}

#[test]
fn a_narrow_column_that_is_named_after_the_table() {
    let table = |columns| format!("CREATE TABLE ledger ({columns})");
    let seems = "seems to hold the key of public.customers";
    assert_risks(&[
        (table("customer_id int"), "column public.ledger.customer_id has no foreign key"),
        (table("customers_id smallint"), seems),
        (table(r#""CustomerID" int"#), seems),
        (table("id_customer numeric(10)"), seems),
        (table("customer_ids int[]"), seems),
        // pagila has store.manager_staff_id, and MusicBrainz leaves out the _id.
        (table("billing_customer_id int"), seems),
        (table("customer int"), seems),
        ("ALTER TABLE customers ADD parent_id int".into(), seems),
        ("CREATE DOMAIN d AS int; CREATE SCHEMA s; CREATE TABLE s.t (customer_id d)".into(), seems),
        (table("customer_id bigint, customer_ref text, customer_key numeric"), ""),
        (table("customers int, customer_count int, order_id int"), ""),
        (table("customer_id int REFERENCES orders"), ""),
        (table("customer_id serial PRIMARY KEY"), ""),
        // MusicBrainz has a table `vote`, and columns `vote` like these two.
        (table("customer int CHECK (customer IN (0, 1))"), ""),
        ("ALTER TABLE customers ADD customer int".into(), ""),
        ("CREATE TABLE vip_customers (); CREATE TABLE t (vip_customer_id int)".into(), ""),
        ("CREATE SCHEMA s CREATE TABLE customer () CREATE TABLE t (customer_id int)".into(), ""),
    ]);
}

#[test]
fn tables_are_recognised_by_their_singular_and_without_a_prefix() {
    let cluster = Cluster::ready("");
    cluster.session().expect(
        r#"CREATE TABLE categories (id bigserial PRIMARY KEY); CREATE TABLE boxes (id bigserial PRIMARY KEY);
           CREATE TABLE "LineItem" (id bigserial PRIMARY KEY); CREATE TABLE auth_user (id bigserial PRIMARY KEY);
           CREATE TABLE clients (cust_no bigserial PRIMARY KEY); CREATE TABLE other (id bigserial PRIMARY KEY);
           CREATE TABLE t (category_id int, box_id int, line_item_id int, user_id int, cust_no int, id int);
           SELECT tbl FROM snowflake_survey('public') WHERE ready"#,
        "other",
    );
}

#[test]
fn a_narrow_polymorphic_reference() {
    let table = |columns| format!("CREATE TABLE t ({columns})");
    let any = "can hold the key of any table";
    assert_risks(&[
        (table("content_type_id int, object_id int"), "public.t.object_id, beside content_type_id"),
        (table("item_type text, item_id int"), "public.t.item_id, beside item_type"),
        (table("actor_content_type_id int, actor_object_id int"), any),
        (table(r#""ownerType" text, "ownerId" int"#), any),
        // MusicBrainz has such a log.
        (table("table_name text, row_id int"), any),
        (table("content_type_id int, object_id text, item_type text, item_id bigint"), ""),
        (table("item_type text, item_id int REFERENCES orders"), ""),
        (table("item_type text, item_id int PRIMARY KEY"), ""),
        (table("item_type text, other_id int"), ""),
    ]);
}

#[test]
fn a_function_that_holds_the_key_in_something_narrow() {
    let with_int =
        |body| function("f(p int) RETURNS void", &format!("DECLARE r record; BEGIN {body}; END"));
    let declaring = |variable| {
        function(
            "f() RETURNS void",
            &format!("DECLARE {variable}; BEGIN SELECT id INTO v FROM customers; END"),
        )
    };
    let sql = |rest| format!("CREATE FUNCTION f{rest}");
    let uses = "uses column public.customers.id";
    assert_risks(&[
        (with_int("DELETE FROM customers WHERE id = p"), "function public.f(integer) uses column"),
        (with_int(r#"PERFORM FROM Public."customers" AS c WHERE C.ID = p"#), "declares p integer"),
        (with_int("DELETE FROM orders WHERE buyer = p"), "uses column public.orders.buyer"),
        (with_int("SELECT * INTO r FROM customers; p := r.id"), uses),
        (with_int("INSERT INTO customers VALUES (p)"), uses),
        (with_int("EXECUTE 'DELETE FROM customers ' || 'WHERE id = $1' USING p"), uses),
        (with_int("RAISE INFO $x$it's$x$; DELETE FROM customers WHERE id = p AND name = ''"), uses),
        (with_int(r"RAISE INFO E'it\'s'; DELETE FROM customers WHERE id = p AND name = ''"), uses),
        (with_int("-- it's\nDELETE FROM customers WHERE name = '--' AND id = p"), uses),
        (
            format!(
                "CREATE VIEW v AS SELECT id AS k FROM customers; {}",
                with_int("PERFORM k FROM v")
            ),
            "uses column public.v.k",
        ),
        (declaring("v int4"), "declares v int4"),
        (declaring("v audit.small%TYPE"), "declares v audit.small%TYPE"),
        (format!("CREATE DOMAIN d AS int; {}", declaring("v d")), "declares v d"),
        (
            function("f(c customers) RETURNS int", "BEGIN RETURN c.id; END"),
            "result of type integer",
        ),
        (sql("(int) RETURNS text RETURN (SELECT name FROM customers WHERE id = $1)"), uses),
        (sql("(OUT k int, OUT n text, OUT a int) LANGUAGE sql AS 'SELECT * FROM customers'"), uses),
        (sql("() RETURNS text LANGUAGE sql AS 'SELECT max(id)::int FROM customers'"), "casts"),
        ("CREATE VIEW v AS SELECT id::int FROM customers".into(), "view public.v casts"),
        (declaring("v numeric(9)"), "declares v numeric"),
        (declaring("v numeric(10, 0)"), "declares v numeric"),
        (function("f(c customers) RETURNS int", "BEGIN RETURN coalesce(c.id, 0); END"), uses),
        (sql("(customers, p int) RETURNS bool LANGUAGE sql AS 'SELECT ($1).id = p'"), uses),
        (
            sql("(p text) RETURNS void LANGUAGE sql AS 'DELETE FROM customers WHERE id = p::int'"),
            "casts",
        ),
        (
            "CREATE POLICY p ON orders USING (buyer = current_setting('app.user')::int)".into(),
            "policy p on table public.orders casts",
        ),
        (
            sql(
                "(p int8) RETURNS text RETURN (SELECT length(name)::int2::text FROM customers WHERE id = p)",
            ),
            "",
        ),
        (declaring("v bigint"), ""),
        (declaring("v customers.id%TYPE"), ""),
        (with_int("UPDATE customers SET age = p WHERE name = 'id' /* id */"), ""),
        (with_int("SELECT count(*), count(id) INTO p, p FROM customers"), ""),
        (with_int("SELECT * INTO r FROM customers; p := r.age"), ""),
        (with_int("PERFORM name FROM customers; DELETE FROM orders WHERE id = p"), ""),
        (with_int("PERFORM c.name FROM customers c, orders o WHERE o.id = p"), ""),
        (
            sql(
                "(n int) RETURNS SETOF customers LANGUAGE sql AS 'SELECT * FROM customers LIMIT n'",
            ),
            "",
        ),
        (
            format!(
                "CREATE SCHEMA s CREATE TABLE customers (id int); {}",
                with_int("DELETE FROM s.customers WHERE id = p")
            ),
            "",
        ),
    ]);
}

#[test]
fn a_trigger_that_may_copy_the_key_into_something_narrow() {
    let on =
        |table, body| trigger(table, &format!("DECLARE v bigint; BEGIN {body}; RETURN NEW; END"));
    let calling = |helper: String| format!("{helper}; {}", on("customers", "PERFORM note(NEW.id)"));
    let copies = "into the narrow column public.audit.small when trigger g fires";
    assert_risks(&[
        (on("customers", "INSERT INTO audit (small) VALUES (NEW.id)"), copies),
        (on("customers", "INSERT INTO audit VALUES (DEFAULT, NEW.id)"), copies),
        (on("customers", "v := NEW.id; UPDATE audit SET small = v"), copies),
        (on("customers", "INSERT INTO audit (small) SELECT (to_jsonb(NEW) -> 'id')::int"), copies),
        (on("customers", "EXECUTE 'INSERT INTO audit (small) VALUES ($1)' USING NEW.id"), copies),
        (on("orders", "INSERT INTO audit (small) VALUES (NEW.buyer)"), copies),
        (on("customers", "UPDATE ONLY audit SET small = 0 + NEW.id"), copies),
        (on("customers", "INSERT INTO audit (big, small) VALUES (1, coalesce(NEW.id, 0))"), copies),
        (on("customers", "INSERT INTO audit (n) VALUES (NEW.id)"), "narrow column public.audit.n"),
        (
            on(
                "customers",
                "SELECT NEW.id INTO v FROM orders FOR UPDATE; UPDATE audit SET small = v",
            ),
            copies,
        ),
        (
            on(
                "customers",
                "FOR v IN SELECT NEW.id LOOP PERFORM 1; UPDATE audit SET small = v; END LOOP",
            ),
            copies,
        ),
        (
            "CREATE RULE r AS ON INSERT TO customers DO INSERT INTO audit (small) VALUES (NEW.id)"
                .into(),
            "rule r on table public.customers may copy",
        ),
        (on("customers", "INSERT INTO audit (small, big, n) VALUES (NEW.age, NEW.id, 1)"), ""),
        (on("customers", "NEW.age := NEW.id"), "narrow column public.customers.age"),
        (trigger("customers", "DECLARE v int := NEW.id; BEGIN RETURN NEW; END"), "declares v int"),
        (
            function(
                "g() RETURNS trigger",
                "BEGIN INSERT INTO audit (small) SELECT id FROM added; END",
            ) + "; CREATE TRIGGER g AFTER INSERT ON customers REFERENCING NEW TABLE added
                     EXECUTE FUNCTION g()",
            copies,
        ),
        (calling(function("note(p int) RETURNS void", "BEGIN END")), "may pass column"),
        (
            calling(function(
                "note(p bigint) RETURNS void",
                "BEGIN INSERT INTO log (row_id) VALUES (p); END",
            )) + "; CREATE TABLE log (row_id int)",
            "narrow column public.log.row_id",
        ),
        (on("customers", "INSERT INTO audit (big, age) VALUES (NEW.id, NEW.age)"), ""),
        (on("customers", "UPDATE audit SET small = small + 1 WHERE big = NEW.id"), ""),
        (on("orders", "INSERT INTO audit (small) VALUES (NEW.id)"), ""),
        (trigger("customers", "DECLARE n int; BEGIN RETURN coalesce(NEW, OLD); END"), ""),
        (trigger("customers", "DECLARE n int; BEGIN NEW.age := n; RETURN NEW; END"), ""),
        // Triggers like the next three are common in MusicBrainz.
        (on("customers", "IF NEW.id > 0 THEN NEW.age := NULL; END IF"), ""),
        (on("customers", "DELETE FROM audit WHERE big = NEW.id; UPDATE audit SET small = v"), ""),
        (
            calling(function(
                "note(p bigint) RETURNS void",
                "BEGIN UPDATE audit SET small = random() WHERE big = p; END",
            )),
            "",
        ),
        // pagila calls functions with narrow parameters beside a key.
        (
            function("adult(p int) RETURNS bool", "BEGIN RETURN p > 17; END")
                + ";"
                + &on("customers", "DELETE FROM audit WHERE big = NEW.id AND adult(age)"),
            "",
        ),
    ]);
}

#[test]
fn code_that_uses_the_keys_sequence() {
    let calling = |body| function("f() RETURNS void", &format!("BEGIN {body}; END"));
    let uses = "uses the sequence of column public.customers.id";
    assert_risks(&[
        (calling("PERFORM currval('customers_id_seq')"), "function public.f() uses the sequence"),
        (calling("PERFORM NEXTVAL('public.customers_id_seq'::regclass)"), uses),
        (calling("PERFORM currval(pg_get_serial_sequence('public.customers', 'id'))"), uses),
        (calling("INSERT INTO customers (name) VALUES (''); PERFORM lastval()"), uses),
        (trigger("customers", "BEGIN PERFORM currval(TG_TABLE_NAME || '_id_seq'); END"), uses),
        ("CREATE VIEW v AS SELECT currval('customers_id_seq')".into(), "view public.v uses the"),
        ("CREATE VIEW v AS SELECT nextval(pg_get_serial_sequence('customers', 'id'))".into(), uses),
        ("ALTER TABLE orders ALTER buyer SET DEFAULT currval('customers_id_seq')".into(), uses),
        (
            "ALTER TABLE customers ALTER id DROP DEFAULT,
                 ALTER id ADD GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME \"My Seq\");"
                .to_owned()
                + &calling("PERFORM currval('\"My Seq\"')"),
            uses,
        ),
        // pagila's keys do not own their sequences.
        (
            "CREATE SEQUENCE s; ALTER TABLE customers ALTER id SET DEFAULT nextval('s');"
                .to_owned()
                + &calling("PERFORM currval('s')"),
            uses,
        ),
        (calling("PERFORM currval('orders_id_seq') FROM customers -- customers_id_seq\n"), ""),
        ("ALTER TABLE audit ALTER big SET DEFAULT nextval('customers_id_seq')".into(), ""),
    ]);
}

#[test]
fn a_published_column_that_would_be_widened() {
    let narrow = |more| format!("CREATE TABLE t (c int REFERENCES customers); {more}");
    let published = "column public.t.c is in publication p";
    assert_risks(&[
        (narrow("CREATE PUBLICATION p FOR TABLE t"), published),
        (narrow("CREATE PUBLICATION p FOR ALL TABLES"), published),
        ("CREATE PUBLICATION p FOR ALL TABLES".into(), ""),
    ]);
}
