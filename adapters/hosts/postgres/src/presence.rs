//! What a process knows of its own enrolment and of the others'.
//!
//! A process gives its work up when it hasn't reached the database for half of the takeover time. The others wait for
//! all of it, which leaves the other half for a call to a target that was already under way.

use std::sync::{Mutex, MutexGuard, PoisonError};

use inlet_ports::{WorkerId, Workers};
use inlet_value::Fault;
use tokio::sync::{RwLock, RwLockWriteGuard, watch};
use tokio::time::Instant;

const PREFIX: &str = "postgres-";

/// A row of `inlet_workers`. The token tells it from a row of the same number in a database that was restored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Enrolment {
    pub number: i64,
    pub token: i64,
}

#[derive(Clone, Copy)]
struct EnrolmentTerm {
    enrolment: Enrolment,
    /// `None` once it has lapsed. An enrolment never comes back from that.
    until: Option<Instant>,
}

/// The workers as of one snapshot. They enrol in the order of their numbers, so a later one isn't taken for gone.
#[derive(Default)]
pub struct Roster {
    pub last: i64,
    pub enrolled: Vec<i64>,
}

pub struct WorkerPresence {
    term: watch::Sender<EnrolmentTerm>,
    roster: Mutex<Roster>,
    /// Each piece of work holds it for reading.
    work: RwLock<()>,
}

pub fn lapsed() -> Fault {
    Fault::transient("this process has lost contact with the state's database, so others may take its runs over")
        .remedy("Check the server and the network.")
}

impl WorkerPresence {
    pub(crate) fn new() -> Self {
        let term = watch::Sender::new(EnrolmentTerm { enrolment: Enrolment::default(), until: None });
        Self { term, roster: Mutex::default(), work: RwLock::default() }
    }

    /// Does `work`, and drops it if the enrolment lapses. `None` says that it has, and that its run is anyone's now.
    pub async fn while_enrolled<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let _working = self.work.try_read().ok()?;
        tokio::select! {
            biased;
            () = self.lapses() => None,
            done = work => self.enrolment().map(|_| done),
        }
    }

    pub(crate) async fn lapses(&self) {
        let mut changes = self.term.subscribe();
        loop {
            let until = changes.borrow_and_update().until;
            let Some(until) = until.filter(|until| *until > Instant::now()) else { return };
            _ = tokio::time::timeout_at(until, changes.changed()).await;
        }
    }

    /// Waits until all work of a lapsed enrolment has been dropped, and keeps new work out.
    pub(crate) async fn without_work(&self) -> RwLockWriteGuard<'_, ()> {
        self.work.write().await
    }

    pub(crate) fn enrolment(&self) -> Option<Enrolment> {
        let EnrolmentTerm { enrolment, until } = *self.term.borrow();
        until.is_some_and(|until| until > Instant::now()).then_some(enrolment)
    }

    pub(crate) fn last_enrolment(&self) -> Enrolment {
        self.term.borrow().enrolment
    }

    pub(crate) fn begin(&self, enrolment: Enrolment, until: Instant) {
        self.term.send_replace(EnrolmentTerm { enrolment, until: Some(until) });
    }

    pub(crate) fn extend(&self, later: Instant) {
        self.term.send_modify(|it| it.until = it.until.filter(|until| *until > Instant::now()).map(|_| later));
    }

    pub(crate) fn lapse(&self, enrolment: Enrolment) {
        self.term.send_modify(|it| it.until = it.until.filter(|_| it.enrolment != enrolment));
    }

    pub(crate) fn roster(&self) -> MutexGuard<'_, Roster> {
        self.roster.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Workers for WorkerPresence {
    fn me(&self) -> WorkerId {
        WorkerId(format!("{PREFIX}{}", self.last_enrolment().number))
    }

    fn is_gone(&self, worker: &WorkerId) -> bool {
        let (number, roster) = (worker.0.strip_prefix(PREFIX).and_then(|number| number.parse().ok()), self.roster());
        number.is_some_and(|number| number <= roster.last && !roster.enrolled.contains(&number))
    }
}
