//! Small parts that know nothing of messages or subscriptions, and use no other folder.

pub(crate) mod affinity;
pub(crate) mod background;
pub(crate) mod blocks;
pub(crate) mod characters;
pub(crate) mod fork;
pub(crate) mod grouping;
pub(crate) mod memory;
pub(crate) mod paged_bits;
pub(crate) mod pool;
pub(crate) mod simd;
pub(crate) mod sorter;
pub(crate) mod strings;
pub(crate) mod words;
