# Each format of an answer, and each change to its records.
version: 7.0.0
type: DeclarativeSource
check: { type: CheckStream, stream_names: [nested] }
definitions:
  requester: { type: HttpRequester, url: "https://stock.example/articles" }
streams:
  - type: DeclarativeStream
    name: nested
    retriever:
      type: SimpleRetriever
      requester: "#/definitions/requester"
      decoder: { type: JsonDecoder }
      record_selector:
        type: RecordSelector
        extractor: { type: DpathExtractor, field_path: [result, "*", article] }
  - type: DeclarativeStream
    name: lines
    retriever:
      type: SimpleRetriever
      requester: "#/definitions/requester"
      decoder: { type: JsonlDecoder }
      record_selector:
        type: RecordSelector
        extractor: { type: DpathExtractor, field_path: [] }
  - type: DeclarativeStream
    name: elements
    retriever:
      type: SimpleRetriever
      requester: "#/definitions/requester"
      decoder: { type: XmlDecoder }
      record_selector:
        type: RecordSelector
        extractor: { type: DpathExtractor, field_path: [list, article] }
  - type: DeclarativeStream
    name: table
    retriever:
      type: SimpleRetriever
      requester: "#/definitions/requester"
      decoder: { type: CsvDecoder, delimiter: ";", encoding: iso-8859-1 }
      record_selector:
        type: RecordSelector
        extractor: { type: DpathExtractor, field_path: [] }
  - type: DeclarativeStream
    name: compressed
    retriever:
      type: SimpleRetriever
      requester: "#/definitions/requester"
      decoder: { type: GzipDecoder, decoder: { type: JsonlDecoder } }
      record_selector:
        type: RecordSelector
        extractor: { type: DpathExtractor, field_path: [] }
  - type: DeclarativeStream
    name: filtered
    retriever:
      type: SimpleRetriever
      requester: "#/definitions/requester"
      record_selector:
        type: RecordSelector
        extractor: { type: DpathExtractor, field_path: [data] }
        record_filter: { type: RecordFilter, condition: "{{ record.code.startswith('v') and not record.code.endswith('1') }}" }
  - type: DeclarativeStream
    name: normalized
    retriever:
      type: SimpleRetriever
      requester: "#/definitions/requester"
      record_selector:
        type: RecordSelector
        extractor: { type: DpathExtractor, field_path: [data] }
        schema_normalization: Default
    schema_loader:
      type: InlineSchemaLoader
      schema:
        type: object
        properties: { id: { type: string }, nested: { type: object, properties: { flag: { type: ["null", boolean] } } } }
  - type: DeclarativeStream
    name: reshaped
    retriever:
      type: SimpleRetriever
      requester: "#/definitions/requester"
      record_selector:
        type: RecordSelector
        extractor: { type: DpathExtractor, field_path: [data] }
    transformations:
      - type: AddFields
        fields:
          - { type: AddedFieldDefinition, path: [nothing], value: "{{ stream_slice.absent }}" }
          - { type: AddedFieldDefinition, path: [double], value: "{{ record.amount * 2 }}" }
          - { type: AddedFieldDefinition, path: [code, text], value: "{{ record.id }}", value_type: string }
          - { type: AddedFieldDefinition, path: [day], value: "{{ format_datetime(record.created_at, '%d.%m.%Y') }}" }
      - { type: RemoveFields, field_pointers: [[internal, note], ["**", token]] }
      - { type: DpathFlattenFields, field_path: [nested], delete_origin_value: true }
      - { type: KeysToLower }
      - { type: KeysReplace, old: " ", new: _ }
