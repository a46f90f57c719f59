//! Lanes without a cache: every element goes through every plane, from the leaves up.

use fearless_simd::{Simd, dispatch, prelude::*, u64x4};

use crate::index::lanes::{Bits, Group, Lanes, Plane};
use crate::matching::search::Message;

#[derive(Clone, Copy)]
struct Event {
    /// Where the rows of its name start.
    rows: usize,
    depth: u32,
    is_leaf: bool,
}

#[derive(Default)]
pub(super) struct Scratch {
    /// One for each element, and the document.
    events: Vec<Event>,
    /// By symbol, where the rows start of the names for which it is the narrowest test; 0 if none has come.
    starts: Vec<usize>,
    symbols: Vec<u32>,
    /// For each name of the message, its row in each group.
    rows: Vec<u16>,
    /// For each depth and plane, the lanes whose step is met below the open element there.
    met: Vec<Bits>,
    flips: Vec<Bits>,
    at_leaves: Vec<Bits>,
    matched: Vec<u64>,
}

/// Returns a bit for each lane that matches.
pub(super) fn run<'a>(lanes: &Lanes, message: &Message, scratch: &'a mut Scratch) -> &'a [u64] {
    let deepest = scratch.read(lanes, message);
    scratch.matched.clear();
    dispatch!(message.level, simd => {
        for (number, group) in lanes.groups.iter().enumerate() {
            scratch.run_group(simd, number, group, deepest);
        }
    });
    &scratch.matched
}

#[inline(always)]
fn load<S: Simd>(simd: S, bits: &Bits) -> u64x4<S> {
    u64x4::from_slice(simd, &bits.0)
}

/// The lanes for which all that hangs from this plane is as it should be.
#[inline(always)]
fn branches_met<S: Simd>(simd: S, plane: &Plane, met: &[Bits], flips: &[Bits]) -> u64x4<S> {
    let mut all = u64x4::splat(simd, !0);
    for child in usize::from(plane.children.start)..usize::from(plane.children.end) {
        all &= load(simd, &met[child]) ^ load(simd, &flips[child]);
    }
    all
}

impl Scratch {
    /// Lists the events and their rows, and returns the greatest depth.
    fn read(&mut self, lanes: &Lanes, message: &Message) -> usize {
        let (elements, groups) = (message.document.tape().elements(), lanes.groups.len());
        self.events.clear();
        self.events.push(Event { rows: 0, depth: 0, is_leaf: false });
        self.rows.clear();
        self.rows.resize(groups, 0);
        for (number, element) in elements.iter().enumerate().skip(1) {
            let class = message.class(element.name);
            let symbol = lanes.narrowest(class).0;
            self.starts.resize(self.starts.len().max(symbol as usize + 1), 0);
            if symbol != 0 && self.starts[symbol as usize] == 0 {
                self.symbols.push(symbol);
                let start = self.rows.len();
                self.starts[symbol as usize] = start;
                self.rows.resize(start + groups, 0);
                lanes.rows_for(class, |group, row| self.rows[start + group] = row);
            }
            let depth = self.events[element.parent as usize].depth + 1;
            self.events.push(Event {
                rows: self.starts[symbol as usize],
                depth,
                is_leaf: element.end as usize == number + 1,
            });
        }
        self.symbols.drain(..).for_each(|symbol| self.starts[symbol as usize] = 0);
        self.events.iter().map(|event| event.depth as usize).max().unwrap_or(0)
    }

    #[inline(always)]
    fn run_group<S: Simd>(&mut self, simd: S, number: usize, group: &Group, deepest: usize) {
        let (planes, count) = (&group.planes[..], group.planes.len());
        self.met.clear();
        self.met.resize((deepest + 1) * count, Bits::default());
        // A lane passes a child plane that it does not use, or negates, when nothing is met there.
        self.flips.clear();
        for plane in planes {
            self.flips.push(Bits((!load(simd, &plane.used) | load(simd, &plane.negated)).to_array()));
        }
        self.at_leaves.clear();
        for plane in planes {
            self.at_leaves.push(Bits(branches_met(simd, plane, &self.met, &self.flips).to_array()));
        }
        let (flips, at_leaves) = (&self.flips[..count], &self.at_leaves[..count]);

        // Backwards, each element comes after all below it.
        for event in self.events[1..].iter().rev() {
            let row = &group.row(self.rows[event.rows + number])[..count];
            let (above, own) = self.met[(event.depth as usize - 1) * count..][..2 * count].split_at_mut(count);
            // A step cannot be met by an element that is less deep.
            let reach = 1..usize::from(group.reach[(event.depth as usize).min(group.reach.len() - 1)]).min(count);
            if event.is_leaf {
                for plane in reach {
                    let here = load(simd, &group.masks[usize::from(row[plane])]) & load(simd, &at_leaves[plane]);
                    above[plane] = Bits((load(simd, &above[plane]) | here).to_array());
                }
                continue;
            }
            for plane in reach {
                let here =
                    load(simd, &group.masks[usize::from(row[plane])]) & branches_met(simd, &planes[plane], own, flips);
                let passed_up = load(simd, &own[plane]) & load(simd, &planes[plane].descendant);
                above[plane] = Bits((load(simd, &above[plane]) | here | passed_up).to_array());
            }
            own.fill(Bits::default());
        }
        self.matched
            .extend((load(simd, &planes[0].used) & branches_met(simd, &planes[0], &self.met, flips)).to_array());
    }
}
