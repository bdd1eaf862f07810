//! `job`: an export that has to be polled.

use std::sync::Arc;
use std::time::Duration;

use chrono::TimeDelta;
use inlet_expr::Expr;
use inlet_plan::{Action, ExportId, ExportJob, JOB_ID, PART, Pagination};

use super::written::{WrittenStream, is_supplied};
use crate::action::CheckedAction;
use crate::config_field::{ConfigField, OneOrMore};
use crate::grammar::keys;
use crate::names::{Declared, PackageKey};
use crate::report::Report;
use crate::request::{HeaderName, Mention};
use crate::scalars::{AnswerPath, Minutes, Whole};

const POLL_SECONDS: u64 = 30;
const TIMEOUT: TimeDelta = TimeDelta::hours(6);

keys! {
    pub struct WrittenJob is "`job`" {
        /// The dotted path to the export's id, in the answer to the stream's action. Later requests have it as `{jobId}`.
        Optional "idPath" => id_path: AnswerPath,
        /// The header of that answer that has the id.
        Optional "idHeader" => id_header: HeaderName,
        /// The action that asks how far the export is.
        Required "poll" => poll: PackageKey,
        /// The dotted path to the status in its answer.
        Required "statusPath" => status_path: AnswerPath,
        /// The statuses of an export that can be read.
        Required "done" => done: OneOrMore<String>,
        /// The statuses of an export that has failed or expired.
        Required "failed" => failed: OneOrMore<String>,
        /// The dotted path to the reason of a failure.
        Optional "messagePath" => message_path: AnswerPath,
        /// The dotted path to the number of the result's parts, or to their ids or URLs. Default: there is one part.
        Optional "partsPath" => parts_path: AnswerPath,
        /// The number of the first part. Default: 0.
        Optional "firstPart" => first_part: Whole<0>,
        /// The action that reads the rows of `{part}`.
        Required "result" => result: PackageKey,
        /// The longest pause between two polls. Default: 30.
        Optional "pollSeconds" => poll_seconds: Whole<1, 900>,
        /// How long the export may take. Default: 360.
        Optional "timeoutMinutes" => timeout: Minutes<1>,
    }
}

/// A job with its actions looked up.
#[derive(Clone)]
pub struct CheckedJob<'a> {
    written: &'a WrittenJob,
    pub poll: Option<&'a CheckedAction<'a>>,
    pub result: Option<&'a CheckedAction<'a>>,
}

impl WrittenJob {
    pub fn check<'a>(&'a self, actions: &'a Declared<CheckedAction<'a>>, report: &mut Report) -> CheckedJob<'a> {
        self.id_path.excludes(&self.id_header, report);
        if !self.origin.is_doubtful {
            if !self.id_path.is_given() && !self.id_header.is_given() {
                report.add(
                    self.origin.at,
                    "`job` needs `idPath` or `idHeader`",
                    "Say where the first answer names the export.",
                );
            }
            self.first_part.needs(&self.parts_path, "Add the path to the number of parts.", report);
        }
        let (poll, result) = (actions.find(&self.poll, report), actions.find(&self.result, report));
        let has_parts = self.parts_path.is_given() || self.origin.is_doubtful;
        let users = poll.into_iter().chain(result.filter(|_| !has_parts));
        if let Some(part) = users.flat_map(CheckedAction::mentions).find(|mention| mention.name == PART) {
            report.add(part.at, "`{part}` has no value here", "Only the `result` of a job with `partsPath` has it.");
        }
        CheckedJob { written: self, poll, result }
    }
}

impl CheckedJob<'_> {
    /// A placeholder in the job's later requests that has no value.
    pub fn unsupplied(&self, stream: Option<&WrittenStream>) -> Option<&Mention> {
        let mut mentions = self.poll.into_iter().chain(self.result).flat_map(CheckedAction::mentions);
        mentions.find(|mention| !is_of_job(&mention.name) && !is_supplied(stream, mention))
    }

    pub fn plan(&self, primary_key: &[Expr]) -> Option<ExportJob> {
        let written = self.written;
        let words = |field: &ConfigField<OneOrMore<String>>| Some(field.get()?.0.values().cloned().collect());
        let header = || written.id_header.cloned().map(|header| ExportId::Header(header.0));
        Some(ExportJob {
            id: written.id_path.path().map(ExportId::Path).or_else(header)?,
            poll: Arc::new(unpaged(self.poll?.plan(primary_key)?)),
            status: written.status_path.path()?,
            done: words(&written.done)?,
            failed: words(&written.failed)?,
            message: written.message_path.path(),
            parts: written.parts_path.path(),
            first_part: written.first_part.get().map_or(0, |first| first.0),
            result: Arc::new(self.result?.plan(primary_key)?),
            interval: Duration::from_secs(written.poll_seconds.get().map_or(POLL_SECONDS, |seconds| seconds.0)),
            timeout: written.timeout.get().map_or(TIMEOUT, Minutes::duration),
        })
    }
}

pub fn is_of_job(placeholder: &str) -> bool {
    placeholder == JOB_ID || placeholder == PART
}

/// An action that lists no rows doesn't take its connector's paging.
pub fn unpaged(action: Action) -> Action {
    Action { pagination: Some(Pagination::None), is_last: None, ..action }
}
