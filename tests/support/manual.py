"""Reads the manual's examples from its pages, so that a page cannot drift from its test."""

import json
import re
from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = ["README", *(str(p.relative_to(ROOT / "docs"))[:-3] for p in ROOT.glob("docs/**/*.md"))]
PROJECT = "/src/app"
"""Where the manual's reader has their project."""


def page_text(page):
    return (ROOT / ("README.md" if page == "README" else f"docs/{page}.md")).read_text()


def examples_by_heading(page):
    found, heading = {}, None
    tokens = MarkdownIt().parse(page_text(page))
    for token, following in zip(tokens, [*tokens[1:], None], strict=True):
        if token.type == "heading_open":
            heading = following.content.replace("`", "")
        elif token.type == "fence":
            found.setdefault(heading, []).append(token.content)
    return found


def example(page, heading, position=0):
    """A code block under that heading. Give literals: test_manual.py looks for these calls."""
    return examples_by_heading(page)[heading][position]


def pattern_of(text):
    """In the manual, `…` stands for any text."""
    return re.compile(".*".join(map(re.escape, text.split("…"))), re.DOTALL)


def assert_shows(shown, real):
    """The manual may leave keys out, but no item of a list."""
    if isinstance(shown, dict):
        assert shown.keys() <= real.keys(), (shown, real)
        for key, value in shown.items():
            assert_shows(value, real[key])
    elif isinstance(shown, list):
        assert len(shown) == len(real), (shown, real)
        for pair in zip(shown, real, strict=True):
            assert_shows(*pair)
    elif isinstance(shown, str):
        assert pattern_of(shown).fullmatch(real), (shown, real)
    else:
        assert shown == real


def play(exchange, server, folder):
    """Makes each call after a `>`, and checks its reply against what follows the `<`.

    An id such as `"ID1"` stands for whatever the first reply that shows it has there.
    Returns the replies.
    """
    ids, replies = {}, []
    for step in re.split(r"^> ", exchange.replace(PROJECT, str(folder)), flags=re.MULTILINE)[1:]:
        tool, arguments, shown = re.fullmatch(r"(\w+) (.*?)\n< (.*)", step, re.DOTALL).groups()
        replies.append(reply := server.call(tool, **json.loads(_filled(arguments, ids))))
        print(tool, reply)  # shown with a failure
        ids = dict(_ids_in(json.loads(shown), reply)) | ids
        assert_shows(json.loads(_filled(shown, ids)), reply)
    assert replies, exchange
    return replies


def _filled(text, ids):
    return re.sub(r"\bID\d\b", lambda name: ids[name[0]], text)


def _ids_in(shown, real):
    if isinstance(shown, dict):
        for key in shown.keys() & real.keys():
            yield from _ids_in(shown[key], real[key])
    elif isinstance(shown, list):
        for pair in zip(shown, real, strict=False):
            yield from _ids_in(*pair)
    elif isinstance(shown, str) and re.fullmatch(r"ID\d", shown):
        yield shown, real
