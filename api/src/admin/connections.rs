//! Connecting accounts, and their health. No answer holds a secret input.

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::StatusCode;
use inlet_engine::{Connect, Connected, ConnectionQuery, ConnectionStatus, Disconnected, Engine, Light};
use inlet_value::{Fault, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::failure::{ApiResult, Failure};
use super::package::{Package, PackagePath};
use super::{Page, page_size};
use crate::schema;

/// Stands for the key of a connector's single account.
const NO_KEY: &str = "~";

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_connections))
        .routes(routes!(get_connection, connect, disconnect))
        .routes(routes!(test_connection))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
struct ConnectionPath {
    connector: String,
    /// `~` for a connector without `connections`.
    key: String,
}

impl ConnectionPath {
    fn key(&self) -> Option<&str> {
        Some(self.key.as_str()).filter(|key| *key != NO_KEY)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    connector: Option<String>,
    /// A part of the key.
    search: Option<String>,
    #[param(value_type = Option<schema::Light>)]
    health: Option<Light>,
    /// Also lists those that were disconnected.
    all: Option<bool>,
    from: Option<String>,
    limit: Option<usize>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Entered {
    /// Plain and secret inputs, by name. One that is left out stays as it was.
    #[schema(value_type = Option<std::collections::BTreeMap<String, serde_json::Value>>)]
    inputs: Option<Box<RawValue>>,
    /// With `false`, it is saved without a request to the source.
    test: Option<bool>,
    /// For how long a link is valid. Default: 30.
    link_minutes: Option<u32>,
}

#[derive(Serialize, ToSchema)]
struct Tested {
    /// False if the connector has no stream that could be tried.
    tested: bool,
}

/// Lists connections with their health, in the order of their keys.
#[utoipa::path(get, path = "/packages/{package}/connections", tag = "Connections", params(PackagePath, ListQuery),
    responses((status = OK, body = Page<schema::ConnectionStatus>)))]
async fn list_connections(package: Package, Query(query): Query<ListQuery>) -> ApiResult<Page<ConnectionStatus>> {
    let ListQuery { connector, search, health, all, from, limit } = query;
    let query = ConnectionQuery { connector, search, health, with_disconnected: all.unwrap_or(false) };
    let (data, next) = package.engine.connections(package.key(), &query, from.as_deref(), page_size(limit)).await?;
    Ok(Json(Page { data, next }))
}

/// Gives one connection.
#[utoipa::path(get, path = "/packages/{package}/connections/{connector}/{key}", tag = "Connections",
    params(PackagePath, ConnectionPath), responses((status = OK, body = schema::ConnectionStatus)))]
async fn get_connection(package: Package, Path(path): Path<ConnectionPath>) -> ApiResult<ConnectionStatus> {
    let status = package.engine.connection_status(package.key(), &path.connector, path.key()).await?;
    status.map(Json).ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "there is no such connection"))
}

/// Tests and saves a connection, or gives the link by which its owner logs in. It also reconnects one.
#[utoipa::path(put, path = "/packages/{package}/connections/{connector}/{key}", tag = "Connections",
    params(PackagePath, ConnectionPath), request_body = Entered, responses((status = OK, body = schema::Connected)))]
async fn connect(
    package: Package,
    Path(path): Path<ConnectionPath>,
    Json(entered): Json<Entered>,
) -> ApiResult<Connected> {
    let connector = package.plan.connector_named(&path.connector).map_err(Failure::not_found)?;
    let mut request = Connect {
        connector: connector.key.clone(),
        key: path.key().map(str::to_owned),
        skips_test: entered.test == Some(false),
        is_through_api: true,
        link_minutes: entered.link_minutes,
        ..Connect::default()
    };
    // Read by hand, since serde's errors quote the value.
    let malformed = || Fault::usage("`inputs` must be an object of texts, numbers and booleans");
    let inputs = inlet_value::json::parse(entered.inputs.as_deref().map_or("{}", RawValue::get).as_bytes());
    let Ok(Value::Object(inputs)) = inputs else { return Err(malformed().into()) };
    for (name, value) in inputs.iter() {
        let text = value.to_text().into_owned();
        match connector.inputs().iter().any(|input| input.name == name && input.kind.is_none()) {
            _ if matches!(value, Value::Null | Value::List(_) | Value::Object(_)) => return Err(malformed().into()),
            true => drop(request.secrets.insert(name.to_owned(), text.into())),
            false => drop(request.inputs.insert(name.to_owned(), text)),
        }
    }
    Ok(Json(package.engine.connect(package.key(), request).await?))
}

/// Erases a connection's credentials, and keeps its records.
#[utoipa::path(delete, path = "/packages/{package}/connections/{connector}/{key}", tag = "Connections",
    params(PackagePath, ConnectionPath), responses((status = OK, body = schema::Disconnected)))]
async fn disconnect(package: Package, Path(path): Path<ConnectionPath>) -> ApiResult<Disconnected> {
    Ok(Json(package.engine.disconnect(package.key(), &path.connector, path.key()).await.map_err(Failure::not_found)?))
}

/// Reads a first page with the connection's credentials. Answers 424 with the cause if that fails.
#[utoipa::path(post, path = "/packages/{package}/connections/{connector}/{key}/test", tag = "Connections",
    params(PackagePath, ConnectionPath), responses((status = OK, body = Tested)))]
async fn test_connection(package: Package, Path(path): Path<ConnectionPath>) -> ApiResult<Tested> {
    package.plan.connector_named(&path.connector).map_err(Failure::not_found)?;
    let plan = match path.key().filter(|_| package.plan.connection.is_none()) {
        Some(key) => package.engine.plan_for(&package.plan, key).await.map_err(Failure::not_found)?,
        None => package.plan.clone(),
    };
    Ok(Json(Tested { tested: package.engine.try_reading(&plan, &path.connector).await? }))
}
