//! Ordinary schemas on which the script must finish.

use super::{assert_ends_as_adopt, with_payments};
use crate::adopt::database::as_owner;

#[test]
fn a_hundred_tables_refer_to_the_key() {
    let (_database, mut db) = with_payments("");
    for n in 0..100 {
        db.run(&format!(
            "CREATE TABLE t{n} (o int REFERENCES orders); INSERT INTO t{n} VALUES ({n} + 1)"
        ));
    }
    assert_ends_as_adopt(&mut db);
    db.expect("TABLE t99", "100");
}

#[test]
fn a_key_may_be_named_like_a_keyword_a_type_a_function_or_an_option() {
    for key in
        ["zone", "\"precision\"", "date", "abs", "year", "fillfactor", "text_pattern_ops", "\"C\""]
    {
        let (_database, mut db) = as_owner();
        db.run(&format!(
            r#"CREATE TABLE orders ({key} serial PRIMARY KEY, at timestamp, note text,
                   CHECK ({key} > 0 OR at > '2020-01-01'::timestamp));
               CREATE INDEX odd ON orders ({key}, abs({key}), ({key}::double precision), (at::date),
                   extract(year FROM at), note COLLATE "C" text_pattern_ops) WITH (fillfactor = 70)
                   WHERE at > '2020-01-01'::timestamp AND note <> '{key}';
               INSERT INTO orders (at, note) VALUES (now(), 'a')"#
        ));
        assert_ends_as_adopt(&mut db);
    }
}

#[test]
fn checks_may_rely_on_the_users_search_path_or_look_at_the_clock() {
    let (_database, mut db) = with_payments(
        "CREATE SCHEMA app; CREATE TABLE app.limits AS SELECT 5 AS n; SET search_path = public, app;
         CREATE FUNCTION fits(bigint) RETURNS bool LANGUAGE plpgsql AS 'BEGIN RETURN $1 <> -1000 * n FROM limits; END';
         ALTER TABLE payments ADD CHECK (fits(amount)), ADD CHECK (fits(order_id)),
             ADD made timestamptz DEFAULT now() CHECK (made <= now() AND made::date <= current_date)",
    );
    assert_ends_as_adopt(&mut db);
    db.expect("SELECT count(*) FROM payments WHERE order_id = -amount", "100");
    db.expect("SELECT count(*) FROM pg_constraint WHERE NOT convalidated", "0");
}

#[test]
fn the_rehearsal_refuses_no_view_that_works() {
    let (_database, mut db) = with_payments(
        r#"ALTER TABLE orders ADD note text;
           CREATE FUNCTION title(orders) RETURNS text RETURN $1.note;
           CREATE VIEW titled AS SELECT id, title(o) FROM orders o;
           CREATE SCHEMA other; CREATE TABLE other.orders (id int REFERENCES public.orders);
           CREATE TABLE date (id int REFERENCES orders, day pg_catalog.date);
           CREATE VIEW grouped AS SELECT id, note, count(*) FROM orders JOIN payments ON order_id = id GROUP BY id;
           CREATE VIEW same_name AS SELECT a.id, b.id AS other FROM public.orders a, other.orders b;
           CREATE VIEW typed AS SELECT id, day > '2020-01-01' AS xmin FROM date;
           CREATE VIEW other.grouped AS SELECT g AS whole, typed.id, xmin FROM public.grouped g, typed;
           CREATE VIEW top AS SELECT (whole).note, id FROM other.grouped;
           CREATE RECURSIVE VIEW chain (id) AS SELECT id FROM orders UNION SELECT id FROM chain;
           CREATE POLICY p ON other.orders USING (EXISTS (SELECT FROM public.orders o WHERE o.id = orders.id))"#,
    );
    assert_ends_as_adopt(&mut db);
}
