//! How large an expression may be, and the stack that a deep one needs.

use crate::Options;

/// Recursion over a tree this deep takes little of the caller's stack.
pub(super) const SHALLOW: usize = 16;
/// Several times what one level takes, also in a build that is not optimised.
const STACK_PER_LEVEL: usize = 16 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub(super) depth: usize,
    pub(super) bytes: usize,
    pub(super) pattern_bytes: usize,
}

impl Limits {
    pub(crate) fn of(options: &Options) -> Self {
        Self {
            depth: options.max_expression_depth,
            bytes: options.max_expression_bytes,
            pattern_bytes: options.max_pattern_bytes,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::of(&Options::default())
    }
}

/// Runs `work`, which recurses over a tree of this depth, on a temporary stack if the thread's own is too small.
#[inline]
pub(crate) fn with_stack_for<T>(depth: usize, work: impl FnOnce() -> T) -> T {
    if depth <= SHALLOW { work() } else { with_stack(depth * STACK_PER_LEVEL, work) }
}

#[cold]
fn with_stack<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(bytes, bytes, work)
}
