//! Keeps secrets out of whatever is shown or stored.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::fault::{Fault, Result};

/// What [`encode_segment`] escapes.
pub const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

const MASK: &str = "[redacted]";

/// A secret shorter than this is hidden only where it stands alone, or it would blot out parts of ordinary words.
const SHORT: usize = 6;

/// From this length on, text that spells a secret doesn't do so by chance, as it may with `password`.
const UNMISTAKABLE: usize = 10;

/// Hides the secrets that a session has used so far, in their encoded forms too. Clones share what they know.
#[derive(Clone, Default)]
pub struct Redactor(Arc<RwLock<Vec<KnownSecret>>>);

struct KnownSecret {
    label: String,
    value: String,
    /// The secret's longest run of letters and digits, which encoders leave alone. Every row is redacted, and a quick
    /// search for this rules out nearly all of them.
    anchor: Finder<'static>,
}

impl KnownSecret {
    fn new(label: String, value: String) -> Self {
        let anchor =
            value.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|part| part.len()).unwrap_or_default();
        Self { anchor: Finder::new(anchor).into_owned(), label, value }
    }

    fn may_be_in(&self, text: &[u8]) -> bool {
        self.anchor.find(text).is_some()
    }
}

/// Text that can be stored because its secrets are replaced by their labels.
///
/// The labels are kept separate from the text, so a source can't send a label to have a secret filled in.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SealedText(Vec<SealedPiece>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum SealedPiece {
    Text(String),
    Secret(String),
    EncodedSecret(String),
}

impl Redactor {
    /// `label` names the secret in sealed text, so it must be the same in every process.
    pub fn learn(&self, label: &str, value: &str) {
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if value.is_empty() || known.iter().any(|known| known.label == label && known.value == value) {
            return;
        }
        known.push(KnownSecret::new(label.to_owned(), value.to_owned()));
        if value.len() < SHORT {
            return;
        }
        for (name, engine) in [("base64", BASE64_STANDARD_NO_PAD), ("base64url", BASE64_URL_SAFE_NO_PAD)] {
            let encoded = engine.encode(value);
            if known.iter().all(|known| known.value != encoded) {
                known.push(KnownSecret::new(format!("{label} in {name}"), encoded));
            }
        }
    }

    fn may_find_secret_in(&self, text: &[u8]) -> bool {
        self.0.read().unwrap_or_else(PoisonError::into_inner).iter().any(|known| known.may_be_in(text))
    }

    /// [`Self::redact`] for a row's JSON. `None` if it holds no secret.
    pub fn redact_bytes(&self, text: &[u8]) -> Option<Bytes> {
        match self.redact(str::from_utf8(self.may_find_secret_in(text).then_some(text)?).ok()?) {
            Cow::Owned(redacted) => Some(redacted.into()),
            Cow::Borrowed(_) => None,
        }
    }

    /// The label of a secret in `text` that can't be there by chance.
    pub fn unmistakable_in(&self, text: &[u8]) -> Option<String> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let known: Vec<_> =
            known.iter().filter(|known| known.value.len() >= UNMISTAKABLE && known.may_be_in(text)).collect();
        find(&known, &String::from_utf8_lossy(text), 0).map(|(_, secret)| secret.label.clone())
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if !self.may_find_secret_in(text.as_bytes()) {
            return Cow::Borrowed(text);
        }
        let SealedText(pieces) = self.seal(text);
        if pieces.iter().all(|piece| matches!(piece, SealedPiece::Text(_))) {
            return Cow::Borrowed(text);
        }
        pieces.iter().map(|piece| if let SealedPiece::Text(text) = piece { text } else { MASK }).collect()
    }

    pub fn redact_fault(&self, fault: Fault) -> Fault {
        fault.reworded(|text| self.redact(text).into_owned())
    }

    pub fn finds_secret_in(&self, text: &str) -> bool {
        matches!(self.redact(text), Cow::Owned(_))
    }

    /// One line of a service's text that is fit for a message: redacted, short, and without control characters.
    pub fn excerpt(&self, text: &str) -> String {
        const LENGTH: usize = 300;
        const LONGEST_SECRET: usize = 32 * 1024;
        // Redacting comes before cutting, which could leave half a secret that is no longer recognised.
        let redacted = self.redact(&text[..text.floor_char_boundary(LONGEST_SECRET)]);
        let words = redacted.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let line = words.collect::<Vec<_>>().join(" ");
        if line.len() <= LENGTH { line } else { format!("{}…", &line[..line.floor_char_boundary(LENGTH)]) }
    }

    pub fn seal(&self, text: &str) -> SealedText {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let known: Vec<_> = known.iter().filter(|known| known.may_be_in(text.as_bytes())).collect();
        let (mut pieces, mut done) = (Vec::new(), 0);
        while let Some((span, secret)) = find(&known, text, done) {
            pieces.push(SealedPiece::Text(text[done..span.start].to_owned()));
            let label = secret.label.clone();
            done = span.end;
            pieces.push(if text[span] == secret.value {
                SealedPiece::Secret(label)
            } else {
                SealedPiece::EncodedSecret(label)
            });
        }
        pieces.push(SealedPiece::Text(text[done..].to_owned()));
        SealedText(pieces)
    }

    /// Fills in what each label stands for today.
    pub fn unseal(&self, sealed: &SealedText) -> Result<String> {
        let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
        let value_of = |label: &str| {
            known.iter().rfind(|known| known.label == label).map(|known| known.value.as_str()).ok_or_else(|| {
                Fault::permanent(format!("the read's saved position needs {label}, which is no longer set"))
                    .remedy("Set it again, or start a new run.")
            })
        };
        let text_of = |piece: &SealedPiece| match piece {
            SealedPiece::Text(text) => Ok(text.clone()),
            SealedPiece::Secret(label) => value_of(label).map(str::to_owned),
            SealedPiece::EncodedSecret(label) => value_of(label).map(encode_segment),
        };
        sealed.0.iter().map(text_of).collect()
    }
}

