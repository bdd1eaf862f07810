//! Profiles sample rows: their columns, their candidate keys and their change stamp.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use inlet_plan::{Format, Mapping};
use inlet_ports::ForeignKey;
use inlet_value::path::items;
use inlet_value::{FieldType, Value, annotation, json, scalar};
use serde::{Serialize, Serializer};

use super::keys::{self, KeyCandidate};
use super::typing::{Clues, Typing};
use super::words::{self, Names};

/// Objects and lists that are nested deeper aren't split into columns.
const MAX_OBJECT_DEPTH: usize = 4;
const MAX_LIST_DEPTH: usize = 3;

/// An object with more names than this is a dictionary, whose names are data.
const MAX_NESTED_NAMES: usize = 100;

const EXAMPLES: usize = 3;

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Profile {
    /// The number of distinct rows.
    pub rows: usize,
    /// The rows are all that the source has.
    pub is_whole: bool,
    pub columns: Vec<Column>,
    /// Best first. Each is unique and never empty in the sample; in a nested list, within one parent.
    pub keys: Vec<KeyCandidate>,
    pub change_stamp: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Column {
    /// As an expression spells it, such as `address.city`.
    pub path: String,
    /// Gives a value that fits the type: the path, unless that needs converting.
    pub expr: String,
    /// A name for its field, unique in the profile.
    pub field: String,
    #[serde(rename = "type", serialize_with = "serialize_type")]
    pub kind: FieldType,
    pub format: Option<String>,
    pub note: Option<String>,
    /// The rows that have the property, those that have a value in it, and how many different values they have.
    pub present: usize,
    pub filled: usize,
    pub distinct: usize,
    pub examples: Vec<String>,
    /// For a list of objects.
    pub items: Option<Profile>,
    #[serde(skip)]
    pub(crate) steps: Vec<String>,
    #[serde(skip)]
    pub(crate) words: Vec<String>,
}

/// What the source says about its rows.
#[derive(Debug, Clone, Default)]
pub struct ProfileHints {
    /// What the rows are called, such as `orders`.
    pub name: String,
    /// The format has only text values.
    pub is_untyped: bool,
    /// The rows are the lines of CSV or of a sheet, so two equal ones may be two events.
    pub is_table: bool,
    /// The rows are those of a database, which enforces `key` and whose JSON columns have no fixed shape.
    pub is_relation: bool,
    /// Columns by their paths, with their types if the source's schema determines them.
    pub declared: IndexMap<Vec<String>, Option<FieldType>>,
    /// The properties that make up the key.
    pub key: Vec<String>,
    /// The `primaryKey` that the stream has unless one is written, if that isn't `id`.
    pub implied_key: Option<Vec<String>>,
    pub foreign_keys: Vec<ForeignKey>,
    /// The columns' names, for rows that are lists.
    pub headers: Vec<String>,
    /// The source sends the headers as a row.
    pub has_header_row: bool,
}

/// A value, and the position of the row that has it.
pub(super) type ProfiledCell<'a> = (usize, &'a Value);

/// A column's path, and its values that aren't blank.
struct Leaf<'a> {
    steps: Vec<String>,
    present: usize,
    cells: Vec<ProfiledCell<'a>>,
    /// The source sends `false` where it has no value, as Odoo does.
    is_false_empty: bool,
}

impl ProfileHints {
    pub fn of_format(format: &Format) -> Self {
        let is_table = matches!(format, Format::Csv(_) | Format::Excel(_));
        Self { is_untyped: is_table || *format == Format::Xml, is_table, ..Self::default() }
    }

    pub fn of(mapping: &Mapping) -> Self {
        let format = mapping.stream.ancestry().find_map(|stream| stream.query()).map(|query| &query.action.format);
        Self { name: mapping.stream.key.clone(), ..format.map(Self::of_format).unwrap_or_default() }
    }
}

impl Profile {
    pub fn of(rows: &[Value], is_whole: bool, hints: &ProfileHints) -> Self {
        let is_header = |row: &&Value| {
            hints.has_header_row && items(Some(row)).first().and_then(Value::as_str) == Some(&hints.headers[0])
        };
        Self::within_parents(
            rows.iter().filter(|row| !is_header(row)).map(|row| (0, row)).collect(),
            is_whole,
            hints,
            0,
        )
    }

