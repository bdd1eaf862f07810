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
      email: text                 # the shop has these two, and they wait to be mapped
      country: text
  - key: product
    fields:
      sku: text
      name: text
      price: decimal
      inStock: boolean
  - key: order
    fields:
      number: integer
      customer: { type: ref, entity: customer }
      placed: date
      total: decimal
      lines: array

connectors:
  - key: shop
    baseUrl: { env: DEMO_SHOP_URL }
    pagination: { type: cursor, param: cursor, cursorPath: next }
    actions:
      - { key: customers, path: /customers, records: data }
      - { key: products, path: /products, records: data }
      - { key: orders, path: /orders, records: data }
      - { key: lines, path: /lines, records: data }
    streams:
      - key: orders               # after the first run, only what has changed is asked for
        action: orders
        incremental: { field: updatedAt, arg: since }
    imports:
      importers:
        - { key: master, name: Master data, everyMinutes: 60 }
        - { key: sales, name: Sales, everyMinutes: 15 }
      mappings:
        - key: customers
          importer: master
          entity: customer
          match: [{ field: number, expr: id }]
          fields:                 # protected by default: an edit made here survives
            - { target: name, expr: trim(company) }
            - { target: city, expr: address.city }
            - { target: tier, expr: level, map: [{ from: A, to: gold }], default: standard, policy: create }
        - key: products
          importer: master
          entity: product
          match: [{ field: sku, expr: sku }]
          missing: delete         # but not on doubt: too many at once are held
          fields:
            - { target: name, expr: title }
            - { target: price, expr: price, policy: source }   # the shop always wins
            - { target: inStock, expr: stock > 0 }
        - key: orders
          importer: sales
          entity: order
          match: [{ field: number, expr: id }]
          fields:
            - { target: customer, expr: customerId, ref: customers }
            - { target: placed, expr: placedOn }
            - { target: total, expr: total }
        - key: lines              # embedded in their order
          importer: sales
          composite: { type: child, parent: orders, link: orderId, as: lines }
          match: [{ field: line, expr: id }]
          fields:
            - { target: product, expr: sku, ref: products }
            - { target: quantity, type: integer }
            - { target: price, expr: unitPrice, type: decimal }
