//! The expressions to explain one by one: those of `--expr`, or the lines of files that `--only` names.

use std::rc::Rc;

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
    // The labels are known only at the end, and a pipe cannot be read twice.
    let (mut all, mut bound) = (Vec::new(), Rc::new(namespaces.clone()));
    let keep = |id, xpath: &str, namespaces: &Namespaces| {
        if *bound != *namespaces {
            bound = Rc::new(namespaces.clone());
        }
        all.push((id, xpath.to_owned(), Rc::clone(&bound)));
        Ok(())
    };
    let (labels, _) = subscriptions::read_all(arguments, namespaces, engine.options().max_expression_bytes, keep)?;
    let is_named = |id: u32, name: &String| labels.get(id) == Some(name) || name.parse() == Ok(id);
    if let Some(name) = wanted.iter().find(|name| !all.iter().any(|&(id, ..)| is_named(id, name))) {
        let files: Vec<_> = arguments.rule_files.iter().map(|path| path.display().to_string()).collect();
        return Err(format!("{} has no subscription with the label or line number {name:?}", files.join(" or ")).into());
    }
    all.retain(|&(id, ..)| wanted.iter().any(|name| is_named(id, name)));
    let choose = |(id, xpath, namespaces): (u32, String, Rc<Namespaces>)| {
        let name = labels.get(id).map_or_else(|| id.to_string(), |label| label.escape_debug().to_string());
        engine.add_with(id, &xpath, &namespaces)?;
        Ok(Chosen { name: format!("subscription {name}"), xpath, namespaces: Rc::unwrap_or_clone(namespaces) })
    };
    all.into_iter().map(choose).collect()
}
