//! Reads a selection page by page: by its key, or else in one statement whose result is spilled.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use inlet_ports::{
    Arguments, End, Extent, Position, ReadPurpose, Reader, Sent, Shortfall, SourceList, SourcePage, Spill, SpillStore,
    Watermark,
};
use inlet_value::path::items;
use inlet_value::{Fault, FaultKind, Result, Row, Value, json};
use serde::{Deserialize, Serialize};

use crate::collector::Collector;
use crate::delta::{self, StampColumn};
use crate::selection::{Listing, SqlSelection};
use crate::statement::Statement;

const FIRST_PAGE_ROWS: u64 = 500;
const MAX_PAGE_ROWS: u64 = 5000;

/// What a page should have, and where it is cut.
const PAGE_BYTES: u64 = 1 << 20;
const MAX_PAGE_BYTES: usize = 4 << 20;

/// A preview reads no more of a result that can't be paged.
const SAMPLE_ROWS: u64 = 10_000;

struct SqlReader {
    selection: Arc<SqlSelection>,
    arguments: Arguments,
    position: SqlPosition,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SqlPosition {
    /// The key of the last row, as a JSON list.
    after: Option<String>,
    page_rows: Option<u64>,
    /// The pages of a result that can't be paged, and the next of them.
    spilled: Option<(Spill, u64)>,
    shortfall: Shortfall,
    is_delta: bool,
    watermark: Option<Watermark>,
    failures: u32,
    restarts: u64,
}

impl SourceList for SqlSelection {
    fn open(self: Arc<Self>, arguments: Arguments, _: Range<u64>, position: Position) -> Result<Box<dyn Reader>> {
        Ok(Box::new(SqlReader { selection: self, arguments, position: position.read()? }))
    }
}

#[async_trait]
impl Reader for SqlReader {
    async fn next(&mut self) -> Result<Sent<SourcePage>> {
        let (scope, mut position) = (&self.selection.shared.scope, self.position.clone());
        match self.page(&mut position).await {
            Ok(page) => {
                self.position = SqlPosition { failures: 0, ..position };
                Ok(Sent::Answered(page))
            }
            Err(fault)
                if fault.kind() == FaultKind::Transient
                    && position.failures < scope.connector.retries
                    && !scope.is_sample =>
            {
                self.position.failures += 1;
                Ok(Sent::Later(Duration::from_secs(1 << (position.failures / 2).min(6))))
            }
            Err(fault) => Err(fault.into_permanent()),
        }
    }

    fn position(&self) -> Position {
        Position::of(&self.position)
    }

    fn is_at_start(&self) -> bool {
        self.position.after.is_none() && self.position.spilled.is_none()
    }

    fn restart(&mut self) -> u64 {
        let restarts = self.position.restarts + u64::from(!self.is_at_start());
        self.position = SqlPosition { restarts, failures: self.position.failures, ..SqlPosition::default() };
        restarts
    }
}

impl SqlReader {
    async fn page(&self, position: &mut SqlPosition) -> Result<SourcePage> {
        let (shared, mut notices) = (&self.selection.shared, Vec::new());
        let (rows, end) = if let Some((spill, next)) = &mut position.spilled {
            let rows = inlet_formats::rows_of_list(&shared.store.get(&spill.name(*next)).await?)?;
            *next += 1;
            (rows, (*next == spill.parts()).then(|| position.shortfall.end()))
        } else {
            let listing = &self.selection.listing(&self.arguments).await?;
            let stamp = StampColumn::of(listing)?;
            let incremental =
                self.selection.incremental.as_ref().filter(|_| self.is_at_start() && !shared.scope.is_sample);
            position.is_delta = delta::is_delta(listing, stamp.as_ref());
            if let Some(incremental) = incremental {
                let (watermark, notice) = delta::next_watermark(listing, stamp.as_ref()).await?;
                position.watermark = Some(watermark);
                notices.extend(notice.into_iter().chain((stamp.is_none() && incremental.field.is_some()).then(|| {
                    "the database can't compare the change stamp with the watermark. Check `incremental.format`, or \
                     select the stamp as a timestamp in a `query`."
                        .to_owned()
                })));
            }
            let mut statement =
                listing.select(&listing.outputs(listing.shape.columns.iter().chain(&listing.shape.key)))?;
            stamp
                .iter()
                .zip(&self.selection.since)
                .for_each(|(stamp, since)| stamp.write_changed(&mut statement, since));
            match listing.shape.key.is_empty() {
                true => self.whole(listing, statement, position).await?,
                false => self.by_key(listing, statement, position).await?,
            }
        };
        Ok(SourcePage {
            is_single: self.selection.purpose == ReadPurpose::Value && self.is_by_key().await?,
            rows,
            notices,
            extent: Extent::delta_if(position.is_delta),
            watermark: position.watermark.clone().filter(|_| end.is_some()),
            end,
            ..SourcePage::default()
        })
    }

