import json
import socket

import anyio
import pytest

from agentnave.adapters.json_schema.checker import JsonSchemaChecker
from agentnave.domain.errors import InvalidRequest

pytestmark = pytest.mark.anyio

TREE = {
    "type": "object",
    "properties": {"size": {"type": "integer"}, "parts": {"items": {"$ref": "#"}}},
}


def nested(levels):
    schema = {}
    for _ in range(levels - 1):
        schema = {"items": schema}
    return schema


async def test_a_recursive_schema_accepts_what_conforms_and_names_the_path_that_fails():
    checker = JsonSchemaChecker()
    await checker.check_schema(TREE)
    assert await checker.mismatch(TREE, '{"parts":\n[{"size": 1}]}') is None
    assert (
        await checker.mismatch(TREE, '{"parts": [{}, {"size": "é"}]}')
        == "$.parts[1].size: 'é' is not of type 'integer'"
    )


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "text"}, "not valid at $.type"),
        ({"pattern": "("}, "not valid at $.pattern"),
        ({"$schema": []}, "$schema"),
        ({"$ref": "#"}, "refers to itself"),
        ({"properties": {"a": {"$ref": "#/$defs/gone"}}}, "does not resolve"),
        ({"items": {"$ref": "#/x"}, "x": {"$ref": "#/gone"}}, "does not resolve"),
        ({"maximum": float("inf")}, "JSON cannot express"),
        ({"title": "x" * 256 * 1024}, "over 256 KiB"),
        (nested(65), "over 64 levels"),
        (nested(100_000), "over 64 levels"),
    ],
)
async def test_a_bad_schema_is_refused_with_its_fault(schema, words):
    with pytest.raises(InvalidRequest) as refusal:
        await JsonSchemaChecker().check_schema(schema)
    assert words in str(refusal.value)


async def test_the_deepest_allowed_schema_works():
    checker = JsonSchemaChecker()
    await checker.check_schema(nested(64))
    assert await checker.mismatch(nested(64), "[" * 64 + "]" * 64) is None


async def test_a_reference_is_never_fetched():
    checker = JsonSchemaChecker()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        schema = {"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/schema.json"}
        with pytest.raises(InvalidRequest, match="Nothing is fetched"):
            await checker.check_schema(schema)
        assert "could not be checked" in await checker.mismatch(schema, "1")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


async def test_the_named_draft_is_used():
    checker = JsonSchemaChecker()
    schema = {"maximum": 3, "exclusiveMaximum": True}
    with pytest.raises(InvalidRequest):
        await checker.check_schema(schema)
    schema["$schema"] = "http://json-schema.org/draft-04/schema#"
    await checker.check_schema(schema)
    assert "maximum of 3" in await checker.mismatch(schema, "3")


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        ("NaN", "not JSON"),
        ("[" * 100_000, "nested too deeply"),
        (json.dumps(["x\n"] * 500_000), "is not of type 'object'"),
    ],
    ids=["nan", "deep", "huge"],
)
async def test_an_awkward_answer_gets_one_short_line(answer, words):
    line = await JsonSchemaChecker().mismatch(TREE, answer)
    assert words in line
    assert len(line) < 700
    assert "\n" not in line


async def test_a_catastrophic_pattern_is_given_up_while_the_loop_runs_on():
    lines = []

    async def check():
        checker = JsonSchemaChecker(seconds=1)
        lines.append(await checker.mismatch({"pattern": "^(a+)+$"}, f'"{"a" * 80}!"'))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(check)
        await anyio.wait_all_tasks_blocked()
        assert lines == []
    assert "more than 1 s" in lines[0]
