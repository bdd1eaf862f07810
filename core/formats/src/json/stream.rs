//! JSON text of any length in UTF-8, a stretch at a time.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use inlet_value::{Result, not_in_charset};

use crate::input::{Input, unreadable};
use crate::malformed;

const BLOCK_BYTES: usize = 64 << 10;
/// The decoder needs room for its longest character.
const LEAST_OUTPUT_BYTES: usize = 16;

/// Unlike [`crate::text::Metered`], it refuses bytes that aren't valid in the charset.
pub struct TextStream<'a> {
    stored: BufReader<Box<dyn Read + 'a>>,
    decoder: Decoder,
    decoded: Box<[u8]>,
    has_ended: bool,
    /// If malformed values are marked, the text that can't be judged before more of it is there.
    unmarked: Option<Vec<u8>>,
}

impl<'a> TextStream<'a> {
    pub fn of(input: &Input<'a>, charset: Option<&'static Encoding>, window_bytes: usize) -> Result<Self> {
        let block = window_bytes.min(BLOCK_BYTES);
        Ok(Self {
            stored: BufReader::with_capacity(block, input.reader()?),
            decoder: charset.or(input.declared_charset).unwrap_or(UTF_8).new_decoder(),
            decoded: vec![0; block.max(LEAST_OUTPUT_BYTES)].into(),
            has_ended: false,
            unmarked: None,
        })
    }

    /// See [`malformed`].
    #[must_use]
    pub fn marking_malformed(self) -> Self {
        Self { unmarked: Some(Vec::new()), ..self }
    }

    pub fn has_ended(&self) -> bool {
        self.has_ended
    }

    /// The bytes that it has read and not yet given.
    pub fn held_back(&self) -> usize {
        self.unmarked.as_ref().map_or(0, Vec::len)
    }

    /// Reads at least `length` more bytes, unless the input ends first.
    pub fn append_to(&mut self, text: &mut Vec<u8>, length: usize) -> Result<()> {
        let Some(mut unmarked) = self.unmarked.take() else { return self.decode(text, length) };
        self.decode(&mut unmarked, length)?;
        unmarked.drain(..malformed::append_marked(&unmarked, self.has_ended, text));
        self.unmarked = Some(unmarked);
        Ok(())
    }

    /// Fails if the rest of the input is damaged, or isn't in its charset.
    pub fn check_rest(&mut self) -> Result<()> {
        let mut text = Vec::new();
        while !self.has_ended {
            self.decode(&mut text, BLOCK_BYTES)?;
            text.clear();
        }
        Ok(())
    }

    fn decode(&mut self, text: &mut Vec<u8>, length: usize) -> Result<()> {
        let goal = text.len() + length;
        while !self.has_ended && text.len() < goal {
            let block = self.stored.fill_buf().map_err(unreadable)?;
            let is_last = block.is_empty();
            let (outcome, read, written) =
                self.decoder.decode_to_utf8_without_replacement(block, &mut self.decoded, is_last);
            self.stored.consume(read);
            text.extend_from_slice(&self.decoded[..written]);
            match outcome {
                DecoderResult::InputEmpty => self.has_ended = is_last,
                DecoderResult::OutputFull => {}
                DecoderResult::Malformed(..) => {
                    // Damaged gzip data gives wrong bytes long before its checksum names the real cause.
                    io::copy(&mut self.stored, &mut io::sink()).map_err(unreadable)?;
                    return Err(not_in_charset(self.decoder.encoding()));
                }
            }
        }
        Ok(())
    }
}
