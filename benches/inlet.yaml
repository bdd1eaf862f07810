key: bench

entities:
  - key: item
    fields:
      number: integer
      account: integer
      quantity: integer
      sku: text
      name: text
      email: text
      status: text
      city: text
      country: text
      currency: text
      note: text
      price: decimal
      active: boolean
      created: datetime
      updated: datetime

connectors:
  - key: source
    baseUrl: { env: SOURCE_URL }
    pagination: { type: cursor, param: cursor, cursorPath: next }
    actions:
      - { key: items, path: /items, records: data }
    imports:
      mappings:
        - key: items
          stream: items
          entity: item
          match: [{ field: number, expr: number }]
          fields:
            - { target: account, expr: account }
            - { target: quantity, expr: quantity }
            - { target: sku, expr: sku }
            - { target: name, expr: name }
            - { target: email, expr: email }
            - { target: status, expr: status }
            - { target: city, expr: city }
            - { target: country, expr: country }
            - { target: currency, expr: currency }
            - { target: note, expr: note }
            - { target: price, expr: price }
            - { target: active, expr: active }
            - { target: created, expr: created }
            - { target: updated, expr: updated }
