//! Drafts: packages that are edited outside their file, and so may access only what the file does.

use std::sync::Arc;

use inlet_package::{CheckedEdit, Concealed, Mistakes, PackageFiles};
use inlet_plan::Plan;
use inlet_value::Result;

use crate::Engine;
use crate::storage::{Added, Origin, Version};

const VERSIONS_PER_PAGE: usize = 10;

/// A checked edit that isn't saved yet.
pub struct Draft {
    sources: PackageFiles,
    plan: Plan,
    added: Added,
}

impl Engine {
    /// Checks `text`, an edit of what [`Concealed`] shows of version `base`. Without a text, checks that version
    /// itself, for going back to it.
    pub async fn draft(&self, package: &str, base: u32, text: Option<&str>) -> Result<Result<Draft, Mistakes>> {
        let (base, newest) = (self.version(package, base).await?.sources, self.newest_version(package).await?);
        let text = text.map_or_else(|| Concealed::new(&base).sources.text, str::to_owned);
        let added: Vec<_> = newest.added.keys().map(String::as_str).collect();
        let mut checked = base.check_edit(&text, &newest.sources, &added);
        // What an earlier edit has dropped is still allowed if the file has it.
        if checked.is_err()
            && newest.origin != Origin::File
            && let Some(pushed) = self.newest_from_file(package).await?
        {
            checked = base.check_edit(&text, &pushed.sources, &[]);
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
