//! The parts of a request that depend on what a read has: `fragments` and `joinConditions`.

use inlet_plan::{Fragment, names_in};
use serde_json::{Value as Json, json};

use crate::config_field::{ConfigField, Named};
use crate::grammar::{Written, keys};
use crate::report::Report;
use crate::request::Mention;
use crate::scalars::read_text;
use crate::stream::WrittenCondition;
use crate::tree::Node;

keys! {
    pub struct WrittenFragment is "a fragment" {
        /// What the placeholder stands for, if each placeholder in this text has a value.
        Required "text" => text: WrittenCondition,
        /// What it stands for otherwise. Default: nothing.
        Optional "else" => fallback: String,
    }
}

impl ConfigField<Named<WrittenFragment>> {
    fn valid(&self) -> impl Iterator<Item = (&str, &WrittenFragment)> {
        self.entries().iter().filter_map(|entry| Some((entry.name.as_str(), entry.get()?)))
    }

    pub fn defines(&self, name: &str) -> bool {
        self.entries().iter().any(|entry| entry.name == name)
    }

    pub fn mentions(&self) -> impl Iterator<Item = &Mention> {
        self.valid().filter_map(|(_, fragment)| fragment.text.get()).flat_map(|text| &text.mentions)
    }

    /// An unused fragment would silently swallow the conditions in it.
    pub fn check_are_used<'a>(&self, mentions: impl Iterator<Item = &'a Mention>, report: &mut Report) {
        let used: Vec<_> = mentions.map(|mention| &mention.name).collect();
        for entry in self.entries().iter().filter(|entry| !used.contains(&&entry.name)) {
            let help = format!("Put `{{{}}}` into the request, or remove it.", entry.name);
            report.add(entry.name_at, format!("the fragment `{}` is never used", entry.name), help);
        }
    }

    pub fn plan(&self) -> Vec<Fragment> {
        let plan = |(name, fragment): (&str, &WrittenFragment)| {
            let (text, fallback) = (fragment.text.get()?.text.clone(), fragment.fallback.cloned().unwrap_or_default());
            Some(Fragment { name: name.into(), text, fallback })
        };
        self.valid().filter_map(plan).collect()
    }
}

#[derive(Clone)]
pub struct JoinText(pub String);

impl Written for JoinText {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let text = read_text(node, "text", report)?;
        let mut names: Vec<_> = names_in(text).collect();
        names.sort_unstable();
        let help = "Show how the source joins two conditions, as in `\"{a} AND {b}\"` or `\"AND({a},{b})\"`.";
        (names == ["a", "b"])
            .then(|| Self(text.into()))
            .or_else(|| node.refuse("text with `{a}` and `{b}`", help, report))
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["{a} AND {b}", "AND({a},{b})"] })
    }
}
