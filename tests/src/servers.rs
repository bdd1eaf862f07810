//! Real servers for tests: installed on first use, bound to loopback, and stopped when dropped.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::cli::{Outcome, repository};

const PATIENCE: Duration = Duration::from_secs(120);

/// The folder of a tool that `tests/tools/install` knows, which is installed first if need be.
pub fn tool(name: &str) -> PathBuf {
    let outcome = Outcome::of(Command::new(repository().join("tests/tools/install")).arg(name));
    outcome.expect_status(0).stdout.trim_end().into()
}

/// Each is another, and none is in use right now.
pub fn free_ports<const COUNT: usize>() -> [u16; COUNT] {
    let listeners = [(); COUNT].map(|()| TcpListener::bind("127.0.0.1:0").expect("a free port"));
    listeners.map(|listener| listener.local_addr().expect("a listener has an address").port())
}

pub struct Server {
    process: Child,
    port: u16,
    folder: TempDir,
}

impl Server {
    /// Serves a SQLite file under `/<its stem>`, with GraphQL at `/graphql`.
    pub fn datasette(database: &Path) -> Self {
        let program = tool("datasette").join("bin/datasette");
        Self::start(|port| {
            let mut command = Command::new(&program);
            command.arg("serve").arg(database).args(["--host", "127.0.0.1", "--port", &port.to_string()]);
            // Its default limit of a second for a query is soon reached on a busy machine.
            command.args(["--setting", "sql_time_limit_ms", "60000"]).env("PYTHONUNBUFFERED", "1");
            command
        })
    }

    /// Serves a JSON file's lists under `/<their names>`, and writes changes back to it.
    pub fn json_server(database: &Path) -> Self {
        let program = tool("json-server").join("bin/json-server");
        Self::start(|port| {
            let mut command = Command::new(&program);
            command.arg(database).args(["--host", "127.0.0.1", "--port", &port.to_string()]);
            // It logs no requests when NODE_ENV is `test`.
            command.env("NODE_ENV", "development").env("NO_UPDATE_NOTIFIER", "1");
            command
        })
    }

    /// Serves each of these folders, which hold a `metadata.xml` and an `<entity set>.json` per set, as an OData
    /// service under `/<its name>`.
    pub fn odata(services: &[PathBuf]) -> Self {
        let modules = tool("odata-server").join("node_modules");
        Self::start(|port| {
            let mut command = Command::new("node");
            command.arg(repository().join("tests/tools/odata-server.cjs")).arg(port.to_string()).args(services);
            command.env("NODE_PATH", &modules);
            command
        })
    }

    /// Runs what `command` gives for a free port, in a temporary folder, and waits until that port is open.
    pub fn start(command: impl FnOnce(u16) -> Command) -> Self {
        // Until a server has bound its port, the system could offer it to the next one too.
        static STARTING: Mutex<()> = Mutex::new(());
        let _turn = STARTING.lock().unwrap_or_else(PoisonError::into_inner);

        let [port] = free_ports();
        let folder = TempDir::new().expect("a temporary folder");
        let log = File::create(folder.path().join("log")).expect("the log is created");
        let mut command = command(port);
        command.current_dir(folder.path()).stdin(Stdio::null());
        command.stdout(log.try_clone().expect("the log is shared")).stderr(log);
        let process = command.spawn().unwrap_or_else(|error| panic!("{command:?} can't be started: {error}"));

        let mut server = Self { process, port, folder };
        let deadline = Instant::now() + PATIENCE;
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            let is_running = matches!(server.process.try_wait(), Ok(None));
            assert!(is_running && Instant::now() < deadline, "{command:?} didn't open its port:\n{}", server.log());
            sleep(Duration::from_millis(25));
        }
        server
    }

    /// Without a trailing slash.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// All that the server has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join("log")).expect("the log is read")).into_owned()
    }

    /// The path and query of each GET that the server logs while `work` runs.
    pub async fn requests_during(&self, work: impl FnOnce()) -> Vec<String> {
        let start = self.settled_log().await.len();
        work();
        let log = self.settled_log().await;
        let targets = log[start..].lines().filter_map(|line| line.split_once("GET ")?.1.split(' ').next());
        targets.filter(|target| !target.starts_with("/log-mark-")).map(str::to_owned).collect()
    }

    /// A server may log a request after answering it. Once a later request shows, the earlier ones have.
    async fn settled_log(&self) -> String {
        let mark = format!("/log-mark-{}", fastrand::u64(..));
        self.client().get(self.url() + &mark).send().await.expect("the server answers");
        let deadline = Instant::now() + PATIENCE;
        loop {
            let log = self.log();
            if log.contains(&mark) {
                return log;
            }
            assert!(Instant::now() < deadline, "the server logs no requests:\n{log}");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub fn client(&self) -> reqwest::Client {
        reqwest::Client::builder().no_proxy().build().expect("an HTTP client")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
