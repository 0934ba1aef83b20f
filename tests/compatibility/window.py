"""Records a terminal window of the real Claude Code. It needs tmux and the rig."""

import json
import re
import shlex
import sys
from pathlib import Path

import agentnave
from tests.compatibility.recorded import save
from tests.compatibility.window_files import MARK, PYTHON, SOURCE, WINDOW, windows_folder
from tests.live.lab import Lab, answer_of, follow_up
from tests.live.terminal.windows import no_tmux_left, window_folders
from tests.support.waiting import eventually

FIRST, SECOND = "Grüße, 世界 🌍", "answered with no server: é"


def capture(release):
    with Lab("claude") as lab, no_tmux_left(lab.box.env):
        settings = {"TOOLSETS": "terminal", "BIN_CLAUDE": _recording_claude(lab.box)}
        with lab.serve(**settings) as server:
            task = lab.task(f"WRITE:{lab.work}/made", f"SAY:{FIRST}", access="edit", label="é")
            first = server.call("start_terminal_agent", **task)["invocation_id"]
            assert answer_of(server.result(first)) == FIRST
            second = follow_up(server, first, "GATE:away", f"SAY:{SECOND}")
            lab.await_request("GATE:away")
        lab.model.open("away")
        [folder] = window_folders(lab.box.env)
        assert folder.parent == windows_folder(lab.box.env["TMPDIR"])
        eventually(lambda: (folder / "signals").read_text().count('"Stop"') == 2)
        files = _files(folder)
        with lab.serve(**settings) as server:
            results = {run: server.result(run) for run in (first, second)}
            server.call("cancel_agent", invocation_id=first)
        assert answer_of(results[second]) == SECOND
        del results[second]["duration_ms"]  # it lasts until some server takes the window over
        window = {"id": folder.name, **files, "results": results, "hook": _hook(lab.box)}
        save(
            release / "window.json", _without_own_paths(window, folder, lab.box.root), lab.box.root
        )


def _files(folder):
    contents = {path.name: path.read_bytes() for path in sorted(folder.iterdir()) if path.is_file()}
    binary = {name: contents.pop(name).hex() for name in ("deadline", "started")}
    files = {name: data.decode() for name, data in contents.items()}
    mark = json.loads(files["notes.json"])["turn"]["mark"]
    files["notes.json"] = files["notes.json"].replace(f'"mark": {mark}', f'"mark": {MARK}')
    earlier = contents["signals"][:mark].decode()
    return {"files": files, "binary_files": binary, "signals_before_mark": earlier}


def _recording_claude(box):
    """A command that notes its arguments, and then becomes the rig's Claude Code."""
    wrapper, notes, claude = box.root / "claude", box.root / "arguments", box.bin / "claude"
    wrapper.write_text(
        f"#!/bin/sh\nprintf '%s\\0' \"$@\" >> {shlex.quote(str(notes))}\n"
        f'exec {shlex.quote(str(claude))} "$@"\n'
    )
    wrapper.chmod(0o755)
    return wrapper


def _hook(box):
    """The command that decides on each tool call for as long as the window is open."""
    arguments = (box.root / "arguments").read_text().split("\0")
    [settings] = [word.partition("=")[2] for word in arguments if word.startswith("--settings=")]
    groups = json.loads(settings)["hooks"]["PreToolUse"]
    commands = [hook["command"] for group in groups for hook in group["hooks"]]
    [command] = [command for command in commands if "import main" in command]
    return command


def _without_own_paths(window, folder, root):
    text = json.dumps(window).replace(str(folder), WINDOW).replace(sys.executable, PYTHON)
    text = text.replace(str(Path(agentnave.__file__).parents[1]), SOURCE)
    # Claude Code names its transcript's folder after the working directory.
    return json.loads(text.replace(re.sub(r"[^A-Za-z0-9]", "-", str(root)), "-root"))
