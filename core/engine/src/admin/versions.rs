//! Saved versions of a package, and keeping a package file in step with them.

use std::sync::Arc;

use inlet_package::{Lineage, PackageFiles, Tables};
use inlet_plan::{Connector, Plan, split_partition};
use inlet_ports::ListOptions;
use inlet_value::{Fault, FaultKind, Result};

use crate::Engine;
use crate::run::{Preflight, RunOptions};
use crate::storage::store::{Store, Stored};
use crate::storage::{Added, Origin, Version};
use crate::write::refusing_columns;

const CACHED_PLANS: usize = 32;

/// How far back a file is recognised as an earlier version.
const RECENT_VERSIONS: usize = 50;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Saved {
    /// The file was saved as a new version.
    New(u32),
    /// The file is the newest version.
    Unchanged(u32),
    /// The file hasn't changed, and this newer version has been saved from elsewhere.
    Behind(u32),
}

impl Saved {
    pub fn newest(self) -> u32 {
        let (Self::New(number) | Self::Unchanged(number) | Self::Behind(number)) = self;
        number
    }
}

fn name(number: u32) -> String {
    format!("{number:08}")
}

fn is_same(a: &PackageFiles, b: &PackageFiles) -> bool {
    (&a.text, &a.catalog) == (&b.text, &b.catalog)
}

fn check_against(sources: &PackageFiles, tables: &Tables, lineage: &Lineage) -> Result<Plan> {
    sources
        .check_as(tables, lineage)
        .map_err(|mistakes| Fault::usage(format!("the package doesn't suit its tables\n{mistakes}")))
}

pub(super) fn confined(mut plan: Plan, added: &Added) -> Plan {
    plan.change_connectors(|connector| {
        Some(Connector { confinement: *added.get(&connector.key)?, ..connector.clone() })
    });
    plan
}

impl Engine {
    /// The keys of the packages that have a version.
    pub async fn packages(&self) -> Result<Vec<String>> {
        Ok(Store::installations(&*self.ports.state).all("").await?.into_iter().map(|stored| stored.name).collect())
    }

    /// Lists versions newest first, starting below `before`.
    pub async fn versions(&self, package: &str, before: Option<u32>, limit: usize) -> Result<Vec<Version>> {
        let after = before.map(name);
        let listing = ListOptions { after: after.as_deref(), descending: true, limit, ..ListOptions::ALL };
        Ok(self.store(package).versions().list(listing).await?.into_iter().map(|stored| stored.value).collect())
    }

    pub async fn version(&self, package: &str, number: u32) -> Result<Version> {
        Ok(self.stored_version(package, number).await?.value.clone())
    }

    async fn stored_version(&self, package: &str, number: u32) -> Result<Arc<Stored<Version>>> {
        let (store, is_draft) = (self.store(package), number >= Version::FIRST_DRAFT);
        let version =
            self.versions.get(&if is_draft { store.drafts() } else { store.versions() }, &name(number)).await?;
        version.ok_or_else(|| Fault::usage(format!("package `{package}` has no version {number}")))
    }

    pub async fn newest_version(&self, package: &str) -> Result<Version> {
        let unsaved =
            || Fault::usage(format!("package `{package}` has no saved version")).remedy("Save it with `inlet push`.");
        self.versions(package, None, 1).await?.pop().ok_or_else(unsaved)
    }

    /// The plan that the partition's next run would follow, and its version's number.
    pub async fn newest_plan(&self, partition: &str) -> Result<(u32, Arc<Plan>)> {
        let (package, connection) = split_partition(partition);
        let version = self.newest_version(package).await?;
        Ok((version.number, self.bind(self.plan_of(package, &version)?, connection).await?))
    }

    /// As [`Self::newest_plan`], unless the options name a draft.
    pub(crate) async fn plan_to_run(&self, partition: &str, options: &RunOptions) -> Result<(u32, Arc<Plan>)> {
        match options.draft.filter(|_| options.dry_run) {
            Some(draft) => Ok((draft, self.plan(partition, draft).await?)),
            None => self.newest_plan(partition).await,
        }
    }

    pub async fn plan(&self, partition: &str, version: u32) -> Result<Arc<Plan>> {
        let (package, connection) = split_partition(partition);
        self.bind(self.plan_of(package, &self.stored_version(package, version).await?.value)?, connection).await
    }

    /// Saves checked `sources` as the version after `base`, and returns its number. `None` if another save came first.
    pub async fn save(
        &self,
        plan: &Plan,
        sources: &PackageFiles,
        origin: Origin,
        base: Option<u32>,
    ) -> Result<Option<u32>> {
        self.save_with(plan, sources, (origin, &Added::new()), base).await
    }

