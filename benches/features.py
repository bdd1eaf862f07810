#!/usr/bin/env python3
"""Times every feature at a size and at ten times that, and marks those that grow too fast or need too much."""

import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from cases import CASES, Case
from harness import conduct, inlet_program, options
from json_server import serving
from workbench import Project, Step

MAX_GROWTH, MAX_COST, MAX_MEGABYTES = 12, 2, 160
MAX_GROWTH_WITHOUT_WORK = 2

# Below this, the start of the process is most of the time.
LEAST_SECONDS = 0.15


def play(case: Case, size: int, program: list[str | Path]) -> list[Step]:
    with TemporaryDirectory(prefix="inlet-bench-") as name:
        project = Project(program, Path(name))
        with serving(project.answer) as project.url:
            case(project, size)
        return project.steps


def line(small: Step, large: Step, tuned: Step) -> tuple[str, bool]:
    """Also gives whether it is within the limits. A row that is larger than the tuned path's counts as several."""
    measured, rows = large.measured, max(large.work.rows, large.work.size * tuned.work.rows / tuned.work.size)
    cost = rows and (measured.processor_seconds / rows) / (tuned.measured.processor_seconds / tuned.work.rows)
    growth, counts = measured.seconds / small.measured.seconds, measured.seconds > LEAST_SECONDS
    figures = [
        (f"{growth:.1f}", counts and growth > (MAX_GROWTH if rows else MAX_GROWTH_WITHOUT_WORK)),
        (f"{cost:.2f}" if rows else "", counts and cost > MAX_COST),
        (f"{measured.megabytes:.0f} MB", measured.megabytes > MAX_MEGABYTES),
    ]
    cells = [f"**{text}**" if is_over else text for text, is_over in figures]
    name = f"{large.name} ({large.remark})" if large.remark else large.name
    shown = f"| {name} | {f'{large.work.rows:,}' if rows else ''} | {measured.seconds:.2f} s | {' | '.join(cells)} |"
    return shown, not any(is_over for _, is_over in figures)


def main() -> None:
    parser = options(__doc__, rows=200_000)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"default: all of {', '.join(CASES)}")
    parser.add_argument("--under", default="", metavar="COMMAND", help="start Inlet through this, such as a profiler")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(unknown)}")
    program = inlet_program(arguments)
    tuned = min(
        (play(CASES["flat"], arguments.rows, [program])[0] for _ in range(3)),
        key=lambda it: it.measured.processor_seconds,
    )
    print(
        f"The tuned path takes {tuned.measured.processor_seconds / tuned.work.rows * 1e6:.1f} µs of processor time a row.\n"
    )
    print("| Path | Rows | Time | Growth | Cost | Memory |\n|---|--:|--:|--:|--:|--:|")
    missed = 0
    for name in arguments.cases or CASES:
        sizes = (arguments.rows // 10, arguments.rows)
        for small, large in zip(
            *(play(CASES[name], size, [*shlex.split(arguments.under), program]) for size in sizes), strict=True
        ):
            shown, is_within = line(small, large, tuned)
            missed += not is_within
            print(shown, flush=True)
    sys.exit(f"\n{missed} paths are past a limit." if missed else 0)


if __name__ == "__main__":
    conduct(main)
