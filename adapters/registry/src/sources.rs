//! Every kind of source.

use std::sync::Arc;

use async_trait::async_trait;
use inlet_plan::{Api, ConnectorKind, Incremental, Query};
use inlet_ports::{Ports, ReadScope, Source, Sources};
use inlet_source_airbyte::ManifestSources;
use inlet_source_files::FileSources;
use inlet_source_http::HttpSources;
use inlet_source_program::ProgramSources;
use inlet_source_sql::SqlSources;
use inlet_value::Result;

struct AnySource {
    http: HttpSources,
    sql: SqlSources,
    files: FileSources,
    manifests: ManifestSources,
    programs: ProgramSources,
}

/// `files` says which folders and buckets the host has. Only one with a folder runs programs.
pub fn sources(files: FileSources) -> Arc<dyn Sources> {
    let (sql, programs) =
        (SqlSources { folder: files.folder.clone() }, ProgramSources { folder: files.folder.clone() });
    Arc::new(AnySource { http: HttpSources::default(), manifests: ManifestSources::default(), sql, files, programs })
}

#[async_trait]
impl Sources for AnySource {
    fn applies_watermark(&self, query: &Query, incremental: &Incremental) -> bool {
        match query.action.api {
            Api::Rest | Api::OData { .. } | Api::GraphQl => self.http.applies_watermark(query, incremental),
            Api::Files(_) => self.files.applies_watermark(query, incremental),
            Api::Sql(_) => self.sql.applies_watermark(query, incremental),
            Api::Airbyte { .. } => self.manifests.applies_watermark(query, incremental),
            Api::Program { .. } => self.programs.applies_watermark(query, incremental),
        }
    }

    async fn connect(&self, ports: &Ports, scope: ReadScope) -> Result<Arc<dyn Source>> {
        match scope.connector.kind {
            ConnectorKind::Http => self.http.connect(ports, scope).await,
            ConnectorKind::Files => self.files.connect(ports, scope).await,
            ConnectorKind::Sql => self.sql.connect(ports, scope).await,
            ConnectorKind::Airbyte => self.manifests.connect(ports, scope).await,
            ConnectorKind::Program => self.programs.connect(ports, scope).await,
        }
    }
}
