//! From text to a tree, by precedence climbing.

use std::ops::Range;

use inlet_value::Value;

use super::operators::{Calculation, Comparison, Operator};
use super::path::{PathStep, RESERVED, SOURCE, continues_name, starts_name};
use super::tree::ExprNode;
use super::{SyntaxError, check};

const MAX_LENGTH: usize = 10_000;
const MAX_DEPTH: usize = 128;
/// Lower than `MAX_DEPTH`, since the parser needs several stack frames for each level.
const MAX_NESTING: usize = 64;

const COMPARISON: u8 = 3;
/// The operators with their precedence. A longer spelling comes before any that is its prefix.
const OPERATORS: [(&str, Operator, u8); 13] = [
    ("||", Operator::Or, 1),
    ("&&", Operator::And, 2),
    ("==", Operator::Compare(Comparison::Equal), COMPARISON),
    ("!=", Operator::Compare(Comparison::Unequal), COMPARISON),
    ("<=", Operator::Compare(Comparison::AtMost), COMPARISON),
    (">=", Operator::Compare(Comparison::AtLeast), COMPARISON),
    ("<", Operator::Compare(Comparison::Less), COMPARISON),
    (">", Operator::Compare(Comparison::Greater), COMPARISON),
    ("+", Operator::Calculate(Calculation::Add), 4),
    ("-", Operator::Calculate(Calculation::Subtract), 4),
    ("*", Operator::Calculate(Calculation::Multiply), 5),
    ("/", Operator::Calculate(Calculation::Divide), 5),
    ("%", Operator::Calculate(Calculation::Remainder), 5),
];

/// Operators of other languages that begin like one of ours.
const LOOKALIKES: [&str; 4] = ["===", "!==", "<>", "??"];

type Parsed = Result<ExprNode, SyntaxError>;

pub fn parse(text: &str) -> Parsed {
    if text.len() > MAX_LENGTH {
        let message = format!("the expression is longer than the limit of {MAX_LENGTH} bytes");
        return Err(SyntaxError::new(message, 0..text.len()).with_help("translate long lists of values with `map`"));
    }
    let mut parser = Parser { text, position: 0, nesting: 0, built_bytes: 0 };
    let root = parser.expression()?;
    if !parser.rest().is_empty() {
        return Err(parser.unexpected("an operator or the end"));
    }
    Ok(root)
}

struct Parser<'a> {
    text: &'a str,
    position: usize,
    nesting: usize,
    built_bytes: usize,
}

impl<'a> Parser<'a> {
    fn expression(&mut self) -> Parsed {
        let start = self.start();
        let condition = self.binary(0)?;
        if self.rest().starts_with("??") || !self.eat("?") {
            return Ok(condition);
        }
        let then = self.nested(Self::expression)?;
        self.expect(":")?;
        let otherwise = self.nested(Self::expression)?;
        self.finish(ExprNode::Choice(Box::new([condition, then, otherwise])), start)
    }

    fn binary(&mut self, above: u8) -> Parsed {
        let start = self.start();
        let mut left = self.unary()?;
        let mut has_compared = false;
        while let Some((spelling, operator, precedence)) =
            self.operator().filter(|(.., precedence)| *precedence > above)
        {
            if precedence == COMPARISON && std::mem::replace(&mut has_compared, true) {
                let span = self.position..self.position + spelling.len();
                return Err(SyntaxError::new("comparisons can't be chained", span).with_help("write `a < b && b < c`"));
            }
            self.position += spelling.len();
            let right = self.nested(|parser| parser.binary(precedence))?;
            let node = check::binary(operator, [left, right], self.since(start))?;
            left = self.finish(node, start)?;
        }
        Ok(left)
    }

    fn operator(&mut self) -> Option<(&'static str, Operator, u8)> {
        let rest = self.rest();
        if LOOKALIKES.iter().any(|lookalike| rest.starts_with(lookalike)) {
            return None;
        }
        OPERATORS.into_iter().find(|(spelling, ..)| rest.starts_with(spelling))
    }

    fn unary(&mut self) -> Parsed {
        let start = self.start();
        let node = if self.eat("!") {
            ExprNode::Not(Box::new(self.nested(Self::unary)?))
        } else if self.eat("-") {
            let operands = [ExprNode::Literal(0.into()), self.nested(Self::unary)?];
            check::binary(Operator::Calculate(Calculation::Subtract), operands, self.since(start))?
        } else {
            let base = self.primary()?;
            self.with_steps(base)?
        };
        self.finish(node, start)
    }

