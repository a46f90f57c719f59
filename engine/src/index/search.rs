//! One matcher's caches for one index.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use fearless_simd::Level;
use foldhash::HashMap;

use super::answers::Answers;
use super::lanes::{LaneScratch, LaneSearch};
use super::message::Message;
use super::removed::{Live, Removed};
use super::triggers::{TriggerScratch, TriggerSearch};
use super::{FlatIds, Index};
use crate::document::{Document, Flat, NameId, Names, Tape};
use crate::plan::{Class, Symbol};
use crate::support::memory::bytes;
use crate::tuning::Threshold;

/// Memory that grows with the message, and means nothing between searches.
#[derive(Default)]
pub(crate) struct Scratch {
    lanes: LaneScratch,
    triggers: TriggerScratch,
    /// The classes of names for the searches that keep none, each with the serial of the search that it is for.
    classes: Vec<Class>,
    serials: Vec<u64>,
    properties: Vec<Option<Symbol>>,
}

/// In place of the class of a name that has not been looked up.
const UNKNOWN: Class = Class::only(Symbol(u32::MAX));

pub(crate) struct Search {
    serial: u64,
    /// One for each name that the scanner knows.
    classes: Vec<Class>,
    /// With thousands of scopes that each have names of their own, a list for each would take quadratic room. So once
    /// there are many names, a scope's search looks up only those of the message, into the [`Scratch`].
    pub(crate) is_of_scope: bool,
    /// For the classes that pass a test of the written name or of the type, which no one symbol tells apart.
    keys: HashMap<Class, Symbol>,
    /// The classes are right up to here, and for the names of the message at hand.
    learnt: usize,
    /// Of the names that the caches are keyed by.
    generation: u64,
    has_run: bool,
    cache_bytes: usize,
    /// See [`Removed::gone`].
    gone: Vec<u32>,
    lanes: Option<LaneSearch>,
    triggers: Option<TriggerSearch>,
    /// For the messages that change when they are flattened, which have names of their own then.
    flat: Option<Box<Search>>,
}

