//! The expressions to explain one by one: those of `--expr`, or the lines of files that `--only` names.

use xsieve::files::read_subscriptions;
use xsieve::{Engine, Namespaces};

use crate::args::SubscriptionArguments;
use crate::{Failure, subscriptions};

pub(super) struct Chosen {
    /// What a heading calls it.
    pub(super) name: String,
    pub(super) xpath: String,
    pub(super) namespaces: Namespaces,
}

pub(super) fn given(engine: &Engine, expressions: &[String]) -> Vec<Chosen> {
    let chosen = |(id, xpath): (u32, &String)| Chosen {
        name: format!("expression {id}"),
        xpath: xpath.clone(),
        namespaces: engine.namespaces(),
    };
    (1..).zip(expressions).map(chosen).collect()
}

/// In the files' order. No other expression is parsed, so a large file is no slower than reading it.
pub(super) fn from_files(
    engine: &Engine,
    arguments: &SubscriptionArguments,
    namespaces: &Namespaces,
    wanted: &[String],
) -> Result<Vec<Chosen>, Failure> {
    let (mut chosen, mut missing) = (Vec::new(), Vec::from_iter(wanted));
    let is_lone = arguments.rule_files.len() == 1;
    for path in &arguments.rule_files {
        let choose = |line: u32, label: Option<&str>, xpath: &str, namespaces: &Namespaces| {
            let is_line = |name: &str| match name.rsplit_once(':') {
                Some((file, number)) => path.as_os_str() == file && number.parse() == Ok(line),
                None => is_lone && name.parse() == Ok(line),
            };
            let is_named = |name: &String| label == Some(name) || is_line(name);
            if wanted.iter().any(is_named) {
                missing.retain(|name| !is_named(name));
                engine.add_with(chosen.len() as u32, xpath, namespaces)?;
                let place = || if is_lone { line.to_string() } else { format!("{}:{line}", path.display()) };
                let name = format!("subscription {}", label.map_or_else(place, String::from).escape_debug());
                chosen.push(Chosen { name, xpath: xpath.into(), namespaces: namespaces.clone() });
            }
            Ok(())
        };
        let max_bytes = engine.options().max_expression_bytes;
        let read = |reader| read_subscriptions(reader, namespaces.clone(), max_bytes, choose);
        subscriptions::read_file(path, "subscriptions", read)?;
    }
    let Some(name) = missing.first() else { return Ok(chosen) };
    let files: Vec<_> = arguments.rule_files.iter().map(|path| path.display().to_string()).collect();
    let place = if is_lone { "line number" } else { "FILE:LINE" };
    Err(format!("{} has no subscription with the label or {place} {name:?}", files.join(" or ")).into())
}
