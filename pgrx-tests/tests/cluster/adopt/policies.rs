//! Policies that read a narrow key are created again, with no moment in which they are missing.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use cluster_tests::sleep;

use super::{NARROW, as_owner};

const SECURED: &str = r#"
    CREATE TABLE orders (buyer name DEFAULT current_user, id serial PRIMARY KEY);
    CREATE TABLE payments (order_id int REFERENCES orders);
    CREATE TABLE notes (ord bigint);
    CREATE VIEW mine AS SELECT id FROM orders WHERE buyer = current_user;
    INSERT INTO orders VALUES ('reader'), ('other'); INSERT INTO payments VALUES (1), (2);
    INSERT INTO notes VALUES (1), (2);
    CREATE POLICY own ON orders TO reader, "View Owner" USING (buyer = current_user) WITH CHECK (id > 0);
    CREATE POLICY "It's %s" ON orders AS RESTRICTIVE FOR DELETE USING (id < 0);
    CREATE POLICY through_table ON payments FOR SELECT USING (EXISTS (SELECT FROM orders WHERE id = order_id));
    CREATE POLICY adding ON payments FOR INSERT WITH CHECK (order_id IS NOT NULL);
    CREATE POLICY through_view ON notes USING (ord IN (TABLE mine));
    COMMENT ON POLICY own ON orders IS 'it''s mine';
    ALTER TABLE orders ENABLE ROW LEVEL SECURITY; ALTER TABLE payments ENABLE ROW LEVEL SECURITY;
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    GRANT ALL ON orders, payments, notes, mine TO reader"#;

const POLICIES: &str = "
    SELECT p, obj_description(oid, 'pg_policy') FROM pg_policies p JOIN pg_policy
    ON (polname, polrelid) = (policyname, tablename::text::regclass::oid) ORDER BY policyname";

#[test]
fn both_ways_keep_every_policy_in_force_throughout() {
    for way in
        ["SELECT snowflake_adopt('orders');", "SELECT snowflake_adoption_script('orders') \\gexec"]
    {
        let (database, mut db) = as_owner();
        db.run(SECURED);
        let (before, done) = (db.run(POLICIES), AtomicBool::new(false));
        let mut app = database.session();
        app.run("SET ROLE reader");
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Relaxed) {
                    app.expect("SELECT order_id FROM payments", "1");
                    app.expect("SELECT ord FROM notes", "1");
                    sleep(2);
                }
            });
            let printed = database.psql_despite_errors("owner", way);
            done.store(true, Relaxed);
            assert_eq!(printed.matches("ERROR:").count(), 1, "{printed}");
        });
        db.expect(POLICIES, &before);
        db.expect(NARROW, "");
    }
}
