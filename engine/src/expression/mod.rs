//! The expression language: from a subscription's text to a checked syntax tree.

mod advice;
mod approximate;
mod arguments;
mod ast;
mod atomic;
mod binding;
mod check;
mod choice;
mod copy;
mod cursor;
pub(crate) mod decimal;
mod error;
pub(crate) mod eval;
mod fold;
mod functions;
mod interval;
mod items;
mod limits;
mod list;
mod map;
mod namespaces;
pub(crate) mod number;
mod operators;
mod parser;
mod path;
mod primary;
mod simplify;
#[cfg(test)]
mod tests;
pub(crate) mod text;
mod translate;
mod tree;
mod types;

pub(crate) use crate::support::characters::is_space;
pub(crate) use approximate::{Approximation, Label, Price, TermKind, name_bit};
pub(crate) use ast::*;
pub(crate) use atomic::{Atomic, LONGEST_WRITTEN as LONGEST_ATOMIC, TextOrder, Typed};
pub(crate) use choice::{Choice, Constant};
pub(crate) use copy::{Copier, Open};
pub(crate) use cursor::comment_length;
pub(crate) use error::shown;
pub use error::{SubscriptionError, SubscriptionErrorKind};
pub(crate) use functions::Function;
pub(crate) use interval::Interval;
pub(crate) use limits::{Limits, with_stack_for};
pub(crate) use map::Field;
pub use namespaces::Namespaces;
pub(crate) use parser::Parser;
pub(crate) use translate::{Clause, Language, push_literal};
pub(crate) use tree::{Expression, Shapes};
pub(crate) use types::{Kinds, Type};

/// The words that `normalize-space()` joins with single spaces.
pub(crate) fn normalize_space(text: &str) -> impl Iterator<Item = &str> {
    text.split(is_space).filter(|word| !word.is_empty())
}
