//! The package that a path names.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use inlet_engine::Engine;
use inlet_plan::Plan;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::failure::Failure;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct PackagePath {
    /// The package's key.
    package: String,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct OfConnection {
    /// Limits the call to the connection with this key.
    connection: Option<String>,
}

/// A package in its newest version, bound to the connection that the query names.
pub struct Package {
    pub engine: Engine,
    pub version: u32,
    pub plan: Arc<Plan>,
}

/// A change to the package's text.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// The version that was edited.
    pub base: u32,
    /// The whole package, with the marks of hidden credentials left where they are.
    pub text: String,
}

impl FromRequestParts<Engine> for Package {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, engine: &Engine) -> Result<Self, Failure> {
        let path = Path::<PackagePath>::from_request_parts(parts, engine).await;
        let Path(path) = path.map_err(|rejection| Failure::new(StatusCode::BAD_REQUEST, rejection.body_text()))?;
        let (version, mut plan) = engine.newest_plan(&path.package).await.map_err(Failure::not_found)?;
        let query = Query::<OfConnection>::try_from_uri(&parts.uri);
        let Query(query) = query.map_err(|rejection| Failure::new(StatusCode::BAD_REQUEST, rejection.body_text()))?;
        if plan.connection.is_some() {
            return Err(Failure::new(StatusCode::NOT_FOUND, "there is no such package"));
        } else if let Some(key) = &query.connection {
            plan = engine.plan_for(&plan, key).await.map_err(Failure::not_found)?;
        }
        Ok(Self { engine: engine.clone(), version, plan })
    }
}

impl Package {
    pub fn key(&self) -> &str {
        &self.plan.key
    }

    /// The plan with which to try `mapping`.
    pub async fn plan_with(&self, edit: Option<&Edit>, mapping: &str) -> Result<Arc<Plan>, Failure> {
        let mut plan = self.plan.clone();
        if let Some(Edit { base, text }) = edit {
            plan = self.engine.plan_of_draft(&self.engine.draft(self.key(), *base, Some(text)).await??).await?;
            if let Some(key) = &self.plan.connection {
                plan = self.engine.plan_for(&plan, key).await?;
            }
        }
        Ok(self.engine.plan_to_try(plan, mapping).await?)
    }
}
