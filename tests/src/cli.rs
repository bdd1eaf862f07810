//! Runs the real `inlet` binary in a folder of its own.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

/// The binary that `INLET_BINARY` names, or else this checkout's, brought up to date.
pub fn binary() -> &'static Path {
    static BINARY: LazyLock<PathBuf> = LazyLock::new(|| env::var_os("INLET_BINARY").map_or_else(build, PathBuf::from));
    &BINARY
}

/// The root of the checkout.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests crate is inside the workspace")
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    // With the selection and the profile of `cargo test --workspace`, nothing that it has built is built again.
    cargo.args(["build", "--workspace", "--bin", "inlet"]);
    cargo.args(["--quiet", "--message-format=json-render-diagnostics"]);
    cargo.args(["--profile", if cfg!(debug_assertions) { "test" } else { "release" }]);
    let outcome = Outcome::of(outside_cargo(&mut cargo).current_dir(repository())).expect_status(0);
    let built = outcome
        .json()
        .into_iter()
        .find(|message| message["target"]["name"] == "inlet" && message["executable"].is_string());
    built.as_ref().and_then(|message| message["executable"].as_str()).expect("cargo names the binary").into()
}

/// Drops what Cargo sets for the running test, or build scripts that watch it would run again.
pub(crate) fn outside_cargo(command: &mut Command) -> &mut Command {
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            command.env_remove(name);
        }
    }
    command
}

/// A temporary folder to run `inlet` in. It is removed when this is dropped.
pub struct Project {
    folder: TempDir,
    environment: Vec<(String, String)>,
}

impl Project {
    pub fn empty() -> Self {
        Self { folder: TempDir::new().expect("a temporary folder"), environment: Vec::new() }
    }

    /// With `package` as its `inlet.yaml`.
    pub fn new(package: &str) -> Self {
        let project = Self::empty();
        project.write("inlet.yaml", package);
        project
    }

    #[must_use]
    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn write(&self, name: &str, content: &str) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().expect("a file has a folder")).expect("the file's folder is created");
        fs::write(path, content).expect("the file is written");
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap_or_else(|error| panic!("{name} can't be read: {error}"))
    }

    /// The bytes of all files in and below a folder, for a search.
    pub fn all_text(&self, folder: impl AsRef<Path>) -> String {
        let text = |path: PathBuf| match path.is_dir() {
            true => self.all_text(path),
            false => String::from_utf8_lossy(&fs::read(path).expect("the file is read")).into_owned(),
        };
        let entries = fs::read_dir(self.path().join(folder)).expect("the folder is listed");
        entries.map(|entry| text(entry.expect("an entry").path())).collect()
    }

    /// The default target, opened as the application would.
    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path().join("inlet.db")).expect("the target opens")
    }

    /// For a test that starts the process itself. It inherits no variable, so no credential or proxy of the
    /// developer's reaches it.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments).current_dir(self.path()).stdin(Stdio::null());
        command.env_clear().env("HOME", self.path()).env("AWS_EC2_METADATA_DISABLED", "true");
        command.envs(self.environment.iter().cloned());
        command
    }

    /// Blocks until `inlet` ends. A source that the test itself serves needs a runtime with several threads.
    pub fn inlet(&self, arguments: &[&str]) -> Outcome {
        Outcome::of(&mut self.command(arguments))
    }
}

#[derive(Debug)]
pub struct Outcome {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap_or_else(|error| panic!("{command:?} can't be started: {error}"));
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub fn expect_status(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Standard output as `--json` prints it, one value a line.
    #[track_caller]
    pub fn json(&self) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{line} is not JSON: {error}"));
        self.stdout.lines().map(parse).collect()
    }
}
