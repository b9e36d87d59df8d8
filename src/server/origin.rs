//! The evidence from which [`crate::id::generator::copies`] tells a copy from a failover.
//!
//! A false refusal after a failover is an outage. So whatever cannot be read counts as a promotion,
//! and an old primary that cannot be asked counts as down.

use std::fs;
use std::time::Instant;

use crate::id::generator::copies::{ANSWER_TIME, Timeline, TimelineStart};
use crate::pg::libpq::{self, Libpq, Options};
use crate::pg::{guc, process, recovery, xact};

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

/// The last line of a timeline's history says why it began, in words that are never translated.
fn had_recovery_target(timeline: u32) -> bool {
    let history = fs::read(format!("pg_wal/{timeline:08X}.history")).unwrap_or_default();
    let history = String::from_utf8_lossy(&history);
    let reason = history.trim_end().lines().last().and_then(|line| line.splitn(3, '\t').nth(2));
    let targets = ["before ", "after ", "at restore point ", "reached consistency"];
    reason.is_some_and(|reason| targets.iter().any(|target| reason.starts_with(target)))
}

/// The worker ID of a server in `primary_conninfo` that is still the primary of an earlier timeline.
pub fn ask_old_primary() -> Option<i32> {
    let deadline = Instant::now() + ANSWER_TIME;
    let conninfo = guc::value(c"primary_conninfo").filter(|text| !text.trim().is_empty())?;
    let libpq = libpq::load().ok()?;
    let mut options = libpq.parse(&conninfo).ok()?;
    // This is a WAL receiver's login, so `pg_hba.conf` and `.pgpass` already allow it.
    options.remove("target_session_attrs");
    let ours =
        [("replication", "true"), ("dbname", "replication"), ("application_name", "snowflake_id")];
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
    // An answer from our own timeline is ourselves, behind an address that has moved.
    let is_rival = system.parse() == Ok(recovery::system_identifier())
        && timeline.parse().is_ok_and(|timeline: u32| timeline < recovery::current_timeline())
        && row("SHOW in_hot_standby")? == ["off"];
    if !is_rival {
        return None;
    }
    row("SHOW snowflake_id.worker_id")?.first()?.trim().parse().ok()
}
