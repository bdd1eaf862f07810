# The harness fills in SOURCE_URL.
version: 1
name: bench

pipeline:
  source:
    type: rest
    config:
      base_url: SOURCE_URL
      path: /items
      method: GET
      auth: { type: none }
      query_params: {}
      records_path: "$.data[*]"
      pagination: { type: Cursor, next_token_path: $.next, param_name: cursor }
      max_retries: 3
      retry_backoff: 1
      tolerated_http_errors: []
      replication_method: { type: FullTable }
      primary_keys: [number]
      partitions: []
      schema_sample_size: 100
  sink:
    type: sqlite
    config:
      database_url: faucet.db
      table_name: item
      column_mapping: auto_map
      write_mode: upsert
      key: [number]
