"""A work tree as it was at one moment, and how it differs now.

Few files are read. For one that is as the index describes it, Git has the content. The others are
copied. In a large repository, the files that are as the index describes them get no record at all:
a copy of the index stands for them.
"""

from __future__ import annotations

import hashlib
import re
import struct
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from . import COPY_BYTES, FILE_BYTES, Unknown, listing
from .disk import Stamp
from .index_copy import IndexCopy
from .listing import Indexed
from .look import Look
from .repository import Repository, is_work_tree

_LARGE_INDEX = 2000
"""From this many files on, Git's faster check is worth its private repository."""
_MOST_TOUCHED = 1000
"""If Git doubts more files than this, their stamps are compared here, which can save copying."""
# File times are coarse: a file written this recently can change again and keep its stamp.
_FRESH_NS = 2 * 10**9
# The newest files are copied even though Git has them. They are the likeliest to be edited, to
# have mixed line ends, and to be in objects that `git gc` drops.
_SPARE_FILES = 32
_SPARE_BYTES = 1024 * 1024

_ATTRIBUTES = b".gitattributes"
_ATTRIBUTES_LINE_END = re.compile(rb"\.gitattributes\0")
# A record is kept as one string. As tuples, a large tree would take three times the memory for as
# long as a run lasts.
_STAMP = struct.Struct("=qqqII")
_REST = struct.Struct("=?qI")
_SETTLED = b"\0"
NO_COPY = -1


class Source(NamedTuple):
    """A repository that has the content of files."""

    root: bytes
    objects: bytes
    hash_name: str


class Record(NamedTuple):
    stamp: Stamp
    is_fresh: bool
    copy_at: int
    source: int
    blob: bytes
    """Empty if Git does not have the content. If it has, its line ends may differ."""

    def pack(self) -> bytes:
        return _STAMP.pack(*self.stamp) + _REST.pack(*self[1:4]) + self.blob

    @staticmethod
    def unpack(packed: bytes) -> Record:
        is_fresh, copy_at, source = _REST.unpack_from(packed, _STAMP.size)
        stamp, blob = Stamp(*_STAMP.unpack_from(packed)), packed[_STAMP.size + _REST.size :]
        return Record(stamp, is_fresh, copy_at, source, blob)


class Change(NamedTuple):
    path: bytes
    before: Record | None
    now: Stamp | None


