//! `xsieve._native`, which the package `xsieve` presents. Doc comments on what it exports are Python's docstrings.

mod answers;
mod arguments;
mod array;
mod batch;
mod changes;
mod chunk;
mod columns;
mod engine;
mod entry;
mod explain;
mod files;
mod matching;
mod message;
mod pace;
mod properties;
mod records;
mod results;
mod rows;
mod stats;
mod stream;
mod summary;
mod table;

use pyo3::prelude::*;

/// The native part of xsieve.
// No test runs on a free-threaded Python, so that is told to take its lock back for this module.
#[pymodule(gil_used = true)]
mod _native {
    use std::ffi::OsString;
    use std::io::{self, Write};

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::batch::Batch;
    #[pymodule_export]
    use crate::changes::Changes;
    #[pymodule_export]
    use crate::engine::Engine;
    #[pymodule_export]
    use crate::explain::Explanation;
    #[pymodule_export]
    use crate::files::{MessageReader, read_messages};
    #[pymodule_export]
    use crate::records::{Record, Records, Until};
    #[pymodule_export]
    use crate::stats::Stats;
    #[pymodule_export]
    use crate::stream::Stream;
    #[pymodule_export]
    use crate::summary::{Summary, SummaryLine, covers};
    #[pymodule_export]
    use crate::table::Table;

    /// Runs the `xsieve` command on the process's standard streams, and returns its exit status.
    #[pyfunction]
    fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
        py.detach(|| {
            let status = xsieve_cli::run(arguments);
            // Only a Rust `main` does this by itself.
            _ = io::stdout().flush();
            status
        })
    }

    #[pymodule_init]
    fn init(module: &Bound<PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }
}
