//! Servers and routers, each a process that is ended when it is dropped.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Output};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use tempfile::TempDir;

/// Only a test that has failed waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn until<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        match look() {
            Some(found) => return found,
            None => assert!(start.elapsed() < PATIENCE, "gave up on {what}"),
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// The program that `XSIEVE_TEST_NATS` names, or the installed one, which Debian puts where only root's PATH looks.
pub fn nats_server() -> Option<String> {
    let installed = ["nats-server", "/usr/sbin/nats-server"].map(String::from);
    let runs = |name: &String| Command::new(name).arg("-v").output().is_ok();
    std::env::var("XSIEVE_TEST_NATS").ok().or_else(|| installed.into_iter().find(runs))
}

/// Its three numbers.
pub fn nats_version() -> [u32; 3] {
    let line = String::from_utf8(Command::new(nats_server().unwrap()).arg("-v").output().unwrap().stdout).unwrap();
    let mut numbers = line.split_once(": v").unwrap().1.split(|sign: char| !sign.is_ascii_digit());
    [(); 3].map(|()| numbers.next().unwrap().parse().unwrap())
}

/// Below the ports that the system hands out, so that it stays free while its server restarts.
pub fn free_port() -> u16 {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    until("a free port", || {
        let port = 20_000 + ((std::process::id() % 120 * 100 + TRIED.fetch_add(1, Ordering::Relaxed)) % 12_000) as u16;
        TcpListener::bind(("127.0.0.1", port)).ok().map(|_| port)
    })
}

pub struct Process {
    child: Child,
    folder: TempDir,
}

impl Process {
    fn start(mut command: Command) -> Self {
        let folder = TempDir::new().unwrap();
        Self { child: command.stderr(File::create(folder.path().join("log")).unwrap()).spawn().unwrap(), folder }
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("log")).unwrap()).into()
    }

    #[track_caller]
    pub fn wait_for(&mut self, news: &str) {
        until(news, || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            self.log().contains(news).then_some(()).or_else(|| has_ended.then(|| panic!("it ended before {news:?}")))
        });
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Sends SIGTERM, and returns the exit status.
    pub fn terminate(&mut self) -> Option<i32> {
        self.signal("TERM");
        self.wait()
    }

    pub fn wait(&mut self) -> Option<i32> {
        until("its end", || self.child.try_wait().unwrap()).code()
    }

    /// What a router that was started with `--metrics 0` answers to a request, with the status line.
    pub fn get(&self, path: &str) -> String {
        let log = self.log();
        let port = log.split_once("http://127.0.0.1:").unwrap().1.split_once('/').unwrap().0;
        let (mut socket, mut page) = (TcpStream::connect(format!("127.0.0.1:{port}")).unwrap(), String::new());
        write!(socket, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
        socket.read_to_string(&mut page).unwrap();
        page
    }

    pub fn metric(&self, name: &str) -> f64 {
        let find = |line: &str| Some(line.strip_prefix(&format!("xsieve_{name} "))?.parse().unwrap());
        until(name, || self.get("/metrics").lines().find_map(find))
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

pub struct Server {
    pub process: Process,
    pub port: u16,
    /// What goes before the host in its URL.
    pub login: String,
    folder: TempDir,
}

impl Server {
    pub fn new() -> Self {
        Self::with("")
    }

    /// With JetStream, and these lines in its configuration.
    pub fn with(lines: &str) -> Self {
        Self::plain(&format!("jetstream {{ store_dir: store, max_file_store: 16GB }}\n{lines}"))
    }

    pub fn plain(lines: &str) -> Self {
        let (folder, port) = (TempDir::new().unwrap(), free_port());
        fs::write(folder.path().join("conf"), format!("listen: 127.0.0.1:{port}\nserver_name: s{port}\n{lines}"))
            .unwrap();
        Self { process: Self::launch(&folder), port, login: String::new(), folder }
    }

    pub fn cluster() -> [Self; 3] {
        Self::cluster_with_store("16GB")
    }

    pub fn cluster_with_store(size: &str) -> [Self; 3] {
        let store = format!("jetstream {{ store_dir: store, max_file_store: {size} }}");
        let ports = [(); 3].map(|()| free_port());
        let routes = ports.map(|port| format!("nats://127.0.0.1:{port}")).join(",");
        ports.map(|port| {
            Self::plain(&format!("{store}\ncluster {{ name: c, listen: 127.0.0.1:{port}, routes: [{routes}] }}"))
        })
    }

    fn launch(folder: &TempDir) -> Process {
        let mut command = Command::new(nats_server().unwrap());
        command.args(["-c", "conf"]).current_dir(folder);
        let mut process = Process::start(command);
        process.wait_for("Server is ready");
        process
    }

    /// Ends it with SIGKILL.
    pub fn stop(&mut self) {
        self.process.child.kill().unwrap();
        self.process.child.wait().unwrap();
    }

    /// Stops it, and starts it again, with what it had stored or without.
    pub fn restart(&mut self, keeps_store: bool) {
        self.stop();
        if !keeps_store {
            fs::remove_dir_all(self.folder.path().join("store")).unwrap();
        }
        self.process = Self::launch(&self.folder);
    }

    pub fn url(&self) -> String {
        format!("nats://{}127.0.0.1:{}", self.login, self.port)
    }

    /// The arguments are split at spaces.
    pub fn spawn(&self, arguments: &str) -> Process {
        let mut command = xsieve(arguments);
        command.args(["--nats", &self.url()]).current_dir(&self.folder);
        Process::start(command)
    }

    pub fn serve(&self, arguments: &str) -> Process {
        let mut router = self.spawn(&format!("serve --metrics 0 {arguments}"));
        router.wait_for("ready: ");
        assert!(router.log().lines().any(|line| line.starts_with("ready")));
        router
    }

    /// Runs a router only until it has set up its streams and consumers.
    pub fn serve_once(&self, arguments: &str) {
        assert_eq!(self.serve(arguments).terminate(), Some(0));
    }

    /// Writes a file where its commands run.
    pub fn write(&self, name: &str, content: &str) {
        fs::write(self.folder.path().join(name), content).unwrap();
    }

    /// Runs a command that must end with this status, and returns its standard error.
    #[track_caller]
    pub fn run(&self, status: i32, arguments: &str) -> String {
        let mut process = self.spawn(arguments);
        assert_eq!(process.wait(), Some(status), "{arguments}");
        process.log()
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, cause: &str) {
        let mut process = self.spawn(arguments);
        let status = until("its end", || {
            assert!(!process.log().contains("ready: "), "{arguments} is accepted");
            process.child.try_wait().unwrap()
        });
        assert_eq!(status.code(), Some(2), "{arguments}");
        assert!(process.log().contains(cause), "{arguments} is not refused for {cause:?}");
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn print(&self, arguments: &str) -> String {
        let output = self.output(&format!("{arguments} --nats {}", self.url()));
        assert!(output.status.success(), "{arguments}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn status(&self) -> serde_json::Value {
        serde_json::from_str(&self.print("status --json")).unwrap()
    }

    pub fn output(&self, arguments: &str) -> Output {
        xsieve(arguments).current_dir(&self.folder).output().unwrap()
    }
}

/// With no NATS settings from the environment.
fn xsieve(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_xsieve"));
    command.args(arguments.split_whitespace()).env_clear();
    command
}
