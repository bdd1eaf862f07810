//! The package that a path names.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use inlet_engine::{Draft, Engine};
use inlet_package::{Concealed, PackageFiles};
use inlet_plan::Plan;
use serde::Deserialize;
use utoipa::IntoParams;

use super::edit::Edit;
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

    /// The package's text after the edit.
    pub async fn text_after(&self, edit: &Edit) -> Result<String, Failure> {
        Ok(edit.text(&self.base_of(edit).await?, edit.operations.len())??)
    }

    pub async fn base_of(&self, edit: &Edit) -> Result<PackageFiles, Failure> {
        Ok(Concealed::new(&self.engine.version(self.key(), edit.base).await?.sources).sources)
    }

    pub async fn draft(&self, edit: &Edit) -> Result<Draft, Failure> {
        Ok(self.engine.draft(self.key(), &edit.giving(self.text_after(edit).await?)).await??)
    }

    /// The plan with which to read the source of `mapping`. Its required fields may be unmapped.
    pub async fn plan_with(&self, edit: Option<&Edit>, mapping: &str) -> Result<Arc<Plan>, Failure> {
        Ok(self.engine.plan_to_try(self.unfinished_plan(edit).await?, mapping).await?)
    }

    pub async fn unfinished_plan(&self, edit: Option<&Edit>) -> Result<Arc<Plan>, Failure> {
        let Some(edit) = edit else { return Ok(self.plan.clone()) };
        self.bound(self.engine.unfinished_plan(self.key(), &edit.giving(self.text_after(edit).await?)).await??).await
    }

    /// The plan that would run.
    pub async fn plan_after(&self, edit: Option<&Edit>) -> Result<Arc<Plan>, Failure> {
        let Some(edit) = edit else { return Ok(self.plan.clone()) };
        self.bound(self.engine.plan_of_draft(&self.draft(edit).await?).await?).await
    }

    async fn bound(&self, plan: Arc<Plan>) -> Result<Arc<Plan>, Failure> {
        let Some(key) = &self.plan.connection else { return Ok(plan) };
        Ok(self.engine.plan_for(&plan, key).await?)
    }
}
