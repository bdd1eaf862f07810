//! Each adapter with the suite's rows behind it, in pages of two.

use std::any::Any;
use std::fs::{self, File};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use inlet_plan::{DatabaseKind, Protocol};
use inlet_ports::{Position, Watermark};
use inlet_tests::files::deliver;
use inlet_tests::legacy::Legacy;
use inlet_tests::manifest::{BY_OFFSET, ManifestStream, SINCE, manifest};
use inlet_tests::memory::{Memory, MemorySource};
use inlet_tests::program::ScriptedProgram;
use inlet_tests::source::{Answer, TestSource};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Adapter, Mishap, READS, SECRET, rows};

/// A database's page is cut by its bytes.
const FILLER_BYTES: usize = 2_200_000;

const SAME_ACTION: &str = "{ key: team, action: items }, { key: id, action: items }";

pub enum Backing {
    Memory(MemorySource),
    Http(Arc<Mutex<Option<Mishap>>>, #[expect(dead_code, reason = "it serves until it is dropped")] TestSource),
    Files(TempDir),
    Sql(Legacy),
    Program(#[expect(dead_code, reason = "its files last until it is dropped")] ScriptedProgram),
}

fn http_connector(url: &str, pagination: &str) -> String {
    format!(
        "baseUrl: '{url}', auth: {{ type: bearer, token: {{ secret: TOKEN }} }},
        actions: [{{ key: items, path: /items, records: data, pagination: {pagination} }}],
        streams: [{{ key: items, incremental: {{ field: at, arg: since }} }}, {SAME_ACTION}]"
    )
}

impl Adapter {
    pub async fn memory() -> Self {
        let feed = MemorySource::default();
        feed.list("items", &rows().as_array().unwrap()[..3].into());
        feed.list("items", &rows());
        Self::new(&http_connector("http://127.0.0.1", "{ type: none }"), Backing::Memory(feed))
    }

    pub async fn http_by_link() -> Self {
        Self::http("{ type: nextUrl, urlPath: next }", true).await
    }

    pub async fn http_by_offset() -> Self {
        Self::http("{ type: offset, param: offset }", false).await
    }

    async fn http(pagination: &str, has_links: bool) -> Self {
        let (server, due) = Self::serve(has_links).await;
        Self::new(&http_connector(server.url(), pagination), Backing::Http(due, server))
    }

    pub async fn manifest() -> Self {
        let (server, due) = Self::serve(false).await;
        let requester = "request_parameters: { team: '{{ stream_partition.team }}', id: '{{ stream_partition.id }}' }";
        let items =
            ManifestStream { own: SINCE, retriever: BY_OFFSET, requester, ..ManifestStream::at("items", "/items") };
        let files = [("manifest.yaml".to_owned(), manifest(&[items]).replace("SOURCE", server.url()))].into();
        let keys = "api: airbyte, manifest: manifest.yaml, config: { pin: { secret: TOKEN } }";
        Self::with_files(&format!("{keys}, streams: [{SAME_ACTION}]"), Backing::Http(due, server), files)
    }

    pub async fn singer_tap() -> Self {
        Self::program(Protocol::Singer)
    }

    pub async fn airbyte_connector() -> Self {
        Self::program(Protocol::Airbyte)
    }

    /// Its output is cut into pages by its bytes.
    fn program(protocol: Protocol) -> Self {
        let (program, mut rows) = (ScriptedProgram::new(protocol, &["items"]), rows());
        (0..4).for_each(|at| rows[at]["filler"] = "x".repeat(600_000).into());
        program.write("full", &(program.records("items", &rows) + &program.state("items", SECRET)));
        program.write("delta", &program.records("items", &rows.as_array().unwrap()[3..].into()));
        let connector =
            format!("{}, config: {{ token: {{ secret: TOKEN }} }}, streams: [{SAME_ACTION}]", program.keys());
        Self::new(&connector, Backing::Program(program))
    }

    /// The server echoes the secret in its links and its errors.
    async fn serve(has_links: bool) -> (TestSource, Arc<Mutex<Option<Mishap>>>) {
        let (server, due) = (TestSource::start().await, Arc::new(Mutex::new(None)));
        let mishap = due.clone();
        server.route("/items", move |request| {
            let offset = request.param("offset").map_or(0, |offset| offset.parse().unwrap());
            let mut mishap = mishap.lock().unwrap();
            if offset == 2 && *mishap == Some(Mishap::Failure) {
                return Answer::json(json!({ "error": format!("{SECRET} is not welcome") })).with_status(500);
            }
            if mishap.take_if(|_| offset == 2).is_some() {
                return Answer::status(429).header("retry-after", 3600);
            }
            let is_asked_for = |row: &&Value| {
                request.param("team").is_none_or(|team| row["team"] == team)
                    && request.param("id").is_none_or(|id| row["id"].as_i64() == id.parse().ok())
                    && request.param("since").is_none_or(|since| row["at"].as_str() >= Some(&since))
            };
            let all = rows();
            let listed: Vec<_> = all.as_array().unwrap().iter().filter(is_asked_for).skip(offset).collect();
            let next = (has_links && listed.len() > 2).then(|| format!("/items?offset={}&key={SECRET}", offset + 2));
            Answer::json(json!({ "data": listed[..listed.len().min(2)], "next": next }))
        });
        (server, due)
    }

    /// The folder's name is the secret.
    pub async fn files() -> Self {
        let (folder, rows) = (TempDir::new().unwrap(), rows());
        for (name, part) in [("items-1", 0..2), ("items-2", 2..3), ("items-3", 3..5)] {
            deliver(&file(&folder, name), json!(rows.as_array().unwrap()[part]).to_string());
        }
        deliver(&file(&folder, "team-b"), json!([rows[0], rows[1], rows[4]]).to_string());
        deliver(&file(&folder, &format!("team-{}", super::ODD_TEAMS[1])), json!([rows[3]]).to_string());
        deliver(&file(&folder, "id-4"), rows[3].to_string());
        let connector = format!(
            "api: files, baseUrl: '{}/{{secret.TOKEN}}', streams: [{{ key: team, args: {{ team: b }} }}, {{ key: id, args: {{ id: 1 }} }}],
            actions: [{{ key: items, path: 'items-*.json', files: new }}, {{ key: team, path: 'team-{{team}}.json', files: all }},
                {{ key: id, path: 'id-{{id}}.json' }}]",
            folder.path().display()
        );
        Self::new(&connector, Backing::Files(folder))
    }

    pub async fn postgres() -> Self {
        Self::sql(DatabaseKind::Postgres, "timestamptz", &format!("repeat('x', {FILLER_BYTES})")).await
    }

    pub async fn mariadb() -> Self {
        Self::sql(DatabaseKind::MySql, "datetime", &format!("repeat('x', {FILLER_BYTES})")).await
    }

    pub async fn sqlite() -> Self {
        Self::sql(DatabaseKind::Sqlite, "text", &format!("hex(zeroblob({FILLER_BYTES} / 2))")).await
    }

    async fn sql(kind: DatabaseKind, stamp: &str, filler: &str) -> Self {
        let values = |row: &Value| {
            let (team, at) = (row["team"].as_str().unwrap().replace('\'', "''"), row["at"].as_str().unwrap());
            let at = if kind == DatabaseKind::MySql { at.trim_end_matches('Z') } else { at };
            format!("({}, '{team}', '{at}', {})", row["id"], if row["id"].as_i64() < Some(4) { filler } else { "''" })
        };
        let rows: Vec<_> = rows().as_array().unwrap().iter().map(values).collect();
        let long = if kind == DatabaseKind::MySql { "longtext" } else { "text" };
        let table = format!("CREATE TABLE items (id integer PRIMARY KEY, team text, at {stamp}, filler {long})");
        let legacy = Legacy::with(kind, &format!("{table}; INSERT INTO items VALUES {}", rows.join(", "))).await;
        let connector = format!(
            "api: sql, baseUrl: '{}', timeoutSeconds: 4, actions: [{{ key: items, table: items }}],
            streams: [{{ key: items, filter: \"team <> {{secret.TOKEN}}\", incremental: {{ field: at }} }}, {SAME_ACTION}]",
            legacy.url().replace(SECRET, "{secret.TOKEN}")
        );
        Self::new(&connector, Backing::Sql(legacy))
    }
}

fn file(folder: &TempDir, name: &str) -> PathBuf {
    folder.path().join(SECRET).join(format!("{name}.json"))
}

impl Backing {
    /// Called behind the second row. A pause lasts at least until the result is dropped.
    pub async fn obstruct(&self, mishap: Mishap, memory: &Memory) -> Box<dyn Any> {
        match (self, mishap) {
            (Self::Memory(feed), Mishap::Failure) => feed.feed().fails_at = Some(2),
            (Self::Memory(feed), Mishap::Pause) => feed.feed().pauses_at = Some(2),
            (Self::Http(due, _), _) => *due.lock().unwrap() = Some(mishap),
            (Self::Files(folder), Mishap::Failure) => deliver(&file(folder, "items-2"), "[{"),
            (Self::Files(folder), Mishap::Pause) => {
                return Box::new(File::options().append(true).open(file(folder, "items-2")).unwrap());
            }
            (Self::Program(_), _) => memory.ports().staging.clear(READS).await.unwrap(),
            (Self::Sql(legacy), Mishap::Failure) => legacy.run("DROP TABLE items").await,
            (Self::Sql(legacy), Mishap::Pause) => {
                let session = legacy.session().await;
                let lock = match legacy.kind {
                    DatabaseKind::Postgres => "BEGIN; LOCK TABLE items",
                    DatabaseKind::MySql => "LOCK TABLES items WRITE",
                    DatabaseKind::Sqlite => "BEGIN EXCLUSIVE",
                };
                session.run(lock).await;
                return Box::new(session);
            }
        }
        Box::new(())
    }

    /// A token that only an adapter with tokens of its own knows.
    pub async fn token_before_the_fourth_row(&self, adapter: &Adapter) -> String {
        let watermark = async || adapter.read_from(&Position::default()).await.last.unwrap().watermark;
        let watermark = match self {
            Self::Program(_) => watermark().await,
            Self::Files(folder) => {
                let (last, aside) = (file(folder, "items-3"), file(folder, "aside"));
                fs::rename(&last, &aside).unwrap();
                let watermark = watermark().await;
                fs::rename(aside, last).unwrap();
                watermark
            }
            _ => return "1".to_owned(),
        };
        let Some(Watermark::Token(token)) = watermark else { panic!("{watermark:?} is no token") };
        token
    }
}
