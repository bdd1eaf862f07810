//! Finds the operations that list rows, how each pages, and the parents that fill in its path.

use indexmap::IndexMap;
use inlet_value::FieldType;

use super::description::{Description, DescriptionPart};
use crate::document::{GENERIC_NAMES, NON_ROW_LISTS};
use crate::draft::DraftAction;
use crate::profile::ProfileHints;
use crate::yaml::YamlNode;
use crate::{changes, paging, words};

/// The properties by which a path names a row, likeliest first.
const NAMES: [&str; 8] = ["slug", "login", "username", "name", "key", "code", "number", "id"];
const NUMBERS: [&str; 2] = ["id", "number"];

pub struct DescribedList<'a> {
    /// As the description has it, without the first slash.
    pub path: &'a str,
    records: Vec<&'a str>,
    answer: DescriptionPart<'a>,
    rows: DescriptionPart<'a>,
    /// By place and name.
    parameters: IndexMap<(String, String), DescriptionPart<'a>>,
}

/// A list whose rows fill in another's path: per parameter, its name and the path to its value.
pub struct ParentList<'a> {
    pub path: &'a str,
    pub arguments: Vec<(String, Vec<String>)>,
}

impl ParentList<'_> {
    pub fn guess(&self) -> String {
        let each = self.arguments.iter().map(|(name, steps)| format!("{{{name}}} = `{}`", steps.join(".")));
        format!("with the guess {} of `{}`", Vec::from_iter(each).join(" and "), self.path)
    }
}

pub fn lists(description: &Description) -> Vec<DescribedList<'_>> {
    description.root().get("paths").entries().filter_map(|(path, item)| DescribedList::of(path, item)).collect()
}

