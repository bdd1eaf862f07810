//! What DynamoDB says about a table.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::{AttributeValue, IndexStatus, KeySchemaElement, ScalarAttributeType, TableStatus};
use inlet_plan::Entity;
use inlet_value::{Fault, Instant, Number, RecordId, Result, Value};

use super::attribute;
use crate::call::unless;
use crate::dynamo::{Dynamo, DynamoItem, NO_SUCH_TABLE};

pub struct DynamoTable {
    pub name: String,
    pub arn: String,
    pub key: Vec<String>,
    /// The types of the attributes that are keys of the table or of an index.
    key_types: HashMap<String, ScalarAttributeType>,
    pub indexes: Vec<DynamoIndex>,
    /// It takes reads and writes.
    pub is_ready: bool,
    /// Neither it nor an index is being changed.
    pub is_steady: bool,
    /// Against deletion.
    pub is_protected: bool,
    /// In whole seconds.
    pub created_at: Instant,
}

pub struct DynamoIndex {
    pub name: String,
    pub key: Vec<String>,
    pub is_ready: bool,
}

fn names(schema: &[KeySchemaElement]) -> Vec<String> {
    schema.iter().map(|element| element.attribute_name.clone()).collect()
}

impl DynamoTable {
    pub async fn describe(dynamo: &Dynamo, name: &str) -> Result<Option<Self>> {
        let describe = || dynamo.client.describe_table().table_name(name).send();
        let output = unless(NO_SUCH_TABLE, dynamo.meter.call("dynamodb:DescribeTable", name, describe).await)?;
        let Some(table) = output.and_then(|output| output.table) else { return Ok(None) };
        let indexes: Vec<_> = (table.global_secondary_indexes().iter())
            .map(|index| DynamoIndex {
                name: index.index_name().unwrap_or_default().to_owned(),
                key: names(index.key_schema()),
                is_ready: matches!(index.index_status(), Some(IndexStatus::Active | IndexStatus::Updating)),
            })
            .collect();
        let key_types = table.attribute_definitions().iter();
        Ok(Some(Self {
            name: name.to_owned(),
            arn: table.table_arn().unwrap_or_default().to_owned(),
            key: names(table.key_schema()),
            key_types: key_types.map(|key| (key.attribute_name.clone(), key.attribute_type.clone())).collect(),
            is_ready: matches!(table.table_status(), Some(TableStatus::Active | TableStatus::Updating)),
            is_steady: table.table_status() == Some(&TableStatus::Active) && indexes.iter().all(|index| index.is_ready),
            created_at: table
                .creation_date_time()
                .and_then(|time| Instant::from_timestamp(time.secs(), 0))
                .unwrap_or_default(),
            is_protected: table.deletion_protection_enabled() == Some(true),
            indexes,
        }))
    }

    pub async fn tag(&self, dynamo: &Dynamo, key: &str) -> Result<Option<String>> {
        let list = || dynamo.client.list_tags_of_resource().resource_arn(&self.arn).send();
        let tags = dynamo.meter.call("dynamodb:ListTagsOfResource", &self.name, list).await?.tags;
        Ok(tags.into_iter().flatten().find(|tag| tag.key == key).map(|tag| tag.value))
    }

    pub fn check_key(&self, entity: &Entity) -> Result<()> {
        let is_binary = self.key_types.get(&entity.id_field) == Some(&ScalarAttributeType::B);
        if self.key == [entity.id_field.as_str()] && !is_binary {
            return Ok(());
        }
        Err(Fault::permanent(format!(
            "the table `{}` is keyed by `{}`, and the entity `{}` needs one keyed by `{}` alone, a string or a number",
            self.name,
            self.key.join("` and `"),
            entity.key,
            entity.id_field
        ))
        .remedy("Correct the entity's `table` or `idField`."))
    }

    /// DynamoDB would refuse every record whose value has another type than an index expects.
    pub fn check_indexed_types(&self, entity: &Entity) -> Result<()> {
        for field in &entity.fields {
            if let Some(expected) = self.key_types.get(&field.name)
                && attribute::key_type(&field.kind).as_ref() != Some(expected)
            {
                return Err(Fault::permanent(format!(
                    "an index of the table `{}` takes `{}` as type {expected}, which the field's type doesn't give",
                    self.name, field.name
                ))
                .remedy("Change the field's type, or delete that index."));
            }
        }
        Ok(())
    }

    pub fn is_indexed(&self, attribute: &str) -> bool {
        self.key_types.contains_key(attribute)
    }

    pub fn has_numeric_ids(&self) -> bool {
        self.key_types.get(&self.key[0]) == Some(&ScalarAttributeType::N)
    }

    /// `None` if no record of this table can have that id.
    pub fn key(&self, id: &RecordId) -> Option<DynamoItem> {
        let value = match self.has_numeric_ids() {
            true => attribute::encode(&Value::Number(id.as_str().parse::<Number>().ok()?)).ok()?,
            false if id.as_str().is_empty() => return None,
            false => AttributeValue::S(id.to_string()),
        };
        Some(DynamoItem::from([(self.key[0].clone(), value)]))
    }
}
