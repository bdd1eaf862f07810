//! The example's mappings, fed through OData, GraphQL and CSV.

use std::fs;

use inlet_tests::cli::{Project, repository};
use inlet_tests::dataset::Dataset;
use inlet_tests::servers::Server;
use serde_json::{Value, json};

use crate::odata_service::{self, key_of};
use crate::records;

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    OData(u8),
    GraphQl,
    Csv,
}

struct Served {
    protocol: Protocol,
    server: Server,
    dataset: Dataset,
    _files: Project,
}

impl Served {
    fn by(protocol: Protocol) -> Self {
        let (files, dataset) = (Project::empty(), Dataset::load());
        let server = if let Protocol::OData(version) = protocol {
            Server::odata(&[odata_service::write(&dataset, version, files.path())])
        } else {
            dataset.prepare(files.path());
            Server::datasette(&files.path().join("chinook.db"))
        };
        Self { protocol, server, dataset, _files: files }
    }

    /// The action that lists a table. For GraphQL, `variable` is declared and used in `filter`.
    fn action(&self, key: &str, table: &str, [variable, filter]: [&str; 2]) -> Value {
        match self.protocol {
            Protocol::OData(_) => json!({ "key": key, "path": table, "params": { "$orderby": key_of(table) },
                "pagination": { "type": "offset", "param": "$skip", "sizeParam": "$top", "size": 100 } }),
            Protocol::Csv => {
                json!({ "key": key, "path": format!("{table}.csv"), "format": "csv", "params": { "_stream": "on" } })
            }
            Protocol::GraphQl => {
                let columns: Vec<_> = self.dataset.tables[table][0].as_object().unwrap().keys().cloned().collect();
                let selection = format!("nodes {{ {} }} pageInfo {{ endCursor hasNextPage }}", columns.join(" "));
                json!({ "key": key, "records": "data.rows.nodes",
                    "query": format!("query($after: String {variable}) {{ rows: {table}(first: 100, after: $after {filter}) {{ {selection} }} }}"),
                    "pagination": { "type": "cursor", "param": "after",
                        "cursorPath": "data.rows.pageInfo.endCursor", "hasMorePath": "data.rows.pageInfo.hasNextPage" } })
            }
        }
    }

    /// Runs the example's mappings for `tables`, whose streams are plain actions unless `streams` declares them.
    fn import(&self, tables: &[&str], more_actions: &[Value], streams: Value) -> Project {
        let stream_key = |table: &str| format!("{}{}s", table[..1].to_lowercase(), &table[1..]);
        let actions = tables.iter().map(|table| self.action(&stream_key(table), table, [""; 2]));
        let (api, root) = match self.protocol {
            Protocol::OData(version) => (format!("odataV{version}"), format!("v{version}")),
            Protocol::GraphQl => ("graphql".into(), "graphql".into()),
            Protocol::Csv => ("rest".into(), "chinook".into()),
        };
        let connector = json!({ "key": "chinook", "catalog": true, "api": api, "timeoutSeconds": 900, "streams": streams,
            "baseUrl": format!("{}/{root}", self.server.url()),
            "actions": actions.chain(more_actions.iter().cloned()).collect::<Vec<_>>() });

        let example = |name: &str| fs::read_to_string(repository().join("examples/chinook").join(name)).unwrap();
        let (package, mappings) = (example("datasette.yaml"), example("connectors/chinook.yaml"));
        let entities = &package[package.find("\nentities:").unwrap()..];
        let project = Project::new(&format!("key: chinook\nconnectors: [{connector}]{entities}"));
        let is_wanted = |mapping: &&str| tables.iter().any(|it| mapping.starts_with(&format!("{}\n", stream_key(it))));
        let wanted: Vec<_> = mappings.split("\n    - key: ").filter(is_wanted).collect();
        project.write(
            "connectors/chinook.yaml",
            &format!("imports:\n  mappings:\n    - key: {}", wanted.join("\n    - key: ")),
        );
        project.inlet(&["run"]).expect_status(0);
        project
    }

    fn gives_the_check_figures(&self) {
        let tables: Vec<_> = self.dataset.tables.keys().map(String::as_str).collect();
        let project = self.import(&tables, &[], json!([]));
        assert_eq!(records::figures(&project.database()), self.dataset.figures);
        records::assert_invoices_equal_their_lines(&project.database());
        // CSV can't tell null from empty text.
        if self.protocol != Protocol::Csv {
            records::assert_equal_to_rows(&project.database(), &self.dataset);
        }
    }

    /// `stream` holds the further keys of the stream of invoices.
    fn evaluates_the_filter(&self, action: Value, mut stream: Value) {
        (stream["key"], stream["action"]) = ("invoices".into(), action["key"].clone());
        let project = self.import(&["Invoice"], &[action], json!([stream]));
        assert_eq!(count(&project, "invoice"), self.dataset.figures.usa_and_canada_invoices_since_2025);
    }

