//! The index of twigs that test values. Each is filed under a *trigger*, the rarest test that it needs, and is not
//! looked at unless a message passes that test.
//!
//! `/quote[symbol = 'TEA'][price > 100]` is filed under `/quote/symbol = 'TEA'`. What is left of it, `../price > 100`,
//! is its *residual test*.
//!
//! | Building | |
//! |---|---|
//! | `survey` | Counts the tests of all twigs, and picks the triggers of each |
//! | `postings` | Adds each trigger's path to the trie of `paths`, and has `residual` write the rest |
//! | `pack` | Lays the postings out in `tables`: as `checks`, or in `lists` that `keys` and the dictionaries find |
//!
//! | Running | |
//! |---|---|
//! | `walk` | Gives each element its state in the automaton of `states`, whose `reading` says what to do with its value |
//! | `computed` | Has the evaluator work out the values that are computed at a node, which are then read like its own |
//! | `reader` | Looks the value up and tries its checks, or takes the outcome from the `value_cache` |
//! | `sift` | Drops the postings whose path or facts are missing |
//! | `verify` | Runs the residual tests of the others, within a `budget` |

mod affixes;
mod boxes;
mod budget;
mod checks;
mod children;
mod computed;
mod describe;
pub(crate) mod keys;
mod lists;
mod marks;
mod needles;
mod pack;
mod paths;
mod postings;
mod probes;
mod reader;
mod reading;
mod residual;
mod search;
mod sift;
mod states;
mod substrings;
mod survey;
mod tables;
mod value_cache;
mod verify;
mod walk;
mod woken;

pub(crate) use describe::{Link, Trigger};
pub(super) use pack::build;
pub(super) use search::{TriggerScratch, TriggerSearch};
pub(crate) use tables::Triggers;
