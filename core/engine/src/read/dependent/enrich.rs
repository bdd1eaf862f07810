//! `enrich`: makes a call per row, and adds the answer to the row.

use std::sync::Arc;

use async_trait::async_trait;
use inlet_plan::{Enrich, Format, Stream};
use inlet_ports::{Arguments, End, ReadPurpose, RowKind, Sent};
use inlet_value::{Fault, Instant, Result, Row, Value};

use super::paths::CheckedPaths;
use super::{arguments_for, has_all, listed_texts, with_property};
use crate::read::StreamPage;
use crate::read::cursor::{Cursor, PreparedList};
use crate::read::fan_out::Branches;
use crate::read::stream::ReadContext;

/// The limit for all pages of one call together, since they become part of a single row.
const MAX_BYTES: usize = 8 << 20;

/// A call that needs more requests than the source allows between two long pauses would start over for ever.
const MAX_RESTARTS: u64 = 5;

pub struct EnrichWork {
    stream: String,
    enrich: Enrich,
    list: PreparedList,
    now: Instant,
}

impl EnrichWork {
    pub async fn new(context: &Arc<ReadContext>, stream: &Stream, enrich: &Enrich) -> Result<Self> {
        let list = context.prepare_call(stream, &enrich.call, ReadPurpose::Value).await?;
        Ok(Self { stream: stream.key.clone(), enrich: enrich.clone(), list, now: context.now })
    }

    pub(super) fn paths(&self) -> CheckedPaths {
        let mut paths = CheckedPaths::default();
        paths.add(self.enrich.call.args.iter().map(|(_, expr)| expr), "`enrich.args`", &self.stream);
        paths
    }

    pub(super) fn has_inputs(&self, row: &Value) -> bool {
        has_all(&self.enrich.call.args, row, self.now)
    }

    pub(super) fn missing_inputs(&self) -> Fault {
        let needed = listed_texts(self.enrich.call.args.iter().map(|(_, expr)| expr));
        Fault::permanent(format!("no row has {needed}"))
            .remedy(format!("Check the `args` of `{}` under `enrich`.", self.enrich.name))
    }

    /// Reads every page, since a position can't hold half an answer.
    async fn call(&self, arguments: &Arguments, cursor: &mut Cursor) -> Result<Sent<StreamPage>> {
        let (mut whole, mut bytes) = (StreamPage::default(), 0);
        while whole.end.is_none() {
            let mut listed = match self.list.page(arguments, cursor).await? {
                Sent::Answered(listed) => listed,
                later @ Sent::Later(_) if cursor.restart() <= MAX_RESTARTS => return Ok(later),
                Sent::Later(_) => return Err(self.too_much("pages than the source allows at a time")),
            };
            bytes += listed.rows.iter().map(|row| row.json.len()).sum::<usize>();
            if bytes > MAX_BYTES {
                return Err(self.too_much(&format!("than the limit of {} MB", MAX_BYTES >> 20)));
            }
            (whole.end, whole.is_single) = (listed.end.take(), listed.is_single);
            whole.append(listed);
        }
        Ok(Sent::Answered(whole))
    }

    fn too_much(&self, measure: &str) -> Fault {
        Fault::permanent(format!("for one row, `{}` under `enrich` has more {measure}", self.enrich.name))
            .remedy("Read it as a stream of its own, with `each`.")
    }
}

#[async_trait]
impl Branches for (Arc<EnrichWork>, Vec<Value>) {
    fn count(&self) -> u64 {
        self.1.len() as u64
    }

    async fn step(&self, branch: u64, cursor: &mut Cursor) -> Result<Sent<StreamPage>> {
        let (work, row) = (&self.0, self.1[branch as usize].clone());
        if RowKind::of(&row) == RowKind::Removed {
            return Ok(Sent::Answered(StreamPage { rows: vec![Row::of(row)], ..StreamPage::ended(End::Complete) }));
        }
        let Enrich { name, call } = &work.enrich;
        let mut listed = match arguments_for(&call.args, &work.list, &row, work.now)? {
            None => StreamPage { is_single: true, ..StreamPage::ended(End::Complete) },
            Some(arguments) => match work.call(&arguments, cursor).await? {
                Sent::Answered(listed) => listed,
                later => return Ok(later),
            },
        };
        let mut values: Vec<_> =
            listed.rows.drain(..).map(|row| row.value).filter(|it| RowKind::of(it) == RowKind::Entity).collect();
        let is_single = listed.is_single || (call.action.format == Format::Xml && values.len() == 1);
        let answer = if is_single { values.pop().unwrap_or_default() } else { Value::List(values) };
        match listed.end {
            Some(End::Complete) => listed.rows.push(Row::of(with_property(row, name, answer))),
            _ if listed.ends_read => {}
            // The property is absent, not null, which tells a mapping that its value is unknown.
            _ => listed.rows.push(Row::of(row)),
        }
        // Shifted pages of a list within a row can't make the read miss the row itself.
        Ok(Sent::Answered(StreamPage { may_have_shifted: false, ..listed }))
    }
}
