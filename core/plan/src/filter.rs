//! Parses the SQL-like conditions of `filter` and `deltaFilter`. OData's own operator names work too.

use std::ops::Range;

use inlet_value::Value;

use crate::placeholder::placeholders;

const MAX_DEPTH: usize = 50;

const GUID_LENGTH: usize = 36;

const COMPARISONS: [(&str, &[&str]); 6] =
    [("eq", &["=", "=="]), ("ne", &["<>", "!="]), ("ge", &[">="]), ("gt", &[">"]), ("le", &["<="]), ("lt", &["<"])];

const TYPED_LITERALS: [&str; 6] = ["datetime", "datetimeoffset", "date", "timestamp", "time", "guid"];

#[derive(Debug, Clone, PartialEq)]
pub enum Filter {
    Any(Vec<Filter>),
    All(Vec<Filter>),
    Not(Box<Filter>),
    /// With the operator's name in OData.
    Compare(Operand, &'static str, Operand),
    In(Operand, Vec<Operand>),
    /// A boolean property or function.
    Holds(Operand),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Operand {
    Property(Vec<String>),
    /// Text may hold placeholders, and a bare placeholder is text too.
    Literal(Value),
    Function(String, Vec<Operand>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FilterError {
    pub message: String,
    /// Bytes of the filter's text.
    pub span: Range<usize>,
}

type FilterResult<T> = Result<T, FilterError>;

impl Filter {
    pub fn parse(text: &str) -> FilterResult<Self> {
        let mut parser = FilterParser { text, at: 0, depth: 0 };
        let filter = parser.any()?;
        if parser.rest().is_empty() { Ok(filter) } else { Err(parser.expected("`and`, `or` or the end")) }
    }
}

struct FilterParser<'a> {
    text: &'a str,
    at: usize,
    depth: usize,
}

impl<'a> FilterParser<'a> {
    fn any(&mut self) -> FilterResult<Filter> {
        self.chain("or", Self::all, Filter::Any)
    }

    fn all(&mut self) -> FilterResult<Filter> {
        self.chain("and", Self::term, Filter::All)
    }

    fn chain(
        &mut self,
        word: &str,
        part: fn(&mut Self) -> FilterResult<Filter>,
        join: fn(Vec<Filter>) -> Filter,
    ) -> FilterResult<Filter> {
        let mut parts = vec![part(self)?];
        while self.eat_word(word) {
            parts.push(part(self)?);
        }
        Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
    }

    fn term(&mut self) -> FilterResult<Filter> {
        if self.eat_word("not") {
            return self.deeper(Self::term).map(|inner| Filter::Not(Box::new(inner)));
        }
        if self.eat("(") {
            let inner = self.deeper(Self::any)?;
            return self.expect(")").map(|()| inner);
        }
        let left = self.operand()?;
        if let Some(operator) = self.comparison() {
            return Ok(Filter::Compare(left, operator, self.operand()?));
        }
        if self.eat_word("is") {
            let operator = if self.eat_word("not") { "ne" } else { "eq" };
            return self.expect_word("null").map(|()| Filter::Compare(left, operator, Operand::Literal(Value::Null)));
        }
        if self.eat_word("not") {
            let inner = self.membership(&left)?.ok_or_else(|| self.expected("`in`, `between` or `like`"))?;
            return Ok(Filter::Not(Box::new(inner)));
        }
        match (self.membership(&left)?, left) {
            (Some(filter), _) => Ok(filter),
            (None, Operand::Literal(_)) => Err(self.expected("a comparison")),
            (None, left) => Ok(Filter::Holds(left)),
        }
    }

    fn comparison(&mut self) -> Option<&'static str> {
        let rest = self.rest();
        let symbol = &rest[..rest.find(|character| !"=<>!".contains(character)).unwrap_or(rest.len())];
        let mut comparisons = COMPARISONS.into_iter();
        comparisons
            .find(|(name, symbols)| (symbols.contains(&symbol) && self.eat(symbol)) || self.eat_word(name))
            .map(|it| it.0)
    }

    fn membership(&mut self, left: &Operand) -> FilterResult<Option<Filter>> {
        Ok(Some(if self.eat_word("in") {
            let items = if self.rest().starts_with('{') { vec![self.operand()?] } else { self.list()? };
            Filter::In(left.clone(), items)
        } else if self.eat_word("between") {
            let low = Filter::Compare(left.clone(), "ge", self.operand()?);
            self.expect_word("and")?;
            Filter::All(vec![low, Filter::Compare(left.clone(), "le", self.operand()?)])
        } else if self.eat_word("like") {
            self.like(left.clone())?
        } else {
            return Ok(None);
        }))
    }

    fn like(&mut self, left: Operand) -> FilterResult<Filter> {
        let start = self.start();
        let pattern = self.quoted('\'')?;
        let core = pattern.trim_matches('%');
        if core.contains('%') {
            let message = "OData can match a start, an end or a part, so `%` may stand only at either end".to_owned();
            return Err(FilterError { message, span: start..self.at });
        }
        let function = match (pattern.starts_with('%'), pattern.ends_with('%')) {
            (true, true) => "contains",
            (true, false) => "endswith",
            (false, true) => "startswith",
            (false, false) => return Ok(Filter::Compare(left, "eq", Operand::Literal(core.into()))),
        };
        Ok(Filter::Holds(Operand::Function(function.to_owned(), vec![left, Operand::Literal(core.into())])))
    }

    fn list(&mut self) -> FilterResult<Vec<Operand>> {
        self.expect("(")?;
        let mut items = vec![self.deeper(Self::operand)?];
        while self.eat(",") {
            items.push(self.deeper(Self::operand)?);
        }
        self.expect(")").map(|()| items)
    }

    fn operand(&mut self) -> FilterResult<Operand> {
        let rest = self.rest();
        if rest.starts_with('\'') {
            return self.quoted('\'').map(|text| Operand::Literal(text.into()));
        }
        if rest.starts_with('{') {
            let span = placeholders(rest)
                .next()
                .map(|found| found.bytes)
                .filter(|span| span.start == 0)
                .ok_or_else(|| self.expected("a value"))?;
            self.at += span.end;
            return Ok(Operand::Literal(rest[span].into()));
        }
        let is_guid = rest.get(..GUID_LENGTH).is_some_and(|start| uuid::Uuid::try_parse(start).is_ok());
        if is_guid || rest.starts_with(|character: char| character.is_ascii_digit() || character == '-') {
            return self.bare_literal();
        }
        for (word, value) in [("null", Value::Null), ("true", true.into()), ("false", false.into())] {
            if self.eat_word(word) {
                return Ok(Operand::Literal(value));
            }
        }
        let word = self.word().to_ascii_lowercase();
        let mut path = vec![self.name()?];
        if TYPED_LITERALS.contains(&word.as_str()) && self.rest().starts_with('\'') {
            return self.operand();
        }
        if !word.is_empty() && self.rest().starts_with('(') {
            return Ok(Operand::Function(word, if self.eat("()") { Vec::new() } else { self.list()? }));
        }
        while self.eat(".") || self.eat("/") {
            path.push(self.name()?);
        }
        Ok(Operand::Property(path))
    }

    /// A number, or a date or GUID as V4 writes it.
    fn bare_literal(&mut self) -> FilterResult<Operand> {
        let rest = self.rest();
        let text =
            &rest[..rest.find(|c: char| !c.is_ascii_alphanumeric() && !"+-.:".contains(c)).unwrap_or(rest.len())];
        // As a number, a code such as `01234` would reach a text property without its zeros.
        let is_padded = text.len() > 1 && text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
        let value = match text.trim_end_matches(['M', 'm', 'L', 'l', 'd', 'f']).parse() {
            Ok(_) if is_padded => Value::from(text),
            Ok(number) => Value::Number(number),
            Err(_) if text[1..].contains('-') => text.into(),
            Err(_) => return Err(self.expected("a number")),
        };
        self.at += text.len();
        Ok(Operand::Literal(value))
    }

    fn name(&mut self) -> FilterResult<String> {
        let start = self.start();
        let name = match self.rest().chars().next() {
            Some(quote @ ('"' | '`')) => self.quoted(quote)?,
            _ if self.word().is_empty() => return Err(self.expected("a property or a value")),
            _ => {
                let word = self.word();
                self.at += word.len();
                word.to_owned()
            }
        };
        if name.is_empty() || !name.chars().all(is_word_character) {
            let message = "this is no property's name. Text goes in single quotes".to_owned();
            return Err(FilterError { message, span: start..self.at });
        }
        Ok(name)
    }

    /// A doubled quote stands for itself.
    fn quoted(&mut self, quote: char) -> FilterResult<String> {
        let mut pieces = Vec::new();
        let (mut rest, start) = (self.rest(), self.at);
        while let Some(inside) = rest.strip_prefix(quote) {
            let (piece, behind) = inside.split_once(quote).ok_or_else(|| FilterError {
                message: format!("the closing {quote} is missing"),
                span: start..self.text.len(),
            })?;
            pieces.push(piece);
            rest = behind;
        }
        self.at = self.text.len() - rest.len();
        if pieces.is_empty() {
            Err(self.expected("text in single quotes"))
        } else {
            Ok(pieces.join(&quote.to_string()))
        }
    }

    fn deeper<T>(&mut self, parse: fn(&mut Self) -> FilterResult<T>) -> FilterResult<T> {
        if self.depth >= MAX_DEPTH {
            let message = format!("the filter nests deeper than the limit of {MAX_DEPTH} levels");
            return Err(FilterError { message, span: self.at..self.at });
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    /// Skips blanks, and returns what follows them.
    fn rest(&mut self) -> &'a str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    /// Where the next token begins.
    fn start(&mut self) -> usize {
        self.rest();
        self.at
    }

    fn word(&mut self) -> &'a str {
        let rest = self.rest();
        &rest[..rest.find(|character| !is_word_character(character)).unwrap_or(rest.len())]
    }

    fn eat(&mut self, symbol: &str) -> bool {
        let is_next = self.rest().starts_with(symbol);
        self.at += if is_next { symbol.len() } else { 0 };
        is_next
    }

    fn eat_word(&mut self, word: &str) -> bool {
        let is_next = self.word().eq_ignore_ascii_case(word);
        self.at += if is_next { word.len() } else { 0 };
        is_next
    }

    fn expect(&mut self, symbol: &str) -> FilterResult<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn expect_word(&mut self, word: &str) -> FilterResult<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"))) }
    }

    fn expected(&mut self, wanted: &str) -> FilterError {
        let found = self.rest().split_whitespace().next();
        let span = self.at..self.at + found.map_or(0, str::len);
        let found = found.map_or("the end".to_owned(), |found| Value::from(found).excerpt());
        FilterError { message: format!("expected {wanted}, found {found}"), span }
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}
