//! A cell's value as its sheet shows it.

use calamine::{DataRef, ExcelDateTime};
use inlet_value::{Number, Value};

/// A spreadsheet shows and accepts this many digits. Further ones are residue of binary arithmetic.
const DIGITS: usize = 15;

/// Up to here every whole number is exact.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

const END_OF_9999: f64 = 2_958_466.0;

const MILLIS_PER_DAY: f64 = 86_400_000.0;

/// `format` is the cell's number format, where it is known.
pub fn value(data: DataRef<'_>, format: Option<&str>) -> Value {
    match data {
        DataRef::Empty => Value::Null,
        DataRef::SharedString(text) => text.into(),
        DataRef::String(text) | DataRef::DurationIso(text) => text.into(),
        DataRef::DateTimeIso(text) => iso_date(&text),
        DataRef::Bool(flag) => flag.into(),
        DataRef::Int(integer) => zero_padded(integer.into(), format),
        DataRef::Float(float) => zero_padded(number(float), format),
        DataRef::DateTime(time) => date(time),
        DataRef::Error(error) => error_cell(&error.to_string()),
    }
}

pub fn error_cell(text: &str) -> Value {
    Value::malformed_as(&format!("#{}", text.trim_start_matches('#')))
}

pub fn number(float: f64) -> Value {
    if float.fract() == 0.0 && float.abs() <= EXACT_INTEGERS {
        return (float as i64).into();
    }
    let mut text = float.to_string();
    if text.trim_start_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count() >= DIGITS {
        // A difference such as 100.1 - 100 has its residue within the first 15 digits.
        let short =
            Some(format!("{float:.9}")).filter(|it| it.parse().is_ok_and(|short: f64| (short - float).abs() < 1e-12));
        text = short.filter(|_| float.abs() < 1e3).unwrap_or_else(|| format!("{float:.*e}", DIGITS - 1));
    }
    text.parse().map_or_else(|_| error_cell("NUM!"), |number: Number| Value::Number(number.normalized()))
}

/// A format such as `00000` or `000-0000` is how sheets keep the leading zeros of codes.
fn zero_padded(value: Value, format: Option<&str>) -> Value {
    let is_code = |format: &&str| format.starts_with("00") && format.chars().all(|letter| "0-\\ ".contains(letter));
    let (Some(format), Value::Number(number)) = (format.and_then(|it| it.split(';').next()).filter(is_code), &value)
    else {
        return value;
    };
    let Some(digits) = number.to_i64().filter(|whole| *whole >= 0).map(|whole| whole.to_string()) else { return value };
    let mut digits = digits.chars().rev();
    let places = format.chars().rev().filter(|letter| *letter != '\\');
    let mut shown: Vec<_> =
        places.map(|place| if place == '0' { digits.next().unwrap_or('0') } else { place }).collect();
    shown.extend(digits);
    shown.into_iter().rev().collect::<String>().into()
}

/// ISO 8601 without a zone, since a sheet has none. Midnight is left out.
fn date(time: ExcelDateTime) -> Value {
    let serial = time.as_f64();
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    match () {
        () if time.is_duration() || (0.0..1.0).contains(&serial) => {
            clock((serial * MILLIS_PER_DAY).round() as i64).into()
        }
        () if !(0.0..END_OF_9999).contains(&serial) => number(serial),
        () => {
            let millis =
                ((i64::from(hour) * 60 + i64::from(minute)) * 60 + i64::from(second)) * 1000 + i64::from(milli);
            iso_date(&format!("{year:04}-{month:02}-{day:02}T{}", clock(millis)))
        }
    }
}

pub fn iso_date(text: &str) -> Value {
    text.strip_suffix("T00:00:00").unwrap_or(text).into()
}

/// A time of day, or a duration of any number of hours.
pub fn clock(millis: i64) -> String {
    let (sign, seconds) = (if millis < 0 { "-" } else { "" }, millis.abs() / 1000);
    let fraction = if millis % 1000 == 0 { String::new() } else { format!(".{:03}", millis.abs() % 1000) };
    format!("{sign}{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_the_digits_that_were_typed_or_that_a_formula_means() {
        for (float, shown) in [
            (19.9, "19.9"),
            (0.1 + 0.2, "0.3"),
            (100.1 - 100.0, "0.1"),
            (0.1 + 0.2 - 0.3, "0"),
            (1.1 * 3_000_000.0, "3300000"),
            (1.0 / 3.0, "0.333333333333333"),
            (1_000_000_000_000.01, "1000000000000.01"),
            (9_007_199_254_740_991.0, "9007199254740991"),
            (-1e-20, "-0.00000000000000000001"),
        ] {
            assert_eq!(number(float).to_string(), shown);
        }
    }

    #[test]
    fn only_a_format_for_codes_adds_zeros() {
        for (format, shown) in [
            ("00000;-00000", r#""00420""#),
            (r"000\-00", r#""004-20""#),
            ("00", r#""420""#),
            ("0", "420"),
            ("00.0", "420"),
        ] {
            assert_eq!(zero_padded(420.into(), Some(format)).to_string(), shown);
        }
    }
}
