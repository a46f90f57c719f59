//! The arguments of the routing commands.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand, ValueHint, value_parser};
use xsieve::Namespaces;
use xsieve_router::{Partition, Subscriber};

use super::connection::{LinkArguments, NatsArguments};
use super::logging::LogArguments;
use crate::Failure;
use crate::args::{CutArguments, LimitArguments, MessageArguments, binding, size};

const SERVE_EXAMPLES: &str = "\
Examples:
  xsieve serve --input 'alerts.>'
  xsieve serve --input 'alerts.>' --partition 2/3 --metrics 9464
  xsieve serve --input feeds --records '/*:feed/*:entry' --retention 7d
  xsieve serve --upstream tls://hub.example.org:4222 --site paris

A message that matches is published once for each subscriber on xsieve.to.SUBSCRIBER, and waits
in the stream XSIEVE_OUT until it is acknowledged. A subscriber that lags holds up no other, and
is told if it misses copies past its retention. Dead letters go to xsieve.dead.>.";

const SUBSCRIBE_EXAMPLES: &str = "\
Examples:
  xsieve subscribe alice storms \"//event = 'storm'\"
  xsieve subscribe --results alice titles '//entry/title/text()'
  xsieve subscribe --wait --replace alice -s subscriptions.txt
  xsieve subscribe --retention 2h alice";

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Route messages on NATS to the subscribers whose subscriptions they match
    #[command(after_help = SERVE_EXAMPLES)]
    Serve(Box<ServeArguments>),
    /// Add or change subscriptions for the routers
    #[command(after_help = SUBSCRIBE_EXAMPLES)]
    Subscribe(Box<SubscribeArguments>),
    /// Remove one of a subscriber's subscriptions, or all
    Unsubscribe(Box<UnsubscribeArguments>),
    /// Print the routers' subscriptions, as a file that `subscribe -s` reads back
    Subscriptions(Box<ListArguments>),
    /// Show the routers, the inputs and their lag, the subscribers and their backlogs, and dead letters
    Status(Box<StatusArguments>),
    /// End an input, once its messages are routed
    Retire(Box<RetireArguments>),
}

#[derive(Args)]
#[command(group = ArgGroup::new("sources").args(["inputs", "upstream"]).required(true).multiple(true))]
pub(crate) struct ServeArguments {
    /// The subjects that publishers use, as in 'alerts.>'; repeat it for more
    #[arg(long = "input", value_name = "SUBJECT")]
    pub(super) inputs: Vec<String>,

    /// Serve one of N shares of the subscribers; routers with the same share are replicas
    #[arg(long, value_name = "I/N", default_value_t)]
    pub(super) partition: Partition,

    /// Use core NATS, which is faster and stores no message
    #[arg(long)]
    pub(super) at_most_once: bool,

    /// How many subscriptions a subscriber may have [default: 1000000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub(super) max_subscriptions: Option<u32>,

    /// Serve /metrics for Prometheus, /healthz and /readyz; a port alone is on 127.0.0.1
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = super::address)]
    pub(super) metrics: Option<SocketAddr>,

    /// Match names by their local part alone
    #[arg(long)]
    pub(super) ignore_namespaces: bool,

    /// A file with the costs of the edits that approximately() makes, and with synonyms
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(super) costs: Option<PathBuf>,

    #[command(flatten)]
    pub(super) log: LogArguments,

    #[command(flatten)]
    pub(super) nats: NatsArguments,

    #[command(flatten)]
    pub(super) link: LinkArguments,

    #[command(flatten)]
    pub(super) streams: StreamArguments,

    #[command(flatten)]
    pub(super) messages: MessageArguments,

    #[command(flatten)]
    pub(super) cuts: CutArguments,

    #[command(flatten)]
    pub(super) prefixes: PrefixArguments,

    #[command(flatten)]
    pub(super) limits: LimitArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Streams")]
pub(super) struct StreamArguments {
    /// How long copies wait for a subscriber that has no retention of its own, as in 90m or 7d [default: 0s, no limit]
    #[arg(long, visible_alias = "max-age", value_name = "TIME", value_parser = time)]
    pub(super) retention: Option<Duration>,

    /// The size of the stream in which messages wait for subscribers that lag [default: 4GiB]
    #[arg(long, value_name = "SIZE", value_parser = stream_size)]
    pub(super) max_backlog: Option<usize>,

    /// The size of the stream that subscribers read their copies from [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = stream_size)]
    pub(super) max_bytes: Option<usize>,

    /// How many messages may wait on each input; then publishes are refused [default: 250000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub(super) max_input: Option<u64>,

    /// How many servers hold each stream [default: 3 on a cluster]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=5))]
    pub(super) replicas: Option<u8>,

    /// How soon the messages of a router that died go to another [default: 10s, and 30s from upstream]
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    pub(super) ack_wait: Option<Duration>,
}

