key: chinook-datasette
target: { type: sqlite, path: datasette.db }

connectors:
  - key: chinook
    catalog: true # the mappings are in connectors/chinook.yaml
    baseUrl: http://127.0.0.1:8001/chinook
    params: { _shape: objects, _size: 100 }
    pagination: { type: cursor, param: _next, cursorPath: next }
    actions:
      - { key: genres, path: /Genre.json, records: rows }
      - { key: mediaTypes, path: /MediaType.json, records: rows }
      - { key: artists, path: /Artist.json, records: rows }
      - { key: albums, path: /Album.json, records: rows }
      - { key: tracks, path: /Track.json, records: rows }
      - { key: employees, path: /Employee.json, records: rows }
      - { key: customers, path: /Customer.json, records: rows }
      - { key: invoices, path: /Invoice.json, records: rows }
      - { key: invoiceLines, path: /InvoiceLine.json, records: rows }
      - { key: playlists, path: /Playlist.json, records: rows }
      - { key: playlistTracks, path: /PlaylistTrack.json, records: rows }
    streams:
      - { key: genres, action: genres, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: mediaTypes, action: mediaTypes, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: artists, action: artists, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: albums, action: albums, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: tracks, action: tracks, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: employees, action: employees, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: customers, action: customers, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: invoices, action: invoices, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: invoiceLines, action: invoiceLines, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: playlists, action: playlists, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }
      - { key: playlistTracks, action: playlistTracks, incremental: { field: UpdatedAt, arg: UpdatedAt__gte } }

entities:
  - key: genre
    fields: { genreId: integer, name: text }
  - key: mediaType
    fields: { mediaTypeId: integer, name: text }
  - key: artist
    fields: { artistId: integer, name: text }
  - key: album
    fields: { albumId: integer, title: text, artistId: integer }
  - key: track
    fields:
      trackId: integer
      name: text
      albumId: integer
      mediaTypeId: integer
      genreId: integer
      composer: text
      milliseconds: integer
      unitPrice: decimal
  - key: employee
    fields: { employeeId: integer, firstName: text, lastName: text, reportsTo: integer, hireDate: date }
  - key: customer
    fields:
      customerId: integer
      firstName: text
      lastName: text
      company: text
      country: text
      postalCode: text
      email: text
      supportRepId: integer
  - key: invoice
    fields:
      invoiceId: integer
      customerId: integer
      invoiceDate: datetime
      billingCity: text
      billingCountry: text
      total: decimal
  - key: invoiceLine
    fields: { invoiceLineId: integer, invoiceId: integer, trackId: integer, unitPrice: decimal, quantity: integer }
  - key: playlist
    fields: { playlistId: integer, name: text }
  - key: playlistTrack
    fields: { playlistId: integer, trackId: integer }
