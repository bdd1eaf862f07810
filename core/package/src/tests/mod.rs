mod connections;
mod credentials;
mod diagnostics;
mod documents;
mod edits;
mod files;
mod fingerprints;
mod hosting;
mod operations;
mod plans;
mod robustness;
mod schema;
mod sources;
mod stores;
mod tables;
mod values;

use inlet_plan::Mapping;

use super::*;

const SHOP: &str = include_str!("shop.yaml");

fn sources(text: &str) -> PackageFiles {
    PackageFiles { name: "inlet.yaml".into(), text: text.into(), catalog: BTreeMap::new() }
}

fn plan(text: &str) -> Plan {
    sources(text).check().unwrap_or_else(|mistakes| panic!("{mistakes}"))
}

fn mistakes(text: &str) -> Mistakes {
    sources(text).check().err().unwrap_or_else(|| panic!("this should be refused:\n{text}"))
}

fn messages(text: &str) -> Vec<String> {
    mistakes(text).0.into_iter().map(|mistake| mistake.message).collect()
}

/// The shop, with the first `old` replaced.
fn shop_with(old: &str, new: &str) -> String {
    edited(SHOP, old, new)
}

fn edited(package: &str, old: &str, new: &str) -> String {
    assert!(package.contains(old), "the package has no `{old}`");
    package.replacen(old, new, 1)
}

/// A package in which everything is keyed `item`, with further keys for its connector, action and mapping.
fn small(connector: &str, action: &str, mapping: &str) -> String {
    format!(
        "key: small
entities:
  - key: item
    fields: {{ code: text, label: text, price: decimal, day: date, extra: json, Odd Name: text, 'null': text }}
connectors:
  - {{ key: api, baseUrl: 'http://127.0.0.1', {connector}
      actions: [{{ key: item, {action} }}],
      imports: {{ mappings: [{{ key: item, match: [{{ field: code }}], {mapping} }}] }} }}
"
    )
}

fn small_mapping(connector: &str, action: &str, mapping: &str) -> Mapping {
    Mapping::clone(&plan(&small(connector, action, mapping)).mappings[0])
}
