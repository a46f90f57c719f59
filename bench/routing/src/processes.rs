//! Servers and routers, each ended when it is dropped.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use crate::Result;

pub struct Process {
    child: Child,
    /// What it wrote until it was ready.
    log: String,
}

impl Process {
    pub fn start(program: &Path, arguments: &str, ready: &str) -> Result<Self> {
        let child =
            Command::new(program).args(arguments.split_whitespace()).env_clear().stderr(Stdio::piped()).spawn()?;
        let mut process = Self { child, log: String::new() };
        let mut stderr = BufReader::new(process.child.stderr.take().ok_or("no pipe")?);
        while !process.log.contains(ready) {
            if tokio::task::block_in_place(|| stderr.read_line(&mut process.log))? == 0 {
                return Err(format!("{} ended: {}", program.display(), process.log).into());
            }
        }
        std::thread::spawn(move || std::io::copy(&mut stderr, &mut std::io::sink()));
        Ok(process)
    }

    /// The word that followed this text in what it wrote until it was ready.
    pub fn word_after(&self, text: &str) -> Result<&str> {
        Ok(self.log.split_once(text).and_then(|(_, rest)| rest.split_whitespace().next()).ok_or(text)?)
    }

    /// The time that its present threads have run for.
    pub fn processor_seconds(&self) -> Result<f64> {
        let mut nanoseconds = 0.0;
        for thread in std::fs::read_dir(format!("/proc/{}/task", self.child.id()))? {
            let figures = std::fs::read_to_string(thread?.path().join("schedstat"))?;
            nanoseconds += figures.split(' ').next().unwrap_or_default().parse::<f64>()?;
        }
        Ok(nanoseconds / 1e9)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

pub struct Server {
    process: Process,
    _folder: TempDir,
}

impl Server {
    /// `STORE` in the configuration stands for a new folder.
    pub fn start(program: &Path, configuration: &str) -> Result<Self> {
        let folder = TempDir::new()?;
        let (path, store) = (folder.path().join("conf"), format!("{:?}", folder.path()));
        std::fs::write(&path, format!("listen: \"127.0.0.1:-1\"\n{}", configuration.replace("STORE", &store)))?;
        Ok(Self {
            process: Process::start(program, &format!("-c {}", path.display()), "Server is ready")?,
            _folder: folder,
        })
    }

    /// Where it takes `client` or `leafnode` connections.
    pub fn address(&self, kind: &str) -> Result<&str> {
        self.process.word_after(&format!("Listening for {kind} connections on "))
    }
}

pub const JETSTREAM: &str = "jetstream { store_dir: STORE }\n";
