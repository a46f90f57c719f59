//! Replaces groups of roots by what they have in common, until few enough lines are left.

mod boxes;
mod candidates;
mod choice;
mod lists;
mod traits;
mod values;

use hashbrown::HashSet;

use super::forest::Forest;
use super::merge::fill;
use super::normal::fuse;
use super::proof::covers;
use super::read::{Reader, Source};
use super::tree::{Axis, Op, Tree};
use super::{SampleError, Summary, SummaryLine};
use crate::support::simd;
use crate::{Engine, Message, Namespaces, Options};
use candidates::Candidates;
use traits::Traits;

/// No more unwanted samples than this are weighed.
const MOST_SAMPLES: usize = 50_000;
/// Nor any more once the traits have matched them so often.
const MOST_HITS: usize = 1 << 26;
/// A line is narrowed by trying so many of the traits that all its roots have.
const MOST_NARROWINGS: usize = 12;
/// However short the subscriptions are, a line may have this many bytes.
const SHORT_LINE: usize = 40;

pub(super) fn reduce(summary: &mut Summary, max: usize, samples: &[Message]) -> Result<Vec<SummaryLine>, SampleError> {
    let (roots, reader) = (summary.forest.roots(), &mut summary.reader);
    let own = roots.iter().map(|root| (&*root.xpath, &*root.namespaces));
    let mut unwanted = Vec::new();
    match_each(&summary.options, own, samples, |index, ids| {
        unwanted.extend(ids.is_empty().then_some(samples[index]));
        true
    })?;
    if roots.len() <= max {
        return Ok(numbered(&roots));
    }
    unwanted.truncate(MOST_SAMPLES);

    let (namespaces, longest) = (prefixes(&roots), longest_line(&roots));
    let mut traits = Traits::of(&roots, reader, &namespaces, longest);
    let (mut hits, mut total, mut weighed) = (vec![Vec::new(); traits.all.len()], 0, 0);
    let texts = traits.all.iter().map(|one| (&*one.xpath, &namespaces));
    match_each(&summary.options, texts, &unwanted, |index, ids| {
        ids.iter().for_each(|&id| hits[id as usize].push(index as u32));
        (total, weighed) = (total + ids.len(), index + 1);
        total < MOST_HITS
    })?;
    traits.all.iter_mut().zip(hits).for_each(|(one, hits)| one.hits = one.hits.take().and(Some(hits)));

    let candidates = Candidates::of(&traits, weighed, longest);
    let choice = choice::choose(&candidates, roots.len(), max);
    let mut lines = Lines { roots: &roots, traits: &traits, samples: weighed, reader, namespaces, longest };
    // Some of the lines may cover others.
    let mut forest = Forest::default();
    for (root, _) in roots.iter().zip(&choice).filter(|(_, candidate)| candidate.is_none()) {
        forest.add(Source::clone(root));
    }
    for (tree, members) in gather(&candidates, &traits, &choice) {
        forest.add(lines.line(tree, &members));
    }
    Ok(numbered(&forest.roots()))
}

fn numbered(sources: &[&Source]) -> Vec<SummaryLine> {
    let line = |(key, source): (u64, &&Source)| SummaryLine {
        key,
        xpath: source.xpath.to_string(),
        namespaces: (*source.namespaces).clone(),
    };
    (0..).zip(sources).map(line).collect()
}

/// Gives `visit` each sample's index, and the places of the expressions that match it or are undecided,
/// until it returns false.
fn match_each<'a>(
    options: &Options,
    expressions: impl Iterator<Item = (&'a str, &'a Namespaces)>,
    samples: &[Message],
    mut visit: impl FnMut(usize, &[u32]) -> bool,
) -> Result<(), SampleError> {
    if samples.is_empty() {
        return Ok(());
    }
    let level = simd::level_or_best();
    let engine = Engine::with_level(Options { shards: 1, ..options.clone() }, level);
    for (id, (xpath, namespaces)) in (0..).zip(expressions) {
        engine.add_with(id, xpath, namespaces).expect("it was read under the same options");
    }
    let mut matcher = engine.matcher();
    for (index, sample) in samples.iter().enumerate() {
        let matches = sample.match_on(&mut matcher).map_err(|error| SampleError { index, error })?;
        if !visit(index, &[matches.ids(), matches.undecided()].concat()) {
            break;
        }
    }
    Ok(())
}

/// Half as much again as all but the longest tenth of the roots.
fn longest_line(roots: &[&Source]) -> usize {
    let mut lengths: Vec<_> = roots.iter().map(|root| root.xpath.len()).collect();
    (*lengths.select_nth_unstable(roots.len() * 9 / 10).1 * 3 / 2).max(SHORT_LINE)
}

