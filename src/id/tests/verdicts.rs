//! The rule that tells a copy from a failover, as a table of cases.

use crate::id::generator::origin::{DataDirectory, Timeline, TimelineStart};
use crate::id::generator::owner::Overrides::{AllRecords, EarlierTimelines, NoRecord};
use crate::id::generator::owner::{FileOwner, Overrides, Owner};
use crate::id::generator::verdict::Verdict::{Followed, Promoted, Restarted, Same, Unknown};
use crate::id::generator::verdict::{Evidence, Verdict, verdict};

/// When the data directory was filled, which is also the horizon in its state file.
const THEN: i64 = 1_800_000_000_000;
const COPY: Verdict = Verdict::Copy { worker: 1 };

fn here(timeline: u32) -> Owner {
    Owner { worker: 1, timeline, is_elsewhere: false }
}

fn elsewhere(timeline: u32) -> Owner {
    Owner { is_elsewhere: true, ..here(timeline) }
}

/// A server with worker ID 1 on the first timeline, with no state file and no record.
fn server() -> Evidence {
    Evidence {
        worker: 1,
        max_lead: 0,
        timeline: Timeline { id: 1, start: TimelineStart::NewCluster },
        directory: DataDirectory { filled_at: THEN, ..DataDirectory::default() },
        file: FileOwner::default(),
        file_horizon: 0,
        file_horizon_at_start: 0,
        record: None,
        earlier_horizon: None,
    }
}

/// A server whose state file and database both name `owner`.
fn owned_by(owner: Owner) -> Evidence {
    server().file(owner, NoRecord).record(owner)
}

impl Evidence {
    fn file(mut self, owner: Owner, overrides: Overrides) -> Self {
        self.directory.state_file_changed_at = THEN;
        let file = FileOwner::new(owner, overrides);
        Self { file, file_horizon: THEN, file_horizon_at_start: THEN, ..self }
    }

    fn record(self, owner: Owner) -> Self {
        Self { record: Some(owner), earlier_horizon: Some(THEN), ..self }
    }

    /// The database's last ID is from this many seconds after the directory was filled.
    fn last_id_after(self, seconds: i64) -> Self {
        Self { earlier_horizon: Some(THEN + seconds * 1000 + 1000), ..self }
    }

    fn promoted_to(self, id: u32) -> Self {
        Self { timeline: Timeline { id, start: TimelineStart::Promotion }, ..self }
    }

    fn recovered_to(mut self, id: u32) -> Self {
        self.directory.replayed_timeline = id - 1;
        Self { timeline: Timeline { id, start: TimelineStart::Recovery }, ..self }
    }

    fn restored_to(mut self, id: u32) -> Self {
        self.directory.was_restored = true;
        self.recovered_to(id)
    }

    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }
}

#[test]
#[rustfmt::skip]
fn each_origin_gets_its_verdict() {
    let standby = owned_by(elsewhere(1));
    let no_file = server().record(elsewhere(1));
    let registry = Owner { worker: -1, ..elsewhere(1) };
    // The last two columns are the verdict, and what the state file overrides after an ID.
    let cases = [
        ("a new server, or one from a dump", server(), Unknown, NoRecord),
        ("a restart", owned_by(here(1)), Same, NoRecord),
        ("a deleted state file", server().record(here(1)), Same, AllRecords),
        ("a catalog that has no record", server().file(here(1), AllRecords), Same, AllRecords),

        ("a promotion", standby.promoted_to(2), Promoted, EarlierTimelines),
        ("a promotion with no file", no_file.promoted_to(2), Promoted, EarlierTimelines),
        ("a promotion before any ID", server().promoted_to(2), Promoted, EarlierTimelines),
        ("a takeover by a restart", standby.last_id_after(6), Followed, AllRecords),
        ("that with no file", no_file.last_id_after(6), Followed, AllRecords),
        ("that after another failover", standby.promoted_to(2).record(elsewhere(2)).last_id_after(6), Followed, AllRecords),
        ("that by a former primary", server().file(here(1), AllRecords).record(elsewhere(1)).last_id_after(1), Followed, AllRecords),

        ("a copy", standby, COPY, NoRecord),
        ("a copy with no file", no_file, COPY, NoRecord),
        ("a copy whose source's clock is ahead", standby.last_id_after(5), COPY, NoRecord),
        ("a copy whose IDs may run ahead", standby.last_id_after(60).with(|it| it.max_lead = 60_000), COPY, NoRecord),
        ("a copy whose file covers its IDs", standby.last_id_after(60).with(|it| it.file_horizon += 61_000), COPY, NoRecord),
        ("a copy over an older directory", standby.last_id_after(60).with(|it| it.directory.state_file_changed_at += 60_000), COPY, NoRecord),
        ("a copy of a standby after a failover", standby.promoted_to(2).record(elsewhere(2)), COPY, NoRecord),
        ("a copy with another worker ID", standby.with(|it| it.worker = 2), COPY, NoRecord),
        ("a copy of a server with a registry", owned_by(registry), Unknown, NoRecord),

        ("a leftover recovery.signal", server().file(here(2), EarlierTimelines).record(here(2)).recovered_to(3), Restarted, EarlierTimelines),
        ("that in an idle database", server().file(here(2), EarlierTimelines).record(elsewhere(1)).recovered_to(3), Restarted, EarlierTimelines),
        ("that before the first ID", standby.recovered_to(3), Promoted, EarlierTimelines),
        ("that on a former primary", owned_by(here(1)).record(elsewhere(2)).last_id_after(60).recovered_to(4), Promoted, EarlierTimelines),
        ("a restore", standby.restored_to(2), COPY, NoRecord),
        ("a restore with no file", no_file.restored_to(2), COPY, NoRecord),
        ("a restore into its own files", owned_by(here(1)).restored_to(2), COPY, NoRecord),
        ("a restore through a failover", standby.restored_to(3), COPY, NoRecord),
        ("a long replay", standby.last_id_after(60).recovered_to(2), COPY, NoRecord),
        ("a snapshot that replays newer IDs", owned_by(here(1)).last_id_after(0).recovered_to(2), COPY, NoRecord),

        // Another database has generated first, so the state file names this server.
        ("an idle database after a promotion", no_file.promoted_to(2).file(here(2), EarlierTimelines), Same, EarlierTimelines),
        ("an idle database after a takeover", no_file.file(here(1), AllRecords), Same, AllRecords),
        ("a busy database after a takeover", no_file.last_id_after(6).file(here(1), NoRecord).with(|it| it.file_horizon += 60_000), Followed, AllRecords),
        ("a database of a copy", no_file.file(here(1), NoRecord), COPY, NoRecord),
        ("a database of a restore, restarted", no_file.promoted_to(2).file(here(2), NoRecord), COPY, NoRecord),
        ("a database that was used after a failover", server().record(elsewhere(2)).promoted_to(2).file(here(2), EarlierTimelines), COPY, NoRecord),
        ("a database of a snapshot", server().record(here(1)).last_id_after(0).recovered_to(2).file(here(2), EarlierTimelines), COPY, NoRecord),
        ("that after a superuser's word", server().record(here(1)).last_id_after(0).recovered_to(2).file(here(2), AllRecords), Same, AllRecords),
        ("a database of a renumbered copy", no_file.file(Owner { worker: 2, ..here(1) }, NoRecord).with(|it| it.worker = 2), Same, NoRecord),
    ];
    for (case, evidence, expected, overrides) in cases {
        let found = verdict(&evidence);
        assert_eq!((found, found.overrides(evidence.file)), (expected, overrides), "{case}");
    }
}
