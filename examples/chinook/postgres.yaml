key: chinook-postgres
target: { type: postgres, url: { secret: STORE_URL } }

# The fields are the columns of postgres.sql.
entities:
  - { key: genre, table: genre }
  - { key: media_type, table: media_type }
  - { key: artist, table: artist }
  - { key: playlist, table: playlist }
  - { key: album, table: album }
  - { key: track, table: track }
  - { key: playlist_track, table: playlist_track }
  - { key: employee, table: employee }
  - { key: customer, table: customer }
  - { key: invoice, table: invoice }
  - { key: invoice_line, table: invoice_line }

connectors:
  - key: chinook
    baseUrl: http://127.0.0.1:3000
    actions:
      - { key: genre, path: /Genre }
      - { key: media_type, path: /MediaType }
      - { key: artist, path: /Artist }
      - { key: playlist, path: /Playlist }
      - { key: album, path: /Album }
      - { key: track, path: /Track }
      - { key: playlist_track, path: /PlaylistTrack }
      - { key: employee, path: /Employee }
      - { key: customer, path: /Customer }
      - { key: invoice, path: /Invoice }
      - { key: invoice_line, path: /InvoiceLine }
    imports:
      mappings:
        - key: genre
          match: [{ field: source_id, expr: GenreId }]
          fields:
            - { target: name, expr: Name }
        - key: media_type
          match: [{ field: source_id, expr: MediaTypeId }]
          fields:
            - { target: name, expr: Name }
        - key: artist
          match: [{ field: source_id, expr: ArtistId }]
          fields:
            - { target: name, expr: Name }
        - key: playlist
          match: [{ field: source_id, expr: PlaylistId }]
          fields:
            - { target: name, expr: Name }
        - key: album
          match: [{ field: source_id, expr: AlbumId }]
          fields:
            - { target: title, expr: Title }
            - { target: artist_id, expr: ArtistId, ref: artist }
        - key: track
          match: [{ field: source_id, expr: TrackId }]
          fields:
            - { target: name, expr: Name }
            - { target: album_id, expr: AlbumId, ref: album }
            - { target: media_type_id, expr: MediaTypeId, ref: media_type }
            - { target: genre_id, expr: GenreId, ref: genre }
            - { target: composer, expr: Composer }
            - { target: milliseconds, expr: Milliseconds }
            - { target: unit_price, expr: UnitPrice }
        - key: playlist_track
          match: [{ field: playlist_id }, { field: track_id }]
          fields:
            - { target: playlist_id, expr: PlaylistId, ref: playlist }
            - { target: track_id, expr: TrackId, ref: track }
        - key: employee
          match: [{ field: source_id, expr: EmployeeId }]
          fields:
            - { target: first_name, expr: FirstName }
            - { target: last_name, expr: LastName }
            - { target: reports_to, expr: ReportsTo, ref: employee }
            - { target: hired_on, expr: HireDate }
        - key: customer
          match: [{ field: source_id, expr: CustomerId }]
          candidates: [{ field: email, expr: Email }]
          fields:
            - { target: first_name, expr: FirstName }
            - { target: last_name, expr: LastName }
            - { target: email, expr: Email }
            - { target: country, expr: Country }
            - { target: support_rep_id, expr: SupportRepId, ref: employee }
        - key: invoice
          match: [{ field: source_id, expr: InvoiceId }]
          fields:
            - { target: customer_id, expr: CustomerId, ref: customer }
            - { target: issued_at, expr: InvoiceDate }
            - { target: billing_country, expr: BillingCountry }
            - { target: total, expr: Total }
        - key: invoice_line
          match: [{ field: source_id, expr: InvoiceLineId }]
          fields:
            - { target: invoice_id, expr: InvoiceId, ref: invoice }
            - { target: track_id, expr: TrackId, ref: track }
            - { target: unit_price, expr: UnitPrice }
            - { target: quantity, expr: Quantity }