/// A prefix for each namespace of the roots: the subscribers' own, where it is free.
fn prefixes(roots: &[&Source]) -> Namespaces {
    /// Past so many, names are written as `Q{uri}name`.
    const MOST: usize = 256;
    let (mut namespaces, mut uris) = (Namespaces::new(), HashSet::new());
    for (prefix, uri) in roots.iter().flat_map(|root| root.namespaces.iter()) {
        if uris.len() < MOST && uris.insert(uri) {
            let mut names = [prefix.to_owned()].into_iter().chain((1..).map(|number| format!("n{number}")));
            let free = names.find(|name| !matches!(&**name, "" | "xs") && namespaces.get(name).is_none());
            namespaces.bind(&free.unwrap_or_default(), uri).expect("the prefix is a name");
        }
    }
    namespaces
}

/// The tree of each chosen line, and the roots that it stands for.
fn gather(candidates: &Candidates, traits: &Traits, choice: &choice::Choice) -> Vec<(Tree, Vec<u32>)> {
    let roots = choice::by_candidate(choice);
    let line = |numbers: Vec<u32>| {
        let own = numbers.iter().flat_map(|&number| candidates.all[number as usize].traits).flatten();
        let own = own.map(|number| &traits.all[number as usize]);
        let items: Vec<_> = own.clone().filter_map(|one| one.listable.as_ref()).collect();
        let tree = match numbers.len() {
            1 => Tree::all(own.map(|one| one.tree.clone())),
            _ => fill(&items[0].0, &Tree::any(items.iter().map(|(_, value)| value.clone()))),
        };
        (tree, numbers.iter().flat_map(|number| &roots[number]).copied().collect())
    };
    candidates.lines(roots.keys().copied()).into_iter().map(line).collect()
}

struct Lines<'a> {
    roots: &'a [&'a Source],
    traits: &'a Traits,
    samples: usize,
    reader: &'a mut Reader,
    namespaces: Namespaces,
    longest: usize,
}

impl Lines<'_> {
    /// Writes `tree`, and with it as many as fit of the other traits that all its roots have.
    fn line(&mut self, mut tree: Tree, members: &[u32]) -> Source {
        if let &[only] = members {
            return self.roots[only as usize].clone();
        }
        let all_have = |one: &&traits::Trait| members.iter().all(|root| one.roots.binary_search(root).is_ok());
        let uses = self.traits.uses[members[0] as usize].iter();
        let mut shared: Vec<_> = uses.map(|one| &self.traits.all[one.number as usize]).filter(all_have).collect();
        shared.sort_by(|one, other| {
            one.share(self.samples).total_cmp(&other.share(self.samples)).then(other.tree.size.cmp(&one.tree.size))
        });
        let mut xpath = self.reader.write(&tree, &self.namespaces);
        let mut tries = 0;
        for added in shared.iter().map(|one| &one.tree) {
            if tries == MOST_NARROWINGS || covers(added, &tree) {
                continue;
            }
            tries += 1;
            let kept = tree.operands(Op::All).iter().filter(|part| !covers(part, added));
            let apart = Tree::all(kept.chain([added]).cloned());
            let together = [anchor(&tree, added), Some(graft(&apart))].into_iter().flatten().find(|together| {
                *together != apart && members.iter().all(|&root| covers(together, &self.roots[root as usize].tree))
            });
            let narrower = together.unwrap_or(apart);
            let written = self.reader.write(&narrower, &self.namespaces);
            if written.as_ref().is_some_and(|written| written.len() <= self.longest) {
                (tree, xpath) = (narrower, written);
            }
        }
        let source = xpath.and_then(|xpath| self.reader.source(&xpath, &self.namespaces).ok());
        // Under any limits, this much is accepted.
        source.unwrap_or_else(|| Source {
            xpath: "1".into(),
            namespaces: Default::default(),
            tree: Tree::always(),
            is_exact: true,
        })
    }
}

/// Hangs a tree that starts with `//` on the end of `path`, as `//b=1` and `/a/b` become `/a/b=1`.
fn anchor(tree: &Tree, path: &Tree) -> Option<Tree> {
    match (&tree.op, &path.op, &path.below[..]) {
        (Op::Step(Axis::Descendant, name), Op::Step(Axis::Child | Axis::Descendant, last), []) if name == last => {
            Some(Tree::of(path.op.clone(), tree.below.iter().cloned()))
        }
        (_, Op::Step(Axis::Child | Axis::Descendant, _), [next]) => {
            Some(Tree::of(path.op.clone(), [anchor(tree, next)?]))
        }
        _ => None,
    }
}

/// Makes steps that are alike one step, as `/a/b and /a/c` becomes `/a[b][c]`. The result is narrower.
fn graft(tree: &Tree) -> Tree {
    if !matches!(tree.op, Op::All | Op::Step(..)) {
        return tree.clone();
    }
    let mut below = tree.below.clone();
    let are_alike = |one: &Tree, other: &Tree| {
        let has_position = |step: &Tree| !step.split_position().0.is_empty();
        matches!(one.op, Op::Step(..)) && one.op == other.op && !has_position(one) && !has_position(other)
    };
    fuse(&mut below, are_alike, |steps| {
        graft(&Tree::of(steps[0].op.clone(), steps.iter().flat_map(|step| step.below.iter().cloned())))
    });
    Tree::of(tree.op.clone(), below)
}
