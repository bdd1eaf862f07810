//! Tests of parsing and evaluating expressions.

use inlet_value::json;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::functions::FUNCTIONS;
use super::*;

const ROW: &str = r#"{"id": 7, "name": "  ", "price": "12.50", "nothing": null, "blank": "", "flag": "false", "zero": 0,
    "company": {"name": "Acme"}, "Odd Name": 1, "größe": 2, "ชื่อ": 3, "at": "2024-01-31T10:00:00+07:00",
    "teams": [{"name": "a", "tags": [1, 2]}, {"name": null}, {"name": "c", "tags": [3]}]}"#;

fn with_row<T>(text: &str, use_it: impl Fn(&Expr, Scope<'_>) -> T) -> T {
    let expr = Expr::parse(text).unwrap_or_else(|error| panic!("{text}: {error:?}"));
    let row = json::parse(ROW.as_bytes()).unwrap();
    use_it(&expr, Scope::new(&row, "2025-06-01T12:00:00Z".parse().unwrap()))
}

fn assert_results(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        let result = with_row(text, |expr, scope| expr.evaluate(scope).map(|value| value.to_string()));
        assert_eq!(result.as_deref(), Ok(*expected), "{text}");
    }
}

#[test]
fn every_function_gives_what_its_examples_say() {
    for function in FUNCTIONS {
        assert!(!function.examples.is_empty(), "{}", function.name);
        assert_results(function.examples);
    }
}

#[test]
fn the_manual_lists_the_functions_as_the_table_has_them() {
    let mut reference = "| Function | Gives | Examples |\n|---|---|---|\n".to_owned();
    for function in FUNCTIONS {
        let examples: Vec<_> =
            function.examples.iter().map(|(text, result)| format!("`{text}` → `{result}`")).collect();
        reference += &format!("| `{}` | {} | {} |\n", function.signature(), function.summary, examples.join("<br>"));
    }
    let manual = include_str!("../../../docs/expressions.md");
    assert!(manual.contains(&format!("{reference}\n")), "docs/expressions.md should hold:\n{reference}");
}

