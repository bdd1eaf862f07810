//! One run at a time per connector. Other runs wait in a queue, and repeated requests are merged into one.

use inlet_plan::{Importer, Plan};
use inlet_ports::RunId;
use inlet_value::Result;

use crate::Engine;
use crate::run::{RunOptions, RunRequest, Stage, Trigger};

impl Engine {
    /// Requests a run of an importer, and returns the id of the run that will serve the request.
    pub async fn request(&self, package: &str, importer: &str, options: RunOptions, trigger: Trigger) -> Result<RunId> {
        let (version, plan) = self.newest_plan(package).await?;
        let connector = self.lease_of(&plan, plan.importer_named(importer)?);
        options.only.iter().try_for_each(|only| only.check(&plan, importer))?;
        if trigger == Trigger::Manual
            && let Some(run) = self.take_over(package, connector, importer, &options, version).await?
        {
            return Ok(run);
        }
        self.queue_up(package, connector, importer, &options, trigger).await
    }

    /// A target that this host can't reach is no error here. The step that first needs it reports that.
    pub(crate) fn lease_of<'a>(&self, plan: &'a Plan, importer: &'a Importer) -> &'a str {
        let target = self.ports.targets.open(plan);
        plan.lease_of(importer, target.is_ok_and(|target| target.capabilities().may_create_duplicates))
    }

    pub(crate) async fn queue_up(
        &self,
        package: &str,
        connector: &str,
        importer: &str,
        options: &RunOptions,
        trigger: Trigger,
    ) -> Result<RunId> {
        self.require_whole_state(package).await?;
        let mut id = RunId(Default::default());
        self.store(package)
            .leases()
            .edit(connector, |lease| id = lease.join(importer, options, trigger, self.now()))
            .await?;
        self.pass_lease(package, connector).await?;
        Ok(id)
    }

    /// Lets the next run in line start if the one before it has ended. Anyone may call this at any time.
    pub(crate) async fn pass_lease(&self, package: &str, connector: &str) -> Result<()> {
        let store = self.store(package);
        while let Some(request) = self.lease_holder(package, connector).await? {
            match store.runs().get(request.id.as_str()).await? {
                None => return self.start(package, connector, request).await,
                Some(run) if run.stage != Stage::Ended => return Ok(()),
                Some(run) if request.resumes == Some(run.phase) && run.can_resume() => {
                    return self.restart(package, &request).await;
                }
                Some(_) => store.leases().edit(connector, |lease| lease.line.retain(|other| *other != request)).await?,
            }
        }
        Ok(())
    }

    async fn lease_holder(&self, package: &str, connector: &str) -> Result<Option<RunRequest>> {
        Ok(self.store(package).leases().get(connector).await?.and_then(|lease| lease.line.into_iter().next()))
    }

    /// Handles a lease holder whose process has died: continues that run if it does what is asked, and otherwise stops
    /// it as out of date.
    async fn take_over(
        &self,
        package: &str,
        connector: &str,
        importer: &str,
        options: &RunOptions,
        version: u32,
    ) -> Result<Option<RunId>> {
        let store = self.store(package);
        let Some(request) = self.lease_holder(package, connector).await? else {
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
            self.halt(package, &request.id, None).await?;
        }
        Ok(None)
    }
}
