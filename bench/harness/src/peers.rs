//! Other ways to get the same answers.

use serde_json::{Value, json};

use crate::Result;
use crate::input::{Files, Message, Subscriptions};
use crate::measure::{digest, resident_bytes, slices, timed, touch};
use crate::native::{Library, Queries};

#[derive(clap::Args)]
pub struct Loop {
    #[command(flatten)]
    files: Files,
    #[arg(long)]
    library: Library,
    /// Starts no further message after this long.
    #[arg(long)]
    seconds: f64,
}

impl Loop {
    pub fn run(&self) -> Result<Value> {
        let (text, messages) = self.files.read()?;
        let mut queries = Queries::compile(self.library, &Subscriptions::parse(&text))?;
        let (mut answers, mut spent) = (vec![], 0.0);
        for message in messages.iter().rev().take(self.files.answers) {
            spent += timed(|| queries.run(message)).1;
            answers.push(queries.answer());
            if spent > self.seconds {
                break;
            }
        }
        Ok(json!({"warm": spent / answers.len() as f64, "answers": answers}))
    }
}

/// Times quamina as `speed` times xsieve. The subscriptions file holds its patterns.
pub fn quamina(files: &Files) -> Result<Value> {
    let (text, messages) = files.read()?;
    let (seen, unseen) = messages.split_at(messages.len() / 2);
    let (patterns, ids) = Subscriptions::parse(&text).distinct();
    let resident_before = resident_bytes()?;
    let (quamina, load) = timed(|| -> Result<_> {
        let mut quamina = quamina::QuaminaBuilder::<u32>::new().with_arena_byte_budget(1 << 40).build()?;
        for (place, pattern) in (0..).zip(patterns) {
            quamina.add_pattern(place, pattern)?;
        }
        quamina.matches_for_event(messages[0].bytes())?;
        Ok(quamina)
    });
    let quamina = quamina?;
    let places = |message: &Message| quamina.matches_for_event(message.bytes()).expect("quamina refused a message");
    let match_all = |messages: &[Message]| messages.iter().map(|message| places(message).len()).sum::<usize>();
    let answer = |message: &Message| places(message).iter().flat_map(|&place| &ids[place as usize]).copied().collect();
    match_all(seen);
    let mut spent = 0.0;
    for slice in slices(unseen) {
        touch(slice);
        spent += timed(|| match_all(slice)).1;
    }
    let memory = resident_bytes()? - resident_before;
    let report =
        json!({"warm": spent / unseen.len() as f64, "load": load, "memory": memory, "digest": digest(unseen, answer)});
    // Freeing gigabytes piece by piece would only delay the exit.
    std::mem::forget(quamina);
    Ok(report)
}
