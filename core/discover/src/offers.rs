//! Turns a starting package into what can be added to a connector of another package, mapping by mapping.

use inlet_package::{Operation, Step};
use inlet_plan::{Connector, ConnectorKind, Setting};
use inlet_ports::{Ports, Sampler};
use inlet_value::{Fault, Result, Value};

use super::package_data::{
    child_mut, data, keys, list, list_mut, mappings, mappings_mut, named, set, streams_mut, text,
};
use super::words::Names;
use super::{DiscoverOptions, Place, connected};

const TENANT: &str = "tenant";

pub struct Offers {
    pub offers: Vec<Offer>,
    pub warnings: Vec<String>,
}

pub struct Offer {
    /// Of the mapping.
    pub key: String,
    pub stream: String,
    pub entity: Option<String>,
    pub fields: Vec<String>,
    /// The stream in whose rows this one's list is, or for whose rows it is read.
    pub within: Option<String>,
    /// The other offers without which its mapping isn't valid.
    pub needs: Vec<String>,
    /// These add the stream, and those below its entity and mapping.
    pub reading: Vec<Operation>,
    pub writing: Vec<Operation>,
}

/// A connector, and the data of the package that has it.
pub struct Recipient<'a> {
    pub connector: &'a Connector,
    pub partition: &'a str,
    pub package: &'a Value,
}

impl Recipient<'_> {
    /// Reads the source.
    pub async fn discover(
        &self,
        ports: &Ports,
        sampler: &dyn Sampler,
        place: &Place,
        options: &DiscoverOptions,
    ) -> Result<Offers> {
        let (discovery, base) = connected::explore((ports, sampler), self, place, options).await?;
        let mut found = data(&discovery.package)?;
        let theirs = list(&found, "connectors")[0].clone();
        let (address, mut shared) = (text(&theirs, "baseUrl").unwrap_or_default(), Vec::new());
        let mut prefix = "";
        if let Some(base) = base {
            // A connector that reads nothing yet takes the address that was found, which for OData has to be the service's root.
            if list(self.own(), "actions").is_empty() && matches!(self.connector.base_url, Setting::Literal(_)) {
                shared.extend(
                    ["baseUrl", "api"]
                        .into_iter()
                        .filter_map(|key| Some(Operation::set(self.path(&[key]), theirs.get(key)?.clone()))),
                );
            } else {
                let outside = || Fault::usage("what was found lies outside the connector's address");
                prefix = address.strip_prefix(base.as_str().trim_end_matches('/')).ok_or_else(outside)?;
            }
        }
        for action in list_mut(&mut list_mut(&mut found, "connectors")[0], "actions") {
            let own = text(action, "path").unwrap_or_default();
            match self.connector.kind {
                ConnectorKind::Files => set(action, "path", "*".into()),
                ConnectorKind::Http if shared.is_empty() => {
                    set(action, "path", format!("{prefix}/{own}").trim_end_matches('/').into());
                    let api = theirs.get("api").cloned().or_else(|| self.own().get("api").map(|_| "rest".into()));
                    api.into_iter().for_each(|api| set(action, "api", api));
                }
                _ => {}
            }
        }
        let mut offers = self.offers(found, true);
        offers.iter_mut().for_each(|offer| drop(offer.reading.splice(..0, shared.clone())));
        Ok(Offers { offers, warnings: discovery.warnings })
    }

    /// The mappings that a built-in connector comes with. The recipient has its actions and streams.
    pub fn built_in(&self, key: &str) -> Result<Offers> {
        Ok(Offers {
            offers: self.offers(data(&inlet_package::BuiltIn::find(key)?.package)?, false),
            warnings: Vec::new(),
        })
    }

    fn offers(&self, mut found: Value, brings_streams: bool) -> Vec<Offer> {
        // What a mapping's key implies is spelled out, since the key may change.
        for mapping in mappings_mut(&mut found) {
            let key = mapping.get("key").cloned().unwrap_or_default();
            let implied = ["stream"].into_iter().chain(mapping.get("composite").is_none().then_some("entity"));
            Vec::from_iter(implied.filter(|name| mapping.get(name).is_none()))
                .into_iter()
                .for_each(|name| set(mapping, name, key.clone()));
            let child =
                child_mut(mapping, "composite").filter(|it| it.get("parent").is_some() && it.get("as").is_none());
            child.into_iter().for_each(|composite| set(composite, "as", key.clone()));
        }
        let all_mappings = list(self.package, "connectors").iter().flat_map(mappings);
        rename(
            &mut found,
            keys(list(self.package, "entities")),
            |found| vec![list_mut(found, "entities")],
            &["entity"],
        );
        rename(
            &mut found,
            keys(all_mappings),
            |found| vec![mappings_mut(found)],
            &["ref", "parent", "base", "dependsOn"],
        );
        if brings_streams {
            let taken = keys(list(self.own(), "actions").iter().chain(list(self.own(), "streams")));
            rename(&mut found, taken, streams_mut, &["stream", "action"]);
        }
        let connector = &list(&found, "connectors")[0];
        let importer =
            list(self.own().get("imports").unwrap_or(&Value::Null), "importers").first().and_then(|it| it.get("key"));
        let offer = |mapping: &Value| {
            let (mut mapping, mut writing) = (mapping.clone(), Vec::new());
            let (key, stream) =
                (text(&mapping, "key").unwrap_or_default(), text(&mapping, "stream").unwrap_or_default());
            let mut entity = text(&mapping, "entity").and_then(|key| named(list(&found, "entities"), &key)).cloned();
            if let Some(entity) = entity.as_mut().filter(|_| self.connector.is_per_connection()) {
                add_tenant(entity, &mut mapping);
            }
            if importer.is_some() || mapping.get("importer").is_some() {
                set(&mut mapping, "importer", importer.cloned().unwrap_or_default());
            }
            let item = |value: &Value| Step::item("key", &text(value, "key").unwrap_or_default());
            writing.extend(
                entity.iter().map(|entity| Operation::set(vec![Step::key("entities"), item(entity)], entity.clone())),
            );
            writing.push(Operation::set(
                [self.path(&["imports", "mappings"]), vec![item(&mapping)]].concat(),
                mapping.clone(),
            ));
            let parent_of = |stream: &String| {
                let stream = named(list(connector, "streams"), stream)?;
                text(stream.get("unnest").or(stream.get("each"))?, "stream")
            };
            let mut reading = Vec::new();
            for stream in std::iter::successors(Some(stream.clone()), parent_of).filter(|_| brings_streams) {
                for name in ["streams", "actions"] {
                    let own = named(list(connector, name), &stream);
                    reading.extend(
                        own.map(|own| Operation::set([self.path(&[name]), vec![item(own)]].concat(), own.clone())),
                    );
                }
            }
            reading.reverse();
            let holders = list(&mapping, "fields").iter().chain(mapping.get("composite"));
            let needs = holders
                .flat_map(|holder| ["ref", "parent", "base"].map(|name| text(holder, name)))
                .flatten()
                .filter(|other| *other != key);
            let fields = [("match", "field"), ("fields", "target")]
                .into_iter()
                .flat_map(|(name, part)| list(&mapping, name).iter().filter_map(move |it| text(it, part)));
            Offer {
                entity: text(&mapping, "entity"),
                fields: fields.collect(),
                within: parent_of(&stream),
                needs: needs.collect(),
                key: key.clone(),
                stream,
                reading,
                writing,
            }
        };
        mappings(connector).iter().map(offer).collect()
    }

    fn own(&self) -> &Value {
        named(list(self.package, "connectors"), &self.connector.key).unwrap_or(const { &Value::Null })
    }

    fn path(&self, keys: &[&str]) -> Vec<Step> {
        [Step::key("connectors"), Step::item("key", &self.connector.key)]
            .into_iter()
            .chain(keys.iter().map(|key| Step::key(key)))
            .collect()
    }
}

