//! The Source port on a Singer tap or an Airbyte connector, which runs as a child process.
//!
//! A program can't resume, and gives all its streams in one go. So one [`job`] per round of reads spills its whole
//! output to staging, and each stream's reader takes its rows from there once the program has ended well.

mod catalog;
mod job;
mod message;
mod process;
mod reader;
mod rotation;
mod spool;
mod state;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use inlet_plan::{Action, Api, Incremental, Program, Query};
use inlet_ports::{
    Collection, ListSpec, Ports, ReadScope, Source, SourceList, Sources, SpillStore, Watermark, look_up, look_up_config,
};
use inlet_value::{Fault, Redactor, Result, Value};

#[derive(Clone, Default)]
pub struct ProgramSources {
    /// Where programs run. `None` on a host that can't run any.
    pub folder: Option<PathBuf>,
}

struct ProgramSource(Arc<ProgramShared>);

/// What all the lists of one step share.
struct ProgramShared {
    ports: Ports,
    scope: ReadScope,
    program: Program,
    folder: PathBuf,
    environment: Vec<(String, String)>,
    /// As the package gives it.
    config: Arc<Value>,
    redactor: Redactor,
    store: SpillStore,
}

/// The streams that a program is asked for, each with the state that it gave last.
type Wanted = BTreeMap<String, Option<String>>;

pub fn refusal_on_a_stack(connector: &str) -> Fault {
    Fault::usage(format!("the connector `{connector}` is a program, which a stack can't run")).remedy(
        "Run this package with `inlet serve` on a machine that has the program, or use the connector's manifest.",
    )
}

#[async_trait]
impl Sources for ProgramSources {
    fn applies_watermark(&self, _: &Query, _: &Incremental) -> bool {
        true
    }

    async fn connect(&self, ports: &Ports, scope: ReadScope) -> Result<Arc<dyn Source>> {
        let (connector, redactor) = (&scope.connector, Redactor::default());
        let folder = self.folder.clone().ok_or_else(|| refusal_on_a_stack(&connector.key).into_permanent())?;
        let parts = connector.external.as_ref().zip(connector.program().cloned());
        let (external, program) = parts.ok_or_else(|| Fault::permanent("the connector has no program"))?;
        let mut environment = Vec::new();
        for (name, setting) in &program.environment {
            environment.push((name.clone(), look_up(setting, &*ports.secrets, &redactor).await?));
        }
        let config = look_up_config(external, &*ports.secrets, &redactor).await?.0;
        let store = SpillStore::of(ports, &scope);
        let shared =
            ProgramShared { ports: ports.clone(), scope, program, folder, environment, config, redactor, store };
        // Rows may repeat a credential that the program has been given since.
        shared.current_config().await?;
        Ok(Arc::new(ProgramSource(Arc::new(shared))))
    }
}

fn stream_of(action: &Action) -> Result<&String> {
    if let Api::Program { stream } = &action.api {
        Ok(stream)
    } else {
        Err(Fault::permanent("the action isn't one of a program"))
    }
}

#[async_trait]
impl Source for ProgramSource {
    async fn prepare(&self, spec: ListSpec<'_>) -> Result<Arc<dyn SourceList>> {
        let (own, mut wanted) = ((spec.query.action.clone(), spec.since.cloned()), Wanted::new());
        for (action, since) in self.0.scope.round.lists.iter().chain([&own]) {
            let token = if let Some(Watermark::Token(token)) = since { Some(token.clone()) } else { None };
            wanted
                .entry(stream_of(action)?.clone())
                .or_insert_with(|| token.clone())
                .take_if(|other| Some(&*other) != token.as_ref());
        }
        let (shared, stream) = (self.0.clone(), stream_of(&own.0)?.clone());
        Ok(Arc::new(reader::ProgramList { shared, stream, action: own.0, wanted }))
    }

    fn redactor(&self) -> &Redactor {
        &self.0.redactor
    }

    fn requests(&self) -> Vec<String> {
        vec![self.0.program.command.join(" ")]
    }

    async fn collections(&self, _: Arc<Action>) -> Result<Vec<Collection>> {
        Ok(self.0.discover().await?.collections())
    }

    async fn config_schema(&self) -> Result<Value> {
        self.0.spec().await
    }
}