impl SealedText {
    pub fn holds_secret(&self) -> bool {
        self.0.len() > 1
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

/// The first secret at or after `from`. Of several that start at the same position, the longest.
fn find<'a>(known: &[&'a KnownSecret], text: &str, from: usize) -> Option<(Range<usize>, &'a KnownSecret)> {
    text[from..].char_indices().find_map(|(offset, _)| {
        let start = from + offset;
        let matches = known.iter().filter_map(|secret| {
            let span = start..start + spelled_length(&secret.value, &text[start..])?;
            let is_within_word = text[..span.start].ends_with(char::is_alphanumeric)
                || text[span.end..].starts_with(char::is_alphanumeric);
            (secret.value.len() >= SHORT || !is_within_word).then_some((span, *secret))
        });
        matches.min_by_key(|(span, _)| std::cmp::Reverse(span.end))
    })
}

/// How much of the start of `text` spells `secret`. Encoders differ in which characters they escape, so each
/// character may be plain or escaped on its own.
fn spelled_length(secret: &str, text: &str) -> Option<usize> {
    let escaped = secret.chars().try_fold(0, |done, character| {
        let rest = &text[done..];
        let plain = || rest.starts_with(character).then(|| character.len_utf8());
        Some(done + escaped_length(character, rest).or_else(plain)?)
    });
    escaped.or_else(|| text.starts_with(secret).then_some(secret.len()))
}

/// The length of an escape for `character` at the start of `text`: of a URL (once or twice), JSON or HTML.
fn escaped_length(character: char, text: &str) -> Option<usize> {
    let percent = |sign: &str| character.to_string().bytes().map(|byte| format!("{sign}{byte:02x}")).collect();
    let code = u32::from(character);
    let escapes: Vec<String> = match text.as_bytes().first()? {
        b'%' => vec![percent("%25"), percent("%")],
        b'+' if character == ' ' => return Some(1),
        b'\\' => {
            let units = character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
            vec![units, format!("\\{character}"), character.escape_default().to_string()]
        }
        b'&' => {
            let named = quick_xml::escape::escape(character.to_string()).into_owned();
            vec![format!("&#{code};"), format!("&#{code:03};"), format!("&#x{code:x};"), named]
        }
        _ => return None,
    };
    let starts_text = |escape: &&String| text.get(..escape.len()).is_some_and(|it| it.eq_ignore_ascii_case(escape));
    escapes.iter().find(starts_text).map(String::len)
}

/// Whether a header, parameter or property of this name holds a credential, even if the package spells it out.
pub fn names_a_credential(name: &str) -> bool {
    const NAMES: [&str; 6] = ["key", "auth", "sig", "signature", "pwd", "cookie"];
    const ENDINGS: [&str; 12] = [
        "authorization",
        "token",
        "secret",
        "password",
        "passwd",
        "passphrase",
        "apikey",
        "accesskey",
        "authkey",
        "privatekey",
        "secretkey",
        "subscriptionkey",
    ];
    let name = name.to_ascii_lowercase().replace(['-', '_'], "");
    NAMES.contains(&name.as_str()) || ENDINGS.iter().any(|ending| name.ends_with(ending))
}

pub fn names_a_refresh_token(name: &str) -> bool {
    name.to_ascii_lowercase().replace(['-', '_'], "").ends_with("refreshtoken")
}

/// Encodes text so that it stays one value in any part of a URL.
pub fn encode_segment(text: &str) -> String {
    utf8_percent_encode(text, SEGMENT).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(secret: &str) -> Redactor {
        let redactor = Redactor::default();
        redactor.learn("KEY", secret);
        redactor
    }

    #[test]
    fn a_secret_is_hidden_however_it_is_escaped() {
        let redactor = knowing("k/é y+&\"1");
        for spelling in [
            "k/é y+&\"1",
            "k%2F%C3%A9%20y%2B%26%221",
            "k/%c3%a9+y%2b%26%221",
            "k%252F%25C3%25A9%2520y%252B%2526%25221",
            r#"k\/\u00e9 y+\u0026\"1"#,
            "k&#x2F;&#233; y+&amp;&quot;1",
            "ay/DqSB5KyYiMQ",
        ] {
            assert_eq!(redactor.redact(&format!("a={spelling}&b")), "a=[redacted]&b", "{spelling}");
        }
    }

    #[test]
    fn a_short_secret_is_hidden_only_where_it_stands_alone() {
        assert_eq!(knowing("pa").redact("page ?key=pa&"), "page ?key=[redacted]&");
    }

    #[test]
    fn an_excerpt_never_ends_in_half_a_secret() {
        let excerpt = knowing("top-secret-value").excerpt(&format!("{}\x1b top-secret-value", "x".repeat(290)));
        assert!(!excerpt.contains("top") && !excerpt.contains('\x1b'), "{excerpt}");
    }

    #[test]
    fn sealed_text_comes_back_with_the_secret_of_the_day() {
        let sealed = knowing("old/secret").seal("/items?key=old%2Fsecret&p=2");
        assert!(!serde_json::to_string(&sealed).unwrap().contains("old"));
        assert_eq!(knowing("new/secret").unseal(&sealed).unwrap(), "/items?key=new%2Fsecret&p=2");
    }
}