class TreeState:
    def __init__(self, look: Look) -> None:
        self.root = look.root
        self.sources: list[Source] = []
        """The outermost repository comes first."""
        self.copies = look.spool()
        self._records: dict[bytes, bytes] = {}
        """An empty one says that the file was missing, whatever an index says."""
        self._indexes: dict[int, IndexCopy] = {}
        self._ignored: set[bytes] = set()
        self._fresh_since = time.time_ns() - _FRESH_NS
        found: list[tuple[bytes, Record]] = []
        prefixes = [b""]
        for prefix in prefixes:
            inner = self._take(look, Repository(look, prefix), found)
            prefixes += _work_trees(look, inner)
        self._keep(look, found)

    def has_visible_file_in(self, folder: bytes) -> bool:
        """Whether a name in `folder`, which is empty or ends in a slash, starts with no dot."""
        visible = re.compile(re.escape(folder) + rb"[^.]")
        if any(map(visible.match, self._records)):
            return True
        tracked = re.compile(b"\t" + visible.pattern)
        return 0 in self._indexes and bool(tracked.search(self._indexes[0].listing()))

    def was_ignored(self, path: bytes) -> bool:
        """Whether a file that has no record may have existed all the same."""
        folders = (path[: slash.end()] for slash in re.finditer(b"/", path))
        return path in self._ignored or not self._ignored.isdisjoint(folders)

    def changes(self, look: Look) -> list[Change]:
        """In order. Old paths are checked even if Git has begun to ignore them."""
        wait_for_listing = Repository(look, b"").start_listing(with_stamps=False)
        opened = {source: index.open(look) for source, index in self._indexes.items()}
        changes = list(self._changes_among(look, self._records))
        unrecorded = set(self._paths_now(look, b"", wait_for_listing()))
        for source, index in opened.items():
            unrecorded.update(self._indexes[source].prefix + path for path in index.touched())
        unrecorded.difference_update(self._records)
        records = dict.fromkeys(sorted(unrecorded), b"")
        for source, index in opened.items():
            prefix = self._indexes[source].prefix
            inside = {path[len(prefix) :] for path in unrecorded if path.startswith(prefix)}
            for path, entry in index.entries(inside).items():
                if entry is None:
                    raise Unknown("git could not compare the work tree: it listed no file times")
                record = Record(entry.stamp, True, NO_COPY, source, entry.blob)
                records[prefix + path] = record.pack()
        changes += self._changes_among(look, records)
        return sorted(changes, key=lambda change: change.path)

    def _changes_among(self, look: Look, records: dict[bytes, bytes]) -> Iterator[Change]:
        for path, packed in records.items():
            look.deadline.check()
            now = look.disk.stamp(path)
            if now and packed.startswith(_STAMP.pack(*now) + _SETTLED):
                continue
            before = Record.unpack(packed) if packed else None
            if self._differs(look, path, before, now) if before and now else before or now:
                yield Change(path, before, now)

    def _take(
        self, look: Look, repository: Repository, found: list[tuple[bytes, Record]]
    ) -> list[bytes]:
        """Adds its files to `found`. Returns the folders in it that may be repositories."""
        prefix, source = repository.prefix, len(self.sources)
        self.sources.append(Source(repository.root, repository.objects, repository.hash_name))
        is_large = repository.indexed_files >= _LARGE_INDEX and repository.has_plain_index
        wait_for_listing = repository.start_listing(with_stamps=not is_large)
        wait_for_ignored = repository.start_listing_ignored()
        few = self._list_few(look, repository, source, wait_for_listing) if is_large else None
        if is_large and not few:
            wait_for_listing = repository.start_listing(with_stamps=True)
        files, rewritten = few or _all_files(repository, wait_for_listing())
        inner: list[bytes] = []
        for name in sorted(files):
            look.deadline.check()
            path, entry = prefix + name, files[name]
            if name.endswith(b"/"):
                inner.append(path)
            elif stamp := look.disk.stamp(path):
                is_stored = entry and entry.stamp[:3] == stamp[:3] and name not in rewritten
                blob = entry.blob if entry and is_stored else b""
                is_fresh = stamp.ctime >= self._fresh_since
                found.append((path, Record(stamp, is_fresh, NO_COPY, source, blob)))
            elif source in self._indexes:
                self._records[path] = b""
        self._ignored.update(prefix + path for path in wait_for_ignored())
        return inner

    def _list_few(
        self, look: Look, repository: Repository, source: int, wait_for_listing: Callable[[], bytes]
    ) -> tuple[dict[bytes, Indexed | None], set[bytes]] | None:
        """The files for which a copy of the index cannot stand. None if none is to be used."""
        try:
            index = IndexCopy(repository, self.copies)
            if index.can_miss_an_edit:
                return None
            opened = index.open(look)
            index.keep_listing(lines := wait_for_listing())
            touched = opened.touched()
        except TimeoutError:
            raise
        except (OSError, Unknown):  # Such as a full disk. The slower way needs no space.
            return None
        unusual = listing.unusual_lines(lines)
        if len(touched) + sum(not line.startswith(b"?") for line in unusual) > _MOST_TOUCHED:
            return None
        self._indexes[source] = index
        ends = [match.end() - 1 for match in _ATTRIBUTES_LINE_END.finditer(lines)]
        attributes = listing.paths_in([lines[lines.rfind(b"\0", 0, end) + 1 : end] for end in ends])
        rewritten = repository.rewritten(attributes)
        return dict.fromkeys((*touched, *listing.paths_in(unusual), *rewritten)), rewritten

    def _keep(self, look: Look, found: list[tuple[bytes, Record]]) -> None:
        """Copies what is needed, the smallest first, and stores the records."""
        needed = [item for item in found if item[1].is_fresh or not item[1].blob]
        needed.sort(key=lambda item: (bool(item[1].blob), item[1].stamp.size))
        spare = [item for item in found if item[1].blob and not item[1].is_fresh]
        spare.sort(key=lambda item: -item[1].stamp.ctime)
        chosen = {*_within(COPY_BYTES, needed), *_within(_SPARE_BYTES, spare[:_SPARE_FILES])}
        for path, record in found:
            look.deadline.check()
            if path in chosen:
                record = record._replace(copy_at=self._copy(look, path, record.stamp))
            self._records[path] = record.pack()

    def _copy(self, look: Look, path: bytes, stamp: Stamp) -> int:
        content = look.disk.content(path, stamp)
        try:
            return NO_COPY if content is None else self.copies.add(content)
        except OSError:  # A full disk costs the file's place in the patch, but not in the list.
            return NO_COPY

    def _paths_now(self, look: Look, prefix: bytes, lines: bytes) -> Iterator[bytes]:
        """The files in a listing and below it, less some that an index copy stands for."""
        index = next((index for index in self._indexes.values() if index.prefix == prefix), None)
        if index:
            new = listing.new_lines(lines, index.listing())
            names = listing.paths_in(new.union(listing.unusual_lines(lines)))
        else:
            names = listing.paths(lines)
        yield from (prefix + name for name in names if not name.endswith(b"/"))
        for inner in _work_trees(look, [prefix + name for name in names if name.endswith(b"/")]):
            wait_for_listing = Repository(look, inner).start_listing(with_stamps=False)
            yield from self._paths_now(look, inner, wait_for_listing())

    def _differs(self, look: Look, path: bytes, before: Record, now: Stamp) -> bool:
        if (before.stamp.size, before.stamp.mode) != (now.size, now.mode):
            return True
        if now.size > FILE_BYTES or (before.copy_at == NO_COPY and not before.blob):
            return before.stamp[:2] != now[:2]
        if (content := look.disk.content(path, now)) is None:
            return before.stamp[:2] != now[:2]
        if before.copy_at != NO_COPY:
            return content != self.copies.read(before.copy_at, now.size)
        hash_name = self.sources[before.source].hash_name
        forms = {content, content.replace(b"\r\n", b"\n")}
        return all(blob_id(form, hash_name) != before.blob for form in forms)


def blob_id(content: bytes, hash_name: str) -> bytes:
    digest = hashlib.new(hash_name, b"blob %d\0" % len(content))
    digest.update(content)
    return digest.hexdigest().encode()


def _all_files(
    repository: Repository, lines: bytes
) -> tuple[dict[bytes, Indexed | None], set[bytes]]:
    files = dict(listing.entries(lines))
    return files, repository.rewritten(path for path in files if path.endswith(_ATTRIBUTES))


def _work_trees(look: Look, folders: Iterable[bytes]) -> list[bytes]:
    return [
        folder
        for folder in sorted(set(folders))
        if folder != b"/"
        and look.disk.is_folder(folder[:-1])
        and is_work_tree(b"%s/%s" % (look.root, folder))
    ]


def _within(budget: int, files: Iterable[tuple[bytes, Record]]) -> Iterator[bytes]:
    for path, record in files:
        if record.stamp.size <= min(budget, FILE_BYTES):
            budget -= record.stamp.size
            yield path
