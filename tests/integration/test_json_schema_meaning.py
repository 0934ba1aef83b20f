"""A schema that the first release accepted is still accepted, and means the same.

That release judged with plain `jsonschema`, so plain `jsonschema` is the reference here.
"""

import json
import subprocess
import sys

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for

DRAFTS = [
    *(f"http://json-schema.org/draft-0{number}/schema#" for number in (3, 4, 6, 7)),
    *(f"https://json-schema.org/draft/{date}/schema" for date in ("2019-09", "2020-12")),
    "https://example.invalid/unknown-draft",
]
PATTERNS = [
    r"^(?P<n>a)(?P=n)$",
    r"\Aa\Z",
    "(?i)^a$",
    "(?x) a",
    r"^\w$",
    r"^\d$",
    "^a$",
    "^a{,2}$",
]
SCHEMAS = [
    *({"pattern": pattern} for pattern in PATTERNS),
    {"patternProperties": {r"^\w\Z": {"type": "null"}}, "additionalProperties": False},
    *({"format": name} for name in ("email", "date", "regex", "unheard-of")),
    {"contentMediaType": "application/json", "contentEncoding": "base64"},
    {"dependencies": {"é": ["b"]}},
    {"type": "integer"},
    {"multipleOf": 0.01},
    {"uniqueItems": True},
    {"uniqueItems": False},
    {"enum": [1, [True]]},
    {"prefixItems": [{"type": "null"}], "unevaluatedItems": False},
]
VALUES = [
    *("a", "A", "aa", "a\n", "é", "\u0663", "(", None, True, 1, 1.0, 0.07, 10**30, {"é": None}),
    *({"é": 1}, [None], [True], [1, 1.0], [1, True], [0, False], [0, -0.0], [[1], [1.0]]),
    *([{"a": 1, "b": 2}, {"b": 2, "a": 1}], [2**53 + 1, 2.0**53], [10**30, 10**30 + 1]),
    *(["\ud800", "a"], ["\ud800", "\ud800"]),
]
# The worker changes `jsonschema` in place, so it gets a process of its own.
WORKER = """
import json, sys
from agentnave.adapters.json_schema import worker
worker._speed_up_unique_items()
schemas, values = json.load(sys.stdin)
judges = (worker.schema_problem(schema) or worker._judge_for(schema) for schema in schemas)
print(json.dumps([j if isinstance(j, str) else [j(v) is None for v in values] for j in judges]))
"""


def test_every_draft_keeps_its_verdicts():
    schemas = SCHEMAS + [{"$schema": draft, **schema} for draft in DRAFTS for schema in SCHEMAS]

    printed = subprocess.check_output(
        [sys.executable, "-c", WORKER], input=json.dumps([schemas, VALUES]).encode()
    )

    for schema, verdicts in zip(schemas, json.loads(printed), strict=True):
        reference = validator_for(schema, default=Draft202012Validator)(schema)
        assert verdicts == [reference.is_valid(value) for value in VALUES], schema
