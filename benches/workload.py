"""The benchmark's rows, rendered to files ahead of time and served on loopback."""

import csv
import json
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

PAGE_ROWS = 1000
WORDS = ["amber", "brisk", "cedar", "delta", "ember", "fjord", "grove", "harbor", "indigo", "juniper", "kestrel"]
PLACES = [("Zürich", "CH", "CHF"), ("Lisbon", "PT", "EUR"), ("Osaka", "JP", "JPY"), ("Denver", "US", "USD")]
FIRST_DAY = datetime(2023, 1, 1, tzinfo=UTC)


class Totals(NamedTuple):
    """What a table that holds every row once adds up to."""

    rows: int = 0
    keys: int = 0
    quantity: int = 0
    cents: int = 0
    note_characters: int = 0
    stamps: int = 0


TOTALS_QUERY = """
    SELECT count(*), count(DISTINCT number), sum(quantity), sum(CAST(round(price * 100) AS BIGINT)),
        sum(length(note)), count(created) + count(updated)
    FROM item
"""


@dataclass
class Workload:
    # By the cursor that asks for each. The first has an empty one.
    pages: dict[str, Path]
    totals: Totals

    @property
    def megabytes(self) -> float:
        return sum(page.stat().st_size for page in self.pages.values()) / 1e6


def render(rows: int, folder: Path) -> Workload:
    chance = random.Random(1)
    pages = {}
    quantity = cents = note_characters = 0
    for start in range(0, rows, PAGE_ROWS):
        end = min(start + PAGE_ROWS, rows)
        items = []
        for number in range(start + 1, end + 1):
            item_quantity, item_cents = chance.randint(1, 500), chance.randint(1, 9_999_999)
            note = " ".join(chance.choices(WORDS, k=16))
            items.append(
                {"number": number, "quantity": item_quantity, "price": item_cents / 100, "note": note}
                | other_fields(number, chance)
            )
            quantity += item_quantity
            cents += item_cents
            note_characters += len(note)
        page = {"data": items, "next": f"c{end}" if end < rows else None}
        path = folder / f"{start}.json"
        path.write_text(json.dumps(page, ensure_ascii=False, separators=(",", ":")), encoding="utf-8")
        pages[f"c{start}" if start else ""] = path
    return Workload(pages, Totals(rows, rows, quantity, cents, note_characters, 2 * rows))


def other_fields(number: int, chance: random.Random) -> dict[str, object]:
    city, country, currency = chance.choice(PLACES)
    first, last = chance.choices(WORDS, k=2)
    created = FIRST_DAY + timedelta(seconds=chance.randrange(30_000_000))
    updated = created + timedelta(seconds=chance.randrange(30_000_000))
    return {
        "account": chance.randint(1, 50_000),
        "sku": f"SKU-{chance.randrange(10**8):08}",
        "name": f"{first} {last}".title(),
        "email": f"{first}.{number}@example.com",
        "status": chance.choice(["open", "paid", "shipped"]),
        "city": city,
        "country": country,
        "currency": currency,
        "active": chance.random() < 0.9,
        "created": created.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "updated": updated.strftime("%Y-%m-%dT%H:%M:%SZ"),
    }


def write_csv(workload: Workload, path: Path) -> list[str]:
    """Gives the names of its columns."""
    columns = list(json.loads(workload.pages[""].read_bytes())["data"][0])
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        for page in workload.pages.values():
            writer.writerows(row.values() for row in json.loads(page.read_bytes(), parse_float=str)["data"])
    return columns


@dataclass
class Source:
    url: str
    # The cursors that were asked for.
    asked: set[str]


@contextmanager
def serve(workload: Workload) -> Iterator[Source]:
    asked: set[str] = set()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            cursor = parse_qs(urlsplit(self.path).query).get("cursor", [""])[0]
            page = workload.pages.get(cursor)
            if page is None:
                self.send_error(404)
                return
            asked.add(cursor)
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(page.stat().st_size))
            self.end_headers()
            # The kernel copies the bytes, so Python's speed doesn't count.
            with page.open("rb") as body:
                self.connection.sendfile(body)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield Source(f"http://127.0.0.1:{server.server_port}", asked)
        finally:
            server.shutdown()
