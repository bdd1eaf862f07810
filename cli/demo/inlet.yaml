# A sample shop. `inlet demo` serves the files in shop/ as its API.
key: shop

entities:
  - key: customer
    fields:
      number: { type: text, required: true }
      name: text
      city: text
      tier: { type: enum, values: [standard, gold] }
      note: text                  # no mapping writes it, so it is the application's
  - key: product
    fields:
      sku: text
      name: text
      price: decimal
      inStock: boolean
  - key: order
    fields:
      number: integer
      customer: text
      placed: date
      total: decimal

connectors:
  - key: shop
    baseUrl: { env: DEMO_SHOP_URL }
    pagination: { type: cursor, param: cursor, cursorPath: next }
    actions:
      - { key: customers, path: /customers, records: data }
      - { key: products, path: /products, records: data }
      - { key: orders, path: /orders, records: data }
    streams:
      - key: orders               # after the first run, only what has changed is asked for
        action: orders
        incremental: { field: updatedAt, arg: since }
    sync: { everyMinutes: 15 }
    imports:
      mappings:
        - key: customers
          entity: customer
          match: [{ field: number, expr: id }]
          fields:                 # protected by default: an edit made here survives
            - { target: name, expr: trim(company) }
            - { target: city, expr: address.city }
            - { target: tier, expr: level, map: [{ from: A, to: gold }], default: standard, policy: create }
        - key: products
          entity: product
          match: [{ field: sku, expr: sku }]
          fields:
            - { target: name, expr: title }
            - { target: price, expr: price, policy: source }   # the shop always wins
            - { target: inStock, expr: stock > 0 }
        - key: orders
          entity: order
          match: [{ field: number, expr: id }]
          fields:
            - { target: customer, expr: customerId }
            - { target: placed, expr: placedOn }
            - { target: total, expr: total }