fn answer_of(item: DescriptionPart<'_>) -> DescriptionPart<'_> {
    let responses = item.get("get").get("responses");
    let response = responses.get("200").or(responses.get("2XX")).or(responses.get("default"));
    let is_json = |kind: &str| kind.contains("json") || kind == "*/*";
    let content = response.get("content").entries().find(|(kind, _)| is_json(kind));
    content.map_or(response, |(_, content)| content).get("schema")
}

fn is_page(name: &str) -> bool {
    let name = words::split(name);
    let is_part = |word: &String| words::is_among(word, "page no nr num number index current");
    name == ["p"] || words::has_any(&name, "page pageno pagenum") && (name.len() == 1 || name.iter().all(is_part))
}

fn picks_a_page(name: &str) -> bool {
    is_page(name) || paging::picks_a_page(name, "1")
}

/// A Swagger parameter is its own schema.
fn schema_of(parameter: DescriptionPart<'_>) -> DescriptionPart<'_> {
    parameter.get("schema").or(parameter)
}

/// The values that stand beside or above the rows, two levels deep.
fn envelope(answer: DescriptionPart<'_>) -> Vec<(Vec<&str>, DescriptionPart<'_>)> {
    let own = answer.properties();
    let nested = own.iter().flat_map(|(outer, schema)| {
        schema.properties().into_iter().map(move |(inner, schema)| (vec![*outer, inner], schema))
    });
    own.iter().map(|(name, schema)| (vec![*name], *schema)).chain(nested).collect()
}

impl<'a> DescribedList<'a> {
    /// `None` unless it lists objects, and needs no value beyond those in its path.
    fn of(path: &'a str, item: DescriptionPart<'a>) -> Option<Self> {
        let (path, answer) = (path.strip_prefix('/').filter(|path| !path.contains(['?', '#']))?, answer_of(item));
        let (records, rows) = answer.rows().map(|rows| (Vec::new(), rows)).or_else(|| Self::wrapped(path, answer))?;
        let parameters = [item, item.get("get")].into_iter().flat_map(|holder| holder.get("parameters").items());
        // An object in the query is sent as its properties.
        let spread = |it: DescriptionPart<'a>| match schema_of(it).properties() {
            own if own.is_empty() || it.text("style") == "deepObject" => vec![((it.text("in"), it.text("name")), it)],
            own => own.into_iter().map(|(name, schema)| ((it.text("in"), name.to_owned()), schema)).collect(),
        };
        let parameters = parameters.flat_map(spread).collect();
        let list = Self { path, records, answer, rows, parameters };
        let is_open = |(name, it): (&str, DescriptionPart<'_>)| {
            it.text("required") == "true" && Self::value_for(name, it).is_none() && !picks_a_page(name)
        };
        let has_open = list.query().any(is_open);
        (!has_open).then_some(list)
    }

    /// The rows within an object. That of a single record has lists too, but also an id, or one in its path.
    fn wrapped(path: &str, answer: DescriptionPart<'a>) -> Option<(Vec<&'a str>, DescriptionPart<'a>)> {
        let is_record = |schema: DescriptionPart<'_>| schema.properties().contains_key("id");
        if path.trim_end_matches('/').ends_with('}') || is_record(answer) {
            return None;
        }
        let is_rows = |steps: &[&str]| {
            steps.iter().all(|step| !words::is_among(step, NON_ROW_LISTS) && !step.contains('.'))
                && !(steps.len() > 1 && answer.properties().get(steps[0]).is_some_and(|holder| is_record(*holder)))
        };
        let lists = envelope(answer).into_iter().filter_map(|(steps, schema)| Some((steps, schema.rows()?)));
        let mut lists: Vec<_> = lists.filter(|(steps, _)| is_rows(steps)).collect();
        if lists.len() > 1 {
            let own = words::split(path).pop().unwrap_or_default();
            lists.retain(|(steps, _)| {
                words::ends_in(&words::split(steps[steps.len() - 1]), &format!("{own} {GENERIC_NAMES}"))
            });
        }
        lists.into_iter().next()
    }

    fn query(&self) -> impl Iterator<Item = (&str, DescriptionPart<'a>)> {
        self.parameters.iter().filter(|((place, _), _)| place == "query").map(|((_, name), it)| (name.as_str(), *it))
    }

    /// What has to be sent: `all` where the default may list only some rows, or a required parameter's only choice.
    fn value_for(name: &str, parameter: DescriptionPart<'_>) -> Option<String> {
        let schema = schema_of(parameter);
        let choices = schema.get("enum").texts();
        let all = choices.iter().find(|it| ["all", "any"].contains(&it.to_lowercase().as_str()));
        if let Some(all) = all.filter(|_| words::ends_in(&words::split(name), "state status")) {
            return Some(all.clone());
        }
        let fixed = schema.get("default").texts().pop().or(choices.first().filter(|_| choices.len() == 1).cloned());
        let size = paging::is_size(name).then(|| schema.get("maximum").texts().pop().unwrap_or("20".to_owned()));
        fixed.or(size).filter(|_| parameter.text("required") == "true" && !picks_a_page(name))
    }

    pub fn needs_parent(&self) -> bool {
        self.path.contains('{')
    }

    pub fn has_bound(&self) -> bool {
        self.query().any(|(name, _)| changes::is_usual_bound(name))
    }

    pub fn hints(&self) -> ProfileHints {
        let plain = self.path.rsplit('/').filter(|segment| !segment.contains('{'));
        let mut names = plain.map(|segment| segment.split('.').next().unwrap_or_default());
        let name = names.find(|name| !name.is_empty() && !words::is_among(name, "search list all"));
        ProfileHints { name: name.unwrap_or_default().to_owned(), declared: self.rows.columns(), ..Default::default() }
    }

    pub fn action(&self) -> DraftAction {
        let params = self.query().filter_map(|(name, it)| Some((name.to_owned(), Self::value_for(name, it)?)));
        // A run notices when the rows reach a cap that its package names.
        let cap = self.cap().and_then(|(name, size)| Some((name.to_owned(), size?.to_string())));
        let params = IndexMap::<_, _>::from_iter(params.chain(cap)).into_iter();
        let records = (!self.records.is_empty()).then(|| ("records", YamlNode::from(&self.records.join("."))));
        DraftAction {
            path: self.path.to_owned(),
            params: params.collect(),
            settings: records.into_iter().collect(),
            pagination: self.pagination(None),
        }
    }

    /// The size parameter of a list whose paging is unknown, and its largest known value.
    pub fn cap(&self) -> Option<(&str, Option<usize>)> {
        let (name, it) =
            self.query().find(|(name, _)| paging::is_size(name)).filter(|_| self.pagination(None).is_none())?;
        Some((name, ["maximum", "default"].iter().find_map(|key| schema_of(it).text(key).parse().ok())))
    }

    /// `None` leaves paging to `Link` headers. `start` counts where the description gives no first number.
    pub fn pagination(&self, start: Option<u64>) -> Option<YamlNode> {
        let envelope = envelope(self.answer);
        let property = |kind: FieldType, fits: &dyn Fn(&[String], DescriptionPart<'_>) -> bool| {
            let mut found = envelope.iter().map(|(steps, schema)| (steps.join("."), *schema));
            found
                .find(|(path, schema)| schema.field_type() == kind && fits(&words::split(path), *schema))
                .map(|it| it.0)
        };
        let param = |names: &[&str]| {
            let is_listed = |name: &str| names.iter().any(|it| words::split(it) == words::split(name));
            self.query().find(|(name, _)| is_listed(name))
        };
        let is_next = |name: &[String]| words::has_any(name, "next");
        let link = property(FieldType::Text, &|name, schema| {
            is_next(name)
                && (words::has_any(name, "url uri link links href") || schema.text("format").starts_with("ur"))
        });
        let cursor = property(FieldType::Text, &|name, _| is_next(name)).or_else(|| {
            property(FieldType::Text, &|name, _| words::ends_in(name, "cursor after offset token marker continuation"))
        });
        let has_more = property(FieldType::Boolean, &|name, _| words::ends_in(name, "more next"));
        let page = self.query().find(|(name, _)| is_page(name)).map(|it| ("page", it));
        let numbered = page.or(param(&paging::OFFSETS).map(|it| ("offset", it)));
        let numbered = numbered.map(|(kind, (name, it))| (kind, name, schema_of(it)));
        let last_id = param(&[&paging::LAST_IDS[..], &["after_id"]].concat()).filter(|(_, it)| {
            !schema_of(*it).text("format").starts_with("date") && self.rows.properties().contains_key("id")
        });
        let is_token = |schema: DescriptionPart<'_>| schema.field_type() == FieldType::Text;
        let token = param(&[&paging::CURSORS[..], &["marker", "continuation", "nextToken"]].concat())
            .map(|it| it.0)
            .or(numbered.filter(|it| is_token(it.2)).map(|it| it.1));
        let text = |key: &'static str, text: &str| (key, YamlNode::from(text));

        let mut entries = if let Some(link) = link {
            return Some(YamlNode::pairs([("type", "nextUrl"), ("urlPath", &link)]));
        } else if let Some((name, path)) = token.zip(cursor.as_ref()) {
            vec![text("type", "cursor"), text("param", name), text("cursorPath", path)]
        } else if let Some(((name, _), more)) = last_id.zip(has_more) {
            vec![text("type", "cursor"), text("param", name), text("cursorField", "id"), text("hasMorePath", &more)]
        } else if let Some((kind, name, schema)) = numbered {
            let declared = ["default", "minimum"].iter().find_map(|key| schema.text(key).parse().ok());
            let start = declared.filter(|it| *it < 2).or(start.filter(|_| kind == "page"));
            let start = start.map(|start| ("start", YamlNode::Number(start)));
            [text("type", kind), text("param", name)].into_iter().chain(start).collect()
        } else {
            vec![text("type", "cursor"), text("param", last_id?.0), text("cursorField", "id")]
        };
        let largest =
            |(name, it)| Some((name, schema_of(it).text("maximum").parse::<u64>().ok().filter(|it| *it > 0)?));
        let sizes = self.query().filter(|(name, it)| paging::is_size(name) && it.text("required") != "true");
        if let Some((name, most)) = sizes.filter_map(largest).next() {
            entries.extend([text("sizeParam", name), ("size", YamlNode::Number(most.min(1000)))]);
        }
        Some(YamlNode::map(entries).inline())
    }

    /// A list without parameters that has the rows which this path names: the one above it, or one with the same schema
    /// as such a row. Those that the user has `picked` go first.
    pub fn parent(&self, description: &'a Description, lists: &[Self], picked: &[String]) -> Option<ParentList<'a>> {
        let row_path = &self.path[..=self.path.rfind('}')?];
        let above = row_path[..row_path.find('{')?].trim_end_matches('/');
        let row = answer_of(description.root().get("paths").get(&format!("/{row_path}")));
        let names: Vec<_> =
            row_path.split('{').skip(1).map(|rest| Some(rest.split_once('}')?.0)).collect::<Option<_>>()?;
        let is_above = |list: &Self| list.path.trim_end_matches('/') == above && names.len() == 1;
        let mut parents: Vec<_> =
            lists.iter().filter(|list| !list.needs_parent() && (is_above(list) || list.rows.is_same(row))).collect();
        parents
            .sort_by_key(|it| (!picked.iter().any(|path| path == it.path), !is_above(it), !it.path.starts_with(above)));
        // Some descriptions declare a single row as a list.
        parents.retain(|parent| row_path != self.path || !parent.rows.is_same(self.rows));
        parents.into_iter().find_map(|parent| {
            let argument = |(position, name): (usize, &&str)| {
                Some((name.to_string(), self.value_in(parent.rows, name, position + 1 == names.len())?))
            };
            Some(ParentList {
                path: parent.path,
                arguments: names.iter().enumerate().map(argument).collect::<Option<_>>()?,
            })
        })
    }

    /// Where a parent has the value of a path's parameter. The last one names the parent itself.
    fn value_in(&self, parent: DescriptionPart<'a>, name: &str, is_last: bool) -> Option<Vec<String>> {
        let (wanted, parameter) = (words::split(name), self.parameters.get(&("path".to_owned(), name.to_owned())));
        let is_number = parameter.is_some_and(|it| schema_of(*it).field_type() == FieldType::Integer);
        let identifier = |schema: DescriptionPart<'a>| {
            let usual = if is_number { &NUMBERS[..] } else { &NAMES[..] };
            let own = wanted.last().map(|word| if word == "index" { "number" } else { word.as_str() });
            let properties = schema.properties();
            let named =
                |name: &str| properties.keys().find(|it| it.eq_ignore_ascii_case(name)).map(|it| it.to_string());
            own.into_iter().chain(usual.iter().copied()).find_map(named)
        };
        match parent.properties().into_iter().find(|(property, _)| words::split(property) == wanted) {
            Some((property, schema)) if schema.properties().is_empty() => Some(vec![property.to_owned()]),
            Some((property, schema)) => Some(vec![property.to_owned(), identifier(schema)?]),
            None => identifier(parent).filter(|_| is_last).map(|property| vec![property]),
        }
    }
}
