//! Stands in for the routing commands in a build without them, and says how to get them.

use clap::{Args, Subcommand};

use crate::{Failure, Status};

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Route messages by content on NATS (not in this build)
    #[command(visible_aliases = ["subscribe", "unsubscribe", "subscriptions", "status", "retire"], disable_help_flag = true)]
    Serve(Ignored),
}

#[derive(Args)]
pub(crate) struct Ignored {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<std::ffi::OsString>,
}

pub(crate) fn run(_: Command) -> Result<Status, Failure> {
    Err("this build has no serve, subscribe or other routing command; for one that has, run `cargo install --locked --path cli` \
         in xsieve's source"
        .into())
}
