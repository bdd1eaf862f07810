"""Runs in dlt's own environment: `load ADDRESS` merges the rows into DuckDB, and `query SQL` prints one row of it.

The address is an API's, a database's or a CSV file's. `load-arrow` reads the last two as Arrow tables, not row by row.
"""

import json
import sys
from functools import partial
from pathlib import Path

DATABASE = "dlt.duckdb"


def source(address: str, *, as_arrow: bool) -> object:
    merged = {"primary_key": "number", "write_disposition": "merge"}
    if address.startswith("http:"):
        from dlt.sources.rest_api import rest_api_source

        paginator = {"type": "cursor", "cursor_path": "next", "cursor_param": "cursor"}
        endpoint = {"path": "items", "data_selector": "data", "paginator": paginator}
        resource = {"name": "item", "endpoint": endpoint, **merged}
        return rest_api_source({"client": {"base_url": address}, "resources": [resource]})
    if address.startswith("postgres:"):
        from dlt.sources.sql_database import sql_table

        url = address.replace("postgres:", "postgresql+psycopg2:", 1)
        return sql_table(url, "item", backend="pyarrow" if as_arrow else "sqlalchemy").apply_hints(**merged)
    from dlt.sources.filesystem import filesystem, read_csv, read_csv_duckdb

    files = filesystem(str(Path(address).parent), file_glob=Path(address).name)
    rows = files | (read_csv_duckdb(chunk_size=50_000, use_pyarrow=True) if as_arrow else read_csv())
    return rows.with_name("item").apply_hints(**merged)


def load(address: str, *, as_arrow: bool = False) -> None:
    import dlt

    pipeline = dlt.pipeline(
        "bench", pipelines_dir="pipelines", destination=dlt.destinations.duckdb(DATABASE), dataset_name="store"
    )
    pipeline.run(source(address, as_arrow=as_arrow), loader_file_format="parquet")


def query(sql: str) -> None:
    import duckdb

    with duckdb.connect(DATABASE, read_only=True) as database:
        database.execute("USE store")
        print(json.dumps(database.execute(sql).fetchone()))


if __name__ == "__main__":
    commands = {"load": partial(load), "load-arrow": partial(load, as_arrow=True), "query": partial(query)}
    commands[sys.argv[1]](sys.argv[2])
