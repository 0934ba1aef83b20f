"""The manifests that make the repository a plugin. They come from the registrations' own table."""

from dataclasses import replace
from typing import Any

from agentnave.adapters.hosts.registration import server_entry
from agentnave.adapters.hosts.table import (
    HOSTS,
    NAME,
    SIGN_IN_VARIABLES,
    ServerEntry,
    claude_entry,
    codex_entry,
    gemini_entry,
)
from agentnave.adapters.providers.registry import BUILT_IN
from agentnave.settings import FLAGS, PER_PROVIDER, PREFIX, Settings
from agentnave.version import VERSION

TOOLSETS = ("team", "workspace")
"""The ones that the skills use."""

_LAUNCHER = "plugin/start"
_DESCRIPTION = "Hand tasks and reviews to other vendors' coding CLIs, as subagents"
# The first start installs the dependencies, and perhaps Python.
_START_UP_SECONDS = 180

# A registration names the variables that were set when it was printed. A manifest has to guess.
_SECRETS = (
    *SIGN_IN_VARIABLES,
    *("ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"),
    *("OPENAI_API_KEY", "OPENROUTER_API_KEY"),
    *("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY"),
    *("DASHSCOPE_API_KEY", "BAILIAN_CODING_PLAN_API_KEY"),
)
_USUAL_VARIABLES = """
    ANTHROPIC_BASE_URL CLAUDE_CONFIG_DIR CODEBUDDY_BASE_URL CODEBUDDY_CONFIG_DIR CODEX_HOME
    COPILOT_HOME COPILOT_MODEL COPILOT_PROVIDER_BASE_URL COPILOT_PROVIDER_TYPE
    GEMINI_CLI_HOME GOOGLE_CLOUD_LOCATION GOOGLE_CLOUD_PROJECT GOOGLE_GEMINI_BASE_URL GROK_HOME
    KIMI_CODE_HOME OPENAI_BASE_URL OPENAI_MODEL OPENCODE_CONFIG OPENCODE_CONFIG_DIR QWEN_HOME
    ALL_PROXY HTTP_PROXY HTTPS_PROXY NO_PROXY all_proxy http_proxy https_proxy no_proxy
    NODE_EXTRA_CA_CERTS SSL_CERT_DIR SSL_CERT_FILE DBUS_SESSION_BUS_ADDRESS
    XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR XDG_STATE_HOME
    UV_CACHE_DIR UV_CONFIG_FILE UV_DEFAULT_INDEX UV_INDEX UV_INDEX_URL UV_NATIVE_TLS
"""


def manifests() -> dict[str, dict[str, Any]]:
    """Each one's content, by its path in the repository."""
    about = {"name": NAME, "version": VERSION, "description": _DESCRIPTION}
    claude = claude_entry(_server("claude", "${CLAUDE_PLUGIN_ROOT}"))
    return {
        # Codex reads this one too. Claude Code needs an owner: this is the name in LICENSE.
        ".claude-plugin/marketplace.json": {
            "name": NAME,
            "description": _DESCRIPTION,
            "owner": {"name": "The AgentNave maintainers"},
            "plugins": [{"name": NAME, "source": "./", "description": _DESCRIPTION}],
        },
        ".claude-plugin/plugin.json": about | {"mcpServers": {NAME: claude}},
        ".codex-plugin/plugin.json": about | {"mcpServers": {NAME: _codex()}},
        "gemini-extension.json": about | {"mcpServers": {NAME: _gemini()}},
    }


def _codex() -> dict[str, Any]:
    """Codex hides all but the named variables. It expands no placeholder, but resolves `cwd`."""
    settings = [
        *(name for name in FLAGS if name != "HTTP"),
        *(f"{family}_{provider.upper()}" for family in PER_PROVIDER for provider in BUILT_IN),
    ]
    wanted = [*_SECRETS, *_USUAL_VARIABLES.split(), *(PREFIX + name for name in settings)]
    return codex_entry(replace(_server("codex", "."), wanted_variables=wanted)) | {"cwd": "."}


def _gemini() -> dict[str, Any]:
    """Gemini CLI hides secrets. It passes an unset one on as empty, which the launcher undoes."""
    server, secrets = _server("gemini", "${extensionPath}"), sorted(_SECRETS)
    args = [*server.args, *(f"{name}=" for name in secrets)]
    return gemini_entry(replace(server, args=args, wanted_variables=secrets))


def _server(host: str, root: str) -> ServerEntry:
    """The settings become arguments, which the launcher merges with the user's own variables."""
    flags = {"TOOLSETS": ",".join(TOOLSETS)}
    # Through `sh`, since an archive may not keep the launcher executable.
    server = server_entry(HOSTS[host], ["sh", f"{root}/{_LAUNCHER}"], Settings(), {}, flags)
    args = [*server.args, *(f"{name}={text}" for name, text in server.settings.items())]
    return replace(server, args=args, settings={}, start_up_seconds=_START_UP_SECONDS)
