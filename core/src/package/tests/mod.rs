mod plans;

use super::*;

const SHOP: &str = include_str!("shop.yaml");

fn sources(text: &str) -> Sources {
    Sources { name: "inlet.yaml".into(), text: text.into(), catalog: BTreeMap::new() }
}

fn plan(text: &str) -> Plan {
    sources(text).check().unwrap_or_else(|mistakes| panic!("{mistakes}"))
}
