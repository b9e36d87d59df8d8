//! The evidence from which [`crate::id::generator::verdict`] tells a copy from a failover.
//!
//! A false refusal after a failover is an outage. So whatever cannot be read counts as a promotion,
//! and an old primary that cannot be asked counts as down.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use once_cell::sync::OnceCell;

use super::state_file_io::birth_time;
use crate::id::generator::old_primary::ANSWER_TIME;
use crate::id::generator::origin::{DataDirectory, Timeline, TimelineStart};
use crate::id::generator::owner::BirthTime;
use crate::id::generator::state_file;
use crate::pg::libpq::{self, Libpq, Options};
use crate::pg::{guc, proc_array, process, recovery, xact};

/// The server's timeline, and what started it.
pub fn timeline() -> Timeline {
    if xact::is_standby() {
        return Timeline::default();
    }
    let id = recovery::current_timeline();
    let start = if id == 1 {
        TimelineStart::NewCluster
    } else if recovery::ended_without_promotion() || had_recovery_target(id) {
        TimelineStart::Recovery
    } else {
        TimelineStart::Promotion
    };
    Timeline { id, start }
}

/// When `global/pg_control` was created. PostgreSQL and its tools only ever overwrite that file, so
/// this tells one data directory from another.
pub fn directory_birth() -> BirthTime {
    static BIRTH: OnceCell<BirthTime> = OnceCell::new();
    *BIRTH.get_or_init(|| fs::metadata("global/pg_control").map_or(0, |file| birth_time(&file)))
}

/// What the data directory of a primary shows of a copy or a restore.
pub fn data_directory() -> DataDirectory {
    // Recovery renames `backup_label` to this as it begins, which is after the backup has ended.
    let label_used_at = changed_at("backup_label.old");
    // The postmaster writes this file as it starts.
    let started_at = changed_at("postmaster.opts");
    // A copy over an older directory can keep the birth times, but it overwrites `PG_VERSION`.
    let copied_at = changed_at("PG_VERSION").max(directory_birth() / 1_000_000);
    DataDirectory {
        filled_at: copied_at.max(label_used_at),
        state_file_changed_at: changed_at(state_file::NAME),
        was_restored: (1..=label_used_at).contains(&started_at)
            || had_recovery_target(recovery::current_timeline()),
        replayed_timeline: recovery::replayed_timeline(),
    }
}

/// A file's change time (ctime) in Unix milliseconds, or 0. No program that copies a file can set it.
fn changed_at(path: &str) -> i64 {
    fs::metadata(path).map_or(0, |file| file.ctime() * 1000 + file.ctime_nsec() / 1_000_000)
}

/// The last line of a timeline's history says why it began, in words that are never translated.
fn had_recovery_target(timeline: u32) -> bool {
    let history = fs::read(format!("pg_wal/{timeline:08X}.history")).unwrap_or_default();
    let history = String::from_utf8_lossy(&history);
    let reason = history.trim_end().lines().last().and_then(|line| line.splitn(3, '\t').nth(2));
    let targets = ["before ", "after ", "at restore point ", "reached consistency"];
    reason.is_some_and(|reason| targets.iter().any(|target| reason.starts_with(target)))
}

/// The worker ID of another server in `primary_conninfo` that is still a primary of this cluster.
pub fn ask_old_primary() -> Option<i32> {
    let deadline = Instant::now() + ANSWER_TIME;
    let conninfo = guc::value(c"primary_conninfo").filter(|text| !text.trim().is_empty())?;
    let libpq = libpq::load().ok()?;
    let mut options = libpq.parse(&conninfo).ok()?;
    // This is a WAL receiver's login, so `pg_hba.conf` and `.pgpass` already allow it.
    options.remove("target_session_attrs");
    // The address may have moved to this server. We then find the name among our own sessions.
    let name = format!("snowflake_id {:016x}", getrandom::u64().ok()?);
    let ours = [("replication", "true"), ("dbname", "replication"), ("application_name", &name)];
    options.extend(ours.map(|(key, value)| (key.into(), value.into())));
    process::with_wait_event(|| {
        for_each_host(&options).find_map(|options| ask(libpq, &options, deadline))
    })
}

/// libpq would stop at the first host that answers, which may be this server.
fn for_each_host(options: &Options) -> impl Iterator<Item = Options> {
    const LISTS: [&str; 3] = ["host", "hostaddr", "port"];
    let count = LISTS.iter().filter_map(|&key| Some(options.get(key)?.split(',').count())).max();
    (0..count.unwrap_or(1)).map(|n| {
        let mut one = options.clone();
        for (_, list) in one.iter_mut().filter(|(key, _)| LISTS.contains(&key.as_str())) {
            *list = list.split(',').nth(n).unwrap_or(list).into();
        }
        one
    })
}

fn ask(libpq: &'static Libpq, options: &Options, deadline: Instant) -> Option<i32> {
    let mut connection = libpq.connect_before(options, deadline)?;
    let mut row = |command| connection.first_row_before(command, deadline);
    let [system, timeline, ..] = &row("IDENTIFY_SYSTEM")?[..] else { return None };
    // A standby that has taken over by a restart is still on its old primary's timeline.
    let is_rival = system.parse() == Ok(recovery::system_identifier())
        && timeline.parse().is_ok_and(|timeline: u32| timeline <= recovery::current_timeline())
        && !proc_array::has_session_named(&options["application_name"])
        && row("SHOW in_hot_standby")? == ["off"];
    if !is_rival {
        return None;
    }
    row("SHOW snowflake_id.worker_id")?.first()?.trim().parse().ok()
}