    fn primary(&mut self) -> Parsed {
        let rest = self.rest();
        match rest.chars().next() {
            Some('(') => {
                self.position += 1;
                let inner = self.nested(Self::expression)?;
                self.expect(")")?;
                Ok(inner)
            }
            Some('[') => {
                let start = self.position;
                self.position += 1;
                let items = self.items("]")?.into_iter().map(|(item, _)| item).collect();
                self.finish(ExprNode::List(items), start)
            }
            Some(quote @ ('\'' | '"')) => Ok(ExprNode::Literal(self.quoted(quote)?.into())),
            Some('`') => {
                Ok(ExprNode::Path { from_source: false, steps: vec![PathStep::Name(self.quoted('`')?.into())] })
            }
            Some(first) if starts_name(first) => self.named(),
            _ if rest.strip_prefix('.').unwrap_or(rest).starts_with(|first: char| first.is_ascii_digit()) => {
                self.number()
            }
            _ => Err(self.unexpected("a value")),
        }
    }

    fn named(&mut self) -> Parsed {
        let start = self.position;
        let name = self.take_while(continues_name);
        let span = self.since(start);
        let next = self.rest();
        if name.eq_ignore_ascii_case("not") && next.starts_with(|first| starts_name(first) || "(`".contains(first)) {
            return Err(SyntaxError::new("`not` is not an operator", span).with_help("write `!`"));
        }
        if self.eat("(") {
            let function = check::function(name, span)?;
            let node = check::call(function, self.items(")")?, self.since(start))?;
            return self.finish(node, start);
        }
        Ok(match name {
            "null" => ExprNode::Literal(Value::Null),
            "true" | "false" => ExprNode::Literal((name == "true").into()),
            SOURCE => ExprNode::Path { from_source: true, steps: Vec::new() },
            _ if RESERVED.contains(&name) => {
                let help = format!("write `{}`, or put a property of that name in backticks", name.to_lowercase());
                return Err(SyntaxError::new(format!("`{name}` is not a literal"), span).with_help(help));
            }
            _ => ExprNode::Path { from_source: false, steps: vec![PathStep::Name(name.into())] },
        })
    }

