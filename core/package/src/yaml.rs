//! Builds the tree of a YAML or JSON file from the parser's events.

use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Tag};
use indexmap::IndexMap;

use super::report::{Report, TextSpan};
use super::tree::{Content, MapEntry, Node};

const MAX_DEPTH: usize = 64;
const MAX_ALIASED_BYTES: usize = 4 << 20;

const QUOTE_IT: &str = "If this is meant as text, put all of it in quotes.";

/// Loads the files of one package, which share the limit on aliases.
#[derive(Default)]
pub struct Loader {
    aliased_bytes: usize,
    is_lenient: bool,
}

/// A node, and how many levels of lists and maps it has.
#[derive(Clone)]
struct Built {
    node: Node,
    height: usize,
}

/// A list or a map that is still being parsed.
struct OpenNode {
    at: TextSpan,
    anchor: usize,
    is_broken: bool,
    children: Vec<Node>,
    height: usize,
}

impl Loader {
    /// For a file that was written for another program. Of a repeated key the last counts, and likely typos pass.
    pub fn lenient() -> Self {
        Self { aliased_bytes: 0, is_lenient: true }
    }

    /// Gives a broken node if the file can't be read to its end.
    pub fn load(&mut self, name: &str, text: &str, report: &mut Report) -> Node {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        let start = TextSpan { file: report.add_file(name, text), start: 0, end: 0 };
        let mut root = None;
        if let Some(bytes) = (!self.is_lenient).then(|| stray_space(text)).flatten() {
            let at = TextSpan { start: bytes.start, end: bytes.end, ..start };
            let help = "Replace it with an ordinary space. It often comes with text that is copied from a web page.";
            report.add(at, "this is a no-break space, which YAML doesn't take for a space", help);
        } else {
            root = self.build(text, start, report);
        }
        root.unwrap_or(Node::broken(start))
    }

    fn build(&mut self, text: &str, start: TextSpan, report: &mut Report) -> Option<Node> {
        let mut root = Node { at: start, content: Content::Null, size: 1 };
        let mut open = Vec::<OpenNode>::new();
        let mut anchors = HashMap::<usize, Built>::new();
        let options = granit_parser::options! { emit_comments: false };
        for next in Parser::new_from_str_with_options(text, options) {
            let (event, span) = next.map_err(|error| report_syntax(&error, start, report)).ok()?;
            let bytes = span.byte_range().unwrap_or_default();
            let at = TextSpan { start: bytes.start, end: bytes.end, ..start };
            let tag_bytes = span.tag_span().and_then(|tag| tag.byte_range()).unwrap_or(bytes);
            let tag_at = TextSpan { start: tag_bytes.start, end: tag_bytes.end, ..start };
            let is_broken = event.tag().is_some_and(|tag| !accept_tag(tag, tag_at, report));
            let (built, anchor) = match event {
                Event::Scalar { anchor_id, .. } if is_broken => {
                    (Built { node: Node::broken(at), height: 0 }, anchor_id)
                }
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let is_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    let is_plain = matches!(style, ScalarStyle::Plain { .. }) && !is_text;
                    (Built { node: scalar(&value, is_plain, at), height: 0 }, anchor_id)
                }
                Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                    open.push(OpenNode { at, anchor: anchor_id, is_broken, children: Vec::new(), height: 1 });
                    check_depth(open.len(), at, report)?;
                    continue;
                }
                Event::SequenceEnd { .. } => open.pop()?.close(at, |items| Content::List(items.into())),
                Event::MappingEnd { .. } if self.is_lenient => {
                    open.pop()?.close(at, |nodes| Content::Map(entries(nodes, true, report).into()))
                }
                Event::MappingEnd { .. } => open.pop()?.close(at, |nodes| map(nodes, text, report)),
                Event::Alias { anchor_id, .. } => (self.expand(anchors.get(&anchor_id), open.len(), at, report)?, 0),
                _ => continue,
            };
            if anchor != 0 {
                anchors.insert(anchor, built.clone());
            }
            if let Some(parent) = open.last_mut() {
                parent.height = parent.height.max(built.height + 1);
                parent.children.push(built.node);
            } else if root.is_null() {
                root = built.node;
            } else if !built.node.is_null() {
                report.add(built.node.at, "the file has a second document", "Remove the `---` line above this one.");
                return None;
            }
        }
        Some(root)
    }

    fn expand(&mut self, anchored: Option<&Built>, depth: usize, at: TextSpan, report: &mut Report) -> Option<Built> {
        let Some(anchored) = anchored else {
            report.add(at, "this alias stands inside its own anchor", "A value can't contain itself.");
            return None;
        };
        check_depth(depth + anchored.height, at, report)?;
        self.aliased_bytes += anchored.node.size;
        if self.aliased_bytes > MAX_ALIASED_BYTES {
            report.add(at, "aliases repeat more than the limit of 4 MB", "Use fewer aliases, or smaller anchors.");
            return None;
        }
        Some(anchored.clone())
    }
}

impl OpenNode {
    fn close(self, end: TextSpan, content: impl FnOnce(Vec<Node>) -> Content) -> (Built, usize) {
        let at = TextSpan { end: end.end, ..self.at };
        let size = 2 + self.children.iter().map(|child| child.size).sum::<usize>();
        let content = if self.is_broken { Content::Broken } else { content(self.children) };
        (Built { node: Node { at, content, size }, height: self.height }, self.anchor)
    }
}

