"""The child process of `JsonSchemaChecker`.

Arguments: `schema` or `answer`, and a time limit in seconds. Input: the schema on one line, then
the answer. Output: the problem as a JSON string, or null.
"""

import json
import re
import signal
import sys
from typing import Any, NoReturn, cast

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match  # pyright: ignore[reportUnknownVariableType]
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

_PART_CHARS = 300
_RECURSION_LIMIT = 4000
_ONE_OF_EACH_TYPE: tuple[Any, ...] = (None, True, 0, "", [], {})


def schema_problem(schema: Any) -> str | None:
    if not isinstance(schema.get("$schema", ""), str):
        return "is not valid at $.$schema: it must be a string"
    try:
        _draft(schema).check_schema(schema)
        root = Resource[Any].from_contents(schema, default_specification=DRAFT202012)
        _resolve_references(root, Registry[Any]().resolver_with_root(root), set())
        for value in _ONE_OF_EACH_TYPE:
            _worst_error(schema, value)
    except SchemaError as error:
        return f"is not valid at {_describe(error)}"
    except Unresolvable as error:
        return (
            f"has a $ref that does not resolve within it: {_short(repr(error.ref))}. "
            "Nothing is fetched, so put the definition under $defs"
        )
    except RecursionError:
        return "refers to itself without end"
    except (re.error, AttributeError, OverflowError, TypeError, ValueError) as error:
        return f"is not valid: {_short(str(error))}"
    return None


def answer_problem(schema: Any, text: bytes) -> str | None:
    try:
        try:
            value = json.loads(text.decode(errors="surrogatepass"), parse_constant=_refuse)
        except ValueError as error:
            return f"$: the answer is not JSON: {_short(str(error))}"
        worst = _worst_error(schema, value)
    except RecursionError:
        return "$: the answer is nested too deeply, or the schema refers to itself without end"
    except Exception as error:  # A schema can pass its own check and still fail on some value.
        return f"$: the answer could not be checked: {_short(str(error))}"
    return _describe(worst) if worst else None


def _draft(schema: Any) -> Any:
    return validator_for(schema, default=Draft202012Validator)


def _worst_error(schema: Any, value: Any) -> ValidationError | None:
    # Without a registry of our own, jsonschema downloads what it cannot resolve.
    errors = _draft(schema)(schema, registry=Registry[Any]()).iter_errors(value)
    first = next(errors, None)
    return cast(ValidationError, best_match([first])) if first else None


def _resolve_references(resource: Resource[Any], resolver: Any, seen: set[int]) -> None:
    contents = resource.contents
    if isinstance(contents, bool) or id(contents) in seen:
        return
    seen.add(id(contents))
    for keyword in ("$ref", "$dynamicRef"):
        if keyword in contents:
            # The target may lie under a keyword that the walk below does not know.
            target = resolver.lookup(contents[keyword])
            _resolve_references(DRAFT202012.create_resource(target.contents), target.resolver, seen)
    for child in resource.subresources():
        _resolve_references(child, resolver.in_subresource(child), seen)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON value")


def _describe(error: ValidationError | SchemaError) -> str:
    return f"{_short(error.json_path)}: {_short(error.message)}"


def _short(text: str) -> str:
    """One line. The middle goes, because a message starts with the value and ends with the rule."""
    if len(text) > _PART_CHARS:
        text = f"{text[: _PART_CHARS // 2]} ... {text[-_PART_CHARS // 2 :]}"
    return " ".join(text.splitlines()).encode(errors="backslashreplace").decode()


def main() -> None:
    subject, seconds = sys.argv[1:]
    # The kernel ends this process on time, even inside a pattern and with the server gone.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    sys.setrecursionlimit(_RECURSION_LIMIT)
    first_line, _, answer = sys.stdin.buffer.read().partition(b"\n")
    schema = json.loads(first_line)
    problem = schema_problem(schema) if subject == "schema" else answer_problem(schema, answer)
    json.dump(problem, sys.stdout)


if __name__ == "__main__":
    main()
