//! Packages, and what each one is made of.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use inlet_engine::Engine;
use inlet_package::Defaults;
use inlet_plan::{CompositeKind, Connector, Entity, Field, Input, Mapping, Plan};
use inlet_value::FieldType;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::failure::{ApiResult, Failure};
use super::package::{Package, PackagePath};
use super::versions::VersionText;
use crate::schema;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_packages, create_package))
        .routes(routes!(get_package))
        .routes(routes!(get_schema))
}

#[derive(Serialize, ToSchema)]
struct Outline {
    key: String,
    newest: VersionText,
    #[serde(flatten)]
    parts: Parts,
    #[schema(value_type = schema::Defaults)]
    defaults: Defaults,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewPackage {
    key: String,
}

#[derive(Serialize, ToSchema)]
pub struct Parts {
    entities: Vec<EntityOutline>,
    connectors: Vec<ConnectorOutline>,
    /// In run order.
    importers: Vec<ImporterOutline>,
    /// In run order.
    mappings: Vec<MappingOutline>,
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
    /// Its address can be changed only in the package file.
    is_from_file: bool,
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
    /// The mapping's stream, and those that it is read through.
    streams: Vec<String>,
    can_fetch_one: bool,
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
    let newest = package.engine.version(package.key(), package.version).await?.into();
    Ok(Json(Outline {
        key: package.key().to_owned(),
        newest,
        parts: Parts::of(&package.plan),
        defaults: Defaults::default(),
    }))
}

/// Saves a package that has nothing but its key, and so writes to the host's default target.
#[utoipa::path(post, path = "/packages", tag = "Packages", request_body = NewPackage, responses((status = OK, body = Vec<String>)))]
async fn create_package(
    State(engine): State<Engine>,
    Json(NewPackage { key }): Json<NewPackage>,
) -> ApiResult<Vec<String>> {
    if !engine.create_package(&key).await? {
        return Err(Failure::new(StatusCode::CONFLICT, format!("there is a package `{key}` already")));
    }
    list_packages(State(engine)).await
}

impl Parts {
    pub fn of(plan: &Plan) -> Self {
        let importers = plan.importers.iter().map(|importer| ImporterOutline {
            key: importer.key.clone(),
            name: importer.name.clone(),
            connector: importer.connector.key.clone(),
        });
        Self {
            entities: plan.entities.iter().map(|entity| entity_outline(plan, entity)).collect(),
            connectors: plan.connectors.iter().map(|connector| connector_outline(connector)).collect(),
            importers: importers.collect(),
            mappings: plan.mappings.iter().map(|mapping| mapping_outline(plan, mapping)).collect(),
        }
    }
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
        is_from_file: connector.confinement == inlet_plan::Confinement::None,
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
        streams: mapping.stream.ancestry().map(|stream| stream.key.clone()).collect(),
        can_fetch_one: mapping.stream.fetch_one.is_some(),
        refers_to: mapping.referents().collect::<std::collections::BTreeSet<_>>().into_iter().cloned().collect(),
    }
}
