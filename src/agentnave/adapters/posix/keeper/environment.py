"""Builds the CLI's environment: the machine's, without the variables of AgentNave and its host."""

from __future__ import annotations

from . import Refusal

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Mapping
    from typing import Any

# A coding CLI sets these for the programs that it starts. A subagent that inherited them would act
# as a part of the host's session. Sign-in and configuration variables do not belong in this list.
_HOST_MARKERS = frozenset(
    """
    AI_AGENT CLAUDECODE CLAUDE_EFFORT CLAUDE_PID CLAUDE_PROJECT_DIR CLAUDE_SESSION_ID
    CLAUDE_CODE_CHILD_NOTES_DIR CLAUDE_CODE_CHILD_SESSION CLAUDE_CODE_ENTRYPOINT
    CLAUDE_CODE_EXECPATH CLAUDE_CODE_LAUNCHED_BY_SESSION_IDS CLAUDE_CODE_PERSONS_COREDUMP_FILTER
    CLAUDE_CODE_SESSION_ATTENDED CLAUDE_CODE_SESSION_ID CLAUDE_CODE_STARTER_READS_FOLDER_SETTINGS

    CODEBUDDY_CONVERSATION_REQUEST_ID CODEBUDDY_PROJECT_DIR CODEBUDDY_SERVICE_PROXY_URL
    CODEBUDDY_SESSION_ID CLIENT_INFO_PRODUCT_VERSION

    CODEX_CI CODEX_MANAGED_BY_NPM CODEX_MANAGED_PACKAGE_ROOT CODEX_SESSION_ID CODEX_THREAD_ID
    CODEX_TOOL_CALL_ID CODEX_VERSION

    COPILOT_AGENT_SESSION_ID COPILOT_CLI COPILOT_CLI_BINARY_VERSION COPILOT_CLI_RESOLVED_DIST_DIR
    COPILOT_LOADER_PID COPILOT_PROJECT_DIR

    GEMINI_CLI

    GROK_AGENT GROK_SESSION_ID

    AGENT OPENCODE OPENCODE_CLIENT OPENCODE_PID

    QWEN_CODE QWEN_CODE_AGENT_ID QWEN_CODE_CLI QWEN_CODE_LAUNCHER_PID QWEN_CODE_MANAGED_NPM_PIN
    QWEN_CODE_MANAGED_NPM_ROOT QWEN_CODE_MODEL QWEN_CODE_MODEL_IDENTITY QWEN_CODE_PROJECT_DIR
    QWEN_CODE_PROMPT_ID QWEN_CODE_SESSION_ID QWEN_CODE_STARTUP_VERSION QWEN_PROJECT_DIR
    QWEN_CODE_PRIVATE_RELAUNCH_ENV_PROVENANCE
    """.split()  # noqa: SIM905
)
_HOST_MARKER_PREFIX = "CLAUDE_CODE_MESSAGING_"


def without_host_markers(environ: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environ.items()
        if name not in _HOST_MARKERS and not name.startswith(_HOST_MARKER_PREFIX)
    }


def inherited(environ: Mapping[str, str], withheld: Collection[str]) -> dict[str, str]:
    unwanted = {name.upper() for name in withheld}
    return {
        name: value
        for name, value in without_host_markers(environ).items()
        if not name.startswith("AGENTNAVE_") and name.upper() not in unwanted
    }


def merged_json(users: str | None, ours: str) -> str:
    """Merge our JSON object into the user's, at every depth. Our values win.

    Raises `ValueError` if the user's text is not a JSON object.
    """
    if not users or users.isspace():
        return ours
    import json

    base = json.loads(users)
    if not isinstance(base, dict):
        raise ValueError("not an object")
    return json.dumps(_overlay(base, json.loads(ours)))


def merged_file(patterns: Collection[str], ours: str, environ: Mapping[str, str]) -> str:
    """Our JSON object merged into the first of those files that exists, or else alone."""
    if not patterns:
        return ours
    from .sandbox.rules import expand

    for path in expand(patterns, environ):
        try:
            with open(path, encoding="utf-8-sig") as file:
                return merged_json(file.read(), ours)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, ValueError):
            raise Refusal(
                f"{path} is not a readable JSON object, so this run's settings cannot be added.",
                "Use another provider, or ask the user to make it plain JSON, with no comments.",
            ) from None
    return ours


def _overlay(base: Any, top: Any) -> Any:
    if {type(base), type(top)} != {dict}:
        return top
    # Our keys come last, because some CLIs let the last matching rule win.
    kept = {key: value for key, value in base.items() if key not in top}
    return {**kept, **{key: _overlay(base.get(key), value) for key, value in top.items()}}
