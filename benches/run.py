#!/usr/bin/env python3
"""Imports the same rows with Inlet, the floor and their peers, and compares time and memory."""

import argparse
import os
import platform
import shutil
import sqlite3
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from contenders import BenchmarkError, Command, Contender, Dlt, Faucet, Floor, Inlet, build, install
from workload import Source, Workload, render, serve


class Measurement(NamedTuple):
    seconds: float
    megabytes: float


class Round(NamedTuple):
    first: Measurement
    unchanged: Measurement


def measure(command: Command, folder: Path) -> tuple[Measurement, str]:
    # A child's peak memory starts at its parent's, so the parent has to be something smaller than Python.
    gnu_time = shutil.which("gtime") or shutil.which("time")
    if gnu_time is None:
        raise BenchmarkError("GNU time measures memory and is not installed. Its package is `time` or `gnu-time`.")
    environment = {"PATH": os.defpath, "HOME": str(folder), "RUNTIME__DLTHUB_TELEMETRY": "false"}
    timed = [gnu_time, "--format=%M", "--output=kibibytes", *command]
    # What the last contender left unwritten is not this one's cost.
    os.sync()
    start = time.perf_counter()
    result = subprocess.run(timed, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if result.returncode != 0:
        raise BenchmarkError(f"{command[0]} ended with status {result.returncode}:\n{result.stdout}{result.stderr}")
    return Measurement(seconds, int((folder / "kibibytes").read_text()) * 1024 / 1e6), result.stdout


def play_round(contender: Contender, workload: Workload, source: Source) -> Round:
    measurements = []
    with TemporaryDirectory(prefix="inlet-bench-") as name:
        folder = Path(name)
        command = contender.set_up(folder, source.url)
        for is_first in (True, False):
            source.asked.clear()
            measurement, output = measure(command, folder)
            if len(source.asked) != len(workload.pages):
                raise BenchmarkError(f"{contender.name} read {len(source.asked)} of {len(workload.pages)} pages")
            if (totals := contender.totals(folder)) != workload.totals:
                raise BenchmarkError(f"{contender.name} delivered {totals}, not {workload.totals}")
            if complaint := contender.complaint(output, workload.totals.rows, is_first=is_first):
                raise BenchmarkError(f"{contender.name}: {complaint}")
            measurements.append(measurement)
    return Round(*measurements)


def report(results: dict[str, list[Round]]) -> None:
    def medians(rounds: list[Round]) -> tuple[float, float]:
        return median(each.first.seconds for each in rounds), median(each.unchanged.seconds for each in rounds)

    our_first, our_unchanged = medians(results[Inlet.name])
    print("|        | First load | Over Inlet's | Unchanged sync | Over Inlet's | Peak memory |")
    print("|--------|-----------:|-------------:|---------------:|-------------:|------------:|")
    for name, rounds in results.items():
        first, unchanged = medians(rounds)
        peak = max(measurement.megabytes for each in rounds for measurement in each)
        print(
            f"| {name:6} | {first:8.2f} s | {first / our_first:12.2f} "
            f"| {unchanged:12.2f} s | {unchanged / our_unchanged:12.2f} | {peak:8.0f} MB |"
        )


def choose_contenders(arguments: argparse.Namespace) -> list[Contender]:
    programs = build(["floor"] if arguments.inlet else ["inlet", "floor"], release=not arguments.debug)
    contenders = [Inlet(arguments.inlet or programs["inlet"]), Floor(programs["floor"])]
    if arguments.faucet:
        contenders.append(Faucet(install("faucet") / "bin/faucet"))
    if arguments.dlt:
        contenders.append(Dlt(install("dlt") / "bin/python"))
    return contenders


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=positive, default=200_000, help="default: %(default)s")
    parser.add_argument("--rounds", type=positive, default=3, help="default: %(default)s")
    parser.add_argument("--inlet", type=lambda path: Path(path).resolve(), metavar="PATH", help="measure this binary")
    parser.add_argument("--debug", action="store_true", help="build without optimising, to try the harness")
    parser.add_argument("--faucet", action="store_true", help="add faucet, whose first install is a long build")
    parser.add_argument("--no-dlt", dest="dlt", action="store_false", help="leave dlt out")
    arguments = parser.parse_args()

    contenders = choose_contenders(arguments)
    results: dict[str, list[Round]] = {contender.name: [] for contender in contenders}
    with TemporaryDirectory(prefix="inlet-bench-") as pages:
        workload = render(arguments.rows, Path(pages))
        with serve(workload) as source:
            # Taking turns spreads the machine's drift over all of them.
            for number in range(1, arguments.rounds + 1):
                for contender in contenders:
                    result = play_round(contender, workload, source)
                    results[contender.name].append(result)
                    times = f"{result.first.seconds:.2f} s, then {result.unchanged.seconds:.2f} s"
                    print(f"round {number}, {contender.name}: {times}", file=sys.stderr)
        print(
            f"{arguments.rows:,} rows ({workload.megabytes:.0f} MB), medians of {arguments.rounds}, "
            f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}\n"
        )
    report(results)


if __name__ == "__main__":
    try:
        main()
    except (BenchmarkError, sqlite3.Error) as error:
        sys.exit(f"The benchmark failed: {error}")
