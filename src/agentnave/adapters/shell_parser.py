"""Splits a command into the simple commands that it would run, if all of it is plain.

Plain means lists and pipelines of literal words, whose only redirections join one output to
another or to /dev/null. The grammar is tree-sitter's for bash.
"""

import re
import shlex
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from agentnave.domain.command_prefixes import Words
from agentnave.domain.tool_call import ToolCall

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_LONGEST = 16 * 1024
# The grammar and the shells disagree on which of these separate words, and on a `\` at a line end.
_ODD_TEXT = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufeff]|[^\S \t\n]|\\\s|\\\Z")
_GROUPS = ("program", "list", "pipeline", "redirected_statement")
_SEPARATORS = ("&&", "||", "|", "|&", ";")
_HARMLESS_REDIRECTION = re.compile(rb"[12]?>&[12]|(?:[12&]?>>?|<) ?/dev/null")
# One word as any shell reads it. Only a wildcard or a tilde can expand, and neither runs anything.
_LITERAL_WORD = re.compile(
    r"""(?!#)(?:[^\s;&|<>(){}$`'"\\!]|\\[^\s]|'[^']*'|"(?:[^"$`\\]|\\[^$`\n])*"|@\{\w+\})+"""
)


class _NotPlain(Exception):
    pass


def with_parts(call: ToolCall) -> ToolCall:
    return replace(call, parts=parts_of(call.command))


def parts_of(command: str) -> tuple[Words, ...]:
    """Empty unless the whole command is plain."""
    if len(command) > _LONGEST or _ODD_TEXT.search(command):
        return ()
    source = command.encode()
    root = _parser().parse(source).root_node
    if root.has_error:
        return ()
    parts: list[Words] = []
    pending = [root]
    try:
        while pending:
            node = pending.pop()
            if node.type in _GROUPS:
                pending += reversed(node.children)
            elif node.type == "command":
                parts.append(_words_in(node, source))
            elif node.type not in _SEPARATORS:
                _check_redirection(node)
    except _NotPlain:
        return ()
    return tuple(parts)


def _words_in(command: "Node", source: bytes) -> Words:
    words: list[str] = []
    end = command.start_byte
    for child in command.children:
        gap, end = source[end : child.start_byte], child.end_byte
        text = source[child.start_byte : end].decode()
        is_set_apart = not words or (gap and not gap.strip(b" \t"))
        if child.type == "file_redirect":
            _check_redirection(child)
        elif is_set_apart and child.type != "variable_assignment" and _LITERAL_WORD.fullmatch(text):
            words += shlex.split(text)
        else:
            raise _NotPlain
    return tuple(words)


def _check_redirection(node: "Node") -> None:
    if not (node.type == "file_redirect" and _HARMLESS_REDIRECTION.fullmatch(node.text or b"")):
        raise _NotPlain


@cache
def _parser() -> "Parser":
    # Imported late, since most runs never ask about a command.
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
