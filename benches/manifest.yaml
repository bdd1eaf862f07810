# The main benchmark's source, as an Airbyte manifest.
version: 7.0.0
type: DeclarativeSource
check: { type: CheckStream, stream_names: [items] }
spec:
  type: Spec
  connection_specification: { type: object, properties: { url: { type: string } } }
streams:
  - type: DeclarativeStream
    name: items
    primary_key: number
    schema_loader: { type: InlineSchemaLoader, schema: { type: object } }
    retriever:
      type: SimpleRetriever
      requester: { type: HttpRequester, url_base: "{{ config.url }}", path: /items }
      record_selector: { type: RecordSelector, extractor: { type: DpathExtractor, field_path: [data] } }
      paginator:
        type: DefaultPaginator
        pagination_strategy: { type: CursorPagination, cursor_value: "{{ response.next }}" }
        page_token_option: { type: RequestOption, inject_into: request_parameter, field_name: cursor }
