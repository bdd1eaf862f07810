//! Keeps a secret that the source echoes in a row, as in a link with the API key, out of the records.

use inlet_value::{Redactor, ValueError, format, json};

use super::{InputRow, Mapper};
use crate::storage::staging::{OpKind, Raw, Staged};

impl Mapper {
    /// Like [`Self::stage`], for a row that holds a secret. Only `input.raw` has been redacted.
    pub fn stage_echo(&self, input: InputRow<'_>, redactor: &Redactor, staged: &mut Vec<Staged>) {
        let first = staged.len();
        self.stage(input, staged);
        let secret = staged[first..].iter().find_map(|it| redactor.unmistakable_in(&format::to_binary(&it.op)));
        // A rejection quotes truncated values, and half a secret can't be redacted, so the redacted row is mapped
        // instead.
        let is_rejected = staged[first..].iter().any(|it| matches!(it.op.kind, OpKind::Rejected(_)));
        let (true, Ok(redacted)) = (secret.is_some() || is_rejected, json::parse(input.raw)) else { return };
        staged.truncate(first);
        self.stage(InputRow { value: &redacted, ..input }, staged);
        if let Some(Staged { op, .. }) = staged.last_mut()
            && op.has_values()
        {
            let cause = format!("a mapped value holds {}", secret.as_deref().unwrap_or("a secret"));
            let detail = "The source sends it back in this row. Cut it out in the field's expression, or use \
                `{ env: … }` for a setting that is no secret.";
            (op.kind, op.raw) = (OpKind::Rejected(ValueError::new(cause, detail)), Raw::Text(input.raw.clone()));
        }
    }
}
