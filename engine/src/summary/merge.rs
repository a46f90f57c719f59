//! Gathers the roots that differ only in the values of one test into lines, and keeps the lines' text current.
//!
//! A *frame* is a tree with a hole for that test. A hole is never under `not()`, so the frame with a list in its
//! hole matches just what it matches with one item or another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hashbrown::HashMap;

use super::forest::Forest;
use super::read::{Reader, Source};
use super::tree::{Match, Op, Tree};
use super::{SummaryChanges, SummaryLine};

/// A line is split when its values take more. So a change rewrites little, however long the list.
const LINE_BYTES: usize = 2048;
const FEW_LINES: usize = 20_000;
const NUMBER_BYTES: usize = 8;
/// Of one tree, only so many tests are tried as its hole.
const MOST_HOLES: usize = 8;

#[derive(Default)]
pub(super) struct Merger {
    placed: HashMap<u32, Placed>,
    /// By frame, the lines of its group, each under the least value that it takes.
    groups: HashMap<Tree, Group>,
    /// The roots that are in no group, by the hash of each of their frames.
    loners: HashMap<u64, u32>,
    lines: BTreeMap<u64, Line>,
    stale: BTreeSet<u64>,
    /// Numbers both lines and their texts.
    counter: u64,
    /// What has changed since it was last taken.
    added: BTreeMap<u64, Arc<SummaryLine>>,
    removed: Vec<u64>,
}

struct Placed {
    source: Arc<Source>,
    line: u64,
}

#[derive(Default)]
struct Group {
    lines: BTreeMap<Option<Tree>, u64>,
    members: usize,
}

#[derive(Default)]
struct Line {
    /// The frame, and the line's place in its group.
    group: Option<(Tree, Option<Tree>)>,
    /// The values and the slot of each root.
    members: Vec<(Tree, u32)>,
    bytes: usize,
    /// One, unless the merged line cannot be written.
    texts: Vec<Arc<SummaryLine>>,
}

impl Merger {
    pub(super) fn lines(&self) -> impl Iterator<Item = &SummaryLine> {
        self.lines.values().flat_map(|line| &line.texts).map(|text| &**text)
    }

    /// Whether enough has merged to be worth summarising the lines again.
    pub(super) fn has_merged(&self) -> bool {
        self.placed.len() > self.lines.len() + self.lines.len().saturating_sub(FEW_LINES) / 8
    }

    pub(super) fn take_changes(&mut self) -> SummaryChanges {
        let added = std::mem::take(&mut self.added).into_values().map(Arc::unwrap_or_clone).collect();
        SummaryChanges { added, removed: std::mem::take(&mut self.removed) }
    }

    /// Catches up with the forest.
    pub(super) fn refresh(&mut self, forest: &mut Forest, reader: &mut Reader) {
        let mut slots = Vec::from_iter(std::mem::take(&mut forest.changed));
        slots.sort_unstable();
        slots.retain(|slot| match (self.placed.get(slot), forest.root(*slot)) {
            (Some(placed), Some(source)) => !Arc::ptr_eq(&placed.source, source),
            _ => true,
        });
        slots.iter().for_each(|&slot| drop(self.unplace(slot)));
        let arrivals: Vec<_> = slots.iter().filter_map(|&slot| Some((slot, forest.root(slot)?))).collect();
        let mut waiting = HashMap::new();
        for (frame, _) in arrivals.iter().flat_map(|(_, source)| frames(source)) {
            *waiting.entry(frame.hash).or_insert(0) += 1;
        }
        for (slot, source) in arrivals {
            self.place(slot, source, &mut waiting);
        }
        self.rewrite(reader);
    }

    /// Chooses the frame that the most roots share, counting those that are still `waiting` for a place.
    fn place(&mut self, slot: u32, source: &Arc<Source>, waiting: &mut HashMap<u64, usize>) {
        let own = frames(source);
        let company = own.iter().map(|(frame, _)| {
            let waiting = waiting.get_mut(&frame.hash).expect("it was counted");
            *waiting -= 1;
            let members = self.groups.get(frame).map_or(0, |group| group.members);
            *waiting + members + usize::from(self.loners.contains_key(&frame.hash))
        });
        let Some((_, (frame, values))) = company.zip(&own).filter(|&(count, _)| count > 0).max_by_key(|pair| pair.0)
        else {
            self.loners.extend(own.iter().map(|(frame, _)| (frame.hash, slot)));
            let line = self.new_line(Line { members: vec![(source.tree.clone(), slot)], ..Line::default() });
            self.placed.insert(slot, Placed { source: Arc::clone(source), line });
            return;
        };
        if let Some(&loner) = self.loners.get(&frame.hash)
            && let Some((_, values)) = frames(&self.placed[&loner].source).iter().find(|(other, _)| other == frame)
            && let Some(source) = self.unplace(loner)
        {
            self.join(loner, source, frame, values);
        }
        self.join(slot, Arc::clone(source), frame, values);
    }

    fn new_line(&mut self, line: Line) -> u64 {
        self.counter += 1;
        self.lines.insert(self.counter, line);
        self.stale.insert(self.counter);
        self.counter
    }

