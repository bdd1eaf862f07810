//! The checks of connectors for files and databases.

use insta::assert_snapshot;

use super::*;

const FILES: &str = "api: files, baseUrl: ./inbox";
const SQL: &str = "api: sql, baseUrl: { secret: URL }";

fn package(connector: &str, action: &str, stream: &str, mapping: &str) -> String {
    format!(
        "key: small
entities: [{{ key: item, fields: {{ number: text }} }}]
connectors:
  - {{ key: erp, {connector}, actions: [{{ key: item, {action} }}], streams: [{{ key: item, {stream} }}],
      imports: {{ mappings: [{{ key: item, match: [{{ field: number }}], {mapping} }}] }} }}"
    )
}

#[test]
fn a_slip_in_files_or_sql_gives_one_mistake() {
    let slips = [
        (FILES, "", "", ""),
        (FILES, "path: ../secrets.json", "", ""),
        (FILES, "path: 'a[.csv'", "", ""),
        (FILES, "path: prices.dat", "", ""),
        (FILES, "path: a.csv, sheet: Prices", "", ""),
        (FILES, "path: a.xlsx, csv: { skipRows: 1 }", "", ""),
        (FILES, "path: a.csv, pagination: { type: none }", "", ""),
        (FILES, "path: a.csv", "filter: a = 1", ""),
        (FILES, "path: a.csv", "args: { land: de }", ""),
        (FILES, "path: a.csv, files: new", "incremental: { field: at }", ""),
        (FILES, "path: a.csv, files: new", "", "missing: delete"),
        ("api: files, baseUrl: 'https://example.com'", "path: a.csv", "", ""),
        ("api: files, baseUrl: inbox, auth: { type: none }", "path: a.csv", "", ""),
        ("baseUrl: 's3://bucket'", "path: a.csv", "", ""),
        ("baseUrl: 'https://example.com'", "api: sql, table: a", "", ""),
        ("baseUrl: 'https://example.com'", "table: a", "", ""),
        (SQL, "", "", ""),
        (SQL, "table: a, query: select 1", "", ""),
        (SQL, "table: a, format: csv", "", ""),
        (SQL, "query: 'select {nothing}'", "", ""),
        (SQL, "table: a", "incremental: { field: 'coalesce(a, b)' }", ""),
        (SQL, "table: a", "incremental: { field: a, arg: since }", ""),
        ("api: sql, baseUrl: 'oracle://db'", "table: a", "", ""),
        ("api: sql, baseUrl: 'mysql://app:hunter2@db/crm'", "table: a", "", ""),
    ];
    let describe = |(connector, action, stream, mapping)| {
        let found = mistakes(&package(connector, action, stream, mapping));
        let [Mistake { message, help, .. }] = &found.0[..] else { panic!("{connector} {action}:\n{found}") };
        assert!(!found.to_string().contains("hunter2"), "{found}");
        format!(
            "{}\n  {message}\n  {}\n",
            [connector, action, stream, mapping].join(" ").trim(),
            help.as_deref().unwrap_or_default()
        )
    };
    assert_snapshot!(slips.map(describe).concat());
}

#[test]
fn an_edit_through_the_api_reaches_no_other_folder_bucket_or_database() {
    let in_inbox = package(FILES, "path: a.csv", "", "");
    let beside_package = package("api: Files, baseUrl: .", "path: a.csv", "", "");
    let database = package("api: SQL, baseUrl: { secret: URL }", "table: crm.a", "filter: lower(a) = 'b'", "");
    let by_setting = package("baseUrl: { env: PLACE }", "path: a.csv", "", "");
    for (file, old, new, is_allowed) in [
        (&in_inbox, "a.csv", "'b-*.xlsx'", true),
        (&in_inbox, "a.csv", "../a.csv", false),
        (&in_inbox, "./inbox", "/etc", false),
        (&in_inbox, "./inbox", "'s3://other'", false),
        (&beside_package, "a.csv", "config/secrets.json", false),
        (&by_setting, "baseUrl", "api: files, baseUrl", false),
        (&database, "crm.a", "crm.b", true),
        (&database, "crm.a", "b", true),
        (&database, "crm.a", "other.b", false),
        (&database, "table: crm.a", "query: select * from other.b", false),
        (&database, "{ secret: URL }", "'sqlite:.inlet/state.db'", false),
        (&database, "lower(a) = 'b'", "\"(a in ('(select 1)', '--') or b > 1.5) and c is null\"", true),
        (&database, "lower(a) = 'b'", "a in (select b from other.b)", false),
        (&database, "lower(a) = 'b'", "a = load_file ('/etc/passwd')", false),
        (&database, "lower(a) = 'b'", r"a = '\' or b = ' union select 1 -- '", false),
    ] {
        let outcome = sources(file).check_edit((&edited(file, old, new), &[].into()), &sources(file), &[]);
        assert_eq!(outcome.is_ok(), is_allowed, "{new}: {:?}", outcome.err().map(|it| it.to_string()));
    }
}

#[test]
fn a_no_break_space_is_named_where_it_stands_for_a_space() {
    for (old, new) in [
        ("key: shop", "key:\u{a0}shop"),
        ("entities:", "entities:\u{a0}"),
        ("entities:", "entities\u{a0}:"),
        ("  - key", "\u{a0} - key"),
    ] {
        let text = shop_with(old, new);
        let found = mistakes(&text);
        let line = text.lines().position(|line| line.contains('\u{a0}')).unwrap() + 1;
        assert!(
            found.0.len() == 1 && found.0[0].message.contains("no-break space") && found.0[0].line == line,
            "{found}"
        );
    }
    plan(&shop_with("key: shop", "# Note:\u{a0}x\nx-note: a\u{a0}b\nx-more: 'a:\u{a0}b'\nkey: shop"));
}
