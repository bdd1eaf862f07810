"""A folder with a package, its source, and the measuring of commands and API calls in it."""

import json
import re
import shutil
import sqlite3
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

from connections import call, processor_seconds, served
from contenders import BenchmarkError
from harness import Measurement, measure

Json = dict[str, Any]

PAGE_ROWS, PAGE_BYTES = 1000, 1 << 20


class Work(NamedTuple):
    """What a step has to get through. A step without any should take the same time at every size."""

    rows: int = 0
    size: int = 0


class Step(NamedTuple):
    name: str
    work: Work
    measured: Measurement
    remark: str = ""


class Project:
    def __init__(self, program: Sequence[str | Path], folder: Path) -> None:
        self.program, self.folder, self.url = program, folder, ""
        self.pages: dict[str, list[bytes]] = {}
        self.steps: list[Step] = []

    def answer(self, target: str) -> bytes:
        url = urlsplit(target)
        query = parse_qs(url.query)
        if "since" in query:
            return b'{"data":[]}'
        return self.pages[url.path][int(query.get("cursor", ["0"])[0])]

    def serve(self, path: str, rows: Iterable[object]) -> Work:
        """Renders the rows into pages ahead of time."""
        pages: list[list[str]] = [[]]
        size = count = 0
        for text in map(json.dumps, rows):
            if len(pages[-1]) >= PAGE_ROWS or size > PAGE_BYTES:
                pages, size = [*pages, []], 0
            pages[-1].append(text)
            size, count = size + len(text), count + 1
        following = [*range(1, len(pages)), "null"]
        self.pages[f"/{path}"] = [
            f'{{"data":[{",".join(a)}],"next":{b}}}'.encode() for a, b in zip(pages, following, strict=True)
        ]
        return Work(count, sum(map(len, self.pages[f"/{path}"])))

    def package(self, entities: list[Json], mappings: list[Json], connector: Json | None = None, **top: object) -> None:
        """Without `api`, the connector has an action for each list that is served."""
        own: Json = {"key": "source", "imports": {"mappings": mappings}, **(connector or {})}
        if "api" not in own:
            actions = [
                {"key": path[1:], "path": path, "records": "data"} for path in self.pages if path.count("/") == 1
            ]
            paging = {"type": "cursor", "param": "cursor", "cursorPath": "next"}
            own |= {"baseUrl": self.url, "pagination": paging, "actions": actions + own.get("actions", [])}
        package = {"key": "bench", "entities": entities, "connectors": [own], **top}
        (self.folder / "inlet.yaml").write_text(json.dumps(package))

    def forget(self) -> None:
        """Removes the state and the records."""
        shutil.rmtree(self.folder / ".inlet", ignore_errors=True)
        for file in self.folder.glob("inlet.db*"):
            file.unlink()

    def sql(self, script: str, rows: Iterable[Sequence[object]] | None = None, file: str = "inlet.db") -> None:
        with closing(sqlite3.connect(self.folder / file)) as database, database:
            database.executescript(script) if rows is None else database.executemany(script, rows)

    def inlet(self, *arguments: str) -> tuple[Measurement, str]:
        return measure([*self.program, *arguments], self.folder, statuses=(0, 3))

    def time(self, name: str, work: Work, *arguments: str) -> str:
        measured, output = self.inlet(*arguments)
        self.steps.append(Step(name, work, measured))
        return output

    def run(self, name: str | None, work: Work, *arguments: str, **expected: int) -> None:
        """Checks the run's counts. Without a name, it only prepares a later step."""
        measured, output = self.inlet(*(arguments or ["run"]), "--json")
        summary = json.loads(output.splitlines()[0])
        if any(summary["counts"][count] != value for count, value in expected.items()):
            raise BenchmarkError(f"{name} should count {expected}: {output[:2000]}")
        self.steps += [Step(name, work, measured)] if name else []

    def remark(self, text: str) -> None:
        self.steps[-1] = self.steps[-1]._replace(remark=text)

    def state_megabytes(self) -> float:
        return sum(file.stat().st_size for file in (self.folder / ".inlet").rglob("*") if file.is_file()) / 1e6

    @contextmanager
    def api(self) -> Iterator["Api"]:
        with served(Path(self.program[-1]), self.folder) as (process, connection):
            yield Api(self, process, connection)


class Api(NamedTuple):
    project: Project
    process: int
    connection: HTTPConnection

    def time(self, name: str, work: Work, path: str, body: Json | None = None) -> Any:
        """With a body it is a POST, and lasts until the runs that it has started have ended."""
        start, used = time.perf_counter(), processor_seconds(self.process)
        answer = call(self.connection, "GET" if body is None else "POST", f"/bench{path}", body)
        for run in [] if body is None else answer.get("runs", []):
            while not call(self.connection, "GET", f"/bench/runs/{run}")["endedAt"]:
                time.sleep(0.02)
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self.process}/status").read_text())[0]
        measured = Measurement(
            time.perf_counter() - start, int(peak) * 1024 / 1e6, processor_seconds(self.process) - used
        )
        self.project.steps.append(Step(f"API: {name}", work, measured))
        return answer
