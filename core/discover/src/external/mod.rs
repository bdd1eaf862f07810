//! Discovers connectors that were written elsewhere: the streams of a manifest or a program.

mod config;

use std::sync::Arc;

use futures::StreamExt;
use inlet_manifest::{Manifest, Spec};
use inlet_package::manifest_file_of;
use inlet_plan::{Connector, Protocol, Setting};
use inlet_ports::{Collection, Ports, Sampler, look_up};
use inlet_value::{Fault, FieldType, Redactor, Result, Value};

use super::draft::{self, Discovered, DraftAction, DraftBound, DraftCollection, DraftConnector};
use super::openapi::Description;
use super::pasted::with_pasted;
use super::profile::ProfileHints;
use super::sample::{self, RowSample};
use super::yaml::YamlNode;
use super::{DiscoverOptions, Discovery, explorer, pasted, words};
use config::DraftConfig;

/// How many streams of a manifest are tried at once.
const TRIED_AT_ONCE: usize = 4;

const UNTRIED: &str = "No request was tried, so check the fields and the keys with `inlet preview`.";

/// Makes a sampler that has these ports.
pub type SamplerOver<'a> = &'a (dyn Fn(Ports) -> Box<dyn Sampler> + Sync);

/// The keys that a connector has in place of an address and a login.
#[derive(Debug, Clone)]
pub struct DraftExternal {
    pub settings: Vec<(&'static str, YamlNode)>,
    /// The manifest's path and text.
    pub file: Option<(String, String)>,
}

pub struct FoundManifest {
    pub manifest: Arc<Manifest>,
    pub text: String,
    /// The key of its connector.
    pub key: String,
    /// If it lies in the package's folder.
    pub path: Option<String>,
}

impl FoundManifest {
    /// `place` is its path or URL. `None` if the text isn't meant as a manifest.
    pub fn recognize(text: &str, place: &str) -> Result<Option<Self>> {
        let Some(manifest) = inlet_package::read_manifest(text).transpose()? else { return Ok(None) };
        let names =
            place.rsplit('/').take(2).map(|step| words::split(step.split(['.', '?']).next().unwrap_or_default()));
        let mut names = names.map(without_filler).filter(|name| !name.is_empty());
        let key = words::key(&names.next().unwrap_or_default(), "source");
        Ok(Some(Self { manifest, text: text.to_owned(), key, path: None }))
    }

