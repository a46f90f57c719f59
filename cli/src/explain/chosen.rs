//! The expressions to explain one by one: those of `--expr`, or the lines of files that `--only` names.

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
    let choose = |id, label: Option<&str>, xpath: &str, namespaces: &Namespaces| {
        let is_named = |name: &String| label == Some(name) || name.parse() == Ok(id);
        if wanted.iter().any(is_named) {
            missing.retain(|name| !is_named(name));
            engine.add_with(id, xpath, namespaces)?;
            let name = label.map_or_else(|| id.to_string(), |label| label.escape_debug().to_string());
            chosen.push(Chosen {
                name: format!("subscription {name}"),
                xpath: xpath.into(),
                namespaces: namespaces.clone(),
            });
        }
        Ok(())
    };
    subscriptions::read_all(arguments, namespaces, engine.options().max_expression_bytes, choose)?;
    let Some(name) = missing.first() else { return Ok(chosen) };
    let files: Vec<_> = arguments.rule_files.iter().map(|path| path.display().to_string()).collect();
    Err(format!("{} has no subscription with the label or line number {name:?}", files.join(" or ")).into())
}
