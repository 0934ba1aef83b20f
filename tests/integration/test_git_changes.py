import os
import shutil
import sys

import pytest

from agentnave.adapters.workspace.changes import GitChangeTracker
from agentnave.application.ports.changes import ChangesUnknown
from tests.support.repositories import baseline, commit_all, git, repository, write

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.usefixtures("any_way"),
    pytest.mark.skipif(not shutil.which("git"), reason="needs git"),
]


@pytest.mark.parametrize("hashes", ["sha1", "sha256"])
async def test_only_what_changed_during_the_run_is_listed(tmp_path, hashes):
    names = ("edited", "committed", "deleted", "moved", "touched", "dirty", "redirtied", "reverted")
    repo = repository(tmp_path / "r", *names, "script", options=[f"--object-format={hashes}"])
    write(repo, "dirt", "dirty", "redirtied", "reverted", "loose", "loose-edited")
    write(repo, "*.log", ".gitignore")
    before = await baseline(repo)
    assert await before.changed_files() == []

    write(repo, "newer", "edited", "committed", "redirtied", "loose-edited", "a/new", "x.log")
    write(repo, "old", "touched", "reverted")
    (repo / "deleted").unlink()
    (repo / "script").chmod(0o755)
    git(repo, "mv", "moved", "arrived")
    git(repo, "commit", "-qm", "work", "committed")
    assert await before.changed_files() == [
        "a/new",
        "arrived",
        "committed",
        "deleted",
        "edited",
        "loose-edited",
        "moved",
        "redirtied",
        "reverted",
        "script",
    ]


async def test_an_edit_that_keeps_size_and_time_is_seen(tmp_path):
    repo = repository(tmp_path / "r", "file")
    before, old = await baseline(repo), (repo / "file").stat()
    write(repo, "new", "file")
    os.utime(repo / "file", ns=(old.st_atime_ns, old.st_mtime_ns))
    assert await before.changed_files() == ["file"]


async def test_odd_names_survive_in_a_repository_without_commits(tmp_path):
    repo = repository(tmp_path / "r")
    before = await baseline(repo)
    names = ["  ctime: 1:2\n", "-rf", "? x", 'a "b"\tc', "line\nbreak", "日本"]
    write(repo, "x", *names)
    assert await before.changed_files() == names
    git(repo, "add", "-A")
    assert await before.changed_files() == names


@pytest.mark.skipif(sys.platform == "darwin", reason="its file system refuses such names")
async def test_a_name_that_is_not_utf8_is_escaped(tmp_path):
    repo = repository(tmp_path / "r")
    before = await baseline(repo)
    write(repo, "x", os.fsdecode(b"caf\xe9"))
    assert await before.changed_files() == ["caf\\xe9"]


async def test_paths_are_relative_to_a_subfolder_and_reach_into_submodules(tmp_path):
    library = repository(tmp_path / "library", "code", "other")
    repo = repository(tmp_path / "r", "top", "sub/file")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "-q", "add", library, "sub/lib")
    before = await baseline(repo / "sub")
    write(repo, "newer", "top", "sub/file", "sub/lib/code")
    commit_all(repo / "sub/lib")
    assert before.root == str(repo.resolve())
    assert await before.changed_files() == ["../top", "file", "lib/code"]


async def test_links_are_not_followed_and_pipes_are_not_opened(tmp_path):
    repo = repository(tmp_path / "r", "pipe")
    write(tmp_path, "old", "outside")
    (repo / "link").symlink_to(tmp_path / "outside")
    before = await baseline(repo)
    write(tmp_path, "newer", "outside")
    (repo / "pipe").unlink()
    os.mkfifo(repo / "pipe")
    assert await before.changed_files() == ["pipe"]


async def test_nothing_configured_is_run_and_the_index_is_left_alone(tmp_path):
    repo = repository(tmp_path / "r", "file")
    trap, sprung = tmp_path / "hooks/post-index-change", tmp_path / "sprung"
    write(tmp_path, f"#!/bin/sh\ntouch '{sprung}'\n", "hooks/post-index-change")
    trap.chmod(0o755)
    before = await baseline(repo)
    write(repo, "* filter=x diff=x\n", ".git/info/attributes")
    git(repo, "config", "core.hooksPath", trap.parent)
    for key in ("core.fsmonitor", "core.pager", "filter.x.clean", "diff.x.textconv"):
        git(repo, "config", key, trap)
    write(repo, "new", "file")
    index = repo / ".git/index"
    untouched = index.read_bytes(), index.stat().st_mtime_ns

    assert await before.changed_files() == ["file"]
    assert await (await baseline(repo)).changed_files() == []
    assert (index.read_bytes(), index.stat().st_mtime_ns) == untouched
    assert not sprung.exists()
    git(repo, "status", "-s")
    assert sprung.exists()


async def test_inherited_git_variables_are_ignored(tmp_path):
    repo = repository(tmp_path / "r", "file")
    before = await baseline(repo, GIT_DIR=str(tmp_path / "none"), GIT_TRACE=str(tmp_path / "trace"))
    write(repo, "newer", "file")
    assert await before.changed_files() == ["file"]
    assert not (tmp_path / "trace").exists()


async def test_outside_a_work_tree_there_is_no_baseline(tmp_path):
    assert await baseline(tmp_path) is None


async def test_what_cannot_be_compared_says_why(tmp_path):
    repo = repository(tmp_path / "r", "file")
    with pytest.raises(ChangesUnknown, match="PATH"):
        await baseline(repo, PATH=str(tmp_path))
    before = await baseline(repo)
    write(repo, "rubbish", ".git/index")
    with pytest.raises(ChangesUnknown, match="index"):
        await before.changed_files()


async def test_a_git_that_hangs_is_given_up(tmp_path):
    repo = repository(tmp_path / "r")
    write(tmp_path, f"#!/bin/sh\nexec {shutil.which('sleep')} 600\n", "git")
    (tmp_path / "git").chmod(0o755)
    with pytest.raises(ChangesUnknown, match="took over"):
        await GitChangeTracker({"PATH": str(tmp_path)}, seconds=0.2).baseline(str(repo))


@pytest.mark.parametrize(
    ("rules", "kept"),
    [
        (":out/", "other"),
        (":out/", ":out/app/forced"),
        (":out/app/*", ":out/app/.gitkeep"),
        ("*", "other"),
    ],
)
async def test_changes_in_an_ignored_cwd_are_unknown_and_not_an_empty_list(tmp_path, rules, kept):
    repo = repository(tmp_path / "r", kept)
    write(repo, "old", ":out/app/.gitkeep")
    before = await baseline(repo / ":out/app")
    write(repo, "new", ":out/app/seen")
    assert await before.changed_files() == ["seen"]

    write(repo, rules, ".gitignore")

    with pytest.raises(ChangesUnknown, match="ignores the files in cwd"):
        await baseline(repo / ":out/app")


async def test_a_repository_that_ignores_all_but_some_files_still_lists_those(tmp_path):
    repo = repository(tmp_path / "r", "src/a.py")
    write(repo, "*\n!*/\n!*.py", ".gitignore")
    before = await baseline(repo / "src")

    write(repo, "new", "src/b.py")

    assert await before.changed_files() == ["b.py"]
