"""Decides whether a run succeeded, and words the error if it did not.

Success must be shown: the CLI ended its turn, reported no failure and gave an answer. Exit codes
mislead in every CLI, so they count only when the CLI exited in mid-turn. The model's own words
never count.
"""

import math

from agentnave.domain.access import Access
from agentnave.domain.events import ToolDenied
from agentnave.domain.evidence import Verification
from agentnave.domain.failure import Exit, Failure, Reason
from agentnave.domain.hints import Hints
from agentnave.domain.invocation import Invocation
from agentnave.domain.lifecycle import Ending
from agentnave.domain.outcome import RunOutcome
from agentnave.domain.result import Error, ErrorCode, Status
from agentnave.domain.sandbox import STOP_WORDS
from agentnave.domain.text import one_line

_SUBJECT_CHARS = 160
_NEEDS_A_PERSON = {Reason.NOT_SIGNED_IN, Reason.PERMISSION_DENIED, Reason.REFUSED}
# A CLI that catches one of these, or a wrapper around one that died of it, exits with 128 + n.
_SIGNAL_EXITS = {129: "SIGHUP", 130: "SIGINT", 134: "SIGABRT", 137: "SIGKILL", 143: "SIGTERM"}


def judge(invocation: Invocation, outcome: RunOutcome) -> tuple[Status, Error | None]:
    cause, lost = invocation.cause, outcome.exit.lost
    hints = Hints(invocation, outcome.alternatives)
    match invocation.ending:
        case Ending.CANCELLED if invocation.over_budget:
            failure = Failure(Reason.LIMIT_REACHED, invocation.over_budget, hint=hints.for_budget())
            return Status.FAILED, _error(failure, ErrorCode.PROVIDER_ERROR, outcome, hints)
        case Ending.CANCELLED:
            return _stopped(invocation, hints, Status.CANCELLED, "The run was cancelled.")
        case Ending.SHUTDOWN:
            return _stopped(invocation, hints, Status.CANCELLED, "The server shut down.")
        case Ending.TIMED_OUT:
            return _stopped(invocation, hints, Status.TIMED_OUT, _time_out_message(invocation))
        case Ending.LAUNCH_FAILED if cause:
            return Status.FAILED, _error(cause, ErrorCode.LAUNCH_ERROR, outcome, hints)
        case Ending.OVERFLOWED:
            return Status.FAILED, Error(
                ErrorCode.OUTPUT_LIMIT_EXCEEDED,
                "The CLI printed a line longer than 64 MiB.",
                "Retry, and ask for large output to be written to a file.",
            )
        case Ending.BROKE if cause:
            return _supervision_lost(cause.message, cause.hint or hints.how_to_go_on())
        case Ending.EXITED if lost:
            return _supervision_lost(lost, hints.how_to_go_on())
        case _:
            return _judge_turn(invocation, outcome, hints)


def _judge_turn(
    invocation: Invocation, outcome: RunOutcome, hints: Hints
) -> tuple[Status, Error | None]:
    progress = invocation.progress
    answer = (progress.answer or "").strip()
    denial_is_expected = invocation.request.access is Access.READ_ONLY and answer
    if progress.failure:
        failure = progress.failure
    elif progress.turn_end is None:
        failure = _exited_early(invocation, outcome.exit)
    elif (check := invocation.verification) and check.exit_code != 0:
        failure = _failed_check(check)
    elif progress.denied_tools and not denial_is_expected:
        failure = Failure(Reason.PERMISSION_DENIED, _denial_message(invocation))
    elif progress.turn_end.interrupted:
        message = "The turn was interrupted from outside."
        return _stopped(invocation, hints, Status.CANCELLED, message)
    elif not answer:
        failure = Failure(Reason.EMPTY_ANSWER, "The CLI reported success, but gave no answer.")
    elif outcome.schema_failure:
        failure = outcome.schema_failure
    else:
        return Status.SUCCEEDED, None
    status = Status.BLOCKED if failure.reason in _NEEDS_A_PERSON else Status.FAILED
    return status, _error(failure, ErrorCode.PROVIDER_ERROR, outcome, hints)


