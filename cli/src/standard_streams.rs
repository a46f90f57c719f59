//! Notices a standard input or output that is closed, or open only the other way.
//!
//! Rust's `stdin` and `stdout` hide that fault: a read finds an empty input, and a write is dropped and succeeds.

pub use system::reserve_closed_streams;
pub(crate) use system::{check_stdin, check_stdout, is_stdout};

#[cfg(unix)]
mod system {
    use std::io;
    use std::os::fd::{AsFd, AsRawFd, IntoRawFd};
    use std::path::Path;
    use std::sync::LazyLock;

    use rustix::fs::{FileType, Mode, OFlags, Stat, fcntl_getfl, fstat, open, stat};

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

    /// Whether standard output goes to this regular file.
    pub(crate) fn is_stdout(path: &Path) -> bool {
        static OUTPUT: LazyLock<Option<Stat>> =
            LazyLock::new(|| fstat(io::stdout()).ok().filter(|own| FileType::from_raw_mode(own.st_mode).is_file()));
        OUTPUT.is_some_and(|own| stat(path).is_ok_and(|file| (file.st_dev, file.st_ino) == (own.st_dev, own.st_ino)))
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
    pub(crate) fn is_stdout(_: &std::path::Path) -> bool {
        false
    }

    fn check(stream: impl AsRawHandle, fault: &str) -> io::Result<()> {
        if stream.as_raw_handle().is_null() { Err(io::Error::other(fault)) } else { Ok(()) }
    }
}