#[test]
fn paths_lead_into_objects_and_lists() {
    assert_results(&[
        ("company.name", r#""Acme""#),
        ("_source.company['name']", r#""Acme""#),
        ("`Odd Name` + größe + ชื่อ", "6"),
        ("teams[].name", r#"["a","c"]"#),
        ("teams[].tags[]", "[1,2,3]"),
        ("teams[].tags[0]", "[1,3]"),
        ("teams[-1].name", r#""c""#),
        ("teams.0.name", r#""a""#),
        ("teams[9].name", "null"),
        ("company[].name", r#"["Acme"]"#),
        ("nothing.at.all", "null"),
        ("first(teams).tags[1]", "2"),
    ]);
}

#[test]
fn a_plain_path_borrows_from_the_row() {
    for text in ["company.name", "teams[0].tags", "coalesce(nothing, company)"] {
        assert!(with_row(text, |expr, scope| matches!(expr.evaluate(scope), Ok(Cow::Borrowed(_)))), "{text}");
    }
}

#[test]
fn source_is_the_row_before_columns_were_derived() {
    let (row, source) = (json::parse(br#"{"a":2}"#).unwrap(), json::parse(br#"{"a":1}"#).unwrap());
    let scope = Scope { row: &row, source: &source, now: Instant::UNIX_EPOCH };
    assert_eq!(Expr::parse("[a, _source.a]").unwrap().evaluate(scope).unwrap().to_string(), "[2,1]");

    let hit = inlet_value::json::parse(br#"{"a": 1, "_source": {"a": 3}}"#).unwrap();
    let scope = Scope::new(&hit, scope.now);
    assert_eq!(Expr::parse("[a, _source.a]").unwrap().evaluate(scope).unwrap().to_string(), "[1,3]");
}

#[test]
fn arithmetic_is_exact() {
    assert_results(&[
        ("0.1 + 0.2", "0.3"),
        ("1234567890123456.78 * 100", "123456789012345678.00"),
        ("9007199254740992 + 1", "9007199254740993"),
        ("price * 2 - -1", "26.00"),
        ("1 + 2 * 3 - 8 / 4 / 2", "6"),
        ("-7.5 % 2", "-1.5"),
        ("2 / 3", "0.66666666666666666666666666666666666667"),
        ("-200 / 3", "-66.666666666666666666666666666666666667"),
        ("1 / 1152921504606846976", "0.000000000000000000867361737988403547205962240695953369140625"),
        ("zero / 3", "0"),
        ("round(5, -999999999999)", "0"),
        ("round(1.5, 999999999999)", "1.5"),
        ("ceil(0.001)", "1"),
        ("round(0.004, 2)", "0.00"),
    ]);
}

#[test]
fn null_passes_through_and_coalesce_catches_it() {
    assert_results(&[
        ("coalesce(trim(name), id)", "7"),
        ("coalesce(trim(absent), id)", "7"),
        ("coalesce(nothing, '')", r#""""#),
        ("coalesce(id, 1 / zero)", "7"),
        ("nothing + 1", "null"),
        ("blank * 2", "null"),
        ("round(blank)", "null"),
        ("addDays(at, nothing)", "null"),
        ("parseDate(blank, 'yyyy')", "null"),
        ("sum(absent[].x)", "null"),
        ("zero == 0 ? null : 1 / zero", "null"),
    ]);
}

#[test]
fn conditions_see_through_spellings() {
    let holding = [
        "id == '7.0'",
        "price > 9",
        "price > '9'",
        "'007' != '7'",
        "blank == null",
        "absent == null",
        "zero != null",
        "flag == false",
        "!flag",
        "!name",
        "!zero",
        "!'0.00'",
        "'12,50' == 12.5",
        "!(nothing < 1) && !(nothing >= 1)",
        "at < '2024-01-31T04:00Z'",
        "date(at) == '2024-01-31'",
        "now() > at",
        "'a' < 'b'",
        "true || false && false",
        "company != 1",
        "!(false && 1 / zero > 1)",
        r#"'it''s' == "it's" && 'it\'s' == "it's""#,
    ];
    for text in holding {
        assert_eq!(with_row(text, |expr, scope| expr.holds(scope)), Ok(true), "{text}");
    }
}

#[test]
fn a_value_that_cannot_work_names_cause_and_remedy() {
    for (text, cause, remedy) in [
        ("id / zero", "division by zero", "Guard it"),
        ("company.name + id", "not a number", "concat()"),
        ("at + 1", "not a number", "addDays()"),
        ("upper(teams)", "not text", "join()"),
        ("company.name > 3", "not a number", "replace()"),
        ("at > '01/02/2024'", "an ambiguous date", "parseDate()"),
        ("addDays(at, 3000000)", "a date out of range", "9999"),
        ("id * 1e399 * 10", "a number with too many digits", "400"),
    ] {
        let value_error = with_row(text, |expr, scope| expr.evaluate(scope).unwrap_err());
        assert!(value_error.cause == cause && value_error.detail.contains(remedy), "{text}: {value_error}");
    }
}

#[test]
fn mistakes_show_when_parsing_with_their_place_and_a_way_out() {
    for (text, place, help) in [
        ("a = 1", "=", "`==`"),
        ("a === 1", "===", "`==`"),
        ("a <> 1", "<>", "`!=`"),
        ("(a AND b)", "AND", "`&&`"),
        ("a or b", "or", "`||`"),
        ("not a", "not", "`!`"),
        ("a ?? b", "??", "coalesce"),
        ("a || 'none'", "a || 'none'", "coalesce"),
        ("1 < a < 3", "<", "&&"),
        ("a == True", "True", "`true`"),
        ("a > 2024-11-30", "2024", "'2024-01-31'"),
        ("Odd Name", "Name", "backticks"),
        ("colaesce(a)", "colaesce", "`coalesce`"),
        ("len(a)", "len", "`length`"),
        ("a.trim()", "trim", "trim(text)"),
        ("replace(a, 'b')", "replace(a, 'b')", "replace(text, old, new)"),
        ("a + ' ' + b", "a + ' '", "concat()"),
        ("round(a, 1.5)", "1.5", "Round it"),
        ("split(a, '')", "''", "','"),
        ("formatDate(a, 'YYYY-MM-DD')", "'YYYY-MM-DD'", "`dd`"),
        ("date(a, 'Europe/Berln')", "'Europe/Berln'", "Europe/Berlin"),
        ("a > date('2024-02-30')", "'2024-02-30'", "exists"),
        ("'open", "'open", "add '"),
    ] {
        let error = Expr::parse(text).unwrap_err();
        assert_eq!(&text[error.span.clone()], place, "{error:?}");
        assert!(error.help.as_ref().is_some_and(|said| said.contains(help)), "{text}: {error:?}");
    }
    assert_eq!(Expr::parse("a / 0").unwrap_err().message, "division by zero");
    assert_eq!(Expr::parse("").unwrap_err().message, "the expression ends where a value should follow");
}

#[test]
fn depth_length_and_size_have_limits() {
    for unit in ["(", "!", "-", "[", "a+", "a||", "a?b:", "trim(", "a.", "a||b&&c==d+e*("] {
        let error = Expr::parse(&format!("{}a", unit.repeat(600))).unwrap_err();
        assert!(error.message.contains("deeper than the limit"), "{unit}: {error:?}");
    }
    assert!(Expr::parse(&"a".repeat(10_001)).unwrap_err().message.contains("10000 bytes"));
    assert_results(&[
        (&format!("{}id{}", "abs(".repeat(64), ")".repeat(64)), "7"),
        (&format!("{}id", "id+".repeat(127)), "896"),
    ]);

    let swelling = format!("{}at{}", "replace(".repeat(4), format!(", '0', '{}')", "0".repeat(500)).repeat(4));
    assert_eq!(
        with_row(&swelling, |expr, scope| expr.evaluate(scope).unwrap_err().cause),
        "a result that is too large"
    );
}

#[test]
fn an_absent_property_differs_from_a_null_one() {
    let absent = [
        "absent",
        "company.absent",
        "trim(absent)",
        "teams[].absent",
        "coalesce(absent, nothing)",
        "absent ? 1 : 2",
        "id ? absent : 1",
    ];
    let present =
        ["nothing", "nothing.name", "teams[9]", "teams[].tags", "coalesce(absent, id)", "id ? 1 : absent", "'x'"];
    for text in absent.iter().chain(&present) {
        assert_eq!(with_row(text, |expr, scope| expr.rests_on_absent(scope)), absent.contains(text), "{text}");
    }
}

#[test]
fn a_property_is_read_only_under_its_whole_name() {
    let expr = Expr::parse("concat(a.b, `c.d`[0])").unwrap();
    assert_eq!(["a", "a.b", "b", "c", "c.d"].map(|name| expr.reads(name)), [true, false, false, false, true]);
}

#[test]
fn an_expression_tells_what_it_reads() {
    let expr = Expr::parse("concat(_source.a.b, `a`['b'], t[ ].n, i[0], `Odd Name`, now())").unwrap();
    assert_eq!(expr.paths(), ["a.b", "t[].n", "i[0]", "`Odd Name`"]);
    assert!(expr.reads_clock());
    assert!(!Expr::parse("now").unwrap().reads_clock());
}

#[test]
fn what_is_read_in_a_lists_items_is_traced_to_the_row() {
    for (text, expected) in [
        ("first(filter(e, type == _source.t)).to", "e _source.t e[].to e[].type"),
        ("last(unique(e)).a.b", "e e[].a.b"),
        ("filter(e, ok)[0].to", "e e[].to e[].ok"),
        ("filter(e, first(filter(parts, ok)).n > 1)", "e e[].parts[].n e[].parts e[].parts[].ok"),
        ("filter(e, value > 1)", "e"),
        ("first(filter(parseJson(e), ok)).to", "e"),
    ] {
        let paths = Expr::parse(text).unwrap().checked_paths();
        assert_eq!(paths.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "), expected, "{text}");
    }
}

#[test]
fn a_property_with_a_reserved_name_is_spelled_so_that_it_is_read() {
    for name in path::RESERVED {
        let row = Value::Object([(name, Value::from("found"))].into_iter().collect());
        let expr = Expr::parse(&path_of(&[name.to_owned()])).unwrap_or_else(|error| panic!("{name}: {error:?}"));
        let value = expr.evaluate(Scope::new(&row, "2025-06-01T12:00:00Z".parse().unwrap())).ok();
        assert_eq!(value.as_deref(), row.get(name), "{name}");
    }
}

fn jumble() -> impl Strategy<Value = String> {
    let tokens = "id at teams price ü . [ ] [] ( ) , ' \" ` \\ ? : ! - + * / % == < && || 0 1.5 1e 1e399 'yyyy' null";
    let tokens: Vec<_> = tokens.split(' ').chain([" "]).collect();
    prop::collection::vec(prop::sample::select(tokens), 0..8).prop_map(|tokens| tokens.concat())
}

fn call() -> impl Strategy<Value = String> {
    let values = "id at teams price company nothing blank -1 1e399 9223372036854775807 -9223372036854775808 'ü' 'yyyy' '0000-01-01' 'Asia/Tokyo'";
    let arguments = prop::collection::vec(prop::sample::select(values.split(' ').collect::<Vec<_>>()), 1..4);
    (0..FUNCTIONS.len(), arguments)
        .prop_map(|(index, arguments)| format!("{}({})", FUNCTIONS[index].name, arguments.join(",")))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 4000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_evaluated_or_refused_at_a_place_within_it(text in prop_oneof![jumble(), call(), ".{0,12}"]) {
        match Expr::parse(&text) {
            Ok(_) => with_row(&text, |expr, scope| assert_eq!(expr.evaluate(scope).is_ok(), expr.holds(scope).is_ok())),
            Err(error) => prop_assert!(text.get(error.span).is_some()),
        }
    }
}

#[test]
fn a_filters_condition_reads_the_item_and_not_the_row() {
    assert_results(&[
        ("first(filter(teams, name == 'c')).name", r#""c""#),
        ("count(filter(teams, _source.company.name == 'Acme'))", "3"),
        ("filter(nowhere, true)", "null"),
        ("filter('one', value == 'one')", r#"["one"]"#),
    ]);
    let expr = Expr::parse("first(filter(emails, type == _source.wanted)).address").unwrap();
    assert_eq!(expr.paths(), ["emails", "wanted"]);
}

#[test]
fn a_bad_regular_expression_is_a_mistake_and_none_takes_long() {
    for (regex, problem) in [("(a", "unclosed group"), ("(?=a)", "look-around"), ("(a{1000}){1000}", "size limit")] {
        let error = Expr::parse(&format!("matches(name, '{regex}')")).unwrap_err();
        assert_eq!(error.message, "not a regular expression");
        assert!(error.help.as_ref().unwrap().contains(problem), "{error:?}");
    }
    assert_results(&[("matches(concat(padLeft('a', 5000, 'a'), '!'), '^(a+)+$')", "false")]);
}

#[test]
fn a_replacement_that_names_no_group_is_refused() {
    for new in ["$US", "$1x", "${2}"] {
        let error = Expr::parse(&format!("replaceRegex('5 USD', '(USD)', '{new}')")).unwrap_err();
        assert!(error.message.contains("names a group"), "{error:?}");
    }
    assert_results(&[("replaceRegex('5 USD', '(?<n>5) USD', '$$$n${1} $')", r#""$55 $""#)]);
}

#[test]
fn the_text_functions_take_odd_input() {
    assert_results(&[
        (
            "stripHtml('a < b<script>if (1<2) x()</script><!-- c --> &eacute;<br>d&nbsp; e<img src=x')",
            r#""a < b é\nd e""#,
        ),
        ("stripHtml('<table><tr><td>1</td><td>2</td></tr></table>')", r#""1 2""#),
        ("slug('Ada''s 北京')", r#""adas-bei-jing""#),
        ("padLeft('', 3)", r#""""#),
        ("padLeft(1234, -3)", r#""1234""#),
        ("extract('b', '(a)|(b)')", r#""b""#),
        ("extract('b', 'a')", "null"),
        ("parseJson(' ')", "null"),
    ]);
    assert!(Expr::parse("padLeft('a', 1e12)").is_err());
    assert_eq!(Expr::parse("parseJson('{')").unwrap_err().message, "not JSON");
}
