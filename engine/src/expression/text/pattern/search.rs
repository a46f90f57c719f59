//! Runs a pattern as its backtracking program, or else as a lazy DFA.
//!
//! The DFA is stepped from here, and not by the regex crate, so that each new state is charged to the work budget.
//!
//! Compiling and new states serve later messages too, and may take more than one run is granted. So they are paid from
//! the thread's *savings* first, to which each run adds a little. An ordinary pattern thus needs nothing of the
//! allowance that costly subscriptions compete for.

use hashbrown::{Equivalent, HashMap};
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::pikevm::{self, PikeVM};
use regex_automata::nfa::thompson::{Compiler, Config, WhichCaptures};
use regex_automata::{Anchored, Input};
use regex_syntax::hir::translate::TranslatorBuilder;

use super::dialect::{Detail, Rewritten};
use super::program::{Program, Scratch};
use super::{Flags, Pattern};
use crate::tuning::{Mechanism, Threshold};

/// One thread keeps this many bytes of compiled patterns. When there are more, all are dropped.
pub(super) const KEPT_BYTES: usize = 16 << 20;
/// What the states of one DFA may take, besides twice its pattern's size.
const STATE_BYTES: usize = 1 << 20;
/// The compiler recurses on a pattern's nesting.
const STACK_BYTES: usize = 48 << 10;
const STACK_PER_LEVEL: usize = 8 << 10;
/// The work of building a state, apart from the pattern's places.
const STATE_WORK: usize = 32;

/// The steps for each byte that a program may take if the DFA would stop, and leave the text to a far slower search.
const PATIENT_STEPS: usize = 8;

/// The most steps that are saved, which take some 40 ms, and what each run adds.
const MOST_SAVED: u64 = 8 << 20;
const SAVED_PER_RUN: u64 = 4096;
/// One run may take the savings up to this part of the engine's work budget.
const LENT_PART: u64 = 64;

/// One thread's compiled patterns.
#[derive(Default)]
pub(crate) struct Searcher {
    compiled: HashMap<Key<Box<[u8]>>, Box<Compiled>>,
    bytes: usize,
    scratch: Scratch,
    /// How far the savings are below their most.
    deficit: u64,
    /// What is left of those that the run at hand may spend.
    lent: u64,
}

pub(super) struct Compiled {
    dfa: DFA,
    states: Cache,
    /// The slower search for `\b` in text beyond ASCII, where a DFA cannot see the edges of words.
    slow: Option<Box<(PikeVM, pikevm::Cache)>>,
    /// The bytes that the searcher last counted for this pattern.
    bytes: usize,
}

#[derive(PartialEq, Eq, Hash)]
struct Key<S> {
    source: S,
    flags: Flags,
    detail: Detail,
}

impl Equivalent<Key<Box<[u8]>>> for Key<&[u8]> {
    fn equivalent(&self, other: &Key<Box<[u8]>>) -> bool {
        (self.source, self.flags, self.detail) == (&other.source, other.flags, other.detail)
    }
}

impl Searcher {
    /// To be called before a run's first search.
    pub(crate) fn start_run(&mut self, work_budget: u64) {
        let others = self.deficit.saturating_sub(self.lent + SAVED_PER_RUN);
        self.lent = (MOST_SAVED - others).min(work_budget / LENT_PART);
        self.deficit = others + self.lent;
    }

    /// Takes its work from `credit`, and gives no answer if that runs out.
    pub(crate) fn is_match(&mut self, pattern: &Pattern, text: &str, credit: &mut u64) -> Option<bool> {
        if let Some(list) = pattern.list().filter(|_| pattern.size.bytes == 0) {
            return list.is_match(text, credit);
        }
        spend(credit, 16 + pattern.source().len() / 16 + text.len() / 32)?;
        let detail = if text.is_ascii() && Mechanism::AsciiAutomata.is_on() { Detail::Ascii } else { Detail::Exact };
        let key = Key { source: pattern.source(), flags: pattern.flags, detail };
        let program = pattern.program();
        let stops_dfa = detail == Detail::Exact && program.as_ref().is_some_and(Program::looks_for_words);
        if let Some(program) = program
            && (stops_dfa || text.len() <= Threshold::LongestBacktracked.get() && !self.compiled.contains_key(&key))
            && Mechanism::Backtracking.is_used()
        {
            let (found, steps) = program.search(text, if stops_dfa { PATIENT_STEPS } else { 1 }, &mut self.scratch);
            spend(credit, steps)?;
            if found.is_some() {
                return found;
            }
        }
        let compiled = match self.compiled.get_mut(&key) {
            Some(compiled) => compiled,
            None => {
                let spared = if detail == Detail::Ascii { pattern.size.beyond_ascii } else { 0 };
                invest([&mut self.lent, credit], pattern.size.bytes - spared)?;
                if detail == Detail::Ascii {
                    Mechanism::AsciiAutomata.count();
                }
                let key = Key { source: pattern.source().into(), flags: pattern.flags, detail };
                self.compiled.entry(key).or_insert(Compiled::new(pattern, detail)?)
            }
        };
        let found = compiled.search(text, pattern.size.places, [&mut self.lent, credit]);
        let bytes = compiled.memory() + pattern.source().len();
        self.bytes = self.bytes + bytes - std::mem::replace(&mut compiled.bytes, bytes);
        if self.bytes > KEPT_BYTES {
            // This one stays however large it is, or it would be compiled again for each node.
            self.compiled.retain(|other, _| key.equivalent(other));
            self.bytes = bytes;
        }
        found
    }

