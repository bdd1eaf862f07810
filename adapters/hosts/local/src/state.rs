use async_trait::async_trait;
use bytes::Bytes;
use inlet_ports::{Document, ListOptions, Revision, State};
use inlet_sqlite::{SqliteDatabase, StateFolder};
use inlet_value::Result;
use rusqlite::{OptionalExtension, Row, TransactionBehavior, params};

/// Revisions are random, so that a document that is deleted and made again doesn't repeat one.
const SCHEMA: &str = "CREATE TABLE IF NOT EXISTS documents (
    folder TEXT NOT NULL, name TEXT NOT NULL, revision INTEGER NOT NULL, body BLOB NOT NULL, PRIMARY KEY (folder, name)
)";

pub struct SqliteState(SqliteDatabase);

impl SqliteState {
    pub fn new(folder: &StateFolder) -> Self {
        Self(SqliteDatabase::of_inlet(folder, "state.db", SCHEMA))
    }
}

fn document(row: &Row<'_>) -> rusqlite::Result<Document> {
    Ok(Document { name: row.get(0)?, revision: revision(row.get(1)?), body: row.get::<_, Vec<u8>>(2)?.into() })
}

fn revision(stored: i64) -> Revision {
    Revision(stored.cast_unsigned())
}

#[async_trait]
impl State for SqliteState {
    async fn get(&self, folder: &str, name: &str) -> Result<Option<Document>> {
        let found = self.0.reading(|connection, ()| {
            let sql = "SELECT name, revision, body FROM documents WHERE folder = ? AND name = ?";
            Ok(connection.prepare_cached(sql)?.query_row([folder, name], document).optional()?)
        });
        Ok(found?.flatten())
    }

    async fn get_again(&self, folder: &str, name: &str, Revision(known): Revision) -> Result<Option<Document>> {
        let found = self.0.reading(|connection, ()| {
            let sql =
                "SELECT name, revision, iif(revision = ?, x'', body) FROM documents WHERE folder = ? AND name = ?";
            Ok(connection.prepare_cached(sql)?.query_row((known.cast_signed(), folder, name), document).optional()?)
        });
        Ok(found?.flatten())
    }

    async fn list(&self, folder: &str, listing: ListOptions<'_>) -> Result<Vec<Document>> {
        let (mut first, mut last) = (listing.prefix.to_owned(), format!("{}{}", listing.prefix, char::MAX));
        match listing.after {
            Some(after) if listing.descending => last = last.min(after.to_owned()),
            Some(after) => first = first.max(after.to_owned()),
            None => {}
        }
        let sql = format!(
            "SELECT name, revision, body FROM documents WHERE folder = ? AND name BETWEEN ? AND ? AND name IS NOT ?
             ORDER BY name {} LIMIT ?",
            if listing.descending { "DESC" } else { "ASC" }
        );
        let limit = i64::try_from(listing.limit).unwrap_or(i64::MAX);
        let arguments = (folder, first, last, listing.after, limit);
        let found = self.0.reading(|connection, ()| {
            Ok(connection.prepare_cached(&sql)?.query_map(arguments, document)?.collect::<Result<_, _>>()?)
        });
        Ok(found?.unwrap_or_default())
    }

    async fn put(&self, folder: &str, name: &str, body: Bytes, expected: Option<Revision>) -> Result<Option<Revision>> {
        self.0.creating(|connection, ()| {
            let next = fastrand::i64(..);
            let changed = match expected {
                None => connection
                    .prepare_cached("INSERT INTO documents VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING")?
                    .execute(params![folder, name, next, &*body])?,
                Some(Revision(expected)) => connection
                    .prepare_cached(
                        "UPDATE documents SET revision = ?, body = ? WHERE folder = ? AND name = ? AND revision = ?",
                    )?
                    .execute(params![next, &*body, folder, name, expected.cast_signed()])?,
            };
            Ok((changed == 1).then_some(revision(next)))
        })
    }

    async fn delete(&self, folder: &str, names: &[String]) -> Result<()> {
        let deleted = self.0.changing(|connection, ()| {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for name in names {
                transaction
                    .prepare_cached("DELETE FROM documents WHERE folder = ? AND name = ?")?
                    .execute([folder, name])?;
            }
            Ok(transaction.commit()?)
        });
        deleted.map(drop)
    }
}