    pub fn column(&self, path: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.path == path)
    }

    /// Each row comes with the position of its parent.
    fn within_parents(mut rows: Vec<ProfiledCell<'_>>, is_whole: bool, hints: &ProfileHints, depth: usize) -> Self {
        let listed = rows.len();
        if depth == 0 {
            // Duplicate rows are one record, so they must not disqualify a key.
            let mut seen = HashSet::new();
            rows.retain(|(_, row)| seen.insert(annotation::stripped(row).digest()));
        }
        let mut leaves = Vec::new();
        let depth_of_objects = if hints.is_relation { 1 } else { MAX_OBJECT_DEPTH };
        gather(&rows.iter().map(|(_, row)| *row).enumerate().collect::<Vec<_>>(), &[], depth_of_objects, &mut leaves);
        add_declared(&mut leaves, hints);

        let names = names_of(&leaves, hints);
        let mut fields = Names::default();
        let columns = leaves
            .iter()
            .zip(names)
            .map(|(leaf, name)| leaf.column(name, &mut fields, (is_whole, leaf.decimal_mark(&rows)), hints, depth));
        let columns: Vec<_> = columns.collect();
        let change_stamp = change_stamp(&columns, rows.len());
        let cells: Vec<_> = leaves.iter().map(|leaf| &*leaf.cells).collect();
        let parents: Vec<_> = rows.iter().map(|(parent, _)| *parent).collect();
        let mut keys = keys::rank(&keys::KeyTable { columns: &columns, cells: &cells, parents: &parents }, hints);
        if hints.is_relation && !hints.key.is_empty() {
            keys.retain(KeyCandidate::is_certain);
        } else if hints.is_table || hints.is_relation {
            keys.retain(|key| key.identifies_a_line(&columns, rows.len() < listed));
        } else if rows.is_empty() {
            keys.retain(KeyCandidate::is_named_as_own);
        }
        Self { rows: rows.len(), is_whole, columns, keys, change_stamp }
    }
}

impl Leaf<'_> {
    /// See [`Clues::decimal_mark`].
    fn decimal_mark(&self, rows: &[ProfiledCell<'_>]) -> Option<Option<char>> {
        let noted = |(row, cell): &ProfiledCell<'_>| {
            annotation::decimal_mark(rows[*row].1, cell.as_str()?.trim().trim_start_matches('-'))
        };
        self.cells.iter().find_map(noted).map(|mark| mark.as_str()?.chars().next())
    }

    fn column(
        &self,
        name: Vec<String>,
        fields: &mut Names,
        (is_whole, decimal_mark): (bool, Option<Option<char>>),
        hints: &ProfileHints,
        depth: usize,
    ) -> Column {
        let values: Vec<_> = self.cells.iter().map(|(_, value)| *value).collect();
        let declared = hints.declared.get(&self.steps).and_then(Option::as_ref);
        let mut typing = Typing::infer(
            &values,
            &Clues { name: &name, declared, is_whole, is_untyped: hints.is_untyped, decimal_mark },
        );
        let path = inlet_expr::path_of(&self.steps);
        let mut expr = typing.expr(&path);

        let has_list = values.iter().any(|value| matches!(value, Value::List(_)));
        let members = self.cells.iter().flat_map(|(row, list)| items(Some(list)).iter().map(|item| (*row, item)));
        let holds_objects =
            has_list && !hints.is_relation && members.clone().all(|(_, item)| matches!(item, Value::Object(_)));
        if has_list && typing.kind == FieldType::Json && (hints.is_untyped || holds_objects) {
            // XML, and JSON converted from it, omit the list around a single item.
            (typing.kind, expr) = (FieldType::Array, format!("{path}[]"));
        }
        if self.is_false_empty {
            expr = format!("text({path}) == 'false' ? null : {expr}");
        }
        let items = (holds_objects && depth < MAX_LIST_DEPTH).then(|| {
            let hints = ProfileHints { name: name.join(" "), is_untyped: hints.is_untyped, ..ProfileHints::default() };
            Profile::within_parents(members.collect(), is_whole, &hints, depth + 1)
        });

        let mut seen = HashSet::new();
        let distinct: Vec<_> = values.iter().filter(|value| seen.insert(value.digest())).collect();
        Column {
            field: fields.claim(&field_name(&name)),
            kind: typing.kind,
            format: typing.format,
            note: typing.note,
            present: self.present,
            filled: values.len(),
            distinct: distinct.len(),
            examples: distinct.iter().take(EXAMPLES).map(|value| value.excerpt()).collect(),
            steps: self.steps.clone(),
            words: name,
            path,
            expr,
            items,
        }
    }
}

/// Splits the objects at `steps`, or rows that are lists, into their columns.
fn gather<'a>(holders: &[ProfiledCell<'a>], steps: &[String], max_depth: usize, leaves: &mut Vec<Leaf<'a>>) {
    for (name, mut cells) in properties(holders) {
        let (steps, present) = ([steps, &[name]].concat(), cells.len());
        cells.retain(|(_, value)| !scalar::is_blank(value) && value.get(json::MALFORMED).is_none());
        let is_false = |(_, value): &ProfiledCell<'_>| **value == Value::Bool(false);
        let is_false_empty = cells.iter().any(is_false)
            && !cells.iter().all(is_false)
            && !cells.iter().any(|(_, value)| value.to_text().eq_ignore_ascii_case("true"));
        cells.retain(|cell| !(is_false_empty && is_false(cell)));
        if steps.len() < max_depth && is_structure(&cells) {
            gather(&cells, &steps, max_depth, leaves);
        } else {
            leaves.push(Leaf { steps, present, cells, is_false_empty });
        }
    }
}

