"""The replacement rule and the editor together, on real files."""

import os

import anyio
import pytest

from agentnave.adapters.workspace.file_editor import FILE_BYTES, TextFileEditor
from agentnave.application.team.replace import replace_once
from agentnave.domain.errors import RequestError

pytestmark = pytest.mark.anyio


@pytest.fixture
def file(tmp_path):
    (tmp_path / "root").mkdir()
    return tmp_path.resolve() / "root/file"


async def replace(file, old, new, path="file"):
    return await TextFileEditor().rewrite(
        str(file.parent), str(path), lambda text: replace_once(text, old, new)[0]
    )


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("", "cp1252")]
    + [("\ufeff", f"utf-{kind}") for kind in ("8", "16-le", "16-be", "32-le", "32-be")],
)
async def test_the_encoding_line_ends_and_mode_are_kept(file, mark, encoding, end):
    def saved(text):
        return (mark + text).replace("\n", end).encode(encoding)

    file.write_bytes(saved("café\none\ntwo\nlast"))
    file.chmod(0o751)
    await replace(file, "one\ntwo\n", "1\n\\1\r\n3\n")
    assert file.read_bytes() == saved("café\n1\n\\1\n3\nlast")
    assert file.stat().st_mode & 0o7777 == 0o751
    assert os.listdir(file.parent) == ["file"]


async def test_mixed_line_ends_stay_as_they_are(file):
    file.write_bytes(b"a\r\nb\nc\r\nd\n")
    await replace(file, "\nc", "\nC")
    await replace(file, "C", "x\ny")
    assert file.read_bytes() == b"a\r\nb\nx\r\ny\r\nd\n"


@pytest.mark.parametrize(
    ("content", "old", "new", "words"),
    [
        (b"a", "b", "c", "not in the file"),
        (b"", "b", "c", "is empty"),
        (b"a \n\tb", "a\n b", "c", "other indentation"),
        (b"a\r\nb\r\na", "a", "c", "lines 1 and 3"),
        (b"aaa", "aa", "c", "more than once"),
        (b"a", "a", "a", "the same"),
        (b"a\0", "a", "b", "binary"),
        (b"\xff\xfea", "a", "b", "not valid utf-16"),
        (b"a \xe9", "a", "é", "plain ASCII"),
        (b"a \xe9", "é", "e", "plain ASCII"),
        (b"a" + b" " * FILE_BYTES, "a", "b", "over 8 MiB"),
    ],
    ids=range(11),
)
async def test_a_doubtful_replacement_changes_nothing(file, content, old, new, words):
    file.write_bytes(content)
    with pytest.raises(RequestError, match=words):
        await replace(file, old, new)
    assert file.read_bytes() == content


async def test_no_path_or_link_leads_out_but_a_link_within_is_kept(file):
    root = file.parent
    outside = root.with_name("root-sibling")
    (root / ".git").mkdir()
    (root / ".Codex").mkdir()
    (root / "to-codex").symlink_to(".Codex")
    (root / ".mcp.json").symlink_to("file")
    for path in (outside, file, root / ".git/config", root / ".Codex/config.toml"):
        path.write_text("old")
    (root / "out").symlink_to(outside)
    (root / "up").symlink_to(root.parent)
    (root / "in").symlink_to("file")
    (root / "loop").symlink_to("loop")
    os.mkfifo(root / "pipe")
    escapes = (outside, "../root-sibling", "out", "up/root-sibling", ".git/config")
    protected = (".Codex/config.toml", "to-codex/config.toml", ".mcp.json")
    for path in (*escapes, *protected, ".", "pipe", "loop", "missing", "a\0b"):
        with pytest.raises(RequestError, match="was not changed"):
            await replace(file, "old", "new", path)
    assert outside.read_text() == "old"

    assert await replace(file, "old", "new", root / "in") == "file"
    assert (root / "in").is_symlink()
    assert file.read_text() == "new"


async def test_a_write_by_someone_else_meanwhile_wins(file):
    def change(text):
        file.write_text("theirs")
        return "ours"

    file.write_text("old")
    with pytest.raises(RequestError, match="meanwhile"):
        await TextFileEditor().rewrite(str(file.parent), "file", change)
    assert (file.read_text(), os.listdir(file.parent)) == ("theirs", ["file"])


async def test_replacements_at_the_same_time_all_land(file):
    file.write_text("abcdefgh")
    async with anyio.create_task_group() as tasks:
        for letter in "abcdefgh":
            tasks.start_soon(replace, file, letter, letter.upper())
    assert file.read_text() == "ABCDEFGH"
