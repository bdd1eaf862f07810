//! Lays the findings out as a package: an entity, a stream and a mapping for each list.

use inlet_ports::ForeignKey;
use inlet_value::{FieldType, annotation};

use super::draft::{DraftBound, DraftCollection, DraftConnector};
use super::profile::{Column, Profile, ProfileHints};
use super::words::{self, Names};
use super::yaml::{self, YamlNode};

/// A guessed change stamp may not move with every change, so all rows are read once a day.
const FULL_EVERY_MINUTES: u64 = 1440;

const JOINED_KEY: &str = "sourceKey";

#[derive(Default)]
pub struct PackageLayout {
    entity_keys: Names,
    stream_keys: Names,
    entities: Vec<YamlNode>,
    actions: Vec<YamlNode>,
    streams: Vec<YamlNode>,
    mappings: Vec<YamlNode>,
}

/// An entity with its mapping.
struct DraftTable {
    entity: String,
    stream: String,
    key: Vec<DraftField>,
    is_incremental: bool,
    /// The mapping's `where`.
    condition: Option<String>,
}

#[derive(Clone)]
struct DraftField {
    name: String,
    expr: String,
    kind: FieldType,
    format: Option<String>,
    note: Option<String>,
}

/// How the rows of a nested list refer to their parent.
struct DraftNesting<'a> {
    parent: &'a DraftTable,
    /// The property that carries the parent, and the field that refers to it.
    carrier: String,
}

impl PackageLayout {
    /// Each collection comes with its profile and its `incremental`.
    pub fn of(findings: Vec<(&DraftCollection, Profile, Option<YamlNode>)>) -> Self {
        let mut layout = Self::default();
        let (mut tables, mut nestings) = (Vec::<(String, DraftTable)>::new(), Vec::new());
        for (collection, profile, incremental) in &findings {
            let ProfileHints { name, headers, has_header_row, .. } = &collection.hints;
            let condition = has_header_row.then(|| format!("text(`0`) != '{}'", headers[0]));
            let is_incremental = incremental.is_some() || collection.bound == DraftBound::Own;
            let is_parent = |path: &String| collection.each.as_ref().is_some_and(|each| each.parent == *path);
            let parent = findings.iter().position(|(other, ..)| is_parent(&other.action.path));
            let (table, nesting) = match parent {
                Some(parent) => {
                    let (table, carrier) = layout.table_below(&tables[parent].1, &words::split(name), profile);
                    (DraftTable { is_incremental, ..table }, Some((parent, carrier)))
                }
                None => (layout.table(&words::split(name), own_key(profile, &collection.hints), is_incremental), None),
            };
            tables.push((name.clone(), DraftTable { condition, ..table }));
            nestings.push(nesting);
        }
        for (((collection, profile, incremental), (_, table)), nesting) in
            findings.into_iter().zip(&tables).zip(nestings)
        {
            let nesting = nesting.map(|(parent, carrier)| DraftNesting { parent: &tables[parent].1, carrier });
            let references =
                collection.hints.foreign_keys.iter().filter_map(|key| DraftReference::of(key, &profile, &tables));
            layout.add(collection, table, nesting.as_ref(), incremental);
            layout.add_table(table, &profile, nesting.as_ref(), &references.collect::<Vec<_>>());
        }
        layout
    }

    fn add(
        &mut self,
        collection: &DraftCollection,
        table: &DraftTable,
        nesting: Option<&DraftNesting<'_>>,
        incremental: Option<YamlNode>,
    ) {
        let (mut action, mut further) = (collection.action.clone(), Vec::new());
        if let Some((each, DraftNesting { parent, carrier })) = collection.each.as_ref().zip(nesting) {
            action.path.clone_from(&each.path);
            let args = YamlNode::pairs(each.args.iter().map(|(name, expr)| (name.as_str(), expr.as_str())));
            let each = [("stream", YamlNode::from(&parent.stream)), ("args", args), ("as", carrier.into())];
            further.push(("each", YamlNode::map(each).inline()));
        }
        self.actions.push(action.node(&table.stream));
        let parts: Vec<_> = table.key.iter().map(|part| YamlNode::from(&part.expr)).collect();
        let is_default = table.key.iter().map(|part| &part.expr).eq(collection
            .hints
            .implied_key
            .as_ref()
            .unwrap_or(&vec!["id".into()]));
        further.extend((!is_default).then(|| ("primaryKey", YamlNode::one_or_list(parts))));
        further.extend(incremental.map(|node| ("incremental", node)));
        if !further.is_empty() {
            self.streams.push(YamlNode::map([("key", YamlNode::from(&table.stream))].into_iter().chain(further)));
        }
    }

