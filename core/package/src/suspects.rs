//! Finds possible credentials in a file with mistakes.
//!
//! [`super::conceal`] finds the credentials of a valid file by their keys. A mistake can misspell or move a key, or
//! make the file unparsable, so here anything that resembles such a key counts too.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use inlet_plan::placeholders;
use inlet_value::{closest, names_a_credential};

use super::auth::AuthType;
use super::conceal::{REQUEST_PARTS, is_in_word, mentions_a_credential};
use super::grammar::Choice;
use super::setting::is_lookup_name;
use super::skim::{Piece, skim};

const AUTH: [&str; 3] = ["auth", "authentication", "credentials"];
const OPEN_KEYS_OF_AUTH: [&str; 6] = ["type", "header", "param", "scopes", "clientId", "tokenUrl"];
const USUAL_NAMES: [&str; 8] =
    ["token", "password", "secret", "apiKey", "authorization", "clientSecret", "refreshToken", "accessToken"];
const SCHEMES: [&str; 3] = ["Bearer", "Basic", "Token"];

/// About as many pieces as an `auth` has.
const NEAR: usize = 6;

/// In order of increasing secrecy.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SuspectPlace {
    /// An entity's fields, which may be called anything.
    Fields,
    Elsewhere,
    Request,
    Auth,
    Credential,
}

struct SuspectFile<'a> {
    text: &'a str,
    pieces: Vec<Piece<'a>>,
    /// By parent, how many keys it has.
    key_counts: HashMap<Option<usize>, usize>,
    /// The positions of the pieces that may have been meant as part of an `auth`.
    near_auth: HashSet<usize>,
}

/// The byte ranges of `text` that may be credentials.
pub fn suspects(text: &str) -> Vec<Range<usize>> {
    let file = SuspectFile::new(text);
    // An anchor's content is as secret as the most secret place where an alias uses it.
    let mut aliased = HashMap::new();
    for (piece, place) in file.pieces.iter().zip(file.places(&HashMap::new())) {
        if let Some(name) = file.value(piece).strip_prefix('*') {
            aliased.entry(name).and_modify(|known| *known = place.max(*known)).or_insert(place);
        }
    }
    let anchors: HashSet<_> = file.pieces.iter().filter_map(|piece| file.anchor(piece)).collect();
    let is_link = |value: &str| match value.split_at_checked(1) {
        Some(("*", name)) => anchors.contains(name),
        Some(("&", name)) => aliased.contains_key(name),
        _ => false,
    };

    let (mut found, mut follows_credential) = (Vec::new(), false);
    for (piece, place) in file.pieces.iter().zip(file.places(&aliased)) {
        let value = file.value(piece);
        let is_rest = piece.key.is_none() && follows_credential;
        let count = found.len();
        // A credential's key whose colon is missing.
        let lacks_colon = piece.key.is_none()
            && place == SuspectPlace::Request
            && value.split(|it| !is_in_word(it)).next().is_some_and(names_a_credential);
        if is_rest || lacks_colon || !is_link(value) && file.is_secret(piece, place) {
            found.push(piece.value.clone());
        } else {
            let mut start = piece.value.start;
            for line in value.split_inclusive('\n') {
                let end = start + line.trim_end().len();
                found.extend(credential_within(line, piece.key.is_none()).map(|at| start + at..end));
                start += line.len();
            }
        }
        follows_credential = found.len() > count || place == SuspectPlace::Credential && value.is_empty();
    }
    found.retain(|bytes| !bytes.is_empty());
    found
}

impl<'a> SuspectFile<'a> {
    fn new(text: &'a str) -> Self {
        let (pieces, mut key_counts, mut near_auth) = (skim(text), HashMap::new(), HashSet::new());
        for (position, Piece { parent, key, value }) in pieces.iter().enumerate() {
            let Some(key) = *key else { continue };
            *key_counts.entry(*parent).or_default() += 1;
            if resembles(key, &AUTH) || key == "type" && is_auth_type(&text[value.clone()]) {
                near_auth.extend(position.saturating_sub(NEAR)..=position + NEAR);
            }
        }
        Self { text, pieces, key_counts, near_auth }
    }