#[derive(Args)]
pub(super) struct ChangeArguments {
    /// Return once the running routers apply the change, here and upstream
    #[arg(long)]
    wait: bool,

    /// How long to wait
    #[arg(long, value_name = "TIME", value_parser = positive_time, default_value = "60s")]
    pub(super) timeout: Duration,

    #[command(flatten)]
    nats: NatsArguments,
}

#[derive(Args)]
pub(super) struct PrefixArguments {
    /// Bind a prefix; repeat it for more
    #[arg(short, long = "namespace", value_name = "PREFIX=URI", value_parser = binding)]
    namespaces: Vec<(String, String)>,

    /// The namespace of the element names that have no prefix
    #[arg(long, value_name = "URI")]
    default_namespace: Option<String>,
}

#[derive(Args)]
pub(crate) struct SubscribeArguments {
    /// Who gets the messages, on xsieve.to.SUBSCRIBER; a file of `xsieve subscriptions` may name them in its place
    #[arg(required_unless_present = "file")]
    pub(super) subscriber: Option<String>,

    /// What the header Xsieve-Matches calls the subscription; it replaces any of that name
    #[arg(required_unless_present_any = ["file", "retention"], conflicts_with = "file", requires = "xpath")]
    pub(super) name: Option<String>,

    /// An XPath expression, an EventBridge pattern or a JMS selector
    #[arg(value_name = "EXPR", required_unless_present_any = ["file", "retention"])]
    pub(super) xpath: Option<String>,

    /// A subscriptions file; a line's name is its label, or else its number
    #[arg(short = 's', long = "subscriptions", value_name = "FILE")]
    pub(super) file: Option<PathBuf>,

    /// Deliver what the subscription selects, as JSON, in place of the message
    #[arg(long)]
    pub(super) results: bool,

    /// Then remove the subscriber's other subscriptions
    #[arg(long)]
    pub(super) replace: bool,

    /// How long the subscriber's copies wait for it, as in 90m or 7d; 0s is no limit, and `default` the routers'
    #[arg(long, value_name = "TIME", value_parser = retention, requires = "subscriber")]
    pub(super) retention: Option<Retention>,

    #[command(flatten)]
    pub(super) prefixes: PrefixArguments,

    #[command(flatten)]
    pub(super) change: ChangeArguments,
}

/// `None` is the routers' default.
#[derive(Clone)]
pub(super) struct Retention(pub(super) Option<Duration>);

#[derive(Args)]
pub(crate) struct UnsubscribeArguments {
    /// Who gets the messages, on xsieve.to.SUBSCRIBER
    pub(super) subscriber: String,

    /// The subscription; without it, all of the subscriber's
    pub(super) name: Option<String>,

    /// Also discard the copies that wait for the subscriber
    #[arg(long, conflicts_with = "name")]
    pub(super) purge: bool,

    #[command(flatten)]
    pub(super) change: ChangeArguments,
}

#[derive(Args)]
pub(crate) struct ListArguments {
    /// Whose subscriptions; without it, everyone's
    pub(super) subscriber: Option<String>,

    #[command(flatten)]
    pub(super) nats: NatsArguments,
}

#[derive(Args)]
pub(crate) struct StatusArguments {
    /// Print one JSON object
    #[arg(long)]
    pub(super) json: bool,

    #[command(flatten)]
    pub(super) nats: NatsArguments,
}

#[derive(Args)]
pub(crate) struct RetireArguments {
    /// The input, as it was given to `serve`
    #[arg(value_name = "SUBJECT")]
    pub(super) input: String,

    /// Discard the messages that are not routed yet
    #[arg(long)]
    pub(super) purge: bool,

    /// How long to wait until its messages are routed
    #[arg(long, value_name = "TIME", value_parser = positive_time, default_value = "60s")]
    pub(super) timeout: Duration,

    #[command(flatten)]
    pub(super) nats: NatsArguments,
}

impl PrefixArguments {
    pub(super) fn namespaces(&self) -> Result<Namespaces, Failure> {
        crate::subscriptions::bind_all(&self.namespaces, &self.default_namespace)
    }
}

impl ChangeArguments {
    pub(super) fn subscriber(&self, name: &str) -> Subscriber {
        let mut subscriber = Subscriber::new(self.nats.connection(), name);
        subscriber.wait = self.wait.then_some(self.timeout);
        subscriber
    }
}

fn time(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|error| format!("{error}; write a time such as 30s, 90m or 7d"))
}

fn retention(text: &str) -> Result<Retention, String> {
    (text != "default").then(|| time(text)).transpose().map(Retention)
}

fn positive_time(text: &str) -> Result<Duration, String> {
    time(text).and_then(|time| if time.is_zero() { Err("it must be more than zero".into()) } else { Ok(time) })
}

fn stream_size(text: &str) -> Result<usize, String> {
    size(text).and_then(|bytes| if bytes < 64 << 10 { Err("it must be at least 64KiB".into()) } else { Ok(bytes) })
}
