//! The *traits* of a subscription: simple twigs that it implies, such as one of its paths with a widened test.

use hashbrown::HashMap;

use super::boxes;
use super::values::{Field, LEVELS, Values};
use crate::Namespaces;
use crate::summary::read::{Reader, Source};
use crate::summary::tree::{Axis, Match, Name, Op, Tree};

/// A root gives no more traits than this, and none from a test of more ops than the second.
const MOST_TRAITS: usize = 96;
const LARGEST_TEST: usize = 32;
/// Among more roots than this, a trait has only the end of its path, as there is not the time for more.
const FEW_ROOTS: usize = 100_000;
/// A value this long seldom stands in another attribute than its own, and is taken to be only so much commoner there.
const TELLING_BYTES: usize = 8;
const ELSEWHERE: f64 = 1.25;

pub(super) struct Trait {
    pub(super) tree: Tree,
    pub(super) xpath: String,
    /// The roots that have it, ascending.
    pub(super) roots: Vec<u32>,
    /// Its frame and its value, if it is an equality, which a list can hold beside others.
    pub(super) listable: Option<(Tree, Tree)>,
    /// The share of messages that have it, by [`Values::share`].
    pub(super) guess: f64,
    /// The unwanted samples that have it, ascending. None if it reads a property, of which samples say nothing.
    pub(super) hits: Option<Vec<u32>>,
}

/// One of a root's traits.
#[derive(Clone, Copy)]
pub(super) struct Use {
    pub(super) number: u32,
    /// Those that come from one step or test of the root have the same.
    pub(super) origin: u8,
    /// It is the one before, with more of its path.
    pub(super) is_lengthened: bool,
}

pub(super) struct Traits {
    pub(super) all: Vec<Trait>,
    /// By root.
    pub(super) uses: Vec<Vec<Use>>,
}

impl Traits {
    /// The traits that several roots have or that can be listed, as far as they can be written in `longest` bytes.
    pub(super) fn of(roots: &[&Source], reader: &mut Reader, namespaces: &Namespaces, longest: usize) -> Self {
        let values = Values::of(roots.iter().map(|root| &root.tree));
        let lengths = if roots.len() > FEW_ROOTS { 1 } else { usize::MAX };
        // Most traits belong to one root, so they are first counted by their hashes, and not kept.
        let mut is_shared = HashMap::new();
        for root in roots {
            for found in Walk::over(&root.tree, &values, lengths) {
                is_shared.entry(found.tree.hash).and_modify(|is_shared| *is_shared = true).or_insert(false);
            }
        }
        let (mut all, mut numbers) = (Vec::<Trait>::new(), HashMap::new());
        let mut create = |tree: &Tree, listable: Option<(Tree, Tree)>, guess: f64| {
            let xpath = reader.write(tree, namespaces).filter(|xpath| xpath.len() <= longest)?;
            let hits = (!reads_property(tree)).then(Vec::new);
            Some(Trait { tree: tree.clone(), xpath, roots: Vec::new(), listable, guess, hits })
        };
        let guess = |tree: &Tree| values.share(tree, Field::default());
        let mut uses_of = |(root, source): (u32, &&Source)| {
            let mut uses = Vec::new();
            let mut is_after_use = false;
            for Found { tree, listable, named, origin, is_lengthened } in Walk::over(&source.tree, &values, lengths) {
                let is_wanted = is_shared[&tree.hash] || listable.is_some() && !is_lengthened;
                let number_anew = |tree: &Tree| {
                    let guess = named.map_or_else(|| guess(tree), |named| ELSEWHERE * guess(&named));
                    all.push(create(tree, listable, guess)?);
                    Some(all.len() as u32 - 1)
                };
                let number = is_wanted.then(|| *numbers.entry(tree).or_insert_with_key(number_anew)).flatten();
                let number = number.filter(|&number| all[number as usize].roots.last() != Some(&root));
                if let Some(number) = number {
                    all[number as usize].roots.push(root);
                    uses.push(Use { number, origin, is_lengthened: is_lengthened && is_after_use });
                }
                is_after_use = number.is_some();
            }
            uses
        };
        let uses = (0..).zip(roots).map(&mut uses_of).collect();
        boxes::around(roots, (roots.len() / FEW_ROOTS).max(2), |tree, roots| {
            all.extend(create(&tree, None, guess(&tree)).map(|one| Trait { roots: roots.to_vec(), ..one }));
        });
        Self { all, uses }
    }
}

