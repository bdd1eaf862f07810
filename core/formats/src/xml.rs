//! XML as values. An element with attributes or children is an object, and any other is its text. Children of one
//! name are a list if there are several. Names lose their namespace prefix.

use std::io::{BufRead, BufReader};

use indexmap::IndexMap;
use inlet_value::json::MAX_DEPTH;
use inlet_value::{Fault, Object, Result, Text, Value};
use quick_xml::events::{BytesRef, BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::text::{LineCounter, Metered, not_utf8};
use super::{Envelope, RowOutput};

/// Holds the text of an element that is an object.
const TEXT: &str = "_text";

/// In `records`, stands for an element of any name.
pub const ANY: &str = "*";

/// A whole document in UTF-8, as an object whose one property is the root.
pub fn parse(document: &[u8]) -> Result<Value> {
    walk(document, |_| 0, |_, _, value| Ok(Some(value)))
}

/// As [`parse`], without the elements that have these names.
pub fn parse_without(document: &[u8], names: &[&str]) -> Result<Value> {
    walk(
        document,
        |_| 0,
        |_, open, value| Ok(Some(value).filter(|_| open.last().is_none_or(|it| !names.contains(&&*it.name)))),
    )
}

/// `records` may begin at the root or below it. Without it, the rows are the root's children.
pub(super) fn decode(text: BufReader<Metered<'_>>, records: &[String], output: &mut RowOutput<'_>) -> Result<Envelope> {
    let any_child = [ANY.to_owned(), ANY.to_owned()];
    let path = if records.is_empty() { &any_child } else { records };
    let (mut row_name, mut has_holder, mut has_empty_list) = (None, false, false);
    let value = walk(
        LineCounter { text, line: 1 },
        |text| text.line,
        |text, open, value| {
            if !leads_along(open, path) {
                let is_holder = leads_along(open, &path[..path.len() - 1]);
                has_holder |= is_holder && value.get("error").is_none();
                has_empty_list |= is_holder && is_empty_holder(&open[open.len() - 1], &value);
                return Ok(Some(value));
            }
            let name = &open[open.len() - 1].name;
            if row_name.get_or_insert_with(|| name.clone()) != name || (records.is_empty() && value.as_str().is_some())
            {
                return Err(Fault::permanent(format!(
                    "the root's children aren't one kind of row: there is a `{name}`"
                ))
                .remedy("Set `records` to the path of the rows' elements, such as `orders.order`."));
            }
            text.text.get_mut().end_row();
            output.push(value, None, open[open.len() - 1].line).map(|()| None)
        },
    )?;
    Ok(Envelope { value, has_list: output.count > 0 || has_empty_list, has_holder, notices: Vec::new() })
}

fn leads_along(open: &[Element], path: &[String]) -> bool {
    let is_named = |(element, step): (&Element, &String)| step == ANY || element.name == local_name(step);
    let follows = |elements: &[Element]| elements.len() == path.len() && elements.iter().zip(path).all(is_named);
    let starts_at_root = path.first().is_some_and(|step| is_named((&open[0], step)));
    follows(if starts_at_root { open } else { &open[1..] })
}

/// Whether the element is an empty list. If it has other children instead of rows, they may be an error's text, or rows
/// whose name was misspelt.
fn is_empty_holder(holder: &Element, value: &Value) -> bool {
    let is_blank = value.get(TEXT).unwrap_or(value).as_str().is_none_or(|text| text.trim().is_empty());
    (!holder.has_children && is_blank) || inlet_value::envelope::says_list_has_ended(value)
}

fn local_name(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

#[derive(Default)]
struct Element {
    name: Text,
    attributes: Vec<(Text, Value)>,
    children: IndexMap<Text, Vec<Value>>,
    has_children: bool,
    text: String,
    is_nil: bool,
    line: u64,
}

/// Builds the document's value. `take` gets each element as it closes, with the path to it, and gives back what is
/// to stay in the document.
fn walk<R: BufRead>(
    text: R,
    line_of: impl Fn(&R) -> u64,
    mut take: impl FnMut(&mut R, &[Element], Value) -> Result<Option<Value>>,
) -> Result<Value> {
    let mut reader = Reader::from_reader(text);
    reader.config_mut().expand_empty_elements = true;
    // The first open element stands for the document itself.
    let (mut open, mut buffer) = (vec![Element::default()], Vec::new());
    loop {
        buffer.clear();
        let at = reader.buffer_position();
        let event = reader.read_event_into(&mut buffer).map_err(|error| fault(error, at))?;
        let depth = open.len() - 1;
        match event {
            Event::Start(_) if depth >= MAX_DEPTH / 2 => {
                return Err(malformed(format!("it nests deeper than the limit of {} elements", MAX_DEPTH / 2), at));
            }
            Event::Start(start) => {
                let element = Element::open(&start).map_err(|error| fault(error, at))?;
                open.push(Element { line: line_of(reader.get_ref()), ..element });
            }
            Event::End(_) if depth > 0 => {
                let value = open[depth].take_value();
                let kept = take(reader.get_mut(), &open[1..], value)?;
                let name = open.remove(depth).name;
                open[depth - 1].adopt(name, kept);
            }
            Event::Text(text) => open[depth].text.push_str(&text.xml10_content()),
            Event::CData(text) => open[depth].text.push_str(&text.xml10_content()),
            Event::GeneralRef(name) => open[depth].text.push_str(&resolve(&name).map_err(|it| malformed(it, at))?),
            Event::Eof if depth > 0 => return Err(malformed(format!("it is cut off in `{}`", open[depth].name), at)),
            Event::Eof if !open[0].has_children => return Err(malformed("it has no element".to_owned(), at)),
            Event::Eof => return Ok(open[0].take_value()),
            _ => {}
        }
    }
}

impl Element {
    fn open(start: &BytesStart<'_>) -> Result<Self, quick_xml::Error> {
        let mut element = Self { name: local_name(start.name().as_ref()).into(), ..Self::default() };
        for attribute in start.attributes() {
            let attribute = attribute?;
            let value = attribute.normalized_value(XmlVersion::Implicit1_0)?;
            match (attribute.key.prefix(), local_name(attribute.key.as_ref())) {
                _ if attribute.key.as_namespace_binding().is_some() => {}
                (Some(_), "nil" | "null") => element.is_nil = matches!(&*value, "true" | "1"),
                // These describe the element's schema, and would turn plain text into an object.
                (Some(_), "type" | "space") => {}
                (_, name) => element.attributes.push((name.into(), Value::from(&*value))),
            }
        }
        Ok(element)
    }

    fn adopt(&mut self, name: Text, child: Option<Value>) {
        self.has_children = true;
        // Trimming the end too would scan the blanks between all earlier children again.
        if self.text.trim_start().is_empty() {
            self.text.clear();
        }
        if let Some(child) = child {
            self.children.entry(name).or_default().push(child);
        }
    }

    fn take_value(&mut self) -> Value {
        if self.is_nil {
            return Value::Null;
        }
        if self.attributes.is_empty() && !self.has_children {
            return std::mem::take(&mut self.text).into();
        }
        let mut properties = std::mem::take(&mut self.attributes);
        for (name, _) in properties.iter_mut().filter(|(name, _)| self.children.contains_key(name)) {
            name.insert(0, '@');
        }
        properties.extend(
            self.children.drain(..).map(|(name, mut values)| {
                (name, if values.len() == 1 { values.remove(0) } else { Value::List(values) })
            }),
        );
        if !self.text.trim().is_empty() {
            properties.push((TEXT.into(), self.text.trim().into()));
        }
        Value::Object(Object::from(properties))
    }
}

/// Entities that a document declares itself aren't expanded, so none can multiply or read a file.
pub(crate) fn resolve(reference: &BytesRef<'_>) -> Result<String, String> {
    let character = reference.resolve_char_ref().map_err(|error| error.to_string())?;
    let predefined = || quick_xml::escape::resolve_predefined_entity(reference).map(str::to_owned);
    character.map(String::from).or_else(predefined).ok_or_else(|| {
        format!("it uses the entity {}, which XML doesn't predefine", Value::from(&**reference).excerpt())
    })
}

fn fault(error: quick_xml::Error, at: u64) -> Fault {
    match error {
        quick_xml::Error::Encoding(_) => not_utf8(&format!("the answer near byte {at}")),
        other => malformed(std::error::Error::source(&other).unwrap_or(&other).to_string(), at),
    }
}

fn malformed(cause: String, at: u64) -> Fault {
    Fault::permanent(format!("the answer can't be read as XML near byte {at}: {cause}"))
        .remedy("Check the action's `path`, `format` and `records`.")
}

#[cfg(test)]
mod tests {
    use super::{TEXT, parse};
    use inlet_value::Value;

    #[test]
    fn text_in_front_of_many_children_is_read_in_linear_time() {
        let document = format!("<list>note{}</list>", format!("{:60}<row/>", "").repeat(50_000));
        let value = parse(document.as_bytes()).unwrap();
        assert_eq!(value.get("list").and_then(|list| list.get(TEXT)).and_then(Value::as_str), Some("note"));
    }
}
