//! The checks of `state` and `alerts`.

use super::*;

const PACKAGE: &str = "key: small
target: { type: postgres, url: { secret: URL } }
state: { type: postgres, url: { secret: URL }, schema: inlet }
alerts: [{ url: { secret: HOOK }, format: slack }]
";

#[test]
fn a_slip_gives_one_mistake_and_the_api_can_change_neither() {
    for (old, new, phrase) in [
        ("target:", "x-target:", "needs a `target`"),
        ("schema: inlet", "schema: pg_inlet", "name of a schema"),
        ("url: { secret: URL }, schema", "url: 'postgres://a:hunter2@db/c', schema", "password"),
        ("{ secret: HOOK }", "'https://hooks.example.com/a'", "whoever knows this URL"),
        ("slack", "slak", "alert format"),
    ] {
        let found = mistakes(&PACKAGE.replace(old, new));
        assert!(found.0.len() == 1 && found.0[0].message.contains(phrase), "{found}");
        assert!(!found.to_string().contains("hunter2"), "{found}");
    }
    for (old, new) in
        [("schema: inlet", "schema: other"), ("format: slack }", "format: slack }, { url: 'https://example.com' }")]
    {
        let refused = sources(PACKAGE).check_edit((&edited(PACKAGE, old, new), &[].into()), &sources(PACKAGE), &[]);
        assert!(refused.err().unwrap().to_string().contains("can't be changed through the API"));
    }
}