    pub(crate) fn draft(&self, options: &DiscoverOptions) -> Result<(DraftConnector, DraftConfig)> {
        let (given, spec) = (&options.config, &self.manifest.spec);
        let config = DraftConfig::new(&self.key, given, spec).completed(given, spec);
        let path = self.path.clone().unwrap_or_else(|| manifest_file_of(&self.key));
        let settings = vec![("manifest", YamlNode::from(&path))];
        let external = DraftExternal { settings, file: Some((path, self.text.clone())) };
        Ok((draft_connector(&self.key, "airbyte", external, &config, options)?, config))
    }
}

/// A valid connector with the same streams as `connector`, whose place that one takes when they are read.
pub fn stand_in(connector: &Connector) -> Result<DraftConnector> {
    let (key, options) = (connector.key.clone(), &DiscoverOptions::default());
    let (draft, _) = match connector.manifest().cloned() {
        Some(manifest) => FoundManifest { text: manifest.to_json(), manifest, key, path: None }.draft(options)?,
        None => draft_program(&key, (Protocol::Singer, &["any".to_owned()]), &Spec::default(), options)?,
    };
    Ok(draft)
}

fn draft_program(
    key: &str,
    (protocol, command): (Protocol, &[String]),
    spec: &Spec,
    options: &DiscoverOptions,
) -> Result<(DraftConnector, DraftConfig)> {
    let config = DraftConfig::new(key, &options.config, spec);
    let settings = vec![
        ("protocol", if protocol == Protocol::Singer { "singer" } else { "airbyte" }.into()),
        ("command", YamlNode::List(command.iter().map(YamlNode::from).collect()).inline()),
    ];
    Ok((draft_connector(key, "program", DraftExternal { settings, file: None }, &config, options)?, config))
}

fn without_filler(mut name: Vec<String>) -> Vec<String> {
    name.retain(|word| !words::is_among(word, "manifest source airbyte tap connectors py js sh"));
    name
}

fn draft_connector(
    key: &str,
    api: &'static str,
    mut external: DraftExternal,
    config: &DraftConfig,
    options: &DiscoverOptions,
) -> Result<DraftConnector> {
    if options.bearer.is_some() || options.basic.is_some() || !options.headers.is_empty() {
        return Err(Fault::usage("this connector logs in by itself, with what its config holds")
            .remedy("Give that as in --config 'api_key={secret.CRM_KEY}'."));
    }
    external.settings.extend((!config.value.is_empty()).then(|| ("config", YamlNode::of(&config.value))));
    let connector = DraftConnector::new(key, Setting::Literal(String::new()), options)?;
    Ok(DraftConnector { api: Some(api), external: Some(external), ..connector })
}

/// Tries the streams if all that the config needs is set.
pub async fn from_manifest(
    ports: &Ports,
    sampler_over: SamplerOver<'_>,
    found: &FoundManifest,
    options: &DiscoverOptions,
) -> Result<Discovery> {
    let (connector, config) = found.draft(options)?;
    let (mut warnings, ports) = (pasted::advice("config", &config.pasted), with_pasted(ports, config.pasted.clone()));
    let mut unset = Vec::new();
    for (setting, title) in &config.required {
        if let Setting::Secret(name) | Setting::Env(name) = setting
            && look_up(setting, &*ports.secrets, &Redactor::default()).await.is_err()
        {
            unset.push(format!("{name} ({title})"));
        }
    }
    warnings.extend((!unset.is_empty()).then(|| format!("Set {}, in the environment or `.env`.", unset.join(", "))));
    let sampler = (unset.is_empty() && !config.has_refresh_token()).then(|| sampler_over(ports.clone()));
    warnings.extend(sampler.is_none().then(|| UNTRIED.to_owned()));
    let findings = of_manifest(&ports, sampler.as_deref(), &connector, &found.manifest, options).await?;
    let findings = Discovered { warnings: [warnings, findings.warnings].concat(), ..findings };
    let discovery = super::write(None, &connector, findings).await?;
    Ok(Discovery { files: connector.files().into_iter().filter(|_| found.path.is_none()).collect(), ..discovery })
}

/// Takes the fields from the program's catalog, and reads only streams that have none there.
pub async fn from_program(
    ports: &Ports,
    sampler_over: SamplerOver<'_>,
    (protocol, command): (Protocol, &[String]),
    options: &DiscoverOptions,
) -> Result<Discovery> {
    let names = command.iter().map(|word| words::split(word.rsplit('/').next().unwrap_or_default()));
    let name = names.clone().find(|name| words::has_any(name, "tap source")).or(names.clone().next());
    let key = words::key(&without_filler(name.unwrap_or_default()), "source");
    let (bare, _) = draft_program(&key, (protocol, command), &Spec::default(), &DiscoverOptions::default())?;
    let spec = Spec::new(sample::config_schema(ports, &explorer::plan_of(&bare, &action_for("any"), None)?).await?);
    let (connector, config) = draft_program(&key, (protocol, command), &spec, options)?;
    let ports = with_pasted(ports, config.pasted.clone());
    let findings = of_program(&ports, &*sampler_over(ports.clone()), &connector, options).await?;
    let warnings = [pasted::advice("config", &config.pasted), findings.warnings].concat();
    super::write(None, &connector, Discovered { warnings, ..findings }).await
}

fn action_for(stream: &str) -> DraftAction {
    DraftAction { settings: vec![("name", stream.into())], ..DraftAction::default() }
}

pub(crate) async fn of_manifest(
    ports: &Ports,
    sampler: Option<&dyn Sampler>,
    connector: &DraftConnector,
    manifest: &Manifest,
    options: &DiscoverOptions,
) -> Result<Discovered> {
    const DYNAMIC: &str = "The manifest also makes streams from the source's answers. Those need `api: program`.";
    if manifest.stream_names().next().is_none() && manifest.has_dynamic_streams() {
        return Err(Fault::permanent("the manifest has only `dynamic_streams`, which Inlet doesn't have")
            .remedy("Run the whole connector with `api: program`."));
    }
    let outcome = |name: String| async move {
        let drafted = async {
            let stream =
                manifest.stream(&name).map_err(|why| Fault::permanent(format!("the stream `{name}` {why}")))?;
            let key: Vec<_> = stream.primary_key.iter().map(|part| part.join(".")).collect();
            let own = Collection { name: name.clone(), key, schema: stream.schema.clone(), ..Collection::default() };
            let mut collection = drafted(own, stream.bounding_cursor().is_some());
            if let Some(sampler) = sampler {
                collection.sample = sample_of(ports, sampler, connector, &collection.action).await?;
            }
            // Runs would name what the schema has and no row does, as a likely misspelling.
            if let RowSample { rows, is_whole: true, .. } = &collection.sample {
                let is_seen = |path: &[String]| rows.iter().any(|row| inlet_value::path::find(row, path).is_some());
                collection.hints.declared.retain(|path, _| rows.is_empty() || is_seen(path));
            }
            // They would change every record in every run.
            for field in stream.selector.clock_fields() {
                collection.hints.declared.retain(|path, _| !path.starts_with(field));
                collection.sample.rows.iter_mut().for_each(|row| remove(row, field));
            }
            let implied_key = stream.primary_key.iter().map(|part| inlet_expr::path_of(part)).collect::<Vec<_>>();
            collection.hints.implied_key = Some(implied_key).filter(|key| !key.is_empty());
            Ok(collection)
        };
        (name.clone(), drafted.await)
    };
    let names = draft::chosen(manifest.stream_names().map(str::to_owned).collect(), options)?;
    let outcomes = futures::stream::iter(names).map(outcome).buffered(TRIED_AT_ONCE).collect().await;
    let mut findings = with_keys(outcomes, options)?;
    findings.warnings.extend(manifest.has_dynamic_streams().then(|| DYNAMIC.to_owned()));
    Ok(findings)
}

pub(crate) async fn of_program(
    ports: &Ports,
    sampler: &dyn Sampler,
    connector: &DraftConnector,
    options: &DiscoverOptions,
) -> Result<Discovered> {
    let collections = sample::collections(ports, &explorer::plan_of(connector, &action_for("any"), None)?).await?;
    let (chosen, mut outcomes) =
        (draft::chosen(collections.iter().map(|it| it.name.clone()).collect(), options)?, Vec::new());
    for own in collections.iter().filter(|it| chosen.contains(&it.name)) {
        let (name, mut collection) = (own.name.clone(), drafted(own.clone(), true));
        if collections.iter().filter(|other| other.name == name).count() > 1 {
            let twice = Fault::permanent(format!("the program has several streams named `{name}`"));
            outcomes.retain(|(other, _)| *other != name);
            outcomes.push((name, Err(twice.remedy("Narrow its config to one schema."))));
            continue;
        }
        // They describe the program's read, and would change every record in every run.
        collection.hints.declared.retain(|path, _| {
            !["_sdc_", "_ab_cdc_"].iter().any(|it| path[0].starts_with(it)) || own.key.contains(&path[0])
        });
        let sample = match collection.hints.declared.len() > collection.hints.key.len() {
            true => Ok(RowSample::default()),
            false => sample_of(ports, sampler, connector, &collection.action).await,
        };
        outcomes.push((name, sample.map(|sample| DraftCollection { sample, ..collection })));
    }
    with_keys(outcomes, options)
}

async fn sample_of(
    ports: &Ports,
    sampler: &dyn Sampler,
    connector: &DraftConnector,
    action: &DraftAction,
) -> Result<RowSample> {
    let plan = explorer::plan_of(connector, action, None)?;
    RowSample::of_stream(ports, sampler, &plan, &plan.mappings[0]).await
}

fn drafted(Collection { name, key, schema, .. }: Collection, has_deltas: bool) -> DraftCollection {
    let mut declared = Description(schema).root().columns();
    for part in &key {
        let is_own = declared.contains_key(std::slice::from_ref(part));
        let steps = if is_own { vec![part.clone()] } else { part.split('.').map(str::to_owned).collect() };
        let kind = declared.entry(steps).or_default();
        // Text takes any id.
        if kind.as_ref().is_none_or(|kind| matches!(kind, FieldType::Json | FieldType::Array)) {
            *kind = Some(FieldType::Text);
        }
    }
    DraftCollection {
        action: action_for(&name),
        hints: ProfileHints { name, key, declared, ..ProfileHints::default() },
        bound: if has_deltas { DraftBound::Own } else { DraftBound::Pointless },
        ..DraftCollection::default()
    }
}

fn remove(row: &mut Value, path: &[String]) {
    match (row, path) {
        (Value::Object(all), [last]) => all.retain(|name, _| name != last),
        (Value::Object(all), [first, rest @ ..]) => all.get_mut(first).into_iter().for_each(|it| remove(it, rest)),
        _ => {}
    }
}

/// Nothing but the user can say what identifies the rows of a stream that has no key.
fn with_keys(mut outcomes: Vec<(String, Result<DraftCollection>)>, options: &DiscoverOptions) -> Result<Discovered> {
    let lacks_key = |collection: &DraftCollection| {
        collection.sample.profile(&collection.hints).keys.first().is_none_or(|key| !key.is_named_as_own())
    };
    let keyless = outcomes.iter().filter(|(_, it)| it.as_ref().is_ok_and(lacks_key));
    let keyless: Vec<_> = keyless.map(|(name, _)| name.clone()).collect();
    let takes_them =
        !options.records.is_empty() || outcomes.iter().filter(|(_, it)| it.is_ok()).count() == keyless.len();
    outcomes.retain(|(name, _)| takes_them || !keyless.contains(name));
    let mut findings = Discovered::of_service(outcomes, options)?;
    findings.needs_edit = takes_them && !keyless.is_empty();
    findings.warnings.extend(keyless.iter().map(|name| match takes_them {
        true => format!("`{name}` has no key. Put the properties that identify a row into its `match`."),
        false => format!("`{name}` is left out, since it has no key. Pick it with --records, and choose its `match`."),
    }));
    Ok(findings)
}
