//! Tells a source that repeats its last page from one that ignores paging, when the first page comes twice.

use inlet_http::RetryState;
use inlet_plan::Pagination;
use inlet_ports::Sent;
use inlet_value::{Digest, Result, Value};

use super::PagedList;
use crate::template::RequestArguments;
use crate::{paging, progress};

impl PagedList {
    /// Asks for the second row alone, and fails unless it comes. `first` is the digest of the first row.
    pub(super) async fn check_second_row(
        &self,
        arguments: &RequestArguments,
        first: Digest,
        retry_state: &mut RetryState,
    ) -> Result<Sent<()>> {
        let (session, pagination) = (&self.shared.session, self.prepared.action.pagination.as_ref());
        let second = pagination.and_then(Pagination::first_number).map(|number| Value::from(number + 1));
        let mut page = paging::page_values(pagination, second);
        page.values.iter_mut().skip(1).for_each(|(_, size)| *size = 1.into());
        let request = self.prepared.request(session, arguments, &page)?;
        match self.rows_for(&request, retry_state, false).await? {
            Sent::Later(delay) => Ok(Sent::Later(delay)),
            Sent::Answered(rows) if matches!(&rows[..], [row] if self.reading.identity(row) != first) => {
                Ok(Sent::Answered(()))
            }
            Sent::Answered(_) => Err(session.with_request(&request, progress::repeats(&paging::suspect(pagination)))),
        }
    }
}
