"""Parsers for the values of settings. Each takes a setting's text and raises `ValueError`.

Hosts pass values from JSON or TOML files, so no shell has removed quotes or expanded variables.
A parser accepts each usual way to write its value, and refuses the rest with the cause. It must
never read a value as something else without a word: a guard would then be silently off.
"""

import json
import math
import os
import re
import shlex
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import cast

from agentnave.domain.command_prefixes import words_of

Command = tuple[str, ...]
Environ = Mapping[str, str]
Parser = Callable[[str, Environ], object]

_VARIABLE = re.compile(r"\$([A-Za-z_]\w*)|\$?\{env:(\w+)\}|\$\{(\w+)(?::-([^}]*))?\}", re.ASCII)
_NAME_SEPARATORS = re.compile(r"""[\s,;:"'\[\]]+""")
_PREFIX_SEPARATORS = re.compile(r"[,\r\n]")
# A directory's name may hold these characters, so they separate only before another path.
_PATH_SEPARATORS = re.compile(r"""[\s;:]+(?=["']?[/~]|\Z)""")


def _unquoted(text: str) -> str:
    quoted = re.fullmatch(r"""(["'])((?:(?!\1).)*)\1""", text, re.DOTALL)
    return quoted[2].strip() if quoted else text


def _json_list(text: str) -> list[str] | None:
    try:
        items = cast("list[object]", json.loads(text)) if text.startswith("[") else None
    except (ValueError, RecursionError):
        return None
    return None if items is None else [str(item) for item in items]


def _words(text: str) -> list[str]:
    return [word for word in _NAME_SEPARATORS.split(text) if word]


def free_text(text: str, _: Environ) -> str:
    return text


def shell_command(text: str, _: Environ) -> str:
    """Quotes around the whole of it would make the shell take it for one program's name."""
    return _unquoted(text)


def provider_names(text: str, _: Environ) -> frozenset[str]:
    return frozenset(_words(text.lower()))


def variable_names(text: str, environ: Environ) -> frozenset[str]:
    """An error names a wrong item by its place, since it may be a key that a shell filled in."""
    names = _words(text)
    # A lone name is also the value of this setting's own variable.
    filled = [value for key, value in environ.items() if not key.upper().endswith("_WITHHOLD_ENV")]
    for place, name in enumerate(names, 1):
        if name not in environ and (name in filled or not re.fullmatch(r"[\w.-]+", name)):
            raise ValueError(
                f"item {place} is not the name of a variable; write whole names, with no $, = or *"
            )
    return frozenset(names)


def command_prefixes(text: str, _: Environ) -> tuple[str, ...]:
    """A JSON list, or items between commas or line ends. Spaces separate a prefix's words."""
    if (items := _json_list(text)) is None:
        if text.startswith("["):
            raise ValueError('expected a JSON list, such as ["pytest", "git diff"]')
        items = [_unquoted(item.strip()) for item in _PREFIX_SEPARATORS.split(_unquoted(text))]
    prefixes = tuple(item.strip() for item in items if item.strip())
    for prefix in prefixes:
        try:
            words = words_of(prefix)
        except ValueError as error:
            raise ValueError(f"{prefix[:80]!r} {error}; put commas between prefixes") from None
        if any(" " in word and "/" not in word for word in words[:2]):
            raise ValueError(f"{prefix[:80]!r} is not one command; put commas between prefixes")
    return prefixes


def one_of(*choices: str) -> Callable[[str, Environ], str]:
    """Case and punctuation do not matter, so `Read-Only` is `read_only`."""

    def letters(text: str) -> str:
        return re.sub(r"""[\s_"'-]""", "", text.lower())

    def parse(text: str, _: Environ) -> str:
        for choice in choices:
            if letters(choice) == letters(text):
                return choice
        raise ValueError(f"expected one of {', '.join(choices)}")

    return parse


def any_of(*choices: str) -> Parser:
    parse_one = one_of(*choices)
    return lambda text, environ: frozenset(parse_one(word, environ) for word in _words(text))


def number(kind: Callable[[str], float], least: float, most: float) -> Parser:
    def parse(text: str, _: Environ) -> float:
        try:
            value = kind(_unquoted(text))
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            whole = "whole " if kind is int else ""
            raise ValueError(f"expected a {whole}number from {least} to {most}")
        return value

    return parse


