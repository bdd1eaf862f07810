//! Infers a column's type: the narrowest one that rows outside the sample are likely to fit too.

use inlet_value::{FieldType, ParseOptions, Value, scalar};

use super::{dates, words};

pub const IDS: &str = "id uuid guid rowid";

pub const CODES: &str = "key code number no nr num sku slug ref reference ean gtin isbn iban";

const DIGIT_STRINGS: &str = "zip zipcode postal postcode plz phone mobile fax tel account version pin";

const COUNTS: &str = "count year month index position rank sequence seq version revision line";

const MEASURES: &str = "amount total subtotal sum price cost fee tax vat discount balance salary revenue value net \
    gross rate ratio percent percentage score rating weight height width length size volume distance duration hours \
    quantity qty lat latitude lon lng longitude temperature";

/// A column is taken to have no fractions if the whole source has at least this many integers in it, and no other
/// numbers.
const ENOUGH_WHOLE_NUMBERS: usize = 50;

const UNKNOWN_MARK: &str = "which is the decimal mark? For a decimal, read it with number(…, ',') or number(…, '.')";

#[derive(Debug, Clone)]
pub struct Typing {
    pub kind: FieldType,
    pub format: Option<String>,
    /// Set where the numbers are written with separators.
    pub decimal_mark: Option<char>,
    /// What was guessed, or left open.
    pub note: Option<String>,
}

/// What is known of a column, apart from its values.
pub struct Clues<'a> {
    pub name: &'a [String],
    /// The type that the source's schema gives it.
    pub declared: Option<&'a FieldType>,
    /// Every row of the source was seen.
    pub is_whole: bool,
    /// The format has only text values, as CSV and XML do.
    pub is_untyped: bool,
    /// Set if a value has two readings, as `1.340` has: the mark that its table shows, if it shows one.
    pub decimal_mark: Option<Option<char>>,
}

impl Typing {
    pub fn of(kind: FieldType) -> Self {
        Self { kind, format: None, decimal_mark: None, note: None }
    }

    pub fn because(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    /// None of `values` is blank.
    pub fn infer(values: &[&Value], clues: &Clues<'_>) -> Self {
        let all = |test: fn(&Value) -> bool| values.iter().all(|value| test(value));
        if let Some(declared) = clues.declared.filter(|declared| takes_all(declared, values)) {
            return Self::of(declared.clone());
        }
        if values.is_empty() {
            let kind = if clues.is_whole || clues.is_untyped { FieldType::Text } else { FieldType::Json };
            return Self::of(kind).because("empty in every row that was read");
        }
        if all(|value| matches!(value, Value::List(_))) {
            return Self::of(FieldType::Array);
        }
        if !all(|value| !matches!(value, Value::List(_) | Value::Object(_))) {
            return Self::of(FieldType::Json);
        }
        if all(|value| ["true", "false"].iter().any(|word| value.to_text().trim().eq_ignore_ascii_case(word))) {
            return Self::of(FieldType::Boolean);
        }
        if let Some(dates) = dates::recognize(values, dates::is_named_like_one(clues.name)) {
            return dates;
        }
        if all(|value| matches!(value, Value::Number(_))) && !clues.is_untyped {
            return numbers(values, clues);
        }
        numerals(values, clues).unwrap_or_else(|| Self { note: mixture(values), ..Self::of(FieldType::Text) })
    }

    /// The expression that reads the column at `path`.
    pub fn expr(&self, path: &str) -> String {
        self.decimal_mark.map_or_else(|| path.to_owned(), |mark| format!("number({path}, '{mark}')"))
    }
}

fn takes_all(kind: &FieldType, values: &[&Value]) -> bool {
    values.iter().all(|value| kind.fit((*value).clone(), &ParseOptions::default()).is_ok())
}

/// Says why a column that mostly holds numbers is text.
fn mixture(values: &[&Value]) -> Option<String> {
    let others = values.iter().filter(|value| scalar::number(value).is_err()).count();
    (others > 0 && others * 2 < values.len()).then(|| format!("numbers, but for {others} of {} values", values.len()))
}

fn numbers(values: &[&Value], clues: &Clues<'_>) -> Typing {
    if !values.iter().all(|value| value.to_text().trim().parse::<i64>().is_ok()) {
        return Typing::of(FieldType::Decimal);
    }
    let is_counted = [IDS, CODES, COUNTS].iter().any(|list| words::ends_in(clues.name, list));
    let is_proven = clues.is_whole && values.len() >= ENOUGH_WHOLE_NUMBERS && !words::has_any(clues.name, MEASURES);
    if is_counted || is_proven {
        return Typing::of(FieldType::Integer);
    }
    Typing::of(FieldType::Decimal).because("whole numbers so far")
}

/// Types text that parses as numbers. Returns `None` if the column should stay text, with no note.
fn numerals(values: &[&Value], clues: &Clues<'_>) -> Option<Typing> {
    let texts: Vec<_> = values.iter().map(|value| value.to_text().trim().to_owned()).collect();
    let is_measure = words::has_any(clues.name, MEASURES);
    let is_numeral = |text: &String| {
        let digits = text.strip_prefix('-').unwrap_or(text);
        digits.starts_with(|first: char| first.is_ascii_digit()) && (is_measure || !text.contains(char::is_alphabetic))
    };
    let written = || values.iter().filter_map(|value| value.as_str());
    let fits = |mark| written().all(|text| scalar::with_decimal_mark(text.trim(), mark).is_some());
    if !texts.iter().all(is_numeral) || !(fits('.') || fits(',')) || !(clues.is_untyped || is_measure) {
        return None;
    }
    let text = Typing::of(FieldType::Text);
    if texts.iter().any(|text| matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])) {
        return Some(text.because("has leading zeros"));
    }
    let is_code = [IDS, CODES, DIGIT_STRINGS].iter().any(|list| words::ends_in(clues.name, list));
    let is_long_digits =
        |text: &String| text.len() >= 5 && text.len() == texts[0].len() && text.parse::<u128>().is_ok();
    if is_code || (!is_measure && texts.iter().all(is_long_digits)) {
        return Some(text.because("digits, kept as text in case of leading zeros"));
    }
    match clues.decimal_mark {
        Some(Some(mark)) if fits(mark) => {
            return Some(Typing { decimal_mark: Some(mark), ..Typing::of(FieldType::Decimal) });
        }
        Some(None) => return Some(text.because(UNKNOWN_MARK)),
        _ => {}
    }
    if texts.iter().all(|text| text.parse::<inlet_value::Number>().is_ok()) {
        return Some(numbers(values, clues));
    }
    Some(match (fits('.'), fits(',')) {
        (true, true) if texts.iter().any(|text| text.contains(',')) => text.because(UNKNOWN_MARK),
        (true, true) if !is_measure => text,
        (has_point, _) => {
            Typing { decimal_mark: Some(if has_point { '.' } else { ',' }), ..Typing::of(FieldType::Decimal) }
        }
    })
}