/// The first no-break space that stands where YAML's syntax needs a space: in the indentation, or behind a dash, a comma
/// or a key. One within a value is text.
fn stray_space(text: &str) -> Option<Range<usize>> {
    const NO_BREAK: [char; 3] = ['\u{a0}', '\u{202f}', '\u{2007}'];
    let mut spaces = text.match_indices(NO_BREAK).map(|(at, space)| at..at + space.len()).peekable();
    spaces.peek()?;
    // With ordinary spaces of the same length in their place, the parser shows which of them lie in no scalar.
    let plain: String =
        text.chars().map(|it| if NO_BREAK.contains(&it) { " ".repeat(it.len_utf8()) } else { it.into() }).collect();
    let mut texts = Vec::new();
    for next in Parser::new_from_str(&plain) {
        match next {
            Ok((Event::Scalar { .. } | Event::Comment { .. }, span)) => texts.extend(span.byte_range()),
            Err(_) if Parser::new_from_str(text).all(|next| next.is_ok()) => return None,
            Err(_) => break,
            Ok(_) => {}
        }
    }
    spaces.find(|space| {
        let before = text[..space.start].rsplit('\n').next().unwrap_or_default();
        let is_syntax = before.ends_with([':', '-', ',', '{', '[']) || before.trim().is_empty();
        let is_behind_key = !before.contains(':') && text[space.end..].starts_with(':');
        (is_syntax || is_behind_key) && !texts.iter().any(|scalar| scalar.contains(&space.start))
    })
}

fn scalar(text: &str, is_plain: bool, at: TextSpan) -> Node {
    let is_null = is_plain && matches!(text, "" | "~" | "null" | "Null" | "NULL");
    let content = if is_null { Content::Null } else { Content::Scalar { text: text.into(), is_plain } };
    Node { at, content, size: text.len() + 2 }
}

/// YAML takes `{ fields: id,name }` for two keys, the second without a value, which is never what was meant.
fn map(nodes: Vec<Node>, file: &str, report: &mut Report) -> Content {
    let lacks_colon = |key: &Node| file.get(key.at.end..).is_some_and(|rest| !rest.trim_start().starts_with(':'));
    let bare = nodes.chunks_exact(2).find(|pair| pair[1].is_null() && lacks_colon(&pair[0]));
    let Some((key, name)) = bare.and_then(|pair| Some((&pair[0], pair[0].text()?))) else {
        return Content::Map(entries(nodes, false, report).into());
    };
    let help = if name.contains(':') {
        "Put a space behind the colon."
    } else if nodes.len() == 2 {
        // A placeholder without quotes.
        return Content::Scalar { text: format!("{{{name}}}").into(), is_plain: false };
    } else {
        "Between braces a comma ends a value. Put a value that holds commas in quotes."
    };
    report.add(key.at, format!("YAML reads `{name}` as a key without a value"), help);
    Content::Broken
}

/// Pairs keys with their values. A map's own keys win over merged ones, and an earlier merge over a later.
fn entries(nodes: Vec<Node>, may_repeat: bool, report: &mut Report) -> Vec<MapEntry> {
    let mut entries = IndexMap::<Rc<str>, MapEntry>::new();
    let mut merged = Vec::new();
    let mut nodes = nodes.into_iter();
    while let (Some(key), Some(value)) = (nodes.next(), nodes.next()) {
        let Content::Scalar { text, is_plain } = &key.content else {
            key.refuse::<()>("a name", QUOTE_IT, report);
            continue;
        };
        if *is_plain && &**text == "<<" {
            merged.extend_from_slice(value.items().unwrap_or(std::slice::from_ref(&value)));
        } else if let Some(first) = entries.get(text).filter(|_| !may_repeat) {
            let help = format!("The first is on {}. Keep one of them.", report.place(first.key_at, key.at));
            report.add(key.at, format!("the key `{text}` is given twice"), help);
        } else {
            entries.insert(text.clone(), MapEntry { key: text.clone(), key_at: key.at, value });
        }
    }
    for map in &merged {
        let others = map.entries().or_else(|| map.refuse("a map to merge", "Write `<<: *anchor`.", report));
        for entry in others.unwrap_or_default() {
            entries.entry(entry.key.clone()).or_insert_with(|| entry.clone());
        }
    }
    entries.into_values().collect()
}

fn accept_tag(tag: &Tag, at: TextSpan, report: &mut Report) -> bool {
    let is_known = tag.core_suffix().is_some();
    if !is_known {
        let help = match tag.suffix() {
            lookup @ ("secret" | "env") => format!("Write `{{ {lookup}: NAME }}`."),
            _ => QUOTE_IT.into(),
        };
        report.add(at, "YAML reads a value that begins with `!` as a tag", help);
    }
    is_known
}

fn check_depth(depth: usize, at: TextSpan, report: &mut Report) -> Option<()> {
    if depth <= MAX_DEPTH {
        return Some(());
    }
    report.add(at, too_deep(), "Flatten this value.");
    None
}

fn too_deep() -> String {
    format!("lists and maps are nested deeper than the limit of {MAX_DEPTH}")
}

fn report_syntax(error: &ScanError, file: TextSpan, report: &mut Report) {
    let start = error.marker().byte_offset().unwrap_or_default();
    let at = TextSpan { start, end: start + 1, ..file };
    let help = match error.kind() {
        // The scanner looks ahead, so it can hit its own, higher depth limit before ours is reached.
        ErrorKind::RecursionLimitExceeded => return report.add(at, too_deep(), "Flatten this value."),
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabInIndentation
        | ErrorKind::TabInPlainScalar => "Indent with spaces.",
        ErrorKind::UnknownAnchor => {
            "Define the anchor with `&name` above its first use. Text that begins with `*` needs quotes."
        }
        _ => {
            "Check the indentation and the brackets. Text needs quotes if it begins with a sign or holds `: `, and \
             inside brackets also if it holds a comma or a bracket."
        }
    };
    report.add(at, format!("this is not valid YAML: {}", error.info()), help);
}
