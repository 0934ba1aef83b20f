import json
import socket

import anyio
import pytest

from agentnave.adapters.json_schema.checker import JsonSchemaChecker
from agentnave.application.ports.schemas import SchemaCheckFailed
from agentnave.domain.errors import InvalidRequest, RequestError

pytestmark = pytest.mark.anyio

TREE = {
    "type": "object",
    "properties": {"size": {"type": "integer"}, "parts": {"items": {"$ref": "#"}}},
}
LETTERS = {"pattern": r"^\p{L}+$"}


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
        ({"items": {"pattern": r"\p{Nonsense}"}}, "not valid at $.items.pattern"),
        ({**LETTERS, "minLength": "two"}, "not valid at $.minLength"),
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
        with pytest.raises(SchemaCheckFailed, match="Unresolvable"):
            await checker.mismatch(schema, "1")
        with pytest.raises(InvalidRequest, match="Nothing is fetched"):
            await checker.check_schema(schema | LETTERS)
        with pytest.raises(SchemaCheckFailed):
            await checker.mismatch(schema | LETTERS, "1")
        assert await checker.mismatch({"$schema": schema["$ref"], **LETTERS}, '"é"') is None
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
        (json.dumps(["x\n"] * 500_000), "is not of type 'object'"),
    ],
    ids=["nan", "huge"],
)
async def test_an_awkward_answer_gets_one_short_line(answer, words):
    line = await JsonSchemaChecker().mismatch(TREE, answer)
    assert words in line
    assert len(line) < 700
    assert "\n" not in line


@pytest.mark.parametrize("pattern", ["^(a+)+$", r"^(\p{L}+)+(?=x)\1$"], ids=["python", "ecma"])
async def test_a_catastrophic_pattern_is_given_up_while_the_loop_runs_on(pattern):
    failures = []

    async def check():
        with pytest.raises(SchemaCheckFailed) as failure:
            await JsonSchemaChecker(seconds=1).mismatch({"pattern": pattern}, f'"{"a" * 80}!"')
        failures.append(failure.value)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(check)
        await anyio.wait_all_tasks_blocked()
        assert failures == []
    assert "more than 1 s" in str(failures[0])
    assert "Simplify" in failures[0].hint


async def test_an_answer_too_deep_to_read_is_not_a_mismatch():
    with pytest.raises(SchemaCheckFailed, match="nested too deeply"):
        await JsonSchemaChecker().mismatch(TREE, "[" * 100_000)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import os; os.kill(os.getpid(), 9)", "the checker was ended by SIGKILL."),
        ("raise MemoryError", "the checker failed (MemoryError)."),
        ("print('hello')", "the checker's reply was not JSON."),
    ],
)
async def test_a_crash_is_neither_a_mismatch_nor_a_time_out(tmp_path, monkeypatch, code, cause):
    (worker := tmp_path / "worker.py").write_text(f"import sys; sys.stdin.read(); {code}")
    monkeypatch.setattr("agentnave.adapters.json_schema.checker._WORKER", str(worker))

    with pytest.raises(SchemaCheckFailed) as failure:
        await JsonSchemaChecker().mismatch(TREE, "{}")
    with pytest.raises(RequestError, match="output_schema could not be checked") as refusal:
        await JsonSchemaChecker().check_schema(TREE)

    assert (str(failure.value), failure.value.hint) == (cause, None)
    assert cause in str(refusal.value)


async def test_ecma_patterns_work_on_values_and_on_property_names():
    checker = JsonSchemaChecker()
    words = {"items": {**LETTERS, "format": "email"}}
    schema = {"patternProperties": {r"^(?<script>\p{Script=Han})+$": words}}

    await checker.check_schema(schema)

    assert await checker.mismatch(schema, '{"中": ["Größe"], "other": ["1"]}') is None
    assert (await checker.mismatch(schema, '{"中": ["a", "1"]}')).startswith("$['中'][1]: ")
    schema["$schema"] = "http://json-schema.org/draft-04/schema#"
    assert "does not match" in await checker.mismatch(schema, '{"中": ["1"]}')


async def test_a_large_array_is_checked_for_repeats_also_behind_a_reference():
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "uniqueItems": True,
        "properties": {"rows": {"$ref": "#"}},
    }
    rows = [{"id": number, "name": str(number)} for number in range(40_000)]
    checker = JsonSchemaChecker()

    assert await checker.mismatch(schema, json.dumps({"rows": rows})) is None
    rows.append({"name": "7", "id": 7.0})
    assert "non-unique" in await checker.mismatch(schema, json.dumps({"rows": rows}))
