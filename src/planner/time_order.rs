//! Translates between the order by time that a query wants and the order by ID that gives it.
//!
//! The time never falls as the ID rises, and is null when the ID is. So rows that are sorted by `id`
//! are also sorted by `(time, id)`, in the same direction and with nulls at the same end. Other sort
//! keys may come before, and may follow the ID:
//!
//! | the query wants | rows sorted by | are sorted by |
//! |---|---|---|
//! | `time` | `id` | `time` |
//! | `owner, time, id, note` | `owner, id, note` | `owner, time, id, note` |
//! | `time, note` | `id` | `time`, and PostgreSQL sorts each tick by `note` |
//!
//! `ordered_scans` and `ordered_partitions` make paths from this.

use super::time_call::TimeCall;
use crate::pg::catalog::DATETIME_FAMILY;
use crate::pg::node::{PathKey, Rel, Root};

/// An order by time, and the order by ID that gives as much of it as possible.
pub struct TimeOrder<'a> {
    /// The order that the query wants.
    by_time: Vec<PathKey<'a>>,
    /// The order by ID. It has the ID at `position`.
    by_id: Vec<PathKey<'a>>,
    /// Where the time is in `by_time`.
    position: usize,
    /// Whether the key after the time is the ID, in the same direction.
    has_tie_break: bool,
}

impl<'a> TimeOrder<'a> {
    /// Calls `f`, if the query wants an order that has the time of a column of `rel` in it.
    ///
    /// # Safety
    ///
    /// `f` must not make an equivalence class, and no path may keep a pathkey of the order by ID after
    /// `f` returns. [`Root::with_pathkey`] says why.
    pub unsafe fn with<R>(root: Root<'a>, rel: Rel<'a>, f: impl FnOnce(&Self) -> R) -> Option<R> {
        let (position, call) = find_time(root, rel)?;
        let by_time: Vec<_> = root.query_pathkeys().collect();
        let time_key = by_time[position];
        let with_id_key = |id_key| {
            let has_tie_break = by_time.get(position + 1) == Some(&id_key);
            let mut by_id = by_time.clone();
            if has_tie_break {
                by_id.remove(position);
            } else {
                by_id.truncate(position);
                by_id.push(id_key);
            }
            f(&Self { by_time, by_id, position, has_tie_break })
        };
        // SAFETY: the caller makes the same promise.
        Some(unsafe { root.with_pathkey(rel, call.id, time_key, with_id_key) })
    }

    /// The order by ID to ask for.
    pub fn by_id(&self) -> &[PathKey<'a>] {
        &self.by_id
    }

    /// The first keys of the query's order that rows in the order `actual` are sorted by. `None`
    /// unless those keys include the time.
    pub fn given_by(&self, actual: &[PathKey<'a>]) -> Option<Vec<PathKey<'a>>> {
        let shared = self.by_id.iter().zip(actual).take_while(|(a, b)| a == b).count();
        if shared <= self.position {
            return None;
        }
        Some(self.by_time[..shared + usize::from(self.has_tie_break)].to_vec())
    }

    /// The order by ID that gives `wanted`. `None` unless `wanted` is the first keys of the query's
    /// order, includes the time, and follows from an order by ID.
    pub fn needed_for(&self, wanted: &[PathKey<'a>]) -> Option<&[PathKey<'a>]> {
        if !self.by_time.starts_with(wanted) || wanted.len() <= self.position {
            return None;
        }
        let length = wanted.len() - usize::from(self.has_tie_break);
        self.by_id.get(..length.max(self.position + 1))
    }
}

/// The first key of the query's order that is the time of a column of `rel`, and its position.
fn find_time<'a>(root: Root<'a>, rel: Rel<'a>) -> Option<(usize, TimeCall<'a>)> {
    for (position, key) in root.query_pathkeys().enumerate() {
        if key.pk_opfamily() != DATETIME_FAMILY {
            continue;
        }
        let mut calls = key.expressions_of(rel).into_iter().filter_map(TimeCall::of);
        if let Some(call) =
            calls.find(|call| call.follows_column_of(rel) && !call.is_null_for_small_keys())
        {
            return Some((position, call));
        }
    }
    None
}
