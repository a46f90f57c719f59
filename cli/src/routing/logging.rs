//! Writes what the router crate logs to standard error.

use std::fmt;
use std::io::{self, Write};

use clap::{Args, ValueEnum};
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{FormatEvent, FormatFields, Writer};
use tracing_subscriber::fmt::{FmtContext, layer};
use tracing_subscriber::layer::{Layer, SubscriberExt};
use tracing_subscriber::registry::{LookupSpan, Registry};

use crate::{Failure, Status};

/// The target of the line that says that a router is ready, which is written at every level.
const READY: &str = "xsieve_ready";

#[derive(Args, Clone, Copy)]
#[command(next_help_heading = "Log")]
pub(super) struct LogArguments {
    /// The least level that is logged: error, warn, info, or debug for the NATS client's own events too
    #[arg(long, value_name = "LEVEL", env = "XSIEVE_LOG_LEVEL", default_value = "info")]
    log_level: Level,

    /// How each line is written
    #[arg(long, value_name = "FORMAT", env = "XSIEVE_LOG_FORMAT", value_enum, default_value_t = Format::Text)]
    log_format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl LogArguments {
    pub(super) fn start(self) {
        // The client's lower levels show whole messages and credentials.
        let client = (self.log_level >= Level::DEBUG).then_some(("async_nats", Level::INFO));
        let targets =
            Targets::new().with_targets([("xsieve", self.log_level), (READY, Level::INFO)]).with_targets(client);
        let lines = layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
        match self.log_format {
            Format::Text => install(lines.with_filter(targets)),
            Format::Json => install(lines.json().flatten_event(true).with_filter(targets)),
        }
    }

    pub(super) fn ready(self, description: &str) {
        match self.log_format {
            // Scripts wait for a line that starts so.
            Format::Text => _ = writeln!(io::stderr(), "ready: {description}"),
            Format::Json => tracing::info!(target: READY, "ready: {description}"),
        }
    }

    /// Logs why the router has ended, so that the line has a time and a level as the others do.
    pub(super) fn fail(self, Failure(cause): Failure) -> Result<Status, Failure> {
        tracing::error!("{cause}");
        Ok(Status::Failed)
    }
}

/// For the commands that end by themselves, whose warnings look like those of every other command.
pub(super) fn start_plain() {
    let lines = layer().with_writer(io::stderr).log_internal_errors(false).event_format(Plain);
    install(lines.with_filter(Targets::new().with_target("xsieve", Level::INFO)));
}

fn install(layer: impl Layer<Registry> + Send + Sync) {
    // A host that calls the command keeps its own.
    _ = tracing::subscriber::set_global_default(Registry::default().with(layer));
}

struct Plain;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Plain {
    fn format_event(&self, context: &FmtContext<S, N>, mut line: Writer, event: &Event) -> fmt::Result {
        write!(line, "xsieve: ")?;
        context.format_fields(line.by_ref(), event)?;
        writeln!(line)
    }
}
