//! The size, the false matches and the speed of summaries.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use serde_json::{Value, json};
use xsieve::{Engine, Namespaces, Options, Summary, SummaryLine};

use crate::Result;
use crate::input::{Files, Subscriptions};
use crate::measure::{ids, last_answers, percentiles, resident_bytes, timed};

/// The baseline's size is fitted to the one asked for by so many halvings.
const HALVINGS: usize = 7;

#[derive(clap::Args)]
pub struct Summaries {
    #[command(flatten)]
    files: Files,
    /// Also reduces the summary to each of these numbers of lines.
    #[arg(long, value_delimiter = ',')]
    sizes: Vec<NonZeroUsize>,
    /// And to a tenth of the exact summary's lines.
    #[arg(long)]
    tenth: bool,
    /// Beside each, cuts predicates and last steps off until as few lines are left.
    #[arg(long)]
    baseline: bool,
    /// Removes so many subscriptions and adds them again, and takes the changes after each.
    #[arg(long, default_value_t = 0)]
    updates: usize,
}

impl Summaries {
    pub fn run(&self) -> Result<Value> {
        let (text, messages) = self.files.read()?;
        let (subscriptions, mut namespaces) = (Subscriptions::parse(&text), Namespaces::new());
        subscriptions.prefixes.iter().try_for_each(|(prefix, uri)| namespaces.bind(prefix, uri))?;
        let (before, mut summary) = (resident_bytes()?, Summary::new());
        let (exact, seconds) = timed(|| -> Result<_> {
            subscriptions.expressions.iter().try_for_each(|&(id, xpath)| summary.add(id, xpath, &namespaces))?;
            Ok(summary.compacted())
        });
        let (exact, memory) = (exact?, resident_bytes()? - before);

        let (samples, unseen) = messages.split_at(messages.len() / 2);
        let samples: Vec<_> = samples.iter().map(|message| message.bytes().into()).collect();
        let mut matcher = subscriptions.load(Options::default())?.matcher();
        let wanted: Vec<_> = unseen.iter().map(|message| !ids(&mut matcher, message).is_empty()).collect();
        let judge = |lines: &[SummaryLine]| -> Result<_> {
            let engine = Engine::new();
            (0..).zip(lines).try_for_each(|(id, line)| engine.add_with(id, &line.xpath, &line.namespaces).map(drop))?;
            let (mut matcher, mut counts) = (engine.matcher(), [[0; 2]; 2]);
            for (message, &is_wanted) in unseen.iter().zip(&wanted) {
                counts[usize::from(is_wanted)][usize::from(!ids(&mut matcher, message).is_empty())] += 1;
            }
            let bytes: usize = lines.iter().map(|line| line.xpath.len()).sum();
            Ok(json!({"lines": lines.len(), "bytes": bytes, "false": counts[0][1], "lost": counts[1][0]}))
        };

        let (texts, mut reduced) = (subscriptions.distinct().0, Vec::new());
        let tenth = self.tenth.then(|| NonZeroUsize::new(exact.len() / 10).unwrap_or(NonZeroUsize::MIN));
        for &max in self.sizes.iter().chain(&tenth) {
            let (lines, seconds) = timed(|| summary.reduced(max, &samples));
            let mut baselines = Vec::new();
            for predicates_first in [false, true].into_iter().filter(|_| self.baseline) {
                baselines.push(judge(&cut_to(&texts, predicates_first, max.get(), &namespaces)?)?);
            }
            let baseline = baselines.into_iter().min_by_key(|figures| figures["false"].as_u64());
            reduced.push(json!({"max": max, "seconds": seconds, "own": judge(&lines?)?, "baseline": baseline}));
        }
        Ok(json!({
            "seconds": seconds,
            "memory": memory,
            "distinct": texts.len(),
            "bytes": subscriptions.expressions.iter().map(|(_, xpath)| xpath.len()).sum::<usize>(),
            "exact": judge(&exact)?,
            "unseen": unseen.len(),
            "unwanted": wanted.iter().filter(|&&is_wanted| !is_wanted).count(),
            "reduced": reduced,
            "updates": self.update(&mut summary, &subscriptions.expressions, &namespaces)?,
            "updated": judge(&summary.lines())?,
            "answers": last_answers(&mut matcher, &messages, self.files.answers),
        }))
    }

