//! Takes a pasted URL apart, and keeps its credentials out of the package.

use std::collections::HashMap;

use inlet_plan::{Auth, Setting};
use inlet_value::{Fault, Result, names_a_credential};
use percent_encoding::percent_decode_str;
use url::Url;

use super::draft::{DraftAction, DraftConnector};
use super::words::{self, Names};
use super::{DiscoverOptions, paging};

pub struct SourceAddress {
    /// Without credentials and query.
    pub url: Url,
    /// Without credentials and paging parameters.
    pub params: Vec<(String, String)>,
    /// The paging parameter that the URL had.
    pub page_param: Option<String>,
    pub connector: DraftConnector,
    /// The credentials that the URL held, by their new secret names.
    pub secrets: HashMap<String, String>,
}

impl SourceAddress {
    pub fn parse(text: &str, options: &DiscoverOptions) -> Result<Self> {
        let mut url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
                Fault::usage("this is no HTTP address")
                    .remedy("Give it in full, such as https://erp.example.com/api/orders.")
            })?;
        let owner = url.domain().and_then(|domain| domain.rsplit('.').nth(1)).unwrap_or_default();
        let key = words::key(&words::split(owner), "source");
        let mut connector = DraftConnector::new(&key, Setting::Literal(url.origin().ascii_serialization()), options)?;

        let (mut secrets, mut names) = (HashMap::new(), Names::default());
        let mut secret = |name: &str, value: &str| {
            let name = names.claim(&words::variable(&format!("{key} {name}")));
            secrets.insert(name.clone(), value.to_owned());
            name
        };
        if url.authority().contains('@') && matches!(connector.auth, Auth::None) {
            // Many services take an API key as the user name, so the user name is a secret too.
            let mut part = |name, encoded: &str| match encoded {
                "" => Setting::Literal(String::new()),
                _ => Setting::Secret(secret(name, &percent_decode_str(encoded).decode_utf8_lossy())),
            };
            let username = part("user", url.username());
            connector.auth = Auth::Basic { username, password: part("password", url.password().unwrap_or_default()) };
        }
        let (mut params, mut page_param) = (Vec::new(), None);
        for (name, value) in url.query_pairs().into_owned() {
            if paging::picks_a_page(&name, &value) {
                page_param.get_or_insert(name);
            } else if !value.is_empty() && (is_credential(&name) || looks_like_a_token(&value)) {
                connector.secret_params.push((name.clone(), secret(&name, &value)));
            } else {
                params.push((name, value));
            }
        }
        let _ = (url.set_username(""), url.set_password(None));
        url.set_query(None);
        url.set_fragment(None);
        Ok(Self { url, params, page_param, connector, secrets })
    }

    /// Splits the URL into a base URL and an action for its last segment.
    pub fn split(&self) -> (String, DraftAction) {
        let (url, path) = (self.url.as_str(), self.url.path());
        let at = url.len() - path.len() + path.trim_end_matches('/').rfind('/').unwrap_or(0);
        let path = url[at..].strip_prefix('/').unwrap_or_default().to_owned();
        (url[..at].to_owned(), DraftAction { path, params: self.params.clone(), ..DraftAction::default() })
    }

    /// A name for the rows, taken from the path.
    pub fn name(&self) -> Option<String> {
        let stems = self.url.path().rsplit('/').map(|segment| segment.split('.').next().unwrap_or_default());
        let mut names = stems.map(|stem| percent_decode_str(stem).decode_utf8_lossy().into_owned());
        names.find(|name| {
            name.starts_with(char::is_alphabetic) && !words::is_among(name, "api data list all export search v1 v2 v3")
        })
    }
}

fn is_credential(name: &str) -> bool {
    let name_words = words::split(name);
    names_a_credential(name)
        || words::ends_in(&name_words, "signature credential credentials jwt appid pass passwd session sessionid")
        || (words::ends_in(&name_words, "key") && !words::has_any(&name_words, "sort order group project partition"))
}

fn looks_like_a_token(value: &str) -> bool {
    value.len() >= 24
        && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.=+/".contains(&byte))
        && value.bytes().filter(u8::is_ascii_digit).count() >= 2
        && value.bytes().any(|byte| byte.is_ascii_alphabetic())
}
