use super::*;

fn context() -> Context {
    let config = r#"{"n":null,"list":["a",1],"map":{"a":null,"b":true,"c":"it's"},"at":"2022-01-02T03:04:05+02:00",
        "price":12345678901234567890.12,"code":"12e3","zip":"007"}"#;
    let config = Config(inlet_value::json::parse(config.as_bytes()).unwrap().into());
    Context::new(&config, "2025-03-31T10:00:00Z".parse().unwrap())
}

fn template(source: &str) -> JinjaTemplate {
    JinjaTemplate::new(&source.into(), &Arc::default()).unwrap()
}

#[test]
fn a_template_gives_the_value_that_python_reads_from_its_text() {
    for (source, json) in [
        ("{{ config.n }}", "null"),
        ("{{ config.absent.deeper }}", "null"),
        ("{{ config.n.get('a') }}", "null"),
        ("{{ config.list }}", r#"["a",1]"#),
        ("x{{ config.map }}", r#""x{'a': None, 'b': True, 'c': \"it's\"}""#),
        ("{{ config.list | string }}", r#"["a",1]"#),
        ("{{ '1.5' | int }}", "1"),
        ("{{ config.absent | length }}", "0"),
        ("{{ config.map | hash }}", r#""1f70a4d02e75079f011b829395c4e6f2""#),
        ("{{ 'a=1&b' | regex_replace('(\\\\w)=', '\\\\1$') }}", r#""a$1&b""#),
        ("{{ now_utc() }}", r#""2025-03-31 10:00:00+00:00""#),
        ("{{ (now_utc() - duration('P1MT1H')).isoformat() }}", r#""2025-02-28T09:00:00+00:00""#),
        ("{{ today_utc() + duration('P1D') }}", r#""2025-04-01""#),
        ("{{ day_delta(1) }}", r#""2025-04-01T10:00:00.000000+0000""#),
        ("{{ timestamp(config.at) }}", "1641085445.0"),
        ("{{ format_datetime(config.at, '%ms') }}", "1641085445000"),
        ("{{ max(2, 3) }}", "3"),
    ] {
        assert_eq!(template(source).value(&context()).unwrap().to_string(), json, "{source}");
    }
}

#[test]
fn digits_and_codes_stay_as_they_are() {
    for (source, json) in [
        ("{{ config.price }}", "12345678901234567890.12"),
        ("{{ [config.price] }}", "[12345678901234567890.12]"),
        ("{{ config.code }}", r#""12e3""#),
        ("{{ config.zip }}", r#""007""#),
    ] {
        assert_eq!(template(source).value(&context()).unwrap().to_string(), json, "{source}");
    }
}

#[test]
fn a_template_that_takes_too_long_or_gives_too_much_fails() {
    let loops = "{% set all = [1] * 1000 %}{% for a in all %}{% for b in all %}{% endfor %}{% endfor %}";
    for (source, cause) in [(loops, "100000 steps"), ("{{ 'x' * 5000000 }}", "4 MB")] {
        let fault = template(source).value(&context()).unwrap_err().to_string();
        assert!(fault.contains(cause), "{fault}");
    }
}

#[test]
fn a_wrong_type_makes_a_condition_hold_and_a_value_fail() {
    let template = template("{{ 'a' - config.n }}");
    assert!(template.holds(&context()).unwrap());
    assert!(template.value(&context()).is_err());
}
