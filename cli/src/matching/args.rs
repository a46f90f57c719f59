//! The options of `match`, and its help.

use std::path::PathBuf;

use clap::{Args, ValueHint};

use super::report::Report;
use crate::args::{CutArguments, LimitArguments, MessageArguments, SubscriptionArguments, property};
use crate::input::Framing;

pub(crate) const EXAMPLES: &str = "\
Examples:
  xsieve match -s subscriptions.txt alerts/*.xml
  xsieve match -e '/total > 100' -e \"/items/sku = 'tea'\" orders.jsonl
  xsieve match -n cap=urn:oasis:names:tc:emergency:cap:1.2 -e \"//cap:severity = 'Extreme'\" < alert.xml
  xsieve match -e '$topic = \"orders\" and /total > 100' --property topic=orders orders.jsonl
  xsieve match --results -e \"/items ! map{'sku': sku}\" orders.jsonl
  xsieve match --results --locations -e '//line[not(price)]' invoice.xml
  xsieve match --print -e '/total > 100' orders.jsonl.zst
  xsieve match --count -s subscriptions.txt --recursive alerts
  xsieve match -s subscriptions.txt --records '/*:feed/*:entry' archive.xml.gz
  tail -f events.log | xsieve match -s subscriptions.txt --lines

Output is one JSON line a message, in input order:
  {\"source\":\"-\",\"line\":1,\"matches\":[3,\"storm-warnings\"]}

Exit status:
  0  every message was answered, with or without matches
  1  a message was unreadable or refused, or left a subscription undecided or without its results
  2  bad arguments or subscriptions, or the output could not be written
With --quiet it is 0 for a match, 1 for none and 2 for an error.";

#[derive(Args)]
pub(crate) struct MatchArguments {
    /// Files that each hold one message, perhaps compressed; none, or -, is standard input
    #[arg(value_name = "FILE", value_hint = ValueHint::AnyPath)]
    pub(super) files: Vec<PathBuf>,

    /// Read all the files under each folder, or under this one if none is named
    #[arg(short, long, conflicts_with = "no_message")]
    pub(super) recursive: bool,

    #[command(flatten)]
    pub(super) framing: Framing,

    /// A value that subscriptions read as $NAME, beside every message; repeat it for more
    #[arg(short, long = "property", value_name = "NAME=VALUE", value_parser = property)]
    pub(super) properties: Vec<(String, String)>,

    /// Read no message, and match the properties alone
    #[arg(long, conflicts_with_all = ["files", "records", "until"])]
    pub(super) no_message: bool,

    /// Threads that match [default: one a core, or 1 with shards]
    #[arg(short = 'j', long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(super) threads: Option<u16>,

    /// Split a large index over N pinned threads, which match each message together
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub(super) shards: Option<u16>,

    /// Show no progress bar
    #[arg(long)]
    pub(super) no_progress: bool,

    #[command(flatten)]
    pub(super) report: Report,

    #[command(flatten)]
    pub(super) subscriptions: SubscriptionArguments,

    #[command(flatten)]
    pub(super) messages: MessageArguments,

    #[command(flatten)]
    pub(super) cuts: CutArguments,

    #[command(flatten)]
    pub(super) limits: LimitArguments,
}

impl MatchArguments {
    /// Whether it writes nothing to standard output.
    pub(crate) fn is_silent(&self) -> bool {
        !(self.report.writes_text() || self.report.count)
    }
}
