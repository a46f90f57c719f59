//! Runs the lanes on a short message without a cache: each part of a twig gets the set of elements where it holds.
//!
//! A part holds in the intersection of four sets: what the extended part has propagated, the elements with its name,
//! what its side branch has propagated, and the elements at its depths. Parts are tried from the leaves of the twigs
//! up, and only if the part that they extend holds somewhere. Most do not, so most twigs are never looked at.
//!
//! Take `//a/b/c` and `//a/d/c` on `<a><b><c/></b><x><c/></x></a>`, whose elements are numbered 1 to 5. The part `c`
//! holds at `{3, 5}`, and propagates the parents `{2, 4}`. `b/c` holds at `{2}` and propagates `{1}`, where `a/b/c`
//! holds and accepts. `d/c` holds nowhere, so `a/d/c` is not tried.

use fearless_simd::{Simd, dispatch, prelude::*, u32x8, u64x4};

use super::groups::{BITS, Bits};
use super::parts::{Consequence, Parts, Propagation, Test};
use crate::index::message::Message;

/// The indexes of the full set, and of the set for the first `Depths`.
const FULL: usize = 1;
const FIRST_DEPTHS: usize = 2;
/// The sets may take this much memory beyond the size of the parts.
const SPARE_BYTES: usize = 4 << 20;
/// The nanoseconds that it takes to try a part, and to propagate from one element, if a set is one `Bits`.
const WORK_TO_TRY: usize = 3;
const WORK_TO_PROPAGATE: usize = 2;

#[derive(Default)]
pub(super) struct Sets {
    /// The empty set, the full one, one for each `Depths`, and then as many as are found.
    sets: Vec<Bits>,
    /// For each element, the set that each `Propagation` makes of that element alone.
    propagated: Vec<Bits>,
    depths: Vec<u32>,
    /// The index of the set in each slot.
    slots: Vec<u32>,
    /// The candidates of the height at hand, and those of the next height.
    candidates: [Candidates; 2],
}

/// Parts to try, and the sets of the parts that they extend.
#[derive(Default)]
struct Candidates {
    parts: Vec<u32>,
    sources: Vec<u32>,
    len: usize,
}

fn insert(set: &mut [Bits], element: usize) {
    set[element / BITS].set_if(element % BITS, true);
}

#[inline(always)]
fn grow<T: Clone + Default>(items: &mut Vec<T>, len: usize) {
    if items.len() < len {
        items.resize(len, T::default());
    }
}

impl Sets {
    /// Sets the bit of each lane that matches, and returns the work. Gives up if the work would exceed `budget`, or
    /// if the message is long, since `propagated` grows with the square of its length.
    pub(super) fn run(
        &mut self,
        graph: &Parts,
        message: &Message,
        matched: &mut [u64],
        budget: usize,
    ) -> Option<usize> {
        match message.document.tape().elements().len().div_ceil(BITS) {
            1 => self.run_with::<1>(graph, message, matched, budget),
            2 => self.run_with::<2>(graph, message, matched, budget),
            3..=4 => self.run_with::<4>(graph, message, matched, budget),
            5..=8 => self.run_with::<8>(graph, message, matched, budget),
            _ => None,
        }
    }

