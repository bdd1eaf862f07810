//! What a failed check gives back.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Renderer, Snippet};
use serde::Serialize;

/// Everything that is wrong with a package. `Display` shows each mistake in its lines, without colour.
#[derive(Debug, Clone, thiserror::Error)]
pub struct Mistakes(pub Vec<Mistake>);

#[derive(Debug, Clone, Serialize)]
pub struct Mistake {
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// The keys and positions that lead to it. Empty in a catalog file.
    pub path: Vec<crate::Step>,
    pub message: String,
    pub help: Option<String>,
    /// `None` in a line too long to show, such as JSON without line breaks.
    #[serde(skip)]
    pub(super) excerpt: Option<Excerpt>,
}

/// The line of a mistake.
#[derive(Debug, Clone)]
pub(super) struct Excerpt {
    pub line: String,
    pub marked: Range<usize>,
}

impl Mistakes {
    /// As `Display`, with colours for a terminal.
    pub fn coloured(&self) -> String {
        self.render(&Renderer::styled())
    }

    fn render(&self, renderer: &Renderer) -> String {
        self.0.iter().map(|mistake| mistake.render(renderer)).collect::<Vec<_>>().join("\n\n")
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.render(&Renderer::plain()))
    }
}

impl Mistake {
    fn render(&self, renderer: &Renderer) -> String {
        let place: Element = match &self.excerpt {
            Some(Excerpt { line, marked }) => {
                let mark = AnnotationKind::Primary.span(marked.clone());
                Snippet::source(line).path(&self.file).line_start(self.line).annotation(mark).into()
            }
            None => Origin::path(&self.file).line(self.line).char_column(self.column).into(),
        };
        let help = self.help.iter().map(|help| Level::HELP.message(help));
        renderer.render(&[Level::ERROR.primary_title(&self.message).element(place).elements(help)])
    }
}
