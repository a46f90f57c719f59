//! Files each twig under its triggers, with the facts and the residual test that are left.
//!
//! `/log[kind = 7][ends-with(file, '.exe') or ends-with(file, '.dll')][user = 'root']` may have the trigger
//! `user = 'root'`. Its posting then needs two facts: that of `kind = 7`, and one that stands for the whole `or`. Both
//! suffixes get a *note* of that fact, so a message with neither never comes to the residual test.
//!
//! Where such a list hangs from the document by a plain path, as in `/log/user = 'root' and /log/file[...]`, its fact
//! is exact. The residual test then reads the fact and searches nothing again, and can do so under a `not` too.

use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;
use smallvec::SmallVec;

use super::keys::{self, Fact, NO_FACT};
use super::lists::Note;
use super::paths::{Paths, PathsBuilder, Step, mode};
use super::residual::{Bounds, ExactFacts, Programs, Residual};
use super::survey::{Subject, Survey};
use super::tables::Field;
use crate::index::Life;
use crate::plan::computed::{ComputedValues, Input};
use crate::plan::twig::{Kind, Twig};
use crate::plan::{Symbol, values};
use crate::tuning::{Mechanism, Threshold};

/// The facts of one trigger are sought among so many spots, which keeps a huge twig from taking quadratic time.
const MOST_SPOTS_FOR_FACTS: usize = 128;
/// How many steps of a path the automaton follows, when there are too many paths to follow whole.
const LAST_STEPS: usize = 2;

/// A test on a field that has a posting list.
pub(super) struct ListedTest<'a> {
    pub(super) hash: u64,
    pub(super) field: u32,
    /// Absent if any node of the field will do.
    pub(super) test: Option<Twig<'a>>,
}

/// A posting before it is packed.
#[derive(Clone, Copy)]
pub(super) struct Draft {
    pub(super) slot: u32,
    pub(super) facts: [Fact; 4],
    pub(super) bounds: Bounds,
    /// The residual test, less the bounds.
    pub(super) rest: u32,
    /// The number of its twig. The packer numbers batches on from the last of those.
    pub(super) twig: u32,
    /// The twig has no other trigger.
    pub(super) is_sole: bool,
}

/// A check before it is packed. Without a posting it only notes its fact.
pub(super) struct Check<'a> {
    pub(super) node: u32,
    pub(super) test: Twig<'a>,
    pub(super) is_for_text: bool,
    pub(super) draft: Option<Draft>,
    pub(super) note: Fact,
}

pub(super) struct Postings<'a> {
    /// Each with the number of its test.
    pub(super) drafts: Vec<(u32, Draft)>,
    pub(super) notes: Vec<(u32, Note)>,
    pub(super) checks: Vec<Check<'a>>,
    pub(super) tests: Vec<ListedTest<'a>>,
    pub(super) fields: Vec<Field>,
    pub(super) paths: PathsBuilder,
    pub(super) programs: Programs,
    pub(super) exact_facts: ExactFacts<'a>,
    pub(super) survey: Survey<'a>,
    test_numbers: HashTable<u32>,
    /// By element, last step and salt.
    field_numbers: HashMap<(Symbol, Option<Step>, u64), u32>,
    /// By its hash, the facts of lists that a test notes, if so many twigs share it that they may be too many.
    popular_notes: HashMap<u64, HashSet<Fact>>,
    twigs: usize,
    /// Only rare equalities wake the twig at hand. Its residual test then runs so seldom that it is worth few notes.
    is_seldom_woken: bool,
    /// For each spot of the twig at hand, once they are needed: the node of its element, and its fact.
    nodes: Vec<Option<u32>>,
    facts: Vec<Option<Fact>>,
}

