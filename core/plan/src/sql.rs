//! What an action selects from a database.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Relation {
    /// A table or a view, by the parts of its name.
    Table(Vec<String>),
    /// A `SELECT` in the database's own SQL. It may hold placeholders.
    Query(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DatabaseKind {
    Postgres,
    MySql,
    Sqlite,
}

impl DatabaseKind {
    pub fn of_url(url: &str) -> Option<Self> {
        match url.split_once(':')?.0 {
            "postgres" | "postgresql" => Some(Self::Postgres),
            "mysql" | "mariadb" => Some(Self::MySql),
            "sqlite" => Some(Self::Sqlite),
            _ => None,
        }
    }
}

impl Relation {
    /// Splits `schema.table` at the dots that aren't between quotes or backticks.
    pub fn table(written: &str) -> Self {
        let mut open = None;
        let parts = written.split(|letter| {
            match open {
                None if matches!(letter, '"' | '`') => open = Some(letter),
                Some(quote) if quote == letter => open = None,
                _ => {}
            }
            letter == '.' && open.is_none()
        });
        let unquoted = |part: &str| {
            let inside =
                |quote: &str| Some(part.strip_prefix(quote)?.strip_suffix(quote)?.replace(&quote.repeat(2), quote));
            inside("\"").or_else(|| inside("`")).unwrap_or_else(|| part.trim().to_owned())
        };
        Self::Table(parts.map(unquoted).collect())
    }
}
