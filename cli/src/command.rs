//! The subcommands, and their help.

use clap::{Parser, Subcommand};

use crate::{explain, matching, routing, summarize};

/// Matches XML and JSON messages against XPath subscriptions
#[derive(Parser)]
#[command(name = "xsieve", bin_name = "xsieve", version)]
#[command(after_help = "Example:\n  xsieve match -s subscriptions.txt alerts/*.xml")]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print the subscriptions that each message matches
    #[command(after_help = matching::EXAMPLES)]
    Match(Box<matching::MatchArguments>),
    /// Show why an expression matches a message or not, or how subscriptions are indexed
    #[command(after_help = explain::EXAMPLES)]
    Explain(Box<explain::ExplainArguments>),
    /// Print a shorter subscriptions file that loses no match
    #[command(after_help = summarize::EXAMPLES)]
    Summarize(Box<summarize::SummarizeArguments>),
    #[command(flatten)]
    Routing(routing::Command),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(xsieve completions bash)")]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
}
