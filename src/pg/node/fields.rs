//! The types of node that we read, and an accessor for each field that we read.
//!
//! Accessors have the names of PostgreSQL's fields, so its headers document them. The table below
//! is trusted: a pointer field must be listed with the type of node that it points to.

#![allow(non_snake_case, reason = "PostgreSQL's field names")]

use pgrx::pg_sys::{self, NodeTag, Oid};

use super::{List, Node, Tagged};

/// What an accessor returns for a field of the C type `Raw`.
trait FromField<Raw> {
    /// # Safety
    ///
    /// A pointer must be null, or point to a live node or list of the kind that `Self` stands for.
    unsafe fn from_field(raw: Raw) -> Self;
}

impl<T, P> FromField<*mut P> for Node<'_, T> {
    unsafe fn from_field(raw: *mut P) -> Self {
        // SAFETY: the caller makes the same promise.
        unsafe { Node::from_raw(raw) }
    }
}

impl<T, P> FromField<*mut P> for Option<Node<'_, T>> {
    unsafe fn from_field(raw: *mut P) -> Self {
        // SAFETY: the caller makes the same promise.
        unsafe { Node::from_nullable(raw) }
    }
}

impl<T, P> FromField<*mut P> for List<'_, T> {
    unsafe fn from_field(raw: *mut P) -> Self {
        // SAFETY: the caller makes the same promise.
        unsafe { List::from_raw(raw.cast()) }
    }
}

impl FromField<*mut pg_sys::List> for Vec<Oid> {
    unsafe fn from_field(raw: *mut pg_sys::List) -> Self {
        // SAFETY: the caller passes null or a list of OIDs.
        unsafe {
            let Some(list) = raw.as_ref() else { return Vec::new() };
            (0..list.length as usize).map(|n| (*list.elements.add(n)).oid_value).collect()
        }
    }
}

macro_rules! plain_values {
    ($($value:ty),*) => {$(
        impl FromField<$value> for $value {
            unsafe fn from_field(raw: $value) -> Self {
                raw
            }
        }
    )*};
}

plain_values!(bool, i16, i32, u32, Oid);

macro_rules! nodes {
    ($($kind:ident $tag:ident { $($field:ident: $value:ty),* $(,)? })*) => {$(
        // SAFETY: the table pairs each struct with its own tag.
        unsafe impl Tagged for pg_sys::$kind {
            const TAG: NodeTag = NodeTag::$tag;
        }

        impl<'a> Node<'a, pg_sys::$kind> {$(
            pub fn $field(self) -> $value {
                // SAFETY: the table gives the field's type, and a node's children live as long as
                // the node.
                unsafe { FromField::from_field(self.read().$field) }
            }
        )*}
    )*};
}

