//! Whatever the index, the caches and the history, the answers are the evaluator's.
//!
//! The seeded property tests and the fuzz targets share the generator and the pair.

mod approximate;
mod computed;
mod extended;
mod generate;
mod pair;
mod sequences;
#[cfg(test)]
mod tests;
mod typed;

pub(crate) use generate::{Generator, Style};
pub(crate) use pair::Pair;
