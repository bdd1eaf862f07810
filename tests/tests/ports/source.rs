//! The Source port's contract. An adapter joins by an `Adapter` that serves the rows below and can be made to fail.

use std::sync::{Arc, Mutex};

use chrono::TimeDelta;
use inlet_package::PackageFiles;
use inlet_plan::Plan;
use inlet_ports::{
    Arguments, End, Extent, ListSpec, Ports, Position, ReadPurpose, ReadScope, Reader, Sent, Source, SourcePage,
    Watermark,
};
use inlet_tests::memory::{Memory, MemorySource};
use inlet_tests::source::{Answer, TestSource};
use inlet_value::{Result, json};
use serde_json::json;

macro_rules! source_conformance {
    ($($case:ident),* $(,)?) => {
        source_conformance!(@on memory: $($case)*);
        source_conformance!(@on http_by_link: $($case)*);
        source_conformance!(@on http_by_offset: $($case)*);
    };
    (@on $adapter:ident: $($case:ident)*) => {
        mod $adapter {
            $(#[tokio::test]
            async fn $case() {
                super::$case(super::Adapter::$adapter().await).await;
            })*
        }
    };
}

source_conformance!(
    a_list_without_a_watermark_has_every_row_once_and_says_that_it_is_full,
    any_stored_position_leads_to_the_same_rest_in_another_process,
    a_list_that_leaves_rows_out_for_a_watermark_never_says_that_it_is_full,
    a_failure_never_passes_for_a_shorter_list,
    a_long_pause_is_handed_back_and_the_list_goes_on_behind_it,
    a_restart_leads_back_to_the_first_page_and_is_counted,
    an_argument_stays_one_value,
    a_lookup_tells_a_row_from_one_that_is_gone,
    no_position_request_or_fault_holds_a_secret,
);

const SECRET: &str = "s3cret-of-the-source";
const ODD_TEAM: &str = "a&team=b ' \" /..";

fn rows() -> serde_json::Value {
    let row = |id| json!({ "id": id, "team": if id == 3 { ODD_TEAM } else { "b" }, "at": format!("2030-01-0{id}T00:00:00Z") });
    (1..=5).map(row).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    Failure,
    Pause,
}

struct Adapter {
    memory: Memory,
    plan: Plan,
    /// `None` for HTTP, where each process has an adapter of its own.
    feed: Option<MemorySource>,
    /// For the page that begins at the third row.
    mishap: Arc<Mutex<Option<Mishap>>>,
    _server: Option<TestSource>,
}

#[derive(Default)]
struct Listed {
    ids: Vec<String>,
    /// Behind each page but the last, with the number of rows before it.
    positions: Vec<(usize, Position)>,
    last: Option<SourcePage>,
}

impl Adapter {
    fn new(url: &str, pagination: &str) -> Self {
        let text = format!(
            "key: test
entities: [{{ key: item, fields: {{ number: text }} }}]
connectors:
  - {{ key: erp, baseUrl: '{url}', retries: 1, auth: {{ type: bearer, token: {{ secret: TOKEN }} }},
      actions: [{{ key: items, path: /items, records: data, pagination: {pagination} }}],
      streams: [{{ key: items, incremental: {{ field: at, arg: since }} }}],
      imports: {{ mappings: [{{ key: items, entity: item, match: [{{ field: number, expr: id }}] }}] }} }}"
        );
        let files = PackageFiles { name: "inlet.yaml".to_owned(), text, catalog: Default::default() };
        let (memory, plan) = (Memory::new(), files.check().unwrap_or_else(|mistakes| panic!("{mistakes}")));
        memory.host.set("TOKEN", SECRET);
        Self { memory, plan, feed: None, mishap: Arc::default(), _server: None }
    }

    async fn memory() -> Self {
        let feed = MemorySource::default();
        feed.list("items", &rows().as_array().unwrap()[..3].into());
        feed.list("items", &rows());
        Self { feed: Some(feed), ..Self::new("http://127.0.0.1", "{ type: none }") }
    }

    async fn http_by_link() -> Self {
        Self::http("{ type: nextUrl, urlPath: next }", true).await
    }

    async fn http_by_offset() -> Self {
        Self::http("{ type: offset, param: offset }", false).await
    }

