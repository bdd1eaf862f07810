//! The port's list and reader: one stream's share of the program's output.

use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_plan::Action;
use inlet_ports::{Arguments, End, Extent, Position, Reader, Sent, SourceList, SourcePage, SpillStore, Watermark};
use inlet_value::{Result, Value};
use serde::{Deserialize, Serialize};

use crate::job::ProgramJob;
use crate::spool::{ProgramOutput, StreamOutput};
use crate::{ProgramShared, Wanted};

/// The name in `overrule` for lines that are no messages.
const BAD_LINE: &str = "badLine";

pub struct ProgramList {
    pub shared: Arc<ProgramShared>,
    pub action: Arc<Action>,
    pub stream: String,
    pub wanted: Wanted,
}

struct ProgramReader {
    list: Arc<ProgramList>,
    position: ProgramPosition,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ProgramPosition {
    /// Set once the program has ended, so that the rest comes from the same run of it.
    output: Option<(StreamOutput, End)>,
    part: u64,
    restarts: u64,
}

impl SourceList for ProgramList {
    fn can_ask_for(&self, arguments: &[(String, Value)]) -> bool {
        arguments.is_empty()
    }

    fn open(self: Arc<Self>, _: Arguments, _: Range<u64>, position: Position) -> Result<Box<dyn Reader>> {
        Ok(Box::new(ProgramReader { list: self, position: position.read()? }))
    }
}

impl ProgramList {
    async fn output(&self) -> Result<Sent<(StreamOutput, End)>> {
        let ProgramOutput { mut streams, bad_line, is_cut } = match self.shared.scope.is_sample {
            true => self.shared.spool(&self.wanted).await?,
            false => match ProgramJob::new(&self.shared, &self.wanted).output().await? {
                Sent::Answered(output) => output,
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            },
        };
        let own = streams.remove(&self.stream).ok_or_else(SpillStore::damaged)?;
        let end = match bad_line.filter(|_| !self.action.overrule.covers(BAD_LINE)) {
            Some((number, text)) => End::Incomplete(format!(
                "line {number} of the program's output is no message: {text} (if that is no loss, add `overrule: [{BAD_LINE}]` to the connector)"
            )),
            None if own.is_unfinished => {
                End::Incomplete("the program has ended without finishing the stream".to_owned())
            }
            None if is_cut => End::Limited("a preview reads only the program's first rows".to_owned()),
            None => End::Complete,
        };
        Ok(Sent::Answered((own, end)))
    }
}

#[async_trait]
impl Reader for ProgramReader {
    async fn next(&mut self) -> Result<Sent<SourcePage>> {
        let ProgramPosition { output, part, .. } = &mut self.position;
        let (own, end) = match output {
            Some(output) => output,
            None => match self.list.output().await? {
                Sent::Answered(found) => output.insert(found),
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            },
        };
        let mut json = own.sample.take();
        if *part < own.spill.parts() {
            json = Some(self.list.shared.store.get(&own.spill.name(*part)).await?);
            *part += 1;
        }
        let rows = json.as_ref().map(inlet_formats::rows_of_list).transpose()?.unwrap_or_default();
        let is_last = *part >= own.spill.parts();
        Ok(Sent::Answered(SourcePage {
            rows,
            end: is_last.then(|| end.clone()),
            extent: Extent::delta_if(own.is_delta),
            watermark: own.token.clone().filter(|_| is_last).map(Watermark::Token),
            ..SourcePage::default()
        }))
    }

    fn position(&self) -> Position {
        Position::of(&self.position)
    }

    fn is_at_start(&self) -> bool {
        self.position.part == 0
    }

    fn restart(&mut self) -> u64 {
        self.position.restarts += u64::from(std::mem::take(&mut self.position.part) > 0);
        self.position.restarts
    }
}
