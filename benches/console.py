#!/usr/bin/env python3
"""Times the requests behind the console's pages, beside a million records, 100,000 open items and 1,000 connections."""

import json
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from connections import PACKAGE, call, contacts, seconds_of_get, served
from contenders import BenchmarkError, Inlet
from harness import conduct, inlet_program, measure, options
from json_server import serving
from workload import render, serve


def report(program: Path, folder: Path, package: str, paths: list[str]) -> None:
    with served(program, folder) as (_, api):
        for path in paths:
            seconds = median(seconds_of_get(api, f"/{package}{path}") for _ in range(3))
            print(f"| `{path}` | {seconds * 1000:.0f} ms |", flush=True)


def with_records(program: Path, folder: Path, rows: int) -> None:
    """A tenth of the records is edited here, and then changes at the source."""
    inlet = Inlet(program)
    with TemporaryDirectory(prefix="inlet-bench-") as pages, serve(render(rows, Path(pages))) as source:
        command = inlet.set_up(folder, source.url)
        measure(command, folder)
        with closing(sqlite3.connect(folder / "inlet.db")) as database, database:
            database.execute("UPDATE item SET city = 'Here' WHERE number % 10 = 0")
        package = folder / "inlet.yaml"
        package.write_text(package.read_text().replace("expr: city", "expr: upper(city)"))
        partial = subprocess.run(command, cwd=folder, capture_output=True, check=False)
        if json.loads(partial.stdout)["counts"]["conflicts"] != rows // 10:
            raise BenchmarkError("the edited records should be in conflict")
        measure([str(program), "sync", "off"], folder)
    records = "/entities/item/records"
    searches = [f"{records}?search=.{rows}@example", f"{records}?search=nobody", f"{records}?where=number={rows}"]
    lists = ["/status", "/runs", "/item-groups", "/items", records, "/entities/item/edits"]
    report(program, folder, "bench", lists + searches)


def with_connections(program: Path, folder: Path, accounts: int) -> None:
    with serving(contacts) as url:
        (folder / "inlet.yaml").write_text(PACKAGE.replace("URL", url))
        with served(program, folder) as (_, api):
            for key in range(accounts):
                call(api, "PUT", f"/saas/connections/crm/account-{key}", {"inputs": {"token": f"token-{key:08}"}})
        measure([str(program), "run"], folder)
    lists = ["/status", "/runs", "/item-groups", "/connections"]
    report(program, folder, "saas", [*lists, f"/connections?search=account-{accounts - 1}", "/connections?health=red"])


def main() -> None:
    parser = options(__doc__, rows=1_000_000, accounts=1000)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave both projects there, to look at")
    arguments = parser.parse_args()
    program = inlet_program(arguments)
    with TemporaryDirectory(prefix="inlet-bench-") as name:
        for fill, size in [(with_records, arguments.rows), (with_connections, arguments.accounts)]:
            folder = (arguments.keep or Path(name)) / fill.__name__
            folder.mkdir(parents=True)
            print(f"\n| {size:,} {fill.__name__.removeprefix('with_')} | Median of 3 |\n|---|--:|")
            fill(program, folder, size)


if __name__ == "__main__":
    conduct(main)