    #[cfg(test)]
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

fn spend(credit: &mut u64, work: usize) -> Option<()> {
    *credit = credit.checked_sub(work as u64)?;
    Some(())
}

/// Pays for work that later runs gain from.
fn invest([lent, credit]: [&mut u64; 2], work: usize) -> Option<()> {
    let from_savings = (*lent).min(work as u64);
    spend(credit, work - from_savings as usize)?;
    *lent -= from_savings;
    Some(())
}

impl Compiled {
    #[cold]
    pub(super) fn new(pattern: &Pattern, detail: Detail) -> Option<Box<Self>> {
        let source = str::from_utf8(pattern.source()).ok()?;
        let levels = 3 * source.matches(['(', '*', '+', '?', '{']).count();
        let stack = STACK_BYTES + STACK_PER_LEVEL * levels.min(super::dialect::MAX_NESTING as usize);
        stacker::maybe_grow(stack, 2 * stack, || {
            let (flags, rewritten) = (pattern.flags, Rewritten::new(source, pattern.flags, detail).ok()?);
            let tree = TranslatorBuilder::new()
                .case_insensitive(flags.ignores_case)
                .multi_line(flags.is_multi_line)
                .dot_matches_new_line(flags.dot_takes_all)
                .build()
                .translate(&rewritten.text, &rewritten.parse().ok()?)
                .ok()?;
            let config = Config::new().which_captures(WhichCaptures::Implicit).nfa_size_limit(None);
            let nfa = Compiler::new().configure(config).build_from_hir(&tree).ok()?;
            let config = DFA::config()
                .cache_capacity(STATE_BYTES + 2 * nfa.memory_usage())
                .skip_cache_capacity_check(true)
                .unicode_word_boundary(true);
            let dfa = DFA::builder().configure(config).build_from_nfa(nfa).ok()?;
            Some(Box::new(Self { states: dfa.create_cache(), dfa, slow: None, bytes: 0 }))
        })
    }

    pub(super) fn memory(&self) -> usize {
        // Vectors have room for up to twice what they hold.
        let states = self.states.memory_usage() + self.slow.as_ref().map_or(0, |slow| slow.1.memory_usage());
        size_of::<Self>() + self.dfa.get_nfa().memory_usage() + 2 * states
    }

    pub(super) fn search(&mut self, text: &str, places: usize, [lent, credit]: [&mut u64; 2]) -> Option<bool> {
        let Self { dfa, states, .. } = self;
        let mut state = dfa.start_state_forward(states, &Input::new(text).anchored(Anchored::No)).ok()?;
        let mut bytes = text.bytes();
        while !state.is_tagged() {
            let Some(byte) = bytes.next() else {
                state = dfa.next_eoi_state(states, state).ok()?;
                break;
            };
            state = match dfa.next_state_untagged(states, state, byte) {
                next if next.is_unknown() => {
                    invest([lent, credit], STATE_WORK + places)?;
                    dfa.next_state(states, state, byte).ok()?
                }
                next => next,
            };
        }
        spend(credit, (text.len() - bytes.len()) / 2)?;
        if state.is_quit() { self.search_slowly(text, places, credit) } else { Some(state.is_match()) }
    }

    #[cold]
    fn search_slowly(&mut self, text: &str, places: usize, credit: &mut u64) -> Option<bool> {
        spend(credit, text.len().saturating_mul(8 + places))?;
        if self.slow.is_none() {
            let machine = PikeVM::new_from_nfa(self.dfa.get_nfa().clone()).ok()?;
            let threads = machine.create_cache();
            self.slow = Some(Box::new((machine, threads)));
        }
        let (machine, threads) = &mut **self.slow.as_mut()?;
        Some(machine.is_match(threads, text))
    }
}