    fn value(&self, piece: &Piece<'_>) -> &'a str {
        &self.text[piece.value.clone()]
    }

    fn anchor(&self, piece: &Piece<'_>) -> Option<&'a str> {
        self.value(piece).strip_prefix('&')?.split_whitespace().next()
    }

    fn parent_key(&self, piece: &Piece<'_>) -> &'a str {
        piece.parent.and_then(|parent| self.pieces[parent].key).unwrap_or_default()
    }

    /// Per piece.
    fn places(&self, aliased: &HashMap<&str, SuspectPlace>) -> Vec<SuspectPlace> {
        let mut places: Vec<SuspectPlace> = Vec::with_capacity(self.pieces.len());
        for piece in &self.pieces {
            let above = piece.parent.map_or(SuspectPlace::Elsewhere, |parent| places[parent]);
            let own = piece.key.map_or(above, |key| place_of(key, above, self.near_auth.contains(&places.len())));
            places.push(self.anchor(piece).and_then(|name| aliased.get(name)).map_or(own, |alias| own.max(*alias)));
        }
        places
    }

    fn is_secret(&self, piece: &Piece<'_>, place: SuspectPlace) -> bool {
        let (value, parent) = (self.value(piece), self.parent_key(piece));
        match (piece.key, place) {
            _ if value.is_empty() || only_names_a_value(value) => false,
            (_, SuspectPlace::Fields) => false,
            (Some("secret" | "env"), _) if self.is_lookup(piece) => !is_lookup_name(unquoted(value)),
            (Some("connection"), _) if self.is_lookup(piece) => value.len() > 24 || value.contains(char::is_numeric),
            (Some("type"), _) if resembles(parent, &AUTH) => !is_lookup_name(unquoted(value)),
            // A comma is missing, and so the next entry is part of this one.
            (_, SuspectPlace::Elsewhere) if resembles(parent, &AUTH) => value.contains(": "),
            (Some("text"), SuspectPlace::Request) if resembles(parent, &["body"]) => mentions_a_credential(value),
            (_, SuspectPlace::Auth) => !is_auth_type(value),
            (_, SuspectPlace::Credential) => true,
            _ => false,
        }
    }

    fn is_lookup(&self, piece: &Piece<'_>) -> bool {
        let parent = self.parent_key(piece);
        let takes_no_lookup = resembles(parent, &AUTH) || resembles(parent, &["webhook"]) || is_request_part(parent);
        self.key_counts.get(&piece.parent) == Some(&1) && !takes_no_lookup
    }
}

fn place_of(key: &str, above: SuspectPlace, is_near_auth: bool) -> SuspectPlace {
    let is_credential = || names_a_credential(key) || resembles(key, &USUAL_NAMES);
    match above {
        SuspectPlace::Fields | SuspectPlace::Credential => above,
        _ if key == "<<" => above,
        SuspectPlace::Auth if OPEN_KEYS_OF_AUTH.contains(&key) => SuspectPlace::Elsewhere,
        SuspectPlace::Auth => SuspectPlace::Credential,
        _ if is_near_auth && resembles(key, &["value", "username"]) => SuspectPlace::Credential,
        SuspectPlace::Request if is_credential() => SuspectPlace::Credential,
        SuspectPlace::Request => SuspectPlace::Request,
        SuspectPlace::Elsewhere if resembles(key, &AUTH) => SuspectPlace::Auth,
        SuspectPlace::Elsewhere if is_request_part(key) => SuspectPlace::Request,
        SuspectPlace::Elsewhere if key == "fields" => SuspectPlace::Fields,
        // Outside requests, `key` names a part of the package and is no credential.
        SuspectPlace::Elsewhere if !key.eq_ignore_ascii_case("key") && is_credential() => SuspectPlace::Credential,
        SuspectPlace::Elsewhere => SuspectPlace::Elsewhere,
    }
}

/// Where a credential begins inside a line of other text: in a URL, as `name=value`, or behind a scheme.
fn credential_within(line: &str, is_keyless: bool) -> Option<usize> {
    let mut start = 0;
    let named = line.split_inclusive(|letter| !is_in_word(letter)).find_map(|part| {
        let (word, is_first) = (part.trim_end_matches(|letter| !is_in_word(letter)), start == 0);
        let behind = Some(&line[start + word.len()..]).filter(|_| !word.is_empty());
        start += part.len();
        let value = match behind?.trim_start_matches(['"', '\'']).split_at_checked(1)? {
            ("=", value) if !value.starts_with('=') && names_a_credential(word) => value,
            (":", value) if word != "key" && names_a_credential(word) => value,
            (" ", value) if word == "Bearer" => value,
            (" ", value) if is_first && is_keyless && word != "key" && names_a_credential(word) => value,
            _ => return None,
        };
        let value = value.trim_start();
        (!value.trim_start_matches(['"', '\'']).starts_with(['{', '$'])).then(|| line.len() - value.len())
    });
    named.into_iter().chain(user_in_address(line)).min()
}

/// The address may not parse as a URL: its scheme may be missing, or its password may hold a character that ends the
/// host.
fn user_in_address(line: &str) -> Option<usize> {
    let start = line.find("://").map(|at| at + 3);
    let address = line[start.unwrap_or_default()..].trim_end();
    let authority = address.split(['/', '?', '#', ' ']).next().unwrap_or_default();
    let is_port = |text: &str| text.starts_with(['{', '$']) || unquoted(text).bytes().all(|it| it.is_ascii_digit());
    let has_user = match (start, authority.split_once(':')) {
        (Some(_), Some((host, rest))) if !host.starts_with('[') => !is_port(rest) || address.contains('@'),
        (Some(_), _) => authority.contains('@'),
        (None, Some((_, rest))) => rest.contains('@'),
        (None, None) => false,
    };
    has_user.then_some(start.unwrap_or_default())
}

/// Whether the value only refers to a secret, like `${TOKEN}`, `Bearer {token}` or `!secret TOKEN`. A mistake has to
/// quote those.
fn only_names_a_value(value: &str) -> bool {
    let value = unquoted(value);
    let value = SCHEMES.iter().find_map(|scheme| value.strip_prefix(scheme)?.strip_prefix(' ')).unwrap_or(value);
    let tagged = value.strip_prefix("!secret ").or_else(|| value.strip_prefix("!env "));
    let inner = value.trim_start_matches(['$', '{']).trim_end_matches('}');
    tagged.is_some_and(is_lookup_name) || placeholders(value).next().is_some_and(|found| found.name == inner)
}

fn is_request_part(key: &str) -> bool {
    resembles(key, &REQUEST_PARTS)
}

fn is_auth_type(value: &str) -> bool {
    closest(unquoted(value), AuthType::WORDS.iter().map(|(word, _)| *word)).is_some()
}

fn resembles(key: &str, names: &[&str]) -> bool {
    closest(key, names.iter().copied()).is_some()
}

fn unquoted(value: &str) -> &str {
    value.trim_matches(['"', '\''])
}
