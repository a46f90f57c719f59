//! Lanes without a cache, in a time that only the sizes decide: every element goes through every plane.

use std::cell::Cell;

use fearless_simd::{Simd, dispatch, prelude::*, u64x4};

use super::search::load;
use crate::index::lanes::{Bits, Group, Lanes, Plane, WORDS};
use crate::index::message::Message;
use crate::plan::Class;

const WORK_FOR_PLANE: usize = 2;
/// Groups are taken so many at a time that their rows for all names of the message are no more than this.
const MOST_ROWS: usize = 1 << 18;

/// An element, or the document.
#[derive(Clone, Copy)]
struct Event {
    /// The number of its name within the message.
    name: u32,
    is_leaf: bool,
    /// Its level in `met`: one more than its depth.
    level: u32,
    /// The level with what its later siblings have met: its parent's, or 0 if it has none.
    siblings: u32,
}

#[derive(Default)]
pub(super) struct Scratch {
    events: Vec<Event>,
    /// By symbol, the number of the names for which it is the narrowest test; 0 if none has come.
    numbers: Vec<u32>,
    /// Of the names numbered from 1.
    classes: Vec<Class>,
    /// For each name of the message, its row in each of some groups.
    rows: Vec<u16>,
    /// For each level and plane, the lanes whose step is met below the open element there.
    /// Level 0 has none, and plane 0, which stands for a missing branch, has all.
    met: Vec<Bits>,
}

/// The work for one element.
pub(super) fn work(lanes: &Lanes) -> usize {
    lanes.groups.iter().map(|group| WORK_FOR_PLANE * (group.planes.len() + 2)).sum()
}

/// Writes a bit for each lane: whether it matches.
pub(super) fn run(lanes: &Lanes, message: &Message, scratch: &mut Scratch, matched: &mut [u64]) {
    scratch.read(lanes, message);
    let Scratch { events, classes, rows, met, .. } = scratch;
    let stride = lanes.groups.iter().map(|group| group.planes.len()).max().unwrap_or(1);
    let levels = events.iter().map(|event| event.level as usize + 1).max().unwrap_or(1);
    met.resize(met.len().max(levels * stride), Bits::default());
    met[..stride].fill(Bits::default());
    met.iter_mut().step_by(stride).take(levels).for_each(|missing| *missing = !Bits::default());
    let groups = (MOST_ROWS / (classes.len() + 1)).clamp(1, lanes.groups.len());
    for (number, (group, matched)) in lanes.groups.iter().zip(matched.as_chunks_mut().0).enumerate() {
        if number % groups == 0 {
            rows.clear();
            rows.resize((classes.len() + 1) * groups, 0);
            for (&class, rows) in classes.iter().zip(rows.chunks_mut(groups).skip(1)) {
                lanes.rows_for(class, |group, row| _ = rows.get_mut(group.wrapping_sub(number)).map(|own| *own = row));
            }
        }
        let pass = Pass { group, events, rows: &rows[number % groups..], groups, met, stride };
        *matched = match group.is_plain {
            true => dispatch!(message.level, simd => pass.run::<_, true>(simd)),
            false => dispatch!(message.level, simd => pass.run::<_, false>(simd)),
        };
    }
}

impl Scratch {
    /// Lists the events and their names.
    fn read(&mut self, lanes: &Lanes, message: &Message) {
        let elements = message.document.tape().elements();
        self.events.clear();
        self.events.push(Event { name: 0, is_leaf: elements.len() == 1, level: 1, siblings: 0 });
        self.classes.clear();
        for (number, element) in elements.iter().enumerate().skip(1) {
            let class = message.class(element.name);
            let symbol = lanes.narrowest(class).0;
            self.numbers.resize(self.numbers.len().max(symbol as usize + 1), 0);
            if symbol != 0 && self.numbers[symbol as usize] == 0 {
                self.classes.push(class);
                self.numbers[symbol as usize] = self.classes.len() as u32;
            }
            let parent = self.events[element.parent as usize];
            self.events.push(Event {
                name: self.numbers[symbol as usize],
                is_leaf: element.end as usize == number + 1,
                level: parent.level + 1,
                siblings: if element.end == elements[element.parent as usize].end { 0 } else { parent.level },
            });
        }
        self.classes.iter().for_each(|&class| self.numbers[lanes.narrowest(class).0 as usize] = 0);
    }
}

/// One group's pass over a message.
struct Pass<'a> {
    group: &'a Group,
    events: &'a [Event],
    /// The row of name `n` is `rows[n * groups]`.
    rows: &'a [u16],
    groups: usize,
    met: &'a mut [Bits],
    stride: usize,
}

impl Pass<'_> {
    #[inline(always)]
    fn run<S: Simd, const IS_PLAIN: bool>(self, simd: S) -> [u64; WORDS] {
        let Self { group, events, rows, groups, met, stride } = self;
        let (planes, met) = (&group.planes[..], Cell::from_mut(met).as_slice_of_cells());
        let level = |level: u32| &met[level as usize * stride..][..planes.len()];
        // Backwards, each element comes after all below it.
        for event in events[1..].iter().rev() {
            let (above, siblings, own) = (level(event.level - 1), level(event.siblings), level(event.level));
            let masks = group.masks(rows[event.name as usize * groups]);
            if event.is_leaf {
                for at in 1..planes.len() {
                    let here = load(simd, masks(at)) & load(simd, &planes[at].at_leaves);
                    above[at].set(Bits((load(simd, &siblings[at].get()) | here).to_array()));
                }
                continue;
            }
            for at in 1..planes.len() {
                let here = load(simd, masks(at)) & branches_met::<S, IS_PLAIN>(simd, group, at, &planes[at], own);
                let passed_up = load(simd, &own[at].get()) & load(simd, &planes[at].descendant);
                above[at].set(Bits((load(simd, &siblings[at].get()) | here | passed_up).to_array()));
            }
        }
        let holds = match events[0].is_leaf {
            true => load(simd, &planes[0].at_leaves),
            false => branches_met::<S, IS_PLAIN>(simd, group, 0, &planes[0], level(events[0].level)),
        };
        (holds & load(simd, &planes[0].used)).to_array()
    }
}

/// The lanes for which all that hangs from a plane is as it should be.
#[inline(always)]
fn branches_met<S: Simd, const IS_PLAIN: bool>(
    simd: S,
    group: &Group,
    at: usize,
    plane: &Plane,
    met: &[Cell<Bits>],
) -> u64x4<S> {
    if IS_PLAIN {
        let [first, second] = plane.first_two;
        return load(simd, &met[usize::from(first)].get()) & load(simd, &met[usize::from(second)].get());
    }
    let mut all = u64x4::splat(simd, !0);
    for (child, plane) in group.children(at) {
        all &= load(simd, &met[child].get()) ^ load(simd, &plane.negated);
    }
    all
}