fn properties<'a>(holders: &[ProfiledCell<'a>]) -> IndexMap<String, Vec<ProfiledCell<'a>>> {
    let mut properties = IndexMap::<_, Vec<ProfiledCell<'_>>>::new();
    for (row, holder) in holders {
        let members: Vec<_> = match holder {
            Value::Object(object) => object.iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            Value::List(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
            _ => Vec::new(),
        };
        for (name, value) in members.into_iter().filter(|(name, _)| !is_bookkeeping(name)) {
            let cells = properties.entry(name).or_default();
            // If an object repeats a name, the last value wins.
            cells.pop_if(|(earlier, _)| earlier == row);
            cells.push((*row, value));
        }
    }
    properties
}

fn is_bookkeeping(name: &str) -> bool {
    name.is_empty()
        || annotation::is_annotation(name)
        || name.contains("@odata.")
        || ["__metadata", "__typename"].contains(&name)
}

/// Whether the values are objects whose names are fixed, unlike those of a dictionary.
fn is_structure(cells: &[ProfiledCell<'_>]) -> bool {
    let mut uses = HashMap::<_, usize>::new();
    for (_, value) in cells {
        let Value::Object(object) = value else { return false };
        object.iter().for_each(|(name, _)| *uses.entry(name).or_default() += 1);
    }
    let is_data = |name: &&str| name.starts_with(|first: char| first.is_ascii_digit()) || name.rfind('@') > Some(0);
    let has_nothing_in_common = cells.len() > 2 && uses.values().all(|uses| *uses == 1);
    (1..=MAX_NESTED_NAMES).contains(&uses.len()) && !uses.keys().all(is_data) && !has_nothing_in_common
}

/// Adds the declared columns that no row had. They replace the column of a parent object that was always null.
fn add_declared(leaves: &mut Vec<Leaf<'_>>, hints: &ProfileHints) {
    for steps in hints.declared.keys() {
        leaves.retain(|leaf| {
            !(leaf.cells.is_empty() && leaf.steps.len() < steps.len() && steps.starts_with(&leaf.steps))
        });
        if !leaves.iter().any(|leaf| leaf.steps.starts_with(steps) || steps.starts_with(&leaf.steps)) {
            leaves.push(Leaf { steps: steps.clone(), present: 0, cells: Vec::new(), is_false_empty: false });
        }
    }
}

fn names_of(leaves: &[Leaf<'_>], hints: &ProfileHints) -> Vec<Vec<String>> {
    // A wrapper round each row, such as Relay's `node`, says nothing about a column.
    let is_wrapped = leaves.iter().all(|leaf| leaf.steps.len() > 1 && leaf.steps[0] == leaves[0].steps[0]);
    let name_of = |leaf: &Leaf<'_>| {
        let mut name = Vec::new();
        for (position, step) in leaf.steps.iter().enumerate().skip(usize::from(is_wrapped)) {
            let header = step.parse().ok().filter(|_| position == 0).and_then(|index: usize| hints.headers.get(index));
            let step = words::split(header.unwrap_or(step));
            let repeats = name == step || (words::ends_in(&name, "id") && words::ends_in(&step, "id"));
            if !repeats {
                name.extend(step);
            }
        }
        name
    };
    leaves.iter().map(name_of).collect()
}

fn field_name(name: &[String]) -> String {
    match name {
        [] => "column".to_owned(),
        // Every record already has an `id`, and SQLite reserves `rowid` and `oid`.
        [only] if words::is_among(only, "id rowid oid") => words::camel_case(&["source".to_owned(), only.clone()]),
        _ if name.concat() == "id" => "sourceId".to_owned(),
        [first, ..] if first.starts_with(char::is_numeric) => format!("column{}", words::camel_case(name)),
        _ => words::camel_case(name),
    }
}

fn change_stamp(columns: &[Column], rows: usize) -> Option<String> {
    const CHANGES: &str = "updated update modified modification changed change edited lastmodified lastupdated \
        updatedat modifiedat modstamp mtime";
    const FILLERS: &str = "last at on date time datetime timestamp ts utc gmt sys system meta metadata attributes";
    let is_stamp = |column: &&Column| {
        column.kind == FieldType::DateTime
            && column.filled == rows
            && words::has_any(&column.words, CHANGES)
            // Excludes `passwordChangedAt` or `customer.updatedAt`, which don't change with every change of the row.
            && column.words.iter().all(|word| words::is_among(word, CHANGES) || words::is_among(word, FILLERS))
    };
    columns.iter().find(is_stamp).map(|column| column.path.clone())
}

fn serialize_type<S: Serializer>(kind: &FieldType, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(kind.name())
}
