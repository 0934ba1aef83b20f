"""A run's patch, against real Git: reversed, it gives back every byte, mode and link."""

import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from agentnave.adapters.posix.keeper.snapshot import FILE_BYTES, patch, state
from agentnave.application.ports.changes import ChangesUnknown
from tests.support.manual import example
from tests.support.repositories import (
    ENV,
    baseline,
    commit_all,
    contents,
    git,
    repository,
    write,
)
from tests.support.waiting import eventually

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.usefixtures("any_way"),
    pytest.mark.skipif(not shutil.which("git"), reason="needs git"),
]

NAMES = ["a", "b", "c d", "-e", '"q"', "t\tab", "n\nl", "b\\s", "日本", "*", ":x", "end ", "#"]
NAMES += [] if sys.platform == "darwin" else [os.fsdecode(b"caf\xe9")]
LINES = [
    b"one\n",
    b"two\n",
    b"dos\r\n",
    b"\n",
    b"-- a/x\n",
    b"\\ No\n",
    "é\u2028\n".encode(),
    b"\r",
]
ODD_LINES = [b"caf\xe9\n", b"\0\1\n", b"\xed\xa0\x80\n"]
WITHOUT_CONVERSIONS = example("results", "Reversing the diff").replace(" < run.patch", "")


async def assert_reversible(repo, edit, *, converts=False, **environ):
    """Returns the changes and the patch."""
    earlier, before = contents(repo), await baseline(repo, **environ)
    edit()
    later = contents(repo)
    changes, text = await before.diff()

    differing = {name for name in {*earlier, *later} if earlier.get(name) != later.get(name)}
    names = sorted(os.fsencode(name).decode(errors="backslashreplace") for name in differing)
    assert (list(changes.files), changes.left_out) == (names, ())
    if converts:
        env = ENV | {"TMPDIR": str(repo.parent)}
        command = ["sh", "-ec", WITHOUT_CONVERSIONS]
        subprocess.run(command, cwd=repo, env=env, input=text.encode(), check=True)
    elif differing:
        git(repo, "apply", "-R", "--whitespace=nowarn", text=text)
    assert contents(repo) == earlier
    return changes, text


def edit_at_random(repo, chance, steps):
    for _ in range(steps):
        files = sorted(contents(repo))
        if files and chance.random() < 0.6:
            path = repo / chance.choice(files)
        else:
            path = repo.joinpath(*chance.choices(NAMES, k=chance.randint(1, 3)))
        is_file = path.is_file() and not path.is_symlink()
        old = path.read_bytes().splitlines(keepends=True) if is_file else []
        action = chance.choice(["write", "write", "write", "link", "mode", "delete", "git", "cut"])
        if action == "git":
            git(
                repo,
                *chance.choice(
                    [["add", "-A"], ["add", "-AN"], ["commit", "-qmx", "--allow-empty"]]
                ),
            )
            continue
        if action == "mode" and is_file:
            path.chmod(path.stat().st_mode ^ 0o111)
            continue
        if action == "cut" and path.parent != repo:
            path, action = path.parent, chance.choice(["write", "link"])
        for part in reversed([path, *path.parents][: len(path.relative_to(repo).parts)]):
            if part.is_symlink() or part.is_file():
                part.unlink()
        shutil.rmtree(path, ignore_errors=True)
        if action == "link":
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(chance.choice([name for name in NAMES if name != path.name]))
        elif action != "delete":
            at, lines = chance.randint(0, len(old)), LINES + ODD_LINES * (chance.random() < 0.2)
            old[at : at + chance.randint(0, 2)] = chance.choices(lines, k=chance.randint(0, 12))
            write(repo, b"".join(old), path)
        # No patch can put a file in the place of a folder that holds an empty folder.
        for folder in path.parents:
            if not folder.is_dir() or os.listdir(folder):
                break
            folder.rmdir()


@pytest.mark.parametrize("seed", range(10))
async def test_random_edits_to_a_dirty_tree_are_reversed_exactly(tmp_path, seed):
    chance = random.Random(seed)
    hashes = chance.choice(["sha1", "sha256"])
    repo = repository(tmp_path / "r", options=[f"--object-format={hashes}"])
    edit_at_random(repo, chance, 25)
    if seed % 5:
        commit_all(repo)
        edit_at_random(repo, chance, 6)

    await assert_reversible(repo, lambda: edit_at_random(repo, chance, 15))


