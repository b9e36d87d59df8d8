//! The comparisons of a B-tree operator family, and the operators that make them.

use pgrx::pg_sys::{self, InvalidOid, Oid};

/// The five comparisons of a B-tree, numbered as its strategies are.
#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Less = 1,
    LessOrEqual = 2,
    Equal = 3,
    GreaterOrEqual = 4,
    Greater = 5,
}

impl Comparison {
    /// The comparison that `operator` makes, if it belongs to the B-tree operator family.
    pub fn of(operator: Oid, family: Oid) -> Option<Self> {
        // SAFETY: a catalog lookup, inside a transaction.
        let strategy = unsafe { pg_sys::get_op_opfamily_strategy(operator, family) };
        [Self::Less, Self::LessOrEqual, Self::Equal, Self::GreaterOrEqual, Self::Greater]
            .into_iter()
            .find(|&comparison| comparison as i32 == strategy)
    }

    /// The comparison that gives the same result with its operands swapped.
    pub fn commuted(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Equal => Self::Equal,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Greater => Self::Less,
        }
    }

    /// The comparison that also accepts equal operands.
    pub fn or_equal(self) -> Self {
        match self {
            Self::Less => Self::LessOrEqual,
            Self::Greater => Self::GreaterOrEqual,
            other => other,
        }
    }

    /// Whether the comparison is true when its left operand is the lesser.
    pub fn accepts_less(self) -> bool {
        matches!(self, Self::Less | Self::LessOrEqual)
    }

    /// The operator of `family` that makes this comparison between the same types as `operator`.
    pub(super) fn operator_like(self, operator: Oid, family: Oid) -> Option<Oid> {
        let (mut left, mut right) = (InvalidOid, InvalidOid);
        // SAFETY: catalog lookups, inside a transaction.
        let found = unsafe {
            pg_sys::op_input_types(operator, &mut left, &mut right);
            pg_sys::get_opfamily_member(family, left, right, self as i16)
        };
        (found != InvalidOid).then_some(found)
    }

    /// The built-in operator for two of the types `smallint`, `integer` and `bigint`.
    pub(super) fn integer_operator(self, left: Oid, right: Oid) -> Oid {
        let family = pg_sys::INTEGER_BTREE_FAM_OID;
        // SAFETY: a catalog lookup, inside a transaction.
        let found = unsafe { pg_sys::get_opfamily_member(family, left, right, self as i16) };
        assert!(found != InvalidOid, "both operands are integers");
        found
    }

    /// The built-in operator for two `bigint`s.
    pub(super) fn bigint_operator(self) -> Oid {
        Oid::from(match self {
            Self::Equal => 410,
            Self::Less => 412,
            Self::Greater => 413,
            Self::LessOrEqual => 414,
            Self::GreaterOrEqual => 415,
        })
    }
}
