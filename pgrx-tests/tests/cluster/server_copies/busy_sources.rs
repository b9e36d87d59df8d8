//! Copies that have IDs from well after their first file was created, as a standby has.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{Signal, write_for_server};

use super::{COPY, catch_up, copy_files_over, generate_for_a_while, in_use, shell, standby_of};

#[test]
fn a_slow_backup_refuses() {
    let source = in_use("");
    let mut db = source.session();
    let mut copy = std::thread::scope(|scope| {
        // A new cluster has over 20 MB.
        let backup = scope.spawn(|| source.backup(&["--max-rate=2M"]));
        while !backup.is_finished() {
            db.next_id();
            cluster_tests::sleep(100);
        }
        backup.join().unwrap()
    });
    copy.start();
    copy.session().refuses("55000", COPY);
}

#[test]
fn a_slow_copy_under_pg_backup_start_refuses() {
    let source = in_use("");
    let mut db = source.session();
    let (start, stop) = if db.number("SHOW server_version_num") < 150_000 {
        ("pg_start_backup('test', true, false)", "pg_stop_backup(false, false)")
    } else {
        ("pg_backup_start('test', true)", "pg_backup_stop(false)")
    };
    let mut copy = Cluster::blank();
    fs::remove_dir_all(copy.data()).unwrap();

    db.run(&format!("SELECT {start}"));
    copy_files_over(&source, &copy);
    generate_for_a_while(&mut db);
    let label = db.run(&format!("SELECT labelfile FROM {stop}"));
    write_for_server(&copy.data().join("backup_label"), label);
    shell(
        &copy,
        &format!("rm data/postmaster.pid && cp -a {}/pg_wal data", source.data().display()),
    );

    copy.start();
    copy.session().refuses("55000", COPY);
}

#[test]
fn a_copy_over_an_older_data_directory_refuses_with_or_without_a_state_file() {
    let mut primary = Cluster::ready("");
    let mut standby = standby_of(&primary);
    standby.start();
    let mut over_backup = primary.backup(&[]);
    let mut over_other_backup = primary.backup(&[]);
    generate_for_a_while(&mut primary.session());
    catch_up(&primary, &standby);
    primary.stop(Signal::SIGINT);
    standby.stop(Signal::SIGINT);
    fs::remove_file(standby.data().join("standby.signal")).unwrap();

    for (source, copy) in [(&primary, &mut over_backup), (&standby, &mut over_other_backup)] {
        // Without the old backup's label, nothing but the copying has a recent time.
        fs::remove_file(copy.data().join("backup_label")).unwrap();
        let _ = fs::remove_file(source.data().join("backup_label.old"));
        copy_files_over(source, copy);
        copy.start();
        copy.session().refuses("55000", COPY);
    }
}
