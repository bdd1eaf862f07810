//! Packages, and what each one is made of.

use axum::Json;
use axum::extract::State;
use inlet_engine::Engine;
use inlet_package::Defaults;
use inlet_plan::{CompositeKind, Connector, Entity, Field, Input, Mapping, Plan};
use inlet_value::FieldType;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::failure::ApiResult;
use super::package::{Package, PackagePath};
use super::versions::VersionText;
use crate::schema;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new().routes(routes!(list_packages)).routes(routes!(get_package)).routes(routes!(get_schema))
}

#[derive(Serialize, ToSchema)]
struct Outline {
    key: String,
    newest: VersionText,
    entities: Vec<EntityOutline>,
    connectors: Vec<ConnectorOutline>,
    /// In run order.
    importers: Vec<ImporterOutline>,
    /// In run order.
    mappings: Vec<MappingOutline>,
    #[schema(value_type = schema::Defaults)]
    defaults: Defaults,
}

#[derive(Serialize, ToSchema)]
struct EntityOutline {
    key: String,
    fields: Vec<FieldOutline>,
}

#[derive(Serialize, ToSchema)]
struct FieldOutline {
    name: String,
    #[serde(rename = "type")]
    kind: &'static str,
    required: bool,
    /// The values of an `enum`.
    values: Vec<String>,
    /// What a `ref` refers to.
    entity: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ConnectorOutline {
    key: String,
    /// It reads only once it is connected.
    is_connectable: bool,
    /// It has a connection per key, and not a single one.
    has_connections: bool,
    /// Connecting gives a link by which the account's owner logs in.
    has_login: bool,
    inputs: Vec<InputOutline>,
}

#[derive(Serialize, ToSchema)]
struct InputOutline {
    name: String,
    #[serde(rename = "type")]
    kind: &'static str,
    default: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct ImporterOutline {
    key: String,
    name: Option<String>,
    connector: String,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct MappingOutline {
    key: String,
    importer: String,
    connector: String,
    stream: String,
    /// Null for a stream that unnests another.
    action: Option<String>,
    /// For a child, a synthetic entity with the child's own fields.
    entity: EntityOutline,
    /// The mapping that a composite is part of.
    parent: Option<String>,
    /// The parent's field that holds a child's rows.
    embedded_as: Option<String>,
    refers_to: Vec<String>,
}

/// Lists the keys of the saved packages.
#[utoipa::path(get, path = "/packages", tag = "Packages", responses((status = OK, body = Vec<String>)))]
async fn list_packages(State(engine): State<Engine>) -> ApiResult<Vec<String>> {
    Ok(Json(engine.packages().await?))
}

/// Gives the newest version's text, with its entities, importers and mappings.
#[utoipa::path(get, path = "/packages/{package}", tag = "Packages", params(PackagePath),
    responses((status = OK, body = Outline)))]
async fn get_package(package: Package) -> ApiResult<Outline> {
    let plan = &package.plan;
    let importers = plan.importers.iter().map(|importer| ImporterOutline {
        key: importer.key.clone(),
        name: importer.name.clone(),
        connector: importer.connector.key.clone(),
    });
    Ok(Json(Outline {
        key: plan.key.clone(),
        newest: package.engine.version(&plan.key, package.version).await?.into(),
        entities: plan.entities.iter().map(|entity| entity_outline(plan, entity)).collect(),
        connectors: plan.connectors.iter().map(|connector| connector_outline(connector)).collect(),
        importers: importers.collect(),
        mappings: plan.mappings.iter().map(|mapping| mapping_outline(plan, mapping)).collect(),
        defaults: Defaults::default(),
    }))
}

/// Gives the JSON Schema of a package file.
#[utoipa::path(get, path = "/schema", tag = "Packages", responses((status = OK, body = Object)))]
async fn get_schema() -> Json<serde_json::Value> {
    Json(inlet_package::schema())
}

fn connector_outline(connector: &Connector) -> ConnectorOutline {
    let input = |input: &Input| InputOutline {
        name: input.name.clone(),
        kind: input.kind.as_ref().map_or("secret", FieldType::name),
        default: input.default.as_ref().map(|default| default.to_text().into_owned()),
    };
    ConnectorOutline {
        key: connector.key.clone(),
        is_connectable: connector.connections.is_some(),
        has_connections: connector.is_per_connection(),
        has_login: connector.auth.login_by_link().is_some(),
        inputs: connector.inputs().iter().map(input).collect(),
    }
}

fn entity_outline(plan: &Plan, entity: &Entity) -> EntityOutline {
    EntityOutline {
        key: entity.name().to_owned(),
        fields: entity.fields.iter().map(|field| field_outline(plan, field)).collect(),
    }
}

fn field_outline(plan: &Plan, field: &Field) -> FieldOutline {
    FieldOutline {
        name: field.name.clone(),
        kind: field.kind.name(),
        required: field.required,
        values: if let FieldType::Enum(values) = &field.kind { values.clone() } else { Vec::new() },
        entity: if let FieldType::Ref(entity) = &field.kind { Some(plan.entity_name(entity).to_owned()) } else { None },
    }
}

fn mapping_outline(plan: &Plan, mapping: &Mapping) -> MappingOutline {
    let composite = mapping.composite.as_ref();
    MappingOutline {
        key: mapping.key.clone(),
        importer: mapping.importer.clone(),
        connector: mapping.connector.key.clone(),
        stream: mapping.stream.key.clone(),
        action: mapping.stream.query().map(|query| query.action.key.clone()),
        entity: entity_outline(plan, &mapping.entity),
        parent: composite.map(|composite| composite.parent.clone()),
        embedded_as: composite.and_then(|composite| match &composite.kind {
            CompositeKind::Child { field, .. } => Some(field.clone()),
            CompositeKind::Merge => None,
        }),
        refers_to: mapping.referents().collect::<std::collections::BTreeSet<_>>().into_iter().cloned().collect(),
    }
}
