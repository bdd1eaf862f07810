//! Gives discovery's requests the `params` and `headers` of the connector that is explored, as a run's have them.

use inlet_http::{Request, Session};
use inlet_plan::{Action, Connector, Setting, Template, names_in};
use inlet_value::{Result, names_a_credential};

/// A shorter value under a credential's name is a word that answers may well hold.
const SHORTEST_CREDENTIAL: usize = 8;

pub fn add_to_action(connector: &Connector, action: &mut Action) {
    for (defaults, own) in [(&connector.params, &mut action.params), (&connector.headers, &mut action.headers)] {
        let lacking = sendable(defaults).filter(|(name, _)| own.iter().all(|(own, _)| own != name));
        own.extend(lacking.cloned().collect::<Vec<_>>());
    }
}

pub async fn add_to_request(connector: &Connector, session: &Session, request: &mut Request) -> Result<()> {
    for (name, template) in sendable(&connector.params) {
        if !request.has_param(name) {
            texts(name, template, session).await?.iter().for_each(|text| request.add_param(name, text));
        }
    }
    // A connector's `Accept` is meant for its rows, and would keep a service from giving its metadata.
    let wants_xml = request.headers.get("accept").is_some_and(|accepted| accepted == "application/xml");
    for (name, template) in sendable(&connector.headers) {
        if !(wants_xml && name.eq_ignore_ascii_case("accept")) {
            request.set_header(name, &texts(name, template, session).await?.join(", "))?;
        }
    }
    Ok(())
}

/// Leaves out those that need a value which only a stream has, such as its watermark.
fn sendable(pairs: &[(String, Template)]) -> impl Iterator<Item = &(String, Template)> {
    let is_known = |setting: &Setting| match setting {
        Setting::Mixed(text) => names_in(text).all(|name| Setting::named(name).is_some()),
        _ => true,
    };
    pairs.iter().filter(move |(_, template)| settings(template).iter().all(is_known))
}

fn settings(template: &Template) -> Vec<Setting> {
    match template {
        Template::Value(value) => vec![Setting::Mixed(value.to_text().into_owned())],
        Template::Setting(setting) => vec![setting.clone()],
        Template::List(items) => items.iter().flat_map(settings).collect(),
        Template::Object(_) => Vec::new(),
    }
}

async fn texts(name: &str, template: &Template, session: &Session) -> Result<Vec<String>> {
    let mut texts = Vec::new();
    for setting in settings(template) {
        let text = session.setting(&setting).await?;
        // The console must not see a credential that is typed into the file, should the source echo it.
        let last_word = text.split_whitespace().last().unwrap_or_default();
        if names_a_credential(name) && last_word.len() >= SHORTEST_CREDENTIAL {
            session.redactor().learn(&format!("`{name}`"), last_word);
        }
        texts.push(text);
    }
    Ok(texts)
}
