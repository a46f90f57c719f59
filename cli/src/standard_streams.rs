//! Notices a standard input or output that is closed, or open only the other way.
//!
//! Rust's `stdin` and `stdout` hide that fault: a read finds an empty input, and a write is dropped and succeeds.

pub use system::reserve_closed_streams;
pub(crate) use system::{check_stdin, check_stdout, file_id};

/// Tells one regular file from all others, whatever it is called.
pub(crate) type FileId = (u64, u64);

/// Whether standard output goes to this input.
pub(crate) fn is_stdout(input: &std::path::Path) -> bool {
    static OUTPUT: std::sync::LazyLock<Option<FileId>> = std::sync::LazyLock::new(system::stdout_id);
    OUTPUT.is_some() && file_id(input) == *OUTPUT
}

#[cfg(unix)]
mod system {
    use std::io;
    use std::os::fd::{AsFd, AsRawFd, IntoRawFd};
    use std::path::Path;

    use rustix::fs::{FileType, Mode, OFlags, Stat, fcntl_getfl, fstat, open, stat};

    use super::FileId;

    /// Fills each standard stream that is closed with `/dev/null`, opened the wrong way. The stream stays unusable, and
    /// no file or socket that is opened later can get its number and be taken for it.
    pub fn reserve_closed_streams() {
        for (number, wrong_way) in [(0, OFlags::WRONLY), (1, OFlags::RDONLY), (2, OFlags::RDONLY)] {
            // A new descriptor gets the lowest free number.
            if let Ok(null) = open(c"/dev/null", wrong_way, Mode::empty())
                && null.as_raw_fd() == number
            {
                _ = null.into_raw_fd();
            }
        }
    }

    pub(crate) fn check_stdin() -> io::Result<()> {
        check(io::stdin(), OFlags::WRONLY, "standard input is not open for reading")
    }

    pub(crate) fn check_stdout() -> io::Result<()> {
        check(io::stdout(), OFlags::RDONLY, "standard output is not open for writing")
    }

    /// `-` is standard input.
    pub(crate) fn file_id(path: &Path) -> Option<FileId> {
        id_of(if crate::input::is_stdin(path) { fstat(io::stdin()) } else { stat(path) }.ok()?)
    }

    pub(super) fn stdout_id() -> Option<FileId> {
        id_of(fstat(io::stdout()).ok()?)
    }

    #[allow(clippy::unnecessary_cast, reason = "the types differ from system to system")]
    fn id_of(file: Stat) -> Option<FileId> {
        FileType::from_raw_mode(file.st_mode).is_file().then_some((file.st_dev as u64, file.st_ino as u64))
    }

    fn check(stream: impl AsFd, wrong_way: OFlags, fault: &str) -> io::Result<()> {
        let is_usable = fcntl_getfl(stream).is_ok_and(|flags| flags & OFlags::RWMODE != wrong_way);
        if is_usable { Ok(()) } else { Err(io::Error::other(fault)) }
    }
}

#[cfg(windows)]
mod system {
    use std::io;
    use std::os::windows::io::AsRawHandle;

    /// Does nothing, as no later file can take the place of a standard handle on Windows.
    pub fn reserve_closed_streams() {}

    pub(crate) fn check_stdin() -> io::Result<()> {
        check(io::stdin(), "standard input is not open for reading")
    }

    pub(crate) fn check_stdout() -> io::Result<()> {
        check(io::stdout(), "standard output is not open for writing")
    }

    /// The standard library has no stable way to tell on Windows.
    pub(crate) fn file_id(_: &std::path::Path) -> Option<super::FileId> {
        None
    }

    pub(super) fn stdout_id() -> Option<super::FileId> {
        None
    }

    fn check(stream: impl AsRawHandle, fault: &str) -> io::Result<()> {
        if stream.as_raw_handle().is_null() { Err(io::Error::other(fault)) } else { Ok(()) }
    }
}
