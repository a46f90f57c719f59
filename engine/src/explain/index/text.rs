//! Words how subscriptions are indexed, and what they cost.

use std::cmp::Reverse;
use std::fmt;

use foldhash::HashMap;

use super::{Entry, IndexExplanation};
use crate::explain::wording::{counted, cut, cut_at, joined, number, page, quoted};
use crate::expression::text::Form;
use crate::expression::{Expr, Function, Start};
use crate::index::deferred::Effect;
use crate::index::triggers::{Link, Trigger};
use crate::plan::computed::Computed;
use crate::plan::twig::Kind;
use crate::plan::{PROPERTIES, Symbol, Symbols};

/// With no more expressions than this, each is listed.
const FEW: usize = 20;
const MOST_LISTED: usize = 5;
/// A trigger is worth telling of if so many share it.
const CROWD: usize = 100;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Lane,
    Trigger,
    Group,
    Absence,
    WokenEvaluator,
    UnwokenTest,
    UnwokenEvaluator,
}

const PLACES: [(Place, &str, &str); 7] = [
    (Place::Lane, "lane", "only element names; tested 64 or more at a time"),
    (Place::Trigger, "trigger", "tested only when a message has a certain value or node"),
    (Place::Group, "group", "tested once for many that differ only in a value that they exclude"),
    (Place::Absence, "absence", "match unless a message has a certain value or node"),
    (Place::WokenEvaluator, "evaluator", "run one by one, but only for messages that pass a first test"),
    (Place::UnwokenTest, "always tested", "nothing wakes them, so the index tests them on every message"),
    (Place::UnwokenEvaluator, "always evaluated", "nothing wakes them, so they are run one by one on every message"),
];

impl IndexExplanation {
    fn place(&self, number: usize) -> Place {
        let entry = &self.entries[number];
        match entry.effect {
            _ if entry.has_lane => Place::Lane,
            Some(Effect::Presumes) => Place::Group,
            _ if entry.is_always_woken() && entry.needs_evaluator => Place::UnwokenEvaluator,
            _ if entry.is_always_woken() => Place::UnwokenTest,
            _ if entry.needs_evaluator => Place::WokenEvaluator,
            Some(_) => Place::Absence,
            None => Place::Trigger,
        }
    }

    fn filing(&self, number: usize) -> String {
        let (entry, place) = (&self.entries[number], self.place(number));
        let name = PLACES.iter().find(|known| known.0 == place).map_or("", |known| known.1);
        let mut triggers: Vec<_> = entry.triggers.iter().map(|trigger| word(trigger, &entry.symbols)).collect();
        triggers.sort_unstable();
        triggers.dedup();
        match (place, joined(triggers, 3, "or")) {
            _ if entry.has_lane || entry.is_always_woken() => name.into(),
            (_, triggers) if triggers.is_empty() => "its answer is the same for every message".into(),
            (Place::Trigger, triggers) => format!("trigger on {triggers}"),
            (_, triggers) => format!("{name}, woken by {triggers}"),
        }
    }

    /// A heading, and two lines for each of the first `most` entries.
    fn list(&self, heading: &str, numbers: &[usize], most: usize, detail: impl Fn(usize) -> String) -> Vec<String> {
        let mut lines = Vec::from_iter((!numbers.is_empty()).then(|| heading.to_owned()));
        for &at in numbers.iter().take(most) {
            let Entry { xpath, least_id, name, subscriptions, .. } = &self.entries[at];
            let name = self.labels.get(*least_id).or(name.as_deref()).map_or_else(|| least_id.to_string(), cut);
            let twins =
                if *subscriptions > 1 { format!(" (and {} more)", number(subscriptions - 1)) } else { String::new() };
            lines.extend([format!("  {name}{twins}: {}", cut_at(xpath, 100)), format!("      {}", detail(at))]);
        }
        lines.extend((numbers.len() > most).then(|| format!("  and {} more", number(numbers.len() - most))));
        lines
    }

