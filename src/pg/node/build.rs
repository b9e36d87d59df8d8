//! Making new expressions. They belong to no query until a function in `change` puts them there.
//!
//! Simplifying an expression can evaluate it, so the safe functions here check the types of their
//! operands. A new node shares its operands with the tree that they came from. If an operand is
//! used twice, [`Node::simplified`] makes the copy that can go into a query.

use std::ffi::CStr;
use std::marker::PhantomData;

use pgrx::pg_sys::{self, BOOLOID, Datum, INT8OID, InvalidOid, Oid};

use super::{Comparison, Node, Rel, Tagged, new_list, new_oid_list};
use crate::pg::catalog;
use crate::pg::timestamp::Timestamp;

/// Makes nodes in the current memory context, which lasts for `'a`. See [`Node::builder`].
#[derive(Clone, Copy)]
pub struct Builder<'a>(pub(super) PhantomData<&'a ()>);

impl<'a> Builder<'a> {
    /// A constant of a type that is passed by value.
    ///
    /// # Safety
    ///
    /// Every function that receives the constant must be able to take `value` as this type.
    pub unsafe fn constant(self, type_oid: Oid, value: impl Into<Datum>) -> Node<'a> {
        // SAFETY: the datum is the whole value.
        unsafe {
            let (length, value) = (pg_sys::get_typlen(type_oid).into(), value.into());
            Node::from_raw(pg_sys::makeConst(type_oid, -1, InvalidOid, length, value, false, true))
        }
    }

    /// A `bigint` constant.
    pub fn bigint(self, value: i64) -> Node<'a> {
        // SAFETY: any 64 bits are a bigint.
        unsafe { self.constant(INT8OID, value) }
    }

    /// A `boolean` constant.
    pub fn boolean(self, value: bool) -> Node<'a> {
        // SAFETY: the datum is 0 or 1.
        unsafe { self.constant(BOOLOID, value) }
    }

    /// A `boolean` constant that is null.
    pub fn null_boolean(self) -> Node<'a> {
        // SAFETY: the function only fills in a new node.
        unsafe { Node::from_raw(pg_sys::makeBoolConst(false, true)) }
    }

    /// A `timestamptz` constant.
    pub fn timestamp(self, value: Timestamp) -> Node<'a> {
        // SAFETY: this is how PostgreSQL stores that value.
        unsafe { self.constant(pg_sys::TIMESTAMPTZOID, value.0) }
    }

    /// The column of `rel` with this number, which has the same type as the column `like`.
    pub fn column(self, rel: Rel<'a>, number: i16, like: Node<'a, pg_sys::Var>) -> Node<'a> {
        let pg_sys::Var { vartype, vartypmod, varcollid, .. } = *like.read();
        // SAFETY: the function only fills in a new node.
        unsafe {
            Node::from_raw(pg_sys::makeVar(
                rel.relid() as _,
                number,
                vartype,
                vartypmod,
                varcollid,
                0,
            ))
        }
    }

    /// A call of the function that takes exactly these arguments, if the schema has one.
    pub fn call(self, schema: &CStr, name: &CStr, arguments: &[Node<'a>]) -> Option<Node<'a>> {
        let types: Vec<Oid> = arguments.iter().map(|argument| argument.base_type()).collect();
        let function = catalog::find_function(schema, name, &types)?;
        // SAFETY: the function was found by the types of these arguments.
        unsafe {
            Some(Node::from_raw(pg_sys::makeFuncExpr(
                function,
                pg_sys::get_func_rettype(function),
                new_list(arguments.iter().copied()),
                InvalidOid,
                InvalidOid,
                pg_sys::CoercionForm::COERCE_EXPLICIT_CALL,
            )))
        }
    }

    /// The same call as `call`, on other arguments of the same types.
    pub fn call_like(self, call: Node<'a, pg_sys::FuncExpr>, arguments: &[Node<'a>]) -> Node<'a> {
        let new_types = arguments.iter().map(|argument| argument.base_type());
        assert!(call.args().map(Node::base_type).eq(new_types));
        let (call, arguments) = (self.copy(call), new_list(arguments.iter().copied()));
        // SAFETY: the node is our own copy, and the types of its arguments stay the same.
        unsafe { (*call.pointer.as_ptr()).args = arguments };
        call.untyped()
    }

    /// The expression as a `bigint`, if its type has an implicit cast to that.
    pub fn to_bigint(self, value: Node<'a>) -> Option<Node<'a>> {
        // SAFETY: the parser's state is optional, and the result is null or an expression.
        unsafe {
            Node::from_nullable(pg_sys::coerce_to_target_type(
                std::ptr::null_mut(),
                self.copy(value).as_ptr(),
                pg_sys::exprType(value.as_ptr()),
                INT8OID,
                -1,
                pg_sys::CoercionContext::COERCION_IMPLICIT,
                pg_sys::CoercionForm::COERCE_IMPLICIT_CAST,
                -1,
            ))
        }
    }

    /// A comparison of two `bigint`s.
    pub fn compare(self, left: Node<'a>, comparison: Comparison, right: Node<'a>) -> Node<'a> {
        assert!(left.base_type() == INT8OID && right.base_type() == INT8OID);
        self.compare_integers(left, comparison, right)
    }

    /// A comparison of two integers, which may differ in width.
    pub fn compare_integers(
        self,
        left: Node<'a>,
        comparison: Comparison,
        right: Node<'a>,
    ) -> Node<'a> {
        // SAFETY: the operator was found by the types of these operands.
        unsafe {
            Node::from_raw(pg_sys::make_opclause(
                comparison.integer_operator(left.base_type(), right.base_type()),
                BOOLOID,
                false,
                left.as_ptr(),
                right.as_ptr(),
                InvalidOid,
                InvalidOid,
            ))
        }
    }

    /// `ARRAY[…]` of one or more `bigint`s.
    pub fn bigint_array(self, elements: Vec<Node<'a>>) -> Node<'a> {
        assert!(elements.iter().all(|element| element.base_type() == INT8OID));
        let array = pg_sys::ArrayExpr {
            array_typeid: pg_sys::INT8ARRAYOID,
            element_typeid: INT8OID,
            elements: new_list(elements),
            location: -1,
            ..Default::default()
        };
        // SAFETY: the elements have the type that the node states.
        unsafe { self.allocate(array).untyped() }
    }

    /// `value = ANY (array)`, for an integer of any width and a `bigint[]`.
    pub fn equals_any(self, value: Node<'a>, array: Node<'a>) -> Node<'a> {
        assert!(array.base_type() == pg_sys::INT8ARRAYOID);
        let operator = Comparison::Equal.integer_operator(value.base_type(), INT8OID);
        // SAFETY: the operator was found by the types of the value and of the array's elements.
        unsafe {
            let test = pg_sys::ScalarArrayOpExpr {
                opno: operator,
                opfuncid: pg_sys::get_opcode(operator),
                useOr: true,
                args: new_list([value, array]),
                location: -1,
                ..Default::default()
            };
            self.allocate(test).untyped()
        }
    }

    /// An inequality of two rows, which have the first `kept` columns of `rows` and then a `bigint`.
    /// `None` if the operator family of a kept column lacks the inequality.
    pub fn compare_rows(
        self,
        rows: Node<'a, pg_sys::RowCompareExpr>,
        kept: usize,
        inequality: Comparison,
        [left, right]: [Node<'a>; 2],
    ) -> Option<Node<'a>> {
        assert!(left.base_type() == INT8OID && right.base_type() == INT8OID);
        let mut operators = Vec::new();
        for (operator, family) in rows.opnos().into_iter().zip(rows.opfamilies()).take(kept) {
            operators.push(inequality.operator_like(operator, family)?);
        }
        let with_last =
            |oids: Vec<Oid>, last| new_oid_list(oids.into_iter().take(kept).chain([last]));
        let comparison = pg_sys::RowCompareExpr {
            #[cfg(not(feature = "pg18"))]
            rctype: inequality as _,
            #[cfg(feature = "pg18")]
            cmptype: inequality as _,
            opnos: with_last(operators, inequality.bigint_operator()),
            opfamilies: with_last(rows.opfamilies(), pg_sys::INTEGER_BTREE_FAM_OID),
            inputcollids: with_last(rows.inputcollids(), InvalidOid),
            largs: new_list(rows.largs().take(kept).chain([left])),
            rargs: new_list(rows.rargs().take(kept).chain([right])),
            ..Default::default()
        };
        // SAFETY: each column has an operator for its two types, with its family and collation.
        Some(unsafe { self.allocate(comparison).untyped() })
    }

    /// `GREATEST` or `LEAST` of two `bigint`s. Both ignore an operand that is null.
    pub fn min_max(self, operation: pg_sys::MinMaxOp::Type, values: [Node<'a>; 2]) -> Node<'a> {
        assert!(values.iter().all(|value| value.base_type() == INT8OID));
        let expression = pg_sys::MinMaxExpr {
            minmaxtype: INT8OID,
            op: operation,
            args: new_list(values),
            location: -1,
            ..Default::default()
        };
        // SAFETY: the operands have the type that the node states.
        unsafe { self.allocate(expression).untyped() }
    }

    /// `IS NULL` or `IS NOT NULL` of a value that is not a row.
    pub fn null_test(self, value: Node<'a>, nulltesttype: pg_sys::NullTestType::Type) -> Node<'a> {
        let test = pg_sys::NullTest {
            arg: self.copy(value).as_ptr(),
            nulltesttype,
            location: -1,
            ..Default::default()
        };
        // SAFETY: the test takes a value of any type.
        unsafe { self.allocate(test).untyped() }
    }

    /// `IS TRUE` or a similar test of a condition.
    pub fn test(self, condition: Node<'a>, booltesttype: pg_sys::BoolTestType::Type) -> Node<'a> {
        let test = pg_sys::BooleanTest {
            arg: condition.as_ptr(),
            booltesttype,
            location: -1,
            ..Default::default()
        };
        // SAFETY: the test reads its operand only as a plain value.
        unsafe { self.allocate(test).untyped() }
    }

    /// The negation of a condition.
    pub fn not(self, condition: Node<'a>) -> Node<'a> {
        // SAFETY: the function only fills in a new node.
        unsafe { Node::from_raw(pg_sys::make_notclause(condition.as_ptr())) }
    }

    /// The `AND` of some conditions. Nested `AND`s are merged by [`Node::simplified`].
    pub fn and(self, conditions: impl IntoIterator<Item = Node<'a>>) -> Node<'a> {
        // SAFETY: the function takes a list of any length.
        unsafe { Node::from_raw(pg_sys::make_ands_explicit(new_list(conditions))) }
    }

    /// The `OR` of some conditions. Nested `OR`s are merged by [`Node::simplified`].
    pub fn or(self, conditions: impl IntoIterator<Item = Node<'a>>) -> Node<'a> {
        // SAFETY: the function only fills in a new node.
        unsafe { Node::from_raw(pg_sys::make_orclause(new_list(conditions))) }
    }

    /// `min` or `max` of a `bigint`, with the same `FILTER` as the aggregate `like`.
    pub fn bigint_min_max(
        self,
        operation: pg_sys::MinMaxOp::Type,
        value: Node<'a>,
        like: Node<'a, pg_sys::Aggref>,
    ) -> Node<'a> {
        assert!(value.base_type() == INT8OID);
        let is_max = operation == pg_sys::MinMaxOp::IS_GREATEST;
        let like = *self.copy(like).read();
        // SAFETY: both aggregates take one bigint, keep one as their state, and return one.
        unsafe {
            let aggregate = pg_sys::Aggref {
                aggfnoid: if is_max { pg_sys::F_MAX_INT8 } else { pg_sys::F_MIN_INT8 }.into(),
                aggtype: INT8OID,
                aggtranstype: INT8OID,
                aggargtypes: new_oid_list([INT8OID]),
                args: new_list([self.target_entry(value, 1, false)]),
                aggorder: std::ptr::null_mut(),
                aggdistinct: std::ptr::null_mut(),
                ..like
            };
            self.allocate(aggregate).untyped()
        }
    }

    /// An output column at a position that counts from 1. A `junk` column is not sent to the client.
    pub(super) fn target_entry(
        self,
        value: Node<'a>,
        position: i16,
        junk: bool,
    ) -> Node<'a, pg_sys::TargetEntry> {
        let (value, name) = (self.copy(value).as_ptr(), std::ptr::null_mut());
        // SAFETY: the name is optional.
        unsafe { Node::from_raw(pg_sys::makeTargetEntry(value, position, name, junk)) }
    }

    /// A copy of a whole tree.
    pub(super) fn copy<T>(self, node: Node<'a, T>) -> Node<'a, T> {
        // SAFETY: the function raises an error for a node that it cannot copy.
        unsafe { Node::from_raw(pg_sys::copyObjectImpl(node.as_ptr())) }
    }

    /// Moves a node into the current memory context, and gives it its tag.
    ///
    /// # Safety
    ///
    /// The node's other fields must be well-formed, and point to nodes that last for `'a`.
    pub(super) unsafe fn allocate<T: Tagged>(self, fields: T) -> Node<'a, T> {
        // SAFETY: palloc's memory is aligned for any node, and every node starts with its tag.
        unsafe {
            let node = pg_sys::palloc(size_of::<T>()).cast::<T>();
            node.write(fields);
            node.cast::<pg_sys::NodeTag>().write(T::TAG);
            Node::from_raw(node)
        }
    }
}
