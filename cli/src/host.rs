//! Where a command works: beside the package file, or on a stack.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use inlet_engine::{Budgets, Engine, Saved};
use inlet_package::PackageFiles;
use inlet_plan::Plan;
use inlet_value::FaultKind;

use crate::arguments::Global;
use crate::driver::Driver;
use crate::output::{self, Output};

#[cfg(feature = "aws")]
use inlet_aws::connect;

pub struct Host {
    pub engine: Engine,
    /// Takes the steps locally. On a stack the functions do.
    pub driver: Option<Driver>,
    pub file: PathBuf,
    pub output: Output,
}

/// A checked package file.
pub struct PackageFile {
    pub sources: PackageFiles,
    pub plan: Arc<Plan>,
}

pub fn package_path(global: &Global) -> PathBuf {
    if global.package.is_dir() { global.package.join("inlet.yaml") } else { global.package.clone() }
}

impl PackageFile {
    pub fn read(path: &Path) -> Result<Self> {
        let sources = PackageFiles::read(path)?;
        Ok(Self { plan: Arc::new(sources.check()?), sources })
    }
}

impl Host {
    pub async fn open(global: &Global) -> Result<Self> {
        let (file, output) = (package_path(global), Output { is_json: global.json });
        if let Some(stack) = &global.stack {
            let engine = Engine::new(inlet_adapters::complete(connect(stack).await?), Budgets::functions());
            return Ok(Self { engine, driver: None, file, output });
        }
        let local = inlet_local::open(file.parent().unwrap_or(Path::new("")), buckets())?;
        let engine = Engine::new(inlet_adapters::complete(local.ports), Budgets::local());
        Ok(Self { driver: Some(Driver::new(engine.clone(), local.inbox)), engine, file, output })
    }

    /// Names the package file among those that are pushed to this host. Local state moves with its folder.
    pub fn checkout(&self) -> Result<String> {
        Ok(match self.driver {
            Some(_) => self.file.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            None => format!("{}:{}", gethostname::gethostname().display(), std::path::absolute(&self.file)?.display()),
        })
    }

    /// The plan that runs. Locally the file is saved first if it has changed. A stack changes only by `inlet push`,
    /// once it has a version.
    pub async fn plan_to_run(&self) -> Result<Arc<Plan>> {
        let file = PackageFile::read(&self.file)?;
        let key = &file.plan.key;
        match self.engine.versions(key, None, 1).await?.pop().filter(|_| self.driver.is_none()) {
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
            None => match self.engine.push(&file.plan, &file.sources, &self.checkout()?, false).await? {
                Saved::Behind(newest) => {
                    output::note(format_args!(
                        "Version {newest} is newer than {}, and runs. `inlet pull` updates the file.",
                        file.sources.name
                    ));
                }
                Saved::New(_) | Saved::Unchanged(_) => {}
            },
        }
        Ok(self.engine.newest_plan(key).await?.1)
    }

    /// For commands that only look: a file that can't be saved doesn't keep them from the stored package.
    pub async fn plan_to_read(&self) -> Result<Arc<Plan>> {
        let file = PackageFile::read(&self.file)?;
        if self.driver.is_some() {
            match self.engine.push(&file.plan, &file.sources, &self.checkout()?, false).await {
                Ok(_) => {}
                Err(fault) if fault.kind() == FaultKind::Usage => return Err(fault.into()),
                Err(fault) => output::note(format_args!("warning: {fault}")),
            }
        }
        Ok(self.engine.newest_plan(&file.plan.key).await?.1)
    }
}

#[cfg(not(feature = "aws"))]
async fn connect(_: &str) -> Result<inlet_ports::Ports> {
    let fault = inlet_value::Fault::usage("this build of Inlet has no AWS support, which `--stack` needs");
    Err(fault.remedy("Build it without `--no-default-features`.").into())
}

fn buckets() -> Option<Arc<dyn inlet_adapters::Buckets>> {
    #[cfg(feature = "aws")]
    return Some(Arc::<inlet_aws::S3Buckets>::default());
    #[cfg(not(feature = "aws"))]
    None
}
