//! The options that several subcommands share, and the parsers of their values.

use std::path::PathBuf;

use clap::{ArgGroup, Args, ValueEnum, ValueHint};
use xsieve::Options;

#[derive(Args)]
#[command(next_help_heading = "Subscriptions", group = ArgGroup::new("given").args(["rule_files", "expressions"]).required(true).multiple(true))]
pub(crate) struct SubscriptionArguments {
    /// A file with one XPath expression a line, each perhaps after a label and a tab; repeat it for more
    #[arg(short = 's', long = "subscriptions", value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) rule_files: Vec<PathBuf>,

    /// An XPath expression, beside or in place of files; repeat it for ids 1, 2, 3 and so on
    #[arg(short, long = "expr", value_name = "XPATH", allow_hyphen_values = true)]
    pub(crate) expressions: Vec<String>,

    /// Bind a prefix for the subscriptions; repeat it for more
    #[arg(short, long = "namespace", value_name = "PREFIX=URI", value_parser = binding)]
    pub(crate) namespaces: Vec<(String, String)>,

    /// The namespace of the subscriptions' element names that have no prefix
    #[arg(long, value_name = "URI")]
    pub(crate) default_namespace: Option<String>,

    /// Match names by their local part alone
    #[arg(long)]
    pub(crate) ignore_namespaces: bool,

    /// A file with the costs of the edits that approximately() makes, and with synonyms
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub(crate) costs: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Messages")]
pub(crate) struct MessageArguments {
    /// The format of the messages; detect goes by how each one starts
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Detect)]
    format: Format,

    /// What each thread may spend on caches [default: 32MiB plus twice the index]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    cache_bytes: Option<usize>,
}

#[derive(Args)]
#[command(next_help_heading = "Parts of documents")]
pub(crate) struct CutArguments {
    /// Take each element at this path as a message, from a document of any length, as in /*:feed/*:entry
    #[arg(long, value_name = "PATH", conflicts_with = "until")]
    pub(crate) records: Option<String>,

    /// Refuse a record if subscriptions can read more of its context [default: 1MiB]
    #[arg(long, value_name = "SIZE", value_parser = size, requires = "records")]
    max_context_bytes: Option<usize>,

    /// Match as if each message ended with the first element at this path, and read no further
    #[arg(long, value_name = "PATH")]
    pub(crate) until: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct LimitArguments {
    /// Refuse a message that nests deeper
    #[arg(long, value_name = "N", default_value_t = Options::default().max_depth)]
    max_depth: usize,

    /// Refuse a longer message, as in 500kB or 16MiB [default: 1GiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_message_bytes: Option<usize>,

    /// Refuse a message whose entities add more than both this and the ratio allow [default: 8MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_expansion_bytes: Option<usize>,

    /// How many times its own length a message's entities may always add
    #[arg(long, value_name = "N", default_value_t = Options::default().max_expansion_ratio)]
    max_expansion_ratio: usize,

    /// Refuse an expression that nests deeper
    #[arg(long, value_name = "N", default_value_t = Options::default().max_expression_depth)]
    max_expression_depth: usize,

    /// Refuse a longer expression [default: 1MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_expression_bytes: Option<usize>,

    /// Refuse an expression whose patterns would compile to more [default: 4MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_pattern_bytes: Option<usize>,

    /// The steps that the costly subscriptions of a small message share; a larger one gets more
    #[arg(long, value_name = "STEPS", default_value_t = Options::default().work_budget)]
    work_budget: usize,

    /// Give an error in place of a subscription's results if they are longer [default: 64MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_result_bytes: Option<usize>,

    /// The same for all the results of one message [default: 256MiB]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    max_total_result_bytes: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Detect,
    Xml,
    Json,
}

impl MessageArguments {
    pub(crate) fn options(&self) -> Options {
        let mut options = Options::default();
        options.format = match self.format {
            Format::Detect => xsieve::Format::Detect,
            Format::Xml => xsieve::Format::Xml,
            Format::Json => xsieve::Format::Json,
        };
        options.cache_bytes = self.cache_bytes;
        options
    }
}

impl CutArguments {
    pub(crate) fn check(&self) -> Result<(), &'static str> {
        if self.context_bytes() == 0 { Err("max_context_bytes must be at least 1, not 0") } else { Ok(()) }
    }

    pub(crate) fn context_bytes(&self) -> usize {
        self.max_context_bytes.unwrap_or(xsieve::Records::DEFAULT_MAX_CONTEXT_BYTES)
    }
}

impl LimitArguments {
    pub(crate) fn apply_to(&self, options: &mut Options) {
        options.max_depth = self.max_depth;
        options.max_message_bytes = self.max_message_bytes.unwrap_or(options.max_message_bytes);
        options.max_expansion_bytes = self.max_expansion_bytes.unwrap_or(options.max_expansion_bytes);
        options.max_expansion_ratio = self.max_expansion_ratio;
        options.max_expression_depth = self.max_expression_depth;
        options.max_expression_bytes = self.max_expression_bytes.unwrap_or(options.max_expression_bytes);
        options.max_pattern_bytes = self.max_pattern_bytes.unwrap_or(options.max_pattern_bytes);
        options.work_budget = self.work_budget;
        options.max_result_bytes = self.max_result_bytes.unwrap_or(options.max_result_bytes);
        options.max_total_result_bytes = self.max_total_result_bytes.unwrap_or(options.max_total_result_bytes);
    }
}

pub(crate) fn binding(text: &str) -> Result<(String, String), &'static str> {
    let (prefix, uri) = text.split_once('=').ok_or("write PREFIX=URI, or use --default-namespace URI")?;
    Ok((prefix.into(), uri.into()))
}

pub(crate) fn property(text: &str) -> Result<(String, String), &'static str> {
    match text.split_once('=') {
        None | Some(("", _)) => Err("write NAME=VALUE, as in topic=alerts"),
        Some((name, _)) if name.trim() != name => Err("write NAME=VALUE, with no spaces around the name"),
        Some((name, value)) => Ok((name.into(), value.into())),
    }
}

pub(crate) fn size(text: &str) -> Result<usize, String> {
    let bytes = parse_size::parse_size(text).map_err(|error| format!("{error}; write a size such as 4096 or 16MiB"))?;
    Ok(bytes.try_into().unwrap_or(usize::MAX))
}
