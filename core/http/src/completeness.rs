//! Judges whether a list was read completely. It counts as complete only if nothing in its answers says otherwise.

use inlet_plan::Overrule;
use inlet_ports::End;
use inlet_value::{Fault, Result};
use serde::{Deserialize, Serialize};

use super::caps::{self, Cap};
use super::hints::{CONTENT_RANGE, PagingHint, PagingHints, SuggestedPaging};

/// The row counts at which sources tend to cut a list without saying so.
pub(crate) const USUAL_CAPS: [u64; 9] = [100, 250, 500, 1000, 2000, 5000, 10_000, 50_000, 100_000];

/// The names in `overrule` for the hints that aren't a property, header or parameter.
const PARTIAL_CONTENT: &str = "partialContent";
const OTHER_ORIGIN: &str = "otherOrigin";
const REPEATED_CURSOR: &str = "repeatedCursor";
const REPEATED_ROWS: &str = "repeatedRows";

/// From one page to the next, edits at the source are assumed to change a total by at most this many rows or this
/// percentage, whichever is more.
const DRIFT_ROWS: u64 = 5;
const DRIFT_PERCENT: u64 = 5;

/// What the answers of one list have said so far. It is part of the list's position.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Evidence {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub total: Option<TotalHistory>,
    /// The name of the hint that last announced a number of pages, and that number.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pages: Option<(String, u64)>,
    /// The first flag that called an answer partial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partial: Option<String>,
    /// An answer had status 206, and wasn't just a range of rows from which paging continued.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_partial_content: bool,
    /// The first origin that answered without having got the connector's credentials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other_origin: Option<String>,
    /// A request was repeated with a cursor that serves more than one page.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_repeated_cursor: bool,
    /// The hint by which the latest page said that the list goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[serde(rename = "promise")]
    pub more_hint: Option<String>,
    /// A rule has dropped a page, so the rows needn't add up.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_ignored_page: bool,
}

/// A list's total number of rows, as one answer announces it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Announced {
    pub hint: String,
    pub rows: u64,
    pub is_lower_bound: bool,
    /// The hint has a name that many sources use for the rows of one page, such as `count`.
    pub may_count_page: bool,
    pub is_header: bool,
}

/// The totals of all pages so far.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TotalHistory {
    #[serde(rename = "sign")]
    hint: String,
    /// How many rows existed throughout the read, assuming that each small drop in the total stands for deletes.
    least: u64,
    most: u64,
    latest: u64,
    /// The row count of the page that gave `latest`.
    page_rows: u64,
    is_lower_bound: bool,
    /// The total has never exceeded the rows of its own page, and is named like a count of those rows.
    may_count_page: bool,
    is_header: bool,
}

