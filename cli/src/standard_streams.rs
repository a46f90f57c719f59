//! Notices a standard input or output that is closed, or open only the other way.
//!
//! Rust's `stdin` and `stdout` hide that fault: a read finds an empty input, and a write is dropped and succeeds.

pub use system::reserve_closed_streams;
pub(crate) use system::{check_stdin, check_stdout};

#[cfg(unix)]
mod system {
    use std::io;
    use std::os::fd::{AsFd, AsRawFd, IntoRawFd};

    use rustix::fs::{Mode, OFlags, fcntl_getfl, open};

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

    fn check(stream: impl AsRawHandle, fault: &str) -> io::Result<()> {
        if stream.as_raw_handle().is_null() { Err(io::Error::other(fault)) } else { Ok(()) }
    }
}
