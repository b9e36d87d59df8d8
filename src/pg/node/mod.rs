//! Handles to the nodes of a query that PostgreSQL is planning.
//!
//! A hook or support function turns its raw pointers into handles once, in an `unsafe` block. All
//! other handles are reached or built from those and share their lifetime, so no handle outlives
//! the planner's memory.
//!
//! PostgreSQL changes nodes during many of our calls into it, even calls that seem only to read.
//! A handle therefore lends out no reference. Each accessor copies one field through a shared
//! reference that ends at once.
//!
//! `fields`, `inspect` and `stored` read nodes, and `build` makes expressions that belong to no query yet.
//! Only the `unsafe` functions in `change` and `paths` alter what the planner works on.

mod build;
mod change;
mod comparison;
mod fields;
mod inspect;
mod paths;
mod stored;

use std::marker::PhantomData;
use std::ptr::{self, NonNull};

use pgrx::pg_sys::{self, NodeTag};

pub use self::build::Builder;
pub use self::comparison::Comparison;
pub use self::stored::StoredTree;

/// A node of type `T`, or of any type by default. It is valid for the lifetime `'a`.
pub struct Node<'a, T = pg_sys::Node> {
    pointer: NonNull<T>,
    planning: PhantomData<&'a T>,
}

/// The planner's state for one query level, which PostgreSQL's source calls `root`.
pub type Root<'a> = Node<'a, pg_sys::PlannerInfo>;

/// A relation that the planner makes paths for.
pub type Rel<'a> = Node<'a, pg_sys::RelOptInfo>;

/// One way to produce a relation's rows.
pub type Path<'a> = Node<'a, pg_sys::Path>;

/// One column of a sort order. Equal pathkeys are the same node.
pub type PathKey<'a> = Node<'a, pg_sys::PathKey>;

/// A type of node that can be recognised by its tag.
///
/// # Safety
///
/// Every node that has the tag `TAG` must be a `Self`.
pub unsafe trait Tagged {
    const TAG: NodeTag;
}

impl<T> Clone for Node<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Node<'_, T> {}

/// Whether two handles are to the same node. [`Node::equals`] compares contents.
impl<T> PartialEq for Node<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        self.pointer == other.pointer
    }
}

impl<'a, T> Node<'a, T> {
    /// A handle to a node, or `None` for a null pointer.
    ///
    /// # Safety
    ///
    /// The pointer must be null, or point to a well-formed node of type `T`. That node, the nodes
    /// that it points to, and the current memory context must all last for `'a`.
    pub unsafe fn from_nullable<P>(pointer: *mut P) -> Option<Self> {
        NonNull::new(pointer.cast()).map(|pointer| Self { pointer, planning: PhantomData })
    }

    /// A handle to a node that PostgreSQL always supplies.
    ///
    /// # Safety
    ///
    /// As for [`Node::from_nullable`].
    pub unsafe fn from_raw<P>(pointer: *mut P) -> Self {
        // SAFETY: the caller makes the same promise.
        unsafe { Self::from_nullable(pointer) }.expect("the node is not null")
    }

    /// The pointer to hand to PostgreSQL.
    pub fn as_ptr<P>(self) -> *mut P {
        self.pointer.as_ptr().cast()
    }

    /// Makes new nodes that live as long as this one.
    pub fn builder(self) -> Builder<'a> {
        Builder(PhantomData)
    }

    /// The node's fields. The reference must not be held across a call into PostgreSQL.
    fn read(&self) -> &T {
        // SAFETY: the node is valid for `'a`, and only calls into PostgreSQL or `change` alter it.
        unsafe { self.pointer.as_ref() }
    }
}

impl<'a, T: Tagged> Node<'a, T> {
    /// The same node, as one of any type.
    pub fn untyped(self) -> Node<'a> {
        Node { pointer: self.pointer.cast(), planning: PhantomData }
    }
}

impl<'a> Node<'a> {
    /// The same node as a `T`, if it is one.
    pub fn cast<T: Tagged>(self) -> Option<Node<'a, T>> {
        if self.read().type_ != T::TAG {
            return None;
        }
        Some(Node { pointer: self.pointer.cast(), planning: PhantomData })
    }
}

/// An iterator over one of PostgreSQL's lists of nodes.
pub struct List<'a, T = pg_sys::Node> {
    /// Null is the empty list.
    pointer: *mut pg_sys::List,
    position: usize,
    planning: PhantomData<&'a T>,
}

impl<T> Clone for List<'_, T> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<T> List<'_, T> {
    /// # Safety
    ///
    /// The pointer must be null, or a list whose elements meet the terms of [`Node::from_raw`].
    unsafe fn from_raw(pointer: *mut pg_sys::List) -> Self {
        Self { pointer, position: 0, planning: PhantomData }
    }

    /// Whether no element is left.
    pub fn is_empty(&self) -> bool {
        self.remaining() == 0
    }

    fn remaining(&self) -> usize {
        // SAFETY: the pointer is null or a live list.
        let length = unsafe { self.pointer.as_ref() }.map_or(0, |list| list.length as usize);
        length.saturating_sub(self.position)
    }
}

impl<'a, T> Iterator for List<'a, T> {
    type Item = Node<'a, T>;

    fn next(&mut self) -> Option<Self::Item> {
        self.nth(0)
    }

    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        self.position = self.position.saturating_add(skipped);
        if self.is_empty() {
            return None;
        }
        // SAFETY: the position is within the list. The cells are found anew for each element,
        // because appending to a list can move them.
        let node =
            unsafe { Node::from_raw((*(*self.pointer).elements.add(self.position)).ptr_value) };
        self.position += 1;
        Some(node)
    }
}

/// A new list in the current memory context.
fn new_list<'a, T: 'a>(nodes: impl IntoIterator<Item = Node<'a, T>>) -> *mut pg_sys::List {
    let mut list = ptr::null_mut();
    for node in nodes {
        // SAFETY: the list is null or our own list of pointers.
        list = unsafe { pg_sys::lappend(list, node.as_ptr()) };
    }
    list
}

/// A new list of OIDs in the current memory context.
fn new_oid_list(oids: impl IntoIterator<Item = pg_sys::Oid>) -> *mut pg_sys::List {
    let mut list = ptr::null_mut();
    for oid in oids {
        // SAFETY: the list is null or our own list of OIDs.
        list = unsafe { pg_sys::lappend_oid(list, oid) };
    }
    list
}
