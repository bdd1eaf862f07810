//! Names of tables and columns, as people write them and as SQL needs them.

use inlet_plan::Entity;
pub use inlet_postgres_client::quoted;

pub fn of_table(entity: &Entity) -> &str {
    entity.table.as_deref().unwrap_or(&entity.key)
}

/// The quoted names that the entity's table may have, best first: as it is written, and as SQL would read that.
pub fn candidates(entity: &Entity) -> [String; 2] {
    let mut is_quoted = false;
    let parts = of_table(entity).split(|character| {
        is_quoted ^= character == '"';
        character == '.' && !is_quoted
    });
    let spellings = |part: &str| match part.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => {
            let name = quoted(&inner.replace("\"\"", "\""));
            (name.clone(), name)
        }
        None => (quoted(part), quoted(&part.to_ascii_lowercase())),
    };
    let (exact, folded): (Vec<_>, Vec<_>) = parts.map(spellings).unzip();
    [exact.join("."), folded.join(".")]
}

/// For messages: `a`, `b`.
pub fn listing<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
