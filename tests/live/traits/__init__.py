"""How the real CLIs differ, as far as the shared suite must know. One module per provider.

What a provider can do is not here: the suite reads that from its driver's profile.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module


@dataclass(frozen=True)
class Traits:
    config_files: tuple[str, ...]
    """Under HOME. No run may change, or create, any of them."""
    command_prompt: str = "/init"
    """A prompt that the CLI would run as a command of its own."""
    large_prompt_chars: int = 1024 * 1024
    large_prompt_requests: int = 1
    """More for a CLI that first compacts the conversation, which its usage must include."""
    unknown_model: str = "no-such-model"
    unknown_session: str = "0a1b2c3d-0000-4000-8000-000000000000"
    retried_status: int | None = 500
    """A server error after which the CLI tries again by itself; None if it never does."""
    compacts_at_413: bool = False
    """Whether it then replaces a session's history, the script included, with a summary."""
    reports_retries: bool = True
    reports_tokens: Callable[[int], bool] = lambda requests: True
    """Whether a turn of that many model requests has token counts. They are exact or absent."""
    resumes_elsewhere: bool = True
    """False for an old version that cannot, although the profile says so."""
    keeps_transcript: bool = True
    lists_models: bool = True
    knows_suggested_model: bool = True
    """False for a version that is older than the model which its descriptor suggests."""
    probe_sees_sign_in: bool = True
    """False where only a model turn can tell."""
    sign_in_hint: str | None = None
    """What the hint names when the rig is signed out, if not the profile's command."""
    unconfigured_allows: frozenset[str] = frozenset()
    """Which of `write`, `command` and `outside` the CLI does unasked with no user config."""
    full_allows: frozenset[str] = frozenset({"write", "command", "outside"})
    """Less, for a CLI whose file tool keeps to the workspace in every mode."""
    makes_folders: bool = True
    """Whether its tool that writes a file makes the missing folders."""
    own_outcomes: Mapping[str, str] = field(default_factory=dict)
    """The cases of tests/support/access_cases.py in which the CLI departs from the decision, with
    the outcome at each level. The provider's page in the manual must state each one."""
    own_terminal_outcomes: Mapping[str, str] = field(default_factory=dict)
    """More of those, in its TUI alone."""
    own_endings: Mapping[str, str] = field(default_factory=dict)
    """The cases of tests/support/matrix.py in which the CLI gives too little sign for a right
    outcome, with the outcome. The provider's page in the manual must state each one."""
    ways_that_differ: Callable[..., set[str]] = lambda *grants: set()
    """The ways of tests/support/ways_out.py that its own sandbox leaves open, or closes, unlike
    AgentNave's. The provider's page in the manual must state each one."""
    before_a_stop: str = ""
    """Goes in front of a command whose error the CLI must pass on."""
    explains_stops: bool = True
    """Whether its model is told what the sandbox stopped, and what would allow it."""
    states_exit_codes: bool = True
    needing_approval: Callable[[str], str] = lambda command: f"RUN:{command}"
    """The script step with which a model runs a command that needs approval."""
    loosen: Callable[[object], None] = lambda box: None
    """Makes the rig's permissive config more so, in ways that only this CLI has."""
    trust: Callable[[object], None] = lambda box: None
    """Has the CLI trust the repository, if the rig's config does not."""
    customise: Callable[[object], None] | None = None
    """Makes the home look used: a hook or plugin that creates the file `hook-ran` in HOME, a rule
    that allows the command `mark`, one that denies the command `forbidden`, and an MCP server
    that exits at once."""
    skipped_on_oldest: Mapping[str, str] = field(default_factory=dict)
    """Shared tests that need what the oldest version lacks: the start of each name, and why."""
    deny_rules_hold_at: frozenset[str] = frozenset({"inherit", "ask", "full"})
    """Of these three levels. The provider's page in the manual must state any other."""


def traits_of(provider):
    return import_module(f"{__name__}.{provider}").TRAITS
