//! Stages link claims, which tell the links of a former `match` which key their rows have now.

use inlet_expr::Scope;
use inlet_plan::FormerMatch;
use inlet_value::{Digest, RowKey, Text};

use super::{Identity, InputRow, Mapper, evaluate_key};
use crate::storage::staging::{Channel, LinkClaim, Op, OpKind, Staged};

impl Mapper {
    /// The row's claims for the generations from `first` on. `own` is what [`Self::stage`] has made of the row.
    pub fn stage_link_claims(&self, first: u32, input: InputRow<'_>, own: &Staged) -> Vec<Staged> {
        let (row, _) = self.derive(input.value);
        let scope = Scope { row: &row, source: input.value, now: self.now };
        let grouped = self.mapping.group.as_ref().and_then(|group| self.grouped(group, scope).ok());
        let group_row = grouped.and_then(|grouped| self.group_row(&grouped));
        let scope = group_row.as_ref().map_or(scope, |row| Scope::new(row, self.now));

        let mut staged = Vec::new();
        for (generation, former) in self.mapping.formers_from(first) {
            let then: Vec<_> =
                former.parts.iter().map(|(_, expr)| evaluate_key([expr], scope, "").ok()?.0.pop()).collect();
            let now = self.parts_in(former, &own.op.key);
            let key = |preferred: &[Option<Text>], other: &[Option<Text>]| {
                let parts = preferred.iter().zip(other).map(|(preferred, other)| preferred.clone().or(other.clone()));
                parts.collect::<Option<_>>().map(RowKey)
            };
            // A changed expression for the same field may give new keys, or the old keys from another property, so both
            // are claimed.
            let (Some(by_former), Some(by_present)) = (key(&then, &now), key(&now, &then)) else { continue };
            let is_ambiguous = by_former != by_present;
            for (key, keeps_key) in [(by_present, true)].into_iter().chain(is_ambiguous.then_some((by_former, false))) {
                let claim =
                    LinkClaim { generation, hash: own.hash, keeps_key, is_ambiguous, values: self.digests(&own.op) };
                let op = Op::about(&own.op.key, OpKind::LinkClaim(Box::new(claim)));
                staged.push(self.place(Channel::LinkClaims, Identity::of_former(former).hash(&key), op));
            }
        }
        staged
    }

    /// Per part of the former key, what the present `key` has for the same field.
    pub fn parts_in(&self, former: &FormerMatch, key: &RowKey) -> Vec<Option<Text>> {
        let position = |field: &str| self.mapping.match_parts().position(|(other, _)| other == field);
        former.parts.iter().map(|(field, _)| key.0.get(position(field)?).cloned()).collect()
    }

    /// The digests of the row's values by tag, without its key and references.
    fn digests(&self, op: &Op) -> Vec<(u32, Digest)> {
        let OpKind::Row(row) = &op.kind else { return Vec::new() };
        let mapping = self.mapping.destination(row.destination.into());
        let keys = mapping.match_fields();
        let values = mapping.rules.iter().zip(row.values.iter());
        let plain = values.filter(|(rule, _)| rule.reference.is_none() && !keys.contains(&rule.field));
        plain.map(|(rule, value)| (Digest::tag(&mapping.field_of(rule).name), value.digest())).collect()
    }
}
