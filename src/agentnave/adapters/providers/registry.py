"""The built-in providers. To add one, make its folder and add its name to `BUILT_IN`."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

from agentnave.adapters.providers.descriptor import Descriptor
from agentnave.domain.errors import InvalidRequest

# Start-up reads this module before its first reply, and the ports are slow to import.
if TYPE_CHECKING:
    from agentnave.application.ports.driver import ProviderDriver
    from agentnave.application.ports.session_search import Search
    from agentnave.application.ports.tui import Tui

BUILT_IN = (
    "antigravity",
    "claude",
    "codebuddy",
    "codex",
    "copilot",
    "gemini",
    "grok",
    "kimi",
    "opencode",
    "qwen",
)

RESERVED = ("antigravity", "claude", "codebuddy", "codex", "gemini", "grok", "opencode")
"""The names that an operator's ACP agent cannot have. This list must never grow: an agent that an
operator has set up keeps its name, and takes the place of a later built-in provider."""

_DESCRIPTORS: Mapping[str, Descriptor] = {
    name: import_module(f"{__package__}.{name}").PROVIDER for name in BUILT_IN
}
_TUI_CLASSES = {name: each.tui for name, each in _DESCRIPTORS.items() if each.tui}

TUIS = tuple(_TUI_CLASSES)
"""The providers that can run in a terminal."""

EXECUTABLES = {name: each.executable or name for name, each in _DESCRIPTORS.items()}
SUGGESTED_OPTIONS = {name: each.suggested_options for name, each in _DESCRIPTORS.items()}


def build_driver(
    name: str,
    extra_args: Sequence[str] = (),
    acp_agents: Mapping[str, Sequence[str]] | None = None,
    auth_method: str | None = None,
) -> "ProviderDriver":
    """The driver of a built-in provider, or of one of the operator's `acp_agents`."""
    if acp_agents and name in acp_agents:
        from agentnave.adapters.providers.acp_agent.driver import AcpAgentDriver

        return AcpAgentDriver(name, (*acp_agents[name], *extra_args), auth_method)
    return _import_class(name, _DESCRIPTORS[name].driver)(tuple(extra_args))


def build_tui(
    name: str, extra_args: Sequence[str] = (), environ: Mapping[str, str] | None = None
) -> "Tui":
    if name not in TUIS:
        raise InvalidRequest(
            f"{name} cannot run in a terminal; use start_agent, or one of {', '.join(TUIS)}"
        )
    return _import_class(name, _TUI_CLASSES[name])(tuple(extra_args), environ or {})


def search_sessions(
    extra_args: Mapping[str, Sequence[str]],
    acp_agents: Mapping[str, Sequence[str]],
    name: str,
    cwd: str,
    count: int,
    *,
    auth_methods: Mapping[str, str] | None = None,
) -> "Search":
    """With its settings given, this is the port `Searches`."""
    from agentnave.adapters.providers.channels.acp.session_search import listed_sessions
    from agentnave.application.ports.launcher import LaunchSpec
    from agentnave.application.ports.session_search import CannotList

    args = tuple(extra_args.get(name, ()))
    if name in acp_agents:
        spec = LaunchSpec((*acp_agents[name][1:], *args))
        return listed_sessions(spec, cwd, (auth_methods or {}).get(name))
    if (search := _DESCRIPTORS[name].sessions) is None:
        raise CannotList("AgentNave knows no listing for that CLI")
    return _import_class(name, search)(args, cwd, count)


def _import_class(provider: str, reference: str) -> Any:
    module, name = reference.split(":")
    return getattr(import_module(f"{__package__}.{provider}.{module}"), name)
