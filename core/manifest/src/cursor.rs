//! `DatetimeBasedCursor`: the stretches of time that a stream is read in.

use chrono::{DateTime, FixedOffset};
use chrono_tz::Tz;
use inlet_value::time::{StampFormat, Strftime};
use inlet_value::{Fault, Instant, Object, Result, Value};

use crate::component::Component;
use crate::request::{Injections, RequestOption};
use crate::stream::{MUCH_LATER, fixed_text};
use crate::template::JinjaTemplate;
use crate::time::{IsoDuration, read_iso};
use crate::{Compiled, Context, Partition};

const MAX_WINDOWS: usize = 100_000;

type Time = DateTime<FixedOffset>;

pub struct DatetimeCursor {
    /// The property with each record's stamp.
    pub field: String,
    pub stamp_format: StampFormat,
    format: Strftime,
    start: Bound,
    end: Option<Bound>,
    step: Option<JinjaTemplate>,
    granularity: Option<JinjaTemplate>,
    lookback: Option<JinjaTemplate>,
    /// For the start and the end: the name in the slice, and the place in the request.
    edges: [(String, Option<RequestOption>); 2],
    /// The source lists the newest records first, and can't be told where to stop.
    pub is_data_feed: bool,
    is_client_side: bool,
    /// Whether its start has any effect on the records that are read.
    pub(crate) is_applied: bool,
}

/// `MinMaxDatetime`.
struct Bound {
    time: JinjaTemplate,
    format: Strftime,
    earliest: Option<JinjaTemplate>,
    latest: Option<JinjaTemplate>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CursorWindow {
    pub start: Time,
    pub end: Time,
}

pub struct CursorWindows {
    pub all: Vec<CursorWindow>,
    /// The start date, and the end date unless that is the present.
    pub from: Instant,
    pub until: Option<Instant>,
}

impl Bound {
    fn compile(cursor: &Component<'_>, key: &str, format: &Strftime) -> Compiled<Option<Self>> {
        if !matches!(cursor.data(key)?, Some(Value::Object(_))) {
            return Ok(cursor.template(key)?.map(|time| Self {
                time,
                format: format.clone(),
                earliest: None,
                latest: None,
            }));
        }
        let own = cursor.needed_child(key, "MinMaxDatetime")?;
        Ok(Some(Self {
            time: own.needed("datetime", Component::template)?,
            format: own.text("datetime_format")?.map_or_else(|| format.clone(), |text| Strftime::new(&text)),
            earliest: own.template("min_datetime")?,
            latest: own.template("max_datetime")?,
        }))
    }

    /// `None` if the config leaves it open.
    fn at(&self, context: &Context) -> Result<Option<Time>> {
        let read = |template: Option<&JinjaTemplate>| {
            let text = template.map(|template| template.text(context)).transpose()?.unwrap_or_default();
            let unfit = || {
                Fault::permanent(format!("the manifest's cursor can't read `{text}` as a time"))
                    .remedy("Check the dates under `config`.")
            };
            let text = Some(text.trim()).filter(|text| !text.is_empty());
            text.map(|text| self.format.read(text).or_else(|| read_iso(text)).ok_or_else(unfit)).transpose()
        };
        let time = read(Some(&self.time))?.max(read(self.earliest.as_ref())?);
        Ok(time.into_iter().chain(read(self.latest.as_ref())?).min())
    }
}

impl DatetimeCursor {
    /// `templates` are those of the stream's request and filter.
    pub(crate) fn compile(own: &Component<'_>, templates: &[&JinjaTemplate]) -> Compiled<Self> {
        own.expect("DatetimeBasedCursor", &["clamping"])?;
        let format = Strftime::new(&own.needed("datetime_format", Component::text)?);
        let formats = own.list("cursor_datetime_formats")?.into_iter().map(|text| Strftime::new(&text.to_text()));
        let edge = |edge: &str| {
            let name = own.template(&format!("partition_field_{edge}"))?;
            let name = name.map_or_else(|| Ok(format!("{edge}_time")), |name| fixed_text(Some(&name)))?;
            Ok((name, RequestOption::compile(own, &format!("{edge}_time_option"))?))
        };
        let edges = [edge("start")?, edge("end")?];
        let (is_data_feed, is_client_side) = (own.flag("is_data_feed")?, own.flag("is_client_side_incremental")?);
        let is_sent = |(name, option): &(String, Option<_>)| {
            option.is_some() || templates.iter().any(|it| it.source().contains("stream_") && it.source().contains(name))
        };
        Ok(Self {
            field: fixed_text(own.template("cursor_field")?.as_ref())?,
            stamp_format: StampFormat::Strftime(formats.chain([format.clone()]).collect()),
            start: own.needed("start_datetime", |own, key| Bound::compile(own, key, &format))?,
            end: Bound::compile(own, "end_datetime", &format)?,
            step: own.template("step")?,
            granularity: own.template("cursor_granularity")?,
            lookback: own.template("lookback_window")?,
            is_applied: is_data_feed || is_client_side || edges.iter().any(is_sent),
            format,
            edges,
            is_data_feed,
            is_client_side,
        })
    }

