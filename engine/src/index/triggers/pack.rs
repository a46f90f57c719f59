//! Packs the postings of each test into its list, as plain postings, threshold lists and trees of boxes.

use smallvec::SmallVec;

use super::affixes::Affixes;
use super::boxes::Boxes;
use super::checks::Checks;
use super::keys::{self, Found, KeyTable, NO_FACT};
use super::lists::{Answer, Guard, Header, Note, Posting, ThresholdList, append, overwrite};
use super::needles::Needles;
use super::paths::Paths;
use super::postings::{Check, Draft, ListedTest, Postings};
use super::residual::Programs;
use super::substrings::Substrings;
use super::tables::Triggers;
use crate::index::Life;
use crate::index::deferred::Target;
use crate::plan::computed::ComputedValues;
use crate::plan::twig::{Kind, Op, Twig, Write};
use crate::plan::view::Bound;
use crate::support::grouping::Groups;
use crate::tuning::{Mechanism, Threshold};

pub(in crate::index) fn build(twigs: &[(Twig, Target)], computed: &ComputedValues, life: Life) -> Triggers {
    let Postings { drafts, mut notes, checks, tests, mut fields, paths, programs, exact_facts, survey, .. } =
        Postings::collect(twigs.iter().map(|(twig, _)| *twig), computed, life);
    let has_notes = !notes.is_empty() || checks.iter().any(|check| check.draft.is_none());
    notes.sort_unstable();
    notes.dedup();
    let notes = Groups::new(tests.len(), notes.iter().copied());
    let by_test = Groups::new(tests.len(), drafts.iter().zip(0..).map(|(draft, number)| (draft.0, number)));
    let mut packer = Packer { twigs, programs, answers: vec![None; twigs.len()], lists: vec![0], ..Packer::default() };
    packer.code.push(packer.programs.code[0]);
    let (mut equalities, mut strings, mut own) = (Vec::new(), Vec::new(), Vec::new());
    for (number, test) in tests.iter().enumerate() {
        own.clear();
        own.extend(by_test.get(number).iter().map(|&draft| drafts[draft as usize].1));
        let (notes, field) = (notes.get(number), &mut fields[test.field as usize]);
        let list = if own.is_empty() && notes.is_empty() { 0 } else { packer.list(test, notes, &own) };
        field.lists.extend((list != 0).then_some(list));
        field.postings += own.len() as u32;
        match test.test {
            None => field.present = list,
            Some(string) if is_in_dictionary(string) => {
                let needs = match (&own[..], notes) {
                    ([only], []) => [only.facts[0]; 2],
                    ([first, second], []) => [first.facts[0], second.facts[0]],
                    (_, []) => [NO_FACT; 2],
                    _ => keys::HAS_NOTES,
                };
                let found = Found { list, fact: keys::fact(test.hash), needs };
                strings.push(((test.field, string.kind()), (string.text(), found)));
            }
            Some(_) => equalities.push((test.hash, list)),
        }
    }
    strings.sort_by_key(|&((field, kind), _)| (field, kind as u8));
    for dictionary in strings.chunk_by(|a, b| a.0 == b.0) {
        let ((field, kind), entries) = (dictionary[0].0, dictionary.iter().map(|(_, entry)| *entry).collect());
        let field = &mut fields[field as usize];
        match kind {
            Kind::StartsWith => field.prefixes = Some(Box::new(Affixes::of_prefixes(entries))),
            Kind::EndsWith => field.suffixes = Some(Box::new(Affixes::of_suffixes(entries))),
            Kind::Within => field.substrings = Some(Box::new(Substrings::new(entries))),
            _ => field.needles = Some(Box::new(Needles::new(entries))),
        }
    }
    let (mut paths, numbers) = paths.finish();
    let checks = packer.checks(checks, &numbers, &mut paths);
    let Packer { mut lists, mut code, boxes, marks, answers, .. } = packer;
    lists.shrink_to_fit();
    code.shrink_to_fit();
    let (table, facts) = (KeyTable::new(&equalities), keys::HASHED_FACTS + exact_facts.len());
    Triggers {
        paths,
        fields,
        checks,
        table,
        lists,
        code,
        boxes,
        marks,
        facts,
        has_notes,
        has_batches: answers.len() > twigs.len(),
        has_whole_paths: survey.has_whole_paths,
    }
}

