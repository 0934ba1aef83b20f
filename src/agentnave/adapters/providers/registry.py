"""The providers that AgentNave knows. Adding one is a driver, a line here, and its fixtures."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module

from agentnave.application.ports.driver import ProviderDriver

# Each class takes the operator's extra arguments. Imports wait for first use: start-up is short.
_DRIVERS = {
    "antigravity": "antigravity.driver:AntigravityDriver",
    "claude": "claude.driver:ClaudeDriver",
    "codebuddy": "codebuddy.driver:CodeBuddyDriver",
    "codex": "codex.driver:CodexDriver",
    "gemini": "gemini.driver:GeminiDriver",
    "grok": "grok.driver:GrokDriver",
    "opencode": "opencode.driver:OpenCodeDriver",
}
_OPERATOR_AGENT = "acp_agent:AcpAgentDriver"

BUILT_IN = tuple(_DRIVERS)


def _driver_class(reference: str) -> Callable[..., ProviderDriver]:
    module, name = reference.split(":")
    return getattr(import_module(f"{__package__}.{module}"), name)


def build_driver(
    name: str, extra_args: Sequence[str] = (), acp_agents: Mapping[str, Sequence[str]] | None = None
) -> ProviderDriver:
    if acp_agents and name in acp_agents:
        return _driver_class(_OPERATOR_AGENT)(name, (*acp_agents[name], *extra_args))
    return _driver_class(_DRIVERS[name])(tuple(extra_args))
