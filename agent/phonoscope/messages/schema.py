"""The published JSON Schema: `python -m phonoscope.messages.schema > docs/schema.json`."""

import json
from typing import get_args

import msgspec

from phonoscope.messages import Message, Progress
from phonoscope.messages.live_profile import LiveProfile
from phonoscope.messages.protocol import Health, Request, Response

_ALWAYS_SENT = ("type", "schema", "id", "time")


def json_schema() -> str:
    stored = get_args(Message)
    references, definitions = msgspec.json.schema_components(
        (*stored, Health, Response, Request, Progress, LiveProfile)
    )
    for kind in stored:
        definition = definitions[kind.__name__]
        definition["required"] = sorted({*definition["required"], *_ALWAYS_SENT})
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "A Phonoscope message",
        "description": "A result, an exam summary or an alert. The payloads of the other topics "
        "are Health, LiveProfile, Progress, Request and Response, under $defs.",
        "oneOf": references[: len(stored)],
        "$defs": definitions,
    }
    return json.dumps(schema, indent=1)


if __name__ == "__main__":
    print(json_schema())
