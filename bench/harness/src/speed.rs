//! A whole match on one core, beside a parser.

use serde_json::{Value, json};
use xsieve::{Costs, Matcher, Options};

use crate::Result;
use crate::input::{Files, Message, Subscriptions};
use crate::measure::{digest, ids, last_answers, match_all, median, resident_bytes, slices, timed, touch};
use crate::native::{Library, Queries, parse};

#[derive(clap::Args)]
pub struct Speed {
    #[command(flatten)]
    files: Files,
    /// The yardstick is pugixml running the subscriptions too.
    #[arg(long)]
    query: bool,
    /// Prints a checksum of the timed messages' answers.
    #[arg(long)]
    digest: bool,
    /// Then times this many passes over all of the messages.
    #[arg(long, default_value_t = 0)]
    passes: usize,
    /// The costs of approximate matching.
    #[arg(long)]
    costs: Option<Costs>,
}

impl Speed {
    pub fn run(&self) -> Result<Value> {
        let (text, messages) = self.files.read()?;
        let subscriptions = Subscriptions::parse(&text);
        let (seen, unseen) = messages.split_at(messages.len() / 2);
        let [first, rest @ ..] = seen else { return Err("too few messages".into()) };

        let mut options = Options::default();
        options.costs = self.costs.clone().unwrap_or_default();
        let resident_before = resident_bytes()?;
        // Up to the first answer, so that deferred work counts.
        let (matcher, load) = timed(|| -> Result<_> {
            let mut matcher = subscriptions.load(options)?.matcher();
            ids(&mut matcher, first);
            Ok(matcher)
        });
        let mut matcher = matcher?;
        let cold = timed(|| match_all(&mut matcher, rest)).1;

        let mut queries = self.query.then(|| Queries::compile(Library::Pugixml, &subscriptions)).transpose()?;
        let mut race = Race::default();
        race.run(&mut matcher, seen, unseen, |messages| match &mut queries {
            Some(queries) => messages.iter().for_each(|message| queries.run(message)),
            None => messages.iter().for_each(parse),
        });

        let mut report = race.report();
        report["cold"] = json!(cold / rest.len().max(1) as f64);
        report["load"] = json!(load);
        report["memory"] = json!(resident_bytes()? - resident_before);
        let passes = (0..self.passes).map(|_| timed(|| match_all(&mut matcher, &messages)).1);
        report["best_pass"] = json!(passes.reduce(f64::min).map(|best| best / messages.len() as f64));
        report["answers"] = json!(last_answers(&mut matcher, &messages, self.files.answers));
        if self.digest {
            report["digest"] = json!(digest(unseen, |message| ids(&mut matcher, message).to_vec()));
        }
        if let Some(queries) = &mut queries {
            report["peer_digest"] = json!(digest(unseen, |message| {
                queries.run(message);
                queries.answer()
            }));
        }
        Ok(report)
    }
}

#[derive(clap::Args)]
pub struct FirstSight {
    #[command(flatten)]
    files: Files,
    #[arg(long)]
    splits: usize,
    #[arg(long)]
    seed: u64,
}

impl FirstSight {
    pub fn run(&self) -> Result<Value> {
        let (text, mut messages) = self.files.read()?;
        let engine = Subscriptions::parse(&text).load(Options::default())?;
        let answers = last_answers(&mut engine.matcher(), &messages, self.files.answers);
        let (mut race, mut rng) = (Race::default(), fastrand::Rng::with_seed(self.seed));
        for _ in 0..self.splits {
            rng.shuffle(&mut messages);
            let (seen, unseen) = messages.split_at(messages.len() / 2);
            let mut matcher = engine.matcher();
            match_all(&mut matcher, seen);
            race.run(&mut matcher, seen, unseen, |messages| messages.iter().for_each(parse));
        }
        let mut report = race.report();
        report["answers"] = json!(answers);
        Ok(report)
    }
}

/// The totals of a matcher and a yardstick that take turns on slices of the messages.
#[derive(Default)]
struct Race {
    ratios: Vec<f64>,
    matching: f64,
    yardstick: f64,
    messages: usize,
    bytes: usize,
    matches: usize,
}

impl Race {
    /// The matcher has met the messages `seen`, and the yardstick warms up on them here.
    fn run(
        &mut self,
        matcher: &mut Matcher,
        seen: &[Message],
        unseen: &[Message],
        mut yardstick: impl FnMut(&[Message]),
    ) {
        yardstick(seen);
        for slice in slices(unseen) {
            touch(slice);
            let theirs = timed(|| yardstick(slice)).1;
            let (matches, ours) = timed(|| match_all(matcher, slice));
            self.ratios.push(ours / theirs);
            self.matching += ours;
            self.yardstick += theirs;
            self.matches += matches;
        }
        self.messages += unseen.len();
        self.bytes += unseen.iter().map(|message| message.bytes().len()).sum::<usize>();
    }

    fn report(self) -> Value {
        let count = self.messages as f64;
        json!({
            "ratio": median(self.ratios),
            "warm": self.matching / count,
            "yardstick": self.yardstick / count,
            "bytes": self.bytes as f64 / count,
            "matches": self.matches as f64 / count,
        })
    }
}
