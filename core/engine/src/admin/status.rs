//! Health, watermarks and the next run.

use inlet_plan::{DISCONNECTED, Health, Plan};
use inlet_ports::Watermark;
use inlet_value::{Instant, Result};
use serde::{Deserialize, Serialize};

use crate::Engine;
use crate::connections::{Clocks, ConnectionCounts};
use crate::run::{MappingState, OpenCounts, RunSummary, Status};
use crate::storage::{ImporterState, Interruption};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Light {
    #[default]
    Green,
    Amber,
    Red,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ImporterStatus {
    pub importer: String,
    pub name: Option<String>,
    pub connector: String,
    /// Set if this is about one connection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connection: Option<String>,
    /// Set if this sums up all of the importer's connections.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub connections: Option<ConnectionCounts>,
    pub needs_reconnecting: bool,
    pub health: Light,
    pub reasons: Vec<String>,
    /// The switch for automatic sync.
    pub sync: bool,
    pub paused_by_undo: bool,
    pub last_success: Option<Instant>,
    pub last_run: Option<RunSummary>,
    pub active_run: Option<RunSummary>,
    pub next_run: Option<Instant>,
    pub mappings: Vec<MappingStatus>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MappingStatus {
    pub mapping: String,
    pub health: Light,
    pub watermark: Option<Instant>,
    pub last_full_read: Option<Instant>,
    /// The records that it has linked, or a composite's rows. One that is deleted here counts until the next full read.
    pub records: i64,
    pub open: OpenCounts,
}

impl Engine {
    /// For a package, an importer with connections gets the sum of them all.
    pub async fn status(&self, plan: &Plan) -> Result<Vec<ImporterStatus>> {
        let clocks = self.clocks(&plan.key).await?;
        let mut statuses = self.own_status(plan, &clocks, Some(self.now())).await?;
        if plan.connection.is_none() && plan.has_connections() {
            statuses.extend(self.sum_up_connections(&clocks).await?);
            statuses.sort_by_key(|status| plan.importers.iter().position(|importer| importer.key == status.importer));
        }
        Ok(statuses)
    }

    /// Of the importers whose state is the plan's own. Without `now`, the age of their last success doesn't count.
    pub(crate) async fn own_status(
        &self,
        plan: &Plan,
        clocks: &Clocks,
        now: Option<Instant>,
    ) -> Result<Vec<ImporterStatus>> {
        let store = self.store(&plan.partition());
        let (mapping_states, leases) = (store.mappings().all("").await?, store.leases().all("").await?);
        let mut statuses = Vec::new();
        for importer in plan.own_importers() {
            let state = store.importers().get(&importer.key).await?.unwrap_or_default();
            let last_run = match &state.last_run {
                Some(id) => store.runs().get(id.as_str()).await?.map(|run| run.summary()),
                None => None,
            };
            let requests = leases.iter().flat_map(|lease| &lease.value.line);
            let active_run = match requests
                .filter(|request| request.importer == importer.key)
                .find(|request| !request.options.dry_run)
            {
                Some(request) => Some(self.run(&plan.key, &request.id).await?).filter(|run| !run.status.has_ended()),
                None => None,
            };
            let mut findings = Vec::new();
            let mut mappings = Vec::new();
            for mapping in plan.mappings_of(&importer.key) {
                let stored = mapping_states
                    .iter()
                    .find(|state| state.name == mapping.origin)
                    .map(|state| state.value.clone())
                    .unwrap_or_default();
                let mut own = row_findings(&mapping.key, mapping.health, &stored);
                own.extend(run_findings(mapping.health, last_run.as_ref(), &state, now));
                let MappingState { ref watermark, last_full_read, open, .. } = stored;
                mappings.push(MappingStatus {
                    mapping: mapping.key.clone(),
                    health: worst(&own),
                    watermark: watermark.as_ref().and_then(Watermark::instant),
                    last_full_read,
                    records: stored.present(),
                    open,
                });
                findings.extend(own);
            }
            if mappings.is_empty() {
                findings = run_findings(importer.health, last_run.as_ref(), &state, now);
            }
            findings.sort_by(|a, b| b.cmp(a));
            let lapse = self.lapse_of(&importer.connector, state.interruption == Some(Interruption::Failed)).await?;
            let is_disconnected = lapse.as_deref() == Some(DISCONNECTED);
            if is_disconnected {
                findings.clear();
            }
            let light = if is_disconnected { Light::Green } else { Light::Red };
            findings.splice(..0, lapse.iter().map(|lapse| (light, format!("{} {lapse}", importer.connector.key))));
            let mut reasons: Vec<String> = Vec::new();
            findings.iter().for_each(|(_, reason)| reasons.extend((!reasons.contains(reason)).then(|| reason.clone())));
            statuses.push(ImporterStatus {
                importer: importer.key.clone(),
                name: importer.name.clone(),
                connector: importer.connector.key.clone(),
                connection: plan.connection.clone(),
                connections: None,
                needs_reconnecting: lapse.is_some() && !is_disconnected,
                health: worst(&findings),
                reasons,
                sync: clocks.is_switched_on(importer, &state),
                paused_by_undo: state.is_paused_by_undo,
                last_success: state.last_success,
                last_run,
                active_run,
                next_run: clocks
                    .next_run(plan, importer, &state)
                    .filter(|_| lapse.is_none() || plan.connection.is_none()),
                mappings,
            });
        }
        Ok(statuses)
    }
}

fn worst(findings: &[(Light, String)]) -> Light {
    findings.iter().map(|(light, _)| *light).max().unwrap_or(Light::Green)
}

fn row_findings(mapping: &str, health: Health, state: &MappingState) -> Vec<(Light, String)> {
    let OpenCounts { rejected, conflicts, held_deletes, held_clears, .. } = state.open;
    let mut findings = Vec::new();
    // Rows that earlier runs have rejected are no share of a later delta.
    let read = if rejected > state.read { rejected + state.present() } else { state.read };
    let reaches = |rate: f64| rejected > 0 && rejected as f64 * 100.0 >= rate * read as f64;
    let light = [(Light::Red, health.red_failure_rate), (Light::Amber, health.amber_failure_rate)]
        .into_iter()
        .find(|(_, rate)| reaches(*rate));
    findings.extend(light.map(|(light, _)| (light, format!("{mapping}: {rejected} of {read} rows failed"))));
    for (count, one, many) in [
        (conflicts, "conflict waits", "conflicts wait"),
        (held_deletes, "held delete waits", "held deletes wait"),
        (held_clears, "value that the source no longer sends waits", "values that the source no longer sends wait"),
    ] {
        let what = if count == 1 { one } else { many };
        findings.extend((count > 0).then(|| (Light::Amber, format!("{mapping}: {count} {what} for a decision"))));
    }
    if let Some(why) = &state.incomplete_because {
        findings.push((Light::Amber, format!("{mapping}: the last read was incomplete, because {why}")));
    }
    findings.extend(state.mismatch.map(|mismatch| (Light::Amber, mismatch.describe(mapping))));
    if state.has_unread_tombstone {
        findings.push((Light::Amber, format!("{mapping}: a tombstone can't be read, so a delete may be missing")));
    }
    findings
}

fn run_findings(
    health: Health,
    last_run: Option<&RunSummary>,
    state: &ImporterState,
    now: Option<Instant>,
) -> Vec<(Light, String)> {
    let mut findings = Vec::new();
    let failed = if health.failed_run_is_red { Light::Red } else { Light::Amber };
    let interruption = match state.interruption {
        _ if last_run.is_some_and(|run| run.status == Status::Failed) => Some((failed, "the last run failed")),
        Some(Interruption::Failed) => Some((failed, "an import failed, and none has finished since")),
        Some(Interruption::Undone) => Some((Light::Amber, "a run was undone, and no import has finished since")),
        Some(Interruption::Stopped) => Some((Light::Amber, "an import was stopped, and none has finished since")),
        None => None,
    };
    findings.extend(interruption.map(|(light, reason)| (light, reason.to_owned())));
    findings.extend(now.and_then(|now| staleness(health, state.last_success, now)));
    findings
}

pub(crate) fn staleness(health: Health, last_success: Option<Instant>, now: Instant) -> Option<(Light, String)> {
    let (age, limits) = (now - last_success?, [(Light::Red, health.red_stale), (Light::Amber, health.amber_stale)]);
    let (light, _) = limits.into_iter().find(|(_, limit)| limit.is_some_and(|limit| age >= limit))?;
    Some((light, format!("the last successful run was {} ago", span(age.num_minutes()))))
}

fn span(minutes: i64) -> String {
    match minutes {
        1 => "1 minute".to_owned(),
        120..2880 => format!("{} hours", minutes / 60),
        2880.. => format!("{} days", minutes / 1440),
        _ => format!("{minutes} minutes"),
    }
}

#[cfg(test)]
mod tests {
    use super::span;

    #[test]
    fn an_age_is_given_in_a_unit_that_suits_it() {
        assert_eq!(
            [1, 119, 120, 2879, 20_160].map(span),
            ["1 minute", "119 minutes", "2 hours", "47 hours", "14 days"]
        );
    }
}
