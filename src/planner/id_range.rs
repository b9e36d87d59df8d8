//! Builds the range of IDs that stands for a condition on their time.
//!
//! `snowflake_time(id) >= at` becomes `id > id_before(at, false)`, which the key's index, its
//! statistics and partition pruning all understand. A range accepts the same rows as the condition.
//! The one difference is that an ID which has no time is rejected without an error. That is an ID
//! that does not fit the layout, or for the short form a small key.
//!
//! Each function returns `None` if the database's version of the SQL lacks a function that it needs.

use std::ffi::CStr;

use pgrx::pg_sys::BoolTestType::{IS_NOT_FALSE, IS_TRUE};
use pgrx::pg_sys::{self, FuncExpr, MinMaxOp};

use super::time_call::TimeCall;
use crate::pg::catalog::may_execute;
use crate::pg::node::Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual};
use crate::pg::node::{Comparison, Node, Root};
use crate::pg::timestamp::Timestamp;
use crate::server::INTERNAL_SCHEMA;

/// The range that replaces `snowflake_within(id, during [, layout])` anywhere in a query. It is
/// null exactly when the call is.
pub fn simplify_within<'a>(root: Option<Root<'a>>, call: Node<'a, FuncExpr>) -> Option<Node<'a>> {
    // A grouping key must stay in one piece. An AND would be merged with the expressions around it,
    // which then no longer match the key. `time_filter` rewrites the quals of such a query instead.
    if let Some(query) = root.map(Root::parse)
        && !(query.groupClause().is_empty() && query.groupingSets().is_empty())
    {
        return None;
    }
    // The range evaluates each argument twice.
    if !call.args().all(Node::is_repeatable) || !may_execute(call.funcid()) {
        return None;
    }
    let mut arguments = call.args();
    let (id, during, layout) = (arguments.next()?, arguments.next()?, arguments.next());
    let (range, build) = (IdRange { id, layout }, call.builder());
    let mut within = range.during(during)?;
    if layout.is_none() {
        // The short form is null for an ID that has no time. In a qual, PostgreSQL drops this part,
        // or under NOT turns it into a plain comparison.
        let is_refused = build.not(range.has_time(root?)?);
        within = build.or([within, build.and([is_refused, build.null_boolean()])]);
    }
    Some(within.simplified(root))
}

/// A condition such as `id <= x` must also reject the IDs that have no time, here the
/// lowest ones. This says how that second comparison is written.
#[derive(Clone, Copy)]
pub enum FitTest {
    /// As `id > -1`. An index scan takes it as a second bound, so it costs nothing for each row.
    Bound,
    /// As `(id > -1) IS TRUE`. It is tested for each row, but does not make the planner estimate the
    /// rows of a range with two ends.
    Filter,
}

/// Builds conditions on `id`, whose time is read with `layout` or else with the setting.
#[derive(Clone, Copy)]
pub struct IdRange<'a> {
    pub id: Node<'a>,
    pub layout: Option<Node<'a>>,
}

impl<'a> From<TimeCall<'a>> for IdRange<'a> {
    fn from(TimeCall { id, layout, .. }: TimeCall<'a>) -> Self {
        Self { id, layout }
    }
}

impl<'a> IdRange<'a> {
    /// The IDs whose time is in a `tstzrange`.
    pub fn during(self, range: Node<'a>) -> Option<Node<'a>> {
        let build = self.id.builder();
        Some(build.and([
            build.compare(self.id, GreaterOrEqual, self.call_with_layout(c"first_id", &[range])?),
            build.compare(self.id, LessOrEqual, self.call_with_layout(c"last_id", &[range])?),
        ]))
    }

    /// The IDs whose time compares with `at`, which is a `timestamptz`, `timestamp` or `date`.
    pub fn compared(
        self,
        root: Root<'a>,
        comparison: Comparison,
        at: Node<'a>,
    ) -> Option<Node<'a>> {
        if comparison != Equal {
            // If the planner cannot estimate one of a column's two bounds, as in a generic plan, it
            // assumes that they enclose very few rows.
            let is_known = |value: Node<'a>| value.estimate(root).is_some();
            let is_known = is_known(at) && self.layout.is_none_or(is_known);
            let fit_test = if is_known { FitTest::Bound } else { FitTest::Filter };
            return self.beside(root, comparison, self.split(comparison, at)?, fit_test);
        }
        let build = self.id.builder();
        Some(build.and([
            build.compare(self.id, Greater, self.last_id_before(at)?),
            build.compare(self.id, LessOrEqual, self.last_id_until(at)?),
        ]))
    }