/// How a list came to its end.
#[derive(Debug, Clone, Default)]
pub struct ListEnding {
    pub rows: u64,
    /// How many of the rows were repeats of earlier ones.
    pub repeated_rows: u64,
    /// The number of pages, up to the last that had rows.
    pub pages: u64,
    pub cause: Cause,
    /// The clearest hint in the last answer that more follows.
    pub more: Option<PagingHint>,
    pub caps: Vec<Cap>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cause {
    /// Paging ran out, or the source said that it has no more.
    #[default]
    LastPage,
    /// The first answer had no next page, and didn't say that it is the last. The settings may be missing or misspelt.
    NoNextPage { has_pagination: bool },
    /// The action has `pagination: none`.
    Declared,
    /// An `empty` rule matched an answer with this status.
    Rule(u16),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Judgement {
    pub end: End,
    /// The row count at which the list ended, if it is a common cap and no total confirms it.
    pub ends_at_cap: Option<u64>,
}

impl Evidence {
    /// Adds what an answer with this many rows says about its list.
    pub fn note_hints(&mut self, hints: &PagingHints, page_rows: u64) {
        if let Some(total) = hints.total() {
            self.note_total(total.clone(), page_rows);
        }
        self.pages = hints.pages.clone().filter(|(_, pages)| *pages > 0).or(self.pages.take());
        self.partial = self.partial.take().or_else(|| hints.partial.clone());
    }

    fn note_total(&mut self, announced: Announced, page_rows: u64) {
        let Announced { hint, rows, is_lower_bound, may_count_page, is_header } = announced;
        let may_count_page = may_count_page && rows <= page_rows;
        let fresh = TotalHistory {
            hint,
            least: rows,
            most: rows,
            latest: rows,
            page_rows,
            is_lower_bound,
            may_count_page,
            is_header,
        };
        let Some(total) = &mut self.total else {
            self.total = Some(fresh);
            return;
        };
        let change = rows.abs_diff(total.latest);
        let is_small = change <= DRIFT_ROWS.max(total.latest / 100 * DRIFT_PERCENT) && rows.min(total.latest) > 0;
        let counts_down = change == total.page_rows || change == page_rows;
        if rows > total.most && !is_small {
            *total = fresh;
            return;
        }
        // An error page's 0, or a count of the remaining rows, doesn't lower the expected number.
        if rows < total.latest && is_small && !counts_down {
            total.least = total.least.saturating_sub(change);
        }
        if rows >= total.most {
            (total.most, total.is_lower_bound) = (rows, is_lower_bound);
        }
        (total.latest, total.page_rows) = (rows, page_rows);
        total.may_count_page &= may_count_page;
    }

    /// Whether a total confirms a list of this many distinct rows.
    pub fn total_agrees(&self, rows: u64) -> bool {
        self.total.as_ref().is_some_and(|total| {
            !total.is_lower_bound && !total.may_count_page && (total.least..=total.most).contains(&rows)
        })
    }

    /// Whether a total expects rows beyond these.
    pub fn expects_more_than(&self, rows: u64) -> bool {
        self.total.as_ref().is_some_and(|total| total.least > rows)
    }

    /// Whether a refusal of the next page, with this status, shows that the list has ended at its total.
    pub fn explains_refusal(&self, rows: u64, status: u16) -> bool {
        self.total.as_ref().is_some_and(|total| {
            let is_reached = (total.least..=total.most).contains(&rows);
            is_reached && if total.may_count_page { status == 404 } else { ![401, 403].contains(&status) }
        })
    }
}

/// Fails if the settings clearly don't reach the source's further pages, since no read would ever be complete.
pub fn judge(evidence: &Evidence, ending: &ListEnding, overrule: &Overrule) -> Result<Judgement> {
    let repeated = if overrule.covers(REPEATED_ROWS) { 0 } else { ending.repeated_rows };
    let distinct = ending.rows.saturating_sub(repeated);
    let is_vouched = evidence.total_agrees(distinct);
    let cap = caps::reached(&ending.caps, ending.rows, overrule).filter(|_| !is_vouched);
    let is_cut_on_purpose = evidence.has_ignored_page || cap.is_some_and(|cap| cap.is_of_list);
    let must_add_up = ending.cause != Cause::Declared && !is_cut_on_purpose;

    if let (Cause::NoNextPage { has_pagination }, true) = (&ending.cause, must_add_up)
        && let Some(hint) = unreached(evidence, ending, is_vouched)
    {
        return Err(misconfigured(&hint, ending.rows, *has_pagination));
    }
    let doubts = about_answers(evidence, is_vouched)
        .into_iter()
        .chain(about_end(evidence, ending, distinct, is_vouched).into_iter().filter(|_| must_add_up));
    let end = match (doubts.flatten().find(|(hint, _)| !overrule.covers(hint)), cap) {
        (Some((hint, reason)), _) => incomplete(hint, &reason),
        (None, Some(cap)) => cap.end(),
        (None, None) => End::Complete,
    };
    let ends_at_cap = [ending.rows, distinct].into_iter().find(|rows| USUAL_CAPS.contains(rows) && !is_vouched);
    Ok(Judgement { end, ends_at_cap })
}

/// The end of a list that may lack rows. `hint` is the name by which that is overruled.
pub fn incomplete(hint: &str, reason: &str) -> End {
    End::Incomplete(format!("{reason} (if that is no loss, add `overrule: [\"{hint}\"]` to the action)"))
}

/// A hint's name, and what it says.
type Doubt<'a> = Option<(&'a str, String)>;

fn about_answers(evidence: &Evidence, is_vouched: bool) -> [Doubt<'_>; 4] {
    // A total in the body of a partial answer may count that part alone.
    let ranges_add_up = is_vouched && evidence.total.as_ref().is_some_and(|total| total.hint == CONTENT_RANGE);
    [
        evidence.partial.as_deref().map(|hint| (hint, format!("`{hint}` says that an answer is partial"))),
        evidence.other_origin.as_ref().map(|origin| {
            (OTHER_ORIGIN, format!("a link or redirect led to {origin}, which answered without the credentials"))
        }),
        (evidence.has_repeated_cursor && !is_vouched).then(|| {
            let reason = "a request was repeated whose cursor serves every page, so the source may have moved on";
            (REPEATED_CURSOR, reason.to_owned())
        }),
        (evidence.is_partial_content && !ranges_add_up)
            .then(|| (PARTIAL_CONTENT, "an answer has the status 206 Partial Content".to_owned())),
    ]
}

fn about_end<'a>(evidence: &'a Evidence, ending: &'a ListEnding, distinct: u64, is_vouched: bool) -> [Doubt<'a>; 4] {
    let rows = ending.rows;
    let by_total = evidence.total.as_ref().and_then(|TotalHistory { hint, least, most, is_lower_bound, .. }| {
        if *is_lower_bound && rows <= *most {
            Some((hint.as_str(), format!("by `{hint}` the source counts at least {most} rows, and it sent {rows}")))
        } else if rows < *least {
            Some((hint.as_str(), format!("by `{hint}` the source counts {most} rows and sent {rows}")))
        } else {
            (distinct < *least).then(|| {
                let reason = format!(
                    "by `{hint}` the source counts {most} rows and sent {distinct} distinct ones, so its pages may \
                     need a stable order"
                );
                (REPEATED_ROWS, reason)
            })
        }
    });
    let by_pages = evidence.pages.as_ref().filter(|(_, pages)| *pages > ending.pages.max(1) && !is_vouched);
    let by_pages = by_pages.map(|(hint, pages)| {
        (hint.as_str(), format!("by `{hint}` the source counts {pages} pages and sent {}", ending.pages))
    });
    let by_rule = match (&ending.cause, &evidence.more_hint) {
        (Cause::Rule(status), Some(hint)) if !is_vouched => Some((
            hint.as_str(),
            format!("an `empty` rule ended the list at status {status}, although `{hint}` said that it goes on"),
        )),
        _ => None,
    };
    let by_more = ending.more.as_ref().filter(|hint| !(hint.is_weak && is_vouched));
    let by_more = by_more
        .map(|hint| (hint.name.as_str(), format!("on the last page that `pagination` reaches, {}", hint.evidence)));
    [by_total, by_pages, by_rule, by_more]
}

