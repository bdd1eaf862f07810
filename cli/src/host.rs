//! Where a command works: beside the package file, with its state in PostgreSQL, or on a stack.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use inlet_engine::{Budgets, Engine, Saved};
use inlet_package::PackageFiles;
use inlet_plan::{Plan, StateDatabase};
use inlet_ports::Secrets;
use inlet_postgres_host::Heartbeat;
use inlet_value::{Fault, FaultKind};

use crate::arguments::Global;
use crate::driver::Driver;
use crate::output::{self, Output};
use crate::stack;

const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);
const REFRESH_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Host {
    pub engine: Engine,
    /// Takes the steps locally. On a stack the functions do.
    pub driver: Option<Driver>,
    pub file: PathBuf,
    pub output: Output,
    /// Where people reach the stack.
    pub stack_url: Option<String>,
    /// `--connection`.
    connection: Option<String>,
    /// Set if the state is in PostgreSQL.
    heartbeat: Option<Heartbeat>,
}

/// A checked package file.
pub struct PackageFile {
    pub sources: PackageFiles,
    pub plan: Arc<Plan>,
}

pub fn package_path(global: &Global) -> PathBuf {
    if global.package.is_dir() { global.package.join("inlet.yaml") } else { global.package.clone() }
}

fn folder_of(file: &Path) -> &Path {
    file.parent().unwrap_or(Path::new(""))
}

/// Where people reach the console: `given`, or else `INLET_PUBLIC_URL`.
pub fn public_url(given: Option<&str>) -> Result<Option<String>, Fault> {
    let Some(text) = given.map(str::to_owned).or(std::env::var("INLET_PUBLIC_URL").ok()).filter(|it| !it.is_empty())
    else {
        return Ok(None);
    };
    let is_plain = |url: &url::Url| {
        matches!(url.scheme(), "http" | "https") && url.query().or(url.fragment()).or(url.password()).is_none()
    };
    let wrong =
        || Fault::usage("the public URL is no plain web address").remedy("Write it as in https://inlet.example.com.");
    Ok(Some(url::Url::parse(&text).ok().filter(is_plain).ok_or_else(wrong)?.as_str().trim_end_matches('/').to_owned()))
}

impl PackageFile {
    pub fn read(path: &Path) -> Result<Self> {
        let sources = PackageFiles::read(path)?;
        Ok(Self { plan: Arc::new(sources.check()?), sources })
    }
}

impl Host {
    pub async fn open(global: &Global) -> Result<Self> {
        let package = global.stack.is_none().then(|| PackageFiles::read(&package_path(global)).ok()).flatten();
        Self::with_state(global, package.map(|package| package.state()).transpose()?.flatten()).await
    }

    /// For commands that need no state, and must not read the package file.
    pub async fn without_package(global: &Global) -> Result<Self> {
        Self::with_state(global, None).await
    }

    async fn with_state(global: &Global, state: Option<StateDatabase>) -> Result<Self> {
        let (file, output) = (package_path(global), global.into());
        let connection = global.connection.clone();
        if global.stack.is_some() {
            let (engine, stack_url) = stack::connect(global).await?;
            return Ok(Self { engine, driver: None, file, output, stack_url, connection, heartbeat: None });
        }
        let local = inlet_local::open(folder_of(&file), stack::buckets())?;
        let (ports, heartbeat) = match &state {
            Some(state) => inlet_postgres_host::open(state, local.ports).await.map(|(ports, it)| (ports, Some(it)))?,
            None => (local.ports, None),
        };
        let engine = Engine::new(inlet_adapters::complete(ports), Budgets::local())
            .with_console_url(public_url(None)?.as_deref());
        let driver = Driver::new(engine.clone(), local.inbox, heartbeat.as_ref().map(Heartbeat::presence));
        Ok(Self { driver: Some(driver), engine, file, output, stack_url: None, connection, heartbeat })
    }

    /// The package file's folder.
    pub fn folder(&self) -> &Path {
        folder_of(&self.file)
    }

    /// Those of this machine, also where the command works on a stack.
    pub fn own_secrets(&self) -> Result<Arc<dyn Secrets>> {
        Ok(inlet_local::open(self.folder(), None)?.ports.secrets)
    }

    pub async fn push(&self, PackageFile { sources, plan }: &PackageFile, force: bool) -> Result<Saved, Fault> {
        if let Some(program) = plan.connectors.iter().find(|it| self.driver.is_none() && it.program().is_some()) {
            return Err(inlet_adapters::refusal_on_a_stack(&program.key));
        }
        self.engine.push(plan, sources, &self.checkout(), force).await
    }

    /// Binds the plan to `--connection`.
    pub async fn bound(&self, plan: Arc<Plan>) -> Result<Arc<Plan>> {
        let Some(key) = &self.connection else { return Ok(plan) };
        Ok(self.engine.plan_for(&plan, key).await?)
    }

