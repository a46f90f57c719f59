//! A JSON message as `flattened()` gives it, which is how EventBridge reads an event.
//!
//! There a value is known only by the keys on the way to it, joined with dots. So a key with dots is nested, objects
//! under one key are merged, and an array in an array gives up its items. The items of an array stay apart.
//!
//! ```text
//! {"a.b": 1, "a": {"c": [2, [3]]}}    reads as    {"a": {"b": 1, "c": [2, 3]}}
//! ```
//!
//! Most messages have none of the three, and are flat as they stand.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::{Element, JsonType, NameId, Names, Nodes, Tape, TemplateId};
use crate::tuning::{Mechanism, Threshold};

/// What flattening keeps from one message to the next.
#[derive(Default)]
pub(super) struct Flattener(RefCell<Memory>);

#[derive(Default)]
struct Memory {
    /// Those of flattened tapes. They outlive a message, as a scanner's do.
    names: Option<Arc<Names>>,
    /// Each displaces the last that fell in its place.
    templates: Vec<Option<(TemplateId, Option<Plan>)>>,
    /// The parent and the name of each object under a key.
    objects: HashSet<(u32, NameId)>,
}

const TEMPLATES: usize = 64;

/// The flattened elements, each with the number of the one whose value it has. It serves all messages of a template.
struct Plan {
    nodes: Nodes,
    sources: Vec<u32>,
}

impl Plan {
    fn fill(&self, tape: Tape) -> Nodes {
        let mut nodes = self.nodes.clone();
        for (element, &source) in nodes.elements.iter_mut().zip(&self.sources) {
            element.value = tape.elements()[source as usize].value;
        }
        nodes
    }
}

impl Flattener {
    /// The nodes, whose values stand in the text of `tape`, and their names. None if it is flat as it stands.
    /// The tape must be that of a JSON object.
    #[inline]
    pub(super) fn flatten(&self, tape: Tape) -> Option<(Nodes, Arc<Names>)> {
        let memory = &mut *self.0.borrow_mut();
        let template = tape.template().filter(|_| Mechanism::FlatTemplates.is_on());
        let place = template.map_or(TEMPLATES, |template| template.0.get() as usize % TEMPLATES);
        match memory.templates.get(place) {
            Some(Some((known, plan))) if Some(*known) == template => {
                Mechanism::FlatTemplates.count();
                Some((plan.as_ref()?.fill(tape), memory.names.clone()?))
            }
            _ => memory.flatten_afresh(tape, template, place),
        }
    }
}

impl Memory {
    #[inline(never)]
    fn flatten_afresh(
        &mut self,
        tape: Tape,
        template: Option<TemplateId>,
        place: usize,
    ) -> Option<(Nodes, Arc<Names>)> {
        let plan = (!is_flat(tape, &mut self.objects)).then(|| {
            // Another tape of this message may still be reading the names.
            let is_spent = |names: &mut Arc<Names>| {
                Arc::get_mut(names).is_none_or(|names| names.bytes() > Threshold::MostNameBytes.get())
            };
            if self.names.take_if(is_spent).is_some() {
                self.templates.clear();
            }
            let names = Arc::get_mut(self.names.get_or_insert_default()).expect("they are not shared");
            let (elements, sources) = in_order(Builder::new(names, tape).run(tape));
            let template = template.map(|_| TemplateId::new());
            Plan { nodes: Nodes { elements, is_json: true, template, ..Nodes::default() }, sources }
        });
        let nodes = plan.as_ref().map(|plan| plan.fill(tape));
        if let Some(template) = template {
            self.templates.resize_with(TEMPLATES, || None);
            self.templates[place] = Some((template, plan));
        }
        nodes.zip(self.names.clone())
    }
}

fn is_flat(tape: Tape, objects: &mut HashSet<(u32, NameId)>) -> bool {
    let names = tape.names();
    objects.clear();
    objects.shrink_to(tape.elements().len());
    tape.elements()[1..].iter().all(|element| match names.flattening(element.name) {
        Flattening::Stays => true,
        Flattening::Merges => objects.insert((element.parent, element.name)),
        Flattening::Changes => false,
    })
}