def _exists(text: str) -> bool:
    return os.path.lexists(os.path.expanduser(text))


def _with_variables(text: str, environ: Environ) -> str:
    """Do to a path what a shell would have done, unless it exists as it is written."""
    if _exists(text):
        return text

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2] or found[3]
        if filled := environ.get(name) or found[4]:
            return filled
        raise ValueError(f"the variable {name} is not set for the server")

    return _VARIABLE.sub(value, _unquoted(text)).replace("\\ ", " ")


def path(text: str, environ: Environ) -> str:
    text = _with_variables(text, environ)
    try:
        return str(Path(text).expanduser()) if text.startswith("~") else text
    except RuntimeError as error:
        raise ValueError("that home directory is unknown") from error


def absolute_path(text: str, environ: Environ) -> str:
    if not os.path.isabs(found := path(text, environ)):
        raise ValueError("expected an absolute path")
    return found


def executable(text: str, environ: Environ) -> str:
    found = path(text, environ)
    first, *rest = found.split() or [""]
    has_arguments = rest and (os.sep not in first or any(word[0] in "-/" for word in rest))
    if not first or (has_arguments and not os.path.lexists(found)):
        raise ValueError("expected one executable; its arguments go in AGENTNAVE_ARGS_<PROVIDER>")
    return found


def tmux_socket(text: str, environ: Environ) -> str:
    """The value of `$TMUX` works too. It is the socket's path, a pid and a session's number."""
    return re.sub(r",\d+,\d+\Z", "", path(text, environ))


def roots(text: str, environ: Environ) -> tuple[str, ...]:
    found = [
        _root(item, environ) for item in _json_list(text) or _root_items(text, environ) if item
    ]
    # An empty list would mean "anywhere", which whoever set this cannot have wanted.
    if not found:
        raise ValueError("expected at least one directory")
    return tuple(dict.fromkeys(found))


def _root_items(text: str, environ: Environ) -> list[str]:
    text = _unquoted(text)
    if text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    items: list[str] = []
    for part in map(str.strip, text.split(",")):
        part = _with_variables(part, environ)
        items += [part] if _exists(part) else _PATH_SEPARATORS.split(part)
    return items


def _root(text: str, environ: Environ) -> str:
    root = _with_variables(text, environ)
    if "*" in root and not _exists(root):
        raise ValueError("a * is not expanded; a root already covers everything under it")
    # Each machine expands its own `~`.
    return root if root.partition("/")[0] == "~" else absolute_path(root, {})


def arguments(text: str, _: Environ) -> Command:
    words = _json_list(text)
    if words is None:
        words = shlex.split(text)
        # "--model opus" with the quotes left in is meant as two arguments.
        if len(words) == 1 and re.match(r"-[\w-]+\s", words[0]):
            words = shlex.split(words[0])
    return tuple(words)


def command(text: str, environ: Environ) -> Command:
    """Variables are expanded in the program's path only. Arguments may be for a remote shell."""
    words = arguments(text, environ)
    if len(words) == 1 and not os.path.lexists(path(words[0], environ)):
        words = tuple(shlex.split(words[0]))  # The whole command was in quotes.
    if not words or not words[0]:
        raise ValueError("expected a command")
    if re.match(r"\w+=", words[0]):
        raise ValueError("no shell runs this command; to set a variable, start it with env")
    return _with_variables(words[0], environ), *words[1:]


def local_command(text: str, environ: Environ) -> Command:
    """A command that always runs on this machine, so that `~` is this user's home."""
    program, *rest = command(text, environ)
    return path(program, environ), *rest


def address(text: str, _: Environ) -> tuple[str, int]:
    host, _colon, port = _unquoted(text).rpartition(":")
    if not (port.isascii() and port.isdigit() and int(port) < 65536) or re.search(r"[/\s$]", host):
        raise ValueError("expected [host:]port")
    return host.strip("[]") or "127.0.0.1", int(port)


def token(text: str, _: Environ) -> str:
    if re.fullmatch(r"\$[A-Z_][A-Z_0-9]*|\$\{.*\}|\{(env|file):.*\}", _unquoted(text)):
        raise ValueError("it is a variable that nothing has expanded, which anybody could guess")
    return text
