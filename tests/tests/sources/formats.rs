use inlet_engine::StreamRead;
use inlet_tests::source::Answer;
use serde_json::json;

use crate::answers::{gzip, read};
use crate::rig::{Outcome, Rig};

async fn csv(text: &str) -> Outcome {
    read(Answer::bytes("text/csv", text.to_owned()), "format: csv").await
}

async fn xml(text: &str, records: &str) -> Outcome {
    read(Answer::bytes("text/xml", text.to_owned()), &format!("format: xml, records: '{records}'")).await
}

#[tokio::test]
async fn csv_gives_the_same_text_however_it_was_saved() {
    let expected =
        json!([{ "id": "00420", "land": "NA", "sum": "1,5" }, { "id": "2", "land": "a;\"b\"\nc", "sum": "" }]);
    for text in [
        "id,land,sum\n00420,NA,\"1,5\"\n2,\"a;\"\"b\"\"\nc\",",
        "\u{feff}id;land;sum\r\n00420;NA;1,5\r\n2;\"a;\"\"b\"\"\nc\";\r\n",
        "sep=|\nid | land | sum\n\n00420|NA|1,5\n||\n2|\"a;\"\"b\"\"\nc\"|\n\n",
        "Sales, by land\nExported:\t2030-01-02\t\n\nid\tland\tsum\t\n00420\tNA\t1,5\t\n2\t\"a;\"\"b\"\"\nc\"\t\t\n",
    ] {
        assert_eq!(csv(text).await.json(), expected, "{text}");
    }
    csv("id\n1\n2").await.assert_complete("1,2");
    assert_eq!(csv("id, n\n007, \"a\"").await.json(), json!([{ "id": "007", "n": "a" }]));
    csv("id,name\n").await.assert_complete("");
    assert_eq!(csv("id,n,n\n1,a,b").await.json(), json!([{ "id": "1", "n": "a", "n_3": "b" }]));
}

#[tokio::test]
async fn csv_settings_override_what_the_first_rows_suggest() {
    let answer = Answer::bytes("text/csv", &b"a,b,c\nid:n\n1,5:Gr\xfc\xdfe"[..]);
    let outcome = read(answer.clone(), "format: csv, charset: latin1, csv: { delimiter: ':', skipRows: 1 }").await;
    assert_eq!(outcome.json(), json!([{ "id": "1,5", "n": "Grüße" }]));
    read(answer, "format: csv, csv: { delimiter: ':', skipRows: 1 }").await.assert_fails(&[
        "line 3",
        "UTF-8",
        "`charset`",
    ]);
}

#[tokio::test]
async fn lines_above_the_table_are_skipped_whatever_ends_them() {
    for ending in ["\n", "\r\n", "\r"] {
        for (above, settings) in [("Title", "format: csv, csv: { skipRows: 1 }"), ("sep=;", "format: csv")] {
            let answer = Answer::bytes("text/csv", [above, "id;n", "1;a", ""].join(ending));
            assert_eq!(read(answer, settings).await.json(), json!([{ "id": "1", "n": "a" }]), "{above} {ending:?}");
        }
    }
}

#[tokio::test]
async fn a_footer_is_dropped_or_imported_as_the_action_says() {
    let answer = |text: &'static str| Answer::bytes("text/csv", text);
    read(answer("id,n\n1,2\nTotal,2\n\nby Ada"), "format: csv, csv: { footerRows: 2 }").await.assert_complete("1");
    read(answer("id,n\nShell,2\nTotal,2"), "format: csv, csv: { footerRows: 0 }").await.assert_complete("Shell,Total");
}

