//! The arguments of the routing commands.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgGroup, Args, Subcommand, ValueHint, value_parser};
use xsieve_router::{Connection, Partition, Subscriber};

use crate::args::{LimitArguments, MessageArguments, binding, size};

const SERVE_EXAMPLES: &str = "\
Examples:
  xsieve serve --input 'alerts.>'
  xsieve serve --input 'alerts.>' --partition 2/3 --metrics 9464
  xsieve serve --upstream tls://hub.example.org:4222 --site paris

A message that matches is published once for each subscriber on xsieve.to.SUBSCRIBER, and waits
in the stream XSIEVE_OUT until it is acknowledged. Dead letters go to xsieve.dead.>.";

const SUBSCRIBE_EXAMPLES: &str = "\
Examples:
  xsieve subscribe alice storms \"//event = 'storm'\"
  xsieve subscribe --wait --replace alice -s subscriptions.txt";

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

    /// Serve Prometheus metrics; a port alone is on 127.0.0.1
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = super::address)]
    pub(super) metrics: Option<SocketAddr>,

    /// Match names by their local part alone
    #[arg(long)]
    pub(super) ignore_namespaces: bool,

    /// A file with the costs of the edits that approximately() makes, and with synonyms
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(super) costs: Option<PathBuf>,

    #[command(flatten)]
    pub(super) nats: NatsArguments,

    #[command(flatten)]
    pub(super) link: LinkArguments,

    #[command(flatten)]
    pub(super) streams: StreamArguments,

    #[command(flatten)]
    pub(super) messages: MessageArguments,

    #[command(flatten)]
    pub(super) limits: LimitArguments,
}

#[derive(Args)]
#[command(next_help_heading = "Streams")]
pub(super) struct StreamArguments {
    /// The size of the stream of unread copies; routing waits when it is full [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = stream_size)]
    pub(super) max_bytes: Option<usize>,

    /// How many messages may wait on each input; then publishes are refused [default: 250000]
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    pub(super) max_input: Option<u64>,

    /// Discard messages and copies that wait longer, as in 90m or 7d [default: 0s, which is never]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub(super) max_age: Option<Duration>,

    /// How many servers hold each stream [default: 3 on a cluster]
    #[arg(long, value_name = "N", value_parser = value_parser!(u8).range(1..=5))]
    pub(super) replicas: Option<u8>,

    /// How soon the messages of a router that died go to another [default: 10s, and 30s from upstream]
    #[arg(long, value_name = "TIME", value_parser = positive_time)]
    pub(super) ack_wait: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub(super) struct NatsArguments {
    /// The server, or several with commas between; it may hold USER:PASSWORD@ or TOKEN@
    #[arg(long, value_name = "URL", env = "NATS_URL", hide_env_values = true, default_value = "nats://127.0.0.1:4222")]
    nats: String,

    /// A user, or without a password a token
    #[arg(long, env = "NATS_USER", hide_env_values = true)]
    user: Option<String>,

    /// The user's password
    #[arg(long, env = "NATS_PASSWORD", hide_env_values = true)]
    password: Option<String>,

    /// A credentials file
    #[arg(long, value_name = "FILE", env = "NATS_CREDS")]
    creds: Option<PathBuf>,

    /// A file with an NKey seed
    #[arg(long, value_name = "FILE", env = "NATS_NKEY", hide_env_values = true)]
    nkey: Option<PathBuf>,

    /// Require TLS, and trust these authorities
    #[arg(long, value_name = "FILE", env = "NATS_CA")]
    tlsca: Option<PathBuf>,

    /// Require TLS, and show this certificate
    #[arg(long, value_name = "FILE", env = "NATS_CERT", requires = "tlskey")]
    tlscert: Option<PathBuf>,

    /// The certificate's key
    #[arg(long, value_name = "FILE", env = "NATS_KEY", requires = "tlscert")]
    tlskey: Option<PathBuf>,
}

/// It shares nothing with the site's own connection, so that neither server sees the other's credentials.
#[derive(Args)]
#[command(next_help_heading = "Upstream", about = None, long_about = None)]
pub(super) struct LinkArguments {
    /// Get from the routers of another site the messages that this site's subscribers may want
    #[arg(long, value_name = "URL", env = "XSIEVE_UPSTREAM", hide_env_values = true)]
    upstream: Option<String>,

    /// What this site is called there [default: an id that this site's JetStream keeps]
    #[arg(long, value_name = "NAME", requires = "upstream")]
    pub(super) site: Option<String>,

