"""Checking answers against the caller's JSON Schema. Nothing is ever fetched."""

from typing import Protocol

from agentnave.domain.request import JsonSchema


class SchemaChecker(Protocol):
    async def check_schema(self, schema: JsonSchema) -> None:
        """Raises `InvalidRequest` for a schema that is invalid, past a limit, or has a `$ref`
        that does not resolve within itself."""
        ...

    async def mismatch(self, schema: JsonSchema, json_text: str) -> str | None:
        """One line with the path that failed and why, or None if the value conforms."""
        ...
