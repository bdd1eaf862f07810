# Each way to log in.
version: 7.0.0
type: DeclarativeSource
check: { type: CheckStream, stream_names: [bearer] }
spec:
  type: Spec
  connection_specification:
    type: object
    required: [api_key]
    properties:
      api_key: { type: string, airbyte_secret: true }
      user: { type: string }
      credentials:
        type: object
        oneOf:
          - properties:
              method: { type: string, const: oauth }
              client_id: { type: string }
              client_secret: { type: string, airbyte_secret: true }
              refresh_token: { type: string, airbyte_secret: true }
          - properties:
              method: { type: string, const: key }
definitions:
  requester: { type: HttpRequester, url_base: "https://crm.example", path: /contacts }
  retriever:
    type: SimpleRetriever
    record_selector: { type: RecordSelector, extractor: { type: DpathExtractor, field_path: [] } }
  bearer: { type: BearerAuthenticator, api_token: "{{ config.api_key }}" }
  oauth:
    type: OAuthAuthenticator
    token_refresh_endpoint: https://login.crm.example/token
    client_id: "{{ config.credentials.client_id }}"
    client_secret: "{{ config.credentials.client_secret }}"
  login:
    type: HttpRequester
    url_base: https://crm.example
    path: /sessions
    http_method: POST
    request_body_json: { user: "{{ config.user }}", password: "{{ config.api_key }}" }
streams:
  - type: DeclarativeStream
    name: bearer
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        authenticator:
          $ref: "#/definitions/bearer"
  - type: DeclarativeStream
    name: header
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        authenticator:
          type: ApiKeyAuthenticator
          api_token: Token {{ config.api_key }}
          inject_into: { type: RequestOption, inject_into: header, field_name: X-Key }
  - type: DeclarativeStream
    name: parameter
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        authenticator:
          type: ApiKeyAuthenticator
          api_token: "{{ config.api_key }}"
          inject_into: { type: RequestOption, inject_into: request_parameter, field_name: key }
  - type: DeclarativeStream
    name: basic
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        authenticator:
          type: BasicHttpAuthenticator
          username: "{{ config.user }}"
          password: "{{ config.api_key }}"
  - type: DeclarativeStream
    name: refreshed
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        authenticator:
          $ref: "#/definitions/oauth"
          refresh_token: "{{ config.credentials.refresh_token }}"
          access_token_name: token
          refresh_request_body: { audience: crm }
  - type: DeclarativeStream
    name: client
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        authenticator:
          $ref: "#/definitions/oauth"
          grant_type: client_credentials
          scopes: [read]
  - type: DeclarativeStream
    name: session
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        authenticator:
          type: SessionTokenAuthenticator
          login_requester: "#/definitions/login"
          session_token_path: [session, id]
          expiration_duration: PT1H
          request_authentication: { type: ApiKey, inject_into: { type: RequestOption, inject_into: header, field_name: X-Session } }
  - type: DeclarativeStream
    name: bearer_session
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        authenticator:
          type: SessionTokenAuthenticator
          login_requester: "#/definitions/login"
          session_token_path: [token]
          request_authentication: { type: Bearer }
  - type: DeclarativeStream
    name: selected
    retriever:
      $ref: "#/definitions/retriever"
      requester:
        $ref: "#/definitions/requester"
        authenticator:
          type: SelectiveAuthenticator
          authenticator_selection_path: [credentials, method]
          authenticators:
            key: "#/definitions/bearer"
            oauth: { $ref: "#/definitions/oauth", refresh_token: "{{ config.credentials.refresh_token }}" }
