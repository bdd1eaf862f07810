"""An application's own table, and its own API."""

from typing import Any
from urllib.parse import parse_qs, urlsplit

from json_server import serving
from workbench import Project, Work

from .rows import ENTITY, FIELDS, case, contacts, mapping

COLUMNS = ", ".join(f"{name} {'text' if kind == 'decimal' else kind}" for name, kind in FIELDS.items())
TABLE = f"CREATE TABLE contact (id INTEGER PRIMARY KEY AUTOINCREMENT, {COLUMNS}, remark text);"
TABLE += "CREATE INDEX by_code ON contact (code); CREATE INDEX by_email ON contact (email)"


def in_table(project: Project, count: int, known_by: str | None, **more: object) -> Work:
    project.sql(TABLE)
    if known_by:
        project.sql(f"INSERT INTO contact ({known_by}) VALUES (?)", ([row[known_by]] for row in contacts(count)))
    work = project.serve("contacts", contacts(count))
    project.package([ENTITY | {"table": "contact"}], [mapping("contacts", **more)])
    return work


@case
def own_table(project: Project, count: int) -> None:
    work = in_table(project, count * 5 // 2, None)
    project.run("An application's table with integer ids", work, created=work.rows)
    project.run("The same, unchanged", work, unchanged=work.rows)


@case
def adopting(project: Project, count: int) -> None:
    work = in_table(project, count // 2, "code")
    project.run("Adopting its records", work, updated=work.rows)


@case
def candidates(project: Project, count: int) -> None:
    work = in_table(project, count // 2, "email", candidates=[{"field": "email"}])
    project.run("Finding them by `candidates`", work, updated=work.rows)


@case
def http_target(project: Project, count: int) -> None:
    count //= 40
    records = [row | {"id": n, "seen": None} for n, row in enumerate(contacts(count))]
    by_code, requests = {record["code"]: record for record in records}, []

    def answer(target: str) -> Any:
        requests.append(target)
        url = urlsplit(target)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        if url.path != "/contact":
            return records[int(url.path.rsplit("/")[-1])]
        if "code" in query:
            return {"data": [by_code[query["code"]]] if query["code"] in by_code else []}
        start = int(query.get("start", 0))
        return {
            "data": records[start : start + 100],
            "next": f"/contact?start={start + 100}" if start + 100 < count else None,
        }

    work = project.serve("contacts", records)
    with serving(answer) as url:
        project.package(
            [ENTITY], [mapping()], target={"type": "http", "baseUrl": url, "records": "data", "next": "next"}
        )
        project.run(None, work, unchanged=count)
        requests.clear()
        project.run("An HTTP target, unchanged", work, unchanged=count)
        project.remark(f"{len(requests):,} requests")
