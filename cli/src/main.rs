//! `inlet`, the command line. It parses arguments, calls the engine and prints results, and must never know an import
//! rule.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod arguments;
mod commands;
mod driver;
mod host;
mod output;
mod progress;
mod signals;
#[cfg_attr(not(feature = "aws"), path = "no_stack.rs")]
mod stack;
mod turns;

use std::mem::ManuallyDrop;
use std::process::ExitCode;

use clap::Parser;
use inlet_package::Mistakes;
use inlet_value::{Fault, FaultKind};
use tracing_subscriber::EnvFilter;

use arguments::{Command, HostCommand};

/// In order of increasing severity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Succeeded,
    Partial,
    Failed,
    WrongUsage,
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    allocator::fix_thresholds();
    let arguments = arguments::CommandLine::parse();
    let filter = EnvFilter::try_from_env("INLET_LOG").unwrap_or_else(|_| arguments.command.default_log().into());
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    if arguments.global.json && matches!(arguments.command, Command::OnHost(HostCommand::Serve(_))) {
        log.json().flatten_event(true).with_span_list(false).init();
        output::send_notes_to_log();
    } else {
        log.with_ansi(output::has_colour()).init();
    }
    // Dropping the runtime would wait for the steps still running after Ctrl-C. They can safely end with the process.
    let runtime = tokio::runtime::Runtime::new().map(ManuallyDrop::new);
    let exit = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(commands::execute(arguments)));
    ExitCode::from(match exit.unwrap_or_else(report) {
        Exit::Succeeded => 0,
        Exit::Failed => 1,
        Exit::WrongUsage => 2,
        Exit::Partial => 3,
    })
}

fn report(error: anyhow::Error) -> Exit {
    // The reader has closed the pipe, as `head` does. That is not a failure.
    if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
        return Exit::Succeeded;
    }
    if let Some(mistakes) = error.downcast_ref::<Mistakes>() {
        output::mistakes(mistakes);
        return Exit::WrongUsage;
    }
    match error.downcast_ref::<Fault>() {
        Some(fault) => {
            output::note(format_args!("error: {fault}"));
            if fault.kind() == FaultKind::Usage { Exit::WrongUsage } else { Exit::Failed }
        }
        None => {
            output::note(format_args!("error: {error:#}"));
            Exit::Failed
        }
    }
}
