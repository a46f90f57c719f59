//! Times one workload without each of the mechanisms that it uses.
//!
//! It prints a JSON list that has each mechanism's name, and with it the slowdown, "unused" or "wrong".

mod changing;
mod resting;
mod workload;

use clap::{Parser, ValueEnum};
use serde_json::json;
use xsieve::{Costs, Mechanism, Options};
use xsieve_bench::Result;
use xsieve_bench::input::{Files, Subscriptions};

use changing::Changing;
use resting::Resting;
use workload::{Trial, Workload};

#[derive(Parser)]
struct Arguments {
    way: Way,
    #[command(flatten)]
    files: Files,
    /// The time that one pass over messages should take with every switch on. Further messages are left out.
    #[arg(long)]
    seconds: f64,
    /// The costs of approximate matching.
    #[arg(long)]
    costs: Option<Costs>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Way {
    /// Half of the messages warm a matcher up, and each of the rest is timed once.
    Stream,
    /// The same for a few unlike messages, over several random halves.
    FirstSight,
    /// Subscriptions are added and removed between the messages.
    Changes,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let (text, messages) = arguments.files.read()?;
    let mut options = Options::default();
    options.costs = arguments.costs.unwrap_or_default();
    let workload =
        Workload { subscriptions: Subscriptions::parse(&text), options, messages, seconds: arguments.seconds };
    // Setting up runs the workload once with every switch on, and so shows which mechanisms it uses.
    let trial: Box<dyn Trial> = match arguments.way {
        Way::Stream => Box::new(Resting::new(&workload, false)?),
        Way::FirstSight => Box::new(Resting::new(&workload, true)?),
        Way::Changes => Box::new(Changing::new(&workload)?),
    };
    let mut report = vec![];
    for (mechanism, uses) in Mechanism::ALL.map(|mechanism| (mechanism, mechanism.uses())) {
        let outcome = match uses {
            0 => json!("unused"),
            _ => trial.slowdown(mechanism)?.map_or(json!("wrong"), |slowdown| json!(slowdown)),
        };
        report.push((format!("{mechanism:?}"), outcome));
    }
    println!("{}", json!(report));
    Ok(())
}
