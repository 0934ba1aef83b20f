"""The permission decision, with paths resolved as the launcher and the gate resolve them."""

from dataclasses import replace

import pytest

from agentnave.adapters.posix.keeper.paths import real_path
from agentnave.domain.access import Access
from agentnave.domain.permissions import Grant, can_run, decide
from agentnave.domain.protected_paths import PROTECTED_PATHS
from agentnave.domain.tool_call import ToolCall, ToolKind, spelt_paths
from tests.support.access_cases import CASES, LEVELS, lay_out

KINDS = {"READ": ToolKind.READ, "WRITE": ToolKind.EDIT, "RUN": ToolKind.COMMAND}


@pytest.fixture(params=["project", "project/.claude/worktrees"])
def root(request, tmp_path):
    """In the second, `cwd` itself lies under a protected name."""
    root = tmp_path.resolve() / request.param
    lay_out(root)
    return root


def decision(root, level, *paths, kind=ToolKind.EDIT, **more):
    cwd = str(root / "work")
    call = ToolCall("tool", kind, paths=spelt_paths(paths), **more).resolved_by(real_path, cwd)
    return decide(call, Grant(Access(level), cwd))


def test_the_table_of_cases(root):
    decided = {
        case.name: tuple(
            decision(root, level, case.path(root), kind=KINDS[case.verb]) for level in LEVELS
        )
        for case in CASES
        if not (case.name == "cwd through a link" and ".claude" in root.parts)
    }

    assert decided == {case.name: case.decisions for case in CASES if case.name in decided}


def test_a_cwd_under_a_protected_name_can_be_reached_through_a_link_above_it(root, tmp_path):
    (tmp_path / "alias").symlink_to(tmp_path / "project")
    work = tmp_path / "alias" / root.relative_to(tmp_path.resolve() / "project") / "work"

    assert decision(root, "edit", f"{work}/file") == "allow"
    assert decision(root, "edit", f"{work}/.kimi/file") == "deny"


def test_every_entry_is_protected_at_any_depth_and_in_any_case(root):
    for entry in PROTECTED_PATHS:
        for path in (entry, f"{entry}/file", f"a/b/{entry}", f"a/{entry.upper()}/file"):
            assert decision(root, "edit", path) == "deny", path
        assert decision(root, "edit", f"{entry}-notes") == "allow"


@pytest.mark.parametrize(
    "path",
    [
        *("~/file", "$HOME/file", "@file", "file:///file", " file", "a\\b", "", "a\0b", "."),
        *("to-outside/../work/file", "dangling/file", "loop/file", "../work-2/file"),
    ],
)
def test_a_doubtful_path_is_not_covered_even_beside_an_ordinary_one(root, path):
    (root / "work/loop").symlink_to("loop")

    assert decision(root, "edit", "ordinary", "plain/../ordinary") == "allow"
    assert decision(root, "edit", "ordinary", path) == "deny"
    assert decision(root, "ask", "ordinary", path) == "ask"


def test_a_link_within_cwd_that_leads_nowhere_is_not_covered(root):
    (root / "work/soon").symlink_to("later")
    assert decision(root, "edit", "soon") == "deny"

    (root / "work/later").touch()

    assert decision(root, "edit", "soon") == "allow"


def test_an_edit_with_no_path_or_an_unresolved_one_is_not_covered():
    grant, call = Grant(Access.EDIT, "/w"), ToolCall("tool", ToolKind.EDIT)
    named = replace(call, paths=spelt_paths(["/w/file"]))

    assert (decide(call, grant), decide(named, grant)) == ("deny", "deny")
    assert decide(named.resolved_by(str, "/w"), grant) == "allow"


def test_a_clis_own_objection_takes_a_call_beyond_the_level(root):
    decided = [decision(root, level, "ordinary", cli_objects=True) for level in LEVELS]

    assert decided == ["deny", "deny", "ask", "allow"]


@pytest.mark.parametrize("access", Access)
def test_the_tools_on_offer_are_those_that_can_be_allowed(root, access):
    for kind in ToolKind:
        assert can_run(kind, Grant(access, "/w")) == (
            decision(root, access, "ordinary", kind=kind) != "deny"
        )