    fn start(&self, context: &Context) -> Result<Time> {
        self.start.at(context)?.ok_or_else(|| {
            Fault::permanent("the manifest's cursor has no start date").remedy("Give the start date under `config`.")
        })
    }

    fn end(&self, context: &Context) -> Result<Time> {
        let own = self.end.as_ref().map(|end| end.at(context)).transpose()?.flatten();
        Ok(own.unwrap_or(context.now.fixed_offset()))
    }

    pub fn starts_by_clock(&self, context: &Context) -> bool {
        self.start(context).ok() != self.start(&context.at(context.now + MUCH_LATER)).ok()
    }

    /// From the start date, or from `since` if that is later.
    pub fn windows(&self, context: &Context, since: Option<Instant>) -> Result<CursorWindows> {
        let duration = |template: &Option<JinjaTemplate>| {
            let text = template.as_ref().map(|it| it.text(context)).transpose()?.filter(|text| !text.is_empty());
            let unfit = |text| Fault::permanent(format!("`{text}` is no ISO 8601 duration")).remedy("Check `config`.");
            text.map(|text| IsoDuration::parse(&text).ok_or_else(|| unfit(text))).transpose()
        };
        let (from, end) = (self.start(context)?, self.end(context)?);
        let (step, granularity) = (duration(&self.step)?, duration(&self.granularity)?.unwrap_or_default());
        let lookback = duration(&self.lookback)?.unwrap_or_default().times(-1);
        let mut start = since.and_then(|since| lookback.after(since.fixed_offset())).map_or(from, |it| it.max(from));
        let mut all = Vec::new();
        // A source without an end date of its own may have records of today, although today's date is the end.
        while start < end || start == end && all.is_empty() || !self.is_applied && all.is_empty() {
            let next = step.and_then(|step| step.after(start)).filter(|next| *next > start && *next < end);
            let last = next.and_then(|next| granularity.times(-1).after(next));
            all.push(CursorWindow { start, end: last.unwrap_or(end) });
            start = next.unwrap_or(end);
            if all.len() > MAX_WINDOWS {
                return Err(Fault::permanent(format!("the stream has more than the limit of {MAX_WINDOWS} windows"))
                    .remedy("Give a later start date under `config`."));
            }
        }
        let until = Some(end.to_utc()).filter(|_| self.end(&context.at(context.now + MUCH_LATER)).ok() == Some(end));
        Ok(CursorWindows { all, from: from.to_utc(), until })
    }

    /// The window from the end of `last` to the present, if the source can tell the two apart.
    pub fn window_since(&self, last: &CursorWindow, context: &Context) -> Result<Option<CursorWindow>> {
        let end = self.end(context)?;
        let is_later = end > last.end && self.format.write(end) != self.format.write(last.end);
        Ok(is_later.then_some(CursorWindow { start: last.end, end }))
    }

    pub(crate) fn describe(&self, window: &CursorWindow, slice: &mut Object) -> Result<()> {
        for ((name, _), time) in self.edges.iter().zip([window.start, window.end]) {
            let unknown = || Fault::permanent("the manifest's `datetime_format` has an unknown field");
            slice.insert(name, self.format.write(time).ok_or_else(unknown)?.into());
        }
        Ok(())
    }

    pub(crate) fn inject(&self, context: &Context, slice: &Partition, injections: &mut Injections) -> Result<()> {
        self.edges.iter().try_for_each(|(name, option)| {
            injections.add(option.as_ref(), context, slice.values.get(name).cloned().unwrap_or_default())
        })
    }

    /// False for a record without a stamp.
    pub fn is_before(&self, record: &Value, window: &CursorWindow) -> bool {
        let stamp = record.get(&self.field).and_then(|stamp| self.stamp_format.read(stamp, Tz::UTC).ok());
        stamp.is_some_and(|stamp| stamp < window.start)
    }

    /// Whether the records before a window's start are dropped here, since the source sends them.
    pub fn filters(&self) -> bool {
        self.is_client_side || self.is_data_feed
    }
}