    pub(super) async fn save_with(
        &self,
        plan: &Plan,
        sources: &PackageFiles,
        (origin, added): (Origin, &Added),
        base: Option<u32>,
    ) -> Result<Option<u32>> {
        let earlier = match base {
            Some(base) => self.store(&plan.key).versions().get(&name(base)).await?,
            None => None,
        };
        let (described, tables, lineage) = self.next_version(plan, sources, earlier.as_ref()).await?;
        let schemas = self.schemas_to_save(&described, earlier.map(|it| it.schemas).unwrap_or_default()).await?;
        Store::installations(&*self.ports.state).edit(&plan.key, |_| ()).await?;
        let (number, sources) = (base.unwrap_or(0) + 1, sources.clone());
        let version =
            Version { number, saved_at: self.now(), origin, sources, tables, schemas, lineage, added: added.clone() };
        Ok(self.store(&plan.key).versions().put(&name(number), &version, None).await?.map(|_| number))
    }

    /// Saves a package file if it has changed. `checkout` identifies the file among all that are pushed to this
    /// installation.
    pub async fn push(&self, plan: &Plan, sources: &PackageFiles, checkout: &str, force: bool) -> Result<Saved> {
        let checkouts = self.store(&plan.key).checkouts();
        loop {
            let newest = self.versions(&plan.key, None, 1).await?.pop();
            let saved = match &newest {
                Some(newest) if is_same(&newest.sources, sources) => {
                    if !self.have_tables_changed(plan, newest).await {
                        Saved::Unchanged(newest.number)
                    } else if let Some(number) =
                        self.save_with(plan, sources, (newest.origin, &newest.added), Some(newest.number)).await?
                    {
                        Saved::New(number)
                    } else {
                        continue;
                    }
                }
                Some(newest) if !force && self.is_behind(plan, sources, checkout, newest).await? => {
                    return Ok(Saved::Behind(newest.number));
                }
                _ => match self.save(plan, sources, Origin::File, newest.map(|newest| newest.number)).await? {
                    Some(number) => Saved::New(number),
                    None => continue,
                },
            };
            checkouts.edit(checkout, |checkout| checkout.version = saved.newest()).await?;
            return Ok(saved);
        }
    }

    /// The numbers of the earlier version that `sources` are, and of the newest, unless they are that too.
    pub async fn superseded(&self, package: &str, sources: &PackageFiles) -> Result<Option<(u32, u32)>> {
        let newest = self.versions(package, None, 1).await?.pop().filter(|newest| !is_same(&newest.sources, sources));
        let Some(newest) = newest.map(|newest| newest.number) else { return Ok(None) };
        let earlier = self.versions(package, Some(newest), RECENT_VERSIONS).await?;
        Ok(earlier.iter().find(|version| is_same(&version.sources, sources)).map(|version| (version.number, newest)))
    }

    /// The plan that `sources` would have as the next version, for trying a package without saving it.
    pub async fn as_next_version(&self, plan: &Plan, sources: &PackageFiles) -> Result<Arc<Plan>> {
        self.as_next_version_with(plan, sources, None).await
    }

    /// Without `added`, the sources come from a file, which may be what was last saved.
    pub(super) async fn as_next_version_with(
        &self,
        plan: &Plan,
        sources: &PackageFiles,
        added: Option<&Added>,
    ) -> Result<Arc<Plan>> {
        let newest = self.versions(&plan.key, None, 1).await?.pop();
        let plan = self.next_version(plan, sources, newest.as_ref()).await?.0;
        let saved = newest.as_ref().filter(|newest| is_same(&newest.sources, sources)).map(|newest| &newest.added);
        self.bind(Arc::new(confined(plan, added.or(saved).unwrap_or(&Added::new()))), None).await
    }

    /// The plan of `sources` with their tables as they are now, ignoring any saved version.
    pub async fn described(&self, plan: Arc<Plan>, sources: &PackageFiles) -> Result<Arc<Plan>> {
        if plan.is_described() {
            return self.bind(plan, None).await;
        }
        self.bind(check_against(sources, &self.describe(&plan).await?, &Lineage::default())?.into(), None).await
    }

    /// The plan, tables and lineage of the version after `earlier`. `plan` is `sources` as written.
    pub(super) async fn next_version(
        &self,
        plan: &Plan,
        sources: &PackageFiles,
        earlier: Option<&Version>,
    ) -> Result<(Plan, Tables, Lineage)> {
        let (tables, none) = (self.describe(plan).await?, Lineage::default());
        let written = check_against(sources, &tables, &none)?;
        // A version that no longer passes the check must not keep its correction from being saved.
        let before = earlier.and_then(|version| self.check(&plan.key, version).ok());
        let (lineage, number) = earlier.map_or((&none, 0), |version| (&version.lineage, version.number));
        let lineage = lineage.next(before.as_deref(), &written, number + 1)?;
        Ok((check_against(sources, &tables, &lineage)?, tables, lineage))
    }

