//! A connector's `config`, and its check against a manifest's spec.

use inlet_manifest::Manifest;
use inlet_plan::{Setting, Template};
use inlet_value::{Value, names_a_credential};
use serde_json::{Value as Json, json};

use crate::config_field::ConfigField;
use crate::grammar::Written;
use crate::report::Report;
use crate::tree::{Content, Node};

pub struct WrittenConfig {
    pub template: Template,
    node: Node,
}

impl Written for WrittenConfig {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        node.read_entries(report)?;
        Some(Self { template: entries(node, report)?, node: node.clone() })
    }

    fn schema() -> Json {
        json!({ "type": "object" })
    }
}

fn is_looked_up(node: &Node) -> bool {
    node.lookup().is_some() || node.text().is_some_and(|text| !Setting::within(text).is_empty())
}

fn entries(node: &Node, report: &mut Report) -> Option<Template> {
    let all = node.entries()?.iter().map(|entry| Some((entry.key.to_string(), template(&entry.value, report)?)));
    all.collect::<Option<_>>().map(Template::Object)
}

fn template(node: &Node, report: &mut Report) -> Option<Template> {
    match &node.content {
        Content::Broken => None,
        _ if is_looked_up(node) => Setting::read(node, report).map(Template::Setting),
        Content::List(items) => {
            items.iter().map(|item| template(item, report)).collect::<Option<_>>().map(Template::List)
        }
        Content::Map(_) => entries(node, report),
        _ => Some(Template::Value(node.to_value_as_typed())),
    }
}

fn node_at<'a>(node: &'a Node, path: &[String]) -> Option<&'a Node> {
    path.iter().try_fold(node, |node, step| node.get(step).or_else(|| node.items()?.get(step.parse::<usize>().ok()?)))
}

pub fn check(config: &ConfigField<WrittenConfig>, manifest: &Manifest, report: &mut Report) {
    let root = config.get().map(|config| &config.node);
    let node = |path: &[String]| node_at(root?, path);
    let given = root.map_or(Value::Object(Default::default()), Node::to_value);
    let checked =
        manifest.spec.complete(&given, &|path| !path.is_empty() && node(path).is_some_and(is_looked_up), &|name| {
            manifest.mentions(name)
        });
    for mistake in checked.err().unwrap_or_default() {
        let at = node(&mistake.path).filter(|node| node.entries().is_none()).map_or(config.name_at, |node| node.at);
        report.add(at, mistake.message, mistake.help);
    }
    // Only its name can show, without the manifest, that a typed value has to be hidden.
    let secrets = manifest.spec.secret_names();
    root.into_iter().for_each(|root| {
        root.walk(&mut |place, node| {
            let name = place.last().map_or("", |(_, name)| *name);
            if secrets.contains(&name)
                && !names_a_credential(name)
                && node.text().is_some()
                && !is_looked_up(node)
                && place.last().is_some_and(|(holder, _)| holder.lookup().is_none())
            {
                report.add(
                    config.name_at,
                    format!("the connector's spec calls `{name}` a secret"),
                    "Give it as `{ secret: NAME }`.",
                );
            }
        });
    });
}
