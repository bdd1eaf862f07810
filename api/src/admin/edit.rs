//! A change to a package that isn't saved.

use std::collections::BTreeMap;

use inlet_engine::Edited;
use inlet_package::{Mistakes, PackageFiles, Step};
use inlet_value::Fault;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::json::{even_if_null, exact, raw};
use crate::schema;

const MAX_OPERATIONS: usize = 5000;

/// It begins with `text`, or else with the version's own, and applies `operations` in their order.
#[derive(Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    /// The version that was edited.
    pub base: u32,
    /// The whole package, with the marks of hidden credentials left where they are.
    pub text: Option<String>,
    #[serde(default)]
    pub operations: Vec<Operation>,
    /// The texts of new or replaced manifests, by the paths under which connectors name them.
    #[serde(default)]
    pub manifests: BTreeMap<String, String>,
}

/// Sets what is at `path`, and makes whatever leads there. Without `value` and `yaml`, it removes it.
#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Operation {
    #[schema(value_type = Vec<schema::Step>)]
    path: Vec<Step>,
    #[serde(default, deserialize_with = "even_if_null")]
    #[schema(value_type = Option<serde_json::Value>)]
    value: Option<Box<RawValue>>,
    /// The value as YAML.
    #[serde(skip_serializing_if = "Option::is_none")]
    yaml: Option<String>,
}

impl Edit {
    /// `text` is what it leads to.
    pub fn giving(&self, text: String) -> Edited {
        Edited { base: self.base, text: Some(text), manifests: self.manifests.clone() }
    }

    /// The text after the first `count` operations. `base` is concealed.
    pub fn text(&self, base: &PackageFiles, count: usize) -> Result<Result<String, Mistakes>, Fault> {
        if self.operations.len() > MAX_OPERATIONS {
            return Err(
                Fault::usage(format!("an edit has at most {MAX_OPERATIONS} operations")).remedy("Save it in parts.")
            );
        }
        let parsed = |Operation { path, value, yaml }: &Operation| {
            Ok(inlet_package::Operation {
                path: path.clone(),
                value: value.as_deref().map(exact).transpose()?,
                yaml: yaml.clone(),
            })
        };
        let operations = self.operations[..count].iter().map(parsed).collect::<Result<Vec<_>, Fault>>()?;
        Ok(PackageFiles { text: self.text.clone().unwrap_or_else(|| base.text.clone()), ..base.clone() }
            .edited(&operations))
    }
}

impl From<inlet_package::Operation> for Operation {
    fn from(inlet_package::Operation { path, value, yaml }: inlet_package::Operation) -> Self {
        Self { path, value: value.as_ref().map(raw), yaml }
    }
}
