//! Changes a file's text where its data is to differ, and nowhere else.

use std::collections::HashMap;
use std::ops::Range;

use inlet_value::Value;

use super::identity::{align, entry, identifier, is_same, names, pair_changed};
use super::print::{Printer, quoted};
use super::syntax::{Form, Syntax};

const LONGEST_LINE: usize = 160;

struct Rewriter<'a> {
    text: &'a str,
    printer: Printer,
    splices: Vec<(Range<usize>, String)>,
}

/// An entry or an item, from its key or dash to the end of its value.
type Part = Range<usize>;

/// One pass. `old` is the data of `text`, which may hold more than the text does.
pub fn rewrite(text: &str, old: &Value, new: &Value) -> String {
    let (mark, text) = text.split_at(if text.starts_with('\u{feff}') { 3 } else { 0 });
    let Some(root) = Syntax::parse(text) else { return text.to_owned() };
    let mut rewriter = Rewriter { text, printer: Printer::like(text), splices: Vec::new() };
    rewriter.change_within(&root, old, new);
    rewriter.spell_out_aliases(&root, old);
    rewriter.splices.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
    let (mut result, mut done) = (mark.to_owned(), 0);
    for (bytes, replacement) in &rewriter.splices {
        result.extend([&text[done..bytes.start.max(done)], replacement]);
        done = done.max(bytes.end);
    }
    result + &text[done..]
}

