#!/usr/bin/env python3
"""Connects 10, 100 and 1,000 accounts of 100 rows, syncs them all, and lets the scheduler idle beside them."""

import json
import os
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from contenders import BenchmarkError
from harness import conduct, inlet_program, measure, options
from json_server import serving

ROWS = 100
TOKEN = "the-benchmarks-token"
PACKAGE = """
key: saas
entities: [{ key: contact, fields: { tenant: text, number: integer, name: text, email: text } }]
connectors:
  - key: crm
    connections: { inputs: { token: secret } }
    baseUrl: URL/{connection.key}
    auth: { type: bearer, token: { connection: token } }
    sync: { cron: "0 0 29 2 *" }
    actions: [{ key: contact, path: /contacts }]
    imports:
      mappings:
        - key: contact
          match: [{ field: tenant, expr: connection.key }, { field: number, expr: id }]
          missing: delete
          fields: [{ target: name }, { target: email }]
"""


def contacts(path: str) -> object:
    return [{"id": row, "name": f"{path} {row}", "email": f"{row}@example.com"} for row in range(ROWS)]


@contextmanager
def served(program: Path, folder: Path) -> Iterator[tuple[int, HTTPConnection]]:
    """Gives the process id of `inlet serve`, and a connection to it."""
    command = [str(program), "serve", "--port", "0", "--json"]
    environment = {"INLET_TOKEN": TOKEN, "INLET_LOG": "warn"}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield process.pid, HTTPConnection(urlsplit(json.loads(process.stdout.readline())["url"]).netloc)
        finally:
            process.terminate()


def call(api: HTTPConnection, method: str, path: str, body: object = None) -> Any:
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    api.request(method, f"/api/packages{path}", None if body is None else json.dumps(body), headers)
    answer = api.getresponse()
    text = answer.read()
    if answer.status >= 300:
        raise BenchmarkError(f"{method} {path}: {text!r}")
    return json.loads(text)


def seconds_of_get(api: HTTPConnection, path: str) -> float:
    start = time.perf_counter()
    call(api, "GET", path)
    return time.perf_counter() - start


def processor_seconds(process: int) -> float:
    """By the id that Linux gives the clock of a process's processor time."""
    return time.clock_gettime(~process << 3 | 2)


def row(program: Path, url: str, accounts: int, idle: int) -> str:
    with TemporaryDirectory(prefix="inlet-bench-") as name:
        folder = Path(name)
        (folder / "inlet.yaml").write_text(PACKAGE.replace("URL", url))
        with served(program, folder) as (_, api):
            body = {"inputs": {"token": os.urandom(16).hex()}}
            connecting = sum(call(api, "PUT", f"/saas/connections/crm/account-{key}", body) for key in range(accounts))
        first, unchanged = (measure([str(program), "run", "--json"], folder)[0] for _ in range(2))
        with closing(sqlite3.connect(folder / "inlet.db")) as database:
            found = database.execute(
                "SELECT count(*) FROM contact WHERE name = '/' || tenant || '/contacts ' || number"
            )
            if found.fetchone() != (accounts * ROWS,):
                raise BenchmarkError("records are missing, or belong to another account")
        with served(program, folder) as (process, api):
            # The first round after an import works each connection's next run out.
            time.sleep(5)
            status = seconds_of_get(api, "/saas/status")
            before = processor_seconds(process)
            time.sleep(idle)
            idling = (processor_seconds(process) - before) / idle
    return (
        f"| {accounts:,} | {connecting / accounts * 1000:.1f} ms | {first.seconds:.2f} s | {unchanged.seconds:.2f} s "
        f"| {max(first.megabytes, unchanged.megabytes):.0f} MB | {status * 1000:.0f} ms | {idling * 1000:.2f} ms |"
    )


def main() -> None:
    arguments = options(__doc__, accounts=1000, idle=20).parse_args()
    program = inlet_program(arguments)
    print("| Connections | Connecting one | First load | Unchanged | Memory | Status | Idle, per second |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    with serving(contacts) as url:
        for accounts in [arguments.accounts // 100, arguments.accounts // 10, arguments.accounts]:
            print(row(program, url, max(accounts, 1), arguments.idle), flush=True)


if __name__ == "__main__":
    conduct(main)