async def test_the_patch_has_only_the_runs_lines_and_counts_them(tmp_path):
    repo = repository(tmp_path / "r", "gone", "dirty")
    write(repo, "mine\nkept\n", "dirty")

    def edit():
        write(repo, "mine\nkept\ntheirs\nmore\n", "dirty")
        write(repo, b"caf\xe9\n", "latin")
        (repo / "gone").unlink()
        commit_all(repo)

    changes, text = await assert_reversible(repo, edit)
    assert text.startswith("diff --git a/dirty b/dirty\n")
    assert " mine\n kept\n+theirs\n+more\n" in text
    assert "GIT binary patch" in text.partition("a/latin")[2]
    assert (changes.insertions, changes.deletions) == (2, 1)


async def test_a_binary_file_in_a_folder_whose_name_ends_in_a_space_is_reversed(tmp_path):
    repo = repository(tmp_path / "r", "a /b")
    await assert_reversible(repo, lambda: write(repo, "\0", "a /b"))


async def test_in_a_subfolder_git_reverses_the_part_that_lies_there(tmp_path):
    repo = repository(tmp_path / "r", "top", "sub/file")
    before = await baseline(repo / "sub")
    write(repo, "newer", "top", "sub/file", "sub/new")

    git(repo / "sub", "apply", "-R", text=(await before.diff())[1])

    assert contents(repo) == {"top": (b"newer", False), "sub/file": (b"old", False)}


@pytest.mark.parametrize("rule", ["autocrlf", "* text eol=crlf", "* text=auto"])
async def test_converted_line_ends_come_back_as_they_were_on_disk(tmp_path, rule):
    repo = repository(tmp_path / "r")
    git(repo, "config", "core.autocrlf", str(rule == "autocrlf"))
    write(repo, "" if rule == "autocrlf" else rule, ".git/info/attributes")
    write(repo, "a\r\nb\r\n", "dos", "touched", "deleted")
    write(repo, "a\nb\n", "unix")
    commit_all(repo)

    def edit():
        write(repo, "a\r\nb\r\n", "touched")
        write(repo, "a\r\nc\r\n", "dos", "unix")
        (repo / "deleted").unlink()

    await assert_reversible(repo, edit, converts=True)
    await assert_reversible(repo, lambda: write(repo, "a\r\nc\r\n", "dos"))


async def test_mixed_line_ends_that_git_dropped_are_never_guessed(tmp_path, any_way):
    repo = repository(tmp_path / "r")
    write(repo, "* text", ".gitattributes")
    write(repo, "a\r\nb\n", "mixed")
    age(repo)
    commit_all(repo)
    if any_way == "just written":
        await assert_reversible(repo, lambda: write(repo, "c\n", "mixed"), converts=True)
    else:
        before = await baseline(repo)
        write(repo, "c\n", "mixed")
        changes, text = await before.diff()
        assert (changes.files, changes.left_out, text) == (("mixed",), ("mixed",), "")


def age(repo):
    """Git reads a file that is as new as the index, and so finds that a filter changed it."""
    for name in contents(repo):
        os.utime(repo / name, (1e9, 1e9))


async def test_filtered_files_come_back_as_they_were_on_disk(tmp_path):
    repo = repository(tmp_path / "r")
    git(repo, "config", "filter.same-size.clean", "tr a-z A-Z")
    write(repo, "f filter=same-size\ni ident\nu working-tree-encoding=UTF-16", "d/.gitattributes")
    write(repo, "lower\n$Id: 12 $\n", "d/f", "d/i")
    write(repo, "wide\n".encode("utf-16"), "d/u")
    age(repo)
    commit_all(repo)

    await assert_reversible(repo, lambda: write(repo, "x\n", "d/f", "d/i", "d/u"), converts=True)


async def test_the_users_own_ignore_rules_apply(tmp_path):
    repo = repository(tmp_path / "r", "file")
    write(tmp_path, "*.global", ".config/git/ignore")
    write(repo, "*.local", ".git/info/exclude")
    before = await baseline(repo, HOME=str(tmp_path))
    write(repo, "x", "a.global", "a.local", "seen")
    assert await before.changed_files() == ["seen"]


async def test_a_file_that_was_ignored_is_not_shown_as_new(tmp_path):
    repo = repository(tmp_path / "r", "file")
    write(repo, ".env\ncache/\n*.log", ".gitignore")
    write(repo, "secret", ".env", "cache/deep/old", "logs/a.log", "logs/more/b.log")
    before = await baseline(repo)
    write(repo, "*.log", ".gitignore")
    write(repo, "new", "logs/README", "logs/more/README")

    changes, text = await before.diff()
    git(repo, "apply", "-R", text=text)

    assert changes.left_out == (".env", "cache/deep/old")
    assert "secret" not in text
    assert (repo / ".env").exists() and not list(repo.rglob("README"))


