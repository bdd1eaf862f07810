"""The rows that most cases use. They differ from the main benchmark's, to which Inlet has been tuned."""

from collections.abc import Callable, Iterator

from workbench import Json, Project, Work

Case = Callable[[Project, int], None]

CASES: dict[str, Case] = {}

FIELDS = {"code": "text", "title": "text", "email": "text", "street": "text", "region": "text", "comment": "text"}
FIELDS |= {
    "team": "integer",
    "score": "integer",
    "balance": "decimal",
    "vip": "boolean",
    "born": "date",
    "seen": "datetime",
}
ENTITY = {"key": "contact", "fields": FIELDS}


def case(function: Case) -> Case:
    CASES[function.__name__] = function
    return function


def code(number: int) -> str:
    return f"c_{number * 2654435761 % 2**32:08x}"


def contacts(count: int, revision: int = 0) -> Iterator[Json]:
    """A revision changes two fields of every row."""
    for n in range(count):
        yield {
            "code": code(n),
            "title": f"Søren {n % 977} Ålund-{n % 31}",
            "email": f"s.{n}@mail{n % 13}.example",
            "street": f"{n % 400} Rue de l'Église, bâtiment {n % 7}",
            "region": ["north", "south", "east"][n % 3],
            "comment": "called back, left a message " * (n % 8),
            "team": n % 5000,
            "score": n % 101 + revision,
            "balance": (n * 37 % 100_000 + revision) / 100,
            "vip": n % 9 == 0,
            "born": f"19{50 + n % 50}-{1 + n % 12:02}-{1 + n % 28:02}",
            "seen": f"2024-{1 + n % 12:02}-{1 + n % 28:02}T{n % 24:02}:{n % 60:02}:07+02:00",
        }


def mapping(key: str = "contacts", **more: object) -> Json:
    rules = [{"target": name} for name in FIELDS if name != "code"]
    return {"key": key, "entity": "contact", "match": [{"field": "code"}], "fields": rules, **more}


def plain(project: Project, count: int, connector: Json | None = None, **more: object) -> Work:
    work = project.serve("contacts", contacts(count))
    project.package([ENTITY], [mapping("contacts", **more)], connector)
    return work


@case
def flat(project: Project, count: int) -> None:
    work = plain(project, count)
    project.run("Flat JSON, first load", work, created=count)
    project.run("Flat JSON, unchanged", work, unchanged=count)
