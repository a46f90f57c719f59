//! `status`, as tables or as JSON.

use std::fmt::Display;
use std::io::{self, Write};
use std::time::Duration;

use indicatif::BinaryBytes;
use xsieve_router::SiteStatus;

use super::args::StatusArguments;
use crate::{Failure, Status, finish_printing};

pub(super) fn run(arguments: StatusArguments) -> Result<Status, Failure> {
    let site = xsieve_router::status(&arguments.nats.connection())?;
    let text = if arguments.json { serde_json::to_string(&site)? + "\n" } else { describe(&site) };
    finish_printing(io::stdout().write_all(text.as_bytes()))
}

fn describe(site: &SiteStatus) -> String {
    let routers = site.routers.iter().map(|own| {
        let sources = Vec::from_iter(own.inputs.iter().chain(&own.link).map(String::as_str)).join(" ");
        let mode = if own.at_most_once { "at most once" } else { "at least once" };
        let state = shown(own.ready.map(|is_ready| if is_ready { "ready" } else { "not ready" }));
        [
            own.id.clone(),
            shown(own.process),
            state,
            own.partition.clone(),
            mode.into(),
            shown(own.subscriptions),
            sources,
        ]
    });
    let inputs = site.inputs.iter().map(|own| {
        [own.input.clone(), own.state.into(), own.routers.to_string(), own.lag.to_string(), own.stream.clone()]
    });
    let subscribers = site.subscribers.iter().map(|own| {
        let time = own.retention_seconds.map(|seconds| humantime::format_duration(Duration::from_secs_f64(seconds)));
        let limits = time.map(|time| time.to_string()).into_iter().chain(site.retention_bytes.map(size));
        let [subscriptions, backlog, parked, missed] =
            [own.subscriptions, own.backlog, own.parked, own.missed].map(|count| count.to_string());
        [own.name.clone(), subscriptions, backlog, parked, missed, Vec::from_iter(limits).join(", or ")]
    });
    let letters = site.dead_letters.iter().map(|(cause, count)| [cause.clone(), count.to_string()]);
    let streams = site.streams.iter().map(|own| {
        let fullness = shown(own.fullness.map(|part| format!("{:.0}%", 100.0 * part)));
        [own.name.clone(), own.messages.to_string(), size(own.bytes), fullness]
    });
    [
        table(["Router", "Process", "State", "Partition", "Delivery", "Subscriptions", "Sources"], routers),
        table(["Input", "State", "Routers", "Lag", "Stream"], inputs),
        table(["Subscriber", "Subscriptions", "Backlog", "Parked", "Missed", "Retention"], subscribers),
        table(["Dead letters", "Count"], letters),
        table(["Stream", "Messages", "Size", "Full"], streams),
    ]
    .join("\n")
}

fn size(bytes: u64) -> String {
    BinaryBytes(bytes).to_string()
}

fn shown(value: Option<impl Display>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    // Any client may write a key of the bucket, and its text must not steer the terminal.
    let rows = rows.map(|row| row.map(|cell| cell.replace(char::is_control, " ")));
    let rows = Vec::from_iter([head.map(String::from)].into_iter().chain(rows));
    if rows.len() == 1 {
        return format!("No {}s\n", head[0].to_lowercase());
    }
    let widths: [_; N] = std::array::from_fn(|at| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_string() + "\n"
    };
    rows.iter().map(line).collect()
}