fn is_in_dictionary(test: Twig) -> bool {
    matches!(test.kind(), Kind::StartsWith | Kind::EndsWith | Kind::Contains | Kind::Within)
}

#[derive(Default)]
struct Packer<'a> {
    twigs: &'a [(Twig<'a>, Target<'a>)],
    programs: Programs,
    code: Vec<u64>,
    /// By its offset among `programs`, a program's offset in `code`.
    offsets: Vec<u32>,
    lists: Vec<u64>,
    boxes: Vec<Boxes>,
    /// For each twig, once it has a posting, and then for each batch.
    answers: Vec<Option<Answer>>,
    marks: usize,
    /// The drafts of the list at hand that go into threshold lists, and the others.
    limited: Vec<Limited>,
    plain: Vec<Draft>,
    ids: Vec<u32>,
}

/// A draft with just one limit.
#[derive(Clone, Copy)]
struct Limited {
    draft: Draft,
    view: u32,
    is_upper: bool,
    /// An upper one is negated.
    limit: f64,
}

impl Limited {
    /// What those of one threshold list share.
    fn all_but_limit(&self) -> impl Ord + use<> {
        (self.draft.slot, self.view, self.draft.rest, self.draft.facts, self.is_upper)
    }
}

impl Packer<'_> {
    /// `numbers` has the number in `paths` of each node that a check names.
    fn checks(&mut self, mut drafts: Vec<Check>, numbers: &[u32], paths: &mut Paths) -> Checks {
        let place = |check: &Check| 3 * numbers[check.node as usize] as usize + Checks::kind_of(check.test);
        drafts.sort_by_cached_key(place);
        let mut next = 0;
        for (at, start) in paths.nodes.iter_mut().flat_map(|node| &mut node.checks).enumerate() {
            next += drafts[next..].iter().take_while(|check| place(check) < at).count();
            *start = next as u32;
        }
        let mut checks = Checks::default();
        for Check { test, is_for_text, draft, note, .. } in drafts {
            checks.push(test, is_for_text, draft.map(|draft| self.posting(&draft)).unwrap_or_default(), note);
        }
        checks.finish()
    }

    fn list(&mut self, test: &ListedTest, notes: &[Note], drafts: &[Draft]) -> u32 {
        let (mut plain, mut limited) = (std::mem::take(&mut self.plain), std::mem::take(&mut self.limited));
        for &draft in drafts {
            match self.limited(draft) {
                Some(one) => limited.push(one),
                None => plain.push(draft),
            }
        }
        let are_alike = |a: &Limited, b: &Limited| a.all_but_limit() == b.all_but_limit();
        limited.sort_unstable_by(|a, b| a.all_but_limit().cmp(&b.all_but_limit()).then(a.limit.total_cmp(&b.limit)));
        // One that is alone of its kind needs no list.
        let (mut kept, mut next) = (0, 0);
        while let Some(len) = limited[next..].chunk_by(are_alike).next().map(<[_]>::len) {
            if len == 1 {
                plain.push(limited[next].draft);
            } else {
                limited.copy_within(next..next + len, kept);
                kept += len;
            }
            next += len;
        }
        limited.truncate(kept);
        self.take_batches(&mut plain);
        let first_boxes = self.boxes.len() as u32;
        self.take_boxes(&mut plain);
        let header = Header {
            field: test.field,
            notes: notes.len() as u32,
            postings: plain.len() as u32,
            threshold_lists: limited.chunk_by(are_alike).count() as u32,
            boxes: self.boxes.len() as u32 - first_boxes,
            first_boxes,
        };
        let list = append(&mut self.lists, &[header]);
        match test.test.filter(|&test| !is_in_dictionary(test)) {
            Some(test) => test.copy_to(&mut self.lists),
            None => _ = self.lists.open(Kind::All, 0),
        }
        append(&mut self.lists, notes);
        let postings_at = self.reserve::<Posting>(header.postings);
        for (at, alike) in self.reserve::<ThresholdList>(header.threshold_lists).zip(limited.chunk_by(are_alike)) {
            let thresholds = self.threshold_list(alike);
            overwrite(&mut self.lists, at, &[thresholds]);
        }
        for (at, draft) in postings_at.zip(plain.drain(..)) {
            let rest = self.programs.with_bounds(draft.rest, draft.bounds);
            let posting = self.posting(&Draft { rest, ..draft });
            overwrite(&mut self.lists, at, &[posting]);
        }
        limited.clear();
        (self.plain, self.limited) = (plain, limited);
        list
    }

    /// Makes room for `count` items, and returns their offsets.
    fn reserve<T>(&mut self, count: u32) -> impl Iterator<Item = u32> + use<T> {
        let (start, words) = (self.lists.len(), size_of::<T>() / 8);
        self.lists.resize(start + words * count as usize, 0);
        (start as u32..self.lists.len() as u32).step_by(words)
    }

    /// If it fits a threshold list. The ids there are copied without a mark, so they may have no other posting.
    fn limited(&self, draft: Draft) -> Option<Limited> {
        let &[Bound { view, low, high, .. }] = self.programs.bounds(draft.bounds) else { return None };
        let has_ids = matches!(self.twigs[draft.twig as usize].1, Target::Ids(_));
        let fits = low.is_finite() != high.is_finite() && draft.is_sole && has_ids && Mechanism::ThresholdLists.is_on();
        fits.then_some(Limited {
            draft,
            view,
            is_upper: high.is_finite(),
            limit: if high.is_finite() { -high } else { low },
        })
    }

    fn threshold_list(&mut self, drafts: &[Limited]) -> ThresholdList {
        let at = self.lists.len() as u32;
        self.lists.extend(drafts.iter().map(|one| one.limit.to_bits()));
        self.ids.clear();
        self.ids.resize(drafts.len() + 1, 0);
        for (number, Limited { draft, .. }) in (1..).zip(drafts) {
            if let Target::Ids(ids) = self.twigs[draft.twig as usize].1 {
                self.ids.extend_from_slice(ids);
            }
            self.ids[number] = (self.ids.len() - drafts.len() - 1) as u32;
        }
        append(&mut self.lists, &self.ids);
        let (guard, view) = (self.guard(&drafts[0].draft), self.place(drafts[0].view));
        ThresholdList { guard, view, is_upper: drafts[0].is_upper.into(), limits: drafts.len() as u32, at }
    }

    /// In `code = 'x' or urgent[to = 'all']`, each subscriber has the same second half. Those become one draft.
    fn take_batches(&mut self, drafts: &mut Vec<Draft>) {
        let programs = &self.programs;
        let bounds = |draft: &Draft| {
            programs.bounds(draft.bounds).iter().map(|bound| (bound.view, bound.low.to_bits(), bound.high.to_bits()))
        };
        let guard = |draft: &Draft| (draft.slot, draft.rest, draft.facts);
        let order = |a: &Draft, b: &Draft| guard(a).cmp(&guard(b)).then_with(|| bounds(a).cmp(bounds(b)));
        drafts.sort_unstable_by(order);
        if drafts.len() < Threshold::SmallestBatch.get() || !Mechanism::Batches.is_on() {
            return;
        }
        let all = std::mem::take(drafts);
        for alike in all.chunk_by(|a, b| order(a, b).is_eq()).collect::<Vec<_>>() {
            if alike.len() < Threshold::SmallestBatch.get() {
                drafts.extend_from_slice(alike);
                continue;
            }
            Mechanism::Batches.count();
            let members: Vec<_> = alike.iter().map(|draft| self.answer(draft)).collect();
            drafts.push(Draft { twig: self.answers.len() as u32, ..alike[0] });
            self.answers.push(Some(Answer::batch(self.marks, &members, &mut self.lists)));
            self.marks += 1;
        }
    }

    /// Drafts with the same views share a tree. Where those are too few, they make do with the views that they start
    /// with, and their other limits go back into their residual tests.
    fn take_boxes(&mut self, drafts: &mut Vec<Draft>) {
        if drafts.len() < Threshold::FewestBoxes.get() || !Mechanism::Boxes.is_on() {
            return;
        }
        let views = |programs: &Programs, draft: &Draft, width: usize| -> SmallVec<[u32; 4]> {
            programs.bounds(draft.bounds).iter().take(width).map(|bound| bound.view).collect()
        };
        let widest = drafts.iter().map(|draft| self.programs.bounds(draft.bounds).len()).max().unwrap_or(0);
        drafts.sort_by_cached_key(|draft| (draft.slot, views(&self.programs, draft, widest)));
        for width in (1..=widest).rev() {
            let fewest = if width > 2 { Threshold::FewestWideBoxes } else { Threshold::FewestBoxes }.get();
            let (all, space) =
                (std::mem::take(drafts), |draft: &Draft| (draft.slot, views(&self.programs, draft, width)));
            for alike in all.chunk_by(|a, b| space(a) == space(b)).collect::<Vec<_>>() {
                match views(&self.programs, &alike[0], width) {
                    views if views.len() == width && alike.len() >= fewest => self.push_boxes(alike, &views),
                    _ => drafts.extend_from_slice(alike),
                }
            }
        }
    }

    fn push_boxes(&mut self, drafts: &[Draft], views: &[u32]) {
        let views: Vec<u32> = views.iter().map(|&view| self.place(view)).collect();
        let posting = |draft: &Draft| {
            let rest = self.programs.with_bounds(draft.rest, draft.bounds.after(views.len()));
            self.posting(&Draft { rest, ..*draft })
        };
        let postings: Vec<_> = drafts.iter().map(posting).collect();
        let bounds: Vec<_> = drafts.iter().map(|draft| &self.programs.bounds(draft.bounds)[..views.len()]).collect();
        self.boxes.push(Boxes::new(drafts[0].slot, views, &postings, &bounds));
    }

    fn posting(&mut self, draft: &Draft) -> Posting {
        Posting { guard: self.guard(draft), answer: self.answer(draft) }
    }

    fn answer(&mut self, draft: &Draft) -> Answer {
        *self.answers[draft.twig as usize].get_or_insert_with(|| {
            self.marks += 1;
            Answer::new(self.marks - 1, self.twigs[draft.twig as usize].1, &mut self.lists)
        })
    }

    fn guard(&mut self, draft: &Draft) -> Guard {
        Guard { facts: draft.facts, slot: draft.slot, residual: self.place(draft.rest) }
    }

    /// Copies a program to the final code on its first use, so that those of one list stand together.
    fn place(&mut self, program: u32) -> u32 {
        self.offsets.resize(self.programs.code.len(), 0);
        if program != 0 && self.offsets[program as usize] == 0 {
            let (twig, at) = (Twig::at(&self.programs.code, program as usize), self.code.len());
            self.offsets[program as usize] = at as u32;
            twig.copy_to(&mut self.code);
            if twig.kind() == Kind::All && twig.operand() > 1 {
                let rest = self.place(twig.operand() - 1);
                self.code[at] = Op(self.code[at]).with_operand(rest + 1).0;
            }
        }
        self.offsets[program as usize]
    }
}
