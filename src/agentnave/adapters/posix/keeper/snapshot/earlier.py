"""Gets back the bytes that changed files had before the run."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from . import FILE_BYTES, Unknown
from .look import Look
from .state import NO_COPY, Record, TreeState, blob_id

_HEADER_BYTES = 128


class EarlierContent:
    def __init__(self, look: Look, state: TreeState, records: Collection[Record]) -> None:
        self._look = look
        self._state = state
        self._blobs = look.spool()
        self._places: dict[bytes, tuple[int, int]] = {}
        wanted: dict[int, set[bytes]] = {}
        for record in records:
            if record.copy_at == NO_COPY and record.blob:
                wanted.setdefault(record.source, set()).add(record.blob)
        for source, blobs in wanted.items():
            self._fetch(source, blobs)

    def of(self, record: Record) -> bytes | None:
        """None unless the bytes are certain."""
        size = record.stamp.size
        if record.copy_at != NO_COPY:
            return self._state.copies.read(record.copy_at, size)
        if record.blob not in self._places:
            return None
        content = self._blobs.read(*self._places[record.blob])
        if blob_id(content, self._state.sources[record.source].hash_name) != record.blob:
            return None
        # Git drops the CR of each CRLF. The size tells if none or all of the lines had one.
        if len(content) + content.count(b"\n") == size:
            return content.replace(b"\n", b"\r\n")
        return content if len(content) == size else None

    def _fetch(self, source: int, blobs: set[bytes]) -> None:
        _, objects, hash_name = self._state.sources[source]
        names, at = self._look.spool(), self._blobs.end()
        names.add(b"\n".join(blobs) + b"\n")
        # The run may have broken or removed the repository. What came before an error counts.
        with contextlib.suppress(Unknown):
            self._look.start_private(
                hash_name,
                ("cat-file", "--batch", "--buffer"),
                {"GIT_OBJECT_DIRECTORY": objects},
                stdin=names.rewound(),
                stdout=self._blobs.fd,
            ).output("read the earlier content")
        while header := self._blobs.read(at, _HEADER_BYTES).partition(b"\n")[0]:
            at += len(header) + 1
            name, last = header.partition(b" ")[0], header.rpartition(b" ")[2]
            if last.isdigit():
                if int(last) <= FILE_BYTES:
                    self._places[name] = at, int(last)
                at += int(last) + 1
