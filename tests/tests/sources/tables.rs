//! CSV as people, Windows and spreadsheets save it.

use inlet_tests::files::gzip;
use inlet_tests::source::Answer;
use inlet_tests::world::World;

use crate::inbox::{Inbox, PRICES, assert_mentions, imported};

const STOCK: &str = "sku: text, price: decimal, stock: decimal";

async fn csv(fields: &str, text: &str) -> Vec<String> {
    imported(fields, "list.csv", text, "").await
}

#[tokio::test]
async fn a_file_gives_the_clean_result_however_it_was_saved() {
    for text in [
        "sku,name,price\n007,Nut,1.5\nB,Bolt,12\n",
        "SKU;NAME;PRICE\r\n007;Nut;1,50\r\nB;Bolt;12,00",
        "\u{feff} S K U \tName\u{a0}\tPrice\r007\tNut\t1.50\r\rB\tBolt\t12\r",
        "Price,,\nSupplier,Acme,\n,,\nsku,name,price\n007,Nut,1.5\n,,\nB,Bolt,12\n",
        "Account;Owner;From;To\nA-1;Acme;May;June\n\nsku;name;price;unit\n007;Nut;1,5;box\nB;Bolt;12;box\n",
        "sku,name,price\n007,Nut,1.5\nB,Bolt,12\nTotal,,13.5\n\nPrices exclude VAT\n",
        "sku,name,price\n007,Nut,1.5\nSubtotal,,1.5\nSKU,Name,Price\nB,Bolt,12\nPrices valid until May,,\n",
        "price,extra,name,sku\n1.5,,Nut,007\n12,x,Bolt,B\n",
    ] {
        assert_eq!(csv(PRICES, text).await, ["007|Nut|1.5", "B|Bolt|12"], "{text}");
    }
}

#[tokio::test]
async fn a_columns_decimal_mark_is_one_decision() {
    let far_below = format!("sku,price,stock\nA,1,1.340\n{}B,1,\"1.500,50\"", "A,1,1.340\n".repeat(40_000));
    for (text, expected) in [
        ("sku;price;stock\nA;12,50;1.340", &["A|12.5|1340"][..]),
        ("sku,price,stock\nA,1,1.340\nB,1,\"1.500,50\"", &["A|1|1340", "B|1|1500.5"]),
        (&far_below, &["A|1|1340", "B|1|1500.5"]),
        ("sku,price,stock\nA,2.50,\"-1,340\"", &["A|2.5|-1340"]),
        ("sku,price,stock\nA,2,1.340", &["A|2|1.34"]),
        ("sku;price;stock\nA;12,50;1.340\nB;1,340;0.25", &["A|12.5|1.34", "B|1.34|0.25"]),
        ("sku;price;stock;chapter\nA;12;1.340;3.2", &["A: stock: an ambiguous number"]),
        ("sku;price;stock\nA;12;1.340", &["A: stock: an ambiguous number"]),
        ("sku,price,stock\nA,\"1,5\",1.340", &["A: stock: an ambiguous number"]),
        ("sku;price;stock\nA;1;1.340\nB;1;2.5\nC;1;2,5", &["B|1|2.5", "C|1|2.5", "A: stock: an ambiguous number"]),
    ] {
        assert_eq!(csv(STOCK, text).await, expected, "{}", &text[..text.len().min(80)]);
    }
}

#[tokio::test]
async fn the_mark_applies_wherever_a_cell_is_read_as_a_number_and_text_stays_as_it_is() {
    let rules = r#"where: "stock > 1000", fields: [{ target: code, expr: stock }, { target: twice, expr: "stock * 2" },
        { target: kilos, expr: "replace(weight, ' kg', '')" }, { target: named, expr: "number(stock, '.')" },
        { target: most, expr: "max([stock, price])" }]"#;
    let inbox =
        Inbox::new("sku: text, code: text, twice: integer, kilos: integer, named: decimal, most: decimal", "", rules)
            .await;
    inbox.deliver("a.csv", "sku;price;stock;weight\n1.340;12,50;1.340;2.000 kg").run().await;
    assert_eq!(inbox.rows().await, ["1.340|1.340|2680|2000|1.34|1340"]);
}

#[tokio::test]
async fn a_header_is_told_from_a_title_and_from_data() {
    let numbered = "column1: text, column2: text, column3: decimal";
    let bank = "02.01.2030;Rent, January;-700,00\n03.01.2030;Salary;2.400,00\n";
    for action in ["", "csv: { header: false }"] {
        assert_eq!(
            imported(numbered, "bank.csv", bank, action).await,
            ["02.01.2030|Rent, January|-700", "03.01.2030|Salary|2400"]
        );
    }
    assert_eq!(
        imported("column1: text, column2: text", "a.csv", "Ada,Oslo\nBo,Rome", "csv: { header: false }").await,
        ["Ada|Oslo", "Bo|Rome"]
    );
    assert_eq!(
        csv("code: text, amount: decimal, column3: text", "code,amount,\nA,1.5,x\nB,2,y").await,
        ["A|1.5|x", "B|2|y"]
    );
    assert_eq!(csv("code: text, column3: text", "code,name,\nA,Nut,x\nB,Bolt,y").await, ["A|x", "B|y"]);
    assert_eq!(csv("size: text", "size,0.5,1.0\n10,1.2,3.4").await, ["10"]);
}

