#!/usr/bin/env python3
"""Loads the benchmark's rows into PostgreSQL with Inlet, and compares that with a plain COPY plus the download."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple
from urllib.parse import urlsplit

from contenders import REPOSITORY, BenchmarkError, Inlet, install, output_of
from harness import conduct, inlet_program, measure, options
from workload import TOTALS_QUERY, Totals, Workload, render, serve, write_csv

COPY_TABLE = """
    CREATE TABLE item (
        number bigint PRIMARY KEY, account bigint, quantity bigint, sku text, name text, email text, status text,
        city text, country text, currency text, note text, price numeric, active boolean, created timestamptz,
        updated timestamptz
    )
"""

# An update gives a row another place and another transaction id.
ROW_VERSIONS = "SELECT md5(string_agg(ctid::text || xmin::text, '' ORDER BY ctid)) FROM item"


class Database(NamedTuple):
    psql: Path
    url: str

    def ask(self, statement: str) -> str:
        command = [self.psql, "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", self.url, "--command", statement]
        return output_of([str(part) for part in command], REPOSITORY).strip()

    def empty(self) -> None:
        self.ask("SET client_min_messages = warning; DROP TABLE IF EXISTS item")
        self.ask("SET client_min_messages = warning; DROP SCHEMA IF EXISTS inlet CASCADE")
        self.ask("CHECKPOINT")

    def check(self, workload: Workload, loader: str) -> None:
        if (totals := Totals(*map(int, self.ask(TOTALS_QUERY).split("|")))) != workload.totals:
            raise BenchmarkError(f"{loader} delivered {totals}, not {workload.totals}")


class Round(NamedTuple):
    download: float
    copy: float
    first: float
    unchanged: float
    first_with_state: float
    unchanged_with_state: float


@contextmanager
def database() -> Iterator[Database]:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        ports = [str(free.getsockname()[1]) for free in (first, second)]
    command = [str(REPOSITORY / "tests/tools/postgres-server"), *ports]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        if server.stdout is None or not server.stdout.readline():
            raise BenchmarkError("PostgreSQL did not start")
        yield Database(install("postgres") / "bin/psql", f"postgres://postgres@127.0.0.1:{ports[0]}/postgres")


def fill(target: Database, rows: Path, columns: list[str]) -> None:
    target.ask(f"\\copy item ({', '.join(columns)}) FROM '{rows}' CSV HEADER")


def download(workload: Workload, url: str) -> float:
    start = time.perf_counter()
    with closing(HTTPConnection(urlsplit(url).netloc)) as connection:
        for cursor in workload.pages:
            connection.request("GET", f"/items?cursor={cursor}")
            connection.getresponse().read()
    return time.perf_counter() - start


def copy(target: Database, workload: Workload, rows: Path, columns: list[str]) -> float:
    target.empty()
    target.ask(COPY_TABLE)
    os.sync()
    start = time.perf_counter()
    fill(target, rows, columns)
    seconds = time.perf_counter() - start
    target.check(workload, "COPY")
    return seconds


def load_and_sync(inlet: Inlet, target: Database, workload: Workload, url: str, *keys: str) -> list[float]:
    """`keys` say what is kept in the database."""
    target.empty()
    times, versions = [], set()
    with TemporaryDirectory(prefix="inlet-bench-") as name:
        command = inlet.set_up(Path(name), url)
        with (Path(name) / "inlet.yaml").open("a") as package:
            package.writelines(f"{key}: {{ type: postgres, url: '{target.url}' }}\n" for key in keys)
        for is_first in (True, False):
            measurement, output = measure(command, Path(name))
            if complaint := inlet.complaint(output, workload.totals.rows, is_first=is_first):
                raise BenchmarkError(complaint)
            target.check(workload, "Inlet")
            times.append(measurement.seconds)
            versions.add(target.ask(ROW_VERSIONS))
    if len(versions) > 1:
        raise BenchmarkError("the unchanged sync updated rows")
    return times


def main() -> None:
    arguments = options(__doc__, rows=200_000, rounds=3).parse_args()
    inlet = Inlet(inlet_program(arguments))
    rounds = []
    with TemporaryDirectory(prefix="inlet-bench-") as folder, database() as target:
        workload, rows = render(arguments.rows, Path(folder)), Path(folder) / "rows.csv"
        columns = write_csv(workload, rows)
        with serve(workload) as source:
            for number in range(1, arguments.rounds + 1):
                floor = download(workload, source.url), copy(target, workload, rows, columns)
                with_folder = load_and_sync(inlet, target, workload, source.url, "target")
                with_state = load_and_sync(inlet, target, workload, source.url, "target", "state")
                rounds.append(Round(*floor, *with_folder, *with_state))
                print(f"round {number}: {', '.join(f'{each:.2f} s' for each in rounds[-1])}", file=sys.stderr)
        version = target.ask("SHOW server_version")

    result = Round(*map(median, zip(*rounds, strict=True)))
    print(f"{arguments.rows:,} rows, medians of {arguments.rounds}, {os.cpu_count()} cores, PostgreSQL {version}\n")
    print("| Download |   COPY | Inlet's first load | Over both | Unchanged sync |")
    print("|---------:|-------:|-------------------:|----------:|---------------:|")
    print(
        f"| {result.download:6.2f} s | {result.copy:4.2f} s | {result.first:16.2f} s "
        f"| {result.first / (result.download + result.copy):9.2f} | {result.unchanged:12.2f} s |"
    )
    print("\nWith the state in that database too:")
    for name, seconds, before in (
        ("first load", result.first_with_state, result.first),
        ("unchanged sync", result.unchanged_with_state, result.unchanged),
    ):
        print(f"{name:<15} {seconds:5.2f} s, {seconds / before:.2f} times as long")


if __name__ == "__main__":
    conduct(main)
