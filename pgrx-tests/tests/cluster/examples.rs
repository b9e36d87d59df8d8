//! The single-server files in `examples/`.

use std::thread;

use cluster_tests::cluster::Cluster;
use cluster_tests::read;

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
fn monitoring() {
    let collector = read("examples/monitoring/collector.yml");
    let query = collector.split("query: |").nth(1).unwrap().split("\nmetrics:").next().unwrap();
    let cluster = Cluster::ready("");
    cluster.session().run("CREATE ROLE exporter LOGIN; SELECT snowflake_batch(3)");
    let mut db = cluster.session_with("user=exporter");
    db.expect(
        &format!("SELECT healthy, ids_issued, lease_left FROM ({query}) metrics"),
        "1|3|Infinity",
    );
    for rest in collector.split("values: [").skip(1) {
        let column = rest.split(']').next().unwrap();
        db.expect(&format!("SELECT {column} >= 0 FROM ({query}) metrics"), "t");
    }
    for rest in read("examples/monitoring/alerts.yml").split("snowflake_id_").skip(1) {
        let name = rest.split([' ', '[']).next().unwrap();
        assert!(collector.contains(&format!("metric_name: snowflake_id_{name},")), "{name}");
    }
}
