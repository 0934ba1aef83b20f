"""The providers that can run in a terminal."""

from collections.abc import Callable, Mapping, Sequence

from agentnave.adapters.terminals.antigravity import AntigravityTui
from agentnave.adapters.terminals.claude import ClaudeTui
from agentnave.adapters.terminals.codex import CodexTui
from agentnave.adapters.terminals.opencode import OpenCodeTui
from agentnave.application.terminal.ports import Tui
from agentnave.domain.errors import InvalidRequest

TUIS: Mapping[str, Callable[[Sequence[str]], Tui]] = {
    "antigravity": AntigravityTui,
    "claude": ClaudeTui,
    "codex": CodexTui,
    "opencode": OpenCodeTui,
}


def build_tui(name: str, extra_args: Sequence[str] = ()) -> Tui:
    if name not in TUIS:
        raise InvalidRequest(
            f"{name} cannot run in a terminal; use start_agent, or one of {', '.join(TUIS)}"
        )
    return TUIS[name](extra_args)
