"""Which commands a prefix can cover. What is not plain must have no parts, and so ask."""

import pytest

from agentnave.adapters.shell_parser import parts_of
from agentnave.domain.command_prefixes import cover, words_of

PREFIXES = ("pytest", "git diff", "head", "./run tests")


def is_covered(command):
    return cover(PREFIXES, parts_of(command))


@pytest.mark.parametrize(
    "command",
    [
        "pytest",
        "  pytest -q tests/test_*.py::test_a[1] -k 'a and not b' \n",
        'pytest -k "it\'s" --x=a\\"b ~/dir ü',
        "git diff HEAD~1 HEAD^ @{u} -- . | head -n 5",
        "pytest && git diff || git  diff; head a\npytest",
        "pytest 2>&1 | head",
        "pytest >/dev/null 2> /dev/null",
        "'git' \"diff\" '$(literal); rm'",
        "./run tests a#b",
    ],
)
def test_a_plain_command_is_covered(command):
    assert is_covered(command)


@pytest.mark.parametrize(
    "command",
    [
        *("", " ", "pytests", "git difftool", "git", "git -C a diff", "'git diff'", "./pytest"),
        *("pytest; rm a", "pytest && rm a", "pytest | sh", "pytest\nrm a", "pytest & rm a"),
        *("pytest &", "pytest $(rm a)", "pytest `rm a`", 'pytest "$(rm a)"', 'pytest "`rm a`"'),
        *("pytest <(rm a)", "pytest >(rm a)", "pytest $A", "pytest ${A:=b}", "pytest $((a))"),
        *("pytest $'a'", "pytest {a,b}", "pytest > a", "pytest >> a", "pytest 2> a", "pytest &> a"),
        *("pytest >&a", "pytest < a", "pytest <<< a", "pytest <<E\na\nE", "> a pytest"),
        *("pytest >/dev/null/../../a", "pytest >/dev/null a > b", "pytest 2>&1>a", "A=1 pytest"),
        *("ASK=1 pytest", "A=1; pytest", "(pytest)", "{ pytest; }", "! pytest", "time pytest"),
        *("if pytest; then pytest; fi", "pytest() { rm a; }", "pytest 'open", "pytest # a"),
        *("pytest \\\nrm", "pytest\rrm a", "pytest\0", "pytest\u00a0a", "pytest \ud800"),
        *("pytest *(e:'rm a':)", "pytest =(rm a)", "pytest " + "a" * 20_000),
    ],
)
def test_anything_else_asks(command):
    assert not is_covered(command)


@pytest.mark.parametrize(
    "prefix", ["", " ", "''", "git *", "a; b", "A=1 b", "a $B", "a > b", "a 'b", "a\nb", "a" * 501]
)
def test_a_prefix_is_only_words(prefix):
    with pytest.raises(ValueError, match=r"blank|first words|quote|longer"):
        words_of(prefix)
