"""Rows that are put together: groups, children, references and lists within rows."""

from workbench import Json, Project, Work

from .rows import ENTITY, FIELDS, case, code, contacts, mapping

TEAM = {"key": "team", "fields": {"number": "integer", "members": "array", "total": "decimal"}}
TEAMS = {"key": "teams", "entity": "team", "match": [{"field": "number", "expr": "id"}]}


@case
def groups(project: Project, count: int) -> None:
    work = project.serve("contacts", contacts(count * 5 // 2))
    entity = {"key": "total", "fields": {"name": "text", "total": "decimal"}}
    for name, by, created in [("Three groups", "region", 3), ("A group for each row", "code", work.rows)]:
        group = {"by": [by], "columns": [{"as": "total", "sum": "balance"}]}
        own = {
            "entity": by,
            "stream": "contacts",
            "match": [{"field": "name", "expr": by}],
            "fields": [{"target": "total"}],
        }
        project.forget()
        project.package([{**entity, "key": by}], [{"key": by, "group": group, **own}])
        project.run(name, work, created=created)


def embed(project: Project, count: int, teams: int, name: str) -> None:
    project.serve("teams", ({"id": number} for number in range(teams)))
    work = project.serve("contacts", ({**row, "team": row["team"] % teams} for row in contacts(count)))
    rules = [{"target": name, "type": kind} for name, kind in FIELDS.items() if name != "code"]
    composite = {"type": "child", "parent": "teams", "link": "team", "as": "members"}
    project.package(
        [TEAM], [TEAMS, {"key": "contacts", "composite": composite, "match": [{"field": "code"}], "fields": rules}]
    )
    project.run(name, work, created=teams)
    project.run("The same, unchanged", work, unchanged=teams)


@case
def children(project: Project, count: int) -> None:
    embed(project, count, min(5000, count // 40), "Parents with 40 children each")


@case
def large_parent(project: Project, count: int) -> None:
    embed(project, count // 10, 1, "One parent with all the children")


def with_rule(field: str, kind: Json | str, rule: Json) -> tuple[Json, Json]:
    own = mapping()
    own["fields"] = [{"target": field, **rule}, *(it for it in own["fields"] if it["target"] != field)]
    return {**ENTITY, "fields": FIELDS | {field: kind}}, own


@case
def references(project: Project, count: int) -> None:
    project.serve("teams", ({"id": number} for number in range(5000)))
    work = project.serve("contacts", ({**row, "boss": code(n // 7)} for n, row in enumerate(contacts(count))))
    cases: list[tuple[str, str, str, Json]] = [
        ("A reference in each row", "team", "team", {"ref": "teams"}),
        ("A lookup in each row", "team", "team", {"lookup": {"entity": "team", "by": "number"}}),
        ("A reference to the same mapping", "boss", "own2", {"ref": "own2"}),
    ]
    for number, (name, field, other, rule) in enumerate(cases):
        (entity, own), key = with_rule(field, {"type": "ref", "entity": other}, rule), f"own{number}"
        project.package([TEAM, entity | {"key": key}], [TEAMS])
        project.run(None, work)
        project.package([TEAM, entity | {"key": key}], [TEAMS, own | {"key": key, "entity": key, "stream": "contacts"}])
        project.run(name, work, created=count, failed=0)


@case
def nested(project: Project, count: int) -> None:
    rows = list(contacts(count))
    teams = [rows[start : start + 20] for start in range(0, count, 20)]
    work = Work(count, project.serve("teams", ({"id": n, "members": all} for n, all in enumerate(teams))).size)
    streams = [{"key": "contacts", "unnest": {"stream": "teams", "path": "members", "as": "parent"}}]
    project.package([ENTITY], [mapping(missing="delete")], {"streams": streams})
    project.run("A line table from `unnest`", work, created=count)
    project.run("The same, unchanged", work, unchanged=count)


@case
def per_parent(project: Project, count: int) -> None:
    rows = list(contacts(count))
    for start in range(0, count, 50):
        project.serve(f"teams/{start}", rows[start : start + 50])
    project.serve("teams", ({"id": start} for start in range(0, count, 50)))
    actions = [{"key": "contacts", "path": "/teams/{team}", "records": "data"}]
    streams = [{"key": "contacts", "each": {"stream": "teams", "args": {"team": "id"}}}]
    project.package([ENTITY], [mapping()], {"actions": actions, "streams": streams})
    project.run("`each`, with 50 rows a request", Work(count), created=count)
