//! `serve`, and the commands that change and watch what it routes.

mod args;
mod connection;
mod logging;
mod status;
mod subscribe;

use std::net::{Ipv4Addr, SocketAddr};

use xsieve_router::{Cut, Settings, Upstream};

pub(crate) use args::Command;
use args::{RetireArguments, ServeArguments};

use crate::{Failure, Status, subscriptions, tell, with_stdout};

pub(crate) fn run(command: Command) -> Result<Status, Failure> {
    match &command {
        Command::Serve(arguments) => arguments.log.start(),
        _ => logging::start_plain(),
    }
    match command {
        Command::Serve(arguments) => {
            let log = arguments.log;
            serve(*arguments).or_else(|failure| log.fail(failure))
        }
        Command::Subscribe(arguments) => subscribe::subscribe(*arguments),
        Command::Unsubscribe(arguments) => subscribe::unsubscribe(*arguments),
        Command::Subscriptions(arguments) => with_stdout(|| subscribe::list(*arguments)),
        Command::Status(arguments) => with_stdout(|| status::run(*arguments)),
        Command::Retire(arguments) => retire(*arguments),
    }
}

fn serve(arguments: ServeArguments) -> Result<Status, Failure> {
    let mut settings = Settings::default();
    settings.connection = arguments.nats.connection();
    settings.link_format = arguments.link.format();
    settings.upstream =
        arguments.link.connection().map(|connection| Upstream { connection, site: arguments.link.site });
    settings.inputs = arguments.inputs;
    settings.partition = arguments.partition;
    settings.at_most_once = arguments.at_most_once;
    settings.max_subscriptions = arguments.max_subscriptions.map(|most| most as usize);
    settings.metrics = arguments.metrics;
    settings.ack_wait = arguments.streams.ack_wait;
    settings.storage.max_bytes = arguments.streams.max_bytes.map(|bytes| bytes as u64);
    settings.storage.max_input = arguments.streams.max_input;
    settings.storage.max_age = arguments.streams.retention;
    settings.storage.max_backlog = arguments.streams.max_backlog.map(|bytes| bytes as u64);
    settings.storage.replicas = arguments.streams.replicas;
    settings.options = arguments.messages.options();
    arguments.limits.apply_to(&mut settings.options);
    settings.options.ignore_namespaces = arguments.ignore_namespaces;
    if let Some(path) = &arguments.costs {
        settings.options.costs = subscriptions::read_file(path, "costs", xsieve::Costs::read)?;
    }
    let (cuts, namespaces) = (&arguments.cuts, arguments.prefixes.namespaces()?);
    cuts.check()?;
    let records = cuts.records.as_ref().map(|path| Cut::records(path, &namespaces, cuts.context_bytes()));
    settings.cut = records.or(cuts.until.as_ref().map(|path| Cut::until(path, &namespaces)));
    match settings.cut {
        Some(_) if settings.inputs.is_empty() => {
            return Err(
                "--records and --until are for an --input; a link's messages are cut as they were upstream".into()
            );
        }
        None if namespaces.iter().next().is_some() => {
            return Err(
                "a router's prefixes are only for --records and --until; give subscribe those of a subscription".into(),
            );
        }
        _ => {}
    }
    xsieve_router::serve(settings, |description| arguments.log.ready(description))?;
    Ok(Status::Answered)
}

fn retire(arguments: RetireArguments) -> Result<Status, Failure> {
    let RetireArguments { input, purge, timeout, nats } = arguments;
    let left = xsieve_router::retire(&nats.connection(), &input, purge, timeout)?;
    if left > 0 {
        tell(format_args!("{left} messages on {input} are left unrouted"));
    }
    Ok(Status::Answered)
}

/// A port alone is on loopback.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text.trim_start_matches(':').parse().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    text.parse().or(on_loopback).map_err(|_| "write a port, or an address such as 0.0.0.0:9464")
}
