//! Results that also say where their nodes are.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use xsieve::{Location, Origin, Results};

use crate::arguments::{ListOut, shared};
use crate::error::{Error, status_of, xsieve_status};
use crate::matcher::xsieve_matcher;
use crate::properties::{xsieve_envelope, xsieve_property};
use crate::results::{check_complete, xsieve_result};

/// Where the node of an item is. For an item without one, the path is null and the rest is 0.
#[repr(C)]
pub struct xsieve_location {
    /// Both count from 1, as those of an error do.
    pub line: usize,
    pub column: usize,
    /// Selects just this node, under the prefixes of its subscription. UTF-8, without a terminator.
    pub path: *const c_char,
    pub path_length: usize,
}

/// The results of a subscription that matches, with a location for each item.
#[repr(C)]
pub struct xsieve_located {
    pub result: xsieve_result,
    pub locations: *const xsieve_location,
}

/// Where a record stands: the byte `offset` of its message is at this line and column of its document.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct xsieve_origin {
    pub offset: usize,
    pub line: usize,
    pub column: usize,
}

impl From<Option<Location<'_>>> for xsieve_location {
    fn from(location: Option<Location>) -> Self {
        let Some(Location { line, column, path }) = location else {
            return Self { line: 0, column: 0, path: std::ptr::null(), path_length: 0 };
        };
        Self { line, column, path: path.as_ptr().cast(), path_length: path.len() }
    }
}

impl From<Origin> for xsieve_origin {
    fn from(Origin { offset, line, column }: Origin) -> Self {
        Self { offset, line, column }
    }
}

/// The last locations as C reads them. Their paths stay in the matcher.
#[derive(Default)]
pub(crate) struct Laid {
    located: Vec<xsieve_located>,
    locations: Vec<xsieve_location>,
    /// Where those of each group start.
    by_group: Vec<Option<usize>>,
}

impl Laid {
    /// `laid` has one for each of the results.
    fn lay_out(&mut self, results: Results, laid: &[xsieve_result]) -> &[xsieve_located] {
        self.located.clear();
        self.locations.clear();
        self.by_group.clear();
        self.by_group.resize(laid.len(), None);
        for items in results.iter().filter_map(|(_, items)| items.ok()) {
            if self.by_group[items.group()].is_none() {
                self.by_group[items.group()] = Some(self.locations.len());
                self.locations.extend(items.locations().map(xsieve_location::from));
            }
        }
        // Only now have the locations stopped moving.
        for ((_, items), &result) in results.iter().zip(laid) {
            let start = items.ok().and_then(|items| self.by_group[items.group()]).unwrap_or(0);
            self.located.push(xsieve_located { result, locations: self.locations[start..].as_ptr() });
        }
        &self.located
    }
}

/// As xsieve_results_with(), with the line, column and path of each item's node. They count toward the limits on
/// results. `origin` is null, or for the message of a record what xsieve_records_origin() gave.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_locate(
    matcher: *mut xsieve_matcher,
    message: *const c_char,
    length: usize,
    properties: *const xsieve_property,
    property_count: usize,
    origin: Option<&xsieve_origin>,
    results: Option<&mut MaybeUninit<*const xsieve_located>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> xsieve_status {
    status_of(|| {
        let out = ListOut::named("results", results, count)?;
        let envelope = xsieve_envelope { data: message, length, properties, property_count };
        // SAFETY: the caller's duty.
        let (matcher, opened) = unsafe { (shared(matcher, "matcher")?, envelope.open("message")?) };
        let origin = origin.map(|&xsieve_origin { offset, line, column }| Origin { offset, line, column });
        matcher.lend(|state| {
            state.undecided = &[];
            let results = state.matcher.locate_with(opened.message, opened.properties(), origin.unwrap_or_default());
            let results = results.map_err(|error| Error::of_message(&error))?;
            out.set(state.locations.lay_out(results, state.results.lay_out(results)));
            state.undecided = results.matches().undecided();
            check_complete(results)
        })
    })
}
