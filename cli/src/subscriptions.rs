//! Makes the engine that the arguments describe, or reports every bad subscription.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use xsieve::files::{FileError, Labels, load_subscriptions};
use xsieve::{Costs, Engine, Namespaces, Options, SubscriptionError};

use crate::args::SubscriptionArguments;
use crate::{Failure, input, tell};

/// The options and the prefixes under which the subscriptions are read.
pub(crate) fn settings(
    arguments: &SubscriptionArguments,
    mut options: Options,
) -> Result<(Options, Namespaces), Failure> {
    options.ignore_namespaces = arguments.ignore_namespaces;
    if let Some(path) = &arguments.costs {
        options.costs = read_file(path, "costs", Costs::read)?;
    }
    let mut namespaces = Namespaces::new();
    for (prefix, uri) in &arguments.namespaces {
        namespaces.bind(prefix, uri)?;
    }
    if let Some(uri) = &arguments.default_namespace {
        namespaces.bind("", uri)?;
    }
    Ok((options, namespaces))
}

pub(crate) fn load(arguments: &SubscriptionArguments, options: Options) -> Result<(Engine, Labels), Failure> {
    let (options, namespaces) = settings(arguments, options)?;
    let engine = Engine::with_options(options)?;
    namespaces.iter().try_for_each(|(prefix, uri)| engine.bind_prefix(prefix, uri))?;
    let labels = match &arguments.file {
        Some(path) => add_file(&engine, path)?,
        None => add_expressions(&arguments.expressions, |id, xpath| engine.add(id, xpath).map(drop))
            .map(|()| Labels::default())?,
    };
    engine.prepare();
    Ok((engine, labels))
}

fn add_file(engine: &Engine, path: &Path) -> Result<Labels, Failure> {
    let labels = read_file(path, "subscriptions", |reader| load_subscriptions(engine, reader))?;
    if engine.is_empty() {
        tell(format_args!("{} has no subscriptions, so nothing will match", path.display()));
    }
    Ok(labels)
}

pub(crate) fn read_file<T>(
    path: &Path,
    content: &str,
    read: impl FnOnce(input::Reader) -> Result<T, FileError>,
) -> Result<T, Failure> {
    let name = path.display();
    match input::open(path).map_err(FileError::Io).and_then(read) {
        Ok(read) => Ok(read),
        Err(FileError::Io(error)) => Err(format!("cannot read {name}: {error}").into()),
        Err(FileError::BadLines(lines)) => Err(report(
            content,
            lines.into_iter().map(|line| {
                let column = line.column.map(|column| format!(":{column}")).unwrap_or_default();
                (format!("{name}:{}{column}: {}", line.number, line.cause), line.excerpt)
            }),
        )),
    }
}

pub(crate) fn add_expressions(
    expressions: &[String],
    mut add: impl FnMut(u32, &str) -> Result<(), SubscriptionError>,
) -> Result<(), Failure> {
    let errors: Vec<_> = (1..).zip(expressions).filter_map(|(id, xpath)| add(id, xpath).err()).collect();
    if errors.is_empty() {
        return Ok(());
    }
    Err(report("subscriptions", errors.iter().map(|error| (error.to_string(), error.excerpt().map(String::from)))))
}

/// Prints each fault with its excerpt, and sums them up.
fn report(content: &str, faults: impl ExactSizeIterator<Item = (String, Option<String>)>) -> Failure {
    let (count, mut out) = (faults.len(), BufWriter::new(io::stderr().lock()));
    for (fault, excerpt) in faults {
        _ = writeln!(out, "{fault}");
        for line in excerpt.unwrap_or_default().lines() {
            _ = writeln!(out, "    {line}");
        }
    }
    format!("{count} {} in the {content}; nothing was done", if count == 1 { "error" } else { "errors" }).into()
}
