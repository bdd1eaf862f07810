//! How a delta read tells the source its bound.

use super::template::{Arguments, Filling};
use crate::plan::{Incremental, Stream, Template};
use crate::value::{Instant, Value};

pub const DELTA_SINCE: &str = "deltaSince";

impl Stream {
    /// Whether a delta read tells the source its bound. If not, the engine filters.
    pub fn sends_watermark(&self) -> bool {
        let Some(incremental) = &self.incremental else { return false };
        incremental.arg.is_some() || self.action.mentions(DELTA_SINCE)
    }
}

pub fn arguments(stream: &Stream, since: Option<Instant>) -> Arguments {
    let mut arguments = Arguments::default();
    let is_zoneless = stream.action.texts().any(|text| text.contains("datetime'{deltaSince}"));
    let bound =
        stream.incremental.as_ref().zip(since).map(|(incremental, since)| bound(incremental, since, is_zoneless));
    arguments.set(DELTA_SINCE, bound.clone().map_or(Filling::LeftOut, Filling::Own));
    let Some(incremental @ Incremental { arg: Some(arg), .. }) = &stream.incremental else { return arguments };

    let is_condition = incremental.template.as_ref().is_some_and(|template| template.contains(' '));
    let configured = stream.action.params.iter().find(|(name, _)| name == arg && is_condition);
    let filling = match (bound, configured) {
        (None, _) => Filling::LeftOut,
        (Some(bound), Some((_, Template::Value(Value::Text(condition))))) if !condition.contains('{') => {
            Filling::Own(format!("({condition}) and ({})", bound.to_text()).into())
        }
        (Some(bound), _) => Filling::Own(bound),
    };
    arguments.set(arg, filling);
    arguments
}

fn bound(incremental: &Incremental, since: Instant, is_zoneless: bool) -> Value {
    let write = |is_zoneless| incremental.format.write_bound(since, incremental.timezone, is_zoneless);
    let Some(template) = &incremental.template else { return write(is_zoneless) };
    let zoneless = format!("datetime'{}", write(true).to_text());
    template.replace("datetime'{since}", &zoneless).replace("{since}", &write(false).to_text()).into()
}