/// The hint, if any, that a list's only answer is the first of several pages.
fn unreached(evidence: &Evidence, ending: &ListEnding, is_vouched: bool) -> Option<PagingHint> {
    let more = ending.more.clone().filter(|hint| !(hint.is_weak && is_vouched));
    // A `Content-Range` says that the answer is partial, but not how to ask for the rest.
    let total = evidence.total.as_ref().filter(|total| total.least > ending.rows && total.hint != CONTENT_RANGE);
    let pages = evidence.pages.as_ref().filter(|(_, pages)| *pages > 1 && !is_vouched);
    more.or_else(|| total.map(|total| PagingHint::of_total(&total.hint, total.most, total.is_header)))
        .or_else(|| pages.map(|(hint, pages)| PagingHint::of_value(hint, pages, SuggestedPaging::Pages)))
}

fn misconfigured(PagingHint { name, evidence, lead, .. }: &PagingHint, rows: u64, has_pagination: bool) -> Fault {
    let (cause, verb) = match has_pagination {
        true => ("`pagination` finds no next page", "Correct it, perhaps to"),
        false => ("the action has no `pagination`", "Add"),
    };
    let noun = if rows == 1 { "row" } else { "rows" };
    Fault::permanent(format!("the answer has {rows} {noun} and {evidence}, but {cause}")).remedy(format!(
        "{verb} `pagination: {lead}`. If this is all, set `pagination: {{ type: none }}` or `overrule: [\"{name}\"]`."
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each page's rows and total.
    fn counted(hint: &str, pages: &[(u64, u64)]) -> (Evidence, ListEnding) {
        let (mut evidence, mut ending) = (Evidence::default(), ListEnding::default());
        for &(page_rows, rows) in pages {
            let (is_lower_bound, may_count_page) = (hint == "bound", hint == "count");
            evidence.note_total(
                Announced { hint: hint.to_owned(), rows, is_lower_bound, may_count_page, is_header: false },
                page_rows,
            );
            ending.rows += page_rows;
        }
        (evidence, ending)
    }

    /// The kind of end, with the hint that it names.
    fn verdict(evidence: &Evidence, ending: &ListEnding, overruled: &[&str]) -> String {
        let overrule = Overrule(overruled.iter().map(|hint| (*hint).to_owned()).collect());
        let named = |kind: &str, text: &str| format!("{kind} {}", text.split('"').nth(1).unwrap());
        match judge(evidence, ending, &overrule) {
            Ok(Judgement { end: End::Complete, ends_at_cap: None }) => "complete".to_owned(),
            Ok(Judgement { end: End::Complete, ends_at_cap: Some(cap) }) => format!("at cap {cap}"),
            Ok(Judgement { end: End::Limited(why), .. }) => named("limited", &why),
            Ok(Judgement { end: End::Incomplete(why), .. }) => named("incomplete", &why),
            Err(fault) => named("fails", &fault.to_string()),
        }
    }

    #[test]
    fn totals() {
        type Pages = &'static [(u64, u64)];
        let table: [(&str, Pages, &str); 18] = [
            ("total", &[(10, 15), (5, 15)], "complete"),
            ("total", &[(0, 0)], "complete"),
            ("total", &[(3, 500), (0, 500)], "incomplete total"),
            ("total", &[(500, 1040), (500, 1040)], "incomplete total"),
            ("total", &[(500, 1000), (500, 1000)], "complete"),
            // Rows come and go during the read.
            ("total", &[(50, 120), (50, 122), (20, 123)], "complete"),
            ("total", &[(50, 120), (50, 118), (18, 119)], "complete"),
            ("total", &[(50, 120), (50, 118), (17, 118)], "incomplete total"),
            ("total", &[(500, 1040), (500, 1041)], "incomplete total"),
            // An error page, a count of what remains, and an estimate that is put right.
            ("total", &[(2, 3), (0, 0)], "incomplete total"),
            ("total", &[(10, 900), (10, 890), (10, 880)], "incomplete total"),
            ("total", &[(2, 5), (2, 3)], "incomplete total"),
            ("total", &[(10, 20), (10, 90)], "incomplete total"),
            ("count", &[(10, 10), (10, 10), (5, 5), (0, 0)], "complete"),
            ("count", &[(100, 100)], "at cap 100"),
            ("count", &[(50, 100), (50, 100)], "complete"),
            ("bound", &[(10, 20), (10, 20)], "incomplete bound"),
            ("bound", &[(10, 20), (10, 20), (3, 20)], "complete"),
        ];
        for (hint, pages, expected) in table {
            let (evidence, ending) = counted(hint, pages);
            assert_eq!(verdict(&evidence, &ending, &[]), expected, "{hint}: {pages:?}");
        }
    }

    #[test]
    fn each_hint_alone_and_overruled_and_beside_a_total_that_agrees() {
        fn next(is_weak: bool) -> Option<PagingHint> {
            Some(PagingHint { is_weak, ..PagingHint::of_value("next", "a", SuggestedPaging::Pages) })
        }
        fn cap(rows: u64) -> Vec<Cap> {
            vec![Cap { name: "limit".to_owned(), rows, is_of_list: false }]
        }
        const UNPAGED: Cause = Cause::NoNextPage { has_pagination: false };
        type Change = fn(&mut Evidence, &mut ListEnding);
        let table: [(Change, &str, &str); 16] = [
            (|_, _| (), "complete", "complete"),
            (|it, _| it.partial = Some("timed_out".into()), "incomplete timed_out", "incomplete timed_out"),
            (|it, _| it.other_origin = Some("x".into()), "incomplete otherOrigin", "incomplete otherOrigin"),
            (|it, _| it.is_partial_content = true, "incomplete partialContent", "incomplete partialContent"),
            (|it, _| it.has_repeated_cursor = true, "incomplete repeatedCursor", "complete"),
            (|it, _| it.pages = Some(("pages".into(), 3)), "incomplete pages", "complete"),
            (|_, end| end.repeated_rows = 1, "complete", "incomplete repeatedRows"),
            (|_, end| end.more = next(false), "incomplete next", "incomplete next"),
            (|_, end| (end.more, end.cause) = (next(false), UNPAGED), "fails next", "fails next"),
            (|_, end| (end.more, end.cause) = (next(true), UNPAGED), "fails next", "complete"),
            (|_, end| (end.more, end.cause) = (next(false), Cause::Declared), "complete", "complete"),
            (|_, end| end.cause = Cause::Rule(404), "complete", "complete"),
            (
                |it, end| (it.more_hint, end.cause) = (Some("next".into()), Cause::Rule(404)),
                "incomplete next",
                "complete",
            ),
            (|_, end| end.caps = cap(20), "limited limit", "complete"),
            (|_, end| end.caps = cap(10), "complete", "complete"),
            (|it, end| (it.partial, end.caps) = (Some("p".into()), cap(20)), "incomplete p", "incomplete p"),
        ];
        for (row, (change, alone, beside_total)) in table.into_iter().enumerate() {
            let (mut evidence, mut ending) =
                (Evidence::default(), ListEnding { rows: 20, pages: 2, ..ListEnding::default() });
            change(&mut evidence, &mut ending);
            assert_eq!(verdict(&evidence, &ending, &[]), alone, "row {row}");
            if let Some(hint) = alone.strip_prefix("incomplete ") {
                assert!(!verdict(&evidence, &ending, &[hint]).starts_with("incomplete"), "row {row}");
            }
            evidence.total = counted("total", &[(10, 20), (10, 20)]).0.total;
            assert_eq!(verdict(&evidence, &ending, &[]), beside_total, "row {row}");
        }
    }

    #[test]
    fn partial_answers_whose_ranges_add_up_are_complete() {
        let (mut evidence, ending) = counted(CONTENT_RANGE, &[(10, 15), (5, 15)]);
        evidence.is_partial_content = true;
        assert_eq!(verdict(&evidence, &ending, &[]), "complete");
    }

    #[test]
    fn rows_that_the_package_leaves_out_need_not_add_up() {
        let (mut evidence, mut ending) = counted("total", &[(10, 50)]);
        ending.caps = vec![Cap { name: "$top".to_owned(), rows: 10, is_of_list: true }];
        assert_eq!(verdict(&evidence, &ending, &[]), "limited $top");
        assert_eq!(verdict(&evidence, &ending, &["$top"]), "incomplete total");
        (evidence.has_ignored_page, ending.caps) = (true, Vec::new());
        assert_eq!(verdict(&evidence, &ending, &[]), "complete");
    }
}
