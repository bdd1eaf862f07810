"""Compares Inlet with Airbyte's CDK on every stream of the manifests in a folder. See docs/airbyte.md."""

import argparse
import contextlib
import hashlib
import http.server
import io
import json
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import reference
import yaml
from answers import Answer, Component, Request, Source
from setting import NOW, SINCE, config_for, on_loopback

MAX_REQUESTS = 2500
TRANSPORT_HEADERS = {"user-agent", "accept-encoding", "connection", "content-length", "host"}
AGREES, CDK_FAILS = "agree", "the CDK fails on the generated answers"


@dataclass
class Mock:
    """Notes the requests of one read."""

    source: Source
    origin: str
    requests: set[str] = field(default_factory=set)
    past_the_end: set[str] = field(default_factory=set)
    count: int = 0

    def serve(self, request: Request) -> Answer:
        self.count += 1
        if self.count > MAX_REQUESTS:
            return Answer(b'{"error": "too many requests for a comparison"}', 400)
        answer = self.source.answer(request)
        (self.past_the_end if answer.is_past_the_end else self.requests).add(self.canonical(request))
        return answer

    def canonical(self, request: Request) -> str:
        """The same for any order of parameters, and any spelling of an escape."""
        url, body = urlsplit(request.target), request.body
        headers = {k.lower(): v.strip() for k, v in request.headers.items() if k.lower() not in TRANSPORT_HEADERS}
        # Inlet asks an issuer of tokens for JSON.
        if headers.get("accept") == "*/*" or self.source.login(request):
            headers.pop("accept", None)
        content: Any = sorted(parse_qsl(body, True)) if "urlencoded" in headers.get("content-type", "") else body
        with contextlib.suppress(ValueError):
            content = json.loads(body)
        return self.spelled([request.method, unquote(url.path), sorted(parse_qsl(url.query, True)), headers, content])

    def spelled(self, value: Any) -> str:
        text = json.dumps(value, sort_keys=True, ensure_ascii=False, default=str).replace(self.origin, "ORIGIN")
        return re.sub(r"(?<=\d)\.0(?=[,}\]])", "", text)


class Server(http.server.ThreadingHTTPServer):
    mock: Mock
    request_queue_size = 64


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True
    server: Server

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        answer = self.server.mock.serve(Request(self.command, self.path, dict(self.headers), body))
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_POST = do_GET

    def log_message(self, *_: Any) -> None:
        pass


