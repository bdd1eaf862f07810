#!/usr/bin/env python3
"""Reads the lines of many orders from a slow source, one call per order: in turn, at once, and under a rate limit."""

import sqlite3
import time
from bisect import bisect_right
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from contenders import BENCHES, BenchmarkError, output_of
from harness import conduct, inlet_program, options
from json_server import serving

LATENCY_SECONDS = 0.05
LINES_PER_ORDER = 3
LIMIT_PER_SECOND = 250
SETTING_PLACE = "# The benchmark puts each case's setting here."


def busiest_second(arrivals: list[float]) -> int:
    return max(bisect_right(arrivals, start + 1) - index for index, start in enumerate(arrivals))


def measure(program: Path, orders: int, setting: str) -> tuple[float, int]:
    """Gives the run's seconds, and the most requests that arrived within one second."""
    arrivals: list[float] = []

    def answer(path: str) -> object:
        arrivals.append(time.monotonic())
        time.sleep(LATENCY_SECONDS)
        if path == "/orders":
            return [{"id": number} for number in range(orders)]
        first = int(path.split("/")[2]) * LINES_PER_ORDER
        return [{"id": number} for number in range(first, first + LINES_PER_ORDER)]

    with TemporaryDirectory(prefix="inlet-bench-") as name, serving(answer) as url:
        folder = Path(name)
        (folder / "inlet.yaml").write_text((BENCHES / "each.yaml").read_text().replace(SETTING_PLACE, setting))
        (folder / ".env").write_text(f"SOURCE_URL={url}\n")
        start = time.perf_counter()
        output_of([program, "run", "--json"], folder)
        seconds = time.perf_counter() - start
        with closing(sqlite3.connect(folder / "inlet.db")) as database:
            (lines,) = database.execute("SELECT count(DISTINCT number) FROM line").fetchone()
        if lines != orders * LINES_PER_ORDER:
            raise BenchmarkError(f"{lines} of {orders * LINES_PER_ORDER} lines arrived")
        return seconds, busiest_second(sorted(arrivals))


def main() -> None:
    arguments = options(__doc__, parents=2000).parse_args()
    program = inlet_program(arguments)

    limited = f"rateLimit: {{ requests: {LIMIT_PER_SECOND}, perSeconds: 1 }}"
    cases = ["concurrency: 1", "", limited]
    results = {setting: measure(program, arguments.parents, setting) for setting in cases}
    print(f"{arguments.parents:,} parents, {LATENCY_SECONDS * 1000:.0f} ms per call\n")
    print("| Connector | Time | Speed-up | Busiest second |\n|---|--:|--:|--:|")
    for setting, (seconds, busiest) in results.items():
        name = f"`{setting}`" if setting else "default"
        print(f"| {name} | {seconds:.1f} s | {results[cases[0]][0] / seconds:.1f} | {busiest} requests |")
    if results[limited][1] > LIMIT_PER_SECOND:
        raise BenchmarkError("`rateLimit` was exceeded")


if __name__ == "__main__":
    conduct(main)
