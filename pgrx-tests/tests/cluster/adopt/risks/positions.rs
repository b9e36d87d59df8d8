//! Code that goes by the position of columns, which an online adoption changes.

use cluster_tests::session::Session;

use crate::adopt::as_owner;

const TABLES: &str = r#"
    CREATE TABLE orders (id serial PRIMARY KEY);
    CREATE TABLE payments (order_id int REFERENCES orders, amount int);
    CREATE TABLE history (x int, y int, payments int);
    CREATE SCHEMA "Odd Schema" CREATE TABLE "order" (o int REFERENCES orders, n int)
        CREATE TABLE "Счёт ""2""" (o int REFERENCES orders, n int) CREATE TABLE payments (x int, y int);
    INSERT INTO orders DEFAULT VALUES; INSERT INTO payments VALUES (1, 50)"#;

const SCRIPT: &str = "SELECT snowflake_adoption_script('orders', reorder_columns => true)";
const WARNED: &str = "will change in number and order";

/// Runs each case by itself. The script must be refused with the text, or for "" be written with a warning.
fn assert_verdicts(cases: &[(String, &str)]) {
    let (_cluster, mut db) = as_owner();
    db.run(TABLES);
    let mut wrong = Vec::new();
    for (sql, expected) in cases {
        db.run(&format!("BEGIN; {sql}"));
        let refusal = db.try_run(SCRIPT).err().map(|it| it.as_db_error().unwrap().to_string());
        let notices = db.notices();
        let is_right = match &refusal {
            Some(error) => {
                !expected.is_empty() && error.contains("by position") && error.contains(expected)
            }
            None => expected.is_empty() && notices.contains(WARNED),
        };
        if !is_right {
            wrong.push(format!("{sql}\n  should give \"{expected}\", not {refusal:?}"));
        }
        db.run("ROLLBACK");
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn declaring(variables: &str, body: &str) -> String {
    format!(
        "CREATE FUNCTION f() RETURNS void LANGUAGE plpgsql
         AS $f$DECLARE a int; b int; t text; r record; c refcursor; {variables} BEGIN {body}; END$f$"
    )
}

fn function(body: &str) -> String {
    declaring("", body)
}

fn trigger(timing: &str, body: &str) -> String {
    format!(
        "CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql
         AS $g$DECLARE r record; BEGIN PERFORM FROM payments; {body}; END$g$;
         CREATE TRIGGER g {timing} EXECUTE FUNCTION g()"
    )
}

#[test]
fn statements() {
    let (aliases, star, insert) = ("column aliases", "has *", "an INSERT without");
    let cases = [
        ("SELECT x INTO a FROM payments p(x, y)", aliases),
        ("PERFORM FROM history, ONLY (Public.payments) AS \"Select\" (x)", aliases),
        ("PERFORM FROM history JOIN payments * \"order\"(v) ON true", aliases),
        ("PERFORM FROM payments payments(x, y)", aliases),
        ("DELETE FROM history USING payments p (v, w) WHERE x = v", aliases),
        (
            "PERFORM FROM ((payments JOIN orders ON (id = (order_id))) CROSS JOIN history) j(v)",
            aliases,
        ),
        ("PERFORM FROM \"Odd Schema\".order o(x, y)", aliases),
        ("PERFORM FROM \"Odd Schema\".\"Счёт \"\"2\"\"\" с(x, y)", aliases),
        ("SELECT DISTINCT ON (amount) * INTO a, b FROM payments", star),
        ("SELECT INTO a, b * FROM payments", star),
        ("FOR a, b IN DELETE FROM payments RETURNING * LOOP END LOOP", star),
        ("EXECUTE 'DELETE FROM payments RETURNING *' INTO a, b", star),
        ("UPDATE history SET (x, y) = (SELECT (p).* FROM payments p)", star),
        ("INSERT INTO payments AS p (SELECT 1, 2)", insert),
        ("INSERT INTO \"order\" VALUES (1, 2)", insert),
        ("INSERT INTO payments OVERRIDING USER VALUE VALUES (1, 2)", insert),
        ("EXECUTE format('INSERT INTO %I.%I VALUES (1, 2)', 'public', 'payments')", insert),
        ("EXECUTE 'INSERT INTO ' || quote_ident('payments') || ' VALUES (1, 2)'", insert),
        ("EXECUTE 'INSERT INTO payments' || ' VALUES (1, 2)'", insert),
        (
            "EXECUTE 'MERGE INTO payments USING orders ON false WHEN NOT MATCHED THEN INSERT VALUES (id, 2)'",
            "a MERGE",
        ),
        ("COPY BINARY payments FROM 'file'", "a COPY"),
        ("OPEN c FOR TABLE ONLY payments", "with TABLE"),
        ("CREATE TEMP TABLE staged (LIKE payments); INSERT INTO staged VALUES (1, 2)", "LIKE"),
    ];
    assert_verdicts(&cases.map(|(body, expected)| (function(body), expected)));
}

#[test]
fn the_row_type_and_whole_rows() {
    let (variable, value, whole) = ("a variable of the row type", "makes a value", "as a whole");
    let sql = |signature, body| format!("CREATE FUNCTION f{signature} LANGUAGE sql AS $${body}$$");
    assert_verdicts(&[
        (declaring("p payments;", "SELECT 5, 6 INTO p"), variable),
        (declaring("p CONSTANT public.payments NOT NULL := (5, 6);", "NULL"), variable),
        (declaring("p payments[] = '{}';", "NULL"), variable),
        (declaring("p \"payments\" % ROWTYPE;", "SELECT 5, 6 INTO p"), variable),
        (declaring("k CURSOR (p payments) FOR SELECT p.amount;", "OPEN k((5, 6))"), "parameter"),
        (function("PERFORM FROM json_to_record('{}') AS j(n int, p payments)"), "a column"),
        (function("r := (5, 6)::payments"), value),
        (function("r := CAST((5, 6) AS payments)"), value),
        (function("r := payments '(5,6)'"), value),
        (function("SELECT p::text INTO t FROM payments p"), whole),
        (function("SELECT md5(payments::text) INTO t FROM payments"), whole),
        (function("SELECT payments INTO t FROM payments"), whole),
        (function("SELECT amount INTO a FROM payments AS p ORDER BY p"), whole),
        (function("DELETE FROM payments p WHERE p = (5, 6)"), whole),
        (function("UPDATE payments p SET amount = 0 RETURNING p INTO t"), whole),
        (function("EXECUTE 'DELETE FROM payments RETURNING old' INTO t"), whole),
        (sql("(p payments) RETURNS text", "SELECT p::text"), whole),
        (sql("(int, payments) RETURNS text", "SELECT concat($2)"), whole),
        (sql("(OUT n int, OUT p payments)", "SELECT 1, NULL::payments"), "returns the row type"),
        (sql("() RETURNS payments[]", "SELECT NULL::payments[]"), "returns the row type"),
        ("CREATE FUNCTION f() RETURNS int RETURN (ROW(5, 6)::payments).amount".into(), value),
    ]);
}

#[test]
fn triggers() {
    let before = |body| trigger("BEFORE INSERT ON payments FOR EACH ROW", body);
    let after = |body| trigger("AFTER INSERT ON payments REFERENCING NEW TABLE \"Added\"", body);
    assert_verdicts(&[
        (before("SELECT 5, 6 INTO NEW; RETURN NEW"), "as a whole"),
        (before("RETURN ROW(5, 6)"), "another row"),
        (before("SELECT 5, 6 INTO r; RETURN r"), "another row"),
        (after("PERFORM FROM \"Added\" n(x, y); RETURN NULL"), "column aliases"),
        (after("INSERT INTO history TABLE \"Added\"; RETURN NULL"), "with TABLE"),
        (
            "CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS
                 $$BEGIN EXECUTE format('INSERT INTO %I VALUES (5, 6)', TG_ARGV[0]); RETURN NULL; END$$;
             CREATE TRIGGER g AFTER INSERT ON history EXECUTE FUNCTION g('payments')"
                .into(),
            "an INSERT without",
        ),
        (before("IF TG_ARGV[0] = 'a new one' THEN RAISE NOTICE '%', NEW; END IF; RETURN NEW"), ""),
        (before("IF NEW IS DISTINCT FROM OLD THEN RETURN NULL; END IF; RETURN (NEW)"), ""),
        (before("RETURN CASE TG_OP WHEN 'DELETE' THEN OLD ELSE NEW END"), ""),
        (after("PERFORM sum(n.amount) FROM \"Added\" n; RETURN NULL"), ""),
    ]);
}

#[test]
fn comments_and_strings_neither_hide_nor_invent_a_use() {
    let insert = "an INSERT without";
    let cases = [
        ("INSERT INTO payments /* it's /* nested */ ; */ VALUES (1, 2)", insert),
        (
            "INSERT INTO -- it's\n public/**/./**/payments -- (order_id, amount)\n VALUES (1, 2)",
            insert,
        ),
        ("SELECT */* all */INTO a, b FROM payments", "has *"),
        ("PERFORM FROM payments/**/p/**/(x/**/,y)", "column aliases"),
        ("t := '--'; INSERT INTO payments VALUES (1, 2)", insert),
        ("t := '/*'; INSERT INTO payments VALUES (1, 2); t := '*/'", insert),
        ("t := $a$it's --$a$; INSERT INTO payments VALUES (1, 2)", insert),
        (r"t := E'\' --'; INSERT INTO payments VALUES (1, 2)", insert),
        (r"t := '\'; t := '--'; INSERT INTO payments VALUES (1, 2)", insert),
        ("PERFORM 1 AS \"--\"; INSERT INTO payments VALUES (1, 2)", insert),
        ("EXECUTE 'INSERT INTO payments /* it''s */ VALUES (1, 2)'", insert),
        (r"EXECUTE E'INSERT INTO payments -- all\n\tVALUES (1, 2)'", insert),
        ("EXECUTE $q$INSERT INTO payments -- all\n VALUES (1, 2)$q$", insert),
        ("-- INSERT INTO payments VALUES (1, 2);\n /* /* */ SELECT * FROM payments; */ NULL", ""),
        ("RAISE 'cannot insert into payments values like these (%)', 1", ""),
    ];
    assert_verdicts(&cases.map(|(body, expected)| (function(body), expected)));
}

#[test]
fn any_other_function_that_names_the_table_gets_a_warning() {
    let bodies = [
        "INSERT INTO payments AS p (order_id, amount) VALUES (1, 2 * 3) RETURNING p.amount INTO a",
        "INSERT INTO payments DEFAULT VALUES; COPY payments (amount) FROM 'file'",
        "UPDATE payments SET (order_id, amount) = (a, b) WHERE (amount) > 0",
        "PERFORM FROM payments WHERE (true); PERFORM FROM history JOIN payments USING (amount)",
        "PERFORM FROM (SELECT amount FROM payments JOIN orders ON true) s(x), unnest('{1}'::int[]) u(n)",
        "PERFORM FROM (payments JOIN orders ON true) WHERE (true) FOR UPDATE OF payments",
        "PERFORM count(*), count(p), jsonb_agg(to_jsonb(p)), min((p).amount) FROM payments p",
        "PERFORM FROM orders LEFT JOIN payments p ON true WHERE p IS NULL FOR UPDATE OF p",
        "FOR r IN SELECT payments.amount FROM payments LOOP a := (r.amount); END LOOP",
        "UPDATE history SET payments = payments + 1; TRUNCATE payments; LOCK TABLE payments",
        "PERFORM 'payments'::regclass; INSERT INTO \"Odd Schema\".payments VALUES (1, 2)",
        "CREATE TEMP TABLE staged (LIKE payments); INSERT INTO staged (amount) VALUES (1)",
    ];
    let mut cases = Vec::from(bodies.map(|body| (function(body), "")));
    cases.push((declaring("payments int;", "payments := 1; a := payments"), ""));
    cases.push((declaring("n payments.amount%TYPE;", "NULL"), ""));
    cases.push((
        "CREATE FUNCTION f(p payments) RETURNS int LANGUAGE sql AS 'SELECT p.amount'".into(),
        "",
    ));
    assert_verdicts(&cases);
}

#[test]
fn views_and_other_stored_code() {
    let view = |query| format!("CREATE VIEW v AS {query}");
    let (aliases, text) = ("column aliases", "into text");
    assert_verdicts(&[
        (view("SELECT a, b FROM payments p(a, b)"), aliases),
        (view("SELECT a FROM (payments CROSS JOIN history) j(a, b)"), aliases),
        // This view is created again only because the one that it reads is.
        (view("TABLE orders; CREATE VIEW w AS SELECT b FROM v, payments p(a, b)"), aliases),
        ("CREATE POLICY p ON history USING (x IN (SELECT a FROM payments p(a)))".into(), aliases),
        (view("SELECT p::text FROM payments p"), text),
        (view("SELECT format('%s', p) FROM payments p"), text),
        (view("SELECT 'row ' || whole FROM (SELECT p AS whole FROM payments p) s"), text),
        (view("SELECT (ROW(5, 6)::payments).amount"), "makes a value"),
        (view("SELECT ('(5,6)'::payments).amount"), "makes a value"),
        (view("SELECT amount FROM unnest(ARRAY(SELECT p FROM payments p))"), "makes a value"),
        ("CREATE MATERIALIZED VIEW m AS SELECT md5(p::text) FROM payments p".into(), text),
        ("ALTER TABLE payments ADD CHECK (payments::text <> '(5,6)')".into(), text),
        (view("SELECT to_json(p) FROM payments p"), ""),
        ("CREATE TYPE receipt AS (payment payments)".into(), ""),
    ]);
}

/// Another name for PL/pgSQL's handler, without its check of the text, stands in for PL/Python.
#[test]
fn a_function_in_another_language() {
    let (cluster, mut db) = as_owner();
    cluster.session().run("CREATE TRUSTED LANGUAGE other HANDLER plpgsql_call_handler");
    db.run(&format!(
        r#"{TABLES}; CREATE FUNCTION f() RETURNS void LANGUAGE other
           AS $$plpy.execute("INSERT INTO payments VALUES (1, 2)")$$"#
    ));
    db.fails(SCRIPT, "55000", "an INSERT without");
}

fn adopt_online(db: &mut Session) {
    let steps: Vec<String> =
        db.client.query(SCRIPT, &[]).unwrap().iter().map(|row| row.get(0)).collect();
    steps.iter().for_each(|step| _ = db.run(step));
}

#[test]
fn code_that_names_its_columns_gives_the_same_values_afterwards() {
    const RESULTS: &str = "SELECT f(), (TABLE v), (TABLE kept), (TABLE starred)::text";
    let (_cluster, mut db) = as_owner();
    db.run(&format!(
        "{TABLES};
         CREATE FUNCTION f() RETURNS bigint LANGUAGE sql AS 'SELECT b FROM payments p(a, b)';
         CREATE VIEW v AS SELECT b FROM payments p(a, b) WHERE a > 0;
         CREATE VIEW kept AS SELECT b FROM payments p(a, b);
         CREATE VIEW starred AS SELECT amount FROM (SELECT * FROM payments) s"
    ));
    db.expect(RESULTS, "50|50|50|50");
    db.fails(SCRIPT, "55000", "public.f() may use the rows of public.payments by position");
    db.run("CREATE OR REPLACE FUNCTION f() RETURNS bigint LANGUAGE sql AS 'SELECT amount FROM payments'");
    db.fails(SCRIPT, "55000", "view public.v uses the rows of public.payments by position");
    db.run("CREATE OR REPLACE VIEW v AS SELECT amount AS b FROM payments WHERE order_id > 0");
    adopt_online(&mut db);
    db.expect("TABLE payments", "50|1");
    db.expect(RESULTS, "50|50|50|50");
}
