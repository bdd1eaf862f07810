//! Drafts: packages that are edited outside their file, and so may access only what the file does.

use std::collections::BTreeMap;
use std::sync::Arc;

use inlet_package::{CheckedEdit, Concealed, Mistake, Mistakes, PackageFiles};
use inlet_plan::Plan;
use inlet_value::{Fault, Result};

use super::versions::confined;
use crate::Engine;
use crate::storage::{Added, Origin, Version};

const VERSIONS_PER_PAGE: usize = 10;
const DRAFT_LIFE: chrono::TimeDelta = chrono::TimeDelta::days(1);

/// A checked edit that isn't saved yet.
pub struct Draft {
    sources: PackageFiles,
    plan: Plan,
    added: Added,
}

/// What [`Concealed`] shows of a version, as someone has changed it.
#[derive(Default)]
pub struct Edited {
    pub base: u32,
    /// `None` for the version itself, to go back to it.
    pub text: Option<String>,
    /// New or replaced, by their paths.
    pub manifests: BTreeMap<String, String>,
}

impl Engine {
    pub async fn draft(&self, package: &str, edited: &Edited) -> Result<Result<Draft, Mistakes>> {
        Ok(self.unfinished_draft(package, edited).await?.and_then(|draft| draft.sources.check().map(|_| draft)))
    }

    /// The plan of an edit whose required fields may be unmapped. It is for looking at, and never runs.
    pub async fn unfinished_plan(&self, package: &str, edited: &Edited) -> Result<Result<Arc<Plan>, Mistakes>> {
        let draft = match self.unfinished_draft(package, edited).await? {
            Ok(draft) => draft,
            Err(mistakes) => return Ok(Err(mistakes)),
        };
        match draft.sources.check_unfinished_with(&self.describe(&draft.plan).await?) {
            Ok(plan) => self.bind(Arc::new(confined(plan, &draft.added)), None).await.map(Ok),
            Err(mistakes) => Ok(Err(mistakes)),
        }
    }

    /// All that keeps an edit from being saved, also with the target's tables as they are.
    pub async fn mistakes_in(&self, package: &str, edited: &Edited) -> Result<Vec<Mistake>> {
        let checked = match self.unfinished_draft(package, edited).await? {
            // A target that can't be reached is no mistake of the edit's.
            Ok(draft) => draft.sources.check_with(&self.describe(&draft.plan).await.unwrap_or_default()).map(drop),
            Err(mistakes) => Err(mistakes),
        };
        Ok(checked.err().map(|mistakes| mistakes.0).unwrap_or_default())
    }

    async fn unfinished_draft(&self, package: &str, edited: &Edited) -> Result<Result<Draft, Mistakes>> {
        let (base, newest) = (self.version(package, edited.base).await?.sources, self.newest_version(package).await?);
        let text = edited.text.clone().unwrap_or_else(|| Concealed::new(&base).sources.text);
        // A connector is saved before its streams are chosen, so a draft that began earlier lacks its manifest.
        let mut manifests = newest.sources.manifests();
        manifests.retain(|path, _| !base.catalog.contains_key(path));
        manifests.extend(edited.manifests.clone());
        let added: Vec<_> = newest.added.keys().map(String::as_str).collect();
        let mut checked = base.check_edit((&text, &manifests), &newest.sources, &added);
        // What an earlier edit has dropped is still allowed if the file has it.
        if checked.is_err()
            && newest.origin != Origin::File
            && let Some(pushed) = self.newest_from_file(package).await?
        {
            checked = base.check_edit((&text, &manifests), &pushed.sources, &[]).or(checked);
        }
        Ok(checked.map(|CheckedEdit { sources, plan, addressed }| {
            let mut added = newest.added;
            added.retain(|key, _| plan.connector_named(key).is_ok());
            added.extend(addressed.into_iter().map(|key| (key, self.api_confinement)));
            Draft { sources, plan, added }
        }))
    }

    /// The plan that the draft would have as the next version.
    pub async fn plan_of_draft(&self, draft: &Draft) -> Result<Arc<Plan>> {
        self.as_next_version_with(&draft.plan, &draft.sources, Some(&draft.added)).await
    }

    /// As [`Self::save`].
    pub async fn save_draft(&self, draft: &Draft, base: u32) -> Result<Option<u32>> {
        self.save_with(&draft.plan, &draft.sources, (Origin::Api, &draft.added), Some(base)).await
    }

    /// Whether the version after `base` is this draft, as when a save is repeated because its answer was lost.
    pub async fn has_saved(&self, draft: &Draft, base: u32) -> Result<bool> {
        let next = self.versions(&draft.plan.key, Some(base.saturating_add(2)), 1).await?.pop();
        Ok(next.is_some_and(|next| next.number > base && next.sources == draft.sources))
    }

    /// Keeps the draft for a day, for dry runs, and returns the number that [`RunOptions::draft`](crate::RunOptions) takes.
    pub async fn keep_draft(&self, draft: &Draft) -> Result<u32> {
        let (package, number) = (&draft.plan.key, fastrand::u32(Version::FIRST_DRAFT..));
        let (drafts, newest) = (self.store(package).drafts(), self.newest_version(package).await?);
        let old = drafts.all("").await?.into_iter().filter(|it| it.value.saved_at + DRAFT_LIFE < self.now());
        drafts.delete(&Vec::from_iter(old.map(|it| it.name))).await?;
        let (_, tables, lineage) = self.next_version(&draft.plan, &draft.sources, Some(&newest)).await?;
        let (sources, added) = (draft.sources.clone(), draft.added.clone());
        let version =
            Version { number, saved_at: self.now(), origin: Origin::Api, sources, tables, lineage, added, ..newest };
        drafts.put(&number.to_string(), &version, None).await.map(|_| number)
    }

    /// Saves a package that has nothing but its key. False if there is one already.
    pub async fn create_package(&self, key: &str) -> Result<bool> {
        let sources = PackageFiles::empty(key)?;
        let plan = sources.check().map_err(|mistakes| Fault::usage(mistakes.to_string()))?;
        let is_taken = self.packages().await?.iter().any(|other| other.eq_ignore_ascii_case(key));
        Ok(!is_taken && self.save(&plan, &sources, Origin::Api, None).await?.is_some())
    }

    async fn newest_from_file(&self, package: &str) -> Result<Option<Version>> {
        let mut before = None;
        loop {
            let versions = self.versions(package, before, VERSIONS_PER_PAGE).await?;
            before = versions.last().map(|version| version.number);
            let pushed = versions.into_iter().find(|version| version.origin == Origin::File);
            if pushed.is_some() || before.is_none() {
                return Ok(pushed);
            }
        }
    }
}
