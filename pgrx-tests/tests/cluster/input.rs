//! Bad arguments: each gets its SQLSTATE, and the session lives on.

use cluster_tests::cluster::Cluster;

const KEY: &str = "sixteen byte key";

#[test]
fn each_bad_argument_gets_its_sqlstate_and_cause() {
    let cluster = Cluster::ready("");
    let mut db = cluster.session();
    db.run("CREATE TABLE big AS SELECT repeat('x', 10000000) AS stored");
    for (call, sqlstate, cause) in [
        ("parse(-1)", "22023", "ID -1 is out of range"),
        ("time(-1, 'twitter')", "22023", "ID -1 is out of range"),
        ("worker_id(9007199254740992, 'js53')", "22023", "9007199254740991"),
        (
            "time(9223372036854775807, 'epoch=0 time=63 worker=0 sequence=0')",
            "22023",
            "timestamptz",
        ),
        ("parse(1, 'twiter')", "22023", "unknown preset \"twiter\""),
        ("parse(1, 'twitter epoch=1577836800')", "22023", "seconds"),
        ("parse(1, rpad('twitter', 257))", "22023", "257 bytes"),
        ("parse(1, stored) FROM big", "22023", "10000000 bytes"),
        ("make('2010-11-04 01:42:54.656+00', 0, 0)", "22023", "outside layout"),
        ("make('2080-07-10 17:30:30.209+00', 0, 0)", "22023", "outside layout"),
        ("make('infinity', 0, 0)", "22023", "time infinity"),
        ("make(now(), 1024, 0)", "22023", "worker ID 1024"),
        ("make(now(), 0, -1)", "22023", "sequence -1"),
        ("batch(-1)", "22023", "count -1"),
        ("advance(-1)", "22023", "ID -1"),
        ("within(1, 'empty', 'twiter')", "22023", "twiter"),
        ("to_text(-1)", "22023", "-1"),
        ("to_text(1, 'base64')", "22023", "base64"),
        ("to_text(1, stored) FROM big", "22023", "too long"),
        ("from_text('0000000001')", "22P02", "10 characters, not 11"),
        ("from_text('0000000000-1')", "22P02", "\"-\""),
        ("from_text('0000000000é')", "22P02", "alphabet"),
        ("from_text('AzL8n0Y58m8')", "22P02", "2^63"),
        ("from_text('000000000000U', 'base32')", "22P02", "\"U\""),
        ("from_text('8000000000000', 'base32')", "22P02", "2^63"),
        ("from_text(stored) FROM big", "22P02", "too long"),
        ("mask(-1, 'KEY')", "22023", "-1"),
        ("mask(1, 'KEY!')", "22023", "17 bytes"),
        ("mask(1, 'KEYKEYKEY')", "22023", "48 bytes"),
        ("unmask('abc', 'KEY')", "22P02", "not 4 to 11"),
        ("unmask('abc!', 'KEY')", "22P02", "\"!\""),
        ("unmask('zzzzzzzzzzz', 'KEY')", "22P02", "2^63"),
    ] {
        let error =
            db.fails(&format!("SELECT snowflake_{}", call.replace("KEY", KEY)), sqlstate, cause);
        assert!(!error.to_string().contains(KEY));
    }
    db.next_id();
}

#[test]
fn text_in_another_encoding_is_a_plain_error() {
    let cluster = Cluster::ready("");
    cluster.session().run("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0");
    let mut db = cluster.session_with("dbname=latin");
    db.run("CREATE EXTENSION snowflake_id");
    db.fails("SELECT snowflake_parse(1, 'twittér')", "22023", "unknown preset");
    db.fails("SELECT snowflake_from_text('0000000000é')", "22P02", "alphabet");
}
