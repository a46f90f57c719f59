//! Runs a pattern as its backtracking program, or else as a lazy DFA.
//!
//! The DFA is stepped from here, and not by the regex crate, so that each new state is charged to the work budget.
//!
//! Compiling and new states serve later messages too, and may take more than one run is granted. So they are paid from
//! the thread's *savings* first, to which each run adds a little. An ordinary pattern thus needs nothing of the
//! allowance that costly subscriptions compete for.

use std::ops::Range;

use hashbrown::{Equivalent, HashMap};
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::pikevm::{self, PikeVM};
use regex_automata::nfa::thompson::{Compiler, Config, WhichCaptures};
use regex_automata::util::primitives::NonMaxUsize;
use regex_automata::{Anchored, Input};
use regex_syntax::hir::translate::TranslatorBuilder;
use smallvec::SmallVec;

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

/// Where a match is, and then each group in it. A group that took no part is empty.
pub(crate) type Groups = SmallVec<[Range<usize>; 4]>;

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
    /// The slower search. It finds groups, and the edges of words in text beyond ASCII, which a DFA cannot see.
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
        if let Some(list) = pattern.list().filter(|_| !pattern.can_compile()) {
            return list.is_match(text, credit);
        }
        // To XPath a final line feed starts no line, but to the crates it does.
        if pattern.flags.is_multi_line && pattern.can_be_empty && text.ends_with('\n') {
            let mut groups = Groups::new();
            self.find(pattern, text, 0, credit, &mut groups)?;
            return Some(groups.first().is_some_and(|found| found.start < text.len()));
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
        self.with_compiled(pattern, detail, credit, |compiled, funds| compiled.search(text, pattern.size.places, funds))
    }

    /// Fills `groups` with those of the first match from `start` on, or with none. It pays as [`Self::is_match`] does.
    pub(crate) fn find(
        &mut self,
        pattern: &Pattern,
        text: &str,
        start: usize,
        credit: &mut u64,
        groups: &mut Groups,
    ) -> Option<()> {
        spend(credit, 16 + pattern.source().len() / 16)?;
        self.with_compiled(pattern, Detail::WithGroups, credit, |compiled, funds| {
            compiled.find(text, start, pattern.size.places, funds, groups)
        })
    }

    #[inline]
    fn with_compiled<T>(
        &mut self,
        pattern: &Pattern,
        detail: Detail,
        credit: &mut u64,
        work: impl FnOnce(&mut Compiled, [&mut u64; 2]) -> Option<T>,
    ) -> Option<T> {
        let key = Key { source: pattern.source(), flags: pattern.flags, detail };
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
        let found = work(compiled, [&mut self.lent, credit]);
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
            let captures = if detail == Detail::WithGroups { WhichCaptures::All } else { WhichCaptures::Implicit };
            let config = Config::new().which_captures(captures).nfa_size_limit(None);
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
        match self.scan(text, 0, true, places, [lent, credit])? {
            Scan::Ended(end) => Some(end.is_some()),
            Scan::Quit => self.search_slowly(&Input::new(text).earliest(true), places, [lent, credit], &mut []),
        }
    }

    /// The DFA finds where the match ends, so the slow search reads no text twice.
    fn find(
        &mut self,
        text: &str,
        start: usize,
        places: usize,
        [lent, credit]: [&mut u64; 2],
        groups: &mut Groups,
    ) -> Option<()> {
        groups.clear();
        let end = match self.scan(text, start, false, places, [lent, credit])? {
            Scan::Ended(None) => return Some(()),
            Scan::Ended(Some(end)) => end,
            Scan::Quit => text.len(),
        };
        let mut slots = SmallVec::<[_; 8]>::from_elem(None, self.dfa.get_nfa().group_info().slot_len());
        if self.search_slowly(&Input::new(text).range(start..end), places, [lent, credit], &mut slots)? {
            groups.extend(
                slots.chunks(2).map(|ends| ends[0].zip(ends[1]).map_or(0..0, |(start, end)| start.get()..end.get())),
            );
        }
        Some(())
    }

    /// Runs the DFA to the end of the leftmost match, or of any if the `earliest` will do.
    #[inline(always)]
    fn scan(
        &mut self,
        text: &str,
        start: usize,
        earliest: bool,
        places: usize,
        [lent, credit]: [&mut u64; 2],
    ) -> Option<Scan> {
        let Self { dfa, states, .. } = self;
        let mut state = match dfa.start_state_forward(states, &Input::new(text).range(start..).anchored(Anchored::No)) {
            Ok(state) => state,
            Err(_) => return Some(Scan::Quit),
        };
        let (mut bytes, mut end) = (text.as_bytes()[start..].iter().copied(), None);
        loop {
            // A state tells of a match one byte late.
            if state.is_tagged() {
                end = state.is_match().then(|| text.len() - bytes.len() - 1).or(end);
                if earliest || !state.is_match() {
                    break;
                }
            }
            let Some(byte) = bytes.next() else {
                state = dfa.next_eoi_state(states, state).ok()?;
                end = state.is_match().then_some(text.len()).or(end);
                break;
            };
            state = match (!state.is_tagged()).then(|| dfa.next_state_untagged(states, state, byte)) {
                Some(next) if !next.is_unknown() => next,
                _ => {
                    let before = states.memory_usage();
                    let next = dfa.next_state(states, state, byte).ok()?;
                    if state.is_tagged() && states.memory_usage() == before {
                        spend(credit, 4 + places / 8)?;
                    } else {
                        invest([lent, credit], STATE_WORK + places)?;
                    }
                    next
                }
            };
        }
        spend(credit, (text.len() - start - bytes.len()) / 2)?;
        Some(if state.is_quit() { Scan::Quit } else { Scan::Ended(end) })
    }

    #[inline(never)]
    fn search_slowly(
        &mut self,
        input: &Input,
        places: usize,
        [lent, credit]: [&mut u64; 2],
        slots: &mut [Option<NonMaxUsize>],
    ) -> Option<bool> {
        // Each of its threads has a copy of the slots.
        spend(credit, input.get_span().len().saturating_mul((8 + places).saturating_mul(1 + slots.len() / 16)))?;
        if self.slow.is_none() {
            let nfa = self.dfa.get_nfa();
            invest([lent, credit], 2 * nfa.states().len() * size_of_val(slots))?;
            let machine = PikeVM::new_from_nfa(nfa.clone()).ok()?;
            let threads = machine.create_cache();
            self.slow = Some(Box::new((machine, threads)));
        }
        let (machine, threads) = &mut **self.slow.as_mut()?;
        Some(machine.search_slots(threads, input, slots).is_some())
    }
}

enum Scan {
    /// With the end of a match, if there is one.
    Ended(Option<usize>),
    /// The DFA has met a byte that it cannot judge.
    Quit,
}
