//! Measures memory, and gives it back to the system.

/// The memory that a vector holds.
pub(crate) fn bytes<T>(items: &Vec<T>) -> usize {
    items.capacity() * size_of::<T>()
}

/// glibc keeps the pages of freed indexes, which come to several times the live one. This changes none of its settings.
pub(crate) fn release_freed_pages() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it may be called from any thread at any time, and touches only free memory.
    unsafe {
        libc::malloc_trim(0);
    }
}
