use std::io::Write;

use bytes::Bytes;
use encoding_rs::WINDOWS_1252;
use fastrand::Rng;
use flate2::Compression;
use flate2::write::GzEncoder;
use inlet_plan::Format;
use inlet_value::{Row, annotation};
use jiter::LinePosition;

use super::*;

const TINY: Sizes = Sizes { window: 8, small_value: 60, most_held: 300 };

const SCALARS: [&str; 14] = [
    "null",
    "true",
    "false",
    "0",
    "-12.50e+3",
    "123456789012345678901234567890",
    r#""""#,
    r#""Grüße, € 007 [NaN]""#,
    r#""a\"b\\""#,
    r#""\ud83d\ude00 and a text that is longer than the parser looks ahead\n""#,
    "[]",
    "{}",
    r#""2020-01-01""#,
    "7",
];
const MALFORMED: [&str; 7] = ["NaN", "-Infinity", "+inf", "007", "1.", r#""\ud83d""#, "\"a\tb\""];
const BLANKS: [&str; 6] = ["", "", " ", "\n", "\r\n  ", "\n\n                    \t"];

struct Writer {
    random: Rng,
    is_malformed: bool,
}

impl Writer {
    fn pick(&mut self, options: &[&'static str]) -> &'static str {
        options[self.random.usize(..options.len())]
    }

    fn members(&mut self, most: usize, mut member: impl FnMut(&mut Self) -> String) -> String {
        let count = self.random.usize(..=most);
        let padded = |_| format!("{}{}{}", self.pick(&BLANKS), member(self), self.pick(&BLANKS));
        (0..count).map(padded).collect::<Vec<_>>().join(",")
    }

    fn list(&mut self, depth: usize) -> String {
        format!("[{}]", self.members(5, |it| it.value(depth)))
    }

    fn object(&mut self, depth: usize) -> String {
        let property = |it: &mut Self| {
            let names = ["id", "a", "ä\\n", "\\udc00"];
            let name = it.pick(&names[..3 + usize::from(it.is_malformed)]);
            format!("\"{name}\"{}:{}{}", it.pick(&BLANKS), it.pick(&BLANKS), it.value(depth))
        };
        format!("{{{}}}", self.members(4, property))
    }

    fn value(&mut self, depth: usize) -> String {
        match self.random.u8(..10) {
            0 if self.is_malformed => self.pick(&MALFORMED).to_owned(),
            1..3 if depth > 0 => self.list(depth - 1),
            3..7 if depth > 0 => self.object(depth - 1),
            _ => self.pick(&SCALARS).to_owned(),
        }
    }

    /// A document, which may be broken, and its `records`.
    fn document(&mut self) -> (String, Vec<String>) {
        let (rows, keyed, other, blank) = (self.list(2), self.object(2), self.value(2), self.pick(&BLANKS));
        let (text, records) = match self.random.u8(..6) {
            0 => (rows, ""),
            1 => (format!(r#"{{"before":{other},"data":{blank}{rows},"next":12345}}"#), "data"),
            2 => (format!(r#"[{other},{{"a.b":{rows}}}]"#), "1.a.b"),
            3 => (format!(r#"{{"data":{keyed},"after":{other}}}"#), "data.*"),
            4 => (rows, "*"),
            _ => (other, ""),
        };
        let mut text = format!("{blank}{text}{blank}");
        let place = text.floor_char_boundary(self.random.usize(..=text.len()));
        match self.random.u8(..6) {
            0 => text.truncate(place),
            1 => text.insert_str(place, self.pick(&[",", "]", "}", "\"", "x", ":", "\\", "\n"])),
            _ => {}
        }
        (text, records.split_terminator('.').map(str::to_owned).collect())
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Each row's value and text, and the envelope or the fault.
type Outcome = (Vec<(String, String)>, Result<(String, bool), String>);

fn read(input: &Input<'_>, decoding: Decoding<'_>, sizes: Sizes) -> Outcome {
    let mut rows = Vec::new();
    let mut take = |row: Row| {
        rows.push((row.value.to_string(), String::from_utf8(row.json.to_vec()).unwrap()));
        Ok(())
    };
    let envelope = decode(input, decoding, sizes, &mut RowOutput::new(decoding, &mut take));
    (rows, envelope.map(|it| (it.value.to_string(), it.has_list)).map_err(|fault| fault.to_string()))
}

fn from_memory(bytes: &[u8], decoding: Decoding<'_>) -> Outcome {
    read(&Input::new(Bytes::copy_from_slice(bytes), None, None).unwrap(), decoding, Sizes::default())
}

fn from_file(bytes: &[u8], decoding: Decoding<'_>, sizes: Sizes) -> Outcome {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes).unwrap();
    read(&Input::new(Bytes::new(), Some(&file), None).unwrap(), decoding, sizes)
}

fn plain() -> Decoding<'static> {
    Decoding::of(&Format::Json)
}

#[test]
fn a_document_gives_the_same_rows_envelope_and_fault_through_any_window() {
    let (mut rows, mut faults, mut marks) = (0, 0, 0);
    for seed in 0..600 {
        let mut writer = Writer { random: Rng::with_seed(seed), is_malformed: seed % 3 == 0 };
        let (text, records) = writer.document();
        let decoding = Decoding { records: &records, key_as: Some("key"), file: Some("a.json"), ..plain() };
        let expected = from_memory(text.as_bytes(), decoding);
        for window in [1, 2, 7, 33, 200] {
            let small_value = writer.random.choice([1, 20, 70, 1 << 20]).unwrap();
            let marked = format!("\u{feff}{text}");
            let (bytes, charset) = match writer.random.u8(..5) {
                0 => (gzip(text.as_bytes()), None),
                1 => (marked.encode_utf16().flat_map(u16::to_be_bytes).collect(), None),
                2 => (WINDOWS_1252.encode(&text).0.into_owned(), Some(WINDOWS_1252)),
                3 => (marked.into_bytes(), Some(WINDOWS_1252)),
                _ => (text.clone().into_bytes(), None),
            };
            let sizes = Sizes { window, small_value, ..Sizes::default() };
            assert_eq!(
                from_file(&bytes, Decoding { charset, ..decoding }, sizes),
                expected,
                "{seed} {sizes:?}: {text}"
            );
        }
        // The parser by itself, over the whole text, is the reference for what is valid and for where it isn't.
        let whole = crate::malformed::marked(text.as_bytes()).unwrap_or(text.clone().into_bytes());
        match (json::parse(&whole), &expected.1) {
            (Ok(_), Ok(_)) => {}
            (Err(JsonError::Syntax(error)), Err(fault)) => {
                let said = format!("{} at {}.", error.error_type, LinePosition::find(&whole, error.index));
                assert!(fault.contains(&said), "{seed}: {fault} lacks {said}");
            }
            other => panic!("{seed}: {other:?}"),
        }
        rows += expected.0.len();
        faults += usize::from(expected.1.is_err());
        marks += expected.0.iter().filter(|(row, _)| row.contains(json::MALFORMED)).count();
    }
    assert!(rows > 500 && faults > 100 && marks > 30, "{rows} {faults} {marks}");
}

#[test]
fn a_row_has_the_line_on_which_it_begins() {
    let (rows, _) = from_file(b"[\n{},\r\n\n {\n\"a\":1\n},{}]", Decoding { file: Some("f"), ..plain() }, TINY);
    let rows: Vec<_> = rows.iter().map(|(value, _)| value.replace(r#""_file":"f","#, "")).collect();
    assert_eq!(rows, [r#"{"_line":2}"#, r#"{"a":1,"_line":4}"#, r#"{"_line":6}"#]);
}

#[test]
fn a_document_that_is_cut_off_within_a_string_is_called_cut_off() {
    for text in [r#"[{"day":"2020-01-0"#, r#"[NaN,"007 \"#, r#"["007 \""#] {
        assert!(from_file(text.as_bytes(), plain(), TINY).1.unwrap_err().contains("cut off"), "{text}");
    }
}

#[test]
fn damage_or_a_wrong_charset_far_behind_a_syntax_error_is_named_as_the_cause() {
    let latin1 = [&b"[1,,"[..], &[b' '; 100_000], b"\"\xfc\"]", &[b' '; 100]].concat();
    assert!(from_file(&latin1, plain(), TINY).1.unwrap_err().contains("isn't valid UTF-8"));
    let packed = gzip(&latin1);
    assert!(from_file(&packed[..packed.len() - 4], plain(), TINY).1.unwrap_err().contains("gzip data is cut off"));
}

#[test]
fn the_limit_is_on_one_row_or_the_envelope_and_not_on_the_document() {
    let many = |item: &str| vec![item; 200].join(",");
    let (data, keyed) = (["data".to_owned()], ["*".to_owned()]);
    let read = |text: String, records| from_file(text.as_bytes(), Decoding { records, ..plain() }, TINY);
    for (text, records) in [
        (format!(r#"{{"data":[{}]}}"#, many(r#"{"id":1}"#)), &data),
        (format!(r#"{{"data":[{}]}}"#, many(r#"{"id":NaN}"#)), &data),
        (format!("{{{}}}", many(r#""a":{"id":1}"#)), &keyed),
        (format!("[{}]", many(r#"{"id":1}"#)), &keyed),
    ] {
        let (rows, envelope) = read(text, records);
        assert_eq!((rows.len(), envelope.err()), (200, None));
    }
    for text in [
        format!(r#"{{"data":[[{}]]}}"#, many("1")),
        format!(r#"{{"data":["{}"#, many("a")),
        format!(r#"{{"data":[NaN,"{}"#, many("a")),
        format!(r#"{{"data":[],"other":[{}]}}"#, many("1")),
        format!(r#"{{{},"data":[]}}"#, many(r#""a":1"#)),
    ] {
        assert!(read(text.clone(), &data).1.unwrap_err().contains("larger than the limit"), "{text}");
    }
}

#[test]
fn a_large_property_that_is_not_read_stays_in_the_text_alone() {
    let (list, only) = (format!("[{}]", ["1"; 40].join(",")), ["read".to_owned()]);
    let row = |unread: &str| format!(r#"{{"short":[1],"unread":{unread},"read":{list}}}"#);
    let read = |row: &str| from_file(format!("[{row}]").as_bytes(), Decoding { only: Some(&only), ..plain() }, TINY);
    assert_eq!(read(&row(&list)).0, [(row(&format!("\"{}\"", annotation::UNREAD)), row(&list))]);

    // A retry parses that text.
    let (rows, _) = read(&row(&list.replace(']', r#","\ud83d"]"#)));
    assert!(rows[0].1.contains(json::MALFORMED) && json::parse(rows[0].1.as_bytes()).is_ok());
    assert!(read(&row(&list.replace(']', ",]"))).1.unwrap_err().contains("trailing comma"));
    assert!(read(&row(&format!("[{list},{list},{list},{list}]"))).1.unwrap_err().contains("larger than the limit"));
}

#[test]
fn long_lists_of_the_envelope_are_cut_where_that_is_allowed() {
    let (long, data) = (["1"; 2000].join(","), ["data".to_owned()]);
    let read =
        |text: String, long_lists| from_file(text.as_bytes(), Decoding { records: &data, long_lists, ..plain() }, TINY);
    let start = ["1"; 30].join(",");
    let (rows, envelope) = read(format!(r#"{{"other":[{long}],"data":[{long}],"total":2}}"#), LongLists::CutBesideRows);
    assert_eq!((rows.len(), envelope), (2000, Ok((format!(r#"{{"other":[{start}],"data":[],"total":2}}"#), true))));

    // What stands in place of the list may be the only row.
    let single = format!(r#"{{"data":{{"lines":[{long}]}}}}"#);
    assert!(read(single.clone(), LongLists::CutBesideRows).1.unwrap_err().contains("larger than the limit"));
    assert_eq!(read(single, LongLists::Cut).1, Ok((format!(r#"{{"data":{{"lines":[{start}]}}}}"#), false)));
}

#[test]
fn only_the_outermost_lists_are_cut_to_their_beginning() {
    let cut = |text: &'static str| {
        beginnings(&Input::new(text.into(), None, None).unwrap(), None, 2).map(|value| value.to_string()).ok()
    };
    assert_eq!(cut(r#"{"a":{"b":[[1,2,3],5,{"c":6}]},"d":7}"#).unwrap(), r#"{"a":{"b":[[1,2,3],5]},"d":7}"#);
    assert_eq!(cut("[1,2,3,x]"), None);
}
