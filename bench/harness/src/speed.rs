//! A whole match on one core, beside a parser.

use serde_json::{Value, json};
use xsieve::{Costs, Options};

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
        let mut yardstick = |messages: &[Message]| match &mut queries {
            Some(queries) => messages.iter().for_each(|message| queries.run(message)),
            None => messages.iter().for_each(parse),
        };
        yardstick(seen);
        let (mut ratios, mut ours, mut theirs, mut matches) = (vec![], 0.0, 0.0, 0);
        for slice in slices(unseen) {
            touch(slice);
            let parsing = timed(|| yardstick(slice)).1;
            let (found, matching) = timed(|| match_all(&mut matcher, slice));
            ratios.push(matching / parsing);
            (ours, theirs, matches) = (ours + matching, theirs + parsing, matches + found);
        }

        let count = unseen.len() as f64;
        let mut report = json!({
            "ratio": median(ratios),
            "warm": ours / count,
            "cold": cold / rest.len().max(1) as f64,
            "yardstick": theirs / count,
            "bytes": unseen.iter().map(|message| message.bytes().len()).sum::<usize>() as f64 / count,
            "matches": matches as f64 / count,
            "load": load,
            "memory": resident_bytes()? - resident_before,
        });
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
        let (text, messages) = self.files.read()?;
        let engine = Subscriptions::parse(&text).load(Options::default())?;
        let (mut order, mut rng) = (messages.iter().collect::<Vec<_>>(), fastrand::Rng::with_seed(self.seed));
        let (mut ratios, mut times) = (vec![], vec![]);
        for _ in 0..self.splits {
            rng.shuffle(&mut order);
            let (seen, unseen) = order.split_at(order.len() / 2);
            let mut matcher = engine.matcher();
            for _ in 0..3 {
                match_all(&mut matcher, seen);
            }
            seen.iter().copied().for_each(parse);
            touch(unseen);
            let parsing = timed(|| unseen.iter().copied().for_each(parse)).1;
            let matching = timed(|| match_all(&mut matcher, unseen)).1;
            ratios.push(matching / parsing);
            times.push(matching / unseen.len() as f64);
        }
        let answers = last_answers(&mut engine.matcher(), &messages, self.files.answers);
        Ok(json!({"ratio": median(ratios), "warm": median(times), "answers": answers}))
    }
}
