//! Makes the copies of a message for the sites downstream, each with its [answers](super::answers).

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use xsieve::Matcher;

use crate::input::original::Original;
use crate::link::answers::{Answers, Tag};
use crate::matching::cut::Cut;
use crate::matching::results::{array_of, arrays_of};
use crate::names::Recipient;
use crate::output::copies::{Outgoing, header_room};

/// A message goes with answers if it matches at most this many lines, and one more for each [`BYTES_PER_LINE`] of it.
/// Longer answers would add too much to what the link carries.
const FEW_LINES: usize = 8;
const BYTES_PER_LINE: usize = 64;
/// Results must fit a header, in base64.
const MAX_RESULT_BYTES: usize = 40 << 10;

/// The links that want the message at hand. A link gets it once, also if it is cut into records here.
#[derive(Default)]
pub(crate) struct Outlet(HashMap<Recipient, Option<Draft>>);

/// Answers that may yet lack their results.
#[derive(Default)]
struct Draft {
    answers: Answers,
    /// The names of the lines that ask for results.
    asking: Vec<String>,
}

impl Outlet {
    /// Notes a link with its lines that match, by their names in the engine. An undecided line is `None`.
    pub(crate) fn note<'a>(&mut self, link: Recipient, lines: impl Iterator<Item = Option<&'a str>>) {
        self.0.insert(link, Draft::of(lines));
    }

    /// Makes the copies for the links that were noted. It may use the matcher for another look at the message.
    pub(crate) fn send(
        &mut self,
        original: &Arc<Original>,
        cut: Option<&Cut>,
        matcher: &mut Matcher,
        max_payload: usize,
        emit: &mut dyn FnMut(Outgoing),
    ) {
        let noted = original.for_links(cut).map_or_else(|| Arc::clone(original), Arc::new);
        // Without its note, the site below would match the message whole, and give other answers.
        let fits = cut.is_none() || noted.header_bytes() <= header_room(&noted, max_payload);
        let most_lines = FEW_LINES + original.payload.len() / BYTES_PER_LINE;
        for draft in self.0.values_mut() {
            // What a record or the start of a message matches says nothing of the whole.
            draft.take_if(|draft| cut.is_some() || draft.answers.revisions.len() > most_lines);
        }
        let results = self.results(original, matcher);
        for (link, draft) in self.0.drain() {
            let answers = draft.and_then(|draft| draft.finish(&results, original.payload.len()));
            emit(match fits {
                true => Outgoing::for_link(&noted, link, answers.map(|answers| answers.to_header())),
                false => Outgoing::undeliverable(original, link.subject(), "it leaves no room to say how it is cut"),
            });
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The results of the lines that ask for them, by name. A line that has an error, or has just gone, is left out.
    fn results(&self, original: &Original, matcher: &mut Matcher) -> HashMap<String, String> {
        let asking: HashSet<_> =
            self.0.values().flatten().flat_map(|draft| &draft.asking).map(String::as_str).collect();
        if asking.is_empty() {
            return HashMap::new();
        }
        let asks = |own: xsieve::Subscription| own.name.is_some_and(|name| asking.contains(name));
        let Ok(found) = matcher.selected_results(&*original.payload, original.properties(), asks) else {
            return HashMap::new();
        };
        let (arrays, ids) = (arrays_of(&found), found.matches().ids().to_vec());
        let entry = |id| {
            let name = matcher.subscription(id)?.name.filter(|name| asking.contains(name))?;
            Some((name.into(), array_of(&arrays, id).ok()?.into()))
        };
        ids.into_iter().filter_map(entry).collect()
    }
}

impl Draft {
    /// `None` if the site has to match the message anyway: a line is undecided or untagged, or the site wants both the
    /// whole message and results.
    fn of<'a>(lines: impl Iterator<Item = Option<&'a str>>) -> Option<Self> {
        let mut lines: Vec<_> = lines.map(|name| Some((Tag::parse(name?)?, name?))).collect::<Option<_>>()?;
        // While the site's lines change, the same one can be in force twice.
        lines.sort_unstable();
        lines.dedup_by_key(|(tag, _)| *tag);
        let mut draft = Self::default();
        for ((revision, checksum, asks_results), name) in lines {
            draft.answers.revisions.push(revision);
            draft.answers.checksum = draft.answers.checksum.wrapping_add(checksum);
            draft.asking.extend(asks_results.then(|| name.into()));
        }
        (draft.asking.is_empty() || draft.asking.len() == draft.answers.revisions.len()).then_some(draft)
    }

    /// `None` if a result is missing, or the link carries less without the answers.
    fn finish(self, results: &HashMap<String, String>, payload_bytes: usize) -> Option<Answers> {
        let Self { mut answers, asking } = self;
        let arrays: Vec<_> = asking.iter().map(|name| results.get(name)).collect::<Option<_>>()?;
        let bytes: usize = arrays.iter().map(|array| array.len()).sum();
        if bytes > payload_bytes.min(MAX_RESULT_BYTES) {
            return None;
        }
        answers.results = arrays.into_iter().cloned().collect();
        Some(answers)
    }
}

#[test]
fn a_line_that_is_in_force_twice_is_named_once() {
    let lines = ["hop=b.0 9 a", "hop=b.1 7 2", "hop=b.2 9 a"];
    let Answers { checksum, revisions, .. } = Draft::of(lines.into_iter().map(Some)).unwrap().answers;
    assert_eq!((checksum, revisions), (12, vec![7, 9]));
}
