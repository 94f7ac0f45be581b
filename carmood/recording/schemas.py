"""JSON Schemas generated from the types that are sent and recorded."""

from typing import Any

import msgspec

from carmood.emotions import EMOTIONS
from carmood.messages import VERSION, Message

Schema = dict[str, Any]


def schema_of(kind: Any) -> Schema:
    """The schema of a struct, or a union of them, in one piece: MCAP viewers do not follow `$ref`."""
    generated = msgspec.json.schema(kind)
    definitions = generated.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(each) for each in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return inline(definitions[node["$ref"].rpartition("/")[2]])
        return {key: inline(value) for key, value in node.items() if key != "discriminator"}

    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", **inline(generated)}
    if isinstance(kind, type) and issubclass(kind, Message):
        schema["properties"]["v"] = {"type": "integer", "const": VERSION}
        # A default spares the sender an argument; the field is sent all the same.
        fields = msgspec.structs.fields(kind)
        schema["required"] = ["topic", *(field.name for field in fields if field.default is not msgspec.UNSET)]
    return schema


def viewer_schema(kind: Any) -> Schema:
    """A looser schema for MCAP viewers. Lichtblick drops a channel unless each of its properties has one `type`."""
    schema = schema_of(kind)
    merged: Schema = {}
    for variant in schema.get("anyOf", [schema]):
        merged |= {name: each for name, each in variant["properties"].items() if name not in merged}
    return {"title": schema.get("title", "Event"), **(_typed({"type": "object", "properties": merged}) or {})}


def _typed(schema: Schema) -> Schema | None:
    """None for what may be null. Such a property is left undeclared, so that every message still validates."""
    kind = schema.get("type", "string" if "enum" in schema else None)
    if kind == "array":
        return {"type": kind, "items": _typed(schema["items"])}
    if kind == "object":
        # The values of a mapping can be plotted only under names that the schema gives.
        values = schema.get("additionalProperties", {})
        names = EMOTIONS if values == {"type": "number"} else ()
        declared = schema.get("properties") or {name: {"type": "number"} for name in names}
        properties = {name: _typed(each) for name, each in declared.items()}
        return {"type": kind, "properties": {name: each for name, each in properties.items() if each}}
    encoding = {key: schema[key] for key in ("contentEncoding",) if key in schema}
    return {"type": kind, **encoding} if isinstance(kind, str) else None
