//! Puts a stream together from stages, each of which reads the one before it.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use inlet_plan::{RowOrigin, Stream};
use inlet_ports::{End, ReadPurpose, Sent, Watermark};
use inlet_value::Result;
use serde::{Deserialize, Serialize};

use super::dependent::{Dependent, DependentWork, EachWork, EnrichWork, SpilledRows, UnnestWork};
use super::fan_out::{Branches, FanOut, FanOutPosition};
use super::fetch_one::FetchOne;
use super::stream::ReadContext;
use super::{DeltaFilter, StreamPage};

#[async_trait]
pub trait ReadStage: Send + Sync {
    async fn next(&mut self) -> Result<Sent<StreamPage>>;

    /// The position after the last page or pause.
    fn position(&self) -> StagePosition;
}

/// A stage's position. It includes the positions of the stages before it for as long as those are still being read.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StagePosition {
    #[default]
    Start,
    #[serde(rename = "lanes")]
    FanOut(FanOutPosition),
    Capped {
        rows: u64,
        before: Box<StagePosition>,
    },
    Gathering {
        gathered: SpilledRows,
        before: Box<StagePosition>,
    },
    Working {
        gathered: SpilledRows,
        part: u64,
        #[serde(rename = "lanes")]
        fan_out: FanOutPosition,
    },
}

impl StagePosition {
    /// The position of the stage before this one.
    fn before(&self) -> Self {
        match self {
            Self::Capped { before, .. } | Self::Gathering { before, .. } => (**before).clone(),
            _ => Self::Start,
        }
    }
}

type Opening<'a> = BoxFuture<'a, Result<Box<dyn ReadStage>>>;

pub fn open<'a>(
    context: &'a Arc<ReadContext>,
    stream: &'a Stream,
    since: Option<&'a Watermark>,
    at: StagePosition,
) -> Opening<'a> {
    enriched(context, stream, stream.enrich.len(), since, at)
}

/// The stream with the first `calls` entries of its `enrich`.
fn enriched<'a>(
    context: &'a Arc<ReadContext>,
    stream: &'a Stream,
    calls: usize,
    since: Option<&'a Watermark>,
    at: StagePosition,
) -> Opening<'a> {
    Box::pin(async move {
        if let Some(last) = calls.checked_sub(1) {
            let before = enriched(context, stream, last, since, at.before()).await?;
            let work = EnrichWork::new(context, stream, &stream.enrich[last]).await?;
            return Ok(Dependent::boxed(
                context,
                stream,
                DependentWork::Enrich(Arc::new(work)),
                before,
                since.is_some(),
                at,
            ));
        }
        let position = if stream.max_records.is_some() { at.before() } else { at.clone() };
        let mut stage = origin(context, stream, since, position).await?;
        // The stager would drop unchanged rows too, but only after each had cost its `enrich` calls.
        if !stream.enrich.is_empty() && !is_stamp_enriched(stream) {
            stage = Changed::of(context, stream, since, stage);
        }
        let Some(most) = stream.max_records else { return Ok(stage) };
        let rows = if let StagePosition::Capped { rows, .. } = at { rows } else { 0 };
        Ok(Box::new(Capped { before: stage, most, rows }) as _)
    })
}

fn is_stamp_enriched(stream: &Stream) -> bool {
    let field = stream.incremental.as_ref().and_then(|incremental| incremental.field.as_ref());
    field.is_some_and(|field| stream.enrich.iter().any(|enrich| field.reads(&enrich.name)))
}

