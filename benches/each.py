#!/usr/bin/env python3
"""Reads the lines of many orders from a slow source, one call per order: in turn, at once, and under a rate limit."""

import json
import sqlite3
import threading
import time
from bisect import bisect_right
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from contenders import BENCHES, BenchmarkError, output_of
from harness import conduct, inlet_program, options

LATENCY_SECONDS = 0.05
LINES_PER_ORDER = 3
LIMIT_PER_SECOND = 250
SETTING_PLACE = "# The benchmark puts each case's setting here."


class SlowSource(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, orders: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.orders = orders
        self.arrivals: list[float] = []

    def busiest_second(self) -> int:
        arrivals = sorted(self.arrivals)
        return max(bisect_right(arrivals, start + 1) - index for index, start in enumerate(arrivals))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: SlowSource

    def do_GET(self) -> None:
        self.server.arrivals.append(time.monotonic())
        time.sleep(LATENCY_SECONDS)
        if self.path == "/orders":
            ids = range(self.server.orders)
        else:
            first = int(self.path.split("/")[2]) * LINES_PER_ORDER
            ids = range(first, first + LINES_PER_ORDER)
        body = json.dumps([{"id": number} for number in ids]).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


def measure(program: Path, orders: int, setting: str) -> tuple[float, int]:
    """Gives the run's seconds, and the most requests that arrived within one second."""
    with TemporaryDirectory(prefix="inlet-bench-") as name, SlowSource(orders) as source:
        folder = Path(name)
        (folder / "inlet.yaml").write_text((BENCHES / "each.yaml").read_text().replace(SETTING_PLACE, setting))
        (folder / ".env").write_text(f"SOURCE_URL=http://127.0.0.1:{source.server_port}\n")
        threading.Thread(target=source.serve_forever, daemon=True).start()
        try:
            start = time.perf_counter()
            output_of([program, "run", "--json"], folder)
            seconds = time.perf_counter() - start
        finally:
            source.shutdown()
        with closing(sqlite3.connect(folder / "inlet.db")) as database:
            (lines,) = database.execute("SELECT count(DISTINCT number) FROM line").fetchone()
        if lines != orders * LINES_PER_ORDER:
            raise BenchmarkError(f"{lines} of {orders * LINES_PER_ORDER} lines arrived")
        return seconds, source.busiest_second()


def main() -> None:
    arguments = options(__doc__, parents=2000).parse_args()
    program = inlet_program(arguments)

    limited = f"rateLimit: {{ requests: {LIMIT_PER_SECOND}, perSeconds: 1 }}"
    cases = ["concurrency: 1", "", limited]
    results = {setting: measure(program, arguments.parents, setting) for setting in cases}
    print(f"{arguments.parents:,} parents, {LATENCY_SECONDS * 1000:.0f} ms per call\n")
    print("| Connector | Time | Speed-up | Busiest second |\n|---|--:|--:|--:|")
    for setting, (seconds, busiest) in results.items():
        name = f"`{setting}`" if setting else "default"
        print(f"| {name} | {seconds:.1f} s | {results[cases[0]][0] / seconds:.1f} | {busiest} requests |")
    if results[limited][1] > LIMIT_PER_SECOND:
        raise BenchmarkError("`rateLimit` was exceeded")


if __name__ == "__main__":
    conduct(main)
