//! The status with which reading a file fails.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use xsieve::files::FileError;

use crate::error::xsieve_status::{XSIEVE_BAD_FILE, XSIEVE_IO_ERROR, XSIEVE_NOT_FOUND};
use crate::error::{Error, Result};

pub(crate) fn read_file<T>(path: &Path, load: impl FnOnce(File) -> std::result::Result<T, FileError>) -> Result<T> {
    File::open(path).map_err(FileError::Io).and_then(load).map_err(|error| {
        let cause = if let FileError::Io(cause) = &error { Some(cause) } else { None };
        file_error(cause, format_args!("{}: {error}", path.display()))
    })
}

/// Without a cause from the system, the file was read and refused.
pub(crate) fn file_error(cause: Option<&io::Error>, text: impl Display) -> Box<Error> {
    let status = match cause.map(io::Error::kind) {
        Some(ErrorKind::NotFound) => XSIEVE_NOT_FOUND,
        Some(_) => XSIEVE_IO_ERROR,
        None => XSIEVE_BAD_FILE,
    };
    Error::new(status, text)
}
