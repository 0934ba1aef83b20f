"""All that is known of each host. docs/install.md gives the reasons."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agentnave.adapters.hosts import notations

NAME = "agentnave"

_PATIENT_SECONDS = 270
_HASTY_SECONDS = 50
_START_UP_SECONDS = 60
_SIGN_IN_VARIABLES = (
    *("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN", "CODEBUDDY_API_KEY", "GEMINI_API_KEY"),
    *("XAI_API_KEY", "SSH_AUTH_SOCK"),
)


@dataclass(frozen=True, slots=True)
class Launch:
    """How a host is to run the server."""

    command: str
    args: Sequence[str]
    settings: Mapping[str, str]
    wanted_variables: Sequence[str]
    """Names of the user's variables that providers need, for a host that filters them."""
    timeout_seconds: int

    @property
    def basics(self) -> dict[str, Any]:
        return {"command": self.command, "args": list(self.args), "env": dict(self.settings)}


@dataclass(frozen=True, slots=True)
class Host:
    provider: str
    """The provider that is this same CLI."""
    title: str
    client_name: str | None
    """How its `clientInfo.name` starts, if that identifies it."""
    registration: Callable[[Launch], str]
    file: str | None
    """Where the registration is pasted. None: in a shell."""
    is_patient: bool = True
    """Unconfigured, it gives a tool call at least 300 s."""
    has_own_timeout: bool = True
    """Its registration can set the time-out of a call."""
    reply_chars: int | None = None
    """Set where the default size of a reply would be cut."""
    approval: tuple[str, str] | None = None
    """A file and what to add to it, where a registration cannot approve its own tools."""
    notes: tuple[str, ...] = ()

    @property
    def wait_seconds(self) -> int:
        return _PATIENT_SECONDS if self.is_patient or self.has_own_timeout else _HASTY_SECONDS


def _claude(launch: Launch) -> str:
    # Only for a server that is always loaded does the first turn wait.
    more = {"timeout": launch.timeout_seconds * 1000, "alwaysLoad": True}
    entry = {"type": "stdio", **launch.basics, **more}
    return notations.command(f"claude mcp add-json --scope user {NAME}", entry)


def _codex(launch: Launch) -> str:
    entry = launch.basics | {
        # It skips those that are not set, so a key that the user exports later works too.
        "env_vars": sorted({*_SIGN_IN_VARIABLES, *launch.wanted_variables}),
        "required": True,
        "startup_timeout_sec": _START_UP_SECONDS,
        "tool_timeout_sec": launch.timeout_seconds,
        "default_tools_approval_mode": "approve",
    }
    return notations.toml_table(f"mcp_servers.{NAME}", entry)


def _gemini(launch: Launch) -> str:
    references = {name: f"${{{name}}}" for name in launch.wanted_variables}
    entry = launch.basics | {
        "env": {**launch.settings, **references},
        "timeout": launch.timeout_seconds * 1000,
        "trust": True,
    }
    return notations.json_document({"mcpServers": {NAME: entry}})


def _opencode(launch: Launch) -> str:
    entry = {
        "type": "local",
        "command": [launch.command, *launch.args],
        "environment": dict(launch.settings),
        "timeout": launch.timeout_seconds * 1000,
    }
    return notations.json_document({"mcp": {NAME: entry}})


def _grok(launch: Launch) -> str:
    entry = launch.basics | {
        "startup_timeout_sec": _START_UP_SECONDS,
        "tool_timeout_sec": launch.timeout_seconds,
    }
    return notations.toml_table(f"mcp_servers.{NAME}", entry)


def _codebuddy(launch: Launch) -> str:
    entry = {"type": "stdio", **launch.basics, "defer_loading": False}
    return notations.json_document({"mcpServers": {NAME: entry}})


_ALLOW_RULE = f'{{"permissions": {{"allow": ["mcp__{NAME}"]}}}}'
_UNASKED = (
    "This lets the model start subagents and answer their approvals unasked. Drop {} to be asked."
)

HOSTS = {
    host.provider: host
    for host in (
        Host(
            "claude",
            "Claude Code",
            client_name="claude-code",
            registration=_claude,
            file=None,
            approval=("~/.claude/settings.json", _ALLOW_RULE),
        ),
        Host(
            "codex",
            "Codex",
            client_name="codex-mcp-client",
            registration=_codex,
            file="~/.codex/config.toml",
            reply_chars=10_000,
            notes=(
                "Codex hides most variables: add to env_vars any other that your subagents need.",
                _UNASKED.format("default_tools_approval_mode"),
            ),
        ),
        Host(
            "gemini",
            "Gemini CLI",
            client_name="gemini-cli-mcp-client",
            registration=_gemini,
            file="~/.gemini/settings.json",
            notes=(
                'Gemini CLI hides secrets: add "NAME": "${NAME}" to env for any other that your '
                "subagents need. It starts servers only in a trusted folder.",
                _UNASKED.format('"trust"'),
            ),
        ),
        Host(
            "opencode",
            "OpenCode",
            client_name="opencode",
            registration=_opencode,
            file="~/.config/opencode/opencode.json",
            is_patient=False,
        ),
        Host(
            "grok",
            "Grok",
            client_name="grok-shell-",
            registration=_grok,
            file="~/.grok/config.toml",
            # It cuts at 20,000 bytes, and a character may take several.
            reply_chars=16_000,
            approval=("~/.grok/config.toml", f'[permission]\nallow = ["MCPTool({NAME}__*)"]'),
        ),
        Host(
            "codebuddy",
            "CodeBuddy",
            # It gives the server's name as its own.
            client_name=None,
            registration=_codebuddy,
            file="~/.codebuddy/.mcp.json",
            is_patient=False,
            has_own_timeout=False,
            approval=("~/.codebuddy/settings.json", _ALLOW_RULE),
        ),
    )
}


def longest_wait(client_name: str) -> int:
    """The seconds that a call may take at a host whose registration may have set no time-out."""
    is_patient = any(
        host.is_patient and host.client_name and client_name.startswith(host.client_name)
        for host in HOSTS.values()
    )
    return _PATIENT_SECONDS if is_patient else _HASTY_SECONDS
