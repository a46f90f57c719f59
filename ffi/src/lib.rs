//! The C library. `include/xsieve.h` is made from this crate, doc comments included: see `tests/header.rs`.
//!
//! Every `unsafe` function here has the same duty, which the header states: a pointer is null, or
//! points to what its type and its length argument say.

#![allow(non_camel_case_types, reason = "the types go by their C names")]

// The header lists the functions in this order.
mod arguments;
mod engine;
mod options;
mod saved;
mod subscriptions;

mod locations;
mod matcher;

mod batch;
mod buffer;
mod changes;
mod counters;
mod entries;
mod error;
mod explain;
mod file_errors;
mod files;
mod properties;
mod recipients;
mod records;
mod results;
mod stream;
mod summary;
