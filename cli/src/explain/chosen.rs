//! The expressions to explain one by one: those of `--expr`, or the lines of a file that `--only` names.

use std::io::Read;
use std::path::Path;

use xsieve::files::read_subscriptions;
use xsieve::{Engine, Namespaces};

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

/// In the file's order. No other expression of the file is parsed, so a large file is no slower than reading it.
pub(super) fn from_file(
    engine: &Engine,
    path: &Path,
    namespaces: &Namespaces,
    wanted: &[String],
) -> Result<Vec<Chosen>, Failure> {
    let (limit, mut chosen) = (engine.options().max_expression_bytes, Vec::new());
    let ids = subscriptions::read_file(path, "subscriptions", |mut reader| {
        // The labels are known only at its end, and a pipe cannot be read twice.
        let mut text = Vec::new();
        reader.read_to_end(&mut text)?;
        let labels = read_subscriptions(&text[..], namespaces.clone(), limit, |_, _, _| Ok(()))?;
        let id_of =
            |name: &String| labels.iter().find(|label| label.1 == name).map(|label| label.0).or(name.parse().ok());
        let ids: Vec<_> = wanted.iter().map(id_of).collect();
        read_subscriptions(&text[..], namespaces.clone(), limit, |id, xpath, namespaces| {
            if ids.contains(&Some(id)) {
                engine.add_with(id, xpath, namespaces)?;
                let name = labels.get(id).map_or_else(|| id.to_string(), |label| label.escape_debug().to_string());
                let name = format!("subscription {name}");
                chosen.push(Chosen { name, xpath: xpath.into(), namespaces: namespaces.clone() });
            }
            Ok(())
        })?;
        Ok(ids)
    })?;
    match wanted.iter().zip(ids).find(|(_, id)| !id.is_some_and(|id| engine.contains(id))) {
        Some((name, _)) => {
            Err(format!("{} has no subscription with the label or line number {name:?}", path.display()).into())
        }
        None => Ok(chosen),
    }
}
