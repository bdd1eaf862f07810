//! A program that prints what a test has prepared, in either protocol.

use std::fs;

use inlet_plan::Protocol;
use serde_json::{Value, json};
use tempfile::TempDir;

/// It notes how it was started. With a state it prints `delta`, and else `full`. Then it runs `then`.
const SCRIPT: &str = r#"
cd "$(dirname "$0")"
case $1 in *discover) exec cat catalog ;; spec) exec cat spec ;; esac
echo "$*" >>starts
env >environment
output=full
rm -f given-state
while [ $# -gt 0 ]; do
  case $1 in
    --config) cat "$2" >given-config ;;
    --catalog) cat "$2" >given-catalog ;;
    --state) cat "$2" >given-state && output=delta ;;
  esac
  shift
done
cat $output
. ./then
"#;

pub struct ScriptedProgram {
    folder: TempDir,
    protocol: Protocol,
}

impl ScriptedProgram {
    /// Each of its streams has the key `id`.
    pub fn new(protocol: Protocol, streams: &[&str]) -> Self {
        let program = Self { folder: TempDir::new().unwrap(), protocol };
        let schema = json!({ "properties": { "id": { "type": "integer" }, "name": { "type": ["null", "string"] } } });
        let stream = |name: &&str| match protocol {
            Protocol::Singer => json!({ "stream": name, "schema": schema, "key_properties": ["id"] }),
            Protocol::Airbyte => json!({ "name": name, "json_schema": schema, "source_defined_primary_key": [["id"]],
                "supported_sync_modes": ["full_refresh", "incremental"] }),
        };
        let catalog = json!({ "streams": Value::from_iter(streams.iter().map(stream)) });
        let catalog =
            if protocol == Protocol::Singer { catalog } else { json!({ "type": "CATALOG", "catalog": catalog }) };
        for (name, text) in [
            ("program", SCRIPT),
            ("catalog", &catalog.to_string()),
            ("full", ""),
            ("delta", ""),
            ("then", ""),
            ("spec", ""),
        ] {
            program.write(name, text);
        }
        program
    }

    pub fn command(&self) -> [String; 2] {
        ["sh".to_owned(), self.folder.path().join("program").display().to_string()]
    }

    /// A connector's keys in YAML's flow style.
    pub fn keys(&self) -> String {
        let protocol = if self.protocol == Protocol::Singer { "singer" } else { "airbyte" };
        format!("api: program, protocol: {protocol}, command: {:?}", self.command())
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folder.path().join(name), text).unwrap();
    }

    /// Empty if there is no such file.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }

    /// The lines that give these rows.
    pub fn records(&self, stream: &str, rows: &Value) -> String {
        let line = |row: &Value| match self.protocol {
            Protocol::Singer => json!({ "type": "RECORD", "stream": stream, "record": row }),
            Protocol::Airbyte => {
                json!({ "type": "RECORD", "record": { "stream": stream, "data": row, "emitted_at": 1 } })
            }
        };
        rows.as_array().unwrap().iter().map(|row| format!("{}\n", line(row))).collect()
    }

    pub fn state(&self, stream: &str, bookmark: &str) -> String {
        let state = match self.protocol {
            Protocol::Singer => json!({ "type": "STATE", "value": { "bookmarks": { stream: bookmark } } }),
            Protocol::Airbyte => json!({ "type": "STATE", "state": { "type": "STREAM",
                "stream": { "stream_descriptor": { "name": stream }, "stream_state": { "at": bookmark } } } }),
        };
        format!("{state}\n")
    }
}
