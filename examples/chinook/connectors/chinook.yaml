# The mappings that both packages share. Each package adds how its server is read.
imports:
  mappings:
    - key: genres
      stream: genres
      entity: genre
      match: [{ field: genreId, expr: GenreId }]
      fields:
        - { target: name, expr: Name }
    - key: mediaTypes
      stream: mediaTypes
      entity: mediaType
      match: [{ field: mediaTypeId, expr: MediaTypeId }]
      fields:
        - { target: name, expr: Name }
    - key: artists
      stream: artists
      entity: artist
      match: [{ field: artistId, expr: ArtistId }]
      fields:
        - { target: name, expr: Name }
    - key: albums
      stream: albums
      entity: album
      match: [{ field: albumId, expr: AlbumId }]
      fields:
        - { target: title, expr: Title }
        - { target: artistId, expr: ArtistId }
    - key: tracks
      stream: tracks
      entity: track
      match: [{ field: trackId, expr: TrackId }]
      fields:
        - { target: name, expr: Name }
        - { target: albumId, expr: AlbumId }
        - { target: mediaTypeId, expr: MediaTypeId }
        - { target: genreId, expr: GenreId }
        - { target: composer, expr: Composer }
        - { target: milliseconds, expr: Milliseconds }
        - { target: unitPrice, expr: UnitPrice }
    - key: employees
      stream: employees
      entity: employee
      match: [{ field: employeeId, expr: EmployeeId }]
      fields:
        - { target: firstName, expr: FirstName }
        - { target: lastName, expr: LastName }
        - { target: reportsTo, expr: ReportsTo }
        - { target: hireDate, expr: HireDate }
    - key: customers
      stream: customers
      entity: customer
      match: [{ field: customerId, expr: CustomerId }]
      fields:
        - { target: firstName, expr: FirstName }
        - { target: lastName, expr: LastName }
        - { target: company, expr: Company }
        - { target: country, expr: Country }
        - { target: postalCode, expr: PostalCode }
        - { target: email, expr: Email }
        - { target: supportRepId, expr: SupportRepId }
    - key: invoices
      stream: invoices
      entity: invoice
      match: [{ field: invoiceId, expr: InvoiceId }]
      fields:
        - { target: customerId, expr: CustomerId }
        - { target: invoiceDate, expr: InvoiceDate }
        - { target: billingCity, expr: BillingCity }
        - { target: billingCountry, expr: BillingCountry }
        - { target: total, expr: Total }
    - key: invoiceLines
      stream: invoiceLines
      entity: invoiceLine
      match: [{ field: invoiceLineId, expr: InvoiceLineId }]
      fields:
        - { target: invoiceId, expr: InvoiceId }
        - { target: trackId, expr: TrackId }
        - { target: unitPrice, expr: UnitPrice }
        - { target: quantity, expr: Quantity }
    - key: playlists
      stream: playlists
      entity: playlist
      match: [{ field: playlistId, expr: PlaylistId }]
      fields:
        - { target: name, expr: Name }
    - key: playlistTracks
      stream: playlistTracks
      entity: playlistTrack
      match: [{ field: playlistId, expr: PlaylistId }, { field: trackId, expr: TrackId }]
