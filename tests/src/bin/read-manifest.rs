//! Inlet's side of `tests/tools/compare-manifests`. For each line of its input it reads one stream, and prints a line.

use std::io::stdin;

use chrono::TimeDelta;
use inlet_engine::{Fetched, StreamPosition, StreamRead, StreamReader};
use inlet_package::PackageFiles;
use inlet_ports::Watermark;
use inlet_tests::memory::Memory;
use inlet_value::{Instant, Result, Value};
use serde_json::json;

#[tokio::main]
async fn main() {
    let manifest = std::fs::read_to_string(std::env::args().nth(1).expect("the manifest's path")).unwrap();
    for line in stdin().lines() {
        let job: serde_json::Value = serde_json::from_str(&line.unwrap()).unwrap();
        let (memory, mut rows) = (Memory::new(), Vec::new());
        let outcome = match read_of(&manifest, &job, &memory) {
            Err(mistakes) => json!({ "refused": mistakes }),
            Ok(read) => match read_all(&memory, read, &mut rows).await {
                Ok(end) => json!({ "end": end }),
                Err(fault) => json!({ "error": fault.to_string() }),
            },
        };
        println!(r#"{{"outcome":{outcome},"records":{}}}"#, Value::List(rows));
    }
}

/// Each text in the config is a setting, since a package may not spell out a secret.
fn looked_up(value: &serde_json::Value, name: &str, memory: &Memory) -> serde_json::Value {
    match value {
        serde_json::Value::String(text) if text.starts_with("secret-") => {
            memory.host.set(name, text);
            json!({ "secret": name })
        }
        serde_json::Value::Object(all) => {
            let entries = all.iter().enumerate();
            entries.map(|(at, (key, value))| (key.clone(), looked_up(value, &format!("{name}_{at}"), memory))).collect()
        }
        serde_json::Value::Array(all) => {
            all.iter().enumerate().map(|(at, value)| looked_up(value, &format!("{name}_{at}"), memory)).collect()
        }
        other => other.clone(),
    }
}

fn read_of(manifest: &str, job: &serde_json::Value, memory: &Memory) -> Result<StreamRead, String> {
    let package = json!({
        "key": "test",
        "entities": [{ "key": "compared", "fields": { "number": "text" } }],
        "connectors": [{
            "key": "source", "api": "airbyte", "manifest": "manifest.yaml",
            "config": looked_up(&job["config"], "CONFIG", memory),
            "actions": [{ "key": "compared", "name": job["stream"] }],
            "imports": { "mappings": [{ "key": "compared", "match": [{ "field": "number" }] }] },
        }],
    });
    let catalog = [("manifest.yaml".to_owned(), manifest.to_owned())].into();
    let files = PackageFiles { name: "inlet.yaml".to_owned(), text: format!("{package:#}"), catalog };
    let plan = files.check().map_err(|mistakes| mistakes.0[0].message.clone())?;
    let time = |name: &str| job[name].as_str().map(|text| text.parse::<Instant>().unwrap());
    Ok(StreamRead {
        partition: plan.key.clone(),
        connector: plan.mappings[0].connector.clone(),
        stream: plan.mappings[0].stream.clone(),
        since: time("since").map(Watermark::Instant),
        keys: Vec::new(),
        now: time("now").unwrap(),
        position: StreamPosition::default(),
        deadline: Instant::MAX_UTC - TimeDelta::days(1),
        folder: "chunks/test/run/reads".to_owned(),
        parent_lists: None,
        sample: false,
        columns: Default::default(),
        has_imported: false,
        round: Default::default(),
    })
}

async fn read_all(memory: &Memory, mut read: StreamRead, rows: &mut Vec<Value>) -> Result<inlet_ports::End> {
    let ports = memory.ports();
    let mut reader = StreamReader::open(&ports, read.clone()).await?;
    loop {
        match reader.next().await? {
            Fetched::Page(page) => {
                rows.extend(page.rows.into_iter().map(|row| row.value));
                if let Some(end) = page.end {
                    return Ok(end);
                }
            }
            Fetched::Wait { delay, position } => {
                memory.host.advance(delay);
                read.position = position;
                reader = StreamReader::open(&ports, read.clone()).await?;
            }
        }
    }
}
