//! What the database says about a table right now.

use inlet_plan::Entity;
use inlet_ports::Constraints;
use tokio_postgres::Row;

use crate::column::{ColumnShape, PostgresColumn};
use crate::failure::PostgresResult;
use crate::name;
use crate::pool::{Cells, Transaction};

/// `$1` holds the names to try.
const TABLE: &str = "coalesce(to_regclass($1[1]), to_regclass($1[2]))";

/// A literal with its casts. Any other default may give each row another value, or draw from a sequence.
const CONSTANT: &str = r#"^(\(?[0-9.]+\)?|true|false|'([^']|'')*'|ARRAY\[\])(::[\w ."]+(\([0-9,]+\)[\w ]*)?(\[\])*)*$"#;

pub struct CatalogRelation {
    /// Quoted, with its schema.
    pub name: String,
    pub comment: Option<String>,
    /// The table or its partitions have triggers, rules or policies, which may change or hide a row as it is written.
    pub has_triggers: bool,
    /// A trigger or rule sees a new row before its constraints are checked.
    pub may_fill_rows: bool,
    /// The columns of its partition key, by [`PostgresColumn::number`].
    pub partition_key: Vec<i16>,
    pub may_delete: bool,
    pub columns: Vec<PostgresColumn>,
    pub indexes: Vec<PostgresIndex>,
}

/// An index that is valid and not partial.
pub struct PostgresIndex {
    pub is_unique: bool,
    pub is_primary: bool,
    /// By [`PostgresColumn::number`]. An expression is 0.
    pub columns: Vec<i16>,
}

/// A foreign key that would delete or change other rows along with one of this table.
pub struct PostgresDependant {
    pub constraint: String,
    pub table: String,
    /// The join condition between the referring table, called `d`, and this one, called `t`.
    pub join: String,
    pub is_same_table: bool,
    /// The user can read all rows of the referring table.
    pub is_visible: bool,
}

fn names(entity: &Entity) -> [Cells<'static>; 1] {
    [name::candidates(entity).map(|name| Some(name.into())).into()]
}

pub async fn relation(transaction: &Transaction<'_>, entity: &Entity) -> PostgresResult<Option<CatalogRelation>> {
    let table = format!(
        "SELECT format('%s.%I', c.relnamespace::regnamespace, c.relname), obj_description(c.oid, 'pg_class'),
            c.relhasrules OR c.relhassubclass OR c.relrowsecurity
                OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal),
            has_table_privilege(c.oid, 'DELETE'),
            c.relhasrules OR EXISTS (SELECT FROM pg_trigger WHERE tgtype & 7 = 7
                AND (tgrelid = c.oid OR tgrelid IN (SELECT relid FROM pg_partition_tree(c.oid)))),
            ARRAY(SELECT a.attnum FROM pg_partition_tree(c.oid) t JOIN pg_partitioned_table ON partrelid = t.relid
                JOIN pg_attribute p ON p.attrelid = partrelid AND p.attnum = ANY (partattrs::int2[])
                JOIN pg_attribute a ON (a.attrelid, a.attname) = (c.oid, p.attname))
         FROM pg_class c WHERE c.oid = {TABLE}"
    );
    let indexes = format!(
        "SELECT indisunique, indisprimary, (indkey::int2[])[:indnkeyatts - 1]
         FROM pg_index WHERE indrelid = {TABLE} AND indisvalid AND indpred IS NULL"
    );
    // Goes down through domains and arrays to the type that decides what a value may be.
    let columns = format!(
        "WITH RECURSIVE layer (attnum, type, modifier, array_type, has_default) AS (
            SELECT attnum, atttypid, atttypmod, NULL::oid, false
            FROM pg_attribute WHERE attrelid = {TABLE} AND attnum > 0 AND NOT attisdropped
            UNION ALL
            SELECT attnum, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, greatest(modifier, typtypmod),
                coalesce(array_type, CASE WHEN typtype <> 'd' THEN type END), has_default OR typdefault IS NOT NULL
            FROM layer, LATERAL (SELECT * FROM pg_type WHERE oid = type OFFSET 0) t
            WHERE typtype = 'd' OR typcategory = 'A'
         )
         SELECT attname::text, a.attnum, format_type(atttypid, atttypmod),
            (SELECT format('%s.%I', typnamespace::regnamespace, typname)
             FROM pg_type WHERE oid = coalesce(array_type, type)),
            type, modifier, typcategory = 'S',
            (SELECT array_agg(enumlabel::text ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = type),
            array_type IS NOT NULL, atthasdef OR has_default, attidentity <> '', attgenerated <> '',
            has_column_privilege(attrelid, a.attnum, 'SELECT'), has_column_privilege(attrelid, a.attnum, 'INSERT'),
            has_column_privilege(attrelid, a.attnum, 'UPDATE'),
            CASE WHEN attgenerated = '' THEN (
                SELECT (regexp_match(pg_get_expr(adbin, 0), $p$({CONSTANT})$p$))[1]
                FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, a.attnum)) END,
            CASE WHEN typcategory <> 'G' THEN quote_literal((attmissingval::text::text[])[1]) END, attnotnull
         FROM layer JOIN pg_attribute a ON attrelid = {TABLE} AND a.attnum = layer.attnum,
            LATERAL (SELECT typtype, typcategory FROM pg_type WHERE oid = type OFFSET 0) t
         WHERE typtype <> 'd' AND typcategory <> 'A' ORDER BY a.attnum"
    );
    let names = names(entity);
    let Some(table) = transaction.query(&table, &names).await?.pop() else { return Ok(None) };
    let (columns, indexes) =
        futures::try_join!(transaction.query(&columns, &names), transaction.query(&indexes, &names))?;
    let index = |row: &Row| PostgresIndex { is_unique: row.get(0), is_primary: row.get(1), columns: row.get(2) };
    Ok(Some(CatalogRelation {
        name: table.get(0),
        comment: table.get(1),
        has_triggers: table.get(2),
        may_delete: table.get(3),
        may_fill_rows: table.get(4),
        partition_key: table.get(5),
        columns: columns.iter().map(column).collect(),
        indexes: indexes.iter().map(index).collect(),
    }))
}

