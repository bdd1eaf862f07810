//! Connections: the accounts that fill a connector in, and what keeps their records apart.

use std::collections::BTreeMap;

use inlet_value::{Fault, FieldType, Instant, ParseOptions, Result, Value};
use serde::{Deserialize, Serialize};

use crate::{Connector, Entity, Importer, Lookup, Mapping, Plan, Setting};

/// Stands for the connection's key in the keys that a package spells out, until the plan is bound.
pub const CONNECTION_KEY: &str = "{connection.key}";

/// The lapse of an account whose credentials were erased on purpose.
pub const DISCONNECTED: &str = "is disconnected";

#[derive(Debug, Clone, Default)]
pub struct Connections {
    /// `connections`: there is one per key. Otherwise there is a single one, which belongs to the package.
    pub have_keys: bool,
    pub inputs: Vec<Input>,
    /// An address that is wholly an input would get one of the host's own secrets or settings.
    pub could_divert_secrets: bool,
}

#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    /// `None` for a secret.
    pub kind: Option<FieldType>,
    pub default: Option<Value>,
}

/// What one connection has filled in for one connector.
#[derive(Debug, Clone)]
pub struct Account {
    /// The plain inputs, and `key`.
    pub inputs: BTreeMap<String, Value>,
    /// The vault's folder for all credentials of this connection and connector, and the slot of the present ones.
    pub folder: String,
    pub slot: String,
    pub confinement: Confinement,
    pub connected_at: Instant,
    /// When a plain input last changed.
    pub changed_at: Instant,
    /// Why it can't be read from until it is connected again.
    pub lapse: Option<String>,
}

/// How far an address may lead. Only the package file and the command line can name any.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Confinement {
    #[default]
    None,
    /// To any host, but to no file or local socket.
    Network,
    /// To public addresses and the allowed hosts.
    Public,
}

/// The field that says which connection a record belongs to.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tenant {
    pub field: String,
    /// If set, the field holds the id of the record that this finds for the connection's key, and not the key itself.
    pub lookup: Option<Box<Lookup>>,
}

/// Names the state of a package or of one of its connections. No key has a dot.
pub fn partition(package: &str, connection: Option<&str>) -> String {
    connection.map_or_else(|| package.to_owned(), |connection| format!("{package}.{connection}"))
}

/// The package and the connection that a [`partition`] names.
pub fn split_partition(partition: &str) -> (&str, Option<&str>) {
    partition.split_once('.').map_or((partition, None), |(package, connection)| (package, Some(connection)))
}

impl Account {
    pub fn is_disconnected(&self) -> bool {
        self.lapse.as_deref() == Some(DISCONNECTED)
    }
}

impl Connector {
    pub fn is_per_connection(&self) -> bool {
        self.connections.as_ref().is_some_and(|connections| connections.have_keys)
    }

    pub fn inputs(&self) -> &[Input] {
        self.connections.as_ref().map_or(&[], |connections| &connections.inputs)
    }

    /// Whether a connection has a say in a host that gets its credentials.
    pub fn has_input_in_authority(&self) -> bool {
        self.addresses().any(Setting::has_input_in_authority)
            || self.external.iter().any(|it| it.has_input_in_address())
    }

    /// Every address that gets its credentials, unless it was written elsewhere.
    pub fn addresses(&self) -> impl Iterator<Item = &Setting> {
        [&self.base_url].into_iter().chain(self.auth.addresses())
    }
}

impl Importer {
    pub fn is_per_connection(&self) -> bool {
        self.connector.is_per_connection()
    }
}

impl Mapping {
    /// The position of `connection.key` in its keys.
    pub fn tenant_part(&self) -> Option<usize> {
        self.key_parts.iter().position(|part| part.expr.is_connection_key())
    }

    pub fn tenant_rule(&self) -> Option<usize> {
        Some(self.key_parts[self.tenant_part().filter(|_| self.composite.is_none())?].rule)
    }

    pub fn tenant(&self) -> Option<Tenant> {
        let rule = &self.rules[self.tenant_rule()?];
        let lookup = rule.reference.as_ref().and_then(|reference| reference.lookup()).cloned().map(Box::new);
        Some(Tenant { field: self.field_of(rule).name.clone(), lookup })
    }