    pub fn text(self, connector: &DraftConnector, warnings: &[String]) -> String {
        let mut further = vec![("actions", YamlNode::List(self.actions))];
        further.extend((!self.streams.is_empty()).then_some(("streams", YamlNode::List(self.streams))));
        further.push(("imports", YamlNode::map([("mappings", YamlNode::List(self.mappings))])));
        let sections = [
            ("key", YamlNode::from(&connector.key)),
            ("entities", YamlNode::List(self.entities)),
            ("connectors", YamlNode::List(vec![connector.node(further)])),
        ];
        let heading: String = warnings.iter().map(|warning| yaml::comment(warning) + "\n").collect();
        heading + &sections.map(|section| YamlNode::map([section]).lines().join("\n") + "\n").join("\n")
    }

    fn table(&mut self, name: &[String], key: Vec<DraftField>, is_incremental: bool) -> DraftTable {
        let entity = self.entity_keys.claim(&words::key(&words::singular(name), "row"));
        DraftTable {
            entity,
            stream: self.stream_keys.claim(&words::key(name, "rows")),
            key,
            is_incremental,
            condition: None,
        }
    }

    fn add_table(
        &mut self,
        table: &DraftTable,
        profile: &Profile,
        nesting: Option<&DraftNesting<'_>>,
        references: &[DraftReference<'_>],
    ) {
        let has_key = !profile.keys.is_empty();
        let (lists, columns): (Vec<_>, Vec<_>) =
            profile.columns.iter().partition(|column| has_key && is_entity(column));
        let is_key = |field: &DraftField| table.key.iter().any(|part| part.name == field.name);
        let is_reference =
            |column: &&Column| references.iter().any(|it| it.columns.iter().any(|own| own.path == column.path));
        let others = columns.into_iter().filter(|column| !is_reference(column)).map(DraftField::of);
        let others: Vec<_> = others.filter(|field| !is_key(field)).collect();

        let mut fields: Vec<_> = table.key.iter().chain(&others).map(DraftField::declaration).collect();
        let formatted_parts = table.key.iter().filter(|part| part.format.is_some());
        let mut rules: Vec<_> = formatted_parts.chain(&others).map(DraftField::rule).collect();
        if let Some(DraftNesting { parent, carrier }) = nesting {
            let (field, rule) =
                parent.reference(carrier, parent.key.iter().map(|part| format!("{carrier}.{}", part.expr)));
            fields.insert(0, field);
            rules.insert(0, rule);
        }
        let mut taken = Names::default();
        fields.iter().for_each(|(name, _)| drop(taken.claim(name)));
        for reference in references {
            let exprs = reference.columns.iter().map(|column| column.path.clone());
            let (field, rule) = reference.table.reference(&reference.name(&mut taken), exprs);
            fields.push(field);
            rules.push(rule);
        }
        self.entities.push(YamlNode::map([("key", YamlNode::from(&table.entity)), ("fields", YamlNode::map(fields))]));

        let parts = table.key.iter().map(|part| YamlNode::pairs([("field", &*part.name), ("expr", &*part.expr)]));
        let matched = YamlNode::List(parts.collect()).inline().noted(key_note(profile, table));
        let mut mapping =
            vec![("key", YamlNode::from(&table.stream)), ("entity", YamlNode::from(&table.entity)), ("match", matched)];
        mapping
            .extend(table.condition.as_ref().map(|it| ("where", YamlNode::from(it).noted(Some("skips the header")))));
        mapping.extend(table.is_incremental.then_some(("fullEveryMinutes", YamlNode::Number(FULL_EVERY_MINUTES))));
        mapping.extend((!rules.is_empty()).then_some(("fields", YamlNode::List(rules))));
        self.mappings.push(YamlNode::map(mapping));

        for (list, items) in lists.into_iter().filter_map(|list| Some((list, list.items.as_ref()?))) {
            self.add_nested(table, list, items);
        }
    }

    /// The parent's key is part of an item's key, since the item's own key may be unique only within one parent. Also
    /// returns the property that carries the parent.
    fn table_below(&mut self, parent: &DraftTable, name: &[String], items: &Profile) -> (DraftTable, String) {
        let mut taken = Names::default();
        let properties = items.columns.iter().flat_map(|column| [column.field.as_str(), column.steps[0].as_str()]);
        for name in properties.chain(["id", "true", "false", "null"]) {
            if !taken.is_taken(name) {
                taken.claim(name);
            }
        }
        let is_free = !taken.is_taken(&parent.entity) && parent.entity.starts_with(char::is_alphabetic);
        let carrier = taken.claim(if is_free { &parent.entity } else { "parent" });
        let parent_words = words::split(&parent.entity);
        let inherited = parent.key.iter().map(|part| {
            let own: Vec<_> = words::split(&part.name).into_iter().filter(|word| word != "source").collect();
            let name = words::camel_case(&prefixed(&parent_words, &own));
            let name =
                if taken.is_taken(&name) { words::camel_case(&prefixed(&["parent".to_owned()], &own)) } else { name };
            DraftField { name: taken.claim(&name), expr: format!("{carrier}.{}", part.expr), ..part.clone() }
        });
        let key = inherited.chain(own_key(items, &ProfileHints::default())).collect();
        (self.table(&prefixed(&parent_words, name), key, parent.is_incremental), carrier)
    }

    fn add_nested(&mut self, parent: &DraftTable, list: &Column, items: &Profile) {
        // XML wraps repeated `line` elements in one `lines` element.
        let mut name = list.words.clone();
        name.dedup_by(|inner, outer| words::singular(std::slice::from_ref(outer)) == [inner.as_str()]);
        let (table, carrier) = self.table_below(parent, &name, items);
        let unnest =
            YamlNode::pairs([("stream", &*parent.stream), ("path", &*list.steps.join(".")), ("as", &*carrier)]);
        self.streams.push(YamlNode::map([("key", YamlNode::from(&table.stream)), ("unnest", unnest)]));
        self.add_table(&table, items, Some(&DraftNesting { parent, carrier }), &[]);
    }
}

impl DraftTable {
    /// The declaration and the rule of a field that refers to this table by these expressions.
    fn reference(&self, field: &str, exprs: impl Iterator<Item = String>) -> ((String, YamlNode), YamlNode) {
        let exprs = YamlNode::one_or_list(exprs.map(YamlNode::Text).collect());
        let rule = [("target", field.into()), ("expr", exprs), ("ref", YamlNode::from(&self.stream))];
        (
            (field.to_owned(), YamlNode::pairs([("type", "ref"), ("entity", &*self.entity)])),
            YamlNode::map(rule).inline(),
        )
    }
}

/// A foreign key, with its columns in the order of the other table's key.
struct DraftReference<'a> {
    table: &'a DraftTable,
    columns: Vec<&'a Column>,
}

