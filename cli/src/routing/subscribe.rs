//! `subscribe`, `unsubscribe` and `subscriptions`.
//!
//! A label in a router's subscriptions file may say more than a name, in signs that no name has. `alice: storms` names
//! the subscriber too, `storms (results)` asks for results, and `"4"` is a name that would not pass for a label.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::path::Path;

use xsieve::files::{read_subscriptions, write_subscriptions};
use xsieve::{Engine, Namespaces};
use xsieve_router::{Delivery, Subscriber, Subscription};

use super::args::{ListArguments, Retention, SubscribeArguments, UnsubscribeArguments};
use crate::{Failure, Status, finish_printing, subscriptions, tell};

const RESULTS: &str = "(results)";

type BySubscriber = BTreeMap<String, Vec<(Subscription, Delivery)>>;

pub(super) fn subscribe(arguments: SubscribeArguments) -> Result<Status, Failure> {
    let SubscribeArguments { subscriber, name, xpath, file, results, replace, retention, prefixes, change } = arguments;
    let (namespaces, mut all) = (prefixes.namespaces()?, BySubscriber::new());
    if let Some(path) = &file {
        all = read_file(path, subscriber.as_deref(), namespaces)?;
    } else if let (Some(subscriber), Some(name), Some(xpath)) = (&subscriber, name, xpath) {
        let report = |error| subscriptions::report("subscriptions", vec![subscriptions::fault_of(error)]);
        Engine::new().add_with(1, &xpath, &namespaces).map_err(report)?;
        all.insert(subscriber.clone(), vec![(Subscription { name, xpath, namespaces }, Delivery::Message)]);
    } else if results || replace {
        return Err("--results and --replace need a subscription or a file".into());
    }
    // A fault in a later subscriber's lines must store nothing either.
    for (name, list) in &all {
        change.subscriber(name).check_names(list.iter().map(|(own, _)| own))?;
    }
    for (name, list) in &all {
        let list = list.iter().map(|(own, delivery)| (own, if results { Delivery::Results } else { *delivery }));
        change.subscriber(name).store(list, replace)?;
    }
    if let Some((name, Retention(retention))) = subscriber.zip(retention) {
        change.subscriber(&name).set_retention(retention)?;
    }
    Ok(Status::Answered)
}

fn read_file(path: &Path, subscriber: Option<&str>, namespaces: Namespaces) -> Result<BySubscriber, Failure> {
    let (engine, mut lines) = (Engine::new(), Vec::new());
    let add = |line: u32, label: Option<&str>, xpath: &str, namespaces: &Namespaces| {
        let name = label.map_or_else(|| line.to_string(), String::from);
        lines.push((line, Subscription { name, xpath: xpath.into(), namespaces: namespaces.clone() }));
        engine.add_with(line, xpath, namespaces).map(drop)
    };
    let limit = engine.options().max_expression_bytes;
    subscriptions::read_file(path, "subscriptions", |reader| read_subscriptions(reader, namespaces, limit, add))?;
    let (path, mut names) = (path.display(), HashSet::new());
    if lines.is_empty() {
        tell(format_args!("{path} has no subscriptions"));
    }
    let mut all = BySubscriber::from_iter(subscriber.map(|name| (name.into(), Vec::new())));
    for (line, subscription) in lines {
        let (named, name, delivery) = read_label(&subscription.name);
        let owner = match (subscriber, named) {
            (Some(given), Some(named)) if given != named => {
                let advice = "leave out the subscriber to store each line for its own";
                return Err(format!("{path}:{line}: the line is for {named:?}, and not for {given}; {advice}").into());
            }
            (None, None) => {
                return Err(format!("{path}:{line}: the line names no subscriber; give one before -s").into());
            }
            (given, named) => given.or(named).unwrap_or_default().to_string(),
        };
        if !names.insert((owner.clone(), name.to_string())) {
            let cause = "a subscriber's subscriptions go by their names, so each needs a label of its own";
            return Err(format!("{path} has the label {name:?} twice; {cause}").into());
        }
        all.entry(owner).or_default().push((Subscription { name: name.into(), ..subscription }, delivery));
    }
    Ok(all)
}

/// The subscriber if the label has one, the name, and what is delivered.
fn read_label(label: &str) -> (Option<&str>, &str, Delivery) {
    let (subscriber, rest) = label.split_once(':').map_or((None, label), |(name, rest)| (Some(name.trim()), rest));
    let (name, delivery) =
        rest.strip_suffix(RESULTS).map_or((rest, Delivery::Message), |name| (name, Delivery::Results));
    let unquoted = name.trim().strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    (subscriber.map(|name| name.trim_matches('"')), unquoted.unwrap_or(name.trim()), delivery)
}

fn write_label(subscriber: Option<&str>, name: &str, delivery: Delivery) -> String {
    // Digits alone would read as an id, and `xmlns` may start a binding.
    let quoted = |name: &str| match name.bytes().all(|byte| byte.is_ascii_digit()) || name.starts_with("xmlns") {
        true => format!("\"{name}\""),
        false => name.to_string(),
    };
    let subscriber = subscriber.map(|name| format!("{}: ", quoted(name))).unwrap_or_default();
    let results = if delivery == Delivery::Results { format!(" {RESULTS}") } else { String::new() };
    format!("{subscriber}{}{results}", quoted(name))
}

pub(super) fn list(arguments: ListArguments) -> Result<Status, Failure> {
    let connection = arguments.nats.connection();
    let all = match &arguments.subscriber {
        Some(name) => [(name.clone(), Subscriber::new(connection, name).subscriptions()?)].into(),
        None => xsieve_router::subscriptions(&connection)?,
    };
    let (mut lines, mut status) = (Vec::new(), Status::Answered);
    for (subscriber, list) in &all {
        for (own, delivery) in list {
            let label = write_label(arguments.subscriber.is_none().then_some(subscriber), &own.name, *delivery);
            match write_subscriptions([line(&label, own)], io::sink()) {
                Ok(()) => lines.push((label, own)),
                Err(error) => {
                    tell(format_args!("{subscriber}.{} is left out: {error}", own.name));
                    status = Status::Failed;
                }
            }
        }
    }
    let mut out = io::stdout().lock();
    let written = write_subscriptions(lines.iter().map(|(label, own)| line(label, own)), &mut out);
    finish_printing(written.and_then(|()| out.flush())).map(|_| status)
}

fn line<'a>(label: &'a str, subscription: &'a Subscription) -> xsieve::Subscription<'a> {
    let Subscription { xpath, namespaces, .. } = subscription;
    xsieve::Subscription { name: Some(label), namespaces: Some(namespaces), ..xpath.into() }
}

pub(super) fn unsubscribe(arguments: UnsubscribeArguments) -> Result<Status, Failure> {
    let mut subscriber = arguments.change.subscriber(&arguments.subscriber);
    if arguments.purge {
        // Copies would go on arriving until the routers know.
        subscriber.wait = Some(arguments.change.timeout);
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
