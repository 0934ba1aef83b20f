"""What to do next after a run that did not succeed. A hint offers only what can work for it."""

import re
from dataclasses import dataclass

from agentnave.domain import limits
from agentnave.domain.access import LEVELS, Access
from agentnave.domain.failure import Failure, Reason
from agentnave.domain.invocation import Invocation
from agentnave.domain.sandbox import Stop

# To go on with such a session would send the same input again.
_TOO_MUCH_INPUT = re.compile(r"context|prompt (is too long|length)|too large|input token", re.I)
_LEVEL_WORDS = {
    Access.EDIT: '"edit"',
    Access.ASK: '"ask" (you approve each action)',
    Access.FULL: '"full"',
}
_USER_APPROVES = {Access.ASK: '"ask" (the user approves each action)'}


@dataclass(frozen=True, slots=True)
class Alternatives:
    """What this server would accept in place of a run's own provider and access."""

    has_other_provider: bool = True
    levels: tuple[Access, ...] = LEVELS
    """The levels that fit the provider and the run's options."""
    max_access: Access = Access.FULL
    person_approves: bool = False


class Hints:
    def __init__(self, invocation: Invocation, alternatives: Alternatives) -> None:
        self._invocation = invocation
        self._alternatives = alternatives
        self._profile, self._request = invocation.profile, invocation.request
        self._or_another = ", or use another provider" if alternatives.has_other_provider else ""
        self._has_session = invocation.session_id is not None

    def for_failure(self, failure: Failure, *, has_stderr: bool = False) -> str:
        if failure.hint:
            return failure.hint
        profile, or_another = self._profile, self._or_another
        has_time = failure.retry_after_seconds is not None or failure.resets_at is not None
        when = "after retry_after_seconds" if has_time else None
        again = "with send_agent" if self._has_session else "with start_agent"
        match failure.reason:
            case Reason.NOT_SIGNED_IN:
                return f"Ask the user to {profile.sign_in} and then retry{or_another}."
            case Reason.PERMISSION_DENIED:
                return self._for_denial()
            case Reason.REFUSED:
                return f"The model declined. Reword the task{or_another}."
            case Reason.RATE_LIMITED:
                return f"Retry {when or 'shortly'} with fewer runs at once{or_another}."
            case Reason.QUOTA_EXHAUSTED:
                handoff = or_another and f"{or_another}, with this invocation_id as handoff_from"
                return f"Retry only {when or 'once the limit resets'}{handoff}."
            case Reason.PROVIDER_UNAVAILABLE:
                return f"Retry {when or 'later'}{or_another}."
            case Reason.MODEL_NOT_FOUND if "model" in profile.options:
                return f'Retry with a model from list_providers(provider="{profile.name}").'
            case Reason.MODEL_NOT_FOUND:
                return f"Ask the user to choose another model in {profile.name}'s own settings."
            case Reason.SESSION_NOT_FOUND:
                return "Check the session_id, provider and cwd; or start anew, without session_id."
            case Reason.LIMIT_REACHED if _TOO_MUCH_INPUT.search(failure.message):
                return "That is more than the model can take in. Start anew with a smaller task."
            case Reason.LIMIT_REACHED:
                return f"Narrow the task, or raise the limit if you set it. {self.how_to_go_on()}"
            case Reason.SCHEMA_MISMATCH:
                return f"The raw answer is in output. Ask for a correction {again}."
            case Reason.VERIFICATION_FAILED if self._has_session:
                return "send_agent hands verification.output to the agent, and runs verify again."
            case Reason.VERIFICATION_FAILED:
                return "Start anew, with this invocation_id as handoff_from."
            case Reason.EMPTY_ANSWER:
                return f"See what it did with read_agent, then ask again {again}."
            case Reason.CLI_MISMATCH:
                return self._for_mismatch()
            case Reason.CRASHED if has_stderr and not self._invocation.has_heard_from_cli:
                return (
                    f"{profile.executable} failed as it started; the host's PATH may lack what it "
                    f"needs, such as a recent Node. Show the user error.details{or_another}."
                )
            case Reason.CRASHED if has_stderr:
                return 'See read_agent(view="stderr"), check cwd for half-done work, then retry.'
            case Reason.CRASHED:
                return "Check cwd for half-done work, then retry."
            case Reason.NOT_INSTALLED:
                return f"Ask the user to install {profile.executable}{or_another}."
            case Reason.UNKNOWN:
                return f"See the message and read_agent, then retry{or_another}."

    def for_budget(self) -> str:
        if not self._has_session:
            return self.how_to_go_on()
        return "See read_agent. send_agent continues the session, and the budget starts again."

    def for_time_out(self) -> str:
        invocation, go_on = self._invocation, self.how_to_go_on()
        if invocation.unanswered and self._alternatives.person_approves:
            return f"{go_on} The user did not answer an approval; a wait asks them."
        if invocation.unanswered:
            return f"{go_on} Answer each approval with answer_agent as soon as a wait shows it."
        if invocation.progress.dialog and self._alternatives.person_approves:
            return f"{go_on} The user must answer a dialog in the window."
        if invocation.progress.dialog:
            return f"{go_on} A dialog must be answered, by the user or with press_keys."
        if self._request.options.timeout_seconds < limits.TIMEOUT_SECONDS:
            return f"{go_on} start_agent takes a longer timeout_seconds."
        return go_on

    def how_to_go_on(self) -> str:
        if self._has_session:
            return "send_agent continues the session."
        return "No session began; use start_agent to try again."

    def _for_mismatch(self) -> str:
        profile = self._profile
        tested = f"{profile.name} {profile.tested_version}, the version tested"
        install = f"the user to install {tested if profile.tested_version else 'another version'}."
        if self._request.options.provider_options:
            return f"Check provider_options; if they are right, ask {install}"
        return f"Ask {install}"

    def for_stop(self, stop: Stop) -> str:
        """Names the argument that would allow what the sandbox has stopped."""
        access = self._request.access
        again = "start_agent with this session_id" if self._has_session else "start_agent again"
        can_widen = not self._alternatives.person_approves
        if can_widen and stop is Stop.NETWORK and access is not Access.INHERIT:
            if Access.ASK.exceeds(self._alternatives.max_access):
                return "That needs network true; ask the user to raise AGENTNAVE_MAX_ACCESS to ask."
            return f"To allow a connection, call {again} and network true."
        if can_widen and stop is Stop.WRITE and access in (Access.EDIT, Access.ASK):
            return f"To allow a write outside cwd, call {again} and that folder in extra_dirs."
        if access is Access.ASK:
            return "Use send_agent to have it ask for approval, or to go on without."
        if can_widen and stop is Stop.WRITE:
            return f"{self._for_wider_level([Access.EDIT])} Outside cwd, edit needs extra_dirs too."
        return self._for_wider_level([Access.ASK])

    def _for_denial(self) -> str:
        invocation, access, name = self._invocation, self._request.access, self._profile.name
        denied_by_manager = {denial.tool for denial in invocation.manager_denials}
        all_denials = invocation.progress.denials
        stopped = {denial.tool for denial in all_denials if denial.stop}
        denials = [d for d in all_denials if d.stop or d.tool not in denied_by_manager]
        # A CLI's own sandbox may report a stop twice, once with no particulars.
        denials = [d for d in denials if d.stop or d.detail or d.tool not in stopped]
        if denials and all(denial.stop for denial in denials):
            stops = (denial.stop for denial in denials if denial.stop)
            return " ".join(dict.fromkeys(map(self.for_stop, stops)))
        if denied_by_manager and not denials:
            who = "You or the user" if self._alternatives.person_approves else "You"
            return (
                f"{who} denied this. If the answer is incomplete, say how to go on with send_agent."
            )
        if denials and all(denial.by_user_settings for denial in denials):
            return self._own_settings
        if access is Access.ASK:
            return (
                f"No approval was asked for: {name}'s own settings or sandbox stopped this. "
                "Use send_agent to have it ask, or to go on without."
            )
        needed = [Access.ASK if denial.stop else denial.least_access for denial in denials]
        return self._for_wider_level(list(filter(None, needed)))

    @property
    def _own_settings(self) -> str:
        return f"{self._profile.name}'s own settings deny this; ask the user to change them."

    def _for_wider_level(self, needed: list[Access]) -> str:
        """`needed` has the lowest level for each denied call of which that is known."""
        access = self._request.access
        wider = [
            level
            for level in LEVELS[1:]
            if level in self._profile.access
            and (access is Access.INHERIT or level.exceeds(access))
            and not any(least.exceeds(level) for least in needed)
        ]
        if not wider:
            return self._own_settings
        alternatives = self._alternatives
        if not (
            allowed := [level for level in wider if not level.exceeds(alternatives.max_access)]
        ):
            return f'That needs access "{wider[0]}"; ask the user to raise AGENTNAVE_MAX_ACCESS.'
        if not (usable := [level for level in allowed if level in alternatives.levels]):
            return (
                f'That needs access "{allowed[0]}", which conflicts with this run\'s '
                "provider_options or the user's extra arguments; start anew without those."
            )
        how = "continue with send_agent" if self._has_session else "retry with start_agent"
        words = _LEVEL_WORDS | (_USER_APPROVES if alternatives.person_approves else {})
        choices = " or ".join(words[level] for level in usable)
        return f"To allow that, {how} and access {choices}."
