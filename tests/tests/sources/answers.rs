use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
pub use inlet_tests::files::gzip;
use inlet_tests::source::Answer;
use serde_json::json;

use crate::rig::{Outcome, Rig, rows};

pub async fn read(answer: Answer, action: &str) -> Outcome {
    let rig = Rig::start().await;
    rig.source.answers("/items", [answer]);
    rig.read_action(action).await
}

#[tokio::test]
async fn numbers_arrive_with_every_digit() {
    let body = r#"[ {"id": 9007199254740992, "sum": 1234567890123456.78} , {"id": 9007199254740993, "sum": 0.10} ]"#;
    let outcome = read(Answer::json(body), "").await;
    outcome.assert_complete("9007199254740992,9007199254740993");
    assert_eq!(outcome.column("sum"), "1234567890123456.78,0.10");
}

#[tokio::test]
async fn text_is_read_by_its_mark_or_charset_and_else_as_utf8() {
    let text = r#"[{"id":"Grüße"}]"#;
    let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1: Vec<u8> = text.chars().map(|character| character as u8).collect();
    for answer in [
        Answer::bytes("text/plain", text),
        Answer::bytes("application/json; charset=\"ISO-8859-1\"", latin1.clone()),
        Answer::bytes("application/json; charset=latin1", format!("\u{feff}{text}")),
        Answer::bytes("application/json", utf16),
    ] {
        read(answer, "").await.assert_complete("Grüße");
    }
    read(Answer::bytes("application/json", latin1), "").await.assert_fails(&["isn't valid UTF-8", "charset"]);
}

#[tokio::test]
async fn compressed_answers_are_unpacked() {
    let text = rows([1, 2]).to_string();
    let mut deflater = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflater.write_all(text.as_bytes()).unwrap();
    for (coding, body) in [("gzip", gzip(text.as_bytes())), ("deflate", deflater.finish().unwrap())] {
        read(Answer::bytes("application/json", body).header("content-encoding", coding), "")
            .await
            .assert_complete("1,2");
    }
}

#[tokio::test]
async fn what_is_no_list_of_rows_never_passes_for_an_empty_one() {
    let login = Answer::bytes("text/html", "<!doctype html><title>Sign in</title><form>");
    for (answer, phrases) in [
        (login, ["HTML", "Sign in", "`auth`"]),
        (Answer::json(r#"{"data":[{"id":1},{"i"#), ["isn't valid JSON", "line 1", "cut off"]),
        (Answer::json(json!({ "data": rows(1..50) })).cut_off(), ["5 attempts", "cut off", "/items"]),
        (Answer::json(""), ["empty", "JSON", "`path`"]),
        (Answer::json(json!({ "result": { "items": rows([1]) } })), ["nothing", "`data`", "records: result.items"]),
        (Answer::json(json!({ "data": null })), ["null", "`data`", "`records`"]),
        (Answer::json(json!({ "data": {} })), ["an object", "`data`", "`records`"]),
        (Answer::json(json!({ "error": { "message": "quota used up" } })), ["nothing", "quota used up", "GET"]),
    ] {
        read(answer, "records: data").await.assert_fails(&phrases);
    }
}

#[tokio::test]
async fn records_leads_through_objects_lists_and_names_with_dots() {
    let body = json!({ "a": [{ "rows": rows([0]) }, { "b.c": rows([1, 2]) }] });
    read(Answer::json(body), "records: a.1.b.c").await.assert_complete("1,2");
}

#[tokio::test]
async fn an_object_with_a_key_is_one_row_and_no_content_is_none() {
    read(Answer::json(json!({ "id": 7, "tags": [] })), "").await.assert_complete("7");
    read(Answer::status(204), "records: data").await.assert_complete("");
}

#[tokio::test]
async fn an_answer_that_nests_too_deeply_is_refused() {
    read(Answer::json("[".repeat(100_000)), "").await.assert_fails(&["limit of 100 levels"]);
}

#[tokio::test]
async fn an_endlessly_compressed_answer_is_refused_at_the_limit() {
    // One block of blanks that refers to nothing before it can be repeated without compressing it again.
    let mut deflater = flate2::Compress::new(Compression::best(), false);
    let mut block = Vec::with_capacity(1 << 16);
    deflater.compress_vec(&vec![b' '; 1 << 20], &mut block, flate2::FlushCompress::Full).unwrap();
    let bomb = [&gzip(b"")[..10], &block.repeat(2000)].concat();
    let answer = Answer::bytes("application/json", bomb).header("content-encoding", "gzip");
    // Such a rule needs the whole answer in memory.
    for (action, limit) in [("", 1024), ("errors: [{ bodyContains: denied, then: fail }]", 256)] {
        let limit = format!("limit of {limit} MB after decompression");
        read(answer.clone(), action).await.assert_fails(&[&limit, "`pagination`"]);
    }
}
