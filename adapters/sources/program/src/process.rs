//! Runs the program once, and reads its output line by line.

use std::collections::VecDeque;
use std::io::{Seek, Write};
use std::process::Stdio;
use std::time::Duration;

use command_fds::{CommandFdExt, FdMapping};
use inlet_value::{Fault, Result, Value};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};

use crate::ProgramShared;

const MAX_LINE_BYTES: u64 = 64 << 20;

const LOGGED_LINES: usize = 3;

/// How long the output may stay open and silent after the program has ended.
const LINGERING: Duration = Duration::from_secs(10);

/// Leads the program's process group, and ends that once its input closes, as it does however Inlet ends.
const WATCHDOG: &str = "read line; kill -s KILL 0";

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

/// Dropping it ends the program, and whatever that has started.
pub struct Process<'a> {
    shared: &'a ProgramShared,
    child: Child,
    watchdog: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
    log: JoinHandle<VecDeque<String>>,
}

/// Returns the new process group, and the watchdog's input.
fn start_watchdog() -> Result<(i32, ChildStdin)> {
    let unstarted = || Fault::permanent("programs need `/bin/sh`, which can't be started");
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WATCHDOG]).env_clear().process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut child = command.spawn().map_err(|error| unstarted().caused_by(error))?;
    child.id().map(u32::cast_signed).zip(child.stdin.take()).ok_or_else(unstarted)
}

impl<'a> Process<'a> {
    /// Each of `files` follows its option. They have no name on any disk, and end with the program.
    pub fn start(shared: &'a ProgramShared, verb: &[&str], files: &[(&str, &Value)]) -> Result<Self> {
        let (name, arguments) =
            shared.program.command.split_first().ok_or_else(|| Fault::usage("`command` is empty"))?;
        let mut command = Command::new(if name.contains('/') { shared.folder.join(name) } else { name.into() });
        let inherited =
            std::env::vars_os().filter(|(name, _)| PASSED_ON.iter().any(|it| name.eq_ignore_ascii_case(it)));
        command.args(arguments).args(verb).current_dir(shared.folder.join(".")).env_clear().envs(inherited);
        let (group, watchdog) = start_watchdog()?;
        command.envs(shared.environment.iter().cloned()).process_group(group);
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
        let (output, errors) =
            child.stdout.take().zip(child.stderr.take()).ok_or_else(|| unstarted("it has no output".into()))?;
        let (output, log) = (BufReader::with_capacity(1 << 16, output), tokio::spawn(last_lines(errors)));
        Ok(Self { shared, child, watchdog: Some(watchdog), output, log })
    }

    fn name(&self) -> &str {
        &self.shared.program.command[0]
    }

    fn silent(&self) -> Fault {
        let seconds = self.shared.scope.connector.timeout.as_secs();
        Fault::permanent(format!("the program `{}` was silent for {seconds} s, and has been ended", self.name()))
            .remedy("If it needs that long, raise `timeoutSeconds`.")
    }

    /// Returns false at the end of the output.
    pub async fn read_line(&mut self, line: &mut Vec<u8>) -> Result<bool> {
        let limit = self.shared.scope.connector.timeout;
        let lingers = async {
            _ = self.child.wait().await;
            sleep(LINGERING.min(limit / 2)).await;
        };
        let read = tokio::select! {
            biased;
            read = timeout(limit, read_line(&mut self.output, line)) => Some(read),
            () = lingers => None,
        };
        // What it has started may yet print rows, so this can't count as the end.
        let read = read.ok_or_else(|| {
            Fault::permanent(format!("the program `{}` has ended, but its output is still open", self.name()))
                .remedy("Send the output of what it starts in the background to /dev/null.")
        })?;
        match read {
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
            timeout(self.shared.scope.connector.timeout, self.child.wait()).await.map_err(|_| self.silent())?;
        let status = status.map_err(|error| Fault::permanent("the program can't be waited for").caused_by(error))?;
        if status.success() && error.is_none() {
            return Ok(());
        }
        self.watchdog = None;
        let log = timeout(Duration::from_secs(1), &mut self.log).await.ok().and_then(Result::ok).unwrap_or_default();
        let excerpts = error.map_or_else(|| Vec::from(log), |error| vec![error]);
        let said = excerpts.iter().map(|line| self.shared.redactor.excerpt(line)).collect::<Vec<_>>().join(" | ");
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