nodes! {
    // Expressions.
    Aggref T_Aggref {
        aggfnoid: Oid,
        args: List<'a, pg_sys::TargetEntry>,
        aggorder: List<'a>,
    }
    ArrayExpr T_ArrayExpr { elements: List<'a>, multidims: bool }
    BoolExpr T_BoolExpr { boolop: pg_sys::BoolExprType::Type, args: List<'a> }
    BooleanTest T_BooleanTest { arg: Node<'a>, booltesttype: pg_sys::BoolTestType::Type }
    Const T_Const { constisnull: bool }
    FuncExpr T_FuncExpr { funcid: Oid, args: List<'a> }
    List T_List {}
    MinMaxExpr T_MinMaxExpr {}
    NullTest T_NullTest { arg: Node<'a>, nulltesttype: pg_sys::NullTestType::Type }
    OpExpr T_OpExpr { opno: Oid, inputcollid: Oid, args: List<'a> }
    Param T_Param { paramkind: pg_sys::ParamKind::Type, paramid: i32 }
    PlaceHolderVar T_PlaceHolderVar { phexpr: Node<'a>, phlevelsup: u32 }
    RelabelType T_RelabelType { arg: Node<'a> }
    RowCompareExpr T_RowCompareExpr {
        opnos: Vec<Oid>,
        opfamilies: Vec<Oid>,
        inputcollids: Vec<Oid>,
        largs: List<'a>,
        rargs: List<'a>,
    }
    ScalarArrayOpExpr T_ScalarArrayOpExpr {
        opno: Oid,
        useOr: bool,
        inputcollid: Oid,
        args: List<'a>,
    }
    SubLink T_SubLink {
        subLinkType: pg_sys::SubLinkType::Type,
        testexpr: Option<Node<'a>>,
        subselect: Node<'a, pg_sys::Query>,
    }
    Var T_Var { varattno: i16, varlevelsup: u32 }
    WindowFunc T_WindowFunc { winfnoid: Oid }

    // The query. By the time of the planner's hooks, the quals of the join tree are lists.
    CommonTableExpr T_CommonTableExpr { ctequery: Node<'a, pg_sys::Query> }
    FromExpr T_FromExpr { fromlist: List<'a>, quals: List<'a> }
    JoinExpr T_JoinExpr { larg: Node<'a>, rarg: Node<'a>, quals: List<'a> }
    Query T_Query {
        hasAggs: bool,
        hasWindowFuncs: bool,
        hasTargetSRFs: bool,
        cteList: List<'a, pg_sys::CommonTableExpr>,
        setOperations: Option<Node<'a>>,
        rtable: List<'a, pg_sys::RangeTblEntry>,
        jointree: Option<Node<'a>>,
        targetList: List<'a, pg_sys::TargetEntry>,
        groupClause: List<'a>,
        groupingSets: List<'a>,
        distinctClause: List<'a>,
        sortClause: List<'a, pg_sys::SortGroupClause>,
        limitCount: Option<Node<'a>>,
        limitOption: pg_sys::LimitOption::Type,
    }
    RangeTblEntry T_RangeTblEntry {
        rtekind: pg_sys::RTEKind::Type,
        relid: Oid,
        inh: bool,
        jointype: pg_sys::JoinType::Type,
        subquery: Option<Node<'a, pg_sys::Query>>,
        tablesample: Option<Node<'a>>,
    }
    SortGroupClause T_SortGroupClause { tleSortGroupRef: u32, sortop: Oid }
    TargetEntry T_TargetEntry { expr: Node<'a>, resno: i16, ressortgroupref: u32, resjunk: bool }

    // The planner's state.
    AppendRelInfo T_AppendRelInfo { parent_relid: u32, child_relid: u32 }
    FdwRoutine T_FdwRoutine {}
    IndexOptInfo T_IndexOptInfo {
        relam: Oid,
        indpred: List<'a>,
        indextlist: List<'a, pg_sys::TargetEntry>,
    }
    Path T_Path { pathkeys: List<'a, pg_sys::PathKey>, param_info: Option<Node<'a>> }
    PathKey T_PathKey { pk_opfamily: Oid }
    PlanInvalItem T_PlanInvalItem { hashValue: u32 }
    PlannerGlobal T_PlannerGlobal { invalItems: List<'a, pg_sys::PlanInvalItem> }
    PlannerInfo T_PlannerInfo {
        glob: Node<'a, pg_sys::PlannerGlobal>,
        parse: Node<'a, pg_sys::Query>,
        parent_root: Option<Node<'a, pg_sys::PlannerInfo>>,
        init_plans: List<'a>,
        append_rel_list: List<'a, pg_sys::AppendRelInfo>,
        query_pathkeys: List<'a, pg_sys::PathKey>,
        processed_tlist: List<'a, pg_sys::TargetEntry>,
        hasHavingQual: bool,
    }
    RelOptInfo T_RelOptInfo {
        reloptkind: pg_sys::RelOptKind::Type,
        relid: u32,
        rtekind: pg_sys::RTEKind::Type,
        pathlist: List<'a, pg_sys::Path>,
        indexlist: List<'a, pg_sys::IndexOptInfo>,
        baserestrictinfo: List<'a, pg_sys::RestrictInfo>,
    }
    RestrictInfo T_RestrictInfo { clause: Node<'a> }
    SupportRequestSimplify T_SupportRequestSimplify {
        root: Option<Node<'a, pg_sys::PlannerInfo>>,
        fcall: Node<'a, pg_sys::FuncExpr>,
    }
}
