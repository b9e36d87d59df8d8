//! A table or a `UNION ALL` that a query reads, and the expressions that are the time of its rows.

use pgrx::pg_sys::{self, AppendRelInfo, Oid};

use super::time_call::TimeCall;
use crate::pg::node::{Node, Rel, Root};

/// The relation that a rewrite is about.
pub struct Source<'a> {
    pub root: Root<'a>,
    pub rel: Rel<'a>,
    /// The members of a `UNION ALL`. A table has none.
    members: Vec<Node<'a, AppendRelInfo>>,
}

impl<'a> Source<'a> {
    /// A table in the query's `FROM`, with any partitions or inheritance children.
    pub fn table(root: Root<'a>, rel: Rel<'a>) -> Self {
        Self { root, rel, members: Vec::new() }
    }

    /// The `UNION ALL` whose first table is `member`, if it has quals to hand down.
    ///
    /// No hook runs for the union itself. This is the last moment before its members copy its quals.
    pub fn union_starting_with(root: Root<'a>, member: Rel<'a>) -> Option<Self> {
        let union = root.parent_of(member)?;
        if union.rtekind() != pg_sys::RTEKind::RTE_SUBQUERY || union.baserestrictinfo().is_empty() {
            return None;
        }
        let members = || root.append_rel_list().filter(|link| link.parent_relid() == union.relid());
        let is_table = |relid| root.range_table_entry(relid).subquery().is_none();
        if members().map(|link| link.child_relid()).find(|&it| is_table(it))? != member.relid() {
            return None;
        }
        Some(Self { root, rel: union, members: members().collect() })
    }

    /// Whether this is a `UNION ALL`.
    fn is_union(&self) -> bool {
        !self.members.is_empty()
    }

    /// Whether a condition on this relation may be used to prune partitions.
    pub fn may_have_partitions(&self) -> bool {
        self.is_union() || self.rel.is_partitioned()
    }

    /// The OID of the table, or of each table in the union.
    pub fn tables(&self) -> Vec<Oid> {
        let table = |relid| self.root.range_table_entry(relid).relid();
        if !self.is_union() {
            return vec![table(self.rel.relid())];
        }
        self.members.iter().map(|member| table(member.child_relid())).collect()
    }

    /// The expression as the time of one of this relation's columns, if it is that.
    pub fn time_of_column(&self, expression: Node<'a>) -> Option<TimeCall<'a>> {
        let expression = self.without_placeholder(expression);
        let call = match TimeCall::of(expression) {
            Some(call) => TimeCall { id: self.without_placeholder(call.id), ..call },
            None if self.is_union() => self.time_column_of_union(expression)?,
            None => return None,
        };
        call.follows_column_of(self.rel).then_some(call)
    }

    /// Whether the expression is a column of this relation.
    pub fn has_column(&self, expression: Node<'a>) -> bool {
        expression.column().is_some_and(|column| column.belongs_to(self.rel))
    }

    /// Whether the expression can be computed before a scan of this relation, to limit that scan.
    pub fn can_be_bounded_by(&self, expression: Node<'a>) -> bool {
        expression.is_repeatable()
            && !expression.has_subplans()
            && !expression.reads_relation(self.root, self.rel)
    }

    /// Removes the `PlaceHolderVar` that a view's column gets in a query with grouping sets.
    ///
    /// In a qual, a placeholder changes the value only above an outer join. So it stays in any query
    /// that has an outer join.
    pub fn without_placeholder(&self, expression: Node<'a>) -> Node<'a> {
        let Some(placeholder) = expression.cast::<pg_sys::PlaceHolderVar>() else {
            return expression;
        };
        let mut entries = self.root.parse().rtable();
        let has_outer_join = entries.any(|entry| entry.jointype() != pg_sys::JoinType::JOIN_INNER);
        if has_outer_join || placeholder.phlevelsup() != 0 {
            return expression;
        }
        self.without_placeholder(placeholder.phexpr())
    }

    /// Recognises a column of the union that, in every member, is the time of the same other column.
    /// Returns the first member's call, with the union's column as its ID.
    fn time_column_of_union(&self, expression: Node<'a>) -> Option<TimeCall<'a>> {
        let column = expression.column().filter(|column| column.belongs_to(self.rel))?;
        let time_position = usize::try_from(column.varattno() - 1).ok()?;
        let (first, id_position) = self.time_in_member(self.members[0], time_position)?;

        for &member in &self.members[1..] {
            let (call, position) = self.time_in_member(member, time_position)?;
            let same_layout = match (call.layout, first.layout) {
                (Some(layout), Some(first_layout)) => layout.equals(first_layout),
                (layout, first_layout) => layout.is_none() && first_layout.is_none(),
            };
            if position != id_position || !same_layout {
                return None;
            }
        }

        let build = self.rel.builder();
        let id = build.column(self.rel, id_position as i16 + 1, first.id.column()?);
        Some(TimeCall { id: build.to_bigint(id)?, ..first })
    }

    /// The call of `snowflake_time` that a member of the union outputs at `position`, and the
    /// position at which the member outputs that call's ID.
    fn time_in_member(
        &self,
        member: Node<'a, AppendRelInfo>,
        position: usize,
    ) -> Option<(TimeCall<'a>, usize)> {
        // A member with a `WHERE` is not merged into the query, and keeps its own list of outputs.
        let outputs = match self.root.range_table_entry(member.child_relid()).subquery() {
            Some(query) if query.groupingSets().is_empty() => {
                let count = member.translated_vars().len();
                query.targetList().take(count).map(|output| Some(output.expr())).collect()
            }
            _ => member.translated_vars(),
        };
        let call = TimeCall::of(outputs.get(position).copied().flatten()?)?;
        let id = call.id.column()?.untyped();
        let id_position = outputs.iter().position(|it| it.is_some_and(|it| it.equals(id)))?;
        Some((call, id_position))
    }
}
