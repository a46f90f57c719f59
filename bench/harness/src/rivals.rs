//! Several sets of subscriptions, each in an engine of its own, that take turns on slices of the messages.

use std::collections::BTreeMap;
use std::fs;
use std::hint::black_box;
use std::path::PathBuf;

use serde_json::{Value, json};
use xsieve::{Matcher, Options};

use crate::Result;
use crate::input::{Message, Subscriptions, read_messages};
use crate::measure::{checksum, ids, median, timed, touch};

const SLICES: usize = 32;

#[derive(clap::Args)]
pub struct Rivals {
    /// A file of subscriptions and one of messages, for each rival in turn.
    files: Vec<PathBuf>,
    /// Each message is a JSON object of strings, which are passed as properties with no message.
    #[arg(long)]
    properties: bool,
    /// Prints the answers to this many messages, from the last backwards.
    #[arg(long, default_value_t = 0)]
    answers: usize,
}

struct Rival {
    matcher: Matcher,
    messages: Vec<Message>,
    /// For each message, if it stands for its properties. Their text is one string, as it is in a broker's frame.
    properties: Vec<Vec<(&'static str, &'static str)>>,
    load: f64,
}

impl Rival {
    fn answer(&mut self, number: usize) -> &[u32] {
        let Some(properties) = self.properties.get(number) else {
            return ids(&mut self.matcher, &self.messages[number]);
        };
        let matches = self.matcher.matches_with(xsieve::Message::Absent, properties.iter().copied());
        black_box(matches.expect("the properties are text").ids())
    }

    /// The seconds for one message of a slice of the second half.
    fn time(&mut self, slice: usize) -> f64 {
        let len = self.messages.len() / 2 / SLICES;
        let numbers = (SLICES + slice) * len..(SLICES + slice + 1) * len;
        touch(&self.messages[numbers.clone()]);
        for (name, value) in self.properties.get(numbers.clone()).into_iter().flatten().flatten() {
            black_box((name.bytes().next(), value.bytes().next()));
        }
        timed(|| numbers.for_each(|number| _ = self.answer(number))).1 / len as f64
    }
}

impl Rivals {
    pub fn run(&self) -> Result<Value> {
        let mut rivals = self.files.chunks(2).map(|files| self.load(files)).collect::<Result<Vec<_>>>()?;
        for rival in &mut rivals {
            (0..rival.messages.len() / 2).for_each(|number| _ = rival.answer(number));
        }
        let rounds: Vec<Vec<_>> =
            (0..SLICES).map(|slice| rivals.iter_mut().map(|rival| rival.time(slice)).collect()).collect();
        let report = |(place, rival): (usize, &mut Rival)| {
            let answers: Vec<_> = (0..rival.messages.len()).rev().map(|number| rival.answer(number).to_vec()).collect();
            json!({
                "warm": median(rounds.iter().map(|round| round[place]).collect()),
                "to_first": median(rounds.iter().map(|round| round[place] / round[0]).collect()),
                "load": rival.load,
                "matches": answers.iter().map(Vec::len).sum::<usize>() as f64 / answers.len() as f64,
                "digest": answers.iter().fold(0, |sum: u64, answer| sum.wrapping_mul(31).wrapping_add(checksum(answer))),
                "answers": answers[..self.answers],
            })
        };
        Ok(json!({"rivals": rivals.iter_mut().enumerate().map(report).collect::<Vec<_>>()}))
    }

    fn load(&self, files: &[PathBuf]) -> Result<Rival> {
        let [subscriptions, messages] = files else { return Err("the last subscriptions have no messages".into()) };
        let (text, messages) = (fs::read_to_string(subscriptions)?, read_messages(messages)?);
        let as_properties = |message: &Message| -> Result<Vec<_>> {
            let frame: &'static [u8] = message.bytes().to_vec().leak();
            Ok(serde_json::from_slice::<BTreeMap<&str, &str>>(frame)?.into_iter().collect())
        };
        let properties = messages.iter().filter(|_| self.properties).map(as_properties).collect::<Result<_>>()?;
        let subscriptions = Subscriptions::parse(&text);
        let (engine, load) = timed(|| subscriptions.load(Options::default()).inspect(|engine| engine.prepare()));
        Ok(Rival { matcher: engine?.matcher(), messages, properties, load })
    }
}
