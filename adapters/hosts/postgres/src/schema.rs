//! The tables, and their migrations.

use inlet_postgres_client::quoted;
use inlet_value::{Fault, Result};
use tokio_postgres::types::Type;

use crate::database::HostDatabase;

/// A schema's version is the number of these that it has had. A released one never changes.
const MIGRATIONS: [&str; 1] = [r#"
    CREATE TABLE inlet_installation (version integer NOT NULL, last_worker bigint NOT NULL);
    INSERT INTO inlet_installation VALUES (0, 0);
    CREATE TABLE inlet_workers (number bigint PRIMARY KEY, token bigint NOT NULL, alive_until timestamptz NOT NULL);
    CREATE TABLE inlet_documents (
        folder text COLLATE "C", name text COLLATE "C", revision bigint NOT NULL, body bytea NOT NULL, PRIMARY KEY (folder, name)
    );
    CREATE TABLE inlet_ledger (keyspace bytea, key bytea, value bytea NOT NULL, PRIMARY KEY (keyspace, key));
    CREATE TABLE inlet_objects (name text COLLATE "C" PRIMARY KEY, starts integer[] NOT NULL, body bytea NOT NULL);
    ALTER TABLE inlet_objects ALTER body SET STORAGE EXTERNAL
"#];

pub const VERSION: i32 = MIGRATIONS.len() as i32;

/// No row unless the schema exists. Then whether it may be used, and whether it has Inlet's tables.
const INSPECT: &str = r"
    SELECT has_schema_privilege(oid, 'USAGE'),
        EXISTS (SELECT FROM pg_class WHERE relnamespace = pg_namespace.oid AND relname = 'inlet_installation')
    FROM pg_namespace WHERE nspname = $1";

const MISSING_RIGHTS: &str = r"
    SELECT string_agg(privilege || ' on ' || relname, ', ' ORDER BY relname, privilege)
    FROM pg_class, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege
    WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = $1) AND relkind = 'r' AND relname = ANY ($2)
        AND NOT has_table_privilege(pg_class.oid, privilege)";

const TABLES: [&str; 5] = ["inlet_installation", "inlet_workers", "inlet_documents", "inlet_ledger", "inlet_objects"];

/// Writes nothing unless the schema is older than this release's.
pub async fn prepare(database: &HostDatabase) -> Result<()> {
    let schema = &database.settings.schema;
    let (mut has_schema, mut version) = inspect(database).await?;
    while version < VERSION {
        let create = if has_schema { String::new() } else { format!("CREATE SCHEMA {};", quoted(schema)) };
        // Of the processes that start together, all but the first fail here, on a table or on the version.
        let check = format!(
            "SELECT 1 / count(*) FROM (SELECT FROM inlet_installation WHERE version = {version} FOR UPDATE) it;"
        );
        let (check, steps) = (if version > 0 { &check } else { "" }, MIGRATIONS[version as usize]);
        let migrated = database
            .run_script(&format!("{create} {check} {steps}; UPDATE inlet_installation SET version = {version} + 1"))
            .await;
        let before = version;
        (has_schema, version) = inspect(database).await?;
        if version == before {
            migrated.map_err(|fault| fault.within(format_args!("setting up the schema `{schema}`")))?;
        }
    }
    Ok(())
}

/// Whether the schema exists, and its version, which is 0 without Inlet's tables.
async fn inspect(database: &HostDatabase) -> Result<(bool, i32)> {
    let schema = &database.settings.schema;
    let Some(found) = database.attempt_once(INSPECT, &[(schema, Type::TEXT)]).await?.pop() else {
        return Ok((false, 0));
    };
    let lacking = |rights: &str| {
        Fault::permanent(format!("the user of the state's `url` lacks rights in the schema `{schema}`: {rights}"))
            .remedy("Grant them, or make that user the schema's owner.")
    };
    if !found.get::<_, bool>(0) {
        return Err(lacking("USAGE"));
    }
    if !found.get::<_, bool>(1) {
        return Ok((true, 0));
    }
    let missing =
        database.attempt_once(MISSING_RIGHTS, &[(schema, Type::TEXT), (&&TABLES[..], Type::TEXT_ARRAY)]).await?;
    if let Some(rights) = missing.first().and_then(|row| row.get(0)) {
        return Err(lacking(rights));
    }
    let version =
        database.attempt_once("SELECT version FROM inlet_installation", &[]).await?.pop().map(|row| row.get(0));
    let version = version
        .filter(|version| *version > 0)
        .ok_or_else(|| Fault::permanent(format!("the schema `{schema}` is damaged")))?;
    refuse_newer(version, schema).map(|()| (true, version))
}

pub fn refuse_newer(version: i32, schema: &str) -> Result<()> {
    if version > VERSION {
        return Err(Fault::newer_format(
            &format!("the schema `{schema}`"),
            version.cast_unsigned(),
            VERSION.cast_unsigned(),
        ));
    }
    Ok(())
}
