//! A row that `fetchOne` gives may lack properties that the list has. Their absence then says nothing about their
//! fields, the marker or `where`.

use inlet_expr::{Expr, Scope};
use inlet_ports::RowKind;
use inlet_value::Value;

use super::{Mapper, source_paths};
use crate::storage::staging::{OpKind, Staged};

impl Mapper {
    /// Takes back what rests on an absent property in the row's operations, which begin at `first`.
    pub fn discount_absent(&self, row: &Value, staged: &mut Vec<Staged>, first: usize) {
        let (mapping, own) = (&self.mapping, &mut staged[first..]);
        let has = |kind: OpKind| own.iter().any(|staged| staged.op.kind == kind);
        if (has(OpKind::Marked) || has(OpKind::Skipped)) && RowKind::of(row) != RowKind::Removed {
            let columns: Vec<_> = mapping.derive.iter().map(|(name, _)| name.as_str()).collect();
            let deciding = if has(OpKind::Marked) { &mapping.deletes.marker } else { &mapping.condition };
            let read = mapping
                .derive
                .iter()
                .filter(|(name, _)| deciding.iter().flat_map(Expr::row_paths).any(|path| path.begins_at_column(name)));
            let paths =
                source_paths(deciding.iter().chain(read.map(|(_, expr)| expr)).flat_map(Expr::row_paths), &columns);
            if !paths.iter().all(|path| path.is_in(Scope::new(row, self.now))) {
                return staged.truncate(first);
            }
        }
        for staged in own {
            if let OpKind::Row(mapped) = &mut staged.op.kind {
                mapped.unknown.append(&mut mapped.absent);
                mapped.unknown.sort_unstable();
            }
        }
    }
}