    /// The server echoes the secret in its links and its errors.
    async fn http(pagination: &str, has_links: bool) -> Self {
        let server = TestSource::start().await;
        let adapter = Self::new(server.url(), pagination);
        let mishap = adapter.mishap.clone();
        server.route("/items", move |request| {
            let offset = request.param("offset").map_or(0, |offset| offset.parse().unwrap());
            let mut mishap = mishap.lock().unwrap();
            if offset == 2 && *mishap == Some(Mishap::Failure) {
                return Answer::json(json!({ "error": format!("{SECRET} is not welcome") })).with_status(500);
            }
            if mishap.take_if(|_| offset == 2).is_some() {
                return Answer::status(429).header("retry-after", 3600);
            }
            let is_asked_for = |row: &&serde_json::Value| {
                request.param("team").is_none_or(|team| row["team"] == team)
                    && request.param("id").is_none_or(|id| row["id"].as_i64() == id.parse().ok())
                    && request.param("since").is_none_or(|since| row["at"].as_str() >= Some(&since))
            };
            let all = rows();
            let listed: Vec<_> = all.as_array().unwrap().iter().filter(is_asked_for).skip(offset).collect();
            let next = (has_links && listed.len() > 2).then(|| format!("/items?offset={}&key={SECRET}", offset + 2));
            Answer::json(json!({ "data": listed[..listed.len().min(2)], "next": next }))
        });
        Self { _server: Some(server), ..adapter }
    }

    fn at_the_third_row(&self, mishap: Mishap) {
        match (&self.feed, mishap) {
            (Some(feed), Mishap::Failure) => feed.feed().fails_at = Some(2),
            (Some(feed), Mishap::Pause) => feed.feed().pauses_at = Some(2),
            (None, _) => *self.mishap.lock().unwrap() = Some(mishap),
        }
    }

    /// As a new process would.
    async fn connect(&self) -> Arc<dyn Source> {
        let ports = self.memory.ports();
        let ports = Ports { sources: self.feed.clone().map_or(ports.sources.clone(), |feed| Arc::new(feed)), ..ports };
        let (now, connector) = (ports.clock.now(), self.plan.connectors[0].clone());
        let (package, folder) = ("test".to_owned(), "chunks/test/run/reads".to_owned());
        let scope = ReadScope {
            package,
            connector,
            now,
            deadline: now + TimeDelta::minutes(1),
            folder,
            is_sample: false,
            columns: Arc::default(),
        };
        ports.sources.connect(&ports, scope).await.unwrap()
    }

    fn spec(&self) -> ListSpec<'_> {
        let stream = &self.plan.mappings[0].stream;
        let (query, primary_key, incremental) =
            (stream.query().unwrap(), &stream.primary_key, stream.own_incremental());
        ListSpec { query, primary_key, incremental, since: None, purpose: ReadPurpose::Rows }
    }

    async fn open(&self, spec: ListSpec<'_>, arguments: Arguments, position: &Position) -> Box<dyn Reader> {
        open(&*self.connect().await, spec, arguments, position).await
    }

    async fn read_from(&self, position: &Position) -> Listed {
        read(&mut *self.open(self.spec(), Vec::new(), position).await).await.unwrap()
    }
}

/// The position has been through storage.
async fn open(source: &dyn Source, spec: ListSpec<'_>, arguments: Arguments, position: &Position) -> Box<dyn Reader> {
    let list = source.prepare(spec).await.unwrap();
    let position = serde_json::from_str(&serde_json::to_string(position).unwrap()).unwrap();
    list.clone().open(arguments, 0..list.slices(), position).unwrap()
}

/// Up to the end or a pause.
async fn read(reader: &mut dyn Reader) -> Result<Listed> {
    let mut listed = Listed::default();
    while let Sent::Answered(page) = reader.next().await? {
        for row in &page.rows {
            assert_eq!(json::parse(&row.json).unwrap(), row.value);
            listed.ids.push(row.value.get("id").unwrap().to_text().into_owned());
        }
        if page.end.is_some() {
            return Ok(Listed { last: Some(page), ..listed });
        }
        listed.positions.push((listed.ids.len(), reader.position()));
    }
    Ok(listed)
}

impl Listed {
    fn end(&self) -> Option<(End, Extent)> {
        self.last.as_ref().and_then(|page| Some((page.end.clone()?, page.extent)))
    }
}

const ALL: [&str; 5] = ["1", "2", "3", "4", "5"];
const WHOLE: Option<(End, Extent)> = Some((End::Complete, Extent::Full));

async fn a_list_without_a_watermark_has_every_row_once_and_says_that_it_is_full(adapter: Adapter) {
    let listed = adapter.read_from(&Position::default()).await;
    assert_eq!(listed.ids, ALL);
    assert_eq!(listed.end(), WHOLE);
}