impl<'a> DraftReference<'a> {
    /// `None` unless it refers to the key of a table that is imported too.
    fn of(key: &ForeignKey, profile: &'a Profile, tables: &'a [(String, DraftTable)]) -> Option<Self> {
        let (_, table) =
            tables.iter().find(|(name, table)| *name == key.collection && table.key.len() == key.columns.len())?;
        let path = |name: &String| inlet_expr::path_of(std::slice::from_ref(name));
        let column = |part: &DraftField| {
            profile
                .column(&path(&key.columns.iter().find(|(_, other)| path(other).eq_ignore_ascii_case(&part.expr))?.0))
        };
        Some(Self { table, columns: table.key.iter().map(column).collect::<Option<_>>()? })
    }

    /// `customer` for the column `customer_id`.
    fn name(&self, taken: &mut Names) -> String {
        let name = match self.columns[..] {
            [only]
                if let [stem @ .., _] = &only.words[..]
                    && !stem.is_empty()
                    && words::ends_in(&only.words, "id") =>
            {
                words::camel_case(stem)
            }
            [only] if !taken.is_taken(&only.field) => only.field.clone(),
            _ => self.table.entity.clone(),
        };
        taken.claim(&if taken.is_taken(&name) { format!("{name}Ref") } else { name })
    }
}

