#!/usr/bin/env python3
"""Loads the same rows from an API, a CSV file, PostgreSQL and a workbook, with Inlet and with dlt."""

import os
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from contenders import BENCHES, BenchmarkError, Contender, Dlt, Inlet, install, output_of
from harness import Measurement, conduct, inlet_program, measure, options
from postgres import COPY_TABLE, database, fill
from workload import PAGE_ROWS, Totals, render, serve, write_csv

API = """    baseUrl: { env: SOURCE_URL }
    pagination: { type: cursor, param: cursor, cursorPath: next }
    actions:
      - { key: items, path: /items, records: data }
"""


class Case(NamedTuple):
    source: str
    loader: str
    contender: Contender
    address: str
    totals: Totals


def connector(address: str) -> str:
    """What takes the place of API in the package."""
    if address.startswith("http:"):
        return API
    if address.startswith("postgres:"):
        return f"    api: sql\n    baseUrl: '{address}'\n    actions: [{{ key: items, table: item }}]\n"
    file = Path(address)
    return f"    api: files\n    baseUrl: '{file.parent}'\n    actions: [{{ key: items, path: {file.name} }}]\n"


def load(case: Case) -> Measurement:
    with TemporaryDirectory(prefix="inlet-bench-") as name:
        folder = Path(name)
        command, package = case.contender.set_up(folder, case.address), folder / "inlet.yaml"
        if package.exists():
            package.write_text(package.read_text().replace(API, connector(case.address)))
        measurement, _ = measure(command, folder)
        if case.contender.totals(folder) != case.totals:
            raise BenchmarkError(f"{case.loader} from {case.source}: the table's totals differ from the source's")
    print(f"{case.loader} from {case.source}: {measurement.seconds:.2f} s", file=sys.stderr)
    return measurement


def report(cases: list[Case], rounds: list[list[Measurement]]) -> None:
    print("| Source | Program | Rows | First load | Per row | Ratio to Inlet from JSON | Peak memory |")
    print("|---|---|--:|--:|--:|--:|--:|")
    plain = median(measurements[0].seconds for measurements in rounds) / cases[0].totals.rows
    for case, measurements in zip(cases, zip(*rounds, strict=True), strict=True):
        seconds, megabytes = median(it.seconds for it in measurements), max(it.megabytes for it in measurements)
        per_row = seconds / case.totals.rows
        print(
            f"| {case.source} | {case.loader} | {case.totals.rows:,} | {seconds:.1f} s | {per_row * 1e6:.1f} µs "
            f"| {per_row / plain:.2f} | {megabytes:.0f} MB |"
        )


def main() -> None:
    parser = options(__doc__, rows=1_000_000, rounds=3)
    parser.add_argument("--alone", action="store_true", help="leave dlt out")
    arguments = parser.parse_args()
    inlet, python = Inlet(inlet_program(arguments)), install("dlt") / "bin/python"
    peers = {} if arguments.alone else {"dlt": Dlt(python), "dlt with Arrow": Dlt(python, "load-arrow")}
    with TemporaryDirectory(prefix="inlet-bench-") as name, database() as legacy:
        folder = Path(name)
        file, workbook, sheet_rows = folder / "rows.csv", folder / "rows.xlsx", max(arguments.rows // 2, PAGE_ROWS)
        sheet_totals, workload = render(sheet_rows, folder).totals, render(arguments.rows, folder)
        legacy.ask(COPY_TABLE)
        fill(legacy, file, write_csv(workload, file))
        legacy.ask("VACUUM ANALYZE item")
        output_of(
            [install("xlsxwriter") / "bin/python", BENCHES / "write_workbook.py", file, str(sheet_rows), workbook],
            folder,
        )
        # Inlet waits for a file that has only just been written.
        os.utime(workbook, (0, 0))
        with serve(workload) as api:
            cases = [Case("JSON", "Inlet", inlet, api.url, workload.totals)]
            for source, address in ("CSV", str(file)), ("PostgreSQL", legacy.url):
                loaders: dict[str, Contender] = {"Inlet": inlet, **peers}
                cases += [Case(source, loader, it, address, workload.totals) for loader, it in loaders.items()]
            cases.append(Case("xlsx", "Inlet", inlet, str(workbook), sheet_totals))
            report(cases, [[load(case) for case in cases] for _ in range(arguments.rounds)])


if __name__ == "__main__":
    conduct(main)