class Comparison:
    """Of one manifest."""

    def __init__(self, path: Path, cache: Path | None, folder: Path):
        self.server, self.cache, self.text = Server(("127.0.0.1", 0), Handler), cache, path.read_text()
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        self.origin = f"http://127.0.0.1:{self.server.server_port}"
        self.manifest = on_loopback(yaml.load(self.text, yaml.CSafeLoader), self.origin)
        self.config = config_for(self.manifest, self.text)
        (folder / "manifest.yaml").write_text(yaml.dump(self.manifest, Dumper=yaml.CSafeDumper, sort_keys=False))
        program = os.environ["INLET_READ_MANIFEST"]
        self.inlet = subprocess.Popen(
            [program, folder / "manifest.yaml"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        # As it is written, before anything is changed in it.
        job = json.dumps({"config": self.config, "stream": "", "now": NOW.isoformat()})
        first = subprocess.run([program, path], input=job, capture_output=True, text=True, check=True).stdout
        self.is_read = not json.loads(first)["outcome"]["refused"].startswith("manifest.yaml")

    def by_inlet(self, stream: Component, since: datetime | None) -> tuple[Mock, Any]:
        self.server.mock = Mock(Source(stream, self.config, self.origin), self.origin)
        job = {
            "config": self.config,
            "stream": stream["name"],
            "now": NOW.isoformat(),
            "since": since and since.isoformat(),
        }
        assert self.inlet.stdin and self.inlet.stdout
        print(json.dumps(job, default=str), file=self.inlet.stdin, flush=True)
        return self.server.mock, json.loads(self.inlet.stdout.readline())

    def by_cdk(self, stream: Component, since: datetime | None) -> Any:
        sources = "".join(
            path.read_text() for path in sorted(Path(__file__).parent.glob("*.py")) if path.stem != "compare"
        )
        name = hashlib.sha256(f"{self.text} {stream['name']} {since} {sources}".encode()).hexdigest()
        if self.cache and (self.cache / name).exists():
            return json.loads((self.cache / name).read_text())
        mock = Mock(Source(stream, self.config, self.origin), self.origin)
        with contextlib.redirect_stdout(io.StringIO()):
            records, error = reference.read(stream, self.config, since, self.origin, mock.serve)
        result = [sorted(mock.requests), sorted(mock.past_the_end), sorted(map(mock.spelled, records)), error]
        if self.cache:
            (self.cache / name).write_text(json.dumps(result))
        return result

    def verdict(self, stream: Component, since: datetime | None) -> tuple[str, str]:
        mock, ours = self.by_inlet(stream, since)
        if "refused" in ours["outcome"]:
            return "Inlet refuses", ours["outcome"]["refused"]
        requests, past_the_end, records, error = self.by_cdk(stream, since)
        if error:
            return CDK_FAILS, f"{error[:200]!r}; Inlet: {ours['outcome']}"
        if "error" in ours["outcome"]:
            return "Inlet fails", ours["outcome"]["error"]
        # Inlet asks for the page after a short one, and reads a parent once for equal keys.
        for kind, theirs, own in [
            ("requests differ", {*requests, *past_the_end}, mock.requests | mock.past_the_end & set(past_the_end)),
            ("records differ", set(records), set(map(mock.spelled, ours["records"]))),
        ]:
            if theirs != own:
                return kind, f"\n   CDK   {min(theirs - own, default='')}\n   Inlet {min(own - theirs, default='')}"
        return AGREES, "" if records else "no records"

    def of_stream(self, stream: Component) -> tuple[str, str]:
        if stream.get("retriever", {}).get("type") != "SimpleRetriever":
            return "Inlet refuses", str(stream.get("retriever", stream).get("type"))
        full = self.verdict(stream, None)
        if full[0] != AGREES or not stream.get("incremental_sync"):
            return full
        kind, detail = self.verdict(stream, SINCE)
        return full if kind == AGREES else (kind, f"in a delta: {detail}")


def compare(task: tuple[Path, Path | None]) -> tuple[str, bool, list[tuple[str, str, str]]]:
    with tempfile.TemporaryDirectory() as folder:
        comparison, verdicts = Comparison(*task, Path(folder)), []
        for stream in reference.streams_of(comparison.manifest):
            try:
                verdicts.append((str(stream.get("name")), *comparison.of_stream(stream)))
            except Exception as error:
                verdicts.append((str(stream.get("name")), "no answers can be generated", repr(error)))
        comparison.inlet.communicate()
    loads = comparison.is_read and any(kind != "Inlet refuses" for _, kind, _ in verdicts)
    return task[0].name if task[0].stem != "manifest" else task[0].parent.name, loads, verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.yaml, or NAME/manifest.yaml")
    parser.add_argument("--verbose", action="store_true", help="show each stream that doesn't agree")
    parser.add_argument("--cache", type=Path, help="keep the CDK's results in this folder")
    parser.add_argument("--least", type=float, default=100, help="the share of streams that must agree, in percent")
    options = parser.parse_args()
    paths = sorted([*options.folder.glob("*.yaml"), *options.folder.glob("*/manifest.yaml")])
    paths = [path for path in paths if "class_name" not in path.read_text()]
    if options.cache:
        options.cache.mkdir(parents=True, exist_ok=True)
    counts, loaded, empty = Counter[str](), 0, 0
    with multiprocessing.Pool(maxtasksperchild=1) as pool:
        for name, loads, verdicts in pool.imap_unordered(compare, [(path, options.cache) for path in paths]):
            loaded += loads
            counts.update(kind for _, kind, _ in verdicts)
            empty += sum(kind == AGREES and detail != "" for _, kind, detail in verdicts)
            for stream, kind, detail in verdicts if options.verbose else []:
                if kind != AGREES or detail:
                    print(f"{name} {stream}: {kind}: {detail}", flush=True)
    print(f"{loaded} of {len(paths)} manifests without Python load. Of their {counts.total()} streams:")
    for kind, count in counts.most_common():
        print(
            f"{count:6} {count / counts.total():6.1%} {kind}"
            + (f", {empty} of them without a record" if kind == AGREES else "")
        )
    sys.exit(not counts or counts[AGREES] * 100 < options.least * counts.total())


if __name__ == "__main__":
    main()
