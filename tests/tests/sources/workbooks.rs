//! Workbooks as people save them.

use inlet_tests::files::{gzip, zip};
use inlet_tests::source::Answer;
use rust_xlsxwriter::{ExcelDateTime, Format, Formula, Workbook, Worksheet};
use serde_json::json;

use crate::answers::read;
use crate::inbox::{Inbox, PRICES, assert_mentions, imported};

fn workbook(fill: impl FnOnce(&mut Worksheet) -> Result<&mut Worksheet, rust_xlsxwriter::XlsxError>) -> Vec<u8> {
    let mut workbook = Workbook::new();
    fill(workbook.add_worksheet()).unwrap();
    workbook.save_to_buffer().unwrap()
}

fn prices(sheet: &mut Worksheet) -> Result<&mut Worksheet, rust_xlsxwriter::XlsxError> {
    sheet.write_row(0, 0, ["SKU", "Name", "Price"])?.write_row(1, 0, ["007", "Nut"])?.write(1, 2, 19.9)
}

/// The same workbook, with a text in its parts replaced.
fn edited(workbook: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut archive = zip::ZipArchive::new(std::io::Cursor::new(workbook)).unwrap();
    let mut part = |index| {
        let entry = archive.by_index(index).unwrap();
        (String::from_utf8_lossy(entry.name_raw()).into_owned(), std::io::read_to_string(entry).unwrap())
    };
    let parts: Vec<_> =
        (0..zip::ZipArchive::new(std::io::Cursor::new(workbook)).unwrap().len()).map(&mut part).collect();
    assert!(parts.iter().any(|(_, text)| text.contains(old)), "no part has {old}");
    let parts: Vec<_> = parts.into_iter().map(|(name, text)| (name, text.replace(old, new))).collect();
    zip(&parts.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect::<Vec<_>>())
}

#[tokio::test]
async fn a_price_list_with_title_merges_formulas_and_totals_gives_its_rows() {
    let (plain, code) = (Format::new(), Format::new().set_num_format("00000"));
    let list = workbook(|sheet| {
        sheet.merge_range(0, 1, 0, 5, "Price list", &plain)?.write(1, 1, "Valid from")?.write(1, 5, "2030-01-01")?;
        sheet.merge_range(3, 1, 4, 1, "SKU", &plain)?.merge_range(3, 2, 4, 2, "Group", &plain)?;
        sheet.merge_range(3, 3, 3, 4, "Price", &plain)?.write_row(4, 3, ["net", "gross"])?;
        sheet.merge_range(5, 1, 5, 4, "Fasteners of all kinds", &plain)?.merge_range(6, 2, 7, 2, "Nuts", &plain)?;
        sheet.write(6, 1, "00007")?.write(6, 3, 19.9)?.write(
            6,
            4,
            Formula::new("D7*1.1").set_result("21.890000000000001"),
        )?;
        sheet.write_with_format(7, 1, 420, &code)?.write(7, 3, "1,5")?.write(9, 1, 5)?.write(9, 2, "Bolts")?.write(
            9,
            3,
            0.1 + 0.2,
        )?;
        sheet.write(10, 1, "Total")?.write(10, 3, 21.7)?.write(12, 1, "All prices in euros")
    });
    let fields = "sku: text, group: text, priceNet: decimal, priceGross: decimal";
    let expected = ["5|Bolts|0.3|", "00007|Nuts|19.9|21.89", "00420|Nuts|1.5|"];
    assert_eq!(imported(fields, "list.xlsx", &list, "").await, expected);
    assert_eq!(imported(fields, "list.xlsx.gz", gzip(&list), "").await, expected);
    let inbox = Inbox::new(fields, "", "").await;
    assert_mentions(&inbox.deliver("list.xlsx", &list).run().await, &["from line 11 on", "as in line 6"]);
}

