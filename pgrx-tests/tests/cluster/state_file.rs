//! A state file that cannot be trusted or written: an error, no ID, and the server stays up.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use cluster_tests::cluster::Cluster;
use cluster_tests::disk::STATE_FILE;
use cluster_tests::process::{Signal, write_for_server};
use cluster_tests::sleep;

const NAME: &str = "\"snowflake_id.state\"";

#[test]
fn a_damaged_or_newer_file_is_refused_and_kept() {
    let mut cluster = Cluster::ready("");
    let before = cluster.session().next_id();
    let file = cluster.state_file();
    let good = fs::read(&file).unwrap();
    let (mut altered, mut newer) = (good.clone(), good[..44].to_vec());
    altered[22] ^= 1;
    newer[8] = 3;
    newer.extend(crc32fast::hash(&newer).to_le_bytes());

    cluster.restart(Signal::SIGINT);
    let mut db = cluster.session();
    for (bytes, cause) in [
        (&[][..], "0 bytes"),
        (&good[..20], "20 bytes"),
        (&altered, "checksum"),
        (&newer, "newer format version 3"),
    ] {
        write_for_server(&file, bytes);
        let error = db.refuses("XX001", cause);
        assert!(error.message().contains(NAME) && error.hint().unwrap().contains("move the file"));
        assert_eq!(fs::read(&file).unwrap(), bytes);
    }
    cluster.create_database("other").refuses("XX001", NAME);

    fs::remove_file(&file).unwrap();
    assert!(db.next_id() > before);
}

#[test]
fn a_reset_replaces_a_damaged_file() {
    let mut cluster = Cluster::blank();
    write_for_server(&cluster.state_file(), [b'x'; 100]);
    cluster = cluster.set_up("");
    let mut db = cluster.session();
    db.run("SELECT snowflake_reset()");
    assert!(db.notices().contains("unreadable"));
    cluster.restart(Signal::SIGINT);
    cluster.session().next_id();
}

#[test]
fn a_full_disk_or_an_unwritable_file_stops_ids_until_it_is_fixed() {
    let cluster = Cluster::ready("");
    let (mut db, file) = (cluster.session(), cluster.state_file());
    let draft = cluster.data().join("snowflake_id.state.new");

    symlink("/dev/full", &draft).unwrap();
    db.refuses("53100", NAME);
    assert!(!file.exists());
    fs::remove_file(&draft).unwrap();
    let first = db.next_id();

    fs::set_permissions(&file, Permissions::from_mode(0o400)).unwrap();
    sleep(1100);
    assert!(db.refuses("58030", NAME).hint().unwrap().contains("read and write"));

    fs::remove_file(&file).unwrap();
    symlink("/dev/full", &file).unwrap();
    assert!(db.refuses("53100", NAME).hint().unwrap().contains("Free some space"));

    fs::remove_file(&file).unwrap();
    assert!(db.next_id() > first);
    db.expect("SELECT healthy, ids_issued, errors FROM snowflake_status", "t|2|3");
}

#[test]
fn an_unreadable_file_is_not_taken_for_a_missing_one() {
    let mut cluster = Cluster::ready("");
    cluster.session().next_id();
    cluster.restart(Signal::SIGINT);
    fs::set_permissions(cluster.state_file(), Permissions::from_mode(0o200)).unwrap();
    cluster.session().refuses("58030", "could not read state file");
}

#[test]
fn no_id_comes_before_the_file_is_flushed() {
    let cluster = Cluster::blank().with_faulty_disk().set_up("");
    let mut db = cluster.session();
    // The first time creates the file, and the second overwrites it.
    for issued in ["0", "1"] {
        cluster.fail_flushes(STATE_FILE);
        db.refuses("58030", "could not write state file");
        db.expect("SELECT ids_issued FROM snowflake_status", issued);
        cluster.delay_flushes(STATE_FILE, 0);
        let id = db.next_id();
        let horizon = db.number("SELECT last_value FROM snowflake_id_internal.horizon");
        sleep((horizon - cluster_tests::time_of(id)) as u64);
    }
}
