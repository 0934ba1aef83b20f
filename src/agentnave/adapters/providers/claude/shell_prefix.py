"""How the commands of Claude Code's TUI reach the sandbox.

A hook cannot put them there: a command that it rewrites escapes the user's deny rules, and any
other hook can undo the rewriting. So the stand-in shell is Claude Code's shell prefix, which gets
each command last, after every rule and hook.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from agentnave.adapters.providers.claude.settings import problem_for_sandbox
from agentnave.adapters.providers.common.wire import JsonObject, parse_object
from agentnave.application.ports.sandbox import StandInShell

_PREFIX = "CLAUDE_CODE_SHELL_PREFIX"
# The stand-in unsets its variables, so a hook that still has this one did not come through it.
_WITNESS = "CLAUDE_AGENTNAVE_STAND_IN"
_WORD = r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\])+"""

STAND_IN = StandInShell(
    variables=(_PREFIX, _WITNESS),
    tool_variable="",
    # A hook, the status line or an MCP server. Either sign alone keeps a tool's command inside.
    own_call="""[ -n "${CLAUDE_PROJECT_DIR-}" ] && case $2 in *'&& pwd -P >| '*) false;; esac""",
    wrapping=rf"(?:.*?&& )?eval ({_WORD})(?: \\?< /dev/null)? && pwd -P >\| {_WORD}",
    is_prefix=True,
)
VARIABLES = {"CLAUDE_CODE_SHELL": "/bin/bash"}
"""The stand-in gives an approved command to bash, with the CLI's snapshot of the user's shell."""

_BYPASSED = (
    f"No command can run: Claude Code does not use the sandbox's {_PREFIX}. Ask the user to "
    "remove that variable from its settings, or use start_agent."
)


def why_no_command_is_safe(cwd: str, environ: Mapping[str, str]) -> str | None:
    """`environ` is that of a hook."""
    if _WITNESS in environ:
        return _BYPASSED
    problems = (problem_for_sandbox({source: each}) for source, each in _settings(cwd, environ))
    return next(filter(None, problems), None)


def _settings(cwd: str, environ: Mapping[str, str]) -> Iterator[tuple[str, JsonObject]]:
    """The project's files. Which folder is the project depends on the version, so all count."""
    users = Path(environ.get("CLAUDE_CONFIG_DIR") or f"{environ.get('HOME')}/.claude").resolve()
    folders = [Path(cwd), *Path(cwd).parents]
    for folder in (*folders, *filter(None, map(_main_work_tree, folders))):
        for source, name in (("projectSettings", "settings"), ("localSettings", "settings.local")):
            if (path := folder / ".claude" / f"{name}.json") != users / "settings.json":
                with suppress(OSError):
                    yield source, parse_object(path.read_text("utf-8-sig", "replace")) or {}


def _main_work_tree(folder: Path) -> Path | None:
    """A linked work tree can share its local settings."""
    with suppress(OSError, ValueError):
        git_folder = (folder / ".git").read_text().strip().removeprefix("gitdir: ")
        return (folder / git_folder).resolve().parent.parent.parent
    return None
