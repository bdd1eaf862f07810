//! A package's grants: the addresses, target, secrets and settings that it may use.
//!
//! Only a package file can add grants. Any other edit may use only what the file uses, and only in the same places. It
//! may also add a connector that uses nothing of the host's.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use inlet_plan::{ConnectorKind, DatabaseKind, Filter, Plan, Relation, Setting, UPLOADS};
use inlet_value::Digest;

use super::conceal::{DECLARATIONS, is_credential};
use super::connector::ApiKind;
use super::grammar::Written;
use super::report::{Report, TextSpan};
use super::tree::Node;
use super::{Concealed, MAX_BYTES, Mistakes, PackageFiles, within_folder};

const IN_THE_FILE: &str = "Make this change in the package file, and save it with `inlet push`.";

#[derive(PartialEq, Eq, Hash)]
enum PackageGrant {
    /// The package's `key`, `target`, `state` or `alerts`, or one of its `services`.
    Part { name: &'static str, content: Digest },
    /// A connector's `baseUrl` with its `auth`, certificates and inputs, or its manifest or program with `config`.
    Address { connector: String, content: Digest },
    /// A text that can lead beyond what the connector is meant for: SQL, a table's schema, or a file beside the package.
    Access { connector: String, key: &'static str, text: String },
    /// A secret, a setting or a hidden credential, with the keys that lead to it.
    Use { place: Vec<String>, kind: &'static str, name: String },
}

impl PackageGrant {
    fn refusal(&self) -> String {
        match self {
            Self::Part { name, .. } => format!("the package's `{name}` can't be changed through the API"),
            Self::Address { connector, .. } => {
                format!(
                    "the `baseUrl` and `auth` of `{connector}`, or its manifest, program and `config`, can't be set through the API"
                )
            }
            Self::Access { key: "table", .. } => "a table of another schema can't be named through the API".to_owned(),
            Self::Access { key: "path", .. } => {
                "a file in the package's own folder can't be named through the API".to_owned()
            }
            Self::Access { key, .. } => format!("this SQL can't be set as `{key}` through the API"),
            Self::Use { kind: "credential", .. } => "a hidden credential can't be moved through the API".to_owned(),
            Self::Use { kind, name, .. } => format!("the package file doesn't use the {kind} {name} in this place"),
        }
    }
}

/// An edit with its credentials restored.
pub struct CheckedEdit {
    pub sources: PackageFiles,
    /// Its required fields may be unmapped.
    pub plan: Plan,
    /// The keys of the connectors whose address the edit sets.
    pub addressed: BTreeSet<String>,
}

impl PackageFiles {
    /// Checks `edited`, a change to this package's [`Concealed`] text. The edit may use only the grants of `granted`,
    /// in which the connectors with the keys `added` don't come from a file. It may name the `manifests` that come with it.
    pub fn check_edit(
        &self,
        (edited, manifests): (&str, &BTreeMap<String, String>),
        granted: &PackageFiles,
        added: &[&str],
    ) -> Result<CheckedEdit, Mistakes> {
        let concealed = Concealed::new(self);
        let marked = PackageFiles { text: edited.to_owned(), ..concealed.sources.clone() };
        let text = if edited.len() > MAX_BYTES { edited.to_owned() } else { concealed.reveal(edited) };
        let sources = self.rewritten(text, manifests);

        let file = Concealed::new(granted);
        let allowed: HashSet<_> =
            grants(granted, &file.sources, &file, &mut Report::default()).into_iter().map(|(grant, _)| grant).collect();
        // This comes before the check, whose messages would quote a credential that was moved to an invalid place.
        let mut report = Report::default();
        let wanted =
            if edited.len() > MAX_BYTES { Vec::new() } else { grants(&sources, &marked, &concealed, &mut report) };
        let comes_from_file = |key: &str| {
            !added.contains(&key)
                && allowed.iter().any(|it| matches!(it, PackageGrant::Address { connector, .. } if connector == key))
        };
        let mut addressed = BTreeSet::new();
        for (grant, at) in wanted.iter().filter(|(grant, _)| !allowed.contains(grant)) {
            match grant {
                PackageGrant::Address { connector, .. } if !comes_from_file(connector) => {
                    addressed.insert(connector.clone());
                }
                PackageGrant::Access { connector, key, .. } if !comes_from_file(connector) && *key != "path" => {}
                _ => report.add(*at, grant.refusal(), IN_THE_FILE),
            }
        }
        if report.count() == 0 && !addressed.is_empty() {
            let root = marked.tree(&mut report);
            let connectors = root.items_at("connectors");
            for connector in connectors.iter().filter(|connector| addressed.contains(&key_of(connector))) {
                check_stands_alone(connector, &concealed, &mut report);
            }
        }
        if report.count() > 0 {
            return Err(report.into_mistakes());
        }
        let plan = sources.check_unfinished().map_err(|first| sources.check().err().unwrap_or(first))?;
        Ok(CheckedEdit { sources, plan, addressed })
    }

    /// Each secret and setting of the host's that the package names, once. It leaves out `state`, which a stack ignores.
    pub fn looked_up(&self) -> Vec<Setting> {
        let concealed = Concealed::new(self);
        let named = grants(self, &concealed.sources, &concealed, &mut Report::default()).into_iter();
        let uses = named.filter_map(|(grant, _)| match grant {
            PackageGrant::Use { kind: kind @ ("secret" | "setting"), name, place }
                if place.get(1).is_none_or(|key| key != "state") =>
            {
                Some((kind, name))
            }
            _ => None,
        });
        let setting = |(kind, name)| if kind == "secret" { Setting::Secret(name) } else { Setting::Env(name) };
        BTreeSet::from_iter(uses).into_iter().map(setting).collect()
    }
}

/// A connector whose address doesn't come from the file gets nothing of the host's, and no credential of another address.
fn check_stands_alone(connector: &Node, concealed: &Concealed, report: &mut Report) {
    let base_url = connector.get("baseUrl").unwrap_or(connector);
    let is_server = |url: &str| matches!(DatabaseKind::of_url(url), Some(DatabaseKind::Postgres | DatabaseKind::MySql));
    match kind_of(connector) {
        ConnectorKind::Http | ConnectorKind::Airbyte => {}
        ConnectorKind::Program => report.add(connector.at, "a program can't be named through the API", IN_THE_FILE),
        ConnectorKind::Sql if base_url.text().is_none_or(is_server) => {}
        ConnectorKind::Files if base_url.text() == Some(UPLOADS) => {}
        ConnectorKind::Sql | ConnectorKind::Files => {
            report.add(base_url.at, "a file, a folder or a bucket can't be named through the API", IN_THE_FILE);
        }
    }
    let help = "Declare an input under `connection` or `connections`, and write `{ connection: NAME }`.";
    connector.walk(&mut |place, node| {
        let text = node.text().unwrap_or_default();
        let is_mark = |text: &str| concealed.value_of(text).is_some();
        if place.last().is_some_and(|(holder, key)| ["secret", "env"].contains(key) && is_lookup(holder, place))
            || Setting::within(text).iter().any(|(_, setting)| !matches!(setting, Setting::Input(_)))
        {
            report.add(
                node.at,
                "an address that is set through the API gets none of the host's secrets or settings",
                help,
            );
        } else if is_credential(place, node) || is_mark(text) || place.last().is_some_and(|(_, key)| is_mark(key)) {
            report.add(
                node.at,
                "a credential for an address that is set through the API can't stand in the package",
                help,
            );
        }
    });
}

/// `marked` is `sources` with the marks of `concealed`. Positions refer to `marked`.
fn grants(
    sources: &PackageFiles,
    marked: &PackageFiles,
    concealed: &Concealed,
    report: &mut Report,
) -> Vec<(PackageGrant, TextSpan)> {
    let marked = marked.tree(report);
    if report.count() > 0 {
        return Vec::new();
    }
    let root = sources.tree(&mut Report::default());
    let digest = |node: &Node, key| node.get(key).map_or(Digest::NULL, Node::digest);
    let at = |node: &Node, key| node.get(key).unwrap_or(node).at;

    let mut found = Vec::new();
    for name in ["key", "target", "state", "alerts"] {
        found.push((PackageGrant::Part { name, content: digest(&root, name) }, at(&marked, name)));
    }
    for service in root.items_at("services") {
        found.push((PackageGrant::Part { name: "services", content: service.digest() }, at(&marked, "services")));
    }
    let shown = marked.items_at("connectors");
    for (position, connector) in root.items_at("connectors").iter().enumerate() {
        let content = ["baseUrl", "auth", "ca", "clientCertificate", "connections", "connection"]
            .map(|key| digest(connector, key));
        let external = ["manifest", "config", "protocol", "command", "environment"].map(|key| digest(connector, key));
        let manifest = connector.get("manifest").and_then(|path| sources.catalog.get(within_folder(path.text()?)?));
        let content = content
            .into_iter()
            .chain(external)
            .chain(manifest.map(|text| Digest::of_text(text)))
            .fold(Digest::of_text(&format!("{:?}", kind_of(connector))), Digest::then);
        found.extend(shown.get(position).into_iter().flat_map(accesses));
        let place = shown.get(position).map_or(marked.at, |shown| at(shown, "baseUrl"));
        found.push((PackageGrant::Address { connector: key_of(connector), content }, place));
    }
    marked.walk(&mut |place, node| {
        let text = node.text().unwrap_or_default();
        // Through an alias, a mark can also be a map's key.
        let credential = concealed.value_of(text).or_else(|| concealed.value_of(place.last()?.1));
        let whole = match (credential, place.last()) {
            (Some(credential), _) => Some(("credential", credential.to_owned())),
            _ if text.is_empty() => return,
            (None, Some((holder, "secret"))) if is_lookup(holder, place) => Some(("secret", text.to_owned())),
            (None, Some((holder, "env"))) if is_lookup(holder, place) => Some(("setting", text.to_owned())),
            _ => None,
        };
        let within = Setting::within(text).into_iter().filter_map(|(_, setting)| match setting {
            Setting::Secret(name) => Some(("secret", name)),
            Setting::Env(name) => Some(("setting", name)),
            Setting::Input(_) | Setting::Literal(_) | Setting::Mixed(_) => None,
        });
        for (kind, name) in whole.into_iter().chain(within) {
            let owner = place.get(1).map(|(owner, _)| key_of(owner));
            let place = owner.into_iter().chain(place.iter().map(|(_, key)| (*key).to_owned())).collect();
            found.push((PackageGrant::Use { place, kind, name }, node.at));
        }
    });
    found
}

fn kind_of(connector: &Node) -> ConnectorKind {
    let api = connector.get("api").and_then(|api| ApiKind::read(api, &mut Report::default()));
    api.map_or(ConnectorKind::Http, ApiKind::connector_kind)
}

fn accesses(connector: &Node) -> Vec<(PackageGrant, TextSpan)> {
    let texts = |list, key| {
        let items = connector.items_at(list);
        items.iter().filter_map(move |item| Some((key, item.get(key)?.text()?.to_owned(), item.get(key)?.at)))
    };
    let schema = |(key, table, at): (_, String, _)| match Relation::table(&table) {
        Relation::Table(parts) if parts.len() > 1 => Some((key, parts[..parts.len() - 1].join("."), at)),
        _ => None,
    };
    let is_own_folder = |folder: &str| folder.split(['/', '\\']).all(|step| ["", ".", ".."].contains(&step));
    let found: Vec<_> = match kind_of(connector) {
        ConnectorKind::Sql => (texts("streams", "filter").chain(texts("streams", "deltaFilter")))
            .filter(|(_, condition, _)| !only_compares_columns(condition))
            .chain(texts("actions", "query"))
            .chain(texts("actions", "table").filter_map(schema))
            .collect(),
        ConnectorKind::Files if connector.text_at("baseUrl").is_some_and(is_own_folder) => {
            texts("actions", "path").collect()
        }
        _ => Vec::new(),
    };
    found
        .into_iter()
        .map(|(key, text, at)| (PackageGrant::Access { connector: key_of(connector), key, text }, at))
        .collect()
}

/// Whether a condition has no call, subquery or comment, in any database's reading of it.
fn only_compares_columns(condition: &str) -> bool {
    let outside_quotes: String = condition.split('\'').step_by(2).collect::<Vec<_>>().join("''").to_lowercase();
    let opens_call = |before: &str| {
        let word =
            before.trim_end().rsplit(|letter: char| !letter.is_alphanumeric() && !"_\"`".contains(letter)).next();
        !["", "in", "and", "or", "not"].contains(&word.unwrap_or_default())
    };
    Filter::parse(condition).is_ok()
        && !condition.contains('\\')
        && !["--", "/", "#"].iter().any(|sign| outside_quotes.contains(sign))
        && !outside_quotes.match_indices('(').any(|(at, _)| opens_call(&outside_quotes[..at]))
}

/// Accepts more than [`Node::lookup`], since a key without a value counts as absent.
fn is_lookup(holder: &Node, place: &[(&Node, &str)]) -> bool {
    let mut given = holder.entries().into_iter().flatten().filter(|it| !it.is_annotation() && !it.value.is_null());
    !DECLARATIONS.iter().any(|block| place.iter().any(|(_, key)| key == block))
        && given.all(|entry| matches!(&*entry.key, "secret" | "env"))
}

fn key_of(node: &Node) -> String {
    node.text_at("key").unwrap_or_default().to_owned()
}
