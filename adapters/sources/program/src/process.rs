//! Runs the program once, and reads its output line by line.

use std::collections::{BTreeSet, VecDeque};
use std::io::{Seek, Write};
use std::process::Stdio;
use std::sync::{Mutex, MutexGuard, PoisonError};

use command_fds::{CommandFdExt, FdMapping};
use inlet_value::{Fault, Result, Value};
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::Connection;

const MAX_LINE_BYTES: u64 = 64 << 20;

const LOGGED_LINES: usize = 3;

/// A program gets no other variable of Inlet's, since those hold every connector's secrets.
const PASSED_ON: [&str; 14] = [
    "PATH",
    "HOME",
    "USER",
    "TMPDIR",
    "TZ",
    "LANG",
    "LC_ALL",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "DO_NOT_TRACK",
];

/// The process groups of the programs that are running.
static RUNNING: Mutex<BTreeSet<i32>> = Mutex::new(BTreeSet::new());

fn running() -> MutexGuard<'static, BTreeSet<i32>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn kill(group: i32) {
    // It fails only if the group has ended already.
    _ = Pid::from_raw(group).map(|group| kill_process_group(group, Signal::KILL));
}

/// For a process that is about to end.
pub fn stop_programs() {
    running().iter().copied().for_each(kill);
}

/// Dropping it ends the program, and whatever that has started.
pub struct Process<'a> {
    connection: &'a Connection,
    child: Child,
    group: i32,
    output: BufReader<ChildStdout>,
    log: JoinHandle<VecDeque<String>>,
}

impl Drop for Process<'_> {
    fn drop(&mut self) {
        running().remove(&self.group);
        kill(self.group);
    }
}

impl<'a> Process<'a> {
    /// Each of `files` follows its option. They have no name on any disk, and end with the program.
    pub fn start(connection: &'a Connection, verb: &[&str], files: &[(&str, &Value)]) -> Result<Self> {
        let (name, arguments) =
            connection.program.command.split_first().ok_or_else(|| Fault::usage("`command` is empty"))?;
        let mut command = Command::new(if name.contains('/') { connection.folder.join(name) } else { name.into() });
        let inherited =
            std::env::vars_os().filter(|(name, _)| PASSED_ON.iter().any(|it| name.eq_ignore_ascii_case(it)));
        command.args(arguments).args(verb).current_dir(connection.folder.join(".")).env_clear().envs(inherited);
        command.envs(connection.environment.iter().cloned()).process_group(0);
        let mut descriptors = Vec::new();
        for (child_fd, (option, content)) in (3..).zip(files) {
            let mut file = tempfile::tempfile().map_err(Fault::temporary_file)?;
            file.write_all(content.to_string().as_bytes())
                .and_then(|()| file.rewind())
                .map_err(Fault::temporary_file)?;
            command.args([option, &*format!("/dev/fd/{child_fd}")]);
            descriptors.push(FdMapping { parent_fd: file.into(), child_fd });
        }
        let unstarted = |cause: String| {
            Fault::permanent(format!("the program `{name}` can't be started: {cause}"))
                .remedy("Install it, or give its path in `command`, from the package's folder.")
        };
        command.fd_mappings(descriptors).map_err(|error| unstarted(error.to_string()))?;
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(|error| unstarted(error.to_string()))?;
        let parts = child.id().zip(child.stdout.take().zip(child.stderr.take()));
        let (id, (output, errors)) = parts.ok_or_else(|| unstarted("it has no output".into()))?;
        running().insert(id.cast_signed());
        let (output, log) = (BufReader::with_capacity(1 << 16, output), tokio::spawn(last_lines(errors)));
        Ok(Self { connection, child, group: id.cast_signed(), output, log })
    }

    fn name(&self) -> &str {
        &self.connection.program.command[0]
    }

    fn silent(&self) -> Fault {
        let seconds = self.connection.scope.connector.timeout.as_secs();
        Fault::permanent(format!("the program `{}` was silent for {seconds} s, and has been ended", self.name()))
            .remedy("If it needs that long, raise `timeoutSeconds`.")
    }

    /// Returns false at the end of the output.
    pub async fn read_line(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        match timeout(self.connection.scope.connector.timeout, read_line(&mut self.output, line)).await {
            Err(_) => Err(self.silent()),
            Ok(Err(error)) => {
                Err(Fault::permanent(format!("the output of `{}` can't be read", self.name())).caused_by(error))
            }
            Ok(Ok(length)) if length as u64 == MAX_LINE_BYTES => Err(Fault::permanent(format!(
                "`{}` wrote a line past the limit of {} MB",
                self.name(),
                MAX_LINE_BYTES >> 20
            ))),
            Ok(Ok(length)) => Ok(length > 0),
        }
    }

    /// Fails unless the program has succeeded. `error` is what it has reported in its output.
    pub async fn finish(mut self, error: Option<String>) -> Result<()> {
        let status =
            timeout(self.connection.scope.connector.timeout, self.child.wait()).await.map_err(|_| self.silent())?;
        let status = status.map_err(|error| Fault::permanent("the program can't be waited for").caused_by(error))?;
        if status.success() && error.is_none() {
            return Ok(());
        }
        kill(self.group);
        let log = timeout(std::time::Duration::from_secs(1), &mut self.log)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default();
        let excerpts = error.map_or_else(|| Vec::from(log), |error| vec![error]);
        let said = excerpts.iter().map(|line| self.connection.redactor.excerpt(line)).collect::<Vec<_>>().join(" | ");
        let how = if status.success() { String::new() } else { format!(" ({status})") };
        Err(Fault::permanent(format!("the program `{}` failed{how}: {said}", self.name()).trim_end_matches([':', ' ']))
            .remedy("Check `config` against the connector's documentation."))
    }
}

async fn read_line(from: &mut (impl AsyncBufRead + Unpin), line: &mut Vec<u8>) -> std::io::Result<usize> {
    line.clear();
    from.take(MAX_LINE_BYTES).read_until(b'\n', line).await
}

async fn last_lines(errors: ChildStderr) -> VecDeque<String> {
    let (mut errors, mut lines, mut line) = (BufReader::new(errors), VecDeque::new(), Vec::new());
    while let Ok(1..) = read_line(&mut errors, &mut line).await {
        lines.extend(Some(String::from_utf8_lossy(&line).trim().to_owned()).filter(|line| !line.is_empty()));
        lines.drain(..lines.len().saturating_sub(LOGGED_LINES));
    }
    lines
}
