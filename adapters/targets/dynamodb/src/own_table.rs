//! Creating Inlet's own tables, and adding an index for each way of finding their records.
//!
//! An index is keyed by the match fields themselves, so it also holds the records that the application writes.
//!
//! [`inlet_ports::Migration`] doesn't apply: there are no columns, indexes are created with the table, and an index may
//! cover only some fields of a lookup.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_sdk_dynamodb::error::BuildError;
use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, CreateGlobalSecondaryIndexAction, GlobalSecondaryIndex,
    GlobalSecondaryIndexUpdate, KeySchemaElement, KeyType, PointInTimeRecoverySpecification, Projection,
    ProjectionType, ScalarAttributeType, Tag,
};
use inlet_plan::Entity;
use inlet_value::{Fault, KeyHash, Result};

use super::table::DynamoTable;
use super::{DynamoTarget, attribute};
use crate::call::unless;
use crate::dynamo::{Dynamo, malformed};

/// Its value is `stack/package/entity`.
pub const OWNER_TAG: &str = "inlet:entity";
const BUSY: &str = "ResourceInUseException";
const LONGEST_CREATION: Duration = Duration::from_secs(45);

/// An index takes four attributes as its partition key, and four more as its sort key.
const KEY_PARTS: usize = 4;

/// The fields that key an index, in the entity's order.
type IndexKey = Vec<usize>;

impl DynamoTarget {
    pub(super) async fn prepare_own_table(&self, entity: &Entity) -> Result<()> {
        let owner = format!("{}/{}/{}", self.stack, self.package, entity.key);
        let (table, is_created) = match self.describe(entity).await? {
            Some(table) if table.is_ready => (table, false),
            Some(_) => (self.when_ready(entity).await?, false),
            None => {
                let is_created = self.create(entity, &owner).await?;
                (self.when_ready(entity).await?, is_created)
            }
        };
        let settled = (table.name.clone(), owner);
        if is_created || !self.known().settled.contains(&settled) {
            if !is_created && !self.is_tagged(&table, &settled.1).await? {
                // Only its indexes tell a restored table of Inlet's from one that the application made under that name.
                if !table.indexes.iter().any(|index| index.name == index_name(&index.key)) {
                    return Ok(());
                }
                self.adopt(&table, &settled.1).await?;
            }
            self.switch_on_backups(&table).await?;
            if !table.is_protected {
                protect(&self.dynamo, &table.name, true).await?;
            }
            self.known().settled.insert(settled);
        }
        // DynamoDB builds one index at a time. The next call starts the next.
        let missing = index_keys(entity).into_iter().find(|key| !has_index(&table, entity, key));
        match missing.filter(|_| table.is_steady) {
            Some(key) => self.add_index(&table, entity, &key).await,
            None => Ok(()),
        }
    }

    /// Returns false if another process created the table first.
    async fn create(&self, entity: &Entity, owner: &str) -> Result<bool> {
        let (name, keys) = (self.table_name(entity), index_keys(entity));
        let request = || -> Result<_, BuildError> {
            let mut create = (self.dynamo.client.create_table().table_name(&name))
                .billing_mode(BillingMode::PayPerRequest)
                .deletion_protection_enabled(true)
                .tags(Tag::builder().key(OWNER_TAG).value(owner).build()?)
                .key_schema(key_element(&entity.id_field, KeyType::Hash)?)
                .set_attribute_definitions(Some(definitions(entity, keys.iter().flatten().copied().collect())?))
                .attribute_definitions(definition(&entity.id_field, Some(ScalarAttributeType::S))?);
            for key in &keys {
                let index = GlobalSecondaryIndex::builder()
                    .index_name(index_name(&field_names(entity, key)))
                    .projection(keys_only());
                create = create.global_secondary_indexes(index.set_key_schema(Some(key_schema(entity, key)?)).build()?);
            }
            Ok(create)
        };
        let create = request().map_err(malformed)?;
        Ok(unless(BUSY, self.dynamo.meter.call("dynamodb:CreateTable", &name, || create.clone().send()).await)?
            .is_some())
    }

