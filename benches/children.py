#!/usr/bin/env python3
"""Embeds lines in their invoices, at a tenth of the size and in full, and shows how time and memory grow."""

import json
import random
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from contenders import BENCHES, BenchmarkError
from harness import Measurement, Round, conduct, inlet_program, measure, options
from workload import PAGE_ROWS, Totals, Workload, serve

LINES_PER_INVOICE = 5

WHOLE_INVOICES = f"""
    SELECT count(DISTINCT number) FROM invoice
    WHERE json_array_length(lines) = {LINES_PER_INVOICE} AND round(total * 100) = (
        SELECT sum(round(json_extract(value, '$.price') * 100) * json_extract(value, '$.quantity'))
        FROM json_each(lines)
    )
"""

Row = dict[str, object]


def cents_and_quantity(line: int) -> tuple[int, int]:
    return 1 + line * 7919 % 100_000, 1 + line % 9


def invoices(count: int) -> Iterator[Row]:
    for number in range(count):
        its_lines = range(number * LINES_PER_INVOICE, (number + 1) * LINES_PER_INVOICE)
        total = sum(cents * quantity for cents, quantity in map(cents_and_quantity, its_lines))
        yield {"id": number, "customer": f"Customer {number % 5000}", "total": total / 100}


def lines(count: int) -> Iterator[Row]:
    """Shuffled, so that no page holds an invoice's lines together."""
    numbers = list(range(count * LINES_PER_INVOICE))
    random.Random(1).shuffle(numbers)
    for line in numbers:
        cents, quantity = cents_and_quantity(line)
        invoice = line // LINES_PER_INVOICE
        yield {"id": line, "invoice": invoice, "sku": f"SKU-{cents:08}", "price": cents / 100, "quantity": quantity}


def render(name: str, rows: Iterator[Row], count: int, folder: Path) -> dict[str, Path]:
    pages = {}
    for start in range(0, count, PAGE_ROWS):
        cursor, end = f"{name}-{start}", start + PAGE_ROWS
        page = {"data": list(islice(rows, PAGE_ROWS)), "next": f"{name}-{end}" if end < count else None}
        pages[cursor] = folder / f"{cursor}.json"
        pages[cursor].write_text(json.dumps(page, separators=(",", ":")))
    return pages


def run(program: Path, folder: Path, count: int, outcome: str) -> Measurement:
    measurement, output = measure([program, "run", "--full", "--json"], folder)
    counts = json.loads(output)["counts"]
    with closing(sqlite3.connect(folder / "inlet.db")) as database:
        (whole,) = database.execute(WHOLE_INVOICES).fetchone()
    if (counts[outcome], whole) != (count, count):
        raise BenchmarkError(f"{count} invoices should be {outcome}; {whole} equal their lines; it counted {counts}")
    return measurement


def play_round(program: Path, count: int) -> Round:
    with TemporaryDirectory(prefix="inlet-bench-") as name:
        folder = Path(name)
        pages = render("invoices", invoices(count), count, folder)
        pages |= render("lines", lines(count), count * LINES_PER_INVOICE, folder)
        with serve(Workload(pages, Totals())) as source:
            shutil.copy(BENCHES / "children.yaml", folder / "inlet.yaml")
            (folder / ".env").write_text(f"SOURCE_URL={source.url}\n")
            return Round(run(program, folder, count, "created"), run(program, folder, count, "unchanged"))


def main() -> None:
    arguments = options(__doc__, parents=200_000).parse_args()
    program = inlet_program(arguments)

    print("| Parents | Children | First run | Per 1,000 parents | Unchanged | Peak memory |\n|--:|--:|--:|--:|--:|--:|")
    for count in [max(arguments.parents // 10, 1), arguments.parents]:
        first, unchanged = play_round(program, count)
        times = f"{first.seconds:.1f} s | {first.seconds / count * 1e6:.0f} ms | {unchanged.seconds:.1f} s"
        peak = max(first.megabytes, unchanged.megabytes)
        print(f"| {count:,} | {count * LINES_PER_INVOICE:,} | {times} | {peak:.0f} MB |")


if __name__ == "__main__":
    conduct(main)
