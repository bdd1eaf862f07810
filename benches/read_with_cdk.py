"""Reads the stream of `manifest.yaml` with Airbyte's CDK, and prints how many records it gave. It writes none."""

import logging
import sys

from airbyte_cdk.models import ConfiguredAirbyteCatalogSerializer, Type
from airbyte_cdk.sources.declarative.yaml_declarative_source import YamlDeclarativeSource

config = {"url": sys.argv[1]}
stream = {"name": "items", "json_schema": {}, "supported_sync_modes": ["full_refresh"]}
selected = {"stream": stream, "sync_mode": "full_refresh", "destination_sync_mode": "append"}
catalog = ConfiguredAirbyteCatalogSerializer.load({"streams": [selected]})
logging.disable(logging.INFO)
messages = YamlDeclarativeSource("manifest.yaml", config=config).read(logging.getLogger(), config, catalog)
print(sum(message.type == Type.RECORD for message in messages))