fn reads_property(tree: &Tree) -> bool {
    matches!(tree.op, Op::Step(Axis::Property, _)) || tree.below.iter().any(reads_property)
}

struct Found {
    tree: Tree,
    listable: Option<(Tree, Tree)>,
    /// The trait that it was made from, by leaving its names out.
    named: Option<Tree>,
    origin: u8,
    is_lengthened: bool,
}

struct Walk<'a> {
    values: &'a Values,
    /// How many lengths of each path are noted.
    lengths: usize,
    path: Vec<&'a Op>,
    found: Vec<Found>,
    origin: u8,
}

impl<'a> Walk<'a> {
    fn over(tree: &'a Tree, values: &'a Values, lengths: usize) -> Vec<Found> {
        let mut walk = Self { values, lengths, path: Vec::new(), found: Vec::new(), origin: 0 };
        walk.visit(tree, Field::default());
        walk.found
    }

    fn visit(&mut self, tree: &'a Tree, field: Field) {
        if self.found.len() >= MOST_TRAITS {
            return;
        }
        match &tree.op {
            // What holds of the first node holds of some node.
            Op::All | Op::First => tree.below.iter().for_each(|part| self.visit(part, field)),
            op @ Op::Step(axis, _) if axis.leads_down() => {
                self.path.push(op);
                self.origin = self.origin.wrapping_add(1);
                self.note(None);
                tree.below.iter().for_each(|part| self.visit(part, field.below(op)));
                self.path.pop();
            }
            Op::Position(..) => {}
            _ if tree.size > LARGEST_TEST => {}
            _ => {
                let mut last = tree.clone();
                self.note(Some(tree));
                for wider in (0..LEVELS).map(|level| self.values.widen(tree, field, level)) {
                    if wider.is_always() {
                        break;
                    } else if wider != last {
                        self.note(Some(&wider));
                        last = wider;
                    }
                }
            }
        }
    }

    /// Notes the test at the end of the last one or two elements of the path, and at the end of all of it.
    fn note(&mut self, test: Option<&Tree>) {
        let is_element = |step: &Op| matches!(step, Op::Step(Axis::Child | Axis::Descendant, _));
        let elements = self.path.iter().take_while(|step| is_element(step)).count();
        let starts = [1, 2].into_iter().filter_map(|kept| elements.checked_sub(kept).filter(|&start| start > 0));
        for (index, start) in starts.chain([0]).take(self.lengths).enumerate() {
            let along = |end: Option<Tree>| {
                let steps = self.path.iter().enumerate().skip(start).rev();
                steps.fold(end, |below, (at, &step)| match step {
                    Op::Step(_, name) if at == start && start > 0 => {
                        Some(Tree::raw(Op::Step(Axis::Descendant, name.clone()), below.into_iter().collect()))
                    }
                    _ => Some(Tree::of(step.clone(), below)),
                })
            };
            let is_equality = |test: &&Tree| match test.op {
                Op::Range(least, most) => least == most,
                _ => matches!(test.op, Op::Text(Match::Equals, _)),
            };
            let listable =
                test.filter(is_equality).and_then(|test| Some((along(Some(Tree::leaf(Op::Hole)))?, test.clone())));
            let (origin, is_lengthened) = (self.origin, index > 0);
            let Some(tree) = along(test.cloned()) else { continue };
            if !is_lengthened && self.lengths > 1 {
                self.found.extend(test.and_then(|test| self.in_any_attribute(test, &tree)));
            }
            self.found.push(Found { tree, listable, named: None, origin, is_lengthened });
        }
    }

    /// Without its names, a list has room for more values.
    fn in_any_attribute(&self, test: &Tree, named: &Tree) -> Option<Found> {
        let anywhere = |test| {
            let steps = [Axis::Attribute, Axis::Descendant].into_iter();
            steps.fold(test, |below, axis| Tree::of(Op::Step(axis, Name::default()), [below]))
        };
        let is_telling = matches!(&test.op, Op::Text(Match::Equals, text) if text.len() >= TELLING_BYTES);
        (is_telling
            && matches!(self.path[..], [Op::Step(Axis::Child | Axis::Descendant, _), .., Op::Step(Axis::Attribute, _)]))
        .then(|| Found {
            tree: anywhere(test.clone()),
            listable: Some((anywhere(Tree::leaf(Op::Hole)), test.clone())),
            named: Some(named.clone()),
            origin: self.origin,
            is_lengthened: false,
        })
    }
}
