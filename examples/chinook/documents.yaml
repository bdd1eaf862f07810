# All of Chinook as an application would keep it: with references in place of keys, and with whole invoices.
key: chinook-documents
target: { type: sqlite, path: documents.db }

entities:
  - key: genre
    fields: { number: integer, name: text }
  - key: mediaType
    fields: { number: integer, name: text }
  - key: artist
    fields: { number: integer, name: text }
  - key: album
    fields: { number: integer, title: text, artist: { type: ref, entity: artist } }
  - key: track
    fields:
      number: integer
      name: text
      album: { type: ref, entity: album }
      mediaType: { type: ref, entity: mediaType }
      genre: { type: ref, entity: genre }
      price: decimal
  - key: playlist
    fields: { number: integer, name: text }
  - key: playlistTrack
    fields:
      playlist: { type: ref, entity: playlist }
      track: { type: ref, entity: track }
  - key: employee
    fields: { number: integer, name: text, manager: { type: ref, entity: employee } }
  - key: customer
    fields: { number: integer, name: text, country: text, supportRep: { type: ref, entity: employee } }
  - key: domesticInvoice
    fields: &invoice
      number: integer
      customer: { type: ref, entity: customer }
      issued: datetime
      country: text
      total: decimal
      lines: array
  - key: exportInvoice
    fields: *invoice
  - key: weeklyRevenue
    fields: { customer: { type: ref, entity: customer }, week: date, total: decimal, invoices: integer }

connectors:
  - key: chinook
    baseUrl: http://127.0.0.1:8001/chinook
    params: { _shape: objects, _size: 1000 }
    pagination: { type: cursor, param: _next, cursorPath: next }
    actions:
      - { key: genres, path: /Genre.json, records: rows }
      - { key: mediaTypes, path: /MediaType.json, records: rows }
      - { key: artists, path: /Artist.json, records: rows }
      - { key: albums, path: /Album.json, records: rows }
      - { key: tracks, path: /Track.json, records: rows }
      - { key: playlists, path: /Playlist.json, records: rows }
      - { key: playlistTracks, path: /PlaylistTrack.json, records: rows }
      - { key: employees, path: /Employee.json, records: rows }
      - { key: customers, path: /Customer.json, records: rows }
      - { key: invoices, path: /Invoice.json, records: rows }
      - { key: lines, path: /InvoiceLine.json, records: rows }
    streams:                      # the small tables are read in full each time
      - { key: tracks, incremental: &changes { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: playlistTracks, incremental: *changes }
      - { key: lines, incremental: *changes }
      - { key: invoices, primaryKey: InvoiceId }
    imports:
      importers:
        - { key: catalogue, name: Music }
        - { key: sales, name: Staff and sales }
      mappings:
        - key: genres
          importer: catalogue
          entity: genre
          match: [{ field: number, expr: GenreId }]
          fields: [{ target: name, expr: Name }]
        - key: mediaTypes
          importer: catalogue
          entity: mediaType
          match: [{ field: number, expr: MediaTypeId }]
          fields: [{ target: name, expr: Name }]
        - key: artists
          importer: catalogue
          entity: artist
          match: [{ field: number, expr: ArtistId }]
          fields: [{ target: name, expr: Name }]
        - key: albums
          importer: catalogue
          entity: album
          match: [{ field: number, expr: AlbumId }]
          fields:
            - { target: title, expr: Title }
            - { target: artist, expr: ArtistId, ref: artists }
        - key: tracks
          importer: catalogue
          entity: track
          match: [{ field: number, expr: TrackId }]
          fields:
            - { target: name, expr: Name }
            - { target: album, expr: AlbumId, ref: albums }
            - { target: mediaType, expr: MediaTypeId, ref: mediaTypes }
            - { target: genre, expr: GenreId, ref: genres }
            - { target: price, expr: UnitPrice }
        - key: playlists
          importer: catalogue
          entity: playlist
          match: [{ field: number, expr: PlaylistId }]
          fields: [{ target: name, expr: Name }]
        - key: playlistTracks     # a key of two parts, both of them references
          importer: catalogue
          entity: playlistTrack
          match: [{ field: playlist }, { field: track }]
          missing: delete
          fields:
            - { target: playlist, expr: PlaylistId, ref: playlists }
            - { target: track, expr: TrackId, ref: tracks }

        - key: employees
          importer: sales
          entity: employee
          match: [{ field: number, expr: EmployeeId }]
          fields:
            - { target: name, expr: "concat(FirstName, ' ', LastName)" }
            - { target: manager, expr: ReportsTo, ref: employees }
        - key: customers
          importer: sales
          entity: customer
          match: [{ field: number, expr: CustomerId }]
          fields:
            - { target: name, expr: "concat(FirstName, ' ', LastName)" }
            - { target: country, expr: Country }
            - { target: supportRep, expr: SupportRepId, ref: employees }
        - key: invoices
          importer: sales
          entity: exportInvoice
          route: { expr: BillingCountry, map: [{ from: USA, to: domesticInvoice }] }
          match: [{ field: number, expr: InvoiceId }]
          fields:
            - { target: customer, expr: CustomerId, ref: customers }
            - { target: issued, expr: InvoiceDate }
            - { target: country, expr: BillingCountry }
            - { target: total, expr: Total }
        - key: lines
          importer: sales
          composite: { type: child, parent: invoices, link: InvoiceId, as: lines }
          match: [{ field: number, expr: InvoiceLineId }]
          fields:
            - { target: track, expr: TrackId, ref: tracks }   # of the other importer
            - { target: price, expr: UnitPrice, type: decimal }
            - { target: quantity, expr: Quantity, type: integer }
        - key: revenue
          importer: sales
          stream: invoices        # read once, for both mappings
          entity: weeklyRevenue
          derive: [{ as: week, expr: weekStart(InvoiceDate) }]
          group:
            by: [CustomerId, week]
            columns: [{ as: total, sum: Total }, { as: invoices, count: InvoiceId }]
          match: [{ field: customer }, { field: week }]
          missing: delete
          fields:
            - { target: customer, expr: CustomerId, ref: customers }
            - { target: total }
            - { target: invoices }
