"""The operator's command that prepares a new worktree. It runs the repository's code."""

from agentnave.application.ports.sandbox import Sandbox, SandboxSpec
from agentnave.application.running.deadline import Deadline
from agentnave.application.running.own_command import OwnCommand
from agentnave.application.running.run import Run
from agentnave.application.use_cases.commands.confine import ShellParser, gets_sandbox
from agentnave.domain.access import Access
from agentnave.domain.failure import LaunchError
from agentnave.domain.lifecycle import Ending
from agentnave.domain.policy import Policy

_SETTING = "AGENTNAVE_WORKTREE_SETUP"
_OUTPUT_CHARS = 1000


class SetUp:
    def __init__(self, command: str, policy: Policy, parts_of: ShellParser) -> None:
        self._command = command
        self._policy = policy
        self._parts_of = parts_of

    async def check(self, access: Access, sandbox: Sandbox) -> None:
        if access is not Access.FULL:
            parts, instead = self._parts_of(self._command), "Leave isolate out"
            await gets_sandbox(parts, sandbox, self._policy, name=_SETTING, instead=instead)

    async def execute(self, run: Run, deadline: Deadline, worktree: str) -> None:
        """Raises `LaunchError` unless it succeeds."""
        invocation, shell = run.invocation, OwnCommand(run, deadline, self._command)
        invocation.progress.note_action(run.seconds, "setup", "preparing the worktree")
        run.changed()
        has_sandbox = (await run.machine.sandbox.report()).problem is None
        sandbox = SandboxSpec((worktree,), network=True, can_ask=False) if has_sandbox else None
        try:
            await shell.execute(worktree, sandbox)
        finally:
            invocation.notices += shell.exit.survivor_warnings
        if shell.exit.timed_out:
            run.end(Ending.TIMED_OUT)
        if shell.exit_code != 0:
            code = "" if shell.exit_code is None else f" with {shell.exit_code}"
            raise LaunchError(
                f"{_SETTING} failed{code}: {shell.output[-_OUTPUT_CHARS:] or 'no output'}",
                hint="Ask the user to mend that command, or start without isolate.",
            )
