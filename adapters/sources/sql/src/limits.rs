//! Finds the limits that a query puts on its rows.

use std::sync::LazyLock;

use inlet_http::caps::{self, Cap};
use regex::Regex;

static LITERAL_OR_COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(?s)'[^']*'|"[^"]*"|`[^`]*`|--[^\n]*|/\*.*?\*/"#).expect("a valid pattern"));

/// The keyword, and then either a number with any operator behind it, or a call or subquery.
static LIMIT: LazyLock<Regex> = LazyLock::new(|| {
    let keyword = r"(?:^|[^.\w])(limit|fetch)\b(?:\s+(?:first|next)\b)?";
    Regex::new(&format!(r"(?i){keyword}[\s(]*(?:(?:\d+\s*,\s*)?(\d+)\s*([-+*/%])?|\w+\s*\(|select\b)"))
        .expect("a valid pattern")
});

pub struct QueryLimits {
    /// Those that show in the number of the query's rows.
    pub caps: Vec<Cap>,
    /// The keywords of those that don't: a limit that is computed, or that is part of a subquery. `limit 1` in a subquery
    /// picks a value, and is no cap.
    pub hidden: Vec<String>,
}

pub fn of(query: &str) -> QueryLimits {
    let code = LITERAL_OR_COMMENT.replace_all(query, " ");
    let hidden = LIMIT.captures_iter(&code).filter_map(|found| {
        let keyword = found.get(1)?;
        let before = &code[..keyword.start()];
        let is_nested = before.matches('(').count() > before.matches(')').count();
        let number = found.get(2).filter(|_| found.get(3).is_none());
        number.is_none_or(|number| is_nested && number.as_str() != "1").then(|| keyword.as_str().to_owned())
    });
    QueryLimits { hidden: hidden.collect(), caps: caps::in_text(&code) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_a_cap_or_hidden_however_it_is_written() {
        for (query, cap, is_hidden) in [
            ("select * from t limit /* cap */ 52", Some(52), false),
            ("select * from t LIMIT -- cap\n52;", Some(52), false),
            ("select * from t limit 10, 52", Some(52), false),
            ("select * from t limit (52) offset 3", Some(52), false),
            ("select * from t fetch first 52 rows only", Some(52), false),
            ("select 'limit 5', \"limit\", t.limit, credit_limit from t -- limit 7", None, false),
            ("select * from t limit all", None, false),
            ("select (select a from u order by b limit 1) from t", Some(1), false),
            ("select * from t limit 50+2", None, true),
            ("select * from t limit (select n from settings)", None, true),
            ("select * from t limit least(5, 6)", None, true),
            ("with a as (select * from t limit 52) select * from a where ok", Some(52), true),
            ("select * from (select * from t fetch next 9 rows only) a where ok", Some(9), true),
        ] {
            let QueryLimits { caps, hidden } = of(query);
            assert_eq!((caps.first().map(|cap| cap.rows), !hidden.is_empty()), (cap, is_hidden), "{query}");
        }
    }
}
