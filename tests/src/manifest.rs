//! Small manifests for scripted sources.

/// Paging by `offset`, two rows at a time.
pub const BY_OFFSET: &str =
    "paginator: { type: DefaultPaginator, pagination_strategy: { type: OffsetIncrement, page_size: 2 },
    page_token_option: { type: RequestOption, inject_into: request_parameter, field_name: offset } }";

/// Rows have the stamp `at`, and the start is sent as `since`.
pub const SINCE: &str = "incremental_sync: { type: DatetimeBasedCursor, cursor_field: at, datetime_format: '%Y-%m-%dT%H:%M:%SZ',
    start_datetime: '{{ config.start }}', start_time_option: { type: RequestOption, inject_into: request_parameter, field_name: since } }";

/// A stream with the key `id` and its rows under `data`. Each other part is entries of a YAML flow mapping.
#[derive(Clone, Copy)]
pub struct ManifestStream<'a> {
    pub name: &'a str,
    pub path: &'a str,
    pub key: &'a str,
    pub own: &'a str,
    pub retriever: &'a str,
    pub requester: &'a str,
    pub selector: &'a str,
}

impl<'a> ManifestStream<'a> {
    pub const fn at(name: &'a str, path: &'a str) -> Self {
        Self { name, path, key: "id", own: "", retriever: "", requester: "", selector: "" }
    }

    pub fn text(self) -> String {
        let Self { name, path, key, own, retriever, requester, selector } = self;
        format!(
            "{{ type: DeclarativeStream, name: '{name}', primary_key: [{key}], retriever: {{ type: SimpleRetriever,
    requester: {{ type: HttpRequester, url_base: 'SOURCE', path: '{path}',
    authenticator: {{ type: BearerAuthenticator, api_token: '{{{{ config.pin }}}}' }}, {requester} }},
    record_selector: {{ type: RecordSelector, extractor: {{ type: DpathExtractor, field_path: [data] }}, {selector} }}, {retriever} }}, {own} }}"
        )
    }
}

/// `SOURCE` stands for the address. Its config needs the secret `pin`, and takes a date as `start`.
pub fn manifest(streams: &[ManifestStream<'_>]) -> String {
    let streams: String = streams.iter().map(|stream| format!("  - {}\n", stream.text())).collect();
    format!(
        "type: DeclarativeSource
spec:
  connection_specification:
    required: [pin]
    properties:
      pin: {{ type: string, title: PIN, airbyte_secret: true }}
      start: {{ type: string, pattern: '^[0-9]{{4}}-', default: '2000-01-01T00:00:00Z' }}
streams:
{streams}"
    )
}