    fn summary(&self) -> Vec<Vec<String>> {
        let total = self.entries.iter().map(|entry| entry.subscriptions).sum();
        let heading =
            format!("{}, with {}:", counted(total, "subscription"), counted(self.entries.len(), "distinct expression"));
        let (mut table, mut notable) = (vec![heading], Vec::new());
        for (place, name, meaning) in PLACES {
            let numbers = self.ranked(|number| u64::from(self.place(number) == place));
            table
                .extend((!numbers.is_empty()).then(|| format!("  {:>9}  {name:16}  {meaning}", number(numbers.len()))));
            let advice = match place {
                Place::UnwokenEvaluator | Place::UnwokenTest => {
                    "To let the index skip these, add a value that they need, as in `/type = 'order' and ...`."
                }
                Place::WokenEvaluator => "",
                _ => continue,
            };
            if self.entries.len() > FEW {
                notable.push(self.list(&format!("Filed as \"{name}\":"), &numbers, MOST_LISTED, |at| self.filing(at)));
            }
            notable.extend(
                (!numbers.is_empty() && !advice.is_empty())
                    .then(|| vec![advice.replace("these", &format!("those that are {name}"))]),
            );
        }
        let all = if self.entries.len() <= FEW { self.ranked(|_| 1) } else { Vec::new() };
        [table, self.list("How each is filed:", &all, FEW, |at| self.filing(at))].into_iter().chain(notable).collect()
    }

    /// How many triggers there are of each kind.
    fn kinds(&self) -> Vec<String> {
        const KINDS: [&str; 6] = [
            "a value",
            "the start of a value",
            "the end of a value",
            "a part of a value",
            "a range",
            "a node being there",
        ];
        let mut counts = [0; KINDS.len()];
        for (trigger, _) in self.triggers() {
            counts[match trigger.kind {
                Kind::Equals | Kind::Normalized | Kind::NumberIs => 0,
                Kind::StartsWith => 1,
                Kind::EndsWith => 2,
                Kind::Contains | Kind::Within => 3,
                Kind::AtLeast => 4,
                _ => 5,
            }] += 1;
        }
        let used = counts.iter().zip(KINDS).filter(|(count, _)| **count > 0 && self.entries.len() > FEW);
        headed("The triggers wait for:", used.map(|(count, kind)| format!("  {:>9}  {kind}", number(count))))
    }

    fn triggers(&self) -> impl Iterator<Item = (&Trigger, &Symbols)> {
        let woken = self.entries.iter().filter(|entry| !entry.is_always_woken());
        woken.flat_map(|entry| entry.triggers.iter().map(|trigger| (trigger, &*entry.symbols)))
    }

    fn crowds(&self) -> Vec<String> {
        let mut sharers = HashMap::<_, (usize, _)>::default();
        for (trigger, symbols) in self.triggers() {
            sharers.entry((trigger, std::ptr::from_ref(symbols))).or_insert((0, symbols)).0 += 1;
        }
        let crowds = sharers.into_iter().filter(|(_, (count, _))| *count >= CROWD);
        let mut crowds: Vec<_> =
            crowds.map(|((trigger, _), (count, symbols))| (Reverse(count), word(trigger, symbols))).collect();
        crowds.sort_unstable();
        let lines =
            crowds.iter().take(MOST_LISTED).map(|(count, trigger)| format!("  {:>9}  {trigger}", number(count.0)));
        headed("The triggers that most expressions share:", lines)
    }

    fn costs(&self) -> Vec<Vec<String>> {
        let total = self.entries.iter().fold(0, |sum: u64, entry| sum.saturating_add(entry.steps));
        let sum = |count: fn(&Entry) -> usize| counted(self.entries.iter().map(count).sum(), "time");
        let overall = vec![
            format!("On {}, expressions were woken {}.", counted(self.messages, "message"), sum(|entry| entry.woken)),
            format!("The evaluator ran {}, and took {} steps.", sum(|entry| entry.evaluated), number(total)),
            "These are counts, not times. A step takes a few nanoseconds. The index's own work is shared, and not counted.".into(),
        ];
        let mut costliest =
            self.list("Most steps in the evaluator:", &self.ranked(|at| self.entries[at].steps), MOST_LISTED, |at| {
                let Entry { steps, evaluated, undecided, .. } = self.entries[at];
                let undecided =
                    if undecided > 0 { format!(", undecided on {}", number(undecided)) } else { String::new() };
                let share = 100.0 * steps as f64 / total as f64;
                format!(
                    "{} steps ({share:.1}%) on {}{undecided}; {}",
                    number(steps),
                    counted(evaluated, "message"),
                    self.filing(at)
                )
            });
        costliest.extend(
            (total > 0)
                .then(|| "To save steps, add a test for a rare value, and write whole paths in place of `//`.".into()),
        );
        let in_vain = |at: usize| match self.place(at) {
            Place::Trigger | Place::UnwokenTest => self.entries[at].woken.saturating_sub(self.entries[at].matched),
            _ => 0,
        };
        let often = self.ranked(|at| in_vain(at) as u64);
        let mut woken = self.list("Most often woken without a match:", &often, MOST_LISTED, |at| {
            format!("by {}; {}", counted(in_vain(at), "message"), self.filing(at))
        });
        woken.extend(often.first().map(|_| {
            "Each costs little, and many are dismissed in bulk. If most messages wake thousands, test a rarer value.".into()
        }));
        let hint = self.hint.iter().map(|hint| format!("Check the namespaces: {}.", cut_at(&hint.to_string(), 500)));
        vec![overall, costliest, woken, hint.collect()]
    }
}

