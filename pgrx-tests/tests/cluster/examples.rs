//! The single-server files in `examples/`.

use std::thread;

use cluster_tests::cluster::Cluster;

#[test]
fn demo() {
    assert!(Cluster::ready("").example("demo.sql", &[]).contains("\n3\nt|1|twitter|3|2080-07-10"));
}

#[test]
fn timeline() {
    let cluster = Cluster::ready("");
    cluster.example("timeline.sql", &[]);
    let mut db = cluster.session();
    let home = |paging: &str| format!("SELECT body FROM home_timeline(user_id('reader'){paging})");
    db.expect(&home(""), "bring an umbrella\nrain at noon\ngood morning");
    db.expect("SELECT DISTINCT handle FROM inbox JOIN users ON users.id = author", "friend");
    db.expect(
        "SELECT body FROM user_timeline(user_id('friend'))",
        "bring an umbrella\ngood morning",
    );

    let rain = db.number("SELECT id FROM tweets WHERE body = 'rain at noon'");
    db.expect(&home(", page => 2"), "bring an umbrella\nrain at noon");
    db.expect(&home(&format!(", max_id => {rain} - 1")), "good morning");
    db.expect(&home(&format!(", since_id => {rain}")), "bring an umbrella");

    let (poll, mut slow) =
        (format!("SELECT body FROM new_tweets(user_id('reader'), {rain})"), cluster.session());
    slow.run("BEGIN; SELECT post(user_id('news'), 'slow')");
    db.run("SELECT post(user_id('friend'), 'quick')");
    db.expect(&poll, "bring an umbrella");
    slow.run("COMMIT");
    db.expect(&poll, "bring an umbrella\nslow\nquick");
    db.run("DELETE FROM tweets WHERE body IN ('slow', 'quick')");

    db.run("UPDATE users SET followers = 1000 WHERE handle = 'friend'");
    db.expect(&home(""), "bring an umbrella\nrain at noon\ngood morning");
}

#[test]
fn link_shortener() {
    let cluster = Cluster::ready("");
    cluster.example("link_shortener.sql", &[]);
    let mut db = cluster.session();
    db.run("CREATE ROLE app LOGIN; SELECT setval('link_counter', 14776336 - 3001)");
    thread::scope(|scope| {
        for _ in 0..4 {
            let mut app = cluster.session_with("user=app");
            scope.spawn(move || {
                app.run(
                    "SELECT shorten('https://example.com/' || n) FROM generate_series(1, 1000) n",
                );
                app.fails("TABLE link_key", "42501", "link_key");
            });
        }
    });
    db.expect("SELECT length(code), count(*) FROM links GROUP BY 1 ORDER BY 1", "4|3002\n5|1000");
}

#[test]
fn link_shortener_skips_blocked_words_and_takes_any_text_for_a_code() {
    let cluster = Cluster::ready("");
    cluster.example("link_shortener.sql", &[]);
    let mut db = cluster.session();
    let code = |n| format!("(SELECT snowflake_mask({n}, key) FROM link_key)");
    let (second, third) = (code(2), code(3));
    db.run(&format!(
        "CREATE ROLE app; INSERT INTO blocked_words VALUES (upper({second}) || ' '), (right({third}, 3))"
    ));
    db.fails("INSERT INTO blocked_words VALUES ('')", "23514", "blocked_words");
    let code = db.run("SET ROLE app; SELECT shorten('c')");
    db.expect(&format!("SELECT expand(' {code}')"), "c");
    db.expect("SELECT count(*) FROM unnest('{\"\", ?!, zzzzzzzzzzzzzzzz, NULL}'::text[]) typed, expand(typed)", "0");
    db.run("RESET ROLE");
    db.expect(&format!("SELECT count(*), bool_or(code IN ({second}, {third})) FROM links"), "3|f");
}
