-- An application's own schema for the music store. `source_id` holds the number that a row has in Chinook.
CREATE TABLE genre (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, source_id int UNIQUE, name varchar(120));
CREATE TABLE media_type (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, source_id int UNIQUE, name varchar(120));
CREATE TABLE artist (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, source_id int UNIQUE, name varchar(120));
CREATE TABLE playlist (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, source_id int UNIQUE, name varchar(120));

CREATE TABLE album (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  source_id int UNIQUE,
  title varchar(160) NOT NULL,
  artist_id int NOT NULL REFERENCES artist
);

CREATE TABLE track (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  source_id int UNIQUE,
  name varchar(200) NOT NULL,
  album_id int REFERENCES album ON DELETE SET NULL,
  media_type_id int NOT NULL REFERENCES media_type,
  genre_id int REFERENCES genre,
  composer varchar(220),
  milliseconds int NOT NULL CHECK (milliseconds > 0),
  unit_price numeric(10, 2) NOT NULL
);

CREATE TABLE playlist_track (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  playlist_id int NOT NULL REFERENCES playlist ON DELETE CASCADE,
  track_id int NOT NULL REFERENCES track,
  UNIQUE (track_id, playlist_id)
);

CREATE TABLE employee (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  source_id int UNIQUE,
  first_name text NOT NULL,
  last_name text NOT NULL,
  reports_to int REFERENCES employee,
  hired_on date
);

CREATE TABLE customer (
  id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
  source_id int UNIQUE,
  first_name text NOT NULL,
  last_name text NOT NULL,
  email text NOT NULL UNIQUE,
  country text,
  support_rep_id int REFERENCES employee,
  note text,
  created_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE invoice (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  source_id int UNIQUE,
  customer_id uuid NOT NULL REFERENCES customer,
  issued_at timestamptz NOT NULL,
  billing_country text,
  total numeric(10, 2) NOT NULL
);

CREATE TABLE invoice_line (
  id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  source_id int UNIQUE,
  invoice_id int NOT NULL REFERENCES invoice ON DELETE CASCADE,
  track_id int NOT NULL REFERENCES track,
  unit_price numeric(10, 2) NOT NULL,
  quantity int NOT NULL
);
CREATE INDEX ON invoice_line (track_id);