    /// The fields by which a record is found for a candidate in `field`.
    pub fn candidate_fields(&self, field: usize) -> Vec<usize> {
        self.tenant_rule().map(|rule| self.rules[rule].field).into_iter().chain([field]).collect()
    }
}

impl Lookup {
    /// The names of the fields that a record is found by.
    pub fn fields(&self) -> impl Iterator<Item = &String> {
        self.tenant.iter().map(|tenant| &tenant.field).chain(&self.by)
    }
}

impl Plan {
    /// Names the state of the plan's own importers.
    pub fn partition(&self) -> String {
        partition(&self.key, self.connection.as_deref())
    }

    /// Names the state of the connector's mappings. Those without connections are the same for all connections.
    pub fn partition_of(&self, connector: &Connector) -> String {
        partition(&self.key, self.connection.as_deref().filter(|_| connector.is_per_connection()))
    }

    pub fn has_connections(&self) -> bool {
        self.connectors.iter().any(|connector| connector.is_per_connection())
    }

    /// Whether the connector's state is in [`Self::partition`].
    pub fn owns(&self, connector: &Connector) -> bool {
        connector.is_per_connection() == self.connection.is_some()
    }

    pub fn own_mappings(&self) -> impl Iterator<Item = &Mapping> {
        self.mappings.iter().map(|mapping| &**mapping).filter(|mapping| self.owns(&mapping.connector))
    }

    /// Of a connection's plan, those whose connector it has been connected to.
    pub fn own_importers(&self) -> impl Iterator<Item = &Importer> {
        let is_known = |importer: &Importer| self.connection.is_none() || importer.connector.account.is_some();
        self.importers.iter().filter(move |importer| self.owns(&importer.connector) && is_known(importer))
    }

    /// For a connection's plan, those of several importers that run for it.
    pub fn narrowed<'a>(&self, mut importers: Vec<&'a Importer>) -> Result<Vec<&'a Importer>> {
        let Some(key) = self.connection.as_ref().filter(|_| importers.len() > 1) else { return Ok(importers) };
        importers.retain(|it| {
            it.is_per_connection() && it.connector.account.as_ref().is_some_and(|it| !it.is_disconnected())
        });
        let none =
            || Fault::usage(format!("`{key}` isn't connected to any connector")).remedy("`inlet connect` connects it.");
        if importers.is_empty() { Err(none()) } else { Ok(importers) }
    }

    pub fn connector_named(&self, key: &str) -> Result<&Connector> {
        let unknown = || Fault::unknown("connector", key, self.connectors.iter().map(|connector| &*connector.key));
        self.connectors.iter().map(|connector| &**connector).find(|connector| connector.key == key).ok_or_else(unknown)
    }

    /// `None` if no connection writes the entity.
    pub fn tenant_of(&self, entity: &Entity) -> Option<Tenant> {
        let owners = self.mappings.iter().flat_map(|mapping| mapping.destinations());
        owners.filter(|owner| owner.entity.key == entity.key).find_map(Mapping::tenant)
    }

    /// Fails unless each tenant field holds the key just as it is. As integers, `7` and `07` would be one tenant.
    pub fn check_connection_key(&self, connector: &str, key: &str) -> Result<()> {
        let owners = self.mappings.iter().filter(|it| it.connector.key == connector).flat_map(|it| it.destinations());
        for (owner, tenant) in owners.filter_map(|owner| Some((owner, owner.tenant()?))) {
            let (entity, name) = match &tenant.lookup {
                Some(lookup) => (self.linked_entity(&lookup.entity)?, &lookup.by[0]),
                None => (&owner.entity, &tenant.field),
            };
            let Some(field) = entity.field(name) else { continue };
            if !field.kind.fit(key.into(), &ParseOptions::default()).is_ok_and(|value| value.to_key_text() == key) {
                let (kind, entity) = (field.kind.name(), entity.name());
                let message = format!("the {kind} field `{name}` of {entity} can't hold the key `{key}` as it is");
                return Err(Fault::usage(message).remedy("Give the connection the key that this field has for it."));
            }
        }
        Ok(())
    }
}
