"""How `agy acp` is held to an access level: it asks before it acts, and AgentNave decides.

It takes no settings, so the user's deny rules stay in force, and so do their allow rules. Those
skip the question. What they let through can only be noticed, and it then ends the run.
"""

from collections.abc import Sequence

from agentnave.adapters.providers.common.arguments import refuse_flags
from agentnave.domain.access import Access
from agentnave.domain.errors import InvalidRequest
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.permissions import Grant, can_run
from agentnave.domain.request import Request
from agentnave.domain.tool_call import ToolKind

# Before this a resume lost the mode, and a second approval of one call hung.
OLDEST_VERSION = "1.5.4"
ASKING_MODE = "default"

# A prompt is always sent as plain text, which is all that the last one asks for.
_OPTIONS = ("model", "effort", "disable_slash_commands")
_HARMLESS_FLAGS = ("log-file", "disable-telemetry", "process-per-session")

TOO_OLD = Failure(
    Reason.CLI_MISMATCH,
    f"read_only, edit and ask need `agy acp` {OLDEST_VERSION} or later, which did not answer.",
    hint="Ask the user to update agy, or use another provider.",
)


def check_confined(request: Request, extra_args: Sequence[str]) -> None:
    """Any other option or flag is one that `agy acp` lacks, or may make it act without asking."""
    if others := sorted(key for key in request.options.provider_options if key not in _OPTIONS):
        raise InvalidRequest(
            f'antigravity cannot take {", ".join(others)} with access "{request.access}"; '
            "drop that from provider_options"
        )
    flags = (argument.partition("=")[0] for argument in extra_args if argument.startswith("-"))
    refuse_flags(request, extra_args, [f for f in flags if f.lstrip("-") not in _HARMLESS_FLAGS])


def briefing(grant: Grant) -> str:
    """A refusal ends the turn with no answer, so the model is told what would be refused."""
    rules = ["Do not start subagents, workflows or scheduled tasks."]
    if grant.access is not Access.ASK:
        rules.append("Do not run commands, open URLs or call MCP tools.")
    if not can_run(ToolKind.EDIT, grant):
        rules.append("Do not create or change files.")
    return f"This session has limited access, and a refused call ends it. {' '.join(rules)}"


def wrong_mode(mode: str) -> Failure:
    return Failure(
        Reason.CLI_MISMATCH,
        f"The access level cannot hold: agy's mode is {mode or 'unknown'}, not {ASKING_MODE}.",
        hint="Check cwd for changes, and use another provider.",
    )


def breach(access: Access, call: str, *, is_sure: bool) -> Failure:
    verb = "did not hold" if is_sure else "may not have held"
    return Failure(
        Reason.CLI_MISMATCH,
        f'Access "{access}" {verb}: agy began {call} without permission.',
        hint="Check what that call did. Use another provider, or ask the user to remove what "
        "allows it, such as a rule in permissions.allow of agy's settings.json.",
    )
