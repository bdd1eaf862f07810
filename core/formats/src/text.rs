//! Input of any length as a stream of UTF-8.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use inlet_plan::Format;
use inlet_value::{Fault, Result};
use quick_xml::events::Event;

use super::Decoding;
use crate::input::Input;

pub const MAX_ROW_BYTES: usize = 16 << 20;

/// A reader that fails if more than the limit for one row is read before it is told that a row has ended.
pub struct Metered<'a> {
    text: Box<dyn Read + 'a>,
    left: usize,
}

impl<'a> Metered<'a> {
    pub fn of(input: &Input<'a>, decoding: Decoding<'_>) -> Result<BufReader<Self>> {
        let in_document = || matches!(decoding.format, Format::Xml).then(|| xml_encoding(&input.start))?;
        let encoding = decoding.charset.or(input.declared_charset).or_else(in_document);
        // UTF-8 passes through unchecked, so that the parsers refuse bad bytes where a decoder would replace them.
        let text = DecodeReaderBytesBuilder::new()
            .encoding(encoding.filter(|encoding| *encoding != UTF_8))
            .utf8_passthru(true)
            .bom_override(true)
            .strip_bom(true)
            .build(input.reader()?);
        Ok(BufReader::with_capacity(64 << 10, Self { text: Box::new(text), left: MAX_ROW_BYTES }))
    }

    pub fn end_row(&mut self) {
        self.left = MAX_ROW_BYTES;
    }
}

impl Read for Metered<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left == 0 {
            let megabytes = MAX_ROW_BYTES >> 20;
            return Err(io::Error::other(format!("no row ends within the limit of {megabytes} MB for one row")));
        }
        let length = self.text.read(buffer)?;
        self.left = self.left.saturating_sub(length);
        Ok(length)
    }
}

/// Knows on which line its reader stands.
pub struct LineCounter<R> {
    pub text: BufReader<R>,
    pub line: u64,
}

impl<R: Read> Read for LineCounter<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(buffer)?;
        self.consume(length);
        Ok(length)
    }
}

impl<R: Read> BufRead for LineCounter<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.text.fill_buf()
    }

    fn consume(&mut self, length: usize) {
        self.line += line_breaks(&self.text.buffer()[..length]);
        self.text.consume(length);
    }
}

pub fn line_breaks(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

pub fn not_utf8(place: &str) -> Fault {
    Fault::permanent(format!("{place} isn't valid UTF-8")).remedy("Set the action's `charset`, such as `windows-1252`.")
}

fn xml_encoding(document: &[u8]) -> Option<&'static Encoding> {
    let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_reader(document).read_event() else { return None };
    // A declaration that could be read as ASCII isn't in UTF-16, whatever it says.
    Encoding::for_label(declaration.encoding()?.ok()?.as_bytes()).map(Encoding::output_encoding)
}
