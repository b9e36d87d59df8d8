//! The columns that the survey reports as a risk, and those that it must not report.

mod dependents;
mod positions;
mod range_used;
mod remedies;
mod unlinked;

use cluster_tests::product::on_stand_in;

use super::as_owner;

/// Tables whose keys have no risk, and a table that each case may write to.
const TABLES: &str = "
    CREATE TABLE customers (id bigserial PRIMARY KEY, name text, age int);
    CREATE TABLE orders (id bigserial PRIMARY KEY, buyer bigint REFERENCES customers, qty int);
    CREATE TABLE audit (n serial, small int, big bigint, age int)";

/// Runs each case by itself. The risks of `customers` must contain the text, or for "" there are none.
/// A case runs as an ordinary role, and may say `RESET ROLE` for what takes a superuser.
pub fn assert_risks(cases: &[(impl AsRef<str>, &str)]) {
    let (cluster, mut owner) = as_owner();
    owner.run(TABLES);
    if on_stand_in() {
        owner.run("CREATE DOMAIN snowflake AS bigint");
    }
    let mut db = cluster.session();
    let mut wrong = Vec::new();
    for (sql, expected) in cases {
        let sql = sql.as_ref();
        let found = db.run(&format!(
            "BEGIN; SET LOCAL ROLE owner; {sql}; SET LOCAL ROLE owner;
             SELECT ready, array_to_string(risks, '; ') FROM snowflake_survey('public')
             WHERE tbl::text = 'customers'; ROLLBACK"
        ));
        let is_right = match *expected {
            // The stand-in cannot tell whether a view, rule, policy or index only passes a key on.
            "" if on_stand_in() && found.starts_with("f|these ") => {
                !found.contains("these functions") && !found.contains("these triggers")
            }
            "" => found == "t|",
            // So it may name further objects before the expected one.
            text if on_stand_in() => {
                found.starts_with("f|") && text.split(": ").all(|part| found.contains(part))
            }
            text => found.starts_with("f|") && found.contains(text),
        };
        if !is_right {
            wrong.push(format!("{sql}\n  should give \"{expected}\", not {found}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_narrow_key_or_foreign_key() {
    assert_risks(&[
        ("ALTER TABLE customers ALTER id TYPE int", "column public.customers.id is narrower"),
        (
            "ALTER TABLE customers ALTER id DROP DEFAULT, ALTER id ADD GENERATED ALWAYS AS IDENTITY",
            "is GENERATED ALWAYS",
        ),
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
        (
            "CREATE TABLE a (creator_id bigint REFERENCES customers); CREATE TABLE teams (creator_id int)".into(),
            "public.teams.creator_id has no foreign key",
        ),
        ("CREATE TABLE a (id bigint REFERENCES customers); CREATE TABLE b (id int, creator_id int)".into(), ""),
        (
            "CREATE TABLE profiles (customer_id bigint PRIMARY KEY); CREATE TABLE t (customer_id int)".into(),
            "public.t.customer_id has no foreign key",
        ),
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
    let (_cluster, mut db) = as_owner();
    db.expect(
        r#"CREATE TABLE categories (id bigserial PRIMARY KEY); CREATE TABLE boxes (id bigserial PRIMARY KEY);
           CREATE TABLE "LineItem" (id bigserial PRIMARY KEY); CREATE TABLE auth_user (id bigserial PRIMARY KEY);
           CREATE TABLE clients (cust_no bigserial PRIMARY KEY); CREATE TABLE other (id bigserial PRIMARY KEY);
           CREATE TABLE wp_wc_orders (id bigserial PRIMARY KEY);
           CREATE TABLE t (order_id int, category_id int, box_id int, line_item_id int, user_id int, cust_no int, id int);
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
fn a_published_column_that_would_be_widened() {
    let narrow = |more| format!("CREATE TABLE t (c int REFERENCES customers); {more}");
    let published = "column public.t.c is in publication p";
    assert_risks(&[
        (narrow("CREATE PUBLICATION p FOR TABLE t"), published),
        (narrow("RESET ROLE; CREATE PUBLICATION p FOR ALL TABLES"), published),
        ("RESET ROLE; CREATE PUBLICATION p FOR ALL TABLES".into(), ""),
    ]);
}
