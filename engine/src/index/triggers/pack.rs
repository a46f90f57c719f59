//! Packs each key's postings into its record, as rows, ladders and boxes.

use std::sync::atomic::{AtomicU64, Ordering};

use super::boxes::{BoxedRow, Boxes};
use super::checks::Checks;
use super::keys::{self, Found, KeyTable, NO_FACT};
use super::needles::Needles;
use super::postings::{Key, Posting, Postings};
use super::prefixes::Prefixes;
use super::record::{Answer, Guard, Header, Ladder, Row, Target, append, overwrite};
use super::residual::{Bound, Programs};
use super::{Filing, Triggers};
use crate::plan::twig::{Kind, Op, Twig, Write};
use crate::support::grouping::Groups;

/// Fewer rows with ranges are quicker to test one by one.
const FEWEST_BOXES: usize = 12;
/// Fewer rows are quicker to test again for each sibling than to be remembered.
const FEWEST_OUTWARD: usize = 64;

pub(super) fn pack(postings: Postings, twigs: &[(Twig, Filing)]) -> Triggers {
    let Postings { postings, checks: mut to_check, keys, mut channels, paths, programs, .. } = postings;
    let mut packer = Packer::new(twigs, programs);
    let by_key = Groups::new(keys.len(), postings.iter().zip(0..).map(|(posting, number)| (posting.key, number)));
    let (mut hashed, mut strings, mut group) = (Vec::new(), Vec::new(), Vec::new());
    for (number, key) in keys.iter().enumerate() {
        group.clear();
        group.extend(by_key.get(number).iter().map(|&posting| postings[posting as usize]));
        let record = if group.is_empty() { 0 } else { packer.record(key, &mut group) };
        channels[key.channel as usize].records.extend((record != 0).then_some(record));
        channels[key.channel as usize].postings += group.len() as u32;
        match key.test {
            None => channels[key.channel as usize].present = record,
            Some(test) if is_in_dictionary(test) => {
                let needs = match group[..] {
                    _ if !crate::tuning::Mechanism::StringNeeds.is_on() => [NO_FACT; 2],
                    [only] => [only.facts[0]; 2],
                    [first, second] => [first.facts[0], second.facts[0]],
                    _ => [NO_FACT; 2],
                };
                strings.push((
                    (key.channel, test.kind() == Kind::Contains),
                    (test.text(), Found { fact: keys::fact(key.hash), record, needs }),
                ));
            }
            Some(_) => hashed.push((key.hash, record)),
        }
    }
    strings.sort_by_key(|(dictionary, _)| *dictionary);
    for dictionary in strings.chunk_by(|a, b| a.0 == b.0) {
        let (channel, are_needles) = dictionary[0].0;
        let (channel, entries) =
            (&mut channels[channel as usize], dictionary.iter().map(|(_, entry)| *entry).collect());
        match are_needles {
            true => channel.needles = Some(Box::new(Needles::new(entries))),
            false => channel.prefixes = Some(Box::new(Prefixes::new(entries))),
        }
    }
    to_check.sort_by_key(|(posting, test)| Checks::order(posting.key, *test));
    let mut checks = Checks::default();
    for (posting, test) in &to_check {
        checks.push(posting.key, *test, packer.row(posting));
    }
    let Packer { mut records, mut code, boxes, marks, .. } = packer;
    records.shrink_to_fit();
    code.shrink_to_fit();
    static BUILT: AtomicU64 = AtomicU64::new(0);
    let id = BUILT.fetch_add(1, Ordering::Relaxed);
    Triggers { id, paths: paths.finish(), channels, checks, table: KeyTable::new(&hashed), records, code, boxes, marks }
}

fn is_in_dictionary(test: Twig) -> bool {
    matches!(test.kind(), Kind::StartsWith | Kind::Contains)
}

