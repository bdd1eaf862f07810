//! Changes a package without disturbing its text. Operations and merges work on the package as plain data, and `rewrite`
//! then changes the text only where that data differs.

mod identity;
mod merge;
mod operation;
mod print;
mod rewrite;
mod syntax;

use inlet_value::Value;

pub use merge::{Clash, Side};
pub use operation::{Operation, Step};
pub use print::{is_visible, quoted};
pub(crate) use syntax::Syntax;

use crate::report::{Report, TextSpan};
use crate::tree::{Content, Node};
use crate::yaml::Loader;
use crate::{Concealed, Mistake, Mistakes, PackageFiles};

/// A change to an anchor shows at its aliases only in the next pass, and so does what a removed key had overridden.
const PASSES: usize = 8;

pub struct Merged {
    /// With the marks of the newer version.
    pub text: String,
    /// Those without a decision are left as the newer version has them.
    pub clashes: Vec<Clash>,
}

impl PackageFiles {
    /// The package with its aliases, merge keys and catalog files spelled out.
    pub fn data(&self) -> Result<Value, Mistakes> {
        let mut report = Report::default();
        let root = self.tree(&mut report);
        if report.count() > 0 { Err(report.into_mistakes()) } else { Ok(data_of(&root)) }
    }

    /// The text after `operations`, with every line that they don't concern as it was.
    pub fn edited(&self, operations: &[Operation]) -> Result<String, Mistakes> {
        if operations.is_empty() {
            return Ok(self.text.clone());
        }
        let mut data = self.data()?;
        for operation in operations {
            operation.apply(&mut data).map_err(|why| self.mistake(&operation.path, why))?;
        }
        self.text_with(&data)
    }

    /// Lays what `mine` has changed in `base` over `theirs`. `mine` is an edit of the base's concealed text.
    pub fn merge(
        base: &Self,
        mine: &str,
        theirs: &Self,
        decided: &[(Vec<Step>, Side)],
        keeps_my_text: bool,
    ) -> Result<Merged, Mistakes> {
        let (base, theirs) = (Concealed::new(base), Concealed::new(theirs));
        let mine = Self { text: mine.to_owned(), ..base.sources.clone() };
        let (mut base_data, mut my_data) = (base.sources.data()?, mine.data()?);
        for data in [&mut base_data, &mut my_data] {
            each_text(data, &mut |text| base.mark_in(&theirs, text).map(Value::from));
        }
        let (data, clashes) = merge::merge(&base_data, &my_data, &theirs.sources.data()?, decided);
        let text = if keeps_my_text { mine.text } else { theirs.sources.text.clone() };
        Ok(Merged { text: Self { text, ..theirs.sources }.text_with(&data)?, clashes })
    }

    fn text_with(&self, wanted: &Value) -> Result<String, Mistakes> {
        let mut files = self.clone();
        for _ in 0..PASSES {
            let Ok(data) = files.data() else { break };
            if identity::is_same(&data, wanted) {
                return Ok(files.text);
            }
            files.text = rewrite::rewrite(&files.text, &data, wanted);
        }
        Err(self.mistake(
            &[],
            "this change can't be written into the package's text. What a built-in connector has can't be removed"
                .into(),
        ))
    }

    /// A mistake that has a path, and no line.
    pub fn mistake(&self, path: &[Step], message: String) -> Mistakes {
        let mut report = Report::default();
        let file = report.add_file(&self.name, "");
        report.add_sentences(TextSpan { file, start: 0, end: 0 }, &message);
        Mistakes(report.into_mistakes().0.into_iter().map(|it| Mistake { path: path.to_vec(), ..it }).collect())
    }
}

/// The value that a piece of YAML stands for, or why it has none.
fn read(yaml: &str) -> Result<Value, String> {
    let mut report = Report::default();
    let node = Loader::default().load("", yaml, &mut report);
    report.into_mistakes().0.into_iter().next().map_or_else(|| Ok(data_of(&node)), |first| Err(first.message))
}

fn data_of(node: &Node) -> Value {
    match &node.content {
        Content::List(items) => Value::List(items.iter().map(data_of).collect()),
        Content::Map(entries) => {
            Value::Object(entries.iter().map(|entry| (&*entry.key, data_of(&entry.value))).collect())
        }
        _ if node.is_plain() && matches!(node.to_value(), Value::Bool(_)) => node.to_value(),
        _ => node.to_value_as_typed(),
    }
}

fn each_text(value: &mut Value, replace: &mut impl FnMut(&str) -> Option<Value>) {
    match value {
        Value::List(items) => items.iter_mut().for_each(|item| each_text(item, replace)),
        Value::Object(entries) => entries.values_mut().for_each(|item| each_text(item, replace)),
        Value::Text(text) if let Some(other) = replace(text) => *value = other,
        _ => {}
    }
}
