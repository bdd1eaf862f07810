//! Credentials that the user has pasted into an address or a config. They stand in for secrets that aren't set yet.

use std::collections::{BTreeSet, HashMap};

use inlet_ports::{Ports, SecretsLayer};

/// Tells the user which secrets to set. `holder` is what they were found in.
pub fn advice(holder: &str, pasted: &HashMap<String, String>) -> Vec<String> {
    let advice =
        |name| format!("The {holder} held a credential. Set the secret {name} to it, in the environment or `.env`.");
    BTreeSet::from_iter(pasted.keys()).into_iter().map(advice).collect()
}

/// `pasted` holds the values of secrets that the user has yet to set.
pub fn with_pasted(ports: &Ports, pasted: HashMap<String, String>) -> Ports {
    SecretsLayer::Pasted(pasted).over(ports)
}
