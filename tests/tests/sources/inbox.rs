//! A folder of files, and a package that imports prices from it.

use std::path::PathBuf;

use inlet_tests::files::deliver;
use inlet_tests::world::{World, outcome};
use tempfile::TempDir;

pub const PRICES: &str = "sku: text, name: text, price: decimal";

pub struct Inbox {
    pub world: World,
    pub folder: TempDir,
}

impl Inbox {
    /// The first of `fields` is the key, and each is read from the column of its name. `action` and `mapping` are
    /// further keys, and the mapping's `fields` if it has them.
    pub async fn new(fields: &str, action: &str, mapping: &str) -> Self {
        let mut inbox = Self { world: World::memory().await, folder: TempDir::new().unwrap() };
        inbox.push(fields, action, mapping).await;
        inbox
    }

    pub async fn push(&mut self, fields: &str, action: &str, mapping: &str) {
        let names: Vec<_> = fields.split(", ").map(|field| field.split(':').next().unwrap()).collect();
        let rules: Vec<_> = names[1..].iter().map(|name| format!("{{ target: {name} }}")).collect();
        let rules =
            if mapping.contains("fields:") { String::new() } else { format!("fields: [{}],", rules.join(", ")) };
        let key =
            if mapping.contains("match:") { String::new() } else { format!("match: [{{ field: {} }}],", names[0]) };
        let (folder, path) = (self.folder.path().display(), if action.contains("path:") { "" } else { "path: '*'," });
        let package = format!(
            "key: shop
entities: [{{ key: item, fields: {{ {fields} }} }}]
connectors:
  - {{ key: supplier, api: files, baseUrl: '{folder}', retries: 1, actions: [{{ key: item, {path} {action} }}],
      imports: {{ mappings: [{{ key: item, {key} {rules} {mapping} }}] }} }}"
        );
        self.world.push(&package).await;
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn deliver(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        deliver(&self.path(name), content);
        self
    }

    /// The run's outcome, with its notices behind it.
    pub async fn run(&self) -> String {
        let run = self.world.run().await;
        [outcome(&run)].into_iter().chain(run.error.clone()).chain(run.notices).collect::<Vec<_>>().join(" | ")
    }

    /// Each record's values with `|` between them.
    pub async fn rows(&self) -> Vec<String> {
        let line = |record: &inlet_ports::Record| {
            record.values.iter().map(|it| it.to_key_text()).collect::<Vec<_>>().join("|")
        };
        self.world.all("item").await.iter().map(line).collect()
    }
}

/// The records that one file gives, and then the causes of its open items, or the run's error.
pub async fn imported(fields: &str, name: &str, content: impl AsRef<[u8]>, action: &str) -> Vec<String> {
    let inbox = Inbox::new(fields, action, "").await;
    let error = inbox.deliver(name, content).world.run().await.error;
    [inbox.rows().await, inbox.world.causes().await, error.into_iter().collect()].concat()
}

#[track_caller]
pub fn assert_mentions(text: &str, phrases: &[&str]) {
    assert!(phrases.iter().all(|phrase| text.contains(phrase)), "{phrases:?} should be in: {text}");
}