    /// Whether the arguments name a table's whole key, so that there is one row at most.
    async fn is_by_key(&self) -> Result<bool> {
        let key = &self.selection.listing(&self.arguments).await?.shape.unique;
        Ok(!key.is_empty() && key.iter().all(|part| self.arguments.iter().any(|(name, _)| name == part)))
    }

    async fn by_key(
        &self,
        listing: &Listing<'_>,
        mut statement: Statement,
        position: &mut SqlPosition,
    ) -> Result<(Vec<Row>, Option<End>)> {
        let after = position.after.as_ref().map(|key| json::parse(key.as_bytes())).transpose();
        let (after, limit) = (after.map_err(|_| SpillStore::damaged())?, position.page_rows.unwrap_or(FIRST_PAGE_ROWS));
        listing.write_page(&mut statement, items(after.as_ref()), limit);
        let page =
            self.selection.shared.list(&statement, Collector::of_rows(&listing.shape.columns, MAX_PAGE_BYTES)).await?;
        let (count, is_last) = (page.sink.count, page.sink.count < limit && !page.is_cut);
        let key =
            Value::List(listing.shape.key.iter().zip(page.last_extra).map(|(part, cell)| part.typed(cell)).collect());
        if !is_last
            && (items(Some(&key)).iter().any(Value::is_null)
                || key.refuse_malformed().is_err()
                || after.as_ref() == Some(&key))
        {
            return Err(Fault::permanent(format!("the table can't be paged past the key {}", key.excerpt()))
                .remedy("Read it with `query` in place of `table`."));
        }
        position.after = Some(key.to_string());
        position.page_rows = Some((count * PAGE_BYTES / page.bytes.max(1) as u64).clamp(1, MAX_PAGE_ROWS));
        Ok((page.sink.rows, is_last.then_some(End::Complete)))
    }

    async fn whole(
        &self,
        listing: &Listing<'_>,
        mut statement: Statement,
        position: &mut SqlPosition,
    ) -> Result<(Vec<Row>, Option<End>)> {
        let shared = &self.selection.shared;
        let sample = shared.scope.is_sample.then_some(SAMPLE_ROWS);
        sample.iter().for_each(|limit| _ = statement.sql(&format!(" LIMIT {limit}")));
        let room = if sample.is_some() { MAX_PAGE_BYTES } else { usize::MAX };
        let mut result = shared.list(&statement, Collector::of_rows(&listing.shape.columns, room)).await?;
        if result.is_cut || sample == Some(result.sink.count) {
            return Ok((result.sink.rows, Some(End::Limited("a preview reads only the first rows".to_owned()))));
        }
        position.shortfall.note(listing.end_by_caps(result.sink.count).await?);
        let Some(overflow) = result.sink.take_overflow() else {
            return Ok((result.sink.rows, Some(position.shortfall.end())));
        };
        position.spilled = Some((shared.store.put_all(overflow.into_pages()?).await?, 0));
        Ok((result.sink.rows, None))
    }
}
