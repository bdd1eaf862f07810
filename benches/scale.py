#!/usr/bin/env python3
"""Shows how Inlet's time and memory grow with the records: for a first load, and for a delta of ten rows."""

import json
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from contenders import BenchmarkError, Inlet
from harness import Measurement, conduct, inlet_program, measure, options, positive
from workload import Workload, render, serve

DELTA_ROWS = 10
INCREMENTAL = "    streams: [{ key: items, incremental: { field: updated, arg: since } }]\n    imports:\n"


def load_and_sync(inlet: Inlet, rows: int, rounds: int) -> tuple[list[Measurement], list[Measurement]]:
    loads = []
    with TemporaryDirectory(prefix="inlet-bench-") as pages:
        workload = render(rows, Path(pages))
        with serve(workload) as source:
            for number in range(1, rounds + 1):
                with TemporaryDirectory(prefix="inlet-bench-") as name:
                    folder = Path(name)
                    command = inlet.set_up(folder, source.url)
                    package = folder / "inlet.yaml"
                    package.write_text(package.read_text().replace("    imports:\n", INCREMENTAL))
                    loads.append(measure(command, folder)[0])
                    if (totals := inlet.totals(folder)) != workload.totals:
                        raise BenchmarkError(f"Inlet delivered {totals}, not {workload.totals}")
                    if number == rounds:
                        return loads, deltas(inlet, workload, folder, 5 * rounds)
    raise BenchmarkError("there was no round")


def deltas(inlet: Inlet, workload: Workload, folder: Path, rounds: int) -> list[Measurement]:
    """Has the source answer with ten changed rows from now on."""
    first_page = workload.pages[""]
    rows = json.loads(first_page.read_text())["data"][:DELTA_ROWS]
    measurements = []
    for number in range(rounds):
        first_page.write_text(json.dumps({"data": [row | {"note": f"edit {number}"} for row in rows], "next": None}))
        measurement, output = measure([inlet.program, "run", "--json"], folder)
        run = json.loads(output)
        if (run["mode"], run["counts"]["updated"]) != ("delta", DELTA_ROWS):
            raise BenchmarkError(f"a delta should update {DELTA_ROWS} records, but the run was {run}")
        measurements.append(measurement)
    return measurements


def main() -> None:
    parser = options(__doc__, rounds=3)
    parser.add_argument("--rows", type=positive, nargs="+", default=[2_000, 200_000, 2_000_000], metavar="N")
    arguments = parser.parse_args()
    inlet = Inlet(inlet_program(arguments))

    print(f"| Records | First load | Over the row above | Peak memory | Delta of {DELTA_ROWS} | Over the first row |")
    print("|--:|--:|--:|--:|--:|--:|")
    previous_load = first_delta = None
    for rows in arguments.rows:
        loads, syncs = load_and_sync(inlet, rows, arguments.rounds)
        load, delta = median(each.seconds for each in loads), median(each.seconds for each in syncs)
        growth = f"{load / previous_load:.1f}" if previous_load else ""
        previous_load, first_delta = load, first_delta or delta
        peak = max(each.megabytes for each in loads)
        print(
            f"| {rows:,} | {load:.2f} s | {growth} | {peak:.0f} MB | {delta * 1000:.0f} ms | {delta / first_delta:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    conduct(main)
