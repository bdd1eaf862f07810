"""Generates the answers that a stream and its parents expect. An answer follows from its request alone."""

import csv
import gzip
import io
import itertools
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from airbyte_cdk.sources.declarative.datetime.datetime_parser import DatetimeParser
from airbyte_cdk.sources.declarative.interpolation import InterpolatedBoolean, InterpolatedString
from jinja2 import Environment, nodes
from requests.structures import CaseInsensitiveDict
from setting import NOW, PAGE_SIZE, START

Path = tuple[str | int, ...]
Component = dict[str, Any]

ABSENT = object()
NUMBERED = ("PageIncrement", "OffsetIncrement")


@dataclass
class Request:
    method: str
    target: str
    headers: dict[str, str]
    body: str


@dataclass
class Answer:
    body: bytes
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    is_past_the_end: bool = False


def components(node: Any, kind: str) -> Iterator[Component]:
    if isinstance(node, dict):
        if node.get("type") == kind:
            yield node
        node = [value for key, value in node.items() if key not in ("schema_loader", "$parameters")]
    for item in node if isinstance(node, list) else []:
        yield from components(item, kind)


def paths_read(templates: Any, roots: tuple[str, ...]) -> list[Path]:
    """The longest chains of attributes, items and `get` calls that begin at one of these variables."""

    def chain(node: nodes.Node) -> Path | None:
        if isinstance(node, nodes.Name):
            return (node.name,) if node.name in roots else None
        if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
            holder = chain(node.node.node)
            is_get = node.node.attr == "get" and node.args and isinstance(node.args[0], nodes.Const)
            return holder and holder + ((node.args[0].as_const(),) if is_get else ("()",))
        if isinstance(node, nodes.Compare) and isinstance(node.expr, nodes.Const) and node.ops[0].op in ("in", "notin"):
            return (holder := chain(node.ops[0].expr)) and holder + (node.expr.value,)
        if isinstance(node, nodes.Getattr):
            return (holder := chain(node.node)) and holder + (node.attr,)
        if isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const | nodes.Neg):
            return (holder := chain(node.node)) and holder + (node.arg.as_const(),)
        return None

    found: dict[Path, None] = {}
    for text in [it for it in texts_in(templates) if "{" in it]:
        for node in Environment().parse(text).find_all((nodes.Getattr, nodes.Getitem, nodes.Call, nodes.Compare)):
            path = tuple(itertools.takewhile(lambda step: step != "()", chain(node) or ()))
            is_method = isinstance(node, nodes.Getattr) and re.search(rf"\.{node.attr}\(", text)
            if len(path) > 1 and not is_method:
                found[path] = None
    return [path for path in found if not any(other[: len(path)] == path != other for other in found)]


