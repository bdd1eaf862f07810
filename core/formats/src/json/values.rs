//! Reads one value through the window: whole, in part, or not at all. A large one is read member by member, so that it
//! is refused as soon as it is too much, and its parts can be dropped on the way.

use inlet_value::json::{self, JsonError, MAX_DEPTH};
use inlet_value::{Text, Value, annotation};
use jiter::{Jiter, Peek};

use super::window::{Stop, Window};

/// An object with up to this many properties is a structure, not a table by key, and loses none of them.
const STRUCTURE_PROPERTIES: usize = 100;

/// How much of a long list, or of an object that stands for one, is kept.
#[derive(Debug, Clone, Copy)]
pub struct Cut {
    pub items: usize,
    pub bytes: usize,
}

/// Checks a small value without keeping it.
type Check = fn(&mut Jiter<'_>, Peek, usize) -> Result<(), JsonError>;

const SYNTAX: Check = |parser, next, _| Ok(parser.known_skip(next)?);
/// For text that is kept, and has to be fit for [`json::parse`].
const PARSING: Check = |parser, next, depth| json::read(parser, next, depth).map(drop);

/// In each method the window stands at the value, which begins with `next` and is `depth` levels into the document.
impl Window<'_> {
    /// Visits a list's items. `visit` must read each.
    #[inline]
    pub fn items(&mut self, mut visit: impl FnMut(&mut Self, Peek) -> Result<(), Stop>) -> Result<(), Stop> {
        let mut item = self.step(|parser| parser.known_array())?;
        while let Some(next) = item {
            visit(self, next)?;
            item = self.step(|parser| parser.array_step())?;
        }
        Ok(())
    }

    /// Visits an object's properties. `visit` must read each value.
    pub fn properties(&mut self, mut visit: impl FnMut(&mut Self, Text, Peek) -> Result<(), Stop>) -> Result<(), Stop> {
        let mut property = self.step(|parser| parser.known_object().map(|name| name.map(Text::from)))?;
        while let Some(name) = property {
            let next = self.step(|parser| parser.peek())?;
            visit(self, name, next)?;
            property = self.step(|parser| parser.next_key().map(|name| name.map(Text::from)))?;
        }
        Ok(())
    }

    pub fn whole(&mut self, next: Peek, depth: usize) -> Result<Value, Stop> {
        let value = match self.small(next, depth, 0)? {
            Some(value) => value,
            None => self.large(next, depth)?,
        };
        self.require_room()?;
        Ok(value)
    }

    /// See [`crate::Decoding::only`], and [`json::read_item`] for `width`.
    #[inline]
    pub fn row(&mut self, next: Peek, depth: usize, width: usize, only: Option<&[String]>) -> Result<Value, Stop> {
        if let Some(row) = self.small(next, depth, width)? {
            return Ok(row);
        }
        let row = match only {
            Some(names) if next == Peek::Object && depth < MAX_DEPTH => self.large_row(depth, names)?,
            _ => self.large(next, depth)?,
        };
        self.require_room()?;
        Ok(row)
    }

    /// The value with its long lists cut. A list's items stay whole, unless they are large.
    pub fn beginnings(&mut self, next: Peek, depth: usize, cut: Cut) -> Result<Value, Stop> {
        let before = self.held();
        let has_room = |window: &Self| window.held() - before <= cut.bytes;
        match next {
            Peek::Array if depth < MAX_DEPTH => {
                let (mut items, mut full_at) = (Vec::new(), None);
                self.items(|window, next| {
                    if full_at.is_some() || items.len() >= cut.items || !has_room(window) {
                        let held = *full_at.get_or_insert(window.held());
                        return window.pass(next, depth + 1, SYNTAX, held);
                    }
                    items.push(match window.small(next, depth + 1, items.last().map_or(0, json::width))? {
                        Some(item) => item,
                        None => window.beginnings(next, depth + 1, cut)?,
                    });
                    Ok(window.require_room()?)
                })?;
                Ok(Value::List(items))
            }
            Peek::Object if depth < MAX_DEPTH => {
                let (mut properties, mut full_at) = (Vec::new(), None);
                self.properties(|window, name, next| {
                    if properties.len() >= STRUCTURE_PROPERTIES && !has_room(window) {
                        let held = *full_at.get_or_insert(window.held());
                        return window.pass(next, depth + 1, SYNTAX, held);
                    }
                    properties.push((name, window.beginnings(next, depth + 1, cut)?));
                    Ok(())
                })?;
                Ok(Value::Object(properties.into()))
            }
            _ => self.whole(next, depth),
        }
    }

    #[inline]
    fn small(&mut self, next: Peek, depth: usize, width: usize) -> Result<Option<Value>, Stop> {
        self.small_step(|parser| json::read_item(parser, next, depth, width))
    }

    fn large(&mut self, next: Peek, depth: usize) -> Result<Value, Stop> {
        match next {
            Peek::Array if depth < MAX_DEPTH => {
                let mut items = Vec::new();
                self.items(|window, next| {
                    items.push(window.row(next, depth + 1, items.last().map_or(0, json::width), None)?);
                    Ok(window.require_room()?)
                })?;
                Ok(Value::List(items))
            }
            Peek::Object if depth < MAX_DEPTH => {
                let mut properties = Vec::new();
                self.properties(|window, name, next| {
                    properties.push((name, window.whole(next, depth + 1)?));
                    Ok(())
                })?;
                Ok(Value::Object(properties.into()))
            }
            _ => self.step(|parser| json::read(parser, next, depth)),
        }
    }

    fn large_row(&mut self, depth: usize, read: &[String]) -> Result<Value, Stop> {
        let mut properties = Vec::new();
        self.properties(|window, name, next| {
            let value = match window.small(next, depth + 1, 0)? {
                Some(value) => value,
                None if read.iter().any(|it| it == name.as_str()) => window.large(next, depth + 1)?,
                None => window.pass(next, depth + 1, PARSING, window.held()).map(|()| annotation::UNREAD.into())?,
            };
            properties.push((name, value));
            Ok(window.require_room()?)
        })?;
        Ok(Value::Object(properties.into()))
    }

    /// Goes past the value. Afterwards no more than `held` is held.
    fn pass(&mut self, next: Peek, depth: usize, check: Check, held: usize) -> Result<(), Stop> {
        if self.small_step(|parser| check(parser, next, depth))?.is_none() {
            match next {
                Peek::Array if depth < MAX_DEPTH => self.items(|it, next| it.pass(next, depth + 1, check, held))?,
                Peek::Object if depth < MAX_DEPTH => {
                    self.properties(|it, _, next| it.pass(next, depth + 1, check, held))?;
                }
                _ => self.step(|parser| check(parser, next, depth))?,
            }
        }
        self.release_to(held);
        Ok(())
    }
}
