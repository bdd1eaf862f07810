"""What all benchmarks share: their options, the building of Inlet, and the measuring of one process."""

import argparse
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from contenders import BenchmarkError, Command, build


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    processor_seconds: float


class Round(NamedTuple):
    first: Measurement
    unchanged: Measurement


def measure(command: Command, folder: Path, statuses: tuple[int, ...] = (0,)) -> tuple[Measurement, str]:
    # A child's peak memory starts at its parent's, so the parent has to be something smaller than Python.
    gnu_time = shutil.which("gtime") or shutil.which("time")
    if gnu_time is None:
        raise BenchmarkError("GNU time measures memory and is not installed. Its package is `time` or `gnu-time`.")
    environment = {"PATH": os.defpath, "HOME": str(folder), "RUNTIME__DLTHUB_TELEMETRY": "false"}
    timed = [gnu_time, "--quiet", "--format=%M %U %S", "--output=usage", *command]
    # What the last contender left unwritten is not this one's cost.
    os.sync()
    start = time.perf_counter()
    result = subprocess.run(timed, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    seconds = time.perf_counter() - start
    if result.returncode not in statuses:
        raise BenchmarkError(f"{command[0]} ended with status {result.returncode}:\n{result.stdout}{result.stderr}")
    kibibytes, user, system = map(float, (folder / "usage").read_text().split())
    return Measurement(seconds, kibibytes * 1024 / 1e6, user + system), result.stdout


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def options(description: str | None, **numbers: int) -> argparse.ArgumentParser:
    """`--inlet`, and an option for each of `numbers` with its default."""
    parser = argparse.ArgumentParser(description=description)
    for name, default in numbers.items():
        parser.add_argument(f"--{name}", type=positive, default=default, help="default: %(default)s")
    parser.add_argument("--inlet", type=lambda path: Path(path).resolve(), metavar="PATH", help="measure this binary")
    return parser


def inlet_program(arguments: argparse.Namespace) -> Path:
    given: Path | None = arguments.inlet
    return given or build("inlet")


def conduct(benchmark: Callable[[], None]) -> None:
    try:
        benchmark()
    except (BenchmarkError, sqlite3.Error) as error:
        sys.exit(f"The benchmark failed: {error}")
