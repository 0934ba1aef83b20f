"""The program to which tmux pipes a pane's output. It writes the log as plain text."""

import codecs
import os
import re

from agentnave.adapters.posix.keeper import pane
from agentnave.domain.redaction import Redactor

LOG_BYTES = 4 * 1024 * 1024
SECRETS, TITLE = "secrets", "title"
FULL = "[The log is full; later output is not kept.]\n"

_LONGEST_PIECE = 65536
_SEQUENCE = re.compile(
    r"\x1b(?:\[(?P<values>[0-?]*)[ -/]*(?P<action>[@-~])"
    r"|Ptmux;(?:[^\x1b]|\x1b\x1b)*\x1b\\"
    r"|[\]PX^_k](?P<string>[^\x07\x1b]*)(?:\x07|\x1b\\)"
    r"|[ -/]+[0-~]|[0-OQ-WYZ\\`-jl-~])"
)
_UNFINISHED = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*|Ptmux;(?:[^\x1b]|\x1b\x1b)*\x1b?|[\]PX^_k][^\x07\x1b]*\x1b?|[ -/]*)\Z"
)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WORDY = re.compile(r"[^\s\u2500-\u28ff\u2b00-\u2bff]")


class PlainText:
    """Turns a terminal's output into lines of text.

    A TUI draws by moving the cursor. A move within the row becomes a space, and any other move a
    new line. Lines that hold only borders and spinners are dropped, and so is a repeat of the line
    before.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished = ""
        self._open_line = ""
        self._last_line = ""
        self._row = ""
        self.title = ""

    def feed(self, chunk: bytes) -> list[str]:
        """The lines that `chunk` completes. An empty chunk completes the last line."""
        text, self._unfinished = self._unfinished + self._decoder.decode(chunk), ""
        if chunk and (cut := _UNFINISHED.search(text)) and len(cut[0]) < _LONGEST_PIECE:
            text, self._unfinished = text[: cut.start()], cut[0]
        text = _CONTROL.sub("", _SEQUENCE.sub(self._replace, text).replace("\r", "\n"))
        *lines, self._open_line = (self._open_line + text).split("\n")
        if not chunk or len(self._open_line) > _LONGEST_PIECE:
            lines, self._open_line = [*lines, self._open_line], ""
        kept: list[str] = []
        for line in map(str.rstrip, lines):
            if _WORDY.search(line) and line != self._last_line:
                kept.append(line)
                self._last_line = line
        return kept

    def _replace(self, sequence: re.Match[str]) -> str:
        action, string = sequence["action"], sequence["string"] or ""
        if string[:2] in ("0;", "2;"):
            self.title = string[2:] or self.title
        if action in ("H", "f"):
            row, self._row = self._row, sequence["values"].partition(";")[0]
            return " " if row == self._row else "\n"
        if action in ("A", "B", "E", "F", "d", "J"):
            self._row = ""
            return "\n"
        return " " if action in ("C", "G") else ""


def main(folder: str, log_name: str) -> None:
    redactor, plain = Redactor(pane.get(folder, SECRETS) or ()), PlainText()
    os.unlink(os.path.join(folder, SECRETS))
    room = LOG_BYTES
    with open(os.path.join(folder, log_name), "ab", buffering=0) as log:
        chunk = None
        while chunk != b"":
            chunk = os.read(0, 65536)
            data = redactor.mask_suspected(
                "".join(f"{line}\n" for line in plain.feed(chunk))
            ).encode()
            if room >= 0:
                room -= len(data)
                log.write(data if room >= 0 else FULL.encode())
        pane.put(folder, TITLE, plain.title.encode())