async fn any_stored_position_leads_to_the_same_rest_in_another_process(adapter: Adapter) {
    let positions = adapter.read_from(&Position::default()).await.positions;
    assert!(positions.len() >= 2);
    for (before, position) in positions.iter().rev().chain(&positions) {
        let rest = adapter.read_from(position).await;
        assert_eq!(rest.ids, ALL[*before..]);
        assert_eq!(rest.end(), WHOLE);
    }
}

async fn a_list_that_leaves_rows_out_for_a_watermark_never_says_that_it_is_full(adapter: Adapter) {
    let instant = Watermark::Instant("2030-01-04T00:00:00Z".parse().unwrap());
    let mut deltas = 0;
    for since in
        [instant, Watermark::Token("1".to_owned()), Watermark::Token("unknown".to_owned()), Watermark::Number(1)]
    {
        let spec = ListSpec { since: Some(&since), ..adapter.spec() };
        let listed = read(&mut *adapter.open(spec, Vec::new(), &Position::default()).await).await.unwrap();
        if listed.end() == WHOLE {
            assert_eq!(listed.ids, ALL, "{since:?}");
        } else {
            assert_eq!(listed.ids, ["4", "5"], "{since:?}");
            assert_eq!(listed.end(), Some((End::Complete, Extent::Delta)));
            deltas += 1;
        }
    }
    assert_eq!(deltas, 1, "each adapter knows one of these watermarks");
}

async fn a_failure_never_passes_for_a_shorter_list(adapter: Adapter) {
    adapter.at_the_third_row(Mishap::Failure);
    let listed = read(&mut *adapter.open(adapter.spec(), Vec::new(), &Position::default()).await).await;
    assert!(matches!(listed.map(|listed| listed.end()), Err(_) | Ok(Some((End::Incomplete(_), _)))));
}

async fn a_long_pause_is_handed_back_and_the_list_goes_on_behind_it(adapter: Adapter) {
    adapter.at_the_third_row(Mishap::Pause);
    let mut reader = adapter.open(adapter.spec(), Vec::new(), &Position::default()).await;
    let first = read(&mut *reader).await.unwrap();
    assert_eq!((first.ids.len(), first.end()), (2, None));
    adapter.memory.host.advance(std::time::Duration::from_secs(3600));
    assert_eq!(adapter.read_from(&reader.position()).await.ids, ALL[2..]);
}

async fn a_restart_leads_back_to_the_first_page_and_is_counted(adapter: Adapter) {
    let mut position = Position::default();
    for restarts in [1, 2] {
        adapter.at_the_third_row(Mishap::Pause);
        let mut reader = adapter.open(adapter.spec(), Vec::new(), &position).await;
        assert!(reader.is_at_start());
        read(&mut *reader).await.unwrap();
        assert!(!reader.is_at_start());
        assert_eq!((reader.restart(), reader.restart()), (restarts, restarts));
        position = reader.position();
        adapter.memory.host.advance(std::time::Duration::from_secs(3600));
    }
    assert_eq!(adapter.read_from(&position).await.ids, ALL);
}

async fn an_argument_stays_one_value(adapter: Adapter) {
    let spec = ListSpec { purpose: ReadPurpose::Children, ..adapter.spec() };
    let mut reader = adapter.open(spec, vec![("team".to_owned(), ODD_TEAM.into())], &Position::default()).await;
    assert_eq!(read(&mut *reader).await.unwrap().ids, ["3"]);
}

async fn a_lookup_tells_a_row_from_one_that_is_gone(adapter: Adapter) {
    for (id, found) in [(4, &["4"][..]), (9, &[])] {
        let spec = ListSpec { purpose: ReadPurpose::OneRow, incremental: None, ..adapter.spec() };
        let mut reader = adapter.open(spec, vec![("id".to_owned(), id.into())], &Position::default()).await;
        let listed = read(&mut *reader).await.unwrap();
        assert_eq!(listed.ids, found);
        assert_eq!(listed.end(), WHOLE);
    }
}

async fn no_position_request_or_fault_holds_a_secret(adapter: Adapter) {
    adapter.at_the_third_row(Mishap::Failure);
    let source = adapter.connect().await;
    let mut reader = open(&*source, adapter.spec(), Vec::new(), &Position::default()).await;
    let fault = source.redactor().redact_fault(read(&mut *reader).await.err().unwrap());
    let shown = format!("{fault} {:?} {:?} {}", reader.position(), source.requests(), source.redactor().redact(SECRET));
    assert!(!shown.contains(SECRET), "{shown}");
}
