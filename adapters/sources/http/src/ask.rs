//! One request and its whole answer, for someone who is setting a stream up.

use std::sync::Arc;

use inlet_http::RetryState;
use inlet_plan::{Action, Query};
use inlet_ports::{Arguments, RawAnswer};
use inlet_value::{Fault, Result};

use super::paging;
use super::request::PreparedAction;
use super::template::{Filling, RequestArguments};
use crate::HttpShared;

/// Lambda answers with 6 MB at most, and text grows when it is put into JSON.
const MAX_SHOWN_BYTES: usize = 4 << 20;

/// Asks for an action's first page, without conditions, and gives the answer of any status.
pub async fn first_page(shared: &HttpShared, action: Arc<Action>, arguments: Arguments) -> Result<RawAnswer> {
    let HttpShared { session, deadline, .. } = shared;
    let prepared = PreparedAction::new(&Query::of(action.clone()), session).await?;
    let first_page = paging::page_values(action.pagination.as_ref(), None);
    let mut given = RequestArguments::default();
    arguments.into_iter().for_each(|(name, value)| given.set(&name, Filling::Data(value)));
    let mut request = prepared.request(session, &given, &first_page)?;
    request.is_streamed = false;
    let answer = session.send(&request, &mut RetryState::default(), *deadline).await?.answered()?;
    if answer.body.len() > MAX_SHOWN_BYTES {
        return Err(
            Fault::permanent("the answer is larger than the 4 MB that can be shown").remedy("Ask for a smaller page.")
        );
    }
    let body = answer.utf8(action.charset).map_err(|fault| session.with_request(&request, fault))?;
    Ok(RawAnswer {
        request: session.requests().pop().unwrap_or_default(),
        status: answer.status.as_u16(),
        body: session.redactor().redact(&String::from_utf8_lossy(&body)).into_owned(),
    })
}