fn add_tenant(entity: &mut Value, mapping: &mut Value) {
    let Some(Value::Object(fields)) = child_mut(entity, "fields") else { return };
    let name = if fields.get(TENANT).is_some() { "connectionKey" } else { TENANT };
    fields.insert(name, "text".into());
    if let Some(Value::List(parts)) = child_mut(mapping, "match") {
        parts.insert(
            0,
            Value::Object([("field", name.into()), ("expr", "connection.key".into())].into_iter().collect()),
        );
    }
}

/// Gives the items of these lists keys that aren't `taken`, also where an entry with one of the `mentions` names them.
fn rename(found: &mut Value, taken: Vec<String>, lists: impl Fn(&mut Value) -> Vec<&mut [Value]>, mentions: &[&str]) {
    let (mut names, mut own) = (Names::default(), keys(lists(found).into_iter().flatten().map(|item| &*item)));
    taken.iter().for_each(|name| drop(names.claim(name)));
    own.sort();
    own.dedup();
    let (clashing, free): (Vec<_>, Vec<_>) = own.into_iter().partition(|name| names.is_taken(name));
    free.iter().for_each(|name| drop(names.claim(name)));
    for old in clashing {
        let new = names.claim(&old);
        let items = lists(found).into_iter().flatten().filter(|item| text(item, "key").as_ref() == Some(&old));
        items.for_each(|item| set(item, "key", new.as_str().into()));
        replace(found, false, mentions, (&old, &new));
    }
}

fn replace(value: &mut Value, is_mention: bool, mentions: &[&str], (old, new): (&str, &str)) {
    match value {
        Value::Text(text) if is_mention && &**text == old => *value = new.into(),
        Value::List(items) => items.iter_mut().for_each(|item| replace(item, is_mention, mentions, (old, new))),
        Value::Object(entries) => {
            let flags = Vec::from_iter(entries.iter().map(|(name, _)| mentions.contains(&name)));
            entries
                .values_mut()
                .zip(flags)
                .for_each(|(item, is_mention)| replace(item, is_mention, mentions, (old, new)));
        }
        _ => {}
    }
}
