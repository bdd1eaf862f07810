# Partitions, and cursors in time.
version: 7.0.0
type: DeclarativeSource
check: { type: CheckStream, stream_names: [boards] }
spec:
  type: Spec
  connection_specification:
    type: object
    properties:
      start_date: { type: string, format: date-time, examples: ["2020-01-01T00:00:00Z"] }
      states: { type: array, items: { type: string, enum: [open, done] } }
definitions:
  requester: { type: HttpRequester, url_base: "https://tasks.example", path: "{{ parameters.path }}" }
  retriever:
    type: SimpleRetriever
    requester: "#/definitions/requester"
    record_selector: { type: RecordSelector, extractor: { type: DpathExtractor, field_path: [items] } }
    paginator:
      type: DefaultPaginator
      pagination_strategy: { type: OffsetIncrement, page_size: 50 }
      page_token_option: { type: RequestOption, inject_into: request_parameter, field_name: skip }
  cursor:
    type: DatetimeBasedCursor
    cursor_field: changed
    datetime_format: "%Y-%m-%dT%H:%M:%SZ"
    start_datetime: { type: MinMaxDatetime, datetime: "{{ config.start_date }}", datetime_format: "%Y-%m-%dT%H:%M:%SZ" }
  from: { type: RequestOption, inject_into: request_parameter, field_name: from }
  states: { type: ListPartitionRouter, cursor_field: state, values: "{{ config.states }}" }
  boards:
    type: DeclarativeStream
    name: boards
    retriever: { $ref: "#/definitions/retriever", requester: { $ref: "#/definitions/requester", path: /boards } }
  of_boards:
    type: SubstreamPartitionRouter
    parent_stream_configs:
      - { type: ParentStreamConfig, stream: "#/definitions/boards", parent_key: owner/id, partition_field: board, extra_fields: [[title]] }
  cards:
    type: DeclarativeStream
    name: cards
    retriever:
      $ref: "#/definitions/retriever"
      requester: { $ref: "#/definitions/requester", path: "/boards/{{ stream_partition.board }}/cards" }
      partition_router: "#/definitions/of_boards"
    transformations:
      - type: AddFields
        fields: [{ type: AddedFieldDefinition, path: [board], value: "{{ stream_slice.extra_fields.title }}" }]
streams:
  - "#/definitions/boards"
  - "#/definitions/cards"
  - type: DeclarativeStream
    name: comments
    retriever:
      $ref: "#/definitions/retriever"
      requester: { $ref: "#/definitions/requester", path: "/comments/{{ stream_partition.parent_slice.board }}/all" }
      partition_router:
        type: SubstreamPartitionRouter
        parent_stream_configs:
          - type: ParentStreamConfig
            stream: "#/definitions/cards"
            parent_key: code
            partition_field: card
            request_option: { type: RequestOption, inject_into: request_parameter, field_name: card }
  - type: DeclarativeStream
    name: lanes
    retriever:
      $ref: "#/definitions/retriever"
      requester: { $ref: "#/definitions/requester", path: "/lanes/{{ stream_partition.state }}/{{ stream_partition.board }}/all" }
      partition_router: ["#/definitions/states", "#/definitions/of_boards"]
  - type: DeclarativeStream
    name: changes
    retriever: { $ref: "#/definitions/retriever", requester: { $ref: "#/definitions/requester", path: /changes } }
    incremental_sync: { $ref: "#/definitions/cursor", start_time_option: "#/definitions/from", lookback_window: PT2H }
  - type: DeclarativeStream
    name: days
    retriever:
      $ref: "#/definitions/retriever"
      requester: { $ref: "#/definitions/requester", path: /days, request_parameters: { last: "{{ stream_interval.end_time }}" } }
    incremental_sync:
      $ref: "#/definitions/cursor"
      datetime_format: "%ms"
      cursor_datetime_formats: ["%s"]
      step: P2D
      cursor_granularity: PT0.001S
      start_time_option: "#/definitions/from"
      end_datetime:
        type: MinMaxDatetime
        datetime: "{{ (now_utc() - duration('PT1H')).strftime('%Y-%m-%d %H') }}"
        datetime_format: "%Y-%m-%d %H"
        max_datetime: "{{ day_delta(1, '%Y-%m-%d %H') }}"
  - type: DeclarativeStream
    name: feed
    retriever: { $ref: "#/definitions/retriever", requester: { $ref: "#/definitions/requester", path: /feed } }
    incremental_sync: { $ref: "#/definitions/cursor", is_data_feed: true, is_client_side_incremental: false }
  - type: DeclarativeStream
    name: unfiltered
    retriever: { $ref: "#/definitions/retriever", requester: { $ref: "#/definitions/requester", path: /unfiltered } }
    incremental_sync: { $ref: "#/definitions/cursor", is_client_side_incremental: true }
