//! Bounding boxes around roots that differ only in their ranges. The two that add the least volume are joined first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use arrayvec::ArrayVec;
use hashbrown::HashMap;

use crate::summary::read::Source;
use crate::summary::tree::{Op, Rank, Tree, Trees};

/// A tree with more ranges than this gets no box.
const MOST_RANGES: usize = 8;
/// About so many pairs are compared in all. More boxes than that allows are first cut into blocks of neighbours.
const COMPARISONS: usize = 1 << 25;
const LARGEST_BLOCK: usize = 1024;

type Ends = [Rank; 2];

/// Nested boxes of `fewest` roots or more, each with its roots in ascending order.
pub(super) fn around(roots: &[&Source], fewest: usize, mut visit: impl FnMut(Tree, &[u32])) {
    let (mut groups, mut numbers) = (Vec::<(Tree, Vec<_>)>::new(), HashMap::new());
    for (root, source) in (0..).zip(roots) {
        let mut ranges = Vec::new();
        let shape = with_ranges(&source.tree, Tree::raw, &mut |tree| match tree.op {
            Op::Range(least, most) if least < most => {
                ranges.push([least, most]);
                Some(Tree::leaf(Op::Hole))
            }
            _ => None,
        });
        if let Some(shape) = shape.filter(|_| ranges.len() <= MOST_RANGES) {
            let number = *numbers.entry(shape).or_insert_with_key(|shape| {
                groups.push((shape.clone(), Vec::new()));
                groups.len() - 1
            });
            groups[number].1.push((root, ranges));
        }
    }
    let block = (COMPARISONS / roots.len()).clamp(2, LARGEST_BLOCK);
    for (shape, members) in groups.iter().filter(|(_, members)| members.len() >= fewest) {
        let scales: Vec<_> = (0..members[0].1.len()).map(|side| scale(members, side)).collect();
        let place = |(scale, ends): (&Vec<Rank>, &Ends)| ends.map(|end| scale.partition_point(|&one| one < end) as u32);
        let boxes = members.iter().map(|(root, ranges)| Cluster {
            sides: scales.iter().zip(ranges).map(place).collect(),
            roots: vec![*root],
            reported: 1,
        });
        join_all(boxes.collect(), block, &mut |cluster| {
            // A box must grow by an eighth to be worth another, so a root is in few.
            let count = cluster.roots.len();
            if count >= fewest && (8 * count >= 9 * cluster.reported || count == members.len()) {
                cluster.reported = count;
                cluster.roots.sort();
                let mut ends = scales.iter().zip(&cluster.sides).map(|(scale, side)| side.map(|at| scale[at as usize]));
                let tree = with_ranges(shape, Tree::of, &mut |tree| {
                    let [least, most] = (tree.op == Op::Hole).then(|| ends.next())??;
                    Some(Tree::leaf(Op::Range(least, most)))
                });
                visit(tree.expect("a shape has a hole"), &cluster.roots);
            }
        });
    }
}

/// The tree with leaves replaced from left to right, unless none is. Under `not()` a wider range would lose matches.
fn with_ranges(
    tree: &Tree,
    build: fn(Op, Trees) -> Tree,
    replace: &mut impl FnMut(&Tree) -> Option<Tree>,
) -> Option<Tree> {
    if tree.below.is_empty() {
        return replace(tree);
    }
    let mut below = None;
    for (index, part) in tree.below.iter().enumerate().filter(|_| tree.op != Op::Not) {
        if let Some(part) = with_ranges(part, build, replace) {
            below.get_or_insert_with(|| tree.below.clone())[index] = part;
        }
    }
    Some(build(tree.op.clone(), below?))
}

/// The ends of one side, in order. Lengths are measured in these, so that units and outliers do not matter.
fn scale(members: &[(u32, Vec<Ends>)], side: usize) -> Vec<Rank> {
    let mut ends: Vec<_> = members.iter().flat_map(|(_, ranges)| ranges[side]).collect();
    ends.sort_unstable();
    ends.dedup();
    ends
}

struct Cluster {
    /// Places on the scales.
    sides: ArrayVec<[u32; 2], MOST_RANGES>,
    roots: Vec<u32>,
    /// The roots of the largest box within it that was given out.
    reported: usize,
}

impl Cluster {
    fn hull(&self, other: &Self) -> impl Iterator<Item = [u32; 2]> {
        self.sides.iter().zip(&other.sides).map(|(one, other)| [one[0].min(other[0]), one[1].max(other[1])])
    }

    fn volume_with(&self, other: &Self) -> f64 {
        self.hull(other).map(|[least, most]| f64::from(most - least)).product()
    }

    fn join(mut self, mut other: Self, joined: &mut impl FnMut(&mut Self)) -> Self {
        self.sides = self.hull(&other).collect();
        self.roots.append(&mut other.roots);
        self.reported = self.reported.max(other.reported);
        joined(&mut self);
        self
    }
}

fn join_all(mut clusters: Vec<Cluster>, block: usize, joined: &mut impl FnMut(&mut Cluster)) -> Cluster {
    if clusters.len() <= block {
        return join_nearest(clusters, joined);
    }
    let middle = |cluster: &Cluster, side: usize| cluster.sides[side][0] + cluster.sides[side][1];
    let spread = |&side: &usize| {
        let middles = clusters.iter().map(|cluster| middle(cluster, side));
        middles.clone().max().unwrap_or(0) - middles.min().unwrap_or(0)
    };
    let (side, half) = ((0..clusters[0].sides.len()).max_by_key(spread).unwrap_or(0), clusters.len() / 2);
    clusters.select_nth_unstable_by_key(half, |cluster| middle(cluster, side));
    let upper = join_all(clusters.split_off(half), block, joined);
    join_all(clusters, block, joined).join(upper, joined)
}

fn join_nearest(clusters: Vec<Cluster>, joined: &mut impl FnMut(&mut Cluster)) -> Cluster {
    let with_volume = |cluster: Cluster| Some((cluster.volume_with(&cluster), cluster));
    let mut all: Vec<_> = clusters.into_iter().map(with_volume).collect();
    // Each looks only among those before it, as a later one will find it.
    let nearest = |all: &[Option<(f64, Cluster)>], at: usize| {
        let (own, cluster) = all[at].as_ref()?;
        let added = all[..at].iter().enumerate().filter_map(|(other, earlier)| {
            let (volume, earlier) = earlier.as_ref()?;
            Some((Rank::of(cluster.volume_with(earlier) - own - volume), other))
        });
        added.min().map(|(added, other)| Reverse((added, at, other)))
    };
    let mut pairs: BinaryHeap<_> = (0..all.len()).filter_map(|at| nearest(&all, at)).collect();
    while let Some(Reverse((_, mut at, other))) = pairs.pop() {
        if let [one @ Some(_), other @ Some(_)] = all.get_disjoint_mut([at, other]).expect("they differ")
            && let Some(((_, one), (_, other))) = one.take().zip(other.take())
        {
            at = all.len();
            all.push(with_volume(one.join(other, joined)));
        }
        pairs.extend(nearest(&all, at));
    }
    all.pop().flatten().expect("the last one holds all").1
}
