//! Makes the engine that the arguments describe, or reports every bad subscription.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use xsieve::files::{FileError, Labels, read_subscriptions};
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
    Ok((options, bind_all(&arguments.namespaces, &arguments.default_namespace)?))
}

/// What `--namespace` and `--default-namespace` say.
pub(crate) fn bind_all(prefixes: &[(String, String)], default: &Option<String>) -> Result<Namespaces, Failure> {
    let mut namespaces = Namespaces::new();
    for (prefix, uri) in prefixes {
        namespaces.bind(prefix, uri)?;
    }
    if let Some(uri) = default {
        namespaces.bind("", uri)?;
    }
    Ok(namespaces)
}

/// The engine, the labels, and the prefixes in force after the last file.
pub(crate) fn load(
    arguments: &SubscriptionArguments,
    options: Options,
) -> Result<(Engine, Labels, Namespaces), Failure> {
    let (options, namespaces) = settings(arguments, options)?;
    let engine = Engine::with_options(options)?;
    namespaces.iter().try_for_each(|(prefix, uri)| engine.bind_prefix(prefix, uri))?;
    let add =
        |id, _: Option<&str>, xpath: &str, namespaces: &Namespaces| engine.add_with(id, xpath, namespaces).map(drop);
    let (labels, namespaces) = read_all(arguments, &namespaces, engine.options().max_expression_bytes, add)?;
    if engine.is_empty() {
        for path in &arguments.rule_files {
            tell(format_args!("{} has no subscriptions, so nothing will match", path.display()));
        }
    }
    engine.prepare();
    Ok((engine, labels, namespaces))
}

/// Gives `add` the expressions, with the ids 1, 2, 3 and so on, and then the lines of the files with their labels.
/// Returns those labels, and the prefixes that the files have bound.
///
/// A lone file's ids are its line numbers. Otherwise those would be ambiguous, so each line without a label gets one
/// that names its file too.
pub(crate) fn read_all(
    arguments: &SubscriptionArguments,
    namespaces: &Namespaces,
    max_expression_bytes: usize,
    mut add: impl FnMut(u32, Option<&str>, &str, &Namespaces) -> Result<(), SubscriptionError>,
) -> Result<(Labels, Namespaces), Failure> {
    let SubscriptionArguments { rule_files, expressions, .. } = arguments;
    let refused = (1..).zip(expressions).filter_map(|(id, xpath)| add(id, None, xpath, namespaces).err());
    let mut faults: Vec<_> = refused.map(fault_of).collect();
    let (mut labels, mut bound, mut last_id) = (Labels::default(), namespaces.clone(), expressions.len() as u32);
    let is_lone = rule_files.len() == 1 && expressions.is_empty();
    for path in rule_files {
        let base = last_id;
        let add_line = |line: u32, label: Option<&str>, xpath: &str, namespaces: &Namespaces| {
            last_id = base + line;
            if is_lone {
                return add(line, label, xpath, namespaces);
            }
            let label = label.map_or_else(|| format!("{}:{line}", path.display()), String::from);
            labels.push(last_id, &label);
            add(last_id, Some(&label), xpath, namespaces)
        };
        let read = |reader| read_subscriptions(reader, namespaces.clone(), max_expression_bytes, add_line);
        let Some(own) = try_file(path, read, &mut faults)? else { continue };
        own.namespaces().iter().try_for_each(|(prefix, uri)| bound.bind(prefix, uri))?;
        if is_lone {
            (bound, labels) = (own.namespaces().clone(), own);
        }
    }
    if faults.is_empty() { Ok((labels, bound)) } else { Err(report("subscriptions", faults)) }
}

/// A place with its cause, and perhaps an excerpt.
type Fault = (String, Option<String>);

pub(crate) fn read_file<T>(
    path: &Path,
    content: &str,
    read: impl FnOnce(input::Reader) -> Result<T, FileError>,
) -> Result<T, Failure> {
    let mut faults = Vec::new();
    try_file(path, read, &mut faults)?.ok_or_else(|| report(content, faults))
}

/// Gives nothing if the file has bad lines, which are added to `faults`.
fn try_file<T>(
    path: &Path,
    read: impl FnOnce(input::Reader) -> Result<T, FileError>,
    faults: &mut Vec<Fault>,
) -> Result<Option<T>, Failure> {
    let name = path.display();
    match input::open(path).map_err(FileError::Io).and_then(read) {
        Ok(read) => Ok(Some(read)),
        Err(FileError::Io(error)) => Err(format!("cannot read {name}: {error}").into()),
        Err(FileError::BadLines(lines)) => {
            faults.extend(lines.into_iter().map(|line| {
                let column = line.column.map(|column| format!(":{column}")).unwrap_or_default();
                (format!("{name}:{}{column}: {}", line.number, line.cause), line.excerpt)
            }));
            Ok(None)
        }
    }
}

pub(crate) fn fault_of(error: SubscriptionError) -> Fault {
    (error.to_string(), error.excerpt().map(String::from))
}

/// Prints each fault with its excerpt, and sums them up.
pub(crate) fn report(content: &str, faults: Vec<Fault>) -> Failure {
    let (count, mut out) = (faults.len(), BufWriter::new(io::stderr().lock()));
    for (fault, excerpt) in faults {
        _ = writeln!(out, "{fault}");
        for line in excerpt.unwrap_or_default().lines() {
            _ = writeln!(out, "    {line}");
        }
    }
    format!("{count} {} in the {content}; nothing was done", if count == 1 { "error" } else { "errors" }).into()
}
