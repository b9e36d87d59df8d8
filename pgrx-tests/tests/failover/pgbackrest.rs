//! A replica that Patroni builds with pgBackRest. It has both signal files, and a promotion removes
//! only one, so its next start is a recovery from the archive.

use cluster_tests::process::{self, free_port, run, write_for_server};
use cluster_tests::{ORDERS, duplicates};

use crate::etcd;
use crate::load::Load;
use crate::node::Node;

#[test]
fn a_replica_from_a_backup_takes_over_and_goes_on_after_restarts() {
    let (folder, etcd_port) = (process::scratch(), free_port());
    let _etcd = etcd(folder.path(), etcd_port);
    let shared = folder.path().display();
    let config = folder.path().join("pgbackrest.conf");
    write_for_server(
        &config,
        format!(
            "[global]\nrepo1-path={shared}/repository\nlock-path={shared}\nspool-path={shared}\n\
             log-level-file=off\ncompress-type=none\nstart-fast=y\n"
        ),
    );
    let options = [format!("--config={}", config.display()), "--stanza=shop".into()];
    let pgbackrest = format!("pgbackrest {}", options.join(" "));

    // The server and Patroni's `create_replica_methods` each find the data directory by themselves.
    let changes = [
        (
            "    unix_socket_directories: ''\n",
            format!(
                "    unix_socket_directories: {shared}
    archive_mode: 'on'
    archive_command: {pgbackrest} --pg1-path=$PWD archive-push %p
  recovery_conf:
    restore_command: {pgbackrest} --pg1-path=$PWD archive-get %f %p
  create_replica_methods: [pgbackrest]
  pgbackrest:
    command: sh -c '{pgbackrest} --pg1-path=$PWD/data restore'
    keep_data: true
    no_params: true\n"
            ),
        ),
        ("  pg_hba:\n", "  pg_hba:\n    - local all postgres trust\n".into()),
    ];

    let first = Node::with_changes("node1", etcd_port, None, &changes);
    first.wait_until_leading();
    first
        .ask(&format!("CREATE EXTENSION snowflake_id; {ORDERS}; SELECT snowflake_next()"))
        .unwrap();
    for action in ["stanza-create", "backup"] {
        run(first.command("pgbackrest").args(&options).args([
            &format!("--pg1-path={}", first.data().display()),
            &format!("--pg1-port={}", first.port),
            &format!("--pg1-socket-path={shared}"),
            "--pg1-user=postgres",
            action,
        ]));
    }
    let second = Node::with_changes("node2", etcd_port, None, &changes);
    second.wait_until_following();
    let load = Load::start([&first, &second]);
    load.wait_for_more();
    load.through("switchover", || first.switch_over_to(&second));
    first.wait_until_following();

    let timeline = || second.ask("SELECT left(pg_walfile_name(pg_current_wal_lsn()), 8)").unwrap();
    assert!(second.data().join("recovery.signal").exists());
    assert_eq!(timeline(), "00000002");
    load.through("restart with a leftover recovery.signal", || second.restart_server());
    assert_eq!(timeline(), "00000003");
    load.through("ordinary restart", || second.restart_server());

    assert_eq!(duplicates(load.ids()), 0);
    assert_eq!(load.errors(), [""; 0]);
}
