//! Finds the limits that an action's request puts on its rows, in a GraphQL query too.

use graphql_parser::query as graphql;
use graphql_parser::query::{Definition, OperationDefinition, Selection, SelectionSet};
use inlet_http::Request;
use inlet_http::caps::{self, Cap, in_value};
use inlet_plan::{Action, Body, GraphQl};
use inlet_value::{Value, json};

/// GraphQL fragments may include each other in a cycle.
const MAX_FRAGMENT_DEPTH: usize = 16;

pub fn of_request(action: &Action, request: &Request) -> Vec<Cap> {
    let Some(Body::GraphQl(query)) = &action.body else { return caps::of_request(request) };
    let mut caps = caps::of_request(&Request { body: None, ..request.clone() });
    if let Ok(body) = json::parse(request.body.as_deref().unwrap_or_default()) {
        in_graphql(query, &body, &action.records, &mut caps);
    }
    caps
}

/// Only the fields on the way to the rows count: the `first` of a list within a row caps that list.
fn in_graphql(query: &GraphQl, body: &Value, records: &[String], caps: &mut Vec<Cap>) {
    let Ok(document) = graphql::parse_query::<String>(&query.query) else { return };
    let operation = document.definitions.iter().find_map(|definition| match definition {
        Definition::Operation(OperationDefinition::SelectionSet(selections)) => Some((selections, &[][..])),
        Definition::Operation(OperationDefinition::Query(it))
            if query.operation.is_none() || it.name == query.operation =>
        {
            Some((&it.selection_set, &it.variable_definitions[..]))
        }
        _ => None,
    });
    let Some((mut selections, declared)) = operation else { return };
    let variable = |name: &str| {
        let default = || declared.iter().find(|it| it.name == name)?.default_value.as_ref();
        let given = body.get("variables").and_then(|variables| variables.get(name)).cloned();
        given.or_else(|| Some(argument(default()?, &|_| Value::Null))).unwrap_or_default()
    };
    let mut found = Vec::new();
    for step in records.iter().skip(1) {
        match field(&document, selections, step, 0) {
            Some(field) => {
                field.arguments.iter().for_each(|(name, it)| in_value(name, &argument(it, &variable), &mut found));
                selections = &field.selection_set;
            }
            // An index picks one item of the list so far, whatever its cap.
            None => found.clear(),
        }
    }
    caps.append(&mut found);
}

fn field<'a, 'q>(
    document: &'a graphql::Document<'q, String>,
    selections: &'a SelectionSet<'q, String>,
    name: &str,
    depth: usize,
) -> Option<&'a graphql::Field<'q, String>> {
    selections.items.iter().find_map(|selection| match selection {
        Selection::Field(field) => (field.alias.as_ref().unwrap_or(&field.name) == name).then_some(field),
        Selection::InlineFragment(fragment) => field(document, &fragment.selection_set, name, depth),
        Selection::FragmentSpread(spread) => document.definitions.iter().find_map(|definition| match definition {
            Definition::Fragment(it) if it.name == spread.fragment_name && depth < MAX_FRAGMENT_DEPTH => {
                field(document, &it.selection_set, name, depth + 1)
            }
            _ => None,
        }),
    })
}

/// Converts those parts of an argument that can hold a cap.
fn argument(value: &graphql::Value<'_, String>, variable: &dyn Fn(&str) -> Value) -> Value {
    match value {
        graphql::Value::Int(number) => number.as_i64().map(Value::from).unwrap_or_default(),
        graphql::Value::Variable(name) => variable(name),
        graphql::Value::Object(fields) => {
            Value::Object(fields.iter().map(|(name, value)| (name.as_str(), argument(value, variable))).collect())
        }
        _ => Value::Null,
    }
}