impl Search {
    pub(crate) fn new(index: &Index, cache_bytes: usize) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        let mut search = Self {
            serial: SERIALS.fetch_add(1, Ordering::Relaxed),
            is_of_scope: false,
            classes: vec![Class::default()],
            keys: HashMap::default(),
            learnt: 1,
            generation: 0,
            has_run: false,
            cache_bytes: 0,
            gone: vec![0; index.symbols.computed.len()],
            lanes: (!index.lanes.is_empty()).then(|| LaneSearch::new(&index.lanes)),
            triggers: (!index.triggers.is_empty()).then(|| TriggerSearch::new(&index.triggers)),
            flat: None,
        };
        search.set_cache_bytes(cache_bytes);
        search
    }

    /// A cache that is now too large is emptied before the next message.
    #[inline]
    pub(crate) fn set_cache_bytes(&mut self, cache_bytes: usize) {
        if std::mem::replace(&mut self.cache_bytes, cache_bytes) == cache_bytes {
            return;
        }
        let cache_bytes = cache_bytes / (1 + usize::from(self.flat.is_some()));
        self.flat.iter_mut().for_each(|flat| flat.set_cache_bytes(cache_bytes));
        let for_lanes = if self.triggers.is_some() { cache_bytes / 3 * 2 } else { cache_bytes };
        let for_triggers = if self.lanes.is_some() { cache_bytes / 3 } else { cache_bytes };
        self.lanes.iter_mut().for_each(|lanes| lanes.set_cache_bytes(for_lanes));
        self.triggers.iter_mut().for_each(|triggers| triggers.set_cache_bytes(for_triggers));
    }

    pub(crate) fn memory(&self) -> usize {
        let caches =
            self.lanes.as_ref().map_or(0, LaneSearch::memory) + self.triggers.as_ref().map_or(0, TriggerSearch::memory);
        size_of::<Self>() + bytes(&self.classes) + caches + self.flat.as_deref().map_or(0, Self::memory)
    }

    /// `index` must be the one that this was made for. If some of its ids have been removed, `live` tells the others.
    #[inline]
    pub(crate) fn run(
        &mut self,
        index: &Index,
        document: &Document,
        level: Level,
        live: Option<&dyn Live>,
        scratch: &mut Scratch,
        answers: &mut Answers,
    ) {
        let flat = if let FlatIds::None = index.flat { Flat::Itself } else { document.flattened() };
        if let Flat::Itself = flat {
            return self.run_on(index, document, level, live, scratch, answers);
        }
        // Each twig is run on both documents, and only the answer for its own is kept.
        let mut run = |search: &mut Self, document: &Document, is_flat: bool| {
            let from = [answers.ids.len(), answers.undecided.len()];
            search.run_on(index, document, level, live, scratch, answers);
            if let FlatIds::Some(flat) = &index.flat {
                for (ids, from) in [&mut answers.ids, &mut answers.undecided].into_iter().zip(from) {
                    ids.extract_if(from.., |id| flat.contains(id) != is_flat).for_each(drop);
                }
            }
        };
        if let FlatIds::Some(_) = index.flat {
            run(self, document, false);
        }
        if let Flat::Other(document) = flat {
            run(self.for_flat(index), document, true);
        }
    }

    fn for_flat(&mut self, index: &Index) -> &mut Self {
        if self.flat.is_none() {
            self.flat = Some(Box::new(Self { is_of_scope: self.is_of_scope, ..Self::new(index, 0) }));
            let cache_bytes = std::mem::take(&mut self.cache_bytes);
            self.set_cache_bytes(cache_bytes);
        }
        self.flat.as_mut().expect("it was just made")
    }

    #[inline]
    fn run_on(
        &mut self,
        index: &Index,
        document: &Document,
        level: Level,
        live: Option<&dyn Live>,
        scratch: &mut Scratch,
        answers: &mut Answers,
    ) {
        let names = document.tape().names();
        let is_learnt = names.len() == self.learnt && names.generation() == self.generation;
        let is_own = is_learnt || self.learn_names(index, document.tape(), scratch);
        let gone = Cell::from_mut(&mut self.gone[..]).as_slice_of_cells();
        let removed = live.map(|live| Removed { live, users: &index.users, deferred: &index.deferred, gone });
        scratch.properties.clear();
        if index.symbols.has_properties {
            scratch.properties.extend(document.properties().iter().map(|(name, _)| index.symbols.property(name)));
        }
        let message = Message {
            properties: &scratch.properties,
            removed: removed.as_ref(),
            document,
            classes: if is_own { &self.classes } else { &scratch.classes },
            elements: document.tape().elements(),
            level,
            symbols: &index.symbols,
        };
        let (ids_from, undecided_from) = (answers.ids.len(), answers.undecided.len());
        if let Some(triggers) = &mut self.triggers {
            triggers.run(&index.triggers, &message, &mut scratch.triggers, answers);
        }
        if !index.deferred.entries.is_empty() {
            answers.settle(&index.deferred, document, message.removed);
            live.inspect(|live| live.strike(&mut answers.undecided, undecided_from));
        }
        let strike =
            |ids: &mut Vec<u32>, from| _ = live.filter(|_| ids.len() > from).map(|live| live.strike(ids, from));
        strike(&mut answers.ids, ids_from);
        if let Some(lanes) = &mut self.lanes {
            let (mask, ids_from) = (live.and_then(|live| live.lane_bits(index.shard)), answers.ids.len());
            let matched = lanes.run(&index.lanes, &message, &mut scratch.lanes);
            index.lanes.write_ids(level, matched, mask, &mut answers.ids);
            if mask.is_none() {
                strike(&mut answers.ids, ids_from);
            }
        }
    }

    /// Finds the classes of the message's names. Returns whether they are in its own list, and not in `scratch`.
    #[inline(never)]
    fn learn_names(&mut self, index: &Index, tape: Tape, scratch: &mut Scratch) -> bool {
        let (names, elements, attributes) = (tape.names(), tape.elements(), tape.attributes());
        if names.generation() != self.generation && self.has_run {
            *self = Self { is_of_scope: self.is_of_scope, ..Self::new(index, self.cache_bytes) };
        }
        (self.generation, self.has_run) = (names.generation(), true);
        let of_elements = elements[1..].iter().map(|element| element.name);
        let own = of_elements.chain(attributes.iter().map(|attribute| attribute.name));
        if self.is_of_scope && names.len() > Threshold::MostNamesPerScope.get() {
            scratch.classes.resize(names.len(), Class::default());
            scratch.serials.resize(names.len(), 0);
            own.for_each(|name| {
                if std::mem::replace(&mut scratch.serials[name.0 as usize], self.serial) != self.serial {
                    scratch.classes[name.0 as usize] = self.class_of(index, names, name);
                }
            });
            return false;
        }
        self.classes.resize(names.len(), UNKNOWN);
        // A scanner may know far more names than one message should wait for.
        let learnt = names.len().min(self.learnt + 512 + 2 * (elements.len() + attributes.len()));
        let next = (self.learnt..learnt).map(|name| NameId(name as u32));
        for name in next.chain(own.filter(|name| name.0 as usize >= learnt)) {
            // JSON writes a key once, however long it is and however many items its array has.
            if self.classes[name.0 as usize] == UNKNOWN {
                self.classes[name.0 as usize] = self.class_of(index, names, name);
            }
        }
        self.learnt = learnt;
        true
    }

    fn class_of(&mut self, index: &Index, names: &Names, name: NameId) -> Class {
        let mut class =
            index.symbols.class(names.uri(name), names.local(name), names.qualified(name), names.json_type(name));
        if class.written != Symbol::ANY || class.typed != Symbol::ANY {
            let next = Symbol((index.symbols.len() + self.keys.len()) as u32);
            class.key = *self.keys.entry(class).or_insert(next);
        }
        class
    }
}
