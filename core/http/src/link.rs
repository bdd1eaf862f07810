//! The `Link` header of RFC 8288.

/// Each link's target, and its parameters with their names in lower case.
pub fn all(header: &str) -> impl Iterator<Item = (&str, Vec<(String, &str)>)> {
    let mut rest = header;
    std::iter::from_fn(move || {
        let (target, behind) = rest.split_once('<')?.1.split_once('>')?;
        let parameters = split_outside_quotes(behind, ',').next()?;
        rest = &behind[parameters.len()..];
        let pairs = split_outside_quotes(parameters, ';').filter_map(|parameter| parameter.split_once('='));
        let pairs =
            pairs.map(|(name, value)| (name.trim().to_ascii_lowercase(), value.trim().trim_matches(['"', '\''])));
        Some((target.trim(), pairs.collect()))
    })
}

/// The target of the link whose relation is `next`.
pub fn next(header: &str) -> Option<&str> {
    let is_next = |(name, relations): &(String, &str)| {
        name == "rel" && relations.split_whitespace().any(|relation| relation.eq_ignore_ascii_case("next"))
    };
    all(header).find(|(_, parameters)| parameters.iter().any(is_next)).map(|(target, _)| target)
}

fn split_outside_quotes(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    text.split(move |character| {
        quoted ^= character == '"' && !escaped;
        escaped = character == '\\' && !escaped;
        character == separator && !quoted
    })
}

#[cfg(test)]
mod tests {
    use super::next;

    #[test]
    fn the_next_link_is_found_among_others() {
        assert_eq!(next(r#"</a?p=1>; rel="prev", </a?ids=1,2;3>; rel="next""#), Some("/a?ids=1,2;3"));
        assert_eq!(next(r#"</a>; title="x, <y>; rel=next", </b>;REL=Next"#), Some("/b"));
        assert_eq!(next(r#"</c>; rel="last next""#), Some("/c"));
        assert_eq!(next(r#"</a>; rel="next-archive""#), None);
        assert_eq!(next(""), None);
    }
}
