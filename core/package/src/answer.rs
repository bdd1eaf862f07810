//! How an action's answers are read: their format, and the rules for errors.

use encoding_rs::Encoding;
use inlet_plan::{CsvSettings, DateOffset, ErrorRule, Reaction, TableLayout};
use serde_json::{Value as Json, json};

use super::config_field::{ConfigField, List, OneOrMore};
use super::grammar::{Choice, Written, keys};
use super::report::Report;
use super::scalars::{AnswerPath, Whole, read_text};
use super::tree::Node;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FormatName {
    Json,
    JsonLines,
    Csv,
    Xml,
    Excel,
}

impl Choice for FormatName {
    const WHAT: &str = "format";
    const WORDS: &[(&str, Self)] = &[
        ("json", Self::Json),
        ("jsonl", Self::JsonLines),
        ("csv", Self::Csv),
        ("xml", Self::Xml),
        ("excel", Self::Excel),
    ];
    const FOREIGN_WORDS: &[(&str, &str)] = &[
        ("ndjson", "jsonl"),
        ("ldjson", "jsonl"),
        ("jsonlines", "jsonl"),
        ("xlsx", "excel"),
        ("xls", "excel"),
        ("ods", "excel"),
    ];
}

impl Choice for DateOffset {
    const WHAT: &str = "meaning of an offset";
    const WORDS: &[(&str, Self)] = &[("apply", Self::Apply), ("ignore", Self::Ignore)];
}

pub struct Charset(pub &'static Encoding);

impl Written for Charset {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let label = read_text(node, "a charset", report)?;
        let encoding = Encoding::for_label_no_replacement(label.as_bytes());
        encoding
            .map(Self)
            .or_else(|| node.refuse("a charset", "Use a name such as `windows-1252` or `utf-16le`.", report))
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["utf-8", "windows-1252", "utf-16le"] })
    }
}

/// An entry of `overrule`.
pub struct HintName(pub String);

impl Written for HintName {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let name = read_text(node, "the name of a sign", report)?;
        if name.split('.').any(|step| step.trim().is_empty() || step == "*") || name.trim() != name {
            let help = "Name one sign as its notice does, such as `meta.total`, `X-Total-Count` or `otherOrigin`.";
            return node.refuse("the name of a sign", help, report);
        }
        Some(Self(name.to_owned()))
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["meta.total", "X-Total-Count", "otherOrigin"] })
    }
}

keys! {
    pub struct WrittenCsv is "`csv`" {
        /// The character between values. Default: whichever of `,`, `;`, tab and `|` fits the first rows.
        Optional "delimiter" => delimiter: Delimiter,
        /// How many lines stand above the header. Default: those that look like a title.
        Optional "skipRows" => skip_rows: Whole<0>,
        /// How many rows stand below the table. Default: those that are clearly totals or notes.
        Optional "footerRows" => footer_rows: Whole<0, 20>,
        /// `false` names the columns `column1`, `column2` and so on. Default: `true`, unless the first row is data.
        Optional "header" => header: bool,
        /// `true` takes a row that ends early as blank in its last columns. Default: such a row fails the read.
        Optional "shortRows" => short_rows: bool,
    }
}

keys! {
    pub struct WrittenExcel is "`excel`" {
        /// How many rows stand above the header. Default: those that look like a title.
        Optional "skipRows" => skip_rows: Whole<0>,
        /// How many rows stand below the table. Default: those that are clearly totals or notes.
        Optional "footerRows" => footer_rows: Whole<0, 20>,
        /// `false` names the columns `column1`, `column2` and so on. Default: `true`, unless the first row is data.
        Optional "header" => header: bool,
    }
}

pub struct Delimiter(u8);

impl Written for Delimiter {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        match read_text(node, "a delimiter", report)?.as_bytes() {
            b"\\t" | b"tab" => Some(Self(b'\t')),
            [byte] if !b"\"\r\n\0".contains(byte) && !byte.is_ascii_alphanumeric() => Some(Self(*byte)),
            _ => node.refuse("one ASCII sign", "Write it in quotes, as in `\";\"` or `\"\\t\"`.", report),
        }
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": [",", ";", "\t", "|"] })
    }
}

impl WrittenCsv {
    pub fn plan(&self) -> CsvSettings {
        let allows_short_rows = self.short_rows.cloned().unwrap_or_default();
        let layout = TableLayout { allows_short_rows, ..layout(&self.skip_rows, &self.footer_rows, &self.header) };
        CsvSettings { delimiter: self.delimiter.get().map(|it| it.0), layout }
    }
}

impl WrittenExcel {
    pub fn plan(&self) -> TableLayout {
        layout(&self.skip_rows, &self.footer_rows, &self.header)
    }
}

fn layout(skip: &ConfigField<Whole<0>>, footer: &ConfigField<Whole<0, 20>>, header: &ConfigField<bool>) -> TableLayout {
    TableLayout {
        skip_rows: skip.get().map(|it| it.0),
        footer_rows: footer.get().map(|it| it.0),
        has_header: header.cloned(),
        allows_short_rows: false,
    }
}

keys! {
    pub struct WrittenErrorRule is "an error rule" {
        /// Holds for this HTTP status, or for any of a list.
        Optional "status" => status: OneOrMore<Whole<100, 599>>,
        /// Holds if the answer contains this text.
        Optional "bodyContains" => body_contains: String,
        /// Holds if the value at this dotted path is what `equals` says, or else isn't empty.
        Optional "field" => field: AnswerPath,
        /// The value that `field` is compared with.
        Optional "equals" => equals: Node,
        /// What such an answer means: `empty`, `ignore`, `finish`, `retry` or `fail`.
        Required "then" => then: Reaction,
    }
}

impl Choice for Reaction {
    const WHAT: &str = "reaction";
    const WORDS: &[(&str, Self)] = &[
        ("empty", Self::Empty),
        ("ignore", Self::Ignore),
        ("finish", Self::Finish),
        ("retry", Self::Retry),
        ("fail", Self::Fail),
    ];
}

impl ConfigField<List<WrittenErrorRule>> {
    pub fn check(&self, report: &mut Report) {
        for rule in self.values().filter(|rule| !rule.origin.is_doubtful) {
            rule.equals.needs(&rule.field, "Name the property to compare with `field`.", report);
            let has_status = rule.status.is_broken() || rule.status.get().is_some_and(|it| !it.0.0.is_empty());
            if !(has_status || rule.body_contains.is_given() || rule.field.is_given() || rule.equals.is_given()) {
                report.add(
                    rule.origin.at,
                    "this rule would hold for every answer",
                    "Add `status`, `bodyContains` or `field`.",
                );
            }
        }
    }

    pub fn plan(&self) -> impl Iterator<Item = ErrorRule> {
        self.values().filter_map(|rule| {
            Some(ErrorRule {
                statuses: rule.status.get().iter().flat_map(|it| it.0.values()).map(|status| status.0 as u16).collect(),
                body_contains: rule.body_contains.cloned(),
                field: rule.field.path(),
                equals: rule.equals.get().map(Node::to_value),
                then: rule.then.cloned()?,
            })
        })
    }
}