impl Rewriter<'_> {
    /// Returns false if the node has to be replaced as a whole.
    fn change_within(&mut self, node: &Syntax, old: &Value, new: &Value) -> bool {
        match (&node.form, old, new) {
            _ if is_same(old, new) => true,
            _ if node.children.is_empty() => false,
            (Form::Map { .. }, Value::Object(_), Value::Object(_)) => self.change_map(node, old, new),
            (Form::List { .. }, Value::List(old), Value::List(new)) => self.change_list(node, old, new),
            _ => false,
        }
    }

    /// Whether a list or map between brackets grows so long that it is to be spread over lines. One that holds less than
    /// its data, through an alias or a catalog file, stays as it is.
    fn outgrows_its_line(&self, node: &Syntax, old: &Value, new: &Value) -> bool {
        let spelled = &self.text[node.bytes.clone()];
        node.is_flow()
            && !spelled.contains('\n')
            && self.printer.flow(new).len() > self.printer.flow(old).len().max(LONGEST_LINE)
            && super::read(spelled).is_ok_and(|own| is_same(&own, old))
    }

    fn change_map(&mut self, node: &Syntax, old: &Value, new: &Value) -> bool {
        let entries = Vec::from_iter(node.children.chunks_exact(2));
        let column = (!node.is_flow()).then(|| self.column(node.children[0].bytes.start));
        let is_kept =
            |key: &Syntax| key.text() == "<<" || new.get(key.text()).is_some() || entry(old, key.text()).is_null();
        let kept = Vec::from_iter(entries.iter().map(|pair| is_kept(&pair[0])));
        if !kept.contains(&true) {
            return false;
        }
        for pair in entries.iter().filter(|pair| is_kept(&pair[0])) {
            let (key, value, wanted) = (&pair[0], &pair[1], entry(new, pair[0].text()));
            if column.is_some() && self.outgrows_its_line(value, entry(old, key.text()), wanted)
                || !self.change_within(value, entry(old, key.text()), wanted)
            {
                let (from, spelled) = (key.colon_end(self.text), &self.text[value.bytes.clone()]);
                let behind = match wanted {
                    Value::Text(text) if spelled.starts_with('"') && !text.contains('\n') => {
                        format!(" {}", quoted(text))
                    }
                    _ => self.printer.behind_key(wanted, column),
                };
                self.splices.push((from..value.bytes.end, behind));
            }
        }
        // What a merge key or a catalog file gives is overridden, if need be by a key without a value.
        let is_added = |name: &&str| {
            entries.iter().all(|pair| pair[0].text() != *name) && !is_same(entry(old, name), entry(new, name))
        };
        let added = names(new, old)
            .into_iter()
            .filter(is_added)
            .map(|name| (entries.len(), self.printer.entry(name, entry(new, name), column)));
        let (added, parts) =
            (added.collect(), Vec::from_iter(entries.iter().map(|pair| pair[0].bytes.start..pair[1].bytes.end)));
        self.rearrange(node, &parts, &kept, added);
        true
    }

    fn change_list(&mut self, node: &Syntax, old: &[Value], new: &[Value]) -> bool {
        let mut partners = align(old, new, identifier(&[old, new]));
        // A built-in connector's items follow the list's own, and get one of their own once they differ.
        let inherited =
            Vec::from_iter(partners.iter_mut().map(|partner| partner.take_if(|at| *at >= node.children.len())));
        let mut next = 0;
        for partner in &mut partners {
            *partner = partner.filter(|at| *at >= next).inspect(|at| next = at + 1);
        }
        if inherited.iter().all(Option::is_none) {
            pair_changed(&old[..node.children.len().min(old.len())], new, &mut partners);
        }
        let kept = Vec::from_iter((0..node.children.len()).map(|at| partners.contains(&Some(at))));
        if !kept.contains(&true) {
            return false;
        }
        let start = |item: &Syntax| if node.is_flow() { item.bytes.start } else { self.dash_before(item.bytes.start) };
        let parts = Vec::from_iter(node.children.iter().map(|item| start(item)..item.bytes.end));
        let column = (!node.is_flow()).then(|| self.column(parts[0].start));
        let dash = if node.is_flow() { "" } else { "- " };
        let (mut added, mut next) = (Vec::new(), 0);
        for ((wanted, partner), inherited) in new.iter().zip(partners).zip(inherited) {
            let Some(at) = partner else {
                if inherited.is_none_or(|at| !is_same(&old[at], wanted)) {
                    added.push((next, format!("{dash}{}", self.printer.item(wanted, column))));
                }
                continue;
            };
            if column.is_some() && self.outgrows_its_line(&node.children[at], &old[at], wanted)
                || !self.change_within(&node.children[at], &old[at], wanted)
            {
                self.splices.push((parts[at].clone(), format!("{dash}{}", self.printer.item(wanted, column))));
            }
            next = at + 1;
        }
        self.rearrange(node, &parts, &kept, added);
        true
    }

    /// Removes the parts that aren't kept, of which one is. Each added one comes with the number of parts before it.
    fn rearrange(&mut self, node: &Syntax, parts: &[Part], kept: &[bool], added: Vec<(usize, String)>) {
        let (first, column) = (kept.iter().position(|is_kept| *is_kept).unwrap_or(0), self.column(parts[0].start));
        let separator = match node.is_flow() {
            true if self.begins_line(parts[0].start) => format!(",{}", self.printer.line(column)),
            true => ", ".to_owned(),
            false => self.printer.line(column),
        };
        for (before, text) in added {
            self.splices.push(match kept[..before].iter().rposition(|is_kept| *is_kept) {
                Some(last) if node.is_flow() => (parts[last].end..parts[last].end, separator.clone() + &text),
                Some(last) => {
                    (self.line_end(parts[last].end)..self.line_end(parts[last].end), separator.clone() + &text)
                }
                None => (parts[first].start..parts[first].start, text + &separator),
            });
        }
        let shares_line = !self.begins_line(parts[0].start);
        for (at, part) in parts.iter().enumerate().filter(|(at, _)| !kept[*at]) {
            let bytes = match node.is_flow() {
                _ if at < first && (node.is_flow() || shares_line) => part.start..parts[at + 1].start,
                true => parts[at - 1].end..part.end,
                // Comments above it stay.
                false => match self.text[..part.start].rfind('\n') {
                    Some(end) => self.text[..end].trim_end_matches('\r').len()..self.line_end(part.end),
                    None => 0..parts[at + 1].start,
                },
            };
            self.splices.push((bytes, String::new()));
        }
    }

    /// An alias whose anchor is about to go gets a copy.
    fn spell_out_aliases(&mut self, root: &Syntax, data: &Value) {
        let is_spliced = |splices: &[(Range<usize>, String)], node: &Syntax| {
            splices
                .iter()
                .any(|(bytes, _)| bytes.start <= node.bytes.start && node.bytes.end <= bytes.end && !bytes.is_empty())
        };
        let mut copies = HashMap::new();
        root.visit(&mut |node| match node.form {
            _ if is_spliced(&self.splices, node) && node.anchor != 0 => {
                let at = |holder: &'_ Value, step: &super::Step| match (step, holder) {
                    (super::Step::Position(at), Value::List(items)) => items.get(*at).cloned(),
                    (super::Step::Key(name), _) => holder.get(name).cloned(),
                    _ => None,
                };
                let path = root.path_to(&node.bytes, &|_| true);
                let depth = path.len() - node.path_to(&node.bytes, &|_| true).len();
                let value = path[..depth].iter().try_fold(data.clone(), |holder, step| at(&holder, step));
                copies.insert(node.anchor, self.printer.flow(&value.unwrap_or_default()));
            }
            Form::Alias(anchor) if !is_spliced(&self.splices, node) => {
                self.splices.extend(copies.get(&anchor).map(|copy| (node.bytes.clone(), copy.clone())));
            }
            _ => {}
        });
    }

    fn column(&self, at: usize) -> usize {
        self.text[..at].chars().rev().take_while(|letter| *letter != '\n').count()
    }

    fn begins_line(&self, at: usize) -> bool {
        self.text[..at].rsplit('\n').next().is_some_and(|before| before.trim().is_empty())
    }

    fn line_end(&self, at: usize) -> usize {
        self.text[at..].find(['\r', '\n']).map_or(self.text.len(), |distance| at + distance)
    }

    fn dash_before(&self, at: usize) -> usize {
        let is_dash = |dash: &usize| {
            self.text[dash + 1..].starts_with(char::is_whitespace)
                && self.text[..*dash]
                    .rsplit('\n')
                    .next()
                    .is_some_and(|before| before.trim_matches([' ', '-']).is_empty())
        };
        self.text[..at].rmatch_indices('-').map(|(dash, _)| dash).find(is_dash).unwrap_or(at)
    }
}