    /// As --creds
    #[arg(long, value_name = "FILE", requires = "upstream")]
    upstream_creds: Option<PathBuf>,

    /// As --nkey
    #[arg(long, value_name = "FILE", requires = "upstream")]
    upstream_nkey: Option<PathBuf>,

    /// As --tlsca
    #[arg(long, value_name = "FILE", requires = "upstream")]
    upstream_tlsca: Option<PathBuf>,

    /// As --tlscert
    #[arg(long, value_name = "FILE", requires = "upstream", requires = "upstream_tlskey")]
    upstream_tlscert: Option<PathBuf>,

    /// As --tlskey
    #[arg(long, value_name = "FILE", requires = "upstream_tlscert")]
    upstream_tlskey: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct SubscriberArguments {
    /// Who gets the messages, on xsieve.to.SUBSCRIBER
    subscriber: String,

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
pub(crate) struct SubscribeArguments {
    #[command(flatten)]
    pub(super) who: SubscriberArguments,

    /// What the header Xsieve-Matches calls the subscription; it replaces any of that name
    #[arg(required_unless_present = "file", conflicts_with = "file", help_heading = None)]
    pub(super) name: Option<String>,

    /// An XPath expression, an EventBridge pattern or a JMS selector
    #[arg(value_name = "EXPR", required_unless_present = "file", help_heading = None)]
    pub(super) xpath: Option<String>,

    /// A subscriptions file; a line's name is its label, or else its number
    #[arg(short = 's', long = "subscriptions", value_name = "FILE", help_heading = None)]
    pub(super) file: Option<PathBuf>,

    /// Then remove the subscriber's other subscriptions
    #[arg(long, help_heading = None)]
    pub(super) replace: bool,

    /// Bind a prefix for the subscriptions; repeat it for more
    #[arg(short, long = "namespace", value_name = "PREFIX=URI", value_parser = binding, help_heading = None)]
    pub(super) namespaces: Vec<(String, String)>,

    /// The namespace of the subscriptions' element names that have no prefix
    #[arg(long, value_name = "URI", help_heading = None)]
    pub(super) default_namespace: Option<String>,
}

#[derive(Args)]
pub(crate) struct UnsubscribeArguments {
    #[command(flatten)]
    pub(super) who: SubscriberArguments,

    /// The subscription; without it, all of the subscriber's
    #[arg(help_heading = None)]
    pub(super) name: Option<String>,

    /// Also discard the copies that wait for the subscriber
    #[arg(long, conflicts_with = "name", help_heading = None)]
    pub(super) purge: bool,
}

impl NatsArguments {
    pub(super) fn connection(&self) -> Connection {
        let files = [&self.creds, &self.nkey, &self.tlsca, &self.tlscert, &self.tlskey];
        let mut connection = connection(&self.nats, files);
        (connection.user, connection.password) = (self.user.clone(), self.password.clone());
        connection
    }
}

impl LinkArguments {
    pub(super) fn connection(&self) -> Option<Connection> {
        let Self { upstream_creds, upstream_nkey, upstream_tlsca, upstream_tlscert, upstream_tlskey, .. } = self;
        let files = [upstream_creds, upstream_nkey, upstream_tlsca, upstream_tlscert, upstream_tlskey];
        self.upstream.as_ref().map(|url| connection(url, files))
    }
}

fn connection(url: &str, files: [&Option<PathBuf>; 5]) -> Connection {
    let (mut connection, [credentials, nkey, authorities, certificate, key]) =
        (Connection::new(url), files.map(Clone::clone));
    (connection.credentials, connection.nkey) = (credentials, nkey);
    (connection.authorities, connection.identity) = (authorities, certificate.zip(key));
    connection
}

impl SubscriberArguments {
    pub(super) fn subscriber(&self) -> Subscriber {
        let mut subscriber = Subscriber::new(self.nats.connection(), &self.subscriber);
        subscriber.wait = self.wait.then_some(self.timeout);
        subscriber
    }
}

fn time(text: &str) -> Result<Duration, String> {
    humantime::parse_duration(text).map_err(|error| format!("{error}; write a time such as 30s, 90m or 7d"))
}

fn positive_time(text: &str) -> Result<Duration, String> {
    time(text).and_then(|time| if time.is_zero() { Err("it must be more than zero".into()) } else { Ok(time) })
}

fn stream_size(text: &str) -> Result<usize, String> {
    size(text).and_then(|bytes| if bytes < 64 << 10 { Err("it must be at least 64KiB".into()) } else { Ok(bytes) })
}