#[tokio::test]
async fn equal_rows_are_counted_and_a_rows_place_is_no_part_of_it() {
    let mapping = r#"match: [{ field: whole, expr: "text(_source)" }, { field: nth, expr: _occurrence }], fields: []"#;
    let inbox = Inbox::new("whole: text, nth: integer", "", mapping).await;
    assert_eq!(
        inbox.deliver("a.csv", "day;sum\n1.1.30;1.000\n1.1.30;1.000").run().await,
        "succeeded: read 2, created 2"
    );
    let later = inbox.deliver("b.csv", "day;sum\n2.1.30;5,5\n1.1.30;1.000\n1.1.30;1.000").run().await;
    assert_mentions(&later, &["succeeded: read 3, created 1, unchanged 2 |"]);
}

#[tokio::test]
async fn a_row_knows_its_file_and_line_in_every_format() {
    let mapping = "fields: [{ target: file, expr: _file }, { target: line, expr: _line }]";
    let inbox = Inbox::new("sku: text, file: text, line: integer", "path: '**', files: all", mapping).await;
    inbox
        .deliver("a.csv", "Title\n\nsku,note\nA,\"two\nlines\"\n\nB,x")
        .deliver("b.csv", "sku,note\r\n\r\nC,\"a\r\nb\"\r\nD,x\r\n");
    inbox
        .deliver("c.json", "[\n{\"sku\":\"E\"\n},\n{\"sku\":\"F\"}]")
        .deliver("sub/d.jsonl.gz", gzip(b"\n{\"sku\":\"G\"}"));
    inbox.deliver("e.xml", "<l>\n<i>\n<sku>H</sku></i>\n<i sku='I'/></l>").run().await;
    let places = "A|a.csv|4 B|a.csv|7 C|b.csv|3 D|b.csv|5 E|c.json|2 F|c.json|4 G|sub/d.jsonl.gz|2 H|e.xml|2 I|e.xml|4";
    assert_eq!(inbox.rows().await.join(" "), places);
}

#[tokio::test]
async fn rows_may_end_early_only_if_the_package_says_so() {
    let text = "sku,name,price\nA,Nut,1\nB,Bolt\nC,Pin,3";
    assert_mentions(&csv(PRICES, text).await[0], &["line 3", "`csv.shortRows`"]);
    assert_eq!(imported(PRICES, "a.csv", text, "csv: { shortRows: true }").await, ["A|Nut|1", "B|Bolt|", "C|Pin|3"]);
}

#[tokio::test]
async fn what_is_left_out_is_named() {
    let inbox = Inbox::new(PRICES, "", "").await;
    let outcome = inbox.deliver("a.csv", "sku,name,price\nA,Nut,1\nB,Bolt,2\nTotal,,3").run().await;
    assert_mentions(&outcome, &["created 2", "a.csv: from line 4 on", "`csv.footerRows: 0`"]);
}

#[tokio::test]
async fn csv_over_http_is_read_in_the_same_way() {
    let mut world = World::memory().await;
    world.source.answers("/list.csv.gz", [Answer::bytes("application/gzip", gzip(b"SKU;Price;Stock\nA;12,50;1.340"))]);
    let package = format!(
        "key: shop
entities: [{{ key: item, fields: {{ {STOCK} }} }}]
connectors:
  - {{ key: web, baseUrl: 'SOURCE', actions: [{{ key: item, path: /list.csv.gz, format: csv }}],
      imports: {{ mappings: [{{ key: item, match: [{{ field: sku }}], fields: [{{ target: price }}, {{ target: stock }}] }}] }} }}"
    );
    world.push(&package).await;
    world.run().await;
    assert_eq!(world.records("item").await, [r#"{"sku":"A","price":12.50,"stock":1340}"#]);
}

#[tokio::test]
async fn a_second_header_in_another_order_and_a_number_that_excel_has_cut_are_refused() {
    assert_mentions(
        &csv(PRICES, "sku,name,price\nA,5,1\nsku,price,name\nB,6,77").await[0],
        &["line 3", "another order"],
    );
    let expected = ["B|4006381333931", "A: ean: a number that was cut short"];
    assert_eq!(csv("sku: text, ean: integer", "sku;ean\nA;4,00638E+12\nB;4006381333931").await, expected);
}