    fn items(&mut self, closer: &str) -> Result<Vec<(ExprNode, Range<usize>)>, SyntaxError> {
        let mut items = Vec::new();
        while !self.eat(closer) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.unexpected(&format!("`,` or `{closer}`")));
            }
            let start = self.start();
            items.push((self.nested(Self::expression)?, self.since(start)));
        }
        Ok(items)
    }

    fn with_steps(&mut self, base: ExprNode) -> Parsed {
        let mut steps = Vec::new();
        loop {
            if self.eat(".") {
                steps.push(self.property()?);
            } else if self.eat("[") {
                steps.push(self.subscript()?);
                self.expect("]")?;
            } else {
                break;
            }
            if steps.len() > MAX_DEPTH {
                return Err(self.too_deep(MAX_DEPTH));
            }
        }
        Ok(match base {
            ExprNode::Path { from_source, steps: first } => {
                ExprNode::Path { from_source, steps: [first, steps].concat() }
            }
            _ if steps.is_empty() => base,
            _ => ExprNode::Within(Box::new(base), steps),
        })
    }

    fn property(&mut self) -> Result<PathStep, SyntaxError> {
        if self.rest().starts_with('`') {
            return Ok(PathStep::Name(self.quoted('`')?.into()));
        }
        let start = self.position;
        let name = self.take_while(continues_name);
        if name.is_empty() {
            return Err(self.unexpected("a name"));
        }
        if self.rest().starts_with('(') {
            let function = check::function(name, self.since(start))?;
            let error = SyntaxError::new("a function can't be called on a value with a dot", self.since(start));
            return Err(error.with_help(format!("write {}", function.signature())));
        }
        Ok(PathStep::Name(name.into()))
    }

    fn subscript(&mut self) -> Result<PathStep, SyntaxError> {
        match self.rest().chars().next() {
            Some(']') => Ok(PathStep::Each),
            Some(quote @ ('\'' | '"')) => Ok(PathStep::Name(self.quoted(quote)?.into())),
            _ => {
                let start = self.position;
                let digits = self.take_while(|character| character.is_ascii_digit() || character == '-');
                digits.parse().map(PathStep::Index).map_err(|_| {
                    self.position = start;
                    self.unexpected("a whole number or `]`")
                        .with_help("write `items[0]` for one item, or `items[]` for all")
                })
            }
        }
    }

    fn number(&mut self) -> Parsed {
        let start = self.position;
        let is_part = |character| continues_name(character) || character == '.';
        if self.take_while(is_part).ends_with(['e', 'E']) && self.text[self.position..].starts_with(['+', '-']) {
            self.position += 1;
            self.take_while(is_part);
        }
        let digits = &self.text[start..self.position];
        if digits.starts_with('0') && digits[1..].starts_with(|next: char| next.is_ascii_digit()) {
            let error = SyntaxError::new(format!("the number `{digits}` starts with a zero"), self.since(start));
            return Err(error.with_help("put dates and codes in quotes: '2024-01-31', '007'"));
        }
        let is_date = matches!(
            self.text.as_bytes()[start..],
            [b'1'..=b'2', _, _, _, b'-', b'0'..=b'1', _, b'-', b'0'..=b'3', ..]
        );
        if is_date {
            return Err(SyntaxError::new("a date needs quotes", self.since(start)).with_help("write '2024-01-31'"));
        }
        digits.parse().map(|number| ExprNode::Literal(Value::Number(number))).map_err(|problem| {
            SyntaxError::new(format!("`{digits}` can't be read: {problem}"), self.since(start))
                .with_help("put text in quotes, and a name that starts with a digit in backticks")
        })
    }

    /// A doubled quote stands for itself. In text, so does one after a backslash.
    fn quoted(&mut self, quote: char) -> Result<String, SyntaxError> {
        let start = self.position;
        let mut content = String::new();
        let mut characters = self.text[start..].char_indices().skip(1).peekable();
        while let Some((offset, character)) = characters.next() {
            if character == quote && characters.next_if(|(_, next)| *next == quote).is_none() {
                self.position += offset + 1;
                return Ok(content);
            }
            let escaped =
                characters.next_if(|(_, next)| character == '\\' && quote != '`' && "nrt\\'\"".contains(*next));
            content.push(match escaped {
                None => character,
                Some((_, 'n')) => '\n',
                Some((_, 'r')) => '\r',
                Some((_, 't')) => '\t',
                Some((_, other)) => other,
            });
        }
        Err(SyntaxError::new(format!("this {quote} is never closed"), start..self.text.len())
            .with_help(format!("add {quote} at its end")))
    }

    fn nested(&mut self, part: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.nesting >= MAX_NESTING {
            return Err(self.too_deep(MAX_NESTING));
        }
        self.nesting += 1;
        let node = part(self);
        self.nesting -= 1;
        node
    }

    /// A chain of operators deepens the tree without nesting the parser.
    fn finish(&mut self, node: ExprNode, start: usize) -> Parsed {
        if node.height() > MAX_DEPTH {
            return Err(self.too_deep(MAX_DEPTH));
        }
        let span = self.since(start);
        check::fold(node, &mut self.built_bytes, span)
    }

    fn too_deep(&self, limit: usize) -> SyntaxError {
        SyntaxError::new(format!("the expression is deeper than the limit of {limit} levels"), 0..self.text.len())
            .with_help("each operator of a chain is a level; use contains([…], x), sum() or `map` for long ones")
    }

    fn unexpected(&mut self, expected: &str) -> SyntaxError {
        let rest = self.rest();
        let Some(first) = rest.chars().next() else {
            let span = self.text.floor_char_boundary(self.text.len().saturating_sub(1))..self.text.len();
            return SyntaxError::new(format!("the expression ends where {expected} should follow"), span);
        };
        let word = rest.split(|character| !continues_name(character)).next().filter(|word| !word.is_empty());
        let lookalike = LOOKALIKES.into_iter().find(|lookalike| rest.starts_with(lookalike));
        let found = word.or(lookalike).unwrap_or(&rest[..first.len_utf8()]);
        let span = self.position..self.position + found.len();
        let help = match found.to_lowercase().as_str() {
            "=" | "===" | "eq" | "is" => Some("write `==`"),
            "<>" | "!==" | "ne" => Some("write `!=`"),
            "and" | "&" => Some("write `&&`"),
            "or" | "|" => Some("write `||`"),
            "??" => Some("write coalesce(a, b)"),
            "in" | "like" => Some("write contains(['a', 'b'], x) or contains(text, 'part')"),
            "{" | "}" => Some("write a path without braces: `company.name`"),
            "“" | "”" | "‘" | "’" | "„" => Some("use straight quotes: ' or \""),
            _ if word.is_some() || ":#".contains(first) => {
                Some("put text in quotes, and a name with blanks or signs in backticks: `Odd Name`")
            }
            _ => None,
        };
        SyntaxError { message: format!("found `{found}` where {expected} should be"), help: help.map(Into::into), span }
    }

    fn expect(&mut self, token: &str) -> Result<(), SyntaxError> {
        if self.eat(token) { Ok(()) } else { Err(self.unexpected(&format!("`{token}`"))) }
    }

    fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token);
        if is_next {
            self.position += token.len();
        }
        is_next
    }

    fn take_while(&mut self, accepts: impl Fn(char) -> bool) -> &'a str {
        let rest = &self.text[self.position..];
        let taken = &rest[..rest.find(|character| !accepts(character)).unwrap_or(rest.len())];
        self.position += taken.len();
        taken
    }

    /// Moves past blanks, and gives what follows.
    fn rest(&mut self) -> &'a str {
        self.take_while(char::is_whitespace);
        &self.text[self.position..]
    }

    fn start(&mut self) -> usize {
        self.rest();
        self.position
    }

    fn since(&self, start: usize) -> Range<usize> {
        start..start + self.text[start..self.position].trim_end().len()
    }
}
