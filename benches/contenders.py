"""The programs that are measured. Each runs in an empty folder and fills a table `item` there."""

import json
import shutil
import sqlite3
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from workload import TOTALS_QUERY, Totals

BENCHES = Path(__file__).resolve().parent
REPOSITORY = BENCHES.parent

Command = Sequence[str | Path]


class BenchmarkError(Exception):
    pass


def output_of(command: Command, folder: Path) -> str:
    result = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        raise BenchmarkError(f"`{' '.join(map(str, command))}` ended with status {result.returncode}")
    return result.stdout


def build(name: str) -> Path:
    command = ["cargo", "build", "--release", "--workspace", "--bin", name, "--message-format=json-render-diagnostics"]
    messages = map(json.loads, output_of(command, REPOSITORY).splitlines())
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def install(tool: str) -> Path:
    return Path(output_of([REPOSITORY / "tests/tools/install", tool], REPOSITORY).strip())


class Contender(ABC):
    name: str

    def __init__(self, program: Path) -> None:
        self.program = program

    @abstractmethod
    def set_up(self, folder: Path, url: str) -> Command:
        """Gives the command that loads the rows, and syncs them when it runs again."""

    def totals(self, folder: Path) -> Totals:
        with closing(sqlite3.connect(folder / f"{self.name}.db")) as database:
            return Totals(*database.execute(TOTALS_QUERY).fetchone())

    def complaint(self, output: str, rows: int, *, is_first: bool) -> str | None:
        """What is wrong with a run, going by what it printed."""
        return None


class Inlet(Contender):
    name = "inlet"

    def set_up(self, folder: Path, url: str) -> Command:
        shutil.copy(BENCHES / "inlet.yaml", folder)
        (folder / ".env").write_text(f"SOURCE_URL={url}\n")
        return [self.program, "run", "--full", "--json"]

    def complaint(self, output: str, rows: int, *, is_first: bool) -> str | None:
        counts, outcome = json.loads(output)["counts"], "created" if is_first else "unchanged"
        return None if counts[outcome] == rows else f"{rows} rows should be {outcome}, but it counted {counts}"


class Floor(Contender):
    name = "floor"

    def set_up(self, folder: Path, url: str) -> Command:
        return [self.program, url]


class Dlt(Contender):
    name = "dlt"

    def __init__(self, program: Path, command: str = "load") -> None:
        super().__init__(program)
        self.command = command

    def set_up(self, folder: Path, url: str) -> Command:
        return [self.program, BENCHES / "load_with_dlt.py", self.command, url]

    def totals(self, folder: Path) -> Totals:
        return Totals(
            *json.loads(output_of([self.program, BENCHES / "load_with_dlt.py", "query", TOTALS_QUERY], folder))
        )


class Faucet(Contender):
    name = "faucet"

    # It creates no table itself.
    TABLE = """
        CREATE TABLE item (
            number INTEGER PRIMARY KEY, account INTEGER, quantity INTEGER, sku TEXT, name TEXT, email TEXT,
            status TEXT, city TEXT, country TEXT, currency TEXT, note TEXT, price REAL, active INTEGER,
            created TEXT, updated TEXT
        )
    """

    def set_up(self, folder: Path, url: str) -> Command:
        with closing(sqlite3.connect(folder / "faucet.db")) as database:
            database.execute(self.TABLE)
        (folder / "faucet.yaml").write_text((BENCHES / "faucet.yaml").read_text().replace("SOURCE_URL", url))
        return [self.program, "run", "faucet.yaml"]
