//! Fills a new store from a saved engine, on all cores, or from another store.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::details::{Details, MatchCount};
use super::directory::{Directory, Entry};
use super::draft::Draft;
use super::part::Part;
use super::pending::Pending;
use super::segment::Layout;
use super::writer::{Shared, Writer};
use crate::expression::{Namespaces, Parser, SubscriptionError};
use crate::index::Life;
use crate::support::pool;

/// A scope is built as up to this many segments side by side. Each slows matching until they are merged.
const MOST_SEGMENTS: usize = 8;
const FEWEST_PER_THREAD: usize = 50_000;

pub(crate) struct ListedScope<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) expressions: &'a [Listed<'a>],
}

/// Subscriptions that share an expression. `names` and `owners` may be shorter than `ids`.
pub(crate) struct Listed<'a> {
    pub(crate) text: &'a str,
    pub(crate) namespaces: &'a Arc<Namespaces>,
    pub(crate) ids: &'a [u32],
    pub(crate) names: &'a [Option<&'a str>],
    pub(crate) owners: &'a [Option<u64>],
}

impl<'a> Listed<'a> {
    fn subscriptions(&self) -> impl Iterator<Item = (u32, Details<'a>)> + Clone {
        self.ids.iter().enumerate().map(|(at, &id)| {
            let (name, owner) = (self.names.get(at).copied().flatten(), self.owners.get(at).copied().flatten());
            (id, Details { name, owner, count: None })
        })
    }
}

pub(super) fn fill(
    shared: &Arc<Shared>,
    namespaces: &Arc<Namespaces>,
    scopes: &[ListedScope],
    threads: usize,
) -> Result<(), SubscriptionError> {
    let threads_for = |expressions: usize| (expressions / FEWEST_PER_THREAD).clamp(1, threads.min(MOST_SEGMENTS));
    let (mut writer, mut jobs) = (shared.lock(), Vec::new());
    for ListedScope { name, expressions } in scopes {
        let (scope, size) = (writer.number_of(*name), expressions.len().div_ceil(threads_for(expressions.len())));
        jobs.extend(expressions.chunks(size.max(1)).map(|chunk| (scope, chunk)));
    }
    let layout = Arc::clone(&writer.layout);
    drop(writer);
    let entries = jobs.iter().flat_map(|&(scope, chunk)| {
        chunk
            .iter()
            .flat_map(Listed::subscriptions)
            .map(move |(id, Details { owner, .. })| (id, Entry { scope, owner }))
    });
    let directory = Directory::new(entries).map_err(SubscriptionError::id_in_use)?;
    let claimed = AtomicUsize::new(0);
    let built = pool::in_parallel(threads_for(jobs.iter().map(|job| job.1.len()).sum()), &|_| {
        let (own, mut parser) =
            (std::iter::from_fn(|| jobs.get(claimed.fetch_add(1, Ordering::Relaxed))), layout.parser());
        own.map(|&(scope, chunk)| Ok((scope, build(&layout, &mut parser, chunk)?))).collect::<Result<Vec<_>, _>>()
    });
    let built = built.into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut writer = shared.lock();
    for (scope, part) in built.into_iter().flatten() {
        writer.drafts[scope as usize].splice(&[], part);
    }
    open(&mut writer, shared, directory, namespaces);
    Ok(())
}

/// Gives the new store `to` the very segments of `from`, which are read-only.
pub(super) fn copy(from: &Arc<Shared>, to: &Arc<Shared>) {
    let (mut source, mut writer) = (from.lock(), to.lock());
    source.seal_all(from);
    let copy = |draft: &Draft| Draft {
        name: draft.name.clone(),
        parts: draft.parts.iter().map(Part::for_copy).collect(),
        ..Draft::default()
    };
    writer.drafts = source.drafts.iter().map(copy).collect();
    (writer.numbers, writer.free_numbers) = (source.numbers.clone(), source.free_numbers.clone());
    open(&mut writer, to, source.directory.clone(), &source.namespaces);
}

fn open(writer: &mut Writer, shared: &Arc<Shared>, directory: Directory, namespaces: &Arc<Namespaces>) {
    writer.journal.toggled = directory.ids.iter().collect();
    (writer.directory, writer.namespaces) = (directory, Arc::clone(namespaces));
    (0..writer.drafts.len() as u32).for_each(|scope| writer.note(scope, true, shared));
    writer.start_serving(shared);
}

fn build(layout: &Arc<Layout>, parser: &mut Parser, expressions: &[Listed]) -> Result<Option<Part>, SubscriptionError> {
    let mut pending = Pending::new(layout);
    for listed in expressions {
        let text = pending.intern(parser, listed.text, listed.namespaces, || Arc::clone(listed.namespaces))?;
        for (id, details) in listed.subscriptions() {
            let count = layout.count_matches.then(MatchCount::default);
            pending.add(id, text, Details { count: count.as_ref(), ..details });
        }
    }
    Ok(pending.take_part(Life::Long))
}
