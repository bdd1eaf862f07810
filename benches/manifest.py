#!/usr/bin/env python3
"""Imports the same rows through an Airbyte manifest, and compares that with the CDK merely reading them."""

import re
import shutil
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from contenders import BENCHES, BenchmarkError, Inlet, install
from harness import Measurement, conduct, inlet_program, measure, options
from workload import Workload, render, serve

CONNECTOR = "    api: airbyte\n    manifest: manifest.yaml\n    config: { url: { env: SOURCE_URL } }\n"
ADDED_FIELD = """\
    transformations:
      - { type: AddFields, fields: [{ path: [place], value: "{{ record.city }}, {{ record.country | lower }}" }] }
"""


def play(inlet: Inlet, cdk: Path, workload: Workload, url: str, addition: str) -> tuple[Measurement, Measurement]:
    with TemporaryDirectory(prefix="inlet-bench-") as name:
        folder = Path(name)
        command, package = inlet.set_up(folder, url), folder / "inlet.yaml"
        package.write_text(re.sub(r"(?s)    baseUrl:.*?(?=    imports:)", CONNECTOR, package.read_text()))
        (folder / "manifest.yaml").write_text((BENCHES / "manifest.yaml").read_text() + addition)
        shutil.copy(BENCHES / "read_with_cdk.py", folder)
        ours, _ = measure(command, folder)
        theirs, count = measure([cdk, "read_with_cdk.py", url], folder)
        if inlet.totals(folder) != workload.totals or int(count.split()[-1]) != workload.totals.rows:
            raise BenchmarkError(f"Inlet delivered {inlet.totals(folder)}, and the CDK read {count}")
        return ours, theirs


def main() -> None:
    arguments = options(__doc__, rows=200_000, rounds=3).parse_args()
    inlet, cdk = Inlet(inlet_program(arguments)), install("airbyte-cdk") / "bin/python"
    print(
        "| Manifest | Inlet's import | Peak memory | The CDK's read | Peak memory | Ratio |\n|---|--:|--:|--:|--:|--:|"
    )
    with (
        TemporaryDirectory(prefix="inlet-bench-") as pages,
        serve(workload := render(arguments.rows, Path(pages))) as source,
    ):
        for name, addition in [("Plain", ""), ("With a template for each row", ADDED_FIELD)]:
            sides = list(
                zip(*(play(inlet, cdk, workload, source.url, addition) for _ in range(arguments.rounds)), strict=True)
            )
            times = [median(each.seconds for each in side) for side in sides]
            cells = [
                f"{time:.2f} s | {max(each.megabytes for each in side):.0f} MB"
                for time, side in zip(times, sides, strict=True)
            ]
            print(f"| {name} | {' | '.join(cells)} | {times[1] / times[0]:.1f} |")


if __name__ == "__main__":
    conduct(main)
