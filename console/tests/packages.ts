export const PEOPLE = `key: people
entities:
  - key: person
    fields:
      number: text
      name: text
      age: integer
connectors:
  - key: hr
    baseUrl: SOURCE
    actions:
      - key: people
        path: /people
        records: data
        pagination: { type: cursor, param: after, cursorPath: next }
    imports:
      mappings:
        - key: people
          entity: person
          match: [{ field: number, expr: id }]
          missing: delete
          fields:
            - { target: name }
            - { target: age }
`;
