//! A file's nodes as they are spelled, with no alias or merge key resolved.

use std::ops::Range;

use granit_parser::{Event, Parser};

use super::operation::Step;

#[derive(Debug)]
pub struct Syntax {
    pub bytes: Range<usize>,
    /// 0 if it has none.
    pub anchor: usize,
    pub form: Form,
    /// A list's items, or a map's keys and values in turn.
    pub children: Vec<Syntax>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Form {
    Scalar(String),
    Alias(usize),
    List { is_flow: bool },
    Map { is_flow: bool },
}

const MAX_DEPTH: usize = 128;

impl Syntax {
    /// `None` for a file that is empty or no YAML.
    pub fn parse(text: &str) -> Option<Self> {
        let mut open = Vec::<Self>::new();
        for next in Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) {
            let (event, span) = next.ok()?;
            let bytes = span.byte_range().unwrap_or_default();
            let node = |anchor, form| Self { bytes: bytes.clone(), anchor, form, children: Vec::new() };
            let opens_with = |bracket: &str| text.get(bytes.clone()).is_some_and(|it| it.starts_with(bracket));
            let mut closed = match event {
                Event::Scalar { value, anchor_id, .. } => node(anchor_id, Form::Scalar(value.into())),
                Event::Alias { anchor_id, .. } => node(0, Form::Alias(anchor_id)),
                Event::SequenceStart { anchor_id, .. } if open.len() < MAX_DEPTH => {
                    open.push(node(anchor_id, Form::List { is_flow: opens_with("[") }));
                    continue;
                }
                Event::MappingStart { anchor_id, .. } if open.len() < MAX_DEPTH => {
                    open.push(node(anchor_id, Form::Map { is_flow: opens_with("{") }));
                    continue;
                }
                Event::SequenceStart { .. } | Event::MappingStart { .. } => return None,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let mut closed = open.pop()?;
                    closed.bytes.end =
                        if closed.is_flow() { bytes.start + 1 } else { closed.children.last()?.bytes.end };
                    closed
                }
                _ => continue,
            };
            closed.bytes.end = closed.bytes.start + text.get(closed.bytes.clone())?.trim_end().len();
            let Some(parent) = open.last_mut() else { return Some(closed) };
            if let Some(key) = parent.children.last().filter(|_| parent.is_map() && parent.children.len() % 2 == 1)
                && matches!(&closed.form, Form::Scalar(value) if value.is_empty() || value == "~")
                && !text[closed.bytes.clone()].starts_with(['"', '\'', '~'])
            {
                closed.bytes = key.colon_end(text)..key.colon_end(text);
            }
            parent.children.push(closed);
        }
        None
    }

    pub fn is_flow(&self) -> bool {
        matches!(self.form, Form::List { is_flow: true } | Form::Map { is_flow: true })
    }

    pub fn is_map(&self) -> bool {
        matches!(self.form, Form::Map { .. })
    }

    pub fn text(&self) -> &str {
        if let Form::Scalar(text) = &self.form { text } else { "" }
    }

    /// Of a map's key.
    pub fn colon_end(&self, text: &str) -> usize {
        let rest = text[self.bytes.end..].trim_start();
        rest.strip_prefix(':').map_or(self.bytes.end, |rest| text.len() - rest.len())
    }

    pub fn visit<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        self.children.iter().for_each(|child| child.visit(visit));
    }

    /// The path to the innermost node that holds these bytes. A key counts as its value. It ends before a key whose bytes
    /// aren't to be shown.
    pub fn path_to(&self, bytes: &Range<usize>, is_shown: &impl Fn(Range<usize>) -> bool) -> Vec<Step> {
        let size = 1 + usize::from(self.is_map());
        let holds = |parts: &[Self]| (parts[0].bytes.start..=parts[size - 1].bytes.end).contains(&bytes.start);
        // Without brackets, a map begins where its first key does.
        if self.is_map()
            && self.children.first().is_some_and(|key| key.bytes.start == bytes.start && key.bytes.end < bytes.end)
        {
            return Vec::new();
        }
        let Some((position, parts)) = self
            .children
            .chunks_exact(size)
            .enumerate()
            .find(|(_, parts)| holds(parts))
            .filter(|(_, parts)| !self.is_map() || is_shown(parts[0].bytes.clone()))
        else {
            return Vec::new();
        };
        let step = if self.is_map() { Step::key(parts[0].text()) } else { Step::Position(position) };
        [step].into_iter().chain(parts[size - 1].path_to(bytes, is_shown)).collect()
    }
}