fn column(row: &Row) -> PostgresColumn {
    let is_identity = row.get(10);
    PostgresColumn {
        name: row.get(0),
        number: row.get(1),
        declared: row.get(2),
        base_type: row.get(3),
        shape: ColumnShape::of(row.get(4), row.get(5), row.get(6), row.get(7)),
        is_array: row.get(8),
        fills_itself: row.get(9) || is_identity,
        is_identity,
        is_generated: row.get(11),
        may_select: row.get(12),
        may_insert: row.get(13),
        may_update: row.get(14),
        constant: row.get(15),
        backfill: row.get(16),
        is_not_null: row.get(17),
    }
}

pub async fn dependants(transaction: &Transaction<'_>, entity: &Entity) -> PostgresResult<Vec<PostgresDependant>> {
    let sql = format!(
        "SELECT conname::text, conrelid::regclass::text,
            (SELECT string_agg(format('d.%I = t.%I', d.attname, t.attname), ' AND ')
             FROM unnest(conkey, confkey) k (theirs, ours)
             JOIN pg_attribute d ON (d.attrelid, d.attnum) = (conrelid, theirs)
             JOIN pg_attribute t ON (t.attrelid, t.attnum) = (confrelid, ours)),
            conrelid = confrelid,
            has_table_privilege(conrelid, 'SELECT') AND has_schema_privilege(connamespace, 'USAGE')
                AND NOT row_security_active(conrelid)
         FROM pg_constraint c WHERE confrelid = {TABLE} AND contype = 'f' AND confdeltype IN ('c', 'n', 'd')
            AND NOT EXISTS (SELECT FROM pg_constraint WHERE oid = c.conparentid AND confrelid = c.confrelid)
         ORDER BY 1"
    );
    let dependant = |row: &Row| PostgresDependant {
        constraint: row.get(0),
        table: row.get(1),
        join: row.get(2),
        is_same_table: row.get(3),
        is_visible: row.get(4),
    };
    Ok(transaction.query(&sql, &names(entity)).await?.iter().map(dependant).collect())
}

pub async fn constraints(transaction: &Transaction<'_>, entity: &Entity) -> PostgresResult<Constraints> {
    let unique = format!(
        "SELECT ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum > 0
            AND (attnum = ANY ((indkey::int2[])[:indnkeyatts - 1]) OR indexprs::text LIKE format('%%:varattno %s %%', attnum)))
         FROM pg_index WHERE indrelid = {TABLE} AND indisunique ORDER BY indexrelid"
    );
    let named = |numbers: &str| {
        format!(
            "ARRAY(SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY k (number, n)
             JOIN pg_attribute ON (attrelid, attnum) = (conrelid, number) ORDER BY n)"
        )
    };
    let references = format!(
        "SELECT {}, {} FROM pg_constraint WHERE conrelid = {TABLE} AND confrelid = conrelid",
        named("conkey"),
        named("confkey")
    );
    let nullable = format!(
        "SELECT attname::text FROM pg_attribute WHERE attrelid = {TABLE} AND attnum > 0 AND NOT attnotnull
            AND NOT EXISTS (SELECT FROM pg_constraint WHERE confrelid = attrelid AND attnum = ANY (confkey))"
    );
    let names = names(entity);
    let pairs = |row: &Row| row.get::<_, Vec<String>>(0).into_iter().zip(row.get::<_, Vec<String>>(1)).collect();
    Ok(Constraints {
        unique: transaction.query(&unique, &names).await?.iter().map(|row| row.get(0)).collect(),
        self_references: transaction.query(&references, &names).await?.iter().map(pairs).collect(),
        nullable: transaction.query(&nullable, &names).await?.iter().map(|row| row.get(0)).collect(),
    })
}

/// Whether the column's values come from a sequence that hands them out in rising order, across all connections.
pub async fn counts_upwards(
    transaction: &Transaction<'_>,
    relation: &CatalogRelation,
    column: &PostgresColumn,
) -> PostgresResult<bool> {
    let sql = "SELECT 1 FROM pg_sequence WHERE seqrelid = pg_get_serial_sequence($1[1], $1[2])::regclass
        AND seqincrement > 0 AND seqcache = 1 AND NOT seqcycle";
    let names = vec![Some(relation.name.as_str().into()), Some(column.name.as_str().into())];
    Ok(!transaction.query(sql, &[names]).await?.is_empty())
}

/// The sequences behind the defaults of the table's columns that the user may not draw from.
pub async fn closed_sequences(transaction: &Transaction<'_>, entity: &Entity) -> PostgresResult<Vec<String>> {
    let sql = format!(
        "SELECT s.oid::regclass::text FROM pg_attrdef a
         JOIN pg_depend d ON (d.classid, d.objid, d.refclassid) = ('pg_attrdef'::regclass, a.oid, 'pg_class'::regclass)
         JOIN pg_class s ON s.oid = d.refobjid
         WHERE a.adrelid = {TABLE}
            AND CASE s.relkind WHEN 'S' THEN NOT has_sequence_privilege(s.oid, 'USAGE, UPDATE') END"
    );
    Ok(transaction.query(&sql, &names(entity)).await?.iter().map(|row| row.get(0)).collect())
}
