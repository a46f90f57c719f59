//! Spots the commonest reasons for no match: a name that is in another namespace than the subscriptions say, a JSON
//! key that they spell as XPath does not, and a variable that has no value.

use std::fmt;

use foldhash::{HashMap, HashSet};

use crate::Engine;
use crate::document::Tape;
use crate::expression::{Expr, ExprId, Language, Limits, Parser, push_literal, shown};
use crate::plan::PROPERTIES;
use crate::store::Part;

const MOST_EXAMINED: usize = 1000;

/// An element that the subscriptions name only in another namespace. An empty URI is no namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamespaceHint {
    /// The element's local name.
    pub name: String,
    /// Its namespace in the message.
    pub in_message: String,
    /// Its namespace in a subscription.
    pub in_subscriptions: String,
}

impl fmt::Display for NamespaceHint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let (found, wanted) = (place(&self.in_message), place(&self.in_subscriptions));
        write!(formatter, "the message has {:?} in {found}, but the subscriptions look for it in {wanted}", self.name)
    }
}

pub(crate) fn place(uri: &str) -> String {
    if uri.is_empty() { "no namespace".to_owned() } else { format!("the namespace {uri:?}") }
}

pub(crate) fn find<'a>(parts: impl Iterator<Item = &'a Part>, tape: Tape) -> Option<NamespaceHint> {
    let tested = parts.flat_map(|part| part.segment.indexes[0].symbols.iter());
    // A name may be far longer than what each of its elements takes in the message.
    let mut seen = HashSet::default();
    let names = tape.elements()[1..].iter().map(|element| element.name).filter(|&name| seen.insert(name));
    between(tested.collect::<Vec<_>>(), names.map(|name| (tape.names().uri(name), tape.names().local(name))))
}

/// Says how to write a key of a JSON message that the subscriptions seem to mean.
pub(crate) fn for_keys<'a>(parts: impl Iterator<Item = &'a Part>, tape: Tape) -> Option<String> {
    let (names, elements) = (tape.names(), tape.is_json().then(|| tape.elements())?);
    let mut seen = HashSet::default();
    let links = elements[1..].iter().map(|element| [elements[element.parent as usize].name, element.name]);
    let links: Vec<_> =
        links.filter(|&link| seen.insert(link)).map(|link| link.map(|name| names.local(name))).collect();
    let keys: HashSet<_> = links.iter().map(|[_, key]| *key).collect();
    let tested = parts.flat_map(|part| part.segment.indexes[0].symbols.iter());
    let missed: Vec<_> = tested.filter(|name| name.0 != Some(PROPERTIES) && !keys.contains(name.1)).collect();
    let (missed_names, all_links) =
        (missed.iter().map(|name| name.1).collect::<HashSet<_>>(), HashSet::from_iter(&links));
    let odd = links.iter().find_map(|&[_, key]| {
        let (_, name) = key.split_once(['@', ':']).filter(|(_, name)| missed_names.contains(name))?;
        let mut step = String::from("?");
        push_literal(&mut step, key);
        Some(format!(
            "the message has the key {key:?}, and the subscriptions look for {name:?}; write {}",
            shown(&step)
        ))
    });
    odd.or_else(|| {
        let is_there = |name: &str| {
            name.split('.').zip(name.split('.').skip(1)).all(|link| all_links.contains(&<[&str; 2]>::from(link)))
        };
        let (_, dotted) = missed.iter().find(|(_, name)| name.contains('.') && is_there(name))?;
        Some(format!("{dotted:?} is read as one key; keys are joined with `/`, as in {:?}", dotted.replace('.', "/")))
    })
}

impl Engine {
    /// Looks for a `$name` that a subscription reads without binding it, and that is not among the properties `passed`.
    /// The hint is a sentence for a person, whose wording may change. Only the first thousand with a `$` are looked at.
    pub fn variable_hint(&self, passed: &[&str]) -> Option<String> {
        let (subscriptions, own_prefixes, options) = (self.subscriptions(), self.namespaces(), self.options());
        let mut parser = Parser::new(Limits::of(options)).with_costs(&options.costs);
        let with_variables =
            subscriptions.iter().filter(|(_, own)| own.xpath.contains('$') && Language::of(own.xpath).is_none());
        with_variables.take(MOST_EXAMINED).find_map(|(id, own)| {
            let (tree, _) = parser
                .parse_with_map(own.xpath, own.namespaces.unwrap_or(&own_prefixes), options.ignore_namespaces)
                .ok()?;
            let name = (0..tree.expr_count() as u32).find_map(|part| match *tree.expr(ExprId(part)) {
                Expr::Property(name) => Some(tree.str(name)).filter(|name| !passed.contains(name)),
                _ => None,
            })?;
            let label = own.name.map_or_else(|| id.to_string(), shown);
            Some(format!(
                "subscription {label} reads ${}, which it does not bind and no property gives, so that is always empty",
                shown(name)
            ))
        })
    }
}

/// The first of the names `found` that is `tested` for only in other namespaces. Each is a URI and a local name.
pub(crate) fn between<'a>(
    tested: impl IntoIterator<Item = (Option<&'a str>, &'a str)>,
    found: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> Option<NamespaceHint> {
    let mut uris_of: HashMap<&str, Vec<Option<&str>>> = HashMap::default();
    for (uri, local) in tested.into_iter().filter(|name| name.0 != Some(PROPERTIES)) {
        uris_of.entry(local).or_default().push(uri);
    }
    found.into_iter().find_map(|(uri, local)| {
        let uris = uris_of.get(local).filter(|uris| !uris.contains(&None) && !uris.contains(&Some(uri)))?;
        Some(NamespaceHint { name: local.into(), in_message: uri.into(), in_subscriptions: uris[0]?.into() })
    })
}