    /// The ID at which an inequality of the time with `at` changes its result. All IDs up to and
    /// including this one give one result, and all higher IDs the other.
    pub fn split(self, inequality: Comparison, at: Node<'a>) -> Option<Node<'a>> {
        match inequality {
            Less | GreaterOrEqual => self.last_id_before(at),
            _ => self.last_id_until(at),
        }
    }

    /// Like [`IdRange::split`], for an inequality of the row `(time, id)` with `(at, tie_break)`.
    ///
    /// The tie-break matters only among the IDs whose time is `at`. So the split is at the
    /// tie-break, clamped to those IDs. The two ends of the clamp treat nulls differently. A null
    /// tie-break must reject only the IDs whose time is `at`, so the first end uses `GREATEST` or
    /// `LEAST`, which ignore nulls. A null `at` must reject every ID, so the second end uses
    /// `int8smaller` or `int8larger`, which are strict.
    pub fn split_with_tie_break(
        self,
        root: Root<'a>,
        inequality: Comparison,
        at: Node<'a>,
        tie_break: Node<'a>,
    ) -> Option<Node<'a>> {
        let build = self.id.builder();
        let built_in = |name, a, b| build.call(c"pg_catalog", name, &[a, b]);
        let (before, until) = (self.last_id_before(at)?, self.last_id_until(at)?);

        let mut split = build.to_bigint(tie_break)?;
        if matches!(inequality, Less | GreaterOrEqual) {
            // The tie-break itself is on the high side. No ID is negative, so raising it to 0
            // changes nothing, and keeps the subtraction from overflowing.
            let not_negative = built_in(c"int8larger", split, build.bigint(0))?;
            split = built_in(c"int8mi", not_negative, build.bigint(1))?;
        }

        let split = if inequality.accepts_less() {
            built_in(c"int8smaller", until, build.min_max(MinMaxOp::IS_GREATEST, [before, split]))?
        } else {
            built_in(c"int8larger", before, build.min_max(MinMaxOp::IS_LEAST, [until, split]))?
        };

        // The planner would evaluate this long expression several times, which takes longer than
        // reading a page of rows.
        let is_constant = |value: Node| value.cast::<pg_sys::Const>().is_some();
        if at.base_type() == pg_sys::TIMESTAMPTZOID && is_constant(at) && is_constant(tie_break) {
            return Some(self.evaluated(root, split));
        }
        Some(split)
    }

    /// The IDs of the layout on the side of `split` that the inequality accepts.
    pub fn beside(
        self,
        root: Root<'a>,
        inequality: Comparison,
        split: Node<'a>,
        fit_test: FitTest,
    ) -> Option<Node<'a>> {
        let build = self.id.builder();
        let (bound, fit) = if inequality.accepts_less() {
            (build.compare(self.id, LessOrEqual, split), Some(self.is_high_enough(root)?))
        } else {
            (build.compare(self.id, Greater, split), self.is_low_enough(root)?)
        };
        let fit = fit.map(|fit| match fit_test {
            FitTest::Bound => fit,
            FitTest::Filter => build.test(fit, IS_TRUE),
        });
        Some(build.and(fit.into_iter().chain([bound])))
    }

    /// Rejects the IDs that have no time. It accepts a null, as a comparison of rows may.
    pub fn is_not_refused(self, root: Root<'a>) -> Option<Node<'a>> {
        Some(self.id.builder().test(self.has_time(root)?, IS_NOT_FALSE))
    }

    fn has_time(self, root: Root<'a>) -> Option<Node<'a>> {
        let tests = [self.is_high_enough(root)?].into_iter().chain(self.is_low_enough(root)?);
        Some(self.id.builder().and(tests))
    }

    /// Rejects the IDs that have no time, and evaluates `condition` only for the others. Without the
    /// `IS TRUE`, the planner would take the two apart, and might put them in either order.
    pub fn guarding(self, root: Root<'a>, condition: Node<'a>) -> Option<Node<'a>> {
        let build = self.id.builder();
        Some(build.test(build.and([self.is_not_refused(root)?, condition]), IS_TRUE))
    }

    fn is_high_enough(self, root: Root<'a>) -> Option<Node<'a>> {
        let build = self.id.builder();
        let below_all = self.last_id_before(build.timestamp(Timestamp::MINUS_INFINITY))?;
        Some(build.compare(self.id, Greater, self.evaluated(root, below_all)))
    }

    /// Most layouts fill a bigint, and need no such test. A plan that relies on this is discarded
    /// when the setting changes: see `assign_layout`.
    fn is_low_enough(self, root: Root<'a>) -> Option<Option<Node<'a>>> {
        let build = self.id.builder();
        let highest = self.last_id_until(build.timestamp(Timestamp::INFINITY))?;
        let is_needed = highest.estimate_bigint(root) != Some(i64::MAX);
        Some(is_needed.then(|| build.compare(self.id, LessOrEqual, highest)))
    }

    /// The value of a bound that only the layout can change, if the layout is known. The plan is
    /// discarded when the setting changes: see `assign_layout`.
    fn evaluated(self, root: Root<'a>, bound: Node<'a>) -> Node<'a> {
        let is_fixed = self.layout.is_none_or(|layout| layout.cast::<pg_sys::Const>().is_some());
        let value = is_fixed.then(|| bound.estimate_bigint(root)).flatten();
        value.map_or(bound, |value| bound.builder().bigint(value))
    }

    /// The highest ID whose time is before `at`, or -1.
    fn last_id_before(self, at: Node<'a>) -> Option<Node<'a>> {
        self.call_with_layout(c"id_before", &[to_timestamptz(at)?, at.builder().boolean(false)])
    }

    /// The highest ID whose time is `at` or before, or -1.
    fn last_id_until(self, at: Node<'a>) -> Option<Node<'a>> {
        self.call_with_layout(c"id_before", &[to_timestamptz(at)?, at.builder().boolean(true)])
    }

    fn call_with_layout(self, function: &CStr, arguments: &[Node<'a>]) -> Option<Node<'a>> {
        let arguments: Vec<_> = arguments.iter().copied().chain(self.layout).collect();
        self.id.builder().call(INTERNAL_SCHEMA, function, &arguments)
    }
}

/// The `timestamptz` that a `date` or `timestamp` is compared as. A cast would fail on a value that
/// is out of range, where the comparison does not.
fn to_timestamptz(at: Node<'_>) -> Option<Node<'_>> {
    if at.base_type() == pg_sys::TIMESTAMPTZOID {
        return Some(at);
    }
    at.builder().call(INTERNAL_SCHEMA, c"moment", &[at])
}
