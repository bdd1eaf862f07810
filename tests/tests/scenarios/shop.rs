//! The package of the scenarios about whole documents: orders, and whatever a scenario adds to them.

use inlet_tests::world::World;
use serde_json::{Value, json};

use crate::people::list_changes;

/// Each part is items of a YAML flow sequence.
#[derive(Clone, Copy)]
pub struct Shop<'a> {
    pub entities: &'a str,
    pub actions: &'a str,
    pub streams: &'a str,
    pub importers: &'a str,
    pub mappings: &'a [&'a str],
}

pub const ORDERS: &str =
    "key: orders, entity: order, match: [{ field: number, expr: id }], fields: [{ target: state }]";
pub const LINES: &str = "key: lines, composite: { type: child, parent: orders, link: order }, \
    match: [{ field: line, expr: id }], fields: [{ target: count, type: integer }]";
/// Whose ids are unique across orders.
pub const UNIQUE_LINES: &str = "key: lines, composite: { type: child, parent: orders, link: order, uniqueKeys: true }, \
    match: [{ field: line, expr: id }], fields: [{ target: count, type: integer }]";
pub const CUSTOMERS: &str =
    "key: customers, entity: customer, match: [{ field: number, expr: id }], fields: [{ target: name }]";

pub const SHOP: Shop<'static> = Shop {
    entities: "
      { key: order, fields: { number: text, state: text, customer: { type: ref, entity: customer }, lines: array,
                              notes: array, carrier: text, note: text } },
      { key: customer, fields: { number: text, name: text, email: text, parent: { type: ref, entity: customer },
                                 favourite: { type: ref, entity: order } } }",
    actions: "",
    streams: "",
    importers: "",
    mappings: &[ORDERS, LINES],
};

/// Orders and lines have a change stamp `at`, and take the watermark as `since`.
pub const STAMPED_SHOP: Shop<'static> = Shop {
    streams: "{ key: orders, incremental: { field: at, arg: since } }, { key: lines, incremental: { field: at, arg: since } }",
    ..SHOP
};

impl Shop<'_> {
    pub async fn push(self, world: &mut World) {
        let Self { entities, actions, streams, importers, mappings } = self;
        let listed =
            ["orders", "lines", "customers", "notes", "gone"].map(|key| format!("{{ key: {key}, path: /{key} }}"));
        let (listed, mappings) = (listed.join(", "), mappings.join(" }, { "));
        let package = format!(
            "key: shop
entities: [{entities}]
connectors:
  - {{ key: erp, baseUrl: 'SOURCE', actions: [{listed}, {actions}], streams: [{streams}],
      imports: {{ importers: [{importers}], mappings: [{{ {mappings} }}] }} }}
"
        );
        world.push(&package).await;
    }
}

/// A change stamp this many hours into the night before a world's clock starts.
pub fn hour(hour: usize) -> String {
    format!("2030-06-01T0{hour}:00:00Z")
}

/// Each as its id and the hour of its last change.
pub fn list_orders(world: &World, orders: &[(usize, usize)]) {
    let row = |(id, at): &(usize, usize)| json!({ "id": id, "state": format!("as of {at}"), "at": hour(*at) });
    list_changes(world, "/orders", orders.iter().map(row).collect());
}

/// Each as its order, its id, and the hour of its last change, which is its count too.
pub fn list_lines(world: &World, lines: &[(usize, usize, usize)]) {
    list_changes(world, "/lines", lines.iter().map(|(order, id, at)| line(*order, *id, *at)).collect());
}

pub fn line(order: usize, id: usize, at: usize) -> Value {
    json!({ "order": order, "id": id, "count": at, "at": hour(at) })
}

/// An order with the lines of these ids as its `items`.
pub fn nesting(id: usize, at: usize, items: &[usize]) -> Value {
    let items: Value = items.iter().map(|id| json!({ "id": id, "count": at })).collect();
    json!({ "id": id, "at": hour(at), "items": items })
}

/// Each order's lines, such as `1×3 2×1` for lines 1 and 2 with their counts.
pub async fn lines(world: &World) -> Vec<String> {
    let short = |array: String| {
        let Ok(Value::Array(lines)) = serde_json::from_str(&array) else { return "no array".to_owned() };
        lines.iter().map(|line| format!("{}×{}", line["line"], line["count"])).collect::<Vec<_>>().join(" ")
    };
    world.column("order", "lines").await.into_iter().map(short).collect()
}

/// A column with each id of `referent` replaced by that record's first field, as in `<7>`.
pub async fn referred(world: &World, entity: &str, field: &str, referent: &str) -> Vec<String> {
    let referents = world.all(referent).await;
    let name = |text: &str| match referents.iter().find(|record| record.id.as_str() == text) {
        Some(record) => format!("<{}>", record.values[0].to_key_text()),
        None => text.to_owned(),
    };
    // An id is a whole value, or stands between quotes in a list or a child.
    let named = |value: &String| value.split('"').map(name).collect::<Vec<_>>().join("\"");
    world.column(entity, field).await.iter().map(named).collect()
}

/// Runs once more, in full.
pub async fn assert_is_settled(world: &World) {
    world.spy.take_writes();
    let run = world.run_full().await;
    assert_eq!((run.error, world.spy.take_writes()), (None, 0), "a run without changes has written");
}

/// The application's own way into a local world's target.
pub fn database(world: &World) -> rusqlite::Connection {
    rusqlite::Connection::open(world.folder.as_ref().expect("a local world").path().join("inlet.db")).unwrap()
}
