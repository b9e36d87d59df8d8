//! The part of adoption that reads PostgreSQL's trees. The rest is SQL, in `sql/install/75-adoption`.

pub mod key_flow;
