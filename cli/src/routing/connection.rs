//! The arguments that say where NATS is, and how to log in.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use xsieve_router::{Connection, LinkFormat};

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

    /// Start TLS before the server's greeting, for a server with handshake_first
    #[arg(long, env = "NATS_TLSFIRST")]
    tlsfirst: bool,

    /// The JetStream domain, where JetStream is across a leaf link
    #[arg(long, value_name = "NAME", env = "NATS_JS_DOMAIN")]
    js_domain: Option<String>,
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

    /// How messages come from there; each way includes those before it [default: hints]
    #[arg(long, value_name = "FORMAT", value_enum, requires = "upstream")]
    link_format: Option<Format>,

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

    /// As --tlsfirst
    #[arg(long, requires = "upstream")]
    upstream_tlsfirst: bool,

    /// As --js-domain
    #[arg(long, value_name = "NAME", requires = "upstream")]
    upstream_js_domain: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Each alone, as it was published
    Whole,
    /// In compressed batches
    Batches,
    /// Only the results, of a message that is wanted for nothing else
    Results,
    /// With what each matches here, so that it is not parsed again
    Hints,
}

impl NatsArguments {
    pub(super) fn connection(&self) -> Connection {
        let files = [&self.creds, &self.nkey, &self.tlsca, &self.tlscert, &self.tlskey];
        let mut connection = connection(&self.nats, files, self.tlsfirst, &self.js_domain);
        (connection.user, connection.password) = (self.user.clone(), self.password.clone());
        connection
    }
}

impl LinkArguments {
    pub(super) fn format(&self) -> LinkFormat {
        match self.link_format {
            None => LinkFormat::default(),
            Some(Format::Whole) => LinkFormat::Whole,
            Some(Format::Batches) => LinkFormat::Batches,
            Some(Format::Results) => LinkFormat::Results,
            Some(Format::Hints) => LinkFormat::Hints,
        }
    }

    pub(super) fn connection(&self) -> Option<Connection> {
        let Self { upstream_creds, upstream_nkey, upstream_tlsca, upstream_tlscert, upstream_tlskey, .. } = self;
        let files = [upstream_creds, upstream_nkey, upstream_tlsca, upstream_tlscert, upstream_tlskey];
        self.upstream.as_ref().map(|url| connection(url, files, self.upstream_tlsfirst, &self.upstream_js_domain))
    }
}

fn connection(url: &str, files: [&Option<PathBuf>; 5], tls_first: bool, domain: &Option<String>) -> Connection {
    let (mut connection, [credentials, nkey, authorities, certificate, key]) =
        (Connection::new(url), files.map(Clone::clone));
    (connection.credentials, connection.nkey) = (credentials, nkey);
    (connection.authorities, connection.identity) = (authorities, certificate.zip(key));
    (connection.tls_first, connection.domain) = (tls_first, domain.clone());
    connection
}
