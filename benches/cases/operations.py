"""What people do with an installation: dry runs, changes, undo, deletes, decisions, and looking."""

import json

from workbench import Project, Work

from .rows import ENTITY, case, contacts, mapping, plain

DELTAS = {"streams": [{"key": "contacts", "incremental": {"field": "seen", "arg": "since"}}]}


@case
def changes(project: Project, count: int) -> None:
    work = plain(project, count, missing="delete", deleteGuard={"percent": 100, "records": count})
    project.run("Dry run of a first load", work, "run", "--dry-run", created=count)
    project.remark(f"leaves {project.state_megabytes():.1f} MB")
    project.run(None, work, created=count)
    project.serve("contacts", contacts(count, revision=1))
    project.run("Dry run of changes", work, "run", "--dry-run", updated=count)
    project.run("Two fields of every row change", work, updated=count)
    project.time("`runs --changes`", work, "runs", "last", "--changes")
    project.run("Undo of that", work, "undo", "last", updated=count)
    rest = project.serve("contacts", contacts(count - count // 3))
    project.run(
        "A third of the rows go, confirmed by a second read",
        Work(work.rows + rest.rows, work.size + rest.size),
        deleted=count // 3,
    )


@case
def looking(project: Project, count: int) -> None:
    work = plain(project, count, DELTAS)
    with project.api() as api:
        api.time("first load", work, "/runs", {})
        api.time("status", Work(), "/status")
        api.time("a page of records", Work(), "/entities/contact/records")
        api.time("a search", work, "/entities/contact/records?search=nobody")
        api.time("preview", Work(), "/mappings/contacts/preview", {})
        api.time("empty delta", Work(), "/runs", {})
    record = json.loads(
        project.time("`records`", Work(), "records", "contact", "--limit", "50", "--json").splitlines()[0]
    )
    project.time("`explain`", Work(), "explain", "contact", record["id"])
    project.time("`edits`", work, "edits", "contact")
    project.time("`state export`", work, "state", "export", "state.gz")
    project.time("`state import`", work, "state", "import", "state.gz", "--replace")
    project.run("`relink`", work, "relink", failed=0)


@case
def items(project: Project, count: int) -> None:
    count //= 2
    work = plain(project, count, DELTAS)
    project.run(None, work, created=count)
    project.sql("UPDATE contact SET score = -1")
    project.serve("contacts", contacts(count, revision=1))
    project.package([ENTITY], [mapping(where="true")], DELTAS)
    project.run("Every row opens a conflict", work, conflicts=count)
    project.run("Empty delta beside them", Work(), read=0, conflicts=count)
    project.time("`status` beside them", Work(), "status")
    with project.api() as api:
        first, second = api.time("a page of items", Work(), "/items")["data"][:2]
        api.time(
            "deciding one",
            Work(),
            "/decisions",
            {"items": [{"id": first["id"], "place": first["place"]}], "take": "source"},
        )
    project.time("Deciding one", Work(), "resolve", second["id"], "--take", "source")
    item = json.loads(project.time("`items`", work, "items", "--json").splitlines()[0])
    project.run("Deciding all", work, "resolve", item["group"], "--take", "source", updated=count - 2)


@case
def history(project: Project, count: int) -> None:
    count //= 16
    work = plain(project, count)
    project.run(None, work, created=count)
    for revision in range(1, 31):
        project.serve("contacts", contacts(count, revision))
        project.run("The 30th run that changes two fields" if revision == 30 else None, work, updated=count)
    size = (project.folder / "inlet.db").stat().st_size / 1e6
    project.remark(f"{project.state_megabytes():.0f} MB of state for {size:.1f} MB of records")


@case
def mappings(project: Project, count: int) -> None:
    names = [f"m{number}" for number in range(count // 500)]
    for name in names:
        project.serve(name, contacts(10))
    project.package([{**ENTITY, "key": name} for name in names], [mapping(name, entity=name) for name in names])
    # A table and a request cost about as much as a page of rows.
    work = Work(len(names) * 1000)
    project.run(f"{len(names)} mappings of ten rows, each counted as 1,000", work, created=len(names) * 10)
    project.run("The same, unchanged", work, unchanged=len(names) * 10)
