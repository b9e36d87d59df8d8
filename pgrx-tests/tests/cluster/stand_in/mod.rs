//! `sql/stand_in.sql` and its tools, on servers that never load the extension's library.

mod damage;
mod dumps;
mod feeds;
mod filters;
mod generate;
mod safe_defaults;
mod same_results;
mod set_up;
mod tools;
mod upgrade;

use cluster_tests::cluster::Cluster;
use cluster_tests::read;
use cluster_tests::session::Session;

/// The database `shop`, as the ordinary role that owns it.
const OWNER: &str = "user=owner dbname=shop";

/// The same database, as a role with no privileges of its own.
const APP: &str = "user=app dbname=shop";

fn script() -> String {
    read("sql/stand_in.sql")
}

/// Starts a server with the roles `owner` and `app`, and the empty database `shop`.
fn with_shop(mut cluster: Cluster) -> Cluster {
    cluster.start();
    let mut admin = cluster.session();
    admin.run("CREATE ROLE owner LOGIN; CREATE ROLE app LOGIN");
    admin.run("CREATE DATABASE shop OWNER owner");
    cluster
}

/// Like [`with_shop`], and the owner runs the stand-in and sets worker ID 0. Returns the owner's session too.
fn with_stand_in(cluster: Cluster) -> (Cluster, Session) {
    let cluster = with_shop(cluster);
    let mut db = cluster.session_with(OWNER);
    db.run(&script());
    db.run(&configure("worker_id => 0"));
    (cluster, db)
}

fn configure(arguments: &str) -> String {
    format!("SELECT snowflake_id_internal.configure({arguments})")
}

/// The first block of code below a heading of the stand-in's page in the manual.
fn from_manual(heading: &str) -> String {
    let page = read("docs/stand-in.md");
    let (_, section) = page.split_once(&format!("## {heading}\n")).expect(heading);
    section.split("```").nth(1).unwrap().split_once('\n').unwrap().1.into()
}
