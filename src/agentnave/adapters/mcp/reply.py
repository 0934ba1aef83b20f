"""The base of every tool's reply model."""

import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

Json = dict[str, Any]

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


class Reply(BaseModel):
    """A reply, or an object inside one. The tool's output schema is made from it.

    A field without a default is always sent, even as null. A field with a default is left out
    while it has that value. A reply holds its texts whole: the server shortens them later, by the
    rules in `shortening.py` that the fields declare.
    """

    model_config = ConfigDict(frozen=True, from_attributes=True, defer_build=True)

    @classmethod
    def of(cls, source: object, **more: object) -> Self:
        """Fills each field from `more`, or else from the attribute of `source` with that name."""
        found = {name: getattr(source, name) for name in cls.model_fields if hasattr(source, name)}
        return cls.model_validate(found | more)

    def as_json(self) -> Json:
        """The fields that are to be sent, before any is shortened."""
        return self.model_dump(mode="json", exclude_defaults=True)


def encode(value: object) -> str:
    """The JSON text of a reply or a part of one. `MAX_OUTPUT_CHARS` limits this text's length."""
    return _ENCODER.encode(value)
