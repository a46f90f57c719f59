//! Runs patterns, each as a lazy DFA that is stepped from here, so that every state that it builds is paid for.

use hashbrown::HashMap;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::pikevm::{self, PikeVM};
use regex_automata::nfa::thompson::{Compiler, Config, WhichCaptures};
use regex_automata::{Anchored, Input};
use regex_syntax::hir::translate::TranslatorBuilder;

use super::Pattern;
use super::dialect::{Detail, Rewritten};

/// What one thread keeps of compiled patterns. Past it, all are dropped.
pub(super) const KEPT_BYTES: usize = 16 << 20;
/// What the states of one DFA may take, besides twice its pattern's size.
const STATE_BYTES: usize = 1 << 20;
/// The compiler recurses on a pattern's nesting.
const STACK_BYTES: usize = 48 << 10;
const STACK_PER_LEVEL: usize = 8 << 10;
/// The work of building a state, apart from the pattern's places.
const STATE_WORK: usize = 32;

/// One thread's compiled patterns.
#[derive(Default)]
pub(crate) struct Searcher {
    /// For any text, and for ASCII.
    compiled: [HashMap<Pattern, Box<Compiled>>; 2],
    bytes: usize,
    /// Counts evaluations.
    round: u64,
}

pub(super) struct Compiled {
    dfa: DFA,
    states: Cache,
    /// For `\b` in text beyond ASCII, which a DFA cannot see.
    slow: Option<Box<(PikeVM, pikevm::Cache)>>,
    /// As the searcher last counted them.
    bytes: usize,
    paid_in: Option<u64>,
}

impl Searcher {
    /// Each evaluation pays for compiling its patterns, whether or not an earlier one has left them here.
    #[inline]
    pub(crate) fn start_round(&mut self) {
        self.round += 1;
    }

    /// Takes its work from `credit`, and gives no answer if that runs out.
    pub(crate) fn is_match(&mut self, pattern: &Pattern, text: &str, credit: &mut u64) -> Option<bool> {
        spend(credit, 16 + pattern.source.len() / 16 + text.len() / 64)?;
        let detail = if text.is_ascii() { Detail::Ascii } else { Detail::Exact };
        let kept = &mut self.compiled[usize::from(detail == Detail::Ascii)];
        let compiled = match kept.get_mut(pattern) {
            Some(compiled) => compiled,
            None if pattern.size.bytes as u64 > *credit => return None,
            None => kept.entry(pattern.clone()).or_insert(Compiled::new(pattern, detail)?),
        };
        let is_paid = compiled.paid_in.replace(self.round) == Some(self.round);
        let found = spend(credit, if is_paid { 0 } else { pattern.size.bytes })
            .and_then(|()| compiled.search(text, pattern.size.places, credit));
        let bytes = compiled.memory() + size_of::<Pattern>() + pattern.memory();
        self.bytes = self.bytes + bytes - std::mem::replace(&mut compiled.bytes, bytes);
        if self.bytes > KEPT_BYTES {
            // This one stays however large it is, or it would be compiled again for each node.
            self.compiled.iter_mut().for_each(|kept| kept.retain(|other, _| other == pattern));
            self.bytes = self.compiled.iter().flat_map(HashMap::values).map(|compiled| compiled.bytes).sum();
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

impl Compiled {
    #[cold]
    pub(super) fn new(pattern: &Pattern, detail: Detail) -> Option<Box<Self>> {
        let levels = 3 * pattern.source.matches(['(', '*', '+', '?', '{']).count();
        let stack = STACK_BYTES + STACK_PER_LEVEL * levels.min(super::dialect::MAX_NESTING as usize);
        stacker::maybe_grow(stack, 2 * stack, || {
            let (flags, rewritten) = (pattern.flags, Rewritten::new(&pattern.source, pattern.flags, detail).ok()?);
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
            Some(Box::new(Self { states: dfa.create_cache(), dfa, slow: None, bytes: 0, paid_in: None }))
        })
    }

    pub(super) fn memory(&self) -> usize {
        // Vectors have room for up to twice what they hold.
        let states = self.states.memory_usage() + self.slow.as_ref().map_or(0, |slow| slow.1.memory_usage());
        size_of::<Self>() + self.dfa.get_nfa().memory_usage() + 2 * states
    }

    pub(super) fn search(&mut self, text: &str, places: usize, credit: &mut u64) -> Option<bool> {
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
                    spend(credit, STATE_WORK + places)?;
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
