"""Text on its way into tmux, and out of a pane into the log."""

import subprocess
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from agentnave.adapters.posix.keeper import pane
from agentnave.adapters.posix.python_command import python_command
from agentnave.adapters.tmux import pane_logger
from agentnave.adapters.tmux.viewer import filled

DRAWN = (
    "\x1b]0;the title\x07\x1b[?1049h\x1bPtmux;\x1b\x1b_Gi=1;AAAA\x1b\x1b\\\x1b\\\x1b(B"
    "\x1b[1;1H\x1b[1mé\x1b[0m\x1b[1Cb\x1b[1;9Hc\x1b[2;1H────⠋\x1b[3;1Hagain\ragain\r\n\x07last"
).encode()


@given(cuts=st.lists(st.integers(1, len(DRAWN) - 1), unique=True))
def test_the_log_is_the_same_plain_text_however_the_output_is_cut(cuts):
    plain, edges = pane_logger.PlainText(), [0, *sorted(cuts), len(DRAWN)]
    chunks = [DRAWN[start:end] for start, end in pairwise(edges)]
    lines = [line for chunk in (*chunks, b"") for line in plain.feed(chunk)]
    assert (lines, plain.title) == (["é b c", "again", "last"], "the title")


def test_a_full_log_says_so_and_the_pane_is_still_drained(tmp_path):
    pane.put(str(tmp_path), pane_logger.SECRETS, b"N")
    flood = b"".join(b"%d %s\n" % (number, b"x " * 500) for number in range(5000))
    command = python_command(pane_logger.__name__, str(tmp_path), "log")
    subprocess.run(command, input=flood + b"\x1b]2;drained\x07", check=True)
    log = (tmp_path / "log").read_text()
    assert log.endswith(pane_logger.FULL)
    assert len(log) <= pane_logger.LOG_BYTES + len(pane_logger.FULL)
    assert (tmp_path / pane_logger.TITLE).read_text() == "drained"


def test_an_emulators_template_gets_the_command_as_words_or_as_a_quoted_line():
    command = ["tmux", "-S", "/a b;c"]
    assert filled(["xterm", "-e"], command) == ["xterm", "-e", *command]
    assert filled(["x", "{command}", "-y"], command) == ["x", *command, "-y"]
    assert filled(["x", "--run={command}"], command) == ["x", "--run=tmux -S '/a b;c'"]
