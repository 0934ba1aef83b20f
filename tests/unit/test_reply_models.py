"""The reply models keep up with the domain, and the tools' schemas with the models."""

import pkgutil
from dataclasses import fields
from importlib import import_module

import pytest

from agentnave.adapters import mcp
from agentnave.adapters.mcp.arguments import Arguments
from agentnave.adapters.mcp.core import run_reply
from agentnave.adapters.mcp.fitting import fit
from agentnave.adapters.mcp.reply import Reply
from agentnave.adapters.mcp.schema import input_schema, output_schema
from agentnave.domain.result import Error, ErrorCode, Report, Result, Snapshot, Status
from agentnave.domain.usage import Usage


def models_based_on(base):
    modules = pkgutil.walk_packages(mcp.__path__, f"{mcp.__name__}.")
    found = {
        value
        for module in modules
        for value in vars(import_module(module.name)).values()
        if isinstance(value, type) and issubclass(value, base) and value is not base
    }
    return sorted(found, key=lambda model: model.__name__)


@pytest.mark.parametrize(
    ("value", "model"),
    [
        (Result, run_reply.ResultReply),
        (Snapshot, run_reply.SnapshotReply),
        (Error, run_reply.ErrorReply),
        (Usage, run_reply.UsageReply),
    ],
)
def test_a_reply_model_has_exactly_the_fields_of_its_domain_value(value, model):
    read = {field.validation_alias or name for name, field in model.model_fields.items()}
    assert read == {field.name for field in fields(value)}


def sent(**report):
    reply = run_reply.RunReply.of_report(Report("id", **report))
    return fit(run_reply.RunReply, reply.as_json(), 2000)


def test_required_fields_are_sent_as_null_and_the_others_are_left_out():
    error = Error(ErrorCode.CANCELLED, "Stopped.", "Retry.")
    assert sent(result=Result(Status.CANCELLED, "claude", "", None, 1, error=error)) == {
        "invocation_id": "id",
        "state": "finished",
        "result": {
            "status": "cancelled",
            "provider": "claude",
            "output": "",
            "session_id": None,
            "provider_usage": {},
            "duration_ms": 1,
            "error": {
                "code": "cancelled",
                "message": "Stopped.",
                "details": None,
                "hint": "Retry.",
            },
        },
    }
    assert sent(snapshot=Snapshot("running", 0))["snapshot"] == {
        "phase": "running",
        "elapsed_ms": 0,
        "last_event_age_ms": None,
    }


def test_empty_values_that_mean_something_are_sent():
    empty = {
        "provider_usage": Usage(input_tokens=0),
        "structured_json": "null",
        "changed_files": (),
    }
    result = sent(result=Result(Status.SUCCEEDED, "claude", "null", "s", 1, **empty))["result"]
    keys = ("provider_usage", "structured_output", "changed_files", "error")
    assert [result[key] for key in keys] == [{"input_tokens": 0}, None, [], None]


def comparable(schema, definitions=None):
    """The schema without references, nulls and remarks, which the two generators spell apart."""
    definitions = schema.get("$defs", definitions)
    schema = dict(schema)
    if choices := schema.pop("anyOf", None):
        (only,) = (choice for choice in choices if choice != {"type": "null"})
        schema |= only
    if reference := schema.pop("$ref", None):
        schema |= definitions[reference.rpartition("/")[2]]
    if isinstance(schema.get("type"), list):
        schema["type"] = schema["type"][0]
    if "properties" in schema:
        schema["properties"] = {
            name: comparable(part, definitions) for name, part in schema["properties"].items()
        }
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = comparable(schema[key], definitions)
    return {
        key: value
        for key, value in schema.items()
        if key not in ("$defs", "title", "description", "default")
        and (key, value) not in (("required", []), ("additionalProperties", True))
    }


@pytest.mark.parametrize("model", models_based_on(Arguments))
def test_an_input_schema_has_every_rule_that_pydantic_checks(model):
    assert comparable(input_schema(model)) == comparable(model.model_json_schema())


@pytest.mark.parametrize("model", models_based_on(Reply))
def test_an_output_schema_says_what_pydantic_would(model):
    assert comparable(output_schema(model)) == comparable(model.model_json_schema(by_alias=False))
