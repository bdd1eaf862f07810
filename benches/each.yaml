key: each

entities:
  - key: line
    fields: { number: integer }

connectors:
  - key: source
    baseUrl: { env: SOURCE_URL }
    # The benchmark puts each case's setting here.
    actions:
      - { key: orders, path: /orders }
      - { key: lines, path: "/orders/{order}/lines" }
    streams:
      - { key: lines, each: { stream: orders, args: { order: id } } }
    imports:
      mappings:
        - { key: lines, entity: line, match: [{ field: number, expr: id }] }
