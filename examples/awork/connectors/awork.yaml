baseUrl: https://api.awork.com/api/v1
auth: { type: bearer, token: { secret: AWORK_TOKEN } }
pagination: { type: page, param: page, sizeParam: pageSize, size: 500, totalHeader: aw-totalitems }

actions:
  - { key: companies, path: /companies }
  - { key: projects, path: /projects }
  - { key: timeEntries, path: /timeentries }

x-changes: &changes
  field: updatedOn
  arg: filterby
  template: "updatedOn ge datetime'{since}'"

streams:
  - { key: companies, incremental: *changes }
  - { key: projects, incremental: *changes }
  - { key: timeEntries, incremental: *changes }
  - key: members
    unnest: { stream: projects, path: members, as: project }