    /// A set is `N` times `Bits`.
    fn run_with<const N: usize>(
        &mut self,
        graph: &Parts,
        message: &Message,
        matched: &mut [u64],
        budget: usize,
    ) -> Option<usize> {
        let most_sets = (SPARE_BYTES + graph.memory()) / size_of::<[Bits; N]>();
        let mut count = self.read::<N>(graph, message);
        let mut work = 8 * N * self.depths.len() + graph.slots.len() / 8;
        let Self { sets, propagated, slots, candidates: [now, next], .. } = self;
        let (tests, consequences) = (&graph.tests[..], &graph.consequences[..]);
        let propagated = propagated.as_chunks::<N>().0.as_chunks::<4>().0;
        dispatch!(message.level, simd => {
            next.len = 0;
            next.add_extensions(simd, consequences, 0, FULL);
            while next.len != 0 {
                std::mem::swap(now, next);
                next.len = 0;
                work += WORK_TO_TRY * now.len * N.div_ceil(2);
                for (numbers, sources) in now.parts[..now.len].chunks(64).zip(now.sources.chunks(64)) {
                    if work > budget || count > most_sets {
                        return None;
                    }
                    grow(sets, (count + 64) * N);
                    let mut tables = Tables { tests, sets: sets.as_chunks_mut::<N>().0, slots, propagated };
                    // Most candidates fail, so a first pass finds the others without a store or a branch.
                    let mut live = 0_u64;
                    for (&number, &source) in numbers.iter().zip(sources).rev() {
                        // SAFETY: `add_extensions` lists only parts of the graph, each with a set that was made.
                        let holds = unsafe { tables.holds_at(simd, number, source) };
                        let any = holds[1..].iter().fold(holds[0], #[inline(always)] |any, &more| any | more);
                        live = 2 * live + u64::from(!any.simd_eq(0).all_true());
                    }
                    while live != 0 {
                        let at = live.trailing_zeros() as usize;
                        live &= live - 1;
                        // SAFETY: this is one of the same candidates.
                        let holds = unsafe { tables.holds_at(simd, numbers[at], sources[at]) };
                        work += tables.propagate(simd, consequences[numbers[at] as usize], holds, count, matched);
                        next.add_extensions(simd, consequences, numbers[at] as usize, count);
                        count += 1;
                    }
                }
            }
            Some(work)
        })
    }

    /// Fills `propagated`, and makes the sets of depths and names. Returns how many sets there are.
    fn read<const N: usize>(&mut self, graph: &Parts, message: &Message) -> usize {
        let elements = message.document.tape().elements();
        let deepest = usize::from(graph.deepest.0) / 2;
        let mut count = FIRST_DEPTHS + 2 * (deepest + 1);
        grow(&mut self.sets, (count + 2 * elements.len()) * N);
        grow(&mut self.propagated, 4 * elements.len() * N);
        let (sets, propagated) =
            (self.sets.as_chunks_mut::<N>().0, self.propagated.as_chunks_mut::<N>().0.as_chunks_mut::<4>().0);
        let empty = [Bits::default(); N];
        sets[..count].fill(empty);
        sets[FULL] = [Bits::FULL; N];
        self.slots.clone_from(&graph.slots);
        self.depths.clear();
        self.depths.push(0);
        insert(&mut sets[FIRST_DEPTHS], 0);
        let mut own = empty;
        insert(&mut own, 0);
        propagated[0] = [empty, empty, own, own];
        for (number, element) in elements.iter().enumerate().skip(1) {
            let (parent, mut own) = (element.parent as usize, empty);
            insert(&mut own, number);
            let [_, above, parents, _] = propagated[parent];
            propagated[number] = [parents, std::array::from_fn(|at| above[at].or(parents[at])), own, own];
            let depth = self.depths[parent] as usize + 1;
            self.depths.push(depth as u32);
            insert(&mut sets[FIRST_DEPTHS + (2 * depth).min(2 * deepest + 1)], number);
            for symbol in message.class(element.name).nested() {
                let slot = &mut self.slots[symbol.0 as usize];
                if *slot == 0 {
                    (*slot, sets[count]) = (count as u32, empty);
                    count += 1;
                }
                insert(&mut sets[*slot as usize], number);
            }
        }
        let mut deeper = sets[FIRST_DEPTHS + 2 * deepest + 1];
        for [exactly, at_least] in sets[FIRST_DEPTHS..].as_chunks_mut().0[..=deepest].iter_mut().rev() {
            deeper = std::array::from_fn(|at| deeper[at].or(exactly[at]));
            *at_least = deeper;
        }
        count
    }
}

impl Candidates {
    /// Lists the parts that extend part `number`. They are written eight at a time, so that few take a second round.
    #[inline(always)]
    fn add_extensions<S: Simd>(&mut self, simd: S, consequences: &[Consequence], number: usize, set: usize) {
        let (first, end) = (consequences[number].extensions, consequences[number + 1].extensions);
        let (mut at, mut next) = (self.len, u32x8::from_slice(simd, &[0, 1, 2, 3, 4, 5, 6, 7]) + first);
        self.len += (end - first) as usize;
        if self.parts.len() < self.len + 8 {
            self.parts.resize(2 * self.len + 8, 0);
            self.sources.resize(2 * self.len + 8, 0);
        }
        loop {
            self.parts[at..at + 8].copy_from_slice(&next.to_array());
            self.sources[at..at + 8].fill(set as u32);
            (at, next) = (at + 8, next + 8);
            if at >= self.len {
                break;
            }
        }
    }
}

struct Tables<'a, const N: usize> {
    tests: &'a [Test],
    sets: &'a mut [[Bits; N]],
    slots: &'a mut [u32],
    propagated: &'a [[[Bits; N]; 4]],
}

