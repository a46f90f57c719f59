//! The timed parts of `bench/run`. Each prints one JSON object, with times in seconds and sizes in bytes.

mod broker;
mod changes;
mod cores;
mod cuts;
mod native;
mod peers;
mod restart;
mod results;
mod rivals;
mod speed;
mod summary;

use std::path::PathBuf;

use clap::Parser;
use xsieve_bench::input::{self, Files};
use xsieve_bench::{Result, measure};

#[derive(Parser)]
enum Measurement {
    /// Warms up on half of the messages, then matches each of the rest once, beside a parser.
    Speed(speed::Speed),
    /// The same for a few unlike messages, over many random halves, each with a new matcher.
    FirstSight(speed::FirstSight),
    /// A peer that tries the subscriptions one after another.
    Loop(peers::Loop),
    /// The quamina crate, given its own patterns as the subscriptions.
    Quamina(Files),
    /// Several sets of subscriptions, which take turns.
    Rivals(rivals::Rivals),
    /// Throughput and latency on several threads or shards.
    Cores(cores::Cores),
    /// Matches while another thread adds and removes.
    Changes(changes::Changes),
    /// Replaces all subscriptions many times over with ever new ones.
    Churn(changes::Churn),
    /// Matches in one of many scopes, and in that scope alone.
    Scopes(broker::Dealt),
    /// Matches with distinct owners, and without.
    Owners(broker::Dealt),
    /// Few messages, with a burst of changes and then a trickle.
    Quiet(broker::Quiet),
    /// One message against many subscriptions that never end.
    Costly(broker::Costly),
    /// Summarises the subscriptions, with half of the messages as samples, and judges by the other half.
    Summaries(summary::Summaries),
    /// Matches with results, and without.
    Results(Files),
    /// Whole messages, records, or messages up to an element.
    Cuts(cuts::Cuts),
    /// Saves an engine.
    Save(Saved),
    /// Loads a saved engine, up to its first answer.
    Restore(Saved),
}

#[derive(clap::Args)]
struct Saved {
    #[command(flatten)]
    files: Files,
    #[arg(long)]
    file: PathBuf,
}

fn main() -> Result<()> {
    let measurement = Measurement::parse();
    if matches!(measurement, Measurement::Speed(_) | Measurement::FirstSight(_) | Measurement::Loop(_)) {
        native::keep_freed_memory();
    }
    let report = match measurement {
        Measurement::Speed(speed) => speed.run(),
        Measurement::FirstSight(first_sight) => first_sight.run(),
        Measurement::Loop(peer) => peer.run(),
        Measurement::Quamina(files) => peers::quamina(&files),
        Measurement::Rivals(rivals) => rivals.run(),
        Measurement::Cores(cores) => cores.run(),
        Measurement::Changes(changes) => changes.run(),
        Measurement::Churn(churn) => churn.run(),
        Measurement::Scopes(dealt) => dealt.scopes(),
        Measurement::Owners(dealt) => dealt.owners(),
        Measurement::Quiet(quiet) => quiet.run(),
        Measurement::Costly(costly) => costly.run(),
        Measurement::Summaries(summaries) => summaries.run(),
        Measurement::Results(files) => results::run(&files),
        Measurement::Cuts(cuts) => cuts.run(),
        Measurement::Save(saved) => restart::save(&saved.files, &saved.file),
        Measurement::Restore(saved) => restart::restore(&saved.files, &saved.file),
    }?;
    println!("{report}");
    Ok(())
}
