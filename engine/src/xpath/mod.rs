//! The expression language: from a subscription's text to a checked syntax tree.

mod ast;

pub(crate) use ast::*;