    pub fn set_console_url(&mut self, url: &str) {
        self.engine = self.engine.clone().with_console_url(Some(url));
        self.driver.iter_mut().for_each(|driver| driver.engine = self.engine.clone());
    }

    /// Ends the batches that are under way, and lets other processes go on with this one's runs at once. A record of an
    /// open batch has no link yet, so someone's delete of it would be taken for a create that never happened.
    pub async fn close(mut self) {
        _ = tokio::time::timeout(REFRESH_TIMEOUT, inlet_adapters::finish_refreshes()).await;
        let Some(driver) = &mut self.driver else { return };
        if driver.wind_down().await
            && let Some(heartbeat) = self.heartbeat
            && let Ok(Err(fault)) = tokio::time::timeout(LEAVE_TIMEOUT, heartbeat.leave()).await
        {
            tracing::warn!(%fault, "the other processes learn only later that this one has ended");
        }
    }

    /// Names the package file among those that are pushed to this host. Local state moves with its folder.
    pub fn checkout(&self) -> String {
        let whole = || std::path::absolute(&self.file).unwrap_or_else(|_| self.file.clone());
        match self.driver {
            Some(_) => self.file.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            None => format!("{}:{}", gethostname::gethostname().display(), whole().display()),
        }
    }

    /// The plan that runs. Locally the file is saved first if it has changed. A stack changes only by `inlet push`,
    /// once it has a version.
    pub async fn plan_to_run(&self) -> Result<Arc<Plan>> {
        let file = PackageFile::read(&self.file)?;
        let key = &file.plan.key;
        let mut superseded = None;
        if self.heartbeat.is_some() {
            self.warn_of_state_left_behind(key).await?;
            superseded = self.engine.superseded(key, &file.sources).await?;
        }
        match self.engine.versions(key, None, 1).await?.pop().filter(|_| self.driver.is_none()) {
            // A process that restarts with an old file must not take the others back to it.
            None if let Some((own, newest)) = superseded => output::note(format_args!(
                "{} is version {own}, and version {newest} runs. `inlet push --force` goes back to the file.",
                file.sources.name
            )),
            Some(newest) => {
                let (ours, theirs) = (&file.sources, &newest.sources);
                let in_catalog = ours.catalog.iter().find(|(name, text)| theirs.catalog.get(*name) != Some(*text));
                let differing =
                    if ours.text == theirs.text { in_catalog.map(|(name, _)| name) } else { Some(&ours.name) };
                if let Some(name) = differing {
                    output::note(format_args!(
                        "The stack runs version {}, which differs from {name}. `inlet push` saves the file, and \
                        `inlet pull` replaces it.",
                        newest.number
                    ));
                }
            }
            None => match self.push(&file, false).await? {
                Saved::Behind(newest) => {
                    output::note(format_args!(
                        "Version {newest} is newer than {}, and runs. `inlet pull` updates the file.",
                        file.sources.name
                    ));
                }
                Saved::New(number) => tracing::info!(package = key, number, "version saved"),
                Saved::Unchanged(_) => {}
            },
        }
        let (_, plan) = self.engine.newest_plan(key).await?;
        if self.driver.is_some() {
            self.engine.alert_warnings(&plan).await.iter().for_each(|it| output::note(format_args!("warning: {it}")));
        }
        self.bound(plan).await
    }

    /// Someone may have added `state` and not moved what the folder holds.
    async fn warn_of_state_left_behind(&self, package: &str) -> Result<()> {
        let is_new = self.engine.runs(package, None, None, 1).await?.is_empty();
        if is_new && self.file.with_file_name(".inlet").is_dir() {
            output::note(
                "warning: the database has no runs yet, but the folder .inlet may. To bring its links along, run `inlet \
                state export FILE` without `state` in the package, and `inlet state import FILE` with it.",
            );
        }
        Ok(())
    }

    /// For commands that only look: a file that can't be saved doesn't keep them from the stored package.
    pub async fn plan_to_read(&self) -> Result<Arc<Plan>> {
        let file = PackageFile::read(&self.file)?;
        // State in a database is shared, so a look from someone's own copy of the file must not change what runs.
        if self.driver.is_some()
            && (self.heartbeat.is_none() || self.engine.versions(&file.plan.key, None, 1).await?.is_empty())
        {
            match self.push(&file, false).await {
                Ok(_) => {}
                Err(fault) if fault.kind() == FaultKind::Usage => return Err(fault.into()),
                Err(fault) => output::note(format_args!("warning: {fault}")),
            }
        }
        self.bound(self.engine.newest_plan(&file.plan.key).await?.1).await
    }
}
