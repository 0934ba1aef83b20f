"""Makes the patch: the changed files go into a private repository, as they were and as they are."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from . import DIFF_BYTES, FILE_BYTES
from .earlier import EarlierContent
from .look import Look
from .spool import Spool
from .state import Change, TreeState

_PIECE_BYTES = 256 * 1024
_PURPOSE = "make the diff"
_IMPORT = (
    *("-c", "fastimport.unpackLimit=0", "-c", "pack.compression=0", "-c", "core.fsync=none"),
    *("fast-import", "--quiet", "--depth=0"),
)
_DIFF = ("diff-tree", "-r", "--patch", "--no-renames", "--no-ext-diff", "--no-textconv")
# Git takes any bytes without a NUL for text, but the patch must be UTF-8.
_DIFFS = {
    b"text": (*_DIFF, "--text", "--shortstat"),
    b"binary": ("-c", "diff.default.binary=true", *_DIFF, "--binary"),
}
_SUMMARY_BYTES = 200
_NEEDS_QUOTING = re.compile(rb'[\0-\x1f"\\]')
# Git writes a folder's name that ends in a space without quotes, and then cannot read it back.
_AMBIGUOUS_HEADER = re.compile(rb"(?m)^diff --git a/(?=.* /)(.*) b/\1$")
# For one such name, `git apply` refuses the whole patch.
_RESERVED = re.compile(rb"(?i)(?:^|[/\\])(?:\.git|git~1)[. ]*(?:$|[/\\:])")

_TOO_LARGE = f"over {FILE_BYTES >> 20} MiB"
_NO_ROOM = f"past the diff's limit of {DIFF_BYTES >> 20} MiB"
_WAS_IGNORED = "ignored before the run"
_LOST = "earlier content not available"
_UNREADABLE = "not a readable file"
_REFUSED = "a name that Git refuses"


class Patch:
    def __init__(self, look: Look, state: TreeState, changes: Sequence[Change]) -> None:
        self.insertions = self.deletions = 0
        self.left_out: dict[bytes, str] = {}
        """The reason for each file that the patch lacks."""
        self._text = look.spool()
        self._parts: list[tuple[int, int]] = []
        hash_name = state.sources[0].hash_name
        stream = look.spool()
        if kinds := self._write_commits(look, state, self._choose(state, changes), stream):
            look.start_private(hash_name, _IMPORT, {}, stdin=stream.rewound()).output(_PURPOSE)
        for kind in kinds:
            start = self._text.end()
            arguments = (*_DIFFS[kind], b"refs/before/" + kind, b"refs/after/" + kind)
            look.start_private(hash_name, arguments, {}, stdout=self._text.fd).output(_PURPOSE)
            if kind == b"text":
                start += self._read_summary(start)
            self._parts.append((start, self._text.end()))

    def pieces(self) -> Iterator[str]:
        """Each ends at a line end."""
        for at, end in self._parts:
            unfinished: list[bytes] = []
            while at < end:
                data = self._text.read(at, min(_PIECE_BYTES, end - at))
                at += _PIECE_BYTES
                lines, newline, rest = data.rpartition(b"\n")
                if newline:
                    piece = b"".join((*unfinished, lines, newline))
                    if b" /" in piece:
                        piece = _AMBIGUOUS_HEADER.sub(rb'diff --git "a/\1" "b/\1"', piece)
                    # Only the hint after `@@`, which some versions cut anywhere, can be invalid.
                    yield piece.decode(errors="ignore")
                    unfinished.clear()
                unfinished.append(rest)

    def _choose(self, state: TreeState, changes: Sequence[Change]) -> list[Change]:
        """Those that can be in the patch and fit in it, the smallest first."""
        room = DIFF_BYTES
        for change in sorted(changes, key=lambda change: sum(_sizes(change))):
            if max(_sizes(change)) > FILE_BYTES:
                self.left_out[change.path] = _TOO_LARGE
            elif not change.before and state.was_ignored(change.path):
                # Shown as new, it would be deleted by whoever reverses the patch.
                self.left_out[change.path] = _WAS_IGNORED
            elif _RESERVED.search(change.path):
                self.left_out[change.path] = _REFUSED
            elif (room := room - sum(_sizes(change))) < 0:
                self.left_out[change.path] = _NO_ROOM
        return [change for change in changes if change.path not in self.left_out]

    def _write_commits(
        self, look: Look, state: TreeState, changes: Sequence[Change], stream: Spool
    ) -> list[bytes]:
        """Writes the input of `git fast-import`. Returns the kinds of file that it has."""
        earlier = EarlierContent(look, state, [each.before for each in changes if each.before])
        trees: dict[bytes, tuple[list[bytes], list[bytes]]] = {}
        mark = 0
        for path, before, now in changes:
            look.deadline.check()
            old = earlier.of(before) if before else b""
            new = look.disk.content(path, now) if now else b""
            if old is None or new is None:
                self.left_out[path] = _UNREADABLE if new is None else _LOST
                continue
            kind = b"text" if _is_text(old) and _is_text(new) else b"binary"
            old_tree, new_tree = trees.setdefault(kind, ([], []))
            quoted = _NEEDS_QUOTING.sub(lambda match: b"\\%03o" % match[0][0], path)
            for tree, stamp, content in (
                (old_tree, before and before.stamp, old),
                (new_tree, now, new),
            ):
                if stamp:
                    mark += 1
                    stream.add(b"blob\nmark :%d\ndata %d\n" % (mark, len(content)))
                    stream.add(content)
                    tree.append(b'M %o :%d "%s"\n' % (stamp.mode, mark, quoted))
        for kind, (old_tree, new_tree) in trees.items():
            for side, tree in (b"before", old_tree), (b"after", new_tree):
                header = b"commit refs/%s/%s\ncommitter <> 0 +0000\ndata 0\n" % (side, kind)
                stream.add(b"".join((header, *tree, b"\n")))
        return [kind for kind in _DIFFS if kind in trees]

    def _read_summary(self, start: int) -> int:
        """Takes the counts from the line that comes before the patch. Returns its length."""
        summary, gap, _ = self._text.read(start, _SUMMARY_BYTES).partition(b"\n\n")
        counts = {word: int(count) for count, word in re.findall(rb"(\d+) (ins|del)", summary)}
        self.insertions, self.deletions = counts.get(b"ins", 0), counts.get(b"del", 0)
        return len(summary + gap)


def _sizes(change: Change) -> tuple[int, int]:
    return change.before.stamp.size if change.before else 0, change.now.size if change.now else 0


def _is_text(content: bytes) -> bool:
    try:
        return b"\0" not in content and (content.isascii() or bool(content.decode()))
    except UnicodeDecodeError:
        return False
