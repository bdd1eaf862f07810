//! Reads the pages of one action with one set of arguments.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use url::Url;

use super::decode::{self, Decoded};
use super::paging::{self, Onward, Seen, Turn};
use super::progress::Progress;
use super::request::{self, Prepared};
use super::template::Arguments;
use super::{End, Row, signs};
use crate::expr::{Expr, Scope};
use crate::fault::{Fault, Result};
use crate::http::{Answer, Patience, Request, Sent, Session, StatusCode};
use crate::value::{Digest, Instant, Value, json};

pub struct Listing {
    pub session: Arc<Session>,
    pub prepared: Prepared,
    pub primary_key: Vec<Expr>,
    pub now: Instant,
    pub deadline: Instant,
}

/// Where a listing goes on.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Place {
    /// `None` is the first page.
    #[serde(skip_serializing_if = "Option::is_none")]
    turn: Option<Turn>,
    progress: Progress,
    #[serde(skip_serializing_if = "Patience::is_fresh")]
    patience: Patience,
}

pub struct Listed {
    pub rows: Vec<Row>,
    pub may_have_shifted: bool,
    pub end: Option<End>,
}

impl Listing {
    /// Reads the page at `place`, and moves `place` behind it.
    pub async fn page(&self, arguments: &Arguments, place: &mut Place) -> Result<Sent<Listed>> {
        let (request, may_have_shifted) = self.request(arguments, place.turn.as_ref()).await?;
        loop {
            let answer = match self.session.send(&request, &mut place.patience, self.deadline).await? {
                Sent::Answered(answer) => answer,
                Sent::Later(delay) => return Ok(Sent::Later(delay)),
            };
            match self.take(&answer, place) {
                Ok((rows, end)) => return Ok(Sent::Answered(Listed { rows, may_have_shifted, end })),
                Err(fault) => self.session.try_again(&request, &mut place.patience, &answer, fault)?,
            }
        }
    }

    /// Also says whether the request asks for a later page by its number or offset.
    async fn request(&self, arguments: &Arguments, turn: Option<&Turn>) -> Result<(Request, bool)> {
        let pagination = self.prepared.action.pagination.as_ref();
        let at = |place| self.prepared.request(&self.session, arguments, &paging::page_values(pagination, place));
        let unreadable = || Fault::permanent("the read's saved position is damaged").remedy("Start a new run.");
        Ok(match turn {
            None => (at(None)?, false),
            Some(Turn::Number(number)) => (at(Some((*number).into()))?, true),
            Some(Turn::Cursor(cursor) | Turn::JsonCursor(cursor)) => {
                let text = self.session.unseal(cursor).await?;
                let is_numbered = pagination
                    .and_then(|it| it.page_request())
                    .is_some_and(|it| signs::is_page_param(&it.param, &text));
                let cursor = match turn {
                    Some(Turn::Cursor(_)) => text.into(),
                    _ => json::parse(text.as_bytes()).map_err(|_| unreadable())?,
                };
                (at(Some(cursor))?, is_numbered)
            }
            Some(Turn::Link(link)) => {
                let link = Url::parse(&self.session.unseal(link).await?).map_err(|_| unreadable())?;
                let is_numbered = signs::is_numbered(&link);
                let mut request = at(None)?;
                // A token stands for the whole query, and some sources refuse to hear it again. A number can't.
                request::follow(&mut request, link, |name, value| {
                    let is_query = !signs::is_page_param(name, value) && !name.starts_with('$');
                    (is_numbered && is_query) || self.session.redactor().finds_secret_in(value)
                });
                (request, is_numbered)
            }
        })
    }

    fn take(&self, answer: &Answer, place: &mut Place) -> Result<(Vec<Row>, Option<End>)> {
        let action = &self.prepared.action;
        let redactor = self.session.redactor();
        let Decoded { rows, envelope } = match answer.status {
            StatusCode::NO_CONTENT => Decoded { rows: Some(Vec::new()), envelope: Value::Null },
            status if status.is_success() => decode::decode(answer, &action.records, redactor)?,
            _ => return Err(self.session.refusal(answer)),
        };
        let Some(rows) = rows else { return Ok((vec![self.lone_row(answer, &envelope)?], Some(End::Complete))) };

        let mut progress = place.progress.clone();
        let is_repeat = progress.count(rows.len() as u64, self.digest(&rows, place.turn.as_ref()));
        let last_row = rows.last().map(|row| &row.value);
        let (envelope, now) = (&envelope, self.now);
        let seen =
            Seen { answer, envelope, rows: rows.len() as u64, last_row, progress: &progress, is_repeat, now, redactor };
        let end = match paging::onward(action.pagination.as_ref(), place.turn.as_ref(), &seen)? {
            Onward::End => End::Complete,
            Onward::Short(reason) => End::Incomplete(reason),
            Onward::To(turn) => {
                progress.check(&paging::suspect(action.pagination.as_ref()))?;
                *place = Place { turn: Some(turn), progress, patience: Patience::default() };
                return Ok((rows, None));
            }
        };
        Ok((rows, Some(end)))
    }

    /// An object in place of the list is one row if it has a key. Anything else must not pass for an empty list.
    fn lone_row(&self, answer: &Answer, envelope: &Value) -> Result<Row> {
        let records = &self.prepared.action.records;
        let found = decode::find(envelope, records);
        if let Some(row @ Value::Object(_)) = found
            && self.key(row).is_some()
        {
            return Ok(Row::of(row.clone()));
        }
        let trouble = match found {
            Some(found) if records.is_empty() => format!("the answer is {}, not a list of rows", found.kind()),
            Some(found) => format!("the answer has {} at `{}`, not a list of rows", found.kind(), records.join(".")),
            None => format!("the answer has nothing at `{}`", records.join(".")),
        };
        let redactor = self.session.redactor();
        Err(match decode::lists_in(envelope).first() {
            Some(list) => Fault::permanent(trouble)
                .remedy(format!("If the list at `{0}` holds the rows, set `records: {0}`.", redactor.excerpt(list))),
            None => Fault::permanent(format!("{trouble}: {}", redactor.excerpt(&answer.explanation())))
                .remedy("Check the action's `path` and `records`."),
        })
    }

    fn key(&self, row: &Value) -> Option<Digest> {
        self.primary_key.iter().try_fold(Digest::NULL, |key, part| {
            let part = part.evaluate(Scope::new(row, self.now)).ok().filter(|part| !part.is_empty())?;
            Some(key.then(part.digest()))
        })
    }

    /// Tells a page from others. Keys do that even where each answer stamps its rows anew.
    fn digest(&self, rows: &[Row], turn: Option<&Turn>) -> Digest {
        let (Some(first), Some(last)) = (rows.first(), rows.last()) else {
            return match turn {
                Some(Turn::Number(_)) => Digest::NULL,
                _ => Digest::of_text(&format!("{turn:?}")),
            };
        };
        match (self.key(&first.value), self.key(&last.value)) {
            (Some(first), Some(last)) if first != last => first.then(last),
            _ => rows.iter().fold(Digest::NULL, |all, row| all.then(row.value.digest())),
        }
    }
}
