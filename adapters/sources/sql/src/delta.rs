//! Selects the rows that have changed, and finds a watermark that no open transaction can commit behind.
//!
//! A transaction stamps its rows before it commits, perhaps hours before. So the newest stamp is looked up first, and
//! then the transactions that are open. Every row with an older stamp that the read won't see belongs to one of those.

use std::time::Duration;

use inlet_plan::{DELTA_SINCE, DatabaseKind, Incremental, WatermarkKind};
use inlet_ports::Watermark;
use inlet_value::time::StampFormat;
use inlet_value::{Instant, Result, Value, scalar};

use crate::column::{ColumnKind, SourceColumn};
use crate::selection::{Listing, SqlSelection};
use crate::statement::{Statement, quoted};

/// How often, and how far apart, transactions of unknown age are looked at again. MySQL renews its list of them only
/// if that hasn't been read for 100 ms.
const LOOKS: u32 = 7;
const BETWEEN_LOOKS: Duration = Duration::from_millis(150);

/// The column that has the change stamp.
pub struct StampColumn<'a> {
    incremental: &'a Incremental,
    column: &'a SourceColumn,
    /// What is compared with a bound.
    comparable: String,
    is_julian: bool,
}

pub fn fits(incremental: &Incremental, watermark: &Watermark) -> bool {
    matches!(
        (&incremental.kind, watermark),
        (WatermarkKind::Instant, Watermark::Instant(_)) | (WatermarkKind::Number, Watermark::Number(_))
    )
}

/// The watermark before any row.
fn earliest(incremental: Option<&Incremental>) -> Watermark {
    match incremental.map(|incremental| &incremental.kind) {
        Some(WatermarkKind::Number) => Watermark::Number(0),
        _ => Watermark::Instant(Instant::UNIX_EPOCH),
    }
}

/// The value of `{deltaSince}`.
pub fn written_bound(selection: &SqlSelection) -> Value {
    let incremental = selection.incremental.as_ref();
    match (selection.since.clone().unwrap_or_else(|| earliest(incremental)), incremental) {
        (Watermark::Number(number), _) => number.into(),
        (Watermark::Instant(since), Some(it)) => {
            it.bound_format.write_bound(since, it.timezone, selection.kind() != DatabaseKind::Postgres)
        }
        _ => Value::Date(Instant::UNIX_EPOCH.date_naive()),
    }
}

impl<'a> StampColumn<'a> {
    /// `None` if the stream has no stamp, or one that the database can't compare, such as text in a pattern.
    pub fn of(listing: &'a Listing<'a>) -> Result<Option<Self>> {
        let Some(incremental) = &listing.selection.incremental else { return Ok(None) };
        let Some(name) = incremental.field.as_ref().and_then(|field| field.property_name()) else { return Ok(None) };
        let column = listing.column(name)?;
        let is_counted = incremental.kind == WatermarkKind::Number
            || matches!(incremental.format, StampFormat::EpochSeconds | StampFormat::EpochMillis);
        let is_julian = listing.selection.kind() == DatabaseKind::Sqlite && !is_counted;
        let can_compare = match column.kind {
            _ if is_julian => matches!(incremental.format, StampFormat::Iso),
            ColumnKind::Integer | ColumnKind::Decimal | ColumnKind::Float | ColumnKind::Any => is_counted,
            ColumnKind::Date | ColumnKind::LocalTime | ColumnKind::Instant => !is_counted,
            _ => false,
        };
        let name = listing.reference(column);
        let comparable = match column.kind {
            // `julianday` would take a number, such as a stamp in seconds, for a Julian day.
            _ if is_julian => format!("julianday(iif(typeof({name}) = 'text', {name}, NULL))"),
            ColumnKind::Any => format!("({name} + 0)"),
            _ => name,
        };
        Ok(can_compare.then_some(Self { incremental, column, comparable, is_julian }))
    }

    /// A row without a stamp may have changed.
    pub fn write_changed(&self, statement: &mut Statement, since: &Watermark) {
        statement.sql(&format!(" AND ({} IS NULL OR ", self.comparable));
        self.write_comparison(statement, ">=", since).sql(")");
    }

