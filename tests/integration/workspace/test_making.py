"""What a new worktree holds, in the kinds of repository that people have."""

import os
import subprocess
import time

import pytest

from agentnave import RequestError
from tests.support.manual import example
from tests.support.repositories import commit_all, git, repository, write
from tests.support.workspace import Workspace, exactly, git_state, numbered, registered, status

pytestmark = pytest.mark.anyio


def same_as(root, but=()):
    """A run that only checks its worktree."""
    files = {name: file for name, file in exactly(root).items() if name not in but}
    listed = status(root)

    def check(cwd):
        assert (exactly(cwd), status(cwd)) == (files, listed)

    return check


async def test_it_begins_as_cwd_is_now(workspace, dirty):
    write(dirty, "later", "intended")
    git(dirty, "add", "-N", "intended")
    git(dirty, "update-index", "--assume-unchanged", "clean")
    git(dirty, "update-index", "--skip-worktree", "sub/file")
    write(dirty, "local", "clean", "sub/file")
    kept = git_state(dirty)

    def check(cwd):
        same_as(dirty, but=["old.log"])(cwd)
        assert git(cwd, "ls-files", "-v", "--stage") == git(dirty, "ls-files", "-v", "--stage")
        assert git(cwd, "log") == git(dirty, "log")
        git(cwd, "fsck")

    await workspace.isolated(dirty, check)
    assert (git_state(dirty), registered(dirty), workspace.path.exists()) == (kept, [], False)


@pytest.mark.parametrize(
    "prepare",
    [
        ("update-index", "--split-index"),
        ("update-index", "--index-version", "4"),
        ("checkout", "-q", "--detach"),
        ("sparse-checkout", "set", "sub"),
        ("sparse-checkout", "set", "--sparse-index", "sub"),
        ("sparse-checkout", "set", "--no-cone", "/sub"),
    ],
    ids=" ".join,
)
async def test_other_kinds_of_index(workspace, tmp_path, prepare):
    root = repository(tmp_path / "project", "top", "sub/file", "far/file")
    git(root, *prepare)

    def work(cwd):
        same_as(root)(cwd)
        write(cwd, "new", "sub/file")

    run = await workspace.isolated(root, work)
    assert (await workspace.apply(run)).changed_files == ("sub/file",)
    assert status(root) == " M sub/file\n"


@pytest.mark.parametrize("options", [(), ("--object-format=sha256",)], ids=["sha1", "sha256"])
@pytest.mark.parametrize("has_commit", [False, True])
async def test_a_young_repository(workspace, tmp_path, options, has_commit):
    root = repository(tmp_path / "project", options=options)
    write(root, numbered(), "file")
    if has_commit:
        commit_all(root)

    def work(cwd):
        same_as(root)(cwd)
        write(cwd, numbered((0, "agent")), "file")

    run = await workspace.isolated(root, work)
    write(root, numbered((9, "user")), "file")
    await workspace.apply(run)
    assert (root / "file").read_text() == numbered((0, "agent"), (9, "user"))


async def test_in_the_middle_of_a_merge(workspace, tmp_path):
    root = repository(tmp_path / "project", "file")
    for branch in ("one", "two"):
        git(root, "checkout", "-q", "-b", branch, *(["HEAD~"] if branch == "two" else []))
        write(root, branch, "file")
        commit_all(root)
    with pytest.raises(subprocess.CalledProcessError):
        git(root, "merge", "one")
    assert status(root) == "UU file\n"
    await workspace.isolated(root, same_as(root))


async def test_from_a_subfolder_of_a_linked_worktree(workspace, dirty, tmp_path):
    git(dirty, "worktree", "add", "-q", "--detach", linked := tmp_path / "linked")
    run = await workspace.isolated(linked / "sub", lambda cwd: write(cwd, "x", "file", "../top"))
    assert (await workspace.apply(run)).changed_files == ("../top", "file")
    assert (status(linked), registered(dirty)) == (" M sub/file\n?? top\n", [str(linked)])


async def test_no_hook_or_filter_runs_and_filtered_files_are_as_on_disk(workspace, tmp_path):
    """As with LFS: Git stores one thing, and the work tree has another."""
    root, ran = repository(tmp_path / "project"), tmp_path / "ran"
    git(root, "config", "filter.big.clean", f"echo clean >> {ran}; tr a-z A-Z")
    git(root, "config", "filter.big.smudge", f"echo smudge >> {ran}; tr A-Z a-z")
    write(root, "*.big filter=big\n*.dos eol=crlf\n", ".gitattributes")
    write(root, "content\n", "file.big")
    write(root, numbered().replace("\n", "\r\n"), "file.dos")
    for name in ("file.big", "file.dos"):
        os.utime(root / name, (time.time() - 9, time.time() - 9))
    commit_all(root)
    for hook in ("post-checkout", "reference-transaction", "post-index-change"):
        write(root, f"#!/bin/sh\necho {hook} >> {ran}\n", f".git/hooks/{hook}")
        (root / ".git/hooks" / hook).chmod(0o755)
    git(root, "config", "core.fsmonitor", f"echo fsmonitor >> {ran}")
    ran.write_text("")

    def work(cwd):
        assert exactly(cwd) == exactly(root)
        assert git(cwd, "-c", "core.fsmonitor=", "--no-optional-locks", "status", "-s") == b""
        write(cwd, "other\n", "file.big")
        write(cwd, numbered((0, "agent")).replace("\n", "\r\n"), "file.dos")

    run = await workspace.isolated(root, work)
    write(root, numbered((9, "user")).replace("\n", "\r\n"), "file.dos")
    await workspace.apply(run)
    both = numbered((0, "agent"), (9, "user")).replace("\n", "\r\n").encode()
    assert [(root / name).read_bytes() for name in ("file.big", "file.dos")] == [b"other\n", both]
    await workspace.undo(run)
    assert ran.read_text() == ""

    git(root, "worktree", "add", "-q", "--detach", tmp_path / "plain")
    assert {"smudge", "post-checkout"} <= set(ran.read_text().split())


