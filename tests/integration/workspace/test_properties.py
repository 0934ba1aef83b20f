"""For random trees and edits on real Git: apply equals working in place, and undo is exact."""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import anyio
from hypothesis import given, settings
from hypothesis import strategies as st

from agentnave import RequestError
from tests.support.repositories import commit_all, git, repository
from tests.support.workspace import Workspace, exactly, git_state, numbered, registered, status

# The file system of macOS takes only names that are valid UTF-8.
NAMES = st.sampled_from(["a", "b", "c d", "é\n", "-" if sys.platform == "darwin" else "-\udcff"])
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
CONTENTS = st.sampled_from([b"", b"one\n", b"two", b"x\r\ny\r\n", b"\0\xff", b"one\ntwo\n"])
MODES = st.sampled_from([0o644, 0o755, 0o600, 0o664, 0o700])
EDITS = st.lists(
    st.one_of(
        st.tuples(st.just("write"), PATHS, CONTENTS),
        st.tuples(st.just("link"), PATHS, st.sampled_from(["a", "../b", "/nowhere"])),
        st.tuples(st.just("chmod"), st.integers(0, 9), MODES),
        st.tuples(st.just("append"), st.integers(0, 9), CONTENTS),
        st.tuples(st.just("move"), st.integers(0, 9), PATHS),
        st.tuples(st.just("delete"), st.integers(0, 9), st.none()),
    ),
    max_size=6,
)
TREES = st.tuples(EDITS, EDITS, EDITS)


def make_room(root, name):
    """Whatever is in the way goes, so that files, links and folders replace each other."""
    path = root / name
    for above in reversed(Path(name).parents[:-1]):
        if (root / above).is_symlink() or (root / above).is_file():
            (root / above).unlink()
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def edit(root, edits):
    for kind, which, value in edits:
        if kind == "write":
            make_room(root, which).write_bytes(value)
        elif kind == "link":
            make_room(root, which).symlink_to(value)
        elif names := sorted(exactly(root)):
            path = root / names[which % len(names)]
            if kind == "delete":
                path.unlink()
            elif kind == "move":
                os.rename(path, aside := root / "moving")
                os.rename(aside, make_room(root, value))
            elif kind == "chmod" and not path.is_symlink():
                path.chmod(value)
            elif not path.is_symlink():
                path.write_bytes(path.read_bytes() + value)


def tree(folder, layers):
    committed, staged, unstaged = layers
    root = repository(folder / "project")
    edit(root, committed)
    commit_all(root)
    edit(root, staged)
    git(root, "add", "-A")
    edit(root, unstaged)
    return root


def in_new_folder(test):
    with tempfile.TemporaryDirectory() as folder:
        folder = Path(folder).resolve()
        anyio.run(test, folder, Workspace(folder / "worktrees"))


@settings(max_examples=40)
@given(TREES, EDITS)
def test_apply_equals_working_in_place_and_undo_reverses_it(layers, edits):
    async def test(folder, workspace):
        root = tree(folder, layers)
        before, kept = exactly(root), git_state(root)
        shutil.copytree(root, twin := folder / "twin", symlinks=True)
        edit(twin, edits)

        def work(cwd):
            assert (exactly(cwd), status(cwd)) == (before, status(root))
            edit(cwd, edits)

        run = await workspace.isolated(root, work)
        assert exactly(root) == before
        assert workspace.path.exists() == (exactly(twin) != before)
        if workspace.path.exists():
            await workspace.apply(run)
            assert exactly(root) == exactly(twin)
            await workspace.undo(run)
            assert exactly(root) == before
            await workspace.apply(run)
            assert exactly(root) == exactly(twin)
        assert (git_state(root), registered(root)) == (kept, [])

    in_new_folder(test)


@settings(max_examples=40)
@given(TREES, EDITS)
def test_undo_gives_back_every_byte_mode_and_link(layers, edits):
    async def test(folder, workspace):
        root = tree(folder, layers)
        before, kept = exactly(root), git_state(root)
        run = await workspace.in_place(root, lambda cwd: edit(cwd, edits))
        if (after := exactly(root)) == before:
            assert await workspace.changes.find(run) is None
            return
        done = await workspace.undo(run)
        assert (exactly(root), git_state(root)) == (before, kept)
        removed = {name: file for name, file in after.items() if before.get(name) != file}
        assert (exactly(done.saved_in) if done.saved_in else {}) == removed

    in_new_folder(test)


@settings(max_examples=40)
@given(TREES, EDITS, EDITS)
def test_after_other_edits_apply_does_all_or_nothing(layers, agents, users):
    async def test(folder, workspace):
        root = tree(folder, layers)
        base = exactly(root)
        run = await workspace.isolated(root, lambda cwd: edit(cwd, agents))
        if not workspace.path.exists():
            return
        theirs = exactly(workspace.path)
        edit(root, users)
        mine = exactly(root)
        with suppress(RequestError):
            await workspace.apply(run)
        now = exactly(root)
        if workspace.path.exists():
            assert (now, exactly(workspace.path)) == (mine, theirs)
            return
        for name in {*base, *mine, *theirs}:
            if base.get(name) == theirs.get(name):
                assert now.get(name) == mine.get(name)
            elif base.get(name) == mine.get(name):
                assert now.get(name) == theirs.get(name)
        await workspace.undo(run)
        assert exactly(root) == mine

    in_new_folder(test)


@settings(max_examples=15)
@given(st.sets(st.integers(0, 3), min_size=1, max_size=3))
def test_edits_to_other_lines_are_merged(blocks):
    agents = [(block * 4, "agent") for block in blocks]
    users = [(block * 4, "user") for block in set(range(4)) - blocks]

    async def test(folder, workspace):
        root = repository(folder / "project")
        (root / "file").write_text(numbered(count=16))
        run = await workspace.isolated(
            root, lambda cwd: (cwd / "file").write_text(numbered(*agents, count=16))
        )
        (root / "file").write_text(numbered(*users, count=16))
        await workspace.apply(run)
        assert (root / "file").read_text() == numbered(*agents, *users, count=16)

    in_new_folder(test)