def texts_in(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    for item in node.values() if isinstance(node, dict) else node if isinstance(node, list) else []:
        yield from texts_in(item)


def put(holder: Any, path: Path, value: Any) -> Any:
    """Returns `holder` with `value` at `path`, unless something is there. A number or `*` stands for a list's item."""
    if not path:
        return value if holder is None else holder
    if isinstance(path[0], int) or path[0] == "*" or str(path[0]).isdigit():
        items = holder if isinstance(holder, list) and holder else [None]
        return [*items[:-1], put(items[-1], path[1:], value)] if holder is None or isinstance(holder, list) else holder
    if holder is not None and not isinstance(holder, dict):
        return holder
    return {**(holder or {}), path[0]: put((holder or {}).get(path[0]), path[1:], value)}


class Endpoint:
    """One stream's list: two full pages and a short one, or for a parent one of each."""

    def __init__(self, stream: Component, config: Component, origin: str, wanted: list[Path], is_parent: bool):
        self.stream, self.config, self.origin, self.wanted = stream, config, origin, wanted
        self.retriever = stream["retriever"]
        self.requester = self.retriever["requester"]
        self.paginator = self.retriever.get("paginator") or {}
        self.strategy = self.paginator.get("pagination_strategy") or {}
        self.pages = (2 if is_parent else 3) if self.strategy else 1
        self.size = int(self.text(self.strategy.get("page_size")) or PAGE_SIZE)
        self.path = tuple(self.text(step) for step in self.retriever["record_selector"]["extractor"]["field_path"])
        self.mark = f"n{zlib.crc32(str(self.requester.get('path')).encode()) % 1000:03}"
        path = re.split(r"\?(?!/)", str(self.requester.get("path") or ""))[0]
        address = str(self.requester.get("url") or self.requester["url_base"]).rstrip("/") + "/" + path.lstrip("/")
        words = (
            re.sub(r"\{\{.*?\}\}|\{%.*%\}", "\0", address.split(origin)[-1], flags=re.DOTALL).strip("/ \n").split("\0")
        )
        self.pattern, self.weight = ".*".join(re.escape(word.strip()) for word in words), len("".join(words))
        self.signals: dict[int, list[tuple[Path, Any]]] = {}

    def text(self, template: Any) -> str:
        parameters = self.stream.get("$parameters", {})
        return str(InterpolatedString.create(str(template or ""), parameters=parameters).eval(self.config) or "")

    def fit(self, request: Request) -> int:
        if f"{self.mark}page" in request.target + request.body:
            return 10_000
        path = request.target.split("&")[0] if "?/" in request.target else urlsplit(request.target).path
        return self.weight + 1 if re.search(self.pattern + "/*$", unquote(path)) else 0

    def page(self, request: Request) -> int:
        """Counted from 0."""
        if marked := re.search(r"n\d{3}page(\d)|7700(\d)\b", f"{request.target} {request.body} {request.headers}"):
            return int(marked[1] or marked[2])
        option = self.paginator.get("page_token_option") or {}
        names = [(option.get("field_path") or [option.get("field_name")])[-1]]
        own = {key: self.requester.get(key) for key in ("request_parameters", "request_body_json", "request_body_data")}
        names += re.findall(r'"([^"]+)": "[^"]*next_page_token', json.dumps(own).replace('\\"', "'"))
        sent = unquote(f"{request.target}&{request.body}") + json.dumps(request.headers)
        numbers = [
            re.search(rf'[?&"]{re.escape(self.text(it))}(?:=|": ?"?)(\d+)', sent, re.IGNORECASE) for it in names if it
        ]
        if "next_page_token" in str(self.requester.get("path")) or option.get("type") == "RequestPath":
            numbers.append(re.search(r"(\d+)\D*$", request.target))
        for word in re.findall(r"(\w+) \{\{[^}]*next_page_token", json.dumps(own)):
            numbers.append(re.search(rf"{word}[ +](\d+)", sent))
        number = next((int(found[1]) for found in numbers if found), None)
        if number is None or self.strategy.get("type") not in NUMBERED:
            return 0
        if self.strategy["type"] == "OffsetIncrement":
            return -(-number // self.size) if "+ 1" not in json.dumps(own) else -(-(number - 1) // self.size)
        return max(0, number - int(self.strategy.get("start_from_page", 0)))

    def record(self, page: int, number: int, salt: int) -> Any:
        key = salt * 1000 + page * 100 + number
        record: Any = {}
        if cursor := self.stream.get("incremental_sync"):
            spelling = (cursor.get("cursor_datetime_formats") or [cursor["datetime_format"]])[0]
            # Newest first, as a feed has them. The last lies before the start.
            time = max(NOW - timedelta(hours=1 + 22 * (page * PAGE_SIZE + number)), START - timedelta(days=2))
            record[self.text(cursor["cursor_field"])] = DatetimeParser().format(time, spelling)
        for path in self.wanted if number < PAGE_SIZE else []:
            record = put(record, path, f"k{key}")
        parts = [self.stream.get("transformations"), self.retriever["record_selector"].get("record_filter")]
        for _, *steps in paths_read(parts, ("record",)):
            is_time = re.search("(?i)date|time|_at|_on|created|modified", str(steps[-1]))
            record = put(
                record,
                tuple(steps),
                (NOW - timedelta(hours=key % 7)).strftime("%Y-%m-%dT%H:%M:%SZ") if is_time else f"v{key}",
            )
        for removal in components(self.stream.get("transformations"), "RemoveFields"):
            for path in removal["field_pointers"]:
                record = put(record, tuple(step for step in path if step != "**"), "removed")
        rest = {"id": key, "Mixed Case": "Grüße & 'more'", "amount": 12.5, "nested": {"a b": [1, None], "flag": "true"}}
        return {**rest, **record}

    def signal(self, page: int) -> list[tuple[Path, Any]]:
        """Values for what the cursor's templates read, which lead from this page to the next, or end the list."""
        if self.strategy.get("type") != "CursorPagination":
            return []
        if page not in self.signals:
            own, stop = self.strategy["cursor_value"], self.strategy.get("stop_condition")
            paths = paths_read([own, stop], ("response", "headers", "last_record"))
            paths = [path for path in paths if path[1:] != self.path][:4]
            token = f"{self.mark}page{page + 1}"
            is_link = (self.paginator.get("page_token_option") or {}).get("type") == "RequestPath"
            names = "&".join(f"{name}={token}" for name in re.findall(r"([$\w]+)=", own) or ["after"])
            link = f"{self.origin}/next?{names}"
            numbered = link.replace(token, str(77001 + page))
            tokens: list[Any] = [link] if is_link else [token, link, 77001 + page, 77000 + page, numbered]
            is_last = page + 1 >= self.pages
            choices = [ABSENT, None, False, True, "false", "null", ""] if is_last else [*tokens, True, False]

            def works(values: list[tuple[Path, Any]]) -> bool:
                body, headers, last = self.filled([{"id": 1}], values)
                seen = {"response": body, "headers": CaseInsensitiveDict({"link": {}, **headers}), "last_record": last}
                seen |= {"last_page_size": 1 if is_last else self.size}
                try:
                    stops = stop and InterpolatedBoolean(stop, parameters={}).eval(self.config, **seen)
                    value = None if stops else InterpolatedString.create(own, parameters={}).eval(self.config, **seen)
                except Exception:
                    return False
                return not value if is_last else bool(re.search(rf"{token}|7700{page + 1}", str(value)))

            trials = (list(zip(paths, values, strict=True)) for values in itertools.product(choices, repeat=len(paths)))
            self.signals[page] = next(filter(works, trials), [])
        return self.signals[page]

    def filled(self, records: list[Any], values: list[tuple[Path, Any]]) -> tuple[Any, Any, Any]:
        """The body, the headers and the last record."""
        parts: dict[Any, Any] = {"last_record": records[-1] if records else {}}
        for path, value in [it for it in values if it[1] is not ABSENT]:
            if path[0] == "last_record" or path[1 : len(self.path) + 1] == self.path and -1 in path:
                own = path[1:] if path[0] == "last_record" else path[path.index(-1) + 1 :]
                parts["last_record"] = put({**parts["last_record"], own[0]: None}, own, value)
            elif path[0] == "headers" and str(path[1]).lower() == "link":
                parts = put(parts, ("headers", "link", *(path[2:] if len(path) > 3 else ("next", "url"))), value)
            else:
                parts = put(parts, path, value)
        records = [*records[:-1], parts["last_record"]] if records else []
        before = self.path[: self.path.index("*")] if "*" in self.path else self.path
        behind = self.path[len(before) + 1 :]
        listed = [put(None, behind, record) for record in records]
        body = put(parts.get("response") if before else None, before, listed)
        if not before and parts.get("response") and records:
            body = {**records[0], **parts["response"]}
        return body, parts.get("headers", {}), parts["last_record"]

    def answer(self, request: Request, salt: int) -> tuple[Any, dict[str, str], bool]:
        page = self.page(request)
        count = 0 if page >= self.pages else 1 if page == self.pages - 1 and self.strategy else self.size
        records = [self.record(page, number, salt) for number in range(count)]
        body, headers, _ = self.filled(records, self.signal(min(page, self.pages - 1)))
        links = [
            f'<{own.get("url", self.origin)}>; rel="{relation}"'
            + "".join(f'; {k}="{v}"' for k, v in own.items() if k != "url")
            for relation, own in headers.pop("link", {}).items()
        ]
        headers = {name: str(value) for name, value in headers.items() if value is not None}
        return body, headers | ({"Link": ", ".join(links)} if links else {}), page >= self.pages


def merged(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return {**second, **{key: merged(value, second.get(key)) for key, value in first.items()}}
    if isinstance(first, list) and isinstance(second, list):
        return [merged(*pair) for pair in itertools.zip_longest(first, second[: len(first)])]
    return second if first is None else first


def as_xml(name: str, value: Any) -> str:
    if isinstance(value, list):
        return "".join(as_xml(name, item) for item in value)
    if isinstance(value, dict):
        return f"<{name}>{''.join(as_xml(key.replace(' ', '_'), it) for key, it in value.items())}</{name}>"
    return "" if value is None else f"<{name}>{str(value).replace('&', '&amp;')}</{name}>"


def encoded(body: Any, decoder: Component) -> bytes:
    match decoder.get("type"):
        case "GzipDecoder":
            return gzip.compress(encoded(body, decoder["decoder"]), mtime=0)
        case "JsonlDecoder":
            return "".join(json.dumps(line) + "\n" for line in body).encode()
        case "XmlDecoder":
            return as_xml(*next(iter(body.items()))).encode()
        case "CsvDecoder" if body:
            table = io.StringIO()
            writer = csv.DictWriter(table, list(body[0]), delimiter=decoder.get("delimiter", ","))
            writer.writeheader()
            writer.writerows(body)
            return table.getvalue().encode(decoder.get("encoding", "utf-8"))
    return json.dumps(body).encode()


class Source:
    """Serves one stream, its parents, and their logins."""

    def __init__(self, stream: Component, config: Component, origin: str):
        self.stream, self.failed = stream, set[str]()
        self.endpoints = [Endpoint(stream, config, origin, [], False)]
        for parent in components(stream, "ParentStreamConfig"):
            wanted = [tuple(parent["parent_key"].split("/")), *map(tuple, parent.get("extra_fields") or [])]
            self.endpoints.append(Endpoint(parent["stream"], config, origin, wanted, True))

    def login(self, request: Request) -> Any:
        path, own = unquote(urlsplit(request.target).path).rstrip("/"), self.endpoints[0]
        for oauth in components(self.stream, "OAuthAuthenticator"):
            if oauth.get("grant_type_name", "grant_type") in dict(parse_qsl(request.body)):
                token, lifetime = (
                    oauth.get("access_token_name", "access_token"),
                    oauth.get("expires_in_name", "expires_in"),
                )
                return {token: "the-access-token", lifetime: 3600, "refresh_token": "the-next-refresh-token"}
        for session in components(self.stream, "SessionTokenAuthenticator"):
            login = session["login_requester"]
            address = (
                own.text(login.get("url") or login["url_base"]).rstrip("/")
                + "/"
                + own.text(login.get("path")).lstrip("/")
            )
            if urlsplit(address).path.rstrip("/") == path:
                return put(None, tuple(session["session_token_path"]), "the-session-token")
        return None

    def status(self, request: Request, endpoint: Endpoint) -> int:
        """The second page fails once if a filter retries that. The last page fails if a filter ignores that."""
        for own in components(endpoint.requester.get("error_handler"), "HttpResponseFilter"):
            status, page = (own.get("http_codes") or [200])[0], endpoint.page(request)
            if own.get("action") == "IGNORE" and page == 2 < endpoint.pages and status != 401:
                return int(status)
            if (
                own.get("action") in ("RETRY", "RATE_LIMITED")
                and page == 1
                and status not in (200, 401)
                and not self.failed
            ):
                self.failed.add(request.target)
                return int(status)
        return 200

    def answer(self, request: Request) -> Answer:
        if login := self.login(request):
            return Answer(json.dumps(login).encode())
        best = max(endpoint.fit(request) for endpoint in self.endpoints)
        endpoints = [endpoint for endpoint in self.endpoints if endpoint.fit(request) == best]
        if (status := self.status(request, endpoints[0])) != 200:
            return Answer(b"[]" if not endpoints[0].path else b"{}", status, {"Retry-After": "1"})
        salt = 1 + zlib.crc32(unquote(urlsplit(request.target).path).encode()) % 70
        body, headers, is_past_the_end = endpoints[0].answer(request, salt)
        for other in endpoints[1:]:
            more, more_headers, is_past = other.answer(request, salt)
            body, headers, is_past_the_end = merged(body, more), more_headers | headers, is_past_the_end or is_past
        return Answer(encoded(body, endpoints[0].retriever.get("decoder") or {}), 200, headers, is_past_the_end)
