//! The program's run for one round of reads. It outlasts the step that starts it, so it has a thread of its own, and
//! the readers of any process follow it through staging.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use inlet_ports::{Sent, WorkerId};
use inlet_value::{Digest, Fault, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;

use crate::spool::ProgramOutput;
use crate::{ProgramShared, Wanted};

/// A program whose output no reader has waited for in this time is ended, since its run has been stopped.
const ABANDONED_AFTER: Duration = Duration::from_secs(120);

const HEARTBEAT: Duration = Duration::from_secs(5);

/// A job without a heartbeat for this long has died with its process.
const DEAD_AFTER: Duration = Duration::from_secs(60);

const LONGEST_POLL: Duration = Duration::from_millis(250);

/// Keeps two readers of one process from each starting the program.
static STARTING: Mutex<()> = Mutex::const_new(());

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum ProgramStatus {
    Idle,
    Running { worker: WorkerId, heartbeat: SystemTime },
    Done(ProgramOutput),
    Failed(String),
}

#[derive(Clone)]
pub struct ProgramJob {
    shared: Arc<ProgramShared>,
    wanted: Wanted,
    name: String,
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

impl ProgramJob {
    pub fn new(shared: &Arc<ProgramShared>, wanted: &Wanted) -> Self {
        let name = format!("program-{}-{}", shared.scope.round.number, Digest::of_text(&format!("{wanted:?}")));
        Self { shared: shared.clone(), wanted: wanted.clone(), name }
    }

    async fn get<T: serde::de::DeserializeOwned>(&self, kind: &str) -> Result<Option<T>> {
        let stored = self.shared.store.find(&format!("{}.{kind}", self.name)).await?;
        Ok(stored.and_then(|stored| serde_json::from_slice(&stored).ok()))
    }

    async fn put(&self, kind: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_vec(value).expect("a status is plain data");
        self.shared.store.put(&format!("{}.{kind}", self.name), &json).await
    }

    async fn beat(&self) -> Result<()> {
        self.put(
            "status",
            &ProgramStatus::Running { worker: self.shared.ports.workers.me(), heartbeat: SystemTime::now() },
        )
        .await
    }

    /// Starts the program unless it runs or has run, and waits for its end until the step's deadline.
    pub async fn output(&self) -> Result<Sent<ProgramOutput>> {
        let (ProgramShared { ports, scope, .. }, mut pause) = (&*self.shared, Duration::from_millis(2));
        let mut waiting_since = SystemTime::UNIX_EPOCH;
        loop {
            let starting = STARTING.lock().await;
            match self.get("status").await?.unwrap_or(ProgramStatus::Idle) {
                ProgramStatus::Done(output) => return Ok(Sent::Answered(output)),
                // A run that is resumed starts the program again.
                ProgramStatus::Failed(fault) => {
                    return self.put("status", &ProgramStatus::Idle).await.and(Err(Fault::permanent(fault)));
                }
                ProgramStatus::Running { worker, heartbeat }
                    if age(heartbeat) < DEAD_AFTER && !ports.workers.is_gone(&worker) => {}
                ProgramStatus::Idle | ProgramStatus::Running { .. } => self.start().await?,
            }
            drop(starting);
            if age(waiting_since) > HEARTBEAT {
                waiting_since = SystemTime::now();
                self.put("wanted", &waiting_since).await?;
            }
            if ports.clock.now() >= scope.deadline {
                return Ok(Sent::Later(Duration::ZERO));
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_POLL.min(pause * 9 / 8);
        }
    }

    async fn start(&self) -> Result<()> {
        self.beat().await?;
        let unstarted = |error| Fault::transient("the program's thread can't be started").caused_by(error);
        let (job, runtime) =
            (self.clone(), tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(unstarted)?);
        let work = move || {
            if let Err(fault) = runtime.block_on(job.work()) {
                tracing::warn!(%fault, "a program's outcome can't be stored, so it will be started again");
            }
        };
        std::thread::Builder::new().name("program".into()).spawn(work).map(drop).map_err(unstarted)
    }

    async fn work(&self) -> Result<()> {
        let spool = async {
            let mut retries = self.shared.scope.connector.retries;
            loop {
                match self.shared.spool(&self.wanted).await {
                    Err(_) if retries > 0 => retries -= 1,
                    Err(fault) => return ProgramStatus::Failed(self.shared.redactor.redact_fault(fault).to_string()),
                    Ok(output) => return ProgramStatus::Done(output),
                }
            }
        };
        let watch = async {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                match self.get("wanted").await? {
                    Some(wanted) if age(wanted) < ABANDONED_AFTER => self.beat().await?,
                    _ => return Ok(()),
                }
            }
        };
        tokio::select! {
            status = spool => self.put("status", &status).await,
            abandoned = watch => abandoned,
        }
    }
}