async def test_submodules_and_nested_repositories(workspace, tmp_path):
    library = repository(tmp_path / "library")
    write(library, numbered(), "code")
    commit_all(library)
    root = repository(tmp_path / "project", "file")
    for name in ("used", "unused"):
        git(root, "submodule", "-q", "add", str(library), name)
    commit_all(root)
    git(root, "submodule", "-q", "deinit", "unused")
    write(root, "mine", "used/untracked")
    repository(root / "nested", "inner")

    def work(cwd):
        same_as(root)(cwd)
        write(cwd, numbered((0, "agent")), "used/code", "nested/new")

    run = await workspace.isolated(root, work)
    write(root, numbered((9, "user")), "used/code")
    assert (await workspace.apply(run)).changed_files == ("nested/new", "used/code")
    assert (root / "used/code").read_text() == numbered((0, "agent"), (9, "user"))
    assert [registered(root / name) for name in ("", "used", "nested")] == [[], [], []]


async def test_a_link_is_never_followed(workspace, dirty, tmp_path):
    write(tmp_path, "secret", "outside/file")
    (dirty / "sub/file").unlink()
    (dirty / "sub").rmdir()
    (dirty / "sub").symlink_to(tmp_path / "outside")
    os.mkfifo(dirty / "pipe")
    await workspace.isolated(dirty, same_as(dirty, but=["old.log"]))
    assert exactly(tmp_path / "outside") == {"file": (b"secret", "0o644")}


@pytest.mark.parametrize("is_hidden", [True, False])
async def test_hidden_files_are_not_copied(workspace, dirty, is_hidden):
    write(dirty, "key", ".ssh/id", ".env")
    write(dirty, ".env\n", ".worktreeinclude")
    hidden = [f"{dirty}/.ssh", f"{dirty}/.env"] if is_hidden else []
    seen = {}
    await workspace.isolated(dirty, lambda cwd: seen.update(exactly(cwd)), hidden=hidden)
    assert (".ssh/id" in seen, ".env" in seen) == (not is_hidden, not is_hidden)


@pytest.mark.parametrize(
    "rules",
    [b".env\nout/\n!skip\n", b"\xef\xbb\xbf.env\r\n# a comment\r\n\r\n/out/kept/**  \r\n"],
    ids=["plain", "from Windows"],
)
async def test_worktreeinclude_brings_ignored_files(workspace, dirty, rules):
    write(dirty, rules, ".worktreeinclude")
    write(dirty, "x", ".env", "out/kept/deep/file")
    repository(dirty / "out/kept/cloned", "file")
    await workspace.isolated(dirty, same_as(dirty, but=["old.log"]))
    assert not workspace.path.exists()


async def test_the_manuals_worktreeinclude_brings_the_usual_environments(workspace, dirty):
    write(dirty, example("workspace", "Making tests run there"), ".worktreeinclude")
    write(dirty, "*.log\n.env\n.venv\nnode_modules\n", ".gitignore")
    write(dirty, "x", ".env", ".venv/pyvenv.cfg", "sub/node_modules/a/index.js")
    await workspace.isolated(dirty, same_as(dirty, but=["old.log"]))


async def test_an_included_environment_leads_to_the_worktree(workspace, dirty):
    write(dirty, "out/\n", ".worktreeinclude")
    names = ("out/bin/tool", "out/lib/app.pth", "out/lib/__editable___app_finder.py")
    write(dirty, f"#!{dirty}/out/bin/python\n'{dirty}' {dirty}-other file://{dirty}\n", *names)
    write(dirty, str(dirty), "out/data")
    (dirty / "out/link").symlink_to(dirty / "sub")

    def check(cwd):
        moved = f"#!{cwd}/out/bin/python\n'{cwd}' {dirty}-other file://{cwd}\n"
        assert {(cwd / name).read_text() for name in names} == {moved}
        assert ((cwd / "out/data").read_text(), (cwd / "out/link").readlink()) == (
            str(dirty),
            cwd / "sub",
        )

    await workspace.isolated(dirty, check)


async def test_what_cannot_be_isolated_is_refused(workspace, dirty, tmp_path):
    (dirty / "out").mkdir()
    (tmp_path / "plain").mkdir()
    for folder, reason in ((dirty / "out", "ignores cwd"), (tmp_path / "plain", "is in none")):
        with pytest.raises(RequestError, match=reason):
            await workspace.isolated(folder, print)
    assert not workspace.folder.exists()


async def test_a_failure_leaves_nothing(workspace, dirty):
    (dirty / ".git/index").write_bytes(b"broken")
    with pytest.raises(RequestError, match=r"No worktree was made.*git could not"):
        await workspace.isolated(dirty, print)
    assert (os.listdir(workspace.place.worktrees), registered(dirty)) == ([], [])
    assert os.listdir(workspace.folder) == ["agentnave-records"]


async def test_a_folder_for_worktrees_inside_the_repository_is_not_copied(dirty):
    workspace, before = Workspace(dirty / "trees"), status(dirty)
    await workspace.isolated(dirty, lambda cwd: write(cwd, "x", "new"))
    await workspace.isolated(dirty, lambda cwd: write(cwd, "x", "new"))
    assert (status(dirty), (workspace.path / "trees").exists()) == (before, False)
