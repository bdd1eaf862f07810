//! One run at a time per connector. Other runs wait in a queue, and repeated requests are merged into one.

use inlet_plan::{DISCONNECTED, Importer, Plan, split_partition};
use inlet_ports::RunId;
use inlet_value::{Fault, Result};

use crate::Engine;
use crate::run::{RunOptions, RunRequest, Stage, Trigger};

impl Engine {
    /// Requests a run of an importer, and returns the id of the run that will serve the request.
    pub async fn request(
        &self,
        partition: &str,
        importer: &str,
        options: RunOptions,
        trigger: Trigger,
    ) -> Result<RunId> {
        let (version, plan) = self.plan_to_run(partition, &options).await?;
        let named = plan.importer_named(importer)?;
        let connector = self.lease_of(&plan, named);
        check_owner(&plan, named, &options)?;
        options.only.iter().try_for_each(|only| only.check(&plan, importer))?;
        if trigger == Trigger::Manual
            && let Some(run) = self.take_over(partition, connector, importer, &options, version).await?
        {
            return Ok(run);
        }
        self.queue_up(partition, connector, importer, &options, trigger).await
    }

    /// A target that this host can't reach is no error here. The step that first needs it reports that.
    pub(crate) fn lease_of<'a>(&self, plan: &'a Plan, importer: &'a Importer) -> &'a str {
        let target = self.ports.targets.open(plan);
        plan.lease_of(importer, target.is_ok_and(|target| target.capabilities().may_create_duplicates))
    }

    pub(crate) async fn queue_up(
        &self,
        partition: &str,
        connector: &str,
        importer: &str,
        options: &RunOptions,
        trigger: Trigger,
    ) -> Result<RunId> {
        self.require_whole_state(partition).await?;
        let (mut id, connection) = (RunId(Default::default()), split_partition(partition).1);
        let join = async {
            let leases = self.store(partition).leases();
            leases
                .edit(connector, |lease| id = lease.join((importer, connection), options, trigger, self.now()))
                .await?;
            self.note_queued(partition, (&id, None), importer, options).await
        };
        self.join_line(partition, join).await?;
        self.pass_lease(partition, connector).await?;
        Ok(id)
    }

    /// Lets the next run in line start if the one before it has ended. Anyone may call this at any time.
    pub(crate) async fn pass_lease(&self, partition: &str, connector: &str) -> Result<()> {
        let store = self.store(partition);
        while let Some(request) = self.lease_holder(partition, connector).await? {
            match store.runs().get(request.id.as_str()).await? {
                None => return self.start(partition, connector, request).await,
                Some(run) if run.stage != Stage::Ended => return Ok(()),
                Some(run) if request.continues(&run) => {
                    return self.restart(partition, &request).await;
                }
                Some(_) => {
                    // While the request is in the line, the scheduler sees to it that this is done.
                    self.renew_summary(partition).await?;
                    store.leases().edit(connector, |lease| lease.line.retain(|other| *other != request)).await?;
                    self.note_left(partition, &request).await?;
                }
            }
        }
        Ok(())
    }

    async fn lease_holder(&self, partition: &str, connector: &str) -> Result<Option<RunRequest>> {
        Ok(self.store(partition).leases().get(connector).await?.and_then(|lease| lease.line.into_iter().next()))
    }

    /// Handles a lease holder whose process has died: continues that run if it does what is asked, and otherwise stops
    /// it as out of date.
    async fn take_over(
        &self,
        partition: &str,
        connector: &str,
        importer: &str,
        options: &RunOptions,
        version: u32,
    ) -> Result<Option<RunId>> {
        let store = self.store(partition);
        let Some(request) = self.lease_holder(partition, connector).await? else {
            return Ok(None);
        };
        let Some(run) = store.runs().get(request.id.as_str()).await? else {
            let is_wanted = request.importer == importer && request.options.covers(options);
            return Ok(is_wanted.then_some(request.id));
        };
        if run.stage == Stage::Ended || run.halt.is_some() || !self.ports.workers.is_gone(&run.driver) {
            return Ok(None);
        }
        let is_ours = request.importer == importer
            && request.options.undoes.is_none()
            && !options.dry_run
            && !options.items_only
            && options.only.is_none();
        let is_full =
            !run.reads.is_empty() && run.reads.iter().all(|read| read.since.is_none() && read.selection.is_none());
        if is_ours
            && run.version == version
            && (RunOptions { full: is_full, ..request.options.clone() }).covers(options)
        {
            return Ok(Some(request.id));
        }
        if is_ours || request.options.dry_run {
            self.halt(partition, &request.id, None).await?;
        }
        Ok(None)
    }
}

/// An importer runs in one partition per connection, or else in the package's own.
fn check_owner(plan: &Plan, importer: &Importer, options: &RunOptions) -> Result<()> {
    let (key, connector) = (&importer.key, &importer.connector);
    let Some(connection) = &plan.connection else {
        let unnamed = Fault::usage(format!("importer `{key}` runs per connection"))
            .remedy("Name one with `--connection`, or in the API with `?connection=`.");
        return if connector.is_per_connection() { Err(unnamed) } else { Ok(()) };
    };
    let why = match connector.account.as_ref().map(|account| account.lapse.as_deref()) {
        _ if !connector.is_per_connection() => {
            return Err(Fault::usage(format!("importer `{key}` has no connections")));
        }
        None => "isn't connected",
        Some(Some(why @ DISCONNECTED)) if !options.items_only => why,
        Some(_) => return Ok(()),
    };
    let remedy = format!("Run `inlet connect {} {connection}`.", connector.key);
    Err(Fault::usage(format!("`{}` of `{connection}` {why}", connector.key)).remedy(remedy))
}
