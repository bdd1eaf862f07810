#!/usr/bin/env python3
"""Turns ChinookData.json into chinook.db for Datasette and chinook.json for json-server."""

import argparse
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

Row = dict[str, str | int | float | None]
Tables = dict[str, list[Row]]

FIRST_STAMP = datetime(2020, 1, 1, tzinfo=UTC)
COLUMN_TYPES = {int: "INTEGER", float: "REAL", str: "TEXT"}


def add_change_stamps(tables: Tables) -> None:
    """Chinook doesn't say when a row last changed, and a delta run needs to ask by that."""
    for rows in tables.values():
        for position, row in enumerate(rows):
            row["UpdatedAt"] = (FIRST_STAMP + timedelta(hours=position)).strftime("%Y-%m-%dT%H:%M:%SZ")


def column_type(rows: list[Row], column: str) -> str:
    return next((COLUMN_TYPES[type(row[column])] for row in rows if row[column] is not None), "TEXT")


def write_sqlite(tables: Tables, path: Path) -> None:
    path.unlink(missing_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        for table, rows in tables.items():
            columns = list(rows[0])
            definitions = ", ".join(f'"{column}" {column_type(rows, column)}' for column in columns)
            key = "PlaylistId, TrackId" if table == "PlaylistTrack" else f'"{table}Id"'
            database.execute(f'CREATE TABLE "{table}" ({definitions}, PRIMARY KEY ({key}))')
            database.executemany(
                f'INSERT INTO "{table}" VALUES ({", ".join("?" * len(columns))})',
                ([row[column] for column in columns] for row in rows),
            )


def write_json(tables: Tables, path: Path) -> None:
    """json-server finds a row by its `id`."""
    with_ids = {
        table: [{"id": row.get(f"{table}Id", position), **row} for position, row in enumerate(rows, start=1)]
        for table, rows in tables.items()
    }
    path.write_text(json.dumps(with_ids, ensure_ascii=False), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the path of ChinookData.json")
    parser.add_argument("folder", type=Path, help="where the two files go")
    arguments = parser.parse_args()
    try:
        tables: Tables = json.loads(arguments.source.read_bytes())
    except (OSError, ValueError) as error:
        parser.error(f"{arguments.source} can't be read as JSON: {error}")

    add_change_stamps(tables)
    arguments.folder.mkdir(parents=True, exist_ok=True)
    write_sqlite(tables, arguments.folder / "chinook.db")
    write_json(tables, arguments.folder / "chinook.json")


if __name__ == "__main__":
    main()
