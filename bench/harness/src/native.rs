//! The peers that are written in C and C++.

use std::ffi::{CString, c_char, c_void};

use crate::Result;
use crate::input::{Message, Subscriptions};

unsafe extern "C" {
    pub safe fn keep_freed_memory();
    fn parse_only(message: *const u8, size: usize) -> bool;
    safe fn queries_new(libxml2: bool) -> *mut c_void;
    fn queries_free(queries: *mut c_void);
    fn queries_bind(queries: *mut c_void, prefix: *const c_char, uri: *const c_char);
    fn queries_add(queries: *mut c_void, xpath: *const c_char) -> bool;
    fn queries_run(queries: *mut c_void, message: *const u8, size: usize, holds: *mut bool) -> bool;
}

/// Parses with pugixml or RapidJSON, and drops the result. Only the main thread may call it.
pub fn parse(message: &Message) {
    // SAFETY: the bytes are followed by the zero that RapidJSON stops at, and one thread uses the static buffers.
    assert!(unsafe { parse_only(message.as_ptr(), message.bytes().len()) }, "the parser refused a message");
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Library {
    Pugixml,
    Libxml2,
}

/// Each distinct expression, compiled once, to be tried in turn.
pub struct Queries {
    native: *mut c_void,
    ids: Vec<Vec<u32>>,
    holds: Vec<bool>,
}

impl Queries {
    pub fn compile(library: Library, subscriptions: &Subscriptions) -> Result<Self> {
        let (texts, ids) = subscriptions.distinct();
        let queries = Self { native: queries_new(library == Library::Libxml2), ids, holds: vec![false; texts.len()] };
        for &(prefix, uri) in &subscriptions.prefixes {
            let (prefix, uri) = (CString::new(prefix)?, CString::new(uri)?);
            // SAFETY: the handle is live, and both strings end in a zero.
            unsafe { queries_bind(queries.native, prefix.as_ptr(), uri.as_ptr()) };
        }
        for xpath in texts {
            // SAFETY: the handle is live, and the string ends in a zero.
            if !unsafe { queries_add(queries.native, CString::new(xpath)?.as_ptr()) } {
                return Err(format!("the peer refused {xpath}").into());
            }
        }
        Ok(queries)
    }

    /// Parses the message and tries every expression.
    pub fn run(&mut self, message: &Message) {
        // SAFETY: the handle is live, and `holds` has a place for each query that was added.
        let parsed =
            unsafe { queries_run(self.native, message.as_ptr(), message.bytes().len(), self.holds.as_mut_ptr()) };
        assert!(parsed, "the peer refused a message");
    }

    /// The ids that matched in the last run.
    pub fn answer(&self) -> Vec<u32> {
        self.ids.iter().zip(&self.holds).filter(|(_, holds)| **holds).flat_map(|(ids, _)| ids).copied().collect()
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        // SAFETY: the handle came from `queries_new`, and is not used again.
        unsafe { queries_free(self.native) };
    }
}
