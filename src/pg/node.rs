//! Reading and building the planner's trees.

use std::ffi::CStr;
use std::ptr::{self, NonNull};

use pgrx::pg_sys::{self, Datum, InvalidOid, List, NodeTag, Oid, PlannerInfo};

use crate::pg::catalog::internal_function;

/// A node of the query that is being planned. It lives as long as the planning does.
#[derive(Clone, Copy)]
pub struct Node(NonNull<pg_sys::Node>);

/// A kind of node.
pub trait Tagged {
    const TAG: NodeTag;
}

macro_rules! tagged {
    ($($kind:ident $tag:ident),*) => {
        $(impl Tagged for pg_sys::$kind { const TAG: NodeTag = NodeTag::$tag; })*
    };
}

tagged!(
    AppendRelInfo T_AppendRelInfo, ArrayExpr T_ArrayExpr, BoolExpr T_BoolExpr,
    CoerceViaIO T_CoerceViaIO, Const T_Const, FromExpr T_FromExpr, FuncExpr T_FuncExpr,
    JoinExpr T_JoinExpr, OpExpr T_OpExpr, Param T_Param, PlaceHolderVar T_PlaceHolderVar,
    Query T_Query, RangeTblEntry T_RangeTblEntry, RelabelType T_RelabelType,
    RestrictInfo T_RestrictInfo, RowCompareExpr T_RowCompareExpr,
    SQLValueFunction T_SQLValueFunction, ScalarArrayOpExpr T_ScalarArrayOpExpr,
    SortGroupClause T_SortGroupClause, SubLink T_SubLink,
    SupportRequestSimplify T_SupportRequestSimplify, TargetEntry T_TargetEntry, Var T_Var
);

/// The built-in comparisons of two `bigint`s, by their fixed OIDs.
#[derive(Clone, Copy)]
pub enum Operator {
    Equal = 410,
    Less = 412,
    Greater = 413,
    LessOrEqual = 414,
    GreaterOrEqual = 415,
}

impl Operator {
    pub fn oid(self) -> Oid {
        (self as u32).into()
    }
}

/// The nodes of a list from the planner's trees.
pub fn items(list: *mut List) -> impl Iterator<Item = Node> + Clone {
    // SAFETY: callers pass null, which is the empty list, or a list of nodes that they do not change.
    let cells = unsafe {
        list.as_ref()
            .map_or(&[][..], |it| std::slice::from_raw_parts(it.elements, it.length as usize))
    };
    // SAFETY: as above.
    cells.iter().filter_map(|cell| Node::from_nullable(unsafe { cell.ptr_value }))
}

/// A new list.
pub fn list(nodes: impl IntoIterator<Item = Node>) -> *mut List {
    // SAFETY: each step appends a node to a list of nodes.
    nodes
        .into_iter()
        .fold(ptr::null_mut(), |list, node| unsafe { pg_sys::lappend(list, node.raw()) })
}

impl Node {
    /// Only for null, or a pointer from the planner's trees.
    pub fn from_nullable<T>(node: *mut T) -> Option<Self> {
        NonNull::new(node.cast()).map(Self)
    }

    /// For what PostgreSQL has just built.
    pub fn from_raw<T>(node: *mut T) -> Self {
        Self::from_nullable(node).expect("PostgreSQL makes a node or raises an error")
    }

