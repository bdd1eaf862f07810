"""Rows, records and files that are much larger than usual."""

import json

from workbench import Project, Work

from .rows import case, contacts

MATCH = [{"field": "number", "expr": "id"}]


def texts(project: Project, names: list[str], **more: object) -> None:
    entity = {"key": "note", "fields": {"number": "integer"} | dict.fromkeys(names, "text")}
    rules = [{"target": name} for name in names]
    project.package([entity], [{"key": "notes", "entity": "note", "match": MATCH, "fields": rules, **more}])


def prose(number: int, size: int) -> str:
    return "".join(f"{(number + at) * 2654435761 % 2**32:08x} w" for at in range(100)) * (size // 1000)


@case
def large_records(project: Project, count: int) -> None:
    count //= 40
    # The guard would hold the deletes of more than half of the records.
    small = [{"id": -n, "body": "a"} for n in range(1, count + 2)]
    work = project.serve("notes", small + [{"id": n, "body": prose(n, 50_000)} for n in range(count)])
    texts(project, ["body"], missing="delete", deleteGuard={"percent": 100, "records": count})
    project.run("Records of 50 kB", work, created=work.rows)
    project.serve("notes", small)
    project.run("Deleting them", work, deleted=count)
    project.run("Undo of that", work, "undo", "last", created=count)


@case
def huge_records(project: Project, count: int) -> None:
    work = project.serve("notes", ({"id": n, "body": prose(n, 1_000_000)} for n in range(count // 1000)))
    texts(project, ["body"])
    project.run("Records of 1 MB", work, created=work.rows)
    project.time("`records` on them", work, "records", "note", "--json")
    with project.api() as api:
        api.time("a page of them", Work(), "/entities/note/records")


@case
def wide_records(project: Project, count: int) -> None:
    count, names = count // 20, [f"f{number}" for number in range(500)]
    for name, mark, counted in [("Records of 500 fields", "a", "created"), ("All their fields change", "b", "updated")]:
        work = project.serve("notes", ({"id": n} | dict.fromkeys(names, f"{mark}{n}") for n in range(count)))
        texts(project, names)
        # Each value counts as it does in the tuned path's 12.
        work = Work(count * 500 // 12, work.size)
        project.run(name, work, **{counted: count})
    project.run("Undo of that", work, "undo", "last", updated=count)


@case
def huge_row(project: Project, count: int) -> None:
    work = project.serve("notes", [{"id": 1, "body": "a", "unmapped": list(contacts(count // 2))}])
    texts(project, ["body"])
    project.run("One row with a list that isn't mapped", work, created=1)


@case
def discovery(project: Project, count: int) -> None:
    size = (project.folder / "contacts.json").write_text(json.dumps({"data": list(contacts(count * 5 // 2))}))
    project.time("`discover` on one JSON file", Work(count * 5 // 2, size), "discover", "contacts.json")
