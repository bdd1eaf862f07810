key: convergence

entities:
  - key: customer
    fields: { number: text, name: text, parent: { type: ref, entity: customer } }
  - key: order
    fields: &document { number: integer, customer: { type: ref, entity: customer }, lines: array, carrier: text }
  - key: quote
    fields: *document
  - key: revenue
    fields: { seller: integer, total: decimal, lines: array }

connectors:
  - key: erp
    baseUrl: SOURCE
    pagination: { type: cursor, param: from, cursorPath: next }
    actions:
      - { key: customers, path: /customers, records: rows }
      - { key: orders, path: /orders, records: rows }
      - { key: lines, path: /lines, records: rows }
      - { key: serials, path: /serials, records: rows }
      - { key: scrapped, path: /scrapped, records: rows }
      - { key: shipments, path: /shipments, records: rows }
    streams:
      - { key: customers, incremental: &stamped { field: at, arg: since } }
      - { key: orders, incremental: *stamped }
      - { key: lines, incremental: *stamped }
      - { key: serials, incremental: *stamped }
      - { key: scrapped, incremental: *stamped }
      - { key: shipments, incremental: *stamped }
      # A group reads its stream in full, so it has one of its own.
      - { key: sales, action: lines, incremental: *stamped }
    imports:
      mappings:
        - key: orders
          entity: quote
          route: { expr: isFirm, map: [{ from: true, to: order }] }
          match: [{ field: number, expr: id }]
          deletes: { marker: gone }
          fields: [{ target: customer, ref: customers, refElse: unknown }]
        - key: lines
          composite: { type: child, parent: orders, link: order }
          match: [{ field: line, expr: id }]
          where: order != null && number(price) >= 0.5
          deletes: { marker: gone }
          fields:
            - { target: price, type: decimal }
            - { target: seller, ref: customers, refElse: unknown }
        - key: serials
          composite: { type: child, parent: lines, link: line }
          match: [{ field: serial, expr: id }]
          deletes: { tombstone: { stream: scrapped, key: id } }
        - key: shipments
          composite: { type: merge, base: orders, link: id }
          deletes: { marker: gone }
          fields: [{ target: carrier }]
        - key: customers
          entity: customer
          match: [{ field: number, expr: id }]
          seed: [{ key: unknown }]
          fields: [{ target: name }, { target: parent, ref: customers, refElse: unknown }]
        - key: sales
          entity: revenue
          match: [{ field: seller }]
          where: "!gone"
          group: { by: [seller], columns: [{ as: total, sum: price }, { as: lines, all: id }] }
          fields: [{ target: total }, { target: lines }]
