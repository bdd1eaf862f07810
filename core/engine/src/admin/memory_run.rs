//! A dry run of the real jobs within one call, which stores nothing anywhere.

use std::sync::Arc;

use inlet_plan::{Mapping, Plan};
use inlet_ports::{RunId, Target, WorkerId};
use inlet_value::{KeyRange, Result};

use crate::Engine;
use crate::run::{MappingState, NextJob, Run, RunOptions, RunRequest, SchedulingInput, Trigger};
use crate::steps::preflight::used_entities;
use crate::steps::write::store_output;
use crate::storage::journal::Journal;
use crate::storage::memory::MemoryStorage;
use crate::storage::staging::{ChunkRef, Slices};
use crate::write::dry_run::DryRun;

pub const FOLDER: &str = "preview";

pub struct MemoryRun<'a> {
    engine: &'a Engine,
    plan: &'a Arc<Plan>,
    pub run: Run,
    /// The ledger and the target as the run leaves them.
    pub dry_run: Arc<DryRun>,
    /// Where its chunks are to be stored, in [`FOLDER`].
    pub scratch: Arc<MemoryStorage>,
}

impl<'a> MemoryRun<'a> {
    pub fn new(engine: &'a Engine, plan: &'a Arc<Plan>, mapping: &Mapping, options: RunOptions) -> Result<Self> {
        let (scratch, now) = (Arc::new(MemoryStorage::default()), engine.now());
        let (ledger, target) = (engine.ports.ledger.clone(), engine.ports.targets.open(plan)?);
        let dry_run = Arc::new(DryRun { ledger, target, scratch: scratch.clone(), name: FOLDER.to_owned() });
        let (id, importer) = (RunId::after(None, now), mapping.importer.clone());
        let request = RunRequest { id, importer, options, trigger: Trigger::Manual, not_before: now, resumes: None };
        let run = Run::new(request, &mapping.connector.key, now, WorkerId(FOLDER.to_owned()));
        Ok(Self { engine, plan, run, dry_run, scratch })
    }

    /// Runs each job as a single range and without read findings, since a sample shows nothing about what the source
    /// lacks.
    pub async fn write(&mut self, mappings: &[&Mapping], chunks: Vec<ChunkRef>) -> Result<()> {
        let Self { engine, plan, run, dry_run, scratch } = self;
        let scratch = &**scratch;
        for (key, entity) in used_entities(plan, mappings) {
            Arc::make_mut(&mut run.preflight).note_table(key, &dry_run.probe(entity).await?);
        }
        run.job_queue.lay_out(mappings);
        let state = MappingState::default();
        let mut outputs = vec![chunks];
        loop {
            let task = (outputs.len() - 1).to_string();
            run.job_queue.add_chunks(outputs.last().into_iter().flatten().map(|chunk| (&*task, chunk)));
            let before = plan.mappings.iter().map(|mapping| (&*mapping.key, &state)).collect();
            let input = SchedulingInput {
                plan,
                preflight: &run.preflight,
                before,
                range_bytes: u64::MAX,
                fan_in: u32::MAX,
                is_forced: true,
                decisions: &[],
                may_rest_items: false,
            };
            if !matches!(run.job_queue.open_next(&input), NextJob::Job) {
                return Ok(());
            }
            let position = run.job_queue.jobs.len() - 1;
            let job = &run.job_queue.jobs[position];
            let context = engine.context(
                plan.clone(),
                run,
                job,
                (dry_run.clone(), dry_run.clone()),
                inlet_value::Instant::MAX_UTC,
            )?;
            let inputs = outputs.iter().enumerate().filter(|(number, _)| job.inputs.contains(&number.to_string()));
            let inputs: Vec<_> =
                inputs.flat_map(|(_, chunks)| chunks).filter(|chunk| chunk.section == job.section).cloned().collect();
            let mut slices = Slices::load(scratch, FOLDER, &inputs, KeyRange::ALL).await?;
            let (mut rest, mut chunks) = (Some(KeyRange::ALL), Vec::new());
            while let Some(range) = rest {
                let mut journal = Journal::new(scratch, format!("{FOLDER}/journal"));
                let mut output = context.run_batch(&mut slices, range, &mut journal).await?;
                chunks.extend(store_output(scratch, FOLDER, &mut output).await?);
                journal.replay(&**dry_run, &context.keyspaces, output.changes).await?;
                run.job_queue.jobs[position].counts.add(&output.counts);
                rest = range.after(output.through);
            }
            outputs.push(chunks);
        }
    }
}
