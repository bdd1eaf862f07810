//! Decides what a model is shown of a source.

use std::collections::{BTreeMap, HashSet};

use inlet_expr::Expr;
use inlet_plan::Field;
use inlet_value::{FieldType, Value, scalar};
use serde_json::{Value as Json, json};

use super::SuggestionInput;
use crate::{Column, words};

/// Values are sent only for columns named like a classification. Repetition isn't enough, since names, addresses and
/// amounts repeat too.
const CLASSIFICATIONS: &str =
    "status state type kind category tier level stage phase priority severity currency unit mode";

/// Words that may follow a classification in a column's name.
const CODINGS: &str = "code name label value key id";

/// Classifications of a person, or parts of an address.
const PERSONAL: &str = "address addr billing shipping delivery home marital blood health medical diagnosis disability \
    hiv criminal immigration visa religion ethnicity salary income";

const ADDRESS_PARTS: &str = "city zip postal postcode street country";

const MAX_VALUES: usize = 12;
const MIN_ROWS_PER_VALUE: usize = 5;
const MAX_VALUE_LENGTH: usize = 24;

/// A property name that occurs in fewer rows may be data, as in `{ "ada": 3 }`.
const MIN_ROWS_PER_NAME: usize = 3;

/// All that a model is told about one of the source's properties.
#[derive(Debug, Clone, serde::Serialize)]
pub struct Shown {
    pub path: String,
    #[serde(rename = "type")]
    pub kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub values: Option<Vec<String>>,
}

pub(super) fn columns(input: &SuggestionInput<'_>) -> Vec<Shown> {
    let shown = |column: &Column| Shown {
        path: column.path.clone(),
        kind: column.kind.name(),
        format: column.format.clone(),
        values: repeating_values(column, input),
    };
    input.profile.columns.iter().filter(|column| is_schema(column, input.profile.rows)).map(shown).collect()
}

pub(super) fn describe(input: &SuggestionInput<'_>, open: &[&Field], columns: &[Shown]) -> Json {
    let field = |field: &&Field| {
        let mut described = json!({ "name": field.name, "type": field.kind.name() });
        match &field.kind {
            FieldType::Enum(values) => described["values"] = json!(values),
            FieldType::Ref(entity) => {
                let referents = input.referents.iter().filter(|(_, referent)| referent.entity == entity);
                described["mappings"] = referents.map(|(mapping, _)| *mapping).collect();
            }
            _ => {}
        }
        described
    };
    json!({
        "entity": input.mapping.entity.name(),
        "fields": open.iter().map(field).collect::<Json>(),
        "columns": columns,
    })
}

/// Whether the column's path consists of schema names, and not of data used as keys.
fn is_schema(column: &Column, rows: usize) -> bool {
    let is_name = |step: &String| step.rfind('@') <= Some(0) && step.chars().filter(char::is_ascii_digit).count() <= 3;
    let is_common = match column.steps.as_slice() {
        [_] => column.present >= MIN_ROWS_PER_NAME.min(rows),
        [_, nested @ ..] => column.present >= MIN_ROWS_PER_NAME.max(rows / 2) && !nested.concat().contains(' '),
        [] => false,
    };
    is_common && column.steps.iter().all(is_name)
}

fn repeating_values(column: &Column, input: &SuggestionInput<'_>) -> Option<Vec<String>> {
    if !is_classification(column, &input.profile.columns) || column.distinct > MAX_VALUES {
        return None;
    }
    let (mut uses, mut seen) = (BTreeMap::<_, usize>::new(), HashSet::new());
    let path = Expr::parse(&column.path).ok()?;
    // A record that the source lists several times is still one record.
    let values = input.values(&path).zip(&input.rows).filter(|(_, row)| seen.insert(row.digest()));
    for value in values.filter_map(|(value, _)| value).filter(|value| !scalar::is_blank(value)) {
        if !is_label(&value) {
            return None;
        }
        *uses.entry(value.to_key_text().into_owned()).or_default() += 1;
    }
    uses.retain(|_, uses| *uses >= MIN_ROWS_PER_VALUE);
    (!uses.is_empty()).then(|| uses.into_keys().collect())
}

fn is_classification(column: &Column, all: &[Column]) -> bool {
    let name = column.words.as_slice();
    let name = if words::ends_in(name, CODINGS) { &name[..name.len() - 1] } else { name };
    let may_be_a_place =
        words::ends_in(name, "state") && all.iter().any(|other| words::has_any(&other.words, ADDRESS_PARTS));
    words::ends_in(name, CLASSIFICATIONS) && !words::has_any(name, PERSONAL) && !may_be_a_place
}

/// Such as `open`, `IN_PROGRESS`, `On hold` or `20`, but not `Ada Lovelace`, `ada@example.com` or `1250`.
fn is_label(value: &Value) -> bool {
    let text = value.to_key_text();
    text.len() <= MAX_VALUE_LENGTH
        && text.chars().all(|letter| letter.is_alphanumeric() || "_- ".contains(letter))
        && text.chars().filter(|letter| letter.is_numeric()).count() <= 2
        && text.split(' ').count() <= 3
        && text.split(' ').skip(1).all(|word| word.chars().all(char::is_lowercase))
}
