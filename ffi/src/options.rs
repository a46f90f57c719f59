//! Options, as a struct that can grow.

use std::ffi::c_char;

use xsieve::{Costs, Format, Options};

use crate::arguments::{self, array, check_struct_size, refuse};
use crate::error::Result;
use crate::file_errors::read_file;

/// A message is JSON if it starts with `{` or `[`, and XML otherwise.
pub const XSIEVE_FORMAT_DETECT: u32 = 0;
/// Every message is XML.
pub const XSIEVE_FORMAT_XML: u32 = 1;
/// Every message is JSON.
pub const XSIEVE_FORMAT_JSON: u32 = 2;

/// The settings of an engine. Zero the struct and set what you need: zero always means the default.
/// Later versions add fields at the end.
// A new field must leave no padding, which older callers would not have zeroed.
#[repr(C)]
#[derive(Default)]
pub struct xsieve_options {
    /// One of XSIEVE_FORMAT_*.
    pub format: u32,
    /// If not zero, names match by their local part alone, and prefixes need no binding.
    pub ignore_namespaces: u32,
    /// A message that nests deeper is refused. The default is 1,024.
    pub max_depth: usize,
    /// A longer message is refused. The default is 1 GiB, and the most is just under 2 GiB.
    pub max_message_bytes: usize,
    /// What each matcher may spend on caches. The default is 32 MiB plus twice the size of the index.
    pub cache_bytes: usize,
    /// Splits a large index over this many pinned threads, which match each message together. The default is 1,
    /// which starts no thread. No more are used than the process has cores.
    pub shards: usize,
    /// A message is refused once its entities and attribute defaults add more than this many bytes, and also more
    /// than max_expansion_ratio times its length. The default is 8 MiB.
    pub max_expansion_bytes: usize,
    /// See max_expansion_bytes. The default is 100.
    pub max_expansion_ratio: usize,
    /// An expression that nests deeper is refused. The default is 200.
    pub max_expression_depth: usize,
    /// A longer expression is refused. The default is 1 MiB.
    pub max_expression_bytes: usize,
    /// The steps that the costly subscriptions of one message share before they are undecided. Each is also granted
    /// work that is linear in the message and in itself. The default is 30 million.
    pub work_budget: usize,
    /// The path of a costs file for approximately(), or null. It is read at once, and fails as the file of
    /// xsieve_engine_load() does.
    pub costs: *const c_char,
    /// An expression whose patterns would compile to more is refused. The default is 4 MiB.
    pub max_pattern_bytes: usize,
    /// A subscription gets an error in place of its results if they are longer. The default is 64 MiB.
    pub max_result_bytes: usize,
    /// The same for all the results of one message. The default is 256 MiB.
    pub max_total_result_bytes: usize,
    /// If not zero, each subscription's matches are counted, for xsieve_match_counts().
    pub count_matches: usize,
}

/// Reads the struct as an older or a newer header laid it out.
///
/// # Safety
/// `options` is null, or points to `size` bytes. A path in them is as [`arguments::path`] needs it.
pub(crate) unsafe fn read(options: *const xsieve_options, size: usize) -> Result<Options> {
    check_struct_size(size)?;
    // SAFETY: the caller's duty.
    let bytes = unsafe { array(options.cast::<u8>(), size, "options") }?;
    let (known, unknown) = bytes.split_at(size.min(size_of::<xsieve_options>()));
    if unknown.iter().any(|&byte| byte != 0) {
        return Err(refuse("options", concat!("sets a field that xsieve ", env!("CARGO_PKG_VERSION"), " lacks")));
    }
    let mut given = xsieve_options::default();
    // SAFETY: `known` is no longer than the struct, whose fields can hold any bytes.
    unsafe { (&raw mut given).cast::<u8>().copy_from_nonoverlapping(known.as_ptr(), known.len()) };

    let set = |value: usize| (value != 0).then_some(value);
    let mut options = Options::default();
    options.format = match given.format {
        XSIEVE_FORMAT_DETECT => Format::Detect,
        XSIEVE_FORMAT_XML => Format::Xml,
        XSIEVE_FORMAT_JSON => Format::Json,
        other => return Err(refuse("format", format_args!("is {other}, which is none of XSIEVE_FORMAT_*"))),
    };
    options.ignore_namespaces = given.ignore_namespaces != 0;
    options.max_depth = set(given.max_depth).unwrap_or(options.max_depth);
    options.max_message_bytes = set(given.max_message_bytes).unwrap_or(options.max_message_bytes);
    options.max_expansion_bytes = set(given.max_expansion_bytes).unwrap_or(options.max_expansion_bytes);
    options.max_expansion_ratio = set(given.max_expansion_ratio).unwrap_or(options.max_expansion_ratio);
    options.max_expression_depth = set(given.max_expression_depth).unwrap_or(options.max_expression_depth);
    options.max_expression_bytes = set(given.max_expression_bytes).unwrap_or(options.max_expression_bytes);
    options.max_pattern_bytes = set(given.max_pattern_bytes).unwrap_or(options.max_pattern_bytes);
    options.work_budget = set(given.work_budget).unwrap_or(options.work_budget);
    options.max_result_bytes = set(given.max_result_bytes).unwrap_or(options.max_result_bytes);
    options.max_total_result_bytes = set(given.max_total_result_bytes).unwrap_or(options.max_total_result_bytes);
    options.count_matches = given.count_matches != 0;
    options.cache_bytes = set(given.cache_bytes);
    options.shards = set(given.shards).unwrap_or(options.shards);
    if !given.costs.is_null() {
        // SAFETY: the caller's duty.
        options.costs = read_file(unsafe { arguments::path(given.costs) }?, Costs::read)?;
    }
    Ok(options)
}
