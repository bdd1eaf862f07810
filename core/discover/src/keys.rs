//! Ranks the columns, and sets of them, that could identify a row.

use std::cmp::Reverse;
use std::collections::HashSet;

use inlet_value::FieldType;
use serde::Serialize;

use super::profile::{Column, ProfileHints, ProfiledCell};
use super::typing::{CODES, IDS};
use super::{dates, words};

const DECLARED: u8 = 100;
const OWN_ID: u8 = 95;
const LINK: u8 = 90;
/// Such as `lineId` in `invoiceLines`, but also `trackId` in `playlistTracks`.
const SHORTENED_ID: u8 = 85;
const CODE: u8 = 70;
const OTHER_ID: u8 = 65;
const NAME: u8 = 45;
const UNLIKELY: u8 = 20;

/// What each further part takes off a key's score.
const PART_COST: u8 = 5;

/// How many of the likeliest columns are tried in combination.
const COMBINED_COLUMNS: usize = 10;

const LISTED: usize = 5;

#[derive(Debug, Clone, Serialize)]
pub struct KeyCandidate {
    /// The columns' paths.
    pub parts: Vec<String>,
    /// Up to 100.
    pub score: u8,
    pub reason: &'static str,
}

impl KeyCandidate {
    pub(super) fn is_certain(&self) -> bool {
        self.score == DECLARED
    }

    /// Whether there is any evidence for this key beyond its values being unique in the sample.
    pub(super) fn is_plausible(&self) -> bool {
        self.score > UNLIKELY
    }

    /// Whether its name alone is evidence enough, where there are no rows to try it on.
    pub(super) fn is_named_as_own(&self) -> bool {
        self.score > CODE
    }

    /// In a table of dated events, such as a bank's export, a day, an amount or a text is unique only by chance. The next
    /// export would then overwrite one event with another.
    pub(super) fn identifies_a_line(&self, columns: &[Column], has_equal_rows: bool) -> bool {
        let is_dated = |column: &Column| matches!(column.kind, FieldType::Date | FieldType::DateTime);
        let may_be_dated = |column: &Column| {
            is_dated(column) || column.examples.iter().any(|it| dates::begins_with_day_or_month(it.trim_matches('"')))
        };
        let parts: Vec<_> = columns.iter().filter(|column| self.parts.contains(&column.path)).collect();
        let is_named_like_one =
            self.score > NAME && !parts.iter().any(|part| words::ends_in(&part.words, "ref reference"));
        let is_first = self.parts == [&*columns[0].path];
        let is_code = |part: &Column| is_first && part.examples.iter().all(|it| !it.contains(['.', ',', '-']));
        let is_label = |part: &&Column| (part.kind != FieldType::Decimal || is_code(part)) && !may_be_dated(part);
        is_named_like_one
            || !has_equal_rows && parts.iter().all(is_label) && (is_first || !columns.iter().any(may_be_dated))
    }
}

pub(super) struct KeyTable<'a> {
    pub columns: &'a [Column],
    /// By column.
    pub cells: &'a [&'a [ProfiledCell<'a>]],
    /// By row.
    pub parents: &'a [usize],
}