fn prefixed(prefix: &[String], name: &[String]) -> Vec<String> {
    if name.starts_with(prefix) { name.to_vec() } else { [prefix, name].concat() }
}

/// Items without a key stay in an array field, so that none of them is lost.
fn is_entity(column: &Column) -> bool {
    let is_plain = |step: &String| {
        step.chars().all(|letter| letter.is_alphanumeric() || "_- ".contains(letter)) && step.trim() == step
    };
    let key = column.items.as_ref().and_then(|items| items.keys.first());
    // HAL's links describe the API, and not the row.
    key.is_some_and(|key| key.is_plausible()) && column.steps.iter().all(|step| is_plain(step) && step != "_links")
}

/// Without a key, equal lines of a table are told apart by their number.
fn own_key(profile: &Profile, hints: &ProfileHints) -> Vec<DraftField> {
    if let Some(key) = profile.keys.first() {
        return key.parts.iter().filter_map(|path| profile.column(path)).map(DraftField::of).collect();
    }
    let is_taken = |name: &String| profile.columns.iter().any(|column| column.field.eq_ignore_ascii_case(name));
    let part = |name: &str, expr: &str, kind| {
        let name = (0..).map(|count| name.to_owned() + &"Key".repeat(count)).find(|name| !is_taken(name));
        DraftField { name: name.unwrap_or_default(), expr: expr.to_owned(), kind, format: None, note: None }
    };
    let declared: Vec<_> = hints.key.iter().map(|name| inlet_expr::path_of(std::slice::from_ref(name))).collect();
    match hints.is_table {
        // A part of a database's key may be empty text, which a match value can't be.
        _ if hints.is_relation && !declared.is_empty() => {
            vec![part(JOINED_KEY, &format!("text([{}])", declared.join(", ")), FieldType::Text)]
        }
        true => vec![
            part("wholeRow", "sha256(text(values(_source)))", FieldType::Text),
            part("occurrence", annotation::OCCURRENCE, FieldType::Integer),
        ],
        false => vec![part("wholeRow", "text(_source)", FieldType::Text)],
    }
}

fn key_note(profile: &Profile, table: &DraftTable) -> Option<String> {
    let rows = match profile.rows {
        count @ 2.. if profile.is_whole => format!("all {count} rows"),
        count => format!("a sample of {count}"),
    };
    match profile.keys.first() {
        Some(key) if key.is_certain() => None,
        Some(_) if profile.rows == 0 => Some("guessed from its name".to_owned()),
        Some(key) if key.is_plausible() => Some(format!("guessed: unique in {rows}")),
        Some(_) => Some(format!("check this: it is unique in {rows}, but perhaps by chance")),
        None if table.key[0].name.starts_with(JOINED_KEY) => Some("the declared key, as one value".to_owned()),
        None if table.key.len() > 1 => Some("no key was found, so a changed row makes a new record".to_owned()),
        None => Some("no key was found, so a changed row makes a new record, and equal rows make one".to_owned()),
    }
}

impl DraftField {
    fn of(column: &Column) -> Self {
        let Column { field, expr, kind, format, note, .. } = column.clone();
        let note = note.or_else(|| column.items.as_ref().map(|_| "kept whole, for want of a key".to_owned()));
        Self { name: field, expr, kind, format, note }
    }

    fn declaration(&self) -> (String, YamlNode) {
        (self.name.clone(), YamlNode::from(self.kind.name()).noted(self.note.as_deref()))
    }

    fn rule(&self) -> YamlNode {
        let format = self.format.as_deref().map(|format| ("format", format));
        YamlNode::pairs([("target", &*self.name), ("expr", &*self.expr)].into_iter().chain(format))
    }
}