impl<'a> Postings<'a> {
    pub(super) fn collect(
        twigs: impl Iterator<Item = Twig<'a>> + Clone,
        computed: &'a ComputedValues,
        life: Life,
    ) -> Self {
        let mut this = Self {
            drafts: Vec::with_capacity(twigs.size_hint().0),
            notes: Vec::new(),
            checks: Vec::new(),
            tests: Vec::new(),
            fields: Vec::new(),
            paths: PathsBuilder::new(),
            programs: Programs::default(),
            exact_facts: HashMap::default(),
            survey: Survey::of(twigs.clone(), computed, life),
            test_numbers: HashTable::new(),
            field_numbers: HashMap::default(),
            popular_notes: HashMap::default(),
            twigs: twigs.size_hint().0,
            is_seldom_woken: false,
            nodes: Vec::new(),
            facts: Vec::new(),
        };
        let (mut triggers, mut residual) = (Vec::new(), Residual::default());
        // The share of the twigs that test for a value stands in for the share of the messages that have it.
        let rare = (this.twigs / 500).max(2) as f32;
        for (number, twig) in (0..).zip(twigs) {
            this.pick_triggers(twig, &mut residual, &mut triggers);
            this.nodes.clear();
            this.nodes.resize(this.survey.spots.len(), None);
            this.facts.clear();
            this.facts.resize(this.survey.spots.len(), None);
            residual.restart(twig);
            this.is_seldom_woken = this.survey.spots[0].cost <= rare
                && triggers.iter().all(|&trigger| this.survey.spots[trigger].is_equality());
            if !this.is_seldom_woken {
                this.note_exceptions();
            }
            for &trigger in &triggers {
                let (is_whole, facts, is_sole) =
                    (this.last_steps(trigger).1, this.facts_beside(trigger), triggers.len() == 1);
                let (bounds, rest) =
                    residual.of(&this.survey, trigger, is_whole, &this.exact_facts, &mut this.programs);
                this.file(trigger, Some(Draft { slot: 0, facts, bounds, rest, twig: number, is_sole }), NO_FACT);
            }
        }
        this
    }

    fn pick_triggers(&mut self, twig: Twig<'a>, residual: &mut Residual<'a>, triggers: &mut Vec<usize>) {
        let survey = &mut self.survey;
        for favours_ranges in [false, true] {
            survey.favours_ranges = favours_ranges;
            survey.weigh(twig);
            triggers.clear();
            survey.triggers(0, triggers);
            // In `/a/type = 'x' and /a/b[@k = 'y']/c > 5`, all with one type would each have their limit tested.
            let is_crowded = survey.spots[0].cost > Threshold::MostUnsortedSharers.get() as f32;
            if !is_crowded || !triggers.first().is_some_and(|&trigger| residual.leaves_a_limit(survey, trigger)) {
                break;
            }
        }
    }