pub(super) fn rank(table: &KeyTable<'_>, hints: &ProfileHints) -> Vec<KeyCandidate> {
    let entity = words::singular(&words::split(&hints.name));
    // People put a list's article numbers first, whatever they call them.
    let least = |column| if hints.is_table && column == 0 { NAME } else { UNLIKELY };
    let score_of = |column: usize| score(&table.columns[column], &entity).max(least(column));
    let mut usable: Vec<_> = (0..table.columns.len()).filter(|column| table.can_be_part(*column)).collect();
    usable.sort_by_key(|column| Reverse(score_of(*column)));

    let mut found = Vec::new();
    let declared = hints.key.iter().map(|name| usable.iter().copied().find(|at| table.is_property(*at, name)));
    found.extend(declared.collect::<Option<Vec<_>>>().map(|parts| (parts, DECLARED, "declared by the source")));
    found.extend(table.link(&usable, &entity).map(|parts| (parts, LINK, "the ids that the row links")));
    found.retain(|(parts, ..)| !parts.is_empty() && table.is_unique(parts));

    let mut open: Vec<Vec<usize>> = usable.iter().map(|column| vec![*column]).collect();
    let mut minimal: Vec<Vec<usize>> = Vec::new();
    usable.truncate(COMBINED_COLUMNS);
    for further_parts in 0..4 {
        open.retain(|parts| !minimal.iter().any(|key| key.iter().all(|part| parts.contains(part))));
        for mut parts in open.extract_if(.., |parts| table.is_unique(parts)) {
            parts.sort_unstable();
            let weakest = parts.iter().map(|part| score_of(*part)).min().unwrap_or(UNLIKELY);
            let reason = if weakest > NAME { "unique, and named like a key" } else { "unique in the sample" };
            found.push((parts.clone(), weakest - further_parts * PART_COST, reason));
            minimal.push(parts);
        }
        let longer = open.iter().flat_map(|parts| {
            let later = usable.iter().skip_while(|column| Some(*column) != parts.last()).skip(1);
            later.map(|column| [parts.as_slice(), &[*column]].concat())
        });
        open = longer.collect();
    }

    found.sort_by_key(|(_, score, _)| Reverse(*score));
    let mut seen = HashSet::new();
    found.retain(|(parts, ..)| seen.insert(parts.clone()));
    let paths = |parts: Vec<usize>| parts.into_iter().map(|part| table.columns[part].path.clone()).collect();
    found
        .into_iter()
        .take(LISTED)
        .map(|(parts, score, reason)| KeyCandidate { parts: paths(parts), score, reason })
        .collect()
}

fn score(column: &Column, entity: &[String]) -> u8 {
    let name = column.words.as_slice();
    let stem = name.split_last().map_or(name, |(_, stem)| stem);
    let (is_own, is_shortened) = (stem.is_empty() || stem == entity, entity.last() == Some(&stem.concat()));
    if (words::ends_in(name, IDS) && is_own) || name.concat() == format!("{}id", entity.concat()) {
        OWN_ID
    } else if words::ends_in(name, IDS) && is_shortened {
        SHORTENED_ID
    } else if words::ends_in(name, CODES) || words::ends_in(name, "line position pos index seq sequence") {
        if is_own || is_shortened {
            CODE + PART_COST
        } else if words::has_any(name, "postal zip phone") {
            UNLIKELY
        } else {
            CODE
        }
    } else if words::ends_in(name, IDS) {
        // A top-level id is far more often the table's own id than a foreign key.
        if column.steps.len() == 1 { CODE } else { OTHER_ID }
    } else if words::ends_in(name, "email mail name username login title label url type kind date day year month") {
        NAME
    } else {
        UNLIKELY
    }
}

impl KeyTable<'_> {
    fn can_be_part(&self, position: usize) -> bool {
        let column = &self.columns[position];
        let is_single = !matches!(column.kind, FieldType::Json | FieldType::Array);
        let changes = words::has_any(&column.words, "updated modified changed");
        is_single && !changes && column.filled == self.parents.len() && column.expr == column.path
    }

    fn is_property(&self, position: usize, name: &str) -> bool {
        let steps = &self.columns[position].steps;
        steps[0] == name
            || steps.join(".") == name
            || (steps[0] == "node" && steps.get(1).is_some_and(|step| step == name))
    }

    /// Finds the composite key of a join table. Its first rows often share one of the ids, which makes the other id
    /// look unique by itself.
    fn link(&self, usable: &[usize], entity: &[String]) -> Option<Vec<usize>> {
        let name_of = |column: &usize| self.columns[*column].words.as_slice();
        let has_only_ids = self.columns.iter().all(|column| words::ends_in(&column.words, IDS));
        let is_linked = |column: &usize| {
            name_of(column).split_last().is_some_and(|(last, stem)| {
                let is_in_name = !stem.is_empty() && stem.iter().all(|word| entity.contains(word));
                words::is_among(last, IDS) && (has_only_ids || is_in_name)
            })
        };
        let mut parts: Vec<_> = usable.iter().copied().filter(is_linked).collect();
        parts.sort_unstable();
        (parts.len() > 1).then_some(parts)
    }

    fn is_unique(&self, parts: &[usize]) -> bool {
        let mut seen = HashSet::new();
        self.parents.iter().enumerate().all(|(row, parent)| {
            seen.insert((parent, parts.iter().map(|part| self.cells[*part][row].1.to_key_text()).collect::<Vec<_>>()))
        })
    }
}
