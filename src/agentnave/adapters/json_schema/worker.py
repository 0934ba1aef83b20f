"""The child process of `JsonSchemaChecker`.

Arguments: `schema` or `answer`, and a time limit in seconds. Input: the schema on one line, then
the answer. Output: the problem as a JSON string, or null. If it cannot decide, it says why on
stderr and exits with code 1.

Two libraries are used, because they disagree about some schemas, and a schema that an earlier
release accepted must keep its meaning:

- `jsonschema` judges every schema whose patterns Python can read. It also checks every schema's
  structure and references.
- `jsonschema_rs` judges a schema that has a pattern which only ECMA-262 knows. It also checks
  `uniqueItems` for both, since `jsonschema` compares every pair of items.
"""

import json
import re
import signal
import sys
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, cast

import jsonschema
import jsonschema_rs
from jsonschema import SchemaError, ValidationError
from jsonschema.exceptions import best_match  # pyright: ignore[reportUnknownVariableType]
from jsonschema.validators import validator_for
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

_PART_CHARS = 300
_RECURSION_LIMIT = 4000
_ONE_OF_EACH_TYPE: tuple[Any, ...] = (None, True, 0, "", [], {})
_ECMA_VALIDATORS: dict[Any, Any] = {
    jsonschema.Draft4Validator: jsonschema_rs.Draft4Validator,
    jsonschema.Draft6Validator: jsonschema_rs.Draft6Validator,
    jsonschema.Draft7Validator: jsonschema_rs.Draft7Validator,
    jsonschema.Draft201909Validator: jsonschema_rs.Draft201909Validator,
    jsonschema.Draft202012Validator: jsonschema_rs.Draft202012Validator,
}
# A pattern that reaches this limit counts as "no match", so the time limit must come first.
_ECMA_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=sys.maxsize)

Judge = Callable[[Any], str | None]
"""Gives the path and the rule that a value breaks, or None if it conforms."""


class _Undecided(Exception):
    """The answer may or may not conform. The message says why that is unknown."""


def schema_problem(schema: Any) -> str | None:
    if not isinstance(schema.get("$schema", ""), str):
        return "is not valid at $.$schema: it must be a string"
    try:
        _draft(schema).check_schema(schema, format_checker=_formats_except_regex(schema))
        root = Resource[Any].from_contents(schema, default_specification=DRAFT202012)
        _resolve_references(root, Registry[Any]().resolver_with_root(root), set())
        judge = _judge_for(schema)
        for value in _ONE_OF_EACH_TYPE:
            judge(value)
    except SchemaError as error:
        return f"is not valid at {_describe(error.json_path, error.message)}"
    except jsonschema_rs.ValidationError as error:
        return f"is not valid at {_describe_ecma(error)}"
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
    """Raises `_Undecided`."""
    try:
        try:
            value = json.loads(text.decode(errors="surrogatepass"), parse_constant=_refuse)
        except ValueError as error:
            return f"$: the answer is not JSON: {_short(str(error))}"
        try:
            return _judge_for(schema)(value)
        except re.error:
            # The meta-schema does not reach every pattern, such as draft 4's property patterns.
            return _ecma_judge(schema)(value)
    except RecursionError:
        raise _Undecided(
            "the answer is nested too deeply, or the schema refers to itself without end"
        ) from None
    except Exception as error:  # A schema can pass its own check and still fail on some value.
        raise _Undecided(_short(str(error) or type(error).__name__)) from None


def _draft(schema: Any) -> Any:
    return validator_for(schema, default=jsonschema.Draft202012Validator)


def _formats_except_regex(schema: Any) -> jsonschema.FormatChecker:
    formats = jsonschema.FormatChecker(())
    formats.checkers = dict(_draft(schema).FORMAT_CHECKER.checkers)
    del formats.checkers["regex"]
    return formats


def _judge_for(schema: Any) -> Judge:
    """Pick the library. The schema must be valid, apart from its patterns."""
    try:
        _draft(schema).check_schema(schema)
    except SchemaError:
        if _draft(schema) not in _ECMA_VALIDATORS:
            raise
        return _ecma_judge(schema)
    # Without a registry of our own, jsonschema downloads what it cannot resolve.
    validator = _draft(schema)(schema, registry=Registry[Any]())

    def judge(value: Any) -> str | None:
        if not (first := next(validator.iter_errors(value), None)):
            return None
        worst = cast(ValidationError, best_match([first]))
        return _describe(worst.json_path, worst.message)

    return judge


def _ecma_judge(schema: Any) -> Judge:
    validator = _ECMA_VALIDATORS[_draft(schema)](
        schema, offline=True, validate_formats=False, pattern_options=_ECMA_PATTERNS
    )

    def judge(value: Any) -> str | None:
        try:
            validator.validate(value)
        except jsonschema_rs.ValidationError as error:
            if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.BacktrackLimitExceeded):
                raise _Undecided(error.message) from None
            return _describe_ecma(error)
        return None

    return judge


def _speed_up_unique_items() -> None:
    """Change the drafts in place. A subclass would be dropped at each nested `$schema`."""
    drafts: list[Any] = [jsonschema.Draft3Validator, *_ECMA_VALIDATORS]
    compare_every_pair = drafts[0].VALIDATORS["uniqueItems"]
    unique = jsonschema_rs.Draft202012Validator({"uniqueItems": True}, offline=True)

    def unique_items(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[Any]:
        try:
            if wanted and not unique.is_valid(value):
                yield ValidationError(f"{value!r} has non-unique elements")
        except ValueError:  # Rust cannot hold every Python string, such as a lone surrogate.
            yield from compare_every_pair(validator, wanted, value, schema)

    for draft in drafts:
        draft.VALIDATORS["uniqueItems"] = unique_items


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


def _describe(path: str, message: str) -> str:
    return f"{_short(path)}: {_short(message)}"


def _describe_ecma(error: jsonschema_rs.ValidationError) -> str:
    return _describe(ValidationError("", path=error.instance_path).json_path, error.message)


def _short(text: str) -> str:
    """One line, cut in the middle: a message starts with the value and ends with the rule."""
    if len(text) > _PART_CHARS:
        text = f"{text[: _PART_CHARS // 2]} ... {text[-_PART_CHARS // 2 :]}"
    return " ".join(text.splitlines()).encode(errors="backslashreplace").decode()


def main() -> None:
    subject, seconds = sys.argv[1:]
    # The kernel ends this process on time, even inside a pattern and even if the server is gone.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    sys.setrecursionlimit(_RECURSION_LIMIT)
    _speed_up_unique_items()
    first_line, _, answer = sys.stdin.buffer.read().partition(b"\n")
    schema = json.loads(first_line)
    try:
        problem = schema_problem(schema) if subject == "schema" else answer_problem(schema, answer)
    except _Undecided as error:
        sys.exit(str(error))
    json.dump(problem, sys.stdout)


if __name__ == "__main__":
    main()