    pub(super) async fn describe(&self, plan: &Plan) -> Result<Tables> {
        let (target, mut tables) = (self.ports.targets.open(plan)?, Tables::new());
        for entity in plan.entities.iter().filter(|entity| entity.is_undescribed()) {
            tables.insert(entity.name().to_owned(), target.describe(entity).await?);
        }
        Ok(tables)
    }

    /// Tables that can't be reached or no longer suit the package count as unchanged. A run will report them, and they
    /// must not keep anyone from looking at the history.
    async fn have_tables_changed(&self, plan: &Plan, version: &Version) -> bool {
        let is_new = |tables: Tables| tables != version.tables && version.sources.check_with(&tables).is_ok();
        !plan.is_described() && self.describe(plan).await.is_ok_and(is_new)
    }

    /// Notes that a package file now holds `version`.
    pub async fn note_pulled(&self, package: &str, checkout: &str, version: u32) -> Result<()> {
        self.store(package).checkouts().edit(checkout, |checkout| checkout.version = version).await
    }

    /// Creates the tables and fields that are Inlet's to create.
    pub async fn prepare_target(&self, plan: &Plan) -> Result<()> {
        let target = self.ports.targets.open(plan)?;
        for entity in &plan.entities {
            target.prepare(entity).await?;
        }
        Ok(())
    }

    /// Why the application's tables would refuse the package's rows. It stops at a target that can't be reached.
    pub async fn table_warnings(&self, plan: &Plan) -> Result<Vec<String>> {
        let (target, mut preflight, mut warnings) = (self.ports.targets.open(plan)?, Preflight::default(), Vec::new());
        for entity in plan.entities.iter().filter(|entity| entity.table.is_some()) {
            match target.probe(entity).await {
                Ok(probe) => preflight.note_table(&entity.key, &probe),
                Err(fault) if fault.kind() == FaultKind::Transient => return Ok(vec![fault.to_string()]),
                Err(fault) => warnings.push(fault.to_string()),
            }
        }
        let owners = plan.mappings.iter().filter(|mapping| mapping.composite.is_none());
        warnings.extend(owners.flat_map(|mapping| refusing_columns(plan, mapping, &preflight)));
        Ok(warnings)
    }

    /// Whether only the stored package has changed. Fails if the file has too.
    async fn is_behind(&self, plan: &Plan, sources: &PackageFiles, checkout: &str, newest: &Version) -> Result<bool> {
        let base = match self.store(&plan.key).checkouts().get(checkout).await? {
            Some(checkout) if checkout.version == newest.number => return Ok(false),
            Some(checkout) => self.version(&plan.key, checkout.version).await?,
            // A fresh clone may replace a version that came from a file, which version control keeps, but not one that
            // was edited here.
            None if newest.origin == Origin::File => return Ok(false),
            None => newest.clone(),
        };
        if is_same(&base.sources, sources) {
            return Ok(true);
        }
        let message = format!("both {} and the stored package (version {}) have changed", sources.name, newest.number);
        Err(Fault::permanent(message).remedy("`inlet pull` takes the stored one, and `inlet push --force` the file."))
    }

    /// An import of state can give a version's number to another text, so the number alone can't find its plan.
    pub(crate) fn plan_of(&self, package: &str, version: &Version) -> Result<Arc<Plan>> {
        let cached = self.plans.lock().ok().and_then(|plans| plans.get(&(package.to_owned(), version.number)).cloned());
        match cached {
            Some((saved_at, plan)) if saved_at == version.saved_at => Ok(plan),
            _ => self.check(package, version),
        }
    }

    fn check(&self, package: &str, version: &Version) -> Result<Arc<Plan>> {
        let invalid = |mistakes| {
            Fault::permanent(format!("version {} of package `{package}` is not valid", version.number))
                .caused_by(mistakes)
        };
        let plan = Arc::new(confined(
            version.sources.check_as(&version.tables, &version.lineage).map_err(invalid)?,
            &version.added,
        ));
        if let Ok(mut plans) = self.plans.lock() {
            if plans.len() >= CACHED_PLANS {
                plans.clear();
            }
            plans.insert((package.to_owned(), version.number), (version.saved_at, plan.clone()));
        }
        Ok(plan)
    }
}
