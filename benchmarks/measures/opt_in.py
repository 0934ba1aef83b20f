"""What the opt-in parts cost a server that has them off, beside one that has them on."""

import re
import time
from pathlib import Path

from benchmarks import processes
from benchmarks.contenders import AgentNave, enter
from benchmarks.report import OURS, Findings, Row, Rule, mib
from benchmarks.stage import Stage

_OPT_IN = re.compile(
    r"^import '(sqlite3|agentnave\.(?:"
    r"application\.(?:dashboard|team|terminal|workspace)|container\.(?:control|dashboard|workspace)"
    r"|adapters\.(?:control|gate|http|remote|tmux|web|mcp\.opt_in|mcp\.transports\.http"
    r"|stores\.sqlite|workspace\.(?!changes')\w+))(?:\.[\w.]+)?)'",
    re.MULTILINE,
)
_NOTE = (
    "After one run of the stand-in. The other server has every toolset, the journal and a remote. "
    "The modules are those of the toolsets, the journal, remotes, HTTP and the dashboard. Files "
    "are counted in HOME, TMPDIR and the journal's folder."
)


class _Off(AgentNave):
    def prepare(self, env: dict[str, str]) -> list[str]:
        self.home = Path(env["HOME"])
        env |= {"PYTHONVERBOSE": "1", "TMPDIR": env["HOME"]}
        return super().prepare(env)


class _On(_Off):
    name = "all on"

    def prepare(self, env: dict[str, str]) -> list[str]:
        env["AGENTNAVE_TOOLSETS"] = "team,terminal,workspace"
        env["AGENTNAVE_STATE_DIR"] = f"{env['HOME']}/state"
        env["AGENTNAVE_TMUX_SOCKET"] = f"{env['HOME']}/tmux"
        env["AGENTNAVE_REMOTE_FAR"] = "cat"
        return super().prepare(env)


def measure(quick: bool) -> Findings:
    readings = {kind.name: _readings(kind) for kind in (_Off, _On)}
    modules, files, memory = (
        {name: figures[index] for name, figures in readings.items()} for index in range(3)
    )
    assert modules[_On.name] and files[_On.name], f"this would see no cost: {readings}"
    rows = [
        Row("Opt-in modules loaded by default", modules, str, Rule("none", not modules[OURS])),
        Row("Files kept by default", files, str, Rule("none", not files[OURS])),
        Row("The server's private memory, by default", memory, mib),
    ]
    return Findings(rows, _NOTE)


def _readings(kind: type[_Off]) -> tuple[int, int, float]:
    with Stage() as stage:
        server = enter(stage, kind)
        time.sleep(0.5)
        modules = len(_OPT_IN.findall(server.server.stderr))
        return modules, len(list(server.home.rglob("*"))), processes.private_memory(server.pid)
