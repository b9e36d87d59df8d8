//! `snowflake_public_id` and `snowflake_from_public_id`.

use cluster_tests::{read, wait_for};

use super::*;

#[test]
fn the_vectors_hold_in_both_directions() {
    let vectors = read("pgrx-tests/data/public_ids.csv");
    assert_eq!(vectors.lines().count(), 15);
    on_both(|product| {
        let cluster = product.start_with_key();
        let (mut owner, mut app) = (cluster.session_with(OWNER), cluster.session_with(APP));
        for line in vectors.lines().skip(1) {
            let [key, prefix, id, text] = Vec::from_iter(line.split(',')).try_into().unwrap();
            owner.run(&replace(key));
            app.expect(&format!("SELECT snowflake_public_id({id}, '{prefix}')"), text);
            app.expect(&format!("SELECT snowflake_from_public_id('{text}', '{prefix}')"), id);
        }
    });
}

#[test]
fn the_stand_in_gives_the_extensions_results_for_random_ids_prefixes_and_damage() {
    let [extension, stand_in] = [Product::Extension, Product::StandIn].map(|product| {
        product.start_with_key().session_with(APP).run(
            "SELECT text, snowflake_from_public_id(text, prefix) = id, snowflake_from_public_id(
                        overlay(text PLACING chr(1 + n % 200) FROM 1 + n % (length(text) + 1) FOR n % 2), prefix)
             FROM generate_series(1, 3000) n,
                  LATERAL (SELECT hashint8extended(n, 1) >> n % 64, left(repeat('a_b', 21), n % 63) || 'z') v (id, prefix),
                  snowflake_public_id(id, prefix) text",
        )
    });
    assert_eq!(extension.matches("|t|").count(), 3000);
    for (extension, stand_in) in extension.lines().zip(stand_in.lines()) {
        assert_eq!(extension, stand_in);
    }
}

#[test]
fn any_integer_has_one_and_so_has_the_type_snowflake() {
    on_both(|product| {
        let cluster = product.start_with_key();
        let mut app = cluster.session_with(APP);
        app.expect(
            "SELECT bool_and(snowflake_from_public_id(snowflake_public_id(id, 'a'), 'a') = id)
             FROM unnest('{-9223372036854775808, -1, 0, 1, 9223372036854775807}'::bigint[]) id",
            "t",
        );
        app.expect("SELECT snowflake_public_id(1::smallint, 'inv'::varchar)", ONE);
        if product == Product::Extension {
            app.expect("SELECT snowflake_public_id(1::snowflake, 'inv')", ONE);
        }
    });
}

#[test]
fn a_prefix_is_checked_before_anything_else() {
    on_both(|product| {
        let cluster = product.start();
        let mut app = cluster.session_with(APP);
        let quoted = ["", "_", "_a", "a_", "Inv", "in1", "a-b", " inv", "inv\n", "é", "a\u{212a}"];
        let long = ["repeat('a', 64)".into(), "repeat('a', 10000000)".into()];
        for prefix in quoted.map(|it| format!("'{it}'")).into_iter().chain(long) {
            for call in ["snowflake_public_id(1", "snowflake_from_public_id(''"] {
                let error = app.fails(&format!("SELECT {call}, {prefix})"), "22023", "1 to 63");
                assert!(error.message().len() < 100);
            }
        }
        cluster.session_with(OWNER).run(CREATE);
        app.expect(
            "SELECT count(DISTINCT right(text, 26)), bool_and(text ~ ('^' || prefix || '_[0-7][0-9a-hjkmnp-tv-z]{25}$'))
             FROM unnest(ARRAY['a', 'ab', 'a__b', repeat('z', 63)]) prefix, snowflake_public_id(1, prefix) text",
            "4|t",
        );
        // The prefix of the row before is not taken for granted.
        app.fails(
            "SELECT snowflake_public_id(1, p) FROM unnest('{a, a_}'::text[]) p",
            "22023",
            "a_",
        );
    });
}