impl Entry {
    fn is_always_woken(&self) -> bool {
        self.triggers.iter().any(|trigger| trigger.path.is_empty() && trigger.kind == Kind::All)
    }
}

/// Words one trigger. Names go without their namespaces.
fn word(Trigger { path, kind, constant }: &Trigger, symbols: &Symbols) -> String {
    let name = |symbol: Symbol| if symbol == Symbol::ANY { "*".into() } else { cut(symbols.name(symbol).1) };
    let is_property = |symbol: Symbol| symbol != Symbol::ANY && symbols.name(symbol).0 == Some(PROPERTIES);
    let value = |bytes: &[u8]| quoted(&String::from_utf8_lossy(bytes));
    let steps = path.iter().map(|link| match *link {
        Link::Child(symbol) => format!("/{}", name(symbol)),
        Link::Descendant(symbol) => format!("//{}", name(symbol)),
        Link::Attribute(symbol) if is_property(symbol) => format!("${}", name(symbol)),
        Link::Attribute(symbol) => format!("/@{}", name(symbol)),
        Link::Key(symbol, ref key) => format!("[@{} = {}]", name(symbol), value(key)),
        Link::Text => "/text()".into(),
        Link::Computed(value) => read_as(symbols.computed.get(value)),
    });
    let test = match kind {
        Kind::All => String::new(),
        Kind::Equals | Kind::Normalized => format!(" = {}", value(constant)),
        Kind::StartsWith => format!(" starting with {}", value(constant)),
        Kind::EndsWith => format!(" ending in {}", value(constant)),
        Kind::Contains => format!(" containing {}", value(constant)),
        Kind::Within => format!(" within {}", value(constant)),
        Kind::NumberIs if !matches!(path.last(), Some(&Link::Computed(value)) if symbols.computed.get(value).form().is_some()) =>
        {
            format!(" = {}", bytemuck::pod_read_unaligned::<f64>(constant))
        }
        _ => " in a range".into(),
    };
    let start = matches!(path.first(), None | Some(Link::Computed(_))).then(|| "the message".into());
    start.into_iter().chain(steps).chain([test]).collect()
}

/// Nothing, if there are no lines.
fn headed(heading: &str, lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines = lines.peekable();
    lines.peek().map(|_| heading.into()).into_iter().chain(lines).collect()
}

fn read_as(value: &Computed) -> String {
    let expression = &value.expression;
    let mut outermost = *expression.expr(expression.root());
    // The planner's own conversions say nothing.
    while let Expr::Call(Function::Number | Function::String | Function::Boolean, list) = outermost {
        outermost = *expression.expr(expression.list(list)[0]);
    }
    match (value.form(), outermost) {
        (Some(Form::Lower | Form::Upper | Form::Folded), _) => " in any case".into(),
        (Some(Form::Words), _) => " as words".into(),
        (Some(Form::DateTime | Form::Date), _) => " as a date".into(),
        (Some(Form::Ipv4 | Form::Ipv6), _) => " as an address".into(),
        (_, Expr::Call(Function::MaskedSubject | Function::MaskedTopic, _)) => " with wildcards".into(),
        (_, Expr::Path(Start::Nodes(_), _)) => ", parsed,".into(),
        (_, Expr::Call(function, _)) if function.name().is_some() => {
            format!(", by {}(),", function.name().unwrap_or(""))
        }
        _ => ", by a computed value,".into(),
    }
}

impl fmt::Display for IndexExplanation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let costs = if self.messages > 0 { self.costs() } else { Vec::new() };
        let paragraphs = self.summary().into_iter().chain([self.kinds(), self.crowds()]).chain(costs);
        formatter.write_str(&page(paragraphs))
    }
}