/// What flattening does to the elements of one name.
#[derive(Clone, Copy)]
pub(super) enum Flattening {
    Stays,
    /// It is an object under a key, and stays unless the key repeats.
    Merges,
    /// It has a dot, or is an array.
    Changes,
}

/// A new element, and the old one whose value it has. An object has none.
#[derive(Clone, Copy, Default)]
struct Listed {
    name: NameId,
    parent: u32,
    source: u32,
}

/// Lists the new elements, each after its parent but not yet in document order.
struct Builder<'a> {
    names: &'a mut Names,
    elements: Vec<Listed>,
    /// The objects that are no items, by their parent and their name.
    objects: HashMap<(u32, NameId), u32>,
}

impl<'a> Builder<'a> {
    fn new(names: &'a mut Names, tape: Tape) -> Self {
        let mut elements = Vec::with_capacity(tape.elements().len());
        elements.push(Listed::default());
        Self { names, elements, objects: HashMap::default() }
    }

    fn run(mut self, tape: Tape) -> Vec<Listed> {
        // For each old element, the new parent of its children. For an array, also the name that its items take.
        let mut targets = vec![(0, None); tape.elements().len()];
        // The key of an array is written once, and so it is split once, however long the array is.
        let mut arrays = HashMap::default();
        for (number, &Element { name, parent, .. }) in tape.elements().iter().enumerate().skip(1) {
            let (key, own_type) = (tape.names().qualified(name), tape.names().json_type(name).expect("it is JSON"));
            let (parent, new_name) = match targets[parent as usize] {
                (above, Some(array)) => (above, self.names.item(array, own_type)),
                (above, None) if tape.names().is_item(name) => {
                    let split = || self.split(above, key, JsonType::Array);
                    let (above, array) = *arrays.entry((above, name)).or_insert_with(split);
                    (above, self.names.item(array, own_type))
                }
                (above, None) => self.split(above, key, own_type),
            };
            targets[number] = match own_type {
                JsonType::Array => (parent, Some(new_name)),
                JsonType::Object if !self.names.is_item(new_name) => (self.object(parent, new_name), None),
                _ => {
                    self.elements.push(Listed { name: new_name, parent, source: number as u32 });
                    (self.elements.len() as u32 - 1, None)
                }
            };
        }
        self.elements
    }

    /// Makes an object for each part of `key` before a dot. Returns the innermost, and the name of the last part.
    fn split(&mut self, mut parent: u32, mut key: &str, last_type: JsonType) -> (u32, NameId) {
        while let Some((outer, rest)) = key.split_once('.') {
            let name = self.names.member(outer, JsonType::Object);
            (parent, key) = (self.object(parent, name), rest);
        }
        (parent, self.names.member(key, last_type))
    }

    fn object(&mut self, parent: u32, name: NameId) -> u32 {
        *self.objects.entry((parent, name)).or_insert_with(|| {
            self.elements.push(Listed { name, parent, source: 0 });
            self.elements.len() as u32 - 1
        })
    }
}

/// Puts each element's descendants right after it, and sets the ends. Also gives their sources.
fn in_order(elements: Vec<Listed>) -> (Vec<Element>, Vec<u32>) {
    let mut sizes = vec![1; elements.len()];
    for number in (1..elements.len()).rev() {
        sizes[elements[number].parent as usize] += sizes[number];
    }
    let mut ordered = vec![Element { end: sizes[0], ..Element::default() }; elements.len()];
    let mut sources = vec![0; elements.len()];
    // For each element, its place and that of its next child.
    let mut places = vec![(0, 1); elements.len()];
    for (number, &element) in elements.iter().enumerate().skip(1) {
        let (parent, place) = places[element.parent as usize];
        places[element.parent as usize].1 += sizes[number];
        places[number] = (place, place + 1);
        ordered[place as usize] =
            Element { name: element.name, parent, end: place + sizes[number], ..Element::default() };
        sources[place as usize] = element.source;
    }
    (ordered, sources)
}
