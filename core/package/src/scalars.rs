//! The single values that a package holds.

use chrono::TimeDelta;
use chrono_tz::Tz;
use inlet_expr::Expr;
use inlet_plan::DottedPath;
use inlet_value::time::{StampFormat, parse_zone};
use inlet_value::{Digest, Number};
use serde_json::{Value as Json, json};

use super::config_field::ConfigField;
use super::connections::mark_inputs;
use super::grammar::Written;
use super::report::Report;
use super::tree::Node;

pub fn scalar_schema() -> Json {
    json!({ "type": ["string", "number", "boolean"] })
}

/// Any scalar but an empty one, as it is typed.
pub fn read_text<'a>(node: &'a Node, expected: &str, report: &mut Report) -> Option<&'a str> {
    let help = match node.lookup() {
        Some(_) => {
            "Only `baseUrl`, `auth`, `params`, `headers` and `body` take this form. In a path or a condition, write `{env.NAME}` or `{secret.NAME}`."
        }
        None if node.text().is_some() || node.is_null() => "Fill it in, or remove it.",
        None => "If this is meant as text, put it in quotes.",
    };
    node.text().filter(|text| !text.is_empty()).or_else(|| node.refuse(expected, help, report))
}

impl Written for String {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        read_text(node, "text", report).map(Self::from)
    }

    fn schema() -> Json {
        scalar_schema()
    }

    fn digest(&self, _: &Node) -> Digest {
        Digest::of_text(self)
    }
}

impl Written for bool {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        node.flag().or_else(|| node.refuse("`true` or `false`", "", report))
    }

    fn schema() -> Json {
        json!({ "type": "boolean" })
    }

    fn digest(&self, _: &Node) -> Digest {
        Digest::of_text(&self.to_string())
    }
}

/// A value of any kind, whose meaning depends on other keys.
impl Written for Node {
    const TAKES_NULL: bool = true;

    fn read(node: &Node, _: &mut Report) -> Option<Self> {
        Some(node.clone())
    }

    fn schema() -> Json {
        json!({})
    }
}

/// Small enough for any JSON reader to hold exactly.
const MAX_WHOLE: u64 = (1 << 53) - 1;

#[derive(Clone, Copy)]
pub struct Whole<const MIN: u64, const MAX: u64 = MAX_WHOLE>(pub u64);

impl<const MIN: u64, const MAX: u64> Written for Whole<MIN, MAX> {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        // `1.000` is a thousand to many who type it.
        let is_grouped = |text: &&str| text.split_once('.').is_some_and(|(_, behind)| behind.len() == 3);
        let number = node
            .text()
            .filter(|text| !is_grouped(text))
            .and_then(|text| u64::try_from(text.parse::<Number>().ok()?.to_i64()?).ok());
        number.filter(|number| (MIN..=MAX).contains(number)).map(Self).or_else(|| {
            let range = if MAX == MAX_WHOLE { format!("of at least {MIN}") } else { format!("from {MIN} to {MAX}") };
            node.refuse(&format!("a whole number {range}"), "", report)
        })
    }

    fn schema() -> Json {
        json!({ "type": "integer", "minimum": MIN, "maximum": MAX })
    }

    fn digest(&self, _: &Node) -> Digest {
        Digest::of_text(&self.0.to_string())
    }
}

/// Up to ten years.
pub type Minutes<const MIN: u64> = Whole<MIN, 5_270_400>;

impl<const MIN: u64> Minutes<MIN> {
    pub fn duration(&self) -> TimeDelta {
        TimeDelta::minutes(self.0.cast_signed())
    }
}

#[derive(Clone, Copy)]
pub struct Percent(pub f64);

impl Written for Percent {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let number = node.text().and_then(|text| text.trim_end_matches(['%', ' ']).parse().ok());
        let percent = number.filter(|number| (0.0..=100.0).contains(number)).map(Self);
        percent.or_else(|| node.refuse("a percentage from 0 to 100", "", report))
    }

    fn schema() -> Json {
        json!({ "type": "number", "minimum": 0, "maximum": 100 })
    }
}

impl Written for Expr {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let text = read_text(node, "an expression", report)?;
        let error = match Self::parse(text) {
            Ok(mut expr) => {
                mark_inputs(&mut expr, node.at, report);
                return Some(expr);
            }
            Err(error) => error,
        };
        report.add(
            report.narrow(node.at, text, error.span),
            error.message,
            error.help.map(sentence).unwrap_or_default(),
        );
        None
    }

    fn schema() -> Json {
        scalar_schema()
    }

    fn digest(&self, _: &Node) -> Digest {
        Digest::of_text(self.text().trim())
    }
}

fn sentence(mut phrase: String) -> String {
    if let Some(first) = phrase.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    if phrase.ends_with(['.', '?']) { phrase } else { phrase + "." }
}

impl Written for Tz {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let text = read_text(node, "a time zone", report).filter(|_| !report.is_full())?;
        parse_zone(text).map_err(|problem| report.add_sentences(node.at, &problem)).ok()
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["UTC", "Europe/Berlin", "America/New_York"] })
    }
}

impl Written for StampFormat {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let text = read_text(node, "a format", report)?;
        Self::parse(text).map_err(|problem| report.add_sentences(node.at, &problem)).ok()
    }

    fn schema() -> Json {
        json!({ "type": "string", "examples": ["iso", "epochSeconds", "epochMillis", "yyyy-MM-dd HH:mm:ss"] })
    }
}

/// A path into an answer: `data.items`, `pages[0].rows`, `` `@odata.nextLink` ``. `$` is the answer itself.
#[derive(Clone)]
pub struct AnswerPath(pub DottedPath);

impl Written for AnswerPath {
    fn read(node: &Node, report: &mut Report) -> Option<Self> {
        let help = "Join names with dots, as in `data.items`. Put a name that holds a dot in backticks.";
        node.text().and_then(split_path).map(Self).or_else(|| node.refuse("a dotted path", help, report))
    }

    fn schema() -> Json {
        scalar_schema()
    }
}

impl ConfigField<AnswerPath> {
    pub fn path(&self) -> Option<DottedPath> {
        self.get().map(|path| path.0.clone())
    }
}

fn split_path(text: &str) -> Option<DottedPath> {
    if matches!(text, "" | "$" | ".") {
        return Some(Vec::new());
    }
    let mut names = Vec::new();
    let mut rest = text.strip_prefix("$.").unwrap_or(text);
    loop {
        let (name, behind) = if let Some(quoted) = rest.strip_prefix('`') {
            quoted.split_once('`')?
        } else if let Some(index) = rest.strip_prefix('[') {
            index.split_once(']').filter(|(index, _)| index.parse::<usize>().is_ok())?
        } else {
            rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()))
        };
        if name.is_empty() {
            return None;
        }
        names.push(name.into());
        rest = match behind.chars().next() {
            None => return Some(names),
            Some('.') => &behind[1..],
            Some('[') => behind,
            Some(_) => return None,
        };
    }
}
