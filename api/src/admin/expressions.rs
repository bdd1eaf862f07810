//! What an editor needs for expressions.

use axum::Json;
use axum::extract::State;
use inlet_engine::Engine;
use inlet_expr::{Expr, Scope, SyntaxError};
use inlet_value::{Fault, Value, json};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::failure::ApiResult;
use super::json::exact;

const MAX_ROWS: usize = 100;

pub fn routes() -> OpenApiRouter<Engine> {
    OpenApiRouter::new()
        .routes(routes!(list_functions))
        .routes(routes!(evaluate_expression))
        .routes(routes!(find_paths))
}

#[derive(Serialize, ToSchema)]
struct FunctionEntry {
    signature: String,
    summary: &'static str,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct EvaluationRequest {
    expr: String,
    /// At most 100.
    #[serde(default)]
    #[schema(value_type = Vec<serde_json::Value>)]
    rows: Vec<Box<RawValue>>,
}

#[derive(Serialize, ToSchema)]
struct Evaluation {
    mistake: Option<ExpressionMistake>,
    /// One per row, unless there is a mistake.
    results: Vec<RowResult>,
}

#[derive(Serialize, ToSchema)]
struct ExpressionMistake {
    message: String,
    help: Option<String>,
    /// In UTF-16 units from 0, as editors count.
    start: usize,
    end: usize,
}

#[derive(Serialize, ToSchema)]
struct RowResult {
    #[serde(serialize_with = "json::serialize")]
    #[schema(value_type = serde_json::Value)]
    value: Value,
    /// Why the row has no value.
    error: Option<String>,
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
struct PathsRequest {
    /// Names of a row's properties.
    names: Vec<String>,
    expressions: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct Paths {
    names: Vec<NamePath>,
    expressions: Vec<ExpressionPaths>,
}

#[derive(Serialize, ToSchema)]
struct NamePath {
    name: String,
    /// The expression that reads the property, with backticks if the name needs them.
    path: String,
}

#[derive(Serialize, ToSchema)]
struct ExpressionPaths {
    expr: String,
    /// The paths that it reads, written like a sample's `paths`. Empty if the expression is invalid.
    paths: Vec<String>,
}

/// Lists the functions of the expression language.
#[utoipa::path(get, path = "/expressions/functions", tag = "Mappings",
    responses((status = OK, body = Vec<FunctionEntry>)))]
async fn list_functions() -> Json<Vec<FunctionEntry>> {
    Json(inlet_expr::function_reference().map(|(signature, summary)| FunctionEntry { signature, summary }).collect())
}

/// Checks an expression, and evaluates it for the given rows.
#[utoipa::path(post, path = "/expressions/evaluate", tag = "Mappings", request_body = EvaluationRequest,
    responses((status = OK, body = Evaluation)))]
async fn evaluate_expression(
    State(engine): State<Engine>,
    Json(request): Json<EvaluationRequest>,
) -> ApiResult<Evaluation> {
    if request.rows.len() > MAX_ROWS {
        return Err(Fault::usage(format!("one call evaluates at most {MAX_ROWS} rows")).into());
    }
    let expr = match Expr::parse(&request.expr) {
        Ok(expr) => expr,
        Err(SyntaxError { message, help, span }) => {
            let units = |bytes| request.expr[..request.expr.floor_char_boundary(bytes)].encode_utf16().count();
            let mistake = ExpressionMistake { message, help, start: units(span.start), end: units(span.end) };
            return Ok(Json(Evaluation { mistake: Some(mistake), results: Vec::new() }));
        }
    };
    let (now, mut results) = (engine.ports().clock.now(), Vec::new());
    for row in &request.rows {
        results.push(match expr.evaluate(Scope::new(&exact(row)?, now)) {
            Ok(value) => RowResult { value: value.into_owned(), error: None },
            Err(value_error) => {
                RowResult { value: Value::Null, error: Some(format!("{}: {}", value_error.cause, value_error.detail)) }
            }
        });
    }
    Ok(Json(Evaluation { mistake: None, results }))
}

/// Spells property names as paths, and lists the paths that expressions read.
#[utoipa::path(post, path = "/expressions/paths", tag = "Mappings", request_body = PathsRequest,
    responses((status = OK, body = Paths)))]
async fn find_paths(Json(PathsRequest { names, expressions }): Json<PathsRequest>) -> Json<Paths> {
    let spelled = |name: String| NamePath { path: inlet_expr::path_of(std::slice::from_ref(&name)), name };
    let read = |expr: String| ExpressionPaths { paths: inlet_discover::paths_read_by(&expr), expr };
    Json(Paths {
        names: names.into_iter().map(spelled).collect(),
        expressions: expressions.into_iter().map(read).collect(),
    })
}
