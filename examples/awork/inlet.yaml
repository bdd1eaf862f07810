key: agency

entities:
  - key: company
    fields:
      aworkId: { type: text, required: true }
      name: text
      accountManager: text # No mapping writes it, so it is the application's.
  - key: project
    fields:
      aworkId: { type: text, required: true }
      name: text
      company: { type: ref, entity: company }
      status: text
      members: array
  - key: week
    fields:
      projectId: text
      monday: date
      project: { type: ref, entity: project }
      hours: decimal
      billableHours: decimal
      entries: integer

connectors:
  - key: awork
    catalog: true
    imports:
      importers:
        - { key: projects, name: Companies and projects, everyMinutes: 60 }
        - { key: times, name: Tracked time, everyMinutes: 15 }
      mappings:
        - key: companies
          importer: projects
          entity: company
          match: [{ field: aworkId, expr: id }]
          missing: delete
          fields:
            - { target: name }
        - key: projects
          importer: projects
          entity: project
          match: [{ field: aworkId, expr: id }]
          missing: delete
          fields:
            - { target: name }
            - { target: company, expr: companyId, ref: companies }
            - { target: status, expr: projectStatus.name }
        - key: members
          importer: projects
          composite: { type: child, parent: projects, link: project.id, as: members }
          match: [{ field: userId }]
          fields:
            - { target: name, expr: "join([firstName, lastName], ' ')" }
            - { target: role, expr: projectRoleName }
        - key: weeks
          importer: times
          stream: timeEntries
          entity: week
          where: projectId != null
          derive:
            - { as: monday, expr: weekStart(startDateLocal) }
          group:
            by: [projectId, monday]
            columns:
              - { as: seconds, sum: duration }
              - { as: billableSeconds, sum: "isBillable ? duration : 0" }
              - { as: entries, count: id }
          match: [{ field: projectId }, { field: monday }]
          missing: delete
          policy: source
          fields:
            - { target: project, expr: projectId, ref: projects }
            - { target: hours, expr: "round(seconds / 3600, 2)" }
            - { target: billableHours, expr: "round(billableSeconds / 3600, 2)" }
            - { target: entries }