    /// `lines` and `invoices` are the declarations of those streams, less their keys.
    fn gives_every_line(&self, actions: &[Value], mut invoices: Value, mut lines: Value) {
        (invoices["key"], invoices["primaryKey"]) = ("invoices".into(), "InvoiceId".into());
        (lines["key"], lines["primaryKey"]) = ("invoiceLines".into(), "InvoiceLineId".into());
        let project = self.import(&["Invoice", "InvoiceLine"], actions, json!([invoices, lines]));
        assert_eq!(count(&project, "invoiceLine"), self.dataset.figures.invoice_lines);
        records::assert_invoices_equal_their_lines(&project.database());
    }
}

fn count(project: &Project, entity: &str) -> i64 {
    project.database().query_row(&format!("SELECT count(*) FROM {entity}"), [], |row| row.get(0)).unwrap()
}

fn the_store_arrives_through_odata(version: u8) {
    let served = Served::by(Protocol::OData(version));
    served.gives_the_check_figures();
    // This server can't parse V2's decimal literals, such as `1.5M`, so only the exact-text tests cover those.
    let filter = r#""BillingCountry" IN ('USA','Canada') and InvoiceDate >= '2025-01-01 00:00:00'"#;
    served.evaluates_the_filter(served.action("all", "Invoice", [""; 2]), json!({ "filter": filter }));

    let of_one = json!({ "key": "ofOne", "path": "Invoice({id})/Lines" });
    let each = json!({ "action": "ofOne", "each": { "stream": "invoices", "args": { "id": "InvoiceId" } } });
    served.gives_every_line(&[of_one], json!({}), each);
    // Without pages, since the server works the long filter out for the whole table each time.
    let of_many = json!({ "key": "ofMany", "path": "InvoiceLine" });
    let each = json!({ "stream": "invoices", "batch": 20 });
    let batched = json!({ "action": "ofMany", "filter": "InvoiceId IN ({parentKeys})", "each": each });
    served.gives_every_line(&[of_many], json!({}), batched);
    let mut expanded = served.action("expanded", "Invoice", [""; 2]);
    expanded["params"]["$expand"] = "Lines".into();
    let unnest = json!({ "unnest": { "stream": "invoices", "path": "Lines" } });
    served.gives_every_line(&[expanded], json!({ "action": "expanded" }), unnest);
}

#[test]
fn the_store_arrives_through_odata_v2() {
    the_store_arrives_through_odata(2);
}

#[test]
fn the_store_arrives_through_odata_v4() {
    the_store_arrives_through_odata(4);
}

#[test]
fn the_store_arrives_through_graphql() {
    let served = Served::by(Protocol::GraphQl);
    served.gives_the_check_figures();
    let filter = "BillingCountry in ('USA', 'Canada') and InvoiceDate >= '2025-01-01'";
    let filtered = served.action("filtered", "Invoice", ["$sql: String", "where: $sql"]);
    served.evaluates_the_filter(filtered, json!({ "filter": filter, "filterArg": "sql" }));

    let of_one = served.action("ofOne", "InvoiceLine", ["$id: Int!", "filter: { InvoiceId: { eq: $id } }"]);
    let each = json!({ "action": "ofOne", "each": { "stream": "invoices", "args": { "id": "InvoiceId" } } });
    served.gives_every_line(&[of_one], json!({}), each);
    let mut of_many = served.action("ofMany", "InvoiceLine", ["$ids: [Int]", "filter: { InvoiceId: { in: $ids } }"]);
    of_many["variables"] = json!({ "ids": "{parentKeys}" });
    served.gives_every_line(&[of_many], json!({}), json!({ "action": "ofMany", "each": { "stream": "invoices" } }));
}

#[test]
fn the_store_arrives_through_csv() {
    let served = Served::by(Protocol::Csv);
    served.gives_the_check_figures();
    let mut filtered = served.action("filtered", "Invoice", [""; 2]);
    filtered["params"]["BillingCountry__in"] = "USA,Canada".into();
    served.evaluates_the_filter(filtered, json!({ "filter": "InvoiceDate >= '2025-01-01'", "filterArg": "_where" }));

    served.gives_every_line(
        &[],
        json!({}),
        json!({ "each": { "stream": "invoices", "args": { "InvoiceId": "InvoiceId" } } }),
    );
    let mut of_many = served.action("ofMany", "InvoiceLine", [""; 2]);
    of_many["params"]["InvoiceId__in"] = "{parentKeys}".into();
    served.gives_every_line(&[of_many], json!({}), json!({ "action": "ofMany", "each": { "stream": "invoices" } }));
}
