# Each way of paging, of building a request, and of meeting an error.
version: 7.0.0
type: DeclarativeSource
check: { type: CheckStream, stream_names: [numbered] }
spec:
  type: Spec
  connection_specification:
    type: object
    properties:
      region: { type: string, enum: [eu, us] }
      page_size: { type: integer, default: 50 }
      tags: { type: array, items: { type: string, enum: [a b, c&d] } }
concurrency_level: { type: ConcurrencyLevel, default_concurrency: 2 }
api_budget:
  type: HTTPAPIBudget
  policies: [{ type: MovingWindowCallRatePolicy, rates: [{ limit: 5000, interval: PT1S }], matchers: [] }]
definitions:
  requester:
    type: HttpRequester
    url_base: https://{{ config.region }}.shop.example/v1/
    path: "{{ parameters.name }}"
    authenticator: { type: NoAuth }
  retriever:
    type: SimpleRetriever
    requester: { $ref: "#/definitions/requester" }
    record_selector: { type: RecordSelector, extractor: { type: DpathExtractor, field_path: [data] } }
  size: { type: RequestOption, inject_into: request_parameter, field_name: limit }
  after: { type: RequestOption, inject_into: request_parameter, field_name: after }
  by_page:
    type: DefaultPaginator
    pagination_strategy: { type: PageIncrement, page_size: 100, start_from_page: 1, inject_on_first_request: true }
    page_size_option: "#/definitions/size"
    page_token_option: { type: RequestOption, inject_into: request_parameter, field_name: page }
  by_cursor:
    type: CursorPagination
    cursor_value: "{{ response.get('meta', {}).get('next') }}"
    stop_condition: "{{ not response.meta.more }}"
streams:
  - type: DeclarativeStream
    $parameters: { name: numbered, primary_key: id }
    retriever: { $ref: "#/definitions/retriever", paginator: "#/definitions/by_page" }
  - type: DeclarativeStream
    $parameters: { name: all//unpaged }
    retriever:
      $ref: "#/definitions/retriever"
      paginator: { type: NoPagination }
      requester:
        $ref: "#/definitions/requester"
        request_parameters: { tag: "{{ config.tags }}", none: "{{ config.get('absent', '') }}", all: "{{ true }}" }
        request_headers: { X-Region: "{{ config.region | upper }}", X-Sum: "{{ config.region | hash('sha256') }}" }
  - type: DeclarativeStream
    $parameters: { name: offsets }
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        http_method: POST
        request_body_json: { filter: { region: "{{ config.region }}", size: "{{ config.page_size }}" } }
      paginator:
        type: DefaultPaginator
        pagination_strategy: { type: OffsetIncrement, page_size: "{{ config.page_size }}" }
        page_token_option: { type: RequestOption, inject_into: body_json, field_path: [paging, offset] }
  - type: DeclarativeStream
    $parameters: { name: cursors }
    retriever:
      $ref: "#/definitions/retriever"
      requester: { $ref: "#/definitions/requester", http_method: POST, request_body_data: { kind: a b } }
      paginator:
        type: DefaultPaginator
        pagination_strategy: "#/definitions/by_cursor"
        page_token_option: { type: RequestOption, inject_into: body_data, field_name: after }
  - type: DeclarativeStream
    $parameters: { name: links }
    retriever:
      $ref: "#/definitions/retriever"
      paginator:
        type: DefaultPaginator
        pagination_strategy:
          type: CursorPagination
          cursor_value: "{{ headers['link']['next']['url'] }}"
          stop_condition: "{{ 'next' not in headers['link'] }}"
        page_token_option: { type: RequestPath }
  - type: DeclarativeStream
    $parameters: { name: keysets }
    retriever:
      $ref: "#/definitions/retriever"
      paginator:
        type: DefaultPaginator
        pagination_strategy:
          { type: CursorPagination, page_size: 100, cursor_value: "{{ last_record.code }}", stop_condition: "{{ last_page_size < 2 }}" }
        page_token_option: { type: RequestOption, inject_into: header, field_name: X-After }
  - type: DeclarativeStream
    $parameters: { name: bodies }
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        http_method: POST
        request_body: { type: RequestBodyJsonObject, value: { after: "{{ next_page_token.next_page_token }}", all: true } }
      paginator: { type: DefaultPaginator, pagination_strategy: "#/definitions/by_cursor" }
  - type: DeclarativeStream
    $parameters: { name: graphs }
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        http_method: POST
        request_body: { type: RequestBodyGraphQL, value: { query: "{ data { id } }" } }
  - type: DeclarativeStream
    $parameters: { name: forms }
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        http_method: POST
        request_body: { type: RequestBodyUrlEncodedForm, value: { region: "{{ config.region }}" } }
  - type: DeclarativeStream
    $parameters: { name: texts }
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        http_method: POST
        request_body: { type: RequestBodyPlainText, value: "select {{ config.region }}" }
  - type: DeclarativeStream
    $parameters: { name: retried }
    retriever:
      $ref: "#/definitions/retriever"
      paginator: "#/definitions/by_page"
      requester:
        $ref: "#/definitions/requester"
        error_handler:
          type: CompositeErrorHandler
          error_handlers:
            - type: DefaultErrorHandler
              max_retries: 2
              response_filters: [{ type: HttpResponseFilter, action: RETRY, http_codes: [409] }]
              backoff_strategies:
                - { type: WaitTimeFromHeader, header: Retry-After }
                - { type: WaitUntilTimeFromHeader, header: X-Reset, min_wait: 1 }
            - type: DefaultErrorHandler
              response_filters: [{ type: HttpResponseFilter, action: FAIL, predicate: "{{ response.get('broken') == 1 }}" }]
              backoff_strategies:
                - { type: ConstantBackoffStrategy, backoff_time_in_seconds: 1 }
                - { type: ExponentialBackoffStrategy, factor: 2 }
  - type: DeclarativeStream
    $parameters: { name: ignored }
    retriever:
      $ref: "#/definitions/retriever"
      paginator: "#/definitions/by_page"
      requester:
        $ref: "#/definitions/requester"
        error_handler:
          type: DefaultErrorHandler
          response_filters: [{ type: HttpResponseFilter, action: IGNORE, http_codes: [403] }]