    async fn when_ready(&self, entity: &Entity) -> Result<Arc<DynamoTable>> {
        let started = Instant::now();
        while started.elapsed() < LONGEST_CREATION {
            if let Some(table) = self.describe(entity).await?.filter(|table| table.is_ready) {
                return Ok(table);
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        Err(Fault::transient(format!("the table `{}` is not ready yet", self.table_name(entity))))
    }

    /// Table names can clash, as package `a-b` with entity `c` and package `a` with entity `b-c` do. The owner tag
    /// can't.
    async fn is_tagged(&self, table: &DynamoTable, owner: &str) -> Result<bool> {
        match table.tag(&self.dynamo, OWNER_TAG).await? {
            Some(other) if other != owner => Err(Fault::permanent(format!(
                "the table `{}` holds the records of {other}, and can't hold those of {owner} too",
                table.name
            ))
            .remedy("Give the entity another key.")),
            tag => Ok(tag.is_some()),
        }
    }

    /// A table that was restored from a backup has its name, but no tags.
    async fn adopt(&self, table: &DynamoTable, owner: &str) -> Result<()> {
        let tag = Tag::builder().key(OWNER_TAG).value(owner).build().map_err(malformed)?;
        let request = self.dynamo.client.tag_resource().resource_arn(&table.arn).tags(tag);
        self.dynamo.meter.call("dynamodb:TagResource", &table.name, || request.clone().send()).await?;
        Ok(())
    }

    async fn switch_on_backups(&self, table: &DynamoTable) -> Result<()> {
        let on = PointInTimeRecoverySpecification::builder().point_in_time_recovery_enabled(true).build();
        let update = self.dynamo.client.update_continuous_backups().table_name(&table.name);
        let update = update.point_in_time_recovery_specification(on.map_err(malformed)?);
        self.dynamo.meter.call("dynamodb:UpdateContinuousBackups", &table.name, || update.clone().send()).await?;
        Ok(())
    }

    async fn add_index(&self, table: &DynamoTable, entity: &Entity, key: &IndexKey) -> Result<()> {
        table.check_indexed_types(entity)?;
        let request = || -> Result<_, BuildError> {
            let index = (CreateGlobalSecondaryIndexAction::builder().index_name(index_name(&field_names(entity, key))))
                .set_key_schema(Some(key_schema(entity, key)?))
                .projection(keys_only());
            Ok((self.dynamo.client.update_table().table_name(&table.name))
                .set_attribute_definitions(Some(definitions(entity, key.iter().copied().collect())?))
                .global_secondary_index_updates(GlobalSecondaryIndexUpdate::builder().create(index.build()?).build()))
        };
        let update = request().map_err(malformed)?;
        let updated = self.dynamo.meter.call("dynamodb:UpdateTable", &table.name, || update.clone().send()).await;
        // Another step may have started the same index.
        let is_started = self.describe(entity).await?.is_some_and(|table| has_index(&table, entity, key));
        if !is_started {
            unless(BUSY, updated)?;
        }
        Ok(())
    }
}

/// Switches a table's deletion protection on or off. A table that is being changed is left as it is.
pub async fn protect(dynamo: &Dynamo, table: &str, is_on: bool) -> Result<()> {
    let update = || dynamo.client.update_table().table_name(table).deletion_protection_enabled(is_on).send();
    Ok(unless(BUSY, dynamo.meter.call("dynamodb:UpdateTable", table, update).await).map(drop)?)
}

pub(super) fn lacks_index(table: &DynamoTable, entity: &Entity) -> bool {
    index_keys(entity).iter().any(|key| !has_index(table, entity, key))
}

fn index_keys(entity: &Entity) -> BTreeSet<IndexKey> {
    let can_be_key = |field: &usize| attribute::key_type(&entity.fields[*field].kind).is_some();
    let key = |fields: &Vec<usize>| -> IndexKey {
        fields.iter().copied().filter(can_be_key).collect::<BTreeSet<_>>().into_iter().take(2 * KEY_PARTS).collect()
    };
    entity.lookups.iter().map(key).filter(|key| !key.is_empty()).collect()
}

fn has_index(table: &DynamoTable, entity: &Entity, key: &IndexKey) -> bool {
    let wanted: BTreeSet<_> = key.iter().map(|&field| &entity.fields[field].name).collect();
    table.indexes.iter().any(|index| index.key.iter().collect::<BTreeSet<_>>() == wanted)
}

fn field_names(entity: &Entity, key: &IndexKey) -> Vec<String> {
    key.iter().map(|&field| entity.fields[field].name.clone()).collect()
}

/// An index's name allows fewer characters than a field's, so a hash keeps names apart.
fn index_name(fields: &[String]) -> String {
    let names = || fields.iter().map(String::as_str);
    let readable = names().collect::<Vec<_>>().join("-");
    let readable: String = readable.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(200).collect();
    format!("by-{readable}-{}", hex::encode(&KeyHash::of(names()).to_bytes()[..3]))
}

fn key_schema(entity: &Entity, key: &IndexKey) -> Result<Vec<KeySchemaElement>, BuildError> {
    let role = |position| if position < KEY_PARTS { KeyType::Hash } else { KeyType::Range };
    key.iter().enumerate().map(|(position, &field)| key_element(&entity.fields[field].name, role(position))).collect()
}

fn key_element(name: &str, role: KeyType) -> Result<KeySchemaElement, BuildError> {
    KeySchemaElement::builder().attribute_name(name).key_type(role).build()
}

fn definitions(entity: &Entity, fields: BTreeSet<usize>) -> Result<Vec<AttributeDefinition>, BuildError> {
    let fields = fields.into_iter().map(|field| &entity.fields[field]);
    fields.map(|field| definition(&field.name, attribute::key_type(&field.kind))).collect()
}

fn definition(name: &str, kind: Option<ScalarAttributeType>) -> Result<AttributeDefinition, BuildError> {
    AttributeDefinition::builder().attribute_name(name).set_attribute_type(kind).build()
}

/// An index lags, so records are read from the table anyway. With only keys projected, a change to another field costs
/// no index write.
fn keys_only() -> Projection {
    Projection::builder().projection_type(ProjectionType::KeysOnly).build()
}
