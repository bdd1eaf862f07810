"""Prepares a manifest for the comparison: its addresses, its page sizes, and a config that suits its spec."""

import random
import re
from datetime import UTC, datetime
from typing import Any

from rstr import Rstr

# Some manifests count on the clock having a fraction.
NOW = datetime(2025, 1, 15, 12, 0, 0, 250_000, tzinfo=UTC)
START = datetime(2025, 1, 11, tzinfo=UTC)
SINCE = datetime(2025, 1, 14, tzinfo=UTC)
PAGE_SIZE = 2

ADDRESS_KEYS = ("url_base", "url", "token_refresh_endpoint")
DATE_SPELLINGS = ["%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S.000Z", "%Y-%m-%dT%H:%M:%S"]
DATE_SPELLINGS += ["%Y%m%d", "%Y%m%d%H", "%Y-%m", "%d-%m-%Y", "%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%dT%H:%M:%S+00:00"]


def on_loopback(node: Any, origin: str, key: str = "") -> Any:
    """`https://api.example/v1` becomes `ORIGIN/api.example/v1`, and pages become small."""
    if isinstance(node, dict) and node.get("type") == "JsonFileSchemaLoader":
        return {"type": "InlineSchemaLoader", "schema": {}}
    if isinstance(node, dict):
        return {k: v if k in ("spec", "schemas") else on_loopback(v, origin, k) for k, v in node.items()}
    if isinstance(node, list):
        return [on_loopback(item, origin) for item in node]
    if key == "page_size" and str(node).isdigit():
        return PAGE_SIZE
    if not isinstance(node, str) or node.startswith("#/"):
        return node
    if key in ADDRESS_KEYS or key == "path" and re.match(r"https?://", node):
        return f"{origin}/" + re.sub(r"https?://", "", node.strip())
    return node


def config_for(manifest: dict[str, Any], text: str) -> Any:
    """A manifest without a spec gets the values that its text reads."""
    names = sorted({a or b for a, b in re.findall(r"""config(?:\.(?!get)(\w+)|\[['"](\w+))""", text)})
    implied = {"properties": {name: {} for name in names}}
    return sample(manifest.get("spec", {}).get("connection_specification", implied))


def sample(schema: dict[str, Any], name: str = "", is_secret: bool = False) -> Any:
    """A value for every property. End dates are the present, and other dates lie a few days back."""
    kinds = schema.get("type", "string")
    kind = kinds if isinstance(kinds, str) else next(it for it in kinds if it != "null")
    is_secret |= bool(schema.get("airbyte_secret"))
    if "oneOf" in schema:
        return sample({"type": "object", **schema["oneOf"][0]}, name)
    if "const" in schema:
        return schema["const"]
    if "properties" in schema or kind == "object":
        return {key: sample(own, key) for key, own in (schema.get("properties") or {}).items()}
    if kind == "array":
        item = schema.get("items") or {}
        listed = isinstance(item, dict) and item.get("enum") or schema.get("default")
        return listed[:2] if listed else [sample(item if isinstance(item, dict) else {}, name, is_secret)]
    if schema.get("enum"):
        return schema["default"] if schema.get("default") in schema["enum"] else schema["enum"][0]
    if kind in ("integer", "number"):
        default = schema.get("default", 3)
        return PAGE_SIZE if re.search("page_?size|limit|per_page", name) else default if default != "" else 3
    if kind == "boolean":
        return schema.get("default", False)
    return sample_text(schema, name, is_secret)


def sample_text(schema: dict[str, Any], name: str, is_secret: bool) -> str:
    examples = schema.get("examples") or []
    known = [str(it) for it in [schema.get("default"), *(examples if isinstance(examples, list) else [examples])] if it]
    texts = [*known, "value-" + re.sub(r"\W|_", "", name), "value", "12", "aa", "1.5"]
    if is_secret:
        texts.insert(0, f"secret-{name}")
    elif str(schema.get("format")).startswith("date") or re.search(
        r"(?<!up)(?<!candi)date(?!_)|since|_time$", name.lower()
    ):
        time = NOW if re.search("end|until|to_|before", name.lower()) else START
        spellings = sorted(DATE_SPELLINGS, key=lambda it: all(len(time.strftime(it)) != len(text) for text in known))
        if schema.get("format") == "date":
            spellings.insert(0, "%Y-%m-%d")
        texts = [time.strftime(spelling) for spelling in spellings] + texts
    elif re.search("page_?size|limit|per_page", name):
        texts.insert(0, str(PAGE_SIZE))
    texts = [re.sub(r"https?://", "", text) if "pattern" not in schema else text for text in texts]
    pattern = schema.get("pattern", "")
    return next((text for text in texts if re.search(pattern, text)), None) or Rstr(random.Random(1)).xeger(pattern)
