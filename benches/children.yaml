key: children

entities:
  - key: invoice
    fields: { number: integer, customer: text, total: decimal, lines: array }

connectors:
  - key: source
    baseUrl: { env: SOURCE_URL }
    pagination: { type: cursor, param: cursor, cursorPath: next }
    actions:
      - { key: invoices, path: /, params: { cursor: invoices-0 }, records: data }
      - { key: lines, path: /, params: { cursor: lines-0 }, records: data }
    imports:
      mappings:
        - key: invoices
          entity: invoice
          match: [{ field: number, expr: id }]
          fields: [{ target: customer }, { target: total }]
        - key: lines
          composite: { type: child, parent: invoices, link: invoice }
          match: [{ field: line, expr: id }]
          fields: [{ target: sku }, { target: price, type: decimal }, { target: quantity, type: integer }]
