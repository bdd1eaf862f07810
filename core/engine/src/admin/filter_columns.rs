//! The columns that a stream's conditions may name, as the source lists them.

use std::collections::BTreeSet;
use std::sync::Arc;

use inlet_expr::Scope;
use inlet_plan::{FilterColumns, Plan};
use inlet_ports::Ports;
use inlet_value::{Fault, Result};

use crate::Engine;
use crate::read::stream::{StreamRead, StreamReader};
use crate::storage::memory::MemoryStorage;

const MAX_COLUMNS: usize = 50_000;

impl Engine {
    /// Sorted. `None` if the mapping's action has no `filterColumns`.
    pub async fn filter_columns(&self, plan: &Plan, mapping: &str) -> Result<Option<Vec<String>>> {
        let mapping = plan.mapping_named(mapping)?;
        let listing = mapping.stream.query().and_then(|query| mapping.connector.filter_columns.get(&query.action.key));
        let Some(FilterColumns { stream, expr }) = listing else { return Ok(None) };
        // A sample would read the columns of one table only.
        let read = StreamRead {
            stream: stream.clone(),
            sample: false,
            columns: Arc::default(),
            ..self.sample_read(plan, mapping, None)
        };
        let ports = Ports { staging: Arc::new(MemoryStorage::default()), ..self.ports.clone() };
        let (mut reader, mut names) = (StreamReader::open(&ports, read).await?, BTreeSet::new());
        while names.len() <= MAX_COLUMNS {
            let page = reader.next_page().await?;
            for row in page.rows.iter().map(|row| row.redacted(&reader.redactor())) {
                let name = expr.evaluate(Scope::new(&row, self.now())).ok().filter(|name| !name.is_empty());
                names.extend(name.map(|name| name.to_text().into_owned()));
            }
            if page.end.is_some() {
                return Ok(Some(names.into_iter().collect()));
            }
        }
        Err(Fault::permanent(format!("the source lists more than the limit of {MAX_COLUMNS} columns")))
    }
}