    /// The element steps that the automaton follows to a spot, the last first, if it follows only some of them; and
    /// whether those are all.
    fn last_steps(&self, number: usize) -> (SmallVec<[Twig<'a>; LAST_STEPS]>, bool) {
        let mut steps = SmallVec::<[Twig<'a>; LAST_STEPS]>::new();
        let ops = self.survey.way_up(number).map(|spot| self.survey.spots[spot].twig);
        for step in ops.take_while(|_| !self.survey.has_whole_paths) {
            if matches!(step.kind(), Kind::Child | Kind::Descendant) {
                if steps.len() == LAST_STEPS || steps.last().is_some_and(|last| last.kind() == Kind::Descendant) {
                    return (steps, false);
                }
                steps.push(step);
            }
        }
        (steps, true)
    }

    /// The node of the trie for the element that a spot selects or tests.
    fn element_node(&mut self, number: usize) -> u32 {
        if let (steps, false) = self.last_steps(number) {
            let first = self.paths.extend(Paths::DOCUMENT, Step::Descendant(steps[steps.len() - 1].symbol()));
            return steps
                .iter()
                .rev()
                .skip(1)
                .fold(first, |node, step| self.paths.extend(node, Step::Child(step.symbol())));
        }
        if let Some(node) = self.nodes[number].or((number == 0).then_some(Paths::DOCUMENT)) {
            return node;
        }
        let twig = self.survey.spots[number].twig;
        let above = self.element_node(self.survey.spots[number].parent);
        *self.nodes[number].insert(match twig.kind() {
            Kind::Child => self.paths.extend(above, Step::Child(twig.symbol())),
            Kind::Descendant => self.paths.extend(above, Step::Descendant(twig.symbol())),
            _ => above,
        })
    }

    /// Has matchers read the values of a spot, with these look-ups. Returns its node.
    fn watch(&mut self, number: usize, modes: u8) -> u32 {
        let spot = self.survey.spots[number];
        let last_step = match (spot.subject, self.survey.key(&spot)) {
            (Subject::Attribute(symbol), _) => Some(Step::Attribute(symbol)),
            (_, key) => key.map(|key| Step::Key(self.paths.key(key.symbol(), Twig::at(key.body(), 0).text()))),
        };
        let (element, is_text) = (self.element_node(number), spot.subject == Subject::Text);
        let mut ops = SmallVec::<[Twig; 2]>::new();
        if spot.is_computed {
            ops.extend(
                self.survey.way_up(number).map(|spot| self.survey.spots[spot].twig).filter(|op| op.kind().computes()),
            );
        }
        let stored = last_step.map_or(element, |step| self.paths.extend(element, step));
        let number = ops.iter().rev().fold(stored, |node, op| {
            let reads_text = self.survey.computed.get(op.operand()).input == Input::Text;
            self.paths.compute(node, is_text, op.operand(), reads_text)
        });
        self.paths.watch(number, is_text);
        let node = &mut self.paths.paths.nodes[number as usize];
        if node.modes == [0; 2] && modes != 0 {
            node.field = *self.field_numbers.entry((spot.element, last_step, spot.salt)).or_insert_with(|| {
                self.fields.push(Field { salt: spot.salt, ..Field::default() });
                self.fields.len() as u32 - 1
            });
            node.slot = self.fields[node.field as usize].slots;
            self.fields[node.field as usize].slots += 1;
        }
        node.modes[usize::from(is_text)] |= modes;
        if modes & (mode::EQUALS | mode::NORMALIZED) != 0 {
            let longest = &mut self.fields[node.field as usize].longest;
            *longest = spot.twig.operand().max(*longest);
        }
        if modes & mode::NORMALIZED != 0 {
            let letters = values::count_letters(spot.twig.text(), usize::MAX).expect("there is no limit");
            self.paths.paths.filters[number as usize].add(keys::hash_of_letters(spot.salt, letters));
        }
        number
    }

    /// Has the test of a spot wake a posting, or else note a fact.
    fn file(&mut self, number: usize, draft: Option<Draft>, note: Fact) {
        let spot = self.survey.spots[number];
        let is_for_text = spot.subject == Subject::Text;
        if spot.is_checked {
            let node = self.watch(number, 0);
            return self.checks.push(Check { node, test: spot.twig, is_for_text, draft, note });
        }
        let (node, test) = self.list(number);
        if spot.is_equality() {
            self.paths.paths.filters[node as usize].add(spot.hash);
        }
        let slot = 2 * self.paths.paths.nodes[node as usize].slot + u32::from(is_for_text);
        match draft {
            Some(draft) => self.drafts.push((test, Draft { slot, ..draft })),
            None => self.notes.push((test, Note { slot, fact: note.into() })),
        }
    }

    /// Gives the test of a spot a posting list. Returns its node and the number of the test.
    fn list(&mut self, number: usize) -> (u32, u32) {
        let spot = self.survey.spots[number];
        let node = self.watch(number, mode_of(spot.twig).unwrap_or(mode::WAKES));
        let (field, test) = (self.paths.paths.nodes[node as usize].field, spot.is_looked_up().then_some(spot.twig));
        let is_same =
            |&known: &u32| (self.tests[known as usize].field, self.tests[known as usize].test) == (field, test);
        let entry = self.test_numbers.entry(spot.hash, is_same, |&known| self.tests[known as usize].hash);
        let known = *entry.or_insert(self.tests.len() as u32).get();
        if known as usize == self.tests.len() {
            self.tests.push(ListedTest { hash: spot.hash, field, test });
        }
        (node, known)
    }

    /// The facts of the rarest other things that the twig needs when it holds by way of this trigger.
    fn facts_beside(&mut self, trigger: usize) -> [Fact; 4] {
        let (survey, mut rarest) = (&self.survey, [(f32::INFINITY, 0); 4]);
        let spots = &survey.spots;
        let scopes = survey.way_up(trigger).filter(|&spot| spots[spot].scope == spot && Mechanism::Facts.is_on());
        // What an `or` or a `not` within a scope holds is not needed, nor is the key that a value is read under.
        let after = |number: usize| match spots[number].twig.kind() {
            Kind::Any | Kind::Not => spots[number].end,
            Kind::Attribute if self.is_key(number) => spots[number].end,
            _ => number + 1,
        };
        let needs = scopes.flat_map(|scope| {
            std::iter::successors(Some(scope), move |&spot| Some(after(spot)).filter(|&next| next < spots[scope].end))
        });
        for number in needs.take(MOST_SPOTS_FOR_FACTS) {
            let spot = &spots[number];
            let is_leaf = spot.twig.is_step() && spot.twig.body().is_empty();
            let is_check = spot.is_quick_check() && self.twigs >= Threshold::FewestForCheckedFacts.get();
            let is_need = || spot.is_looked_up() || is_leaf || is_check || self.is_list(number);
            if !(number..spot.end).contains(&trigger) && spot.cost < rarest[3].0 && !spot.is_lazy && is_need() {
                rarest[3] = (spot.cost, number);
                rarest.sort_by(|a, b| a.0.total_cmp(&b.0));
            }
        }
        rarest.map(|(_, number)| if number == 0 { NO_FACT } else { self.fact(number) })
    }

    /// Gives an exact fact, where it can, to each list under a `not` of the document. A twig does not need such a list,
    /// so `facts_beside` passes it over, but its residual test can read the fact in place of a search.
    fn note_exceptions(&mut self) {
        let (mut number, mut negated_until) = (0, 0);
        while let Some(&spot) = self.survey.spots.get(number) {
            if spot.twig.kind() == Kind::Not {
                negated_until = spot.end.max(negated_until);
            }
            let is_connective = matches!(spot.twig.kind(), Kind::All | Kind::Any | Kind::Not);
            if number < negated_until && spot.twig.is_step() {
                let list = self.survey.cheapest(number);
                if self.is_list(list) {
                    self.list_fact(list, true);
                }
            }
            number = if is_connective { number + 1 } else { spot.end };
        }
    }

    /// Whether a spot counts as a list. An `or` does. So does a single test that is slow or widely shared, as a list of
    /// one, if its fact can be exact.
    fn is_list(&self, number: usize) -> bool {
        let spot = &self.survey.spots[number];
        let is_shared = || self.survey.sharers(spot.hash) >= Threshold::FewestPerKey.get();
        let is_worth = spot.is_string_search() || spot.is_equality() && (spot.is_computed || is_shared());
        (spot.twig.kind() == Kind::Any || is_worth && self.survey.settled_by(number, &[number]).is_some())
            && Mechanism::ListFacts.is_on()
    }

    /// Whether a step to an attribute is the key under which its element's value is read.
    fn is_key(&self, attribute: usize) -> bool {
        let (survey, own) = (&self.survey, &self.survey.spots[attribute]);
        let mut keys =
            survey.children(own.parent).take(MOST_SPOTS_FOR_FACTS).filter_map(|spot| survey.key(&survey.spots[spot]));
        keys.next().is_some_and(|key| key == own.twig)
    }

    /// Has the fact of a spot noted wherever the spot holds.
    fn fact(&mut self, number: usize) -> Fact {
        if let Some(known) = self.facts[number] {
            return known;
        }
        let spot = self.survey.spots[number];
        let mut fact = keys::fact(spot.hash);
        if self.is_list(number) {
            fact = self.list_fact(number, false);
        } else if spot.is_quick_check() {
            fact = spot.fact_on_path();
            self.note(number, fact);
        } else if spot.is_string_search() {
            self.list(number);
        } else {
            self.watch(number, mode_of(spot.twig).unwrap_or(mode::PRESENT));
        }
        *self.facts[number].insert(fact)
    }

    /// Has each string of a list note one fact, and returns that. It is exact if the list settles a test of the
    /// document and a number is left. If not, it is hashed, which can rule a twig out but never prove it.
    fn list_fact(&mut self, list: usize, must_be_exact: bool) -> Fact {
        let (spot, mut members) = (self.survey.spots[list], Vec::new());
        self.survey.triggers(list, &mut members);
        // One of several ranges or nodes passes too often to be worth a note.
        let mut spots = members.iter().map(|&member| &self.survey.spots[member]);
        if !spots.all(|spot| spot.twig.kind().is_keyed() && !spot.is_lazy) {
            return NO_FACT;
        }
        let exact = self.survey.settled_by(list, &members);
        if let Some(&known) = exact.and_then(|twig| self.exact_facts.get(twig.words())) {
            return known;
        }
        let fewest = Threshold::MostNotes.get().div_ceil(8);
        let most = if self.is_seldom_woken { fewest } else { Threshold::MostNotes.get() };
        let is_full = |hash| self.popular_notes.get(&hash).is_some_and(|facts| facts.len() >= most);
        if members.iter().any(|&member| is_full(self.survey.spots[member].hash)) {
            return NO_FACT;
        }
        let fact = match (exact, Fact::try_from(keys::HASHED_FACTS + self.exact_facts.len())) {
            (Some(twig), Ok(next)) => *self.exact_facts.entry(twig.words()).or_insert(next),
            _ if must_be_exact => NO_FACT,
            _ => spot.fact_on_path(),
        };
        for member in members {
            let hash = self.survey.spots[member].hash;
            if self.survey.sharers(hash) > fewest {
                self.popular_notes.entry(hash).or_default().insert(fact);
            }
            self.note(member, fact);
        }
        fact
    }

    fn note(&mut self, number: usize, fact: Fact) {
        if fact != NO_FACT {
            self.file(number, None, fact);
        }
    }
}

/// The look-up that answers a test, if any does.
fn mode_of(test: Twig) -> Option<u8> {
    Some(match test.kind() {
        Kind::Equals => mode::EQUALS,
        Kind::NumberIs => mode::NUMBER,
        Kind::Normalized => mode::NORMALIZED,
        Kind::StartsWith | Kind::Within => mode::PREFIX,
        Kind::EndsWith => mode::SUFFIX,
        Kind::Contains => mode::CONTAINS,
        _ => return None,
    })
}