#[test]
fn case_and_white_space_are_forgiven_and_any_other_text_is_null() {
    on_both(|product| {
        let cluster = product.start_with_key();
        let mut app = cluster.session_with(APP);
        let decode = |text: &str| format!("SELECT snowflake_from_public_id({text}, 'inv')");
        let mut good = vec![
            "upper(@)",
            "initcap(@)",
            r"E' \t\r\n\f\013' || @ || E' \r\n'",
            "chr(160) || @ || chr(12288)",
            "rpad(@, 1024)",
        ];
        if app.has_icu() {
            // In Turkish, the lower case of I is not i.
            good.push(r#"upper(@) COLLATE "tr-x-icu""#);
        }
        let bad = [
            "''",
            "'inv_'",
            "'1'",
            "left(@, -1)",
            "@ || '0'",
            "substr(@, 5)",
            "replace(@, '_', '-')",
            "replace(@, '_', '_ ')",
            "replace(@, '_', '_0')",
            "replace(@, '0', 'o')",
            "replace(@, '1', 'l')",
            "replace(@, 'k', chr(8490))",
            // The same 128 bits, with a bit set in front of them.
            "replace(@, '_6', '_e')",
            "@ || E'\\n' || @",
            "snowflake_public_id(1, 'cus')",
            "replace(snowflake_public_id(1, 'cus'), 'cus', 'inv')",
            &format!("'{OTHER_ONE}'"),
            "rpad(@, 1025)",
            "repeat(@, 1000000)",
            "NULL",
        ];
        for (texts, id) in [(&good[..], "1"), (&bad[..], "")] {
            for text in texts {
                app.expect(&decode(&text.replace('@', &format!("'{ONE}'"))), id);
            }
        }
        app.run("CREATE TEMP TABLE toasted AS SELECT repeat('x', 50000000) AS huge");
        app.expect(&format!("{} FROM toasted", decode("huge")), "");
        app.expect(
            &format!(
                "SELECT count(*), count(snowflake_from_public_id(typo, 'inv'))
                 FROM generate_series(1, 30) place, generate_series(33, 126) code,
                      overlay('{ONE}' PLACING chr(code) FROM place) typo
                 WHERE lower(typo) <> '{ONE}'"
            ),
            "2770|0",
        );
    });
}

#[test]
fn text_in_another_server_encoding_is_null_too() {
    on_both(|product| {
        let cluster = empty_shop();
        for encoding in ["latin1", "sql_ascii"] {
            let options = format!("OWNER owner TEMPLATE template0 ENCODING '{encoding}'");
            cluster.session().run(&format!("CREATE DATABASE {encoding} {options}"));
            cluster
                .session_with(&format!("dbname={encoding}"))
                .run("GRANT ALL ON SCHEMA public TO owner");
            let mut db = cluster.session_with(&format!("user=owner dbname={encoding}"));
            product.install(&mut db);
            db.run(&create(KEY));
            db.expect(&format!("SELECT snowflake_from_public_id(' {ONE} ', 'inv')"), "1");
            db.expect(&format!("SELECT snowflake_from_public_id('é{ONE}', 'inv')"), "");
        }
    });
}

#[test]
fn without_a_key_both_say_what_to_do() {
    on_both(|product| {
        let cluster = product.start();
        let mut app = cluster.session_with(APP);
        for change in ["", &format!("{CREATE}; DELETE FROM snowflake_id_keys.public_id")] {
            cluster.session_with(OWNER).run(change);
            let decode = |text| format!("SELECT snowflake_from_public_id({text}, 'inv')");
            for call in [ENCODE.into(), decode("'junk'"), decode("repeat('x', 5000)")] {
                assert!(app.fails(&call, "55000", "no key").hint().unwrap().contains(NO_KEY));
            }
            app.expect(
                "SELECT snowflake_public_id(NULL, 'inv'), snowflake_public_id(1, NULL)",
                "|",
            );
        }
    });
}

#[test]
fn they_are_stable_strict_and_parallel_safe_and_have_no_names_for_postgrest() {
    on_both(|product| {
        product.start().session_with(APP).expect(
            "SELECT proname, provolatile, proisstrict, proparallel, proargnames IS NULL FROM pg_proc
             WHERE proname IN ('snowflake_public_id', 'snowflake_from_public_id') ORDER BY 1",
            "snowflake_from_public_id|s|t|s|t\nsnowflake_public_id|s|t|s|t",
        );
    });
}

#[test]
fn they_need_no_grant_under_hardened_defaults_and_trust_no_search_path() {
    on_both(|product| {
        let cluster = empty_shop();
        let mut owner = cluster.session_with(OWNER);
        owner.run("CREATE EXTENSION pgcrypto");
        cluster
            .session_with(ADMIN)
            .run("ALTER DEFAULT PRIVILEGES FOR ROLE owner, postgres REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC");
        owner.run(&match product {
            Product::Extension => "CREATE EXTENSION snowflake_id".into(),
            Product::StandIn => read("sql/stand_in.sql"),
        });
        let traps = "CREATE TEMP TABLE pg_class (); CREATE TEMP TABLE pg_proc (); CREATE TEMP TABLE pg_database ();
                     SET search_path = pg_temp, public, pg_catalog; SET quote_all_identifiers = on";
        owner.run(&format!(
            "CREATE FUNCTION octet_length(bytea) RETURNS int RETURN 0;
             CREATE FUNCTION encrypt(bytea, bytea, varchar) RETURNS bytea RETURN $2; {traps}; {}",
            create(KEY)
        ));
        let mut app = cluster.session_with(APP);
        app.run(traps);
        app.expect(
            &format!("{ENCODE}, snowflake_from_public_id('{ONE}', 'inv')"),
            &format!("{ONE}|1"),
        );
    });
}

#[test]
fn they_work_in_parallel_workers_also_before_the_key_is_committed() {
    on_both(|product| {
        let cluster = product.start();
        let mut owner = cluster.session_with(OWNER);
        owner.run(
            "CREATE TABLE t AS SELECT generate_series(1, 500)::bigint AS id;
             SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0;
             SET parallel_leader_participation = off",
        );
        let query = "SELECT count(*) FROM t WHERE snowflake_from_public_id(snowflake_public_id(id, 'a'), 'a') = id";
        owner.run(&format!("BEGIN; {CREATE}"));
        assert!(owner.run(&format!("EXPLAIN ANALYZE {query}")).contains("Workers Launched: 2"));
        owner.expect(query, "500");
        owner.expect("COMMIT; GRANT SELECT ON t TO app", "");
        let mut admin = cluster.session_with(ADMIN);
        admin.expect(
            &format!(
                "SET ROLE app; SET parallel_setup_cost = 0; SET min_parallel_table_scan_size = 0;
                 SET parallel_leader_participation = off; {query}"
            ),
            "500",
        );
    });
}

#[test]
fn a_standby_converts_and_follows_the_table() {
    on_both(|product| {
        let primary = product.start_with_key();
        let mut standby = primary.backup(&["--write-recovery-conf"]);
        standby.start();
        let mut app = standby.session_with(APP);
        app.expect(
            &format!("{ENCODE}, snowflake_from_public_id('{ONE}', 'inv')"),
            &format!("{ONE}|1"),
        );
        app.expect(&format!("BEGIN; {ENCODE}"), ONE);
        primary.session_with(OWNER).run(&replace(OTHER_KEY));
        wait_for("the new key", || app.run(ENCODE) == OTHER_ONE);
    });
}

#[test]
fn without_pgcrypto_only_these_three_fail_on_the_stand_in() {
    let cluster = empty_shop();
    let mut owner = cluster.session_with(OWNER);
    owner.run(&read("sql/stand_in.sql"));
    owner.run(
        "CREATE FUNCTION encrypt(bytea, bytea, text) RETURNS bytea LANGUAGE sql AS 'SELECT $2'",
    );
    for call in [CREATE, ENCODE, "SELECT snowflake_from_public_id('', 'inv')"] {
        owner.fails(call, "55000", "CREATE EXTENSION pgcrypto");
    }
    owner.run("SELECT snowflake_id_internal.configure(worker_id => 1)");
    owner.next_id();

    owner.run("DROP FUNCTION encrypt; CREATE EXTENSION pgcrypto");
    owner.expect(&format!("{}; {ENCODE}", create(KEY)), &format!("\n{ONE}"));
    cluster.session_with(ADMIN).run(
        "CREATE SCHEMA extensions AUTHORIZATION owner; ALTER EXTENSION pgcrypto SET SCHEMA extensions",
    );
    owner.expect(ENCODE, ONE);
    owner.run(&read("sql/stand_in.sql"));
    cluster.session_with(APP).expect(ENCODE, ONE);
}