async fn origin(
    context: &Arc<ReadContext>,
    stream: &Stream,
    since: Option<&Watermark>,
    at: StagePosition,
) -> Result<Box<dyn ReadStage>> {
    let (work, parents, only_changed) = match &stream.origin {
        RowOrigin::Query(query) if let Some(each) = query.partitions.as_ref().filter(|_| context.keys.is_empty()) => {
            let work = EachWork::new(context, stream, (each, query), since).await?;
            (DependentWork::Each(Arc::new(work)), &each.parents, true)
        }
        RowOrigin::Query(query) => {
            let list: Arc<dyn Branches> = match context.keys.is_empty() {
                true => Arc::new(context.prepare(stream, query, since, ReadPurpose::Rows).await?),
                false => Arc::new(FetchOne::within(context, stream).await?),
            };
            let position = if let StagePosition::FanOut(position) = at { position } else { FanOutPosition::default() };
            return Ok(Box::new(FanOut::new(list, context.concurrency, position)));
        }
        RowOrigin::Each(each, query) => {
            let work = EachWork::new(context, stream, (each, query), since).await?;
            (DependentWork::Each(Arc::new(work)), &each.parents, each.only_changed)
        }
        RowOrigin::Unnest(unnest) => {
            let work = UnnestWork::new(context, stream, unnest).await?;
            (DependentWork::Unnest(Arc::new(work)), &unnest.parents, stream.follows_parents())
        }
    };
    let since = since.filter(|_| only_changed);
    let before = Changed::of(context, parents, since, open(context, parents, since, at.before()).await?);
    Ok(Dependent::boxed(context, stream, work, before, since.is_some(), at))
}

#[async_trait]
impl ReadStage for FanOut {
    async fn next(&mut self) -> Result<Sent<StreamPage>> {
        FanOut::next(self).await
    }

    fn position(&self) -> StagePosition {
        StagePosition::FanOut(FanOut::position(self))
    }
}

/// Applies `maxRecords`.
struct Capped {
    before: Box<dyn ReadStage>,
    most: u64,
    rows: u64,
}

#[async_trait]
impl ReadStage for Capped {
    async fn next(&mut self) -> Result<Sent<StreamPage>> {
        let mut sent = self.before.next().await?;
        if let Sent::Answered(page) = &mut sent {
            let room = self.most.saturating_sub(self.rows);
            self.rows += page.rows.len() as u64;
            if self.rows >= self.most {
                page.rows.truncate(room as usize);
                page.finished_parents.clear();
                let limited = End::Limited(format!("maxRecords ({}) was reached", self.most));
                page.end = Some(limited.and(page.end.take().unwrap_or(End::Complete)));
            }
        }
        Ok(sent)
    }

    fn position(&self) -> StagePosition {
        StagePosition::Capped { rows: self.rows, before: Box::new(self.before.position()) }
    }
}

/// Drops the rows that a [`DeltaFilter`] finds older than the watermark.
struct Changed {
    before: Box<dyn ReadStage>,
    filter: DeltaFilter,
}

impl Changed {
    fn of(
        context: &ReadContext,
        stream: &Stream,
        since: Option<&Watermark>,
        before: Box<dyn ReadStage>,
    ) -> Box<dyn ReadStage> {
        match context.delta_filter(stream, since) {
            Some(filter) => Box::new(Self { before, filter }),
            None => before,
        }
    }
}

#[async_trait]
impl ReadStage for Changed {
    async fn next(&mut self) -> Result<Sent<StreamPage>> {
        let mut sent = self.before.next().await?;
        if let Sent::Answered(page) = &mut sent {
            page.rows.retain(|row| self.filter.takes(&row.value));
        }
        Ok(sent)
    }

    fn position(&self) -> StagePosition {
        self.before.position()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_stored_position_is_read_whole() {
        let lanes = json!({ "nextJob": 3, "open": [[2, { "page": 4 }]], "dropped": "a total was missed" });
        let gathered =
            json!({ "shelf": [["00ab", 2]], "isUnderstood": true, "hasRows": true, "mayHaveShifted": false });
        for stored in [
            json!("start"),
            json!({ "lanes": lanes }),
            json!({ "capped": { "rows": 7, "before": { "lanes": lanes } } }),
            json!({ "gathering": { "gathered": gathered, "before": { "lanes": lanes } } }),
            json!({ "working": { "gathered": gathered, "part": 1, "lanes": lanes } }),
        ] {
            let position: StagePosition = serde_json::from_value(stored.clone()).unwrap();
            assert_eq!(serde_json::to_value(position).unwrap(), stored);
        }
    }
}
