//! What a broker adds to matching: scopes, owners, a trickle or a burst of changes, and costly subscribers.

use std::fs;
use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use xsieve::{Engine, Matcher, Options, Subscription};

use crate::Result;
use crate::input::{Files, Message, Subscriptions};
use crate::measure::{checksum, ids, last_answers, match_all, median, resident_bytes, timed};

const TURNS: usize = 9;

#[derive(clap::Args)]
pub struct Dealt {
    #[command(flatten)]
    files: Files,
    /// The subscriptions are dealt out in turn to so many scopes or owners.
    #[arg(long)]
    among: usize,
}

/// An engine with the subscriptions that `dress` keeps. It gets each with its place in the file.
fn load<'a>(
    subscriptions: &Subscriptions<'a>,
    dress: impl Fn(usize, Subscription<'a>) -> Option<Subscription<'a>>,
) -> Result<Engine> {
    let engine = Engine::new();
    subscriptions.prefixes.iter().try_for_each(|(prefix, uri)| engine.bind_prefix(prefix, uri))?;
    for (place, &(id, xpath)) in subscriptions.expressions.iter().enumerate() {
        dress(place, Subscription::new(xpath)).map(|own| engine.subscribe(Some(id), own)).transpose()?;
    }
    engine.prepare();
    Ok(engine)
}

/// The last messages, as many as take about a tenth of a second.
fn enough<'a>(matcher: &mut Matcher, messages: &'a [Message]) -> &'a [Message] {
    let start = Instant::now();
    let in_time =
        messages.iter().rev().take_while(|message| (ids(matcher, message), start.elapsed().as_millis() < 100).1);
    &messages[messages.len() - in_time.count().max(1)..]
}

impl Dealt {
    /// Times one scope in an engine of its own, the same scope among all, and every message in another scope.
    pub fn scopes(&self) -> Result<Value> {
        let (text, messages) = self.files.read()?;
        let (subscriptions, before) = (Subscriptions::parse(&text), resident_bytes()?);
        let names: Vec<_> = (0..self.among).map(|number| format!("tenant-{number}")).collect();
        let (all, seconds) = timed(|| {
            load(&subscriptions, |place, own| Some(Subscription { scope: Some(&names[place % self.among]), ..own }))
        });
        let (all, memory) = (all?, resident_bytes()? - before);
        let alone = load(&subscriptions, |place, own| (place % self.among == 0).then_some(own))?;
        let (mut alone, mut staying, mut moving) = (alone.matcher(), all.matcher(), all.matcher());
        let (messages, mut rng) = (enough(&mut alone, &messages), fastrand::Rng::with_seed(1));
        let mut pass = |matcher: &mut Matcher, scopes: &[String]| {
            let one = |message| {
                matcher.set_scope(Some(&scopes[rng.usize(..scopes.len())]));
                ids(matcher, message).len()
            };
            timed(|| black_box(messages.iter().map(one).sum::<usize>())).1 / messages.len() as f64
        };
        // Each scope warms up on some twenty messages.
        (0..(20 * self.among).div_ceil(messages.len())).for_each(|_| _ = pass(&mut moving, &names));
        let mut times = [vec![], vec![], vec![]];
        for _ in 0..TURNS {
            times[0].push(pass(&mut alone, &names[..1]));
            times[1].push(pass(&mut staying, &names[..1]));
            times[2].push(pass(&mut moving, &names));
        }
        moving.set_scope(Some(&names[0]));
        let agrees =
            messages.iter().all(|message| checksum(ids(&mut alone, message)) == checksum(ids(&mut moving, message)));
        let [alone, staying, moving] = times.map(median);
        Ok(
            json!({"alone": alone, "staying": staying, "moving": moving, "load": seconds, "memory": memory, "right": agrees}),
        )
    }

