use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use inlet_ports::{Document, ListOptions, Revision, State};
use inlet_value::{Fault, Result};
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use crate::database::HostDatabase;

/// Both also succeed on the revision that they write, which an attempt whose answer was lost may have left.
const CREATE: &str = "
    INSERT INTO inlet_documents AS it VALUES ($1, $2, $3, $4)
    ON CONFLICT (folder, name) DO UPDATE SET revision = $3 WHERE it.revision = $3 RETURNING 1";
const REPLACE: &str = "
    UPDATE inlet_documents SET revision = $3, body = $4 WHERE folder = $1 AND name = $2 AND revision IN ($3, $5) RETURNING 1";

pub struct PostgresState(pub Arc<HostDatabase>);

fn document(row: &Row) -> Document {
    Document {
        name: row.get(0),
        revision: Revision(row.get::<_, i64>(1).cast_unsigned()),
        body: Bytes::copy_from_slice(row.get(2)),
    }
}

#[async_trait]
impl State for PostgresState {
    async fn get(&self, folder: &str, name: &str) -> Result<Option<Document>> {
        let sql = "SELECT name, revision, body FROM inlet_documents WHERE folder = $1 AND name = $2";
        Ok(self.0.read(sql, &[(&folder, Type::TEXT), (&name, Type::TEXT)]).await?.first().map(document))
    }

    async fn get_again(&self, folder: &str, name: &str, Revision(known): Revision) -> Result<Option<Document>> {
        let sql = "SELECT name, revision, CASE revision WHEN $3 THEN ''::bytea ELSE body END
                   FROM inlet_documents WHERE folder = $1 AND name = $2";
        let known = known.cast_signed();
        Ok(self
            .0
            .read(sql, &[(&folder, Type::TEXT), (&name, Type::TEXT), (&known, Type::INT8)])
            .await?
            .first()
            .map(document))
    }

    async fn list(&self, folder: &str, listing: ListOptions<'_>) -> Result<Vec<Document>> {
        let (behind, order) = if listing.descending { ("<", "DESC") } else { (">", "ASC") };
        let sql = format!(
            "SELECT name, revision, body FROM inlet_documents
             WHERE folder = $1 AND name LIKE $2 AND ($3 IS NULL OR name {behind} $3) ORDER BY name {order} LIMIT $4"
        );
        let (pattern, limit) = (crate::starting_with(listing.prefix), i64::try_from(listing.limit).unwrap_or(i64::MAX));
        let rows = self
            .0
            .read(
                &sql,
                &[(&folder, Type::TEXT), (&pattern, Type::TEXT), (&listing.after, Type::TEXT), (&limit, Type::INT8)],
            )
            .await?;
        Ok(rows.iter().map(document).collect())
    }

    async fn put(&self, folder: &str, name: &str, body: Bytes, expected: Option<Revision>) -> Result<Option<Revision>> {
        // Random, so that a document that is deleted and made again doesn't repeat one.
        let (next, old, body) = (fastrand::i64(..), expected.map(|revision| revision.0.cast_signed()), &body[..]);
        let parameters = [
            (&folder as _, Type::TEXT),
            (&name as _, Type::TEXT),
            (&next as _, Type::INT8),
            (&body as _, Type::BYTEA),
            (&old as _, Type::INT8),
        ];
        let written = self.0.write(if expected.is_some() { REPLACE } else { CREATE }, &parameters).await?;
        if written.rows.is_empty() && written.follows_doubt {
            return Err(Fault::transient(format!("the answer to a write of {folder}/{name} was lost")));
        }
        Ok(written.rows.first().map(|_| Revision(next.cast_unsigned())))
    }

    async fn delete(&self, folder: &str, names: &[String]) -> Result<()> {
        let sql = "DELETE FROM inlet_documents WHERE folder = $1 AND name = ANY ($2)";
        self.0.write(sql, &[(&folder, Type::TEXT), (&names, Type::TEXT_ARRAY)]).await.map(drop)
    }
}