def _failed_check(check: Verification) -> Failure:
    if check.exit_code is None:
        hint = "The answer is unchecked. See verification.output, and check the work yourself."
        return Failure(Reason.VERIFICATION_FAILED, "verify could not run to its end.", hint=hint)
    command = one_line(check.command, _SUBJECT_CHARS)
    return Failure(Reason.VERIFICATION_FAILED, f"verify exited with {check.exit_code}: {command}")


def _exited_early(invocation: Invocation, exit: Exit) -> Failure:
    if signal := exit.signal or _SIGNAL_EXITS.get(exit.code or 0):
        return Failure(Reason.CRASHED, f"The CLI was ended by {signal}.")
    progress = invocation.progress
    if exit.code == 0 and not (progress.tool_calls or progress.text.so_far):
        return Failure(Reason.EMPTY_ANSWER, "The CLI exited with code 0 and gave no answer.")
    return Failure(Reason.CRASHED, f"The CLI exited with code {exit.code} before its turn ended.")


def _denial_message(invocation: Invocation) -> str:
    denials = (*invocation.manager_denials, *invocation.progress.denials)
    detailed = {denial.tool for denial in denials if denial.detail}
    named = (_denied_call(d) for d in denials if d.detail or d.tool not in detailed)
    return f"Denied: {', '.join(dict.fromkeys(named))}."


def _denied_call(denial: ToolDenied) -> str:
    call = call_named(denial.tool, denial.detail)
    if not denial.stop:
        return call
    evidence = denial.evidence and f" ({one_line(denial.evidence, _SUBJECT_CHARS)})"
    return f"{call}: the sandbox stopped {STOP_WORDS[denial.stop]}{evidence}"


def _time_out_message(invocation: Invocation) -> str:
    progress, asked = invocation.progress, invocation.unanswered
    message = f"timeout_seconds ({invocation.request.options.timeout_seconds:g}) ran out"
    if invocation.verification:
        return f"{message} while verify ran, so the answer is unchecked."
    if asked:
        call = call_named(asked.tool, asked.detail)
        return f"{message} while this waited for your approval: {call}."
    if progress.dialog:
        return f"{message} while a dialog was open ({progress.dialog})."
    if progress.background_work:
        return f"{message} while the CLI waited for background work: {progress.background_work}."
    return f"{message}."


def call_named(tool: str, detail: str) -> str:
    """A tool call as an error's message names it."""
    return f"{tool} ({one_line(detail, _SUBJECT_CHARS)})" if detail else tool


def _error(failure: Failure, code: ErrorCode, outcome: RunOutcome, hints: Hints) -> Error:
    # The CLI's stderr says nothing about a check that failed.
    stderr = "" if failure.reason is Reason.VERIFICATION_FAILED else outcome.stderr.strip()
    delay = failure.retry_after_seconds
    if failure.resets_at is not None:
        delay = failure.resets_at - outcome.wall_time
    return Error(
        code,
        failure.message,
        hints.for_failure(failure, has_stderr=bool(stderr)),
        details=stderr or None,
        reason=failure.reason,
        retry_after_seconds=None if delay is None else max(0, math.ceil(delay)),
    )


def _stopped(
    invocation: Invocation, hints: Hints, status: Status, message: str
) -> tuple[Status, Error]:
    retrying = invocation.progress.retrying
    if retrying:
        hint = hints.for_failure(Failure(retrying.reason, message))
    else:
        hint = hints.for_time_out() if status is Status.TIMED_OUT else hints.how_to_go_on()
    return status, Error(ErrorCode(status), message, hint, reason=retrying and retrying.reason)


def _supervision_lost(message: str, advice: str) -> tuple[Status, Error]:
    hint = f"Check cwd for half-done work. {advice}"
    return Status.FAILED, Error(ErrorCode.SUPERVISION_LOST, message, hint)