    fn update(&self, summary: &mut Summary, expressions: &[(u32, &str)], namespaces: &Namespaces) -> Result<Value> {
        let (chosen, mut seconds) =
            (fastrand::Rng::with_seed(1).choose_multiple(expressions, self.updates), Vec::new());
        summary.take_changes();
        for &&(id, _) in &chosen {
            seconds.push(timed(|| (summary.remove(id), summary.take_changes())).1);
        }
        for &&(id, xpath) in &chosen {
            let (added, time) = timed(|| summary.add(id, xpath, namespaces).map(|()| summary.take_changes()));
            seconds.push(added.map(|_| time)?);
        }
        Ok(if seconds.is_empty() { Value::Null } else { percentiles(seconds) })
    }
}

/// The baseline. It cuts the longest subscriptions first, and drops repeats and what is covered.
fn cut_to(texts: &[&str], predicates_first: bool, max: usize, namespaces: &Namespaces) -> Result<Vec<SummaryLine>> {
    let mut paths: Vec<_> = texts.iter().map(|text| parts(text)).collect();
    paths.sort_unstable();
    // At a length of 2.25, a quarter of them keep three parts, and the rest two.
    let lines = |length: f64| -> Result<_> {
        let kept = |index: usize| (length + index as f64 / paths.len() as f64) as usize;
        let cut: BTreeSet<_> =
            paths.iter().enumerate().map(|(index, parts)| cut(parts, kept(index), predicates_first)).collect();
        let mut summary = Summary::new();
        (0..).zip(&cut).try_for_each(|(id, xpath)| summary.add(id, xpath, namespaces))?;
        Ok(summary.reduced(NonZeroUsize::MAX, &[])?)
    };
    let (longest, mut length, mut best) = (paths.iter().map(Vec::len).max().unwrap_or(0) as f64, 0.0, lines(0.0)?);
    let mut step = 1.0;
    while length < longest && step >= 0.5f64.powi(HALVINGS as i32) {
        match lines(length + step)? {
            longer if longer.len() <= max => (length, best) = (length + step, longer),
            _ => step /= 2.0,
        }
    }
    Ok(best)
}

/// The steps and predicates of a path, where `[a and b]` counts as two.
fn parts(path: &str) -> Vec<String> {
    let (mut parts, mut depth, mut is_quoted) = (Vec::<String>::new(), 0, false);
    let mut rest = path;
    while let Some(character) = rest.chars().next() {
        is_quoted ^= character == '\'';
        if let Some(after) = rest.strip_prefix(" and ").filter(|_| depth == 1 && !is_quoted) {
            parts.last_mut().expect("it is in a predicate").push(']');
            parts.push("[".into());
            rest = after;
            continue;
        }
        let starts =
            depth == 0 && (character == '[' || character == '/' && parts.last().is_none_or(|last| last != "/"));
        if starts || parts.is_empty() {
            parts.push(String::new());
        }
        depth += if is_quoted { 0 } else { i32::from("[(".contains(character)) - i32::from("])".contains(character)) };
        parts.last_mut().expect("one was begun").push(character);
        rest = &rest[character.len_utf8()..];
    }
    parts
}

/// Cuts parts off from the end, perhaps all predicates before any step.
fn cut(parts: &[String], kept: usize, predicates_first: bool) -> String {
    let mut order: Vec<_> = (0..parts.len()).collect();
    order.sort_by_key(|&index| predicates_first && parts[index].starts_with('['));
    order.truncate(kept);
    order.sort_unstable();
    if kept == 0 { "true()".into() } else { order.into_iter().map(|index| &*parts[index]).collect() }
}
