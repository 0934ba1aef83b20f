"""Runs each JSON Schema check in a short-lived child process.

A regular expression holds the interpreter's lock and cannot be interrupted, so one bad `pattern`
would freeze every run. A child process can be killed. It also keeps the validators out of the
server's start-up.
"""

import hashlib
import json
import signal
import sys
from pathlib import Path
from typing import Any, cast

import anyio

from agentnave.adapters.posix.installation import restart_advice
from agentnave.adapters.posix.keeper.signals import name_of
from agentnave.application.ports.schemas import SchemaCheckFailed
from agentnave.domain import limits
from agentnave.domain.errors import InvalidRequest, RequestError
from agentnave.domain.request import JsonSchema
from agentnave.domain.text import one_line

_WORKER = str(Path(__file__).with_name("worker.py"))
_CHILDREN = 4
_REMEMBERED_SCHEMAS = 256


class JsonSchemaChecker:
    def __init__(self, seconds: float = 30) -> None:
        self._seconds = seconds
        self._children = anyio.Semaphore(_CHILDREN)
        self._valid: set[bytes] = set()

    async def check_schema(self, schema: JsonSchema) -> None:
        encoded = _within_limits(schema)
        digest = hashlib.sha256(encoded).digest()
        if digest in self._valid:
            return
        try:
            problem = await self._ask("schema", encoded)
        except SchemaCheckFailed as error:
            hint = error.hint or "Retry, or leave output_schema out."
            raise RequestError(f"output_schema could not be checked: {error} {hint}") from None
        if problem:
            raise InvalidRequest(f"output_schema {problem}")
        if len(self._valid) >= _REMEMBERED_SCHEMAS:
            self._valid.clear()
        self._valid.add(digest)

    async def mismatch(self, schema: JsonSchema, json_text: str) -> str | None:
        return await self._ask("answer", _encode(schema) + b"\n" + _utf8(json_text))

    async def _ask(self, subject: str, payload: bytes) -> str | None:
        command = [sys.executable, "-P", _WORKER, subject, str(self._seconds)]
        try:
            async with self._children:
                done = await anyio.run_process(command, input=payload, check=False)
        except (OSError, anyio.BrokenResourceError) as error:
            raise _failure(
                f"the checker did not start ({str(error) or type(error).__name__})"
            ) from error
        if done.returncode == -signal.SIGALRM:
            raise SchemaCheckFailed(
                f"the check needs more than {self._seconds:g} s.",
                "Simplify the schema's patterns and references, or ask for a smaller answer.",
            )
        if done.returncode < 0:
            raise _failure(f"the checker was ended by {name_of(-done.returncode)}")
        if done.returncode > 0:
            last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            cause = one_line(last_line, 400) or f"exit code {done.returncode}"
            raise _failure(f"the checker failed ({cause})")
        try:
            return json.loads(done.stdout)
        except ValueError:
            raise _failure("the checker's reply was not JSON") from None


def _failure(problem: str) -> SchemaCheckFailed:
    return SchemaCheckFailed(f"{problem}.", restart_advice())


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _encode(schema: JsonSchema) -> bytes:
    return _utf8(
        json.dumps(dict(schema), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    )


def _within_limits(schema: JsonSchema) -> bytes:
    too_large = InvalidRequest(f"output_schema is over {limits.SCHEMA_BYTES // limits.KIB} KiB")
    level: list[Any] = [dict(schema)]
    values = 0
    for _ in range(limits.SCHEMA_DEPTH):
        values += sum(map(len, level))
        if values > limits.SCHEMA_BYTES:
            raise too_large
        level = [child for node in level for child in _containers_in(node)]
    if level:
        raise InvalidRequest(f"output_schema is nested over {limits.SCHEMA_DEPTH} levels deep")
    try:
        encoded = _encode(schema)
    except ValueError as error:
        raise InvalidRequest("output_schema holds a number that JSON cannot express") from error
    if len(encoded) > limits.SCHEMA_BYTES:
        raise too_large
    return encoded


def _containers_in(node: Any) -> list[Any]:
    children = cast("dict[str, Any]", node).values() if isinstance(node, dict) else node
    return [child for child in children if isinstance(child, dict | list)]
