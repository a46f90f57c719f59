//! `serve`, `subscribe` and `unsubscribe`.

mod args;

use std::collections::HashSet;
use std::io::{self, Write};
use std::net::{Ipv4Addr, SocketAddr};

use xsieve::files::read_subscriptions;
use xsieve::{Engine, Namespaces, Options};
use xsieve_router::{Settings, Subscription, Upstream};

pub(crate) use args::Command;
use args::{ServeArguments, SubscribeArguments, UnsubscribeArguments};

use crate::{Failure, Status, subscriptions, tell};

pub(crate) fn run(command: Command) -> Result<Status, Failure> {
    match command {
        Command::Serve(arguments) => serve(*arguments),
        Command::Subscribe(arguments) => subscribe(*arguments),
        Command::Unsubscribe(arguments) => unsubscribe(*arguments),
    }
}

fn serve(arguments: ServeArguments) -> Result<Status, Failure> {
    let mut settings = Settings::default();
    settings.connection = arguments.nats.connection();
    settings.upstream =
        arguments.link.connection().map(|connection| Upstream { connection, site: arguments.link.site });
    settings.inputs = arguments.inputs;
    settings.partition = arguments.partition;
    settings.at_most_once = arguments.at_most_once;
    settings.metrics = arguments.metrics;
    settings.ack_wait = arguments.streams.ack_wait;
    settings.storage.max_bytes = arguments.streams.max_bytes.map(|bytes| bytes as u64);
    settings.storage.max_input = arguments.streams.max_input;
    settings.storage.max_age = arguments.streams.max_age;
    settings.storage.replicas = arguments.streams.replicas;
    settings.options = arguments.messages.options();
    arguments.limits.apply_to(&mut settings.options);
    settings.options.ignore_namespaces = arguments.ignore_namespaces;
    if let Some(path) = &arguments.costs {
        settings.options.costs = subscriptions::read_file(path, "costs", xsieve::Costs::read)?;
    }
    xsieve_router::serve(settings, |description| _ = writeln!(io::stderr(), "ready: {description}"))?;
    Ok(Status::Answered)
}

fn subscribe(arguments: SubscribeArguments) -> Result<Status, Failure> {
    let engine = Engine::with_options(Options::default())?;
    let default = arguments.default_namespace.map(|uri| (String::new(), uri));
    arguments.namespaces.iter().chain(&default).try_for_each(|(prefix, uri)| engine.bind_prefix(prefix, uri))?;
    let mut list = Vec::new();
    if let Some(path) = &arguments.file {
        let add = |id: u32, label: Option<&str>, xpath: &str, namespaces: &Namespaces| {
            let name = label.map_or_else(|| id.to_string(), String::from);
            list.push(Subscription { name, xpath: xpath.into(), namespaces: namespaces.clone() });
            engine.add_with(id, xpath, namespaces).map(drop)
        };
        let limit = engine.options().max_expression_bytes;
        subscriptions::read_file(path, "subscriptions", |reader| {
            read_subscriptions(reader, engine.namespaces(), limit, add)
        })?;
        let mut names = HashSet::new();
        if let Some(Subscription { name, .. }) = list.iter().find(|subscription| !names.insert(&subscription.name)) {
            let cause = "a subscriber's subscriptions go by their names, so each needs a label of its own";
            return Err(format!("{} has the label {name:?} twice; {cause}", path.display()).into());
        }
        if list.is_empty() {
            tell(format_args!("{} has no subscriptions", path.display()));
        }
    } else if let Some((name, xpath)) = arguments.name.zip(arguments.xpath) {
        let report = |error| subscriptions::report("subscriptions", vec![subscriptions::fault_of(error)]);
        engine.add(1, &xpath).map_err(report)?;
        list.push(Subscription { name, xpath, namespaces: engine.namespaces() });
    }
    drop(engine);
    let subscriber = arguments.who.subscriber();
    if arguments.replace { subscriber.replace(&list) } else { subscriber.subscribe(&list) }?;
    Ok(Status::Answered)
}

fn unsubscribe(arguments: UnsubscribeArguments) -> Result<Status, Failure> {
    let mut subscriber = arguments.who.subscriber();
    if arguments.purge {
        // Copies would go on arriving until the routers know.
        subscriber.wait = Some(arguments.who.timeout);
    }
    if subscriber.unsubscribe(arguments.name.as_deref())? == 0 {
        let which = arguments.name.map(|name| format!(" named {name}")).unwrap_or_default();
        tell(format_args!("{} has no subscription{which}", subscriber.name));
    }
    if arguments.purge {
        tell(format_args!("discarded {} unread copies", subscriber.purge()?));
    }
    Ok(Status::Answered)
}

/// A port alone is on loopback.
fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback = text.trim_start_matches(':').parse().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    text.parse().or(on_loopback).map_err(|_| "write a port, or an address such as 0.0.0.0:9464")
}
