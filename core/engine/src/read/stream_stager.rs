//! Stages one stream's read, together with the reads of the lists that are nested in its rows.

use std::collections::BTreeMap;

use inlet_plan::Plan;
use inlet_ports::{End, Ports, Span};
use inlet_value::{Redactor, Result, Value};

use super::stager::Stager;
use crate::read::nested::Nested;
use crate::run::{ReadProgress, ReadSpec, Run};
use crate::storage::staging::SealedChunks;

pub struct StreamStager<'a> {
    pub spec: &'a ReadSpec,
    pub stager: Stager,
    pub progress: ReadProgress,
    nested: Vec<(Nested, Self)>,
}

impl<'a> StreamStager<'a> {
    pub async fn open(
        plan: &Plan,
        run: &'a Run,
        spec: &'a ReadSpec,
        saved: &BTreeMap<String, ReadProgress>,
        ports: &Ports,
    ) -> Result<Self> {
        let mut stager = Stager::new(&*ports.sources, plan, spec, run.started_at)?;
        for mapping in run.mappings.iter().filter(|mapping| spec.since.is_some() && mapping.before.open.keyless > 0) {
            stager.watch_keyless_items(plan, &*ports.ledger, &mapping.key).await?;
        }
        let mut progress = saved.get(&spec.stream).unwrap_or(&spec.progress).clone();
        progress.has_rejected |=
            run.mappings.iter().any(|mapping| spec.mappings.contains(&mapping.key) && mapping.before.open.rejected > 0);
        let mut nested = Vec::new();
        for inner in run.reads.iter().filter(|read| read.within.as_ref() == Some(&spec.stream)) {
            let inner = Box::pin(Self::open(plan, run, inner, saved, ports)).await?;
            let lists = inner
                .stager
                .stream
                .plain_unnest()
                .map(|unnest| Nested::new(&*ports.sources, unnest, spec.since.as_ref(), run.started_at));
            nested.extend(lists.map(|lists| (lists, inner)));
        }
        Ok(Self { spec, stager, progress, nested })
    }

    pub fn has_nested(&self) -> bool {
        !self.nested.is_empty()
    }

    /// Stages the lists within one of this stream's rows.
    pub fn add_nested(&mut self, parent: &Value, redactor: &Redactor) {
        for (lists, inner) in &mut self.nested {
            let (rows, is_whole) = lists.rows(parent, inner.progress.nesting.get_or_insert_default());
            for row in &rows {
                inner.stager.add_row(row, Some(parent), redactor, &mut inner.progress);
                inner.add_nested(&row.value, redactor);
            }
            if is_whole {
                inner.stager.add_finished_parent(parent, inner.progress.pass);
            }
        }
    }

    pub fn begin_second_pass(&mut self) {
        self.progress.begin_next_pass();
        self.nested.iter_mut().for_each(|(_, inner)| inner.begin_second_pass());
    }

    pub fn end(&mut self, end: End) {
        for (lists, inner) in &mut self.nested {
            // The nested stream takes its parents' watermark. Otherwise a list that few parents have would hold the
            // shared read back at the last of those parents.
            if inner.stager.stream.follows_parents() {
                inner.progress.newest = self.progress.newest;
                inner.progress.summary.watermark.clone_from(&self.progress.summary.watermark);
            }
            inner.progress.may_have_shifted = self.progress.may_have_shifted;
            inner.progress.summary.span = self.progress.summary.span.and_then(Span::of_children);
            inner.progress.cap = inner.progress.cap.or(self.progress.cap);
            inner.end(lists.end(&end, &inner.progress.nesting.clone().unwrap_or_default()));
        }
        // Two reads confirm each other only if both were complete.
        self.progress.end = Some(self.progress.end.take().filter(|earlier| *earlier != End::Complete).unwrap_or(end));
    }

    /// This stager and all that are nested in it.
    pub fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.nested.iter().flat_map(|(_, inner)| inner.all())).collect()
    }

    /// The progress of all those stagers, by stream.
    pub fn all_progress(&self) -> BTreeMap<String, ReadProgress> {
        self.all()
            .into_iter()
            .map(|stream_stager| (stream_stager.spec.stream.clone(), stream_stager.progress.clone()))
            .collect()
    }

    pub fn size(&self) -> usize {
        self.stager.chunks.size() + self.nested.iter().map(|(_, inner)| inner.size()).sum::<usize>()
    }

    pub fn seal(&mut self) -> SealedChunks {
        let mut sealed = self.stager.chunks.seal();
        self.nested.iter_mut().for_each(|(_, inner)| sealed.append(inner.seal()));
        sealed
    }
}