    fn join(&mut self, slot: u32, source: Arc<Source>, frame: &Tree, values: &Tree) {
        let group = self.groups.entry(frame.clone()).or_default();
        group.members += 1;
        let before = group.lines.range(..=Some(values.clone())).next_back();
        let number = match before.or(group.lines.first_key_value()) {
            Some((_, &number)) => number,
            None => self.open_line(frame, None),
        };
        self.enter(number, (values.clone(), slot));
        self.placed.insert(slot, Placed { source, line: number });
        let line = self.lines.get_mut(&number).expect("it is in the group");
        if line.bytes > LINE_BYTES && line.members.len() > 1 {
            // Neighbours stay together, so that ranges which touch still do.
            line.members.sort_unstable();
            let moved = line.members.split_off(line.members.len() / 2);
            line.bytes = line.members.iter().map(|(values, _)| bytes(values)).sum();
            let upper = self.open_line(frame, Some(moved[0].0.clone()));
            for member in moved {
                self.placed.get_mut(&member.1).expect("it is a member").line = upper;
                self.enter(upper, member);
            }
        }
    }

    /// The line that starts at `least`, which is new unless there is one.
    fn open_line(&mut self, frame: &Tree, least: Option<Tree>) -> u64 {
        if let Some(&number) = self.groups[frame].lines.get(&least) {
            return number;
        }
        let number = self.new_line(Line { group: Some((frame.clone(), least.clone())), ..Line::default() });
        self.groups.get_mut(frame).expect("it has a member").lines.insert(least, number);
        number
    }

    fn enter(&mut self, number: u64, member: (Tree, u32)) {
        let line = self.lines.get_mut(&number).expect("it is in the group");
        line.bytes += bytes(&member.0);
        line.members.push(member);
        self.stale.insert(number);
    }

    fn unplace(&mut self, slot: u32) -> Option<Arc<Source>> {
        let Placed { source, line: number } = self.placed.remove(&slot)?;
        let line = self.lines.get_mut(&number)?;
        let (values, _) = line.members.swap_remove(line.members.iter().position(|member| member.1 == slot)?);
        self.stale.insert(number);
        let Some((frame, least)) = &line.group else {
            for (frame, _) in frames(&source) {
                self.loners.remove(&frame.hash);
            }
            return Some(source);
        };
        line.bytes -= bytes(&values);
        let group = self.groups.get_mut(frame)?;
        group.members -= 1;
        if group.members == 0 {
            self.groups.remove(frame);
        } else if line.members.is_empty() {
            group.lines.remove(least);
        }
        Some(source)
    }

    /// Writes the stale lines again. A text that was there before keeps its key.
    fn rewrite(&mut self, reader: &mut Reader) {
        let (stale, mut retired) = (std::mem::take(&mut self.stale), HashMap::new());
        let mut gone = Vec::new();
        for number in &stale {
            for text in self.lines.get_mut(number).into_iter().flat_map(|line| line.texts.drain(..)) {
                gone.extend(retired.insert((text.xpath.clone(), text.namespaces.clone()), text));
            }
        }
        for number in stale {
            let Some(line) = self.lines.get_mut(&number).filter(|line| !line.members.is_empty()) else {
                self.lines.remove(&number);
                continue;
            };
            let sources = || line.members.iter().map(|(_, slot)| &self.placed[slot].source);
            let namespaces = &self.placed[&line.members[0].1].source.namespaces;
            let merged = line.group.as_ref().filter(|_| line.members.len() > 1).and_then(|(frame, _)| {
                reader.write(&fill(frame, &Tree::any(line.members.iter().map(|member| member.0.clone()))), namespaces)
            });
            let texts = match merged {
                Some(xpath) => vec![(xpath, (**namespaces).clone())],
                None => sources().map(|source| (source.xpath.to_string(), (*source.namespaces).clone())).collect(),
            };
            line.texts.extend(texts.into_iter().map(|text| {
                retired.remove(&text).unwrap_or_else(|| {
                    self.counter += 1;
                    let text = Arc::new(SummaryLine { key: self.counter, xpath: text.0, namespaces: text.1 });
                    self.added.insert(text.key, Arc::clone(&text));
                    text
                })
            }));
        }
        gone.extend(retired.into_values());
        gone.sort_unstable_by_key(|text| text.key);
        self.removed.extend(gone.iter().map(|text| text.key).filter(|key| self.added.remove(key).is_none()));
    }
}

/// About what the values take in a line.
fn bytes(values: &Tree) -> usize {
    let of_value = |value: &Tree| match &value.op {
        Op::Text(_, text) => text.len() + "'',".len(),
        Op::Range(least, most) if least == most => NUMBER_BYTES,
        _ => 3 * NUMBER_BYTES,
    };
    values.operands(Op::Any).iter().map(of_value).sum()
}

/// Each way to see the source as a frame and the values in its hole.
fn frames(source: &Source) -> Vec<(Tree, Tree)> {
    if source.is_exact { frames_of(&source.tree, MOST_HOLES) } else { Vec::new() }
}

fn frames_of(tree: &Tree, most: usize) -> Vec<(Tree, Tree)> {
    if tree.operands(Op::Any).iter().all(|value| matches!(value.op, Op::Text(Match::Equals, _) | Op::Range(..))) {
        return vec![(Tree::leaf(Op::Hole), tree.clone())];
    }
    let mut frames = Vec::new();
    for (index, part) in tree.below.iter().enumerate().filter(|_| !matches!(tree.op, Op::Not | Op::Any)) {
        if frames.len() == most {
            break;
        }
        frames.extend(frames_of(part, most - frames.len()).into_iter().map(|(inner, values)| {
            let mut below = tree.below.clone();
            below[index] = inner;
            below.sort_unstable();
            (Tree::raw(tree.op.clone(), below), values)
        }));
    }
    frames
}

pub(super) fn fill(frame: &Tree, values: &Tree) -> Tree {
    match frame.op {
        Op::Hole => values.clone(),
        Op::Not | Op::Any => frame.clone(),
        _ if frame.below.is_empty() => frame.clone(),
        _ => Tree::of(frame.op.clone(), frame.below.iter().map(|part| fill(part, values))),
    }
}
