"""The same rows from each kind of source."""

import csv
import gzip
import json
import os
from xml.sax.saxutils import escape

from contenders import BENCHES, install, output_of
from workbench import Json, Project, Work

from .rows import ENTITY, FIELDS, case, contacts, mapping


def load(project: Project, name: str, count: int, connector: Json, **more: object) -> None:
    project.forget()
    project.package([ENTITY], [mapping("contacts", **more)], connector)
    project.run(name, Work(count), created=count)


@case
def files(project: Project, count: int) -> None:
    rows, folder = list(contacts(count)), project.folder / "inbox"
    folder.mkdir()
    with (folder / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([FIELDS, *(row.values() for row in rows)])
    (folder / "a.json").write_text(json.dumps(rows))
    (folder / "a.jsonl.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode(), 1))
    elements = ("".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in row.items()) for row in rows)
    (folder / "a.xml").write_text(f"<all>{''.join(f'<row>{row}</row>' for row in elements)}</all>", encoding="utf-8")
    output_of(
        [install("xlsxwriter") / "bin/python", BENCHES / "write_workbook.py", "a.csv", str(count), "a.xlsx"], folder
    )
    for path in sorted(folder.iterdir()):
        # A file that has only just arrived may still be growing.
        os.utime(path, (0, 1e9))
        action = {"key": "contacts", "path": path.name} | ({"records": "all.row"} if path.suffix == ".xml" else {})
        load(project, f"A `{path.name[1:]}` file", count, {"api": "files", "baseUrl": "inbox", "actions": [action]})


@case
def database(project: Project, count: int) -> None:
    project.sql(f"CREATE TABLE contacts ({', '.join(FIELDS)}, PRIMARY KEY (code))", file="old.db")
    values = (list(row.values()) for row in contacts(count))
    project.sql(f"INSERT INTO contacts VALUES ({','.join('?' * len(FIELDS))})", values, "old.db")
    load(
        project,
        "A SQLite table",
        count,
        {"api": "sql", "baseUrl": "sqlite:old.db", "actions": [{"key": "contacts", "table": "contacts"}]},
    )


@case
def external(project: Project, count: int) -> None:
    project.serve("items", contacts(count))
    (project.folder / "manifest.yaml").write_text(
        (BENCHES / "manifest.yaml").read_text().replace("key: number", "key: code")
    )
    connector = {"api": "airbyte", "manifest": "manifest.yaml", "config": {"url": project.url}}
    load(project, "An Airbyte manifest", count, connector, stream="items")

    lines = (json.dumps({"type": "RECORD", "stream": "contacts", "record": row}) + "\n" for row in contacts(count))
    (project.folder / "output").write_text("".join(lines))
    script = """[ "$0" = --discover ] && echo '{"streams": [{"stream": "contacts"}]}' || cat output"""
    load(project, "A Singer tap", count, {"api": "program", "protocol": "singer", "command": ["sh", "-c", script]})
