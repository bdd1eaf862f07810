//! The fields that an entity sets by itself: `onCreate`, `onUpdate` and `onDelete`.

use inlet_expr::{Expr, Scope};
use inlet_plan::Field;
use inlet_value::{Instant, ParseOptions, Value};

use crate::config_field::{ConfigField, Named};
use crate::entity::CheckedEntity;
use crate::grammar::keys;
use crate::report::{Report, TextSpan};

keys! {
    pub struct WrittenSet is "`onCreate`, `onUpdate` or `onDelete`" {
        /// The fields, each with an expression that reads no row, such as `now()` or `true`.
        Required "set" => set: Named<Expr>,
    }
}

/// Takes and gives `onDelete`, `onCreate` and `onUpdate`, in this order.
pub fn plan(
    written: [&ConfigField<WrittenSet>; 3],
    entity: &CheckedEntity,
    report: &mut Report,
) -> [Vec<(usize, Expr)>; 3] {
    let [on_delete, _, on_update] = written;
    for entry in entries(on_update).iter().filter(|entry| entries(on_delete).iter().any(|mark| mark.name == entry.name))
    {
        let help = "Keep it in one of the two. A soft delete sets the fields of `onUpdate` too.";
        report.add(entry.name_at, format!("`{}` is in both `onUpdate` and `onDelete`", entry.name), help);
    }
    written.map(|event| {
        if let Some(WrittenSet { set, .. }) = event.get().filter(|it| it.set.get().is_some_and(|set| set.0.is_empty()))
        {
            report.add(set.at, "`set` is empty", "Name a field, as in `deletedAt: \"now()\"`.");
        }
        let assignment = |entry: &ConfigField<Expr>| {
            if entity.lacks(&entry.name) {
                let names = entity.plan.fields.iter().map(|field| field.name.as_str());
                report.unknown(entry.name_at, "field", &entry.name, names);
            }
            let (field, expr) = (entity.plan.position(&entry.name), entry.cloned()?);
            if let Some(path) = expr.paths().first() {
                let help = format!("If this is meant as text, quote it twice: \"'{}'\".", expr.text());
                report.add(entry.at, format!("`{}` has no row to read `{path}` from", event.name), help);
            } else {
                check_value(&entity.plan.fields[field?], &expr, std::ptr::eq(event, on_delete), entry.at, report);
            }
            Some((field?, expr))
        };
        entries(event).iter().filter_map(assignment).collect()
    })
}

fn entries(event: &ConfigField<WrittenSet>) -> &[ConfigField<Expr>] {
    event.get().map_or(&[], |event| event.set.entries())
}

fn check_value(field: &Field, expr: &Expr, is_delete_mark: bool, at: TextSpan, report: &mut Report) {
    // Any instant with a time of day shows whether `now()` fits.
    let value = expr.evaluate(Scope::new(&Value::Null, Instant::UNIX_EPOCH + chrono::TimeDelta::seconds(1)));
    match value.and_then(|value| field.kind.fit(value.into_owned(), &ParseOptions::default())) {
        Ok(value) if value.is_empty() && is_delete_mark => {
            report.add(at, "an empty field can't mark a record as deleted", "Give a value that live records lack.");
        }
        Ok(_) => {}
        Err(value_error) => {
            let message = format!("the value doesn't fit the field `{}`: {}", field.name, value_error.cause);
            report.add(at, message, "Change the expression, or the field's type.");
        }
    }
}
