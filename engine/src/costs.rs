//! What the edits of `approximately()` cost. `files::costs` reads them.

use std::fmt;
use std::ops::Add;
use std::sync::Arc;

use foldhash::HashMap;

/// A cost in millionths, so that decimal fractions add up exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Cost(u64);

impl Cost {
    pub(crate) const FREE: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);
    const ONE: u64 = 1_000_000;
    const INSERT: Self = Self(Self::ONE);
    const DELETE: Self = Self(2 * Self::ONE);

    /// The nearest cost below `NEVER`, if the number is zero or more.
    pub(crate) fn of(number: f64) -> Option<Self> {
        (number >= 0.0).then(|| Self(((number * Self::ONE as f64).round() as u64).min(u64::MAX - 1)))
    }

    pub(crate) fn number(self) -> f64 {
        self.0 as f64 / Self::ONE as f64
    }
}

impl Add for Cost {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// What the edits of `approximately(twig, cost)` cost, and the synonyms that names and values may become.
/// By default a level costs 1, a dropped step 2, and there are no synonyms.
///
/// ```
/// let mut options = xsieve::Options::default();
/// options.costs = "rename author writer 0.5".parse()?;
/// let engine = xsieve::Engine::with_options(options)?;
/// engine.add(1, "approximately(/book[author='Li']/title, 1.5)")?;
///
/// let message = b"<book><credits><writer>Li</writer></credits><title>Tea</title></book>";
/// assert_eq!(engine.matcher().matches(message)?.ids(), [1]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
pub struct Costs(Option<Arc<Table>>);

#[derive(Default)]
pub(crate) struct Table {
    /// The lines that made it.
    text: String,
    /// By local name, or `*`.
    names: HashMap<Box<str>, Vec<Rule>>,
    values: HashMap<Box<str>, Vec<(Box<str>, Cost)>>,
    /// Of the inserts that name something.
    cheapest_insert: Option<Cost>,
}

/// The name of an element or an attribute, or a test of one. `None` stands for any.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Name<T> {
    pub(crate) is_attribute: bool,
    pub(crate) uri: Option<T>,
    pub(crate) local: Option<T>,
}

impl<T> Name<T> {
    pub(crate) const ANY_ELEMENT: Self = Self { is_attribute: false, uri: None, local: None };
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Edit {
    Insert,
    Delete,
    Rename(Synonym),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Synonym {
    pub(crate) name: Name<Box<str>>,
    /// It was written without a namespace, and takes that of the step.
    pub(crate) keeps_namespace: bool,
}

struct Rule {
    is_attribute: bool,
    uri: Option<Box<str>>,
    edit: Edit,
    cost: Cost,
}

impl Table {
    pub(crate) fn add_edit(&mut self, name: Name<Box<str>>, edit: Edit, cost: Cost) {
        if edit == Edit::Insert {
            self.cheapest_insert = Some(self.cheapest_insert.map_or(cost, |other| other.min(cost)));
        }
        let Name { is_attribute, uri, local } = name;
        self.names.entry(local.unwrap_or_else(|| "*".into())).or_default().push(Rule { is_attribute, uri, edit, cost });
    }

    pub(crate) fn add_value(&mut self, value: &str, synonym: &str, cost: Cost) {
        self.values.entry(value.into()).or_default().push((synonym.into(), cost));
    }

    pub(crate) fn add_line(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
    }

    pub(crate) fn finish(mut self) -> Costs {
        self.names.values_mut().for_each(|rules| rules.sort_by_key(|rule| rule.uri.is_none()));
        self.values.values_mut().for_each(|synonyms| synonyms.sort_by_key(|&(_, cost)| cost));
        Costs((!self.text.is_empty()).then(|| Arc::new(self)))
    }
}

impl Costs {
    /// A costs file that gives the same costs.
    pub(crate) fn text(&self) -> &str {
        self.0.as_ref().map_or("", |table| &table.text)
    }

    /// The rules that apply to a name, the most specific first.
    fn rules<'c>(&'c self, name: Name<&str>) -> impl Iterator<Item = &'c Rule> {
        let listed = |local| self.0.as_ref().and_then(|table| table.names.get(local)).into_iter().flatten();
        let fits = move |rule: &&Rule| {
            rule.is_attribute == name.is_attribute && (rule.uri.is_none() || rule.uri.as_deref() == name.uri)
        };
        // A name that stands for any namespace has the rules of each.
        let own = (name.local.into_iter().flat_map(listed))
            .filter(move |rule| fits(rule) || rule.is_attribute == name.is_attribute && name.uri.is_none());
        own.chain(listed("*").filter(fits))
    }

    fn cost_of(&self, edit: &Edit, name: Name<&str>) -> Option<Cost> {
        let cost = |name| self.rules(name).find(|rule| rule.edit == *edit).map(|rule| rule.cost);
        cost(name).or_else(|| cost(Name::ANY_ELEMENT))
    }

    /// Of an element that stands between two steps.
    pub(crate) fn insert(&self, name: Name<&str>) -> Cost {
        self.cost_of(&Edit::Insert, name).unwrap_or(Cost::INSERT)
    }

    pub(crate) fn cheapest_insert(&self) -> Cost {
        let named = self.0.as_ref().and_then(|table| table.cheapest_insert);
        self.insert(Name::ANY_ELEMENT).min(named.unwrap_or(Cost::NEVER))
    }

    pub(crate) fn delete(&self, name: Name<&str>) -> Cost {
        self.cost_of(&Edit::Delete, name).unwrap_or(Cost::DELETE)
    }

    /// What a name may become, at `limit` or less.
    pub(crate) fn renames(&self, name: Name<&str>, limit: Cost) -> Vec<(&Synonym, Cost)> {
        let mut seen = foldhash::HashSet::default();
        let affordable = self.rules(name).filter_map(|rule| match &rule.edit {
            Edit::Rename(synonym) if seen.insert(synonym) && rule.cost <= limit => Some((synonym, rule.cost)),
            _ => None,
        });
        affordable.collect()
    }

    /// What a value may become, at `limit` or less, the cheapest first.
    pub(crate) fn synonyms(&self, value: &str, limit: Cost) -> impl Iterator<Item = (&str, Cost)> + use<'_> {
        let all = self.0.as_ref().and_then(|table| table.values.get(value)).into_iter().flatten();
        all.map(|(synonym, cost)| (&**synonym, *cost)).take_while(move |&(_, cost)| cost <= limit)
    }
}

impl PartialEq for Costs {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr) || self.text() == other.text()
    }
}

impl Eq for Costs {}

impl fmt::Debug for Costs {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_tuple("Costs").field(&self.text()).finish()
    }
}
