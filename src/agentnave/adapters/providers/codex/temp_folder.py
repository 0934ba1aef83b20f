"""A private temp folder for the commands of a sandboxed run.

Without one, programs such as pytest fall back on `cwd`.

On Linux a command must not start with its own `TMPDIR`. Codex's sandboxes share a list there of the
placeholders that they mount in `cwd`. With separate lists, the first command to end removes the
placeholders, and a command of another run can then write `.codex`. So `TMPDIR` is changed by bash,
once it is inside the sandbox.
"""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from agentnave.adapters.posix.keeper.sandbox.environment import tool_variables
from agentnave.adapters.posix.user_paths import CACHES
from agentnave.adapters.providers.codex.variables import POLICY
from agentnave.adapters.providers.common.wire import JsonObject, text_at
from agentnave.application.ports.launcher import PrivateFile
from agentnave.domain.access import Access

# It must lie outside the temp folder, since an approved command runs it with no sandbox.
_BASH_SCRIPT = '[ -z "${TEMP-}" ] || export TMPDIR="$TEMP"\n'

# The launcher puts each private file in a folder of its own, and removes that with the run.
LAUNCH_VARIABLES = {
    "CODEX_RUN_TEMP_MARKER": PrivateFile(".agentnave", ""),
    "CODEX_RUN_BASH_ENV": PrivateFile("temp.sh", _BASH_SCRIPT),
}
_PRINT_PLACES = """\
test -f "$CODEX_RUN_TEMP_MARKER" && cd -P "${CODEX_RUN_TEMP_MARKER%/*}" && pwd || exit 1
test -n "$BASH_ENV" && echo || printf '%s\\n' "$CODEX_RUN_BASH_ENV"
uname
printf %s "$PYTEST_ADDOPTS"
"""

FIND_FOLDER: JsonObject = {
    "command": ["/bin/sh", "-c", _PRINT_PLACES],
    "cwd": "/",
    "processHandle": "temp-folder",
}
"""For `process/spawn`: only Codex, which may be on another machine, knows where the files are."""


@dataclass(frozen=True, slots=True)
class TempFolder:
    path: str
    bash_script: str
    """Empty if the user has a `BASH_ENV`, which must stay."""
    is_on_macos: bool
    pytest_options: str
    """The user's `PYTEST_ADDOPTS`."""

    def config(self, access: Access) -> JsonObject:
        caches = [variable for variable, *_ in CACHES if variable]
        can_write = access is not Access.READ_ONLY
        variables = tool_variables(self.path, caches, can_write, self.pytest_options)
        if self.is_on_macos:
            variables["TMPDIR"] = self.path
        elif self.bash_script:
            # The sandbox refuses `getpeername`, from which an outermost bash concludes that a
            # remote shell daemon started it. It then skips `BASH_ENV`.
            variables |= {"BASH_ENV": self.bash_script, "SHLVL": "1"}
        return {f"{POLICY}.set.{name}": text for name, text in variables.items()}


def folder_in(report: JsonObject) -> TempFolder | None:
    """What `FIND_FOLDER` printed, if it worked."""
    match text_at(report, "stdout").split("\n", 3):
        case [path, script, system, pytest_options] if path.startswith("/"):
            return TempFolder(path, script, system == "Darwin", pytest_options)
        case _:
            return None


def make_folder_beside(signals_path: str, environ: Mapping[str, str]) -> TempFolder | None:
    """For a TUI. The folder is removed with the window's other files."""
    try:
        parent = Path(signals_path).resolve(strict=True).with_name("commands")
        (parent / "tmp").mkdir(0o700, parents=True, exist_ok=True)
        (parent / "temp.sh").write_text(_BASH_SCRIPT, encoding="utf-8")
    except OSError:
        return None
    script = "" if environ.get("BASH_ENV") else str(parent / "temp.sh")
    return TempFolder(
        str(parent / "tmp"), script, sys.platform == "darwin", environ.get("PYTEST_ADDOPTS", "")
    )
