//! A match that also gives what matched.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::ops::Range;

use xsieve::{Item, ItemKind, ResultError, Results};

use crate::arguments::{ListOut, required, shared, text};
use crate::engine::xsieve_engine;
use crate::error::xsieve_status::{self, XSIEVE_UNDECIDED};
use crate::error::{Error, Result, check_decided, status_of};
use crate::matcher::xsieve_matcher;
use crate::properties::{xsieve_envelope, xsieve_property};

/// How to read an item's text. The numbers are fixed.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub enum xsieve_item_kind {
    /// An element with the namespaces in scope declared, a comment or a processing instruction.
    XSIEVE_ITEM_XML = 0,
    /// A value of a JSON message, as the message writes it.
    XSIEVE_ITEM_JSON = 1,
    /// The plain value of an attribute, a text node, a namespace, a property or an expression that gives a string.
    XSIEVE_ITEM_TEXT = 2,
    /// The JSON object that `! map{...}` makes of one node.
    XSIEVE_ITEM_RECORD = 3,
    /// The value of an expression that gives a number.
    XSIEVE_ITEM_NUMBER = 4,
    /// What the cheapest edits of approximately() cost.
    XSIEVE_ITEM_COST = 5,
}

/// A node, a record, a value or a cost.
#[repr(C)]
pub struct xsieve_item {
    pub kind: xsieve_item_kind,
    /// UTF-8, without a terminator.
    pub text: *const c_char,
    pub length: usize,
    /// The value of XSIEVE_ITEM_NUMBER and XSIEVE_ITEM_COST, and otherwise 0.
    pub number: f64,
}

/// The results of a subscription that matches. Duplicates share their items.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct xsieve_result {
    pub id: u32,
    /// In document order.
    pub items: *const xsieve_item,
    pub item_count: usize,
    /// Null, unless the results are past a limit or the work budget. It then says which, and there are no items.
    pub error: *const c_char,
}

impl From<Item<'_>> for xsieve_item {
    fn from(Item { kind, text }: Item) -> Self {
        use xsieve_item_kind::*;
        let number = || text.parse().unwrap_or(f64::NAN);
        let (kind, number) = match kind {
            ItemKind::Xml => (XSIEVE_ITEM_XML, 0.0),
            ItemKind::Json => (XSIEVE_ITEM_JSON, 0.0),
            ItemKind::Text => (XSIEVE_ITEM_TEXT, 0.0),
            ItemKind::Record => (XSIEVE_ITEM_RECORD, 0.0),
            ItemKind::Number => (XSIEVE_ITEM_NUMBER, number()),
            ItemKind::Cost => (XSIEVE_ITEM_COST, number()),
        };
        Self { kind, text: text.as_ptr().cast(), length: text.len(), number }
    }
}

/// The last results as C reads them. Their texts stay in the matcher.
#[derive(Default)]
pub(crate) struct Laid {
    results: Vec<xsieve_result>,
    items: Vec<xsieve_item>,
    by_group: Vec<Option<Range<usize>>>,
    causes: Vec<(ResultError, CString)>,
}

impl Laid {
    pub(crate) fn lay_out(&mut self, results: Results) -> &[xsieve_result] {
        self.results.clear();
        self.items.clear();
        self.by_group.clear();
        self.by_group.resize(results.iter().len(), None);
        for items in results.iter().filter_map(|(_, items)| items.ok()) {
            self.by_group[items.group()].get_or_insert_with(|| {
                self.items.extend(items.iter().map(xsieve_item::from));
                self.items.len() - items.iter().len()..self.items.len()
            });
        }
        // Only now have the items stopped moving.
        for (id, items) in results.iter() {
            let (range, error) = match items {
                Ok(items) => (self.by_group[items.group()].clone().unwrap_or_default(), std::ptr::null()),
                Err(error) => (0..0, self.cause(error)),
            };
            self.results.push(xsieve_result { id, item_count: range.len(), items: self.items[range].as_ptr(), error });
        }
        &self.results
    }

    /// One engine has only a few errors.
    fn cause(&mut self, error: ResultError) -> *const c_char {
        let known = self.causes.iter().position(|(known, _)| *known == error).unwrap_or_else(|| {
            self.causes.push((error, CString::new(error.to_string()).unwrap_or_default()));
            self.causes.len() - 1
        });
        self.causes[known].1.as_ptr()
    }
}

pub(crate) fn check_complete(results: Results) -> Result {
    check_decided(results.matches().undecided())?;
    match results.iter().find_map(|(id, items)| Some((id, items.err()?))) {
        Some((id, error)) => Err(Error::new(XSIEVE_UNDECIDED, format_args!("subscription {id}: {error}")).with_id(id)),
        None => Ok(()),
    }
}

/// As xsieve_match(), but `*results` has the `*count` matches, by ascending id, each with the records of its
/// `! map{...}`, or else the nodes that it selects, its number or string, or the cost of its approximate twig.
///
/// The status is XSIEVE_UNDECIDED also if a result has an error. The matcher owns the results and their texts,
/// which are valid until its next match or until it is freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_results(
    matcher: *mut xsieve_matcher,
    message: *const c_char,
    length: usize,
    results: Option<&mut MaybeUninit<*const xsieve_result>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    // SAFETY: the caller's duty.
    unsafe { xsieve_results_with(matcher, message, length, std::ptr::null(), 0, results, count) }
}

/// As xsieve_results(), with properties as for xsieve_match_with().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_results_with(
    matcher: *mut xsieve_matcher,
    message: *const c_char,
    length: usize,
    properties: *const xsieve_property,
    property_count: usize,
    results: Option<&mut MaybeUninit<*const xsieve_result>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = ListOut::named("results", results, count)?;
        let envelope = xsieve_envelope { data: message, length, properties, property_count };
        // SAFETY: the caller's duty.
        let (matcher, opened) = unsafe { (shared(matcher, "matcher")?, envelope.open("message")?) };
        matcher.lend(|state| {
            state.undecided = &[];
            let results = state.matcher.results_with(opened.message, opened.properties());
            let results = results.map_err(|error| Error::of_message(&error))?;
            out.set(state.results.lay_out(results));
            state.undecided = results.matches().undecided();
            check_complete(results)
        })
    })
}

/// Writes whether the expression ends in `! map{...}`. Its prefixes need not be bound, and a malformed one has no map.
///
/// A host that passes on whole messages would deliver the fields that a map leaves out, and should refuse it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_has_map(
    engine: Option<&xsieve_engine>,
    xpath: *const c_char,
    has_map: Option<&mut MaybeUninit<bool>>,
) -> xsieve_status {
    status_of(|| {
        let has_map = required(has_map, "has_map")?.write(false);
        // SAFETY: the caller's duty.
        *has_map = required(engine, "engine")?.0.has_map(unsafe { text(xpath, "xpath") }?);
        Ok(())
    })
}