    /// Times a match with its distinct owners, and without.
    pub fn owners(&self) -> Result<Value> {
        let (text, messages) = self.files.read()?;
        let subscriptions = Subscriptions::parse(&text);
        // A broker's owners are addresses or the like.
        let owner_of = |place: usize| 0x7f00_0000_0000 + 4096 * (place % self.among) as u64;
        let mut matcher =
            load(&subscriptions, |place, own| Some(Subscription { owner: Some(owner_of(place)), ..own }))?.matcher();
        let messages = enough(&mut matcher, &messages);
        let (count, mut owners, mut added) = (match_all(&mut matcher, messages), 0, vec![]);
        for _ in 0..3 * TURNS {
            let plain = timed(|| match_all(&mut matcher, messages)).1;
            let with_owners;
            (owners, with_owners) = timed(|| {
                messages.iter().map(|message| (ids(&mut matcher, message).len(), matcher.owners().len()).1).sum()
            });
            added.push((with_owners - plain) / count as f64);
        }
        let first_id = subscriptions.expressions[0].0;
        let is_right = messages.iter().take(100).all(|message| {
            let mut wanted: Vec<_> =
                ids(&mut matcher, message).iter().map(|id| owner_of((id - first_id) as usize)).collect();
            wanted.sort_unstable();
            wanted.dedup();
            matcher.owners() == wanted
        });
        let each = |total: usize| total as f64 / messages.len() as f64;
        Ok(json!({"ids": each(count), "owners": each(owners), "added": median(added), "right": is_right}))
    }
}

#[derive(clap::Args)]
pub struct Quiet {
    #[command(flatten)]
    files: Files,
    /// How long the trickle of changes lasts.
    #[arg(long)]
    seconds: u32,
}

impl Quiet {
    /// A message comes every 100 ms. A fifth of the subscriptions are added in three sets, and then one is replaced
    /// each second.
    pub fn run(&self) -> Result<Value> {
        let (text, messages) = self.files.read()?;
        let mut subscriptions = Subscriptions::parse(&text);
        let later = subscriptions.expressions.split_off(subscriptions.expressions.len() / 5 * 4);
        let engine = subscriptions.load(Options::default())?;
        let (mut matcher, mut messages_in_turn) = (engine.matcher(), messages.iter().cycle());
        enough(&mut matcher, &messages);
        let mut tick = || {
            thread::sleep(Duration::from_millis(100));
            timed(|| ids(&mut matcher, messages_in_turn.next().expect("there are messages")).len()).1
        };
        let resting = (0..10).map(|_| tick()).fold(0.0, f64::max);
        let longest = thread::scope(|scope| {
            let sets = [&later[..300], &later[300..600], &later[600..]];
            let engine = &engine;
            let writer = scope.spawn(move || sets.map(|set| engine.add_many(set).expect("a subscription was refused")));
            let mut longest = 0.0_f64;
            // The background threads end when they have nothing left to merge.
            while !writer.is_finished() || fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() > 1) {
                longest = longest.max(tick());
            }
            longest.max(tick())
        });
        let before = processor_seconds()?;
        for &(id, xpath) in subscriptions.expressions.iter().take(self.seconds as usize) {
            engine.replace(id, xpath)?;
            thread::sleep(Duration::from_secs(1));
        }
        let share = (processor_seconds()? - before) / f64::from(self.seconds);
        let answers = last_answers(&mut matcher, &messages, self.files.answers);
        Ok(json!({"resting": resting, "longest": longest, "share": share, "answers": answers}))
    }
}

/// Of all threads, those that have ended too. Linux counts them in hundredths.
fn processor_seconds() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit_once(')').ok_or("no name in /proc/self/stat")?.1;
    Ok(after_name.split_whitespace().skip(11).take(2).map(str::parse::<f64>).sum::<std::result::Result<f64, _>>()?
        / 100.0)
}

#[derive(clap::Args)]
pub struct Costly {
    /// An expression in which each subscriber puts a number of their own for `{n}`.
    form: String,
    message: String,
    #[arg(long)]
    count: u32,
}

impl Costly {
    /// Times a message against costly subscriptions of as many owners, beside as many ordinary ones, all of which match
    /// and need the evaluator.
    pub fn run(&self) -> Result<Value> {
        let engine = Engine::new();
        for id in 0..self.count {
            let costly = self.form.replace("{n}", &id.to_string());
            engine.subscribe(Some(id), Subscription { owner: Some(id.into()), ..Subscription::new(&costly) })?;
            engine.add(self.count + id, &format!("//*[* = * or n{id} = *]"))?;
        }
        let (mut matcher, mut times, mut counts) = (engine.matcher(), vec![], (0, 0));
        engine.prepare();
        for _ in 0..3 {
            let (matches, seconds) = timed(|| matcher.matches_str(&self.message));
            counts = matches.map(|matches| (matches.ids().len(), matches.undecided().len()))?;
            times.push(seconds);
        }
        Ok(json!({"seconds": median(times), "undecided": counts.1, "right": counts.0 == self.count as usize}))
    }
}
