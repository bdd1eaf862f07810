//! Keeps this process enrolled, and removes the processes that have fallen silent. Only the server's clock decides that.

use std::sync::Arc;
use std::time::Duration;

use inlet_value::{Fault, Result};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_postgres::types::Type;

use crate::database::HostDatabase;
use crate::presence::{Enrolment, Roster, WorkerPresence};
use crate::schema;

const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// The row of an enrolment that has lapsed stays until it expires, since its calls to a target may still be under way.
const ENROL: &str = "
    WITH next AS (UPDATE inlet_installation SET last_worker = last_worker + 1 WHERE version = $3 RETURNING last_worker)
    INSERT INTO inlet_workers SELECT last_worker, $1, clock_timestamp() + $2 * interval '1 second' FROM next RETURNING number";

/// A row that is locked belongs to a process that is writing right now.
const BEAT: &str = "
    WITH own AS (
        UPDATE inlet_workers SET alive_until = clock_timestamp() + $3 * interval '1 second'
        WHERE number = $1 AND token = $2 RETURNING number
    ), silent AS (
        DELETE FROM inlet_workers WHERE number IN (
            SELECT number FROM inlet_workers WHERE alive_until < now() AND number <> $1 FOR UPDATE SKIP LOCKED
        ) RETURNING number
    )
    SELECT EXISTS (SELECT FROM own), version, last_worker, ARRAY(SELECT number FROM inlet_workers EXCEPT SELECT number FROM silent)
    FROM inlet_installation";

/// Dropping it lets the enrolment expire.
pub struct Heartbeat {
    database: Arc<HostDatabase>,
    task: JoinHandle<()>,
}

impl Heartbeat {
    pub(crate) async fn start(database: Arc<HostDatabase>) -> Result<Self> {
        enrol(&database).await?;
        Ok(Self { task: tokio::spawn(keep_enrolled(database.clone())), database })
    }

    pub fn presence(&self) -> Arc<WorkerPresence> {
        self.database.presence.clone()
    }

    /// Lets the others take this process's runs over at once. None of its steps may be running.
    pub async fn leave(self) -> Result<()> {
        self.task.abort();
        let enrolment = self.database.presence.last_enrolment();
        self.database.presence.lapse(enrolment);
        let parameters = [(&enrolment.number as _, Type::INT8), (&enrolment.token as _, Type::INT8)];
        self.database
            .attempt_once("DELETE FROM inlet_workers WHERE number = $1 AND token = $2", &parameters)
            .await
            .map(drop)
    }
}

impl Drop for Heartbeat {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn keep_enrolled(database: Arc<HostDatabase>) {
    let (presence, takeover) = (&database.presence, database.settings.takeover);
    let pause = (takeover / 16).min(LONGEST_PAUSE);
    loop {
        let beats = async {
            let mut is_failing = false;
            loop {
                tokio::time::sleep(pause).await;
                // A connection that the network has dropped silently must not use up all the time.
                let fault = tokio::time::timeout(takeover / 4, beat(&database)).await.ok().and_then(Result::err);
                if let Some(fault) = fault.as_ref().filter(|_| !is_failing) {
                    tracing::warn!(%fault, "the state's database hasn't taken this process's heartbeat");
                }
                is_failing = fault.is_some();
            }
        };
        tokio::select! {
            () = presence.lapses() => tracing::warn!("this process has lost contact with the state's database, and gives its runs up"),
            () = beats => {}
        }
        let _idle = presence.without_work().await;
        while let Err(fault) = enrol(&database).await {
            tracing::warn!(%fault, "this process can't enrol again yet");
            tokio::time::sleep(LONGEST_PAUSE).await;
        }
        tracing::info!("this process has enrolled again");
    }
}

async fn enrol(database: &HostDatabase) -> Result<()> {
    let (token, takeover, sent) = (fastrand::i64(0..), database.settings.takeover, Instant::now());
    let parameters =
        [(&token as _, Type::INT8), (&takeover.as_secs_f64() as _, Type::FLOAT8), (&schema::VERSION as _, Type::INT4)];
    let Some(row) = database.attempt_once(ENROL, &parameters).await?.pop() else {
        return Err(Fault::permanent("another release of Inlet has migrated the state's schema")
            .remedy("Upgrade this process."));
    };
    database.presence.begin(Enrolment { number: row.get(0), token }, sent + takeover / 2);
    beat(database).await
}

async fn beat(database: &HostDatabase) -> Result<()> {
    let (presence, takeover, sent) = (&database.presence, database.settings.takeover, Instant::now());
    let enrolment = presence.last_enrolment();
    let parameters = [
        (&enrolment.number as _, Type::INT8),
        (&enrolment.token as _, Type::INT8),
        (&takeover.as_secs_f64() as _, Type::FLOAT8),
    ];
    let Some(row) = database.attempt_once(BEAT, &parameters).await?.pop() else {
        return Err(Fault::permanent("the state's schema is damaged"));
    };
    *presence.roster() = Roster { last: row.get(2), enrolled: row.get(3) };
    let is_current = schema::refuse_newer(row.get(1), &database.settings.schema);
    if row.get(0) && is_current.is_ok() {
        presence.extend(sent + takeover / 2)
    } else {
        presence.lapse(enrolment)
    }
    is_current
}