struct Packer<'a> {
    twigs: &'a [(Twig<'a>, Filing<'a>)],
    programs: Programs,
    code: Vec<u64>,
    /// By its place among `programs`, a program's place in `code`.
    places: Vec<u32>,
    records: Vec<u64>,
    boxes: Vec<Boxes>,
    /// For each twig, once it has a row.
    answers: Vec<Option<Answer>>,
    marks: usize,
    plain: Vec<Posting>,
    rungs: Vec<Posting>,
    list: Vec<u32>,
}

/// What the postings of one ladder share.
fn ladder_of(posting: &Posting) -> impl Ord + use<> {
    (posting.slot, posting.bounds[0].view, posting.rest, posting.facts, is_upper_limit(posting))
}

fn is_upper_limit(posting: &Posting) -> bool {
    posting.bounds[0].high.is_finite()
}

fn threshold(posting: &Posting) -> f64 {
    if is_upper_limit(posting) { -posting.bounds[0].high } else { posting.bounds[0].low }
}

impl<'a> Packer<'a> {
    fn new(twigs: &'a [(Twig<'a>, Filing<'a>)], programs: Programs) -> Self {
        Self {
            twigs,
            code: programs.code[..1].to_vec(),
            places: Vec::new(),
            programs,
            records: vec![0],
            boxes: Vec::new(),
            answers: vec![None; twigs.len()],
            marks: 0,
            plain: Vec::new(),
            rungs: Vec::new(),
            list: Vec::new(),
        }
    }

    fn record(&mut self, key: &Key, postings: &mut [Posting]) -> u32 {
        let (mut plain, mut rungs) = (std::mem::take(&mut self.plain), std::mem::take(&mut self.rungs));
        plain.clear();
        rungs.clear();
        postings.sort_unstable_by(|a, b| ladder_of(a).cmp(&ladder_of(b)).then(threshold(a).total_cmp(&threshold(b))));
        let mut ladders = 0;
        for alike in postings.chunk_by(|a, b| ladder_of(a) == ladder_of(b)) {
            let is_ladder = alike.iter().filter(|posting| self.is_rung(posting)).count() > 1;
            ladders += u32::from(is_ladder);
            for posting in alike {
                if is_ladder && self.is_rung(posting) { &mut rungs } else { &mut plain }.push(*posting);
            }
        }
        let first_boxes = self.boxes.len() as u32;
        self.take_boxes(&mut plain);
        for posting in &mut plain {
            posting.rest = self.programs.with_bounds(posting.rest, &posting.bounds);
        }
        let mut outward_rows = 0;
        if plain.len() >= FEWEST_OUTWARD && crate::tuning::Mechanism::SiblingRows.is_on() {
            plain.sort_by_cached_key(|posting| self.programs.leads_outward(posting.rest));
            outward_rows =
                plain.iter().rev().take_while(|posting| self.programs.leads_outward(posting.rest)).count() as u32;
        }

        let (rows, boxes) = (plain.len() as u32, self.boxes.len() as u32 - first_boxes);
        let record = append(
            &mut self.records,
            &[Header { channel: key.channel, rows, ladders, boxes, first_boxes, outward_rows }],
        );
        match key.test.filter(|&test| !is_in_dictionary(test)) {
            Some(test) => test.copy_to(&mut self.records),
            None => _ = self.records.open(Kind::All, 0),
        }
        let rows_at = self.reserve::<Row>(rows);
        let ladders_at = self.reserve::<Ladder>(ladders);
        for (at, alike) in ladders_at.zip(rungs.chunk_by(|a, b| ladder_of(a) == ladder_of(b))) {
            let ladder = self.ladder(alike);
            overwrite(&mut self.records, at, &[ladder]);
        }
        for (at, posting) in rows_at.zip(&plain) {
            let row = self.row(posting);
            overwrite(&mut self.records, at, &[row]);
        }
        (self.plain, self.rungs) = (plain, rungs);
        record
    }

    /// Makes room for `count` items, and returns their places.
    fn reserve<T>(&mut self, count: u32) -> impl Iterator<Item = u32> + use<T> {
        let (start, words) = (self.records.len(), size_of::<T>() / 8);
        self.records.resize(start + words * count as usize, 0);
        (start as u32..self.records.len() as u32).step_by(words)
    }

