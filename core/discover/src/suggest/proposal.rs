//! One entry of `fields`, and its trial on the sample.

use inlet_expr::Expr;
use inlet_plan::Field;
use inlet_value::path::items;
use inlet_value::time::StampFormat;
use inlet_value::{FieldType, ParseOptions, Value, scalar};
use serde::{Deserialize, Serialize};

use super::SuggestionInput;
use crate::yaml::YamlNode;

/// An entry of a mapping's `fields`, with the evidence for it.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Proposal {
    pub target: String,
    pub expr: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub map: Vec<Translation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// Up to 100.
    pub confidence: u8,
    pub reason: String,
    /// Some of the sample's values would be rejected.
    #[serde(rename = "hasMisfits")]
    pub has_misfits: bool,
    pub by: Author,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Translation {
    pub from: String,
    pub to: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Author {
    #[default]
    Rules,
    Model,
}

/// The result of testing a proposal on the sample.
pub(super) struct Trial {
    /// How many rows give a value or an error.
    pub values: usize,
    /// The values that would be rejected.
    pub value_errors: Vec<Value>,
}

impl Proposal {
    /// An item of a YAML list on one line, with the reason as a comment.
    pub fn to_yaml(&self) -> String {
        let mut entries = vec![("target", YamlNode::from(&self.target)), ("expr", YamlNode::from(&self.expr))];
        let map = self.map.iter().map(|it| YamlNode::pairs([("from", &*it.from), ("to", &*it.to)]));
        entries.extend((!self.map.is_empty()).then(|| ("map", YamlNode::List(map.collect()))));
        entries.extend(self.format.as_ref().map(|format| ("format", format.into())));
        entries.extend(self.reference.as_ref().map(|mapping| ("ref", mapping.into())));
        YamlNode::List(vec![YamlNode::map(entries).inline().noted(Some(&self.reason))]).lines().concat()
    }

    /// Tests the proposal on the sample. The error says why it would be invalid in a package.
    pub(super) fn try_on(&self, field: &Field, input: &SuggestionInput<'_>) -> Result<Trial, String> {
        let expr = Expr::parse(&self.expr).map_err(|error| format!("its expression is invalid: {}", error.message))?;
        if self.format.is_some() && !matches!(field.kind, FieldType::Date | FieldType::DateTime) {
            return Err("it has a `format`, but the field is no date".to_owned());
        }
        let format = self.format.as_deref().map(StampFormat::parse).transpose()?.unwrap_or_default();
        let reading = ParseOptions { format, timezone: None };
        for (position, Translation { from, to }) in self.map.iter().enumerate() {
            if self.map[..position].iter().any(|earlier| earlier.from == *from) {
                return Err("its `map` translates one value twice".to_owned());
            }
            field
                .kind
                .fit(to.as_str().into(), &reading)
                .map_err(|value_error| format!("its `map` gives what is {}", value_error.cause))?;
        }
        let referent = self.reference.as_deref().and_then(|mapping| input.referents.get(mapping));
        let referent = match &field.kind {
            FieldType::Ref(entity) => Some(
                referent.filter(|it| it.entity == entity).ok_or(format!("its `ref` names no mapping of `{entity}`"))?,
            ),
            _ if self.reference.is_some() => return Err("it has a `ref`, but the field is no reference".to_owned()),
            _ => None,
        };

        let mut trial = Trial { values: 0, value_errors: Vec::new() };
        for value in input.values(&expr).filter(|value| !value.as_ref().is_some_and(scalar::is_blank)) {
            let fits = value.as_ref().is_some_and(|value| match referent {
                _ if self.map.iter().any(|it| it.from == value.to_key_text()) => true,
                Some(referent) => items(Some(value)).iter().all(|key| {
                    scalar::text(key).is_ok() && (!referent.is_whole || referent.keys.contains(&*key.to_key_text()))
                }),
                None => field.kind.fit(value.clone(), &reading).is_ok(),
            });
            trial.values += 1;
            trial.value_errors.extend((!fits).then(|| value.unwrap_or_default()));
        }
        Ok(trial)
    }
}
