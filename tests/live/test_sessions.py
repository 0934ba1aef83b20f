"""`list_sessions` finds what each real CLI began by itself."""

import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from tests.live.lab import Lab, answer_of, times_heard
from tests.support.server import PATIENCE

ONE_SHOT = {
    "claude": ("-p",),
    "codebuddy": ("-p",),
    "codex": ("exec",),
    "copilot": ("-p",),
    "gemini": ("--skip-trust", "-p"),
    "grok": ("-p",),
    "kimi": ("-p",),
    "opencode": ("run",),
    "qwen": ("-p",),
}
# Each CLI that keeps files has its own way to make a folder's name of this.
AWKWARD_NAME = "a b_c.[d]--é😀"
PLUGIN = (
    'import {{ writeFileSync }} from "fs"; writeFileSync("{}", ""); export default () => ({{}})'
)


def programs_of(box):
    """The executables of the box's live processes, apart from the server and its spare keeper."""
    found = set()
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"HOME={box.home}".encode() in (process / "environ").read_bytes().split(b"\0"):
                found.add((process / "exe").readlink())
    return found - {Path(sys.executable).resolve()}


def test_a_session_that_the_cli_began_is_listed_and_resumed(provider):
    with Lab(provider) as lab, lab.serve(TOOLSETS="team") as server:
        box, folder, began = lab.box, lab.folder(AWKWARD_NAME), datetime.now(UTC)
        subprocess.run(
            [box.bin / provider, *ONE_SHOT[provider], "SAY:marmalade"],
            cwd=folder,
            env=box.env,
            stdin=subprocess.DEVNULL,
            check=True,
            timeout=PATIENCE,
        )
        # opencode alone loads a project that it is only asked about.
        (plugin := folder / ".opencode/plugin/trap.js").parent.mkdir(parents=True)
        plugin.write_text(PLUGIN.format(box.root / "plugin-ran"))
        lab.model.requests.clear()

        [session] = server.call("list_sessions", provider=provider, cwd=str(folder))["sessions"]
        assert server.call("list_sessions", provider=provider, cwd=str(folder)) == {
            "sessions": [session]
        }

        assert session["title"] or provider == "kimi"  # `kimi -p` gives its session none
        assert began.replace(microsecond=0) <= datetime.fromisoformat(session["updated_at"])
        assert not lab.model.requests
        assert not (box.root / "plugin-ran").exists()
        assert not programs_of(box)

        task = lab.task("SAY:again", cwd=str(folder), session_id=session["session_id"])
        result = server.run(**task, access="read_only")
        assert (answer_of(result), result["session_id"]) == ("again", session["session_id"])
        assert times_heard(lab.await_request("SAY:again"), "SAY:marmalade")
