//! Recognises `snowflake_time` of a column of one table, or of one `UNION ALL`.

use pgrx::pg_sys::{self, Oid, PlannerInfo, RelOptInfo};

use super::id_range::TimeCall;
use super::known_functions;
use super::own_index::{self, OwnIndex};
use crate::pg::node::{Node, items};

/// Something that a query reads rows from.
pub struct Source {
    root: *mut PlannerInfo,
    /// Its place in the query's range table.
    index: u32,
    /// The table, if it is one.
    table: Option<Oid>,
    /// The members, if it is a union.
    members: Vec<&'static pg_sys::AppendRelInfo>,
    pub partitioned: bool,
}

/// A call of `snowflake_time` on a column of a [`Source`].
pub struct ColumnTime {
    pub time: TimeCall,
    pub own_index: OwnIndex,
}

impl Source {
    pub fn of_table(root: &mut PlannerInfo, rel: &RelOptInfo, table: Oid) -> Self {
        Self {
            root,
            index: rel.relid,
            table: Some(table),
            members: Vec::new(),
            partitioned: !rel.part_scheme.is_null(),
        }
    }

    /// The `UNION ALL` that `member` is the first member of, whose conditions it is about to get.
    pub fn of_union(
        root: &mut PlannerInfo,
        member: &RelOptInfo,
    ) -> Option<(Self, &'static RelOptInfo)> {
        // SAFETY: both arrays have an entry for each range table index, and a member's parent is
        // built before it.
        let union = unsafe {
            let link = root
                .append_rel_array
                .as_ref()
                .and_then(|_| (*root.append_rel_array.add(member.relid as usize)).as_ref())?;
            &**root.simple_rel_array.add(link.parent_relid as usize)
        };
        if union.rtekind != pg_sys::RTEKind::RTE_SUBQUERY || union.baserestrictinfo.is_null() {
            return None;
        }
        let links = items(root.append_rel_list).filter_map(Node::get::<pg_sys::AppendRelInfo>);
        let mut links = links.map(|it| &*it).filter(|it| it.parent_relid == union.relid).peekable();
        links.peek().filter(|first| first.child_relid == member.relid)?;
        Some((
            Self {
                root,
                index: union.relid,
                table: None,
                members: links.collect(),
                partitioned: false,
            },
            union,
        ))
    }

    pub fn root(&self) -> &'static mut PlannerInfo {
        // SAFETY: it outlives the hook, and only the main thread uses it.
        unsafe { &mut *self.root }
    }

    pub fn query(&self) -> &'static mut pg_sys::Query {
        Node::from_raw(self.root().parse).get().expect("a query")
    }

    /// The key whose time `node` is.
    pub fn column_time(&self, node: Node) -> Option<ColumnTime> {
        let node = self.without_placeholder(node);
        let (function, time) = match time_call(node) {
            Some((function, time)) => {
                (function, TimeCall { id: self.without_placeholder(time.id), ..time })
            }
            None if self.table.is_none() && self.has_column(node) => self.through_union(node)?,
            None => return None,
        };
        if !self.has_column(time.id)
            || time.layout.is_some_and(|it| self.relations_in(it) != Some(false))
        {
            return None;
        }
        // Only the form that is given a layout can be indexed.
        let tables = time.layout.map(|_| self.tables()).unwrap_or_default();
        Some(ColumnTime { time, own_index: own_index::find(function, &tables) })
    }

    /// Whether `node` is a column of this scan.
    pub fn has_column(&self, node: Node) -> bool {
        node.column().is_some_and(|column| i64::from(column.varno) == i64::from(self.index))
    }

    /// Whether an expression reads other relations. `None` if it cannot bound a scan of this one.
    pub fn relations_in(&self, node: Node) -> Option<bool> {
        // SAFETY: these only walk an expression of this query.
        unsafe {
            let relations = pg_sys::pull_varnos(self.root, node.raw());
            let usable = node.is_repeatable()
                && !pg_sys::contain_subplans(node.raw())
                && !pg_sys::bms_is_member(self.index as i32, relations);
            usable.then(|| pg_sys::bms_num_members(relations) > 0)
        }
    }

    /// With grouping sets, a view's columns are wrapped. Only an outer join gives that a meaning in a
    /// condition.
    pub fn without_placeholder(&self, node: Node) -> Node {
        let is_inner =
            |entry: &mut pg_sys::RangeTblEntry| entry.jointype == pg_sys::JoinType::JOIN_INNER;
        let wrapper = node.get::<pg_sys::PlaceHolderVar>().filter(|it| it.phlevelsup == 0);
        let plain =
            wrapper.filter(|_| items(self.query().rtable).filter_map(Node::get).all(is_inner));
        plain
            .and_then(|it| Node::from_nullable(it.phexpr))
            .map_or(node, |inner| self.without_placeholder(inner))
    }

    /// A column of a union that is, in every member, the time of the same other column.
    fn through_union(&self, node: Node) -> Option<(Oid, TimeCall)> {
        let column = node.column()?;
        let place = usize::try_from(column.varattno - 1).ok()?;
        let mut found: Option<(Oid, Option<Node>, usize)> = None;
        for member in &self.members {
            let (function, time) = time_call(items(member.translated_vars).nth(place)?)?;
            let id = Node::from_raw(time.id.column()?);
            let id = items(member.translated_vars).position(|it| it.equals(id))?;
            let first = *found.get_or_insert((function, time.layout, id));
            let same_layout = first.1.zip(time.layout).is_none_or(|(a, b)| a.equals(b));
            if (first.0, first.2) != (function, id) || !same_layout {
                return None;
            }
        }
        let (function, layout, place) = found?;
        // The first member's argument has the column's type and relabelling.
        let id =
            time_call(items(self.members[0].translated_vars).nth(column.varattno as usize - 1)?)?
                .1
                .id
                .copy();
        let (own, number) = (id.column()?, place as i16 + 1);
        (own.varno, own.varattno, own.varnosyn, own.varattnosyn) =
            (column.varno, number, column.varnosyn, number);
        Some((function, TimeCall { id, layout }))
    }

    fn tables(&self) -> Vec<Oid> {
        let table = |member: &&pg_sys::AppendRelInfo| {
            let entry = items(self.query().rtable).nth(member.child_relid as usize - 1)?;
            Some(entry.get::<pg_sys::RangeTblEntry>()?.relid)
        };
        self.members.iter().filter_map(table).chain(self.table).collect()
    }
}

fn time_call(node: Node) -> Option<(Oid, TimeCall)> {
    let call = known_functions::TIME.match_call(node)?;
    let mut arguments = items(call.args);
    Some((call.funcid, TimeCall { id: arguments.next()?, layout: arguments.next() }))
}
