//! The Source port's contract. An adapter joins by an `Adapter` that serves the rows below and can be made to fail.

mod adapters;

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::TimeDelta;
use inlet_package::PackageFiles;
use inlet_plan::Plan;
use inlet_ports::{
    Arguments, End, Extent, ListSpec, Ports, Position, ReadPurpose, ReadScope, Reader, Sent, Source, SourcePage,
    Watermark,
};
use inlet_tests::memory::Memory;
use inlet_value::{Result, json};
use serde_json::json;

use adapters::Backing;

macro_rules! source_conformance {
    // A program takes no arguments, and has ended before its first page is read.
    ($($case:ident),*; $($later:ident),* $(,)?) => {
        source_conformance!(@on singer_tap: $($case)*);
        source_conformance!(@on airbyte_connector: $($case)*);
        source_conformance!(@all $($case)* $($later)*);
    };
    (@all $($case:ident)*) => {
        source_conformance!(@on memory: $($case)*);
        source_conformance!(@on http_by_link: $($case)*);
        source_conformance!(@on http_by_offset: $($case)*);
        source_conformance!(@on manifest: $($case)*);
        source_conformance!(@on files: $($case)*);
        source_conformance!(@on postgres: $($case)*);
        source_conformance!(@on mariadb: $($case)*);
        source_conformance!(@on sqlite: $($case)*);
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
    a_restart_behind_the_first_page_lists_everything_again,
    no_position_request_or_fault_holds_a_secret;
    a_long_pause_is_handed_back_and_the_list_goes_on_behind_it,
    a_restart_leads_back_to_the_first_page_and_is_counted,
    an_argument_stays_one_value,
    a_lookup_tells_a_row_from_one_that_is_gone,
);

const READS: &str = "chunks/test/run/reads";
const SECRET: &str = inlet_tests::legacy::PASSWORD;
const ODD_TEAMS: [&str; 2] = ["a&team=b ' \" /..", "[a-z]* ' OR ''='"];

fn rows() -> serde_json::Value {
    let team = |id: usize| id.checked_sub(3).and_then(|odd| ODD_TEAMS.get(odd)).unwrap_or(&"b");
    let row = |id| json!({ "id": id, "team": team(id), "at": format!("2030-01-0{id}T00:00:00Z") });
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
    backing: Backing,
}

#[derive(Default)]
struct Listed {
    ids: Vec<String>,
    /// Behind each page but the last, with the number of rows before it.
    positions: Vec<(usize, Position)>,
    last: Option<SourcePage>,
}

impl Adapter {
    /// `connector` has the action `items`s `items`, `team` and `id`, the last two for the lists that take that argument.
    fn new(connector: &str, backing: Backing) -> Self {
        Self::with_files(connector, backing, BTreeMap::new())
    }

    fn with_files(connector: &str, backing: Backing, catalog: BTreeMap<String, String>) -> Self {
        let mapping = |key| format!("{{ key: {key}, entity: item, match: [{{ field: number, expr: id }}] }}");
        let text = format!(
            "key: test
entities: [{{ key: item, fields: {{ number: text }} }}]
connectors: [{{ key: erp, retries: 1, {connector}, imports: {{ mappings: [{}, {}, {}] }} }}]",
            mapping("items"),
            mapping("team"),
            mapping("id"),
        );
        let files = PackageFiles { name: "inlet.yaml".to_owned(), text, catalog };
        let (memory, plan) = (Memory::new(), files.check().unwrap_or_else(|mistakes| panic!("{mistakes}")));
        memory.host.set("TOKEN", SECRET);
        Self { memory, plan, backing }
    }

    /// Reads from the position, and has the mishap befall the third row. Returns the reader and what it has listed.
    async fn read_with(
        &self,
        mishap: Mishap,
        source: &dyn Source,
        position: &Position,
    ) -> (Box<dyn Reader>, Result<Listed>) {
        let mut reader = open(source, self.spec(), Vec::new(), position).await;
        assert!(reader.is_at_start());
        let Ok(Sent::Answered(first)) = reader.next().await else { panic!("the first page is fine") };
        assert_eq!(first.rows.len(), 2);
        let obstacle = self.backing.obstruct(mishap, &self.memory).await;
        let rest = read(&mut *reader).await;
        drop(obstacle);
        self.memory.host.advance(std::time::Duration::from_secs(3600));
        (reader, rest)
    }

    /// As a new process would.
    async fn connect(&self) -> Arc<dyn Source> {
        let ports = self.memory.ports();
        let ports = match &self.backing {
            Backing::Memory(feed) => Ports { sources: Arc::new(feed.clone()), ..ports },
            _ => ports,
        };
        let (now, connector) = (ports.clock.now(), self.plan.connectors[0].clone());
        let (package, folder) = ("test".to_owned(), READS.to_owned());
        let scope = ReadScope {
            partition: package,
            connector,
            now,
            deadline: now + TimeDelta::minutes(1),
            folder,
            is_sample: false,
            columns: Arc::default(),
            has_imported: false,
            round: Default::default(),
        };
        ports.sources.connect(&ports, scope).await.unwrap()
    }

    fn spec(&self) -> ListSpec<'_> {
        self.spec_of("items")
    }

    fn spec_of(&self, stream: &str) -> ListSpec<'_> {
        let stream = &self.plan.mapping(stream).unwrap().stream;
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
    let token = Watermark::Token(adapter.backing.token_before_the_fourth_row(&adapter).await);
    for since in [instant, token, Watermark::Token("unknown".to_owned()), Watermark::Number(1)] {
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
    let (_, rest) = adapter.read_with(Mishap::Failure, &*adapter.connect().await, &Position::default()).await;
    assert!(matches!(rest.map(|listed| listed.end()), Err(_) | Ok(Some((End::Incomplete(_), _)))));
}

async fn a_long_pause_is_handed_back_and_the_list_goes_on_behind_it(adapter: Adapter) {
    let (reader, rest) = adapter.read_with(Mishap::Pause, &*adapter.connect().await, &Position::default()).await;
    assert_eq!(rest.map(|rest| (rest.ids.len(), rest.end())).unwrap(), (0, None));
    assert_eq!(adapter.read_from(&reader.position()).await.ids, ALL[2..]);
}

async fn a_restart_leads_back_to_the_first_page_and_is_counted(adapter: Adapter) {
    let mut position = Position::default();
    for restarts in [1, 2] {
        let (mut reader, rest) = adapter.read_with(Mishap::Pause, &*adapter.connect().await, &position).await;
        assert!(rest.unwrap().end().is_none() && !reader.is_at_start());
        assert_eq!((reader.restart(), reader.restart()), (restarts, restarts));
        position = reader.position();
    }
    assert_eq!(adapter.read_from(&position).await.ids, ALL);
}

async fn a_restart_behind_the_first_page_lists_everything_again(adapter: Adapter) {
    let (_, behind_first) = adapter.read_from(&Position::default()).await.positions.remove(0);
    let mut reader = adapter.open(adapter.spec(), Vec::new(), &behind_first).await;
    assert_eq!((reader.is_at_start(), reader.restart(), reader.is_at_start()), (false, 1, true));
    assert_eq!(adapter.read_from(&reader.position()).await.ids, ALL);
}

async fn an_argument_stays_one_value(adapter: Adapter) {
    let spec = ListSpec { purpose: ReadPurpose::Children, ..adapter.spec_of("team") };
    let list = adapter.connect().await.prepare(spec).await.unwrap();
    let asked = ODD_TEAMS.into_iter().zip(["3", "4"]).map(|(team, id)| (vec![("team".to_owned(), team.into())], id));
    let mut found = 0;
    for (arguments, id) in asked.filter(|(arguments, _)| list.can_ask_for(arguments)) {
        assert_eq!(read(&mut *adapter.open(spec, arguments, &Position::default()).await).await.unwrap().ids, [id]);
        found += 1;
    }
    assert_eq!(found, if matches!(adapter.backing, Backing::Files(_)) { 1 } else { 2 }, "no value picks a folder");
}

async fn a_lookup_tells_a_row_from_one_that_is_gone(adapter: Adapter) {
    for (id, found) in [(4, &["4"][..]), (9, &[])] {
        let spec = ListSpec { purpose: ReadPurpose::OneRow, incremental: None, ..adapter.spec_of("id") };
        let mut reader = adapter.open(spec, vec![("id".to_owned(), id.into())], &Position::default()).await;
        let listed = read(&mut *reader).await.unwrap();
        assert_eq!(listed.ids, found);
        assert_eq!(listed.end(), WHOLE);
    }
}

async fn no_position_request_or_fault_holds_a_secret(adapter: Adapter) {
    let source = adapter.connect().await;
    let (reader, rest) = adapter.read_with(Mishap::Failure, &*source, &Position::default()).await;
    let fault = source.redactor().redact_fault(rest.err().unwrap());
    let shown = format!("{fault} {:?} {:?} {}", reader.position(), source.requests(), source.redactor().redact(SECRET));
    assert!(!shown.contains(SECRET), "{shown}");
}
