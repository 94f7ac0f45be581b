"""JSON Schemas generated from the types that are sent and recorded."""

from typing import Any

import msgspec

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
