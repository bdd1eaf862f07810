key: chinook-json-server
target: { type: sqlite, path: json-server.db }

connectors:
  - key: chinook
    catalog: true # the mappings are in connectors/chinook.yaml
    baseUrl: http://127.0.0.1:3000
    pagination: { type: page, param: _page, sizeParam: _limit, size: 100, totalHeader: X-Total-Count }
    actions:
      - { key: genres, path: /Genre }
      - { key: mediaTypes, path: /MediaType }
      - { key: artists, path: /Artist }
      - { key: albums, path: /Album }
      - { key: tracks, path: /Track }
      - { key: employees, path: /Employee }
      - { key: customers, path: /Customer }
      - { key: invoices, path: /Invoice }
      - { key: invoiceLines, path: /InvoiceLine }
      - { key: playlists, path: /Playlist }
      - { key: playlistTracks, path: /PlaylistTrack }
    streams:
      - { key: genres, action: genres, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }
      - { key: mediaTypes, action: mediaTypes, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }
      - { key: artists, action: artists, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }
      - { key: albums, action: albums, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }
      - { key: tracks, action: tracks, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }
      - { key: employees, action: employees, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }
      - { key: customers, action: customers, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }
      - { key: invoices, action: invoices, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }
      - { key: invoiceLines, action: invoiceLines, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }
      - { key: playlists, action: playlists, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }
      - { key: playlistTracks, action: playlistTracks, incremental: { field: UpdatedAt, arg: UpdatedAt_gte } }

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