    fn write_comparison<'s>(
        &self,
        statement: &'s mut Statement,
        operator: &str,
        bound: &Watermark,
    ) -> &'s mut Statement {
        let Incremental { format, timezone, .. } = self.incremental;
        statement.sql(&format!("{} {operator} ", self.comparable));
        let Watermark::Instant(instant) = *bound else {
            return statement.bind(&if let Watermark::Number(number) = bound { (*number).into() } else { Value::Null });
        };
        let local = || StampFormat::Iso.write_bound(instant, *timezone, true).to_text().into_owned();
        match self.column.kind {
            // Its text may be a date, and may or may not name a zone.
            _ if self.is_julian && operator == ">=" => {
                let (local, utc) = (local().into(), Value::Instant(instant));
                let name = quoted(DatabaseKind::Sqlite, [&*self.column.name]);
                statement.sql(&format!("min(julianday(iif(length({name}) > 10, ")).bind(&local);
                statement.sql(", date(").bind(&local).sql("))), julianday(").bind(&utc).sql("))")
            }
            _ if self.is_julian => statement.sql("julianday(").bind(&local().into()).sql(")"),
            ColumnKind::Date => statement.bind(&Value::Date(instant.with_timezone(timezone).date_naive())),
            ColumnKind::LocalTime => statement.bind(&local().into()),
            ColumnKind::Instant => statement.bind_for(self.column, &Value::Instant(instant)),
            _ => statement.bind(&format.write_bound(instant, *timezone, false)),
        }
    }

    /// Selects from the rows whose stamps lie between the last watermark and `until`.
    fn select(&self, listing: &Listing<'_>, outputs: &str, until: Option<&Watermark>) -> Result<Statement> {
        let mut statement = listing.select(outputs)?;
        statement.sql(&format!(" AND {} IS NOT NULL", self.comparable));
        for (operator, bound) in [(">=", listing.selection.since.as_ref()), ("<=", until)] {
            bound.into_iter().for_each(|bound| _ = self.write_comparison(statement.sql(" AND "), operator, bound));
        }
        Ok(statement)
    }

    /// The newest stamp that isn't past the run's start.
    async fn newest(&self, listing: &Listing<'_>) -> Result<Option<Watermark>> {
        let (shared, Incremental { kind, format, timezone, .. }) = (&listing.selection.shared, self.incremental);
        let now = (*kind == WatermarkKind::Instant).then_some(Watermark::Instant(shared.scope.now));
        let mut statement = self.select(listing, &listing.outputs([self.column]), now.as_ref())?;
        let rows = shared.database.ask(statement.sql(&format!(" ORDER BY {} DESC LIMIT 1", self.comparable))).await?;
        Ok(rows.first().and_then(|row| match kind {
            WatermarkKind::Number => scalar::integer(&row[0]).ok().map(Watermark::Number),
            _ => format.read(&row[0], *timezone).ok().map(|stamp| Watermark::Instant(stamp.min(shared.scope.now))),
        }))
    }

    /// Whether the stamps are the same with and without the changes of open transactions.
    async fn is_committed(&self, listing: &Listing<'_>, until: &Watermark) -> Result<bool> {
        // A bound is written in whole seconds.
        let until = until.instant().map_or(until.clone(), |it| Watermark::Instant(it + Duration::from_secs(1)));
        let statement = self.select(listing, &format!("count(*), sum(crc32({}))", self.comparable), Some(&until))?;
        let database = &listing.selection.shared.database;
        Ok(database.ask(&Statement { is_dirty: true, ..statement.clone() }).await? == database.ask(&statement).await?)
    }
}

/// Whether the list leaves out rows because of the watermark.
pub fn is_delta(listing: &Listing<'_>, stamp: Option<&StampColumn<'_>>) -> bool {
    let SqlSelection { since, query, .. } = listing.selection;
    since.is_some() && (stamp.is_some() || query.delta_filter.is_some() || query.mentions(DELTA_SINCE))
}

/// Where the next delta may begin, and a notice if that is where this one did. To be called before any row is read.
pub async fn next_watermark(
    listing: &Listing<'_>,
    stamp: Option<&StampColumn<'_>>,
) -> Result<(Watermark, Option<String>)> {
    let SqlSelection { shared, incremental, since, .. } = listing.selection;
    let old = match (since, incremental) {
        (Some(Watermark::Instant(since)), Some(incremental)) => Watermark::Instant(*since + incremental.lookback),
        (since, incremental) => since.clone().unwrap_or_else(|| earliest(incremental.as_ref())),
    };
    let newest = match stamp {
        Some(stamp) => stamp.newest(listing).await?,
        None => Some(Watermark::Instant(shared.scope.now)).filter(|_| old.instant().is_some()),
    };
    let Some(newest) = newest.filter(|newest| Watermark::older(Some(newest), Some(&old)).as_ref() != Some(newest))
    else {
        return Ok((old, None));
    };
    let (mut awaited, mut oldest) = (None::<Vec<String>>, Duration::ZERO);
    for look in 0..LOOKS {
        if look > 0 {
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        let is_settled = match (shared.database.open_transactions().await?, stamp) {
            (Some(mut open), _) => {
                open.retain(|it| awaited.as_ref().is_none_or(|awaited| awaited.contains(&it.id)));
                // An age says nothing about a sequence number.
                for dated in open.extract_if(.., |it| it.age.is_some() && newest.instant().is_some()) {
                    oldest = oldest.max(dated.age.unwrap_or_default());
                }
                awaited.insert(open.into_iter().map(|it| it.id).collect()).is_empty()
            }
            (None, Some(stamp)) => stamp.is_committed(listing, &newest).await?,
            (None, None) => break,
        };
        if is_settled {
            // The age is taken from the newest stamp and not from the clock, so the column's zone can't matter.
            let before_oldest = newest.instant().zip(old.instant()).map(|(newest, old)| old.max(newest - oldest));
            return Ok((before_oldest.map_or(newest, Watermark::Instant), None));
        }
    }
    let right = if listing.selection.kind() == DatabaseKind::Postgres { "pg_read_all_stats" } else { "PROCESS" };
    let advice = format!(" If that lasts, grant the user `{right}`, which shows how old a transaction is.");
    let notice = "an open transaction may still commit older rows, so the watermark stays.".to_owned();
    Ok((old, Some(if newest.instant().is_some() { notice + &advice } else { notice })))
}
