//! The actions and streams of a manifest or a program.

use std::sync::Arc;

use inlet_expr::{Expr, path_of};
use inlet_manifest::{DeclarativeStream, Refusal};
use inlet_plan::{Action, Api, ConnectorKind, Each, Incremental, PARTITION_TASK, Query, RowOrigin, Stream};

use super::{NOT_FOR_MANIFESTS, NOT_FOR_PROGRAMS, key_for};
use crate::action::CheckedAction;
use crate::http_keys::refuse_all;
use crate::report::{Report, TextSpan};
use crate::stream::by_the_clock;
use crate::stream::written::WrittenStream;

impl CheckedAction<'_> {
    fn problem(&self) -> &'static str {
        if self.kind() == ConnectorKind::Program { NOT_FOR_PROGRAMS } else { NOT_FOR_MANIFESTS }
    }

    pub fn check_external(&self, report: &mut Report) {
        let (own, problem) = (self.written, self.problem());
        refuse_all!(problem, report; own: path, method, params, headers, body, query, table, files, variables, operation);
        refuse_all!(problem, report; own: format, csv, sheet, excel, charset, records, key_as, join, fragments);
        refuse_all!(problem, report; own: filter_columns, job, pagination, errors, date_offset);
        if self.kind() == ConnectorKind::Program {
            refuse_all!(problem, report; own: absent_records);
        }
        let (Some(manifest), Some(name)) = (self.connector.manifest.get(), self.stream_name()) else { return };
        if manifest.0.stream_names().all(|known| known != name) {
            let at = if own.name.is_given() { own.name.at } else { own.key.at };
            report.unknown(at, "stream of the manifest", name, manifest.0.stream_names());
        }
    }

    /// As the manifest or the program has it.
    pub fn stream_name(&self) -> Option<&str> {
        let key = self.written.key.text()?;
        let namesake = || self.connector.manifest.get()?.0.stream_names().find(|name| key_for(name) == key);
        Some(self.written.name.get().map(String::as_str).or_else(namesake).unwrap_or(key))
    }

    fn compiled(&self) -> Option<Result<&Arc<DeclarativeStream>, Refusal>> {
        let (manifest, name) = (&self.connector.manifest.get()?.0, self.stream_name()?);
        manifest.stream_names().any(|known| known == name).then(|| manifest.stream(name))
    }

    /// For an action that the package uses at `at`.
    pub fn check_can_be_read(&self, at: TextSpan, report: &mut Report) {
        if let (Some(Err(refusal)), Some(name)) = (self.compiled(), self.stream_name()) {
            let help = "Leave this stream out, or run the whole connector with `api: program`.";
            report.add(at, format!("the manifest's stream `{name}` {refusal}"), help);
        }
    }

    pub fn check_takes_arguments(&self, at: TextSpan, report: &mut Report) {
        if self.kind() == ConnectorKind::Program {
            report.add(
                at,
                "a program can't be asked for single rows",
                "Read it as a stream, and join it by `ref` or `composite`.",
            );
        }
        self.check_can_be_read(at, report);
    }

    pub fn declared_key(&self) -> Option<Vec<Expr>> {
        let parts = self.compiled()?.ok()?.primary_key.iter().map(|part| Expr::parse(&path_of(part)).ok());
        parts.collect::<Option<Vec<_>>>().filter(|parts| !parts.is_empty())
    }

    pub fn declared_incremental(&self) -> Option<Incremental> {
        let cursor = self.compiled()?.ok()?.bounding_cursor()?;
        let field = Some(Expr::parse(&path_of(std::slice::from_ref(&cursor.field))).ok()?);
        Some(Incremental { field, format: cursor.stamp_format.clone(), ..by_the_clock() })
    }

    /// A chain of streams, whose last lists the partitions of `action`.
    pub fn partitions(&self, action: &Action) -> Option<Arc<Each>> {
        let stream = self.compiled()?.ok().filter(|stream| !stream.partitions.is_empty())?;
        let api = Api::Airbyte { stream: stream.name.clone(), lists_partitions: true };
        let (stage, task) = (Arc::new(Action { api, ..action.clone() }), Expr::parse("task").ok()?);
        (0..=stream.partitions.depth()).fold(None, |partitions, depth| {
            let parents = Arc::new(Stream {
                key: format!("{}.{depth}", action.key),
                origin: RowOrigin::Query(Query { partitions, ..Query::of(stage.clone()) }),
                primary_key: vec![task.clone()],
                incremental: None,
                max_records: None,
                enrich: Vec::new(),
                fetch_one: None,
            });
            let args = vec![(PARTITION_TASK.to_owned(), task.clone())];
            Some(Arc::new(Each { parents, only_changed: true, filter: None, args, carry_as: None, batch: None }))
        })
    }
}

impl WrittenStream {
    pub fn check_for_external(&self, action: &CheckedAction, report: &mut Report) {
        let problem = action.problem();
        refuse_all!(problem, report; self: filter_arg, window, job, delta_filter, incremental);
        self.filter.refuse(problem, "Use `where` on the mapping.", report);
        if action.kind() == ConnectorKind::Program {
            refuse_all!(problem, report; self: args, each);
        }
    }
}