    /// A new node with all fields zero.
    pub fn blank<T: Tagged>() -> &'static mut T {
        // SAFETY: zeros are a valid node of any kind, which starts with its tag.
        unsafe {
            let node = pg_sys::palloc0(size_of::<T>());
            node.cast::<NodeTag>().write(T::TAG);
            &mut *node.cast()
        }
    }

    pub fn raw<T>(self) -> *mut T {
        self.0.as_ptr().cast()
    }

    /// The node, if it is of this kind. The reference is not to be kept beyond the planning.
    pub fn get<T: Tagged>(self) -> Option<&'static mut T> {
        // SAFETY: the tag gives the node's type, and only the main thread uses the trees.
        unsafe { (self.0.as_ref().type_ == T::TAG).then(|| &mut *self.raw()) }
    }

    /// The column that this is, perhaps relabelled from a domain or the type `snowflake`.
    pub fn column(self) -> Option<&'static mut pg_sys::Var> {
        match self.get::<pg_sys::RelabelType>() {
            Some(label) => Self::from_nullable(label.arg)?.column(),
            None => self.get::<pg_sys::Var>().filter(|var| var.varlevelsup == 0),
        }
    }

    pub fn copy(self) -> Self {
        // SAFETY: any node can be copied.
        Self::from_raw(unsafe { pg_sys::copyObjectImpl(self.raw()) })
    }

    pub fn equals(self, other: Self) -> bool {
        // SAFETY: any two nodes can be compared.
        unsafe { pg_sys::equal(self.raw(), other.raw()) }
    }

    /// Whether evaluating this expression twice, or not for each row, gives the same.
    pub fn is_repeatable(self) -> bool {
        // SAFETY: both only walk the expression.
        unsafe {
            !pg_sys::contain_volatile_functions(self.raw())
                && !pg_sys::expression_returns_set(self.raw())
        }
    }

    /// The expression with its constants folded.
    pub fn simplified(self, root: Option<&PlannerInfo>) -> Self {
        let root = root.map_or(ptr::null(), ptr::from_ref).cast_mut();
        // SAFETY: the query may be null.
        Self::from_raw(unsafe { pg_sys::eval_const_expressions(root, self.raw()) })
    }

    /// A constant of a type that is passed by value.
    pub fn constant(kind: Oid, value: impl Into<Datum>) -> Self {
        // SAFETY: the datum is the whole value.
        unsafe {
            let length = pg_sys::get_typlen(kind).into();
            Self::from_raw(pg_sys::makeConst(
                kind,
                -1,
                InvalidOid,
                length,
                value.into(),
                false,
                true,
            ))
        }
    }

    /// A call of an internal function, on copies of expressions of the given types.
    pub fn call(name: &CStr, arguments: &[(Self, Oid)], result: Oid) -> Option<Self> {
        let types: Vec<Oid> = arguments.iter().map(|it| it.1).collect();
        let function = internal_function(name, &types)?;
        let arguments = list(arguments.iter().map(|it| it.0.copy()));
        let form = pg_sys::CoercionForm::COERCE_EXPLICIT_CALL;
        // SAFETY: the function takes these types, and no collation.
        Some(Self::from_raw(unsafe {
            pg_sys::makeFuncExpr(function, result, arguments, InvalidOid, InvalidOid, form)
        }))
    }

    /// Compares a copy of this `bigint` with another.
    pub fn compare(self, operator: Operator, other: Self) -> Self {
        let (left, right) = (self.copy().raw(), other.raw());
        // SAFETY: the operator takes two bigints.
        Self::from_raw(unsafe {
            pg_sys::make_opclause(
                operator.oid(),
                pg_sys::BOOLOID,
                false,
                left,
                right,
                InvalidOid,
                InvalidOid,
            )
        })
    }

    /// The conjunction of some conditions.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        // SAFETY: it takes a list of boolean expressions.
        Self::from_raw(unsafe { pg_sys::make_ands_explicit(list(conditions)) })
    }

    /// The disjunction of some conditions, to be [`Node::simplified`].
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        // SAFETY: it takes a list of boolean expressions.
        Self::from_raw(unsafe { pg_sys::make_orclause(list(conditions)) })
    }

    /// The conditions that this one is the conjunction of.
    pub fn conjuncts(self) -> Vec<Self> {
        match self.get::<pg_sys::BoolExpr>() {
            Some(and) if and.boolop == pg_sys::BoolExprType::AND_EXPR => items(and.args).collect(),
            _ => vec![self],
        }
    }
}