#[tokio::test]
async fn broken_csv_is_refused_with_its_line() {
    for (text, phrases) in [
        ("id,n,m\n1,a,b\n2,a,b\n3,a", ["line 4", "into 2"]),
        ("id,n\n1,a\n2,b,c\n3,d", ["line 3", "csv.delimiter"]),
        ("id,n\n1,\"a\n2,b\n", ["line 2", "never closes"]),
        ("<!DOCTYPE html><title>Sign in</title>", ["HTML", "Sign in"]),
        (r#"{"error":"denied","code":7}"#, ["JSON", "denied"]),
        ("Access denied", ["no table", "Access denied"]),
        ("id,n\n1,2\nTotal:,2\n\n", ["line 3", "csv.footerRows"]),
        ("", ["is empty", "absentRecords: empty"]),
    ] {
        csv(text).await.assert_fails(&phrases);
    }
    read(Answer::bytes("text/csv", ""), "format: csv, absentRecords: empty").await.assert_complete("");
    read(Answer::bytes("text/csv", "Access denied"), "format: csv, absentRecords: empty")
        .await
        .assert_fails(&["no table"]);
}

#[tokio::test]
async fn json_lines_are_rows() {
    let lines = |text: &str| Answer::bytes("application/x-ndjson", text.to_owned());
    let text = "\u{feff}{\"id\":9007199254740993}\r\n\r\n{\"id\":2}";
    read(lines(text), "format: jsonl").await.assert_complete("9007199254740993,2");
    read(lines("{\"row\":{\"id\":1}}\n"), "format: jsonl, records: row").await.assert_complete("1");
    read(lines(""), "format: jsonl").await.assert_complete("");
    read(lines("{\"id\":1}\n{\"id\":"), "format: jsonl").await.assert_fails(&["line 2", "one whole JSON value"]);
    read(lines("{\"id\":1}\n{\"id\":2}"), "").await.assert_fails(&["`format: jsonl`"]);
}

#[tokio::test]
async fn xml_with_a_single_item_is_one_row_and_with_none_is_empty() {
    for records in ["list.item", "item", "$"] {
        xml("<list><item><id>007</id></item></list>", records).await.assert_complete("007");
        xml("<list>\n<item id='1'/><item id='2'/></list>", records).await.assert_complete("1,2");
        xml("<?xml version='1.0'?><list>\n</list>", records).await.assert_complete("");
    }
    xml("<r><total>0</total></r>", "r.item").await.assert_complete("");
}

#[tokio::test]
async fn xml_elements_become_values() {
    let text = r#"<s:Envelope xmlns:s="urn:s" xmlns:xsi="urn:xsi"><s:Body><order id="7" note="a&amp;b">
        <note> R&amp;D &#228;<![CDATA[<b>]]></note><price unit="EUR">1.50</price><gone xsi:nil="true"/><blank/>
        <lines><line>a</line><!-- c --><line xsi:type="string">b</line></lines></order></s:Body></s:Envelope>"#;
    let row = json!({ "id": "7", "@note": "a&b", "note": " R&D ä<b>", "price": { "unit": "EUR", "_text": "1.50" },
        "gone": null, "blank": "", "lines": { "line": ["a", "b"] } });
    assert_eq!(xml(text, "s:Envelope.Body.order").await.json(), json!([row]));

    let latin1 = &b"<?xml version='1.0' encoding='ISO-8859-1'?><l><i id='Gr\xfc\xdfe'/></l>"[..];
    read(Answer::bytes("application/xml", latin1), "format: xml").await.assert_complete("Grüße");
}

#[tokio::test]
async fn xml_pages_by_its_envelope() {
    let rig = Rig::start().await;
    let pages = ["<r><i id='1'/><next>a</next></r>", "<r><i id='2'/><next>b</next></r>", "<r><page>3</page></r>"];
    rig.source.answers("/items", pages.map(|page| Answer::bytes("text/xml", page)));
    let action = "format: xml, records: r.i, pagination: { type: cursor, param: c, cursorPath: r.next }";
    rig.read_action(action).await.assert_complete("1,2");
}

#[tokio::test]
async fn xml_that_holds_no_rows_never_passes_for_an_empty_list() {
    let entities = r#"<!DOCTYPE l [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><list><item>&b;</item></list>"#;
    for (text, phrase) in [
        ("<list><error>denied</error></list>", "denied"),
        ("<list><row id='1'/><row id='2'/></list>", "records: list.row"),
        ("<list><item id='1'/>", "cut off in `list`"),
        ("<list><item></list>", "can't be read as XML"),
        (entities, "entity \"b\""),
        (&"<a>".repeat(100_000), "limit of 50 elements"),
    ] {
        xml(text, "list.item").await.assert_fails(&[phrase]);
    }
}

#[tokio::test]
async fn a_row_without_end_is_refused_at_the_limit() {
    let endless = Answer::bytes("text/plain", format!("\"{}", "x".repeat(18 << 20)));
    for format in ["csv", "jsonl", "xml"] {
        read(endless.clone(), &format!("format: {format}")).await.assert_fails(&["limit of 16 MB for one row"]);
    }
}

#[tokio::test]
async fn a_large_answer_is_fetched_once_and_handed_out_in_pages() {
    let filler = "x".repeat(4000);
    let rows = |row: &dyn Fn(usize) -> String, between: &str| (0..3500).map(row).collect::<Vec<_>>().join(between);
    let object = |id| format!(r#"{{"id":{id},"n":"{filler}"}}"#);
    let ids = rows(&|id| id.to_string(), ",");
    for (format, body) in [
        ("json", format!("[{}]", rows(&object, ",\n"))),
        ("jsonl", rows(&object, "\n")),
        ("csv", format!("id,n\n{}", rows(&|id| format!("{id},{filler}"), "\n"))),
        ("xml", format!("<l>{}</l>", rows(&|id| format!("<i><id>{id}</id><n>{filler}</n></i>"), ""))),
    ] {
        let rig = Rig::start().await;
        rig.source.answers("/items", [Answer::bytes("text/plain", body)]);
        let connector = format!("actions: [{{ key: items, path: /items, format: {format} }}]");
        if format == "jsonl" {
            let sample = rig.finish(StreamRead { sample: true, ..rig.read_of(&connector) }).await;
            assert!(sample.rows.len() < 3500 && rig.memory.store.objects().is_empty());
            rig.source.forget_requests();
        }
        let outcome = rig.read(&connector).await;
        outcome.assert_complete(&ids);
        assert_eq!((outcome.positions.len(), rig.source.requests().len()), (3, 1), "{format}");
        assert!(outcome.positions.iter().all(|position| position.len() < 500));
    }
}

#[tokio::test]
async fn a_compressed_export_is_read_like_a_plain_one() {
    let answer = Answer::bytes("text/csv", gzip(b"id,n\n1,a")).header("content-encoding", "gzip");
    read(answer, "format: csv").await.assert_complete("1");
}

#[tokio::test]
async fn a_name_in_records_may_hold_a_dot() {
    for records in ["records: d.rows", "records: '`d.rows`'"] {
        let answer = Answer::bytes("application/json", r#"{"d.rows":[{"id":1},{"id":2}]}"#.to_owned());
        read(answer, records).await.assert_complete("1,2");
    }
}
