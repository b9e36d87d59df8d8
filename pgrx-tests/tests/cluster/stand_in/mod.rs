//! `sql/stand_in.sql`, on servers that do not load the library.
