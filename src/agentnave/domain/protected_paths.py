"""The files in a project that make a tool run a command, or that change a tool's permissions.

To edit one is as good as to run a command, so the `edit` level does not cover them. Files that
only instruct a model, such as AGENTS.md, are not listed.
"""

from collections.abc import Sequence

PROTECTED_PATHS = (
    ".git",  # a folder or, in a linked work tree or a submodule, a file
    ".mcp.json",  # read by several CLIs
    ".agents",  # read by several CLIs
    ".agent",  # Antigravity
    "_agent/agents",
    "_agent/hooks.json",
    "_agent/mcp_config.json",
    "_agent/plugins",
    "_agent/plugins.json",
    "_agents/agents",
    "_agents/hooks.json",
    "_agents/mcp_config.json",
    "_agents/plugins",
    "_agents/plugins.json",
    ".claude",
    ".cline",
    ".clinerules/hooks",
    ".codebuddy",
    ".codex",
    ".cursor",
    ".gemini",
    ".github/agents",  # Copilot
    ".github/copilot",
    ".github/extensions",
    ".github/hooks",
    ".github/lsp.json",
    ".github/mcp.json",
    ".vscode/mcp.json",
    ".grok",
    ".envrc",  # direnv's, which Grok loads too
    ".kilo",
    ".kilocode",
    "kilo.json",
    "kilo.jsonc",
    ".kimi",
    ".kimi-code",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    ".qwen",
    ".vibe",
)
"""In lower case. Each entry covers that file, or that folder with all that is in it."""


def find_protected(names: Sequence[str]) -> int | None:
    """Where the first protected entry starts among a path's names, compared without case."""
    folded = [name.casefold() for name in names]
    for start, name in enumerate(folded):
        if name in PROTECTED_PATHS or "/".join(folded[start : start + 2]) in PROTECTED_PATHS:
            return start
    return None


def is_protected(names: Sequence[str]) -> bool:
    """Whether the path with these names below `cwd` is protected, at whatever depth."""
    # With this file and a few others, Git takes any folder for a repository and obeys its config.
    return find_protected(names) is not None or tuple(names[-1:]) == ("HEAD",)
