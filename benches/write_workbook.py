"""Runs in an environment of its own: `CSV ROWS XLSX` saves a file's first rows as a workbook, with typed cells."""

import csv
import sys
from datetime import datetime
from itertools import islice

import xlsxwriter

NUMBERS = {"number", "account", "quantity", "price"}
INSTANTS = {"created", "updated"}


def typed(name: str, text: str) -> object:
    return float(text) if name in NUMBERS else datetime.fromisoformat(text) if name in INSTANTS else text


def main(source: str, rows: str, target: str) -> None:
    options = {"default_date_format": "yyyy-mm-dd hh:mm:ss", "remove_timezone": True}
    with open(source, encoding="utf-8", newline="") as file, xlsxwriter.Workbook(target, options) as workbook:
        sheet, lines = workbook.add_worksheet(), csv.reader(file)
        names = next(lines)
        sheet.write_row(0, 0, names)
        for line, cells in enumerate(islice(lines, int(rows)), 1):
            sheet.write_row(line, 0, list(map(typed, names, cells)))


if __name__ == "__main__":
    main(*sys.argv[1:])
