//! Makes the copies that hold results, such as `{"prices":[{"sku":"tea"}],"titles":[]}`.

use std::collections::HashMap;
use std::sync::Arc;

use xsieve::Results;

use crate::input::original::Original;
use crate::link::answers::Match;
use crate::matching::hit::Hit;
use crate::names::Recipient;
use crate::output::copies::Outgoing;

/// The room that results leave for the headers that mark them as results.
const MARK_BYTES: usize = 128;

/// For each subscription that asks for results, and has any: an array in JSON, or why there is none.
pub(crate) type Arrays = HashMap<u32, Result<Arc<str>, String>>;

pub(crate) fn arrays_of(found: &Results) -> Arrays {
    let (mut arrays, mut by_group) = (Arrays::new(), HashMap::new());
    for (id, items) in found.iter().filter(|(_, items)| !items.is_ok_and(|items| items.iter().len() == 0)) {
        let json = items.map_err(|error| error.to_string()).map(|items| {
            Arc::clone(by_group.entry(items.group()).or_insert_with(|| {
                let mut json = String::new();
                items.write_json(&mut json);
                Arc::<str>::from(json)
            }))
        });
        arrays.insert(id, json);
    }
    arrays
}

/// That of a subscription that matches.
pub(crate) fn array_of(arrays: &Arrays, id: u32) -> Result<&str, &String> {
    arrays.get(&id).map_or(Ok("[]"), |array| array.as_deref())
}

/// Makes one copy with the results of a subscriber's hits, and a dead letter for each hit that
/// has none or does not fit.
pub(super) fn copy_results(
    original: &Arc<Original>,
    subscriber: Recipient,
    hits: &[Hit],
    results: &Arrays,
    max_payload: usize,
    emit: &mut dyn FnMut(Outgoing),
) {
    let (mut names, mut json) = (Vec::new(), String::new());
    for hit in hits {
        match array_of(results, hit.id) {
            Ok(array) if MARK_BYTES + json.len() + member_bytes(hit, array) <= max_payload => {
                // A name has no sign that JSON would escape.
                json.extend([if json.is_empty() { "{\"" } else { ",\"" }, hit.name(), "\":", array]);
                names.push(hit.name());
            }
            Ok(_) => {
                emit(Outgoing::undeliverable(original, hit.key, "the results do not fit the server's max_payload"))
            }
            Err(cause) => emit(Outgoing::undeliverable(original, hit.key, cause)),
        }
    }
    if !names.is_empty() {
        let copy = original.derive("results", (json + "}").into());
        let copy = copy.marked("Xsieve-Results", "true").marked("Content-Type", "application/json");
        emit(Outgoing::for_subscriber(&Arc::new(copy), subscriber, names.join(",")));
    }
}

/// Whether each subscriber's results fit its copy.
pub(crate) fn fit_results(matches: &[Match], max_payload: usize) -> bool {
    let mut sizes = HashMap::new();
    Hit::all_of(matches).all(|(hit, array)| {
        array.is_none_or(|array| {
            let bytes = sizes.entry(hit.copy).or_insert(MARK_BYTES);
            *bytes += member_bytes(&hit, array);
            *bytes <= max_payload
        })
    })
}

/// The room that a hit's results take in a copy.
fn member_bytes(hit: &Hit, array: &str) -> usize {
    hit.name().len() + array.len() + r#","":}"#.len()
}
