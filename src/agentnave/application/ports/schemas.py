"""The port that checks answers against the caller's JSON Schema. Nothing is ever fetched."""

from typing import Protocol

from agentnave.domain.request import JsonSchema


class SchemaCheckFailed(Exception):
    """The check gave no verdict, so the answer may well conform. This is never a mismatch.

    The message gives the cause, worded to follow "could not be checked: ".
    """

    def __init__(self, cause: str, hint: str | None = None) -> None:
        super().__init__(cause)
        self.hint = hint
        """What to do next, if the cause tells."""


class SchemaChecker(Protocol):
    async def check_schema(self, schema: JsonSchema) -> None:
        """Check a schema before its run starts.

        Raises `InvalidRequest` if it is invalid, is past a limit, or has a `$ref` that does not
        resolve within it. Raises a plain `RequestError` if it could not be checked.
        """
        ...

    async def mismatch(self, schema: JsonSchema, json_text: str) -> str | None:
        """One line with the path that failed and why, or None if the value conforms.

        Raises `SchemaCheckFailed` if the check ran out of time, crashed or could not start.
        """
        ...