impl<const N: usize> Tables<'_, N> {
    /// Returns the elements where a part holds.
    ///
    /// # Safety
    /// `number` must be that of a part, and `source` that of a set.
    #[inline(always)]
    unsafe fn holds_at<S: Simd>(&self, simd: S, number: u32, source: u32) -> [u64x4<S>; N] {
        let mut holds = [u64x4::splat(simd, !0); N];
        // SAFETY: a part names only slots and depths that `read` has filled, and a slot only a set that was made.
        unsafe {
            let part = self.tests.get_unchecked(number as usize);
            let slot = |slot: u32| *self.slots.get_unchecked(slot as usize) as usize;
            for set in [source as usize, slot(part.name), slot(part.side), FIRST_DEPTHS + usize::from(part.depths.0)] {
                for (holds, bits) in holds.iter_mut().zip(self.sets.get_unchecked(set)) {
                    *holds &= bits.load(simd);
                }
            }
        }
        holds
    }

    /// Makes set `number` from the elements where a part holds, and puts it in the slot of the part. Returns the work.
    #[inline(always)]
    fn propagate<S: Simd>(
        &mut self,
        simd: S,
        part: Consequence,
        holds: [u64x4<S>; N],
        number: usize,
        matched: &mut [u64],
    ) -> usize {
        let (set, propagated, mut words) = (&mut self.sets[number], self.propagated, 0_u64);
        for at in 0..N {
            set[at] = Bits(holds[at].to_array());
            words |= (!holds[at].simd_eq(0)).to_bitmask() << (4 * at);
        }
        let (mut union, mut elements) = ([u64x4::splat(simd, 0); N], 0);
        while words != 0 {
            let at = words.trailing_zeros() as usize;
            words &= words - 1;
            let mut word = set[at / 4].0[at % 4];
            elements += word.count_ones() as usize;
            loop {
                let own = &propagated[64 * at + word.trailing_zeros() as usize][part.propagation as usize];
                for at in 0..N {
                    union[at] |= own[at].load(simd);
                }
                word &= word - 1;
                if word == 0 {
                    break;
                }
            }
        }
        for at in 0..N {
            set[at] = Bits(if part.negated { !union[at] } else { union[at] }.to_array());
        }
        // Without a branch: a part that accepts sets slot 0 to what it is, and any other sets no lane.
        let accepts = part.propagation == Propagation::Accept;
        let (lane, slot) = std::hint::select_unpredictable(accepts, (part.outlet, 0), (0, part.outlet));
        matched[lane as usize / 64] |= u64::from(accepts) << (lane % 64);
        self.slots[slot as usize] = std::hint::select_unpredictable(slot == 0, FULL as u32, number as u32);
        WORK_TO_PROPAGATE * (elements * N.div_ceil(2) + 2)
    }
}