    /// A rung's ids are copied without a mark, so it must be their only way to be answered.
    fn is_rung(&self, posting: &Posting) -> bool {
        let [first, second] = posting.bounds;
        let is_one_sided = first.low.is_finite() != first.high.is_finite() && second == Bound::NONE;
        crate::tuning::Mechanism::ThresholdLists.is_on()
            && is_one_sided
            && posting.sole
            && matches!(self.twigs[posting.twig as usize].1, Filing::Ids(_))
    }

    fn ladder(&mut self, rungs: &[Posting]) -> Ladder {
        let at = self.records.len() as u32;
        self.records.extend(rungs.iter().map(|rung| threshold(rung).to_bits()));
        self.list.clear();
        self.list.resize(rungs.len() + 1, 0);
        for (number, rung) in rungs.iter().enumerate() {
            if let Filing::Ids(ids) = self.twigs[rung.twig as usize].1 {
                self.list.extend_from_slice(ids);
            }
            self.list[number + 1] = (self.list.len() - rungs.len() - 1) as u32;
        }
        append(&mut self.records, &self.list);
        let is_upper = u32::from(is_upper_limit(&rungs[0]));
        Ladder {
            guard: self.guard(&rungs[0]),
            view: self.place(rungs[0].bounds[0].view),
            is_upper,
            rungs: rungs.len() as u32,
            at,
        }
    }

    fn take_boxes(&mut self, postings: &mut Vec<Posting>) {
        if postings.len() < FEWEST_BOXES || !crate::tuning::Mechanism::Boxes.is_on() {
            return;
        }
        let space = |posting: &Posting| (posting.slot, posting.bounds.map(|bound| bound.view));
        postings.sort_by_key(space);
        for alike in std::mem::take(postings).chunk_by(|a, b| space(a) == space(b)) {
            let (slot, views) = space(&alike[0]);
            if alike.len() < FEWEST_BOXES || views[0] == 0 {
                postings.extend_from_slice(alike);
                continue;
            }
            let views = views.map(|view| self.place(view));
            let rows = alike.iter().map(|posting| BoxedRow {
                low: posting.bounds.map(|bound| bound.low),
                high: posting.bounds.map(|bound| bound.high),
                row: self.row(posting),
            });
            let boxes = Boxes::new(slot, views, rows.collect());
            self.boxes.push(boxes);
        }
    }

    fn row(&mut self, posting: &Posting) -> Row {
        Row { guard: self.guard(posting), answer: self.answer(posting) }
    }

    fn guard(&mut self, posting: &Posting) -> Guard {
        Guard { facts: posting.facts, slot: posting.slot, residual: self.place(posting.rest) }
    }

    /// Copies a program to the final code on its first use, so that those of one record stand together.
    fn place(&mut self, program: u32) -> u32 {
        self.places.resize(self.programs.code.len(), 0);
        if program != 0 && self.places[program as usize] == 0 {
            let (twig, at) = (Twig::at(&self.programs.code, program as usize), self.code.len());
            self.places[program as usize] = at as u32;
            twig.copy_to(&mut self.code);
            if twig.kind() == Kind::All && twig.operand() > 1 {
                let rest = self.place(twig.operand() - 1);
                self.code[at] = Op(self.code[at]).with_operand(rest + 1).0;
            }
        }
        self.places[program as usize]
    }

    fn answer(&mut self, posting: &Posting) -> Answer {
        *self.answers[posting.twig as usize].get_or_insert_with(|| {
            let target = match self.twigs[posting.twig as usize].1 {
                Filing::Ids(&[id]) => Target::Id(id),
                Filing::Ids(ids) => {
                    self.list.clear();
                    self.list.push(ids.len() as u32);
                    self.list.extend_from_slice(ids);
                    Target::Ids(append(&mut self.records, &self.list))
                }
                Filing::Deferred(entry) => Target::Deferred(entry),
            };
            self.marks += 1;
            Answer::new(self.marks - 1, target)
        })
    }
}
