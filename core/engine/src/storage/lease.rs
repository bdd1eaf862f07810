//! The queue of runs that wait for one connector's lease.

use chrono::TimeDelta;
use inlet_ports::RunId;
use serde::{Deserialize, Serialize};

use crate::run::{RunOptions, RunRequest, Trigger};

/// A run that a webhook requests waits this long, so that it also serves the other calls of a burst.
const BURST: TimeDelta = TimeDelta::seconds(3);

/// How far the clocks of two workers may differ.
const SKEW: TimeDelta = TimeDelta::milliseconds(500);

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    /// The requests in order. The first one holds the lease.
    pub(crate) line: Vec<RunRequest>,
    last_id: Option<RunId>,
}

impl Lease {
    /// Queues a request, unless a run that hasn't read yet will serve it. Returns the id of the run that serves it.
    pub fn join(
        &mut self,
        (importer, connection): (&str, Option<&str>),
        options: &RunOptions,
        trigger: Trigger,
        now: inlet_value::Instant,
    ) -> RunId {
        for (position, request) in self.line.iter_mut().enumerate().filter(|(_, request)| request.importer == importer)
        {
            let is_same_undo = options.undoes.is_some() && request.options == *options;
            let is_early = now + SKEW < request.not_before && request.options.covers(options);
            if is_same_undo
                || trigger != Trigger::Manual && is_early
                || trigger == Trigger::Schedule && request.options.covers(options)
            {
                return request.id.clone();
            }
            if let Some(joined) = request.options.joined(options).filter(|_| position > 0 && request.resumes.is_none())
            {
                request.options = joined;
                request.trigger = if trigger == Trigger::Manual { trigger } else { request.trigger };
                return request.id.clone();
            }
        }
        let id = RunId::after(self.last_id.as_ref(), now).of_connection(connection);
        self.last_id = Some(id.clone());
        let not_before = if matches!(trigger, Trigger::Webhook | Trigger::NewFile) { now + BURST } else { now };
        self.line.push(RunRequest {
            id: id.clone(),
            importer: importer.to_owned(),
            options: options.clone(),
            trigger,
            not_before,
            resumes: None,
        });
        id
    }
}
