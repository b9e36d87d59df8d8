//! A start with a `recovery.signal`: a restore from the archive, or only a restart with a leftover file.

use std::fs;

use cluster_tests::cluster::Cluster;
use cluster_tests::process::{self, Signal, write_for_server};
use cluster_tests::wait_for;
use tempfile::TempDir;

use super::{
    COPY, KEEP, assert_stays_refused, catch_up, copy_files_over, generate_for_a_while, shell,
    standby_of,
};

/// The settings of a recovery to the end of the archive, and to two kinds of target.
pub const TARGETS: [&str; 3] = ["", "recovery_target_name = here", "recovery_target = immediate"];

/// A folder of archived WAL.
pub struct Archive(TempDir);

impl Archive {
    pub fn new() -> Self {
        Self(process::scratch())
    }

    /// A server that archives here, and has generated no ID.
    pub fn source(&self) -> Cluster {
        let folder = self.0.path().display();
        Cluster::ready(&format!(
            "archive_mode = on\narchive_command = 'cp %p {folder}/new && mv {folder}/new {folder}/%f'"
        ))
    }

    /// Creates the restore point `here`, and waits until the archive has it.
    pub fn fill_from(&self, source: &Cluster) {
        let mut db = source.session();
        db.run("SELECT pg_create_restore_point('here')");
        let segment = db.run("SELECT pg_walfile_name(pg_switch_wal())");
        wait_for("the archive", || self.0.path().join(&segment).exists());
    }

    /// Has the server's next start be a recovery from here.
    pub fn prepare(&self, cluster: &Cluster, target: &str) {
        cluster.configure(&format!(
            "archive_mode = off\nrestore_command = 'cp {}/%f %p'\n{target}\nrecovery_target_action = promote",
            self.0.path().display()
        ));
        write_for_server(&cluster.data().join("recovery.signal"), "");
    }

    /// Recovers a stopped server from here.
    pub fn recover(&self, cluster: &mut Cluster, target: &str) {
        self.prepare(cluster, target);
        cluster.start();
        wait_until_primary(cluster);
        if !target.is_empty() {
            // The timeline's history has the target, even if nothing has asked before a restart.
            cluster.restart(Signal::SIGINT);
        }
    }
}

fn wait_until_primary(cluster: &Cluster) {
    wait_for("recovery", || cluster.session().run("SELECT pg_is_in_recovery()") == "f");
}

#[test]
fn a_recovery_from_the_archive_refuses_with_or_without_a_target() {
    let archive = Archive::new();
    let source = archive.source();
    source.session().next_id();
    let copies = TARGETS.map(|_| source.backup(&[]));
    archive.fill_from(&source);

    for (mut copy, target) in copies.into_iter().zip(TARGETS) {
        archive.recover(&mut copy, target);
        assert_stays_refused(&mut copy, COPY).run(&format!("{KEEP}; SELECT snowflake_next()"));
    }
}

#[test]
fn a_long_replay_is_not_taken_for_following_and_is_remembered_without_a_worker_id() {
    let archive = Archive::new();
    let source = archive.source();
    source.session().next_id();
    let mut copy = source.backup(&[]);
    // This recovery waits for each file, as long as the source goes on.
    archive.prepare(&copy, "");
    let (folder, done) = (archive.0.path().display(), copy.home().join("done"));
    copy.configure(&format!(
        "snowflake_id.worker_id = -1\nrestore_command = 'case %f in *.history) exit 1;; esac; \
         until test -e {folder}/%f -o -e {}; do sleep 0.1; done; cp {folder}/%f %p'",
        done.display()
    ));
    std::thread::scope(|scope| {
        scope.spawn(|| copy.start());
        generate_for_a_while(&mut source.session());
        archive.fill_from(&source);
        fs::write(done, "").unwrap();
    });
    wait_until_primary(&copy);

    copy.session().refuses("55000", "worker_id is not set");
    copy.configure("snowflake_id.worker_id = 1");
    copy.restart(Signal::SIGINT);
    assert_stays_refused(&mut copy, COPY);
}

/// A disk snapshot keeps even the birth times. Putting a server's older contents back into its own
/// files gives the same directory.
#[test]
fn a_snapshot_that_replays_newer_ids_from_the_archive_refuses_in_every_database() {
    let archive = Archive::new();
    let mut server = archive.source();
    server.create_database("idle").next_id();
    server.session().next_id();
    server.stop(Signal::SIGQUIT);
    shell(&server, "cp -a data snapshot");
    server.start();
    server.session().next_id();
    archive.fill_from(&server);

    for calls_idle_first in [false, true] {
        server.stop(Signal::SIGQUIT);
        shell(&server, "rm -r data/base data/pg_wal && cp -a snapshot/. data");
        archive.recover(&mut server, "");
        if calls_idle_first {
            // For all that this database knows, the server has only been restarted.
            server.session_with("dbname=idle").next_id();
        }
        server.session().refuses("55000", COPY);
        server.session_with("dbname=idle").refuses("55000", COPY);
        assert_stays_refused(&mut server, COPY);
    }
}

#[test]
fn a_backup_that_is_restored_into_its_own_files_refuses() {
    let archive = Archive::new();
    let mut server = archive.source();
    server.session().next_id();
    let backup = server.backup(&[]);
    archive.fill_from(&server);
    server.stop(Signal::SIGINT);
    copy_files_over(&backup, &server);
    archive.recover(&mut server, "");
    assert_stays_refused(&mut server, COPY);
}

#[test]
fn a_promoted_standby_generates_after_a_restart_with_its_leftover_signal_file() {
    let archive = Archive::new();
    let mut primary = archive.source();
    primary.create_database("idle");
    let made_before_any_id = [(); 2].map(|()| standby_of(&primary));
    primary.session_with("dbname=idle").next_id();
    let highest = primary.session().next_id();
    let made_later = [(); 2].map(|()| standby_of(&primary));

    let mut standbys: Vec<_> = made_before_any_id.into_iter().chain(made_later).collect();
    for standby in &mut standbys {
        archive.prepare(standby, "recovery_target_timeline = current");
        standby.start();
        catch_up(&primary, standby);
    }
    primary.stop(Signal::SIGINT);

    for (mut standby, generates_at_first) in standbys.into_iter().zip([true, false, true, false]) {
        standby.session().run("SELECT pg_promote()");
        if generates_at_first {
            standby.session().next_id();
        }
        // A later minor release may remove both files. The test must not depend on that.
        write_for_server(&standby.data().join("recovery.signal"), "");
        for _ in 0..2 {
            standby.restart(Signal::SIGINT);
            wait_until_primary(&standby);
            assert!(standby.session().next_id() > highest);
            standby.session_with("dbname=idle").next_id();
        }
        let timeline = "SELECT timeline_id FROM pg_control_checkpoint()";
        standby.session().expect(timeline, "3");
    }
}