#[tokio::test]
async fn dates_are_the_same_in_both_systems_and_beside_typed_ones() {
    let [day, time, hours] = ["dd/mm/yy", "d.m.yyyy h:mm", "[h]:mm"].map(|format| Format::new().set_num_format(format));
    let list = workbook(|sheet| {
        sheet.write_row(0, 0, ["sku", "day", "at", "span"])?.write_column(1, 0, ["A", "B"])?.write(
            2,
            1,
            "01.02.2030",
        )?;
        sheet
            .write_with_format(1, 1, &ExcelDateTime::from_ymd(2030, 1, 31)?, &day)?
            .write_with_format(1, 3, 1.5, &hours)?;
        sheet.write_with_format(1, 2, &ExcelDateTime::from_ymd(2030, 7, 1)?.and_hms(10, 30, 0)?, &time)
    });
    let in_1904 = edited(
        &edited(&edited(&list, "<workbookPr ", r#"<workbookPr date1904="1" "#), "47514", "46052"),
        "47665",
        "46203",
    );
    let rules =
        "fields: [{ target: day, format: dd.MM.yyyy }, { target: at, timezone: Europe/Berlin }, { target: span }]";
    for list in [list, in_1904] {
        let inbox = Inbox::new("sku: text, day: date, at: datetime, span: text", "", rules).await;
        inbox.deliver("a.xlsx", list).run().await;
        assert_eq!(inbox.rows().await, ["A|2030-01-31|2030-07-01T08:30:00Z|36:00:00", "B|2030-02-01||"]);
    }
}

#[tokio::test]
async fn an_error_or_a_formula_without_a_result_costs_only_the_row_that_reads_it() {
    let list = workbook(|sheet| {
        prices(sheet)?.write(0, 3, "Unread")?.write(1, 3, Formula::new("1/0").set_result("#DIV/0!"))?;
        sheet.write_column(2, 0, ["B", "C"])?.write(2, 2, Formula::new("NA()").set_result("#N/A"))?;
        sheet.write(3, 2, Formula::new("C2").set_result("4711"))
    });
    let causes = ["007|Nut|19.9", "B: price: a cell holds an error", "C: price: a cell holds an error"];
    assert_eq!(imported(PRICES, "a.xlsx", edited(&list, "<v>4711</v>", "<v></v>"), "").await, causes);
}

#[tokio::test]
async fn the_sheet_is_the_named_one_or_the_one_with_the_mapped_columns() {
    let with_sheets = |names: &[&str]| {
        let mut workbook = Workbook::new();
        workbook.add_worksheet().set_name("Contacts").unwrap().write_row(0, 0, ["Name", "Phone"]).unwrap();
        prices(workbook.add_worksheet().set_name("Old").unwrap().set_hidden(true)).unwrap().write(1, 2, 1).unwrap();
        names.iter().for_each(|name| _ = prices(workbook.add_worksheet().set_name(*name).unwrap()).unwrap());
        workbook.save_to_buffer().unwrap()
    };
    assert_eq!(imported(PRICES, "a.xlsx", with_sheets(&["May"]), "").await, ["007|Nut|19.9"]);
    assert_eq!(imported(PRICES, "a.xlsx", with_sheets(&["May"]), "sheet: old").await, ["007|Nut|1"]);
    assert_mentions(&imported(PRICES, "a.xlsx", with_sheets(&["May", "June"]), "").await[0], &["May, June", "`sheet`"]);
    assert_mentions(
        &imported(PRICES, "a.xlsx", with_sheets(&["May"]), "sheet: July").await[0],
        &["no sheet `July`", "May"],
    );
    let layout = "sheet: May, excel: { skipRows: 1, header: false, footerRows: 0 }";
    assert_eq!(
        imported("column1: text, column3: decimal", "a.xlsx", with_sheets(&["May"]), layout).await,
        ["007|19.9"]
    );
}

fn ods(rows: &str, manifest: &str) -> Vec<u8> {
    let content = format!(
        r#"<office:document-content><table:table table:name="Prices">{rows}</table:table></office:document-content>"#
    );
    zip(&[
        ("mimetype", b"spreadsheet"),
        ("content.xml", content.as_bytes()),
        ("META-INF/manifest.xml", manifest.as_bytes()),
    ])
}

#[tokio::test]
async fn an_ods_sheet_has_its_merges_repeats_zeros_and_errors() {
    let cell = |attributes: &str, text: &str| {
        format!("<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>")
    };
    let number = |value: &str, shown| cell(&format!(r#"office:value-type="float" office:value="{value}""#), shown);
    let comment = "<table:table-cell><office:annotation><text:p>Ask</text:p></office:annotation><text:p>B</text:p></table:table-cell>";
    let rows = [
        ["sku", "name", "price"].map(|name| cell("", name)).concat(),
        number("7", "007")
            + &cell(r#"table:number-rows-spanned="2""#, "Nut<text:s/>&amp; bolt")
            + &number("19.9", "19,90 €"),
        format!("{comment}<table:covered-table-cell/>{}", number("2", "2")),
        cell(r#"table:number-columns-repeated="2""#, "C") + &cell(r#"calcext:value-type="error""#, "#N/A"),
    ];
    let blank = r#"<table:table-row table:number-rows-repeated="1048000"><table:table-cell table:number-columns-repeated="16384"/></table:table-row>"#;
    let sheet = ods(&(rows.map(|row| format!("<table:table-row>{row}</table:table-row>")).concat() + blank), "");
    let expected = ["007|Nut & bolt|19.9", "B|Nut & bolt|2", "C: price: a cell holds an error"];
    assert_eq!(imported(PRICES, "a.ods", sheet, "").await, expected);
}

#[tokio::test]
async fn an_xls_workbook_is_read_too() {
    let fields = "sku: text, group: text, price: decimal, day: date";
    let expected = ["007|Nuts|19.9|2030-01-31", "B|Nuts|0.3|", "C: price: a cell holds an error"];
    assert_eq!(imported(fields, "a.xls", include_bytes!("workbooks/prices.xls"), "").await, expected);
}

#[tokio::test]
async fn a_workbook_that_is_cut_off_encrypted_or_too_large_is_refused_with_its_cause() {
    let whole = workbook(prices);
    // Each entry of an archive's directory states its unpacked size at byte 24.
    let claiming = |size: u32| {
        let mut claiming = whole.clone();
        let entries: Vec<_> = (0..whole.len()).filter(|at| whole[*at..].starts_with(b"PK\x01\x02")).collect();
        entries.into_iter().for_each(|at| claiming[at + 24..at + 28].copy_from_slice(&size.to_le_bytes()));
        claiming
    };
    let endless = r#"<table:table-row table:number-rows-repeated="1000000"><table:table-cell table:number-columns-repeated="1000"><text:p>x</text:p></table:table-cell></table:table-row>"#;
    for (name, content, phrase) in [
        ("a.xlsx", whole[..whole.len() / 2].to_vec(), "cut off or damaged"),
        ("a.xlsx", claiming(1 << 30), "limit of 2048 MB when it is unpacked"),
        ("a.xlsx", claiming(100 << 20), "limit of 256 MB of shared texts"),
        ("a.xlsx", claiming(10), "cut off or damaged"),
        ("a.xlsx", include_bytes!("workbooks/encrypted.xlsx").to_vec(), "is encrypted"),
        ("a.xls", include_bytes!("workbooks/prices.xls")[..2000].to_vec(), "cut off or damaged"),
        ("a.ods", ods("", "<manifest:encryption-data/>"), "is encrypted"),
        ("a.ods", ods(endless, ""), "limit of 50000000 cells"),
        ("a.xlsx", zip(&[("word/document.xml", b"")]), "no xlsx or ods workbook"),
    ] {
        let [error] = &imported(PRICES, name, content, "").await[..] else { panic!("{name} {phrase}") };
        assert_mentions(error, &[name, phrase]);
    }
}

#[tokio::test]
async fn a_workbook_can_come_over_http() {
    let answer = Answer::bytes("application/octet-stream", workbook(prices));
    assert_eq!(
        read(answer.clone(), "format: excel").await.json(),
        json!([{ "SKU": "007", "Name": "Nut", "Price": 19.9 }])
    );
    read(answer, "format: csv").await.assert_fails(&["is a workbook", "`format: excel`"]);
}

#[tokio::test]
async fn a_renamed_column_does_not_lead_to_last_years_sheet() {
    let mut workbook = Workbook::new();
    prices(workbook.add_worksheet().set_name("Prices").unwrap()).unwrap().write(0, 2, "Price EUR").unwrap();
    prices(workbook.add_worksheet().set_name("Old").unwrap()).unwrap();
    assert_mentions(
        &imported(PRICES, "a.xlsx", workbook.save_to_buffer().unwrap(), "").await[0],
        &["Prices, Old", "`sheet`"],
    );
}
