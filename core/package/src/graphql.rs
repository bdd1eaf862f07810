//! A GraphQL action's query, and what it says about its variables.

use std::cell::OnceCell;

use graphql_parser::query::{Definition, OperationDefinition, Type, VariableDefinition, parse_query};
use inlet_plan::placeholders;
use serde_json::{Value as Json, json};

use super::config_field::ConfigField;
use super::grammar::Written;
use super::report::{Report, TextSpan, listing};
use super::request::is_built_in;
use super::scalars::read_text;
use super::tree::Node;

const MAX_QUERY_BYTES: usize = 64 << 10;

/// GraphQL or SQL, as the action's `api` says.
pub struct WrittenQuery {
    pub text: String,
    /// Set once the text is checked as GraphQL. `None` if it is none.
    operations: OnceCell<Option<Vec<GraphqlOperation>>>,
}

pub struct GraphqlOperation {
    name: Option<String>,
    is_query: bool,
    pub variables: Vec<Variable>,
}

pub struct Variable {
    pub name: String,
    /// It can't be null and has no default.
    pub is_required: bool,
}

impl Written for WrittenQuery {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let text = read_text(node, "a query", report)?;
        if text.len() > MAX_QUERY_BYTES {
            report.add(node.at, "the query is larger than the limit of 64 kB", "Shorten it.");
            return None;
        }
        Some(Self { text: text.into(), operations: OnceCell::new() })
    }

    fn schema() -> Json {
        json!({ "type": "string" })
    }
}

fn operations_in(text: &str, at: TextSpan, report: &mut Report) -> Option<Vec<GraphqlOperation>> {
    if let Some(found) = placeholders(text).find(|found| is_built_in(found.name)) {
        let help = "Declare a variable in the query, and give it the placeholder under `variables`.";
        report.add(report.narrow(at, text, found.bytes), "placeholders aren't filled in `query`", help);
        return None;
    }
    let document = parse_query::<String>(text).map_err(|error| report_syntax(&error.to_string(), text, at, report));
    let operations = document.ok()?.definitions.into_iter().filter_map(|definition| match definition {
        Definition::Operation(operation) => Some(GraphqlOperation::of(operation)),
        Definition::Fragment(_) => None,
    });
    Some(operations.collect())
}

/// The parser gives its error as text alone: `…at LINE:COLUMN`, and then a line for each finding.
fn report_syntax(error: &str, query: &str, scalar: TextSpan, report: &mut Report) {
    let (head, findings) = error.trim().split_once('\n').unwrap_or((error, ""));
    let place = head.rsplit(' ').next().and_then(|place| {
        let (line, column) = place.split_once(':')?;
        let start: usize =
            query.split_inclusive('\n').take(line.parse::<usize>().ok()?.checked_sub(1)?).map(str::len).sum();
        let (offset, character) = query[start..].char_indices().nth(column.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some(start + offset..start + offset + character.len_utf8())
    });
    let at = place.map_or(scalar, |place| report.narrow(scalar, query, place));
    let help: Vec<_> =
        findings.lines().map(|finding| format!("{}.", finding.split('[').next().unwrap_or(finding))).collect();
    report.add(at, "this is not valid GraphQL", help.join(" "));
}

impl GraphqlOperation {
    fn of(definition: OperationDefinition<'_, String>) -> Self {
        let (name, is_query, variables) = match definition {
            OperationDefinition::SelectionSet(_) => (None, true, Vec::new()),
            OperationDefinition::Query(query) => (query.name, true, query.variable_definitions),
            OperationDefinition::Mutation(mutation) => (mutation.name, false, Vec::new()),
            OperationDefinition::Subscription(subscription) => (subscription.name, false, Vec::new()),
        };
        let variables = variables.into_iter().map(|VariableDefinition { name, var_type, default_value, .. }| {
            Variable { name, is_required: matches!(var_type, Type::NonNullType(_)) && default_value.is_none() }
        });
        Self { name, is_query, variables: variables.collect() }
    }

    /// A dotted name leads into a variable that is an object.
    pub fn declares(&self, name: &str) -> bool {
        self.variables.iter().any(|variable| name.split('.').next() == Some(&variable.name))
    }

    pub fn check_declares(&self, name: &str, at: TextSpan, report: &mut Report) {
        if !self.declares(name) {
            let declared = listing(self.variables.iter().map(|variable| variable.name.as_str()), "and");
            let others = if self.variables.is_empty() { String::new() } else { format!(" It has {declared}.") };
            report.add(at, format!("the query declares no variable `${name}`"), format!("Declare it there.{others}"));
        }
    }
}

impl ConfigField<WrittenQuery> {
    /// The operation that the server will run.
    pub fn operation(&self, chosen: &ConfigField<String>, report: &mut Report) -> Option<&GraphqlOperation> {
        let query = self.get()?;
        let operations = query.operations.get_or_init(|| operations_in(&query.text, self.at, report));
        let operations = operations.as_ref().filter(|_| !chosen.is_broken())?;
        let operation = match (chosen.get(), operations.as_slice()) {
            (None, [only]) => only,
            (None, others) => {
                let help = if others.is_empty() { "Add a `query { … }`." } else { "Name one with `operation`." };
                report.add(self.name_at, format!("the query has {} operations", others.len()), help);
                return None;
            }
            (Some(name), _) => {
                operations.iter().find(|operation| operation.name.as_ref() == Some(name)).or_else(|| {
                    report.unknown(chosen.at, "operation", name, operations.iter().filter_map(|it| it.name.as_deref()));
                    None
                })?
            }
        };
        if !operation.is_query {
            report.add(
                self.name_at,
                "only a `query` can be read",
                "Inlet repeats requests, so they must change nothing.",
            );
        }
        operation.is_query.then_some(operation)
    }
}