async def test_a_new_file_in_a_folder_that_was_empty_is_new(tmp_path):
    repo = repository(tmp_path / "r", "file")
    (repo / "empty/inner").mkdir(parents=True)
    await assert_reversible(repo, lambda: write(repo, "x", "empty/a", "empty/inner/b"))


async def test_files_that_git_was_told_not_to_check_are_checked(tmp_path):
    repo = repository(tmp_path / "r", "assumed", "skipped", "absent")
    git(repo, "update-index", "--assume-unchanged", "assumed")
    git(repo, "update-index", "--skip-worktree", "skipped", "absent")
    write(repo, "mine", "assumed")
    (repo / "absent").unlink()
    await assert_reversible(repo, lambda: write(repo, "newer", "assumed", "skipped", "absent"))


async def test_an_edit_that_keeps_size_and_an_old_time_is_seen(tmp_path):
    repo = repository(tmp_path / "r")
    write(repo, "old", "file")
    age(repo)
    commit_all(repo)
    await assert_reversible(repo, lambda: (write(repo, "new", "file"), age(repo)))


async def test_submodules_and_nested_repositories_are_files_like_the_rest(tmp_path):
    library = repository(tmp_path / "library", "code", "other")
    repo = repository(tmp_path / "r", "top", "plain/file")
    for name in ("lib", "removed"):
        git(repo, "submodule", "-q", "add", library, name)
    repository(repo / "nested", "code", options=["--object-format=sha256"])

    def edit():
        write(repo, "newer", "lib/code", "lib/new", "nested/code")
        commit_all(repo / "lib")
        shutil.rmtree(repo / "removed")
        repository(repo / "made", "code")
        git(repo / "plain", "init", "-q")

    await assert_reversible(repo, edit)


def linked(repo):
    git(repo, "worktree", "add", "-q", "../linked")
    return repo.parent / "linked"


def split(repo):
    git(repo, "update-index", "--split-index")
    return repo


def sparse(repo):
    git(repo, "sparse-checkout", "set", "--cone", "--sparse-index", "in")
    return repo


def packed(repo):
    git(repo, "update-index", "--index-version=4")
    git(repo, "gc", "-q")
    return repo


@pytest.mark.parametrize("layout", [linked, split, sparse, packed])
async def test_nothing_in_the_repository_is_written_or_even_touched(tmp_path, layout):
    main = repository(tmp_path / "r", "in/file", "in/same", "out/deep/file")
    write(main, "*.x filter=x", ".git/info/attributes")
    repo = layout(main)
    write(repo, "dirt", "in/loose", "out/deep/loose")

    def stamps():
        paths = (main / ".git", *(main / ".git").rglob("*"))
        return {path: (path.stat().st_mtime_ns, path.stat().st_ctime_ns) for path in paths}

    for path in stamps():
        os.utime(path, (1e9, 1e9))
    earlier, untouched, before = contents(repo), stamps(), await baseline(repo)
    write(repo, "newer", "in/file", "in/loose", "out/deep/file")
    write(repo, "old", "in/copy", "out/new")
    changes, text = await before.diff()

    assert stamps() == untouched
    assert changes.files == ("in/copy", "in/file", "in/loose", "out/deep/file", "out/new")
    git(repo, "apply", "-R", text=text)
    assert contents(repo) == earlier


async def test_content_that_gc_moved_is_found_and_content_that_it_dropped_is_named(
    tmp_path, any_way
):
    repo = repository(tmp_path / "r", "committed")
    write(repo, "only staged", "staged")
    git(repo, "add", "-A")
    before = await baseline(repo)
    write(repo, "newer", "committed", "staged")
    commit_all(repo)
    git(repo, "gc", "-q", "--prune=now")

    changes, text = await before.diff()

    assert changes.files == ("committed", "staged")
    assert changes.left_out == (() if any_way == "just written" else ("staged",))
    assert "-old" in text


async def test_a_repository_that_is_broken_is_not_mistaken_for_the_one_around_it(tmp_path):
    repo = repository(repository(tmp_path / "outer", "file") / "r", "file")
    before = await baseline(repo)
    shutil.rmtree(repo / ".git/objects")
    with pytest.raises(ChangesUnknown, match="not a git repository"):
        await before.diff()


