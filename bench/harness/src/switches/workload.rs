//! What the ways of timing a switch share.

use xsieve::{Engine, Matcher, Mechanism, Options};
use xsieve_bench::Result;
use xsieve_bench::input::{Message, Subscriptions};
use xsieve_bench::measure::{checksum, ids, timed};

/// A pass without a mechanism is cut short once it has taken this many times as long as it should with it.
pub const PATIENCE: f64 = 3.0;

pub trait Trial {
    /// The time without the mechanism over the time with it, or none if an answer differed.
    fn slowdown(&self, mechanism: Mechanism) -> Result<Option<f64>>;
}

pub struct Workload<'a> {
    pub subscriptions: Subscriptions<'a>,
    pub options: Options,
    pub messages: Vec<Message>,
    /// The time that one pass should take with every switch on.
    pub seconds: f64,
}

impl Workload<'_> {
    /// An engine with the first `count` subscriptions in its index.
    pub fn load(&self, count: usize) -> Result<Engine> {
        let Subscriptions { prefixes, expressions } = &self.subscriptions;
        let first = Subscriptions { prefixes: prefixes.clone(), expressions: expressions[..count].to_vec() };
        let engine = first.load(self.options.clone())?;
        engine.prepare();
        Ok(engine)
    }
}

/// Does `work` with a mechanism off, if one is given.
pub fn without<T>(mechanism: Option<Mechanism>, work: impl FnOnce() -> T) -> T {
    Mechanism::switch_off_only(mechanism);
    let result = work();
    Mechanism::switch_off_only(None);
    result
}

/// Matches messages until `seconds` are spent, and returns the checksum of each answer and the time of all.
/// The first messages are always matched, since they may set up much that the later ones use.
pub fn answer_within<'m>(
    seconds: f64,
    matcher: &mut Matcher,
    messages: impl IntoIterator<Item = &'m Message>,
) -> (Vec<u64>, f64) {
    const FEWEST: usize = 4;
    let (mut answers, mut spent) = (vec![], 0.0);
    for message in messages {
        if answers.len() >= FEWEST && spent > seconds {
            break;
        }
        let (answer, time) = timed(|| ids(matcher, message));
        answers.push(checksum(answer));
        spent += time;
    }
    (answers, spent)
}
