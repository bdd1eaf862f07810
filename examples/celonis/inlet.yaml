key: purchasing

entities:
  - key: vendor
    fields:
      number: { type: text, required: true }
      name: text
      openAmount: decimal
      note: text # No mapping writes it, so it is the application's.

connectors:
  - key: celonis
    catalog: true
    actions:
      - key: vendors
        path: /intelligence/api/knowledge-models/purchasing-km/records/VENDOR/data
        params: { fields: "id,name,open_amount,active", sort: id }
        records: content.data
    streams:
      - { key: vendors, filter: active eq true, filterArg: filterExpr }
    sync: { everyMinutes: 60 }
    imports:
      mappings:
        - key: vendors
          entity: vendor
          match: [{ field: number, expr: id }]
          missing: delete
          fields:
            - { target: name }
            - { target: openAmount, expr: open_amount, policy: source }
