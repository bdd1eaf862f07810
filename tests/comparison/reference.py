"""Reads a stream with Airbyte's own CDK. Its requests go to a function, and never to a socket."""

import copy
import io
import logging
import time
from collections.abc import Callable
from datetime import datetime
from typing import Any
from unittest.mock import patch

import time_machine
from airbyte_cdk.models import AirbyteStateMessageSerializer, ConfiguredAirbyteCatalogSerializer, Type
from airbyte_cdk.sources.declarative import concurrent_declarative_source as declarative
from airbyte_cdk.sources.declarative.datetime.datetime_parser import DatetimeParser
from airbyte_cdk.sources.declarative.parsers.manifest_component_transformer import ManifestComponentTransformer
from airbyte_cdk.sources.declarative.parsers.manifest_reference_resolver import ManifestReferenceResolver
from airbyte_cdk.sources.streams.http.http_client import HttpClient
from answers import Answer, Component, Request
from requests import PreparedRequest, Response, Session
from requests.adapters import HTTPAdapter
from setting import NOW
from urllib3 import HTTPResponse


def streams_of(manifest: Component) -> list[Component]:
    """With references followed and parameters handed down, by the CDK's own rules."""
    resolved = ManifestReferenceResolver().preprocess_manifest(copy.deepcopy(manifest))
    own = {"type": "DeclarativeSource", "streams": resolved.get("streams", [])}
    return list(ManifestComponentTransformer().propagate_types_and_parameters("", own, {})["streams"])


def read(
    stream: Component, config: Component, since: datetime | None, origin: str, serve: Callable[[Request], Answer]
) -> tuple[list[Any], str | None]:
    """The records, and the first error."""

    def send(adapter: HTTPAdapter, request: PreparedRequest, **_: Any) -> Response:
        url, body = str(request.url), request.body or ""
        if not url.startswith(origin + "/"):
            raise RuntimeError(f"{url} is outside the comparison")
        text = body.decode() if isinstance(body, bytes) else str(body)
        answer = serve(Request(str(request.method), url.removeprefix(origin), dict(request.headers), text))
        raw = HTTPResponse(io.BytesIO(answer.body), answer.headers, answer.status, preload_content=False)
        return adapter.build_response(request, raw)

    name, records, errors = stream["name"], [], []
    manifest = {"type": "DeclarativeSource", "version": "6.0.0", "streams": [copy.deepcopy(stream)]}
    manifest |= {"check": {"type": "CheckStream", "stream_names": [name]}}
    described = {"name": name, "json_schema": {}, "supported_sync_modes": ["full_refresh", "incremental"]}
    selected = {"stream": described, "sync_mode": "incremental", "destination_sync_mode": "append"}
    states = []
    if since:
        cursor = stream["incremental_sync"]
        own = {cursor["cursor_field"]: DatetimeParser().format(since, cursor["datetime_format"])}
        message = {"type": "STREAM", "stream": {"stream_descriptor": {"name": name}, "stream_state": own}}
        states.append(AirbyteStateMessageSerializer.load(message))
    logging.disable(logging.CRITICAL)
    sleep = time.sleep
    with (
        time_machine.travel(NOW, tick=False),
        patch.object(HTTPAdapter, "send", send),
        patch.object(time, "sleep", lambda _: sleep(0.001)),
        # The cache of parents' answers would last from one read to the next.
        patch.object(HttpClient, "_request_session", lambda _: Session()),
        # Checking each stream against the format's schema would take most of the time.
        patch.object(declarative.ConcurrentDeclarativeSource, "_validate_source", lambda _: None),
    ):
        try:
            source = declarative.ConcurrentDeclarativeSource(
                source_config=manifest, config=copy.deepcopy(config), state=states
            )
            catalog = ConfiguredAirbyteCatalogSerializer.load({"streams": [selected]})
            for output in source.read(logging.getLogger("cdk"), config, catalog, states):
                if output.type == Type.RECORD:
                    records.append(dict(output.record.data))
                elif output.type == Type.TRACE and output.trace.error:
                    errors.append(output.trace.error.internal_message or output.trace.error.message)
        except Exception as error:
            errors.append(f"{type(error).__name__}: {error}")
    return records, errors[0] if errors else None