async def test_a_folder_that_becomes_a_link_is_not_read_through(tmp_path):
    repo = repository(tmp_path / "r", "folder/key")
    write(tmp_path, "secret", "outside/key")

    def edit():
        shutil.rmtree(repo / "folder")
        (repo / "folder").symlink_to(tmp_path / "outside")

    assert "secret" not in (await assert_reversible(repo, edit))[1]


async def test_what_is_too_large_or_no_file_is_listed_and_left_out(tmp_path, monkeypatch):
    monkeypatch.setattr(patch, "DIFF_BYTES", 1000)
    repo = repository(tmp_path / "r", "pipe")
    write(repo, "", "huge", "untouched")
    for name in ("huge", "untouched"):
        os.truncate(repo / name, 2**40)
    before = await baseline(repo)
    os.truncate(repo / "huge", FILE_BYTES)
    write(repo, "x" * 600, "fits")
    write(repo, "x" * 601, "over")
    write(repo, "x", "git~1")
    (repo / "pipe").unlink()
    os.mkfifo(repo / "pipe")

    changes, text = await before.diff()

    assert changes.files == ("fits", "git~1", "huge", "over", "pipe")
    assert changes.left_out == changes.files[1:]
    assert len(set(changes.reasons)) == 4
    assert text.count("diff --git") == 1


async def test_past_the_limit_on_copies_the_largest_are_only_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(state, "COPY_BYTES", 10)
    repo = repository(tmp_path / "r", "file")
    write(repo, "x" * 9, "large")
    write(repo, "x" * 2, "small")
    before = await baseline(repo)
    write(repo, "y", "large", "small")
    changes, _ = await before.diff()
    assert (changes.files, changes.left_out) == (("large", "small"), ("large",))


async def test_a_long_patch_comes_in_pieces_that_split_no_line_or_character(tmp_path):
    repo = repository(tmp_path / "r", "file")
    text = "日本語\n" * 70_000 + "é" * 300_000
    await assert_reversible(repo, lambda: write(repo, text, "file"))

    before, sizes = await baseline(repo), []

    async def note(piece):
        sizes.append(len(piece))

    write(repo, "line\n" * 200_000, "file")
    await before.baseline.changes(note)
    assert len(sizes) > 4 and max(sizes) < 257 * 1024


async def test_a_temp_folder_in_the_work_tree_adds_nothing_and_is_left_empty(tmp_path):
    repo = repository(tmp_path / "r", "file")
    (temp := repo / "temp").mkdir()
    await assert_reversible(repo, lambda: write(repo, "newer", "file"), TMPDIR=str(temp))
    assert not os.listdir(temp)


async def test_with_no_room_for_a_patch_the_files_are_still_listed(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(state.Look, "folder", full)
    monkeypatch.setattr(patch.Spool, "add", full)
    repo = repository(tmp_path / "r", "file")
    before = await baseline(repo)
    write(repo, "newer", "file")
    changes, text = await before.diff()
    assert (changes.files, changes.left_out, text) == (("file",), ("file",), "")
    assert "No space" in changes.reasons[0]


SERVER = """
import anyio, pathlib, sys
from tests.support.repositories import baseline, write

async def main(repo, path, temp):
    before = await baseline(repo, PATH=path, TMPDIR=temp)
    write(pathlib.Path(repo), "newer", "file")
    await before.diff()

anyio.run(main, *sys.argv[1:])
"""


@pytest.mark.parametrize("any_way", ["just written"], indirect=True)
def test_the_private_folders_go_when_the_server_is_killed_and_git_has_finished(tmp_path):
    repo, temp, gate = repository(tmp_path / "r", "file"), tmp_path / "temp", tmp_path / "gate"
    temp.mkdir()
    os.mkfifo(gate)
    slow_git = f"""#!/bin/sh
    case "$*" in *fast-import*)
        echo "$GIT_DIR" > {tmp_path}/git-dir; read _ < {gate}; mkdir -p "$GIT_OBJECT_DIRECTORY/late"
    esac
    exec {shutil.which("git")} "$@"
    """
    write(tmp_path, slow_git, "bin/git")
    (tmp_path / "bin/git").chmod(0o755)
    command = [sys.executable, "-c", SERVER, repo, f"{tmp_path}/bin:{ENV['PATH']}", temp]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, start_new_session=True) as server:
        said = tmp_path / "git-dir"
        git_dir = Path(eventually(lambda: said.exists() and said.read_text()).strip())
        assert git_dir.is_dir() and os.listdir(temp)
        server.send_signal(signal.SIGKILL)
    gate.write_text("\n")

    eventually(lambda: not git_dir.parent.exists() and not os.listdir(temp))
