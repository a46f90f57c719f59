//! Measures memory, and gives it back to the system.

/// The memory that a vector holds.
pub(crate) fn bytes<T>(items: &Vec<T>) -> usize {
    items.capacity() * size_of::<T>()
}

/// Whether a buffer has far more room than `len` bytes need, so that one which will lie idle should give it back.
pub(crate) fn is_roomy(room: usize, len: usize) -> bool {
    room > 1024 + 4 * len
}

/// Gives back a vector's room if that [`is_roomy`].
pub(crate) fn trim<T>(items: &mut Vec<T>) {
    if is_roomy(bytes(items), size_of_val(&**items)) {
        items.shrink_to_fit();
    }
}

/// glibc keeps the pages of freed indexes, which come to several times the live one. This changes none of its settings.
pub(crate) fn release_freed_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it may be called from any thread at any time, and touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}
