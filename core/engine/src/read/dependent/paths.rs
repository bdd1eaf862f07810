//! Detects the paths in `filter` and `args` that no row has.

use std::collections::BTreeSet;

use inlet_expr::{Expr, RowPath, Scope};
use inlet_value::{Instant, Value};

#[derive(Default)]
pub struct CheckedPaths(Vec<(RowPath, String)>);

impl CheckedPaths {
    /// `setting` is where the package has the expressions, and `stream` whose rows they read.
    pub fn add<'a>(&mut self, exprs: impl IntoIterator<Item = &'a Expr>, setting: &str, stream: &str) {
        for path in exprs.into_iter().flat_map(Expr::checked_paths) {
            let notice = format!("no row of `{stream}` has `{path}`, which {setting} reads. Check its spelling.");
            if self.0.iter().all(|(_, known)| *known != notice) {
                self.0.push((path, notice));
            }
        }
    }

    /// Adds to `seen` the indexes of the paths that `row` has.
    pub fn look_in(&self, row: &Value, now: Instant, seen: &mut BTreeSet<usize>) {
        for (number, (path, _)) in self.0.iter().enumerate() {
            if !seen.contains(&number) && path.is_in(Scope::new(row, now)) {
                seen.insert(number);
            }
        }
    }

    pub fn notices(&self, seen: &BTreeSet<usize>) -> impl Iterator<Item = String> {
        self.0.iter().enumerate().filter(|(number, _)| !seen.contains(number)).map(|(_, (_, notice))| notice.clone())
    }
}
