"""Runs in dlt's own environment: `load URL` merges the rows into DuckDB, and `query SQL` prints one row of it."""

import json
import sys

DATABASE = "dlt.duckdb"


def load(url: str) -> None:
    import dlt
    from dlt.sources.rest_api import rest_api_source

    paginator = {"type": "cursor", "cursor_path": "next", "cursor_param": "cursor"}
    resource = {
        "name": "item",
        "primary_key": "number",
        "write_disposition": "merge",
        "endpoint": {"path": "items", "data_selector": "data", "paginator": paginator},
    }
    pipeline = dlt.pipeline(
        "bench", pipelines_dir="pipelines", destination=dlt.destinations.duckdb(DATABASE), dataset_name="store"
    )
    pipeline.run(rest_api_source({"client": {"base_url": url}, "resources": [resource]}), loader_file_format="parquet")


def query(sql: str) -> None:
    import duckdb

    with duckdb.connect(DATABASE, read_only=True) as database:
        database.execute("USE store")
        print(json.dumps(database.execute(sql).fetchone()))


if __name__ == "__main__":
    {"load": load, "query": query}[sys.argv[1]](sys.argv[2])
