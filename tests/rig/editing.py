"""Making a recording fit to keep: nothing of this machine, and no bulk that no driver reads."""

import json
import re
import socket
from pathlib import Path
from urllib.parse import quote

from tests.rig.clis import rig_directory
from tests.rig.configs import DUMMY_KEY
from tests.support.transcripts import findings_of, replay

_LONGEST_TEXT, _LONGEST_LIST, _MOST_KEYS = 160, 3, 24


def anonymous(fixture, lab):
    text = json.dumps(fixture)
    # Copilot cuts off the start of a long path.
    text = re.sub(rf'\.\.\.[^\s"]*/{re.escape(lab.box.root.name)}\b', "/box", text)
    places = {lab.box.root: "/box", rig_directory(): "/rig", Path.cwd(): "/project"}
    for path, name in places.items():
        # CLIs also name folders after a path, in several spellings.
        for spell in (str, _dashed, _slashes_dashed, lambda path: quote(str(path), safe="")):
            text = text.replace(spell(path)[1:], spell(name)[1:])
    text = text.replace(f"{Path.home()}/", "/user/")
    text = text.replace(lab.model.url.removeprefix("http://"), "model.invalid")
    text = re.sub(rf'(?<="){re.escape(socket.gethostname())}(?=\\?")', "localhost", text)
    return json.loads(text.replace(DUMMY_KEY, "[key]"))


def _dashed(path):
    return re.sub(r"[^A-Za-z0-9]", "-", str(path))


def _slashes_dashed(path):
    return str(path).replace("/", "-")


def compact_run(provider, fixture):
    """Shorten each long line of the CLI's, unless the driver then acts otherwise."""

    def behaviour():
        playback = replay(provider, fixture)
        return playback.events, playback.sent

    original = behaviour()
    for step in fixture["steps"]:
        if "stdout" in step:
            _shorten(step, "stdout", lambda: behaviour() == original)


def compact_probes(provider, fixture):
    def keeps_findings():
        return findings_of(provider, fixture["outputs"]) == fixture["expected"]

    for output in fixture["outputs"]:
        lines = [parsed(line) for line in output["stdout"].split("\n")]

        def fits(output=output, lines=lines):
            texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
            output["stdout"] = "\n".join(texts)
            return keeps_findings()

        for index in range(len(lines)):
            _shorten(lines, index, fits)
        fits()


def parsed(line):
    try:
        value = json.loads(line)
    except ValueError:
        return line
    return value if isinstance(value, dict) else line


def _shorten(holder, key, is_harmless):
    value = shorter = holder[key]
    if isinstance(value, str):
        shorter = value[:_LONGEST_TEXT]
    elif isinstance(value, list):
        shorter = value[:_LONGEST_LIST]
    elif isinstance(value, dict) and len(value) > _MOST_KEYS:
        shorter = {name: item for name, item in value.items() if item is not None}
    if shorter != value:
        holder[key] = shorter
        if not is_harmless():
            holder[key] = value
    if isinstance(kept := holder[key], dict | list):
        for inner in list(kept) if isinstance(kept, dict) else range(len(kept)):
            _shorten(kept, inner, is_harmless)
